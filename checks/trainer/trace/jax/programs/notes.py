"""The three primitives that hooks leave in a trainer's program.

A note and a loss have no result and no effect, so no transformation can fail on them, and a program
that is compiled without the interpreter is the trainer's own. A host call steps the stand-in.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import lru_cache, partial
from typing import Any, NoReturn

import jax
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from .. import threads
from .graph import Graph
from .lanes import Lanes

NOTE, LOSS, HOST = (Primitive(f"simple_rl_{name}") for name in ("note", "loss", "host"))

SECOND_ORDER = "a gradient of a gradient is not read"
PRECOMPILED = "a function that is compiled ahead of time, or by pmap or shard_map, is not read"
_EAGER_PROGRAMS = 1024


class Seen(Enum):
    """What the operands of a note are."""

    #: A dense layer's input, output and kernel.
    LAYER = auto()
    #: A network's output, if it has a number for each discrete action.
    MODULE = auto()
    #: Logits that only their distribution has.
    LOGITS = auto()
    #: Means and deviations that only their distribution has.
    GAUSSIAN = auto()
    #: An action, and its log-probability.
    SCORED = auto()
    #: The result of dropout.
    NOISE = auto()
    #: A learning rate.
    RATE = auto()
    #: The norm of a gradient before it was clipped, and after.
    CLIP = auto()
    #: What an optimizer is about to add to the weights.
    CHANGE = auto()
    #: The kernels before an optimizer's step, and then the same after it.
    STEP = auto()


@dataclass(frozen=True)
class Loss:
    """A function that is differentiated.

    Attributes:
        variables: The places of the inputs by which it is.
        sizes: Those of the `vmap`s around it, over which it has been summed.
    """

    graph: Graph
    variables: tuple[int, ...]
    where: str
    sizes: tuple[int, ...] = ()


def note(seen: Seen, *operands: Any, where: str = "", user: str = "") -> None:
    """Show the recorder these arrays. `user` is the line that calls a layer's network."""
    NOTE.bind(*map(jax.numpy.asarray, operands), seen=seen, where=where, user=user, lanes=Lanes())


def on_host(function: Callable[..., Any], results: Sequence[Any], *operands: Any) -> list[Any]:
    """Call a function of NumPy arrays for each lane. Its results are shaped like `results`."""
    shapes = tuple((own.shape, np.dtype(own.dtype)) for own in results)
    return list(HOST.bind(*operands, function=function, results=shapes, lanes=Lanes()))


def _map_note(axis: Any, operands: Any, axes: Any, *, lanes: Lanes, **params: Any) -> Any:
    return NOTE.bind(*operands, lanes=lanes.inside(axis.size, axes), **params), []


def _map_host(axis: Any, operands: Any, axes: Any, *, lanes: Lanes, **params: Any) -> Any:
    is_mapped = any(own is not None for own in axes)
    results = HOST.bind(
        *operands, lanes=lanes.inside(axis.size, axes) if is_mapped else lanes, **params
    )
    return results, [0 if is_mapped else None] * len(results)


def _map_loss(axis: Any, operands: Any, axes: Any, *, loss: Loss) -> Any:
    def one(*arguments: Any) -> Any:
        return loss.graph.call(loss.graph.ops, arguments)[0]

    mapped = jax.vmap(one, tuple(axes), axis_name=axis.name, axis_size=axis.size)
    summed = jax.make_jaxpr(lambda *arguments: mapped(*arguments).sum())(*operands)
    graph = Graph(summed.jaxpr, summed.consts)
    return LOSS.bind(*operands, loss=replace(loss, graph=graph, sizes=(axis.size, *loss.sizes))), []


def _host_results(*operands: Any, results: Any, lanes: Lanes, **params: Any) -> list[Any]:
    return [jax.core.ShapedArray((*lanes.sizes, *shape), dtype) for shape, dtype in results]


def _run_eagerly(primitive: Primitive, *operands: Any, **params: Any) -> Any:
    return _alone(primitive, **params)(*operands)


@lru_cache(_EAGER_PROGRAMS)
def _alone(primitive: Primitive, **params: Any) -> Any:
    """The interpreter sees only programs, so this is the program of one primitive."""
    return jax.jit(partial(primitive.bind, **params))


def _lose(reason: str, nothing: Any, *arguments: Any, **params: Any) -> Any:
    threads.give_up(reason)
    return nothing


def _refuse(reason: str, *arguments: Any, **params: Any) -> NoReturn:
    threads.refuse(reason)


for _primitive, _rule in ((NOTE, _map_note), (LOSS, _map_loss), (HOST, _map_host)):
    _primitive.multiple_results = True
    _primitive.def_impl(partial(_run_eagerly, _primitive))
    _primitive.def_abstract_eval(_host_results if _primitive is HOST else lambda *_, **__: [])
    batching.fancy_primitive_batchers[_primitive] = _rule

ad.primitive_jvps[NOTE] = lambda *_, **__: ([], [])
ad.primitive_jvps[LOSS] = partial(_lose, SECOND_ORDER, ([], []))
ad.primitive_jvps[HOST] = partial(_refuse, "a gradient through the environment is not read")
mlir.register_lowering(NOTE, lambda *_, **__: [])
mlir.register_lowering(LOSS, partial(_lose, PRECOMPILED, []))
mlir.register_lowering(HOST, partial(_refuse, PRECOMPILED))
