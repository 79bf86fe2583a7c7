"""Each library's tables and columns, and `finetune(X, y)`."""

import datasets
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest
from scipy import sparse

import levin
from conftest import weights

pytestmark = pytest.mark.filterwarnings("error::polars.exceptions.PerformanceWarning")

TEXTS = [f"{first} {second}" for first in "abcdef" for second in "uvwxyz"]

TABLES = {
    "polars": pl.DataFrame,
    "lazy polars": lambda columns: pl.LazyFrame(columns).cast(pl.Categorical),
    "table": pa.table,
    "dictionaries": lambda columns: pa.table(
        {k: pa.array(v).dictionary_encode() for k, v in columns.items()}
    ),
    "batch": pa.record_batch,
    "batches": lambda columns: iter(pa.table(columns).to_batches(5)),
    "reader": lambda columns: pa.table(columns).to_reader(5),
    "Arrow's data set": lambda columns: pyarrow.dataset.dataset(pa.table(columns)),
    "data set": datasets.Dataset.from_dict,
    "as pandas": lambda columns: datasets.Dataset.from_dict(columns).with_format("pandas"),
    "as numpy": lambda columns: datasets.Dataset.from_dict(columns).with_format("numpy"),
    "stream": lambda columns: datasets.Dataset.from_dict(columns).to_iterable_dataset(),
    "one split": lambda columns: datasets.DatasetDict(train=datasets.Dataset.from_dict(columns)),
}
COLUMNS = {
    "list": list,
    "array": np.array,
    "array of one column": lambda cells: np.array(cells)[:, None],
    "pandas": lambda cells: pd.Series(cells, index=range(len(cells), 0, -1), name="other"),
    "polars": pl.Series,
    "Arrow": lambda cells: pa.chunked_array([cells[:2], cells[2:]]),
    "data set": lambda cells: datasets.Dataset.from_dict({"cells": cells})["cells"],
}


@pytest.fixture(scope="module")
def columns(letters):
    return pd.read_csv(letters).to_dict("list")


@pytest.fixture(scope="module")
def model(classifier):
    return levin.load(classifier)


@pytest.fixture
def train(tiny, tmp_path_factory):
    def run(*arguments, steps=2, **flags):
        folder = tmp_path_factory.mktemp("run")
        levin.finetune(*arguments, model=tiny, output=folder, steps=steps, **flags)
        return folder

    return run


@pytest.mark.parametrize("form", TABLES)
def test_each_table_gives_what_its_file_gives(form, train, columns, letters, classifier, model):
    make = TABLES[form]
    assert weights(train(make(columns), steps=20)) == weights(classifier)
    assert levin.evaluate(model, make(columns)) == levin.evaluate(model, letters)
    assert model.predict(make(columns)) == model.predict(letters)
    assert np.array_equal(model.embed(make(columns)), model.embed(letters))


@pytest.mark.parametrize("form", COLUMNS)
def test_each_column_serves_as_x_and_as_y(form, train, columns, letters, classifier, model):
    texts, labels = map(COLUMNS[form], columns.values())
    assert weights(train(texts, labels, steps=20)) == weights(classifier)
    assert levin.evaluate(model, texts, labels) == levin.evaluate(model, letters)
    assert model.predict(texts) == model.predict(letters)
    assert np.array_equal(model.embed(texts), model.embed(letters))


@pytest.mark.parametrize("texts", [[], TEXTS * 120], ids=["none", "many"])
def test_each_row_of_any_number_of_batches_is_answered_in_order(texts, model):
    expected = model.predict(texts)
    for make in (pl.LazyFrame, pa.table, datasets.Dataset.from_dict):
        assert model.predict(make({"text": texts})) == expected


def test_a_corpus_in_each_library(tiny, tmp_path):
    texts = ["a b c d. E f g h. I j k l.", "m n o p. Q r s t. U v w x."] * 30
    corpora = [
        texts,
        pl.Series(texts),
        *(TABLES[form]({"text": texts}) for form in ("polars", "reader", "stream")),
    ]
    for index, corpus in enumerate(corpora):
        levin.pretrain(corpus, model=tiny, output=tmp_path / str(index), steps=2, seq_length=16)
        assert weights(tmp_path / str(index)) == weights(tmp_path / "0")


def test_lists_and_nulls_in_polars(train):
    columns = {"text": [None, *TEXTS[1:]], "labels": [["p"], ["p", "q"], []] * 12}
    folders = [train(make(columns), task="multi-label", skip_bad_rows=True) for make in (dict, pl.DataFrame)]
    assert weights(folders[0]) == weights(folders[1])
    assert levin.load(folders[1]).labels == ["p", "q"]


def test_a_data_sets_pictures_are_not_read_as_texts(train, columns, classifier):
    table = datasets.Dataset.from_dict({**columns, "picture": ["absent.png"] * len(columns["text"])})
    assert weights(train(table.cast_column("picture", datasets.Image()), steps=20)) == weights(classifier)


def test_several_splits_are_refused_by_name(train, columns, model):
    splits = datasets.Dataset.from_dict(columns).train_test_split(seed=0)
    for call in (train, model.predict, model.embed, lambda data: levin.evaluate(model, data)):
        with pytest.raises(levin.InputError, match=r'"train", "test"; give one, as in data\["train"\]'):
            call(splits)


