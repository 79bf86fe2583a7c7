"""Fine-tuning in transformers, as a peer for jobs.py."""

import csv
import random
from collections.abc import Callable
from pathlib import Path

import torch
import transformers

BATCH_SIZE = 32


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream, delimiter="\t", quoting=csv.QUOTE_NONE))


def finetuning_step(name: str, table: Path) -> Callable[[], None]:
    """Each batch is padded to its own longest sentence."""
    rows, draws = read_rows(table), random.Random(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(name).train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)

    def step() -> None:
        chosen = draws.sample(rows, BATCH_SIZE)
        batch = tokenizer([row["sentence"] for row in chosen], padding=True, return_tensors="pt")
        model(**batch, labels=torch.tensor([int(row["label"]) for row in chosen])).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
        optimizer.step()
        optimizer.zero_grad()

    step()
    return step
