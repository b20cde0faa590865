"""A small NumPy learner to try the checks on, and a broken copy for each fault."""
