"""Wrappers for the functions of JAX, Flax, Optax and the libraries of distributions.

Each returns what the original does, and leaves a note.
"""

from __future__ import annotations

import inspect
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp

from ..frames import caller, stack
from . import threads
from .losses import noting_losses
from .programs.notes import Seen, note

Function: TypeAlias = Callable[..., Any]

_nested = threading.local()
_FRAMEWORKS = ("jax", "flax", "contextlib", "functools", __name__.partition(".")[0])


def _layer(kernel_of: Function, original: Function) -> Function:
    def call(self: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        output = original(self, inputs, *args, **kwargs)
        if recorder := threads.recorder():
            recorder.has_layers = True
            if (kernel := kernel_of(self)) is not None:
                note(Seen.LAYER, inputs, output, kernel, where=caller(), user=_user())
        return output

    return call


def _linen_kernel(layer: Any) -> Any:
    unbox = sys.modules["flax.core.meta"].unbox
    return None if layer.is_initializing() else unbox(layer.get_variable("params", "kernel"))


def _user() -> str:
    """The line that calls the network."""
    for frame in stack():
        owner = type(frame.f_locals.get("self"))
        is_a_network = any(base.__module__.startswith("flax.") for base in owner.__mro__)
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package not in _FRAMEWORKS and not is_a_network:
            return f"{frame.f_code.co_filename}:{frame.f_lineno}"
    return ""


def _apply(original: Function) -> Function:
    def apply(*args: Any, **kwargs: Any) -> Any:
        output, recorder = original(*args, **kwargs), threads.recorder()
        is_array = isinstance(output, jax.Array) and _is_float(output)
        if recorder and is_array and output.shape[-1:] == recorder.distributions.branches:
            note(Seen.MODULE, output)
        return output

    return apply


def _dropout(original: Function) -> Function:
    def call(self: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        output = original(self, inputs, *args, **kwargs)
        if threads.recorder() and output is not inputs:
            note(Seen.NOISE, output, where=caller())
        return output

    return call


def _distribution(seen: Seen, names: tuple[str, ...], original: Function) -> Function:
    """Give the distribution parameters of its own, so that the gradient there is its alone."""
    signature = inspect.signature(original)

    def make(*args: Any, **kwargs: Any) -> Any:
        with _outermost() as is_outermost:
            if not is_outermost:
                return original(*args, **kwargs)
            call = signature.bind(*args, **kwargs)
            given = [call.arguments.get(name) for name in names]
            if _are_parameters(given, call.arguments.get("axis", -1)):
                own = [_spread(each, given[0]) for each in given]
                note(seen, *own)
                call.arguments.update(zip(names, own, strict=True))
            return original(*call.args, **call.kwargs)

    return make


def _are_parameters(given: list[Any], axis: Any) -> bool:
    first = given[0]
    if not isinstance(first, jax.Array) or not first.ndim or axis not in (-1, first.ndim - 1):
        return False
    return jnp.issubdtype(first.dtype, jnp.floating) and all(
        isinstance(own, float | jax.Array)
        and jnp.result_type(own, first) == first.dtype == getattr(own, "dtype", first.dtype)
        and jnp.broadcast_shapes(jnp.shape(own), first.shape) == first.shape
        for own in given[1:]
    )


def _spread(parameter: Any, like: Any) -> Any:
    """The same numbers in a new array that has every axis of `like`, those of `vmap` too."""
    return jnp.where(jnp.ones(like.shape, bool), parameter, jax.lax.stop_gradient(like))


def _log_prob(original: Function) -> Function:
    def log_prob(self: Any, value: Any, *args: Any, **kwargs: Any) -> Any:
        with _outermost() as is_outermost:
            result = original(self, value, *args, **kwargs)
            if is_outermost and hasattr(value, "dtype"):
                note(Seen.SCORED, value, result)
        return result

    return log_prob


def _logpdf(original: Function) -> Function:
    made = _distribution(Seen.GAUSSIAN, ("loc", "scale"), original)

    def logpdf(x: Any, *args: Any, **kwargs: Any) -> Any:
        result = made(x, *args, **kwargs)
        if threads.recorder():
            note(Seen.SCORED, x, result)
        return result

    return logpdf


@contextmanager
def _outermost() -> Iterator[bool]:
    """Whether to take notes. A distribution may be built on another, which is not the trainer's."""
    was_nested, _nested.is_set = getattr(_nested, "is_set", False), True
    try:
        yield not was_nested and threads.recorder() is not None
    finally:
        _nested.is_set = was_nested


def _apply_updates(original: Function) -> Function:
    def apply_updates(params: Any, updates: Any) -> Any:
        if not threads.recorder():
            return original(params, updates)
        note(Seen.CHANGE, *filter(_is_float, jax.tree.leaves(updates)))
        new = original(params, updates)
        leaves = filter(_is_float, jax.tree.leaves([params, new]))
        note(Seen.STEP, *(own for own in leaves if own.ndim > 1), where=caller())
        return new

    return apply_updates


def _is_float(leaf: Any) -> bool:
    return hasattr(leaf, "dtype") and jnp.issubdtype(leaf.dtype, jnp.floating)


def _transformation(take_note: Function, original: Function) -> Function:
    """`take_note` gets the factory's first argument, the state and the updates."""
    signature = inspect.signature(original)

    def make(*args: Any, **kwargs: Any) -> Any:
        made = original(*args, **kwargs)
        setting = next(iter(signature.bind(*args, **kwargs).arguments.values()), None)

        def update(updates: Any, state: Any, *others: Any, **options: Any) -> Any:
            result = made.update(updates, state, *others, **options)
            if threads.recorder() and setting is not None:
                take_note(setting, state, updates)
            return result

        return made._replace(update=update)

    return make


def _note_rate(rate: Any, state: Any, updates: Any) -> None:
    note(Seen.RATE, rate(state.count) if callable(rate) else rate)


def _note_clip(limit: Any, state: Any, updates: Any) -> None:
    norm = jnp.sqrt(sum(jnp.square(own).sum() for own in jax.tree.leaves(updates)))
    note(Seen.CLIP, norm, jnp.minimum(norm, limit))


def _of_a_library(module: str) -> Iterator[tuple[str, str, Function]]:
    for name, seen, parameters in (
        ("Categorical", Seen.LOGITS, ("logits",)),
        ("Normal", Seen.GAUSSIAN, ("loc", "scale")),
        ("MultivariateNormalDiag", Seen.GAUSSIAN, ("loc", "scale_diag")),
    ):
        yield module, f"{name}.__init__", partial(_distribution, seen, parameters)
        yield module, f"{name}.log_prob", _log_prob


#: A module, what is replaced in it once it has been imported, and the maker of the replacement.
HOOKS: tuple[tuple[str, str, Function], ...] = (
    ("jax", "value_and_grad", noting_losses),
    ("jax.nn", "softmax", partial(_distribution, Seen.LOGITS, ("x",))),
    ("jax.nn", "log_softmax", partial(_distribution, Seen.LOGITS, ("x",))),
    ("jax.random", "categorical", partial(_distribution, Seen.LOGITS, ("logits",))),
    ("jax.scipy.stats.norm", "logpdf", _logpdf),
    ("flax.linen", "Dense.__call__", partial(_layer, _linen_kernel)),
    ("flax.linen", "Module.apply", _apply),
    ("flax.linen", "Dropout.__call__", _dropout),
    ("flax.nnx", "Linear.__call__", partial(_layer, lambda layer: layer.kernel[...])),
    ("flax.nnx", "Dropout.__call__", _dropout),
    ("optax", "apply_updates", _apply_updates),
    ("optax", "scale_by_learning_rate", partial(_transformation, _note_rate)),
    ("optax", "clip_by_global_norm", partial(_transformation, _note_clip)),
    *_of_a_library("distrax"),
    *_of_a_library("tensorflow_probability.substrates.jax.distributions"),
)
