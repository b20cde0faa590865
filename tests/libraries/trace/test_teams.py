"""Trainers of several agents: what the trace says of sound ones, as functions and as programs."""

import sys

import pytest

from simple_rl_envs.checks import check_trainer
from simple_rl_envs.checks.trainer.trace.storage import load
from support.manual import ROOT
from support.programs import check_parts
from support.trainers.tracing import traced

OWN = {"networks": "shared", "critic_input": "own", "reward": "handed"}
CENTRAL = OWN | {"critic_input": "central"}


@pytest.mark.parametrize(
    ("line", "algorithm", "rule"),
    [
        ("mappo: own-critic", "ppo", OWN),
        ("mappo masks:", "mappo", CENTRAL),
        ("mappo groups: joined no-ids", "mappo", CENTRAL),
        ("mappo: apart sum", "mappo", {"networks": "own", "reward": "sum"}),
        ("mappo groups: one-value mean", "mappo", CENTRAL | {"reward": "mean"}),
        ("qmix: iql apart", "dqn", OWN | {"networks": "own"}),
        ("qmix groups: vdn sum", "vdn", {"mixer": "sum", "reward": "sum"}),
        ("qmix: vdn apart mean", "vdn", {"mixer": "sum", "networks": "own", "reward": "mean"}),
        ("qmix masks: sum", "qmix", {"mixer": "monotonic", "next_value": "max"}),
        ("qmix: joined apart double mean", "qmix", {"next_value": "double"}),
        ("maddpg:", "maddpg", CENTRAL | {"networks": "own"}),
    ],
)
def test_a_sound_trainer_is_the_method_that_it_is_meant_to_be(line, algorithm, rule):
    report = traced(line, seed=len(line), algorithm=algorithm, expect=rule | {"gamma": 0.9})
    assert (report.status, report.trace.exact) == ("passed", True), report


@pytest.mark.parametrize(
    ("line", "algorithm", "figure"),
    [
        ("mappo: own-critic", "mappo", "critic_input"),
        ("qmix: sum free-mixer", "qmix", "mixer"),
        ("qmix: iql", "vdn", "mixer"),
    ],
)
def test_a_sound_trainer_is_not_another_method(line, algorithm, figure):
    report = traced(line, algorithm=algorithm)
    assert report.faults == ["unexpected-rule"], report
    assert [own.name for own in report.comparisons if own.outcome == "differs"] == [figure]


def test_the_step_protocol_has_as_many_copies_as_are_asked_for():
    def train(task):
        env = task.make_base_env(num_envs=4)
        env.reset()
        counts.add(len(env.get_steps("Trace")[0]))
        for _ in range(20):
            env.step()

    counts = set()
    for multi_agent in (False, True):
        report = check_trainer(train, methods=["trace"], multi_agent=multi_agent)
        assert report.trace.copies == 4, report
    assert counts == {4, 12}


#: Runs one of the toy trainers on `make()`, which gives an environment with the Parallel API.
PROGRAM = f"""
import sys, types
sys.path.insert(0, {str(ROOT / "tests")!r})
import gymnasium as gym, pettingzoo, simple_rl_envs
from support.trainers import teams
from support.trainers.common import Variations

def train(make, names="sum"):
    task = types.SimpleNamespace(make_env=make, seed=0, steps=10**6, gamma=0.9)
    teams.qmix(task, Variations(names))
"""
IN_TURNS = """
from pettingzoo.utils.conversions import aec_to_parallel

class Own(pettingzoo.AECEnv):
    metadata, render_mode, possible_agents = {"is_parallelizable": True}, None, ["a", "b"]
    observation_space = lambda self, agent: gym.spaces.Box(-1, 1, (4,))
    action_space = lambda self, agent: gym.spaces.Discrete(2)
    observe = lambda self, agent: self.observation_space(agent).sample()

    def reset(self, seed=None, options=None):
        self.agents, self.agent_selection, self.infos = ["a", "b"], "a", {"a": {}, "b": {}}
        self.rewards = self._cumulative_rewards = {"a": 0, "b": 0}
        self.terminations = self.truncations = {"a": False, "b": False}

    def step(self, action):
        self.agent_selection = "ab"[self.agent_selection == "a"]
"""
#: A simulation whose episodes all run into the time limit.
LIMITED = """
class Limited(Own):
    __module__, max_cycles = "mpe2.limited", 12

    def reset(self, seed=None, options=None):
        super().reset()
        self.turns = 0

    def step(self, action):
        if self.truncations[self.agent_selection]:
            self.agents = self.agents[1:]
        self.turns += 1
        self.truncations = dict.fromkeys("ab", self.turns >= 2 * self.max_cycles)
        super().step(action)
"""
JOINT = """
class Named:
    def __init__(self, env):
        self.env, self.possible_agents = env, env.unwrapped.possible_agents
        self.state, self.state_space = env.unwrapped.state, env.unwrapped.state_space
        self.observation_space = lambda name: env.observation_space[0]
        self.action_space = lambda name: env.action_space[0]

    def named(self, values):
        return dict(zip(self.possible_agents, values))

    def reset(self):
        self.agents = self.possible_agents
        return self.named(self.env.reset()[0]), {}

    def step(self, actions):
        seen, rewards, terminated, truncated, _ = self.env.step(list(actions.values()))
        self.agents = [] if terminated or truncated else self.agents
        return self.named(seen), self.named(rewards), self.named([terminated] * 9), {}, {}
"""
UNPAID = """
class Unpaid(gym.Wrapper):
    def step(self, actions):
        seen, rewards, terminated, *others = self.env.step(actions)
        return seen, [0] * len(rewards) if terminated else rewards, terminated, *others
"""
GROUP = "'SimpleRL/Group-v0', action_sizes=(0, 1)"


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return lambda *parts, options="": check_parts(capsys, PROGRAM, *parts, options=options)


