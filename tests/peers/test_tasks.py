"""The tasks beside classification, against transformers, sentence-transformers, seqeval and scikit-learn."""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from sentence_transformers import CrossEncoder, SentenceTransformer
from seqeval import metrics as seqeval
from seqeval.metrics.sequence_labeling import get_entities
from sklearn.metrics import f1_score
from torchmetrics.functional.text import squad
from transformers import (
    AutoModel,
    AutoModelForQuestionAnswering,
    AutoModelForSequenceClassification,
    AutoModelForTokenClassification,
    AutoTokenizer,
    pipeline,
)

from small_models import CONFIGS, WORDS, save_small_model, sentences

TOLERANCE = 1e-4
EXACT = ["--precision", "32"]
TOKENIZERS = dict(zip(CONFIGS, ["wordpiece", "bpe", "unigram"] * 3, strict=True))
PLAIN_WORDS = WORDS[:14]  # Each of the others may be several words to a tokenizer.
BEFORE = "😀👩‍👩‍👧 Zoe\u0308 à côté: "
NER = "dslim/bert-base-NER"
SQUAD = "distilbert/distilbert-base-cased-distilled-squad"


def write(file, rows):
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return file


def lines_of(done):
    return [json.loads(line) for line in done.stdout.split("\n")[:-1]]


def predict(levin, model, file, *flags):
    return lines_of(levin("predict", "--model", model, "--input", file, *EXACT, *flags))


def evaluate(levin, model, file, *flags):
    return levin.json("evaluate", "--model", model, "--input", file, *EXACT, *flags)["metrics"]


def tune(levin, folder, family, task, rows, auto_class):
    """From a random model of the family. transformers must find each of its tensors, and no other."""
    save_small_model(AutoModel, family, folder / "start", TOKENIZERS[family])
    flags = [
        "--train",
        write(folder / "rows.jsonl", rows),
        "--steps",
        12,
        "--validation-fraction",
        0.2,
        *EXACT,
    ]
    levin("finetune", "--task", task, "--model", folder / "start", "--output", folder / "run", *flags)
    (folder / "run/rows.hashes").unlink()  # The peers score all rows, so `evaluate` must leave none out.
    _, report = auto_class.from_pretrained(folder / "run/model", output_loading_info=True)
    assert not any(report.values()), report
    return folder / "run/model"


@pytest.mark.parametrize("family", CONFIGS)
def test_several_labels(levin, tmp_path, family):
    names = ["cat", "dog", "mat"]
    rows = [{"text": text, "labels": [name for name in names if name in text]} for text in sentences(60)]
    folder = tune(levin, tmp_path, family, "multi-label", rows, AutoModelForSequenceClassification)
    thresholds = json.loads((folder / "config.json").read_text())["levin"]["thresholds"]
    theirs = pipeline("text-classification", folder, top_k=None)([row["text"] for row in rows])
    given = []
    for ours, answer in zip(predict(levin, folder, tmp_path / "rows.jsonl"), theirs, strict=True):
        assert ours["scores"] == pytest.approx({a["label"]: a["score"] for a in answer}, abs=TOLERANCE)
        given.append([ours["scores"][name] >= least for name, least in zip(names, thresholds, strict=True)])
        assert given[-1] == [name in ours["labels"] for name in names]
    due = [[name in row["labels"] for name in names] for row in rows]
    assert evaluate(levin, folder, tmp_path / "rows.jsonl") == pytest.approx(
        {f"{kind}_f1": f1_score(due, given, average=kind) for kind in ("micro", "macro")}
    )


@torch.no_grad()
def first_tags(model, tokens, words):
    best = model(**tokens).logits[0].argmax(-1).tolist()
    return [model.config.id2label[best[tokens.word_ids().index(word)]] for word in range(words)]


def assert_same_entities(levin, model, texts, file):
    theirs = pipeline("token-classification", model, aggregation_strategy="first")(texts)
    assert sum(map(len, theirs)) > 10
    ours = predict(levin, model, write(file, [{"text": text} for text in texts]))
    for text, line, entities in zip(texts, ours, theirs, strict=True):
        due = [(e["entity_group"], e["start"], e["end"]) for e in entities]
        assert [(e["label"], e["start"], e["end"]) for e in line["entities"]] == due, text
        assert [e["text"] for e in line["entities"]] == [text[start:end] for _, start, end in due]
        assert [e["score"] for e in line["entities"]] == pytest.approx(
            [e["score"] for e in entities], abs=TOLERANCE
        )


