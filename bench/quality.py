"""Measures the model that `levin finetune` gives with no flags, beside its peers on the same rows.

The peers' figures are kept in quality_peers.json, so a second run costs only Levin's time. Their seconds are
shown where they were taken on this kind of machine; --race takes them anew, in turns with Levin.
"""

import argparse
import fcntl
import functools
import hashlib
import importlib
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr
from sklearn.metrics import f1_score

import quality_tables
import quality_tasks
import tables
import workload
from quality_tables import Table
from quality_tasks import TaskTable

BENCH = Path(__file__).resolve().parent
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MACHINE = f"{tables.processor()}, {len(os.sched_getaffinity(0))} threads"
SOURCES = quality_tables.SOURCES | quality_tasks.SOURCES
SEEDS = [0, 1, 2]
LONG_RUN = 1000  # Steps. A peer that takes more needs over five minutes of a core, and gets one seed.
MOST_SETFIT_STEPS = 2000

Figures = dict[str, float]


def calibration_error(confidences: np.ndarray, hits: np.ndarray, bins: int = 15) -> float:
    """The gap between the top score and the accuracy, averaged over bins of equal width."""
    bin_of = np.minimum((confidences * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(bin_of, confidences - hits)).sum() / len(hits))


def measure(table: Table, answers: np.ndarray) -> Figures:
    """`score` is the accuracy, or Spearman's correlation for a regression."""
    if table.regression:
        return {"score": float(spearmanr([float(row.label) for row in table.test], answers).statistic)}
    truths = np.array([row.label for row in table.test])
    predictions = np.array(table.classes)[answers.argmax(1)]
    return {
        "score": float((predictions == truths).mean()),
        "macro_f1": float(f1_score(truths, predictions, average="macro")),
        "ece": calibration_error(answers.max(1), predictions == truths),
        "top_score": float(answers.max(1).mean()),
    }


def call(program: Path, *words: object) -> str:
    done = subprocess.run([program, *map(str, words)], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.stderr)
    return done.stdout


def run_levin_task(program: Path, table: TaskTable, flags: list[str]) -> Figures:
    """`score` is the micro F1, that of entities or of answers, or what `score_vectors` gives."""
    levin = functools.partial(call, program)
    with tempfile.TemporaryDirectory() as scratch:
        train, test, run = (Path(scratch) / name for name in ("train.jsonl", "test.jsonl", "run"))
        quality_tasks.write(table.train, train)
        started = time.perf_counter()
        levin("finetune", "--task", table.task, "--train", train, "--output", run, *flags)
        seconds = time.perf_counter() - started
        if table.task == "embedding":
            quality_tasks.write([{"text": text} for text in quality_tasks.texts_of(table.test)], test)
            lines = levin("embed", "--model", run, "--input", test, "--text-column", "text", "--normalize")
            vectors = np.array([json.loads(line) for line in lines.splitlines()])
            return {"score": quality_tasks.score_vectors(table.test, vectors), "seconds": seconds}
        quality_tasks.write(table.test, test)
        (run / "rows.hashes").unlink()  # The peers are scored on all test rows, even those that training has.
        metrics = json.loads(levin("evaluate", "--model", run, "--input", test, "--json"))["metrics"]
    if table.task == "multi-label":
        return {"score": metrics["micro_f1"], "macro_f1": metrics["macro_f1"], "seconds": seconds}
    return {"score": metrics["f1"], "seconds": seconds}


def run_levin(program: Path, table: Table | TaskTable, flags: list[str]) -> Figures:
    """Its seconds are those of the whole `finetune` process."""
    if isinstance(table, TaskTable):
        return run_levin_task(program, table, flags)
    levin = functools.partial(call, program)
    with tempfile.TemporaryDirectory() as scratch:
        train, test, run = (Path(scratch) / name for name in ("train.csv", "test.csv", "run"))
        quality_tables.write(table.train, train)
        quality_tables.write(table.test, test)
        started = time.perf_counter()
        levin("finetune", "--train", train, "--output", run, *["--regression"] * table.regression, *flags)
        seconds = time.perf_counter() - started
        lines = map(json.loads, levin("predict", "--model", run, "--input", test).splitlines())
    classes = table.classes
    answers = [line["value"] if table.regression else [line["scores"][c] for c in classes] for line in lines]
    return measure(table, np.array(answers)) | {"seconds": seconds}


