"""The adapters on scenes with Unity's timing, behind ML-Agents' real `UnityEnvironment`."""

from collections import Counter, defaultdict

import numpy as np
import pytest
from mlagents_envs.communicator_objects.unity_output_pb2 import UnityOutputProto
from mlagents_envs.environment import UnityEnvironment
from stable_baselines3 import PPO
from unity_adapters import mock_unity

from simple_rl_envs import RecordEnvironment, SimpleRLError
from simple_rl_envs.checks import check_protocol
from simple_rl_envs.envs import ActionTuple
from simple_rl_envs.wrappers import (
    ToGymnasium,
    ToGymnasiumVector,
    ToPettingZooAEC,
    ToPettingZooParallel,
)
from simple_rl_envs.wrappers.sb3 import ToVecEnv
from support.scenes import (
    OPTIONS,
    Ball,
    DecisionStep,
    DungeonEscape,
    SoccerTwos,
    WallJump,
    right_action,
)

RESET = 1
seeds = pytest.mark.parametrize("seed", range(3))
vector_adapters = pytest.mark.parametrize("adapter", [ToGymnasiumVector, ToVecEnv])


class Player:
    """A communicator that puts a scene's rows into Unity's messages, with no socket."""

    def __init__(self, scene, sensors):
        self._scene, self._sensors = scene, sensors
        self._announced, self._rows = set(), []

    def initialize(self, inputs, poll_callback=None):
        output = UnityOutputProto()
        output.rl_initialization_output.communication_version = UnityEnvironment.API_VERSION
        output.rl_initialization_output.capabilities.baseRLCapabilities = True
        return output

    def exchange(self, inputs, poll_callback=None):
        command = inputs.rl_input
        reset = command.command == RESET
        self._rows = self._scene.reset() if reset else self._scene.step(self._actions(command))
        output = UnityOutputProto()
        for row in self._rows:
            if row.behavior not in self._announced:  # With its first agent, and only then.
                self._announced.add(row.behavior)
                brain = output.rl_initialization_output.brain_parameters.add()
                brain.brain_name, brain.action_spec.num_discrete_actions = row.behavior, 1
                brain.action_spec.discrete_branch_sizes.append(OPTIONS)
            info = output.rl_output.agentInfos[row.behavior].value.add()
            info.id, info.reward, info.done = row.id, row.reward, bool(row.end)
            info.max_step_reached = row.end == "interrupted"
            info.group_id, info.group_reward = row.group, row.group_reward
            for name in self._sensors:
                info.observations.add(name=name, shape=[1]).float_data.data.append(row.obs)
        return output

    def _actions(self, command):
        """They come without ids, in the order of each behavior's rows that are not done."""
        actions = {}
        for behavior in self._announced:
            ids = [row.id for row in self._rows if row.behavior == behavior and not row.end]
            sent = [one.discrete_actions[0] for one in command.agent_actions[behavior].value]
            actions.update(zip(ids, sent, strict=True))
        return actions

    def close(self):
        pass


def unity(scene, sensors=("VectorSensor_size1",)):
    return mock_unity(Player(scene, sensors))


class NoEarlyDeaths(DungeonEscape):
    """Nobody dies before the whole group has made its first decision."""

    def play(self, area):
        if self.tick > self._began[area[0].group] + self.period:
            super().play(area)


class Ledger:
    """What an adapter has shown of each episode, by its serial number."""

    def __init__(self):
        self.paid, self.group_paid, self.ends = Counter(), Counter(), {}
        self.idle_rows = 0

    def add(self, serial, reward, info, terminated, truncated):
        assert serial not in self.ends or not (reward or terminated or truncated)
        self.paid[serial] += reward
        self.group_paid[serial] += info.get("group_reward", 0)
        if terminated or truncated:
            self.ends[serial] = "terminated" if terminated else "interrupted"

    def assert_matches(self, scene, *, unseen=0, group_paid=None):
        """All ends were shown but at most `unseen`, each with all of its episode's rewards."""
        assert len(self.ends) >= 10
        assert self.ends.items() <= scene.ends.items()
        assert len(scene.ends) - len(self.ends) <= unseen
        expected = scene.group_paid if group_paid is None else group_paid
        for serial in self.ends:
            assert self.paid[serial] == scene.paid[serial]
            assert self.group_paid[serial] == expected[serial]
        assert not scene.actions["wrong"]


