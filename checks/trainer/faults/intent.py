"""The fault of a rule that may be sound, and is not the one that its author meant."""

from .record import fault

UNEXPECTED_RULE = "unexpected-rule"

fault(
    UNEXPECTED_RULE,
    "The update rule is not the one that was meant.",
    "An option is not passed on or has no effect, or a change altered the update. If the rule is "
    "as you want it, say so with `--algorithm`, `--expect` or `--update-baseline`.",
)
