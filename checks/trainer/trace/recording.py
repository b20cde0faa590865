"""What a trainer did, as plain arrays. It is all that passes from a recorder to the explanation.

Every `time` is a tick of one counter, so it orders events and has nothing to do with a clock.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, IntEnum
from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

#: The time of what has not happened.
NEVER = 2**40
#: In place of the id of an observation: none is known, or the row is all zeros.
UNKNOWN, BLANK = -1, -2


class Ending(IntEnum):
    """What follows a step. The last two are no property of it, but of a return that ends there."""

    NONE = 0
    TERMINATED = 1
    #: The stand-in's own short time limit fell.
    TRUNCATED = 2
    #: The time limit of the real environment fell.
    REAL_LIMIT = 3
    #: The trainer reset the environment in mid-episode.
    RESET = 4
    #: The next step had not been taken when the trainer made its update.
    ROLLOUT_END = 5
    #: It is the last step of an n-step return.
    HORIZON = 6


class Kind(Enum):
    """The places at which a network's output is recorded."""

    #: The output of a layer that feeds no other.
    LAYER = "layer"
    #: The output of a module that combines several such layers, as a dueling network does.
    MODULE = "module"
    #: What a softmax or a categorical distribution is given.
    LOGITS = "logits"
    #: A Gaussian's means, and then its deviations.
    GAUSSIAN = "gaussian"
    #: What `tanh` is given on the way to an action.
    SQUASH = "squash"
    #: The action that a critic is given.
    ACTION = "action"
    #: The exponential of a difference of log-probabilities.
    RATIO = "ratio"
    #: A parameter that enters a loss by itself, as `log_std` does.
    PARAMETER = "parameter"
    #: One value of a team, which is made of a value of each of its agents.
    MIXER = "mixer"
    #: The agents' values that a mixer is given.
    UTILITIES = "utilities"


class Use(Enum):
    """What a line of the trainer does with a layer's output."""

    CALLED = "called"
    #: It multiplies a value that has no gradient, as a discount does.
    SCALED = "scaled"
    #: It does so with a number for each row, as a mask of endings does.
    MASKED = "masked"
    #: It combines a value that has a gradient with one that has none, as a loss does.
    COMPARED = "compared"
    #: It weights such a value, as an advantage does.
    WEIGHTED = "weighted"
    #: It chooses among a row's numbers.
    CHOSEN = "chosen"
    #: It takes the smaller or the larger of two tensors.
    BOUNDED = "bounded"
    #: It broadcasts (N, 1) against (N,).
    BROADCAST = "broadcast"
    #: It writes the layer's weights onto themselves.
    SELF_COPIED = "self-copied"


class Moment(IntEnum):
    """When the weights are sampled."""

    BEFORE_BACKWARD = 0
    AFTER_BACKWARD = 1
    AFTER_STEP = 2
    #: In a pause, with no gradients.
    GLANCE = 3


class Stop(Enum):
    """Why a recording ends."""

    ENOUGH = "enough"
    RETURNED = "returned"
    TIMEOUT = "timeout"
    FULL = "full"


@dataclass(frozen=True)
class Options:
    """How a trainer is traced.

    Attributes:
        seed: Decides the observations, the rewards and the lengths of episodes.
        gamma: The discount that the trainer was told to use, if it was.
        masks: Whether it claims to respect action masks.
        low_returns: Whether each episode opens with a large penalty, so that it never looks solved.
        early_ends: Whether episodes end early, although the real ones only run into their limit.
        departures: Whether agents leave early even where the real environment's were not seen to.
    """

    seed: int = 0
    gamma: float | None = None
    masks: bool = False
    low_returns: bool = False
    early_ends: bool = True
    departures: bool = False


@dataclass(frozen=True)
class Steps:
    """A row for each observation, with the step that was taken from it. Its index is its id.

    A spare last row makes the id -1 read as nothing: no reward, no link, and never stepped.

    Attributes:
        copy, age: Its environment, and how many steps of its episode came before it.
        following: The observation that its step led to; for a final one, the next episode's first.
        ending: What followed its step.
        final: Whether an episode ended on it.
        paid, reward: The reward as the stand-in paid it, and as the outermost wrapper handed it on.
        continuous, discrete: The two parts of the action that was sent.
        forbidden: The discrete action that its mask forbade, or -1.
        shows: The id of the observation that was shown for it, which is usually its own.
        shown_at, stepped_at: Times.
        overrun: The ending past which its step was taken, if the trainer did not reset.
    """

    copy: Array
    age: Array
    following: Array
    ending: Array
    final: Array
    paid: Array
    reward: Array
    continuous: Array
    discrete: Array
    forbidden: Array
    shows: Array
    shown_at: Array
    stepped_at: Array
    overrun: Array


@dataclass(frozen=True)
class Teams:
    """Which observations belong together, with a row for each row of the `Steps`.

    Attributes:
        agent: Its agent's place in the environment.
        lead: The first agent's observation of the same moment. That agent never leaves early.
    """

    agent: Array
    lead: Array


@dataclass(frozen=True)
class Environment:
    """What the stand-in had of the real environment.

    Attributes:
        low, high: The bounds of the continuous actions.
        branches: The number of options of each discrete action.
        four_results: Whether `step` has one flag for both endings.
        real_limit: Whether the real environment has a time limit.
        marked: Whether its observations can be made unique.
        pure: Whether it is one of pure functions, as in gymnax.
        truncates: Whether it can tell a trainer that a time limit has fallen.
        may_terminate: False if the real environment is known to have no terminal state.
        agents: How many act in it. Each of them is a copy in the `Steps`.
        masks: Whether the real environment gives its agents masks, which they must keep to.
        pays_apart: Whether its agents are known to be paid different rewards.
    """

    low: Array
    high: Array
    branches: tuple[int, ...]
    four_results: bool
    real_limit: bool
    marked: bool
    pure: bool = False
    truncates: bool = True
    may_terminate: bool = True
    agents: int = 1
    masks: bool = False
    pays_apart: bool = False


