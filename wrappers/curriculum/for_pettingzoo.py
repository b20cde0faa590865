"""PettingZoo environments under a curriculum. Their parameters are set at each reset."""

from __future__ import annotations

from typing import Any

from pettingzoo.utils.wrappers import BaseParallelWrapper, BaseWrapper

from ..common.agent_names import behavior_of
from .course import Course
from .parameter_sampler import AgentSampler, controls


class _UnderCurriculum:
    """What the two APIs share."""

    env: Any

    def _attach_course(self, course: Course) -> None:
        self._several = course.tell_apart(map(behavior_of, self.env.possible_agents))
        self._sampler = AgentSampler(course, *controls(self.env))

    @property
    def max_cycles(self) -> Any:
        """The environment's own. PettingZoo's wrappers pass on reading it, but not setting it."""
        return self.env.max_cycles

    @max_cycles.setter
    def max_cycles(self, steps: int | None) -> None:
        self.env.max_cycles = steps

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self._sampler.resample(seed)
        first = self.env.reset(seed=seed, options=options)
        self._sampler.forget()
        return first

    def _add(self, agent: Any, reward: float, ended: bool) -> None:
        self._sampler.add(agent, reward, ended, behavior_of(agent) if self._several else None)


class CurriculumParallelEnv(_UnderCurriculum, BaseParallelWrapper):  # type: ignore[type-arg]
    """A Parallel environment, in which each agent's episode counts as one."""

    def __init__(self, env: Any, course: Course) -> None:
        BaseParallelWrapper.__init__(self, env)
        self._attach_course(course)

    def step(self, actions: Any) -> Any:
        result = _, rewards, terminations, truncations, _ = self.env.step(actions)
        for agent, reward in rewards.items():
            self._add(agent, reward, terminations.get(agent) or truncations.get(agent))
        self._sampler.report(steps=len(actions))
        return result


class CurriculumAECEnv(_UnderCurriculum, BaseWrapper):  # type: ignore[type-arg]
    """An AEC environment, in which an agent's episode counts once it has taken its last turn."""

    def __init__(self, env: Any, course: Course) -> None:
        BaseWrapper.__init__(self, env)
        self._attach_course(course)

    def step(self, action: Any) -> None:
        if not getattr(self.env, "agents", None):
            self.env.step(action)  # It is nobody's turn, and the environment knows best why.
            return
        agent, (_, reward, terminated, truncated, _) = (
            self.env.agent_selection,
            self.env.last(False),
        )
        self.env.step(action)
        self._add(agent, reward, terminated or truncated)
        self._sampler.report(steps=int(not (terminated or truncated)))
