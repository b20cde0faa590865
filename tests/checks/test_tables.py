"""Proves, by solving them, that the probes tell a correct trainer from a faulty one."""

from collections import deque

import gymnasium as gym
import numpy as np
import pytest

import simple_rl_envs
from simple_rl_envs.catalogue import PROBE_APIS
from simple_rl_envs.checks import FAULTS
from simple_rl_envs.checks.trainer.probes.definitions import PROBES
from simple_rl_envs.checks.trainer.probes.game.mdp import CONTROL, ECHO, Ending
from simple_rl_envs.checks.trainer.probes.game.rules import GAMMA_RANGE
from simple_rl_envs.checks.trainer.probes.game.solver import option_values, state_values

GAMMAS = [GAMMA_RANGE[0], 0.85, 0.9, 0.95, 0.97, GAMMA_RANGE[1]]
MARGIN = 0.05

# The ways in which a target can be wrong, and the fault that each is a case of.
BUGS = {
    "myopic": "no-delayed-credit",
    "halved": "over-discounting",
    "undiscounted": "no-discounting",
    "one gamma for 3 steps": "no-discounting",
    "past the end": "bootstrap-past-terminal",
    "into the next episode": "bootstrap-past-terminal",
    "truncation ends": "truncation-as-terminal",
    "from the reset": "bootstrap-from-reset",
    "dummy step": "autoreset-step-stored",
    "unmasked": "mask-ignored",
    "no gift": "group-reward-ignored",
}


def iterate(table, gamma, bug=None):
    return deque(sweeps(table, gamma, bug), maxlen=1).pop()


def sweeps(table, gamma, bug=None, rate=1.0):
    """Each Q of a value iteration, written apart from the product's solver, with a bug in it."""
    options, count = table.options, len(table.states)

    def spread(names):
        return np.bincount([table.rows[name] for name in names], minlength=count) / len(names)

    def column(field):
        return np.array([field(option) for option in options])

    start, onward = spread(table.starts), column(lambda option: spread(option.to))
    terminated = column(lambda option: option.ending is Ending.TERMINATED)
    truncated = column(lambda option: option.ending is Ending.TRUNCATED)
    allowed = column(lambda option: option.allowed or bug == "unmasked").reshape(-1, 2)
    gifts = column(lambda option: option.gift) * (bug != "no gift")
    reward = column(lambda option: option.reward) + gamma**2 * gifts
    discount = {
        "myopic": 0,
        "halved": gamma / 2,
        "undiscounted": 1,
        "one gamma for 3 steps": gamma ** (1 / 3),
    }
    final = onward.copy()
    if bug in ("from the reset", "into the next episode"):
        final[truncated | (terminated & (bug == "into the next episode"))] = start
    if bug not in ("past the end", "into the next episode"):
        final[terminated | (truncated & (bug == "truncation ends"))] = 0

    # Under random play: how often each state is acted in, and how often an episode ends on it.
    ends = (terminated | truncated)[:, None]
    flow, closing = ((onward * part).reshape(count, 2, count).mean(1) for part in (~ends, ends))
    live = start @ np.linalg.inv(np.eye(count) - flow)
    dummies = live @ closing * (bug == "dummy step")
    dummy_share = dummies / np.maximum(live + dummies, 1e-9)

    values = np.zeros(count)
    for _ in range(3000):
        q = (reward + discount.get(bug, gamma) * final @ values).reshape(-1, 2)
        best = np.where(allowed, q, -np.inf).max(1)
        yield np.where(allowed, q, -np.inf)
        target = best + dummy_share * (gamma * (start @ values) - best)
        before, values = values, values + rate * (target - values)
        if abs(values - before).max() < 1e-9:
            break


def leads(table, q, controls=False):
    """For each topic, by how much the right option leads the wrong one in each question."""
    topics = {}
    for state in table.questions:
        if state.topic != ECHO and (controls or state.topic != CONTROL):
            own = q[table.rows[state.name]]
            topics.setdefault(state.topic, []).append(own[state.right] - own[1 - state.right])
    return topics


def ancestors(name):
    return {far for near in PROBES[name].needs for far in {near, *ancestors(near)}}


def test_the_table_of_ids_has_every_probe():
    apis = {p.env_id: "pettingzoo" if p.game.agents > 1 else "gymnasium" for p in PROBES.values()}
    assert {f"SimpleRL/{name}": api for name, api in PROBE_APIS.items()} == apis


