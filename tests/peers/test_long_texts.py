"""A classifier reads a long text in windows: against transformers, which is given the same windows."""

import itertools
import json
import math
import random
from pathlib import Path

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer, pipeline

from servers import raw_post, read_response
from small_models import save_small_model, sentences

TINY = Path(__file__).parents[1] / "fixtures" / "bert"  # Its words are letters, and it has 24 positions.
EXACT = ("--precision", 32, "--threads", 1)
LABELS = {"classification": ("no", "yes"), "regression": (10, 30), "multi-label": (["p"], ["q", "r"])}


def letters(draw, count):
    return " ".join(draw.choices("abcdefghijkl", k=count))


def told_at_the_end(count, seed, lengths=(3, 30, 50, 90), labels=LABELS["classification"], pairs=False):
    """Rows whose last four letters alone tell the label."""
    draw = random.Random(seed)
    for row in range(count):
        text = letters(draw, draw.choice(lengths)) + (" y" if row % 2 else " z") * 4
        subject = {"subject": letters(draw, draw.choice((2, 8, 40)))} if pairs else {}
        yield subject | {"text": text, "label": labels[row % 2]}


def write(file, rows):
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return file


def predict(levin, model, table, *flags):
    done = levin("predict", "--model", model, "--input", table, *EXACT, *flags)
    return [json.loads(line) for line in done.stdout.splitlines()], done.stderr


