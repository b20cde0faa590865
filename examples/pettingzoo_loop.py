"""Play one episode of a group through PettingZoo's Parallel API."""

import pettingzoo

import simple_rl_envs

env = pettingzoo.make("parallel", "SimpleRL/Group-v0", num_agents=3)
observations, infos = env.reset(seed=0)
returns = dict.fromkeys(env.agents, 0.0)
while env.agents:
    actions = {agent: int(observations[agent][0] > 0) for agent in env.agents}
    observations, rewards, terminations, truncations, infos = env.step(actions)
    for agent, reward in rewards.items():
        returns[agent] += reward  # The agent's own reward plus the group's.
env.close()

print({agent: round(total, 2) for agent, total in returns.items()})
assert min(returns.values()) >= simple_rl_envs.reference("Group-v0", num_agents=3).threshold