@dataclass(frozen=True)
class Peer:
    function: str  # In quality_peers, or quality_task_peers.
    options: dict[str, float] = field(default_factory=dict)
    steps: int = 0

    def __str__(self) -> str:
        return " ".join([self.function, *(f"{name}={value:g}" for name, value in self.options.items())])


def task_peers_for(table: TaskTable) -> dict[str, list[Peer]]:
    # With a few epochs, transformers' head for several labels learns only how common each is.
    baseline, tuned, epochs, rates = {
        "multi-label": ("frozen_labels", "tuned_labels", 15, [1e-4, 3e-4, 6e-4]),
        "tagging": ("commonest_tags", "tuned_tags", 3, [5e-5, 1e-4, 3e-4]),
        "question-answering": ("closest_sentence", "tuned_answers", 2, [5e-5, 1e-4, 3e-4]),
        "embedding": ("frozen_vectors", "tuned_vectors", 1, [2e-5, 5e-5, 1e-4]),
    }[table.task]
    steps = epochs * math.ceil(len(table.train) / 16)
    return {
        "frozen": [Peer(baseline)],
        "fine_tuned": [Peer(tuned, {"rate": rate, "epochs": epochs}, steps) for rate in rates],
    }


def peers_for(table: Table | TaskTable) -> dict[str, list[Peer]]:
    """A search for each contender. SetFit takes neither pairs nor amounts."""
    if isinstance(table, TaskTable):
        return task_peers_for(table)
    rows = len(table.train)
    batches = math.ceil(rows / 32)
    # A new head needs hundreds of steps where there are many classes.
    many = not table.regression and len(table.classes) > 10
    epochs = min(max(math.ceil((600 if many else 150) / batches), 4), 20)
    rates = [1e-4, 3e-4] if many else [3e-5, 1e-4, 3e-4]
    searches = {
        "frozen": [Peer("frozen")],
        "fine_tuned": [
            Peer("fine_tuned", {"rate": rate, "epochs": epochs}, epochs * batches) for rate in rates
        ],
    }
    if not table.pairs and not table.regression:
        steps = min(math.ceil(rows * 40 / 16), MOST_SETFIT_STEPS)
        searches["set_fit"] = [Peer("set_fit", {"steps": steps}, steps)]
    return searches


class PeerResults:
    """Runs a peer only if the file lacks its figures for these very rows."""

    def __init__(self, file: Path, model: str) -> None:
        self.file, self.model = file, model

    def get(self, name: str, table: Table | TaskTable, seed: int, peer: Peer, anew: bool = False) -> Figures:
        digest = hashlib.sha256(repr((self.model, table)).encode()).hexdigest()[:8]
        key = f"{name} {digest} seed={seed} {peer}"
        if anew or key not in self.update({}):
            self.update({key: self.run(table, seed, peer)})
        figures = self.update({})[key]
        return figures | ({"seconds": figures[MACHINE]} if MACHINE in figures else {})

    def run(self, table: Table | TaskTable, seed: int, peer: Peer) -> Figures:
        # It takes seconds, which a run with nothing to compute is spared.
        peers = importlib.import_module(
            "quality_task_peers" if isinstance(table, TaskTable) else "quality_peers"
        )
        started = time.perf_counter()
        trained = getattr(peers, peer.function)(self.model, table, seed, **peer.options)
        seconds = time.perf_counter() - started
        figures = (
            {"score": trained(table.test)}
            if isinstance(table, TaskTable)
            else measure(table, trained(table.test))
        )
        return {name: round(value, 4) for name, value in figures.items()} | {MACHINE: round(seconds, 1)}

    def update(self, news: dict[str, Figures]) -> dict[str, Figures]:
        with self.file.open("a+") as stream:
            fcntl.flock(stream, fcntl.LOCK_EX)  # Several tables may be measured at once.
            stream.seek(0)
            results = json.loads(stream.read() or "{}") | news
            if news:
                lines = (f"  {json.dumps(key)}: {json.dumps(results[key])}" for key in sorted(results))
                stream.truncate(0)
                stream.write("{\n" + ",\n".join(lines) + "\n}\n")
        return results


