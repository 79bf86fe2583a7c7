"""`finetune`, `pretrain` and `evaluate`. Their keywords are the commands' flags, with underscores."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from levin import _process
from levin._examples import as_table
from levin._flags import as_flags, words
from levin._frames import class_names, only_split
from levin._messages import InputError, warn
from levin._model import ClassNames, Model
from levin._results import Result, restore_labels
from levin._tables import File, Table, as_files, listed


def _is_path(item: object) -> bool:
    """A mistyped one counts, so that it is reported, and not trained on."""
    if isinstance(item, str):
        return bool(re.fullmatch(r"\S*([/*]\S*|\.\w+)", item, re.ASCII)) or os.path.exists(item)  # noqa: PTH110
    return isinstance(item, os.PathLike)


def run_command(
    command: str,
    data: dict[str, Any],
    model: Any,
    task: str | None,
    flags: dict[str, Any],
    *,
    holders: Sequence[int] = (),
    quiet: bool = False,
) -> Result:
    """`data` has paths and tables by their flags. The process keeps the descriptors in `holders` open.

    If `quiet`, the log is not shown, and its warnings become Python's.
    """
    tables = {}
    for name, value in data.items():
        if value is not None and not isinstance(value, (str, os.PathLike)):
            data[name] = value = listed(value)
            if not (isinstance(value, list) and value and all(map(_is_path, value))):
                tables[name] = value
    with as_files(tables, task) as files:
        source = model._source() if isinstance(model, Model) else model
        descriptors = [*holders, *(int(file.name) for file in files.values())]
        arguments = as_flags({"model": source, **data, **files, **flags})
        result = _process.run(command, arguments, descriptors, quiet)
        for message in result["warnings"] if quiet else []:
            warn(message)
        return result


def _label_order(train: object, label_column: object) -> list[str] | None:
    """The names of the `ClassLabel` to train on, so that the model's ids are the data set's."""
    names = class_names(only_split(train))
    for column in [*words(label_column), "label", "labels", *names]:
        if column in names:
            return names[column]
    return None


def _with_labels(
    texts: Any, y: Any, task: str | None, known: Sequence[Any] | None, flags: dict[str, Any]
) -> tuple[Any, dict[str, Any]]:
    if flags.get("label_column") is not None:
        raise InputError("give `y` or `label_column`, not both")
    return as_table(texts, y, task, known)


def finetune(
    train: File | Table | None = None,
    y: Iterable[Any] | Table | None = None,
    *,
    output: File,
    validation: File | Table | None = None,
    model: File | Model | None = None,
    task: str | None = None,
    labels: ClassNames | None = None,
    unlabelled: File | Sequence[File] | Table | None = None,
    **flags: Any,
) -> Result:
    """Trains a model for labels, entities, answers or vectors, and saves it in `output`.

    `train` is a file, a frame, a data set, a dict of columns, or a list of dicts or of (text, label) tuples.
    With `y`, it holds only the texts, and `validation` may be a tuple of texts and labels. `y` has a label,
    a list of labels, a row of 0 and 1, or an amount for each text.

    `unlabelled` holds more texts. With it and `labels`, which names the classes, `train` may be left out.

    `levin finetune --help` lists the other keywords. After Ctrl-C, the same call resumes.
    """
    if y is None:
        implied: dict[str, Any] = {"label_order": _label_order(train, flags.get("label_column"))}
    else:
        if task is None and flags.get("regression") is not None:
            task = "regression" if flags["regression"] else "classification"
        train, implied = _with_labels(train, y, task, flags.get("label_order"), flags)
        task = implied.get("task", task)
        if isinstance(validation, tuple) and len(validation) == 2:
            validation, _ = as_table(validation[0], validation[1], task, implied.get("label_order"))
    if unlabelled is None:
        unlabelled = flags.pop("unlabeled", None)
    data = {"train": train, "validation": validation, "unlabelled": unlabelled}
    if isinstance(labels, Mapping):
        data["labels_file"] = {"label": words(labels), "description": list(labels.values())}
    else:
        flags["labels"] = labels
    return run_command("finetune", data, model, task, {"output": output, **implied, "task": task, **flags})


def pretrain(
    input: File | Sequence[File] | Table | None = None,
    *,
    output: File | None = None,
    validation: File | Sequence[File] | Table | None = None,
    model: File | Model | None = None,
    **flags: Any,
) -> Result:
    """Trains an encoder on the masked words of files, folders, a list of texts, or a frame's `text_column`.

    `levin pretrain --help` lists the other keywords. After Ctrl-C, the same call resumes.
    """
    return run_command(
        "pretrain", {"input": input, "validation": validation}, model, None, {"output": output, **flags}
    )


def evaluate(
    model: File | Model,
    input: File | Sequence[File] | Table | None = None,
    y: Iterable[Any] | Table | None = None,
    **flags: Any,
) -> Result:
    """Measures a model on labelled rows, on texts and their `y`, or a pretrained one on text.

    `levin evaluate --help` lists the other keywords.
    """
    if isinstance(model, Model):
        flags = {**model.options, **flags}
    rows = input if input is None or isinstance(input, (str, os.PathLike)) else listed(input)
    task = None
    # The task says what `y` and the values of a tuple are.
    if y is not None or (isinstance(rows, list) and rows and isinstance(rows[0], (tuple, list))):
        loaded = model if isinstance(model, Model) else Model(model, {"accelerator": "cpu"})
        task = loaded.task
        if y is not None:
            rows, implied = _with_labels(rows, y, task, loaded.labels, flags)
            flags = {**implied, "task": None, "label_order": None, **flags}
    if isinstance(flags.get("against"), Model):
        flags["against"] = flags["against"]._source()
    result = run_command("evaluate", {"input": rows}, model, task, flags)
    restore_labels(result.get("changed", []), ("label", "answer", "against"), result.get("value_labels", []))
    return result
