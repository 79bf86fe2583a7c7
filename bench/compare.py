"""Times a BERT pretraining step of Levin beside its peers.

Each contender is a process that trains one step on request, and is stopped between its turns. A round gives
each one turn, and ratios are taken within a round, because a machine's speed drifts from minute to minute.
"""

import argparse
import contextlib
import json
import math
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path

import tables
import workload

BENCH = Path(__file__).resolve().parent
LEVIN_FLAGS = {
    "levin": [],
    "levin-xla": ["--accelerator", "xla-cpu"],
    "levin-bf16-mixed": ["--precision", "bf16-mixed"],
    "levin-bf16-true": ["--precision", "bf16-true"],
    "levin-recompute": ["--recompute", "yes"],
}
WARM_UP_STEPS = 2
# All of the peers together take some 15 GiB. Each group is timed beside the first contender.
OTHERS_AT_ONCE = {"base": 2}
AVX2_CAPS = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}


@dataclass
class Record:
    name: str
    version: str = ""
    seconds: list[float] = field(default_factory=list)
    last_loss: float = math.nan
    peak_mib: int = 0


class Contender:
    """Starts and warms up a process, which it ends when `stack` closes."""

    def __init__(
        self,
        name: str,
        command: list[str],
        threads: int,
        stack: contextlib.ExitStack,
        start: Callable[..., subprocess.Popen[bytes]] = subprocess.Popen,
    ) -> None:
        environment = os.environ | {"JAX_PLATFORMS": "cpu", "TPU_SKIP_MDS_QUERY": "1"}
        environment["OMP_NUM_THREADS"] = str(threads)
        # The native back end allocates nothing in a step. XLA does, under Levin as well.
        if name.partition(" ")[0] in [*workload.TUNED_PEERS, "levin-xla"]:
            environment |= workload.TUNED_ALLOCATOR
        pipe = subprocess.PIPE
        self.process = stack.enter_context(
            start(command, bufsize=0, env=environment, stdin=pipe, stdout=pipe)
        )
        stack.callback(self.process.kill)
        self.record = Record(name)
        self.record.version = self.read_line()
        for _ in range(WARM_UP_STEPS):
            self.step()

    def read_line(self) -> str:
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            sys.exit(f"{self.record.name} ended with status {self.process.wait()}")
        return line.decode().strip()

    def step(self) -> float:
        assert self.process.stdin
        self.process.send_signal(signal.SIGCONT)
        started = time.perf_counter()
        with contextlib.suppress(BrokenPipeError):  # the read then says which one has ended
            self.process.stdin.write(b"step\n")
        self.record.last_loss, *own_time = map(float, self.read_line().split())
        seconds = own_time[0] if own_time else time.perf_counter() - started
        self.process.send_signal(signal.SIGSTOP)  # idle thread pools spin, at the next contender's cost
        if not math.isfinite(self.record.last_loss):
            sys.exit(f"{self.record.name} has a loss of {self.record.last_loss}")
        return seconds

    def peak_mib(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) // 1024


def command_for(name: str, size: str, rows: int, args: argparse.Namespace) -> list[str]:
    shape = [size, str(rows), str(args.length), "--precision", args.precision]
    if name in workload.PEERS:
        return [sys.executable, str(BENCH / "peer_step.py"), name, *shape]
    cap = ["--isa", "avx2"] if args.avx2 else []
    return [str(args.levin_step), *shape, *LEVIN_FLAGS[name], *cap, "--threads", str(args.threads)]


def take_turns(contenders: list[Contender], rounds: int) -> None:
    for index in range(rounds):
        for contender in contenders[:: -1 if index % 2 else 1]:
            contender.record.seconds.append(contender.step())


