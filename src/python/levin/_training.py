"""`finetune`, `pretrain` and `evaluate`. Their keywords are the commands' flags, with underscores."""

import os
from collections.abc import Sequence
from typing import Any

from levin import _process
from levin._flags import as_flags
from levin._model import Model
from levin._results import Result
from levin._tables import File, Table, as_files, listed


def _names_files(items: Any) -> bool:
    """Whether a list is one of paths. Texts have spaces, and are no files."""
    if (
        not isinstance(items, list)
        or not items
        or not all(isinstance(item, (str, os.PathLike)) for item in items)
    ):
        return False
    names = list(map(os.fspath, items))
    return not any(" " in name for name in names) or all(map(os.path.exists, names))


def _run(command: str, data: dict[str, Any], model: Any, task: str | None, flags: dict[str, Any]) -> Result:
    given = {
        name: value if isinstance(value, (str, os.PathLike)) else listed(value)
        for name, value in data.items()
        if value is not None
    }
    tables = {
        name: value
        for name, value in given.items()
        if not isinstance(value, (str, os.PathLike)) and not _names_files(value)
    }
    with as_files(tables, task) as files:
        source = model.name if isinstance(model, Model) else model
        return _process.run(command, as_flags({"model": source, **given, **files, **flags}))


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
    return _run("evaluate", {"input": input}, model, model.task if isinstance(model, Model) else None, flags)
