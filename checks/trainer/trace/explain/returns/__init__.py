"""Finds the return that gives a critic its targets, or a policy its advantages."""
