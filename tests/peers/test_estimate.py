"""The baseline on words alone and the estimate's interval, against scikit-learn and SciPy."""

from pathlib import Path

import pandas as pd
import pytest
from scipy import stats
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC
from transformers import AutoTokenizer

TINY = Path(__file__).parents[1] / "fixtures/bert"


def finetune(levin, folder, train, validation, *flags):
    train.to_csv(folder / "train.csv", index=False)
    validation.to_csv(folder / "validation.csv", index=False)
    files = ["--train", folder / "train.csv", "--validation", folder / "validation.csv"]
    return levin.json("finetune", "--model", TINY, *files, "--output", folder / "run", "--steps", 1, *flags)


@pytest.mark.parametrize("table", ["trec", "emotion", "de_news", "zh_reviews"])
def test_the_baseline_is_as_good_as_a_linear_svm(levin, data, tmp_path, table):
    train, test = (pd.read_csv(data / "tables" / table / f"{part}.csv.gz") for part in ("train", "test"))
    train = train.head(500)
    test = test[~test.text.isin(train.text)].head(1000)
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 5), sublinear_tf=True)
    svm = make_pipeline(make_union(words, letters), LinearSVC(random_state=0)).fit(train.text, train.label)

    result = finetune(levin, tmp_path, train, test)
    assert result["baseline"]["word_accuracy"] >= svm.score(test.text, test.label) - 0.015


def test_the_interval_of_an_accuracy_is_wilsons(levin, data, tmp_path):
    questions = pd.read_csv(data / "tables/trec/train.csv.gz")
    # Texts with the same tokens would count once.
    tokens = AutoTokenizer.from_pretrained(TINY)(list(questions.text)).input_ids
    questions = questions[~pd.Series(map(tuple, tokens)).duplicated()]
    result = finetune(levin, tmp_path, questions.head(500), questions.tail(1000))
    rows = sum(figures["examples"] for figures in result["classes"])
    right = round(result["metrics"]["val_accuracy"] * rows)
    low, high = stats.binomtest(right, rows).proportion_ci(method="wilson")
    assert result["estimate"] == pytest.approx(
        {"metric": "accuracy", "value": right / rows, "low": low, "high": high}, abs=1e-6
    )


def test_the_interval_of_a_correlation_is_that_of_scipys_bootstrap(levin, data, tmp_path):
    rows = pd.read_csv(data / "tables/trec/train.csv.gz").drop_duplicates("text").head(400)
    rows["label"] = rows.text.str.len()
    result = finetune(levin, tmp_path, rows.head(200), rows.tail(200), "--regression")
    levin(
        "predict",
        "--model",
        tmp_path / "run",
        "--input",
        tmp_path / "validation.csv",
        "--output",
        tmp_path / "answers.csv",
    )
    answers = pd.read_csv(tmp_path / "answers.csv")
    low, high = stats.bootstrap(
        (answers.label, answers.prediction),
        lambda truths, predictions: stats.spearmanr(truths, predictions).statistic,
        paired=True,
        n_resamples=2000,
        method="percentile",
        random_state=0,
    ).confidence_interval
    assert result["estimate"] == pytest.approx(
        {"metric": "spearman", "value": result["metrics"]["val_spearman"], "low": low, "high": high}, abs=0.02
    )
