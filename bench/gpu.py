#!/usr/bin/env python3
"""Tries Levin on a GPU within a few minutes. It needs JAX's CUDA plugin and PyTorch, and no network or model.

The jobs are `levin check`; a step of BERT and one of the modern recipe in bf16, each beside compiled PyTorch;
and fine-tuning and embedding with random weights. Most of their time goes into compiling, so they run side
by side, and while one is timed the others are stopped. Each result goes to results.jsonl as it comes.
"""

import argparse
import contextlib
import functools
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import compare
import tables
import workload
from processes import Processes

BENCH = Path(__file__).resolve().parent
JOBS = ["check", "classic", "modern", "finetune", "embed"]
LENGTH = 128
PRECISION = "bf16-mixed"
SECONDS_TO_END = 10
# Of a vector in bf16 and the CPU's in 32 bits, once the mean of the CPU's vectors is taken off both. Random
# weights give all texts nearly the same vector, so a plain cosine would pass another text's too.
LEAST_COSINE = 0.98


class Results:
    def __init__(self, folder: Path) -> None:
        self.file = (folder / "results.jsonl").open("w", buffering=1)
        self.lock = threading.Lock()
        self.started = time.monotonic()
        self.verdicts: dict[str, bool] = {}

    def add(self, job: str, text: str, passed: bool | None = None, **figures: object) -> None:
        """A job's last result says whether it `passed`, and any after that are dropped."""
        with self.lock:
            if job in self.verdicts:
                return
            if passed is not None:
                self.verdicts[job] = figures["passed"] = passed
            seconds = round(time.monotonic() - self.started, 1)
            print(json.dumps({"job": job, "at": seconds, "text": text, **figures}), file=self.file)
            print(f"{seconds:5.0f} s  {job}: {'FAILED: ' if passed is False else ''}{text}", flush=True)


