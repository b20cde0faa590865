"""What a probe's game is made of: a table of states, its exact values, and its rules as a task."""
