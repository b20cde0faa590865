"""The protocol check: plays an environment at random, and names its breaches."""
