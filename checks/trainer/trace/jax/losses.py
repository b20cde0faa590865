"""Stands in for `jax.value_and_grad`, to leave a note of each loss."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import jax

from ..frames import caller
from . import threads
from .programs.graph import Graph, within
from .programs.notes import HOST, LOSS, NOTE, SECOND_ORDER, Loss, Seen

_LIBRARIES = {"haiku": "Haiku", "equinox": "Equinox", "keras": "Keras", "objax": "Objax"}
_PRODUCTS = ("dot_general", "conv_general_dilated")
_EAGER = "a loss that branches on its own values, outside of jit, is not read"
_RECURRENT = "a layer within a loop or a branch of a loss, as in a recurrent network, is not read"


def noting_losses(original: Callable[..., Any]) -> Callable[..., Any]:
    """The trainer's function is traced once, and both it and the recorder get that program."""

    def value_and_grad(
        fun: Callable[..., Any],
        argnums: Any = 0,
        has_aux: bool = False,
        *others: Any,
        **options: Any,
    ) -> Callable[..., Any]:
        plain = original(fun, argnums, has_aux, *others, **options)

        @wraps(plain)
        def differentiated(*args: Any, **kwargs: Any) -> Any:
            if threads.recorder() is None:
                return plain(*args, **kwargs)
            try:
                replay = _noted(fun, args, kwargs, argnums, has_aux)
            except Exception:  # It may need concrete values. If it is at fault, it raises again.
                threads.give_up(_EAGER)
                return plain(*args, **kwargs)
            return original(replay, argnums, has_aux, *others, **options)(*args)

        return differentiated

    return value_and_grad


def _noted(
    fun: Callable[..., Any], args: Sequence[Any], kwargs: Any, argnums: Any, has_aux: bool
) -> Callable[..., Any]:
    """Note the loss, and return a function that computes the same without calling `fun` again."""
    places = [argnums] if isinstance(argnums, int) else list(argnums)
    returned: list[Any] = []

    def traced(variables: list[Any]) -> list[Any]:
        own = list(args)
        for place, variable in zip(places, variables, strict=True):
            own[place] = variable
        leaves, structure = jax.tree.flatten(fun(*own, **kwargs))
        # What comes with the loss need not be an array.
        returned[:] = structure, [None if _is_array(leaf) else leaf for leaf in leaves]
        return list(filter(_is_array, leaves))

    variables = [args[place] for place in places]
    closed = jax.make_jaxpr(traced)(variables)
    graph, constants = Graph(closed.jaxpr), list(closed.consts)
    operands = [*constants, *jax.tree.leaves(variables)]
    if _is_readable(graph):
        _note(graph, closed, operands)
    ops = [op for op in graph.ops if op.name not in (NOTE.name, LOSS.name)]

    def replay(*own: Any) -> Any:
        results = iter(graph.call(ops, [*constants, *jax.tree.leaves([own[p] for p in places])]))
        structure, leaves = returned
        return structure.unflatten([next(results) if leaf is None else leaf for leaf in leaves])

    return replay


def _is_array(value: Any) -> bool:
    return isinstance(value, jax.Array)


def _note(graph: Graph, closed: Any, operands: Sequence[Any]) -> None:
    loss = Loss(graph, tuple(range(len(closed.consts), len(operands))), caller())
    if not any(isinstance(own, jax.core.Tracer) for own in operands):
        # Without `jit` a loss is traced for each update. It is compiled once all the same.
        loss = threads.interpreter().eager_losses.setdefault(str(closed.jaxpr), loss)
    LOSS.bind(*operands, loss=loss)


def _is_readable(graph: Graph) -> bool:
    nested = list(within(op.equation for op in graph.ops))
    layers = sum(own.params.get("seen") is Seen.LAYER for own in nested)
    if any(own.primitive is HOST for own in nested):
        threads.refuse("an environment that is stepped within a loss is not read")
    if any(own.primitive is LOSS for own in nested):
        threads.give_up(SECOND_ORDER)
    elif layers > sum(op.params.get("seen") is Seen.LAYER for op in graph.ops):
        threads.give_up(_RECURRENT)
    elif not threads.recorder().has_layers and any(
        own.primitive.name in _PRODUCTS for own in nested
    ):
        library = next((name for key, name in _LIBRARIES.items() if key in sys.modules), None)
        whose = f"seem to be {library}'s" if library else "have no dense layer of Flax"
        threads.give_up(f"the networks {whose}, and in JAX only Flax's are read")
    return threads.recorder() is not None
