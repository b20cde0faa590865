"""The bugs of the study, each a one-line edit of a real trainer or its data path."""

from __future__ import annotations

from typing import Any

import gymnasium as gym
from sb3_contrib import MaskablePPO
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3
from stable_baselines3.common.buffers import NStepReplayBuffer, ReplayBuffer, RolloutBuffer
from stable_baselines3.common.distributions import (
    DiagGaussianDistribution,
    MultiCategoricalDistribution,
)
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.preprocessing import preprocess_obs
from stable_baselines3.common.vec_env import DummyVecEnv

from examples import torch_ppo

from .cases import CONTINUOUS, EXAMPLE, HYBRID, Case, Setup
from .edits import Edit
from .trainers import SB3, SB3Policy


class NextStepAutoreset(gym.Wrapper):
    """Shows a trainer what Gymnasium's vector environments do: a dummy step after each end."""

    _final: Any = None

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        return self.env.reset(**options) if self._final is None else (self._final, {})

    def step(self, action: Any) -> tuple[Any, ...]:
        if self._final is not None:
            self._final = None
            return self.env.reset()[0], 0.0, False, False, {}
        observation, _, terminated, truncated, _ = result = self.env.step(action)
        self._final = observation if terminated or truncated else None
        return result


_GAE = RolloutBuffer.compute_returns_and_advantage
_ROLLOUTS = OnPolicyAlgorithm.collect_rollouts
_RECURRENT = Setup("RecurrentPPO", features=("memory",))
_SAC, _TD3 = Setup("SAC", CONTINUOUS), Setup("TD3", CONTINUOUS)
_GROUPS = Setup(EXAMPLE, features=("groups",))

_HALF_GAMMA = Edit(SB3.__call__, '"gamma": task.gamma', '"gamma": task.gamma / 2')

