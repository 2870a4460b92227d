"""Statistics and numerical tools that the method packages and the engine share."""
