"""Fine-tuning, metrics, embeddings and the model cache, against transformers, scikit-learn and SciPy."""

import csv
import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from huggingface_hub import hf_hub_download
from scipy import stats
from sklearn import metrics
from transformers import (
    AutoModel,
    AutoModelForMultipleChoice,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    pipeline,
)

TINY = Path(__file__).parents[1] / "fixtures" / "bert"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
EXACT = ("--precision", "32", "--threads", "1")


def noisy_rows(count, seed):
    """Pairs of letters, some too long for the tiny model, with a value that the first one hints at."""
    draw = random.Random(seed)
    for _ in range(count):
        kind = draw.randrange(3)
        first = " ".join(draw.choices("abcdefghijkl"[3 * kind : 3 * kind + 6], k=draw.randint(2, 16)))
        second = " ".join(draw.choices("uvwxyz", k=draw.randint(1, 14)))
        yield first, second, kind if draw.random() < 0.8 else draw.randrange(3)


def fine_tune(levin, folder, names, *flags):
    """Gives the model's folder, a test file, and its pairs and labels."""
    for file, seed in (("train.csv", 0), ("test.csv", 1)):
        rows = [(first, second, names[kind]) for first, second, kind in noisy_rows(150, seed)]
        with (folder / file).open("w", newline="") as stream:
            csv.writer(stream).writerows([("premise", "hypothesis", "label"), *rows])
    recipe = ("--epochs", 5, "--lr", 5e-3, "--seq-length", 24, *EXACT, *flags)
    levin("finetune", "--model", TINY, "--train", folder / "train.csv", "--output", folder / "run", *recipe)
    pairs = [{"text": first, "text_pair": second} for first, second, _ in rows]
    return folder / "run" / "model", folder / "test.csv", pairs, [label for *_, label in rows]


def json_lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.parametrize("names", [("no", "yes", "yes"), ("low", "mittel, größer", "top")])
def test_a_classifier_matches_the_pipeline_and_scikit_learn(levin, tmp_path, names):
    model, table, pairs, truths = fine_tune(levin, tmp_path, names)
    _, loading = AutoModelForSequenceClassification.from_pretrained(model, output_loading_info=True)
    assert not any(loading.values())

    answers = json_lines(levin("predict", "--model", model, "--input", table, *EXACT))
    expected = pipeline("text-classification", model=str(model), device="cpu")(
        pairs, top_k=None, truncation=True
    )
    for answer, ranked in zip(answers, expected, strict=True):
        assert answer["label"] == ranked[0]["label"]
        assert answer["scores"] == pytest.approx({one["label"]: one["score"] for one in ranked}, abs=1e-5)

    guesses = [answer["label"] for answer in answers]
    assert len(set(guesses)) > 1
    reference = {
        "accuracy": metrics.accuracy_score(truths, guesses),
        "macro_f1": metrics.f1_score(truths, guesses, average="macro"),
        "mcc": metrics.matthews_corrcoef(truths, guesses),
        "loss": -np.mean(
            [np.log(answer["scores"][truth]) for answer, truth in zip(answers, truths, strict=True)]
        ),
    }
    if "yes" in names:
        reference["f1"] = metrics.f1_score(truths, guesses, pos_label="yes")
    result = levin.json("evaluate", "--model", model, "--input", table, *EXACT)
    assert result["metrics"] == pytest.approx(reference, abs=1e-6)
    assert result["confusion"] == metrics.confusion_matrix(truths, guesses).tolist()
    figures = [[one[key] for one in result["classes"]] for key in ("precision", "recall", "f1", "examples")]
    np.testing.assert_allclose(
        figures, metrics.precision_recall_fscore_support(truths, guesses, zero_division=0)
    )
    tokenizer = AutoTokenizer.from_pretrained(model)
    assert (
        result["truncated"]
        == sum(len(tokenizer(**pair).input_ids) > tokenizer.model_max_length for pair in pairs)
        > 0
    )


def test_a_regression_matches_the_pipeline_and_scipy(levin, tmp_path):
    model, table, pairs, truths = fine_tune(levin, tmp_path, (10.5, 20, 45), "--regression")
    values = [
        answer["value"] for answer in json_lines(levin("predict", "--model", model, "--input", table, *EXACT))
    ]
    expected = pipeline("text-classification", model=str(model), device="cpu")(pairs, truncation=True)
    assert values == pytest.approx([one["score"] for one in expected], rel=1e-5)
    assert levin.json("evaluate", "--model", model, "--input", table, *EXACT)["metrics"] == pytest.approx(
        {
            "pearson": stats.pearsonr(truths, values).statistic,
            "spearman": stats.spearmanr(truths, values).statistic,
            "loss": metrics.mean_squared_error(truths, values),
        },
        rel=1e-6,
    )


@pytest.mark.parametrize("kind", [AutoModelForMultipleChoice, AutoModel])
@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_another_head_or_none_is_refused_by_name(levin, tmp_path, kind, command):
    model = kind.from_pretrained(TINY)
    shutil.copytree(TINY, tmp_path / "model")
    model.save_pretrained(tmp_path / "model")
    (tmp_path / "rows.jsonl").write_text('{"text": "a b", "label": "LABEL_0"}\n')
    done = levin(command, "--model", tmp_path / "model", "--input", tmp_path / "rows.jsonl", status=2)
    assert type(model).__name__ in done.stderr


@pytest.mark.parametrize(
    ("task", "folder", "rows"),
    [("stsb", "STS-B", 1500), ("cola", "CoLA", 1043), ("qnli", "QNLI-sample", 5463)],
)
def test_no_row_of_a_glue_file_is_lost(levin, tmp_path, data, task, folder, rows):
    glue = ("--task", task, "--data", data / "glue" / folder, *EXACT)
    levin("finetune", "--model", TINY, "--steps", 1, "--output", tmp_path, *glue)
    assert levin.json("evaluate", "--model", tmp_path, *glue)["examples"] == rows


def test_embeddings_of_a_downloaded_model_match_transformers(levin, tmp_path):
    texts = ["The cat sat on the mat.", "", "Kyōto, 東京 and naïve cafés", "long " * 200]
    cache = tmp_path / "hub"
    vectors = {
        pooling: json_lines(
            levin(
                "embed",
                "--model",
                MINILM,
                "--pooling",
                pooling,
                *EXACT,
                input="\n".join(texts),
                environment={"HF_HUB_CACHE": str(cache)},
            )
        )
        for pooling in ("mean", "cls")
    }

    # Hugging Face's own client finds in that cache what Levin put there.
    folder = Path(hf_hub_download(MINILM, "model.safetensors", cache_dir=cache, local_files_only=True)).parent
    batch = AutoTokenizer.from_pretrained(folder)(texts, padding=True, return_tensors="pt")
    with torch.no_grad():
        states = AutoModel.from_pretrained(folder)(**batch).last_hidden_state
    real = batch.attention_mask.unsqueeze(-1)
    np.testing.assert_allclose(vectors["mean"], (states * real).sum(1) / real.sum(1), atol=1e-4, rtol=0)
    np.testing.assert_allclose(vectors["cls"], states[:, 0], atol=1e-4, rtol=0)
