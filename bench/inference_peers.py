"""A sentence encoder in ONNX Runtime, OpenVINO and llama.cpp, as peers for inference.py.

inference_exports.py writes their files. As a program, this embeds one text from a cold start.
"""

import contextlib
import http.client
import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers

os.environ |= {"OPENVINO_TELEMETRY_OPTOUT": "1", "NNCF_CI": "1"}  # Or both report their use to their maker.

CORES = len(os.sched_getaffinity(0))
INPUTS = ["input_ids", "attention_mask", "token_type_ids"]
MOST_TOKENS = 256
STREAMS = ThreadPoolExecutor(CORES)

Embed = Callable[[list[str]], np.ndarray]
Run = Callable[[dict[str, np.ndarray]], np.ndarray]


@dataclass(frozen=True)
class Setting:
    tokens: int = 1024  # In a batch, with its padding.
    streams: int = 1  # Batches at once, which share the cores.

    def __str__(self) -> str:
        return f"{self.streams} x {self.tokens} tokens"


SETTINGS = [Setting(tokens, streams) for streams in sorted({1, CORES}) for tokens in (256, 512, 1024, 2048)]


def tokenizer_in(folder: Path) -> Any:
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(MOST_TOKENS)
    return tokenizer


def inputs_for(sequences: list[list[int]]) -> dict[str, np.ndarray]:
    ids = np.zeros((len(sequences), max(map(len, sequences))), np.int64)
    for row, sequence in zip(ids, sequences, strict=True):
        row[: len(sequence)] = sequence
    return dict(zip(INPUTS, (ids, np.sign(ids), 0 * ids), strict=True))


def run_sorted(sequences: list[list[int]], runs: list[Run], setting: Setting) -> np.ndarray:
    """Each stream has one of `runs`, and takes the longest batch that is left."""
    order = sorted(range(len(sequences)), key=lambda index: -len(sequences[index]))
    batches, first = [], 0
    while first < len(order):
        batches.append(order[first : first + max(setting.tokens // len(sequences[order[first]]), 1)])
        first += len(batches[-1])
    left = iter(batches)
    vectors: dict[int, np.ndarray] = {}

    def work(run: Run) -> None:
        for batch in left:
            vectors.update(zip(batch, run(inputs_for([sequences[i] for i in batch])), strict=True))

    list(STREAMS.map(work, runs))
    return np.stack([vectors[index] for index in range(len(sequences))])


def in_sorted_batches(folder: Path, runs: list[Run], setting: Setting) -> Embed:
    tokenizer = tokenizer_in(folder)

    def embed(texts: list[str]) -> np.ndarray:
        if len(texts) == 1:
            return runs[0](inputs_for([tokenizer.encode(texts[0]).ids]))
        return run_sorted([encoding.ids for encoding in tokenizer.encode_batch_fast(texts)], runs, setting)

    return embed


def onnx_runs(folder: Path, precision: str, setting: Setting) -> list[Run]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = CORES // setting.streams
    session = onnxruntime.InferenceSession(folder / f"{precision}.onnx", options, ["CPUExecutionProvider"])
    return [lambda inputs: session.run(None, inputs)[0]] * setting.streams


def onnx_runtime(folder: Path, precision: str, setting: Setting) -> Embed:
    return in_sorted_batches(folder, onnx_runs(folder, precision, setting), setting)


def open_vino(folder: Path, precision: str, setting: Setting) -> Embed:
    import openvino

    options = {"NUM_STREAMS": setting.streams, "INFERENCE_NUM_THREADS": CORES, "CACHE_DIR": folder / "cache"}
    if precision != "int8":
        options["INFERENCE_PRECISION_HINT"] = "bf16" if precision == "bf16" else "f32"
    file = folder / ("int8.xml" if precision == "int8" else "32.xml")
    model = openvino.Core().compile_model(file, "CPU", {name: str(value) for name, value in options.items()})

    def stream() -> Run:
        request = model.create_infer_request()
        return lambda inputs: request.infer(inputs, share_inputs=True)[0]

    return in_sorted_batches(folder, [stream() for _ in range(setting.streams)], setting)


RUNTIMES = {"onnxruntime": onnx_runtime, "openvino": open_vino}


def llama_flags(folder: Path) -> list[str]:
    return ["--model", str(folder / "q8_0.gguf"), "--pooling", "mean", "--threads", str(CORES)]


@contextlib.contextmanager
def llama_server(folder: Path, setting: Setting) -> Iterator[Embed]:
    """Its slots hold the sequences of a batch. It is given tokens, so that they are the others'."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    sizes = {"--port": port, "--batch-size": setting.tokens, "--ubatch-size": setting.tokens}
    sizes |= {"--parallel": 32, "--ctx-size": 32 * 2 * MOST_TOKENS, "--cache-ram": 0}
    command = ["llama-server", *llama_flags(folder), "--embeddings", "--log-disable", "--host", "127.0.0.1"]
    command += [str(word) for pair in sizes.items() for word in pair]
    tokenizer, connection = tokenizer_in(folder), http.client.HTTPConnection("127.0.0.1", port)

    def embed(texts: list[str]) -> np.ndarray:
        sequences = [encoding.ids for encoding in tokenizer.encode_batch_fast(texts)]
        with contextlib.closing(connection):
            connection.request("POST", "/v1/embeddings", json.dumps({"input": sequences}))
            return np.array([item["embedding"] for item in json.load(connection.getresponse())["data"]])

    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with contextlib.suppress(ConnectionError, KeyError):  # until it has loaded the model
                    embed(["ready"])
                    break
                time.sleep(0.1)
            yield embed
        finally:
            server.kill()


if __name__ == "__main__":
    runtime, precision, place, text = sys.argv[1:]
    print(RUNTIMES[runtime](Path(place), precision, Setting())([text])[0].tolist())
