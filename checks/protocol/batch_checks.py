"""The rules that one spec or one batch must keep, whatever came before it."""

from __future__ import annotations

import reprlib
from typing import Any

import numpy as np

from ...envs.protocol.arrays import Array
from ...envs.protocol.batch_arrays import Fields, read_fields
from ...envs.protocol.specs import BehaviorSpec, ObservationSpec, own_spec
from .report import Log

_SHARED = ("obs", "reward", "agent_id", "group_id", "group_reward")
_ATTRIBUTES = {
    "DecisionSteps": (*_SHARED, "action_mask"),
    "TerminalSteps": (*_SHARED, "interrupted"),
}
_DTYPES = {
    "obs": np.dtype(np.float32),
    "reward": np.dtype(np.float32),
    "group_reward": np.dtype(np.float32),
    "agent_id": np.dtype(np.int32),
    "group_id": np.dtype(np.int32),
    "interrupted": np.dtype(bool),
    "action_mask": np.dtype(bool),
}
# A list has no dtype of its own, and Unity gives `group_id` as one.
_KINDS_IN_LISTS = {"f": "fi", "i": "i", "b": "b"}


class Unplayable(Exception):
    """A breach has been logged after which play cannot go on."""


def read_spec(given: Any, behavior: str, log: Log) -> BehaviorSpec:
    """A behavior's spec in this package's types, if there is a way to play by it."""
    try:
        spec = own_spec(given)
    except (AttributeError, TypeError, ValueError) as error:
        problems = [f"It cannot be read as a BehaviorSpec: {error}."]
    else:
        problems = [
            f"Observation {i} {problem}"
            for i, item in enumerate(spec.observation_specs)
            if (problem := _observation_problem(item))
        ]
        size, branches = spec.action_spec
        if size < 0 or min(branches, default=1) < 1:
            problems.append(f"Its actions ({spec.action_spec}) have a size that is impossible.")
    for problem in problems:
        log.breach("spec", behavior, f"The spec is malformed. {problem}", problem)
    if problems:
        raise Unplayable
    return spec


def _observation_problem(spec: ObservationSpec) -> str | None:
    if min(spec.shape, default=0) < 1:
        return f"has shape {spec.shape}; it needs at least one axis, and none may be empty."
    if len(spec.dimension_property) != len(spec.shape):
        return f"has {len(spec.dimension_property)} dimension properties for shape {spec.shape}."
    try:
        low, high = _bounds(spec)
    except (TypeError, ValueError):
        return f"has bounds that do not fit its shape {spec.shape}."
    return None if np.all(low <= high) else "has a low bound above its high bound."


def _bounds(spec: ObservationSpec) -> list[Array]:
    given = (-np.inf if spec.low is None else spec.low, np.inf if spec.high is None else spec.high)
    return [np.broadcast_to(np.asarray(bound, np.float32), spec.shape) for bound in given]


