"""Measures how many changed labels `levin audit` puts in its first rows, beside cleanlab on the same encoder.

Each table has 1,000 rows, and each seed changes 5% of their labels at random. The peer's figures are kept in
quality_peers.json. --race takes its seconds again, in turns with Levin.
"""

import argparse
import dataclasses
import hashlib
import json
import random
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import quality
import quality_tables
import tables
from quality import Figures
from quality_tables import Rows

ROWS = 1000
CHANGED = ROWS // 20
NAMES = ["banking", *quality_tables.RECAST]


def sample(data: Path, name: str) -> Rows:
    """de_news has too few training rows, and so takes test rows too."""
    parts = quality_tables.banking if name == "banking" else quality_tables.recast(name, ROWS)
    train, test = parts(data)
    return (random.Random(0).sample(train, min(ROWS, len(train))) + test)[:ROWS]


def with_changed_labels(rows: Rows, seed: int) -> tuple[Rows, set[int]]:
    draws = random.Random(seed)
    classes = sorted({row.label for row in rows})
    places = draws.sample(range(len(rows)), CHANGED)
    noisy = list(rows)
    for place in places:
        label = draws.choice([name for name in classes if name != rows[place].label])
        noisy[place] = dataclasses.replace(rows[place], label=label)
    return noisy, set(places)


def share_found(ranking: list[int], changed: set[int]) -> float:
    return len(changed.intersection(ranking[:CHANGED])) / CHANGED


def timed(program: Path, *words: object) -> tuple[Any, Figures]:
    """A process's JSON result, with its seconds by the clock and on the processors."""

    def cpu_seconds() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    started, cpu_before = time.perf_counter(), cpu_seconds()
    result = json.loads(quality.call(program, *words))
    return result, {"seconds": time.perf_counter() - started, "cpu": cpu_seconds() - cpu_before}


def run_peer(model: str, files: list[Path], changes: list[set[int]]) -> Figures:
    """The share that each setting finds for each seed, and the seconds for one seed and one setting."""
    script = quality.BENCH / "quality_audit_peer.py"
    result, whole = timed(Path(sys.executable), script, model, *files)
    figures = {
        f"{setting}, seed {seed}": share_found(ranking, changed)
        for setting, rankings in result["rankings"].items()
        for seed, (ranking, changed) in enumerate(zip(rankings, changes, strict=True))
    }
    for clock in ("seconds", "cpu"):
        figures[f"{clock} on {quality.MACHINE}"] = round(whole[clock] - result["search"][clock], 1)
        figures[f"{clock} of imports on {quality.MACHINE}"] = round(result["imports"][clock], 1)
    return figures


def compare(name: str, args: argparse.Namespace) -> tuple[Figures, Figures]:
    """The table's figures, and the percentage that each of the peer's settings finds."""
    rows = sample(args.data, name)
    noisy, changes = zip(*(with_changed_labels(rows, seed) for seed in quality.SEEDS), strict=True)
    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch, f"{seed}.csv") for seed in quality.SEEDS]
        for table, file in zip(noisy, files, strict=True):
            quality_tables.write(table, file)
        runs = [timed(args.levin, "audit", "--input", file, "--json") for file in files]
        model = runs[0][0]["model"]
        if any(result["model"] != model for result, _ in runs):
            sys.exit(f"{name}: the seeds chose different encoders")
        key = f"audit {name} {hashlib.sha256(repr((model, noisy)).encode()).hexdigest()[:8]} cleanlab"
        results = quality.PeerResults(args.results)
        if args.race or key not in results.update({}):
            results.update({key: run_peer(model, files, list(changes))})
    peer = results.update({})[key]

    settings = {figure.partition(", seed")[0] for figure in peer if ", seed" in figure}
    found = {
        each: 100 * statistics.mean(peer[f"{each}, seed {seed}"] for seed in quality.SEEDS)
        for each in sorted(settings)
    }
    rankings = [[suspect["row"] for suspect in result["suspects"]] for result, _ in runs]
    figures = {
        "Levin": 100 * statistics.mean(map(share_found, rankings, changes)),
        "cleanlab, best for the table": max(found.values()),
    }
    clock = "cpu" if args.cpu_seconds else "seconds"
    figures["Levin's seconds"] = statistics.median(times[clock] for _, times in runs)
    if f"{clock} on {quality.MACHINE}" in peer:
        figures["cleanlab's"] = peer[f"{clock} on {quality.MACHINE}"]
        figures["of which imports"] = peer[f"{clock} of imports on {quality.MACHINE}"]
    return figures, found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the data sets that CONTRIBUTING.md lists")
    parser.add_argument("--tables", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--levin", type=Path, default=quality.BENCH.parent / "build/levin")
    parser.add_argument("--results", type=Path, default=quality.BENCH / "quality_peers.json")
    parser.add_argument("--race", action="store_true", help="run the peer again, for its time")
    parser.add_argument("--cpu-seconds", action="store_true", help="show those, as on a busy machine")
    args = parser.parse_args()

    # The changed rows choose among the peer's settings, which favours the peer.
    compared = {name: compare(name, args) for name in args.tables}
    peers = [found for _, found in compared.values()]
    best = max(peers[0], key=lambda setting: sum(found[setting] for found in peers))
    figures = {
        name: {"Levin": own["Levin"], f"cleanlab, {best}": found[best]} | own
        for name, (own, found) in compared.items()
    }
    columns = [column for column in figures[args.tables[0]] if all(column in row for row in figures.values())]
    figures["mean"] = {column: statistics.mean(row[column] for row in figures.values()) for column in columns}
    rows = [[name, *(f"{row[column]:.1f}" for column in columns)] for name, row in figures.items()]
    tables.print_rows(
        [[f"audit: % of {CHANGED} changed labels in the first {CHANGED} rows", *columns], *rows]
    )


if __name__ == "__main__":
    main()
