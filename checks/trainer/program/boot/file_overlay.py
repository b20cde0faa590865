"""Lets the program write wherever it likes, while every write lands in a scratch folder.

A path has a shadow in that folder. Reading takes the shadow if there is one, and the real file if
not. Writing always takes the shadow, which starts as a copy.
"""

from __future__ import annotations

import builtins
import errno
import io
import os
import shutil
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial, update_wrapper, wraps
from typing import Any

from .imports import after_import

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
# Writers in compiled code, which do not pass through Python's `open`: where the path is among their
# arguments, and whether they change a file that exists.
_NATIVE_WRITERS = {
    ("torch", "save"): (1, False),
    ("torch.jit", "save"): (1, False),
    ("safetensors.torch", "save_file"): (1, False),
    ("sqlite3", "connect"): (0, True),
    ("sqlite3.dbapi2", "connect"): (0, True),
    ("cv2", "imwrite"): (0, False),
}


class Overlay:
    """The redirection of one process. `scratch` and `free` folders are written to directly."""

    def __init__(self, scratch: str, free: tuple[str, ...]) -> None:
        self._root = os.path.join(scratch, "files")
        self._free = tuple(os.path.join(os.path.realpath(path), "") for path in (scratch, *free))
        self._removed: set[str] = set()
        self._state = threading.local()

    def install(self) -> None:
        """Replace the functions through which Python reaches files."""
        builtins.open = io.open = self._opening(io.open, 1, "mode")
        os.open = self._opening(os.open, 1, "flags")
        wrappers: dict[str, Callable[..., Any]] = {
            "stat lstat access readlink listxattr chdir": self._read,
            "chmod utime truncate chown setxattr": self._change,
            "remove unlink rmdir": self._remove,
            "rename replace": self._rename,
            "symlink link": self._link,
            "mkdir": self._mkdir,
            "listdir": self._listdir,
            "scandir": self._scandir,
        }
        for names, wrapper in wrappers.items():
            for name in filter(partial(hasattr, os), names.split()):
                setattr(os, name, self._guarded(getattr(os, name), wrapper))
        shutil._use_fd_functions = False  # type: ignore[attr-defined]
        if hasattr(shutil, "_rmtree_impl"):
            shutil._rmtree_impl = shutil._rmtree_unsafe  # type: ignore[attr-defined]
        for (module, name), (place, updates) in _NATIVE_WRITERS.items():
            after_import(module, partial(self._redirect_native, name, place, updates))
        sys.addaudithook(self._refuse_others)

    def _real(self, path: Any) -> str | None:
        """The absolute path, or `None` if it needs no redirection."""
        if not isinstance(path, str | bytes | os.PathLike):
            return None
        folder, name = os.path.split(os.path.abspath(os.fsdecode(path)))
        full = os.path.join(os.path.realpath(folder), name)
        if full.startswith(self._root + os.sep) and os.name != "nt":
            return full[len(self._root) :]  # The program has changed into a shadow folder.
        return None if os.path.join(full, "").startswith(self._free) else full

    def _shadow(self, real: str) -> str:
        drive, rest = os.path.splitdrive(real)
        return os.path.join(self._root, drive.strip(":\\"), rest.lstrip(os.sep))

    def _hidden(self, real: str) -> bool:
        return any(real == gone or real.startswith(gone + os.sep) for gone in self._removed)

    def _visible(self, real: str) -> str:
        shadow = self._shadow(real)
        hides = os.path.lexists(shadow) and not (os.path.isdir(shadow) and os.path.isdir(real))
        return shadow if hides or self._hidden(real) else real

    def _readable(self, path: Any, real: str) -> Any:
        """The path as it was given if that will do, so that errors and `name` show it."""
        plain = self._visible(real) == real and not os.getcwd().startswith(self._root)
        return path if plain else self._visible(real)

    def _writable(self, real: str, *, copy: bool) -> str:
        shadow, source = self._shadow(real), self._visible(real)
        if not os.path.isdir(self._visible(os.path.dirname(real))):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), real)
        os.makedirs(os.path.dirname(shadow), exist_ok=True)
        if source == real and os.path.isdir(real):
            os.makedirs(shadow, exist_ok=True)
        elif source == real and copy and os.path.isfile(real):
            shutil.copyfile(real, shadow)
        return shadow

    @contextmanager
    def _inside(self) -> Iterator[None]:
        self._state.inside = True
        try:
            yield
        finally:
            self._state.inside = False

    def _guarded(self, original: Any, wrapper: Callable[..., Any]) -> Any:
        def call(*arguments: Any, **options: Any) -> Any:
            by_descriptor = any(options.get(n) is not None for n in options if n.endswith("dir_fd"))
            if getattr(self._state, "inside", False) or by_descriptor:
                return original(*arguments, **options)
            if not arguments:
                arguments = (options.pop("file", None) or options.pop("path", "."),)
            with self._inside():
                return wrapper(original, *arguments, **options)

        function = _Function(call, original)
        for supported in (os.supports_follow_symlinks, os.supports_fd, os.supports_effective_ids):
            if original in supported:
                supported.add(function)
        return function

    def _opening(self, original: Any, place: int, keyword: str) -> Any:
        def open_(original: Any, path: Any, *arguments: Any, **options: Any) -> Any:
            mode = arguments[place - 1] if len(arguments) >= place else options.get(keyword, "r")
            writes = mode & _WRITING if isinstance(mode, int) else set(mode) & set("wax+")
            anew = mode & os.O_TRUNC if isinstance(mode, int) else "w" in mode
            if (real := self._real(path)) is not None:
                path = self._writable(real, copy=not anew) if writes else self._readable(path, real)
            return original(path, *arguments, **options)

        return self._guarded(original, open_)

    def _read(self, original: Any, path: Any, *arguments: Any, **options: Any) -> Any:
        real = self._real(path)
        return original(self._readable(path, real) if real else path, *arguments, **options)

    def _change(self, original: Any, path: Any, *arguments: Any, **options: Any) -> Any:
        real = self._real(path)
        return original(self._writable(real, copy=True) if real else path, *arguments, **options)

    def _mkdir(self, original: Any, path: Any, *arguments: Any, **options: Any) -> None:
        real = self._real(path)
        if real and os.path.lexists(self._visible(real)):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), path)
        original(self._writable(real, copy=False) if real else path, *arguments, **options)

    def _remove(self, original: Any, path: Any, **options: Any) -> None:
        if (real := self._real(path)) is None:
            original(path)
            return
        os.lstat(self._visible(real))
        with suppress(FileNotFoundError):
            original(self._shadow(real))
        self._removed.add(real)

    def _rename(self, original: Any, source: Any, target: Any, **options: Any) -> None:
        old, new = self._real(source), self._real(target)
        if old and os.path.isdir(old) and not self._hidden(old):
            # `shutil.move` answers this error by copying, which is redirected file by file.
            raise OSError(errno.EXDEV, "A check cannot rename a real folder", source)
        source = self._writable(old, copy=True) if old else source
        original(source, self._writable(new, copy=False) if new else target)
        self._removed.update(filter(None, [old]))

    def _link(
        self, original: Any, source: Any, target: Any, *arguments: Any, **options: Any
    ) -> None:
        """A link to a real file would let a write through, so it leads to a shadow."""
        new = self._real(target)
        folder = os.path.dirname(new or target) if original.__name__ == "symlink" else ""
        old = self._real(os.path.join(folder, os.fsdecode(source)))
        source = self._writable(old, copy=True) if old else source
        original(source, self._writable(new, copy=False) if new else target, *arguments, **options)

    def _entries(self, real: str) -> list[os.DirEntry[str]]:
        found = {}
        for folder in dict.fromkeys([self._visible(real), self._shadow(real)]):
            if folder == self._visible(real) or os.path.isdir(folder):
                with os.scandir(folder) as entries:
                    for entry in entries:
                        if folder != real or not self._hidden(entry.path):
                            found[entry.name] = entry
        return list(found.values())

    def _untouched(self, real: str) -> bool:
        in_shadow = os.getcwd().startswith(self._root)
        return not (self._removed or in_shadow or os.path.isdir(self._shadow(real)))

    def _listdir(self, original: Any, path: Any) -> Any:
        real = self._real(path)
        if real is None or self._untouched(real):
            return original(path)
        return [entry.name for entry in self._entries(real)]

    def _scandir(self, original: Any, path: Any) -> Any:
        real = self._real(path)
        if real is None or self._untouched(real):
            return original(path)
        return _Listing(_Entry(entry, os.fsdecode(path)) for entry in self._entries(real))

    def _redirect_native(self, name: str, place: int, updates: bool, module: Any) -> None:
        original = getattr(module, name)

        @wraps(original)
        def write(*arguments: Any, **options: Any) -> Any:
            given = list(arguments)
            holders: list[tuple[Any, Any]] = [(options, k) for k in ("f", "filename", "database")]
            holders = [(given, place)] if len(given) > place else holders
            for holder, key in holders:
                if (holder is given or key in holder) and not getattr(self._state, "inside", False):
                    with self._inside():
                        special = str(holder[key]) == "" or str(holder[key]).startswith(
                            (":", "file:")
                        )
                        if not special and (real := self._real(holder[key])):
                            holder[key] = self._writable(real, copy=updates)
            return original(*given, **options)

        setattr(module, name, write)

    def _refuse_others(self, event: str, arguments: tuple[Any, ...]) -> None:
        """A write that comes past the redirection, as through `io.FileIO`, fails instead."""
        if event not in _AUDITED or getattr(self._state, "inside", False):
            return
        if event == "open" and not arguments[2] & _WRITING:
            return
        with self._inside():
            for path in arguments[: _AUDITED[event]]:
                if self._real(path) and not os.fsdecode(path).startswith(self._free):
                    raise PermissionError(errno.EACCES, "A check may not change this file", path)


#: How many of each event's first arguments are paths.
_AUDITED = {
    "open": 1,
    "os.remove": 1,
    "os.rmdir": 1,
    "os.mkdir": 1,
    "os.rename": 2,
    "os.truncate": 1,
}


class _Function:
    """As a built-in function, it does not bind when a class keeps it as an attribute."""

    def __init__(self, call: Callable[..., Any], original: Any) -> None:
        self._call = call
        update_wrapper(self, original)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self._call(*arguments, **options)


class _Entry:
    """A directory's entry, under the path that the program knows."""

    def __init__(self, entry: os.DirEntry[str], folder: str) -> None:
        self._entry, self.path = entry, os.path.join(folder, entry.name)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._entry, name)

    def __fspath__(self) -> str:
        return self.path


class _Listing:
    """What `os.scandir` returns."""

    def __init__(self, entries: Any) -> None:
        self._entries = iter(list(entries))

    def __iter__(self) -> _Listing:
        return self

    def __next__(self) -> _Entry:
        return next(self._entries)

    def __enter__(self) -> _Listing:
        return self

    def __exit__(self, *error: object) -> None:
        pass

    def close(self) -> None:
        pass
