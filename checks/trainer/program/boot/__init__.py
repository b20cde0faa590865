"""What is loaded into the checked program before its first line. It needs only NumPy there."""
