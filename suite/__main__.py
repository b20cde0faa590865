"""Runs the command line as `python -m simple_rl_envs`."""

import sys

from simple_rl_envs.cli import main

if __name__ == "__main__":
    sys.exit(main())
