"""Record the plan that a name's results now follow."""

from methodsim.engine.publishing import stamp as main

__all__ = ["main"]
