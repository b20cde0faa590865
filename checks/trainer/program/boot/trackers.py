"""Switches experiment trackers off, so that a program goes on although it cannot reach them."""

from __future__ import annotations

from collections import Counter
from functools import partial, wraps
from pathlib import Path
from typing import Any

from .imports import after_import

# TensorBoard's files are thrown away, and our short episodes would fill them with much effort. So
# many values of each tag are kept, for a program that reads them back.
_EVENTS_OF_A_TAG = 100


def switches(scratch: Path) -> dict[str, str]:
    """The environment variables that do most of it."""
    return {
        "WANDB_MODE": "disabled",
        "WANDB_ERROR_REPORTING": "false",
        "SWANLAB_MODE": "disabled",
        "NEPTUNE_MODE": "debug",
        "COMET_AUTO_LOG_DISABLE": "1",
        "COMET_START_ONLINE": "0",
        "COMET_DISABLE_AUTO_LOGGING": "1",
        "CLEARML_OFFLINE_MODE": "1",
        # MLflow has no switch, so it gets a store of its own.
        "MLFLOW_TRACKING_URI": _mlflow_store(scratch),
        "MLFLOW_ALLOW_FILE_STORE": "true",
        "MLFLOW_DISABLE_TELEMETRY": "true",
    }


def switch_off(scratch: Path) -> None:
    """Overrule an address or a mode that the program sets in its code."""
    after_import("wandb", _disable_wandb)
    for package in ("tensorboard.summary.writer", "tensorboardX"):
        after_import(f"{package}.event_file_writer", _thin_events)
    for module, name in (
        ("mlflow.tracking._tracking_service.utils", "_resolve_tracking_uri"),
        ("mlflow.tracking._tracking_service.utils", "get_tracking_uri"),
        ("mlflow.tracking._model_registry.utils", "_resolve_registry_uri"),
    ):
        after_import(module, partial(_always_return, _mlflow_store(scratch), name))


def _mlflow_store(scratch: Path) -> str:
    return (scratch / "mlflow").as_uri()


def _always_return(answer: str, name: str, module: Any) -> None:
    setattr(module, name, lambda *arguments, **options: answer)


def _thin_events(module: Any) -> None:
    original, counts = module.EventFileWriter.add_event, Counter[tuple[str, ...]]()

    @wraps(original)
    def add_event(writer: Any, event: Any) -> None:
        key = str(writer.get_logdir()), *(value.tag for value in event.summary.value)
        counts[key] += 1
        if counts[key] <= _EVENTS_OF_A_TAG:
            original(writer, event)

    module.EventFileWriter.add_event = add_event


def _disable_wandb(wandb: Any) -> None:
    if not hasattr(wandb, "init"):  # A folder of old runs has this name too.
        return
    original = wandb.init

    @wraps(original)
    def init(*arguments: Any, **options: Any) -> Any:
        return original(*arguments, **options | {"mode": "disabled"})

    wandb.init = init
