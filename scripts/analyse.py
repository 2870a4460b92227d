"""Analyse a user's files, and write the tables, figures and report."""

from methodsim.engine.publishing import analyse as main

__all__ = ["main"]
