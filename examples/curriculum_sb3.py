"""Stable-Baselines3's PPO learns a long walk by way of short ones.

Each lesson shortens the step, so that the wall is further away, and begins once the agents do well
in the last.
"""

from stable_baselines3 import PPO

import simple_rl_envs
from simple_rl_envs import Curriculum
from simple_rl_envs.wrappers.sb3 import ToVecEnv

ENV_ID = "SimpleRL/GoalDiscrete-v0"
FINAL_STEP_SIZE = 0.05


def mastered(threshold):
    return {"measure": "reward", "threshold": threshold, "min_lesson_length": 50}


LESSONS = {
    "step_size": {
        "curriculum": [
            {"name": "near", "value": 0.5, "completion_criteria": mastered(0.9)},
            {
                "name": "varied",
                "value": {
                    "sampler_type": "uniform",
                    "sampler_parameters": {"min_value": 0.1, "max_value": 0.25},
                },
                "completion_criteria": mastered(0.9),
            },
            {"name": "far", "value": FINAL_STEP_SIZE},
        ]
    }
}


def train(seed=0, steps=8192, learning_rate=5e-3):
    """The curriculum after training, and the policy's score in the last lesson."""
    curriculum = Curriculum(LESSONS)
    env = curriculum.wrap(ToVecEnv(simple_rl_envs.make(ENV_ID, num_envs=8)))
    model = PPO(
        "MlpPolicy",
        env,
        seed=seed,
        n_steps=32,
        batch_size=256,
        n_epochs=6,
        learning_rate=learning_rate,
        policy_kwargs={"net_arch": [32]},
        device="cpu",
    ).learn(steps)

    def policy(observation):
        return model.predict(observation, deterministic=True)[0]

    score = simple_rl_envs.evaluate(policy, ENV_ID, episodes=20, step_size=FINAL_STEP_SIZE)
    return curriculum, score


if __name__ == "__main__":
    curriculum, score = train()
    for lesson in curriculum.history:
        print(f"step {lesson.steps:>5}: lesson {lesson.number}, {lesson.name}")
    print(score)
    raise SystemExit(not (curriculum.finished and score.solved))
