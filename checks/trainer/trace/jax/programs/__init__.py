"""The programs that JAX runs: their operations, the notes left in them, and their lanes."""
