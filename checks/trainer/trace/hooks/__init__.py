"""What runs inside PyTorch: it follows rows, puts marks on the heads, and reads gradients."""
