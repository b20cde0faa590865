"""A learner's update rule, as numbers and enums. It is all that passes from explaining to judging.

Every `where` is a line of the trainer, as "path:line".
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from .recording import Ending
from .result import Cell, Sample


class Interval(NamedTuple):
    """Bounds on a figure that is bracketed or estimated."""

    low: float
    high: float

    @classmethod
    def around(cls, value: float, error: float) -> Interval:
        return cls(float(value - error), float(value + error))

    @property
    def middle(self) -> float:
        return (self.low + self.high) / 2

    def excludes(self, value: float, margin: float = 0.0) -> bool:
        return not self.low - margin <= value <= self.high + margin


class Drift(NamedTuple):
    """A figure as it was first seen, and last."""

    first: float
    last: float


@dataclass(frozen=True)
class Coverage:
    """How much of a head's gradient a rule reproduces.

    Attributes:
        samples, strays: How many rows had a gradient, and how many of them it does not reproduce.
        residual: The largest error among the others, over the deviation of them all.
        exact: Whether so many are reproduced that the rule is no accident.
        unplaced: How many strays belong to no step that was taken.
        ending: What follows the step of nearly every stray, if they have that in common.
        example: One stray.
        start_up: How many of the first updates followed another rule, and are not counted.
    """

    samples: int
    strays: int
    residual: float = 0.0
    exact: bool = False
    unplaced: int = 0
    ending: Ending | None = None
    example: Sample | None = None
    start_up: int = 0


class NextValue(Enum):
    """Which of a network's outputs at the next observation is its value."""

    STATE = "state"
    ACTOR = "actor"
    MAX = "max"
    DOUBLE = "double"
    EXPECTED = "expected"
    TAKEN = "taken"
    MEAN = "mean"
    MIN = "min"
    #: The action is chosen at the step's own observation.
    EARLY = "early"


class Twins(Enum):
    """How the values of several critics are combined."""

    MIN = "min"
    MEAN = "mean"
    MAX = "max"
    ONE = "one"


class Bootstrap(Enum):
    """What a return holds after the last reward before an ending."""

    NOTHING = "nothing"
    NEXT = "next"
    START = "start"
    OWN = "own"
    #: The step is left out, reward and all.
    DROPPED = "dropped"
    #: The reward is left out, and nothing takes its place.
    LOST = "lost"
    #: The value of a row of zeros.
    PADDING = "padding"
    #: The sum goes on into the next episode.
    RUNS_ON = "runs on"
    #: An exact mixture, whose weights are given.
    OTHER = "other"
    UNEXPLAINED = "unexplained"
    UNSEEN = "unseen"


class Order(Enum):
    """Which step's return a step's own builds on."""

    NEXT = "next"
    PREVIOUS = "previous"
    #: The next row once steps and copies are flattened, which is another copy's.
    FLATTENED = "flattened"
    #: The next observation is that of the next agent: after the step, or when its turn comes.
    NEXT_AGENT = "next agent"
    NEXT_TURN = "next turn"


class Reward(Enum):
    """What stands for a step's reward."""

    HANDED = "handed"
    PAID = "paid"
    SIGN = "sign"
    PREVIOUS = "previous"
    NEXT = "next"
    BATCH_MEAN = "batch mean"
    #: Of the rewards of all agents that took the step.
    SUM = "sum"
    MEAN = "mean"
    ANOTHER = "another agent"


class Scaling(Enum):
    """What may change from one update to the next."""

    FIXED = "fixed"
    #: The scale and the offset of the rewards.
    REWARDS = "rewards"
    #: Likewise, but the offset is that of each reward in a sum, and not of the sum.
    EACH_REWARD = "each reward"
    #: The scale and the offset of the whole return.
    WHOLE = "whole"


@dataclass(frozen=True)
class AtEnding:
    """A return at one kind of ending.

    Attributes:
        steps: On how many different steps that rests.
        weights: For `OTHER`, the weight of each term, by its name.
    """

    bootstrap: Bootstrap
    steps: int = 0
    weights: Mapping[str, float] = field(default_factory=dict)
    example: Sample | None = None


