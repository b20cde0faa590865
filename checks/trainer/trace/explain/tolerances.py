"""When two numbers count as equal, and how much evidence a statement takes."""

from __future__ import annotations

import numpy as np

_SINGLE = float(np.finfo(np.float32).eps)

#: A target is a few dozen operations in single precision, and is read back through two
#: derivatives. Sound trainers stay within a tenth of this many roundings.
_ROUNDINGS = 256
#: In half precision only the head's output and its gradient are rounded so coarsely.
_HALF_ROUNDINGS = 2

#: A figure that is tied to a fitted one inherits that one's error, and gets this much more room.
TIED = 8
#: Two figures of a rule that differ by less, such as two discounts, are the same figure.
SAME_FIGURE = 2e-3
#: Trainers add up to 1e-6 inside the logarithm of a squashing's Jacobian, before or after scaling.
SQUASH_EPSILON = 4e-6

#: A rule is exact if it reproduces this share of the samples, and this many beyond those that its
#: free figures could absorb. Only an exact rule names a fault.
EXACT_SHARE, FEWEST_SAMPLES = 0.6, 48
#: A form describes a class of samples if it reproduces this share of them. The rest are strays.
NEARLY_ALL = 0.9
#: A wrapper may show a few observations twice, so that they are misplaced. A mix-up of this share
#: of the steps is the trainer's own.
SYSTEMATIC = 0.1
#: So many different steps rule out an accident, where a form has no free figure; and where it has.
FEWEST_STEPS, FEWEST_FITTED_STEPS = 2, 8
#: What is estimated from random draws is held to lie within so many standard errors.
STANDARD_ERRORS = 6


def relative(rounding: float) -> float:
    """The relative error that is put down to rounding, for numbers of this precision."""
    return max(_ROUNDINGS * _SINGLE, _HALF_ROUNDINGS * rounding)
