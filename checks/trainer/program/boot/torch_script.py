"""Lets a program save and reload its scripted networks, although TorchScript is switched off.

With `PYTORCH_JIT=0`, `script` and `trace` return the network as it is, which has no `save`.
"""

from __future__ import annotations

import copy
import os
from functools import partial, wraps
from typing import Any

from .imports import after_import

# The network that was last saved to each path. The file has only its weights.
_saved: dict[str, Any] = {}


def install() -> None:
    """It takes effect when PyTorch is imported."""
    after_import("torch", _change)


def _change(torch: Any) -> None:
    def saveable(compile_: Any) -> Any:
        @wraps(compile_)
        def call(*arguments: Any, **options: Any) -> Any:
            result = compile_(*arguments, **options)
            if isinstance(result, torch.nn.Module) and not hasattr(result, "save"):
                result.save = partial(_save, result)
            return result

        return call

    original = torch.jit.load

    @wraps(original)
    def load(f: Any, *arguments: Any, **options: Any) -> Any:
        if _key(f) not in _saved:
            return original(f, *arguments, **options)
        network = copy.deepcopy(_saved[_key(f)])
        network.load_state_dict(torch.load(f))
        return network

    torch.jit.script, torch.jit.trace = saveable(torch.jit.script), saveable(torch.jit.trace)
    torch.jit.save, torch.jit.load = _save, load


def _save(m: Any, f: Any, _extra_files: Any = None) -> None:
    """The arguments have PyTorch's names."""
    import torch

    torch.save(m.state_dict(), f)
    _saved[_key(f)] = m


def _key(file: Any) -> str:
    return os.path.realpath(file) if isinstance(file, str | os.PathLike) else repr(file)
