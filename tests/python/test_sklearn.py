"""`levin.sklearn` where people use it."""

import json
import pickle
import shutil
import subprocess
import sys
from contextlib import suppress

import datasets
import joblib
import numpy as np
import pandas as pd
import polars as pl
import psutil
import pyarrow as pa
import pytest
from cleanlab.classification import CleanLearning
from cleanlab.filter import find_label_issues
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import levin
from conftest import wait_until
from levin.sklearn import TextClassifier, TextEmbedder, TextRegressor

pytestmark = pytest.mark.filterwarnings("ignore::levin.LevinWarning")

# A text's first letter gives its class.
TEXTS = [f"{first} {first} {last}" for last in "ghijklmnopqrstuvwxyz" for first in "abc"]
IDS = np.arange(len(TEXTS)) % 3


@pytest.fixture
def estimator(tiny):
    return TextClassifier(tiny, epochs=20, lr=0.01, threads=1)


def test_it_trains_the_commands_model(tiny, letters, classifier, tmp_path, capsys):
    frame = pd.read_csv(letters)
    fitted = TextClassifier(tiny, options={"steps": 20}).fit(frame.text, frame.label)
    assert capsys.readouterr() == ("", "")
    fitted.save(tmp_path)
    assert (tmp_path / "model.safetensors").read_bytes() == (
        classifier / "model/model.safetensors"
    ).read_bytes()
    answers = levin.load(tmp_path).predict(frame.text)
    assert fitted.predict(frame.text).tolist() == [answer["label"] for answer in answers]
    scores = [list(answer["scores"].values()) for answer in answers]
    assert fitted.predict_proba(frame.text) == pytest.approx(np.array(scores), abs=1e-6)
    assert fitted.predict([]).shape == (0,)
    with pytest.raises(levin.InputError, match="not empty"):
        fitted.save(tmp_path)


@pytest.mark.parametrize(
    ("values", "column"),
    [
        ([10, -1, 2], lambda cells: np.array(cells, dtype=np.int8)),
        ([10, -1, 2], lambda cells: pd.Series(cells, dtype="Int64")),
        ([True, False, False], lambda cells: pd.Series(cells, dtype="boolean")),
        (["1", "1.0", "01"], pl.Series),
        (["a", "A", "Ａ"], pa.array),
        (["a", " a", ""], list),
        (["[1, 2]", "O B-X", "nan"], np.array),
        ([0.5, 1.5, 0.25], pd.Categorical),
        (list(pd.interval_range(0, 3)), pd.Categorical),
    ],
)
def test_labels_come_back_as_they_were(values, column, estimator):
    y = [values[index] for index in IDS]
    estimator.fit(TEXTS, column(y))
    assert estimator.classes_.tolist() == sorted(set(values))
    assert list(map(repr, estimator.predict(TEXTS).tolist())) == list(map(repr, y))


def test_several_labels_and_amounts(estimator):
    flags = np.stack([IDS == 0, np.zeros(len(IDS), bool), IDS < 2], axis=1)
    assert np.array_equal(estimator.fit(TEXTS, flags).predict(TEXTS), flags)
    amounts = 1000 + 10 * IDS
    assert TextRegressor(**estimator.get_params()).fit(TEXTS, amounts).score(TEXTS, amounts) > 0.9


@pytest.mark.parametrize("width", [1, 2, 3])
def test_columns_with_missing_texts(width, estimator):
    columns = {name: [None, " ", *TEXTS[2:]] for name in ["id", "label", "1"][:width]}
    with pytest.warns(levin.LevinWarning, match="blank are left out: 2"):
        estimator.fit(pd.DataFrame(columns), IDS)
    expected = estimator.predict(pd.DataFrame(columns))
    assert np.array_equal(expected[2:], IDS[2:])
    for make in (pl.LazyFrame, pa.table, datasets.Dataset.from_dict, lambda _: pd.DataFrame(columns).values):
        assert np.array_equal(estimator.predict(make(columns)), expected)
    with pytest.raises(ValueError, match="`fit` had"):
        estimator.predict(pd.DataFrame(columns).add_prefix("x"))


def test_a_runs_warnings_are_pythons(estimator):
    with pytest.warns(levin.LevinWarning, match='single row.*"7"'):
        estimator.fit(TEXTS, [7, *IDS[1:]])


def test_bad_input_is_named(estimator):
    for texts, y, told in [
        ("a b", [0], "`X` is 'a b'"),
        (pd.DataFrame({"text": TEXTS, "age": IDS}), IDS, 'row 0 of the column "age" is 0, not a text'),
        (TEXTS, [None, *IDS[1:]], "row 0 of `y`"),
        (TEXTS, [1, "1"] * 30, "cannot be sorted"),
        (TEXTS, [["a"], ["a", "b"]] * 30, "MultiLabelBinarizer"),
        ([""] * 60, IDS, "blank"),
    ]:
        with pytest.raises(levin.InputError, match=told):
            estimator.fit(texts, y)
    for options, told in [({"output": "here"}, "cannot have `output`"), ({"warmpu": 1}, "mean `warmup`")]:
        with pytest.raises(levin.InputError, match=told):
            estimator.set_params(options=options).fit(TEXTS, IDS)


