"""What must hold for each task to test its skill, and no other."""

import numpy as np
import pytest

import simple_rl_envs
from simple_rl_envs.envs import ActionTuple, SimpleRLError
from support.playing import protocol_history


def started(env_id, goal=None, **options):
    env = simple_rl_envs.make(env_id, **options)
    env.reset(seed=0, options={"goal": goal})
    return env, next(iter(env.behavior_specs))


def test_what_is_legal_changes_and_shows_only_in_the_mask():
    env, name = started("Masked", branches=(4, 7), num_envs=200)
    first, second = (step[name][0] for step in protocol_history(env, 1))
    assert np.array_equal(first.obs[0], second.obs[0])
    for before, after in zip(first.action_mask, second.action_mask, strict=True):
        assert (before != after).any(axis=1).mean() > 0.5
        assert (~after).any(axis=0).all()
        assert (~after[:, 0::2]).sum(axis=1).tolist() == (~after[:, 1::2]).sum(axis=1).tolist()


def test_a_masked_action_is_wasted_or_refused():
    for strict in (False, True):
        env, name = started("Masked", strict_masks=strict)
        action = ActionTuple(discrete=[[env.get_steps(name)[0].action_mask[0][0].argmax()]])
        if strict:
            with pytest.raises(SimpleRLError, match="is masked"):
                env.set_actions(name, action)
        else:
            env.set_actions(name, action)
            env.step()
            assert env.get_steps(name)[0].reward[0] == env.state()[0] == 0


@pytest.mark.parametrize("image_size", [(8, 9), (36, 44), (84, 84)])
@pytest.mark.parametrize("channels_first", [False, True])
def test_only_the_shape_of_the_marker_tells_the_goal(image_size, channels_first):
    centres, brightness = [], set()
    for goal in (-1, 1):
        env, name = started(
            "Visual", goal, image_size=image_size, channels_first=channels_first, num_envs=40
        )
        (images,) = env.get_steps(name)[0].obs
        images = np.moveaxis(images, 1, -1) if channels_first else images
        assert images.shape == (40, *image_size, 3)
        brightness |= set(images.sum(axis=(1, 2, 3)).tolist())
        centres.append([tuple(np.argwhere(image[..., 0]).mean(axis=0)) for image in images])
        heights, widths = (images.any(axis=(axis, 3)).sum(axis=1) for axis in (2, 1))
        assert np.all(np.sign(heights - widths) == goal)
    assert len(brightness) == 1
    assert centres[0] == centres[1]
    assert len(set(centres[0])) > 10


def test_only_the_flagged_row_tells_the_goal():
    env, name = started("Entities", num_envs=20_000)
    (rows,) = env.get_steps(name)[0].obs
    present, flag, side = np.moveaxis(rows, -1, 0)
    goal, counts = env.state().reshape(-1, 3)[:, 1], present.sum(axis=1)
    assert set(counts) == {4, 5, 6, 7, 8}
    assert not rows[np.arange(8) >= counts[:, None]].any()
    assert np.array_equal((flag * side).sum(axis=1), goal)
    assert flag.any(axis=0).all()
    for clue in (*side.T, np.sign(side.sum(axis=1))):
        assert abs((clue * goal).mean()) < 0.03


def test_the_one_who_leaves_pays_and_the_others_are_paid_later():
    env, name = started("Sacrifice", num_agents=3)
    decisions = env.get_steps(name)[0]
    chosen = decisions.obs[0][:, :1]
    assert chosen.sum() == 1
    env.set_actions(name, ActionTuple(discrete=chosen))
    ends = []
    for _ in range(5):
        env.step()
        terminals = env.get_steps(name)[1]
        ends.append((terminals.reward.tolist(), terminals.group_reward.tolist()))
    assert ends == [([pytest.approx(-0.4)], [0]), *[([], [])] * 3, ([0, 0], [1, 1])]


def test_staggered_agents_keep_their_periods_and_are_owed_their_rewards():
    env, name = started("Staggered")
    reports, silent_steps = {}, 0
    for now in range(60):
        decisions = env.get_steps(name)[0]
        silent_steps += not decisions
        for agent, row in decisions.items():
            reports.setdefault(agent, []).append((now, row.obs[0].argmax() + 1, row.reward))
        env.set_actions(name, ActionTuple(discrete=decisions.obs[0].argmax(axis=1)[:, None]))
        env.step()
    assert silent_steps
    assert [reports[agent][0][0] for agent in (0, 1, 2)] == [0, 0, 2]
    for own in reports.values():
        times, periods, rewards = np.array(own).T
        assert np.all(np.diff(times) == periods[0])
        assert rewards[1:] == pytest.approx([0.2] * (len(own) - 1))


@pytest.mark.parametrize("team_sizes", [(1, 1), (2, 2), (1, 3)])
def test_versus_is_zero_sum(team_sizes):
    env, _ = started("Versus", team_sizes=team_sizes, num_envs=30)
    assert list(env.behavior_specs) == ["Versus?team=0", "Versus?team=1"]
    ends = [terminals for _, terminals in protocol_history(env, 5)[-1].values()]
    home, away = ((t.reward + t.group_reward)[::n] for t, n in zip(ends, team_sizes, strict=True))
    assert home.any()
    assert np.array_equal(home, -away)
    groups = [set(terminals.group_id) for terminals in ends]
    assert groups == [{0}, {0}] if team_sizes == (1, 1) else len(groups[0] | groups[1]) == 60
