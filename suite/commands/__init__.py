"""The subcommands of `simple-rl`, one module each."""
