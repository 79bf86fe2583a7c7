"""The dicts that come back. They have the keys of the commands' JSON."""

import json
from collections.abc import Iterable
from typing import Any, TypeAlias, TypedDict

Label: TypeAlias = Any
"""A string, an integer, a float or a boolean, as in the table that the model was trained on."""


class Estimate(TypedDict):
    """The score to expect on new rows, with its 95% interval."""

    metric: str
    value: float
    low: float
    high: float


class Chosen(TypedDict):
    """The encoder that a run started from, the most tokens that it reads at once, and why it is that one."""

    model: str
    seq_length: int
    reason: str


class Result(TypedDict, total=False):
    status: str
    step: int
    metrics: dict[str, float]
    warnings: list[str]
    accelerator: str
    platform: str
    devices: int
    workers: int
    precision: str
    step_seconds: float
    tokens_per_second: float
    compiled: int
    found_lr: float
    examples: int
    truncated: int
    skipped: int
    seen: int
    held_out: bool
    estimate: Estimate
    chosen: Chosen
    classes: list[dict[str, Any]]
    confusion: list[list[int]]
    baseline: dict[str, Any]
    best_step: int
    best_by: str
    refit: bool
    search: list[dict[str, Any]]
    review: dict[str, Any]
    against: Estimate
    difference: Estimate
    better: int
    worse: int
    changed: list[dict[str, Any]]
    value_labels: list[str]
    output: str
    task: str
    inputs: list[str]
    outputs: list[str]
    files: list[str]


class Suspect(TypedDict):
    """One finding of `audit`. With several labels, `label` and `suggested` are lists."""

    row: int
    kind: str
    text: str
    label: Label
    suggested: Label | None
    score: float
    line: int
    other_row: int | None


def restore_labels(rows: list[dict[str, Any]], keys: Iterable[str], value_labels: list[str]) -> None:
    """Gives the labels under `keys` the values that they had in the user's table, such as 1 for "1"."""
    values = {name: json.loads(name) for name in value_labels}

    def own(label: Any) -> Any:
        if isinstance(label, list):
            return [own(each) for each in label]
        return values.get(label, label) if isinstance(label, str) else label

    for key in keys:
        for row in rows:
            row[key] = own(row[key])


class Entity(TypedDict):
    label: str
    text: str
    start: int
    end: int
    score: float


class Guess(TypedDict):
    token: str
    id: int
    score: float


class Word(TypedDict, total=False):
    """A positive `weight` speaks for the answer. Only the words of a pair have a `part`, which is 0 or 1."""

    text: str
    start: int
    end: int
    weight: float
    part: int


class Prediction(TypedDict, total=False):
    """Its keys follow the model's task."""

    label: Label | None
    labels: list[Label]
    scores: dict[Label, float]
    in_scope: float
    words: list[Word]
    value: float
    entities: list[Entity]
    answer: str
    start: int
    end: int
    score: float
    masks: list[list[Guess]]
    vector: list[float]


class RankedText(TypedDict):
    index: int
    score: float
    text: str
