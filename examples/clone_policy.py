"""Record the expert, clone a policy from the dataset with NumPy alone, and score the clone.

It needs the `minari` extra. The dataset goes into a temporary folder.
"""

import os
import tempfile

import minari
import numpy as np

from simple_rl_envs import evaluate
from simple_rl_envs.cli import main as simple_rl

ENV_ID = "SimpleRL/Hybrid-v0"
DATASET_ID = "examples/hybrid-v0"


def clone(dataset):
    """Fit one linear map to the continuous actions, and one to each branch's chosen option."""
    episodes = list(dataset.iterate_episodes())
    # The last observation of an episode is terminal: no action was taken from it.
    observations = np.concatenate([episode.observations[:-1] for episode in episodes])
    continuous = np.concatenate([episode.actions["continuous"] for episode in episodes])
    discrete = np.concatenate([episode.actions["discrete"] for episode in episodes])
    inputs = np.column_stack([observations, np.ones(len(observations))])

    def fit(targets):
        return np.linalg.lstsq(inputs, targets, rcond=None)[0]

    sizes = dataset.action_space["discrete"].nvec
    moves = fit(continuous)
    scores = [fit(np.eye(size)[chosen]) for size, chosen in zip(sizes, discrete.T, strict=True)]

    def policy(observation):
        features = np.concatenate([observation, [1.0]])
        return {
            "continuous": features @ moves,
            "discrete": [np.argmax(features @ branch) for branch in scores],
        }

    return policy


def record_and_clone(teacher="expert", seed=0):
    """The score of a clone of the teacher, on episodes other than those recorded."""
    command = (
        f"record {ENV_ID} --policy {teacher} --episodes 20 --seed {seed} --output {DATASET_ID}"
    )
    if simple_rl(command.split()):
        raise SystemExit("Recording failed.")
    return evaluate(clone(minari.load_dataset(DATASET_ID)), ENV_ID, seed=seed + 1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MINARI_DATASETS_PATH"] = folder
        score = record_and_clone()
    print(score)
    raise SystemExit(not score.solved)
