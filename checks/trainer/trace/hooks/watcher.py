"""Sees every PyTorch call of one thread, and hands each to the part that it concerns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from ..evidence import Evidence, Seen
from ..marking.journal import Journal
from ..marking.observations import Observations
from .choices import Choices
from .frames import caller
from .losses import read_loss
from .networks import LAYERS, PRODUCTS, Networks
from .parameters import Parameters
from .policies import Policies
from .tags import Stage, follow, restaged, tag_of
from .taps import LogProbTap, leaves_of

_SUBTRACTIONS = ("sub", "__sub__", "__rsub__", "subtract")
_ARITHMETIC = (*_SUBTRACTIONS, "add", "mul", "mse_loss", "smooth_l1_loss", "huber_loss")
_POOLS = ("avg_pool2d", "max_pool2d", "adaptive_avg_pool2d", "interpolate", "grid_sample", "pad")


class Watcher(TorchFunctionMode):  # type: ignore[misc]
    """A mode is local to its thread, so other threads' trainers never meet it.

    Attributes:
        action_sizes: How many options the action's branches have. A softmax over any other number
            is over atoms.
    """

    def __init__(self, journal: Journal, observations: Observations, evidence: Evidence) -> None:
        super().__init__()
        self.networks = Networks(journal, observations, evidence)
        self.policies = Policies(journal, evidence)
        self.parameters = Parameters(self.networks, evidence)
        self.choices = Choices(journal, observations, evidence)
        self.action_sizes: set[int] = set()
        self.evidence, self._journal = evidence, journal
        handlers: dict[tuple[str, ...], Callable[..., Any]] = {
            tuple(LAYERS): self.networks.run_layer,
            PRODUCTS: self._product,
            _POOLS: self._pool,
            _ARITHMETIC: self._arithmetic,
            ("softmax", "log_softmax", "cross_entropy"): self._softmax,
            ("gather", "take_along_dim", "__getitem__"): self._index,
            ("argmax", "max"): self._argmax,
            ("cat", "concat", "concatenate", "hstack"): self._join,
            ("copy_", "add_", "lerp_"): self._write,
            ("dropout", "dropout1d", "dropout2d", "batch_norm"): self._noisy,
            ("backward", "grad"): self._differentiate,
            ("log",): self._log,
            ("exp",): self._exp,
        }
        self._handlers = {name: handle for names, handle in handlers.items() for name in names}

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        name = _name(func) if args else None
        if name is None:
            return func(*args, **(kwargs or {}))
        handle: Callable[..., Any] = self._handlers.get(name, follow)
        return handle(name, func, args, kwargs or {})

    def _product(self, name: str, func: Any, args: Any, kwargs: Any) -> Any:
        is_layer = len(args) > 1 and isinstance(args[1], torch.nn.Parameter) and args[1].ndim == 2
        return (self.networks.run_layer if is_layer else follow)(name, func, args, kwargs)

    def _pool(self, name: str, func: Any, args: Any, kwargs: Any) -> Any:
        if tag_of(args[0]) is None:
            self.networks.recognise(args[0], search=False)
        return follow(name, func, args, kwargs)

    def _arithmetic(self, name: str, func: Any, args: Any, kwargs: Any) -> Any:
        if "out" in kwargs:
            self.parameters.before_write(name, args, kwargs)
        pair = [arg for arg in args[:2] if isinstance(arg, Tensor)]
        stages = [tag.stage for tag in map(tag_of, pair) if tag]
        if len(pair) == 2 and pair[0].ndim != pair[1].ndim:
            flat, column = sorted((tensor.shape for tensor in pair), key=len)
            if len(flat) == 1 and flat[0] > 3 and column == (flat[0], 1):
                self.evidence.counts[Seen.SQUARE] += 1
                self.evidence.places.setdefault(Seen.SQUARE, caller())
        result = follow(name, func, args, kwargs)
        if name in _SUBTRACTIONS and Stage.LOG_PROB in stages and len(pair) == 2:
            return restaged(result, Stage.LOG_RATIO)
        return result

    def _softmax(self, name: str, func: Any, args: Any, kwargs: Any) -> Any:
        axis = 1 if name == "cross_entropy" else kwargs.get("dim", args[1] if args[1:] else None)
        tag = tag_of(args[0])
        if tag is None or axis is None or tag.stage is Stage.INPUT:
            return follow(name, func, args, kwargs)
        for layer in tag.sources:
            layer.is_policy = True
        atoms = self.networks.as_atoms(args[0], axis, self.action_sizes)
        if atoms is not None:
            return follow(name, func, (atoms, *args[1:]), kwargs)
        result = follow(name, func, args, kwargs)
        if args[0].shape[axis] not in self.action_sizes or name == "cross_entropy":
            return result
        return restaged(result, Stage.PROBS if name == "softmax" else Stage.LOG_PROBS)

    def _index(self, name: str, func: Any, args: Any, kwargs: Any) -> Any:
        if tag := tag_of(args[0]):
            self.choices.before_index(args[0], (*args[1:], *kwargs.values()))
        of_actions = tag and tag.stage in (Stage.PROBS, Stage.LOG_PROBS) and args[0].ndim
        return (self.policies.pick if of_actions else follow)(name, func, args, kwargs)

    def _argmax(self, name: str, func: Any, args: Any, kwargs: Any) -> Any:
        result = follow(name, func, args, kwargs)
        self.choices.after_argmax(args[0], result)
        return result

    def _join(self, name: str, func: Any, args: Any, kwargs: Any) -> Any:
        result = follow(name, func, args, kwargs)
        self.choices.after_join(args[0], result)
        return result

    def _log(self, name: str, func: Any, args: Any, kwargs: Any) -> Any:
        tag, result = tag_of(args[0]), follow(name, func, args, kwargs)
        return restaged(result, Stage.LOG_PROBS) if tag and tag.stage is Stage.PROBS else result

    def _exp(self, name: str, func: Any, args: Any, kwargs: Any) -> Any:
        tag = tag_of(args[0])
        trained = args[0].requires_grad and torch.is_grad_enabled()
        if tag and tag.stage is Stage.LOG_RATIO and trained and not self.networks.unmarked_since(0):
            return self.policies.ratio(args[0], tag)
        result = follow(name, func, args, kwargs)
        return restaged(result, Stage.PROBS) if tag and tag.stage is Stage.LOG_PROBS else result

    def _write(self, name: str, func: Any, args: Any, kwargs: Any) -> Any:
        if tag_of(args[0]) is None:
            self.parameters.before_write(name, args, kwargs)
        return func(*args, **kwargs) if name == "copy_" else follow(name, func, args, kwargs)

    def _noisy(self, name: str, func: Any, args: Any, kwargs: Any) -> Any:
        if kwargs.get("training") and kwargs.get("p", 1) > 0:
            self.evidence.counts[Seen.TRAIN_MODE] += 1
            self.evidence.places[Seen.TRAIN_MODE] = caller()
        return follow(name, func, args, kwargs)

    def _differentiate(self, name: str, func: Any, args: Any, kwargs: Any) -> Any:
        if not self.networks.marking:
            self.evidence.updates += 1
            return func(*args, **kwargs)
        roots = [args[0]] if isinstance(args[0], Tensor) else list(args[0])
        seeds = [kwargs.get(key) for key in ("gradient", "grad_tensors", "grad_outputs")]
        taps, parameters = leaves_of(roots)
        evidence = self.evidence
        if name == "backward":
            self.parameters.before_backward(parameters)
            evidence.places[Seen.BACKWARD] = caller()
        plain = all(seed is None for seed in seeds) and all(root.numel() == 1 for root in roots)
        # A trust region differentiates one objective once for each parameter.
        on_policy = any(isinstance(tap, LogProbTap) for _, tap in taps) or evidence.policy.readings
        # Replayed targets are made anew for each loss, but a rollout's are used for all its epochs.
        spoiled = self.networks.unmarked_since(0 if on_policy else evidence.updates)
        if taps and plain and not spoiled and not getattr(roots[0], "_simple_rl_read", False):
            vars(roots[0])["_simple_rl_read"] = True
            evidence.counts[Seen.BACKWARD] += name == "backward"
            evidence.policy.optimized |= name == "backward" and any(
                isinstance(tap, LogProbTap) for _, tap in taps
            )
            with torch.enable_grad():
                read_loss(sum(r.sum() for r in roots), taps, self._journal, evidence)
        if evidence.first_update is None:
            evidence.first_update = self._journal.steps
        evidence.updates += 1
        self.policies.forget_training()
        return func(*args, **kwargs)


@cache
def _name(function: Any) -> str | None:
    """What an operation is called, or `None` for reading an attribute that is no tensor's data."""
    name = getattr(function, "__name__", "")
    if name in ("__get__", "__set__"):
        attribute = getattr(function.__self__, "__name__", "")
        return attribute if name == "__get__" and attribute in ("T", "mT", "data") else None
    return None if name in ("size", "dim", "item", "numpy", "__len__", "__hash__") else name
