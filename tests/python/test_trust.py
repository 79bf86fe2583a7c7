"""`audit`, and `evaluate` against another model."""

import random

import pandas as pd

import levin


def frame(count, seed=0):
    """The first letters of the alphabet have the label 0, and the last have 1."""
    draws = random.Random(seed)
    texts = [" ".join(draws.choices(["abcdefgh", "stuvwxyz"][row % 2], k=9)) for row in range(count)]
    return pd.DataFrame({"text": texts, "label": [row % 2 for row in range(count)]})


def test_audit_gives_a_frames_positions_and_its_own_labels(tiny, tmp_path):
    table = frame(60)
    table.loc[3] = None, None
    table.loc[20, "label"] = 1
    table = table.astype({"label": "Int64"})
    found = levin.audit(
        table, validation=[table.text[9]], model=tiny, skip_bad_rows=True, output=tmp_path / "suspects.csv"
    )
    kept = [(s["row"], s["kind"], s["label"], s["suggested"]) for s in found if s["kind"] != "outlier"]
    assert kept == [(9, "leak", 1, None), (20, "label", 1, 0)]
    assert list(pd.read_csv(tmp_path / "suspects.csv").row) == [suspect["row"] for suspect in found]


def test_evaluate_compares_two_models(tiny, tmp_path):
    table, test = frame(40), frame(20, seed=1)
    levin.finetune(table, model=tiny, output=tmp_path / "good", steps=4)
    levin.finetune(table.assign(label=1 - table.label), model=tiny, output=tmp_path / "bad", steps=4)
    result = levin.evaluate(tmp_path / "good", test, against=levin.load(tmp_path / "bad"))
    assert result["difference"]["low"] > 0
    assert len(result["changed"]) == result["better"] + result["worse"]
    for row in result["changed"]:
        assert row["label"] == test.label[row["row"]]
        assert {row["answer"], row["against"]} == {0, 1}
