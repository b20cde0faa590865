"""The bugs that the checks can name."""

from __future__ import annotations

from typing import NamedTuple

from .trace.diagnosis.verdict import TEXTS


class Fault(NamedTuple):
    """A kind of bug: its id, what the trainer does, and where in its code to look."""

    id: str
    summary: str
    cause: str


#: The one fault that needs no probe of its own: any environment sees it happen.
STEP_AFTER_END = "step-after-end"

_FAULTS = (
    Fault(
        STEP_AFTER_END,
        "The loop steps on after an episode has ended.",
        "The loop resets on `terminated` only, where it must on `terminated or truncated`, or it "
        "never resets.",
    ),
    Fault(
        "no-learning",
        "No update reaches the policy, or it has the wrong sign.",
        "A missing optimizer step, a detached or negated loss, advantages that are shuffled apart "
        "from their actions or broadcast as (N, 1) against (N,), a stale copy of the policy being "
        "returned, or a warm-up that outlasts even the longest run.",
    ),
    Fault(
        "observation-ignored",
        "The trainer learns, but not from the observation that the action was chosen on.",
        "The next or the previous observation is stored with an action, `obs = next_obs` is "
        "missing, the buffer keeps a reference to an array that is overwritten, or a minibatch "
        "takes its observations from other rows.",
    ),
    Fault(
        "action-part-untrained",
        "One branch, dimension or half of the action does not learn.",
        "Its log-probability is left out of the sum, or its head is detached or missing from the "
        "optimizer.",
    ),
    Fault(
        "action-scaling",
        "Actions are not mapped to the bounds of the action space correctly.",
        "The trainer assumes [-1, 1], the returned policy skips a rescaling that training "
        "applied, or the buffer holds actions on another scale than the actor's.",
    ),
    Fault(
        "no-delayed-credit",
        "A reward is not credited to the actions before it.",
        "The return or advantage loop runs forwards, the done mask is inverted, gamma is 0, or "
        "the target network is not updated within task.steps.",
    ),
    Fault(
        "critic-untrained",
        "The critic does not learn.",
        "The value loss is left out or has a weight of 0, the values are detached, the critic is "
        "in no optimizer, or its target is its own output.",
    ),
    Fault(
        "over-discounting",
        "Later rewards are discounted too much.",
        "task.gamma is not passed on, gamma and lambda are swapped, gamma is applied twice, or an "
        "episode is cut short in the targets.",
    ),
    Fault(
        "no-discounting",
        "Later rewards are discounted too little.",
        "task.gamma is not passed on, gamma is missing from the target, or an n-step target "
        "bootstraps with gamma where it needs gamma ** n.",
    ),
    Fault(
        "bootstrap-past-terminal",
        "The trainer bootstraps after an episode has truly ended.",
        "The target or the advantage recursion lacks the factor (1 - terminated), or `terminated` "
        "and `truncated` are swapped.",
    ),
    Fault(
        "truncation-as-terminal",
        "The trainer treats a time limit as a terminal state.",
        "`done = terminated or truncated` masks the bootstrap, which only `terminated` may do: on "
        "truncation, add gamma * V(final observation). To a probe, a critic stuck at 0 looks the "
        "same.",
    ),
    Fault(
        "bootstrap-from-reset",
        "At a time limit the trainer bootstraps from the next episode's first observation.",
        "With same-step autoreset, `step` returns the new episode's observation. The last one is "
        'in info["final_obs"] (info["terminal_observation"] in Stable-Baselines3).',
    ),
    Fault(
        "autoreset-step-stored",
        "The trainer learns from the dummy step between two episodes.",
        "With next-step autoreset, Gymnasium's default, the step after an end ignores its action "
        "and only resets. Leave it out of the buffer, or mask it in the loss.",
    ),
    Fault(
        "mask-ignored",
        "Masked actions are chosen, or counted in targets.",
        "The mask is not applied when acting, the returned policy has no `action_mask` parameter, "
        "or the target's maximum runs over all of the next state's actions.",
    ),
    Fault(
        "memory-leak",
        "The returned policy remembers earlier episodes.",
        "The policy has no `reset()`, or that does not clear the recurrent state.",
    ),
    Fault(
        "memory-unused",
        "The policy does not recall what it saw a few steps ago.",
        "The recurrent state is not passed from call to call, is cleared at every step, or is "
        "stale or detached when sequences are replayed for training, or those sequences or a "
        "stack of frames are shorter than 7 steps.",
    ),
    Fault(
        "image-unused",
        "Pixels do not reach the policy.",
        "Scaled pixels are cast back to integers, axes are reshaped where they should be "
        "transposed, or the returned policy prepares images differently from training.",
    ),
    Fault(
        "agents-mixed",
        "Agents' rows or identities are mixed up.",
        "Observations, actions and rewards are gathered in different orders, or one agent's are "
        "used for all.",
    ),
    Fault(
        "group-reward-ignored",
        "The group's reward is dropped, or never reaches agents that have left.",
        "`group_reward` is not added to the agent's own, or an agent's trajectory is closed when "
        "it leaves, before the group is paid.",
    ),
)

#: Every fault, by id. Those that only the trace finds have their text beside their function.
FAULTS = {fault.id: fault for fault in _FAULTS} | {n: Fault(n, *text) for n, text in TEXTS.items()}