def measure(commands: dict[str, list[str]], threads: int, rounds: int) -> list[Record]:
    with contextlib.ExitStack() as stack:
        contenders = [Contender(name, command, threads, stack) for name, command in commands.items()]
        print("all are warmed up, and the timing starts", file=sys.stderr, flush=True)
        take_turns(contenders, rounds)
        for contender in contenders:
            contender.record.peak_mib = contender.peak_mib()
        return [contender.record for contender in contenders]


def print_table(title: str, records: list[Record], digits: int = 3) -> None:
    first = records[0]
    rows = [[title, "seconds a step", f"over {first.name}", "peak MiB", "last loss", "version"]]
    for record in records:
        ratio = "" if record is first else tables.ratios(record.seconds, first.seconds)
        trained = ["", ""] if record.name == "floor" else [str(record.peak_mib), f"{record.last_loss:.2f}"]
        rows.append([record.name, tables.summary(record.seconds, digits), ratio, *trained, record.version])
    tables.print_rows(rows)


def parse_arguments(cores: int) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--sizes", nargs="+", choices=workload.SIZES, default=list(workload.SIZES))
    parser.add_argument(
        "--contenders",
        nargs="+",
        choices=[*LEVIN_FLAGS, *workload.PEERS],
        help="ratios are to the first (default: levin and all peers)",
    )
    parser.add_argument(
        "--precision",
        choices=["32", "bf16-mixed"],
        default="32",
        help="for bf16-mixed, PyTorch runs under autocast (default: 32)",
    )
    parser.add_argument("--rounds", type=int, default=15, help="timed steps of each (default: 15)")
    parser.add_argument(
        "--threads", type=int, default=cores, help="cores that all are pinned to (default: all)"
    )
    parser.add_argument("--batch-size", type=int, help="default: 32 for tiny, 16 for small, 8 for base")
    parser.add_argument("--length", type=int, default=128, help="tokens in a sequence (default: 128)")
    parser.add_argument("--avx2", action="store_true", help="keep every contender to AVX2")
    parser.add_argument("--levin-step", type=Path, default=BENCH.parent / "build/bench/levin_step")
    parser.add_argument("--json", type=Path, help="a file for every step's time")
    args = parser.parse_args()
    peers = workload.PEERS if args.precision == "32" else workload.BF16_PEERS
    args.contenders = args.contenders or ["levin", *peers]
    if set(args.contenders) - {*LEVIN_FLAGS, *peers}:
        parser.error(f"the peers in bf16 are {', '.join(peers)}")
    if args.rounds < 2 or not 1 <= args.threads <= cores or not 8 <= args.length <= workload.POSITIONS:
        parser.error(f"it takes 2 rounds or more, 1 to {cores} threads, and a length from 8 to 512")
    if LEVIN_FLAGS.keys() & args.contenders and not args.levin_step.is_file():
        parser.error(f"{args.levin_step} is not built; `make bench` builds it")
    return args


def main() -> None:
    cores = sorted(os.sched_getaffinity(0))
    args = parse_arguments(len(cores))
    os.sched_setaffinity(0, cores[: args.threads])  # XLA sizes its thread pool by this alone
    if args.avx2:
        os.environ.update(AVX2_CAPS)
    print(f"{tables.processor()}, {args.threads} threads, precision {args.precision}, length {args.length}.")
    print(f"Medians of {args.rounds} interleaved rounds, with the quartiles in brackets.", flush=True)
    results: dict[str, list[dict[str, object]]] = {}
    for size in args.sizes:
        rows = args.batch_size or workload.SIZES[size].batch
        first, *others = args.contenders
        at_once = OTHERS_AT_ONCE.get(size, len(args.contenders))
        for start in range(0, max(len(others), 1), at_once):
            names = [first, *others[start : start + at_once]]
            commands = {name: command_for(name, size, rows, args) for name in names}
            records = measure(commands, args.threads, args.rounds)
            print_table(f"{size}, batch {rows}", records)
            results.setdefault(size, []).extend(asdict(record) for record in records[1 if start else 0 :])
        if args.json:
            args.json.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
