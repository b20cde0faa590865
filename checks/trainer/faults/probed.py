"""The faults that only a probe shows."""

from ..baseline import injections
from .record import fault

fault(
    "memory-leak",
    "The returned policy remembers earlier episodes.",
    "The policy has no `reset()`, or that does not clear the recurrent state.",
    learner=injections.NeverReset,
)
fault(
    "memory-unused",
    "The policy does not recall what it saw a few steps ago.",
    "The recurrent state is not passed from call to call, is cleared at every step, or is stale "
    "or detached when sequences are replayed for training, or those sequences or a stack of "
    "frames are shorter than 7 steps.",
    learner=injections.NoTrace,
)
fault(
    "image-unused",
    "Pixels do not reach the policy.",
    "Scaled pixels are cast back to integers, axes are reshaped where they should be transposed, "
    "or the returned policy prepares images differently from training.",
    learner=injections.PixelsRoundedAway,
)
