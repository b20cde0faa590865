"""Checks an unmodified program: runs it in a process of its own, where it can do no harm."""
