"""`levin.load`, and what a model does."""

import json
import multiprocessing
import pickle
import signal
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sentence_transformers import CrossEncoder, SentenceTransformer

import levin

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = ["a b c", "x y", "m\u2028n"]


@pytest.fixture(scope="module")
def model(classifier):
    return levin.load(classifier)


@pytest.fixture(scope="module")
def minilm():
    return levin.load(MINILM, precision="32")


def test_predictions_are_the_commands_lines(model, classifier, command, tmp_path):
    frame = pd.DataFrame({"id": [4, 5, 6], "text": TEXTS})
    frame.to_csv(tmp_path / "new.csv", index=False)
    printed = command("predict", "--model", classifier, "--input", tmp_path / "new.csv")
    expected = list(map(json.loads, printed.split("\n")[:-1]))
    for texts in [
        TEXTS,
        tuple(TEXTS),
        iter(TEXTS),
        np.array(TEXTS),
        frame.text,
        frame,
        frame.to_dict("records"),
        tmp_path / "new.csv",
    ]:
        assert model.predict(texts) == expected
    assert model.predict(TEXTS[0]) == expected[0]
    assert model.predict([]) == model.predict(frame[:0]) == []
    label = expected[0]["label"]
    assert model.predict(frame, top=1, keep_column="id")[0] == {
        "id": 4,
        "label": label,
        "scores": {label: expected[0]["scores"][label]},
    }
    assert (model.task, model.labels) == ("classification", ["early", "late"])


def test_vectors_are_those_of_sentence_transformers(minilm, tmp_path):
    texts = ["My card has not come.", "Wo ist meine Karte?", "a, b"]
    peer = SentenceTransformer(MINILM)
    (tmp_path / "texts.txt").write_text("\n".join(texts))
    for given in [
        texts,
        pd.Series(texts),
        pd.DataFrame({"id": range(3), "text": texts}),
        tmp_path / "texts.txt",
    ]:
        vectors = minilm.embed(given)
        assert vectors.dtype == np.float32
        assert vectors == pytest.approx(peer.encode(texts), abs=1e-4)
    assert minilm.embed(texts[0], prompt="query: ") == pytest.approx(
        peer.encode(texts[0], prompt="query: "), abs=1e-4
    )
    short = peer.encode(texts, truncate_dim=8, normalize_embeddings=True)
    assert minilm.embed({"a": texts, "b": ["x"] * 3}, text_column="a", dimensions=8) == pytest.approx(
        short, abs=1e-4
    )
    assert np.linalg.norm(minilm.embed(texts[0], normalize=False)) > 2
    assert minilm.embed([]).shape == (0, 384)


@pytest.mark.filterwarnings("ignore::levin.LevinWarning")
def test_a_blank_row_keeps_its_place(minilm, tmp_path):
    texts = ["a", "", "b"]
    (tmp_path / "texts.txt").write_text("\n".join(texts))
    for given in [
        tmp_path / "texts.txt",
        pd.DataFrame({"text": ["a", None, "b"]}),
        pd.Series(["a", None, "b"]),
    ]:
        assert np.array_equal(minilm.embed(given), minilm.embed(texts))


def test_reranking_is_that_of_sentence_transformers():
    name, texts = (
        "cross-encoder/ms-marco-MiniLM-L6-v2",
        ["Cats sleep.", "Cards take a week to come.", "Rome is old."],
    )
    expected = CrossEncoder(name).rank("Where is my card?", texts, top_k=2)
    assert levin.load(name, precision=32).rerank("Where is my card?", texts, top=2) == [
        {
            "index": rank["corpus_id"],
            "score": pytest.approx(rank["score"], abs=1e-4),
            "text": texts[rank["corpus_id"]],
        }
        for rank in expected
    ]


def test_masks_are_the_commands(tiny, command):
    expected = json.loads(command("fill-mask", "--model", tiny, "--top", 2, "--json", "a [MASK]"))["masks"]
    assert levin.load(tiny).fill_mask("a [MASK]", top=2) == expected


