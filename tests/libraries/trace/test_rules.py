"""A trainer that is set to a random rule gets that rule back."""

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from support.trainers.off_policy import COPIES
from support.trainers.tracing import traced

few = settings(max_examples=5, derandomize=True, deadline=None, phases=[Phase.generate])


def hundredths(low, high):
    return st.integers(round(100 * low), round(100 * high)).map(lambda number: number / 100)


def options(*names):
    return st.sets(st.sampled_from(names)).map(lambda chosen: " ".join(sorted(chosen)))


def assert_read(trace, **due):
    assert trace.status == "passed", trace.reason or trace.faults
    assert {name: trace.rule.get(name) for name in due} == pytest.approx(due, rel=1e-2)


@few
@given(
    kind=st.sampled_from(["ppo", "ppo continuous", "ppo masks"]),
    gamma=hundredths(0.8, 0.99),
    decay=hundredths(0.5, 0.98),
    clip=hundredths(0.1, 0.3),
    entropy=hundredths(0.01, 0.1),
    value=hundredths(0.2, 1),
    scale=hundredths(0.1, 2),
    extras=options("shared-trunk", "layer-norm", "normalise-advantages", "ratio-by-division"),
)
def test_ppo(kind, gamma, decay, clip, entropy, value, scale, extras):
    figures = f"lambda={decay} clip={clip} entropy={entropy} value-coef={value} scale={scale}"
    trace = traced(f"{kind}: {figures} {extras}", gamma=gamma).trace
    assert_read(
        trace,
        gamma=gamma,
        gae_lambda=decay,
        entropy_coef=entropy,
        value_coef=value,
        reward_scale=scale,
        epochs=2,
    )
    low, high = trace.intervals["clip"]
    assert low - 1e-4 <= clip <= high + 1e-4


@pytest.mark.parametrize("seed", range(3))
def test_epochs_in_which_every_value_is_clipped_count(seed):
    trace = traced("ppo: clip-values only-clipped-values lr=0.05 epochs=4", seed=seed).trace
    assert_read(trace, epochs=4, batch_size=32)
    low, high = trace.intervals["value_clip"]
    assert low <= 0.2 <= high
    assert trace.rule["value_clip_side"] == "both"
    assert trace.rule.get("values_taken") != "each epoch"


@few
@given(
    gamma=hundredths(0.8, 0.99),
    steps=st.integers(1, 4),
    tau=hundredths(0.01, 0.5),
    period=st.integers(1, 8),
    extras=options("double", "dueling", "huber", "prioritised"),
)
def test_dqn(gamma, steps, tau, period, extras):
    trace = traced(f"dqn: n-steps={steps} tau={tau} period={period} {extras}", gamma=gamma).trace
    assert_read(trace, gamma=gamma, n_steps=steps, tau=tau, target_period=period * COPIES)
    assert trace.rule["next_value"] == ("double" if "double" in extras else "max")


@few
@given(
    kind=st.sampled_from(["sac", "discrete_sac"]),
    gamma=hundredths(0.8, 0.99),
    alpha=hundredths(0.05, 0.5),
    tau=hundredths(0.01, 0.5),
)
def test_sac(kind, gamma, alpha, tau):
    trace = traced(f"{kind}: alpha={alpha} tau={tau}", gamma=gamma).trace
    assert_read(trace, gamma=gamma, alpha=alpha, target_alpha=alpha, tau=tau)
    assert trace.rule["twins"] == "min"
