"""From scikit-learn's `X` and `y` to a table, and to the flags that say how to read it."""

import os
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from levin._frames import Batch, class_name, column_class_names, is_missing, native
from levin._messages import InputError
from levin._tables import columns_of, has_columns, listed, positional_names

SEQUENCE_TASKS = (None, "classification", "regression", "multi-label")
"""Those whose tables have columns of text, and one of labels."""


def text_columns(texts: Any) -> tuple[Batch, bool]:
    """The columns of an `X`, and whether they came with names."""
    if texts is None or isinstance(texts, (str, os.PathLike)):
        raise InputError(f"`X` is {texts!r:.60}; give a list of texts, or a frame")
    if hasattr(texts, "toarray"):
        raise InputError("`X` is a sparse matrix; give the texts themselves")
    data = listed(texts)
    if has_columns(data):
        columns = columns_of(data)
        if all(isinstance(name, str) for name in columns):
            return columns, True
        cells = list(columns.values())
    else:
        cells = _transposed(list(map(native, data)))
    return dict(zip(positional_names(len(cells)), cells, strict=True)), False


def _transposed(rows: list[Any]) -> list[list[Any]]:
    if not any(isinstance(row, (tuple, list)) for row in rows):
        return [rows]
    if not all(isinstance(row, (tuple, list)) and len(row) == len(rows[0]) for row in rows):
        raise InputError('the rows of `X` differ in length; for lists of words, give `task="tagging"`')
    return [list(map(native, column)) for column in zip(*rows, strict=True)]


def targets(y: Any) -> tuple[list[Any], list[Any] | None]:
    """A value or a list for each row of a `y`, and the names of its columns if it has several."""
    if isinstance(y, (str, os.PathLike)):
        raise InputError(f"`y` is {y!r:.60}; give a label for each text, or name a column in `label_column`")
    data = listed(y.toarray() if hasattr(y, "toarray") else y)
    names = None
    if isinstance(data, list):
        rows = list(map(native, data))
    else:
        columns = columns_of(data)
        names, rows = list(columns), list(zip(*columns.values(), strict=True))
    rows = [list(map(native, row)) if isinstance(row, (tuple, list)) else row for row in rows]
    if all(isinstance(row, list) and len(row) == 1 for row in rows):
        return [row[0] for row in rows], None
    return rows, names


def expect_same_length(rows: int, labels: Sequence[Any]) -> None:
    if rows != len(labels):
        raise InputError(f"`X` has {rows} rows, and `y` has {len(labels)}")


def is_indicator_matrix(rows: list[Any]) -> bool:
    return bool(rows) and all(
        isinstance(row, list)
        and len(row) == len(rows[0]) > 1
        and all(isinstance(flag, (int, float)) and flag in (0, 1) for flag in row)
        for row in rows
    )


def is_categorical(y: object) -> bool:
    return str(getattr(y, "dtype", getattr(y, "type", ""))).startswith(("category", "dictionary"))


def has_fractions(values: list[Any]) -> bool:
    return any(
        isinstance(value, (float, Decimal)) and not is_missing(value) and value % 1 for value in values
    )


def _spelling_key(label: object) -> object:
    """The same for any two labels that the library would merge in a file."""
    key = "".join(unicodedata.normalize("NFKC", str(label)).casefold().split())
    try:
        return float(key.replace(",", ".").replace("\u2212", "-")).hex()
    except ValueError:
        return "".join(filter(str.isalnum, key))


def _order_of_twins(labels: list[Any]) -> list[Any] | None:
    """A `label_order` if labels such as "A" and "a" need one to stay classes of their own."""
    own = {label for label in labels if isinstance(label, (str, int, float)) and not is_missing(label)}
    if len(set(map(_spelling_key, own))) == len(own):
        return None
    by_name: dict[str, Any] = {}
    for label in sorted(own, key=lambda label: (str(label), repr(label))):
        name = str(label).lower() if isinstance(label, bool) else str(label).strip()
        if (other := by_name.setdefault(name, label)) is not label:
            raise InputError(f"the labels {other!r} and {label!r} would have one name in a model; change one")
    return list(by_name)


