"""Holds the recovered rule against what every sound method does, a function for each fault."""
