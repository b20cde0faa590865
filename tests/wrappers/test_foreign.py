"""Situations that other environments bring, each with its right result."""

import itertools
import pickle

import numpy as np
import pytest

from simple_rl_envs.envs import (
    ActionSpec,
    BehaviorSpec,
    SimpleEnvironment,
    SimpleRLError,
    create_observation_specs_with_shapes,
)
from simple_rl_envs.wrappers import (
    ToGymnasium,
    ToGymnasiumVector,
    ToPettingZooAEC,
    ToPettingZooParallel,
)
from simple_rl_envs.wrappers.spaces.observation_codec import observation_names
from support.foreign import Opaque, Row, Scripted, spec

approx = pytest.approx
END, CUT = "terminated", "interrupted"


def started(adapter, script, specs=None, **options):
    env = adapter(Scripted(script, **(specs or {})), **options)
    env.reset()
    return env


def test_every_part_of_a_hybrid_action_arrives_unchanged():
    script, specs = [[Row(5)]] * 2, {"A": spec(continuous=2, branches=(3, 4))}
    action = {"continuous": [0.37, -0.7], "discrete": [2, 3]}
    for adapter, given in [
        (ToGymnasium, action),
        (ToGymnasiumVector, {key: [part] for key, part in action.items()}),
        (ToPettingZooParallel, {"agent_0": action}),
        (ToPettingZooAEC, action),
    ]:
        env = started(adapter, script, specs)
        env.step(given)
        assert env.base_env.received == [{5: [np.float32(0.37), np.float32(-0.7), 2, 3]}]


def test_continuous_actions_are_clipped():
    env = started(ToGymnasium, [[Row(0)]] * 2, {"A": spec(continuous=2, branches=())})
    env.step([3, -1e9])
    assert env.base_env.received == [{0: [1, -1]}]


TWO = {"A": spec(2, branches=(3,)), "B": spec(4, continuous=1, branches=())}


def test_two_behaviors_keep_their_own_spaces_and_turns():
    fast, slow = Row(0), Row(1, behavior="B")
    env = started(ToPettingZooAEC, [[fast, slow], [fast], [fast, slow], [fast]], TWO)
    assert [env.observation_space(agent).shape for agent in ("a_0", "b_0")] == [(2,), (4,)]
    turns = []
    for agent in env.agent_iter(5):
        turns.append(agent)
        env.step(2 if agent == "a_0" else [0.5])
    assert turns == ["a_0", "b_0", "a_0", "a_0", "b_0"]
    assert env.base_env.received == [{0: [2], 1: [0.5]}, {0: [2]}, {0: [2], 1: [0.5]}]


def test_a_behavior_that_shows_up_late_gets_names():
    late = [Row(1, behavior="B"), Row(2, 7, behavior="B")]
    env = started(ToPettingZooParallel, [[], [Row(0)], [], late, late], TWO, hold_finished=True)
    observations, *_ = env.step({"agent_0": 1})
    assert env.agents == env.possible_agents == ["agent_0", "b_0", "b_1"]
    assert observations["b_1"].tolist() == [7] * 4
    env.step({"b_0": 0.25, "b_1": 0.5})
    assert env.base_env.received[-1] == {1: [0.25], 2: [0.5]}
    assert env.state() in env.state_space


def test_other_behaviors_get_empty_actions():
    script = [[Row(0)], [Row(0), Row(1, behavior="B")], [Row(0)], [Row(1, reward=2, behavior="B")]]
    env = started(ToGymnasium, script, TWO, behavior="B")
    assert env.step(0.5)[1] == 2
    assert env.base_env.received == [{0: [0]}, {0: [0], 1: [0.5]}, {0: [0]}]
    with pytest.raises(KeyError, match="Unknown behavior 'C'"):
        ToGymnasium(Scripted(script, **TWO), behavior="C")


REUSED_ID = [[Row(3, 1)], [Row(3, 9, reward=0.5), Row(3, 2, 1, END)], [Row(3, 10, 0.25)]]