class BatchReader:
    """Holds a behavior's `"DecisionSteps"`, or its `"TerminalSteps"`, to its spec."""

    def __init__(self, kind: str, behavior: str, spec: BehaviorSpec, log: Log) -> None:
        self._kind, self._behavior, self._spec, self._log = kind, behavior, spec, log
        self._bounds = [_bounds(item) for item in spec.observation_specs]

    def read(self, batch: Any) -> Fields:
        """Log what is wrong with a batch, and return those of its fields that can be used."""
        missing = [name for name in _ATTRIBUTES[self._kind] if not hasattr(batch, name)]
        for name in missing:
            self._breach("fields", name, f"is missing from {type(batch).__name__}.")
        if "agent_id" in missing:
            raise Unplayable
        self._well_formed = not missing
        names = [n for n in _ATTRIBUTES[self._kind] if n != "agent_id" and n not in missing]
        fields = read_fields(batch, self._spec, names, self._breach)
        if not fields:
            raise Unplayable
        # A malformed field would break a look-up too, and has been reported already.
        whole = self._well_formed and "obs[0]" in fields
        fields = {name: self._typed(batch, name, array) for name, array in fields.items()}
        self._check_values(fields)
        if whole and (problem := _lookup_problem(batch, fields)):
            self._breach("lookup", "", f"must map each agent id to its row, but {problem}.")
        return fields

    def _typed(self, batch: Any, name: str, array: Array) -> Array:
        """A copy of a field's array. A wrong dtype is logged."""
        attribute, _, index = name.rstrip("]").partition("[")
        given, wanted = getattr(batch, attribute), _DTYPES[attribute]
        if index and not isinstance(given, list | tuple):
            self._breach("shape", attribute, f"must be a list, got {type(given).__name__}.")
        listed = not isinstance(given[int(index)] if index else given, np.ndarray)
        fits = array.dtype.kind in _KINDS_IN_LISTS[wanted.kind] if listed else array.dtype == wanted
        if array.size and not fits:
            self._breach("dtype", name, f"is {array.dtype}; it must be {wanted}.")
        return array.astype(array.dtype if array.size else wanted)

    def _check_values(self, fields: Fields) -> None:
        def refuse(rule: str, name: str, wrong: Array, problem: str) -> None:
            if wrong.any():
                place = tuple(np.argwhere(wrong)[0])
                agent, value = fields["agent_id"][place[0]], fields[name][place]
                self._breach(rule, name, f"is {value} for agent {agent}{problem}")

        for name, array in fields.items():
            refuse("not-finite", name, ~np.isfinite(array), "; it must be a finite number.")
            if name.startswith("action_mask"):
                problem = ", which leaves no option. In a mask, True means forbidden."
                refuse("all-masked", name, np.all(array, axis=1), problem)
        for i, (low, high) in enumerate(self._bounds):
            if (obs := fields.get(f"obs[{i}]")) is not None:
                outside = np.isfinite(obs) & ((obs < low) | (obs > high))
                refuse("bounds", f"obs[{i}]", outside, ", outside the bounds in its spec.")
        if {"group_id", "group_reward"} <= fields.keys():
            stray = (fields["group_id"] == 0) & (np.abs(fields["group_reward"]) > 0)
            refuse("group", "group_reward", stray, ", whose group_id of 0 means no group.")

    def _breach(self, rule: str, name: str, problem: str) -> None:
        self._well_formed = False
        subject = f"{self._kind}.{name}" if name else self._kind
        self._log.breach(rule, self._behavior, f"{subject} {problem}", subject)


def _lookup_problem(batch: Any, fields: Fields) -> str | None:
    """How the batch, used as a mapping, disagrees with its own arrays."""
    ids = fields["agent_id"].tolist()
    try:
        if len(batch) != len(ids) or list(batch) != ids:
            return f"it lists {reprlib.repr(list(batch))} and agent_id is {reprlib.repr(ids)}"
        if dict(batch.agent_id_to_index) != {agent: row for row, agent in enumerate(ids)}:
            return "agent_id_to_index does not agree with agent_id"
        for row in {0, len(ids) - 1} if ids else ():
            own = batch[ids[row]]
            if not (
                same(own.reward, fields["reward"][row]) and same(own.obs[0], fields["obs[0]"][row])
            ):
                return f"the entry of agent {ids[row]} is not row {row}"
    except (AttributeError, TypeError, LookupError) as error:
        return f"using it so raised {type(error).__name__}: {error}"
    return None


def same(first: Any, second: Any) -> bool:
    """Whether two arrays are equal, with NaN equal to NaN."""
    return np.array_equal(first, second, equal_nan=True)


def fingerprint(batch: Any) -> dict[str, int]:
    """A hash of each field of a batch, to tell later whether it has changed."""

    def contents(value: Any) -> bytes:
        if isinstance(value, list | tuple):
            return b",".join(map(contents, value))
        return value.tobytes() if isinstance(value, np.ndarray) else repr(value).encode()

    return {name: hash(contents(getattr(batch, name, None))) for name in _DTYPES}
