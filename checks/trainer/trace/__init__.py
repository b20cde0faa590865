"""The trace: records a trainer without changing what it computes, and explains its gradients.

It is loaded into the programs that it checks, whose Python need not have this package. So nothing
in here imports the rest of it, and only `pytorch` and `jax` import more than NumPy.
"""
