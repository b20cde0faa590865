"""Play one episode through `gym.make`."""

import gymnasium as gym

env = gym.make("simple_rl_envs:SimpleRL/GoalDiscrete-v0", render_mode="ansi")
observation, info = env.reset(seed=0)
episode_return, ended = 0.0, False
while not ended:
    action = int(observation[0] > 0)  # The observation is the goal: -1 is left, +1 is right.
    observation, reward, terminated, truncated, info = env.step(action)
    episode_return += reward
    ended = terminated or truncated
print(env.render())
env.close()

print(f"Return: {episode_return:.2f}")
assert episode_return >= env.spec.reward_threshold
