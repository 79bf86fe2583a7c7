"""Distills the default classifier of each table, and sets the student beside its teacher and its peers.

The teacher is tuned on 1,000 rows, or on 500 where the table has fewer than 1,200. The student gets all the
table's training texts without their labels, and all models are scored on its test rows. What has been trained
stays in the work folder, so a second call only measures.
"""

import argparse
import csv
import json
import os
import random
import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import distillation_peers as peers
from inference import MINILM, read_stsb
from quality_tables import RECAST, Rows, banking, recast, write
from tables import print_rows, processor, ratios

ROOT = Path(__file__).resolve().parents[1]
TABLES = {"banking77": banking, **{name: recast(name, 10**6) for name in RECAST}}
MANY_BYTES = 10_000_000  # The test texts are repeated to this size where start-up is not to count.


def write_texts(texts: list[str], file: Path) -> Path:
    with file.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows([text] for text in ["text", *texts])
    return file


def output_of(*command: object) -> bytes:
    return subprocess.run([str(each) for each in command], check=True, capture_output=True).stdout


def result_of(*command: object) -> Any:
    return json.loads(output_of(*command, "--json"))


class Table:
    """One table's files and models."""

    def __init__(self, name: str, options: argparse.Namespace) -> None:
        self.name, self.levin, self.folder = name, options.levin, options.work / name
        self.folder.mkdir(parents=True, exist_ok=True)
        pool, self.test = TABLES[name](options.data)
        self.texts = [row.texts[0] for row in pool]
        write(random.Random(0).sample(pool, 1000 if len(pool) >= 1200 else 500), self.folder / "train.csv")
        write(self.test, self.folder / "test.csv")
        write_texts(self.texts, self.folder / "texts.csv")
        self.teacher = self.folder / "teacher"
        self.tuned = result_of(
            self.levin, "finetune", "--train", self.folder / "train.csv", "--output", self.teacher
        )

    def distill(self) -> Any:
        """Its result, with the seconds of the call that did the work."""
        output, timed = self.folder / "student", self.folder / "student.seconds"
        start = time.perf_counter()
        result = result_of(
            self.levin,
            "distill",
            "--model",
            self.teacher,
            "--input",
            self.folder / "texts.csv",
            "--output",
            output,
        )
        if not timed.exists():
            timed.write_text(str(time.perf_counter() - start))
        return {**result, "seconds": float(timed.read_text())}

    def predict(self, model: Path | str, file: Path) -> bytes:
        return output_of(self.levin, "predict", "--model", model, "--input", file, "--top", 1)

    def labels(self, model: Path | str, name: str = "test.csv") -> list[str]:
        return [json.loads(line)["label"] for line in self.predict(model, self.folder / name).splitlines()]

    def accuracy(self, labels: list[str]) -> float:
        return 100 * statistics.mean(label == row.label for label, row in zip(labels, self.test, strict=True))


def seconds_in_turns(jobs: list[Callable[[], object]], rounds: int) -> list[list[float]]:
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(rounds):
        for job, own in zip(jobs, times, strict=True):
            start = time.perf_counter()
            job()
            own.append(time.perf_counter() - start)
    return times


def texts_of(rows: Rows) -> list[str]:
    return [row.texts[0] for row in rows]


