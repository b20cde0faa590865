"""`check_protocol` passes what keeps the protocol, and names each way of breaking it."""

import gymnasium
import numpy as np
import pytest

import simple_rl_envs
from simple_rl_envs.catalogue import entries
from simple_rl_envs.checks import check_protocol
from simple_rl_envs.envs import (
    ActionSpec,
    BehaviorSpec,
    DecisionSteps,
    SimpleEnvironment,
    SimpleRLError,
    TerminalSteps,
    create_observation_specs_with_shapes,
)
from simple_rl_envs.wrappers import FromGymnasium, FromPettingZoo

LIMITS = {"episodes": 3, "max_steps": 60, "max_empty_steps": 20}
(OBSERVATION,) = create_observation_specs_with_shapes([(2,)])
SPEC = BehaviorSpec([OBSERVATION._replace(low=-5, high=5)], ActionSpec(1, (3, 2)))


class Relay:
    """A sound environment, independent of the engine. Its agents observe their last action."""

    lengths = (2, 3, 4)
    spec = SPEC

    def __init__(self):
        self.next_id = self.clock = 0

    @property
    def behavior_specs(self):
        return {"Relay": self.spec}

    def reset(self, seed=None):
        self.rng = np.random.default_rng(seed or 0)
        self.agents = [self.spawn(length) for length in self.lengths]
        self.ended, self.actions = [], {}

    def spawn(self, length, old=None):
        self.next_id += 1
        obs = [0.0, self.rng.random()]
        return {"id": self.next_id, "length": length, "age": 0, "obs": obs, "reward": 0.0}

    def step(self):
        self.clock += 1
        self.ended = []
        for place, agent in enumerate(self.agents):
            agent["age"] += 1
            agent.update(obs=[self.actions.get(place, 0.0), self.rng.random()], reward=0.25)
            if agent["age"] == agent["length"]:
                self.ended.append({**agent, "reward": 1.0})
                self.agents[place] = self.spawn(agent["length"], agent)
        self.actions = {}

    def get_steps(self, behavior_name):
        def columns(agents):
            return {
                "obs": [np.array([a["obs"] for a in agents], np.float32).reshape(-1, 2)],
                "reward": np.array([a["reward"] for a in agents], np.float32),
                "agent_id": np.array([a["id"] for a in agents], np.int32),
                "group_id": np.zeros(len(agents), np.int32),
                "group_reward": np.zeros(len(agents), np.float32),
            }

        rows = len(self.agents)
        masks = [np.tile([False, False, True], (rows, 1)), np.zeros((rows, 2), bool)]
        return (
            DecisionSteps(**columns(self.agents), action_mask=masks),
            TerminalSteps(**columns(self.ended), interrupted=np.zeros(len(self.ended), bool)),
        )

    def set_actions(self, behavior_name, action):
        self.actions = dict(enumerate(action.continuous[:, 0] + action.discrete.sum(axis=1)))

    def set_action_for_agent(self, behavior_name, agent_id, action):
        place = [agent["id"] for agent in self.agents].index(agent_id)
        self.actions[place] = action.continuous[0, 0] + action.discrete[0].sum()

    def close(self):
        pass


def altered(batch, field, change):
    """A `Relay` that changes one field of its decisions (0) or of its terminals (1)."""

    class Altered(Relay):
        def get_steps(self, behavior_name):
            batches = super().get_steps(behavior_name)
            setattr(batches[batch], field, change(getattr(batches[batch], field)))
            return batches

    return Altered


def returning(change):
    """A `Relay` whose `get_steps` returns `change(decisions, terminals)`."""
    return type("Odd", (Relay,), {"get_steps": lambda self, b: change(*Relay.get_steps(self, b))})


def with_spec(observation=None, actions=SPEC.action_spec):
    spec = BehaviorSpec([SPEC.observation_specs[0]._replace(**observation or {})], actions)
    return type("Misdescribed", (Relay,), {"spec": spec})


