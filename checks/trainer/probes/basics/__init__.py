"""Probes of whether a trainer learns, from its observations and with all of its action."""
