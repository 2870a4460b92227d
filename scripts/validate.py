"""Score one method's outputs for one batch."""

from methodsim.engine.batches.jobs import validate as main

__all__ = ["main"]
