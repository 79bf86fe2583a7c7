"""The tables of pandas, polars, Arrow and Hugging Face, known by their methods, so that none is imported."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any, Protocol, TypeAlias

from levin._messages import InputError

Batch: TypeAlias = dict[Any, list[Any]]
"""Some rows of a table, by column."""

BATCH_ROWS = 4096


class Frame(Protocol):
    """For type checkers: a table that cannot be iterated, as a lazy frame and Arrow's table cannot."""

    @property
    def schema(self) -> Any: ...


def native(value: Any) -> Any:
    """Python's own value for a scalar, an array or a series."""
    if value is None or type(value) in (str, int, float):
        return value
    for method in ("as_py", "to_pylist", "tolist", "to_list"):
        if hasattr(value, method):
            return getattr(value, method)()
    return value


def is_missing(value: object) -> bool:
    """In any of pandas's ways, for a `native` value."""
    if isinstance(value, (float, Decimal)):
        return math.isnan(value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def _has(data: object, *members: str) -> bool:
    """It asks the type, since a frame answers for its columns' names too."""
    return all(hasattr(type(data), member) for member in members)


def _is_data_set(data: object) -> bool:
    return _has(data, "with_format", "iter", "features")


def is_frame(data: object) -> bool:
    """Whether `batches` reads it. A dict of columns is no frame, since a row is a dict too."""
    if isinstance(data, (str, tuple, list, dict)):
        return False
    methods = ("collect_schema", "to_batches", "to_pydict", "read_next_batch")
    return _is_data_set(data) or _has(data, "columns", "to_dict") or any(_has(data, name) for name in methods)


def only_split(data: Any) -> Any:
    """The data set in a `DatasetDict` of one. Anything else stays as it is."""
    if not (isinstance(data, Mapping) and data and all(map(_is_data_set, data.values()))):
        return data
    if len(data) == 1:
        return next(iter(data.values()))
    splits = [f'"{split}"' for split in data]
    raise InputError(
        f"a {type(data).__name__} has the splits {', '.join(splits)}; give one, as in data[{splits[0]}]"
    )


def _names_of(feature: Any) -> list[str] | None:
    kind = getattr(feature, "feature", feature)
    return kind.names if _has(kind, "int2str") else None


def class_names(data: Any) -> dict[str, list[str]]:
    """The names of each column of a Hugging Face data set that holds a `ClassLabel`, or lists of one."""
    features = (data.features or {}) if _is_data_set(data) else {}
    return {column: names for column, feature in features.items() if (names := _names_of(feature))}


def column_class_names(column: object) -> list[str] | None:
    """The same for one column, such as `data["label"]`."""
    return _names_of(getattr(column, "features", None))


def class_name(value: Any, names: list[str]) -> Any:
    value = native(value)
    if isinstance(value, list):
        return [class_name(item, names) for item in value]
    # A data set's -1 stands for no label.
    return None if is_missing(value) or value < 0 else names[int(value)]


def _batches_of_data_set(data: Any) -> Iterator[Batch]:
    names = class_names(data)
    media = [column for column, kind in (data.features or {}).items() if _has(kind, "decode_example")]
    for part in (data.remove_columns(media) if media else data).iter(BATCH_ROWS):
        for batch in batches(part):  # A part has the data set's format, which may be a frame.
            for column in names.keys() & batch.keys():
                batch[column] = [class_name(cell, names[column]) for cell in batch[column]]
            yield batch


def _expect_different(names: Sequence[Any]) -> None:
    if len(set(names)) < len(names):
        raise InputError("two columns of the frame have one name; rename one")


def _batch_of(columns: Mapping[Any, Any]) -> Batch:
    cells = {name: native(column) for name, column in columns.items()}
    if any(isinstance(column, str) or not isinstance(column, Iterable) for column in cells.values()):
        raise InputError("a dict is taken for columns, each a list; put a single row in a list")
    batch = {name: list(column) for name, column in cells.items()}
    lengths = {name: len(column) for name, column in batch.items()}
    if len(set(lengths.values())) > 1:
        raise InputError(f"the columns differ in length: {lengths}")
    return batch


def batches(table: Any) -> Iterator[Batch]:
    """Those of a frame or of a dict of columns. Only one at a time becomes Python's objects."""
    if isinstance(table, Mapping):
        yield _batch_of(table)
    elif _is_data_set(table):
        yield from _batches_of_data_set(table)
    elif _has(table, "collect_schema"):  # A frame of polars, lazy or not.
        for part in table.lazy().collect().iter_slices(BATCH_ROWS):
            yield part.to_dict(as_series=False)
    elif _has(table, "to_batches") or _has(table, "read_next_batch"):
        for part in table.to_batches() if _has(table, "to_batches") else table:
            yield from batches(part)
    elif _has(table, "to_pydict"):
        _expect_different(table.schema.names)
        for start in range(0, len(table), BATCH_ROWS):
            yield table.slice(start, BATCH_ROWS).to_pydict()
    else:
        _expect_different(table.columns)
        yield _batch_of({name: table[name] for name in table.columns})
