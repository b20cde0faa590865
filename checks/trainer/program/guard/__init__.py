"""Keeps a checked program from the user's files and from the network. It needs only Python."""
