"""The command, Python and the server give the same answers, which are those of the model's own library."""

import csv
import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from huggingface_hub import snapshot_download
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Normalize, Pooling, Transformer
from transformers import (
    AutoModel,
    AutoModelForMaskedLM,
    AutoModelForQuestionAnswering,
    AutoModelForSequenceClassification,
    AutoModelForTokenClassification,
    pipeline,
)

import levin
from servers import Server
from small_models import save_small_model, sentences

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
E5 = "intfloat/e5-small-v2"
TEXTS = sentences(3)
PAIRS = list(zip(TEXTS, reversed(TEXTS), strict=True))


class FrontEnds:
    """One model behind all three. Each method asserts that they agree, and gives what they said."""

    def __init__(self, program, command, model, folder):
        self.command, self.name, self.table = command, model, folder / "texts.csv"
        self.model = levin.load(model, precision=32)
        self.server = Server(program, model)

    def lines(self, name, texts, *flags):
        rows = [[text] if isinstance(text, str) else text for text in texts]
        columns = ["first", "second"][: len(rows[0])]
        with self.table.open("w", newline="") as file:
            csv.writer(file).writerows([columns, *rows])
        table = ["--input", self.table, "--text-column", *columns]
        printed = self.command(name, "--model", self.name, "--precision", 32, *table, *flags)
        return [json.loads(line) for line in printed.splitlines()]

    def predict(self, texts, job=None):
        answers = self.lines("predict", texts, *(["--job", job] if job else []))
        assert self.model.predict(texts, job=job) == answers
        inputs = [[text] if isinstance(text, str) else text for text in texts]
        served = self.server.post("/predict", {"inputs": inputs, "job": job})
        assert served == [in_teis_form(answer, self.model.labels) for answer in answers]
        return answers

    def embed(self, texts):
        vectors = np.array(self.lines("embed", texts), np.float32)
        assert (self.model.embed(texts) == vectors).all()
        assert (np.array(self.server.post("/", {"inputs": texts}), np.float32) == vectors).all()
        return vectors

    def rerank(self, query, texts, **options):
        ranking = self.lines("rerank", texts, "--query", query)
        assert self.model.rerank(query, texts) == ranking
        body = {"query": query, "texts": texts, "return_text": True, **options}
        assert self.server.post("/rerank", body) == ranking
        return [row["score"] for row in sorted(ranking, key=lambda row: row["index"])]


def in_teis_form(answer, labels):
    if "value" in answer:
        return [{"score": answer["value"], "label": labels[0]}]
    if "scores" not in answer:
        return answer
    ranked = sorted(answer["scores"].items(), key=lambda item: -item[1])
    return [
        {"score": score, "label": label}
        | ({"selected": label in answer["labels"]} if "labels" in answer else {})
        for label, score in ranked
    ]


@pytest.fixture
def front_ends(program, command, tmp_path):
    opened = []
    yield lambda model: opened.append(FrontEnds(program, command, model, tmp_path)) or opened[-1]
    for each in opened:
        assert each.server.stop()[0] == 0


def small(head, folder, family="bert", tokenizer="wordpiece", **settings):
    save_small_model(head, family, folder, tokenizer, **settings)
    return folder


def small_embedder(folder, *more, family="bert", tokenizer="wordpiece", **options):
    encoder = Transformer(str(small(AutoModel, folder / "encoder", family, tokenizer)))
    peer = SentenceTransformer(modules=[encoder, Pooling(24), *more], **options)
    peer.save(str(folder / "model"), create_model_card=False)
    return folder / "model"


@pytest.mark.parametrize("option", [{"abstain": True}, {"threshold": 1.0}, {"explain": True}])
def test_abstaining_and_explaining_give_one_answer(front_ends, classifier, option):
    each = front_ends(classifier)
    texts = ["a b c", "k l m n"]
    answers = each.lines("predict", texts, *(f"--{name}={value}".lower() for name, value in option.items()))
    assert answers != each.lines("predict", texts)
    assert each.model.predict(texts, **option) == answers
    assert each.server.post("/predict", {"inputs": [[text] for text in texts], **option}) == answers


TAGS = {"id2label": dict(enumerate(["O", "B-X", "I-X"]))}
JOBS = [
    ("classification", AutoModelForSequenceClassification, {"num_labels": 3}, TEXTS, "label"),
    ("classification", AutoModelForSequenceClassification, {"num_labels": 1}, PAIRS, "value"),
    (
        "classification",
        AutoModelForSequenceClassification,
        {"num_labels": 1, "problem_type": "regression"},
        TEXTS,
        "value",
    ),
    (
        "multi-label",
        AutoModelForSequenceClassification,
        {"num_labels": 3, "problem_type": "multi_label_classification"},
        TEXTS,
        "labels",
    ),
    ("tagging", AutoModelForTokenClassification, TAGS, TEXTS, "entities"),
    ("question-answering", AutoModelForQuestionAnswering, {}, PAIRS, "answer"),
    ("fill-mask", AutoModelForMaskedLM, {}, [f"{text} [MASK]" for text in TEXTS], "masks"),
    ("embedding", AutoModelForMaskedLM, {}, TEXTS, "vector"),
    ("reranking", AutoModelForSequenceClassification, {"num_labels": 1}, PAIRS, "score"),
]


