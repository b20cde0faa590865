"""Writes recorded episodes in the formats of other libraries, which are imported on use."""

from simple_rl_envs.datasets.demo_file import write_demo
from simple_rl_envs.datasets.minari_dataset import write_minari

__all__ = ["write_demo", "write_minari"]
