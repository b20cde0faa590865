"""What all adapters from the protocol share: the connection, call order, rendering and closing."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import gymnasium

from ...envs.errors import (
    InvalidTypeError,
    InvalidValueError,
    StateError,
    UnknownNameError,
    unknown,
)
from ...envs.protocol.abilities import SlotSource, TimeLimit, innermost
from ...envs.protocol.arrays import Array
from ...envs.protocol.duck_typing import require_protocol
from ...envs.protocol.slots import Seeds, Slots, TimeStep
from ...envs.protocol.validated_env import CLOSED, NOT_RESET
from ..spaces.camera import camera_picture
from ..tracking.rows import Rows, only_behavior
from .options import RENDER_MODES, AdapterOptions
from .window import FRAMES_PER_SECOND, Window

if TYPE_CHECKING:
    from ..tracking.tracker import SlotTracker

ENDED = "The episode has ended: call reset() before stepping again."
FAILED = "The last call failed part-way, inside the environment: call reset() to go on."

METADATA = {"render_modes": list(RENDER_MODES), "render_fps": FRAMES_PER_SECOND}


class ResetNeededError(StateError, gymnasium.error.ResetNeeded):
    """Also the error of Gymnasium's `OrderEnforcing`, which the adapters make unnecessary."""


class Adapter:
    """The base of every adapter.

    Attributes:
        base_env: The environment that is being adapted.
    """

    render_mode: str | None
    _slots: Slots

    def _attach(self, env: Any, options: Mapping[str, Any], own_options: Iterable[str]) -> None:
        self._settings = AdapterOptions.read(options, own_options)
        require_protocol(env)
        self.base_env = env
        self.render_mode = self._settings.render_mode
        self._not_ready: str | None = NOT_RESET
        self._behaviors: list[str] = []
        self._limit: TimeLimit | None = None
        inner = innermost(env)
        self._suite = inner if isinstance(inner, SlotSource) else None
        if self._suite and self._suite.strict_masks:
            self._settings = dataclasses.replace(self._settings, strict_masks=True)
        self._tracker: SlotTracker | None = None
        if self.render_mode == "ansi" and not self._suite:
            raise InvalidValueError(
                f"render_mode='ansi' needs one of the suite's environments. Of "
                f"{type(inner).__name__}, 'rgb_array' shows the camera observation."
            )
        self._window = Window() if self.render_mode == "human" else None

    def _dense_slots(self, behavior: str | None, max_agents: int | None) -> Slots | None:
        """The suite's own slots, unless a wrapper must see the protocol's calls."""
        suite = self._suite
        return suite._slots(behavior, max_agents) if suite and suite is self.base_env else None

    def _connect_rows(self, rows: Rows) -> None:
        """Take some behaviors as a fixed number of rows."""
        slots = None
        if self._suite:
            specs = self.base_env.behavior_specs
            self._behaviors = list(rows.behaviors) or [only_behavior(specs)]
            for behavior in self._behaviors:
                if behavior not in specs:
                    raise UnknownNameError(unknown("behavior", behavior, specs))
            if len(self._behaviors) == 1:
                slots = self._dense_slots(self._behaviors[0], rows.count)
            if rows.allow_idle and not rows.count:  # Those who enter late need rows too.
                count = sum(len(self._suite._copies(name)) for name in self._behaviors)
                rows = dataclasses.replace(rows, count=count)
        self._connect(slots if slots and slots.independent else self._track(slots, rows))

    def _connect(self, slots: Slots) -> None:
        if self._settings.observes_masks:
            from ..tracking.observed_masks import ObservedMasks

            slots = ObservedMasks(slots)
        self._slots = slots
        if self.render_mode and not self._suite and self._camera_picture(0) is None:
            raise InvalidValueError(
                f"render_mode={self.render_mode!r} shows a camera observation, and "
                f"{type(innermost(self.base_env)).__name__} has none."
            )

    def _track(self, slots: Slots | None, rows: Rows) -> Slots:
        """Follow agents that come, go or fall silent. `gym.make` need not import what does that."""
        from ..tracking.fixed_rows import FixedRowsTracker
        from ..tracking.step_to_decision import StepToDecision

        patience = self._settings.max_empty_steps
        if slots is None:
            slots = self._tracker = FixedRowsTracker(self.base_env, rows, patience)
            self._behaviors = slots.behaviors
        return StepToDecision(slots, patience, rows.hold)

    def _set_limit(self, limit: TimeLimit | None) -> None:
        """Have this limit replace a suite environment's own, while this adapter drives it."""
        self._limit = limit
        if self._suite:
            self._suite._impose(limit)

    def _reset_slots(self, seed: Seeds, options: Mapping[str, Any]) -> list[TimeStep]:
        if self._not_ready == CLOSED:
            raise StateError(CLOSED)
        time_steps = self._slots.reset(seed, options)
        if self._suite:
            self._suite._impose(self._limit)
        self._not_ready = None
        return time_steps

    @property
    def parameters(self) -> dict[str, float]:
        """What `set_parameters` can change, with the values under which new episodes start."""
        return dict(getattr(self.base_env, "parameters", {}))

    def set_parameters(self, **parameters: float) -> None:
        """Change the environment's difficulty, for each agent from its next episode on."""
        if not hasattr(self.base_env, "set_parameters"):
            raise InvalidTypeError(f"{type(self.base_env).__name__} has no set_parameters.")
        self.base_env.set_parameters(**parameters)

    def _draw(self, behavior: str | None = None, copy: int | None = None) -> Any:
        """A frame in `render_mode`. Where a camera gives it, `copy` is the agent's row."""
        if self.render_mode is None:
            return None
        if self._suite:
            behavior = self._behaviors[0] if len(self._behaviors) == 1 else behavior
            mode, copy = ("rgb_array", None) if self._window else (self.render_mode, copy)
            frame: Any = self._suite.render(mode, behavior, copy)
        elif self._not_ready in (NOT_RESET, CLOSED):
            raise StateError(self._not_ready)
        else:
            frame = self._camera_picture(copy)
        if self._window:
            self._window.show(frame)
        return None if self._window else frame

    def _camera_picture(self, row: int | None) -> Array | None:
        """What the first behavior with a camera last saw: in this row, or its first live one."""
        assert self._tracker
        for table in self._tracker.tables:
            shown = int(table.in_slots("live").argmax()) if row is None else row
            obs = [batch[table.occupants[shown]] for batch in table.records.obs]
            if (picture := camera_picture(table.block.spec.observation_specs, obs)) is not None:
                return picture
        return None

    def _close(self) -> None:
        if self._not_ready != CLOSED:
            self._not_ready = CLOSED
            if self._window:
                self._window.close()
            if hasattr(self.base_env, "close"):
                self.base_env.close()
