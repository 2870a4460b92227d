"""Write a study's tables."""

from methodsim.engine.publishing import summarize as main

__all__ = ["main"]
