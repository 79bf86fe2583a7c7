"""`audit`, which finds the rows of a labelled table that need another look."""

from typing import Any, cast

from levin._model import Model
from levin._results import Suspect, restore_labels
from levin._tables import File, Table
from levin._training import run_command


def audit(
    input: File | Table,
    *,
    validation: File | Table | None = None,
    output: File | None = None,
    model: File | Model | None = None,
    task: str | None = None,
    **flags: Any,
) -> list[Suspect]:
    """The lines of `levin audit`, as dicts: wrong labels, duplicates, conflicts, outliers and leaks.

    The tables are as for `finetune`, and a suspect's "row" is its position in `input`, as `iloc` takes it.
    `levin audit --help` lists the other keywords.
    """
    data = {"input": input, "validation": validation}
    result = cast(
        dict[str, Any], run_command("audit", data, model, task, {"output": output, "task": task, **flags})
    )
    restore_labels(result["suspects"], ("label", "suggested"), result["value_labels"])
    return cast(list[Suspect], result["suspects"])
