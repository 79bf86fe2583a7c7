"""Runs the recipe of `levin pretrain` in PyTorch, to say what validation loss it ought to reach.

It shares no code with Levin: text, examples, model and optimizer are all the Python libraries' or its own.
"""

import argparse
import itertools
import json
import os
import random
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import torch
from tokenizers import BertWordPieceTokenizer
from torch.nn import functional

import torch_bert
import workload

SHORT_SHARE = 0.1
WARMUP_SHARE = 0.1
DOCUMENT_START = re.compile(r"<doc |= [^=].* =$")  # WikiExtractor's and WikiText's
MARKUP = re.compile(r"</doc>|= .* =$")
WIKITEXT_MARK = re.compile(r" @([-.,])@ ")
SENTENCE_END = re.compile(r'(?<=[.!?])\s+(?=["(]?[A-Z])')

Document = list[list[int]]  # sentences of token ids


class Pair(NamedTuple):
    first: list[int]
    second: list[int]
    is_random: bool


def read_documents(path: Path, tokenizer: BertWordPieceTokenizer) -> list[Document]:
    texts: list[list[str]] = [[]]
    for file in sorted(path.iterdir()) if path.is_dir() else [path]:
        for line in map(str.strip, file.read_text(encoding="utf-8").split("\n")):
            if DOCUMENT_START.match(line):
                texts.append([])
            elif line and not MARKUP.match(line):
                texts[-1] += SENTENCE_END.split(WIKITEXT_MARK.sub(r"\1", line))
    encoded = (tokenizer.encode_batch(sentences, add_special_tokens=False) for sentences in texts)
    documents = ([sentence.ids for sentence in document if sentence.ids] for document in encoded)
    return [document for document in documents if document]


def take(document: Document, start: int, tokens: int) -> Document:
    """The fewest sentences from `start` that hold `tokens` tokens, or all that are left."""
    end = start
    while end < len(document) and (tokens > 0 or end == start):
        tokens -= len(document[end])
        end += 1
    return document[start:end]


def trim(pair: Pair, room: int, rng: random.Random) -> Pair:
    while len(pair.first) + len(pair.second) > room:
        max(pair.first, pair.second, key=len).pop(rng.choice((0, -1)))
    return pair


def make_pairs(documents: list[Document], length: int, rng: random.Random) -> Iterator[Pair]:
    """One pass of next-sentence pairs. In half of them the second part comes from another document."""
    room = length - 3
    for document in documents:
        start = 0
        while start < len(document):
            target = rng.randint(2, room) if rng.random() < SHORT_SHARE else room
            chunk = take(document, start, target)
            cut = rng.randint(1, max(1, len(chunk) - 1))
            first, rest = list(itertools.chain(*chunk[:cut])), chunk[cut:]
            is_random = not rest or rng.random() < 0.5
            start += cut if is_random else len(chunk)
            if is_random:
                other = rng.choice([candidate for candidate in documents if candidate is not document])
                rest = take(other, rng.randrange(len(other)), target - len(first))
            yield trim(Pair(first, list(itertools.chain(*rest)), is_random), room, rng)


def shuffled_passes(documents: list[Document], length: int, rng: random.Random) -> Iterator[Pair]:
    while True:
        pairs = list(make_pairs(documents, length, rng))
        rng.shuffle(pairs)
        yield from pairs


def mask(pairs: list[Pair], ids: dict[str, int], rng: random.Random) -> torch_bert.Batch:
    """Pads the pairs to one length, and hides 15% of their words: 80% by [MASK], 10% by a random word."""
    length = max(len(pair.first) + len(pair.second) for pair in pairs) + 3
    rows, types, visible, masked, words = [], [], [], [], []
    for index, (first, second, _) in enumerate(pairs):
        row = [ids["[CLS]"], *first, ids["[SEP]"], *second, ids["[SEP]"]]
        candidates = [place for place in range(1, len(row) - 1) if place != len(first) + 1]
        for place in rng.sample(candidates, max(1, round(workload.MASKED_SHARE * len(row)))):
            masked.append(index * length + place)
            words.append(row[place])
            row[place] = rng.choices([ids["[MASK]"], rng.randrange(len(ids)), row[place]], [8, 1, 1])[0]
        rows.append(row + [ids["[PAD]"]] * (length - len(row)))
        types.append([int(len(first) + 2 <= place < len(row)) for place in range(length)])
        visible.append([[[place < len(row) for place in range(length)]]])
    is_random = [int(pair.is_random) for pair in pairs]
    return torch_bert.Batch(*map(torch.tensor, (rows, types, visible, masked, words, is_random)))


@torch.no_grad()
def validate(model: torch_bert.Bert, batches: Iterable[torch_bert.Batch]) -> dict[str, float]:
    model.eval()
    sums = {"mlm": torch.zeros(3), "nsp": torch.zeros(3)}  # loss, hits, count
    for batch in batches:
        for task, logits, labels in zip(
            sums, model.logits(batch), (batch.words, batch.is_random), strict=True
        ):
            loss = functional.cross_entropy(logits, labels, reduction="sum")
            sums[task] += torch.tensor([loss, (logits.argmax(-1) == labels).sum(), len(labels)])
    metrics: dict[str, float] = {}
    for task, (loss, hits, count) in sums.items():
        metrics |= {f"val_{task}_loss": float(loss / count), f"val_{task}_accuracy": float(hits / count)}
    return metrics


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--input", type=Path, required=True, help="WikiExtractor or WikiText file or folder")
    parser.add_argument("--validation", type=Path, required=True)
    parser.add_argument("--vocab", type=Path, required=True, help="an uncased WordPiece vocabulary")
    parser.add_argument("--model-size", choices=workload.SIZES, default="tiny")
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--seq-length", type=int, default=128)
    parser.add_argument("--lr", type=float, default=1e-3)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--save", type=Path, help="a file for the trained weights")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    rng = random.Random(args.seed)
    torch.manual_seed(args.seed)
    tokenizer = BertWordPieceTokenizer(str(args.vocab), lowercase=True)
    ids = tokenizer.get_vocab()
    training = shuffled_passes(read_documents(args.input, tokenizer), args.seq_length, rng)
    validation = list(make_pairs(read_documents(args.validation, tokenizer), args.seq_length, rng))

    model = torch_bert.Bert(workload.SIZES[args.model_size], len(ids))
    optimizer = torch_bert.adamw(model, args.lr)
    warmup = max(1, round(WARMUP_SHARE * args.steps))
    for step in range(args.steps):
        pairs = list(itertools.islice(training, args.batch_size))
        share = (step + 1) / warmup if step < warmup else (args.steps - step) / (args.steps - warmup)
        for group in optimizer.param_groups:
            group["lr"] = args.lr * share
        loss = torch_bert.train_step(model, optimizer, mask(pairs, ids, rng))
        if (step + 1) % 50 == 0:
            print(f"step {step + 1}: loss {loss:.3f}", file=sys.stderr)

    if args.save:
        torch.save(model.state_dict(), args.save)
    starts = range(0, len(validation), args.batch_size)
    batches = (mask(validation[start : start + args.batch_size], ids, rng) for start in starts)
    print(json.dumps({"step": args.steps, "torch": torch.__version__, "metrics": validate(model, batches)}))


if __name__ == "__main__":
    if not workload.TUNED_ALLOCATOR.items() <= os.environ.items():  # glibc reads them only at start
        os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | workload.TUNED_ALLOCATOR)
    main()
