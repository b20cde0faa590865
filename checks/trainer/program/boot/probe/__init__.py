"""Plays a probe's table inside the checked program, in its spaces, and counts what it chooses."""
