"""Judges the explained rules of a recording, and words them as the result of a trace."""
