"""ML-Agents' own trainers, learning through `ToMLAgents`."""

import pytest
from mlagents.trainers.stats import StatsReporter, StatsWriter
from mlagents.trainers.torch_entities.attention import ResidualSelfAttention
from mlagents.trainers.torch_entities.conditioning import ConditionalEncoder
from mlagents.trainers.torch_entities.encoders import SimpleVisualEncoder
from mlagents_train import PPO, RUNS, SELF_PLAY, Policy, TeamPolicy, changed, solve, train

import simple_rl_envs


@pytest.mark.parametrize("run", RUNS)
def test_each_run_of_the_example_solves_its_task(run):
    score = solve(*RUNS[run])
    assert score.solved, score


@pytest.mark.parametrize(
    ("env_id", "options", "encoder", "steps"),
    [
        ("Visual-v0", {"image_size": (20, 24), "channels": 1}, SimpleVisualEncoder, 14000),
        ("Entities-v0", {}, ResidualSelfAttention, 8000),
        ("GoalDiscrete-v0", {"num_vector": 2, "goal_indices": [0]}, ConditionalEncoder, 8000),
    ],
    ids=["visual", "variable-length", "goal-signal"],
)
def test_each_kind_of_observation_reaches_its_own_encoder_and_is_learned_from(
    env_id, options, encoder, steps
):
    env = simple_rl_envs.make(env_id, num_envs=8, seed=0, **options)
    (trainer,) = train(env, changed(PPO, max_steps=steps)).values()
    assert any(isinstance(module, encoder) for module in trainer.policy.actor.modules())
    score = simple_rl_envs.evaluate(Policy(trainer, sample=True), env_id, **options)
    assert score.solved, score


def test_several_discrete_branches_are_learned_without_masks_from_the_task():
    # One step long, so that there is no gain in walking both branches quickly to any wall at all.
    score = solve("GoalDiscrete-v0", PPO, action_sizes=(0, 2), step_size=1.0)
    assert score.solved, score


def test_unequal_teams_each_train_a_model_in_self_play():
    options = {"team_sizes": (1, 2)}
    names = ["One?team=0", "Two?team=1"]
    env = simple_rl_envs.make("Versus-v0", brain_names=names, num_envs=8, seed=0, **options)
    trainers = train(env, changed(SELF_PLAY, trainer_type="poca"))
    one, two = (TeamPolicy(trainers[name], sample=True) for name in ("One", "Two"))

    def policy(observations, action_mask):
        return (one if len(observations) == 1 else two)(observations, action_mask)

    score = simple_rl_envs.evaluate(policy, "Versus-v0", **options)
    assert score.solved, score


class EpisodeLengths(StatsWriter):
    """The length of every episode whose end reaches a trainer."""

    def __init__(self):
        self.seen = []

    def on_add_stat(self, category, key, value, aggregation):
        if key == "Environment/Episode Length":
            self.seen.append(value + 1)  # ML-Agents leaves the last step out.

    def write_stats(self, category, values, step):
        pass


@pytest.fixture
def lengths(monkeypatch):
    writer = EpisodeLengths()
    monkeypatch.setattr(StatsReporter, "writers", [writer])
    return writer.seen


@pytest.mark.parametrize("env_id", ["GoalDiscrete-v0", "Group-v0", "Sacrifice-v0", "Staggered-v0"])
def test_the_trainer_sees_every_episode_end(env_id, lengths):
    env = simple_rl_envs.make(env_id, num_envs=2, max_steps=12, seed=0)
    train(env, changed(PPO, trainer_type="poca", max_steps=400))
    (returns,) = env.final_rewards.values()
    assert len(lengths) == len(returns) > 20


def test_the_trainer_sees_episodes_that_are_interrupted(lengths):
    env = simple_rl_envs.make("GoalDiscrete-v0", max_steps=4, seed=0)  # The walls are 5 steps away.
    train(env, changed(PPO, max_steps=100))
    assert lengths == [4] * len(env.final_rewards["Simple"])
    assert len(lengths) >= 25
