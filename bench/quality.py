"""Measures the model that `levin finetune` gives with no flags, beside its peers on the same rows.

The peers' figures are kept in quality_peers.json, so a second run costs only Levin's time. --race takes their
seconds, in turns with Levin, and later runs show those that were taken on this kind of machine.
"""

import argparse
import fcntl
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
from typing import Any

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
E5 = "intfloat/e5-small-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MACHINE = f"{tables.processor()}, {len(os.sched_getaffinity(0))} threads"
SOURCES = quality_tables.SOURCES | quality_tasks.SOURCES
SEEDS = [0, 1, 2]
LONG_RUN = 1000  # Steps. A peer that takes more needs over five minutes of a core, and gets one seed.
MOST_SETFIT_STEPS = 2000

CONTENDERS = ["levin", "tf_idf", "frozen", "fine_tuned", "set_fit"]
GROUPS = {"small": list(quality_tables.SMALL), "large": list(quality_tables.LARGE)}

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
    figures = {
        "score": float((predictions == truths).mean()),
        "macro_f1": float(f1_score(truths, predictions, average="macro")),
    }
    if answers.min() < 0:  # Margins, which are no probabilities.
        return figures
    return figures | {
        "ece": calibration_error(answers.max(1), predictions == truths),
        "top_score": float(answers.max(1).mean()),
    }


def call(program: Path, *words: object) -> str:
    done = subprocess.run([program, *map(str, words)], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.stderr)
    return done.stdout


@dataclass(frozen=True)
class Run:
    """One of Levin's. Its seconds are those of the whole `finetune` process."""

    figures: Figures
    encoder: str
    estimate: dict[str, Any] | None  # Only if it estimates what `score` measures.

    @property
    def holds(self) -> bool | None:
        if self.estimate is None:
            return None
        return bool(self.estimate["low"] <= self.figures["score"] <= self.estimate["high"])


def score_task(program: Path, table: TaskTable, run: Path) -> tuple[str, Figures]:
    """The metric that `score` is, and the figures."""
    test = run.parent / "test.jsonl"
    if table.task == "embedding":
        quality_tasks.write([{"text": text} for text in quality_tasks.texts_of(table.test)], test)
        lines = call(
            program, "embed", "--model", run, "--input", test, "--text-column", "text", "--normalize"
        )
        vectors = np.array([json.loads(line) for line in lines.splitlines()])
        metric = "spearman" if "score" in table.test[0] else "nearest has the intent"
        return metric, {"score": quality_tasks.score_vectors(table.test, vectors)}
    quality_tasks.write(table.test, test)
    (run / "rows.hashes").unlink()  # The peers are scored on all test rows, even those that training has.
    metrics = json.loads(call(program, "evaluate", "--model", run, "--input", test, "--json"))["metrics"]
    if table.task == "multi-label":
        return "micro_f1", {"score": metrics["micro_f1"], "macro_f1": metrics["macro_f1"]}
    return "f1", {"score": metrics["f1"]}


def score_classifier(program: Path, table: Table, run: Path) -> tuple[str, Figures]:
    """The metric that `score` is, and the figures."""
    test = run.parent / "test.csv"
    quality_tables.write(table.test, test)
    lines = map(json.loads, call(program, "predict", "--model", run, "--input", test).splitlines())
    classes = table.classes
    answers = [line["value"] if table.regression else [line["scores"][c] for c in classes] for line in lines]
    return "spearman" if table.regression else "accuracy", measure(table, np.array(answers))


def run_levin(program: Path, table: Table | TaskTable, flags: list[str]) -> Run:
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch) / "run"
        if isinstance(table, TaskTable):
            train, task = Path(scratch) / "train.jsonl", ["--task", table.task]
            quality_tasks.write(table.train, train)
        else:
            train, task = Path(scratch) / "train.csv", ["--regression"] * table.regression
            quality_tables.write(table.train, train)
        started = time.perf_counter()
        result = json.loads(
            call(program, "finetune", "--train", train, "--output", run, "--json", *task, *flags)
        )
        seconds = time.perf_counter() - started
        if isinstance(table, TaskTable):
            metric, figures = score_task(program, table, run)
        else:
            metric, figures = score_classifier(program, table, run)
    estimate = result.get("estimate")
    return Run(
        figures | {"seconds": seconds},
        result.get("chosen", {}).get("model", ""),
        estimate if estimate and estimate["metric"] == metric else None,
    )


@dataclass(frozen=True)
class Peer:
    function: str  # In quality_peers, or quality_task_peers.
    options: dict[str, float] = field(default_factory=dict)
    steps: int = 0
    model: str = MINILM

    def __str__(self) -> str:
        encoder = [] if self.model == MINILM else [Path(self.model).name]
        return " ".join([self.function, *encoder, *(f"{k}={value:g}" for k, value in self.options.items())])


