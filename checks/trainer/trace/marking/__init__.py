"""The marked environment: unique observations, known rewards, and a journal of every step."""
