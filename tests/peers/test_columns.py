"""A model of several columns gives one answer in `predict`, in the server and in transformers."""

import csv
import json
import random
from pathlib import Path

import pytest
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

TINY = Path(__file__).parents[1] / "fixtures" / "bert"
EXACT = ("--precision", "32", "--threads", "1")


def trained(levin, folder, names):
    """The model's folder, and a few of its rows, of which the first has a blank field."""
    draw = random.Random(0)
    rows = [{name: " ".join(draw.choices("abcdefgh", k=4)) for name in names} for _ in range(40)]
    rows[0][names[0]] = ""
    with (folder / "train.csv").open("w", newline="") as stream:
        writer = csv.DictWriter(stream, [*names, "label"])
        writer.writeheader()
        writer.writerows(row | {"label": "xy"[index % 2]} for index, row in enumerate(rows))
    files = ("--train", folder / "train.csv", "--output", folder / "run")
    levin("finetune", "--model", TINY, *files, "--steps", 2, *EXACT)
    return folder / "run" / "model", rows[:3]


def score_in_transformers(folder, row):
    model = AutoModelForSequenceClassification.from_pretrained(folder)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    fields = [row[name] for name in model.config.levin["text_columns"]]
    if len(fields) == 2:
        inputs = tokenizer([fields[0]], [fields[1]], return_tensors="pt")
    else:
        inputs = tokenizer(
            ["\n".join(field.strip() for field in fields if field.strip())], return_tensors="pt"
        )
    with torch.no_grad():
        return model(**inputs).logits.softmax(-1)[0, 0].item()


def score_of_x(answer):
    return next(item["score"] for item in answer if item["label"] == "x")


@pytest.mark.parametrize("names", [("title", "text"), ("subject", "body"), ("subject", "body", "wish")])
def test_fields_give_one_answer_everywhere(levin, serve, tmp_path, names):
    model, rows = trained(levin, tmp_path, names)
    expected = pytest.approx([score_in_transformers(model, row) for row in rows], abs=1e-5)
    lines = levin("predict", "--model", model, "--input", tmp_path / "train.csv", *EXACT).stdout.splitlines()
    assert [json.loads(line)["scores"]["x"] for line in lines[:3]] == expected

    server = serve(model, *EXACT)
    for path in ["/predict", "/"]:
        assert [score_of_x(answer) for answer in server.post(path, {"inputs": rows})] == expected
    filled = {name: cell for name, cell in rows[0].items() if cell}
    text = "\n".join(filled.values())
    for same in [filled, text, {"text": text}]:
        assert server.post("/predict", {"inputs": same}) == server.post("/predict", {"inputs": rows[0]})
    assert names[0] in server.post("/predict", {"inputs": {}}, 422)["error"]
    assert "inputs.bdoy" in server.post("/predict", {"inputs": {"bdoy": "a"}}, 422)["error"]


def test_a_true_pair_needs_both_texts(levin, serve, tmp_path):
    model, rows = trained(levin, tmp_path, ("premise", "hypothesis"))
    server = serve(model, *EXACT)
    first, second = rows[1].values()
    by_name = server.post("/predict", {"inputs": rows[1]})
    assert by_name == server.post("/predict", {"inputs": {"text": first, "text_pair": second}})
    for half in [first, {"premise": first}, {"text": first}, {"premise": first, "text_pair": second}]:
        server.post("/predict", {"inputs": half}, 422)
