"""Times Levin's ONNX files beside PyTorch's exports of the same models, both in ONNX Runtime on one thread.

The two take turns, and a run counts by its CPU time, so that other work on the machine disturbs it little.
"""

import argparse
import csv
import json
import os
import statistics
import subprocess
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
import transformers
from onnxruntime import quantization

from tables import print_rows, processor, ratios

ROOT = Path(__file__).resolve().parents[1]
MODELS = {
    "sentence-transformers/all-MiniLM-L6-v2": transformers.AutoModel,
    "cross-encoder/ms-marco-MiniLM-L6-v2": transformers.AutoModelForSequenceClassification,
    "cross-encoder/nli-MiniLM2-L6-H768": transformers.AutoModelForSequenceClassification,
    "distilbert/distilbert-base-cased-distilled-squad": transformers.AutoModelForQuestionAnswering,
    "dslim/bert-base-NER": transformers.AutoModelForTokenClassification,
    "sentence-transformers/all-mpnet-base-v2": transformers.AutoModel,
    "answerdotai/ModernBERT-base": transformers.AutoModelForMaskedLM,
}
ATTENTIONS = {"eager": "eager", "default": None}  # The default is SDPA, in the families that have it.
SHAPES = [(1, 16), (8, 32), (1, 256)]

Inputs = dict[str, np.ndarray]


class WithOutputs(torch.nn.Module):
    """transformers' model, with the inputs and outputs of Levin's file."""

    def __init__(self, model: Any, inputs: list[str], outputs: list[str]) -> None:
        super().__init__()
        self.model, self.inputs, self.outputs = model, inputs, outputs

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        named = dict(zip(self.inputs, tensors, strict=True))
        result = self.model(**named)
        if self.outputs != ["sentence_embedding"]:
            return tuple(result[name] for name in self.outputs)
        mask = named["attention_mask"][..., None]
        return (torch.nn.functional.normalize((result.last_hidden_state * mask).sum(1) / mask.sum(1)),)


def batch_of(tokenizer: Any, texts: list[str], rows: int, length: int) -> Inputs:
    """The first row has the whole length, and the others may have padding."""
    parts = [texts[:length], *(texts[2 * row : 2 * row + 2] for row in range(1, rows))]
    batch = tokenizer(
        [" ".join(part) for part in parts],
        max_length=length,
        truncation=True,
        padding=True,
        return_tensors="np",
    )
    return dict(batch)


def export_from_torch(name: str, attention: str, levins: dict[str, Any], sample: Inputs, file: Path) -> None:
    model = MODELS[name].from_pretrained(name, attn_implementation=ATTENTIONS[attention], dtype=torch.float32)
    inputs = levins["inputs"]
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            WithOutputs(model, inputs, levins["outputs"]).eval(),
            tuple(torch.from_numpy(sample[each]) for each in inputs),
            file,
            input_names=inputs,
            dynamic_axes={each: {0: "batch", 1: "length"} for each in inputs},
            opset_version=18,
            dynamo=False,
        )


def session_of(file: Path) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(file, options)


def seconds_in_turns(sessions: list[Any], inputs: Inputs, rounds: int) -> list[list[float]]:
    times: list[list[float]] = [[] for _ in sessions]
    for turn in range(rounds + 1):
        for index in np.roll(range(len(sessions)), turn):
            start = time.thread_time()
            sessions[index].run(None, inputs)
            times[index].append(time.thread_time() - start)
    return [each[1:] for each in times]


def error_of(session: Any, inputs: Inputs, exact: np.ndarray) -> float:
    """The length of the difference over that of the exact outputs, without those at padding."""
    found = session.run(None, inputs)[0]
    kept = inputs["attention_mask"] == 1 if exact.shape[:2] == inputs["attention_mask"].shape else slice(None)
    return float(np.linalg.norm((found - exact)[kept]) / np.linalg.norm(exact[kept]))


def compare(name: str, texts: list[str], folder: Path, options: argparse.Namespace) -> list[list[str]]:
    export = [options.levin, "export", "--model", name, "--output", folder / "levin", "--json"]
    done = subprocess.run([*export, "--precision", options.precision], check=True, stdout=subprocess.PIPE)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder / "levin")
    sample = batch_of(tokenizer, texts, 16, 32)
    files = [folder / f"{attention}.onnx" for attention in ATTENTIONS]
    for file in files:
        export_from_torch(name, file.stem, json.loads(done.stdout), sample, file)
    exact = session_of(files[0]).run(None, sample)[0]
    if options.precision == "int8":
        for file in files:
            quantization.quantize_dynamic(file, file, per_channel=True, reduce_range=True)
    sessions = [session_of(file) for file in [folder / "levin/model.onnx", *files]]
    errors = [f"{error_of(session, sample, exact):.1e}" for session in sessions[:2]]
    rows = []
    for shape in SHAPES:
        ours, *others = seconds_in_turns(sessions, batch_of(tokenizer, texts, *shape), options.rounds)
        theirs = min(others, key=statistics.median)
        milliseconds = [f"{1000 * statistics.median(times):.1f}" for times in (ours, theirs)]
        rows.append([name, "{} x {}".format(*shape), *milliseconds, ratios(ours, theirs), *errors])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared/data")
    parser.add_argument("--levin", default=Path(os.environ.get("LEVIN_BUILD_DIR", ROOT / "build")) / "levin")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS), metavar="NAME")
    parser.add_argument("--precision", choices=["32", "int8"], default="32")
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()
    torch.set_num_threads(1)
    with (options.data / "banking77/test.csv").open(newline="") as stream:
        texts = [row["text"] for row in csv.DictReader(stream)][::11]

    print(f"{processor()}. PyTorch's time is that of the faster of its eager and its SDPA attention.")
    rows = [["model", "batch", "Levin, ms", "PyTorch, ms", "Levin / PyTorch", "Levin's error", "PyTorch's"]]
    for name in options.models:
        with tempfile.TemporaryDirectory() as folder:
            rows += compare(name, texts, Path(folder), options)
    print_rows(rows)


if __name__ == "__main__":
    main()
