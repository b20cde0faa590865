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
fault(
    "agents-mixed",
    "Agents' rows or identities are mixed up.",
    "Observations, actions and rewards are gathered in different orders, or one agent's are used "
    "for all.",
    learner=injections.RewardsPassedAlong,
)
fault(
    "group-reward-ignored",
    "The group's reward is dropped, or never reaches agents that have left.",
    "`group_reward` is not added to the agent's own, or an agent's trajectory is closed when it "
    "leaves, before the group is paid. A trainer of own rewards needs `hold_finished=True`.",
    learner=injections.OwnRewardOnly,
)