@pytest.mark.parametrize(("job", "head", "settings", "texts", "key"), JOBS)
def test_every_job_gives_one_answer(front_ends, command, tmp_path, job, head, settings, texts, key):
    every = command("--complete", "predict", "--job", "").split()
    assert sorted(every) == sorted(
        {row[0] for row in JOBS} | {"zero-shot"}
    )  # test_class_names.py has that one.
    ends = front_ends(small(head, tmp_path / "model", **settings))
    answers = ends.predict(texts, job)
    assert all(answer[key] for answer in answers) or key == "labels"
    assert answers[0] != answers[1]
    if job == "embedding":
        assert (ends.embed(texts) == np.array([answer["vector"] for answer in answers], np.float32)).all()
    elif job == "reranking":
        assert ends.rerank(texts[0][0], [texts[0][1], "the cat"])[0] == answers[0]["score"]
    elif job == "fill-mask":
        printed = json.loads(
            command("fill-mask", "--model", ends.name, "--precision", 32, "--json", texts[0])
        )
        assert printed["masks"] == ends.model.fill_mask(texts[0]) == answers[0]["masks"]
    else:
        assert ends.predict(texts) == answers


def test_with_no_flags_the_vectors_are_the_models_own(front_ends):
    texts = ["Where is my card?", "A card [SEP] and a [MASK] PIN.", "[CLS]"]
    ends = front_ends(MINILM)
    vectors = ends.embed(texts)
    assert vectors == pytest.approx(SentenceTransformer(MINILM).encode(texts), abs=1e-5)
    plain = np.array(ends.lines("embed", texts, "--normalize=false"))
    lengths = np.linalg.norm(plain, axis=1, keepdims=True)
    assert (lengths > 2).all()
    assert plain / lengths == pytest.approx(vectors, abs=1e-6)


def test_openais_and_teis_routes_give_vectors_of_length_1(front_ends, tmp_path):
    folder = small_embedder(tmp_path)
    ends = front_ends(folder)
    own = ends.embed(TEXTS)
    assert own == pytest.approx(SentenceTransformer(str(folder)).encode(TEXTS), abs=1e-4)
    unit = own / np.linalg.norm(own, axis=1, keepdims=True)
    assert abs(own - unit).max() > 0.1
    assert np.array(ends.server.post("/embed", {"inputs": TEXTS})) == pytest.approx(unit, abs=1e-6)
    listed = ends.server.post("/v1/embeddings", {"input": TEXTS})["data"]
    assert np.array([item["embedding"] for item in listed]) == pytest.approx(unit, abs=1e-6)
    assert np.array(ends.server.post("/embed", {"inputs": TEXTS, "normalize": False})) == pytest.approx(own)


@pytest.mark.parametrize("splits", [False, True])
@pytest.mark.parametrize(("family", "tokenizer"), [("bert", "wordpiece"), ("roberta", "bpe")])
def test_a_special_token_is_read_as_the_tokenizer_reads_it(front_ends, tmp_path, family, tokenizer, splits):
    folder = small_embedder(tmp_path, Normalize(), family=family, tokenizer=tokenizer)
    settings = folder / "tokenizer_config.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"split_special_tokens": splits}))
    texts = ["the cat </s> the dog", "the</s>cat", "a <pad> <mask> cat"]
    assert front_ends(folder).embed(texts) == pytest.approx(
        SentenceTransformer(str(folder)).encode(texts), abs=1e-4
    )


def test_training_reads_special_tokens_too(front_ends, tiny, tmp_path):
    # As letters, both texts are the same to this vocabulary.
    rows = [("a [SEP] b", "separated"), ("a [ sep ] b", "spelled")] * 16
    levin.finetune(rows, validation=rows, model=tiny, output=tmp_path / "run", steps=60, lr=0.01)
    texts, labels = zip(*rows[:2], strict=True)
    answers = front_ends(tmp_path / "run").predict(list(texts))
    peer = pipeline("text-classification", str(tmp_path / "run/model"))(list(texts))
    assert [answer["label"] for answer in answers] == [answer["label"] for answer in peer] == list(labels)


