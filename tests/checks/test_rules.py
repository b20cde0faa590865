"""The probes as environments, and the task that hands them to a trainer."""

import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode

import simple_rl_envs
from simple_rl_envs import SimpleRLError
from simple_rl_envs.checks import TrainingTask
from simple_rl_envs.checks.trainer.probes.definitions import PROBES
from simple_rl_envs.checks.trainer.probes.game.mdp import Ending
from simple_rl_envs.envs import ActionTuple, DecisionSteps, TerminalSteps

SOLO_TABLES = [
    name for name, probe in PROBES.items() if probe.game.agents == 1 and name != "Bounds"
]


def task_for(name, actions="discrete", variant=0):
    return TrainingTask(name, actions, gamma=0.9, steps=100, seed=3, variant=variant)


@pytest.mark.parametrize("variant", [0, 7])
@pytest.mark.parametrize("name", [name for name in SOLO_TABLES if name != "Parts"])
def test_the_environment_follows_its_table(name, variant):
    env = task_for(name, variant=variant).make_env().unwrapped
    rules, rng, seen = env.base_env.task, np.random.default_rng(0), {}

    def state():
        return rules.table.states[env.base_env.state()[:-1].argmax()]

    for episode in range(40):
        observation, _ = env.reset(seed=episode)
        assert state().name in rules.table.starts
        ended = False
        while not ended:
            assert seen.setdefault(observation.tobytes(), state().shows) == state().shows
            action = int(rng.integers(2))
            option = state().options[(action + variant) % 2]
            observation, reward, terminated, truncated, _ = env.step(action)
            assert reward == pytest.approx(option.reward)
            assert terminated == (option.ending is Ending.TERMINATED)
            assert truncated == (option.ending is Ending.TRUNCATED)
            assert state().name in option.to
            ended = terminated or truncated
    assert len(seen) == len(set(seen.values()))


@pytest.mark.parametrize("player", ["expert", "blind"])
@pytest.mark.parametrize("name", PROBES)
def test_known_returns_are_what_play_earns(name, player):
    probe = PROBES[name]
    known = simple_rl_envs.reference(probe.env_id, variant=5)
    score = simple_rl_envs.evaluate(getattr(known, player)(), probe.env_id, 200, variant=5)
    exact = known.optimal_return if player == "expert" else known.blind_return
    assert score.mean_return == pytest.approx(
        exact, abs=4 * np.std(score.returns) / 200**0.5 + 1e-6
    )


def test_a_continuous_action_leans_towards_an_option():
    envs = task_for("Bandit", "continuous").make_vec(4000)
    envs.reset(seed=0)
    rewards = envs.step(np.repeat([[-1], [-0.5], [0.5], [1]], 1000, axis=0))[1]
    assert rewards.reshape(4, -1).mean(1) == pytest.approx([1, 0.75, 0.25, 0], abs=0.05)


def test_a_truncation_reaches_the_protocol_as_an_interruption():
    env = task_for("Reset").make_base_env(num_envs=50)
    env.reset()
    env.step()
    env.set_actions("Reset", ActionTuple(discrete=np.zeros((50, 1), int)))
    env.step()
    decisions, ends = env.get_steps("Reset")
    assert (type(decisions), type(ends)) == (DecisionSteps, TerminalSteps)
    assert set(ends.interrupted) == {False, True}
    assert set(ends.reward[ends.interrupted]) == {0, 0.5}


@pytest.mark.parametrize(("hold", "due"), [(False, [-0.2, None, None]), (True, [-0.2, 0, 1])])
def test_the_giver_leaves_before_the_group_is_paid_unless_it_is_held(hold, due):
    task = task_for("Gift")
    env, expert = task.make_env(hold_finished=hold), simple_rl_envs.reference(task.env_id).expert()
    observations, _ = env.reset(seed=0)
    paid = []
    while env.agents:
        observations, rewards, *_ = env.step(expert(observations))
        paid.append(rewards.get("agent_0"))
    assert paid == pytest.approx(due)

    base = task.make_base_env()
    base.reset()
    base.step()
    assert [len(steps) for steps in base.get_steps("Gift")] == [1, 1]


@pytest.mark.parametrize(
    ("name", "actions", "space"),
    [
        ("Cue", "discrete", spaces.Discrete(2)),
        ("Parts", "discrete", spaces.MultiDiscrete([2, 2])),
        ("Parts", "continuous", spaces.Box(-1, 1, (2,))),
        ("Bounds", "continuous", spaces.Box(-2, 6, (1,))),
        (
            "Delay",
            "hybrid",
            spaces.Dict(continuous=spaces.Box(-1, 1, (1,)), discrete=spaces.MultiDiscrete([2])),
        ),
    ],
)
def test_every_way_to_make_a_task_gives_its_actions(name, actions, space):
    task = pickle.loads(pickle.dumps(task_for(name, actions)))
    envs = task.make_vec(3, autoreset_mode=AutoresetMode.SAME_STEP)
    assert task.make_env().action_space == envs.single_action_space == space
    assert gym.make(task.env_id, **task.env_kwargs).action_space == space
    assert envs.metadata["autoreset_mode"] is AutoresetMode.SAME_STEP


def test_images_are_uint8_and_not_square():
    assert task_for("Image").make_env().observation_space == spaces.Box(
        0, 255, (3, 36, 48), "uint8"
    )


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: task_for("Gift").make_vec(2), "multi-agent task"),
        (lambda: simple_rl_envs.make("ProbeMask", actions="continuous"), "Unknown actions"),
        (lambda: simple_rl_envs.make("ProbeCue", gamma=1.0), "from 0.8 to 0.99"),
        (lambda: simple_rl_envs.make("ProbeCue", variant=-1), "variant must be at least 0"),
        (lambda: simple_rl_envs.make("ProbeCue", game="Image"), "game is not an option"),
    ],
)
def test_bad_options_are_refused(make, words):
    with pytest.raises(SimpleRLError, match=words):
        make()


def test_no_two_agents_ever_see_the_same_cue():
    env = task_for("Agents").make_env()
    lit = {agent: set() for agent in env.possible_agents}
    for seed in range(60):
        for agent, observation in env.reset(seed=seed)[0].items():
            lit[agent].add(observation.argmax())
    assert len(set.union(*lit.values())) == sum(map(len, lit.values())) == 24
