"""Measures `predict --abstain` beside three simpler scores, and `predict --explain` beside Captum.

Each table's model is trained without a quarter of its classes. The simpler scores come from the same model.
"""

import argparse
import json
import os
import random
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

import quality
import quality_tables
import tables
from quality import Figures
from quality_tables import Row, Rows

NAMES = ["banking-10", "banking-2500", *quality_tables.LARGE]
NEWS = {"ag_news", "bbc_news", "de_news"}  # These share classes, and so are not off one another's topic.
LONG = {"bbc_news", "de_news"}  # The peer cannot read these whole.
SHARE_LOST = 0.05
DELETED = 3

Line = dict[str, Any]


def kind_of(name: str) -> str:
    return name.partition("-")[0]


@dataclass(frozen=True)
class Case:
    train: Rows
    real: Rows
    left_out: Rows
    foreign: Rows  # From the other tables, each with its table as its label.

    @staticmethod
    def of(name: str, args: argparse.Namespace) -> "Case":
        def table(source: str) -> quality_tables.Table:
            found = quality_tables.SOURCES[source]
            return (found.tuning_table if args.tuning else found.table)(args.data, 0)

        draws = random.Random(0)

        def some(rows: Rows, count: int) -> Rows:
            return draws.sample(rows, min(count, len(rows)))

        own = table(name)
        classes = own.classes
        absent = set(draws.sample(classes, round(len(classes) / 4)))
        kinds = {kind_of(other): other for other in NAMES}
        akin = NEWS if kind_of(name) in NEWS else {kind_of(name)}
        return Case(
            [row for row in own.train if row.label not in absent],
            some([row for row in own.test if row.label not in absent], 600),
            some([row for row in own.test if row.label in absent], 300),
            [
                Row((row.texts[0][:1000],), kind)
                for kind, other in kinds.items()
                if kind not in akin
                for row in some(table(other).test, 40)
            ],
        )


def clocks() -> Figures:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return {"seconds": time.perf_counter(), "cpu": usage.ru_utime + usage.ru_stime}


class Model:
    def __init__(self, folder: Path, train: Rows, args: argparse.Namespace) -> None:
        self.folder, self.args = folder, args
        self.threads = ["--threads", str(args.threads)]
        folder.mkdir(parents=True, exist_ok=True)
        quality_tables.write(train, folder / "train.csv")
        files = ["--train", folder / "train.csv", "--output", folder / "run"]
        quality.call(args.levin, "finetune", *files, *self.threads)
        self.path = folder / "run/model"

    def run(self, command: str, rows: Rows, *flags: object) -> tuple[list[Any], float]:
        """The lines that the command prints, and the time of its whole process."""
        table = self.folder / "texts.csv"
        quality_tables.write(rows, table)
        before = clocks()
        words = [command, "--model", self.path, "--input", table, "--text-column", "text", *self.threads]
        printed = quality.call(self.args.levin, *words, *flags)
        taken = clocks()[self.args.clock] - before[self.args.clock]
        return [json.loads(line) for line in printed.split("\n")[:-1]], taken

    def logits(self, rows: Rows) -> np.ndarray:
        """Only the server gives them."""
        command = [self.args.levin, "serve", "--model", self.path, "--port", "0", *self.threads]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
            try:
                url = next(line for line in server.stdout or [] if "listening on" in line).split()[-1]
                answers = []
                for start in range(0, len(rows), 32):
                    body = {"inputs": [row.texts for row in rows[start : start + 32]], "raw_scores": True}
                    headers = {"Content-Type": "application/json"}
                    request = urllib.request.Request(f"{url}/predict", json.dumps(body).encode(), headers)
                    with urllib.request.urlopen(request) as response:
                        answers += json.load(response)
            finally:
                server.terminate()
        return np.array([[each["score"] for each in answer] for answer in answers])


def caught(real: np.ndarray, strange: np.ndarray) -> float:
    return 100 * float((strange < np.quantile(real, SHARE_LOST)).mean())