def _flagged_labels(rows: list[Any], names: Sequence[Any] | None) -> tuple[list[Any], list[Any]]:
    """The cells for an indicator matrix, and the labels of its columns."""
    places = list(range(len(rows[0])))
    order = places if names is None else list(map(native, names))
    if len(order) != len(places):
        raise InputError(f"`y` has {len(places)} columns, for {len(order)} labels")
    if order == places:  # The library numbers the places of a list of flags.
        return [list(map(int, row)) for row in rows], order
    return _cells_of([[name for name, flag in zip(order, row, strict=True) if flag] for row in rows]), order


def _cells_of(lists: list[list[Any]]) -> list[Any]:
    """As a list, names such as "x" and "y" could be read as flags. Numbers need one, to keep their type."""
    are_names = all(isinstance(label, str) for row in lists for label in row)
    return [dict.fromkeys(row, 1) for row in lists] if are_names else lists


def _label_lists(rows: list[Any]) -> list[list[Any]]:
    for index, row in enumerate(rows):
        if not isinstance(row, (list, set, frozenset)):
            raise InputError(f"row {index} of `y` is {row!r:.40}, where other rows have a list of labels")
    return [row if isinstance(row, list) else sorted(map(native, row), key=str) for row in rows]


def _labels(y: Any, task: str | None, known: Sequence[Any] | None) -> tuple[list[Any], dict[str, Any]]:
    """The cells of the label column, and the flags that follow from them."""
    rows, columns = targets(y)
    declared = column_class_names(y)
    if declared:
        rows = [class_name(row, declared) for row in rows]
    if task not in SEQUENCE_TASKS:
        return rows, {}
    if not any(isinstance(row, (list, set, frozenset)) for row in rows):
        if task is None and is_categorical(y):
            task = "classification"
        elif task is None and has_fractions(rows):
            task = "regression"
        order = None if task == "regression" else declared or _order_of_twins(rows)
        return rows, {"task": task, "label_order": order}
    if is_indicator_matrix(rows):
        is_unnamed = columns is None or columns == list(range(len(columns)))
        cells, order = _flagged_labels(rows, known if is_unnamed else columns)
    elif columns or getattr(y, "ndim", 1) > 1:
        raise InputError("a `y` of several columns must hold only 0 and 1, with a column for each label")
    else:
        lists = _label_lists(rows)
        cells, order = (
            _cells_of(lists),
            declared or _order_of_twins([label for row in lists for label in row]),
        )
    return cells, {"task": task or "multi-label", "label_order": order, "label_separator": ","}


def as_table(
    texts: Any, y: Any, task: str | None, known: Sequence[Any] | None = None
) -> tuple[Any, dict[str, Any]]:
    """A table of both, and its flags. `known` are the labels for the columns of an indicator matrix."""
    labels, flags = _labels(y, task, known)
    if task == "tagging":
        sentences = listed(texts)
        if not isinstance(sentences, list):
            raise InputError("for tagging, `X` is a list or a series, with a text or its words for each row")
        expect_same_length(len(sentences), labels)
        return list(zip(sentences, labels, strict=True)), flags
    columns, are_named = text_columns(texts)
    expect_same_length(len(next(iter(columns.values()), [])), labels)
    if task not in SEQUENCE_TASKS:  # A tuple's values go by their places.
        return list(zip(*columns.values(), labels, strict=True)), flags
    label_column = "label"
    while label_column in map(_spelling_key, columns):
        label_column += "s"
    if not are_named or len(columns) == 1:
        flags["text_column"] = list(columns)
    return {**columns, label_column: labels}, {**flags, "label_column": label_column}
