"""Lists and frames become JSON Lines, so that the library reads them exactly as it reads a file."""

import json
import math
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from numbers import Number
from pathlib import Path
from typing import Any, TypeAlias

from levin._frames import Batch, Frame, batches, is_frame, is_missing, native, only_split
from levin._messages import InputError, naming
from levin._program import OWN_FILES

File: TypeAlias = str | os.PathLike[str]

Table: TypeAlias = Mapping[str, Iterable[Any]] | Iterable[Any] | Frame
"""A frame of pandas or polars, a table of Arrow, a data set, a dict of columns, or rows (dicts or tuples)."""


def positional_names(count: int) -> list[str]:
    """For columns of text that have no names."""
    return ["text", "text_pair"][:count] if count < 3 else [f"text{number + 1}" for number in range(count)]


def listed(data: Any) -> Any:
    """A table as it is, and any other collection as a list, which can be read twice."""
    data = only_split(data)
    if is_frame(data) or isinstance(data, Mapping):
        return data
    data = native(data)
    if isinstance(data, (bytes, set, frozenset)) or not isinstance(data, Iterable):
        raise TypeError(f"expected a list, a frame or a path, not {type(data).__name__}")
    return list(data)


def _columns_for(rows: Sequence[Sequence[Any]], task: str | None) -> Sequence[str]:
    """What the values of a tuple are, by the first one."""
    row = rows[0]
    if row and isinstance(row[0], Number) and not is_missing(row[0]):
        raise InputError("a row starts with a number, not a text; from a frame, leave out the index")
    if task == "embedding" and len(row) in (2, 3):
        has_third_text = any(isinstance(native(each[-1]), str) for each in rows if each)
        return ["anchor", "positive", "negative" if has_third_text else "score"][: len(row)]
    if task == "question-answering" and len(row) in (3, 4):
        return ["question", "context", "answer", "answer_start"][: len(row)]
    if task == "tagging" and len(row) == 2:
        return ["text", "spans"] if isinstance(native(row[0]), str) else ["tokens", "tags"]
    if len(row) in (2, 3):
        return [*positional_names(len(row) - 1), "label"]
    raise InputError(f"a row has {len(row)} values, which could mean several things; give each row as a dict")


def rows_of(data: Any, task: str | None = None) -> Iterator[Mapping[Any, Any]]:
    """Those of a table that has been `listed`."""
    if not isinstance(data, list):
        for batch in batches(data):
            yield from (dict(zip(batch, row, strict=True)) for row in zip(*batch.values(), strict=True))
        return
    columns: Sequence[str] = ()
    for index, row in enumerate(data):
        if is_frame(row):  # A table in parts, such as Arrow's batches.
            yield from rows_of(row)
        elif hasattr(row, "_asdict"):
            yield row._asdict()
        elif isinstance(row, Mapping):
            yield row
        elif isinstance(row, (tuple, list)):
            columns = columns or _columns_for(
                [each for each in data if isinstance(each, (tuple, list))], task
            )
            if len(row) != len(columns):
                raise InputError(f"row {index} has {len(row)} values, and the first has {len(columns)}")
            yield dict(zip(columns, row, strict=True))
        else:
            yield {"text": row}


def has_columns(data: Any) -> bool:
    """Whether what has been `listed` is a table with names, rather than texts or tuples."""
    return not isinstance(data, list) or (bool(data) and (isinstance(data[0], Mapping) or is_frame(data[0])))


def columns_of(table: Any) -> Batch:
    rows = list(rows_of(table))
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [native(row.get(name)) for row in rows] for name in names}


def _plain(value: Any) -> Any:
    """As JSON has it."""
    value = native(value)
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    if isinstance(value, (set, frozenset)):
        return sorted(map(_plain, value), key=str)
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    return None if is_missing(value) else str(value)


@contextmanager
def as_files(tables: Mapping[str, Any], task: str | None = None) -> Iterator[dict[str, Path]]:
    """A scratch file for each table, which has been `listed`.

    The files have no names, so they go with the last process that has them open, however that ends.
    """
    with ExitStack() as stack:
        descriptors = {}
        for name, table in tables.items():
            lines = stack.enter_context(tempfile.TemporaryFile("w", encoding="ascii"))
            lines.writelines(json.dumps(_plain(row)) + "\n" for row in rows_of(table, task))
            lines.flush()
            descriptors[name] = lines.fileno()
        with naming({descriptor: f"`{name}`" for name, descriptor in descriptors.items()}):
            yield {name: Path(OWN_FILES, str(descriptor)) for name, descriptor in descriptors.items()}
