"""Measures what `levin pretrain` learns for its tokens and its seconds.

  curve     the held-out loss of whole runs of several lengths, for each recipe
  race      the same run in Levin and in tuned PyTorch, in turns
  transfer  the accuracy of pretrained models after `levin finetune` on 1,000 rows

transformers scores each model, on windows of 126 tokens of which 15% become [MASK].
"""

import argparse
import itertools
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import BertWordPieceTokenizer

import quality
import quality_tables
import reference_run
import tables
import torch_modernbert
import workload

WINDOW = 126
PEERS = ["torch-compiled", "torch"]
BENCH = Path(__file__).resolve().parent

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def ids_of(paths: list[Path], folder: Path) -> torch.Tensor:
    tokenizer = BertWordPieceTokenizer(str(folder / "vocab.txt"), lowercase=True)
    documents = (document for path in paths for document in reference_run.read_documents(path, tokenizer))
    return torch.tensor(list(itertools.chain.from_iterable(itertools.chain.from_iterable(documents))))


@torch.inference_mode()
def score(model: transformers.PreTrainedModel, folder: Path, held_out: Path) -> tuple[float, float]:
    """The loss and the accuracy."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    ids = ids_of([held_out], folder)
    windows = ids[: len(ids) // WINDOW * WINDOW].view(-1, WINDOW)
    draws = torch.Generator().manual_seed(0)
    losses, hits = [], []
    for words in windows[:: len(windows) // 1000 + 1].split(16):
        masked = torch.rand(words.shape, generator=draws) < workload.MASKED_SHARE
        tokens = torch.nn.functional.pad(words.masked_fill(masked, tokenizer.mask_token_id), (1, 1))
        tokens[:, 0], tokens[:, -1] = tokenizer.cls_token_id, tokenizer.sep_token_id
        logits = model.eval()(tokens).logits[:, 1:-1][masked]
        losses.append(torch.nn.functional.cross_entropy(logits, words[masked], reduction="none"))
        hits.append(logits.argmax(-1) == words[masked])
    return float(torch.cat(losses).mean()), float(torch.cat(hits).float().mean())


def load(folder: Path) -> transformers.PreTrainedModel:
    return transformers.AutoModelForMaskedLM.from_pretrained(folder)


def pretrain(args: argparse.Namespace, run: Path, *flags: object) -> tuple[float, dict[str, Any]]:
    """The seconds of the whole command, with its vocabulary and tokenizing, and the run's settings."""
    words = [
        "pretrain",
        "--input",
        *args.input,
        "--vocab-size",
        args.vocab_size,
        "--output",
        run,
        *args.flags,
        *flags,
    ]
    started = time.perf_counter()
    done = subprocess.run([args.levin, *map(str, words)], capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - started
    if done.returncode != 0:
        sys.exit(done.stderr)
    return seconds, json.loads((run / "run.json").read_text())["settings"]


def recipe_of(settings: dict[str, Any]) -> torch_modernbert.Recipe:
    names = ["steps", "batch-size", "seq-length", "lr", "warmup", "weight-decay", "clip-norm", "mask-rate"]
    return torch_modernbert.Recipe(*(settings[f"--{name}"] for name in names))


def curve(args: argparse.Namespace, scratch: Path) -> None:
    rows = [
        [
            "recipe",
            "steps",
            "million tokens",
            "seconds",
            *(f"loss, accuracy: {path.name}" for path in args.held_out),
        ]
    ]
    for recipe, steps in itertools.product(args.recipes, args.steps):
        folder = scratch / f"{recipe}-{steps}/model"
        seconds, settings = pretrain(args, folder.parent, "--recipe", recipe, "--steps", steps)
        tokens = steps * settings["--batch-size"] * settings["--seq-length"]
        scores = ["{:.3f}, {:.1%}".format(*score(load(folder), folder, path)) for path in args.held_out]
        rows.append([recipe, str(steps), f"{tokens / 1e6:.1f}", f"{seconds:.1f}", *scores])
    tables.print_rows(rows)


def race(args: argparse.Namespace, scratch: Path) -> None:
    # The rate of a run's first step is 0, so this leaves the recipe's first weights.
    start = scratch / "start/model"
    pretrain(args, start.parent, "--recipe", "modern", "--steps", 1)
    text = ids_of(args.input, start)
    steps = args.steps[0]
    seconds: dict[str, list[float]] = {name: [] for name in ["levin", *args.peers]}
    losses: dict[str, list[float]] = {name: [] for name in seconds}
    for seed in range(args.rounds):
        folder = scratch / f"race-{seed}/model"
        taken, settings = pretrain(
            args, folder.parent, "--recipe", "modern", "--steps", steps, "--seed", seed
        )
        seconds["levin"].append(taken)
        losses["levin"].append(score(load(folder), folder, args.held_out[0])[0])
        recipe = recipe_of(settings)
        for name in args.peers:
            torch.manual_seed(seed)
            model = load(start)
            model.config.mask_token_id = transformers.AutoTokenizer.from_pretrained(start).mask_token_id
            seconds[name].append(torch_modernbert.train(model, text, recipe, compiled=name != "torch"))
            losses[name].append(score(model, start, args.held_out[0])[0])
    rows = [[f"{steps} steps", "seconds", "over levin", "losses"]]
    for name, times in seconds.items():
        figures = " ".join(f"{loss:.3f}" for loss in losses[name])
        rows.append([name, tables.summary(times, 1), tables.ratios(times, seconds["levin"]), figures])
    tables.print_rows(rows)


def transfer(args: argparse.Namespace, _scratch: Path) -> None:
    rows = [["model", "table", "accuracy by seed", "mean"]]
    sources = {"BANKING77": quality_tables.banking, "SST-2": quality_tables.sst2}
    for model, (name, parts) in itertools.product(args.models, sources.items()):
        pool, test = parts(args.data)
        scores = []
        for seed in quality.SEEDS:
            table = quality_tables.Table(random.Random(seed).sample(pool, 1000), test, regression=False)
            flags = ["--model", model, "--seed", str(seed), *args.flags]
            scores.append(100 * quality.run_levin(args.levin, table, flags).figures["score"])
        rows.append([model, name, " ".join(f"{one:.1f}" for one in scores), f"{statistics.mean(scores):.1f}"])
    tables.print_rows(rows)


def main() -> None:
    measures = {measure.__name__: measure for measure in (curve, race, transfer)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--measure", choices=measures, default="curve")
    parser.add_argument("--data", type=Path, required=True, help="the folder with corpus, banking77 and glue")
    parser.add_argument("--input", type=Path, nargs="+", help="by default all files of enwiki but the last")
    parser.add_argument("--held-out", type=Path, nargs="+", help="by default that last file, and WikiText-2")
    parser.add_argument("--recipes", nargs="+", default=["classic", "modern"])
    parser.add_argument(
        "--steps", type=int, nargs="+", default=[300, 1000, 4000], help="a race takes the first"
    )
    parser.add_argument("--vocab-size", type=int, default=8192)
    parser.add_argument("--rounds", type=int, default=3, help="of a race, at least 2")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS, help="of a race")
    parser.add_argument("--models", nargs="+", default=[], help="the runs or models to transfer from")
    parser.add_argument("--levin", type=Path, default=BENCH.parent / "build/levin")
    parser.add_argument("flags", nargs="*", help="after --, more flags for levin")
    args = parser.parse_args()
    if not workload.TUNED_ALLOCATOR.items() <= os.environ.items():  # glibc reads them only at start
        os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | workload.TUNED_ALLOCATOR)

    *others, last = sorted((args.data / "corpus/enwiki").iterdir())
    args.input = args.input or others
    args.held_out = args.held_out or [last, args.data / "corpus/wiki.valid.raw"]
    print(quality.MACHINE, flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        measures[args.measure](args, Path(scratch))


if __name__ == "__main__":
    main()