_BUGS: dict[str, list[tuple[Setup, str, Edit]]] = {
    "step-after-end": [
        (
            Setup("PPO"),
            "only a terminated episode is reset",
            Edit(DummyVecEnv.step_wait, "= terminated or truncated", "= terminated"),
        ),
    ],
    "no-learning": [
        (Setup("PPO"), "the loss has the wrong sign", Edit(PPO.train, "= -th.min(", "= th.min(")),
        (
            Setup("A2C"),
            "the log-probability is detached",
            Edit(A2C.train, "(advantages * log_prob)", "(advantages * log_prob.detach())"),
        ),
        (
            Setup("DQN"),
            "the optimizer never steps",
            Edit(DQN.train, "self.policy.optimizer.step()", "pass"),
        ),
    ],
    "observation-ignored": [
        (
            Setup("PPO"),
            "the next observation is stored",
            Edit(_ROLLOUTS, "self._last_obs,  # type: ignore[arg-type]", "new_obs,"),
        ),
        (
            Setup("A2C"),
            "the observation is never advanced",
            Edit(_ROLLOUTS, "self._last_obs = new_obs", "pass"),
        ),
        (
            Setup("DQN"),
            "observations come from another copy's rows",
            Edit(
                ReplayBuffer._get_samples,
                "self.observations[batch_inds, env_indices, :]",
                "self.observations[batch_inds, env_indices - 1, :]",
            ),
        ),
    ],
    "action-part-untrained": [
        (
            Setup("PPO", CONTINUOUS),
            "only the first dimension's log-probability counts",
            Edit(
                DiagGaussianDistribution.log_prob,
                "sum_independent_dims(log_prob)",
                "log_prob[:, 0]",
            ),
        ),
        (
            Setup("A2C", features=("branches",)),
            "only the first branch's log-probability counts",
            Edit(MultiCategoricalDistribution.log_prob, ".sum(dim=1)", "[:, 0]"),
        ),
        (
            Setup(EXAMPLE, HYBRID),
            "the continuous half is left out of the log-probability",
            Edit(
                torch_ppo.Network.log_prob, "total + Categorical", "total * (i > 0) + Categorical"
            ),
        ),
    ],
    "action-scaling": [
        (
            Setup("PPO", CONTINUOUS),
            "predict clips to [-1, 1]",
            Edit(BasePolicy.predict, "self.action_space.low, self.action_space.high", "-1, 1"),
        ),
        (
            _SAC,
            "the buffer holds unscaled actions",
            Edit(
                OffPolicyAlgorithm._sample_action,
                "buffer_action = scaled_action",
                "buffer_action = unscaled_action",
            ),
        ),
        (
            Setup(EXAMPLE, CONTINUOUS),
            "actions are not stretched to the bounds",
            Edit(
                torch_ppo.Actions.to_env,
                "self.low + (continuous.clip(-1, 1) + 1) / 2 * (self.high - self.low)",
                "continuous.clip(-1, 1)",
            ),
        ),
    ],
    "no-delayed-credit": [
        (
            Setup("A2C"),
            "the advantage is the reward less the value",
            Edit(
                _GAE,
                "self.advantages[step] = last_gae_lam",
                "self.advantages[step] = self.rewards[step] - self.values[step]",
            ),
        ),
        (
            Setup("DQN"),
            "the target network is never updated",
            Edit(
                DQN._on_step,
                "polyak_update(self.q_net.parameters(), self.q_net_target.parameters(), self.tau)",
                "pass",
            ),
        ),
        (
            _TD3,
            "the done mask is inverted",
            Edit(TD3.train, "(1 - replay_data.dones)", "replay_data.dones"),
        ),
    ],
    "critic-untrained": [
        (
            Setup("PPO"),
            "the value loss is left out",
            Edit(PPO.train, " + self.vf_coef * value_loss", ""),
        ),
    ],
    "gradients-wrong": [
        (
            Setup(EXAMPLE),
            "the critic is in no optimizer",
            Edit(torch_ppo.train, "network.parameters()", "network.actor.parameters()"),
        ),
    ],
    "over-discounting": [
        (Setup("PPO"), "gamma is halved", _HALF_GAMMA),
        (Setup("DQN"), "gamma is halved", _HALF_GAMMA),
    ],
    "no-discounting": [
        (
            Setup("PPO"),
            "gamma is left at its default of 0.99",
            Edit(SB3.__call__, '"gamma": task.gamma, ', ""),
        ),
        (
            Setup("DQN, 3-step"),
            "the 3-step target discounts once",
            Edit(DQN.train, "* discounts *", "* self.gamma *"),
        ),
        (
            Setup(EXAMPLE, gamma=0.99),
            "gamma is missing from the advantages",
            Edit(torch_ppo.update, "rollout, gamma))", "rollout, 1.0))"),
        ),
    ],
    "bootstrap-past-terminal": [
        (
            Setup("PPO"),
            "advantages run on into the next episode",
            Edit(_GAE, "1.0 - self.episode_starts[step + 1]", "1.0"),
        ),
        (
            Setup("DQN"),
            "the target has no done mask",
            Edit(DQN.train, "(1 - replay_data.dones) * ", ""),
        ),
        (_SAC, "the target has no done mask", Edit(SAC.train, "(1 - replay_data.dones) * ", "")),
    ],
    "truncation-as-terminal": [
        (
            Setup("PPO"),
            "nothing is bootstrapped at a time limit",
            Edit(_ROLLOUTS, "rewards[idx] += self.gamma * terminal_value", "pass"),
        ),
        (
            Setup("DQN, 3-step"),
            "timeouts count as done",
            Edit(
                NStepReplayBuffer._get_samples, "next_dones * (1.0 - next_timeouts)", "next_dones"
            ),
        ),
        (
            Setup(EXAMPLE, HYBRID),
            "any end masks the next value",
            Edit(torch_ppo.estimate_advantages, '~rollout["terminated"]', '~rollout["ended"]'),
        ),
    ],
    "bootstrap-from-reset": [
        (
            Setup("A2C", CONTINUOUS),
            "the new episode's observation is valued",
            Edit(
                _ROLLOUTS,
                'obs_to_tensor(infos[idx]["terminal_observation"])',
                "obs_to_tensor(new_obs[idx])",
            ),
        ),
        (
            Setup("DQN"),
            "the terminal observation is not stored",
            Edit(
                OffPolicyAlgorithm._store_transition,
                'next_obs[i] = infos[i]["terminal_observation"]',
                "pass",
            ),
        ),
    ],
    "autoreset-step-stored": [
        (
            Setup(EXAMPLE),
            "the dummy step is not masked",
            Edit(torch_ppo.update, 'rollout["real"]', 'torch.ones_like(rollout["real"])'),
        ),
        (
            Setup("DQN"),
            "the dummy step enters the buffer",
            Edit(
                SB3.__call__,
                "task.make_env(flatten_hybrid=flat)",
                "Late(task.make_env())",
                {"Late": NextStepAutoreset},
            ),
        ),
    ],
    "mask-ignored": [
        (
            Setup("MaskablePPO", features=("masks",)),
            "predict gets no mask",
            Edit(SB3Policy.__call__, '["action_masks"] = action_mask', '["action_masks"] = None'),
        ),
        (
            Setup("MaskablePPO", features=("masks",)),
            "training uses no mask",
            Edit(SB3.__call__, ".learn(task.steps)", ".learn(task.steps, use_masking=False)"),
        ),
    ],
    "memory-leak": [
        (
            _RECURRENT,
            "the LSTM's state survives reset",
            Edit(SB3Policy.reset, "self.state = None", "pass"),
        ),
        (
            Setup(EXAMPLE, features=("memory",)),
            "the history survives reset",
            Edit(torch_ppo.Policy.reset, "self.history = None", "pass"),
        ),
    ],
    "memory-unused": [
        (
            _RECURRENT,
            "predict's state is dropped",
            Edit(SB3Policy.__call__, "action, self.state =", "action, _ ="),
        ),
        (
            _RECURRENT,
            "the LSTM is trained on single steps",
            Edit(
                RecurrentActorCriticPolicy._process_sequence,
                "lstm_output += [hidden]",
                "lstm_output += [hidden]; lstm_states = [s.detach() for s in lstm_states]",
            ),
        ),
        (
            Setup(EXAMPLE, features=("memory",)),
            "training clears the history at every step",
            Edit(torch_ppo.rollouts, "features * ~ended[:, None]", "features * 0"),
        ),
    ],
    "image-unused": [
        (
            Setup("PPO", features=("images",)),
            "scaled pixels are cast to integers",
            Edit(preprocess_obs, "obs.float() / 255.0", "(obs / 255).byte().float()"),
        ),
        (
            Setup(EXAMPLE, features=("images",)),
            "the policy reshapes where training transposes",
            Edit(
                torch_ppo.Policy.__call__,
                "self.act([observation], masks)",
                "self.act([observation.T.reshape(observation.shape)], masks)",
            ),
        ),
    ],
    "agents-mixed": [
        (
            _GROUPS,
            "actions reach the agents in reverse order",
            Edit(
                torch_ppo.AgentsAsRows.step,
                "enumerate(self.names)",
                "enumerate(reversed(self.names))",
            ),
        ),
        (
            _GROUPS,
            "the policy gives every agent the first row",
            Edit(torch_ppo.Policy.__call__, "row_of(batch, i)", "row_of(batch, 0)"),
        ),
    ],
    "group-reward-ignored": [
        (
            _GROUPS,
            "the group's reward stays in the info",
            Edit(
                torch_ppo.train, "hold_finished=True", 'hold_finished=True, group_reward="separate"'
            ),
        ),
        (
            _GROUPS,
            "an agent's trajectory ends when it leaves",
            Edit(
                torch_ppo.AgentsAsRows.step,
                "*columns, _ = self.env.step(by_name)",
                "*columns, infos = self.env.step(by_name)\n"
                "    columns[2] = {name: not infos[name]['acting'] for name in infos}",
            ),
        ),
    ],
    # These only slow learning down. They leave the best policy as it is, so no probe sees them.
    "loss-broadcast": [
        (
            Setup("A2C"),
            "advantages are (N, 1) against (N,)",
            Edit(A2C.train, "(advantages * log_prob)", "(advantages[:, None] * log_prob)"),
        ),
    ],
    "rollout-end-wrong": [
        (
            Setup("PPO"),
            "a rollout's last value is one step old",
            Edit(_GAE, "next_values = last_values", "next_values = self.values[step]"),
        ),
    ],
    "log-prob-mismatch": [
        (
            Setup("PPO", CONTINUOUS),
            "the clipped action is used in the log-probability",
            Edit(
                _ROLLOUTS,
                "new_obs, rewards, dones, infos = env.step(clipped_actions)",
                "new_obs, rewards, dones, infos = env.step(actions := clipped_actions)",
            ),
        ),
        (
            Setup("MaskablePPO", features=("masks",)),
            "the mask is left out of the loss",
            Edit(MaskablePPO.train, "rollout_data.action_masks", "None"),
        ),
    ],
}

FAULTY = [Case(setup, bug, fault, edit) for fault in _BUGS for setup, bug, edit in _BUGS[fault]]

_NO_STEPS = Edit(SB3.__call__, ".learn(task.steps)", "")
_AT_RANDOM = Edit(
    SB3.__call__,
    "**options).learn(task.steps)",
    "**options)\n    return lambda _: envs.action_space.sample()",
)
_UNSEEDED = Edit(SB3.__call__, "**options).learn(task.steps)", '**options | {"seed": None})')

UNTRAINED = [
    Case(setup, how, "no-learning", edit)
    for how, edit, setups in (
        ("untrained", _NO_STEPS, [Setup("PPO"), Setup("PPO", HYBRID), Setup("DQN"), _SAC]),
        ("untrained, ignoring task.seed", _UNSEEDED, [Setup("PPO"), Setup("PPO", CONTINUOUS)]),
        ("acts at random", _AT_RANDOM, [Setup("PPO"), Setup("PPO", CONTINUOUS)]),
    )
    for setup in setups
]