@pytest.mark.parametrize("family", CONFIGS)
def test_entities(levin, tmp_path, family):
    texts = sentences(60, words=PLAIN_WORDS)
    kinds = dict.fromkeys(PLAIN_WORDS[:5], "B-A") | dict.fromkeys(PLAIN_WORDS[5:11], "I-B")
    rows = [
        {"tokens": text.split(), "tags": [kinds.get(word, "O") for word in text.split()]} for text in texts
    ]
    folder = tune(levin, tmp_path, family, "tagging", rows, AutoModelForTokenClassification)
    if TOKENIZERS[family] == "wordpiece":  # With the others, the pipeline only guesses where words end.
        assert_same_entities(levin, folder, texts, tmp_path / "texts.jsonl")

    tokenizer, model = (
        AutoTokenizer.from_pretrained(folder),
        AutoModelForTokenClassification.from_pretrained(folder),
    )
    for text, ours in zip(texts, predict(levin, folder, tmp_path / "rows.jsonl"), strict=True):
        words = text.split()
        tags = first_tags(model, tokenizer(text, return_tensors="pt"), len(words))
        assert [(entity["label"], entity["text"]) for entity in ours["entities"]] == [
            (kind, " ".join(words[first : last + 1])) for kind, first, last in get_entities(tags)
        ]


def read_wnut(data, count):
    blocks = (data / "wnut17/emerging.dev.conll").read_text().strip().split("\n\n")[:count]
    return [list(zip(*(line.split("\t") for line in block.split("\n")), strict=True)) for block in blocks]


def test_entities_of_a_published_model(levin, data, tmp_path):
    count = None if os.environ.get("LEVIN_TEST_FULL") else 80
    texts = [BEFORE * (i % 2) + " ".join(words) for i, (words, _) in enumerate(read_wnut(data, count))]
    assert_same_entities(levin, NER, texts, tmp_path / "texts.jsonl")


def test_entity_metrics_are_seqevals(levin, data, tmp_path):
    blocks = (data / "uner_ewt/en_ewt-ud-dev.iob2").read_text().split("\n\n")[:120]
    (tmp_path / "dev.iob2").write_text("\n\n".join(blocks))
    tokenizer, model = (
        AutoTokenizer.from_pretrained(NER),
        AutoModelForTokenClassification.from_pretrained(NER),
    )
    due, given = [], []
    for block in blocks:
        _, words, tags, *_ = zip(
            *(line.split("\t") for line in block.split("\n") if "\t" in line), strict=True
        )
        tokens = tokenizer(words, is_split_into_words=True, return_tensors="pt")
        due.append(list(tags))
        given.append(first_tags(model, tokens, len(words)))
    assert evaluate(levin, NER, tmp_path / "dev.iob2") == pytest.approx(
        {name: getattr(seqeval, f"{name}_score")(due, given) for name in ("precision", "recall", "f1")}
    )


def assert_same_answers(levin, model, rows, file, **options):
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("answering_pipeline.py"), model, json.dumps(options)],
        input=write(file, rows).read_text(),
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONPATH": str(Path(sys.prefix) / "answering")},
        check=False,
    )
    assert done.returncode == 0, done.stderr
    answers = predict(levin, model, file)
    for row, ours, theirs in zip(rows, answers, lines_of(done), strict=True):
        assert ours["answer"] == row["context"][ours["start"] : ours["end"]] == theirs["answer"].strip()
        assert (ours["end"], ours["score"]) == pytest.approx((theirs["end"], theirs["score"]), abs=TOLERANCE)
    return [answer["answer"] for answer in answers]


def question_rows():
    contexts = sentences(60, words=PLAIN_WORDS)
    return [{"question": "the cat", "context": text, "answer": "dog" * ("dog" in text)} for text in contexts]


@pytest.mark.parametrize("family", CONFIGS)
def test_answers(levin, tmp_path, family):
    """In a context of one word, the answer's score is the sum over all spans in the model's own logits."""
    folder = tune(
        levin, tmp_path, family, "question-answering", question_rows(), AutoModelForQuestionAnswering
    )
    tokenizer, model = (
        AutoTokenizer.from_pretrained(folder),
        AutoModelForQuestionAnswering.from_pretrained(folder),
    )
    rows = [{"question": question, "context": "the"} for question in sentences(5)]
    ours = predict(levin, folder, write(tmp_path / "new.jsonl", rows), "--allow-no-answer=false")
    for row, answer in zip(rows, ours, strict=True):
        tokens = tokenizer(row["question"], row["context"], return_tensors="pt")
        kept = [0, *(at for at, side in enumerate(tokens.sequence_ids()) if side == 1)]
        with torch.no_grad():
            starts, ends = (logits[0, kept].softmax(0)[1:] for logits in model(**tokens).to_tuple())
        spans = torch.outer(starts, ends).triu()
        assert answer["score"] == pytest.approx(spans.sum().item(), abs=TOLERANCE)


