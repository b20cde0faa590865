"""Sees every PyTorch call of one thread, and hands each to the part that records it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer
from torch.overrides import TorchFunctionMode, _get_current_function_mode_stack

from ..frames import caller
from ..recording import NEVER, UNKNOWN, Environment, Kind, Moment, Networks, Updates, Use
from ..stand_in.journal import Journal
from ..stand_in.observations import Observations
from ..tape import Pull, Tape
from . import gradients
from .arrays import numbers
from .calls import LAYERS, PRODUCTS, Calls
from .distributions import Distributions
from .tags import JOINS, follow, tag_of
from .teams import WEIGHTINGS, Teams
from .weights import Weights

_DIFFERENCES = ("sub", "__sub__", "__rsub__", "subtract")
_MULTIPLICATIONS = ("mul", "__mul__", "__rmul__", "multiply")
_LOSSES = ("mse_loss", "smooth_l1_loss", "huber_loss", "l1_loss")
_POOLS = ("avg_pool2d", "max_pool2d", "adaptive_avg_pool2d", "interpolate", "grid_sample", "pad")
# Once a rollout has given so many rows at the same heads, its further epochs say little that is
# new, and only one loss in `_THINNING` is read.
_ROWS_OF_A_ROUND, _THINNING = 16_384, 16


class Recorder(TorchFunctionMode):  # type: ignore[misc]
    """A mode is local to its thread, so other threads' trainers never meet it.

    Attributes:
        updates, rows: How many losses were differentiated, and how many rows were read in them.
        enlargement: The factor on every optimizer's learning rate.
        reads: Whether losses and weights are recorded, or only the networks' calls.
        trouble: Why a loss could not be read.
        is_away: Whether it has left PyTorch's stack of modes for a pause. Even an idle mode slows
            a trainer by a third. It is then told of each `Tensor.backward` by a hook.
    """

    def __init__(self, journal: Journal, observations: Observations) -> None:
        super().__init__()
        self.tape = Tape()
        self.calls = Calls(self.tape, journal, observations)
        self.distributions = Distributions(self.calls)
        self.teams = Teams(self.tape, self.calls, observations)
        self.weights = Weights(self.tape, journal.now)
        self.rows, self.enlargement, self.trouble = 0, 1.0, ""
        self.reads, self.is_away, self._may_go_away = True, False, True
        self._journal = journal
        self._updates: list[tuple[int, bool, bool]] = []
        self._pauses: list[list[int]] = []
        self._train_mode = 0, ""
        self._round: Counter[Any] = Counter()
        self._rates: list[Any] = []
        handlers: dict[Sequence[str], Callable[..., Any]] = {
            tuple(LAYERS): self.calls.run_layer,
            tuple(JOINS): self.calls.join,
            PRODUCTS: self._product,
            _POOLS: self._pool,
            (*_DIFFERENCES, *_MULTIPLICATIONS, *_LOSSES, "add"): self._arithmetic,
            ("max", "min", "maximum", "minimum", "argmax", "argmin"): self._choose,
            ("softmax", "log_softmax"): self.distributions.softmax,
            ("tanh",): self.distributions.squash,
            ("exp",): self.distributions.exp,
            ("copy_", "lerp_", "set data"): self._write,
            ("dropout", "dropout1d", "dropout2d", "batch_norm"): self._noisy,
            ("backward", "grad"): self._differentiate,
        }
        self._handlers: dict[str, Callable[..., Any]] = {
            name: handle for names, handle in handlers.items() for name in names
        }

    @property
    def updates(self) -> int:
        return len(self._updates)

    @property
    def paused(self) -> bool:
        """Whether only the weights are being watched."""
        return bool(self._pauses) and self._pauses[-1][1] == NEVER

    def pause(self, paused: bool) -> None:
        """Begin or end a pause. It lasts on while the trainer is within a mode of its own."""
        modes = _get_current_function_mode_stack()
        if paused and not self.paused:
            self._pauses.append([self._journal.now(), NEVER])
            if self._may_go_away and modes == [self]:
                self.__exit__(None, None, None)
                self.is_away = True
        elif self.paused and not paused and not (self.is_away and modes):
            self._pauses[-1][1] = self._journal.now()
            self.come_back()

    def come_back(self) -> None:
        if self.is_away:
            self.is_away = False
            self.__enter__()

    def count_unread(self, loss: Tensor) -> None:
        """Take note of a loss in a pause."""
        if _is_new(loss):
            self.weights.glance()
            self._updates.append((self._journal.now(), False, self.enlargement != 1))

    def add_environment(self, environment: Environment) -> None:
        """Learn the sizes of the actions."""
        self.calls.action_widths |= {len(environment.low)} - {0}
        self.calls.branches = environment.branches
        if environment.agents > 1:
            self.teams.add_environment(environment)
            self.calls.has_teams = True
            self._handlers |= dict.fromkeys(JOINS, self.teams.join)
            self._handlers["__setitem__"] = self.teams.assign

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        name = _name(func) if args else None
        if name is None or (self.paused and name not in ("backward", "grad")):
            return func(*args, **(kwargs or {}))
        if self.calls.has_teams and name in WEIGHTINGS:
            args = self.teams.before_weighting(args)
        handle: Callable[..., Any] = self._handlers.get(name, follow)
        return handle(name, func, args, kwargs or {})

    def before_step(self, optimizer: Optimizer) -> None:
        self._rates = [group.get("lr") for group in optimizer.param_groups]
        for group in optimizer.param_groups if self.enlargement != 1 else ():
            if "lr" in group:
                group["lr"] = group["lr"] * self.enlargement

    def after_step(self, optimizer: Optimizer) -> None:
        for group, rate in zip(optimizer.param_groups, self._rates, strict=False):
            if rate is not None and self.enlargement != 1:
                group["lr"] = rate
        if self.reads and not self.paused:
            self.weights.sample(Moment.AFTER_STEP, optimizer)

    def recorded(self) -> Networks:
        """All that was recorded so far."""
        time, read, enlarged = np.array(self._updates, int).reshape(-1, 3).T
        return Networks(
            self.tape.recorded_inputs(),
            tuple(layer.recorded() for layer in self.tape.layers),
            self.tape.recorded_heads(),
            Updates(time, read.astype(bool), enlarged.astype(bool)),
            self.weights.recorded(),
            self._train_mode,
            np.array(self._pauses, int).reshape(-1, 2),
            bool(self.tape.layers) or self.weights.has_optimizer,
        )

    def _product(self, name: str, func: Any, args: Any, kwargs: Any) -> Any:
        if len(args) > 1 and isinstance(args[1], torch.nn.Parameter) and args[1].ndim == 2:
            return self.calls.run_layer(name, func, args, kwargs)
        self.distributions.note_support(args[0], args[-1])
        return follow(name, func, args, kwargs)

    def _pool(self, name: str, func: Any, args: Any, kwargs: Any) -> Any:
        self.calls.add_input(args[0], features=2)
        return follow(name, func, args, kwargs)

    def _arithmetic(self, name: str, func: Any, args: Any, kwargs: Any) -> Any:
        pair = [arg for arg in args[:2] if isinstance(arg, Tensor)]
        if "out" in kwargs and len(pair) == 2:
            self._note_self_copy(kwargs["out"], pair[1], by_value=False)
        tracked = [each for each in pair if each.requires_grad and torch.is_grad_enabled()]
        if len(pair) == 2 and len(tracked) == 1 and name != "add":
            self._note(Use.WEIGHTED if name in _MULTIPLICATIONS else Use.COMPARED, tracked)
        if name in _MULTIPLICATIONS:
            self._note(Use.SCALED, [] if tracked else pair)
            if len(pair) == 2 and pair[0].numel() == pair[1].numel() and not all(map(tag_of, pair)):
                self._note(Use.MASKED, pair)
            self.distributions.note_support(args[0], args[-1])
            self.distributions.note_support(args[-1], args[0])
        if len(pair) == 2 and pair[0].ndim != pair[1].ndim:
            flat, column = sorted((each.shape for each in pair), key=len)
            if len(flat) == 1 and flat[0] > 1 and column == (flat[0], 1):
                self._note(Use.BROADCAST, pair)
        result = follow(name, func, args, kwargs)
        if name in _DIFFERENCES:
            self.distributions.after_difference(args, result)
        return result

    def _choose(self, name: str, func: Any, args: Any, kwargs: Any) -> Any:
        of_two = len(args) > 1 and isinstance(args[1], Tensor)
        if of_two or args[0].shape[:1].numel() > 1:  # For one row, it is the choice of an action.
            self._note(Use.BOUNDED if of_two else Use.CHOSEN, args[:2])
        return follow(name, func, args, kwargs)

    def _note(self, use: Use, tensors: Sequence[Any]) -> None:
        for tag in filter(None, map(tag_of, tensors)):
            for layer in tag.sources:
                if use.value not in layer.uses:
                    layer.uses[use.value] = caller()

    def _write(self, name: str, func: Any, args: Any, kwargs: Any) -> Any:
        if len(args) > 1 and isinstance(args[1], Tensor):
            self._note_self_copy(args[0], args[1], by_value=name == "copy_")
            if name == "set data" and not self._is_a_head(args[0]):
                self._note_self_copy(args[1], args[1], by_value=False)
        return func(*args, **kwargs)

    def _is_a_head(self, weights: Tensor) -> bool:
        heads = (layer for layer in self.tape.layers if not layer.inner and layer.parameters)
        return any(layer.parameters[0] is weights for layer in heads)

    def _note_self_copy(self, written: Tensor, source: Tensor, by_value: bool) -> None:
        """Note a head being updated from itself, as if it were its own target network."""
        for layer in (
            self.tape.layers if written.ndim == 2 and written.shape == source.shape else ()
        ):
            own = layer.parameters[0] if layer.parameters and not layer.inner else None
            if own is None or own.shape != written.shape or own.data_ptr() != written.data_ptr():
                continue
            same = source.data_ptr() == written.data_ptr()
            if same or (by_value and torch.allclose(written, source.to(written), 1e-6, 0)):
                layer.self_copies += 1
                layer.uses[Use.SELF_COPIED.value] = caller()

    def _noisy(self, name: str, func: Any, args: Any, kwargs: Any) -> Any:
        if kwargs.get("training") and kwargs.get("p", 1) > 0:
            self._train_mode = self._journal.now(), caller()
            tag = tag_of(args[0])
            for layer in tag.sources if tag and tag.sources else self.tape.layers:
                layer.noisy = True
        return follow(name, func, args, kwargs)

    def _differentiate(self, name: str, func: Any, args: Any, kwargs: Any) -> Any:
        roots = [args[0]] if isinstance(args[0], Tensor) else list(args[0])
        seeds = [kwargs.get(key) for key in ("gradient", "grad_tensors", "grad_outputs")]
        # `grad` also serves for penalties and for a trust region's curvature, which are no losses.
        is_no_loss = name == "grad" and (kwargs.get("create_graph") or not tag_of(roots[0]))
        if is_no_loss or not self.reads:
            return func(*args, **kwargs)
        self._may_go_away &= func is Tensor.backward
        if self.paused:
            self.count_unread(roots[0])
            return func(*args, **kwargs)
        self.weights.sample(Moment.BEFORE_BACKWARD)
        if _is_new(roots[0]):
            plain = all(seed is None for seed in seeds) and all(r.numel() == 1 for r in roots)
            time = self._journal.now()
            read = plain and self._read(roots, time)
            self._updates.append((time, read, self.enlargement != 1))
        result = func(*args, **kwargs)
        given = dict(zip(map(id, args[1]), result, strict=False)) if name == "grad" else None
        self.weights.sample(Moment.AFTER_BACKWARD, gradients=given)
        return result

    def _read(self, roots: list[Tensor], time: int) -> bool:
        with torch.enable_grad():
            loss = roots[0] if len(roots) == 1 else sum(root.sum() for root in roots)
            reach = gradients.reach_of(loss)
            for parameter in reach.behind:
                self.weights.index_of(parameter)
            key = self._journal.steps, frozenset(call.head for call in reach.taps)
            rows = Counter[Any]()
            for call in reach.taps:
                rows[call.head] += len(call.values)
            self._round[key] += (count := max(rows.values(), default=0))
            if self._round[key] - count > _ROWS_OF_A_ROUND and self.updates % _THINNING:
                return False
            try:
                gradients.read(loss, reach, self.updates)
                self._read_bare(loss, reach.bare, time)
            except RuntimeError as error:  # The trainer's own pass may well succeed.
                self.trouble = f"a loss could not be differentiated twice: {error}"
                return False
        self.rows += count
        return True

    def _read_bare(self, loss: Tensor, reached: list[Tensor], time: int) -> None:
        for parameter in {id(each): each for each in reached}.values():
            if parameter.numel() in self.calls.action_widths and not self.weights.is_in_a_layer(
                parameter
            ):
                index, values = self.weights.index_of(parameter), numbers(parameter).reshape(1, -1)
                head = self.tape.head(Kind.PARAMETER, frozenset(), values.size, index)
                (gradient,) = torch.autograd.grad(loss, parameter, retain_graph=True)
                call = head.add(time, values, np.array([UNKNOWN]), True, None)
                first = numbers(gradient).reshape(1, -1)
                head.pulls.append(Pull(call, self.updates, first, 0 * first, True))


def _is_new(loss: Tensor) -> bool:
    """Whether it is differentiated for the first time. From now on it is not."""
    was_seen = vars(loss).get("_simple_rl_read", False)
    vars(loss)["_simple_rl_read"] = True
    return not was_seen


@cache
def _name(function: Any) -> str | None:
    """What an operation is called, or `None` if it gives no tensor's numbers."""
    name = getattr(function, "__name__", "")
    if name in ("__get__", "__set__"):
        attribute = getattr(function.__self__, "__name__", "")
        if name == "__set__":
            return "set data" if attribute == "data" else None
        return attribute if attribute in ("T", "mT", "data") else None
    return None if name in ("size", "dim", "item", "numpy", "__len__", "__hash__") else name