def test_a_pickle_needs_nothing_else(estimator, tiny, tmp_path, scratch):
    source = shutil.copytree(tiny, tmp_path / "source")
    settings = json.loads((source / "tokenizer_config.json").read_text())
    (source / "tokenizer_config.json").write_text(json.dumps(settings | {"model_max_length": 5}))
    texts = [*TEXTS, "a b c d e f g"]
    vectors = levin.load(source).embed(texts)
    estimator.set_params(model=source).fit(TEXTS, IDS)
    joblib.dump([estimator, TextEmbedder(source).fit(TEXTS)], tmp_path / "fitted")
    shutil.rmtree(source)
    script = """
import joblib, pickle, sys
classifier, embedder = joblib.load(sys.argv[1])
pickle.dump([classifier.predict_proba(sys.argv[2:]), embedder.transform(sys.argv[2:])], sys.stdout.buffer)
"""
    answers = pickle.loads(
        subprocess.check_output([sys.executable, "-c", script, tmp_path / "fitted", *texts])
    )
    assert np.array_equal(answers[0], estimator.predict_proba(texts))
    assert np.array_equal(answers[1], vectors)
    assert not any(scratch.iterdir())
    assert not hasattr(clone(estimator), "weights_")


def test_the_default_embedder_gives_its_models_vectors():
    texts = ["My card has not come.", "far too long " * 100]
    embedder = pickle.loads(pickle.dumps(TextEmbedder().fit(texts)))
    assert np.array_equal(embedder.transform(texts), levin.load(embedder.model).embed(texts))


def test_an_embedder_among_other_columns(tiny):
    frame = pd.DataFrame({"subject": TEXTS, "body": TEXTS[::-1], "age": IDS})
    features = make_column_transformer(
        (TextEmbedder(tiny, dimensions=2), "subject"),
        (TextEmbedder(tiny), ["body", "subject"]),
        (StandardScaler(), ["age"]),
    ).set_output(transform="pandas")
    table = features.fit_transform(frame)
    assert table.shape == (len(frame), 2 + 2 * 24 + 1)
    assert np.array_equal(table.filter(like="2__body_"), levin.load(tiny).embed(frame.body))
    assert cross_val_score(make_pipeline(features, LogisticRegression()), frame, IDS, cv=2).min() > 0.9


def test_a_search_in_two_processes_gives_what_one_gives(estimator):
    frame = pd.DataFrame({"text": TEXTS, "age": IDS})
    pipeline = make_pipeline(make_column_transformer(("passthrough", ["text"])), estimator)
    grid = {"textclassifier__epochs": [1, 20]}
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2, scoring="neg_log_loss", error_score="raise")
    assert search.fit(frame, IDS).best_params_ == {"textclassifier__epochs": 20}
    assert search.best_score_ == cross_val_score(estimator, TEXTS, IDS, cv=2, scoring="neg_log_loss").mean()
    with joblib.parallel_config("threading"):
        scores = cross_val_score(estimator, TEXTS, IDS, cv=2, scoring="neg_log_loss", n_jobs=2)
    assert search.best_score_ == scores.mean()


def test_a_worker_takes_joblibs_share_of_the_threads(tiny, monkeypatch, capsys):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    for threads, expected in [(None, "3 threads"), (2, "2 threads")]:
        TextClassifier(tiny, epochs=1, threads=threads, verbose=True).fit(TEXTS, IDS)
        assert expected in capsys.readouterr().err


@pytest.mark.parametrize("with_descendants", [False, True])
def test_a_kill_leaves_no_folder(with_descendants, tiny, scratch):
    """joblib kills a worker together with its descendants."""
    script = """
import sys, levin.sklearn
levin.sklearn.TextClassifier(sys.argv[1], epochs=10**6, verbose=True).fit(sys.argv[2:], [0, 1, 2] * 20)
"""
    with subprocess.Popen([sys.executable, "-c", script, tiny, *TEXTS], stderr=subprocess.PIPE) as python:
        next(line for line in python.stderr if line.startswith(b"step"))
        assert list(scratch.glob("*/run.json"))
        for child in psutil.Process(python.pid).children(recursive=True) if with_descendants else []:
            with suppress(psutil.NoSuchProcess):
                child.kill()
        python.kill()
    wait_until(lambda: not any(scratch.iterdir()))


def test_cleanlab_finds_the_wrong_labels(estimator):
    wrong, y = [4, 30], IDS.copy()
    y[wrong] = (y[wrong] + 1) % 3
    scores = cross_val_predict(estimator, TEXTS, y, cv=3, method="predict_proba")
    assert np.flatnonzero(find_label_issues(y, scores, n_jobs=1)).tolist() == wrong
    cleaner = CleanLearning(estimator, cv_n_folds=3, seed=0, find_label_issues_kwargs={"n_jobs": 1})
    cleaner.fit(np.array(TEXTS), y)
    assert np.flatnonzero(cleaner.get_label_issues().is_label_issue).tolist() == wrong
    assert np.array_equal(cleaner.predict(TEXTS), IDS)