def test_one_id_may_end_and_return_in_one_step():
    env = started(ToGymnasium, REUSED_ID)
    assert env.step(0) == ([2], 1, True, False, {})
    assert (env.reset()[0], env.base_env.resets) == ([9], 1)
    assert env.step(0)[:2] == ([10], 0.75)

    env = started(ToGymnasiumVector, REUSED_ID)
    observations, rewards, terminated, _, infos = env.step([0])
    assert (observations, rewards, terminated, infos["final_obs"][0]) == ([[9]], [1], [True], [2])
    assert env.step([0])[1] == [0.75]

    env = started(ToPettingZooParallel, REUSED_ID)
    assert env.step({})[:3] == ({"agent_0": [2]}, {"agent_0": 1}, {"agent_0": True})
    assert (env.reset()[0], env.base_env.resets) == ({"agent_0": [9]}, 1)


def test_steps_without_decisions_are_stepped_over():
    script = [[Row(0), Row(1)], [], [Row(0, 5, 1, CUT)], [], [Row(1, 6, 2), Row(2, 7)]]
    env = started(ToGymnasiumVector, script)
    observations, rewards, _, truncated, infos = env.step([1, 1])
    assert (observations.tolist(), rewards.tolist()) == ([[7], [6]], [1, 2])
    assert (truncated.tolist(), infos["final_obs"][0]) == ([True, False], [5])
    assert env.base_env.received == [{0: [1], 1: [1]}, {}, {}, {}]

    env = started(ToPettingZooParallel, script, max_agents=3)
    assert env.step({})[1] == {"agent_0": 1, "agent_1": 2, "agent_2": 0}


def test_an_environment_that_does_not_restart_by_itself_is_reset():
    env = started(ToGymnasium, [[Row(0, 5)], [Row(0, end=END)]], max_empty_steps=3)
    env.step(0)
    assert (env.reset()[0], env.base_env.resets) == ([5], 2)


def test_a_vector_waits_for_a_late_restart():
    env = started(ToGymnasiumVector, [[Row(0)], [Row(0, 1, 1, END)], [], [Row(1, 2)]])
    assert env.step([0])[:3] == ([[2]], [1], [True])


@pytest.mark.parametrize(
    ("adapter", "action"), [(ToGymnasium, 0), (ToGymnasiumVector, [0]), (ToPettingZooParallel, {})]
)
def test_a_quiet_environment_is_given_up_on(adapter, action):
    env = started(adapter, [[Row(0)]], max_empty_steps=7)
    with pytest.raises(RuntimeError, match=r"in 7 steps in a row.*max_empty_steps"):
        env.step(action)
    assert len(env.base_env.received) == 7
    with pytest.raises(SimpleRLError, match="in 1000 steps"):
        adapter(Scripted([]))


def test_when_one_of_three_leaves_the_others_keep_their_actions_and_masks():
    def row(agent):
        return Row(agent, agent, forbidden=[option != agent for option in range(3)])

    script = [[row(0), row(1), row(2)], [row(2), Row(1, end=END), row(0)], [row(0), row(2)]]
    env = started(ToPettingZooParallel, script, {"A": spec(branches=(3,))}, strict_masks=True)
    *_, infos = env.step({"agent_0": 0, "agent_1": 1, "agent_2": 2})
    assert [infos[agent]["action_mask"].tolist() for agent in env.agents] == [[1, 0, 0], [0, 0, 1]]
    env.step({"agent_0": 0, "agent_2": 2})
    assert env.base_env.received[1] == {2: [2], 0: [0]}


