"""The quality benchmark's rows for the tasks beside classification, and how answers to them are scored."""

import csv
import json
import random
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import spearmanr

import quality_tables

Record = dict[str, Any]  # A line of the JSON Lines file that Levin reads.
Records = list[Record]


@dataclass(frozen=True)
class TaskTable:
    task: str
    train: Records
    test: Records


def write(records: Records, path: Path) -> None:
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")


def emotions(data: Path) -> tuple[Records, Records]:
    def read(name: str) -> Records:
        with (data / "goemotions" / name).open(encoding="utf-8", newline="") as stream:
            rows = csv.reader(stream, delimiter="\t", quoting=csv.QUOTE_NONE)
            return [{"text": text, "labels": labels.split(",")} for text, labels, _ in rows]

    return read("train.tsv"), read("dev.tsv")


def read_conll(path: Path, word: int = 0, tag: int = 1) -> Records:
    records: Records = [{"tokens": [], "tags": []}]
    for line in path.read_text(encoding="utf-8").split("\n"):
        if not line.strip():
            records.append({"tokens": [], "tags": []})
        elif "\t" in line:
            fields = line.split("\t")
            records[-1]["tokens"].append(fields[word])
            records[-1]["tags"].append(fields[tag])
    return [record for record in records if record["tokens"]]


def wnut(data: Path) -> tuple[Records, Records]:
    return read_conll(data / "wnut17/wnut17train.conll"), read_conll(data / "wnut17/emerging.dev.conll")


def read_squad(path: Path) -> Records:
    return [
        {"question": question["question"], "context": paragraph["context"], "answers": question["answers"]}
        for article in json.loads(path.read_text(encoding="utf-8"))["data"]
        for paragraph in article["paragraphs"]
        for question in paragraph["qas"]
    ]


def squad(data: Path) -> tuple[Records, Records]:
    return read_squad(data / "squad/train-part-v1.1.json"), read_squad(data / "squad/xquad.en.json")


def intent_pairs(data: Path) -> tuple[Records, Records]:
    """Two questions with one intent. No question is in two pairs."""

    def pairs(rows: quality_tables.Rows) -> Records:
        return [
            {"anchor": first.texts[0], "positive": second.texts[0], "intent": first.label}
            for group in quality_tables.by_class(random.Random(0).sample(rows, len(rows)))
            for first, second in zip(group[::2], group[1::2], strict=False)
        ]

    train, test = quality_tables.banking(data)
    return pairs(train), pairs(test)


def scored_pairs(data: Path) -> tuple[Records, Records]:
    def pairs(rows: quality_tables.Rows) -> Records:
        return [{"anchor": row.texts[0], "positive": row.texts[1], "score": float(row.label)} for row in rows]

    train, test = quality_tables.stsb(data)
    return pairs(train), pairs(test)


def texts_of(pairs: Records) -> list[str]:
    return [pair[side] for pair in pairs for side in ("anchor", "positive")]


def score_vectors(pairs: Records, vectors: np.ndarray) -> float:
    """From unit vectors of `texts_of`: the cosines' correlation, or how often the nearest has the intent."""
    if "score" in pairs[0]:
        cosines = (vectors[::2] * vectors[1::2]).sum(1)
        return float(spearmanr([pair["score"] for pair in pairs], cosines).statistic)
    intents = np.repeat([pair["intent"] for pair in pairs], 2)
    nearest = (vectors @ vectors.T - 2 * np.eye(len(vectors))).argmax(1)
    return float((intents[nearest] == intents).mean())


@dataclass(frozen=True)
class TaskSource:
    task: str
    parts: Callable[[Path], tuple[Records, Records]]
    rows: int

    def table(self, data: Path, seed: int) -> TaskTable:
        pool, test = self.parts(data)
        return TaskTable(self.task, random.Random(seed).sample(pool, self.rows), test)

    def tuning_table(self, data: Path, seed: int) -> TaskTable:
        """Scored on the end of the training file, so that no article is on both sides."""
        pool, _ = self.parts(data)
        if self.task != "question-answering":
            pool = random.Random(1000).sample(pool, len(pool))
        rest, spare = pool[:-1200], pool[-1200:]
        return TaskTable(self.task, random.Random(1000 + seed).sample(rest, self.rows), spare)


SOURCES = {
    "emotions-2000": TaskSource("multi-label", emotions, 2000),
    "wnut-2000": TaskSource("tagging", wnut, 2000),
    "squad-1500": TaskSource("question-answering", squad, 1500),
    "intents-1500": TaskSource("embedding", intent_pairs, 1500),
    "stsb-vectors-1000": TaskSource("embedding", scored_pairs, 1000),
}
