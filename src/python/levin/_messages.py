"""Errors and warnings, in Python's own terms."""

import re
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar


class Error(Exception):
    """Anything that went wrong in Levin. The message says what, where, and what to do."""

    __module__ = "levin"


class InputError(Error, ValueError):
    """A wrong call or bad input: something that the caller can correct."""

    __module__ = "levin"


class LevinWarning(UserWarning):
    """Something that did not stop the work, but may spoil its result."""

    __module__ = "levin"


_FLAG = re.compile(r"(?<![\w\"'/-])--(?!help)([a-z][a-z_-]*)")
_OPEN_FILE = re.compile(r"/proc/\w+/fd/(\d+)")
_names: ContextVar[Mapping[int, str] | None] = ContextVar("names", default=None)


@contextmanager
def naming(files: Mapping[int, str]) -> Iterator[None]:
    """Within it, messages call the file of each descriptor by the name of the argument that it holds."""
    token = _names.set(files)
    try:
        yield
    finally:
        _names.reset(token)


def reworded(message: str) -> str:
    """With keywords in the place of flags."""
    names = _names.get() or {}
    message = _OPEN_FILE.sub(lambda file: names.get(int(file[1]), file[0]), message)
    return _FLAG.sub(lambda flag: f"`{flag[1].replace('-', '_')}`", message)


def error(message: str, is_callers: bool) -> Error:
    return (InputError if is_callers else Error)(reworded(message))


def warn(message: str) -> None:
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__package__") == "levin":
        frame, level = frame.f_back, level + 1
    warnings.warn(reworded(message), LevinWarning, stacklevel=level)
