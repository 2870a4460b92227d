"""Write a study's report, with its further tables and its provenance."""

from methodsim.engine.publishing import report as main

__all__ = ["main"]
