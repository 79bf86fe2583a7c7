"""Labels come back as the user's own values."""

import ast
import json
import subprocess
import sys

import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from transformers import AutoConfig

import levin

TEXTS = [f"{first} {second}" for first in "abcdef" for second in "uvwxyz"]


def typed(values):
    return {(type(value), value) for value in values}


@pytest.mark.parametrize(
    ("values", "column"),
    [
        ([10, -1, 2], list),
        ([10, -1, 2], np.array),
        ([10, -1, 2], lambda cells: pd.Series(cells, dtype="Int8")),
        ([10, -1, 2], pd.Categorical),
        ([10, -1, 2], pa.array),
        ([True, False], list),
        ([True, False], np.array),
        ([True, False], lambda cells: pd.Series(cells, dtype="boolean")),
        ([1.0, 0.0], lambda cells: np.array(cells, dtype=np.float32)),
        (["1", "0", "true"], list),
        ([1, "2", "other"], list),
    ],
)
def test_one_label(values, column, tiny, tmp_path):
    table = {"text": TEXTS, "label": column(values * (len(TEXTS) // len(values)))}
    levin.finetune(table, model=tiny, output=tmp_path, steps=2)
    model = levin.load(tmp_path)
    answer = model.predict("a u")
    assert typed(model.labels) == typed(answer["scores"]) == typed(values)
    assert typed([answer["label"]]) < typed(values)
    predicted = [answer["label"] for answer in model.predict(TEXTS)]
    right = np.mean([guess == label for guess, label in zip(predicted, values * len(TEXTS), strict=False)])
    assert right == pytest.approx(levin.evaluate(model, table)["metrics"]["accuracy"])


def test_several_labels_in_another_process_and_in_transformers(tiny, tmp_path):
    labels = [[7], np.array([7, 30]), {7, 5}] * 12
    levin.finetune(
        {"text": TEXTS, "labels": labels}, task="multi-label", model=tiny, output=tmp_path, steps=9
    )
    script = "import levin, sys; model = levin.load(sys.argv[1]); print((model.labels, model.predict('a u')))"
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True)
    own, answer = ast.literal_eval(printed)
    assert own == sorted(answer["scores"]) == [5, 7, 30]
    assert 7 in answer["labels"]
    assert AutoConfig.from_pretrained(tmp_path / "model").id2label == {0: "5", 1: "7", 2: "30"}


def test_a_folder_that_records_no_types_gives_strings(tiny, tmp_path):
    levin.finetune({"text": TEXTS, "label": [0, 1] * 18}, model=tiny, output=tmp_path, steps=2)
    file = tmp_path / "model/config.json"
    config = json.loads(file.read_text())
    del config["levin"]["value_labels"]
    file.write_text(json.dumps(config))
    assert levin.load(tmp_path).labels == ["0", "1"]


def test_a_class_label_keeps_its_names_and_its_ids(tiny, tmp_path):
    names = ["zebra", "-mole", "ant"]
    features = datasets.Features(
        {"text": datasets.Value("string"), "label": datasets.ClassLabel(names=names)}
    )
    table = datasets.Dataset.from_dict({"text": TEXTS, "label": [0, 0, 1, 2] * 8 + [-1] * 4}, features)
    result = levin.finetune(table, model=tiny, output=tmp_path, steps=2, skip_bad_rows=True)
    assert result["skipped"] == 4
    assert levin.load(tmp_path).labels == names
    labelled = table.select(range(32))
    by_name, by_id = (levin.evaluate(tmp_path, rows) for rows in (labelled, labelled.to_pandas()))
    assert by_name["confusion"] == by_id["confusion"]


@pytest.mark.parametrize("several", [False, True])
def test_a_class_without_rows_keeps_its_id(several, tiny, tmp_path):
    names = ["zebra", "mole", "ant", "bee"]
    kind = datasets.ClassLabel(names=names)
    features = datasets.Features(
        {"text": datasets.Value("string"), "label": datasets.List(kind) if several else kind}
    )
    labels = ([[0], [0, 2]] if several else [0, 2]) * 18
    table = datasets.Dataset.from_dict({"text": TEXTS, "label": labels}, features)
    task = "multi-label" if several else None
    levin.finetune(table, task=task, model=tiny, output=tmp_path, steps=2)
    model = levin.load(tmp_path)
    assert model.labels == names
    scores = model.predict(TEXTS[0])["scores"]
    assert max(scores["mole"], scores["bee"]) < min(scores["zebra"], scores["ant"])


def test_lists_of_class_labels_are_tags(tiny, tmp_path):
    tags = datasets.List(datasets.ClassLabel(names=["O", "B-X"]))
    features = datasets.Features({"tokens": datasets.List(datasets.Value("string")), "ner_tags": tags})
    columns = {"tokens": [text.split() for text in TEXTS], "ner_tags": [[0, 1]] * len(TEXTS)}
    table = datasets.Dataset.from_dict(columns, features)
    levin.finetune(table, task="tagging", model=tiny, output=tmp_path, steps=2)
    assert "B-X" in levin.load(tmp_path).labels


@pytest.mark.filterwarnings("ignore::levin.LevinWarning")
@pytest.mark.parametrize(
    "column",
    [
        pa.array,
        lambda cells: pa.chunked_array([cells]),
        lambda cells: list(pa.array(cells)),
        lambda cells: pa.array(cells).dictionary_encode(),
        lambda cells: pd.Series(cells, dtype=pd.ArrowDtype(pa.string())),
    ],
)
def test_a_null_in_an_arrow_column_is_missing(column, tiny, tmp_path):
    table = {"text": column([None, *TEXTS[1:]]), "label": column([*["x", "y"] * 17, None, None])}
    assert levin.finetune(table, model=tiny, output=tmp_path, steps=2, skip_bad_rows=True)["skipped"] == 3
    model = levin.load(tmp_path)
    assert model.labels == ["x", "y"]
    assert model.predict(column(["a", None])) == model.predict(["a", ""])