@dataclass(frozen=True)
class ValueRule:
    """Where a return's values come from.

    Attributes:
        from_copy: Whether from a target network.
        layers: Which networks, by the numbers of their last layers.
        masked: Whether forbidden actions are passed over, if any were.
        alpha: The weight of the entropy that is added to the value.
        undecided: The names of the fields above which another setting would reproduce as well.
    """

    choice: NextValue
    twins: Twins | None
    from_copy: bool
    layers: tuple[int, ...]
    masked: bool | None = None
    alpha: Drift | None = None
    target_noise: float | None = None
    target_noise_clip: float | None = None
    undecided: frozenset[str] = frozenset()
    where: str = ""


@dataclass(frozen=True)
class ReturnRule:
    """G = reward_scale r + (gamma - decay) V(s') + decay G', or its n-step form, + baseline V(s).

    Attributes:
        gamma: The discount on a value.
        decay: The discount on the next reward, if there is more than one.
        horizon: The most rewards in a return, or `None` if it runs to an ending.
        own_value: The weight of V(s) where V(s') belongs.
        cut_short: How many steps in mid-episode have their bare reward as their target.
        timeline: A stretch of the first few copies, to be drawn.
        recomputed: Whether its values are taken anew for each epoch, if there are several.
        payers: If the reward is another agent's, whose it is for each agent.
    """

    gamma: Interval
    decay: Interval | None
    horizon: int | None
    reward_scale: float
    reward_offset: float
    baseline: float
    own_value: float
    value: ValueRule | None
    endings: Mapping[Ending, AtEnding]
    order: Order
    reward: Reward
    scaling: Scaling
    cut_short: int = 0
    example: Sample | None = None
    timeline: tuple[tuple[Cell, ...], ...] = ()
    where: str = ""
    payers: tuple[int, ...] = ()
    recomputed: bool | None = None

    def at(self, ending: Ending) -> AtEnding:
        return self.endings.get(ending, AtEnding(Bootstrap.UNSEEN))


class Loss(Enum):
    SQUARED = "squared"
    HUBER = "huber"
    CATEGORICAL = "categorical"
    QUANTILE = "quantile"


class Mixup(Enum):
    """What an exact comparison shows of the samples of a loss."""

    #: All of a batch have the same target or weight.
    POOLED = "pooled"
    OWN_OUTPUT = "own output"
    OTHER_OBSERVATION = "other observation"
    OTHER_REWARD = "other reward"
    OTHER_COPY = "other copy"
    OTHER_AGENT = "other agent"
    OTHER_ACTION = "other action"
    OTHER_ADVANTAGE = "other advantage"
    NOT_DETACHED = "not detached"
    IN_THE_POLICYS_LOSS = "in the policy's loss"
    MASS_LOST = "mass lost"
    #: The loss is at its largest, not its smallest, where the output meets the target.
    NEGATED = "negated"
    PART_LEFT_OUT = "part left out"


class ClipForm(Enum):
    """Which samples a clip takes the gradient from."""

    #: Those that have moved far enough in the direction of their gradient.
    OUTWARD = "outward"
    #: Those that have moved far, in either direction.
    BOTH = "both"
    INWARD = "inward"
    #: Either those that have moved far, or none, for a whole batch at once.
    BY_BATCH = "by batch"
    #: All that have a positive advantage, however little they have moved.
    GAINS = "gains"
    NONE = "none"


@dataclass(frozen=True)
class Clip:
    """A clip of a probability ratio about 1, or of a value about its earlier one.

    Attributes:
        above, below: How far it may move up and down, where a sample went that far.
        dual: The ratio from which a negative advantage is stopped too.
        reach: The furthest that a sample moved and kept its gradient.
        stopped: How many samples lost theirs.
        shrinks: Whether it is annealed. Its bounds are then those that were first seen.
    """

    form: ClipForm
    above: Interval | None = None
    below: Interval | None = None
    dual: Interval | None = None
    reach: float = 0.0
    stopped: int = 0
    shrinks: bool = False
    where: str = ""


