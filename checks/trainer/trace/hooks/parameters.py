"""Watches what happens to weights: their gradients, their optimizers and their target copies."""

from __future__ import annotations

import gc
from collections import Counter
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

from ..evidence import Evidence, Seen
from .frames import caller
from .networks import Layer, Networks

# Outputs are replaced by marks, so moving weights changes nothing. It shows which copies follow.
_NUDGE = 0.01
_ENOUGH = 6


def optimizers() -> list[Optimizer]:
    """Every optimizer of the process, whether it has stepped or not."""
    return [each for each in gc.get_objects() if issubclass(type(each), Optimizer)]


class Parameters:
    """Optimizers are made to skip every parameter, so that nothing learns."""

    def __init__(self, networks: Networks, evidence: Evidence) -> None:
        self._networks, self._evidence = networks, evidence
        self._held: list[tuple[Tensor, Tensor | None]] = []
        self._optimized: set[Tensor] = set()
        self._reached: Counter[Tensor] = Counter()
        self._first: dict[Tensor, Tensor] = {}  # Each reached parameter as it was at first.
        self._used: set[Tensor] = set()  # Those whose gradient a step has used, and is not cleared.
        self._fresh: set[Tensor] = set()  # Those that a loss has reached since their last step.
        self._discarded: Counter[Tensor] = Counter()  # Cleared with no step since the last loss.
        self._originals: dict[Layer, Layer] = {}  # For each copy.
        self._latest: dict[Tensor, Tensor] = {}  # The copies' parameters, as last seen.
        self._moves: Counter[Tensor] = Counter()
        self._nudged: set[Tensor] = set()
        self._sums: set[float] = set()

    def before_backward(self, reached: Sequence[Tensor]) -> None:
        """Note which parameters a loss is about to give gradients."""
        self._used = {p for p in self._used if p.grad is not None and bool(p.grad.any())}
        waiting = (p for p in reached if p in self._fresh and p not in self._optimized)
        self._discarded.update(p for p in waiting if p.grad is None or not bool(p.grad.any()))
        self._reached.update(reached)
        self._fresh.update(reached)
        for parameter in reached:
            if parameter not in self._first:
                self._first[parameter] = parameter.detach().clone()

    def before_step(self, optimizer: Optimizer) -> None:
        """Judge the gradients that this step would use, and hide them from it."""
        evidence = self._evidence
        own = [p for group in optimizer.param_groups for p in group["params"]]
        self._optimized.update(own)
        evidence.optimizer_steps += 1
        evidence.descends = not optimizer.defaults.get("maximize", False)
        heads = [layer for layer in self._layers() if not layer.inner and layer.parameters]
        for layer in heads:
            layer.head.optimized = layer.parameters[0] in self._optimized
        trained = [
            layer.parameters[0]
            for layer in heads
            if (layer.head.readings or layer.is_policy) and layer.parameters[0] in set(own)
        ]
        if trained := [p for p in trained if p in self._fresh]:
            seen = Seen.CLEAN_STEP
            if all(p.grad is None for p in trained):
                seen = Seen.WIPED
            elif any(p in self._used and p.grad is not None for p in trained):
                seen = Seen.PILED_UP
            evidence.counts[seen] += 1
            evidence.places.setdefault(seen, caller())
            self._used.update(p for p in trained if p.grad is not None and bool(p.grad.any()))
            self._fresh.difference_update(trained)
        self._held = [(parameter, parameter.grad) for parameter in own]
        for parameter in own:
            parameter.grad = None

    def after_step(self) -> None:
        """Give the gradients back, and move the weights that have a copy."""
        held, self._held = self._held, []
        for parameter, gradient in held:
            parameter.grad = gradient
        if not self._networks.marking:
            return
        if self._evidence.optimizer_steps <= _ENOUGH:  # By then, every optimizer has stepped.
            self._find_copies()
            return
        self._count_moves()
        for parameter, _ in held:
            if parameter in self._nudged:
                parameter.data.add_(_NUDGE * (-1) ** (self._evidence.optimizer_steps // 64))

    def before_write(self, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
        """Note a critic's head being updated from itself, as if it were its own target network."""
        written = kwargs.get("out", args[0])
        others = [arg for arg in args[1:] if isinstance(arg, Tensor)]
        if not others or not isinstance(written, Tensor) or others[0].shape != written.shape:
            return
        for layer in self._critics():
            if layer.head.optimized and layer.parameters[0].data_ptr() == written.data_ptr():
                same = others[0].data_ptr() == written.data_ptr()
                if same or (name == "copy_" and torch.allclose(written, others[0].to(written))):
                    self._evidence.counts[Seen.TARGET_SHARED] += 1
                    self._evidence.places[Seen.TARGET_SHARED] = caller()

    def keep_changing(self) -> bool:
        """Whether the newest layer's weights have differed at many calls, as in evolution."""
        for layer in self._layers()[-1:]:
            self._sums.update(float(weights.detach().sum()) for weights in layer.parameters[:1])
        return len(self._sums) > _ENOUGH

    def conclude(self) -> None:
        """Note parameters that nothing updates, and copies that stay behind."""
        self._count_moves()
        evidence, layers = self._evidence, self._layers()
        if evidence.optimizer_steps >= _ENOUGH:
            evidence.stranded = self._stranded(layers)
        evidence.unstepped = [layer.head for layer in layers if self._is_unstepped(layer)]
        lagging = []
        for critic in self._critics():
            network = {critic, *critic.upstream}
            copies = [copy for copy, original in self._originals.items() if original in network]
            lagging += [(copy, p) for copy in copies for p in copy.parameters if p in self._latest]
        if any(self._moves[parameter] >= _ENOUGH for _, parameter in lagging):
            still = [copy.head.name for copy, parameter in lagging if not self._moves[parameter]]
            evidence.stale_copies = list(dict.fromkeys(still))

    def _is_unstepped(self, layer: Layer) -> bool:
        if layer.inner or not layer.parameters or layer in self._originals:
            return False
        weights = layer.parameters[0]
        wasted = self._discarded[weights] >= 3 * _ENOUGH and weights not in self._optimized
        return wasted and torch.equal(weights, self._first[weights])

    def _stranded(self, layers: list[Layer]) -> list[str]:
        policies = [layer for layer in layers if layer.is_policy and self._evidence.policy.readings]
        ends = [layer for layer in (*self._critics(), *policies) if layer not in self._originals]
        if any(layer.head.optimized for layer in self._critics()):
            # Beside a critic that is trained, one that is not is a target that lacks a detach.
            ends = [layer for layer in ends if layer.head.optimized or layer.is_policy]
        names = {
            p: own.head.name for end in ends for own in (end, *end.upstream) for p in own.parameters
        }
        in_layers = {p for layer in layers for p in layer.parameters}
        for parameter in self._networks.deviations:
            if parameter not in in_layers:
                names[parameter] = f"the policy's deviation {tuple(parameter.shape)}"
        idle = [
            parameter
            for parameter in names
            if self._reached[parameter] >= _ENOUGH // 2
            and parameter not in self._optimized
            and torch.equal(parameter, self._first[parameter])
        ]
        if idle:  # An optimizer that has not stepped yet is found only by looking for it.
            groups = (
                group for each in optimizers() for group in vars(each).get("param_groups", ())
            )
            held = {parameter for group in groups for parameter in group["params"]}
            idle = [parameter for parameter in idle if parameter not in held]
        return list(dict.fromkeys(names[parameter] for parameter in idle))

    def _find_copies(self) -> None:
        layers = [layer for layer in self._layers() if layer.parameters]
        trained = [layer for layer in layers if layer.parameters[0] in self._optimized]
        for copy in layers:
            weights = copy.parameters[0]
            for original in trained if weights not in self._optimized else ():
                own = original.parameters[0]
                if own.shape != weights.shape or not torch.allclose(
                    own, weights.to(own), atol=1e-6
                ):
                    continue
                if own.data_ptr() == weights.data_ptr() and original in self._critics():
                    self._evidence.counts[Seen.TARGET_SHARED] += _ENOUGH
                elif own.data_ptr() != weights.data_ptr() and bool(own.any()):
                    self._originals[copy] = original
                    self._evidence.copied.add(original.head)
                    for mine, theirs in zip(copy.parameters, original.parameters, strict=False):
                        if theirs in self._optimized:
                            self._latest[mine] = mine.detach().clone()
                            self._nudged.add(theirs)
        self._nudged.update(layer.parameters[0] for layer in self._critics())

    def _count_moves(self) -> None:
        for parameter, before in self._latest.items():
            if self._moves[parameter] < _ENOUGH and not torch.allclose(parameter, before, 0, 1e-6):
                self._moves[parameter] += 1
                self._evidence.counts[Seen.TARGET_MOVED] += 1
                before.copy_(parameter.detach())

    def _layers(self) -> list[Layer]:
        return list(self._networks.layers.values())

    def _critics(self) -> list[Layer]:
        return [layer for layer in self._layers() if layer.head.readings and layer.parameters]
