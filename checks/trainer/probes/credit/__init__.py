"""Probes of how a trainer carries rewards back in time, and where it stops."""
