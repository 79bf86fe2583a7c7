"""Measures classifiers that start from the names of their classes, and what unlabelled texts add to few rows.

The unlabelled texts are training rows without their labels, so none of them is scored.
"""

import argparse
import json
import random
import statistics
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import quality_tables
import tables
from quality import BENCH, E5, Figures, call
from quality_tables import Rows

NLI = "cross-encoder/nli-MiniLM2-L6-H768"
BANKING = "banking"


@dataclass(frozen=True)
class Sample:
    labelled: Rows
    unlabelled: Rows
    test: Rows
    classes: list[str]


def draw(name: str, args: argparse.Namespace, seed: int, per_class: int, most: int | None) -> Sample:
    parts = quality_tables.banking if name == BANKING else quality_tables.SMALL[f"{name}-8"].parts
    pool, test = parts(args.data)
    draws = random.Random(seed)
    labelled = quality_tables.per_class(pool, per_class, draws)
    taken = {row.texts for row in labelled}
    rest = [row for row in pool if row.texts not in taken]
    draws.shuffle(rest)
    test = random.Random(0).sample(test, len(test))
    if args.tuning:
        count = min(len(test), len(rest) // 3)
        test, rest = rest[:count], rest[count:]
    return Sample(labelled, rest[:most], test, sorted({row.label for row in pool}))


def accuracy(rows: Rows, labels: list[str]) -> float:
    """On as many of the first rows as there are labels."""
    return 100 * statistics.mean(row.label == label for row, label in zip(rows, labels, strict=False))


def spoken(name: str) -> str:
    return name.replace("_", " ")


def write_texts(texts: list[str], path: Path) -> Path:
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    return path


def texts_of(rows: Rows) -> list[str]:
    return [row.texts[0] for row in rows]


def finetune(args: argparse.Namespace, sample: Sample, *, rows: bool, texts: bool) -> tuple[list[str], str]:
    """The labels that the model gives the test rows, and its encoder. Without `rows` it has the names."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        flags: list[object] = ["--labels", *sample.classes]
        if rows:
            quality_tables.write(sample.labelled, folder / "train.csv")
            flags = ["--train", folder / "train.csv"]
        if texts:
            flags += ["--unlabelled", write_texts(texts_of(sample.unlabelled), folder / "unlabelled.jsonl")]
        result = call(args.levin, "finetune", *flags, "--output", folder / "run", "--json", *args.flags)
        test = write_texts(texts_of(sample.test), folder / "test.jsonl")
        lines = call(args.levin, "predict", "--model", folder / "run", "--input", test).splitlines()
    return [json.loads(line)["label"] for line in lines], json.loads(result)["chosen"]["model"]


def centred_cosines(levin: Path, sample: Sample, encoder: str) -> list[str]:
    """The texts' vectors are centred on the mean of the test rows, and the names' on their own."""
    with tempfile.TemporaryDirectory() as scratch:
        texts = write_texts([*map(spoken, sample.classes), *texts_of(sample.test)], Path(scratch) / "t.jsonl")
        prompt = ["--prompt", "query: "] if encoder == E5 else []
        lines = call(levin, "embed", "--model", encoder, "--input", texts, "--normalize", *prompt)
    vectors = np.array([json.loads(line) for line in lines.splitlines()])
    names, rows = (part - part.mean(0) for part in np.split(vectors, [len(sample.classes)]))
    cosines = rows @ (names / np.linalg.norm(names, axis=1, keepdims=True)).T
    return [sample.classes[best] for best in cosines.argmax(1)]


def by_entailment(sample: Sample, rows: int, model: str) -> list[str]:
    # These take seconds, which a run without this peer is spared.
    import torch
    import transformers

    classify = transformers.pipeline("zero-shot-classification", model=model, device="cpu")
    names = {spoken(name): name for name in sample.classes}
    with torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported()):
        answers = classify(texts_of(sample.test[:rows]), candidate_labels=list(names), batch_size=len(names))
    return [names[answer["labels"][0]] for answer in answers]


def from_names(name: str, args: argparse.Namespace, seed: int) -> Figures:
    sample = draw(name, args, seed, 0, args.unlabelled)
    figures = {}
    if "levin" in args.contenders:
        labels, encoder = finetune(args, sample, rows=False, texts=True)
        figures["levin"] = accuracy(sample.test, labels)
        figures["centred cosines"] = accuracy(sample.test, centred_cosines(args.levin, sample, encoder))
        figures[f"levin, {args.nli_rows} rows"] = accuracy(sample.test, labels[: args.nli_rows])
    if "nli" in args.contenders and (seed == args.seeds[0] or args.tuning):
        labels = by_entailment(sample, args.nli_rows, args.nli_model)
        figures[f"NLI, {args.nli_rows} rows"] = accuracy(sample.test, labels)
    return figures


def gain(sample: Sample, args: argparse.Namespace) -> Figures:
    alone, both = (
        accuracy(sample.test, finetune(args, sample, rows=True, texts=texts)[0]) for texts in (False, True)
    )
    return {"labelled rows alone": alone, "with unlabelled texts": both, "gain": both - alone}


def few_rows(name: str, args: argparse.Namespace, seed: int) -> Figures:
    return gain(draw(name, args, seed, quality_tables.FEW, args.unlabelled), args)


def all_of_banking(name: str, args: argparse.Namespace, seed: int) -> Figures:
    return gain(draw(name, args, seed, 10, None), args)


def report(title: str, measure: Callable[..., Figures], names: list[str], args: argparse.Namespace) -> None:
    """Each table's means over the seeds, and the means of those."""

    def means(all_figures: list[Figures]) -> Figures:
        return {
            key: statistics.mean(each[key] for each in all_figures if key in each) for key in all_figures[0]
        }

    results = {}
    for name in names:
        results[name] = means([measure(name, args, seed) for seed in args.seeds])
        print(f"{title}, {name}:", {key: round(value, 1) for key, value in results[name].items()}, flush=True)
    results["mean"] = means(list(results.values()))
    rows = [[name, *(f"{value:.1f}" for value in figures.values())] for name, figures in results.items()]
    tables.print_rows([[title, *results["mean"]], *rows])


def main() -> None:
    all_tables, parts = [*quality_tables.RECAST, BANKING], ["names", "few", "record"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the data sets that CONTRIBUTING.md lists")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--tables", nargs="+", choices=all_tables, default=all_tables)
    parser.add_argument("--contenders", nargs="+", choices=["levin", "nli"], default=["levin", "nli"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2], help="each draws other rows")
    parser.add_argument("--unlabelled", type=int, default=2000, help="the most texts without labels")
    parser.add_argument("--nli-model", default=NLI)
    parser.add_argument("--nli-rows", type=int, default=100, help="the test rows that the NLI model answers")
    parser.add_argument("--levin", type=Path, default=BENCH.parent / "build/levin")
    parser.add_argument("--tuning", action="store_true", help="score spare training rows, not the test rows")
    parser.add_argument("flags", nargs="*", help="after --, more flags for `levin finetune`")
    args = parser.parse_args()
    if "names" in args.parts:
        report("From names", from_names, args.tables, args)
    if "few" in args.parts and "levin" in args.contenders:
        report(f"{quality_tables.FEW} rows a class", few_rows, args.tables, args)
    if "record" in args.parts and "levin" in args.contenders and BANKING in args.tables:
        report("10 rows a class, and all others unlabelled", all_of_banking, [BANKING], args)


if __name__ == "__main__":
    main()
