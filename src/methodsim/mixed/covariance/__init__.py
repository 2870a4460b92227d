"""The covariance of the responses, as a function of its parameters."""
