"""Our own wrappers hide nothing, and an adapter's time limit is that adapter's alone."""

import gymnasium as gym
import pettingzoo
import pytest

import simple_rl_envs
from simple_rl_envs import Curriculum, RecordEnvironment, SimpleRLError
from simple_rl_envs.envs import SimpleEnvironment, UnityTiming
from simple_rl_envs.wrappers import (
    FromPettingZoo,
    ToGymnasium,
    ToGymnasiumVector,
    ToPettingZooParallel,
)

WRAPPERS = {
    "bare": lambda env: env,
    "recorder": RecordEnvironment,
    "curriculum": lambda env: Curriculum({"step_size": 0.2}).wrap(env),
    "timing of a recorder": lambda env: UnityTiming(RecordEnvironment(env)),
}
wrappers = pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)

#: Each adapter's name for its limit, and an action that stands still.
ADAPTERS = {
    ToGymnasium: ("max_episode_steps", 0.0),
    ToGymnasiumVector: ("max_episode_steps", [[0.0]]),
    ToPettingZooParallel: ("max_cycles", {}),
}
adapters = pytest.mark.parametrize("adapter", ADAPTERS)


def limited(adapter, env, limit):
    return adapter(env, **{ADAPTERS[adapter][0]: limit})


def length(env, seed=None):
    env.reset(seed=seed)
    for steps in range(1, 300):
        truncated = env.step(ADAPTERS[type(env.unwrapped)][1])[3]
        if any(truncated.values()) if isinstance(truncated, dict) else truncated:
            return steps
    return None


@wrappers
@adapters
@pytest.mark.parametrize("limit", [3, 120])
def test_a_limit_reaches_through(wrap, adapter, limit):
    env = limited(adapter, wrap(SimpleEnvironment()), limit)
    assert [length(env), length(env)] == [limit] * 2


@wrappers
@adapters
def test_an_adapter_leaves_the_environments_own_limit_as_it_was(wrap, adapter):
    base = SimpleEnvironment(max_steps=12)
    first = limited(adapter, wrap(base), 7)
    assert (length(first), base.max_steps) == (7, 12)
    second = adapter(base)  # Kept, since some Gymnasium versions close a vector that is dropped.
    assert length(second) == 12
    assert length(first, seed=0) == 7
    base.reset()
    for _ in range(12):
        assert not base.get_steps("Simple")[1]
        base.step()
    assert base.get_steps("Simple")[1].interrupted.tolist() == [True]


@wrappers
def test_setting_an_attribute_sets_it_inside(wrap):
    base = SimpleEnvironment()
    wrapped = wrap(base)
    wrapped.max_steps = 5
    assert (base.max_steps, length(ToGymnasium(wrapped))) == (5, 5)


def test_a_wrapper_keeps_what_is_its_own():
    inner = RecordEnvironment(SimpleEnvironment())
    outer = RecordEnvironment(inner)
    assert outer.episodes is not inner.episodes
    outer.note = "mine"
    assert not hasattr(inner, "note")


def test_max_steps_can_still_be_set_under_a_registered_limit():
    parallel = pettingzoo.make("parallel", "SimpleRL/Group-v0", action_sizes=(1, 0))
    for env in (gym.make_vec("SimpleRL/Goal-v0"), parallel):
        assert env.base_env.max_steps == 100
        env.base_env.max_steps = 4
        assert [length(env), length(env)] == [4, 4]


def test_max_cycles_can_be_set_through_a_curriculum():
    env = Curriculum({"step_size": 0.2}).wrap(ToPettingZooParallel(SimpleEnvironment()))
    env.max_cycles = 4
    assert length(env) == 4


@wrappers
def test_rendering_and_the_true_state_reach_through(wrap):
    shown = []
    for own in (WRAPPERS["bare"], wrap):
        env = ToPettingZooParallel(own(simple_rl_envs.make("Group")), render_mode="ansi")
        env.reset(seed=0)
        shown.append((env.render(), env.state().tolist()))
    assert shown[0] == shown[1]


def test_a_vector_draws_each_rows_own_copy():
    base = simple_rl_envs.make("Versus", num_envs=2, team_sizes=(1, 2))
    env = ToGymnasiumVector(base, behavior=list(base.behavior_specs), render_mode="ansi")
    env.reset(seed=0)
    assert list(env.render()) == [base.render(copy=copy) for copy in (0, 1, 0, 0, 1, 1)]


@pytest.mark.parametrize("wrap", [RecordEnvironment, UnityTiming])
def test_strict_masks_and_the_names_of_agents_reach_through(wrap):
    env = ToGymnasium(wrap(simple_rl_envs.make("Masked", strict_masks=True)))
    mask = env.reset(seed=0)[1]["action_mask"]
    with pytest.raises(SimpleRLError, match="allowed options"):
        env.step(mask.argmin())
    env.step(mask.argmax())

    source = pettingzoo.make("parallel", "SimpleRL/Versus-v0")
    env = ToPettingZooParallel(wrap(FromPettingZoo(source)))
    for _ in range(3):
        assert list(env.reset()[0]) == source.possible_agents
        while env.agents:
            env.step({})
