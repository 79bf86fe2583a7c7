"""The tables of the quality benchmark: which rows train, and which are scored."""

import csv
import random
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Row:
    texts: tuple[str, ...]  # One text, or a pair.
    label: str


Rows = list[Row]


@dataclass(frozen=True)
class Table:
    train: Rows
    test: Rows
    regression: bool = False

    @property
    def pairs(self) -> bool:
        return len(self.train[0].texts) == 2

    @property
    def classes(self) -> list[str]:
        return sorted({row.label for row in self.train})


def read(path: Path, text_columns: list[str], label_column: str) -> Rows:
    with path.open(encoding="utf-8", newline="") as stream:
        if path.suffix == ".tsv":
            records = csv.DictReader(stream, delimiter="\t", quoting=csv.QUOTE_NONE)
        else:
            records = csv.DictReader(stream)
        return [Row(tuple(r[name].strip() for name in text_columns), r[label_column]) for r in records]


def write(rows: Rows, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(["text", "label"] if len(rows[0].texts) == 1 else ["sentence1", "sentence2", "label"])
        writer.writerows([*row.texts, row.label] for row in rows)


def per_class(rows: Rows, count: int, draws: random.Random) -> Rows:
    chosen = [row for group in by_class(rows) for row in draws.sample(group, count)]
    return draws.sample(chosen, len(chosen))


def long_tail(rows: Rows, largest: int, smallest: int, draws: random.Random) -> Rows:
    """Class sizes fall geometrically, and the classes keep their order of size."""
    groups = sorted(by_class(rows), key=len, reverse=True)
    ratio = (smallest / largest) ** (1 / (len(groups) - 1))
    chosen = [row for i, group in enumerate(groups) for row in draws.sample(group, round(largest * ratio**i))]
    return draws.sample(chosen, len(chosen))


def by_class(rows: Rows) -> list[Rows]:
    groups = defaultdict(list)
    for row in rows:
        groups[row.label].append(row)
    return [groups[label] for label in sorted(groups)]


def banking(data: Path) -> tuple[Rows, Rows]:
    folder = data / "banking77"
    return read(folder / "train.csv", ["text"], "category"), read(folder / "test.csv", ["text"], "category")


def glue(task: str, text_columns: list[str], label_column: str) -> Callable[[Path], tuple[Rows, Rows]]:
    """GLUE's test sets have no labels, so the development set is scored."""

    def parts(data: Path) -> tuple[Rows, Rows]:
        folder = data / "glue" / task
        return (
            read(folder / "train.tsv", text_columns, label_column),
            read(folder / "dev.tsv", text_columns, label_column),
        )

    return parts


def qnli(data: Path) -> tuple[Rows, Rows]:
    """Only the development set is at hand. It is divided by question, so that none is on both sides."""
    rows = read(data / "glue/QNLI-sample/dev.tsv", ["question", "sentence"], "label")
    questions = sorted({row.texts[0] for row in rows})
    scored = set(random.Random(0).sample(questions, len(questions) // 3))
    return [r for r in rows if r.texts[0] not in scored], [r for r in rows if r.texts[0] in scored]


@dataclass(frozen=True)
class Source:
    parts: Callable[[Path], tuple[Rows, Rows]]
    sample: Callable[[Rows, random.Random], Rows]
    regression: bool = False

    def table(self, data: Path, seed: int) -> Table:
        pool, test = self.parts(data)
        return Table(self.sample(pool, random.Random(seed)), test, self.regression)

    def tuning_table(self, data: Path, seed: int) -> Table:
        """Another sample, scored on training rows that it did not take. Recipes are tried on these."""
        pool, _ = self.parts(data)
        draws = random.Random(1000 + seed)
        train = self.sample(pool, draws)
        taken = {row.texts for row in train}
        rest = [row for row in pool if row.texts not in taken]
        if not rest:
            train, rest = train[1500:], train[:1500]
        return Table(train, draws.sample(rest, min(len(rest), 3000)), self.regression)


sst2 = glue("SST-2", ["sentence"], "label")
stsb = glue("STS-B", ["sentence1", "sentence2"], "score")

SOURCES = {
    "banking-10": Source(banking, lambda rows, draws: per_class(rows, 10, draws)),
    "banking-2500": Source(banking, lambda rows, draws: draws.sample(rows, 2500)),
    "banking-all": Source(banking, lambda rows, draws: draws.sample(rows, len(rows))),
    "sst2-8": Source(sst2, lambda rows, draws: per_class(rows, 8, draws)),
    "sst2-1000": Source(sst2, lambda rows, draws: draws.sample(rows, 1000)),
    "banking-uneven": Source(banking, lambda rows, draws: long_tail(rows, 100, 2, draws)),
    "qnli-1000": Source(qnli, lambda rows, draws: draws.sample(rows, 1000)),
    "stsb-1000": Source(stsb, lambda rows, draws: draws.sample(rows, 1000), regression=True),
}
