"""Fit one method to one batch's datasets and write what it returns."""

from methodsim.engine.jobs import train as main

__all__ = ["main"]