def step_rows(env, actions):
    """A step of either vector adapter: observations, and for each row what `Ledger.add` takes."""
    if isinstance(env, ToVecEnv):
        observations, rewards, dones, infos = env.step(actions)
        cut = np.array([info["TimeLimit.truncated"] for info in infos])
        acting = [(env.reset_infos if done else infos)[i]["acting"] for i, done in enumerate(dones)]
        return observations, acting, zip(rewards, infos, dones & ~cut, cut, strict=True)
    observations, rewards, terminated, truncated, infos = env.step(actions)
    shared = infos["group_reward"] + infos.get("final_info", {}).get("group_reward", 0)
    each = [{"group_reward": reward} for reward in shared]
    acting = infos.get("acting", [True] * env.num_envs)
    return observations, acting, zip(rewards, each, terminated, truncated, strict=True)


def play_rows(adapter, scene, steps=150, reset_every=None, **options):
    """Idle rows are given a wrong action, which must not arrive."""
    env, ledger = adapter(unity(scene), group_reward="separate", **options), Ledger()
    for step in range(steps):
        if not step % (reset_every or steps):
            first = env.reset()
            observations, acting = first if adapter is ToVecEnv else first[0], [True] * env.num_envs
        serials = observations[:, 0].astype(int).tolist()
        actions = [right_action(s + (not own)) for s, own in zip(serials, acting, strict=True)]
        observations, acting, rows = step_rows(env, np.array(actions))
        ledger.idle_rows += len(acting) - sum(acting)
        for serial, row in zip(serials, rows, strict=True):
            ledger.add(serial, *row)
    return env, ledger


def play_parallel(env, episodes):
    ledger, starts = Ledger(), []
    for _ in range(episodes):
        observations, infos = env.reset()
        starts.append(sum(info["acting"] for info in infos.values()))
        while env.agents:
            actions = {agent: right_action(observations[agent][0]) for agent in env.agents}
            observations, rewards, terminated, truncated, infos = env.step(actions)
            for agent, (serial,) in observations.items():
                row = rewards[agent], infos[agent], terminated[agent], truncated[agent]
                ledger.add(int(serial), *row)
    return ledger, starts


@pytest.mark.parametrize("scene", [Ball, DecisionStep, WallJump, SoccerTwos])
def test_the_scenes_keep_the_protocol(scene):
    report = check_protocol(unity(scene(areas=3)))
    assert report.passed, report


@vector_adapters
def test_3dball(adapter):
    scene = Ball(areas=12)
    _, ledger = play_rows(adapter, scene, steps=100)
    ledger.assert_matches(scene)
    assert (scene.actions["empty"], ledger.idle_rows) == (0, 0)


@seeds
@pytest.mark.parametrize("areas", [1, 12])
def test_dungeon_escape_runs_by_default_and_the_dead_share_the_win(areas, seed):
    scene = DungeonEscape(areas, seed=seed)
    env, ledger = play_rows(ToVecEnv, scene)
    assert env.num_envs == 3 * areas
    # The dead of a group that is still playing are held, so their ends are yet to be shown.
    held = sum(not agent.enabled for agent in scene.agents)
    ledger.assert_matches(scene, unseen=held, group_paid=scene.wins)
    assert 0 < scene.actions["empty"] <= scene.revivals


@seeds
@vector_adapters
def test_dungeon_escape_with_idle_rows_makes_up_no_action(adapter, seed):
    scene = (DungeonEscape if adapter is ToVecEnv else NoEarlyDeaths)(areas=4, seed=seed)
    _, ledger = play_rows(adapter, scene, allow_idle=True)
    held = sum(not agent.enabled for agent in scene.agents) * (adapter is ToVecEnv)
    ledger.assert_matches(
        scene, unseen=held, group_paid=scene.wins if adapter is ToVecEnv else None
    )
    assert not scene.actions["empty"]


def test_dungeon_escape_may_be_reset_while_some_are_dead():
    scene = DungeonEscape(areas=12)
    _, ledger = play_rows(ToVecEnv, scene, reset_every=40)
    assert len(ledger.ends) > 150
    assert all(ledger.paid[serial] == scene.paid[serial] for serial in ledger.ends)


@seeds
def test_parallel_starts_each_episode_of_dungeon_escape_with_the_whole_group(seed):
    scene = NoEarlyDeaths(seed=seed)
    env = ToPettingZooParallel(unity(scene), group_reward="separate")
    ledger, starts = play_parallel(env, episodes=40)
    assert (starts, scene.resets) == ([3] * 40, 1)
    assert scene.revivals > 10
    ledger.assert_matches(scene)


@vector_adapters
def test_two_teams_get_rows_for_one_shared_policy(adapter):
    scene = SoccerTwos(areas=8)
    env, ledger = play_rows(adapter, scene, steps=100, behavior=list(scene.BEHAVIORS))
    ledger.assert_matches(scene)
    assert (env.num_envs, scene.actions["empty"], ledger.idle_rows) == (32, 0, 0)
    teams = {agent.serial: agent.behavior for agent in scene.agents}
    serials = step_rows(env, np.zeros(32, int))[0][:, 0]
    teams.update((agent.serial, agent.behavior) for agent in scene.agents)
    assert [teams[serial] for serial in serials] == sorted(scene.BEHAVIORS * 16)


