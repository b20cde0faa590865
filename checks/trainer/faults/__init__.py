"""The bugs that the checks can name. `--inject`, `--allow` and the manual's table come from here.

Each is one record: its texts, the broken learner that a probe shows it with, and the predicate on
an update rule by which the trace finds it.
"""

from . import endings, intent, loop, networks, policies, probed, targets, teams
from .record import FAULTS, STEP_AFTER_END, UNEXPLAINED, Fault

# Importing the modules files their faults.
__all__ = [
    "FAULTS",
    "STEP_AFTER_END",
    "UNEXPLAINED",
    "Fault",
    "endings",
    "intent",
    "loop",
    "networks",
    "policies",
    "probed",
    "targets",
    "teams",
]
