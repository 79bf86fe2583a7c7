"""`export`, which writes a model for other runtimes."""

from typing import Any

from levin._model import Model
from levin._results import Result
from levin._tables import File
from levin._training import run_command


def export(model: File | Model, output: File, *, precision: str | int | None = None, **flags: Any) -> Result:
    """Writes `model.onnx`, the tokenizer's files and `config.json` to the folder `output`.

    `precision` is 32 or "int8". `levin export --help` lists the other keywords.
    """
    return run_command("export", {}, model, None, {"output": output, "precision": precision, **flags})
