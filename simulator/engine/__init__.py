"""The compiled engine, which is the only interpreter of a program's control flow.

Its modules import NumPy or Numba, so the rest of the package loads them late.
"""
