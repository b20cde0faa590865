"""The bugs that the checks can name: the source of `--inject`, `--allow` and the manual's table."""

from __future__ import annotations

from typing import NamedTuple

from .baseline import injections
from .baseline.learner import Learner
from .probes.definitions import PROBES
from .probes.probe import Probe


class Fault(NamedTuple):
    """A kind of bug.

    Attributes:
        id: Its name in reports and options.
        summary: What the trainer does.
        cause: Where in its code to look.
        learner: The built-in learner, broken in this way, if a probe can show the fault.
        traced: Whether the trace finds it.
    """

    id: str
    summary: str
    cause: str
    learner: type[Learner] | None = None
    traced: bool = False

    @property
    def probe(self) -> Probe | None:
        """The probe that is made for it."""
        return next((probe for probe in PROBES.values() if probe.fault == self.id), None)


#: The one fault that needs no probe of its own: any environment sees it happen.
STEP_AFTER_END = "step-after-end"

_FAULTS = (
    Fault(
        STEP_AFTER_END,
        "The loop steps on after an episode has ended.",
        "The loop resets on `terminated` only, where it must on `terminated or truncated`, or it "
        "never resets.",
        learner=injections.TruncatedIgnored,
        traced=True,
    ),
    Fault(
        "no-learning",
        "No update reaches the policy, or it has the wrong sign.",
        "A missing optimizer step, a detached or negated loss, advantages that are shuffled apart "
        "from their actions or broadcast as (N, 1) against (N,), a stale copy of the policy "
        "being returned, or a warm-up that outlasts even the longest run.",
        learner=injections.WrongSign,
        traced=True,
    ),
    Fault(
        "observation-ignored",
        "The trainer learns, but not from the observation that the action was chosen on.",
        "The next or the previous observation is stored with an action, `obs = next_obs` is "
        "missing, the buffer keeps a reference to an array that is overwritten, or a minibatch "
        "takes its observations from other rows.",
        learner=injections.StaleObservation,
        traced=True,
    ),
    Fault(
        "action-part-untrained",
        "One branch, dimension or half of the action does not learn.",
        "Its log-probability is left out of the sum, or its head is detached or missing from the "
        "optimizer.",
        learner=injections.LastPartFrozen,
    ),
    Fault(
        "action-scaling",
        "Actions are not mapped to the bounds of the action space correctly.",
        "The trainer assumes [-1, 1], the returned policy skips a rescaling that training "
        "applied, or the buffer holds actions on another scale than the actor's.",
        learner=injections.BoundsAssumed,
    ),
    Fault(
        "no-delayed-credit",
        "A reward is not credited to the actions before it.",
        "The return or advantage loop runs forwards, the done mask is inverted, gamma is 0, or "
        "the target network is not updated within task.steps.",
        learner=injections.NoBootstrap,
        traced=True,
    ),
    Fault(
        "critic-untrained",
        "The critic does not learn.",
        "The value loss is left out or has a weight of 0, the values are detached, the critic is "
        "in no optimizer, or its target is its own output.",
        learner=injections.RandomCritic,
        traced=True,
    ),
    Fault(
        "over-discounting",
        "Later rewards are discounted too much.",
        "task.gamma is not passed on, gamma and lambda are swapped, gamma is applied twice, or an "
        "episode is cut short in the targets.",
        learner=injections.GammaHalved,
        traced=True,
    ),
    Fault(
        "no-discounting",
        "Later rewards are discounted too little.",
        "task.gamma is not passed on, gamma is missing from the target, or an n-step target "
        "bootstraps with gamma where it needs gamma ** n.",
        learner=injections.GammaIgnored,
        traced=True,
    ),
    Fault(
        "bootstrap-past-terminal",
        "The trainer bootstraps after an episode has truly ended.",
        "The target or the advantage recursion lacks the factor (1 - terminated), or `terminated` "
        "and `truncated` are swapped.",
        learner=injections.TerminalIgnored,
        traced=True,
    ),
    Fault(
        "truncation-as-terminal",
        "The trainer treats a time limit as a terminal state.",
        "`done = terminated or truncated` masks the bootstrap, which only `terminated` may do: on "
        "truncation, add gamma * V(final observation). To a probe, a critic stuck at 0 looks the "
        "same.",
        learner=injections.FlagsMerged,
        traced=True,
    ),
    Fault(
        "bootstrap-from-reset",
        "At a time limit the trainer bootstraps from the next episode's first observation.",
        "With same-step autoreset, `step` returns the new episode's observation. The last one is "
        'in info["final_obs"] (info["terminal_observation"] in Stable-Baselines3).',
        learner=injections.FinalObservationLost,
        traced=True,
    ),
    Fault(
        "autoreset-step-stored",
        "The trainer learns from the dummy step between two episodes.",
        "With next-step autoreset, Gymnasium's default, the step after an end ignores its action "
        "and only resets. Leave it out of the buffer, or mask it in the loss.",
        learner=injections.DummyStepStored,
        traced=True,
    ),
    Fault(
        "mask-ignored",
        "Masked actions are chosen, or counted in targets.",
        "The mask is not applied when acting, the returned policy has no `action_mask` parameter, "
        "or the target's maximum runs over all of the next state's actions.",
        learner=injections.UnmaskedTargets,
        traced=True,
    ),
    Fault(
        "memory-leak",
        "The returned policy remembers earlier episodes.",
        "The policy has no `reset()`, or that does not clear the recurrent state.",
        learner=injections.NeverReset,
    ),
    Fault(
        "memory-unused",
        "The policy does not recall what it saw a few steps ago.",
        "The recurrent state is not passed from call to call, is cleared at every step, or is "
        "stale or detached when sequences are replayed for training, or those sequences or a "
        "stack of frames are shorter than 7 steps.",
        learner=injections.NoTrace,
    ),
    Fault(
        "image-unused",
        "Pixels do not reach the policy.",
        "Scaled pixels are cast back to integers, axes are reshaped where they should be "
        "transposed, or the returned policy prepares images differently from training.",
        learner=injections.PixelsRoundedAway,
    ),
    Fault(
        "agents-mixed",
        "Agents' rows or identities are mixed up.",
        "Observations, actions and rewards are gathered in different orders, or one agent's are "
        "used for all.",
        learner=injections.RewardsPassedAlong,
    ),
    Fault(
        "group-reward-ignored",
        "The group's reward is dropped, or never reaches agents that have left.",
        "`group_reward` is not added to the agent's own, or an agent's trajectory is closed when "
        "it leaves, before the group is paid.",
        learner=injections.OwnRewardOnly,
    ),
    Fault(
        "reward-misaligned",
        "A target holds another step's reward, or lacks its own.",
        "The reward is stored before `step` has returned it, the return loop reads index t + 1 or "
        "t - 1, or an n-step sum applies the done mask to the very step that ends the episode.",
        traced=True,
    ),
    Fault(
        "copies-mixed",
        "Credit crosses between copies of the environment, or across a buffer's write position.",
        "Arrays of (steps, copies) are flattened before the return is summed, or in two different "
        "orders, or an n-step sample is drawn from among the newest rows of a ring buffer.",
        traced=True,
    ),
    Fault(
        "loss-broadcast",
        "The samples of a batch are mixed in a loss.",
        "A tensor of shape (N, 1) meets one of shape (N,) and makes an (N, N) matrix, or a mean "
        "over the batch is taken before the error and not after.",
        traced=True,
    ),
    Fault(
        "critic-target-wrong",
        "The critic is trained towards something other than the return.",
        "The advantages are used as the target, or are normalised before the values are added "
        "back; it is `advantages + values`, as first computed. Or the network that chooses the "
        "next action is given `obs` for `next_obs`.",
        traced=True,
    ),
    Fault(
        "rollout-end-wrong",
        "Where a rollout ends in mid-episode, the value of the next state is missing or misplaced.",
        "The return starts from 0, or from the last stored value. It needs one more call of the "
        "critic, on the observation that the last step led to.",
        traced=True,
    ),
    Fault(
        "no-exploration",
        "Training actions are a fixed function of the observation.",
        "Exploration noise is missing, is 0 or is added only to a copy of the action; or the "
        "greedy action is taken where one should be sampled.",
        traced=True,
    ),
    Fault(
        "twin-critic-unused",
        "Two critics are trained, but targets do not take the smaller of their values.",
        "Both terms of the minimum come from the same network, the minimum is computed and not "
        "used, or it is a maximum.",
        traced=True,
    ),
    Fault(
        "target-network-broken",
        "The target network is the online network, or part of it is never updated.",
        "It was assigned where it should be deep-copied, its parameters were set with `.data =`, "
        "or the update loop skips one twin or some layers.",
        traced=True,
    ),
    Fault(
        "gradients-wrong",
        "The gradients that an optimizer uses are not those of the latest loss.",
        "`zero_grad()` is missing or comes between `backward()` and `step()`, the wrong optimizer "
        "is stepped, or a parameter is in none. If one is meant to stay fixed, set "
        "`requires_grad=False`.",
        traced=True,
    ),
    Fault(
        "input-mismatch",
        "One observation reaches the networks in two different forms.",
        "A normaliser is skipped for the final observation, for one of the networks, or in the "
        "returned policy; or evaluation starts with new statistics in place of training's.",
        traced=True,
    ),
    Fault(
        "train-mode-acting",
        "The returned policy runs with dropout or batch statistics switched on.",
        "`eval()` is not called before acting.",
        traced=True,
    ),
    Fault(
        "advantage-misaligned",
        "An action is weighted by another sample's advantage, or another action is credited.",
        "Actions or advantages are shuffled, flattened or sliced differently from the "
        "observations, or training samples a new action where it should score the stored one.",
        traced=True,
    ),
    Fault(
        "log-prob-mismatch",
        "The probability ratio is not 1, although nothing has been learned since acting.",
        "The stored action was clipped or rescaled after it was scored, the mask is left out of "
        "the loss, or the stored log-probability is summed or indexed differently.",
        traced=True,
    ),
    Fault(
        "clip-inverted",
        "PPO's clip stops the gradient on the wrong side.",
        "The objective is the smaller of the two terms, so the loss is `-min(a, b)` or `max(-a, "
        "-b)`. `min(-a, -b)` is the reverse.",
        traced=True,
    ),
    Fault(
        "empty-rows-trained",
        "The critic is trained on rows of zeros that no step has filled.",
        "Indices are drawn up to the buffer's capacity, the buffer counts as full too early, or "
        "padding is not masked in the loss.",
        traced=True,
    ),
    Fault(
        "last-step-dropped",
        "The step on which an episode terminates is never trained on.",
        "An n-step queue is cleared at an episode's end where it should be drained, or the loop "
        "breaks on `done` before it has stored the step.",
        traced=True,
    ),
)

#: Every fault, by id.
FAULTS = {fault.id: fault for fault in _FAULTS}
