"""Write one batch's datasets and its part of the manifest."""

from methodsim.engine.batches.jobs import simulate as main

__all__ = ["main"]
