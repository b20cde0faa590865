"""Checks that an environment keeps the step protocol."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...envs import BaseEnv, validation
from ...envs.errors import InvalidTypeError
from ...envs.protocol.duck_typing import offers, refuse_path, reset_takes
from .batch_checks import Unplayable
from .driver import Driver, Manner
from .report import Log, ProtocolReport

# For each step and behavior, the fingerprints of its two batches.
_Trace = list[dict[str, list[dict[str, int]]]]

_FEWEST_STEPS = 24
_LONGEST_REPLAY = 300
_IDLE_EVERY = 3

# Each replay of one seed differs from the first play in one respect, so a difference names a fault.
_REPLAYS: tuple[tuple[Manner, str, str], ...] = (
    ("batch", "seed", "The same seed and the same actions must give the same steps"),
    ("single", "single-action", "set_action_for_agent must have the same effect as set_actions"),
    ("omit", "missing-action", "An agent with no new action must do the empty one, all zeros"),
)


@validation.checks_option_names
def check_protocol(
    env: Any,
    *,
    episodes: int = 5,
    max_steps: int = 10_000,
    max_empty_steps: int = 1000,
    seed: int = 0,
) -> ProtocolReport:
    """Play an environment with random allowed actions, and report each breach of the protocol.

    It asks only for what ML-Agents' `UnityEnvironment` does: rows may come in any order, ids may be
    fresh or stable, agents may be silent, and behaviors may show up late. What the environment
    raises is reported as a breach. It is reset several times, and is left open.

    Args:
        env: Anything that is meant to behave like a `BaseEnv`.
        episodes: How many ends to see in each behavior, both before and after a second reset.
            0 is for a task that never ends.
        max_steps: How many steps to wait for them, each time.
        max_empty_steps: How many steps in a row an agent, or the whole environment, may be silent.
        seed: The seed of the actions, and of `reset` if that takes one.
    """
    refuse_path(env)
    if isinstance(env, type) or not any(offers(env, name) for name in ("get_steps", "set_actions")):
        raise InvalidTypeError(
            f"env must be an object that behaves like a BaseEnv, got {env!r}. For a Gymnasium or "
            "PettingZoo environment, use FromGymnasium or FromPettingZoo."
        )
    check = _Check(
        env,
        validation.integer("episodes", episodes),
        validation.integer("max_steps", max_steps, minimum=1),
        validation.integer("max_empty_steps", max_empty_steps, minimum=1),
        validation.integer("seed", seed),
    )
    return check.run()


class _Check:
    """The course of one check."""

    def __init__(self, env: Any, episodes: int, max_steps: int, patience: int, seed: int) -> None:
        self._env, self._seed = env, seed
        self._episodes, self._max_steps, self._patience = episodes, max_steps, patience
        self._log = Log()
        self._driver = Driver(env, self._log)
        self._rng = np.random.default_rng(seed)

    def run(self) -> ProtocolReport:
        try:
            self._require_interface()
            seeded = reset_takes(self._env, "seed")
            self._driver.reset(**({"seed": self._seed} if seeded else {}))
            self._play("batch")
            # What an action did may show only in how an episode ends, so replays must see ends too.
            replay_steps = min(max(self._log.steps, _FEWEST_STEPS), _LONGEST_REPLAY)
            self._driver.reset()  # Straight after an end, which a reset must clear.
            self._play("single")
            self._await_the_silent()
            if seeded:
                self._compare_replays(replay_steps)
            else:
                self._log.note("reset takes no seed, so what actions do could not be compared.")
        except Unplayable:
            self._log.note("The check stopped early. Mend these breaches, and run it again.")
        for behavior in self._driver.behaviors.values():
            behavior.episodes.conclude()
        return self._log.report()

    def _require_interface(self) -> None:
        missing = [
            name for name in sorted(BaseEnv.__abstractmethods__) if not offers(self._env, name)
        ]
        for name in missing:
            self._log.breach("interface", None, f"The environment has no {name}.", name)
        if set(missing) - {"close"}:
            raise Unplayable

    def _play(self, manner: Manner) -> None:
        """Step until each behavior that has agents has seen enough of them end."""
        behaviors, silent = self._driver.behaviors, 0
        for steps in range(1, self._max_steps + 1):
            self._driver.step(self._rng, manner)
            silent = 0 if any(own.deciding for own in behaviors.values()) else silent + 1
            if silent >= self._patience:
                message = (
                    f"No agent asked for a decision in {silent} steps in a row. Agents must "
                    "restart by themselves. If they are just that slow, raise max_empty_steps."
                )
                self._log.breach("stalled", None, message)
                raise Unplayable
            ends = [own.episodes.ends for own in behaviors.values() if own.episodes.has_begun]
            if (
                not silent
                and min(ends) >= self._episodes
                and (self._episodes or steps >= _FEWEST_STEPS)
            ):
                return
        for name, own in behaviors.items():
            if own.episodes.has_begun and self._episodes and not own.episodes.ends:
                message = (
                    f"No agent was in TerminalSteps in {self._max_steps} steps. If episodes are "
                    "longer than that, raise max_steps; if they never end, pass episodes=0."
                )
                self._log.breach("endless", name, message)

    def _await_the_silent(self) -> None:
        """Step until each live agent has been heard again, to tell the slow from the lost."""
        start = self._log.steps
        for _ in range(self._patience):
            self._driver.step(self._rng)
            lost = {
                name: agent
                for name, own in self._driver.behaviors.items()
                for agent, step in own.episodes.last_heard.items()
                if step <= start
            }
            if not lost:
                return
        for name, agent in lost.items():
            message = (
                f"Agent {agent} has been in neither batch for {self._patience} steps or more. An "
                "agent keeps its id until it is reported, under that id, in TerminalSteps. If it "
                "is just that slow, raise max_empty_steps."
            )
            self._log.breach("vanished", name, message)

    def _compare_replays(self, steps: int) -> None:
        first = self._replay("batch", steps)
        for manner, rule, promise in _REPLAYS:
            if difference := _first_difference(first, self._replay(manner, steps)):
                self._log.breach(rule, None, f"{promise}, but {difference}.")
                if rule == "seed":  # Then the other replays would differ for that reason alone.
                    return

    def _replay(self, manner: Manner, steps: int) -> _Trace:
        """What each behavior reports after a seeded reset, and after each step."""
        rng, trace = np.random.default_rng(self._seed), []
        self._driver.reset(seed=self._seed)
        for step in range(steps + 1):
            trace.append({name: own.prints for name, own in self._driver.behaviors.items()})
            self._driver.step(rng, manner, idle=step % _IDLE_EVERY == 1)
        return trace


def _first_difference(first: _Trace, second: _Trace) -> str | None:
    for step, (earlier, later) in enumerate(zip(first, second, strict=True)):
        for behavior in earlier:
            for old, new in zip(earlier[behavior], later[behavior], strict=True):
                for name in old:
                    # Ids need not begin again with a reset.
                    if old[name] != new[name] and not name.endswith("_id"):
                        return f"{name} of {behavior!r} differed {step} steps after the reset"
    return None
