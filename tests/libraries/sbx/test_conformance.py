"""Every recorder gives the same rule for the same algorithm: Stable-Baselines3's, and SBX's."""

import pytest
import sbx
import stable_baselines3
from stable_baselines3.common.vec_env import DummyVecEnv

from simple_rl_envs.checks import check_trainer
from support.flax_trainers import about

ALGORITHMS = {
    "PPO": ("discrete", {"n_steps": 32, "n_epochs": 4, "ent_coef": 0.01, "learning_rate": 3e-3}),
    "SAC": ("continuous", {"ent_coef": 0.2, "tau": 0.02}),
}


def rule_of(library, name):
    actions, options = ALGORITHMS[name]

    def train(task):
        envs = DummyVecEnv([task.make_env] * 4)
        shared = {"batch_size": 64, "policy_kwargs": {"net_arch": [16]}, "seed": task.seed}
        model = getattr(library, name)("MlpPolicy", envs, gamma=task.gamma, **shared, **options)
        model.learn(task.steps)
        return lambda observation: model.predict(observation, deterministic=True)[0]

    report = check_trainer(train, actions=actions, methods=["trace"])
    assert report.trace.status == "passed", str(report)
    return report.trace.rule


@pytest.mark.parametrize("name", ALGORITHMS)
def test_pytorch_and_jax_give_the_same_rule(name):
    in_pytorch = rule_of(stable_baselines3, name)
    assert {"gamma", "learning_rate", "policy_coef", "value_coef"} <= in_pytorch.keys()
    # SBX takes the logarithm of tanh's slope in a closed form, which needs no epsilon.
    differences = {"squash_epsilon": 0.0} if name == "SAC" else {}
    assert rule_of(sbx, name) == about(in_pytorch | differences)
