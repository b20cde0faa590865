"""Explains the heads that are trained towards a target."""
