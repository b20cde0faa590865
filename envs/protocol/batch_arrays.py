"""Reads the arrays of another environment's batch, and says which do not fit the spec."""

from __future__ import annotations

import reprlib
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ..errors import SimpleRLError
from .arrays import Array, numeric_array
from .specs import BehaviorSpec

#: The arrays of a batch, by names such as `"reward"` and `"obs[0]"`.
Fields = dict[str, Array]

#: Is told the rule that is broken, the field, and the problem. Adapters raise; the check logs.
Refuse = Callable[[str, str, str], None]


def read_fields(batch: Any, spec: BehaviorSpec, names: Iterable[str], refuse: Refuse) -> Fields:
    """`agent_id` and those of the named fields that fit. Without usable ids, nothing."""
    fields: Fields = {}

    def read(name: str, value: Any, shape: tuple[int, ...] | None) -> None:
        try:
            array = numeric_array(name, value)
        except SimpleRLError:
            refuse("dtype", name, f"must be an array of numbers, got {reprlib.repr(value)}.")
            return
        shape = shape or (array.size,)
        if not shape[0] and not array.size and not isinstance(value, np.ndarray):
            array = array.reshape(shape)
        if array.shape == shape:
            fields[name] = array
        else:
            problem = f"has shape {array.shape}; with a row per agent it must have shape {shape}."
            refuse("shape", name, problem)

    read("agent_id", batch.agent_id, None)
    ids = fields["agent_id"].tolist() if fields else []
    if len(set(ids)) < len(ids):
        twice = Counter(ids).most_common(1)[0][0]
        refuse("duplicate-id", "agent_id", f"holds {twice} more than once.")
        return {}
    lists: dict[str, tuple[str, list[tuple[int, ...]]]] = {
        "obs": ("observation", [item.shape for item in spec.observation_specs]),
        "action_mask": ("discrete branch", [(n,) for n in spec.action_spec.discrete_branches]),
    }
    for name in names if fields else ():
        value, (unit, shapes) = getattr(batch, name), lists.get(name, ("", []))
        if not unit:
            read(name, value, (len(ids),))
        elif hasattr(value, "__len__") and len(value) == len(shapes):
            for i, shape in enumerate(shapes):
                read(f"{name}[{i}]", value[i], (len(ids), *shape))
        elif name == "obs" or value is not None:
            got = len(value) if isinstance(value, list | tuple) else type(value).__name__
            refuse(
                "shape", name, f"must list one array per {unit}, {len(shapes)} in all; got {got}."
            )
    return fields
