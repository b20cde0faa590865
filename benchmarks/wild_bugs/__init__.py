"""What the trace said of other people's bugs and programs at the first try."""