def test_the_pipeline_gives_a_saved_models_answers_and_abstains_with_it(levin, tmp_path):
    rows = question_rows()
    folder = tune(levin, tmp_path, "bert", "question-answering", rows, AutoModelForQuestionAnswering)
    answers = assert_same_answers(levin, folder, rows, tmp_path / "new.jsonl", handle_impossible_answer=True)
    assert "" in answers


def test_answers_and_metrics_of_a_published_model(levin, data, tmp_path):
    articles = json.loads((data / "squad/xquad.en.json").read_text())["data"]
    rows = [
        {
            "question": qa["question"],
            "context": part["context"],
            "answers": [a["text"] for a in qa["answers"]],
        }
        for article in articles
        for part in article["paragraphs"]
        for qa in part["qas"]
    ]
    rows = random.Random(0).sample(rows, 150 if os.environ.get("LEVIN_TEST_FULL") else 24)
    for row in rows[::2]:
        row["context"] = BEFORE + row["context"]
    rows[0]["context"] = " ".join(row["context"] for row in reversed(rows[:6]))
    answers = assert_same_answers(levin, SQUAD, rows, tmp_path / "questions.jsonl")
    theirs = squad(
        [{"id": str(i), "prediction_text": answer} for i, answer in enumerate(answers)],
        [{"id": str(i), "answers": {"text": row["answers"]}} for i, row in enumerate(rows)],
    )
    assert evaluate(levin, SQUAD, tmp_path / "questions.jsonl") == pytest.approx(
        {name: value.item() / 100 for name, value in theirs.items()}
    )


@pytest.mark.parametrize("family", CONFIGS)
def test_vectors(levin, tmp_path, family):
    queries = sorted({text for text in sentences(60, words=PLAIN_WORDS) if len(text) > 20})
    passages = [f"{other} far {query}" for query, other in zip(queries, queries[::-1], strict=True)]
    rows = [{"query": query, "passage": passage} for query, passage in zip(queries, passages, strict=True)]
    folder = tune(levin, tmp_path, family, "embedding", rows, AutoModel)
    theirs = SentenceTransformer(str(folder), device="cpu").encode(queries + passages)
    ours = levin("embed", "--model", folder, "--normalize", *EXACT, input="\n".join(queries + passages))
    assert np.abs(np.array(lines_of(ours)) - theirs).max() < TOLERANCE

    cosines = theirs[: len(rows)] @ theirs[len(rows) :].T
    ranks = (cosines >= cosines.diagonal()[:, None]).sum(1)
    assert evaluate(levin, folder, tmp_path / "rows.jsonl") == pytest.approx(
        {"recall_at_1": np.mean(ranks == 1), "recall_at_10": np.mean(ranks <= 10), "mrr": np.mean(1 / ranks)},
        abs=1e-3,
    )


def test_rerank_gives_the_scores_of_sentence_transformers(levin, tmp_path):
    save_small_model(AutoModelForSequenceClassification, "roberta", tmp_path / "plain", num_labels=1)
    CrossEncoder(str(tmp_path / "plain"), activation_fn=torch.nn.Identity()).save(str(tmp_path / "saved"))
    texts = [
        "Paris is in France.",
        "Berlin has 3.7 million people, says 😀.",
        "Cats sleep.",
        "Berlin has museums.",
    ]
    query = "How many people live in Berlin?"
    for model in ["cross-encoder/ms-marco-MiniLM-L6-v2", str(tmp_path / "plain"), str(tmp_path / "saved")]:
        theirs = CrossEncoder(model, device="cpu").rank(query, texts, top_k=3)
        ours = lines_of(
            levin("rerank", "--model", model, "--query", query, "--top", 3, *EXACT, input="\n".join(texts))
        )
        assert [(line["index"], line["text"]) for line in ours] == [
            (t["corpus_id"], texts[t["corpus_id"]]) for t in theirs
        ]
        assert [line["score"] for line in ours] == pytest.approx([t["score"] for t in theirs], abs=TOLERANCE)
