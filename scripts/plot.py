"""Draw one figure of a study."""

from methodsim.engine.publishing import plot as main

__all__ = ["main"]
