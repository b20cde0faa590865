"""The trace: reads a PyTorch trainer's update rule exactly, without waiting for it to learn.

It is loaded into the programs that it checks, whose Python need not have this package. So nothing
in here imports the rest of it, and only `hooks` imports more than NumPy.
"""
