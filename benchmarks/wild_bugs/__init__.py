"""Re-creates publicly reported trainer bugs, and records what `check_trainer` says of each."""
