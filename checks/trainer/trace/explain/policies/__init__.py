"""Explains the heads that choose actions."""
