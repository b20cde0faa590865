"""What `check_protocol` found."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass


@dataclass(frozen=True)
class Breach:
    """One way in which an environment departs from the protocol.

    Attributes:
        rule: A short, stable name, such as `"shape"`.
        behavior: The behavior at fault, or `None` for the environment as a whole.
        step: How many steps had been played when it first showed.
        message: What was seen that first time, and what the protocol asks for.
        count: How often it showed.
    """

    rule: str
    behavior: str | None
    step: int
    message: str
    count: int = 1

    def __str__(self) -> str:
        place = "" if self.behavior is None else f"behavior {self.behavior!r}, "
        again = f", {self.count} times in all" if self.count > 1 else ""
        return f"[{self.rule}] {self.message} ({place}step {self.step}{again})"


@dataclass(frozen=True)
class ProtocolReport:
    """The outcome of `check_protocol`. It is true if the check passed, and prints in plain words.

    Attributes:
        breaches: Each breach, in the order in which they first showed.
        notes: What could not be checked, and what is allowed but worth knowing.
        steps: How many steps were played.
        episodes: How many episode ends were seen.
    """

    breaches: tuple[Breach, ...]
    notes: tuple[str, ...]
    steps: int
    episodes: int

    @property
    def passed(self) -> bool:
        """Whether no breach was found."""
        return not self.breaches

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        count = len(self.breaches)
        verdict = {0: "No breach", 1: "1 breach"}.get(count, f"{count} breaches")
        played = f"{self.steps} steps and {self.episodes} episode ends"
        return "\n".join(
            [
                f"{verdict} of the protocol in {played}.",
                *(f"- {breach}" for breach in self.breaches),
                *(f"Note: {note}" for note in self.notes),
            ]
        )


class Log:
    """Collects findings during play. One that recurs is counted, and not listed again."""

    def __init__(self) -> None:
        self.steps = 0
        self.episodes = 0
        self._breaches: dict[tuple[str, str | None, str], Breach] = {}
        self._notes: dict[str, None] = {}

    def breach(self, rule: str, behavior: str | None, message: str, subject: str = "") -> None:
        """Note a breach. Those of one rule and behavior are kept apart by their `subject`."""
        key = (rule, behavior, subject)
        if known := self._breaches.get(key):
            self._breaches[key] = dataclasses.replace(known, count=known.count + 1)
        else:
            self._breaches[key] = Breach(rule, behavior, self.steps, message)

    def note(self, message: str) -> None:
        """Note something that is no breach."""
        self._notes[message] = None

    def report(self) -> ProtocolReport:
        """All that has been found."""
        breaches = tuple(self._breaches.values())
        return ProtocolReport(breaches, tuple(self._notes), self.steps, self.episodes)
