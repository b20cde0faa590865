"""In which form the observations reach the networks, in training and in the returned policy."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from ...recording import NEVER, Recording
from ...rule import InputForm, ReturnedPolicy
from ..run import Run
from ..tolerances import FEWEST_FITTED_STEPS, NEARLY_ALL
from .placement import place

# A running normaliser moves its output by far less than this, in deviations, once it has settled.
_DRIFT = 0.5


def input_form(run: Run, layers: Collection[int]) -> InputForm | None:
    """The form of the observations that these first layers take."""
    latest: dict[bool, int] = {}  # By whether it was raw: the time of a layer's last row.
    first_rescaled = NEVER
    for table in run.networks.inputs:
        ids, raw = run.placement.ids[table.index], run.placement.raw[table.index]
        for layer in set(layers) & set(table.layer.tolist()):
            own = np.flatnonzero((table.layer == layer) & (ids >= 0))
            # A running normaliser starts as the identity, so raw and then rescaled is sound.
            rescaled = np.maximum.accumulate(~raw[own])
            relapses = np.unique(ids[own[rescaled & raw[own]]])
            if len(relapses) >= FEWEST_FITTED_STEPS and (~raw[own]).sum() >= len(relapses):
                if run.steps.final[relapses].mean() >= NEARLY_ALL:
                    return InputForm.FINAL_RAW
                # Clipping leaves some observations as they are, but always the same ones.
                in_both = np.isin(relapses, ids[own[~raw[own]]]).sum() >= FEWEST_FITTED_STEPS
                is_first = (run.steps.age[relapses] == 0).mean() >= NEARLY_ALL
                return InputForm.MIXED if in_both or is_first else InputForm.RESCALED
            if len(own):
                # The larger of two frames is now and then one of them, so one row does not tell.
                is_raw = bool(raw[own[-FEWEST_FITTED_STEPS:]].all())
                latest[is_raw] = max(latest.get(is_raw, 0), table.time[own[-1]])
                first_rescaled = table.time[own[rescaled]].min(initial=first_rescaled)
    # A network that rescales its own input shows it only while that is the identity.
    if False in latest and latest.get(True, 0) < first_rescaled:
        return InputForm.RESCALED
    if len(latest) == 1:
        return InputForm.RAW if True in latest else InputForm.RESCALED
    several_rounds = len(np.unique(run.round_of(run.networks.updates.time))) > 1
    return InputForm.BY_NETWORK if latest and several_rounds else None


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