@pytest.mark.filterwarnings("ignore:An agent of .* began an episode after all")
@pytest.mark.parametrize("adapter", [ToGymnasiumVector, ToPettingZooParallel])
@pytest.mark.slow
def test_ids_that_grow_for_ever_take_no_memory(adapter):
    """Whatever is kept after 3,000 respawns is no larger than after 300, so it cannot grow."""

    def script():
        yield [Row(10**6, group=1), Row(10**6 + 1, group=1)]
        for new in itertools.count(10**6 + 2):
            yield [Row(10**6, group=1), Row(new - 1, end=END, group=1), Row(new, group=1)]

    parallel = adapter is ToPettingZooParallel
    env = started(adapter, script, **({"max_agents": 5, "hold_finished": True} if parallel else {}))
    sizes = []
    for steps in (300, 2700):
        for _ in range(steps):
            env.step({} if parallel else [0, 0])
        base, tracker = env.base_env, env._slots.slots
        env.base_env = tracker.env = None
        sizes.append(len(pickle.dumps(env)))
        env.base_env = tracker.env = base
    assert sizes[1] <= sizes[0] + 8
    assert not parallel or len(env.possible_agents) == 5


def test_a_reward_that_comes_only_as_group_reward_reaches_the_learner():
    script = [[Row(0, group=1)], [Row(0, group=1, group_reward=3)]]
    assert started(ToGymnasium, script).step(0)[1] == 3
    assert started(ToGymnasiumVector, script).step([0])[1] == [3]
    assert started(ToPettingZooParallel, script).step({})[1] == {"agent_0": 3}
    _, reward, _, _, info = started(ToGymnasium, script, group_reward="separate").step(0)
    assert (reward, info) == (0, {"group_reward": 3})


def test_a_held_agent_gets_a_group_reward_once_though_members_report_it_at_different_times():
    def member(agent, paid=0, end=None):
        return Row(agent, end=end, group=7, group_reward=paid)

    script = [
        [member(0), member(1), member(2)],
        [member(0, end=END), member(1)],
        [member(1, 5)],
        [member(2, 5)],
        [member(1, 1, END), member(2, 1, END), member(3), member(4), member(5)],
    ]
    env = started(ToPettingZooParallel, script, hold_finished=True)
    assert [env.step({})[1]["agent_0"] for _ in range(4)] == [0, 5, 0, 1]
    assert env.agents == []

    env = started(ToPettingZooAEC, script, hold_finished=True, group_reward="separate")
    totals = dict.fromkeys(env.agents, 0)
    for agent in env.agent_iter():
        totals[agent] += env.infos[agent]["group_reward"]
        env.step(None if env.terminations[agent] else 0)
    assert list(totals.values()) == [6, 6, 6]


def grouped(agent, paid=0, end=None):
    return Row(agent, end=end, group=1, group_reward=paid)


@pytest.mark.parametrize(
    ("later", "totals"),
    [
        ([[grouped(1)], [grouped(0, 1, END)], [grouped(1, 0, END)]], [1, 0]),
        ([[grouped(1)], [grouped(0, 1, END)], [grouped(1, 3, END)]], [3, 3]),
        ([[grouped(0, 1), grouped(1, 1)], [grouped(0, 0, END)], [grouped(1, 0, END)]], [1, 1]),
        ([[grouped(0, 1), grouped(1, 1, END)], [grouped(0, 2, END)]], [3, 3]),
        ([[grouped(0), grouped(1)], [grouped(0, 0, END), grouped(1, 4, END)]], [4, 4]),
    ],
)
def test_a_late_joiner_neither_erases_nor_doubles_a_group_reward(later, totals):
    env = started(ToPettingZooParallel, [[grouped(0)], *later], max_agents=2, hold_finished=True)
    steps = [env.step({})[1] for _ in later if env.agents]
    assert [sum(rewards[agent] for rewards in steps) for agent in env.possible_agents] == totals


def test_the_limit_falls_on_silent_agents_too():
    script = [[Row(0, 1), Row(1, 2)], [Row(0, 3)], [], [], [Row(0, 4)]]
    env = started(ToPettingZooParallel, script, max_cycles=3)
    assert env.step({})[4] == {"agent_0": {"acting": True}, "agent_1": {"acting": False}}
    observations, _, terminated, truncated, _ = env.step({})
    assert observations == {"agent_0": [4], "agent_1": [2]}
    assert (any(terminated.values()), all(truncated.values()), env.agents) == (False, True, [])
    env.reset()
    assert env.base_env.resets == 2


