"""The recorder for PyTorch. It only appends: it decides nothing, and changes no number."""
