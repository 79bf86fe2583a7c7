"""`distill`, which makes a faster model with the same answers."""

from collections.abc import Sequence
from typing import Any, TypedDict, cast

from levin._model import Model
from levin._results import Estimate
from levin._tables import File, Table
from levin._training import run_command


class MeasuredModel(TypedDict):
    name: str
    folder: str
    score: float
    loss: Estimate
    agreement: float | None
    texts_per_second: float
    bytes: int


class Distillation(TypedDict, total=False):
    status: str
    chosen: str
    model_folder: str
    models: list[MeasuredModel]
    held_out_rows: int
    by_labels: bool
    unseen: bool
    summary: str
    warnings: list[str]


def distill(
    model: File | Model,
    input: File | Sequence[File] | Table,
    *,
    output: File,
    max_loss: float | None = None,
    student: File | int | None = None,
    **flags: Any,
) -> Distillation:
    """Finds the fastest student within `max_loss` of `model`, and saves it in `output`.

    `input` is a list of texts, or files or a table as for `predict`. It needs no labels.
    `levin distill --help` lists the other keywords. After Ctrl-C, the same call resumes.
    """
    given = {"output": output, "max_loss": max_loss, "student": student, **flags}
    return cast(Distillation, run_command("distill", {"input": input}, model, None, given))
