"""A recording as a file: a NumPy archive, with one JSON document that says where its arrays go."""

from __future__ import annotations

import dataclasses
import json
import zipfile
import zlib
from enum import Enum
from functools import cache
from types import UnionType
from typing import IO, Any, get_args, get_origin, get_type_hints

import numpy as np

from .recording import Array, Recording

_FORMAT, _VERSION = "simple-rl-envs recording", 1
#: The first member of the archive, which holds the document. Its name is in the file's first bytes.
DOCUMENT = "simple-rl-recording"


def save(recording: Recording, file: IO[bytes], *, compress: bool = False) -> None:
    """Write a recording."""
    arrays: dict[str, Any] = {}
    document = {"format": _FORMAT, "version": _VERSION, "content": _encoded(recording, arrays)}
    arrays = {DOCUMENT: np.frombuffer(json.dumps(document).encode(), np.uint8), **arrays}
    (np.savez_compressed if compress else np.savez)(file, **arrays)


def load(file: IO[bytes]) -> Recording:
    """Read what `save` wrote. It runs no code, and anything else raises `ValueError`."""
    try:
        with np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            document = json.loads(arrays[DOCUMENT].tobytes())
            if (document["format"], document["version"]) != (_FORMAT, _VERSION):
                raise ValueError(f"it is {document['format']!r}, version {document['version']!r}")
            return _decoded(Recording, document["content"], arrays)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, OSError) as error:
        raise ValueError(f"it is damaged, or no such archive ({error})") from error
    except (KeyError, TypeError) as error:
        raise ValueError(f"a part of it is missing or misplaced ({error})") from error


def _encoded(value: Any, arrays: dict[str, Array]) -> Any:
    if isinstance(value, np.ndarray):
        name = str(len(arrays))
        arrays[name] = value
        return name
    if dataclasses.is_dataclass(value):
        return {name: _encoded(part, arrays) for name, part in vars(value).items()}
    if isinstance(value, tuple):
        return [_encoded(part, arrays) for part in value]
    return value.value if isinstance(value, Enum) else value


def _decoded(kind: Any, stored: Any, arrays: Any) -> Any:
    if get_origin(kind) is UnionType:
        return None if stored is None else _decoded(get_args(kind)[0], stored, arrays)
    if kind == Array:
        return arrays[stored]
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        fields = [pair for pair in _fields(kind).items() if pair[0] in stored]
        return kind(**{name: _decoded(own, stored[name], arrays) for name, own in fields})
    if get_origin(kind) is tuple:
        kinds = get_args(kind)
        kinds = kinds[:1] * len(stored) if kinds[-1] is Ellipsis else kinds
        return tuple(_decoded(own, part, arrays) for own, part in zip(kinds, stored, strict=True))
    return (get_origin(kind) or kind)(stored)


@cache
def _fields(kind: type) -> dict[str, Any]:
    return get_type_hints(kind)
