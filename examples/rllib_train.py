"""Train RLlib's PPO with remote environment runners: on Hybrid's Dict actions, and on Group.

python examples/rllib_train.py
"""

import gymnasium as gym
import pettingzoo
import torch
from local_ray import local_ray  # Before Ray.
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig
from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv
from ray.rllib.utils.numpy import convert_to_numpy
from ray.rllib.utils.spaces import space_utils
from ray.tune.registry import register_env

import simple_rl_envs

# With RLlib's own first weights a policy starts out with opinions, and on Hybrid it often keeps a
# wrong one.
NETWORK = DefaultModelConfig(
    fcnet_hiddens=[32],
    fcnet_kernel_initializer="orthogonal_",
    fcnet_bias_initializer="zeros_",
    vf_share_layers=False,
)


def ppo(make_env, seed, runners=2):
    """A small PPO with a high learning rate. `make_env` is called in each runner."""
    register_env("simple_rl", lambda config: make_env())
    return (
        PPOConfig()
        .environment("simple_rl")
        .env_runners(num_env_runners=runners, num_envs_per_env_runner=4)
        .training(train_batch_size_per_learner=512, minibatch_size=512, num_epochs=4, lr=3e-3)
        .training(lambda_=0.95, clip_param=0.2, entropy_coeff=0.02, use_kl_loss=False)
        .rl_module(model_config=NETWORK)
        .debugging(seed=seed, log_sys_usage=False)
    )


def train(config, steps):
    """Train for so many environment steps, and return the one policy's network."""
    algorithm = config.build_algo()
    try:
        while algorithm.train()["env_runners"]["num_env_steps_sampled_lifetime"] < steps:
            pass
        (name,) = config.policies
        return algorithm.get_module(name)
    finally:
        algorithm.stop()


def as_policy(module, sample=False):
    """The network's likeliest action, or a random one, scaled as RLlib's runners scale it."""
    space = space_utils.get_base_struct_from_space(module.action_space)

    def policy(observation):
        outputs = module.forward_inference({Columns.OBS: torch.as_tensor(observation)[None]})
        scores = outputs[Columns.ACTION_DIST_INPUTS].detach()
        choices = module.get_inference_action_dist_cls().from_logits(scores)
        batch = (choices if sample else choices.to_deterministic()).sample()
        (action,) = space_utils.unbatch(convert_to_numpy(batch))
        return space_utils.unsquash_action(action, space)

    return policy


def solve_hybrid(seed=0, steps=10240):
    # The prefix makes each runner import the package, which registers the id there.
    config = ppo(lambda: gym.make("simple_rl_envs:SimpleRL/Hybrid-v0"), seed)
    # With two goals and two moves, even an untrained network's likeliest actions are often right.
    policy = as_policy(train(config, steps), sample=True)
    return simple_rl_envs.evaluate(policy, "SimpleRL/Hybrid-v0")


def solve_group(seed=0, steps=6144):
    def make_env():
        import simple_rl_envs  # noqa: F401  (PettingZoo's ids take no such prefix.)

        return ParallelPettingZooEnv(pettingzoo.make("parallel", "SimpleRL/Group-v0"))

    config = ppo(make_env, seed).multi_agent(
        policies={"shared"}, policy_mapping_fn=lambda *_, **__: "shared"
    )
    act = as_policy(train(config, steps), sample=True)
    return simple_rl_envs.evaluate(
        lambda observations: {agent: act(own) for agent, own in observations.items()},
        "SimpleRL/Group-v0",
    )


if __name__ == "__main__":
    torch.set_num_threads(1)
    with local_ray():
        print("Hybrid", solve_hybrid())
        print("Group", solve_group())
