"""What a case of the study is, and the healthy ones."""

from __future__ import annotations

from typing import NamedTuple

from .edits import Edit


class Setup(NamedTuple):
    """A trainer, and the options of its check."""

    trainer: str
    actions: str = "discrete"
    features: tuple[str, ...] = ()
    gamma: float = 0.9

    def __str__(self) -> str:
        gamma = [] if self.gamma == self._field_defaults["gamma"] else [f"gamma {self.gamma}"]
        return f"{self.trainer} ({', '.join([self.actions, *self.features, *gamma])})"


class Case(NamedTuple):
    """A setup with an edit, if any, and the fault that the edit should be diagnosed as."""

    setup: Setup
    bug: str = ""
    fault: str | None = None
    edit: Edit | None = None

    def __str__(self) -> str:
        return f"{self.setup}: {self.bug or 'healthy'}"


EXAMPLE, CONTINUOUS, HYBRID = "PyTorch example", "continuous", "hybrid"
_ALL = ("memory", "masks", "images", "groups")

HEALTHY = [
    Case(setup)
    for setup in (
        Setup("PPO", features=("images", "branches")),
        Setup("PPO", CONTINUOUS),
        Setup("PPO", HYBRID),
        Setup("PPO", gamma=0.99),
        Setup("PPO", CONTINUOUS, gamma=0.99),
        Setup("PPO", gamma=0.8),
        Setup("PPO, 64x64, entropy bonus"),
        Setup("PPO, 64x64, entropy bonus", CONTINUOUS),
        Setup("PPO, VecNormalize"),
        Setup("PPO, sampling"),
        Setup("PPO, defaults"),
        Setup("A2C"),
        Setup("A2C", CONTINUOUS),
        Setup("A2C, defaults"),
        Setup("DQN"),
        Setup("DQN", gamma=0.99),
        Setup("DQN, 3-step"),
        Setup("DQN, 64x64"),
        Setup("SAC", CONTINUOUS),
        Setup("SAC, fixed entropy", CONTINUOUS),
        Setup("TD3", CONTINUOUS),
        Setup("RecurrentPPO", features=("memory",)),
        Setup("MaskablePPO", features=("masks",)),
        Setup(EXAMPLE, features=_ALL),
        Setup(EXAMPLE, CONTINUOUS),
        Setup(EXAMPLE, HYBRID, _ALL),
    )
]
