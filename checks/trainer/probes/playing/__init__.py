"""How a trial comes about: training is watched, a policy is played, and its actions are tallied."""