def beside_the_teacher(options: argparse.Namespace) -> None:
    rows = [
        ["table", "student", "distilling, s", "teacher", "student", "loss", "estimated", "speed / ONNX int8"]
    ]
    losses, speeds = [], []
    for name in options.tables:
        table = Table(name, options)
        result = table.distill()
        chosen = next(model for model in result["models"] if model["name"] == result["chosen"])
        student = result["model_folder"]
        scores = [table.accuracy(table.labels(model)) for model in (table.teacher, student)]
        runtime = peers.OnnxTeacher(table.teacher / "model", table.folder / "onnx")
        ours, theirs = seconds_in_turns(
            [
                partial(table.predict, student, table.folder / "test.csv"),
                partial(runtime, texts_of(table.test)),
            ],
            options.rounds,
        )
        losses.append(scores[0] - scores[1])
        speeds.append(statistics.median(their / our for their, our in zip(theirs, ours, strict=True)))
        figures = [f"{value:.1f}" for value in (*scores, losses[-1], 100 * chosen["loss"]["value"])]
        rows.append([table.name, chosen["name"], f"{result['seconds']:.0f}", *figures, ratios(theirs, ours)])
        print(*rows[-1], flush=True)
    print_rows(rows)
    print(f"Loss: {statistics.mean(losses):.2f} in the mean, and {max(losses):.2f} at most.", end=" ")
    print(f"Speed: {statistics.geometric_mean(speeds):.1f} in the geometric mean.")


def beside_static_peers(options: argparse.Namespace) -> None:
    rows = [["table", "static", "fastText", "model2vec", "speed / fastText", "speed / model2vec"]]
    for name in options.tables:
        table = Table(name, options)
        static = table.distill()["models"][0]["folder"]
        taught = table.folder / "taught.json"
        if not taught.exists():
            taught.write_text(json.dumps(table.labels(table.teacher, "texts.csv")))
        labels = json.loads(taught.read_text())
        others: list[peers.FastText | peers.Model2Vec] = [
            peers.FastText(table.texts, labels, table.folder),
            peers.Model2Vec(table.texts, labels, table.tuned["chosen"]["model"], table.folder),
        ]
        test = texts_of(table.test)
        scores = [table.accuracy(table.labels(static)), *(table.accuracy(peer(test)) for peer in others)]
        many = test * (MANY_BYTES // len("".join(test).encode()))
        jobs = [partial(table.predict, static, write_texts(many, table.folder / "many.csv"))]
        ours, *theirs = seconds_in_turns([*jobs, *(peer.job(many) for peer in others)], options.rounds)
        rows.append(
            [table.name, *(f"{score:.1f}" for score in scores), *(ratios(each, ours) for each in theirs)]
        )
        print(*rows[-1], flush=True)
    print_rows(rows)


def half_an_embedder(options: argparse.Namespace) -> None:
    """Three of MiniLM's six layers learn from 5,000 of STS-B's training sentences, and take its test."""
    folder = options.work / "embedder"
    folder.mkdir(parents=True, exist_ok=True)
    with (options.data / "stsb_multi/stsb-en-test.csv").open(encoding="utf-8", newline="") as stream:
        test = list(csv.reader(stream))
    with (folder / "test.csv").open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows([["sentence1", "sentence2", "score"], *test])
    known = {text for row in test for text in row[:2]}
    texts = sorted(set(read_stsb(options.data / "glue/STS-B/train.tsv")[0]) - known)
    write_texts(random.Random(0).sample(texts, 5000), folder / "texts.csv")
    run = partial(result_of, options.levin)
    start = time.perf_counter()
    flags = ["--input", folder / "texts.csv", "--output", folder / "student", "--student=3", "--start-over"]
    student = run("distill", "--model", MINILM, *flags)["model_folder"]
    seconds = time.perf_counter() - start
    theirs, ours = (
        100 * run("evaluate", "--model", model, "--input", folder / "test.csv")["metrics"]["spearman"]
        for model in (MINILM, student)
    )
    print(
        f"STS-B: the teacher {theirs:.1f}, the student {ours:.1f} ({ours / theirs:.1%}), in {seconds:.0f} s."
    )


def main() -> None:
    parts = {"teacher": beside_the_teacher, "static": beside_static_peers, "embedder": half_an_embedder}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared/data")
    parser.add_argument("--levin", default=Path(os.environ.get("LEVIN_BUILD_DIR", ROOT / "build")) / "levin")
    parser.add_argument("--work", type=Path, default=ROOT / "build/distillation")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES), metavar="NAME")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print(f"{processor()}. Accuracies and losses are in percent.")
    for part in options.parts:
        parts[part](options)


if __name__ == "__main__":
    main()