@dataclass(frozen=True)
class Shown:
    """Observations of one form: some of the numbers of each.

    Attributes:
        size: How many numbers a whole one has.
        raw: Whether this is how the stand-in gave them, and not how a wrapper handed them on.
        joint: Whether they are the global states of a team.
    """

    ids: Array
    rows: Array
    size: int
    raw: bool
    joint: bool = False


@dataclass(frozen=True)
class Inputs:
    """The rows of one width that networks were given. An image is kept as its id and its peak.

    Attributes:
        index: The number of each row among all inputs.
        layer: The first layer that took it, or -1.
    """

    rows: Array
    index: Array
    time: Array
    layer: Array
    images: bool


@dataclass(frozen=True)
class Layer:
    """A layer with weights.

    Attributes:
        name: Such as "linear(64, 1)".
        upstream: The layers of its network that come before it.
        recurrent: Whether it carries a state.
        noisy: Whether dropout, batch statistics or noise in the weights reach its output.
        uses: The first line of the trainer for each `Use`, by its value.
        self_copies: How often its weights were written onto themselves.
    """

    name: str
    upstream: tuple[int, ...]
    recurrent: bool
    noisy: bool
    uses: dict[str, str]
    self_copies: int


@dataclass(frozen=True)
class Gradients:
    """What the losses did at a head, with a row for each row of it that one of them reached.

    Attributes:
        row, update: Which row, and which loss.
        first: The loss's gradient.
        second: How that changes along one direction: all ones, or for logits a ramp.
        direct: Whether the loss reached it by some other way than through a critic.
    """

    row: Array
    update: Array
    first: Array
    second: Array
    direct: Array


@dataclass(frozen=True)
class Head:
    """One place at which outputs were recorded, with a row for each row of each call.

    Attributes:
        layers: The last layers that it comes from. For a parameter, the parameter's index.
        part: Which branch of the action a distribution is over, in the order of the calls.
        rounding: The relative precision of the numbers' type.
        support: For logits over atoms, the atoms' values. Otherwise empty.
        input: The index of the row of input that it came from, or -1.
        tracked: Whether a gradient could reach it.
        scored: For a distribution, the action whose probability was asked for, or NaN.
        given: The head and the row of a critic's action or a mixer's utilities; else -1 and -1.
    """

    kind: Kind
    layers: tuple[int, ...]
    part: int
    rounding: float
    support: Array
    values: Array
    input: Array
    time: Array
    tracked: Array
    scored: Array
    given: Array
    gradients: Gradients


@dataclass(frozen=True)
class Updates:
    """A row for each loss that was differentiated.

    Attributes:
        read: Whether its gradients were recorded.
        enlarged: Whether the optimizers' steps were being enlarged by then.
    """

    time: Array
    read: Array
    enlarged: Array


@dataclass(frozen=True)
class Parameter:
    """A tensor of weights.

    Attributes:
        layer: The layer that it belongs to, or -1.
        optimizer: The optimizer that has stepped it, or -1.
        held: Whether any optimizer holds it, even one that has not stepped.
    """

    layer: int
    shape: tuple[int, ...]
    optimizer: int
    held: bool


@dataclass(frozen=True)
class Weights:
    """A few numbers of each parameter, with a row for each `Moment`.

    Attributes:
        values, gradients: By moment, parameter and number. NaN where there was none.
        optimizer, learning_rate, norm: For a step: whose, at which rate, and its gradient's norm.
        line: The trainer's line, as an index into `lines`.
    """

    parameters: tuple[Parameter, ...]
    moment: Array
    time: Array
    values: Array
    gradients: Array
    optimizer: Array
    learning_rate: Array
    norm: Array
    line: Array
    lines: tuple[str, ...]


@dataclass(frozen=True)
class Networks:
    """All that one framework's recorder saw.

    Attributes:
        train_mode: The latest time at which dropout or batch statistics were on, and the line.
        paused: The stretches of time in which only the weights were watched, as rows of two.
        is_in_use: Whether a network was called, or an optimizer made.
    """

    inputs: tuple[Inputs, ...]
    layers: tuple[Layer, ...]
    heads: tuple[Head, ...]
    updates: Updates
    weights: Weights
    train_mode: tuple[int, str]
    paused: Array
    is_in_use: bool
    framework: str = "PyTorch"


@dataclass(frozen=True)
class Recording:
    """One run of a trainer on the stand-in.

    Attributes:
        networks: `None` if no framework that a recorder knows was used.
        trouble: Why the networks could not be recorded, or what the trainer raised.
        seconds: The CPU time from the first step on. Nothing is decided by it.
        tried: For a function, rows of a time and the observation then given to its policy.
        loop: The trainer's line that steps the environment.
        second_run: A short run to get that policy, if the first was stopped before it returned.
        report: In a saved one, the rest of the check's report in its stored form.
        teams: `None` if each environment has one agent.
    """

    options: Options
    environment: Environment
    steps: Steps
    shown: tuple[Shown, ...]
    networks: Networks | None
    stop: Stop
    trouble: str
    seconds: float
    tried: Array
    loop: str
    second_run: Recording | None = None
    report: str = ""
    teams: Teams | None = None
