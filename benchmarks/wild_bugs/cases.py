"""The 20 reports in the order found, with the labels that they were given before any check ran."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Bug:
    """A reported bug. `trainer` has it and `mended` does not; both are `MODULE.CLASS` here."""

    report: str
    """The report's address after `https://github.com/`."""
    trainer: str
    mended: str
    summary: str
    right_names: tuple[str, ...] = ()
    """The fault ids that would describe it. Empty if none does."""

    @property
    def link(self) -> str:
        _, repository, _, number = self.report.split("/")
        return f"[{repository} {number}](https://github.com/{self.report})"


BUGS = (
    Bug(
        "kscalelabs/ksim/pull/376",
        "on_policy.ObjectiveNegatedTwice",
        "on_policy.PPO",
        "PPO's objective is negated twice, so it is minimized.",
        ("no-learning",),
    ),
    Bug(
        "facebookresearch/rlmeta/pull/13",
        "dqn.OnlineBootstrap",
        "dqn.DQN",
        "DQN bootstraps from the online network.",
        ("target-network-broken",),
    ),
    Bug(
        "pytorch/rl/pull/1737",
        "dqn.NotDouble",
        "dqn.DoubleDQN",
        "What is called double DQN lets the target network choose the next action.",
    ),
    Bug(
        "facebookresearch/rlmeta/pull/64",
        "dqn.EpisodeTailDropped",
        "dqn.NStepDQN",
        "With n-step returns, no transition starts in an episode's last n - 1 steps.",
    ),
    Bug(
        "chandar-lab/RLHive/pull/212",
        "dqn.ArgmaxAtCurrentState",
        "dqn.DoubleDQN",
        "Double DQN chooses the next action at the current state.",
        ("critic-target-wrong",),
    ),
    Bug(
        "mlaux1/rl-blox/pull/108",
        "dqn.GammaNotPassed",
        "dqn.DQN",
        "Gamma is not passed to the loss, which uses its default of 0.99.",
        ("no-discounting",),
    ),
    Bug(
        "PacktPublishing/Tensorflow-2-Reinforcement-Learning-Cookbook/pull/38",
        "dqn.UntakenFromTarget",
        "dqn.AllActionsDQN",
        "Actions that were not taken are trained towards the target network's values.",
        ("critic-target-wrong",),
    ),
    Bug(
        "osigaud/bbrl/issues/7",
        "dqn.UnwrittenRowsSampled",
        "dqn.BlockDQN",
        "The buffer counts as full one insertion early, so unwritten rows are sampled.",
    ),
    Bug(
        "hsvgbkhgbv/SQDDPG/pull/4",
        "dqn.BufferEmptied",
        "dqn.DQN",
        "A full buffer drops everything, not just its oldest transition.",
    ),
    Bug(
        "JuliaReinforcementLearning/ReinforcementLearningZoo.jl/pull/10",
        "on_policy.RolloutNotFlushed",
        "on_policy.A2C",
        "A2C keeps its rollout after an update, and learns from it again at every step.",
    ),
    Bug(
        "michaelnny/deep_rl_zoo/issues/5",
        "on_policy.ReturnsRecomputed",
        "on_policy.PPO",
        "PPO's returns and advantages are computed anew as the critic changes.",
    ),
    Bug(
        "MorvanZhou/Reinforcement-learning-with-tensorflow/issues/11",
        "dqn.TargetFedCurrentState",
        "dqn.DQN",
        "DQN's target network is fed the current state.",
        ("critic-target-wrong", "no-delayed-credit"),
    ),
    Bug(
        "AI4Finance-Foundation/ElegantRL/issues/25",
        "continuous.PriorityFromOneCritic",
        "continuous.PrioritizedSAC",
        "Replay priorities come from `min(q1, q1)`.",
    ),
    Bug(
        "siddhanthaldar/ROT/issues/2",
        "continuous.NextActionFromCurrentState",
        "continuous.TD3",
        "The actor chooses the target's next action at the current state.",
        ("critic-target-wrong",),
    ),
    Bug(
        "liyc-ai/RL-pytorch/pull/9",
        "continuous.NoTargetSmoothing",
        "continuous.TD3",
        "TD3 adds no noise to the target's action.",
    ),
    Bug(
        "seungeunrho/minimalRL/issues/40",
        "continuous.NextValueAtCurrentState",
        "continuous.SAC",
        "SAC's target values the next action at the current state.",
        ("critic-target-wrong", "no-delayed-credit"),
    ),
    Bug(
        "adaptive-intelligent-robotics/QDax/pull/78",
        "continuous.CriticLossQuartered",
        "continuous.TD3",
        "TD3's critic loss is a quarter of what it should be.",
    ),
    Bug(
        "Toni-SM/skrl/pull/147",
        "continuous.BatchReused",
        "continuous.TD3",
        "One batch serves all the gradient steps of an update.",
    ),
    Bug(
        "ray-project/ray/pull/4108",
        "continuous.TwinNotOptimized",
        "continuous.TD3",
        "TD3's loss takes the first critic twice, so the second never learns.",
        ("critic-untrained",),
    ),
    Bug(
        "MorvanZhou/Reinforcement-learning-with-tensorflow/issues/126",
        "continuous.ActionGradientLost",
        "continuous.DDPG",
        "The critic's gradient never reaches DDPG's actor, which gets ones instead.",
        ("no-learning", "gradients-wrong"),
    ),
)

HEALTHY = tuple(dict.fromkeys(bug.mended for bug in BUGS))
