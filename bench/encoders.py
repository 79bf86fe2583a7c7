"""Scores and times the hub's encoders and their tokenizers, beside Hugging Face's libraries.

Levin runs as a fresh process each time, in turns with its peer.
"""

import argparse
import csv
import json
import os
import random
import shutil
import statistics
import tempfile
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from scipy.stats import spearmanr
from sentence_transformers import SentenceTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tokenizers import Tokenizer
from transformers import AutoModel, AutoTokenizer

import tables
from jobs import run, timed

TOKENIZERS = ["google-bert/bert-base-uncased", "FacebookAI/roberta-base", "answerdotai/ModernBERT-base"]
TOKENIZERS += ["FacebookAI/xlm-roberta-base"]
EMBEDDERS = {
    "all-MiniLM-L6-v2": ["en"],
    "all-mpnet-base-v2": ["en"],
    "paraphrase-multilingual-MiniLM-L12-v2": ["en", "de", "zh"],
    "distiluse-base-multilingual-cased-v2": ["en", "de", "zh"],
}
CLASSIFIERS = [
    *(f"sentence-transformers/{name}" for name in list(EMBEDDERS)[:3]),
    "distilbert/distilbert-base-uncased",
    *TOKENIZERS[1:],
]
LONG_MODEL, LONG_LENGTH = "answerdotai/ModernBERT-base", 8192


def tokenizer_row(args: argparse.Namespace, model: str, corpus: Path) -> list[str]:
    """The time to load is taken on empty input, and is left out of the rate."""
    file = Path(hf_hub_download(model, "tokenizer.json"))
    command = [args.levin, "tokenize", "--model", file.parent, "--threads=1"]
    run(args.levin, "tokenize", "--model", model)
    peer, lines = Tokenizer.from_file(str(file)), corpus.read_text().split("\n")
    contenders = [
        timed(lambda: run(*command)),
        timed(lambda: run(*command, source=corpus)),
        timed(lambda: Tokenizer.from_file(str(file))),
        timed(lambda: peer.encode_batch_fast(lines, add_special_tokens=False)),
    ]
    rounds = [[contender() for contender in contenders] for _ in range(args.rounds)]
    load, whole, their_load, theirs = (list(column) for column in zip(*rounds, strict=True))
    ours = [total - start for total, start in zip(whole, load, strict=True)]
    rate = corpus.stat().st_size / 1e6 / statistics.median(ours)
    return [
        model,
        f"{rate:.0f}",
        tables.ratios(theirs, ours),
        tables.summary(load, 3),
        tables.ratios(load, their_load),
    ]


def tokenizers(args: argparse.Namespace, scratch: Path) -> list[list[str]]:
    corpus = scratch / "corpus.txt"
    corpus.write_text(
        "".join(file.read_text() for file in sorted((args.data / "corpus/enwiki").iterdir())[:8])
    )
    header = ["one thread", "MB/s", "times as fast", "seconds to load", "share of their time"]
    return [header, *(tokenizer_row(args, model, corpus) for model in TOKENIZERS)]


def similarity_row(args: argparse.Namespace, name: str, language: str, scratch: Path) -> list[str]:
    with (args.data / f"stsb_multi/stsb-{language}-test.csv").open(newline="") as stream:
        pairs = list(csv.reader(stream))
    texts = [text for pair in pairs for text in pair[:2]]
    (scratch / "texts.txt").write_text("\n".join(texts) + "\n")

    def spearman(vectors: np.ndarray) -> str:
        cosines = (vectors[0::2] * vectors[1::2]).sum(1)
        return f"{100 * spearmanr(cosines, [float(pair[2]) for pair in pairs]).statistic:.2f}"

    command = [
        args.levin,
        "embed",
        "--model",
        f"sentence-transformers/{name}",
        "--normalize",
        "--precision=32",
    ]
    run(*command)
    seconds = timed(lambda: run(*command, "--output", scratch / "v.npy", source=scratch / "texts.txt"))()
    ours = np.load(scratch / "v.npy")
    row = [name, language, f"{len(texts) / seconds:.0f}", spearman(ours)]
    if "MiniLM" not in name and not args.all_peers:
        return [*row, "", ""]
    theirs = SentenceTransformer(f"sentence-transformers/{name}").encode(texts, normalize_embeddings=True)
    return [*row, spearman(theirs), f"{np.abs(ours - theirs).max():.1e}"]


def similarity(args: argparse.Namespace, scratch: Path) -> list[list[str]]:
    header = ["STS-B's test set", "", "texts/s", "Spearman", "sentence-transformers'", "largest difference"]
    cases = ((name, language) for name, languages in EMBEDDERS.items() for language in languages)
    return [header, *(similarity_row(args, name, language, scratch) for name, language in cases)]


