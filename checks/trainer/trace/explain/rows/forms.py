"""In which form the observations reach the networks, in training and in the returned policy."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from ...recording import NEVER, Array, Recording
from ...rule import InputForm, ReturnedPolicy
from ..run import Run
from ..tolerances import FEWEST_FITTED_STEPS, FEWEST_SAMPLES, NEARLY_ALL
from .placement import place

# A running normaliser moves its output by far less than this, in deviations, once it has settled.
_DRIFT = 0.5


def input_form(run: Run, layers: Collection[int]) -> InputForm | None:
    """The form of the observations that these first layers take."""
    given = []  # For each layer: its rows' observations, whether they were raw, and their times.
    for table in run.networks.inputs:
        ids, raw = run.placement.ids[table.index], run.placement.raw[table.index]
        for layer in set(layers) & set(table.layer.tolist()):
            own = (table.layer == layer) & (ids >= 0)
            if form := _of_one_layer(run, ids[own], raw[own]):
                return form
            given.append((ids[own], raw[own], table.time[own]))
    if not any(len(own[0]) for own in given):
        return None
    ids, raw, times = map(np.concatenate, zip(*given, strict=True))
    if raw.all():
        return InputForm.RAW
    # A running normaliser starts as the identity, so only what comes after that counts.
    still_raw = ids[raw & (times > times[~raw].min())]
    if len(np.intersect1d(still_raw, ids[~raw])) < FEWEST_SAMPLES:
        return InputForm.RESCALED
    several_rounds = len(np.unique(run.round_of(run.networks.updates.time))) > 1
    return InputForm.BY_NETWORK if several_rounds else None


def _of_one_layer(run: Run, ids: Array, raw: Array) -> InputForm | None:
    """Its form, if it gets raw observations again after rescaled ones."""
    relapses = np.unique(ids[np.maximum.accumulate(~raw) & raw])
    if len(relapses) < FEWEST_FITTED_STEPS or (~raw).sum() < len(relapses):
        return None
    if run.steps.final[relapses].mean() >= NEARLY_ALL:
        return InputForm.FINAL_RAW
    # Clipping leaves some observations as they are, but always the same ones.
    in_both = np.isin(relapses, ids[~raw]).sum() >= FEWEST_FITTED_STEPS
    is_first = (run.steps.age[relapses] == 0).mean() >= NEARLY_ALL
    return InputForm.MIXED if in_both or is_first else InputForm.RESCALED


def returned_policy(recording: Recording) -> ReturnedPolicy | None:
    """Hold what the returned policy gives its networks against what training gave them."""
    recording = recording.second_run or recording
    if recording.networks is None or not len(recording.tried):
        return None
    (times, obs), (mode_time, mode_line) = recording.tried.T, recording.networks.train_mode
    (ids, raw, *_), verdicts = place(recording), []
    widest = max((shown.size for shown in recording.shown if shown.raw), default=0)
    for table in recording.networks.inputs:
        trained = np.flatnonzero(
            (table.time < times[0]) & (ids[table.index] >= 0) & (table.layer >= 0)
        )
        latest = dict(zip(ids[table.index[trained]].tolist(), trained, strict=True))
        rows = table.rows[:, 1:] if table.images else table.rows
        spread = (
            rows[list(latest.values())].std(axis=0) + 0.1 * table.images * rows.max()
            if latest
            else 0
        )
        for start, end, own in zip(times, [*times[1:], NEVER], obs.tolist(), strict=True):
            given = np.flatnonzero((table.time > start) & (table.time < end) & (table.layer >= 0))
            if len(given) == 0 or own not in latest:
                continue
            now, then = raw[table.index[[given[0], latest[own]]]]
            if table.images or rows.shape[1] < 2 * widest:
                gap = np.abs(rows[given[0]] - rows[latest[own]]) / (spread + 1e-12)
                verdicts.append(np.sqrt(np.mean(gap**2)) < _DRIFT)
            elif now or then:  # The earlier frames of a history differ, so only its form can agree.
                verdicts.append(now == then)
    share = float(np.mean(verdicts)) if len(verdicts) >= FEWEST_FITTED_STEPS else 0.5
    same = True if share >= NEARLY_ALL else False if share <= 1 - NEARLY_ALL else None
    return ReturnedPolicy(same, mode_line if mode_time > times[0] else "")
