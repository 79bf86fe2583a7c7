"""The tables of the quality benchmark: which rows train, and which are scored."""

import csv
import gzip
import random
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Row:
    texts: tuple[str, ...]  # One text, a pair, or the three fields of one text.
    label: str


Rows = list[Row]

FEW = 8  # Rows of each class, in a small table.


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
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8", newline="") as stream:
        if path.suffix == ".tsv":
            records = csv.DictReader(stream, delimiter="\t", quoting=csv.QUOTE_NONE)
        else:
            records = csv.DictReader(stream)
        return [Row(tuple(r[name].strip() for name in text_columns), r[label_column]) for r in records]


def write(rows: Rows, path: Path) -> None:
    columns = {1: ["text"], 2: ["sentence1", "sentence2"], 3: ["subject", "body", "note"]}
    with path.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow([*columns[len(rows[0].texts)], "label"])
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


def recast(name: str, test_rows: int) -> Callable[[Path], tuple[Rows, Rows]]:
    """A table of `tables/`. Every draw is scored on the same sample of its test rows."""

    def parts(data: Path) -> tuple[Rows, Rows]:
        folder = data / "tables" / name
        train, test = (read(folder / f"{part}.csv.gz", ["text"], "label") for part in ("train", "test"))
        return train, random.Random(0).sample(test, min(test_rows, len(test)))

    return parts


def requests_among_prose(data: Path, layout: Callable[..., tuple[str, ...]]) -> tuple[Rows, Rows]:
    """Five of BANKING77's intents. `layout(request, prose)` adds Wikipedia's words, which tell nothing."""
    words = (data / "corpus/wiki.valid.raw").read_text(encoding="utf-8").split()
    draws = random.Random(0)

    def prose(count: int) -> str:
        start = draws.randrange(len(words) - count)
        return " ".join(words[start : start + count])

    train, test = (
        [Row(layout(row.texts[0], prose), row.label) for group in by_class(rows)[::16] for row in group]
        for rows in banking(data)
    )
    return train, test


def late_request(data: Path) -> tuple[Rows, Rows]:
    return requests_among_prose(data, lambda request, prose: (f"{prose(600)} {request}",))


def third_column(data: Path) -> tuple[Rows, Rows]:
    return requests_among_prose(data, lambda request, prose: (prose(8), prose(40), request))


def any_rows(count: int) -> Callable[[Rows, random.Random], Rows]:
    return lambda rows, draws: draws.sample(rows, count)


def few_rows(rows: Rows, draws: random.Random) -> Rows:
    return per_class(rows, FEW, draws)


@dataclass(frozen=True)
class Source:
    parts: Callable[[Path], tuple[Rows, Rows]]
    sample: Callable[[Rows, random.Random], Rows]
    regression: bool = False
    english: bool = True
    slow_peers: tuple[str, ...] = ("fine_tuned", "set_fit")  # Those that are run on this table.
    spare_rows: int = 3000  # The most that `tuning_table` scores.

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
        return Table(train, draws.sample(rest, min(len(rest), self.spare_rows)), self.regression)


sst2 = glue("SST-2", ["sentence"], "label")
stsb = glue("STS-B", ["sentence1", "sentence2"], "score")

# For each table of `tables/`: how many rows train in its large sample, and how many are scored.
RECAST = {
    "sst5": (1000, 600),
    "trec": (1000, 600),
    "ag_news": (1000, 600),
    "emotion": (1000, 600),
    "bbc_news": (500, 300),
    "de_news": (500, 300),
    "zh_reviews": (1000, 600),
}


def recast_source(name: str, small: bool) -> Source:
    train_rows, test_rows = RECAST[name]
    return Source(
        recast(name, test_rows),
        few_rows if small else any_rows(train_rows),
        english=name not in ("de_news", "zh_reviews"),
        slow_peers=("set_fit",) if small else (),
        spare_rows=test_rows,
    )


SMALL = {f"{name}-{FEW}": recast_source(name, small=True) for name in RECAST}
LARGE = {f"{name}-{rows}": recast_source(name, small=False) for name, (rows, _) in RECAST.items()}

SOURCES = {
    **SMALL,
    **LARGE,
    "late-request-400": Source(late_request, any_rows(400), slow_peers=(), spare_rows=200),
    "third-column-400": Source(third_column, any_rows(400), slow_peers=(), spare_rows=200),
    "banking-10": Source(banking, lambda rows, draws: per_class(rows, 10, draws)),
    "banking-2500": Source(banking, any_rows(2500)),
    "banking-all": Source(banking, lambda rows, draws: draws.sample(rows, len(rows))),
    "sst2-8": Source(sst2, few_rows),
    "sst2-1000": Source(sst2, any_rows(1000)),
    "banking-uneven": Source(banking, lambda rows, draws: long_tail(rows, 100, 2, draws)),
    "qnli-1000": Source(qnli, any_rows(1000)),
    "stsb-1000": Source(stsb, any_rows(1000), regression=True),
}