def task_peers_for(table: TaskTable, model: str) -> dict[str, list[Peer]]:
    # With a few epochs, transformers' head for several labels learns only how common each is.
    baseline, tuned, epochs, rates = {
        "multi-label": ("frozen_labels", "tuned_labels", 15, [1e-4, 3e-4, 6e-4]),
        "tagging": ("commonest_tags", "tuned_tags", 3, [5e-5, 1e-4, 3e-4]),
        "question-answering": ("closest_sentence", "tuned_answers", 2, [5e-5, 1e-4, 3e-4]),
        "embedding": ("frozen_vectors", "tuned_vectors", 1, [2e-5, 5e-5, 1e-4]),
    }[table.task]
    steps = epochs * math.ceil(len(table.train) / 16)
    return {
        "frozen": [Peer(baseline, model=model)],
        "fine_tuned": [Peer(tuned, {"rate": rate, "epochs": epochs}, steps, model) for rate in rates],
    }


def peers_for(name: str, table: Table | TaskTable, model: str | None) -> dict[str, list[Peer]]:
    """A search for each contender, on `model` if there is one. SetFit and TF-IDF take no pairs or amounts."""
    if isinstance(table, TaskTable):
        return task_peers_for(table, model or MINILM)
    source = quality_tables.SOURCES[name]
    rows = len(table.train)
    classifies_texts = not table.pairs and not table.regression
    searches = {}
    if classifies_texts:
        searches["tf_idf"] = [Peer("tf_idf", {"cost": cost}) for cost in (0.3, 1, 10)]

    # E5's vectors lie close together, so its head needs a far smaller penalty than the others'.
    heads: list[dict[str, float]] = [{}]
    if not table.regression:
        heads += [{"alpha": alpha} for alpha in (1, 0.01, 0.001)]
    encoders = [model] if model else [MINILM, E5, MULTILINGUAL]
    searches["frozen"] = [Peer("frozen", head, model=encoder) for encoder in encoders for head in heads]

    if "fine_tuned" in source.slow_peers:
        batches = math.ceil(rows / 32)
        # A new head needs hundreds of steps where there are many classes.
        many = not table.regression and len(table.classes) > 10
        epochs = min(max(math.ceil((600 if many else 150) / batches), 4), 20)
        searches["fine_tuned"] = [
            Peer("fine_tuned", {"rate": rate, "epochs": epochs}, epochs * batches, model or MINILM)
            for rate in ([1e-4, 3e-4] if many else [3e-5, 1e-4, 3e-4])
        ]

    if "set_fit" in source.slow_peers and classifies_texts:
        steps = min(math.ceil(rows * 40 / 16), MOST_SETFIT_STEPS)
        if model or steps > LONG_RUN:
            encoders = [model or MINILM]
        else:
            encoders = [MINILM, E5] if source.english else [MULTILINGUAL]
        searches["set_fit"] = [Peer("set_fit", {"steps": steps}, steps, encoder) for encoder in encoders]
    return searches


class PeerResults:
    """Runs a peer only if the file lacks its figures for these very rows, or for a race."""

    def __init__(self, file: Path) -> None:
        self.file = file

    def get(self, name: str, table: Table | TaskTable, seed: int, peer: Peer, race: bool = False) -> Figures:
        digest = hashlib.sha256(repr((peer.model, table)).encode()).hexdigest()[:8]
        key = f"{name} {digest} seed={seed} {peer}"
        if race or key not in self.update({}):
            self.update({key: self.run(table, seed, peer, race)})
        figures = self.update({})[key]
        return figures | ({"seconds": figures[MACHINE]} if MACHINE in figures else {})

    def run(self, table: Table | TaskTable, seed: int, peer: Peer, race: bool) -> Figures:
        # It takes seconds, which a run with nothing to compute is spared.
        peers = importlib.import_module(
            "quality_task_peers" if isinstance(table, TaskTable) else "quality_peers"
        )
        if race and isinstance(table, Table):
            peers.VECTORS.clear()
        started = time.perf_counter()
        trained = getattr(peers, peer.function)(peer.model, table, seed, **peer.options)
        seconds = {MACHINE: round(time.perf_counter() - started, 1)} if race else {}
        figures = (
            {"score": trained(table.test)}
            if isinstance(table, TaskTable)
            else measure(table, trained(table.test))
        )
        return {name: round(value, 4) for name, value in figures.items()} | seconds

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


def mean_score(runs: list[Figures]) -> float:
    return 100 * statistics.mean(run["score"] for run in runs)


