"""`finetune` with no flags, on the published encoders that it chooses from."""

import csv
import itertools
import json
import os
import subprocess

import pytest
from transformers import pipeline

E5 = "intfloat/e5-small-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
THINGS = {
    "animals": "dog cat horse rabbit tiger sheep eagle salmon wolf mouse",
    "vehicles": "truck tram bicycle ferry bus scooter airplane tractor taxi van",
    "furniture": "sofa desk wardrobe stool shelf bed armchair table bench cupboard",
}
DINGE = {
    "Tiere": "Hund Kater Tiger Hase Adler Wolf Esel Fuchs",
    "Fahrzeuge": "Lastwagen Bus Traktor Roller Zug Kahn Wagen Bagger",
}


def rows_of(things, form):
    return [(form.format(word), label) for label, words in things.items() for word in words.split()]


def write(path, rows):
    with path.open("w", newline="") as stream:
        csv.writer(stream).writerows([("text", "label"), *rows])
    return path


def answers(levin, model, texts):
    done = levin(
        "predict", "--model", model, "--input", "-", "--precision", "32", input="\n".join(texts) + "\n"
    )
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_a_small_english_table_is_cross_validated_and_resumes_to_the_same_bytes(levin, tmp_path):
    table = write(tmp_path / "t.csv", rows_of(THINGS, "Yesterday we looked at the {} again"))
    command = ("finetune", "--train", table, "--output")
    result = levin.json(*command, tmp_path / "whole")
    assert result["chosen"] == {"model": E5, "seq_length": 512, "reason": "the texts are English"}
    assert not result["refit"]
    assert sum(figures["examples"] for figures in result["classes"]) == 30
    assert 0.6 < result["estimate"]["low"] < result["estimate"]["value"] <= result["estimate"]["high"]

    stopped = subprocess.run(
        [levin.path, *command, tmp_path / "stopped", "--max-time", "0.01s"], capture_output=True, check=False
    )
    assert not (tmp_path / "stopped" / "model").exists(), stopped.stderr
    assert levin.json(*command, tmp_path / "stopped")["chosen"] == result["chosen"]
    weights = [(tmp_path / run / "model" / "model.safetensors").read_bytes() for run in ("whole", "stopped")]
    assert weights[0] == weights[1]

    texts = ["A goat ran past", "We sold the old lorry. " * 60]
    ours = answers(levin, tmp_path / "whole", texts)
    assert [answer["label"] for answer in ours] == ["animals", "vehicles"]
    theirs = pipeline("text-classification", model=str(tmp_path / "whole" / "model"), device="cpu")
    for answer, ranked in zip(ours, theirs(texts, top_k=None), strict=True):
        assert answer["scores"] == pytest.approx({one["label"]: one["score"] for one in ranked}, abs=1e-4)


def test_random_labels_get_an_interval_that_holds_chance(levin, tmp_path):
    texts = [text for text, _ in rows_of(THINGS, "Here is the {}")]
    # The encoder reads each emoji as [UNK], so these are four copies of each row.
    rows = [
        (f"{text} {sign}", label) for text, label in zip(texts, itertools.cycle("01")) for sign in "🙂🎉🔥🌲"
    ]
    table = write(tmp_path / "t.csv", rows)
    estimate = levin.json("finetune", "--train", table, "--output", tmp_path / "run")["estimate"]
    assert estimate["low"] < 0.5


def test_german_gets_the_multilingual_encoder_and_a_given_model_is_obeyed(levin, tmp_path):
    table = write(tmp_path / "t.csv", rows_of(DINGE, "Gestern haben wir diesen {} gesehen"))
    chosen = levin.json("finetune", "--train", table, "--output", tmp_path / "run")["chosen"]
    assert (chosen["model"], chosen["reason"]) == (MULTILINGUAL, "the texts are not English")
    assert [
        answer["label"] for answer in answers(levin, tmp_path / "run", ["Eine Ziege", "Das Motorrad"])
    ] == list(DINGE)

    given = levin.json(
        "finetune", "--train", table, "--model", E5, "--steps", 1, "--output", tmp_path / "given"
    )
    assert given["chosen"]["model"] == E5


def test_many_classes_are_tried_on_two_encoders(levin, tmp_path):
    forms = ["Where is the {}?", "They bought another {}", "That {} looks tired", "Nobody likes this {}"]
    words = " ".join(THINGS.values()).split()[:16]
    table = write(tmp_path / "t.csv", [(form.format(word), word) for word in words for form in forms])
    chosen = levin.json("finetune", "--train", table, "--steps", 1, "--output", tmp_path / "run")["chosen"]
    assert "its probe got" in chosen["reason"]
    assert E5 in chosen["model"] + chosen["reason"]


def test_an_encoder_that_cannot_be_had_is_an_error_and_no_reason_for_another(levin, tmp_path):
    table = write(tmp_path / "t.csv", rows_of(THINGS, "Here is the {}"))
    done = subprocess.run(
        [levin.path, "finetune", "--train", table, "--output", tmp_path / "run"],
        env=os.environ | {"HF_HUB_CACHE": str(tmp_path / "cache"), "HF_HUB_OFFLINE": "1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 2
    assert "HF_HUB_OFFLINE" in done.stderr
