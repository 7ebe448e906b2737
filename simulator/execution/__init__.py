"""Numerical execution: the instruction log, checked and replayed in NumPy."""

from simulator.execution.regions import Matrix

__all__ = ["Matrix"]
