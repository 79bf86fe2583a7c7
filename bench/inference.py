"""Times `levin embed` with MiniLM beside ONNX Runtime, OpenVINO and llama.cpp, in interleaved rounds.

For many texts, Levin's time is that of the whole command. A peer is warm, has sorted batches, and takes the
batch size and number of streams that were fastest on those texts.
"""

import argparse
import contextlib
import csv
import functools
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import huggingface_hub
import numpy as np
from scipy.stats import spearmanr

import inference_peers
import tables
import workload
from inference_peers import Embed, Setting

BENCH = Path(__file__).resolve().parent
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
ONE_TEXT = "A man in a red coat is playing the guitar on a stage."  # 16 tokens, the special ones too
LEVINS = {"levin int8": "int8", "levin bf16": "bf16-mixed", "levin 32": "32"}
PEERS = ["onnxruntime int8", "openvino int8", "openvino bf16", "onnxruntime 32", "llama.cpp q8_0"]
PAUSE = 0.3  # Seconds in which the last contender's threads stop polling.

# Each does the work once, and gives its seconds.
Contenders = dict[str, Callable[[], float]]


def seconds_of(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def run(command: list[str], text: str = "") -> None:
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.stderr)


def unit(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def read_stsb(file: Path) -> tuple[list[str], list[float]]:
    with file.open(encoding="utf-8", newline="") as stream:
        rows = list(csv.DictReader(stream, delimiter="\t", quoting=csv.QUOTE_NONE))
    texts = [row[column] for row in rows for column in ("sentence1", "sentence2")]
    return texts, [float(row["score"]) for row in rows]


def read_paragraphs(file: Path) -> list[str]:
    articles = json.loads(file.read_text())["data"]
    return [" ".join(part["context"].split()) for article in articles for part in article["paragraphs"]]


class Bench:
    def __init__(self, args: argparse.Namespace, scratch: Path) -> None:
        self.args, self.scratch = args, scratch
        self.model = Path(
            huggingface_hub.snapshot_download(MINILM, allow_patterns=["*.json", "*.safetensors"])
        )
        self.exports: Path = args.exports or scratch
        if not (self.exports / "q8_0.gguf").exists():
            import inference_exports

            calibration = read_stsb(args.data / "glue/STS-B/train.tsv")[0][::60]
            inference_exports.export(self.model, self.exports, calibration)

    def levin_command(self, name: str) -> list[str]:
        return [str(self.args.levin), "embed", "--model", str(self.model), "--precision", LEVINS[name]]

    @contextlib.contextmanager
    def peer(self, name: str, setting: Setting) -> Iterator[Embed]:
        runtime, precision = name.split()
        if runtime in inference_peers.RUNTIMES:
            yield inference_peers.RUNTIMES[runtime](self.exports, precision, setting)
            return
        with inference_peers.llama_server(self.exports, setting) as embed:
            yield embed

    def best_setting(self, name: str, texts: list[str]) -> Setting:
        kept = self.exports / f"{name} {len(texts)}.json"
        if not kept.exists():
            kept.write_text(json.dumps(vars(self.search(name, texts))))
        return Setting(**json.loads(kept.read_text()))

    def search(self, name: str, texts: list[str]) -> Setting:
        sample = texts[:: max(sum(map(len, texts)) // 25_000, 1)]

        def seconds(setting: Setting) -> float:
            with self.peer(name, setting) as embed:
                return min(seconds_of(embed, sample) for _ in range(2))

        has_streams = name.split()[0] in inference_peers.RUNTIMES
        return min(
            (each for each in inference_peers.SETTINGS if has_streams or each.streams == 1), key=seconds
        )

    def race(
        self, title: str, contenders: Contenders, notes: dict[str, list[str]], header: list[str]
    ) -> None:
        seconds: dict[str, list[float]] = {name: [] for name in contenders}
        for index in range(self.args.rounds):
            for name in list(contenders)[:: -1 if index % 2 else 1]:
                time.sleep(PAUSE)
                seconds[name].append(contenders[name]())
        ours = [name for name in seconds if name in LEVINS]
        rows = [[title, "milliseconds", *(f"over {name}" for name in ours), *header]]
        for name, own in seconds.items():
            ratios = [tables.ratios(own, seconds[other]) for other in ours]
            rows.append(
                [name, tables.summary([1000 * each for each in own], 1), *ratios, *notes.get(name, [])]
            )
        tables.print_rows(rows)

    def many_texts(self, title: str, texts: list[str], scores: list[float]) -> None:
        """With `scores`, the texts are STS-B's pairs."""
        source, output = self.scratch / "texts.txt", self.scratch / "vectors.npy"
        source.write_text("\n".join(texts) + "\n")

        def levin(name: str, _: list[str]) -> np.ndarray:
            run([*self.levin_command(name), "--input", str(source), "--output", str(output)])
            return np.asarray(np.load(output))

        exact = unit(levin("levin 32", texts))
        contenders: Contenders = {}
        notes = {}
        with contextlib.ExitStack() as stack:
            for name in self.args.contenders:
                setting = None if name in LEVINS else self.best_setting(name, texts)
                embed = (
                    stack.enter_context(self.peer(name, setting))
                    if setting
                    else functools.partial(levin, name)
                )
                vectors = unit(embed(texts))
                similarities = (vectors[::2] * vectors[1::2]).sum(1)
                stsb = f"{100 * spearmanr(similarities, scores).statistic:.2f}" if scores else ""
                notes[name] = [f"{(vectors * exact).sum(1).mean():.5f}", stsb, str(setting or "")]
                contenders[name] = functools.partial(seconds_of, embed, texts)
            self.race(f"{len(texts)} {title}", contenders, notes, ["cosine", "STS-B", "batches"])

    def sentences(self) -> None:
        self.many_texts("sentences", *read_stsb(self.args.data / "glue/STS-B/dev.tsv"))

    def paragraphs(self) -> None:
        self.many_texts("paragraphs", read_paragraphs(self.args.data / "squad/xquad.en.json"), [])

    @contextlib.contextmanager
    def levin_on_pipes(self, name: str) -> Iterator[Callable[[list[str]], object]]:
        pipe = subprocess.PIPE
        with subprocess.Popen(
            self.levin_command(name), stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
        ) as levin:

            def embed(texts: list[str]) -> object:
                assert levin.stdin
                assert levin.stdout
                os.write(levin.stdin.fileno(), texts[0].encode() + b"\n")
                return levin.stdout.readline()

            yield embed

    def warm(self) -> None:
        """The median of 100 calls. Levin's go through pipes, and llama.cpp's through HTTP."""

        def median(embed: Callable[[list[str]], object]) -> float:
            return statistics.median(seconds_of(embed, [ONE_TEXT]) for _ in range(100))

        with contextlib.ExitStack() as stack:
            opened = {
                name: stack.enter_context(
                    self.levin_on_pipes(name) if name in LEVINS else self.peer(name, Setting())
                )
                for name in self.args.contenders
            }
            self.race(
                "one text, warm", {name: functools.partial(median, opened[name]) for name in opened}, {}, []
            )

    def cold(self) -> None:
        """A new process, with the files in the page cache. Python's peers import only what they need."""

        def command(name: str) -> list[str]:
            if name in LEVINS:
                return self.levin_command(name)
            if name.startswith("llama.cpp"):
                return [
                    "llama-embedding",
                    *inference_peers.llama_flags(self.exports),
                    "--no-warmup",
                    "-p",
                    ONE_TEXT,
                ]
            return [
                sys.executable,
                str(BENCH / "inference_peers.py"),
                *name.split(),
                str(self.exports),
                ONE_TEXT,
            ]

        starts: Contenders = {
            name: functools.partial(seconds_of, run, command(name), ONE_TEXT + "\n")
            for name in self.args.contenders
        }
        self.race("one text, cold", starts, {}, [])

    def floor(self) -> None:
        """The products by weights alone, for the tokens of each set of texts."""
        import floor

        tokenizer = inference_peers.tokenizer_in(self.exports)
        sets = [
            read_stsb(self.args.data / "glue/STS-B/dev.tsv")[0],
            read_paragraphs(self.args.data / "squad/xquad.en.json"),
        ]
        tokens = [sum(map(len, tokenizer.encode_batch_fast(texts))) for texts in sets]
        rows = [["floor", "GOP/s", *(f"milliseconds for {count} tokens" for count in tokens)]]
        for precision in LEVINS.values():
            ways = floor.products(precision)
            rate = statistics.median(max(map(floor.rate_of, ways)) for _ in range(self.args.rounds))
            times = [1000 * count * 2 * 6 * 12 * 384**2 / rate for count in tokens]
            rows.append([precision, f"{rate / 1e9:.0f}", *(f"{each:.0f}" for each in times)])
        tables.print_rows(rows)


def main() -> None:
    jobs = ["sentences", "paragraphs", "floor", "warm", "cold"]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, help="the data sets that CONTRIBUTING.md lists")
    parser.add_argument("--jobs", nargs="+", choices=jobs, default=jobs)
    parser.add_argument("--contenders", nargs="+", choices=[*LEVINS, *PEERS], default=[*LEVINS, *PEERS])
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--levin", type=Path, default=BENCH.parent / "build/levin")
    parser.add_argument(
        "--exports", type=Path, help="a folder that keeps the peers' files and best settings between runs"
    )
    args = parser.parse_args()
    settings = workload.TUNED_ALLOCATOR | {"LEVIN_ACCELERATOR": "cpu"}
    if not settings.items() <= os.environ.items():  # glibc reads them only at start
        os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | settings)
    if "llama.cpp q8_0" in args.contenders and not shutil.which("llama-server"):
        print("llama.cpp is left out, since llama-server is not on the PATH. conda-forge has it.")
        args.contenders.remove("llama.cpp q8_0")

    print(f"{tables.processor()}, {inference_peers.CORES} threads.")
    print(f"Medians of {args.rounds} interleaved rounds, with the quartiles in brackets.", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args, Path(scratch))
        for job in args.jobs:
            getattr(bench, job)()


if __name__ == "__main__":
    main()
