"""The stand-in environment: unique observations, known rewards, and a journal of every step."""
