"""Records demonstrations from any environment that speaks the step protocol."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from inspect import signature
from numbers import Integral
from typing import Any, TypeAlias

from .. import validation
from ..errors import InvalidTypeError, StateError, UnknownNameError, unknown
from ..protocol.actions import ActionTuple, checked_action
from ..protocol.leftovers import LeftoverRewards
from ..protocol.specs import AgentId, BehaviorName, own_spec
from ..protocol.steps import DecisionSteps
from ..protocol.validated_env import NOT_RESET
from ..protocol.wrapper import EnvWrapper
from ..task import Task
from .episode import Episode, EpisodeBuffer
from .scripted_policy import Players

BatchPolicy: TypeAlias = Callable[[BehaviorName, DecisionSteps], ActionTuple]


class _BehaviorBuffer:
    """One behavior's open episodes, and the actions that have been set for the next step."""

    def __init__(self, behavior: BehaviorName, spec: Any) -> None:
        self.behavior, self.spec = behavior, own_spec(spec).action_spec
        self.open_episodes: dict[AgentId, EpisodeBuffer] = {}
        self.await_actions([])

    def await_actions(self, deciding: list[AgentId]) -> None:
        self.rows = {agent: row for row, agent in enumerate(deciding)}
        self._action = self.spec.empty_action(len(deciding))

    def keep(self, action: ActionTuple, rows: slice) -> None:
        if self.spec.continuous_size:
            self._action.continuous[rows] = action.continuous
        if self.spec.discrete_size:
            self._action.discrete[rows] = action.discrete

    def commit(self) -> None:
        for agent, row in self.rows.items():
            self.open_episodes[agent].answer(
                self._action.continuous[row], self._action.discrete[row]
            )


