"""Bounds on the figures that are estimated. Each holds the true figure, whatever the seed."""

from __future__ import annotations

import math

from ..trace.rule import ActingRule, Cadence, CopyRule, Interval

# An estimate misses by more than so many standard errors once in 150,000 runs.
_ERRORS = 4.5
# Exploration is first seen over at most so many steps.
_WINDOW = 256
# Fewer rounds of updates than this may be alike by chance, although episodes set their size.
_FEW_ROUNDS = 5
# So few rounds are long ones, whose sizes differ by less than this factor.
_LONG_ROUNDS = 1.1
# The bounds of the action cut off up to half of the noise's variance.
_CUT_OFF = 1.6
# The relative standard error of a deviation that is taken from the median of one side, times the
# root of the count of samples.
_MEDIANS_ERROR = 1.65


def times(value: float, factor: float) -> Interval:
    """From a factor less than the value to a factor more."""
    return Interval(*sorted((value / factor, value * factor)))


def scheduled(quartiles: Interval) -> Interval:
    """A weight on a schedule is known by its quartiles. These bounds also hold its first value."""
    return Interval.around(quartiles.middle, 1.5 * (quartiles.high - quartiles.low))


def of_rounds(seen: Interval, cadence: Cadence) -> Interval:
    """Bounds on a size or a rate, which may depend on the lengths of the episodes."""
    factor = _LONG_ROUNDS if cadence.rounds < _FEW_ROUNDS else 1
    return Interval(seen.low / factor, seen.high * factor)


def coefficient(weight: Interval, cadence: Cadence) -> Interval:
    """The weight of a loss that is summed, and not averaged, grows with its batch."""
    ends = [end * size / cadence.batch_size for end in weight for size in cadence.sizes]
    return Interval(min(ends), max(ends))


def period(copy: CopyRule, seen: Interval) -> Interval:
    """A period that is counted in episodes varies. Their lengths deviate by about their root."""
    if seen.low == seen.high and copy.moves >= _FEW_ROUNDS:
        return seen
    factor = 1 + _ERRORS / math.sqrt(max(seen.high * (copy.moves - 1), seen.high, 1))
    return Interval(seen.low / factor, seen.high * factor)


def delay(ratio: float, actor: Cadence) -> Interval:
    """The trace may stop anywhere between two updates of the actor."""
    return Interval.around(ratio, max(ratio, 1) / actor.updates)


def target_noise(deviation: float, samples: int) -> Interval:
    return times(deviation, 1 + _ERRORS * _MEDIANS_ERROR / math.sqrt(max(samples, 1)))


def epsilon(acting: ActingRule, first: float, last: float, copies: int) -> Interval:
    """Wilson's interval, for copies that may share one coin, and one that holds a decay's start.

    A random action may be the best one, which adds `1 / copies` to the weight of each toss.
    """
    tosses, weight = _window(acting) / copies, 1 + 1 / copies
    share, pull = first / weight, _ERRORS**2 / tosses
    error = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = (weight * (share + pull / 2 + side * error) / (1 + pull) for side in (-1, 1))
    return Interval(max(low, 0), min(high + max(first - last, 0), 1))


def action_noise(acting: ActingRule, first: float, copies: int) -> Interval:
    """Copies may share their noise."""
    factor = 1 + _ERRORS / math.sqrt(2 * _window(acting) / copies)
    return Interval(first / factor, first * factor * _CUT_OFF)


def _window(acting: ActingRule) -> int:
    return min(_WINDOW, acting.steps // 2 + 1)