@dataclass(frozen=True)
class Cadence:
    """How often a head is trained.

    Attributes:
        epochs: For a trainer that discards its rollouts, how often each step is trained on.
        share: For such a trainer, the share of the steps that it trains on.
        sizes, rates: What most batches' sizes, and most rounds' updates a step, lie within.
    """

    batch_size: int
    updates: int
    rounds: int
    updates_per_step: float | None
    epochs: float | None
    share: float | None
    sizes: Interval
    rates: Interval | None


@dataclass(frozen=True)
class CriticRule:
    """A head that is trained towards a target.

    Attributes:
        returns: One for each of its losses. There is none if no rule was found.
        of_next_head: Whether its target is another head's value at the same observation.
        coefficient: Of the mean squared error.
        weighted: Whether the samples of a batch have weights, as under prioritised replay.
        reach: The largest error at which the loss is still curved.
    """

    name: str
    coverage: Coverage
    cadence: Cadence
    loss: Loss | None = None
    returns: tuple[ReturnRule, ...] = ()
    of_next_head: bool = False
    coefficient: float | None = None
    huber_delta: float | None = None
    weighted: bool = False
    reach: float = 0.0
    clip: Clip | None = None
    mixups: Mapping[Mixup, Sample | None] = field(default_factory=dict)
    where: str = ""


class Normalisation(Enum):
    NONE = "none"
    MINIBATCH = "minibatch"
    BATCH = "batch"
    RESCALED = "rescaled"


class Mismatch(Enum):
    """Why a probability ratio is not 1, although nothing has been learned since acting."""

    ACTION = "action"
    MASK = "mask"
    STATE = "state"
    RECORD = "record"
    #: Actions are drawn with another deviation than is scored.
    DEVIATION = "deviation"


@dataclass(frozen=True)
class PolicyRule:
    """A policy that is trained by weighting the log-probabilities of its actions.

    Attributes:
        coefficient: The weight that a unit of advantage gives. Below 0, reward is avoided.
        clip: `None` if there is no probability ratio, or none ever left 1.
    """

    name: str
    coverage: Coverage
    cadence: Cadence
    returns: ReturnRule | None = None
    normalisation: Normalisation | None = None
    coefficient: float | None = None
    entropy: Interval | None = None
    kl: Interval | None = None
    clip: Clip | None = None
    mismatches: Mapping[Mismatch, Sample | None] = field(default_factory=dict)
    mixups: Mapping[Mixup, Sample | None] = field(default_factory=dict)
    where: str = ""
    ratio_where: str = ""


class Deviation(Enum):
    """How a Gaussian's deviation is made of an output of the actor's last layers."""

    EXP = "exp"
    SOFTPLUS = "softplus"
    OTHER = "other"


@dataclass(frozen=True)
class ActorRule:
    """A policy that is trained through a critic.

    Attributes:
        coefficient: The weight of the critic's value. Below 0, the actor lowers it.
        alpha: The weight of the entropy, against that of the value.
        correction: The weight of the squashing's Jacobian, against that of the entropy.
        epsilon: What is added to that Jacobian before its logarithm is taken.
        same_observation: Whether its action is valued at the observation that it was chosen for.
        delay: How many updates of the critic there are to one of its own.
    """

    name: str
    coverage: Coverage
    cadence: Cadence
    twins: Twins | None = None
    coefficient: float | None = None
    alpha: Drift | None = None
    correction: float | None = None
    epsilon: Interval | None = None
    deviation: Deviation | None = None
    same_observation: bool = True
    delay: float | None = None
    where: str = ""


class GradientUse(Enum):
    """What the gradients of an optimizer's step are."""

    FRESH = "fresh"
    PILED_UP = "piled up"
    WIPED = "wiped"
    #: They hold the actor's loss as well as the critic's own.
    POLLUTED = "polluted"
    OTHER = "other"


