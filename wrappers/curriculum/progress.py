"""Where one parameter stands in its lessons."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from statistics import fmean

from .plan import PlannedLesson

_SMOOTHING = 0.25  # The weight of the last measure, as in ML-Agents.


class Progress:
    """Counts the returns of the current lesson, and tells when it is complete.

    Attributes:
        number: The current lesson, from 0.
        since: The curriculum's stage when that began. Episodes of earlier stages do not count.
    """

    def __init__(self, lessons: Sequence[PlannedLesson]) -> None:
        self.lessons = lessons
        self.begin(0, 0)

    @property
    def lesson(self) -> PlannedLesson:
        """The current lesson."""
        return self.lessons[self.number]

    def begin(self, number: int, stage: int) -> None:
        """Start a lesson with nothing counted."""
        self.number, self.since = number, stage
        criteria = self.lesson.criteria
        window = max(1, criteria.min_lesson_length if criteria else 0)
        self._returns: deque[float] = deque(maxlen=window)
        self._measure: float | None = None

    def completed_by(self, returns: Sequence[float], share: float) -> bool:
        """Count these returns, at this share of all steps, and tell whether the lesson is over."""
        criteria = self.lesson.criteria
        if criteria is None:
            return False
        self._returns.extend(returns)
        if len(self._returns) < criteria.min_lesson_length:
            return False
        if criteria.measure == "progress":
            return share > criteria.threshold
        if not returns:
            return False
        measure = fmean(self._returns)
        if criteria.signal_smoothing and self._measure is not None:
            measure += _SMOOTHING * (self._measure - measure)
        self._measure = measure
        return measure > criteria.threshold