def without(*names):
    kept = {k: v for k, v in vars(Relay).items() if k not in (*names, "__dict__", "__weakref__")}
    return type("Incomplete", (), kept)


def drop_group_reward(decisions, terminals):
    del terminals.group_reward
    return decisions, terminals


def misindex(decisions, terminals):
    decisions.agent_id_to_index = dict.fromkeys(decisions, 0)
    return decisions, terminals


class KeepsTerminals(Relay):
    def step(self):
        before = self.ended
        super().step()
        self.ended = self.ended or before


class ResetKeepsTerminals(Relay):
    def reset(self, seed=None):
        before = getattr(self, "ended", [])
        super().reset(seed)
        self.ended = before


class DropsSomeEnds(Relay):
    def step(self):
        super().step()
        self.ended = [agent for agent in self.ended if agent["length"] != 3]


class EndsUnderTheNewId(Relay):
    def spawn(self, length, old=None):
        new = super().spawn(length)
        if old:
            self.ended[-1]["id"] = new["id"]
        return new


class RepeatsFinalReward(Relay):
    def spawn(self, length, old=None):
        return {**super().spawn(length), "reward": 1.0 if old else 0.0}


class NeverEnds(Relay):
    lengths = (-1,)


class NeverRestarts(Relay):
    def step(self):
        super().step()
        self.agents = [agent for agent in self.agents if agent["age"]]


class ReusesItsBuffer(Relay):
    def __init__(self):
        super().__init__()
        self.buffer = np.zeros((3, 2), np.float32)

    def get_steps(self, behavior_name):
        decisions, terminals = super().get_steps(behavior_name)
        self.buffer[:] = decisions.obs[0]
        decisions.obs = [self.buffer]
        return decisions, terminals


class ClearsRewardsOnReading(Relay):
    def get_steps(self, behavior_name):
        batches = super().get_steps(behavior_name)
        for agent in self.agents:
            agent["reward"] = 0.0
        return batches


class ChangesItsSpec(Relay):
    def step(self):
        super().step()
        self.spec = SPEC._replace(action_spec=ActionSpec(2, (3, 2)))


class LosesItsBehavior(Relay):
    @property
    def behavior_specs(self):
        return {} if self.clock > 2 else {"Relay": SPEC}


class ListsItsSpecs(Relay):
    behavior_specs = (SPEC,)


class Crashes(Relay):
    def step(self):
        super().step()
        return 1 / (5 - self.clock)


class IgnoresTheSeed(Relay):
    def reset(self, seed=None):
        super().reset(self.clock)


class IgnoresSingleActions(Relay):
    def set_action_for_agent(self, behavior_name, agent_id, action):
        pass


class RepeatsOldActions(Relay):
    def step(self):
        actions = self.actions
        super().step()
        self.actions = actions


