"""Solves for the formula of a target, from its known rewards and marks."""
