"""What both writers share: nothing appears at the target until all of it has been written."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from simple_rl_envs.envs import BehaviorSpec, Episode, validation
from simple_rl_envs.envs.errors import InvalidTypeError, InvalidValueError


@contextmanager
def staged(target: Path, overwrite: bool) -> Iterator[Path]:
    """Yield a path for a file or folder, which becomes `target` if the block ends without error."""
    _refuse_existing(target, validation.flag("overwrite", overwrite))
    # Near the target, so that moving is one step, and hidden, so that Minari passes over it.
    nearest = next(folder for folder in target.absolute().parents if folder.exists())
    with tempfile.TemporaryDirectory(prefix=".simple-rl-", dir=nearest) as scratch:
        new, old = Path(scratch, "new"), Path(scratch, "old")
        yield new
        _refuse_existing(target, overwrite)  # It may have appeared meanwhile.
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            if target.is_dir():  # A file can be replaced in one step, but a folder cannot.
                target.rename(old)
            os.replace(new, target)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)


def _refuse_existing(target: Path, overwrite: bool) -> None:
    if target.exists() and not overwrite:
        raise InvalidValueError(
            f"{target} exists. To replace it, pass --overwrite, or overwrite=True in Python."
        )


def fitting(episodes: Iterable[Episode], spec: BehaviorSpec) -> Iterator[Episode]:
    """The episodes, of which there must be at least one, each held against the spec."""
    size, branches = spec.action_spec
    expected = ([item.shape for item in spec.observation_specs], size, branches)
    episode = None
    for episode in episodes:
        if not isinstance(episode, Episode):
            raise InvalidTypeError(f"episodes must hold Episodes, got {type(episode).__name__}.")
        found = (
            [obs.shape[1:] for obs in episode.obs],
            episode.action.continuous.shape[1],
            tuple(mask.shape[1] for mask in episode.action_mask),
        )
        if found != expected:
            raise InvalidValueError(
                f"An episode of {episode.behavior!r} does not fit the spec: its observation "
                f"shapes, continuous size and branches are {found}, not {expected}."
            )
        yield episode
    if episode is None:
        raise InvalidValueError("episodes is empty, so there is nothing to write.")