@pytest.mark.parametrize(
    "script",
    [
        f"train(lambda: pettingzoo.make('parallel', {GROUP}))",
        IN_TURNS + "\ntrain(lambda: aec_to_parallel(Own()), 'sum joined')",
        JOINT + f"train(lambda: Named(gym.make({GROUP}, joint_reward='list')))",
    ],
    ids=["parallel", "in turns", "joint"],
)
def test_a_program_is_traced_in_each_api(check, script):
    report = check(script, options="--algorithm qmix --expect reward=sum")
    assert (report.status, report.trace.exact) == ("passed", True), report


def test_a_wrapper_that_drops_the_last_reward_is_named(check):
    report = check(
        JOINT, UNPAID, f"train(lambda: Named(Unpaid(gym.make({GROUP}, joint_reward='list'))))"
    )
    assert report.faults == ["reward-misaligned"], report


def test_a_programs_agents_may_all_be_paid_the_same_and_leave_on_request(check):
    script = (
        f"train(lambda: pettingzoo.make('parallel', {GROUP}, fixed_agents=True), 'first-reward')"
    )
    for options, departures in (("", "not seen"), ("--features groups", "right")):
        report = check(script, options=options)
        assert report.passed, report
        assert "agent 0 is used for others" in report.trace.notes[0]
        assert {own.topic: own.status for own in report.trace.lines}[
            "agents that leave"
        ] == departures


def test_a_program_that_counts_on_the_real_time_limit_is_given_it(check):
    limited = """
whole = teams.Team.episode
def episode(team, act):
    steps = whole(team, act)
    assert len(steps["action"]) == 12
    return steps
teams.Team.episode = episode
train(lambda: aec_to_parallel(Limited()), "sum joined")
"""
    report = check(IN_TURNS, LIMITED, limited)
    assert report.passed, report
    assert "Not seen: agents that leave; at a termination." in str(report)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the program is started again")
@pytest.mark.parametrize(
    ("at_a_termination", "status"),
    [
        ("pass", "right"),
        ("assert False", "not seen"),
        ("with contextlib.suppress(KeyError): {}[0]", "right"),
    ],
)
def test_an_adapter_that_raises_at_a_termination_is_shown_none(check, at_a_termination, status):
    adapter = f"""
import contextlib
from pettingzoo.utils import BaseParallelWrapper

class Adapter(BaseParallelWrapper):
    def step(self, actions):
        results = self.env.step(actions)
        if any(results[2].values()):
            {at_a_termination}
        return results

train(lambda: Adapter(aec_to_parallel(Limited())), "sum joined")
"""
    report = check(IN_TURNS, LIMITED, adapter, options="--record run.npz")
    assert report.passed, report
    assert {own.topic: own.status for own in report.trace.lines}["at a termination"] == status
    with open("run.npz", "rb") as file:
        assert load(file).options.early_ends  # So it was started only once.


@pytest.mark.parametrize(
    ("names", "faults"), [("warm-up=600", []), ("epsilon=0", ["no-exploration"])]
)
def test_updates_between_episodes_are_passed_over_while_only_acting_is_awaited(
    check, names, faults
):
    source = f"train(lambda: aec_to_parallel(Own()), 'sum joined {names}')"
    report = check(IN_TURNS, source, options="--record run.npz")
    assert (report.faults, report.trace.doubts) == (faults, ()), report
    assert report.trace.rule["gamma"] == 0.9
    with open("run.npz", "rb") as file:
        assert load(file).networks.updates.read.mean() < 0.75