BROKEN = [
    ("interface", "no set_action_for_agent", without("set_action_for_agent")),
    ("interface", "no close", without("close")),
    ("raises", "step was used as the protocol allows, and raised ZeroDivisionError", Crashes),
    ("spec", "must map names", ListsItsSpecs),
    ("spec", "has shape (0,)", with_spec({"shape": (0,)})),
    ("spec", "0 dimension properties", with_spec({"dimension_property": ()})),
    ("spec", "low bound above", with_spec({"low": 6})),
    ("spec", "bounds that do not fit", with_spec({"low": np.zeros(3)})),
    ("spec", "impossible", with_spec(actions=ActionSpec(1, (3, 0)))),
    ("spec", "cannot be read", with_spec(actions=None)),
    ("spec-changed", "has changed", ChangesItsSpec),
    ("spec-changed", "has gone", LosesItsBehavior),
    ("fields", "got DecisionSteps", returning(lambda decisions, terminals: decisions)),
    ("fields", "other way round", returning(lambda decisions, terminals: (terminals, decisions))),
    ("fields", "TerminalSteps.group_reward is missing", returning(drop_group_reward)),
    ("shape", "must have shape (3, 2)", altered(0, "obs", lambda obs: [obs[0].T])),
    ("shape", "one array per observation", altered(0, "obs", lambda obs: obs[0])),
    (
        "shape",
        "must have shape (0, 2)",
        altered(1, "obs", lambda o: o if o[0].size else [o[0].ravel()]),
    ),
    ("shape", "reward has shape (3, 1)", altered(0, "reward", lambda reward: reward[:, None])),
    ("shape", "reward has shape (2,)", altered(0, "reward", lambda reward: reward[1:])),
    ("shape", "agent_id has shape (3, 1)", altered(0, "agent_id", lambda ids: ids[:, None])),
    ("shape", "per discrete branch, 2 in all; got 1", altered(0, "action_mask", lambda m: m[:1])),
    ("shape", "action_mask[0] has shape (3, 2)", altered(0, "action_mask", lambda m: m[::-1])),
    ("dtype", "obs[0] is float64", altered(0, "obs", lambda obs: [obs[0].astype(float)])),
    ("dtype", "agent_id is int64", altered(1, "agent_id", lambda ids: ids.astype(np.int64))),
    ("dtype", "it must be bool", altered(1, "interrupted", lambda flags: flags.astype(np.int8))),
    ("dtype", "it must be bool", altered(0, "action_mask", lambda masks: [m * 1 for m in masks])),
    ("dtype", "got None", altered(0, "group_id", lambda ids: None)),
    ("dtype", "array of numbers", altered(0, "agent_id", lambda ids: ids.astype(str))),
    ("not-finite", "obs[0] is nan for agent", altered(1, "obs", lambda obs: [obs[0] * np.nan])),
    ("not-finite", "reward is inf", altered(1, "reward", lambda reward: reward + np.inf)),
    ("bounds", "outside the bounds", with_spec({"high": np.array([5, 0.1])})),
    ("all-masked", "True means forbidden", altered(0, "action_mask", lambda m: [~m[0], ~m[1]])),
    ("group", "means no group", altered(1, "group_reward", lambda reward: reward + 1)),
    ("duplicate-id", "more than once", altered(0, "agent_id", np.zeros_like)),
    ("lookup", "agent_id_to_index", returning(misindex)),
    ("unrepeatable", "DecisionSteps.reward differs", ClearsRewardsOnReading),
    ("overwritten", "DecisionSteps.obs, as", ReusesItsBuffer),
    ("ended-twice", "again", KeepsTerminals),
    ("ended-twice", "a reset clears it", ResetKeepsTerminals),
    ("vanished", "neither batch", DropsSomeEnds),
    ("vanished", "under that id", EndsUnderTheNewId),
    ("leaked-reward", "paid twice", RepeatsFinalReward),
    ("endless", "episodes=0", NeverEnds),
    ("stalled", "restart by themselves", NeverRestarts),
    ("seed", "obs of 'Relay' differed 0 steps after", IgnoresTheSeed),
    ("single-action", "same effect", IgnoresSingleActions),
    ("missing-action", "the empty one", RepeatsOldActions),
]


@pytest.mark.parametrize(("rule", "words", "broken"), BROKEN, ids=[case[0] for case in BROKEN])
def test_a_broken_environment_is_charged_with_its_fault_alone(rule, words, broken):
    report = check_protocol(broken(), **LIMITS)
    assert not report
    assert {breach.rule for breach in report.breaches} == {rule}, str(report)
    assert words in str(report)


@pytest.mark.parametrize("seed", range(3))
def test_an_ignored_action_is_found_where_only_the_ends_of_episodes_show_it(seed):
    class Deaf(SimpleEnvironment):
        def set_action_for_agent(self, behavior_name, agent_id, action):
            pass

    report = check_protocol(Deaf(max_steps=40), seed=seed)
    assert [breach.rule for breach in report.breaches] == ["single-action"]


class StableIds(Relay):
    def spawn(self, length, old=None):
        return {**super().spawn(length), "id": length}