class RecordEnvironment(EnvWrapper):
    """A `BaseEnv` that records each agent's episodes in the one inside, whoever plays it.

    Only whole episodes are kept: those that a `reset` cuts short are dropped, and so is an agent
    that ends without ever having decided. An agent that is given no action is recorded with the
    empty one, which is what it does.

    Args:
        env: Anything that behaves like a `BaseEnv`.

    Attributes:
        episodes: The recorded episodes, in the order in which they ended. Clear it as you like.
    """

    def __init__(self, env: Any) -> None:
        self.episodes: list[Episode] = []
        super().__init__(env)
        self._leftovers = LeftoverRewards()
        self._buffers: dict[BehaviorName, _BehaviorBuffer] = {}
        self._begun: int | None = None  # How many episodes have begun since the reset.

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> None:
        super().reset(seed, options)
        self._buffers, self._begun = {}, 0
        self._leftovers.reset()
        self._read()

    def step(self) -> None:
        self.episodes += [episode for _, episode in self._advance()]

    def set_actions(self, behavior_name: BehaviorName, action: ActionTuple) -> None:
        buffer = self._buffer(behavior_name)
        checked = checked_action(action, buffer.spec, len(buffer.rows), behavior_name)
        self.env.set_actions(behavior_name, action)
        buffer.keep(checked, slice(None))

    def set_action_for_agent(
        self, behavior_name: BehaviorName, agent_id: AgentId, action: ActionTuple
    ) -> None:
        buffer = self._buffer(behavior_name)
        if not isinstance(agent_id, Integral) or agent_id not in buffer.rows:
            kind = f"deciding agent of {behavior_name!r}"
            raise UnknownNameError(unknown(kind, agent_id, buffer.rows))
        checked = checked_action(action, buffer.spec, 1, behavior_name)
        self.env.set_action_for_agent(behavior_name, agent_id, action)
        buffer.keep(checked, slice(buffer.rows[agent_id], buffer.rows[agent_id] + 1))

    @validation.checks_option_names
    def solve(
        self,
        policy: BatchPolicy | None = None,
        *,
        episodes: int = 1,
        seed: int | None = None,
        max_steps: int = 100_000,
    ) -> list[Episode]:
        """Reset, play some episodes, and keep and return them.

        They are the first to begin. Taking the first to end would favour short ones.

        Args:
            policy: `policy(behavior_name, decision_steps)` returns an `ActionTuple`. If it has
                `forget(behavior_name, agent_id)`, that is called when an agent has ended. The
                default is the expert, which only the suite's tasks have.
            episodes: How many episodes to record. Each agent's counts as one.
            seed: The seed of the reset.
            max_steps: After how many steps in a row without one of those ends to give up.
        """
        solved = list(self.stream(policy, episodes=episodes, seed=seed, max_steps=max_steps))
        self.episodes += solved
        return solved

    @validation.checks_option_names
    def stream(
        self,
        policy: BatchPolicy | None = None,
        *,
        episodes: int = 1,
        seed: int | None = None,
        max_steps: int = 100_000,
    ) -> Iterator[Episode]:
        """As `solve`, but yield each episode when it ends, and keep none."""
        return self._play(
            self._expert() if policy is None else _checked_policy(policy),
            validation.integer("episodes", episodes, minimum=1),
            validation.optional_integer("seed", seed),
            validation.integer("max_steps", max_steps, minimum=1),
        )

    def _play(
        self, policy: BatchPolicy, wanted: int, seed: int | None, max_steps: int
    ) -> Iterator[Episode]:
        forget = getattr(policy, "forget", lambda behavior, agent_id: None)
        for behavior, buffer in self._buffers.items():
            for agent in buffer.open_episodes:
                forget(behavior, agent)
        self.reset(seed)
        missing, waited = wanted, 0
        while missing:
            if waited == max_steps:
                raise StateError(
                    f"{missing} of the {wanted} episodes did not end in {max_steps} steps. Give "
                    "the environment a time limit, or raise max_steps."
                )
            for behavior, buffer in self._buffers.items():
                if buffer.rows:
                    self.set_actions(behavior, policy(behavior, self.get_steps(behavior)[0]))
            waited += 1
            for number, episode in self._advance():
                forget(episode.behavior, episode.agent_id)
                if number < wanted:
                    missing, waited = missing - 1, 0
                    yield episode

    def _expert(self) -> BatchPolicy:
        if not isinstance(getattr(self.env, "task", None), Task):
            raise InvalidTypeError(
                f"{type(self.env).__name__} is not one of the suite's tasks, so it has no expert. "
                "Pass a policy(behavior_name, decision_steps) that returns an ActionTuple."
            )
        return Players(lambda: self.env.task.expert())

    def _advance(self) -> list[tuple[int, Episode]]:
        self._require_reset()
        self.env.step()
        for buffer in self._buffers.values():
            buffer.commit()
        return self._read()

    def _read(self) -> list[tuple[int, Episode]]:
        """Take in the batches, and return the episodes that have ended, with their numbers."""
        assert self._begun is not None
        ended, specs = [], dict(self.behavior_specs)
        steps = {behavior: self.get_steps(behavior) for behavior in specs}
        leftovers = self._leftovers.read_steps(steps)
        for behavior, spec in specs.items():
            if behavior not in self._buffers:
                self._buffers[behavior] = _BehaviorBuffer(behavior, spec)
            buffer, (decisions, terminals) = self._buffers[behavior], steps[behavior]
            # Ends come first, since the next episode may go by the same id.
            for row, agent in enumerate(map(int, terminals.agent_id)):
                if episode_buffer := buffer.open_episodes.pop(agent, None):
                    ended.append((episode_buffer.number, episode_buffer.finish(terminals, row)))
            buffer.await_actions([int(agent) for agent in decisions.agent_id])
            for agent, row in buffer.rows.items():
                if agent not in buffer.open_episodes:
                    buffer.open_episodes[agent] = EpisodeBuffer(
                        behavior, buffer.spec.discrete_branches, self._begun
                    )
                    self._begun += 1
                buffer.open_episodes[agent].ask(decisions, row)
                if (behavior, agent) in leftovers:
                    buffer.open_episodes[agent].drop_reward()
        return ended

    def _buffer(self, behavior: BehaviorName) -> _BehaviorBuffer:
        self._require_reset()
        if not isinstance(behavior, str) or behavior not in self._buffers:
            raise UnknownNameError(unknown("behavior", behavior, self._buffers))
        return self._buffers[behavior]

    def _require_reset(self) -> None:
        if self._begun is None:
            raise StateError(NOT_RESET)


def _checked_policy(policy: BatchPolicy) -> BatchPolicy:
    try:
        signature(policy).bind("behavior_name", "decision_steps")
    except TypeError:
        raise InvalidTypeError(
            f"policy must be callable as policy(behavior_name, decision_steps), got {policy!r}. To "
            "record a Gymnasium or PettingZoo policy, put an adapter around this environment."
        ) from None
    except ValueError:  # Some built-in callables have no signature.
        pass
    return policy
