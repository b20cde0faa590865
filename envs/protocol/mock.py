"""Ready-made steps for unit tests of code that consumes the protocol."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .. import validation
from .actions import ActionSpec
from .specs import BehaviorSpec, ObservationSpec
from .steps import DecisionSteps, TerminalSteps


@validation.checks_option_names
def create_mock_steps(
    num_agents: int,
    observation_specs: Sequence[ObservationSpec],
    action_spec: ActionSpec,
    done: bool = False,
    grouped: bool = False,
) -> tuple[DecisionSteps, TerminalSteps]:
    """A consistent pair of batches, as `get_steps` would return it.

    Agents 0 to `num_agents` - 1 are all deciding, or with `done` all terminated; the other batch
    is empty. Observations are ones (moved into their bounds), rewards are 1, group rewards 0, and
    no action is masked. With `grouped` all are in group 1.
    """
    count = validation.integer("num_agents", num_agents)
    spec = BehaviorSpec(list(observation_specs), action_spec)
    obs = [np.full((count, *item.shape), _one(item), np.float32) for item in observation_specs]
    reward, group_reward = np.ones(count, np.float32), np.zeros(count, np.float32)
    ids = np.arange(count, dtype=np.int32)
    groups = np.full(count, validation.flag("grouped", grouped), np.int32)
    if validation.flag("done", done):
        ended = TerminalSteps(obs, reward, np.zeros(count, bool), ids, groups, group_reward)
        return DecisionSteps.empty(spec), ended
    masks = [np.zeros((count, size), bool) for size in action_spec.discrete_branches]
    deciding = DecisionSteps(obs, reward, ids, masks or None, groups, group_reward)
    return deciding, TerminalSteps.empty(spec)


def _one(spec: ObservationSpec) -> np.typing.ArrayLike:
    low, high = getattr(spec, "low", None), getattr(spec, "high", None)
    return np.clip(1.0, -np.inf if low is None else low, np.inf if high is None else high)
