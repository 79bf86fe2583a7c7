"""Measures MiniLM at work: `levin serve` under load, and the Python module's start.

load    32 clients with single sentences, beside sentence-transformers behind FastAPI, and `levin embed`
soak    twice the server's capacity, with bad requests, slow clients and dropped connections
start   a new Python that imports the wheel, or sentence-transformers, and embeds one text
"""

import argparse
import asyncio
import contextlib
import csv
import os
import random
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import tables
from serving_load import Soak, closed_loop

ROOT = Path(__file__).resolve().parents[1]
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
CORES = len(os.sched_getaffinity(0))
CLIENTS = 32
PEERS = {
    "FastAPI, async def": ("plain", 1),
    "FastAPI, def": ("threads", 1),
    "FastAPI, a worker a core": ("plain", CORES),
    "FastAPI, with batching added": ("batched", 1),
}


def read_sentences(data: Path) -> list[str]:
    with (data / "glue/STS-B/dev.tsv").open(encoding="utf-8", newline="") as stream:
        rows = list(csv.DictReader(stream, delimiter="\t", quoting=csv.QUOTE_NONE))
    texts = [row[column] for row in rows for column in ("sentence1", "sentence2")]
    return random.Random(0).sample(texts, len(texts))


def seconds_of(command: list[str], text: str = "", **environment: str) -> float:
    started = time.perf_counter()
    subprocess.run(
        command, input=text, text=True, capture_output=True, check=True, env=os.environ | environment
    )
    return time.perf_counter() - started


@contextlib.contextmanager
def server(
    command: list[str], texts: list[str], **environment: str
) -> Iterator[tuple[int, "subprocess.Popen[bytes]"]]:
    """Gives its port and its process, once it is warm."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    process = subprocess.Popen(
        [*command, "--port", str(port)], env=os.environ | environment, stdout=subprocess.DEVNULL
    )
    try:
        while process.poll() is None:
            with contextlib.suppress(ConnectionError):
                asyncio.run(closed_loop(port, texts, CLIENTS, 3))
                break
            time.sleep(0.2)
        yield port, process
    finally:
        process.terminate()
        process.wait()


def load(args: argparse.Namespace, texts: list[str]) -> None:
    with contextlib.ExitStack() as stack:
        ports = {"levin serve": stack.enter_context(server([args.levin, "serve", *args.flags], texts))[0]}
        for name, (mode, workers) in PEERS.items():
            command = [
                sys.executable,
                "-m",
                "uvicorn",
                "serving_peer:app",
                "--app-dir",
                str(ROOT / "bench"),
                "--no-access-log",
                "--log-level",
                "error",
                "--workers",
                str(workers),
            ]
            settings = {"PEER_MODEL": MINILM, "PEER_MODE": mode, "OMP_NUM_THREADS": str(CORES // workers)}
            ports[name] = stack.enter_context(server(command, texts, **settings))[0]
        embed = [
            args.levin,
            "embed",
            *args.flags,
            "--output",
            f"{stack.enter_context(tempfile.TemporaryDirectory())}/v.npy",
        ]
        rates: dict[str, list[float]] = {name: [] for name in [*ports, "levin embed"]}
        latencies: dict[str, list[float]] = {name: [] for name in ports}
        for _ in range(args.rounds):
            # The command's start is left out, as the servers' is.
            rates["levin embed"].append(
                len(texts) / (seconds_of(embed, "\n".join([*texts, "a"])) - seconds_of(embed, "a"))
            )
            for name, port in ports.items():
                time.sleep(0.3)  # The last one's threads stop polling.
                rate, times = asyncio.run(closed_loop(port, texts, CLIENTS, 5))
                rates[name].append(rate)
                latencies[name] += times
    rows = [["", "texts a second", "levin serve over it", "median ms", "99th percentile ms"]]
    for name, own in rates.items():
        cuts = statistics.quantiles(latencies[name], n=100) if name in latencies else []
        rows.append(
            [
                name,
                tables.summary(own, 0),
                tables.ratios(rates["levin serve"], own),
                *(f"{1000 * cuts[i]:.0f}" if cuts else "" for i in (49, 98)),
            ]
        )
    tables.print_rows(rows)


def soak(args: argparse.Namespace, texts: list[str]) -> None:
    with server([args.levin, "serve", *args.flags], texts) as (port, process):
        capacity, _ = asyncio.run(closed_loop(port, texts, 4 * CLIENTS, 10))
        clients = Soak(port, process.pid)
        asyncio.run(clients.learn(texts))
        memory = asyncio.run(clients.run(2 * capacity, 60 * args.minutes))
    print(f"{2 * capacity:.0f} good requests a second. Exit status {process.returncode}.")
    print("MiB after each tenth:", *(f"{each:.0f}" for each in memory))
    tables.print_rows([[outcome, str(count)] for outcome, count in sorted(clients.counts.items())])
    if process.returncode != 0 or any(outcome.startswith("WRONG") for outcome in clients.counts):
        sys.exit(1)


def start(args: argparse.Namespace, _: list[str]) -> None:
    wheel = max((ROOT / "build/packages").glob("levin_ml-*-abi3-*.whl"), key=os.path.getmtime)
    ours = f"import levin; levin.load({MINILM!r}).embed(['a text'])"
    theirs = f"from sentence_transformers import SentenceTransformer as S; S({MINILM!r}).encode(['a text'])"
    with tempfile.TemporaryDirectory() as site:
        seconds_of([sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, str(wheel)])
        rows = [["", "levin, s", "sentence-transformers, s", "their time over ours"]]
        for name, offline in [("the hub is asked", "0"), ("HF_HUB_OFFLINE=1", "1")]:
            times = [
                [
                    seconds_of([sys.executable, "-c", program], PYTHONPATH=site, HF_HUB_OFFLINE=offline)
                    for program in (ours, theirs)
                ]
                for _ in range(args.rounds + 1)
            ]
            own, other = map(list, zip(*times[1:], strict=True))
            rows.append([name, tables.summary(own, 2), tables.summary(other, 2), tables.ratios(other, own)])
    tables.print_rows(rows)


def main() -> None:
    jobs = {"load": load, "soak": soak, "start": start}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("jobs", nargs="*", choices=jobs, help="default: load and start")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--levin", default=str(ROOT / "build/levin"))
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--minutes", type=float, default=10, help="of the soak")
    args = parser.parse_args()
    args.flags = ["--model", MINILM, "--precision", args.precision]
    print(f"{tables.processor()}, {CORES} cores for the servers and their clients.")
    for name in args.jobs or ["load", "start"]:
        jobs[name](args, read_sentences(args.data))


if __name__ == "__main__":
    main()
