"""Times whole jobs beside their peers, in interleaved rounds.

Levin runs as a fresh process each time. Its time includes its start and the reading of its model, but for
finetune and workers, which count training steps. A peer's never does, but for start.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import tables
import workload

BENCH = Path(__file__).resolve().parent
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
FINETUNING_STEPS = 30
WORKER_STEPS = 3

# Each does the job once, and gives its seconds.
Contenders = dict[str, Callable[[], float]]


def timed(work: Callable[[], object]) -> Callable[[], float]:
    def seconds() -> float:
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return seconds


def run(*command: object, source: Path = Path(os.devnull), capture: bool = False) -> str:
    with source.open("rb") as stream:
        output = subprocess.PIPE if capture else subprocess.DEVNULL
        words = list(map(str, command))
        done = subprocess.run(
            words, stdin=stream, stdout=output, stderr=subprocess.PIPE, text=True, check=False
        )
    if done.returncode != 0:
        sys.exit(done.stderr)
    return done.stdout


def seconds_until(marker: str, *command: object) -> float:
    """From the start of a process to its first line that begins with `marker`."""
    started = time.perf_counter()
    pipe = subprocess.PIPE
    with subprocess.Popen(
        list(map(str, command)), 0, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT
    ) as process:
        assert process.stdin
        assert process.stdout
        process.stdin.write(b"step\n")
        if not any(line.startswith(marker.encode()) for line in process.stdout):
            sys.exit(f"{command} never printed {marker}")
        process.kill()
        return time.perf_counter() - started


class Jobs:
    def __init__(self, build: Path, data: Path, folder: Path) -> None:
        self.build, self.levin, self.folder = build, build / "levin", folder
        self.sst2, self.wiki = data / "glue/SST-2", data / "corpus/enwiki"
        self.vocabulary = data / "vocab/bert-base-uncased/vocab.txt"

    def finetune_in_levin(self, steps: int) -> float:
        flags = ["--task=sst2", "--data", self.sst2, "--steps", steps, "--submission=false", "--start-over"]
        flags += ["--model", MINILM, "--precision=32", "--output", self.folder / "sst2", "--json"]
        return float(json.loads(run(self.levin, "finetune", *flags, capture=True))["step_seconds"])

    def finetune(self) -> Contenders:
        import job_peers

        step = job_peers.finetuning_step(MINILM, self.sst2 / "train.tsv")
        steps = timed(lambda: [step() for _ in range(FINETUNING_STEPS)])
        return {
            "levin": lambda: self.finetune_in_levin(FINETUNING_STEPS + 1),
            "transformers": lambda: steps() / FINETUNING_STEPS,
        }

    def sentences(self) -> Path:
        run(self.levin, "split", "--input", self.wiki, "--shards=1", "--output", self.folder / "split")
        return next((self.folder / "split").glob("*.txt"))

    def tokenize(self) -> Contenders:
        import tokenizers

        source = self.sentences()
        lines = source.read_text().split("\n")
        tokenizer = tokenizers.BertWordPieceTokenizer(str(self.vocabulary))._tokenizer
        return {
            "levin": timed(lambda: run(self.levin, "tokenize", "--vocab", self.vocabulary, source=source)),
            "tokenizers": timed(lambda: tokenizer.encode_batch_fast(lines, add_special_tokens=False)),
        }

    def vocab(self) -> Contenders:
        import tokenizers

        source = self.sentences()
        flags = ["--input", source, "--size", workload.VOCABULARY, "--output", self.folder / "vocab.txt"]
        trainer = tokenizers.BertWordPieceTokenizer
        return {
            "levin": timed(lambda: run(self.levin, "vocab", *flags)),
            "tokenizers": timed(
                lambda: trainer().train(str(source), workload.VOCABULARY, show_progress=False)
            ),
        }

    def start(self) -> Contenders:
        store = self.folder / "store"
        run(self.levin, "prepare", "--input", self.wiki, "--vocab", self.vocabulary, "--output", store)
        flags = [
            "--input",
            store,
            "--log-every=1",
            "--precision=32",
            "--start-over",
            "--output",
            self.folder / "run",
        ]

        def peer(name: str) -> Callable[[], float]:
            # An untrained model's loss is 11 point something.
            return lambda: seconds_until("11.", sys.executable, BENCH / "peer_step.py", name, "tiny", 32, 128)

        return {
            "levin": lambda: seconds_until("step 1/", self.levin, "pretrain", "--recipe=classic", *flags),
            "torch": peer("torch"),
            "jax": peer("jax"),
        }

    def workers(self) -> Contenders:
        """Seconds for each 16 sequences of BERT-small, which is what every worker takes of a batch."""
        rows = workload.SIZES["small"].batch

        def contender(count: int, program: list[object], *more: str) -> Callable[[], float]:
            return lambda: (
                float(run(*program, count, count * rows, WORKER_STEPS, *more, capture=True)) / count
            )

        levin: list[object] = [self.build / "bench/levin_scaling"]
        return {
            "levin, 2 workers": contender(2, levin, "replicated"),
            "levin, 1 worker": contender(1, levin, "replicated"),
            "levin, 2 sharded": contender(2, levin, "sharded"),
            "torch DDP, 2 workers": contender(2, [sys.executable, BENCH / "ddp_step.py"]),
        }


JOBS = ["finetune", "tokenize", "vocab", "start", "workers"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, help="the data sets that CONTRIBUTING.md lists")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--build", type=Path, default=BENCH.parent / "build")
    args = parser.parse_args()
    # glibc reads its settings when a process starts.
    if not workload.TUNED_ALLOCATOR.items() <= os.environ.items():
        settings = workload.TUNED_ALLOCATOR | {"LEVIN_ACCELERATOR": "cpu"}
        os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | settings)

    print(f"{tables.processor()}, {len(os.sched_getaffinity(0))} threads, 32 bits.")
    print(f"Medians of {args.rounds} interleaved rounds, with the quartiles in brackets.", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        for job in args.jobs:
            contenders: Contenders = getattr(Jobs(args.build, args.data, Path(folder)), job)()
            print(f"{job}: the timing starts", file=sys.stderr, flush=True)
            seconds: dict[str, list[float]] = {name: [] for name in contenders}
            for index in range(args.rounds):
                for name in list(contenders)[:: -1 if index % 2 else 1]:
                    seconds[name].append(contenders[name]())
            first = next(iter(seconds.values()))
            rows = [
                [name, tables.summary(own, 3), tables.ratios(own, first)] for name, own in seconds.items()
            ]
            tables.print_rows([[job, "seconds", "over the first"], *rows])


if __name__ == "__main__":
    main()
