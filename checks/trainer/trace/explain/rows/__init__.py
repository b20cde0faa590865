"""Which observation each row stands for, and which steps reach a loss."""
