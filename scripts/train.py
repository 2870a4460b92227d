"""Fit one method to one batch's datasets and write what it returns."""

from methodsim.engine.batches.jobs import train as main

__all__ = ["main"]
