"""Any `BaseEnv` in ML-Agents' own classes, which its trainers insist on."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..envs.errors import import_extra
from ..envs.protocol.arrays import Array
from ..envs.protocol.specs import (
    BehaviorName,
    DimensionProperty,
    ObservationSpec,
    own_spec,
)
from ..envs.protocol.wrapper import EnvWrapper

if TYPE_CHECKING:
    from mlagents_envs import base_env as unity
else:
    unity = import_extra("mlagents_envs.base_env", "mlagents", "ToMLAgents")

__all__ = ["ToMLAgents"]

_SPATIAL = DimensionProperty.TRANSLATIONAL_EQUIVARIANCE
_CHANNELS_LAST = (_SPATIAL, _SPATIAL, DimensionProperty.NONE)
_TO_CHANNELS_FIRST = (2, 0, 1)


class ToMLAgents(EnvWrapper, unity.BaseEnv):  # type: ignore[misc, unused-ignore]
    """A `BaseEnv` as an `mlagents_envs.base_env.BaseEnv`, for ML-Agents' trainers.

    They recognise the end of an episode, and a goal signal, by class. Given look-alikes, they miss
    both without a word. As from Unity, they also get images with the channels first, and a mask
    for every discrete branch. Other attributes, such as `max_steps`, are those of `base_env`.

    Args:
        env: Anything that behaves like a `BaseEnv`.
    """

    #: ML-Agents' `SubprocessEnvManager` asks every environment what its Unity player can do.
    academy_capabilities = None

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self._behaviors: dict[BehaviorName, _Behavior] = {}

    @property
    def base_env(self) -> Any:
        """The environment that is being adapted."""
        return self.env

    @property
    def behavior_specs(self) -> unity.BehaviorMapping:
        """The spec of each behavior."""
        names = self.base_env.behavior_specs
        return unity.BehaviorMapping({name: self._behavior(name).spec for name in names})

    def get_steps(
        self, behavior_name: BehaviorName
    ) -> tuple[unity.DecisionSteps, unity.TerminalSteps]:
        """Who must decide and who has ended."""
        deciding, ended = self.base_env.get_steps(behavior_name)
        behavior = self._behavior(behavior_name)
        return behavior.decision_steps(deciding), behavior.terminal_steps(ended)

    def set_actions(self, behavior_name: BehaviorName, action: Any) -> None:
        """Set the next step's actions. ML-Agents' trainers give `[]` when nobody is deciding."""
        if isinstance(action, list) and not action:
            action = self._behavior(behavior_name).spec.action_spec.empty_action(0)
        self.base_env.set_actions(behavior_name, action)

    def close(self) -> None:
        """Close the adapted environment."""
        if hasattr(self.base_env, "close"):
            self.base_env.close()

    def _behavior(self, name: BehaviorName) -> _Behavior:
        if name not in self._behaviors:
            self._behaviors[name] = _Behavior(self.base_env.behavior_specs[name])
        return self._behaviors[name]


class _Behavior:
    """One behavior's spec and batches, translated."""

    def __init__(self, spec: Any) -> None:
        observations, actions = own_spec(spec)
        self._turned = [item.dimension_property == _CHANNELS_LAST for item in observations]
        self.spec = unity.BehaviorSpec(
            list(map(_observation_spec, observations, self._turned)), unity.ActionSpec(*actions)
        )

    def decision_steps(self, steps: Any) -> unity.DecisionSteps:
        if not len(steps.agent_id):
            return unity.DecisionSteps.empty(self.spec)
        masks, branches = steps.action_mask, self.spec.action_spec.discrete_branches
        if masks is None and branches:
            # The mask that the trainers make up for themselves has the wrong width.
            masks = [np.zeros((len(steps.agent_id), size), bool) for size in branches]
        return unity.DecisionSteps(action_mask=masks, **self._common_fields(steps))

    def terminal_steps(self, steps: Any) -> unity.TerminalSteps:
        if not len(steps.agent_id):
            return unity.TerminalSteps.empty(self.spec)
        interrupted = np.asarray(steps.interrupted, bool)
        return unity.TerminalSteps(interrupted=interrupted, **self._common_fields(steps))

    def _common_fields(self, steps: Any) -> dict[str, Array | list[Array]]:
        obs = [np.asarray(batch, np.float32) for batch in steps.obs]
        return {
            "obs": [
                np.moveaxis(batch, -1, 1) if turned else batch
                for batch, turned in zip(obs, self._turned, strict=True)
            ],
            "reward": np.asarray(steps.reward, np.float32),
            "agent_id": np.asarray(steps.agent_id, np.int32),
            "group_id": np.asarray(steps.group_id, np.int32),
            "group_reward": np.asarray(steps.group_reward, np.float32),
        }


def _observation_spec(spec: ObservationSpec, turned: bool) -> unity.ObservationSpec:
    axes = _TO_CHANNELS_FIRST if turned else range(len(spec.shape))
    return unity.ObservationSpec(
        tuple(spec.shape[axis] for axis in axes),
        tuple(unity.DimensionProperty(int(spec.dimension_property[axis])) for axis in axes),
        unity.ObservationType(spec.observation_type.value),
        spec.name,
    )
