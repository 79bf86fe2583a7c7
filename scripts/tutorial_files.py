"""Cuts the small files of docs/tasks.md from the public data sets, into the working folder."""

import argparse
import csv
import json
import shutil
from collections.abc import Iterable
from pathlib import Path


def write_csv(name: str, header: list[str], rows: Iterable[list[str]]) -> None:
    with Path(name).open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows([header, *rows])


def read_tsv(path: Path) -> list[list[str]]:
    with path.open(encoding="utf-8", newline="") as stream:
        return list(csv.reader(stream, delimiter="\t", quoting=csv.QUOTE_NONE))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets that CONTRIBUTING.md lists")
    data = parser.parse_args().data

    names = (data / "goemotions/labels.txt").read_text(encoding="utf-8").split()
    comments = read_tsv(data / "goemotions/train.tsv")[:1200]
    write_csv(
        "emotions.csv",
        ["text", "labels"],
        ([text, ",".join(names[int(label)] for label in labels.split(","))] for text, labels, _ in comments),
    )

    shutil.copyfile(data / "uner_ewt/en_ewt-ud-dev.iob2", "names.conll")

    article = json.loads((data / "squad/xquad.en.json").read_text(encoding="utf-8"))["data"][1]
    write_csv(
        "questions.csv",
        ["question", "context", "answer"],
        (
            [qa["question"], part["context"], qa["answers"][0]["text"]]
            for part in article["paragraphs"]
            for qa in part["qas"]
        ),
    )

    pairs = read_tsv(data / "glue/STS-B/train.tsv")[1:1201]
    write_csv("pairs.csv", ["sentence1", "sentence2", "score"], (row[7:10] for row in pairs))


if __name__ == "__main__":
    main()
