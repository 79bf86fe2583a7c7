"""Abstaining with a published encoder, on classes that any topic can have."""

import pandas as pd


def test_a_model_of_sentiment_abstains_on_texts_of_another_topic(levin, data, tmp_path):
    reviews = pd.read_csv(data / "tables/sst5/train.csv.gz").sample(400, random_state=0)
    questions = pd.read_csv(data / "banking77/test.csv").sample(100, random_state=0)
    reviews.head(200).to_csv(tmp_path / "train.csv", index=False)
    pd.concat([reviews.tail(200), questions[["text"]].assign(label="other")]).to_csv(
        tmp_path / "test.csv", index=False
    )
    levin("finetune", "--train", tmp_path / "train.csv", "--output", tmp_path / "run")
    flags = ["--model", tmp_path / "run", "--input", tmp_path / "test.csv", "--none-label", "other"]
    metrics = levin.json("evaluate", *flags)["metrics"]
    assert metrics["lost"] < 0.15
    assert metrics["caught"] > 0.7
