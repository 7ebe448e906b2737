"""Numerical execution: the instruction log, checked and replayed in NumPy."""

from simulator.replay.execution.regions import Matrix

__all__ = ["Matrix"]