@dataclass(frozen=True)
class Descent:
    """How the weights of the trained heads move.

    Attributes:
        steps: How many steps optimizers took.
        moved: Whether any trained head moved.
        uses: For each kind of step, how many there were and the line of one.
        still: The names of the heads that have gradients and never move.
        stranded: The names of those of them that are in no optimizer.
        frozen: The names of inner layers that have gradients and never move.
        critic_still: Whether a critic is among the still ones.
        reach: A norm that the gradients of every optimizer reached.
        has_direction: Whether it is known if they move along their gradients or against them.
    """

    updates: int = 0
    steps: int = 0
    moved: bool = False
    uses: Mapping[GradientUse, tuple[int, str]] = field(default_factory=dict)
    still: tuple[str, ...] = ()
    stranded: tuple[str, ...] = ()
    frozen: tuple[str, ...] = ()
    critic_still: bool = False
    learning_rate: float | None = None
    max_grad_norm: float | None = None
    where: str = ""
    has_direction: bool = True
    reach: float = 0.0


@dataclass(frozen=True)
class CopyRule:
    """Copies of trained networks: those in the targets, or those that act.

    Attributes:
        moves: How often they were seen to change.
        tau: The share of the way that they go each time, if that is how they change.
        period: The steps of the environment from one change to the next.
        behind: The names of their layers that never change, while the others do.
        updates, steps: How long they were watched.
        stale: Whether the targets were last read before they had ever changed.
    """

    moves: int
    tau: Interval | None
    period: Interval | None
    behind: tuple[str, ...]
    updates: int
    steps: int
    stale: bool
    where: str = ""


@dataclass(frozen=True)
class ActingRule:
    """How actions are chosen while training.

    Attributes:
        steps: On how many steps this rests.
        explores: `None` if too few were seen to tell.
        prefers_best, prefers_worst: Whether it certainly takes the action of the highest value more
            often than chance would, or less often.
        stored_scale, stored_offset: If a critic is given the actions that were sent, what takes
            their first number to its.
        reach: The share of the action space's range that an actor can reach.
        stored_apart: Whether the stored actions stand to the sent ones in two different ways.
        masked_choices: How often a forbidden action was taken, if any were forbidden.
    """

    steps: int = 0
    explores: bool | None = None
    epsilon: Drift | None = None
    noise: Drift | None = None
    prefers_best: bool = False
    prefers_worst: bool = False
    stored_scale: float | None = None
    stored_offset: float | None = None
    from_copy: bool = False
    reach: float | None = None
    stored_apart: Sample | None = None
    masked_choices: int | None = None
    example: Sample | None = None
    where: str = ""


class Dropping(Enum):
    """What a full buffer lets go of."""

    OLDEST = "oldest"
    EVERYTHING = "everything"


class Priority(Enum):
    """Which error a step's priority is made of. All but the first are those of twin critics."""

    ERROR = "one error"
    SMALLER_VALUE = "smaller value"
    MEAN_VALUE = "mean value"
    MEAN_ERROR = "mean error"
    LARGER_ERROR = "larger error"


@dataclass(frozen=True)
class ReplayRule:
    """How batches come from a buffer. `None` is what was not seen.

    Attributes:
        updates_per_batch: How many updates in a row have the very same steps.
        exponent: A sample's weight falls with this power of its error.
    """

    updates_per_batch: int
    dropping: Dropping | None
    priority: Priority | None
    exponent: Interval | None


class InputForm(Enum):
    """How the observations reach the networks."""

    RAW = "raw"
    RESCALED = "rescaled"
    MIXED = "mixed"
    FINAL_RAW = "final raw"
    BY_NETWORK = "by network"


@dataclass(frozen=True)
class RowsRule:
    """Which rows reach a loss.

    Attributes:
        blank, dummies: How many were all zeros; and how many steps between two episodes.
        last_dropped: How many of the steps before a termination never do.
        has_last: Whether a step that terminates does.
        holes: Steps that never do, although their neighbours often have.
        skips_truncated: Whether no truncated step does, although many should have.
    """

    blank: int = 0
    dummies: int = 0
    dummy: Sample | None = None
    last_dropped: int = 0
    has_last: bool = False
    holes: tuple[Sample, ...] = ()
    skips_truncated: bool = False
    form: InputForm | None = None
    where: str = ""


