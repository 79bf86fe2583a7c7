"""`--precision int8`, against transformers and the same command in 32 bits."""

import csv
import json

import numpy as np
import pytest
import transformers
from scipy.stats import spearmanr
from sentence_transformers import SentenceTransformer

from small_models import CONFIGS, save_small_model, sentences

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = [*sentences(40), "the cat " * 60, "a"]


def lines_of(levin, command, model, texts, *flags, precision="int8"):
    done = levin(command, "--model", model, "--precision", precision, *flags, input="\n".join(texts) + "\n")
    return [json.loads(line) for line in done.stdout.splitlines()]


def cosines(a, b):
    return (np.multiply(a, b)).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)


@pytest.mark.parametrize("family", CONFIGS)
def test_vectors_are_close_and_ignore_their_neighbours(levin, tmp_path, family):
    save_small_model(transformers.AutoModel, family, tmp_path)
    found = lines_of(levin, "embed", tmp_path, TEXTS)
    exact = SentenceTransformer(str(tmp_path)).encode(TEXTS)
    assert 0.999 < cosines(found, exact).min() < 1 - 1e-6
    assert lines_of(levin, "embed", tmp_path, TEXTS, "--batch-size", 1, "--threads", 1) == found
    assert lines_of(levin, "embed", tmp_path, TEXTS[::-1], "--batch-size", 7)[::-1] == found


def test_a_plugin_imitates_it_and_says_so(levin, tmp_path):
    save_small_model(transformers.AutoModel, "bert", tmp_path)
    done = levin(
        "embed", "--model", tmp_path, "--precision", "int8", "--accelerator", "xla-cpu", input=TEXTS[0]
    )
    assert "int8 is only imitated" in done.stderr
    assert cosines([json.loads(done.stdout)], lines_of(levin, "embed", tmp_path, TEXTS[:1])) > 0.999


def test_each_command_takes_it_but_those_that_train(levin, tmp_path):
    classes, words = tmp_path / "classes", tmp_path / "words"
    save_small_model(transformers.AutoModelForSequenceClassification, "bert", classes, num_labels=1)
    save_small_model(transformers.AutoModelForMaskedLM, "bert", words)
    table = tmp_path / "rows.csv"
    table.write_text("text,label\n" + "".join(f"{text},{i % 5}\n" for i, text in enumerate(TEXTS)))
    (tmp_path / "corpus.txt").write_text("\n\n".join("\n".join(sentences(9, seed)) for seed in range(9)))

    def figures(precision):
        flags = ["--precision", precision]
        ranked = lines_of(levin, "rerank", classes, TEXTS[:1], "--query", "the cat", precision=precision)
        return [
            json.loads(levin("predict", "--model", classes, "--input", table, *flags).stdout.split("\n")[0])[
                "value"
            ],
            levin.json("evaluate", "--model", classes, "--input", table, *flags)["metrics"]["loss"],
            levin.json("evaluate", "--model", words, "--input", tmp_path / "corpus.txt", *flags)["metrics"][
                "loss"
            ],
            ranked[0]["score"],
            levin.json("fill-mask", "--model", words, "the [MASK] sat", *flags)["masks"][0][0]["score"],
        ]

    found, exact = figures("int8"), figures("32")
    assert found == pytest.approx(exact, rel=0.03, abs=0.02)
    assert all(ours != theirs for ours, theirs in zip(found, exact, strict=True))

    flags = ["--model", classes, "--train", table, "--output", tmp_path / "run", "--precision", "int8"]
    assert "not 'int8'" in levin("finetune", *flags, status=2).stderr
    assert not (tmp_path / "run").exists()


def test_a_published_models_vectors(levin, data):
    with (data / "glue/STS-B/dev.tsv").open(encoding="utf-8", newline="") as stream:
        rows = list(csv.DictReader(stream, delimiter="\t", quoting=csv.QUOTE_NONE))[::4]
    texts = [row[column] for row in rows for column in ("sentence1", "sentence2")]
    found, exact = (np.array(lines_of(levin, "embed", MINILM, texts, precision=p)) for p in ("int8", "32"))
    assert cosines(found, exact).mean() > 0.998
    truths = [float(row["score"]) for row in rows]
    ours, theirs = (spearmanr(cosines(v[::2], v[1::2]), truths).statistic for v in (found, exact))
    assert ours == pytest.approx(theirs, abs=0.003)