def test_a_long_text_is_read_to_its_end(front_ends, classifier):
    answers = front_ends(classifier).predict(["m " * 60 + "a b c", "m " * 60 + "x y z"])
    assert answers[0] != answers[1]


@pytest.mark.parametrize(
    "settings",
    [
        {"max_length": 12},
        {"prompts": {"query": "the dog "}, "default_prompt_name": "query"},
        {"activation_fn": torch.nn.Identity()},
    ],
)
def test_a_cross_encoders_settings_are_followed(front_ends, tmp_path, settings):
    plain = str(small(AutoModelForSequenceClassification, tmp_path / "plain", num_labels=1))
    CrossEncoder(plain, **settings).save_pretrained(str(tmp_path / "model"))
    texts = [f"{text} {text}" for text in TEXTS]
    pairs = [("the cat", text) for text in texts]
    expected = CrossEncoder(str(tmp_path / "model")).predict(pairs)
    assert abs(expected - CrossEncoder(plain).predict(pairs)).max() > 1e-3
    ends = front_ends(tmp_path / "model")
    # TEI's routes give the sigmoid unless they are asked for the output itself.
    scores = ends.rerank("the cat", texts, raw_scores="activation_fn" in settings)
    assert scores == pytest.approx(expected, abs=1e-5)
    assert [answer["value"] for answer in ends.model.predict(pairs)] == scores


@pytest.mark.parametrize("function", ["cosine", "dot", "euclidean", "manhattan"])
def test_the_folders_similarity_is_followed(front_ends, command, tmp_path, function):
    folder = small_embedder(tmp_path, similarity_fn_name=function)
    peer = SentenceTransformer(str(folder))
    texts = sentences(12)
    queries, passages = texts[:6], texts[6:]
    expected = peer.similarity(peer.encode(queries), peer.encode(passages)).numpy()
    body = {"inputs": {"source_sentence": queries[0], "sentences": passages}}
    assert front_ends(folder).server.post("/similarity", body) == pytest.approx(expected[0], abs=1e-4)
    ranks = (expected >= expected.diagonal()[:, None]).sum(1)
    result = levin.evaluate(folder, list(zip(queries, passages, strict=True)), precision=32)
    assert result["metrics"]["mrr"] == pytest.approx((1 / ranks).mean())


def test_a_cache_that_may_lack_the_modules_gives_no_vectors(program, tmp_path, monkeypatch):
    snapshot = Path(snapshot_download(MINILM, allow_patterns=["*.json", "*.txt", "model.safetensors"]))
    copy = tmp_path / snapshot.parents[1].name
    shutil.copytree(snapshot.parents[1] / "refs", copy / "refs")
    (copy / "snapshots" / snapshot.name).mkdir(parents=True)
    for name in ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]:
        (copy / "snapshots" / snapshot.name / name).symlink_to(snapshot / name)
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(levin.InputError, match=r"modules\.json"):
        levin.load(MINILM).embed(["a"])
    for arguments in [["embed"], ["serve", "--port", "0"]]:
        done = subprocess.run(
            [program, *arguments, "--model", MINILM], input="a", capture_output=True, text=True, timeout=120
        )
        assert (done.returncode, "modules.json" in done.stderr) == (2, True)


def test_each_front_end_names_the_flag_for_e5s_prefix(program):
    expected = SentenceTransformer(E5).encode(["a cat"], prompt="query: ")
    model = levin.load(E5, precision=32)
    with pytest.warns(levin.LevinWarning, match="query: .*`prompt`"):
        model.embed(["a cat"])
    assert model.embed(["a cat"], prompt="query: ") == pytest.approx(expected, abs=1e-5)
    done = subprocess.run([program, "embed", "--model", E5], input="a cat", capture_output=True, text=True)
    assert "--prompt" in done.stderr
    assert "--prompt" in Server(program, E5).stop()[1]
    with Server(program, E5, "--prompt", "query: ") as server:
        assert np.array(server.post("/embed", {"inputs": "a cat"})) == pytest.approx(expected, abs=1e-5)
        assert "warning" not in server.stop()[1]


def test_an_e5_classifier_keeps_its_prefix_in_transformers(front_ends, tmp_path):
    rows = [(text, "long" if len(text) > 30 else "short") for text in sentences(20)]
    levin.finetune(rows, validation=rows, model=E5, output=tmp_path / "run", steps=1)
    classify = pipeline("text-classification", str(tmp_path / "run/model"))
    assert classify.tokenizer.decode(classify.tokenizer("a cat").input_ids) == "[CLS] query : a cat [SEP]"
    for answer, peer in zip(front_ends(tmp_path / "run").predict(TEXTS), classify(TEXTS), strict=True):
        assert answer["scores"][peer["label"]] == pytest.approx(peer["score"], abs=1e-4)