@pytest.mark.parametrize("make", [gym.make, simple_rl_envs.make, simple_rl_envs.reference])
@pytest.mark.filterwarnings("ignore:.*is out of date")
def test_an_earlier_id_names_the_current_one(make):
    with pytest.raises((gym.error.Error, simple_rl_envs.SimpleRLError), match="ProbeCue-v1"):
        make("SimpleRL/ProbeCue-v0")


def test_no_two_probes_share_a_fault():
    faults = [probe.fault for probe in PROBES.values()]
    assert len(set(faults) & set(FAULTS)) == len(faults)


def test_probes_come_after_those_that_they_need():
    names = list(PROBES)
    for place, probe in enumerate(PROBES.values()):
        assert set(probe.needs) <= set(names[:place])


@pytest.mark.parametrize("gamma", GAMMAS)
def test_the_right_option_is_the_better_one(gamma):
    for probe in PROBES.values():
        table = probe.game.table(gamma)
        for topic, lead in leads(table, iterate(table, gamma), controls=True).items():
            assert min(lead) >= MARGIN, (probe.name, topic)


@pytest.mark.parametrize("name", PROBES)
def test_the_solver_agrees_with_value_iteration(name):
    table = PROBES[name].game.table(0.9)
    q = iterate(table, 0.9)
    solved = np.array(list(option_values(table, 0.9).values()))
    assert solved[np.isfinite(q)] == pytest.approx(q[np.isfinite(q)])
    assert list(state_values(table, 0.9).values()) == pytest.approx(q.max(1))


@pytest.mark.parametrize("gamma", GAMMAS)
@pytest.mark.parametrize("bug", BUGS)
def test_a_bug_reverses_its_own_probe_and_leaves_the_controls(bug, gamma):
    (probe,) = (probe for probe in PROBES.values() if probe.fault == BUGS[bug])
    table = probe.game.table(gamma)
    q = iterate(table, gamma, bug)
    margin = 0.02 if bug == "one gamma for 3 steps" else MARGIN
    assert min(max(lead) for lead in leads(table, q).values()) <= -margin
    assert min(leads(table, q, controls=True).get(CONTROL, [MARGIN])) >= MARGIN


@pytest.mark.parametrize("gamma", [GAMMA_RANGE[0], 0.9, GAMMA_RANGE[1]])
@pytest.mark.parametrize("bug", BUGS)
def test_a_bug_upsets_no_probe_that_would_blame_another_fault(bug, gamma):
    for name, probe in PROBES.items():
        if BUGS[bug] not in {PROBES[other].fault for other in {name, *ancestors(name)}}:
            table = probe.game.table(gamma)
            for topic, lead in leads(table, iterate(table, gamma, bug)).items():
                assert min(lead) > 0, (name, topic)


# Values that creep towards a discount just a little too high pass through the right ones.
STAGED = [
    (b, rate) for b in BUGS for rate in (1, 0.1) if (b, rate) != ("one gamma for 3 steps", 0.1)
]


@pytest.mark.parametrize("gamma", [GAMMA_RANGE[0], 0.9])
@pytest.mark.parametrize(("bug", "rate"), STAGED)
def test_a_bug_passes_its_probe_at_no_stage_of_training(bug, gamma, rate):
    (probe,) = (probe for probe in PROBES.values() if probe.fault == BUGS[bug])
    table = probe.game.table(gamma)
    for sweep, q in enumerate(sweeps(table, gamma, bug, rate)):
        asked = leads(table, q, controls=probe.pass_needs_controls)
        assert min(map(min, asked.values())) <= 0, sweep


@pytest.mark.parametrize("name", [name for name in PROBES if PROBES[name].game.agents == 1])
def test_no_episode_has_a_single_step(name):
    table = PROBES[name].game.table(0.9)
    assert {o.ending for start in table.starts for o in table[start].options} == {Ending.NONE}


@pytest.mark.parametrize("name", [n for n in PROBES if n not in ("Bandit", "Bounds")])
def test_no_constant_action_answers_a_topic(name):
    sides = {}
    for state in PROBES[name].game.table(0.9).questions:
        if state.topic != ECHO:
            sides.setdefault(state.topic, []).append(state.right)
    assert {np.mean(rights) for rights in sides.values()} == {0.5}


def test_recall_cannot_be_answered_from_the_prompt_alone():
    table = PROBES["Recall"].game.table(0.9)
    assert {state.shows for state in table.questions} == {"prompt"}


@pytest.mark.parametrize("gamma", GAMMA_RANGE)
def test_clipping_rewards_changes_nothing(gamma):
    rewards = [option.reward for p in PROBES.values() for option in p.game.table(gamma).options]
    assert max(map(abs, rewards)) == 1
