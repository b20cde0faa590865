"""No sound variation is accused, and all but a few are explained."""

import numpy as np
import pytest
import torch

from simple_rl_envs.checks import check_trainer
from support.trainers.common import floats
from support.trainers.tracing import traced

EXACT = """
    ppo:
    ppo: normalise-advantages clip-values clip-gradients entropy-bonus shared-trunk layer-norm
    ppo: huber accumulate scale-rewards
    ppo: a2c own-log-softmax frame-stack dropout
    ppo: v-trace sign-rewards
    ppo: next-step-autoreset dummy-masked bonus-reward
    ppo: normalise-observations
    ppo: rescale-observations
    ppo: own-value-at-limit
    ppo: truncated-step-dropped
    ppo masks:
    ppo images: shared-trunk
    ppo continuous: normalise-advantages entropy-bonus
    ppo continuous: padded
    reinforce:
    reinforce: baseline normalise-returns evaluates
    reinforce: lstm baseline
    dqn: double huber prioritised little-exploration
    dqn: dueling 3-step small-buffer
    dqn: c51 dueling
    dqn: quantiles
    dqn: normalise-observations target-not-detached
    dqn: own-descent
    dqn: padded
    dqn: normalise-observations standardise-batches
    dqn images:
    discrete_sac:
    sac: layer-norm
    sac: td3 batch-norm
    sac: 3-step
    sac: td3 previous-action
    sac: td3 wide-bounds
    recurrent:
    hybrid:
    ppo: dual-clip kl-penalty ratio-by-division maximise
    dqn: rows=8 tau=1 period=40
    reinforce: episodes=6 normalise-returns
    ppo: normalise-rewards normalise-observations normalise-advantages
    ppo: clip-rewards
    dqn: normalise-rewards
    sac: own-gaussian
    ppo continuous: own-gaussian
    dqn: clip-observations
    dqn: truncated-dropped
    ppo: batches=64 normalise-rollouts
    sac: td3 long-warm-up learns-while-warming evaluates
    ppo: standardise-rewards normalise-advantages
    ppo: annealed-clip clip-values
    episodic: standardise-rewards
    sac: scaled-entropy
    ppo: acting-copy epochs=40
"""
UNREADABLE = """
    ppo: own-reward
    ppo: frame-skip
    ppo continuous: frame-skip
    dqn: frame-skip
    ppo: gains-only
    dqn: prior
    reinforce: whole-return
    reinforce: discounted
"""


def lines(text):
    """Each line on a seed of its own."""
    cases = [(line.strip(), seed) for seed, line in enumerate(text.strip().splitlines())]
    return pytest.mark.parametrize(("line", "seed"), cases)


@lines(EXACT)
def test_the_rule_is_read_exactly(line, seed):
    report = traced(line, seed)
    assert (report.trace.status, report.faults) == ("passed", []), report
    assert report.trace.gamma == pytest.approx(0.9, abs=1e-3)


@lines(UNREADABLE)
def test_what_cannot_be_read_is_no_fault(line, seed):
    report = traced(line, seed)
    assert report.faults == [], report


@pytest.mark.parametrize(
    ("line", "method", "gae_lambda", "n_steps", "reward_scale"),
    [
        ("ppo: scale-rewards", "GAE", 0.95, None, 0.1),
        ("dqn: 3-step", "3-step returns", None, 3, 1),
        ("dqn: long-warm-up", "1-step returns", None, 1, 1),
        ("dqn: c51", "1-step returns", None, 1, 1),
        ("reinforce:", "Monte-Carlo returns", None, None, None),
    ],
)
def test_the_hyperparameters_are_measured(line, method, gae_lambda, n_steps, reward_scale):
    trace = traced(line).trace
    measured = (trace.method, trace.gae_lambda, trace.n_steps, trace.reward_scale)
    assert measured == (method, gae_lambda, n_steps, reward_scale)
    assert ("cannot bootstrap" in "".join(trace.notes)) == line.startswith("reinforce")


@pytest.mark.parametrize("line", ["dqn: double target-unused", "dqn: double", "dqn: c51", "ppo:"])
def test_next_values_from_the_critic_itself_get_a_note(line):
    trace = traced(line).trace
    assert trace.status == "passed"
    assert ("target network, it is not used" in "".join(trace.notes)) == ("unused" in line)


def in_lockstep(task):
    """REINFORCE on two copies at once. The row of one that has ended holds zeros."""
    torch.manual_seed(task.seed)
    envs = [task.make_env() for _ in range(2)]
    actor = torch.nn.Linear(envs[0].observation_space.shape[0], 2)
    optimizer = torch.optim.Adam(actor.parameters())
    for _ in range(task.steps // 12):
        seen, credit, loss = np.array([env.reset()[0] for env in envs]), 0.0, 0.0
        while seen.any():
            choice = torch.distributions.Categorical(logits=actor(floats(seen.copy())))
            actions, rewards = choice.sample(), torch.zeros(2)
            for row in np.flatnonzero(seen.any(axis=1)):
                following, rewards[row], *ends, _ = envs[row].step(actions[row].item())
                seen[row] = 0 if any(ends) else following
            credit = task.gamma * credit + choice.log_prob(actions)
            loss = loss - (rewards * credit).sum()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()


@pytest.mark.parametrize("seed", range(3))
def test_padding_is_not_taken_for_a_rescaled_observation(seed):
    report = check_trainer(in_lockstep, methods=["trace"], seed=seed)
    assert report.passed, report
    assert "as the environment gave them" in [line.found for line in report.trace.lines]
