"""Runs any task's rules for any number of agents, and shows them as steps or as slots."""
