"""Lists and frames become JSON Lines, so that the library reads them exactly as it reads a file."""

import json
import math
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from decimal import Decimal
from numbers import Number
from pathlib import Path
from typing import Any, TypeAlias

from levin._messages import InputError, naming
from levin._program import OWN_FILES

File: TypeAlias = str | os.PathLike[str]

Table: TypeAlias = Mapping[str, Iterable[Any]] | Iterable[Any]
"""A pandas frame, a dict of columns, or rows that are dicts or tuples."""


def is_frame(data: object) -> bool:
    return hasattr(data, "columns") and hasattr(data, "to_dict")


def native(value: Any) -> Any:
    """Python's own value for a scalar or an array of NumPy, pandas or Arrow."""
    for method in ("as_py", "to_pylist", "tolist"):
        if hasattr(value, method):
            return getattr(value, method)()
    return value


def is_missing(value: object) -> bool:
    """In any of pandas's ways, for a `native` value."""
    if isinstance(value, (float, Decimal)):
        return math.isnan(value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def class_names(data: object) -> dict[str, list[str]]:
    """The names of each column of a Hugging Face data set that holds a `ClassLabel`, or lists of one."""
    features = getattr(data, "features", None)
    if not isinstance(features, Mapping):
        return {}
    kinds: dict[str, Any] = {column: getattr(kind, "feature", kind) for column, kind in features.items()}
    return {column: kind.names for column, kind in kinds.items() if hasattr(kind, "int2str")}


def _class_name(value: Any, names: list[str]) -> Any:
    if isinstance(value, list):
        return [_class_name(item, names) for item in value]
    return None if value is None or value < 0 else names[value]  # A data set's -1 stands for no label.


def _with_class_names(row: Mapping[str, Any], names: Mapping[str, list[str]]) -> dict[str, Any]:
    return {
        column: _class_name(native(cell), names[column]) if column in names else cell
        for column, cell in row.items()
    }


def listed(data: Any) -> Any:
    """A table as it is, and any other collection as a list, which can be read twice."""
    if is_frame(data) or isinstance(data, Mapping):
        return data
    if names := class_names(data):
        return [_with_class_names(row, names) for row in data]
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
        return ["text", "label"] if len(row) == 2 else ["text", "text_pair", "label"]
    raise InputError(f"a row has {len(row)} values, which could mean several things; give each row as a dict")


def _rows_of_columns(columns: Mapping[Any, Iterable[Any]]) -> Iterator[Mapping[Any, Any]]:
    if any(isinstance(column, str) or not isinstance(column, Iterable) for column in columns.values()):
        raise InputError("a dict is taken for columns, each a list; put a single row in a list")
    cells = [list(column) for column in columns.values()]
    if len({len(column) for column in cells}) > 1:
        raise InputError(f"the columns differ in length: {dict(zip(columns, map(len, cells), strict=True))}")
    return (dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True))


def _rows(data: Any, task: str | None) -> Iterator[Mapping[Any, Any]]:
    if is_frame(data):
        if len(set(data.columns)) < len(data.columns):
            raise InputError("two columns of the frame have one name; rename one")
        data = {name: data[name] for name in data.columns}
    if isinstance(data, Mapping):
        yield from _rows_of_columns(data)
        return
    columns: Sequence[str] = ()
    for index, row in enumerate(data):
        if hasattr(row, "_asdict"):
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
            lines.writelines(json.dumps(_plain(row)) + "\n" for row in _rows(table, task))
            lines.flush()
            descriptors[name] = lines.fileno()
        with naming({descriptor: f"`{name}`" for name, descriptor in descriptors.items()}):
            yield {name: Path(OWN_FILES, str(descriptor)) for name, descriptor in descriptors.items()}