class Trial:
    def __init__(self, args: argparse.Namespace, work: Path) -> None:
        self.args, self.work = args, work
        self.results, self.processes = Results(args.output), Processes()
        for log in [*JOBS, "classic-pytorch", "modern-pytorch"]:
            self.log(log).unlink(missing_ok=True)
        self.hardware = ["--accelerator", args.accelerator, "--precision", PRECISION]
        self.model_lock = threading.Lock()

    def log(self, job: str) -> Path:
        return self.args.output / f"{job}.log"

    def start(self, job: str, command: list[str], **options: Any) -> subprocess.Popen[bytes]:
        with self.log(job).open("a") as log:
            return self.processes.start(job, command, **{"stderr": log} | options)

    def last_error(self, job: str) -> str:
        self.log(job).touch()
        lines = self.log(job).read_text(errors="replace").splitlines()
        return next((line for line in reversed(lines) if "error" in line.lower()), "".join(lines[-1:]))

    def levin(self, job: str, *arguments: object) -> tuple[dict[str, Any], float]:
        """The command's result, and its seconds."""
        command = [str(self.args.levin), *map(str, arguments), "--json"]
        process = self.start(job, command, stdout=subprocess.PIPE)
        started = time.perf_counter()
        printed, _ = process.communicate()
        if process.returncode != 0:
            raise RuntimeError(f"levin {arguments[0]} ended with status {process.returncode}")
        return json.loads(printed), time.perf_counter() - started

    def timed_levin(self, job: str, *arguments: object) -> tuple[dict[str, Any], float]:
        """The same for a second run on the device, after one that fills the compile cache."""
        arguments += (*self.hardware, "--devices", 1, "--compile-cache", self.work / "compiled")
        first, seconds = self.levin(job, *arguments)
        text = (
            f"the first run compiled {first['compiled']} programs, and took {seconds:.0f} s beside the others"
        )
        self.results.add(job, text, compiled=first["compiled"], warnings=first["warnings"])
        with self.processes.alone(job):
            return self.levin(job, *arguments)

    def check(self) -> None:
        report = self.args.output / "levin-check.json"
        command = [str(self.args.levin), "check", *self.hardware, "--output", str(report)]
        process = self.start("check", command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        assert process.stdout
        summary = ""
        with self.log("check").open("ab", buffering=0) as log:
            for line in process.stdout:
                log.write(line)
                text = line.decode(errors="replace").strip()
                if text.startswith(("ok ", "FAILED ")):
                    self.results.add("check", text)
                elif "checks passed" in text:
                    summary = text.partition(".")[0]
        status = process.wait()
        self.results.add("check", summary or f"it ended with status {status}", status == 0)

    def contender(self, recipe: str, name: str, stack: contextlib.ExitStack) -> compare.Contender:
        args = self.args
        command = [args.size, str(args.batch_size), str(LENGTH), "--precision", PRECISION]
        command += ["--recipe", recipe, "--steps", str(args.steps)]
        if name == "levin":
            command = [str(args.levin_step), *command, "--accelerator", args.accelerator]
        else:
            command = [sys.executable, str(BENCH / "peer_step.py"), name, *command, "--fused-attention"]
            command += ["--device", "cuda" if args.accelerator == "gpu" else "cpu"]
        start = functools.partial(self.start, recipe if name == "levin" else f"{recipe}-pytorch")
        return compare.Contender(name, command, len(os.sched_getaffinity(0)), stack, start)

    def peer(self, recipe: str, stack: contextlib.ExitStack) -> compare.Contender:
        """PyTorch compiles only where there is a C compiler. Elsewhere its eager step is all there is."""
        try:
            return self.contender(recipe, "torch-compiled", stack)
        except SystemExit:
            self.results.add(recipe, f"PyTorch could not compile: {self.last_error(f'{recipe}-pytorch')}")
            return self.contender(recipe, "torch", stack)

    def step(self, recipe: str) -> None:
        args = self.args
        # The pool waits for the peer, whose process the stack then ends.
        with contextlib.ExitStack() as stack, ThreadPoolExecutor() as pool:
            peer = pool.submit(self.peer, recipe, stack)
            with self.failing(recipe):
                levin = self.contender(recipe, "levin", stack)
                # By itself first, so that Levin has a figure even if PyTorch takes too long.
                with self.processes.alone():  # A contender wakes for its own turn.
                    seconds = min(levin.step() for _ in range(2)) / args.steps
                text = f"{levin.record.version}: {1000 * seconds:.1f} ms a step"
                self.results.add(recipe, text, levin_seconds=seconds)
                for line in self.log(recipe).read_text(errors="replace").splitlines():
                    if line.startswith("warning: "):
                        self.results.add(recipe, line)
                contenders = [levin, peer.result()]
                with self.processes.alone():
                    compare.take_turns(contenders, args.rounds)
                self.report_step(recipe, *(contender.record for contender in contenders))

    def report_step(self, recipe: str, ours: compare.Record, theirs: compare.Record) -> None:
        args = self.args
        milliseconds = {
            own.name: [1000 * turn / args.steps for turn in own.seconds] for own in (ours, theirs)
        }
        is_compiled = theirs.name == "torch-compiled"
        self.results.add(
            recipe,
            f"{args.size}, {args.batch_size} x {LENGTH} tokens: "
            f"Levin {tables.summary(milliseconds['levin'], 1)} ms, "
            f"{'compiled' if is_compiled else 'uncompiled'} {theirs.version} "
            f"{tables.summary(milliseconds[theirs.name], 1)} ms, "
            f"so Levin is {tables.ratios(theirs.seconds, ours.seconds)} times as fast",
            True,
            milliseconds=milliseconds,
            ratio=statistics.median(a / b for a, b in zip(theirs.seconds, ours.seconds, strict=True)),
            peer_is_compiled=is_compiled,
            last_losses={own.name: own.last_loss for own in (ours, theirs)},
        )

    def write_table(self, name: str, rows: int) -> Path:
        """Texts of one length, so that few shapes are compiled. Each class has eight words of its own."""
        rng = np.random.default_rng(rows)
        lines = ["text,label"]
        for row in range(rows):
            words = rng.integers(8, size=LENGTH - 2) + 8 * (row % 4)
            lines.append(" ".join(f"w{word}" for word in words) + f",class{row % 4}")
        (self.work / name).write_text("\n".join(lines) + "\n")
        return self.work / name

    def random_model(self, job: str) -> Path:
        """A new BERT, as one short step on the CPU leaves it."""
        run = self.work / "random"
        with self.model_lock:
            if not (run / "model").exists():
                special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
                words = [f"w{word}" for word in range(workload.VOCABULARY - len(special))]
                (self.work / "vocab.txt").write_text("\n".join(special + words) + "\n")
                sentences = (" ".join(words[first : first + 10]) for first in range(0, 2000, 10))
                lines = (text + "\n" * (1 + (index % 5 == 4)) for index, text in enumerate(sentences))
                (self.work / "corpus.txt").write_text("".join(lines))
                flags = [
                    "--input",
                    self.work / "corpus.txt",
                    "--vocab",
                    self.work / "vocab.txt",
                    "--output",
                    run,
                ]
                flags += ["--recipe", "classic", "--model-size", self.args.size, "--seq-length", LENGTH]
                flags += ["--steps", 1, "--batch-size", 2, "--lr", 1e-9, "--accelerator", "cpu"]
                self.levin(job, "pretrain", *flags)
        return run / "model"

    def finetune(self) -> None:
        batch = self.args.batch_size
        flags = ["--model", self.random_model("finetune"), "--output", self.work / "tuned", "--start-over"]
        flags += ["--train", self.write_table("train.csv", 32 * batch), "--batch-size", batch, "--epochs", 2]
        flags += ["--validation", self.write_table("validation.csv", 4 * batch), "--seq-length", LENGTH]
        result, seconds = self.timed_levin("finetune", "finetune", *flags)
        accuracy = result["metrics"]["val_accuracy"]
        speed = result["tokens_per_second"]
        text = (
            f"2 epochs of {32 * batch} rows in {seconds:.1f} s from start to end, with {speed:,.0f} tokens "
        )
        text += f"a second in the steps; accuracy {accuracy:.3f}"
        figures = {"seconds": seconds, "tokens_per_second": speed, "accuracy": accuracy}
        self.results.add("finetune", text, accuracy > 0.5, **figures)  # Guessing gives 0.25.

    def embed(self) -> None:
        batch = self.args.batch_size
        model, table = self.random_model("embed"), self.write_table("texts.csv", 256 * batch)
        flags = ["embed", "--model", model, "--text-column", "text", "--batch-size", batch]
        (self.work / "sample.csv").write_text("".join(table.read_text().splitlines(keepends=True)[:9]))
        on_cpu = ["--accelerator", "cpu", "--precision", "32", "--output", self.work / "cpu.npy"]
        self.levin("embed", *flags, "--input", self.work / "sample.csv", *on_cpu)
        _, seconds = self.timed_levin("embed", *flags, "--input", table, "--output", self.work / "device.npy")
        expected = np.load(self.work / "cpu.npy")
        found = np.load(self.work / "device.npy")[: len(expected)] - expected.mean(0)
        expected -= expected.mean(0)
        lengths = np.linalg.norm(found, axis=1) * np.linalg.norm(expected, axis=1)
        cosine = float(((found * expected).sum(1) / lengths).min())
        text = f"{256 * batch} texts in {seconds:.1f} s from start to end; "
        text += f"least cosine to the CPU's {cosine:.4f}"
        self.results.add("embed", text, cosine >= LEAST_COSINE, seconds=seconds, cosine=cosine)

    @contextlib.contextmanager
    def failing(self, job: str) -> Iterator[None]:
        """Makes an error the job's last result."""
        try:
            yield
        except (Exception, SystemExit) as error:  # A contender that ends raises the second.
            self.results.add(job, f"{error}; {self.log(job).name} has: {self.last_error(job)}", False)

    def attempt(self, job: str) -> None:
        others = {"check": self.check, "finetune": self.finetune, "embed": self.embed}
        with self.failing(job):
            others.get(job, lambda: self.step(job))()

    def run(self) -> bool:
        threads = [threading.Thread(target=self.attempt, args=(job,), daemon=True) for job in self.args.jobs]
        deadline = self.results.started + 60 * self.args.minutes - SECONDS_TO_END
        try:
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join(max(deadline - time.monotonic(), 0))
        finally:
            for job in self.args.jobs:
                self.results.add(job, "it did not finish in time", False)
            self.processes.end()
        passed = sum(self.results.verdicts.values())
        print(f"{passed} of {len(threads)} jobs passed. The results and logs are in {self.args.output}.")
        return passed == len(threads)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    top = BENCH.parent
    is_archive = (top / "bin").is_dir()
    parser.add_argument("--output", type=Path, default=Path("levin-gpu-results"), help="a folder")
    parser.add_argument(
        "--minutes", type=float, default=8, help="what has not finished by then fails (default: 8)"
    )
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    parser.add_argument("--accelerator", choices=["gpu", "xla-cpu"], default="gpu", help="xla-cpu rehearses")
    parser.add_argument("--size", choices=workload.SIZES, default="base")
    parser.add_argument("--batch-size", type=int, default=64, help="default: 64")
    parser.add_argument("--steps", type=int, default=10, help="in a timed turn (default: 10)")
    parser.add_argument("--rounds", type=int, default=7, help="turns of each contender (default: 7)")
    parser.add_argument("--levin", type=Path, default=top / ("bin" if is_archive else "build") / "levin")
    parser.add_argument(
        "--levin-step", type=Path, default=top / ("bin" if is_archive else "build/bench") / "levin_step"
    )
    args = parser.parse_args()
    args.jobs = list(dict.fromkeys(args.jobs))
    if args.rounds < 2 or min(args.steps, args.batch_size) < 1:
        parser.error("it takes 2 rounds or more, and at least one step and one sequence")
    return args


def main() -> None:
    args = parse_arguments()
    args.output.mkdir(parents=True, exist_ok=True)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with tempfile.TemporaryDirectory(prefix="levin-gpu-", ignore_cleanup_errors=True) as work:
        # Levin then finds the plugin and NVIDIA's libraries wherever this Python has them.
        os.environ["PYTHONPATH"] = os.pathsep.join(folder for folder in sys.path if folder)
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # The jobs share the card.
        passed = Trial(args, Path(work)).run()
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
