"""What a behavior observes and does."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum, IntFlag
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .. import validation
from ..errors import InvalidValueError, UnknownNameError, unknown
from .actions import ActionSpec

AgentId: TypeAlias = int
GroupId: TypeAlias = int
BehaviorName: TypeAlias = str


class DimensionProperty(IntFlag):
    """What a network may assume about one axis of an observation."""

    UNSPECIFIED = 0
    NONE = 1
    TRANSLATIONAL_EQUIVARIANCE = 2
    VARIABLE_SIZE = 4


class ObservationType(Enum):
    """Whether an observation is an ordinary one or states the agent's goal."""

    DEFAULT = 0
    GOAL_SIGNAL = 1


class ObservationSpec(NamedTuple):
    """One observation of one agent. `low` and `high` are numbers or arrays, `None` if unknown."""

    shape: tuple[int, ...]
    dimension_property: tuple[DimensionProperty, ...]
    observation_type: ObservationType
    name: str
    low: ArrayLike | None = None
    high: ArrayLike | None = None


class BehaviorSpec(NamedTuple):
    """The observations and actions that all agents of a behavior share."""

    observation_specs: list[ObservationSpec]
    action_spec: ActionSpec


class BehaviorMapping(Mapping[BehaviorName, BehaviorSpec]):
    """A read-only mapping from behavior names to their specs."""

    def __init__(self, specs: Mapping[BehaviorName, BehaviorSpec]) -> None:
        self._specs = specs

    def __getitem__(self, behavior: BehaviorName) -> BehaviorSpec:
        if not isinstance(behavior, str) or behavior not in self._specs:
            raise UnknownNameError(unknown("behavior", behavior, self._specs))
        observation_specs, action_spec = self._specs[behavior]
        return BehaviorSpec(list(observation_specs), action_spec)

    def __iter__(self) -> Iterator[BehaviorName]:
        return iter(self._specs)

    def __len__(self) -> int:
        return len(self._specs)

    def __repr__(self) -> str:
        return f"BehaviorMapping({dict(self._specs)!r})"


class ParsedBehaviorName(NamedTuple):
    """The two halves of a name such as `Versus?team=1`."""

    name: str
    team: int


def parse_behavior_name(behavior_name: BehaviorName) -> ParsedBehaviorName:
    """Split `"Versus?team=1"` into `("Versus", 1)`. A name without a team is in team 0."""
    name, _, query = behavior_name.partition("?")
    team = dict(pair.partition("=")[::2] for pair in query.split("&")).get("team", "0")
    try:
        return ParsedBehaviorName(name, int(team))
    except ValueError:
        raise InvalidValueError(
            f"The team in the behavior name {behavior_name!r} must be an integer, got {team!r}."
        ) from None


def observation_spec(
    name: str,
    shape: Sequence[int],
    low: ArrayLike | None = None,
    high: ArrayLike | None = None,
    *,
    channels_first: bool = True,
) -> ObservationSpec:
    """A spec whose axes follow from its rank: a vector, a set of rows, or an image."""
    plain, spatial = DimensionProperty.NONE, DimensionProperty.TRANSLATIONAL_EQUIVARIANCE
    axes = {
        1: (plain,),
        2: (DimensionProperty.VARIABLE_SIZE, plain),
        3: (plain, spatial, spatial) if channels_first else (spatial, spatial, plain),
    }.get(len(shape), (DimensionProperty.UNSPECIFIED,) * len(shape))
    return ObservationSpec(tuple(shape), axes, ObservationType.DEFAULT, name, low, high)


def create_observation_specs_with_shapes(shapes: Iterable[Sequence[int]]) -> list[ObservationSpec]:
    """One spec per shape, named `observation_0`, `observation_1` and so on."""
    return [
        observation_spec(f"observation_{i}", validation.integers(f"shapes[{i}]", shape, minimum=1))
        for i, shape in enumerate(shapes)
    ]


def own_spec(spec: Any) -> BehaviorSpec:
    """Rebuild a look-alike of `BehaviorSpec`, such as ML-Agents' own, from this package's types."""
    observations = [
        ObservationSpec(
            tuple(int(size) for size in item.shape),
            tuple(DimensionProperty(int(axis)) for axis in item.dimension_property),
            ObservationType(getattr(item.observation_type, "value", item.observation_type)),
            str(item.name or ""),
            getattr(item, "low", None),
            getattr(item, "high", None),
        )
        for item in spec.observation_specs
    ]
    branches = np.asarray(spec.action_spec.discrete_branches, np.int64).tolist()
    return BehaviorSpec(
        observations, ActionSpec(int(spec.action_spec.continuous_size), tuple(branches))
    )
