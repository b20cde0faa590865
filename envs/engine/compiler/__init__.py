"""Traces rules on symbolic values, and compiles them for Python numbers, NumPy or Numba."""