@pytest.mark.parametrize(
    ("values", "column"),
    [
        ([-1, 2, 10], np.array),
        ([False, True], pl.Series),
        (["007", "7", "7.0"], list),
        (["A", "a", "b"], list),
        ([0.5, 1.5], pd.Categorical),
        (["a b", "c"], lambda cells: pl.Series(cells, dtype=pl.Enum(["c", "a b"]))),
    ],
)
def test_y_comes_back_as_it_was(values, column, train):
    y = values * (len(TEXTS) // len(values))
    model = levin.load(train(TEXTS, column(y), validation=(["q"] * len(values), values)))
    assert list(map(repr, model.labels)) == list(map(repr, values))
    result = levin.evaluate(model, TEXTS, column(y))
    assert [sum(row) for row in result["confusion"]] == [y.count(value) for value in values]
    predicted = [answer["label"] for answer in model.predict(TEXTS)]
    assert np.mean(np.array(predicted) == np.array(y)) == pytest.approx(result["metrics"]["accuracy"])


def test_spellings_are_merged_in_a_table_unless_they_are_declared(train):
    assert levin.load(train({"text": TEXTS, "label": ["A", "A", "a", "b"] * 9})).labels == ["A", "b"]
    names = ["a", "b", "A", "B"]
    table = datasets.Dataset.from_dict({"text": TEXTS, "label": [0, 2, 3] * 12})
    table = table.cast_column("label", datasets.ClassLabel(names=names))
    for data in ([table], [table["text"], table["label"]]):
        model = levin.load(train(*data))
        assert model.labels == names
        assert [sum(row) for row in levin.evaluate(model, *data)["confusion"]] == [12, 0, 12, 12]


def test_several_labels_as_lists_or_as_a_matrix(train):
    names, matrix = ["n", "x", "y"], np.array([[1, 1, 0], [0, 1, 1], [1, 0, 1]] * 12)
    lists = [[name for name, flag in zip(names, row, strict=True) if flag] for row in matrix]
    named = [lists, list(map(set, lists)), pl.Series(lists), pd.DataFrame(matrix == 1, columns=names)]
    numbered = [matrix, sparse.csr_array(matrix), pd.DataFrame(matrix), list(map(np.flatnonzero, matrix))]
    folders = [train(TEXTS, y) for y in named + numbered]
    assert len(set(map(weights, folders))) == 1
    assert [levin.load(folder).labels for folder in folders] == [names] * 4 + [[0, 1, 2]] * 4
    assert levin.evaluate(folders[0], TEXTS, matrix) == levin.evaluate(folders[0], TEXTS, lists)


def test_a_column_of_a_matrix_keeps_its_place_without_rows(train):
    matrix = np.array([[1, 0, 0], [1, 0, 1]] * 18)
    assert levin.load(train(TEXTS, matrix)).labels == [0, 1, 2]
    names = ["z", "a;b", "Z"]
    assert levin.load(train(TEXTS, pd.DataFrame(matrix, columns=names))).labels == names


def test_fractions_are_amounts(train):
    amounts = np.linspace(0, 3, len(TEXTS))
    folder = train(TEXTS, amounts)
    assert weights(folder) == weights(train({"text": TEXTS, "label": amounts}, task="regression"))
    assert levin.load(train(TEXTS, [1, 2, 3] * 12, regression=True)).task == "regression"


def test_x_of_several_columns(train):
    y, pairs = [0, 1] * 18, [tuple(text.split()) for text in TEXTS]
    table = {"text": [a for a, _ in pairs], "text_pair": [b for _, b in pairs]}
    expected = weights(train({**table, "label": y}))
    for texts in (pairs, np.array(pairs), pl.DataFrame({**table, "label": [5] * 36})):
        assert weights(train(texts, y)) == expected
    fields = np.array([[a, b, "c"] for a, b in pairs])
    model = levin.load(train(fields, y))
    assert model.predict(fields) == model.predict(["\n".join(row) for row in fields])


def test_words_and_their_tags(train):
    words, tags = [text.split() for text in TEXTS], [["O", "B-X"]] * len(TEXTS)
    expected = train(list(zip(words, tags, strict=True)), task="tagging")
    assert weights(train(words, tags, task="tagging")) == weights(expected)


def test_a_wrong_x_or_y_is_named(train, letters):
    for arguments, told in [
        ((TEXTS, [0, 1]), "36 rows, and `y` has 2"),
        ((letters, [0, 1]), "`X` is"),
        (({"text": TEXTS}, "label"), "`label_column`"),
        ((TEXTS, [1, "1"] * 18), "one name"),
        ((TEXTS, [["a", "b"], None] * 18), "row 1 of `y`"),
        ((TEXTS, np.full((36, 2), 0.5)), "only 0 and 1"),
        (([["a"], ["a", "b"]], [0, 1]), "tagging"),
    ]:
        with pytest.raises(levin.InputError, match=told):
            train(*arguments)
    with pytest.raises(levin.InputError, match="not both"):
        train({"text": TEXTS, "kind": [0, 1] * 18}, [1, 0] * 18, label_column="kind")
