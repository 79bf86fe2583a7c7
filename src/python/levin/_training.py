"""`finetune`, `pretrain` and `evaluate`. Their keywords are the commands' flags, with underscores."""

import os
import re
from collections.abc import Sequence
from typing import Any

from levin import _process
from levin._flags import as_flags, words
from levin._model import Model
from levin._results import Result, restore_labels
from levin._tables import File, Table, as_files, class_names, listed


def _is_path(item: object) -> bool:
    """A mistyped one counts, so that it is reported, and not trained on."""
    if isinstance(item, str):
        return bool(re.fullmatch(r"\S*([/*]\S*|\.\w+)", item, re.ASCII)) or os.path.exists(item)  # noqa: PTH110
    return isinstance(item, os.PathLike)


def _run(command: str, data: dict[str, Any], model: Any, task: str | None, flags: dict[str, Any]) -> Result:
    tables = {}
    for name, value in data.items():
        if value is not None and not isinstance(value, (str, os.PathLike)):
            data[name] = value = listed(value)
            if not (isinstance(value, list) and value and all(map(_is_path, value))):
                tables[name] = value
    with as_files(tables, task) as files:
        source = model._source() if isinstance(model, Model) else model
        descriptors = [int(file.name) for file in files.values()]
        return _process.run(command, as_flags({"model": source, **data, **files, **flags}), descriptors)


def _label_order(train: object, label_column: object) -> list[str] | None:
    """The names of the `ClassLabel` to train on, so that the model's ids are the data set's."""
    names = class_names(train)
    for column in [*words(label_column), "label", "labels", *names]:
        if column in names:
            return names[column]
    return None


def finetune(
    train: File | Table | None = None,
    *,
    output: File,
    validation: File | Table | None = None,
    model: File | Model | None = None,
    task: str | None = None,
    **flags: Any,
) -> Result:
    """Trains a model for labels, entities, answers or vectors, and saves it in `output`.

    `train` is a file, a pandas frame, a dict of columns, or a list of dicts or of (text, label) tuples.
    `levin finetune --help` lists the other keywords. After Ctrl-C, the same call resumes.
    """
    flags.setdefault("label_order", _label_order(train, flags.get("label_column")))
    return _run(
        "finetune",
        {"train": train, "validation": validation},
        model,
        task,
        {"output": output, "task": task, **flags},
    )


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
    return _run(
        "pretrain", {"input": input, "validation": validation}, model, None, {"output": output, **flags}
    )


def evaluate(model: File | Model, input: File | Sequence[File] | Table | None = None, **flags: Any) -> Result:
    """Measures a model on labelled rows, or a pretrained one on text; see `levin evaluate --help`."""
    if isinstance(model, Model):
        flags = {**model.options, **flags}
    rows = input if input is None or isinstance(input, (str, os.PathLike)) else listed(input)
    task = None
    if isinstance(rows, list) and rows and isinstance(rows[0], (tuple, list)):  # The task names their values.
        task = (model if isinstance(model, Model) else Model(model, {"accelerator": "cpu"})).task
    if isinstance(flags.get("against"), Model):
        flags["against"] = flags["against"]._source()
    result = _run("evaluate", {"input": rows}, model, task, flags)
    restore_labels(result.get("changed", []), ("label", "answer", "against"), result.get("value_labels", []))
    return result
