"""Faults of several agents: whose rewards and observations each gets, and those who have left."""

from __future__ import annotations

from collections.abc import Iterator

from ..baseline import injections
from ..trace.explain.tolerances import FEWEST_SAMPLES
from ..trace.rule import Mixup, Order, ReturnRule, UpdateRule
from .formulas import mixups
from .record import Topic, Wrong, fault


@fault(
    "agents-mixed",
    "Agents' rows or identities are mixed up.",
    "Observations, actions and rewards are gathered in different orders, one agent's are used for "
    "all, or what `last()` gives after a step is taken for the same agent's next observation.",
    learner=injections.RewardsPassedAlong,
)
def agents_mixed(rule: UpdateRule) -> Iterator[Wrong]:
    if (team := rule.team) is None:
        return
    for sample, where in mixups(rule, Mixup.OTHER_AGENT):
        yield Wrong(Topic.AGENTS, "a target is that of another agent", "its own", sample, where)
    for own in _of_one_agent(rule):
        if team.swaps_rewards or (team.pays_apart and not team.has_the_teams_critic):
            yield Wrong(Topic.AGENTS, _whose(rule, own), "its own", own.example, own.where)
    for own in rule.returns():
        # To take off the next player's value, as in negamax, is sound.
        if own.order in (Order.NEXT_AGENT, Order.NEXT_TURN) and own.gamma.low > 0:
            found = "the next observation is the next agent's"
            yield Wrong(Topic.AGENTS, found, "its own", own.example, rule.loop.where)
    if team.teammates_action:
        found = "an agent is credited with the action that another was sent"
        yield Wrong(Topic.AGENTS, found, "with its own", team.teammates_action, rule.loop.where)


@fault(
    "group-reward-ignored",
    "The group's reward is dropped, or never reaches agents that have left.",
    "A critic of the whole team is given one agent's reward, `group_reward` is not added to the "
    "agent's own, or an agent's trajectory is closed when it leaves, before the group is paid.",
    in_a_function="A trainer of own rewards needs `hold_finished=True`.",
    learner=injections.OwnRewardOnly,
)
def group_reward_ignored(rule: UpdateRule) -> Iterator[Wrong]:
    if rule.team and rule.team.pays_apart and rule.team.has_the_teams_critic:
        for own in _of_one_agent(rule):
            found = f"the team's critic gets only the reward of agent {own.payers[0]}"
            yield Wrong(Topic.AGENTS, found, "those of all", own.example, own.where)


@fault(
    "departed-agents-trained",
    "The policy is trained on agents that have left.",
    "Arrays have a place for every agent, and the loss lacks the mask of those that still act.",
)
def departed_agents_trained(rule: UpdateRule) -> Iterator[Wrong]:
    if rule.team and rule.team.after_leaving >= FEWEST_SAMPLES:
        found = f"{rule.team.after_leaving:,} samples are of agents that had left"
        yield Wrong(Topic.DEPARTURES, found, "masked out", None, rule.parts[-1].where)


def _of_one_agent(rule: UpdateRule) -> Iterator[ReturnRule]:
    return (own for own in rule.returns() if own.payers)


def _whose(rule: UpdateRule, returns: ReturnRule) -> str:
    agents = rule.team.agents if rule.team else ()
    agent = next((own for own in agents if returns.payers[own] != own), 0)
    return f"agent {agent} gets the reward of agent {returns.payers[agent]}"
