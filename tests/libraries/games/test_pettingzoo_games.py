"""PettingZoo's own games, and MiniGrid, through the protocol and out again."""

from collections import Counter

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest
from minigrid.wrappers import FlatObsWrapper, ImgObsWrapper
from pettingzoo.utils import BaseParallelWrapper, turn_based_aec_to_parallel

from simple_rl_envs import SimpleRLError
from simple_rl_envs.checks import check_protocol
from simple_rl_envs.envs import ActionTuple, DimensionProperty
from simple_rl_envs.wrappers import (
    FromGymnasium,
    FromPettingZoo,
    ToGymnasiumVector,
    ToPettingZooAEC,
)
from simple_rl_envs.wrappers.sb3 import ToVecEnv

GAMES = {"tictactoe": {}, "connect_four": {}, "chess": {}, "go": {"board_size": 9}}
FORMS = {
    "AEC": lambda game: game,
    "converted": turn_based_aec_to_parallel,
    "converted and wrapped": lambda game: BaseParallelWrapper(turn_based_aec_to_parallel(game)),
}


def make(api, name, **options):
    newest = max(env_id for env_id in pettingzoo.aec_registry if f"/{name}-v" in env_id)
    return pettingzoo.make(api, newest, **options)


def turns(env, mask_of, games):
    """Who had each turn of some random games, with the mask, reward and flags of that turn."""
    rng, seen = np.random.default_rng(0), []
    for game in range(games):
        env.reset(seed=None if game else 0)
        ends = []
        for agent in env.agent_iter():
            observation, reward, terminated, truncated, info = env.last()
            if terminated or truncated:
                ends.append((agent, reward, terminated, truncated))
                env.step(None)
            else:
                allowed = np.flatnonzero(mask_of(observation, info))
                seen.append((agent, reward, allowed.tolist()))
                env.step(rng.choice(allowed))
        seen.append(sorted(ends))
    return seen


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", GAMES)
def test_a_turn_based_game_makes_the_round_trip(name, form):
    original, inner = (make("aec", name, **GAMES[name]) for _ in range(2))
    trip = ToPettingZooAEC(FromPettingZoo(FORMS[form](inner)))
    assert (trip.possible_agents, trip.metadata["is_parallelizable"]) == (
        original.possible_agents,
        False,
    )
    games = 1 if name in ("chess", "go") else 5
    expected = turns(original, lambda observation, info: observation["action_mask"], games)
    assert turns(trip, lambda observation, info: info["action_mask"], games) == expected


@pytest.mark.parametrize("form", FORMS)
def test_only_the_player_to_move_decides(form):
    env = FromPettingZoo(FORMS[form](make("aec", "tictactoe")))
    assert check_protocol(env).passed
    env.reset()
    movers = []
    for square in (0, 3, 1, 4, 2):
        (agent,) = env.get_steps("player")[0]
        movers.append(env.agent_name(agent))
        env.set_actions("player", ActionTuple(discrete=[[square]]))
        env.step()
    assert movers == ["player_1", "player_2"] * 2 + ["player_1"]
    ends = {env.agent_name(agent): row.reward for agent, row in env.get_steps("player")[1].items()}
    assert ends == {"player_1": 1, "player_2": -1}


def test_both_players_of_a_turn_based_game_get_a_row():
    env = ToGymnasiumVector(FromPettingZoo(make("aec", "tictactoe")), allow_idle=True)
    acting = [env.reset()[1]["acting"].tolist()]
    for square in (0, 3, 1, 4, 2):
        _, rewards, terminated, _, infos = env.step([square] * 2)
        acting.append(infos["acting"].tolist())
    assert acting == [[True, False], [False, True]] * 2 + [[True, False]] * 2
    assert (rewards.tolist(), terminated.tolist()) == ([1, -1], [True, True])


@pytest.mark.parametrize("name", GAMES)
def test_a_board_has_its_channels_last(name):
    spec = next(iter(FromPettingZoo(make("aec", name, **GAMES[name])).behavior_specs.values()))
    (board,) = [item for item in spec.observation_specs if item.name == "observation"]
    assert board.dimension_property[2] == DimensionProperty.NONE


def test_a_dead_knight_or_archer_keeps_its_row_until_the_game_ends():
    original, inner = (make("parallel", "knights_archers_zombies", spawn_delay=4) for _ in range(2))
    env = ToVecEnv(FromPettingZoo(inner), behavior=["archer", "knight"])
    names, rng, early_deaths = original.possible_agents, np.random.default_rng(0), 0
    env.seed(0)
    env.reset()
    original.reset(seed=0)
    for _ in range(4):
        returns, expected, ends = np.zeros(4), Counter(), {}
        while original.agents:
            actions = rng.integers(6, size=4)
            step = original.step({name: actions[names.index(name)] for name in original.agents})
            expected.update(step[1])
            ends.update(
                {name: not step[2][name] for name in step[2] if name not in original.agents}
            )
            _, rewards, dones, infos = env.step(actions)
            returns += rewards
            assert dones.tolist() == [not original.agents] * 4
            assert [info["acting"] for info in infos] == [name in original.agents for name in names]
            early_deaths += bool(ends and original.agents)
        assert returns.tolist() == [expected[name] for name in names]
        assert [info["TimeLimit.truncated"] for info in infos] == [ends[name] for name in names]
        original.reset()
    assert early_deaths


def test_minigrids_mission_is_refused_with_advice_that_works():
    def grid():
        return gym.make("MiniGrid-Empty-5x5-v0")

    with pytest.raises(SimpleRLError, match=r"MissionSpace at 'mission'.*FilterObs.*ImgObsWrapper"):
        FromGymnasium(grid())
    filtered = gym.wrappers.FilterObservation(grid(), ["image", "direction"])
    for wrapped in (filtered, ImgObsWrapper(grid()), FlatObsWrapper(grid())):
        assert check_protocol(FromGymnasium(wrapped), episodes=1).passed
