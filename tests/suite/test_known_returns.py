"""Known returns are computed from the options; these tests confirm them by playing."""

import gymnasium as gym
import numpy as np
import pytest

from simple_rl_envs import SimpleRLError, evaluate, reference
from support import ids

VARIANTS = [
    ("Goal", {"step_size": 0.1}),
    ("Goal", {"step_size": 0.3, "action_sizes": (2, 3), "flatten_branched": True}),
    ("Goal", {"step_size": 2, "action_bounds": (2, 6)}),
    ("Goal", {"step_size": 0.005, "max_episode_steps": 300}),
    ("Goal", {"step_size": 0.005}),
    ("Goal", {"max_episode_steps": 5}),
    ("Hybrid", {"flatten_hybrid": True, "num_vector": 0, "num_visual": 2, "uint8_visual": True}),
    ("Memory", {"cue_steps": 1, "action_sizes": (1, 1), "max_episode_steps": 20}),
    ("Group", {"num_agents": 5, "hold_finished": False}),
    ("Group", {"num_agents": 3, "cue_steps": 2, "step_size": 0.25, "max_cycles": 16}),
    ("Masked", {"branches": (4, 7), "rounds": 3}),
    ("Masked", {"branches": (4, 5), "flatten_branched": True, "max_episode_steps": 2}),
    ("Masked", {"branches": (4, 5), "mask_format": "flat"}),
    ("MaskedGroup", {"num_agents": 3, "branches": (4, 7), "max_cycles": 3}),
    ("Visual", {"channels_first": True, "channels": 1, "image_size": (9, 8)}),
    ("Entities", {"min_entities": 3, "max_entities": 20}),
    ("Sacrifice", {"num_agents": 4, "cost": 2, "hold_finished": True}),
    ("Staggered", {"num_agents": 5, "num_late": 3, "decisions": 3}),
    ("Versus", {"team_sizes": (1, 3)}),
    ("Versus", {"team_sizes": (2, 2), "rounds": 1}),
]
cases = pytest.mark.parametrize(
    ("env_id", "options"), [(env_id, {}) for env_id in ids.TASKS] + VARIANTS, ids=str
)


@cases
def test_the_expert_reaches_the_optimum(env_id, options):
    known = reference(env_id, **options)
    score = evaluate(known.expert(), env_id, episodes=12, **options)
    assert score.returns == pytest.approx([known.optimal_return] * 12, abs=1e-5)
    assert score.solved == (known.blind_return < known.optimal_return)


@cases
def test_the_blind_policy_earns_the_blind_return(env_id, options):
    known = reference(env_id, **options)
    episodes = 20 if options.get("step_size") == 0.005 else 300
    score = evaluate(known.blind(), env_id, episodes=episodes, **options)
    error = np.std(score.returns) / episodes**0.5
    assert score.mean_return == pytest.approx(known.blind_return, abs=4 * error + 1e-5)
    assert not score.solved


@ids.over(ids.TASKS)
def test_the_threshold_lies_well_between(env_id):
    known = reference(env_id)
    assert known.blind_return + 0.3 < known.threshold < known.optimal_return - 0.1
    assert gym.spec(env_id).reward_threshold == known.threshold


def test_a_probe_is_not_judged_by_its_return():
    assert not evaluate(reference("ProbeTruncation").expert(), "ProbeTruncation", episodes=3).solved


def test_the_headline_figures():
    assert reference("Goal").optimal_return == reference("Group").optimal_return == 1.02
    assert reference("Memory").blind_return == pytest.approx(0.46, abs=0.005)
    # A walk from 0.6 reaches the near wall four times in five, after 16 steps on average.
    unlimited = reference("Memory", max_steps=None).blind_return
    assert unlimited == pytest.approx(1.06 * 0.6 - 0.01 * (3 + 16 - 1))
    # Far from the wall, a coin wanders for so long that walking straight to either is better.
    assert reference("Memory", step_size=0.1, cue_steps=1).blind_return == -0.09


def test_a_policy_is_reset_and_given_its_mask():
    class Policy:
        resets = 0

        def reset(self):
            self.resets += 1

        def __call__(self, observation, action_mask):
            return int(np.flatnonzero(action_mask)[0])

    policy = Policy()
    score = evaluate(policy, "SimpleRL/Masked-v0", episodes=7, seed=np.int64(3))
    assert (policy.resets, len(score.returns)) == (7, 7)
    assert evaluate(policy, "Masked", episodes=6, seed=4).returns == score.returns[1:]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: evaluate(3, "Goal"), "policy must be callable"),
        (lambda: evaluate(print, "Goal", episodes=0), "episodes must be at least 1"),
        (lambda: evaluate(lambda obs: 1, "Group"), "must return a dict by agent name"),
        (lambda: evaluate(print, "Group", num_envs=2), "one copy at a time"),
        (lambda: evaluate(print, "Group", brain_names=["A", "B"]), "one game at a time"),
        (lambda: reference("Goal", max_steps=5, max_episode_steps=5), "the same limit"),
        (lambda: reference("Goal", flatten_hybird=True), "Did you mean 'flatten_hybrid'"),
        (lambda: reference("Sacrifice", max_cycles=4), "before the prize"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(SimpleRLError, match=message):
        call()
