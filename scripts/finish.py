"""End a study's chain, and remove the bulk files that are left."""

from methodsim.engine.publishing import finish as main

__all__ = ["main"]
