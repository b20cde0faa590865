"""The names that a rule's figures have, and how each is compared."""

from __future__ import annotations

import re
from collections.abc import Mapping
from enum import Enum
from types import MappingProxyType
from typing import NamedTuple

from ....envs.errors import InvalidValueError, unknown
from ..trace.rule import (
    Bootstrap,
    ClipForm,
    CriticInput,
    Deviation,
    Dropping,
    Loss,
    Mixer,
    NextValue,
    Normalisation,
    Priority,
    Reward,
    Scaling,
    Twins,
)

# A learner's name, and then that of a later return which differs from the first.
_PREFIXED = re.compile(r"(?:[^.]+\.)?(advantage_|loss_\d+_)?(.*)", re.DOTALL)


class Kind(NamedTuple):
    """A kind of figure.

    Attributes:
        words: Its values, if it is no number.
        tolerance: Numbers that differ by less than this share are the same.
        zero: So are numbers that differ by less than this.
        shows: When it shows, if a trace may pass without having seen it.
        may_be: For a word that is read, another that the run may not have told from it.
        along: A figure without which it has no one meaning.
    """

    words: tuple[str, ...] = ()
    tolerance: float = 1e-3  # Figures have four digits.
    zero: float = 0.0
    shows: str = ""
    may_be: Mapping[str, str] = MappingProxyType({})
    along: str = ""


def _words(values: type[Enum], shows: str = "") -> Kind:
    return Kind(tuple(own.value for own in values), shows=shows)


# A weight is read from gradients, which may be in half precision.
_WEIGHT = Kind(tolerance=0.02, zero=1e-5)
_SETTLED = "once the networks that it could come from disagree"
_REACHED = "once samples have reached it"
_ROUNDS = "after a whole round of updates, where every round is alike"
_FIXED = "where rewards are not normalised by statistics of the rollout"
_REPLAYED = "once many steps have been drawn again"
_INSIDE = "where enough actions lie within their bounds"
_NEVER = "only as far as the trace ran"

FIGURES: dict[str, Kind] = {
    "policy": Kind(("greedy", "gradient", "actor")),
    "networks": Kind(("shared", "own")),
    "critic_input": _words(CriticInput),
    "mixer": _words(Mixer),
    "gamma": Kind(zero=1e-5),
    "gae_lambda": Kind(zero=1e-5),
    "n_steps": Kind(),
    "distinct_returns": Kind(),
    "reward": _words(Reward),
    "rescales": _words(Scaling, _FIXED),
    "reward_scale": _WEIGHT._replace(shows=_FIXED),
    "reward_offset": _WEIGHT._replace(shows=_FIXED),
    "termination_reward": _WEIGHT,
    "at_truncation": _words(Bootstrap),
    "at_rollout_end": _words(Bootstrap, "where a rollout ends in mid-episode"),
    "values_taken": Kind(("once", "each epoch"), shows="where there are several epochs"),
    "next_value": _words(NextValue, _SETTLED),
    "bootstraps_from": Kind(("target", "online"), shows=_SETTLED),
    "twins": _words(Twins, _SETTLED),
    "target_alpha": _WEIGHT._replace(shows="unless it is tiny, or follows a start-up phase"),
    "target_noise": Kind(zero=1e-5),
    "target_noise_clip": Kind(shows=_REACHED),
    "value_loss": _words(Loss, "as huber only once an error passes huber_delta")._replace(
        may_be={Loss.SQUARED.value: Loss.HUBER.value}
    ),
    "value_coef": _WEIGHT._replace(
        shows="where value_loss does, and samples have no weights", along="value_loss"
    ),
    "huber_delta": _WEIGHT._replace(shows=_REACHED),
    "sample_weights": Kind(("varied",)),
    "value_clip": _WEIGHT._replace(shows=_REACHED),
    "value_clip_side": _words(ClipForm, _REACHED),
    "baseline": _WEIGHT,
    "advantage_normalisation": _words(Normalisation, "where batches have one size"),
    "policy_coef": _WEIGHT._replace(shows="where batches have one size"),
    "clip": Kind(zero=1e-4, shows=_REACHED),
    "clip_below": Kind(zero=1e-4, shows=_REACHED),
    "dual_clip": Kind(shows=_REACHED),
    "kl_coef": _WEIGHT._replace(shows="once the policy has moved within a round"),
    "entropy_coef": _WEIGHT,
    "alpha": _WEIGHT,
    "deviation": _words(Deviation),
    "squash_epsilon": Kind(shows="once actions have come near their bounds"),
    "action_scale": Kind(shows=_INSIDE),
    "action_offset": Kind(zero=1e-3, shows=_INSIDE),
    "actor_twins": _words(Twins),
    "policy_delay": Kind(),
    "learning_rate": _WEIGHT._replace(zero=0.0),
    "max_grad_norm": _WEIGHT._replace(shows="once gradients have reached it"),
    "batch_size": Kind(),
    "epochs": Kind(shows=_ROUNDS),
    "share_trained": Kind(zero=0.1, shows=_ROUNDS),  # The steps that only reset come at random.
    "updates_per_step": Kind(shows=_ROUNDS),
    "updates_per_batch": Kind(),
    "full_buffer_drops": _words(Dropping, "once the buffer has long been full"),
    "priority": _words(Priority, _REPLAYED),
    "priority_exponent": _WEIGHT._replace(shows=_REPLAYED),
    "tau": _WEIGHT._replace(zero=0.0),
    "target_period": Kind(shows="once the target network has changed twice"),
    "epsilon": Kind(),
    "action_noise": Kind(zero=1e-4),
}
FIGURES |= {
    f"{name}_last": Kind(shows=_NEVER)
    for name in ("alpha", "target_alpha", "epsilon", "action_noise")
}
FIGURES["start_up_updates"] = Kind(shows=_NEVER)


def kind_of(name: str) -> Kind:
    """The kind of a figure such as `clip`, `advantage_gamma` or `learner_1.tau`."""
    if (bare := name.rpartition(".")[2]) in FIGURES:
        return FIGURES[bare]
    match = _PREFIXED.fullmatch(name)
    if match is None or match[2] not in FIGURES:
        raise InvalidValueError(unknown("figure", name, FIGURES))
    return FIGURES[match[2]]._replace(shows="where that return differs from the first")
