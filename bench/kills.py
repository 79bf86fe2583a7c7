"""Kills and stops training commands at random moments, and compares their bytes with an unbroken run's.

It needs a small disk of its own to fill, so it mounts one in a private namespace:

    unshare --map-root-user --mount python bench/kills.py
"""

import argparse
import contextlib
import csv
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import tables

ROOT = Path(__file__).resolve().parent.parent
FAULTS = ["SIGKILL", "SIGTERM", "SIGINT", "SIGHUP", "closed log", "full disk"]
LEFTOVERS = ["*.levin-partial", ".levin-new", "unfinished-model", "step-*"]


def write_inputs(folder: Path, draws: random.Random) -> dict[str, list[str]]:
    def words(letters: str) -> str:
        return " ".join(draws.choices(letters, k=draws.randint(3, 9)))

    corpus, table = folder / "corpus.txt", folder / "table.csv"
    corpus.write_text("".join(words("abcdefgh") + ("\n\n" if line % 9 == 8 else "\n") for line in range(400)))
    rows = (f"{words(['abcdefg', 'efghijk', 'ijklmab'][row % 3])},{row % 3}\n" for row in range(300))
    table.write_text("text,label\n" + "".join(rows))
    finetune = ["finetune", "--train", str(table), "--batch-size=8"]
    return {
        "pretraining": [
            "pretrain",
            f"--input={corpus}",
            f"--validation={corpus}",
            "--steps=150",
            "--batch-size=8",
        ],
        "fine-tuning": [*finetune, "--epochs=3"],
        "search": [*finetune, "--epochs=2", "--lr", "1e-3", "3e-3"],
    }


def result_of(run: Path) -> tuple[dict[str, bytes], list[tuple[str, str]], list[str]]:
    """The model, the logged losses, and what is left of unfinished writes and of checkpoints."""
    with (run / "metrics.csv").open() as log:
        losses = [(row["step"], row["loss"]) for row in csv.DictReader(log)]
    model = {file.name: file.read_bytes() for file in (run / "model").iterdir()}
    return model, losses, [str(file) for pattern in LEFTOVERS for file in run.rglob(pattern)]


def fill(disk: Path) -> None:
    with (disk / "ballast").open("wb", buffering=0) as ballast, contextlib.suppress(OSError):
        while True:
            ballast.write(bytes(1 << 20))


def run_with_fault(command: list[str], fault: str, delay: float, disk: Path) -> tuple[bool, bool]:
    """Whether the fault came before the end, and whether the run is now complete."""
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, pipesize=1 << 20
    ) as process:
        assert process.stdout
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(delay)
        struck = process.poll() is None
        number = 0
        if struck and fault == "full disk":
            fill(disk)
        elif struck:
            if fault == "closed log":  # As Ctrl-C does to `levin ... | tee log`.
                process.stdout.close()
                time.sleep(0.01)
            number = signal.SIGINT if fault == "closed log" else signal.Signals[fault]
            process.send_signal(number)
        log = "" if process.stdout.closed else process.stdout.read().decode()
        status = process.wait()
    (disk / "ballast").unlink(missing_ok=True)
    names_the_disk = fault == "full disk" and status in (1, 2) and "space" in log
    lost_its_result = fault == "closed log" and status == 128 + signal.SIGPIPE
    if status not in (0, -number, 128 + number) and not names_the_disk and not lost_its_result:
        sys.exit(f"status {status} after {fault} at {delay:.3f} s: {' '.join(command)}\n{log[-2000:]}")
    return struck, status == 0


def soak(command: list[str], faults: int, disk: Path, draws: random.Random) -> Counter[str]:
    run = disk / "run"
    command = [*command, f"--output={run}"]
    started = time.perf_counter()
    subprocess.run(command, capture_output=True, check=True)
    seconds = time.perf_counter() - started
    unbroken = result_of(run)
    counts: Counter[str] = Counter()
    while sum(counts[fault] for fault in FAULTS) < faults:
        shutil.rmtree(run)
        complete = False
        while not complete:
            fault = draws.choice(FAULTS)
            struck, complete = run_with_fault(command, fault, draws.uniform(0, 0.6 * seconds), disk)
            counts[fault] += struck
        if result_of(run) != unbroken:
            sys.exit(
                f"other bytes than the unbroken run's, in {shutil.copytree(run, tempfile.mkdtemp() + '/run')}"
            )
        counts["runs"] += 1
    shutil.rmtree(run)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--faults", type=int, default=1000, help="at least so many, over the three jobs")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--levin", type=Path, default=ROOT / "build/levin")
    args = parser.parse_args()
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # Under nohup or in the background, the command would
    signal.signal(signal.SIGINT, signal.default_int_handler)  # inherit these as ignored.
    draws = random.Random(args.seed)
    shared = [f"--model={ROOT / 'tests/fixtures/bert'}", "--seq-length=16", "--dropout=0.1", "--threads=1"]
    shared += ["--accelerator=cpu", "--log-every=1", "--checkpoint-every=5"]
    rows = [["job", *FAULTS, "runs with the same bytes"]]
    with tempfile.TemporaryDirectory() as scratch:
        disk = Path(scratch) / "disk"
        disk.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk], check=True)
        try:
            jobs = write_inputs(Path(scratch), draws)
            for name, words in jobs.items():
                counts = soak([str(args.levin), *words, *shared], -(-args.faults // len(jobs)), disk, draws)
                rows.append([name, *(str(counts[column]) for column in [*FAULTS, "runs"])])
        finally:
            subprocess.run(["umount", disk], check=True)
    tables.print_rows(rows)


if __name__ == "__main__":
    main()