@pytest.mark.parametrize("shape", [(3, 4, 5), (4, 5, 3)])
@pytest.mark.parametrize("bounds", [(None, None), (-1, 1), (0, 255)])
def test_images_become_uint8_within_their_space(shape, bounds):
    (image,) = create_observation_specs_with_shapes([shape])
    specs = {"A": BehaviorSpec([image._replace(low=bounds[0], high=bounds[1])], ActionSpec(1, ()))}
    levels = np.arange(60).reshape(shape) * 4
    low, high = bounds if bounds[1] else (0, 1)
    script = [[Row(0)], [Row(0, low + levels / 255 * (high - low))], [Row(0, high + 1)]]
    env = started(ToGymnasium, script, specs, uint8_visual=True)
    observation = env.step(0)[0]
    assert observation in env.observation_space
    assert (observation.dtype, observation.tolist()) == (np.uint8, levels.tolist())
    with pytest.raises(SimpleRLError, match="leave uint8_visual off"):
        env.step(0)


def test_empty_or_repeated_names_get_their_index():
    specs = create_observation_specs_with_shapes([(1,), (3, 4, 4), (1,), (1,), (1,)])
    names = ["", "", "ray", "ray", "ray_2"]
    specs = [spec._replace(name=name) for spec, name in zip(specs, names, strict=True)]
    assert observation_names(specs) == ["vector_0", "visual_1", "ray_2_", "ray_3", "ray_2"]


@pytest.mark.parametrize("bad", [{"obs": np.nan}, {"reward": np.nan}, {"group_reward": np.nan}])
@pytest.mark.parametrize("end", [None, END])
def test_nan_from_the_environment_is_refused(bad, end):
    env = started(ToGymnasium, [[Row(4)], [Row(4, end=end, **bad)]])
    with pytest.raises(ValueError, match="behavior 'A' is NaN for agent 4"):
        env.step(0)
    with pytest.raises(SimpleRLError, match=r"call reset\(\)"):
        env.step(0)
    assert env.reset()[0] == [0]


def test_what_the_environment_cannot_do_is_said():
    with pytest.warns(UserWarning, match="takes no seed"):
        ToGymnasium(Scripted([[Row(0)]])).reset(seed=1)
    for options, message in [
        ({"autoreset_mode": "NextStep"}, "pause one agent.*SAME_STEP"),
        ({"max_episode_steps": 5}, "limit in the environment itself"),
        ({"render_mode": "ansi"}, "needs one of the suite"),
    ]:
        with pytest.raises(SimpleRLError, match=message):
            ToGymnasiumVector(Opaque(SimpleEnvironment(num_envs=2)), **options)
    for later in ([Row(0)], [Row(0), Row(1), Row(2)], [Row(0), Row(1, end=END)]):
        with pytest.raises(SimpleRLError, match=r"lock step.*ToPettingZooParallel"):
            started(ToGymnasiumVector, [[Row(0), Row(1)], later]).step([0, 0])
    with pytest.raises(SimpleRLError, match="takes one agent"):
        started(ToGymnasium, [[Row(0)], [Row(0), Row(1)]]).step(0)


def test_an_episode_without_a_decision_is_reported_or_warned_about():
    script = [[Row(0)], [Row(0), Row(1, reward=4, end=END)]]
    assert started(ToPettingZooParallel, script, max_agents=2).step({})[1]["agent_1"] == 4
    with pytest.warns(UserWarning, match="without ever asking for a decision"):
        started(ToGymnasium, script).step(0)


def test_a_branch_of_size_0_is_left_out_of_the_space():
    source = Scripted([[Row(7)]] * 2, A=spec(branches=(0, 3)))
    env = ToGymnasium(source)
    env.reset()
    env.step(2)
    assert (env.action_space.n, source.received) == (3, [{7: [0, 2]}])