def row_of(name: str, runs: list[Figures], ours: list[Figures]) -> list[str]:
    """Means over the seeds. The last two cells compare with Levin on the seeds that both ran."""

    def mean(figure: str, form: str, factor: int = 1) -> str:
        values = [run[figure] * factor for run in runs if figure in run]
        return format(statistics.mean(values), form) if values else ""

    shared = list(zip(runs, ours, strict=False)) if runs is not ours else []
    leads = [100 * (our["score"] - their["score"]) for their, our in shared]
    ratios = [their["seconds"] / our["seconds"] for their, our in shared if "seconds" in their]
    return [
        name,
        " ".join(f"{100 * run['score']:.1f}" for run in runs),
        mean("score", ".1f", 100),
        mean("macro_f1", ".1f", 100),
        mean("ece", ".3f"),
        mean("top_score", ".3f"),
        mean("seconds", ".1f"),
        f"{statistics.mean(leads):+.1f}" if leads else "",
        f"{statistics.mean(ratios):.2f}" if ratios else "",
    ]


def compare(name: str, args: argparse.Namespace, results: PeerResults) -> None:
    source = SOURCES[name]
    samples = {
        seed: (source.tuning_table if args.tuning else source.table)(args.data, seed) for seed in args.seeds
    }
    first_seed, first = next(iter(samples.items()))
    flags = ["--model", args.model, *args.flags]
    ours = [run_levin(args.levin, table, flags) for table in samples.values() if "levin" in args.contenders]
    rows = [row_of("levin", ours, ours)] if ours else []
    for contender, search in peers_for(first).items():
        if contender not in args.contenders:
            continue
        # The test rows choose among a peer's settings, which favours the peer.
        peer = max(search, key=lambda peer: results.get(name, first, first_seed, peer)["score"])
        seeds = [first_seed] if peer.steps > LONG_RUN else args.seeds
        runs = [results.get(name, samples[seed], seed, peer, args.race) for seed in seeds]
        rows.append(row_of(str(peer), runs, ours))
    title = f"{name}: {len(first.train)} rows"
    header = [
        title,
        "by seed",
        "score",
        "macro F1",
        "ECE",
        "top score",
        "seconds",
        "Levin's lead",
        "time ratio",
    ]
    tables.print_rows([header, *rows])


def main() -> None:
    contenders = ["levin", "frozen", "fine_tuned", "set_fit"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, required=True, help="the folder of data sets that CONTRIBUTING.md lists"
    )
    parser.add_argument("--tables", nargs="+", choices=SOURCES, default=list(SOURCES))
    parser.add_argument("--contenders", nargs="+", choices=contenders, default=contenders)
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS, help="each draws other training rows")
    parser.add_argument("--model", default=MINILM)
    parser.add_argument("--levin", type=Path, default=BENCH.parent / "build/levin")
    parser.add_argument("--results", type=Path, default=BENCH / "quality_peers.json")
    parser.add_argument(
        "--race", action="store_true", help="run each peer's best setting again, for its time"
    )
    parser.add_argument("--tuning", action="store_true", help="score spare training rows, not the test rows")
    parser.add_argument("flags", nargs="*", help="after --, more flags for `levin finetune`")
    args = parser.parse_args()
    if not workload.TUNED_ALLOCATOR.items() <= os.environ.items():  # glibc reads them only at start
        os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | workload.TUNED_ALLOCATOR)

    print(f"{MACHINE}. docs/quality.md says what each score is.", flush=True)
    results = PeerResults(args.results, args.model)
    for name in args.tables:
        compare(name, args, results)


if __name__ == "__main__":
    main()