@dataclass(frozen=True)
class LoopRule:
    """What the environment saw by itself.

    Attributes:
        overruns: For each ending that was stepped past, how often and where first.
        own_limit: Whether the trainer cut episodes off by itself, after the stand-in's short limit.
        masks: Whether actions were forbidden, and the trainer claims to respect that.
        reward_scale: What its wrappers multiply every reward by.
        truncates: Whether the environment reports a time limit, or the trainer showed its own.
        terminates: False if the environment has no terminal state, and none was played.
        last_unpaid: Whether its wrappers drop the reward of each step that terminates.
        episodic: Whether it trains only between episodes.
    """

    episodes: int = 0
    overruns: Mapping[Ending, tuple[int, Sample]] = field(default_factory=dict)
    four_results: bool = False
    real_limit: bool = False
    returned: bool = False
    own_limit: bool = False
    masks: bool = False
    where: str = ""
    reward_scale: float = 1.0
    truncates: bool = True
    terminates: bool = True
    last_unpaid: bool = False
    episodic: bool = False


class CriticInput(Enum):
    """What the critic of an agent sees."""

    OWN = "own"
    #: The global state, or the observations of all agents.
    CENTRAL = "central"


class Mixer(Enum):
    """How a team's value is made of its agents' values."""

    SUM = "sum"
    MONOTONIC = "monotonic"
    FREE = "free"


@dataclass(frozen=True)
class TeamRule:
    """A learner's place among several agents.

    Attributes:
        agents, size: Which agents it trains, and how many there are.
        has_the_teams_critic: Whether one value stands for all of them.
        pays_apart: Whether the agents are known to be paid different rewards.
        departures: Whether any left before the others.
        after_leaving: How many samples of its policy are of an agent that had.
        swaps_rewards: Whether it gets the reward of an agent that gets another's in turn.
        teammates_action: A step at which it credits an agent with another's action.
    """

    agents: tuple[int, ...]
    size: int
    critic: CriticInput | None = None
    has_the_teams_critic: bool = False
    mixer: Mixer | None = None
    pays_apart: bool = False
    departures: bool = False
    after_leaving: int = 0
    swaps_rewards: bool = False
    teammates_action: Sample | None = None


@dataclass(frozen=True)
class ReturnedPolicy:
    """The policy that a function returned.

    Attributes:
        same_inputs: Whether its networks get what training's got, if that can be compared.
        train_mode: The line at which dropout or batch statistics are on, if they are.
    """

    same_inputs: bool | None
    train_mode: str


@dataclass(frozen=True)
class UpdateRule:
    """All that was explained of one learner.

    Attributes:
        due_gamma: The discount that it was told to use, if it was.
        acts: Whether a gradient reaches something that chooses actions.
        untrained: For each head that enters a target and is never trained, its line, by name.
        others: The names of the trained heads that neither act nor enter a target.
        self_copied: The line at which a critic is written onto itself, if it is.
    """

    name: str
    due_gamma: float | None
    loop: LoopRule
    acting: ActingRule
    critics: tuple[CriticRule, ...] = ()
    policy: PolicyRule | None = None
    actor: ActorRule | None = None
    acts: bool = False
    descent: Descent = field(default_factory=Descent)
    targets: CopyRule | None = None
    acting_copy: CopyRule | None = None
    rows: RowsRule = field(default_factory=RowsRule)
    returned: ReturnedPolicy | None = None
    untrained: Mapping[str, str] = field(default_factory=dict)
    others: tuple[str, ...] = ()
    self_copied: str = ""
    team: TeamRule | None = None
    replay: ReplayRule | None = None

    @property
    def parts(self) -> tuple[CriticRule | PolicyRule | ActorRule, ...]:
        """Every trained head that acts or enters a target."""
        choosers = [own for own in (self.policy, self.actor) if own is not None]
        return (*self.critics, *choosers)

    def returns(self) -> Iterator[ReturnRule]:
        """Each return that is known exactly, the critics' first."""
        for critic in self.critics:
            yield from critic.returns
        if self.policy is not None and self.policy.returns is not None:
            yield self.policy.returns
