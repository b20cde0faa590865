"""Print the tables of docs/wild-bugs.md: `python -m benchmarks.wild_bugs`."""

from .outcomes import tables

print(*tables(), sep="\n\n")