def test_errors_are_exceptions(model, classifier, letters, tiny):
    for call, told in [
        (lambda: levin.load("./absent"), "absent"),
        (lambda: levin.load(classifier, precision="31"), "`precision`"),
        (lambda: levin.load(classifier, thread=1), "did you mean `threads`"),
        (lambda: levin.load(classifier, seq_length=999), "999"),
        (lambda: levin.load(tiny).predict(["a"]), "no head"),
        (lambda: model.predict(["a", 3]), "item 1 is 3"),
        (lambda: model.predict(("a", "b")), "one pair or two texts"),
        (lambda: model.predict(["\ud800"]), "surrogate"),
        (lambda: model.predict([("a", "b")]), "single texts"),
        (lambda: model.predict(["a"], top=0), "`top`"),
        (lambda: model.predict(str(letters)), "a text or a file"),
        (lambda: model.predict(pd.DataFrame({"text": ["a"]}), text_column="body"), "`texts`.*body"),
        (lambda: model.embed([], dimensions=25), "24 dimensions"),
    ]:
        with pytest.raises(levin.InputError, match=told) as raised:
            call()
        assert isinstance(raised.value, ValueError)
    with pytest.raises(TypeError, match="not int"):
        model.predict(3)


def test_a_warning_points_at_the_call(classifier):
    model = levin.load(classifier, seq_length=24)
    for call in [model.predict, model.embed]:
        with pytest.warns(levin.LevinWarning, match="truncated to 24 tokens .`seq_length`.: 1") as caught:
            call(["a " * 99, "a"])
        assert caught[0].filename == __file__


def test_other_threads_run_meanwhile(minilm):
    texts, counted, is_done = ["a long text " * 40] * 30, [0], threading.Event()

    def count():
        while not is_done.wait(0.0001):
            counted[0] += 1

    # One batch, and no switch unless the GIL is given up.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    counter = threading.Thread(target=count)
    counter.start()
    before = counted[0]
    minilm.embed(texts)
    during = counted[0] - before
    is_done.set()
    sys.setswitchinterval(interval)
    assert during > 20


def test_threads_share_a_model(classifier):
    model, texts = levin.load(classifier), TEXTS * 50
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: (model.embed(texts).tolist(), model.predict(texts)), range(16)))
    assert answers == answers[:1] * 16


def test_ctrl_c_ends_a_long_call_and_spares_the_model(minilm):
    before = minilm.embed("a")
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        minilm.embed(["minutes of work " * 10] * 50_000)
    assert np.array_equal(minilm.embed("a"), before)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_model_survives_pickling_and_a_fork(model):
    expected = model.predict(TEXTS * 50)
    assert pickle.loads(pickle.dumps(model)).predict(TEXTS * 50) == expected
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(model.predict(TEXTS * 50) != expected)
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


FORKS = """
import os, signal, sys, threading, levin
model = levin.load(sys.argv[1], threads=2, batch_size=4)
texts = ["a b c " * (n % 7 + 1) for n in range(20)]
expected = model.predict(texts)

def work(call):
    while not is_done.is_set():
        call()

is_done = threading.Event()
calls = [lambda: model.predict(texts * 20), lambda: model.embed(texts), lambda: levin.load(sys.argv[1])]
threads = [threading.Thread(target=work, args=[call]) for call in calls]
for thread in threads:
    thread.start()
statuses = []
for _ in range(300):
    if (child := os.fork()) == 0:
        signal.alarm(20)
        is_right = model.predict(texts) == levin.load(sys.argv[1], batch_size=4).predict(texts) == expected
        del model
        os._exit(not is_right)
    statuses.append(os.waitpid(child, 0)[1])
is_done.set()
print(set(statuses))
"""


def test_no_child_hangs_that_is_forked_while_other_threads_work(classifier):
    assert (
        subprocess.check_output([sys.executable, "-W", "ignore", "-c", FORKS, classifier], text=True)
        == "{0}\n"
    )


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_does_not_wait_for_a_whole_call(model):
    """The call cannot end before the fork does, since its warning waits for that."""
    has_warned, has_forked = threading.Event(), threading.Event()

    def wait(*_):
        has_warned.set()
        assert has_forked.wait(60)

    with warnings.catch_warnings(), ThreadPoolExecutor(1) as pool:
        warnings.simplefilter("always", levin.LevinWarning)
        warnings.showwarning = wait
        call = pool.submit(model.predict, [""])
        assert has_warned.wait(60)
        child = multiprocessing.get_context("fork").Process(target=model.predict, args=[TEXTS])
        child.start()
        has_forked.set()
        child.join(60)
        assert (child.exitcode, len(call.result())) == (0, 1)