def describe(seed: int, run: Run) -> str:
    parts = [
        f"seed {seed}: {run.encoder or 'no encoder was chosen'}",
        f"score {100 * run.figures['score']:.1f}",
    ]
    if "ece" in run.figures:
        parts.append(f"ECE {run.figures['ece']:.3f}")
    if run.estimate:
        value, low, high = (100 * run.estimate[part] for part in ("value", "low", "high"))
        parts.append(f"estimate {value:.1f} ({low:.1f} to {high:.1f}) {'holds' if run.holds else 'MISSES'}")
    return "  " + ", ".join(parts)


@dataclass(frozen=True)
class Comparison:
    ours: list[Run]
    peers: dict[str, list[Figures]]  # The runs of each contender's best setting.


def compare(name: str, args: argparse.Namespace, results: PeerResults) -> Comparison:
    source = SOURCES[name]
    samples = {
        seed: (source.tuning_table if args.tuning else source.table)(args.data, seed) for seed in args.seeds
    }
    first_seed, first = next(iter(samples.items()))
    flags = (["--model", args.model] if args.model else []) + args.flags
    our_runs = [
        run_levin(args.levin, table, flags) for table in samples.values() if "levin" in args.contenders
    ]
    ours = [run.figures for run in our_runs]
    rows = [row_of("levin", ours, ours)] if ours else []

    def runs_of(peer: Peer, seeds: list[int], race: bool = False) -> list[Figures]:
        return [results.get(name, samples[seed], seed, peer, race) for seed in seeds]

    peers = {}
    for contender, search in peers_for(name, first, args.model).items():
        if contender not in args.contenders:
            continue
        # The test rows choose among a peer's settings, which favours the peer. Draws of a few rows differ
        # much, so there all of them choose, unless the peer takes steps.
        choosing = args.seeds if len(first.train) < 100 and search[0].steps == 0 else [first_seed]
        peer = max(search, key=lambda peer: mean_score(runs_of(peer, choosing)))
        peers[contender] = runs_of(peer, [first_seed] if peer.steps > LONG_RUN else args.seeds, args.race)
        rows.append(row_of(str(peer), peers[contender], ours))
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
    for seed, run in zip(samples, our_runs, strict=False):
        print(describe(seed, run), flush=True)
    return Comparison(our_runs, peers)


def summarize(title: str, comparisons: dict[str, Comparison]) -> None:
    """Each table's mean scores, and the means of those columns that every table has."""
    figures: dict[str, Figures] = {}
    for name, comparison in comparisons.items():
        peers = {contender: mean_score(runs) for contender, runs in comparison.peers.items()}
        ours = [run.figures for run in comparison.ours]
        figures[name] = peers | ({"levin": mean_score(ours)} if ours else {})
        if ours and peers:
            figures[name]["lead over the best"] = mean_score(ours) - max(peers.values())
        if ours and "ece" in ours[0]:
            figures[name]["Levin's ECE"] = statistics.mean(run["ece"] for run in ours)
    forms = dict.fromkeys(CONTENDERS, ".1f") | {"lead over the best": "+.1f", "Levin's ECE": ".3f"}
    columns = [column for column in forms if any(column in row for row in figures.values())]
    if title in GROUPS:
        figures[f"mean of {len(comparisons)}"] = {
            column: statistics.mean(row[column] for row in figures.values())
            for column in columns
            if all(column in row for row in figures.values())
        }
    rows = [
        [name, *(format(row[column], forms[column]) if column in row else "" for column in columns)]
        for name, row in figures.items()
    ]
    tables.print_rows([[f"{title} tables", *columns], *rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, required=True, help="the folder of data sets that CONTRIBUTING.md lists"
    )
    parser.add_argument(
        "--tables",
        nargs="+",
        choices=[*GROUPS, *SOURCES],
        default=list(SOURCES),
        help="small and large each name the seven of tables/",
    )
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS, help="each draws other training rows")
    parser.add_argument("--model", help="the encoder of Levin and of the peers. Otherwise each chooses")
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
    results = PeerResults(args.results)
    names = [name for given in args.tables for name in GROUPS.get(given, [given])]
    comparisons = {name: compare(name, args, results) for name in names}

    others = [name for name in SOURCES if not any(name in group for group in GROUPS.values())]
    for title, group in (GROUPS | {"other": others}).items():
        if measured := {name: comparisons[name] for name in group if name in comparisons}:
            summarize(title, measured)
    runs = [run for comparison in comparisons.values() for run in comparison.ours]
    if held := [run.holds for run in runs if run.holds is not None]:
        share = sum(held) / len(held)
        print(f"\nThe 95% interval holds the score in {sum(held)} of {len(held)} runs, or {share:.0%}.")
        if len(held) < len(runs):
            print(f"{len(runs) - len(held)} other runs gave no estimate of it.")


if __name__ == "__main__":
    main()