class LikeUnity(StableIds):
    """It takes no seed, and knows its behaviors only once it has stepped."""

    def reset(self):
        super().reset()

    @property
    def behavior_specs(self):
        return {"Relay": SPEC} if self.clock > 1 else {}


class Shuffles(Relay):
    def step(self):
        super().step()
        self.rng.shuffle(self.agents)


class RefusesMaskedActions(Relay):
    def set_actions(self, behavior_name, action):
        assert action.discrete[:, 0].max() < 2
        super().set_actions(behavior_name, action)


SOUND = [
    Relay,
    StableIds,
    LikeUnity,
    Shuffles,
    RefusesMaskedActions,
    altered(0, "action_mask", lambda masks: None),
    altered(1, "group_id", np.ndarray.tolist),
    with_spec({"low": np.array([-5.0, 0.0])}),
]


@pytest.mark.parametrize("sound", SOUND)
def test_what_the_protocol_leaves_open_is_no_breach(sound):
    report = check_protocol(sound(), **LIMITS)
    assert report.passed, str(report)
    assert report.episodes >= 2 * LIMITS["episodes"]


@pytest.mark.parametrize("entry", entries(), ids=lambda entry: entry.name)
def test_every_id_passes(entry):
    report = check_protocol(simple_rl_envs.make(entry.id, strict_masks=True), episodes=1)
    assert report.passed, str(report)
    assert not report.notes


@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        ("Hybrid", {"brain_names": ["A", "B"], "num_envs": 25, "num_visual": 1, "max_steps": 4}),
        ("Group", {"num_agents": 3, "num_envs": 2}),
        ("Staggered", {"num_envs": 2, "max_steps": 7}),
        ("Versus", {"team_sizes": (1, 2)}),
    ],
)
def test_batches_behaviors_and_time_limits_pass(env_id, options):
    report = check_protocol(simple_rl_envs.make(env_id, **options), episodes=3)
    assert report.passed, str(report)


@pytest.mark.parametrize("name", ["CartPole", "Pendulum", "Taxi"])
def test_from_gymnasium_passes(name):
    env_id = max(known for known in gymnasium.registry if known.startswith(f"{name}-"))
    with FromGymnasium(gymnasium.make(env_id, max_episode_steps=10)) as env:
        report = check_protocol(env, episodes=2)
    assert report.passed, str(report)


def test_from_pettingzoo_passes():
    game = pytest.importorskip("mpe2.simple_speaker_listener_v4")
    with FromPettingZoo(game.parallel_env(max_cycles=5)) as env:
        report = check_protocol(env, episodes=2)
    assert report.passed, str(report)


def test_a_task_without_ends_passes_when_none_are_asked_for():
    report = check_protocol(NeverEnds(), episodes=0)
    assert report.passed
    assert (report.episodes, report.steps > 40) == (0, True)


def test_several_faults_are_all_reported_once_each_with_their_place():
    class Twice(ClearsRewardsOnReading, IgnoresSingleActions):
        pass

    report = check_protocol(Twice(), **LIMITS)
    first, second = report.breaches
    assert (first.rule, first.behavior, first.step) == ("unrepeatable", "Relay", 1)
    assert first.count > 10
    assert (second.rule, second.behavior, second.count) == ("single-action", None, 1)
    assert str(report).startswith("2 breaches of the protocol")


def test_the_report_says_what_it_could_not_check():
    assert "takes no seed" in check_protocol(LikeUnity(), **LIMITS).notes[-1]
    assert "stopped early" in check_protocol(Crashes(), **LIMITS).notes[0]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"env": gymnasium.Env()}, "FromGymnasium"),
        ({"env": Relay}, "must be an object"),
        ({"episodes": -1}, "episodes must be at least 0"),
        ({"max_steps": 1.5}, "max_steps must be an integer"),
        ({"episode": 3}, "Did you mean 'episodes'"),
    ],
)
def test_bad_arguments_are_refused_before_any_play(arguments, words):
    env = Relay()
    with pytest.raises(SimpleRLError, match=words):
        check_protocol(**{"env": env, **arguments})
    assert env.next_id == 0
