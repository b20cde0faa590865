"""Faults where an episode or a rollout ends, and of which rows reach a loss at all."""

from __future__ import annotations

from collections.abc import Iterator

from ..baseline import injections
from ..trace.explain.tolerances import FEWEST_SAMPLES, FEWEST_STEPS
from ..trace.recording import Ending
from ..trace.rule import Bootstrap, Order, ReturnRule, UpdateRule
from ..trace.schedule import time_limit
from .formulas import at_ending, due_at, is_out_of_step
from .record import Topic, Wrong, fault
from .targets import has_no_future


@fault(
    "bootstrap-past-terminal",
    "The trainer bootstraps after an episode has truly ended.",
    "The target or the advantage recursion lacks the factor (1 - terminated), or `terminated` and "
    "`truncated` are swapped.",
    learner=injections.TerminalIgnored,
)
def bootstrap_past_terminal(rule: UpdateRule) -> Iterator[Wrong]:
    for returns in _in_order(rule):
        if _goes_past_terminal(returns):
            yield _wrong(rule, returns, Ending.TERMINATED, Topic.TERMINATION)


@fault(
    "truncation-as-terminal",
    "The trainer treats a time limit as a terminal state.",
    "`done = terminated or truncated` masks the bootstrap, which only `terminated` may do: on "
    "truncation, add gamma * V(final observation).",
    in_a_function="To a probe, a critic stuck at 0 looks the same.",
    learner=injections.FlagsMerged,
)
def truncation_as_terminal(rule: UpdateRule) -> Iterator[Wrong]:
    for returns in _bootstrapping(rule):
        for ending in (time_limit(rule, returns), Ending.RESET):
            if _is(returns, ending, Bootstrap.NOTHING) and (
                ending is not Ending.RESET or rule.loop.own_limit
            ):
                yield _wrong(rule, returns, ending, Topic.TRUNCATION)


@fault(
    "bootstrap-from-reset",
    "At a time limit the trainer bootstraps from the next episode's start, or from padding.",
    "With same-step autoreset, `step` returns the new episode's observation. The last one is in "
    'info["final_obs"] (info["terminal_observation"] in Stable-Baselines3). A buffer of whole '
    "episodes needs a place for it.",
    learner=injections.FinalObservationLost,
)
def bootstrap_from_reset(rule: UpdateRule) -> Iterator[Wrong]:
    # A loop that steps on after a truncation also sums on, and that is one fault.
    for returns in () if rule.loop.overruns else _in_order(rule):
        ending = time_limit(rule, returns)
        is_wrong = _is(returns, ending, Bootstrap.START, Bootstrap.RUNS_ON, Bootstrap.PADDING)
        is_wrong |= "V(start)" in returns.at(ending).weights
        # Without any mask the same happens at every end, and that is one fault.
        if is_wrong and not _goes_past_terminal(returns):
            yield _wrong(rule, returns, ending, Topic.TRUNCATION)


@fault(
    "rollout-end-wrong",
    "Where a rollout ends in mid-episode, the value of the next state is missing or misplaced.",
    "The return starts from 0, or from the last stored value. It needs one more call of the "
    "critic, on the observation that the last step led to.",
)
def rollout_end_wrong(rule: UpdateRule) -> Iterator[Wrong]:
    for returns in _bootstrapping(rule):
        if _is(returns, Ending.ROLLOUT_END, Bootstrap.NOTHING, Bootstrap.OWN, Bootstrap.LOST):
            yield _wrong(rule, returns, Ending.ROLLOUT_END, Topic.ROLLOUT_END)


@fault(
    "autoreset-step-stored",
    "The trainer learns from the dummy step between two episodes.",
    "With next-step autoreset, Gymnasium's default, the step after an end ignores its action and "
    "only resets. Leave it out of the buffer, or mask it in the loss.",
    learner=injections.DummyStepStored,
)
def autoreset_step_stored(rule: UpdateRule) -> Iterator[Wrong]:
    if rule.rows.dummies and any(rule.returns()) and not is_out_of_step(rule):
        found = f"trained on, {rule.rows.dummies:,} times"
        yield Wrong(Topic.AUTORESET, found, "left out", rule.rows.dummy, rule.loop.where)


@fault(
    "empty-rows-trained",
    "The critic is trained on rows of zeros that no step has filled.",
    "Indices are drawn up to the buffer's capacity, the buffer counts as full too early, or "
    "padding is not masked in the loss.",
)
def empty_rows_trained(rule: UpdateRule) -> Iterator[Wrong]:
    # Where agents leave, MAPPO trains its critic on zeros on purpose (Yu et al. 2022).
    if rule.rows.blank >= FEWEST_SAMPLES and not (rule.team and rule.team.departures):
        found = f"{rule.rows.blank:,} had no observation"
        yield Wrong(Topic.ROWS, found, "stored steps only", None, rule.rows.where)


@fault(
    "last-step-dropped",
    "The step on which an episode terminates is never trained on.",
    "An n-step queue is cleared at an episode's end where it should be drained, or the loop "
    "breaks on `done` before it has stored the step.",
)
def last_step_dropped(rule: UpdateRule) -> Iterator[Wrong]:
    if (lost := rule.rows.last_dropped) and any(rule.returns()) and not is_out_of_step(rule):
        found = f"never the last {f'{lost} steps' if lost > 1 else 'step'} before a termination"
        yield Wrong(Topic.ROWS, found, "every step", None, rule.loop.where)


@fault(
    "rows-never-sampled",
    "Some stored steps are never drawn.",
    "An upper bound is one too small, as in `randint(0, size - 1)` or a sum over a tree of "
    "priorities.",
)
def rows_never_sampled(rule: UpdateRule) -> Iterator[Wrong]:
    if len(rule.rows.holes) >= FEWEST_STEPS and any(rule.returns()) and not rule.rows.last_dropped:
        found = "some steps never, although the steps on both sides of them often"
        yield Wrong(Topic.ROWS, found, "every step", rule.rows.holes[0], rule.rows.where)


def _in_order(rule: UpdateRule) -> Iterator[ReturnRule]:
    """Where a sum goes to the wrong step, its endings would only echo that."""
    return (returns for returns in rule.returns() if returns.order is Order.NEXT)


def _bootstrapping(rule: UpdateRule) -> Iterator[ReturnRule]:
    """Monte-Carlo returns have no value to take at any ending, and that is no fault."""
    return (returns for returns in _in_order(rule) if returns.value and not has_no_future(returns))


def _is(returns: ReturnRule, ending: Ending, *forms: Bootstrap) -> bool:
    own = returns.at(ending)
    return own.bootstrap in forms and own.steps >= FEWEST_STEPS


def _goes_past_terminal(returns: ReturnRule) -> bool:
    forms = Bootstrap.NEXT, Bootstrap.START, Bootstrap.OWN, Bootstrap.RUNS_ON, Bootstrap.PADDING
    # A script may pay a reward of its own for falling over.
    weights = returns.at(Ending.TERMINATED).weights
    has_later = any(weights[term] > 0 for term in weights.keys() - {"r", "1"})
    return _is(returns, Ending.TERMINATED, *forms) or has_later


def _wrong(rule: UpdateRule, returns: ReturnRule, ending: Ending, topic: Topic) -> Wrong:
    found, due = at_ending(returns, ending), due_at(rule, returns, ending)
    return Wrong(topic, found, due, returns.at(ending).example, returns.where)