def windows_of(tokenizer, texts):
    """The rule of docs/formats.md."""
    ids = [tokenizer(text, add_special_tokens=False).input_ids for text in texts]
    frame = tokenizer(*[["a"]] * len(texts))
    room = tokenizer.model_max_length - frame.sequence_ids(0).count(None)
    overlap = room // 16
    for count in itertools.count(1):
        shares = [
            len(own) if len(own) <= room // 2 else overlap + math.ceil((len(own) - overlap) / count)
            for own in ids
        ]
        if sum(shares) <= room:
            break
    for index in range(count):
        starts = [(len(own) - n) * index // max(count - 1, 1) for own, n in zip(ids, shares, strict=True)]
        parts = [own[start : start + n] for own, start, n in zip(ids, starts, shares, strict=True)]
        window = {name: [] for name in frame if name != "attention_mask"}
        for text, places in itertools.groupby(
            range(len(frame.input_ids[0])), frame.sequence_ids(0).__getitem__
        ):
            places = list(places)
            for name, values in window.items():
                if text is None:
                    values += [frame[name][0][place] for place in places]
                else:
                    values += (
                        parts[text] if name == "input_ids" else [frame[name][0][places[0]]] * shares[text]
                    )
        yield {name: torch.tensor([values]) for name, values in window.items()}


def mean_logits(folder, rows):
    model = AutoModelForSequenceClassification.from_pretrained(folder)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    means = []
    for row in rows:
        windows = windows_of(tokenizer, [row[name] for name in ("subject", "text") if name in row])
        with torch.no_grad():
            means.append(torch.cat([model(**window).logits for window in windows]).mean(0))
    return torch.stack(means)


def scores_in(answers):
    return np.array([list(one["scores"].values()) if "scores" in one else [one["value"]] for one in answers])


@pytest.mark.parametrize(
    ("task", "pairs", "accelerator"),
    [
        ("classification", False, "cpu"),
        ("classification", True, "xla-cpu"),
        ("regression", True, "cpu"),
        ("multi-label", False, "cpu"),
    ],
)
def test_an_answer_is_the_mean_over_the_windows(levin, serve, tmp_path, task, pairs, accelerator):
    rows = list(told_at_the_end(16, 1, labels=LABELS[task], pairs=pairs))
    table = write(tmp_path / "test.jsonl", rows)
    train = write(tmp_path / "train.jsonl", told_at_the_end(16, 0, labels=LABELS[task], pairs=pairs))
    columns = ("--text-column", "subject", "text") if pairs else ("--prompt", "q r ")
    hardware = ("--accelerator", accelerator)
    data = ("--task", task, "--train", train, "--validation", table, *columns)
    result = levin.json(
        "finetune", "--model", TINY, *data, "--steps", 3, "--output", tmp_path / "run", *hardware, *EXACT
    )
    assert result["truncated"] == 0

    model = tmp_path / "run/model"
    logits = mean_logits(model, rows)
    expected = {"classification": logits.softmax(1), "regression": logits, "multi-label": logits.sigmoid()}[
        task
    ]
    answers, printed = predict(levin, model, table, *hardware)
    assert scores_in(answers) == pytest.approx(expected.numpy(), rel=1e-4, abs=1e-5)
    assert "truncated" not in printed

    inputs = [[row[name] for name in ("subject", "text") if name in row] for row in rows]
    served = serve(model, *hardware).post("/predict", {"inputs": inputs, "truncate": False})
    best = [answer[0]["score"] for answer in served]
    assert best == pytest.approx(expected.max(1).values.tolist(), rel=1e-4, abs=1e-5)


@pytest.mark.parametrize(
    ("family", "accelerator"), [("roberta", "cpu"), ("modernbert", "cpu"), ("bert", "xla-cpu")]
)
def test_training_computes_the_same_mean(levin, tmp_path, family, accelerator):
    save_small_model(AutoModel, family, tmp_path / "start")
    rows = [{"text": " ".join(sentences(1 + 9 * row, row)), "label": row} for row in range(12)]
    train, table = write(tmp_path / "train.jsonl", rows[::2]), write(tmp_path / "test.jsonl", rows[1::2])
    data = ("--regression", "--train", train, "--validation", table, "--steps", 1)
    run = tmp_path / "run"
    levin(
        "finetune",
        "--model",
        tmp_path / "start",
        *data,
        "--output",
        run,
        "--accelerator",
        accelerator,
        *EXACT,
    )

    # The log has the training graph's own figure.
    logged = np.genfromtxt(run / "metrics.csv", delimiter=",", names=True)["val_loss"]
    errors = mean_logits(run / "model", rows[1::2])[:, 0] - torch.arange(1, 12, 2)
    assert logged == pytest.approx(errors.square().mean().item(), rel=1e-3)


def test_a_class_that_is_told_at_the_end_is_learnt_unless_a_length_cuts_it(levin, tmp_path):
    train = write(tmp_path / "train.jsonl", told_at_the_end(200, 0, lengths=(40, 60, 80)))
    table = write(tmp_path / "test.jsonl", told_at_the_end(100, 1, lengths=(40, 60, 80)))
    finetune = (
        "finetune",
        "--model",
        TINY,
        "--train",
        train,
        "--epochs",
        8,
        "--lr",
        1e-2,
        *EXACT,
        "--output",
    )

    def evaluate(run, *flags):
        result = levin.json("evaluate", "--model", tmp_path / run, "--input", table, *EXACT, *flags)
        return result["metrics"]["accuracy"] > 0.9, result["truncated"]

    assert levin.json(*finetune, tmp_path / "whole")["truncated"] == 0
    assert evaluate("whole") == (True, 0)
    assert evaluate("whole", "--seq-length", 24) == (False, 100)
    assert levin.json(*finetune, tmp_path / "cut", "--seq-length", 24)["truncated"] == 200
    assert evaluate("cut") == (False, 100)


def test_a_text_that_fits_gets_the_pipelines_answer_though_training_had_none_so_long(levin, tmp_path):
    save_small_model(AutoModel, "bert", tmp_path / "start", "wordpiece", max_position_embeddings=600)
    train = write(
        tmp_path / "train.jsonl", ({"text": text, "label": "ab"[len(text) % 2]} for text in sentences(20))
    )
    levin(
        "finetune",
        "--model",
        tmp_path / "start",
        "--train",
        train,
        "--steps",
        2,
        "--output",
        tmp_path / "run",
        *EXACT,
    )
    classify = pipeline("text-classification", model=str(tmp_path / "run/model"), device="cpu")
    text = "a cat " * 255
    assert len(classify.tokenizer(text).input_ids) == classify.tokenizer.model_max_length == 512
    (answer,), _ = predict(levin, tmp_path / "run", write(tmp_path / "test.jsonl", [{"text": text}]))
    expected = {one["label"]: one["score"] for one in classify(text, top_k=None)}
    assert answer["scores"] == pytest.approx(expected, abs=1e-5)


def test_a_run_in_parts_resumes_to_the_same_bytes(levin, tmp_path):
    train = write(tmp_path / "train.jsonl", told_at_the_end(48, 0, lengths=(5, 300, 500)))
    finetune = (
        "finetune",
        "--model",
        TINY,
        "--train",
        train,
        "--steps",
        3,
        "--dropout",
        0.1,
        *EXACT,
        "--output",
    )
    levin(*finetune, tmp_path / "whole")
    assert '"accumulate": 1,' not in (tmp_path / "whole/run.json").read_text()

    assert levin.json(*finetune, tmp_path / "broken", "--max-time", "0.000001s")["status"] == "time_limit"
    assert "windows" in levin(*finetune, tmp_path / "broken", "--seq-length", 24, status=2).stderr
    for _ in range(8):
        levin(*finetune, tmp_path / "broken", "--max-time", "0.000001s")
    whole, broken = (tmp_path / run / "model/model.safetensors" for run in ("whole", "broken"))
    assert broken.read_bytes() == whole.read_bytes()


def test_a_huge_row_is_sampled_in_training_and_holds_up_no_request(levin, serve, tmp_path):
    huge = letters(random.Random(0), 500_000)
    train = write(
        tmp_path / "train.jsonl", [*told_at_the_end(40, 0, lengths=(3,)), {"text": huge, "label": "no"}]
    )
    table = write(tmp_path / "test.jsonl", told_at_the_end(10, 1))
    data = ("--train", train, "--validation", table, "--epochs", 1)
    done = levin("finetune", "--model", TINY, *data, "--output", tmp_path / "run", *EXACT, "--json")
    assert json.loads(done.stdout)["truncated"] == 1
    assert "Rows of which training reads 4096 tokens" in done.stderr

    server = serve(tmp_path / "run", "--threads", 1)
    endless = server.connect(raw_post("/predict", {"inputs": [[huge]] * 15}))
    server.await_metric("te_queue_size", lambda size: size == 15)
    long = huge[:6000]
    status, served = read_response(server.connect(raw_post("/predict", {"inputs": long})))
    assert (status, server.metric("te_queue_size")) == (200, 15)
    expected = mean_logits(tmp_path / "run/model", [{"text": long}]).softmax(1).max().item()
    assert served[0]["score"] == pytest.approx(expected, abs=1e-5)
    endless.close()
    server.await_metric("te_queue_size", lambda size: size == 0)
    assert server.metric("te_request_success_total") == 1
