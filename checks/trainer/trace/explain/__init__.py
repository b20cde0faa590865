"""Explains a recording in NumPy: finds the update rule that reproduces each gradient in it."""
