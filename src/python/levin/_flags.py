"""From keywords to a command's flags."""

import os
from collections.abc import Iterable, Mapping
from datetime import timedelta


def _word(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f}s"
    return os.fsdecode(value) if isinstance(value, (bytes, os.PathLike)) else str(value)


def words(value: object) -> list[str]:
    """Those of one value, of a list, or of None."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if value is None:
        return []
    is_list = isinstance(value, Iterable) and not isinstance(value, (str, bytes))
    return [_word(item) for item in value] if is_list else [_word(value)]  # type: ignore[attr-defined]


def as_flags(keywords: Mapping[str, object]) -> list[str]:
    flags = []
    for keyword, value in keywords.items():
        if keyword in ("help", "json"):
            raise TypeError(f"`{keyword}` is for the command alone")
        flag, given = f"--{keyword.replace('_', '-')}", words(value)
        # A repeated flag adds to its list, and a word after "=" may start with a dash.
        for index, word in enumerate(given):
            flags.append(f"{flag}={word}" if index == 0 or word.startswith("-") else word)
    return flags