def abstaining(model: Model, case: Case) -> Figures:
    rows = case.real + case.left_out + case.foreign
    lines, _ = model.run("predict", rows, "--abstain")
    vectors, trained = (np.array(model.run("embed", each, "--normalize")[0]) for each in (rows, case.train))
    scores = {
        "Levin": np.array([line["in_scope"] for line in lines]),
        "top score": np.array([max(line["scores"].values()) for line in lines]),
        "largest logit": model.logits(rows).max(1),
        "nearest row": (vectors @ trained.T).max(1),
    }
    bounds = np.cumsum([len(case.real), len(case.left_out)])
    lost, _, foreign = np.split(np.array([line["label"] is None for line in lines]), bounds)
    figures = {
        "as saved: % lost": 100 * lost.mean(),
        "as saved: % of other tables caught": 100 * foreign.mean(),
    }
    is_english = np.array([row.label not in ("de_news", "zh_reviews") for row in case.foreign])
    for method, values in scores.items():
        real, left_out, foreign = np.split(values, bounds)
        figures[f"% of other tables caught at 5% lost: {method}"] = caught(real, foreign)
        if method == "Levin":
            figures["% of other tables caught at 5% lost: Levin, English ones"] = caught(
                real, foreign[is_english]
            )
        if case.left_out:
            figures[f"% of classes left out caught at 5% lost: {method}"] = caught(real, left_out)
            area = roc_auc_score([1] * len(real) + [0] * len(left_out), [*real, *left_out])
            figures[f"area under the ROC curve on classes left out: {method}"] = 100 * area
    return figures


def slowdown(model: Model, case: Case) -> Figures:
    """Against the same model without what it needs to abstain. The two take turns."""
    plain = model.folder / "plain"
    shutil.rmtree(plain, ignore_errors=True)
    shutil.copytree(model.path, plain, copy_function=os.link, ignore=shutil.ignore_patterns("in_scope.*"))
    ratios = [
        model.run("predict", case.real, "--abstain")[1] / model.run("predict", case.real, "--model", plain)[1]
        for _ in range(model.args.rounds)
    ]
    return {"time: % that --abstain adds": 100 * (statistics.median(ratios) - 1)} if ratios else {}


def without_heaviest(text: str, words: list[Line], weights: list[float]) -> Row:
    heaviest = sorted(range(len(words)), key=lambda index: -weights[index])[:DELETED]
    for word in (words[index] for index in sorted(heaviest, reverse=True)):
        text = text[: word["start"]] + " " + text[word["end"] :]
    return Row((" ".join(text.split()),), "")


def explaining(model: Model, case: Case) -> Figures:
    rows = case.real[: model.args.explained]
    lines, taken = model.run("predict", rows, "--explain")
    questions = model.folder / "explained.json"
    questions.write_text(
        json.dumps([line | {"text": row.texts[0]} for row, line in zip(rows, lines, strict=True)])
    )
    script = quality.BENCH / "quality_answers_peer.py"
    peer = json.loads(quality.call(Path(sys.executable), script, model.path, questions, model.args.threads))
    own = [[word["weight"] for word in line["words"]] for line in lines]
    figures = {}
    for method, weights in (("Levin", own), ("Captum", peer["weights"])):
        shorter = [
            without_heaviest(row.texts[0], line["words"], each)
            for row, line, each in zip(rows, lines, weights, strict=True)
        ]
        figures[f"points that the score falls without {DELETED} words: {method}"] = 100 * statistics.mean(
            line["scores"][line["label"]] - after["scores"][line["label"]]
            for line, after in zip(lines, model.run("predict", shorter)[0], strict=True)
        )
    return figures | {"time: --explain, in % of Captum's": 100 * taken / peer[model.args.clock]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the data sets that CONTRIBUTING.md lists")
    parser.add_argument("--tables", nargs="+", choices=[*NAMES, *quality_tables.SMALL], default=NAMES)
    parser.add_argument("--levin", type=Path, default=quality.BENCH.parent / "build/levin")
    parser.add_argument("--tuning", action="store_true", help="score spare training rows, and no test rows")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the models for the next time")
    parser.add_argument("--explained", type=int, default=100, help="the texts of each table to explain")
    parser.add_argument("--rounds", type=int, default=9, help="for the time that --abstain adds")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument(
        "--clock", choices=["seconds", "cpu"], default="seconds", help="cpu suits a busy machine"
    )
    args = parser.parse_args()

    columns: dict[str, Figures] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.tables:
            case = Case.of(name, args)
            model = Model(Path(args.keep or scratch, name + "-tuning" * args.tuning), case.train, args)
            columns[name] = abstaining(model, case) | slowdown(model, case)
            if args.explained and kind_of(name) not in LONG:
                columns[name] |= explaining(model, case)
    rows = [["predict --abstain and --explain", *columns, "mean"]]
    for figure in sorted({figure for column in columns.values() for figure in column}):
        mean = statistics.mean(column[figure] for column in columns.values() if figure in column)
        cells = [f"{column[figure]:.1f}" if figure in column else "" for column in columns.values()]
        rows.append([figure, *cells, f"{mean:.1f}"])
    tables.print_rows(rows)


if __name__ == "__main__":
    main()
