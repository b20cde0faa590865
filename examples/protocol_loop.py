"""Drive many agents through the step protocol, as an ML-Agents trainer does."""

from simple_rl_envs.envs import ActionTuple, SimpleEnvironment

with SimpleEnvironment(["Walker"], action_sizes=(1, 1), num_envs=64, seed=0) as env:
    env.reset()
    episodes = 0
    for _ in range(20):
        decisions, terminals = env.get_steps("Walker")
        goals = decisions.obs[0]  # One row per agent that must decide.
        env.set_actions("Walker", ActionTuple(continuous=goals, discrete=goals > 0))
        env.step()
        # An agent whose episode has ended is here under its old id, and has already restarted.
        episodes += len(env.get_steps("Walker")[1])
    returns = env.final_rewards["Walker"]

print(f"{episodes} episodes, the worst with a return of {min(returns):.2f}")
assert episodes == len(returns) == 256
assert min(returns) > 1
