"""Small PyTorch trainers for the trace. Each takes the names of its variations, sound or not."""
