"""Train TorchRL's PPO on Masked, from a vector environment and with masks in its distribution."""

import gymnasium as gym
import torch
from gymnasium.vector import AutoresetMode
from tensordict.nn import TensorDictModule
from torchrl.envs import DTypeCastTransform, GymWrapper
from torchrl.modules import MLP, MaskedCategorical, ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

import simple_rl_envs

ENV_ID = "SimpleRL/Masked-v0"


def solve(seed=0, updates=30):
    # TorchRL refuses Gymnasium's default mode, in which the step after an end is a dummy.
    vector = gym.make_vec(ENV_ID, num_envs=32, autoreset_mode=AutoresetMode.SAME_STEP)
    env = GymWrapper(vector, categorical_action_encoding=True).append_transform(
        DTypeCastTransform(torch.int8, torch.bool, in_keys=["action_mask"])
    )
    env.set_seed(seed)
    torch.manual_seed(seed)

    scores = MLP(1, int(vector.single_action_space.n), num_cells=[32])
    actor = ProbabilisticActor(
        TensorDictModule(scores, ["observation"], ["logits"]),
        in_keys={"logits": "logits", "mask": "action_mask"},
        distribution_class=MaskedCategorical,
        default_interaction_type="random",
        return_log_prob=True,
    )
    critic = ValueOperator(MLP(1, 1, num_cells=[32]), ["observation"])
    advantages = GAE(gamma=0.9, lmbda=0.9, value_network=critic)
    objective = ClipPPOLoss(actor, critic)
    optimizer = torch.optim.Adam(objective.parameters(), lr=5e-3)

    for _ in range(updates):
        with torch.no_grad():
            batch = advantages(env.rollout(10, actor, break_when_any_done=False))
        for _ in range(4):
            losses = objective(batch)
            optimizer.zero_grad()
            (losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]).backward()
            optimizer.step()

    def policy(observation, action_mask):
        forbidden = torch.as_tensor(action_mask == 0)
        return scores(torch.as_tensor(observation)).masked_fill(forbidden, -torch.inf).argmax()

    return simple_rl_envs.evaluate(policy, ENV_ID)


if __name__ == "__main__":
    print(solve())