def classifier_row(
    args: argparse.Namespace, model: str, labels: dict[str, list[str]], scratch: Path
) -> list[str]:
    def levin(*words: object) -> str:
        return run(args.levin, *words, "--precision=32", "--json", capture=True)

    def vectors(split: str) -> np.ndarray:
        source = ["--input", scratch / f"{split}.csv", "--text-column=text"]
        levin("embed", "--model", model, *source, "--output", scratch / "v.npy")
        return np.load(scratch / "v.npy")

    baseline = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    frozen = baseline.fit(vectors("train"), labels["train"]).score(vectors("test"), labels["test"])
    files = ["--train", scratch / "train.csv", "--validation", scratch / "validation.csv"]
    folder = scratch / model
    seconds = timed(lambda: levin("finetune", "--model", model, *files, "--output", folder))()
    tuned = json.loads(levin("evaluate", "--model", folder, "--input", scratch / "test.csv"))["metrics"][
        "accuracy"
    ]
    shutil.rmtree(folder)
    return [model, f"{100 * frozen:.1f}", f"{100 * tuned:.1f}", f"{seconds:.0f}"]


def classifiers(args: argparse.Namespace, scratch: Path) -> list[list[str]]:
    """Every fourth class of BANKING77: 400 rows to train on, 100 to validate on, and all their test rows."""
    train, test = (
        list(csv.reader((args.data / f"banking77/{split}.csv").open(newline="")))[1:]
        for split in ("train", "test")
    )
    random.Random(0).shuffle(train)
    classes = sorted({label for _, label in train})[::4]
    train, test = ([row for row in rows if row[1] in classes] for rows in (train, test))
    splits = {"train": train[:400], "validation": train[400:500], "test": test}
    for split, rows in splits.items():
        with (scratch / f"{split}.csv").open("w", newline="") as stream:
            csv.writer(stream).writerows([["text", "label"], *rows])
    labels = {split: [label for _, label in rows] for split, rows in splits.items()}
    header = ["accuracy on 20 intents", "frozen", "fine-tuned", "seconds"]
    return [header, *(classifier_row(args, model, labels, scratch) for model in args.models)]


def long_text(args: argparse.Namespace, scratch: Path) -> list[list[str]]:
    """Levin's time includes its start and the reading of the model. The peer's does not."""
    text = " ".join((args.data / "corpus/enwiki/wiki_00").read_text().split()[:LONG_LENGTH])
    (scratch / "long.txt").write_text(text)
    inputs = AutoTokenizer.from_pretrained(LONG_MODEL)(text, truncation=True, return_tensors="pt")
    assert inputs["input_ids"].shape == (1, LONG_LENGTH)
    peer = AutoModel.from_pretrained(LONG_MODEL, dtype=torch.float32)
    command = [
        "time",
        "-f%M",
        "-o",
        scratch / "memory",
        args.levin,
        "embed",
        "--model",
        LONG_MODEL,
        "--precision=32",
    ]
    run(*command)
    vectors, ours, theirs = [], [], []
    for _ in range(args.rounds):
        ours.append(
            timed(lambda: run(*command, "--output", scratch / "v.npy", source=scratch / "long.txt"))()
        )
        with torch.inference_mode():
            theirs.append(timed(lambda: vectors.append(peer(**inputs).last_hidden_state.mean(1).numpy()))())
    memory = int((scratch / "memory").read_text()) / 1024
    difference = np.abs(np.load(scratch / "v.npy") - vectors[0]).max()
    return [
        [f"{LONG_LENGTH} tokens", "seconds", "times as fast", "MiB", "largest difference"],
        [
            LONG_MODEL,
            tables.summary(ours, 1),
            tables.ratios(theirs, ours),
            f"{memory:.0f}",
            f"{difference:.1e}",
        ],
    ]


def main() -> None:
    jobs = {job.__name__: job for job in (tokenizers, similarity, classifiers, long_text)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, required=True, help="the folder with corpus, stsb_multi and banking77"
    )
    parser.add_argument("--jobs", nargs="+", choices=jobs, default=list(jobs))
    parser.add_argument("--models", nargs="+", default=CLASSIFIERS, help="for the classifiers")
    parser.add_argument("--rounds", type=int, default=3, help="at least 2")
    parser.add_argument(
        "--all-peers", action="store_true", help="run sentence-transformers on the large models too"
    )
    parser.add_argument("--levin", type=Path, default=Path(__file__).resolve().parent.parent / "build/levin")
    args = parser.parse_args()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    print(f"{tables.processor()}, {len(os.sched_getaffinity(0))} threads", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.jobs:
            tables.print_rows(jobs[name](args, Path(scratch)))


if __name__ == "__main__":
    main()