@seeds
@vector_adapters
@pytest.mark.parametrize(
    ("kind", "behavior"),
    [(DecisionStep, None), (WallJump, list(WallJump.BEHAVIORS))],
    ids=["DecisionStep", "WallJump"],
)
def test_agents_that_decide_at_different_times(adapter, kind, behavior, seed):
    scene = kind(areas=10, seed=seed)
    env, ledger = play_rows(adapter, scene, behavior=behavior, max_agents=10, allow_idle=True)
    ledger.assert_matches(scene)
    assert (env.num_envs, scene.actions["empty"]) == (10, 0)
    assert bool(ledger.idle_rows) == (kind is DecisionStep)


@vector_adapters
def test_one_behavior_of_wall_jump_has_rows_that_empty_and_fill(adapter):
    scene = WallJump(areas=10)
    _, ledger = play_rows(adapter, scene, behavior="Small?team=0", allow_idle=True)
    ledger.assert_matches(scene, unseen=0.6 * len(scene.ends))
    assert ledger.idle_rows


@vector_adapters
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (DecisionStep, {}),
        (DecisionStep, {"max_agents": 10}),
        (DecisionStep, {"max_agents": 9, "allow_idle": True}),
        (WallJump, {"behavior": "Small?team=0"}),
    ],
)
def test_the_error_names_the_options_that_help(adapter, kind, options):
    with pytest.raises(SimpleRLError, match=r"lock step.*max_agents.*allow_idle=True"):
        play_rows(adapter, kind(areas=10), **options)


@vector_adapters
@pytest.mark.parametrize("kind", [Ball, DecisionStep])
def test_an_unsent_reward_never_crosses_a_reset(adapter, kind):
    scene = kind(areas=10)
    _, ledger = play_rows(adapter, scene, reset_every=13, max_agents=10, allow_idle=True)
    ledger.assert_matches(scene)


def test_an_unsent_reward_crosses_no_reset_of_the_other_consumers():
    def scene_with_unsent_reward():
        scene = Ball()
        scene.agents[0].unsent = 1000
        return unity(scene)

    single = ToGymnasium(scene_with_unsent_reward())
    parallel = ToPettingZooParallel(scene_with_unsent_reward())
    single.reset()
    parallel.reset()
    (episode,) = RecordEnvironment(scene_with_unsent_reward()).solve(
        lambda behavior, decisions: ActionTuple(discrete=[[0]])
    )
    assert [single.step(0)[1], parallel.step({})[1]["agent_0"], episode.reward[0]] == [5, 5, 5]


@pytest.mark.filterwarnings("ignore:An agent of .* began an episode after all")
@pytest.mark.parametrize("adapter", [ToPettingZooParallel, ToPettingZooAEC])
def test_max_cycles_counts_decisions_and_cuts_on_one(adapter):
    scene = Ball(areas=32)
    env = adapter(unity(scene), max_cycles=4)
    env.reset()
    returns, cut = defaultdict(float), []
    if adapter is ToPettingZooParallel:
        while env.agents:
            _, rewards, _, truncated, _ = env.step({})
            for agent, reward in rewards.items():
                returns[agent] += reward
        cut = [agent for agent in truncated if truncated[agent]]
    else:
        for agent in env.agent_iter():
            _, reward, terminated, truncated, _ = env.last()
            returns[agent] += reward
            cut += [agent] * (truncated and scene.tick == 20)
            env.step(None if terminated or truncated else 0)
    assert scene.tick == 20
    assert len(scene.ends) >= 10
    assert sum(returns[agent] == 20 for agent in cut) >= 10  # Paid to the very last tick.


def test_pettingzoo_warns_once_of_the_episodes_that_it_does_not_show():
    env = ToPettingZooParallel(unity(Ball(areas=32)))
    with pytest.warns(UserWarning, match=r"32 names.*ToGymnasiumVector.*max_agents") as caught:
        play_parallel(env, episodes=3)
    assert len(caught) == 1


def test_multi_input_policy_takes_unitys_sensor_names():
    sensors = ("Agent.Rotation", "StackingSensor:Ray")
    env = ToVecEnv(unity(Ball(areas=4), sensors))
    assert list(env.observation_space) == ["Agent_Rotation", "StackingSensor:Ray"]
    assert PPO("MultiInputPolicy", env, n_steps=16).learn(64).num_timesteps == 64
    assert tuple(ToGymnasium(unity(Ball(), sensors)).observation_space) == sensors
