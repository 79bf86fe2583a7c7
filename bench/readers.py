"""Times each reader of users' files at ten times the rows, the columns and the length of a field.

A reader that is linear takes about ten times as long, or less where starting up counts.
"""

import argparse
import csv
import gzip
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

import tables

ROOT = Path(__file__).resolve().parent.parent
FIXTURES = ROOT / "tests/fixtures"
CLASSIFIER = FIXTURES / "finetune_version_1/model"


@dataclass(frozen=True)
class Size:
    rows: int
    columns: int = 2
    words: int = 8


SIZES = {"rows": Size(10_000), "columns": Size(200, columns=1500), "words": Size(20, words=30_000)}

FILES = ["a.csv", "a.tsv", "a.jsonl", "a.txt", "a.csv.gz", "utf16.csv"]
FILES += ["a.xlsx", "a.parquet", "a.json", "a.yaml", "folders"]

# The form has no columns, or its limits are lower than ten times the size.
PAST_THE_FORM = {("a.txt", "columns"), ("folders", "columns"), ("a.xlsx", "words"), ("a.yaml", "columns")}


def rows_of(size: Size) -> Iterator[dict[str, str]]:
    extra = {f"c{column}": "0" for column in range(size.columns - 2)}
    for row in range(size.rows):
        text = 'A "b", c d. ' * (size.words // 4) + " ".join("abcdefghij"[int(digit)] for digit in str(row))
        yield {"text": text, "label": ["early", "late"][row % 2], **extra}


def write(file: Path, size: Size) -> None:
    if file.suffix in (".txt", ".jsonl", ".csv", ".tsv", ".gz"):
        return write_lines(file, size)
    rows = list(rows_of(size))
    if file.suffix == ".parquet":
        pd.DataFrame(rows).to_parquet(file)
    elif file.suffix == ".xlsx":
        pd.DataFrame(rows).to_excel(file, engine="xlsxwriter", index=False)
    elif file.suffix == ".json":
        file.write_text(json.dumps(rows))
    elif file.suffix == ".yaml":
        items = ("\n  ".join(f"{name}: {cell}" for name, cell in row.items()) for row in rows)
        file.write_text("".join(f"- {item}\n" for item in items))
    else:
        shutil.rmtree(file, ignore_errors=True)
        for index, row in enumerate(rows):
            (file / row["label"]).mkdir(parents=True, exist_ok=True)
            (file / row["label"] / f"{index}.txt").write_text(row["text"])
    return None


def write_lines(file: Path, size: Size) -> None:
    encoding = "utf-16" if "utf16" in file.name else "utf-8"
    with (gzip.open if file.suffix == ".gz" else open)(file, "wt", encoding=encoding, newline="") as stream:
        if file.suffix == ".txt":
            stream.writelines(row["text"] + "\n" for row in rows_of(size))
        elif file.suffix == ".jsonl":
            stream.writelines(json.dumps(row) + "\n" for row in rows_of(size))
        else:
            writer = csv.DictWriter(
                stream, next(rows_of(size)), delimiter="\t" if file.suffix == ".tsv" else ","
            )
            writer.writeheader()
            writer.writerows(rows_of(size))


def commands_for(file: Path, output: Path) -> dict[str, list[object]]:
    column = [] if file.suffix == ".txt" else ["--text-column=text"]
    bert = FIXTURES / "bert"
    commands: dict[str, list[object]] = {
        "prepare": ["--input", file, *column, "--model", bert, "--output", output],
        "predict": ["--input", file, "--model", CLASSIFIER, "--output", output / "out.csv"],
    }
    if not file.suffix:
        del commands["prepare"]
    if file.suffix == ".jsonl":
        commands["split"] = ["--input", file, "--output", output]
    if file.suffix == ".txt":
        commands["embed"] = ["--input", file, "--model", bert]
    if file.name in ("a.csv", "a.xlsx", "a.parquet"):
        commands["finetune"] = ["--train", file, "--model", bert, "--steps=1", "--output", output]
    return commands


def measure(command: list[object], output: Path) -> tuple[float, float]:
    """Processor seconds, and peak MiB. A child of this script would count the script's memory as its own."""
    shutil.rmtree(output, ignore_errors=True)
    words = ["time", "-f", "%U %S %M", *map(str, command), "--threads=1"]
    done = subprocess.run(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.stderr)
    user, system, kibibytes = map(float, done.stderr.splitlines()[-1].split())
    return user + system, kibibytes / 1024


def stream_parquet(levin: Path, scratch: Path) -> None:
    """All texts differ, and the row groups have pyarrow's usual million rows."""
    rows = [["rows of Parquet, predict", "seconds", "MiB"]]
    file, output = scratch / "long.parquet", scratch / "output"
    for count in (10_000, 10_000_000):
        ids = pd.Series(range(count))
        pd.DataFrame({"id": ids, "text": "a b c " + ids.astype(str)}).to_parquet(file)
        words = ["--input", file, "--model", CLASSIFIER, "--output", output / "out.parquet"]
        seconds, memory = measure([levin, "predict", *words], output)
        rows.append([f"{count:,}", f"{seconds:.1f}", f"{memory:.0f}"])
    tables.print_rows(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--levin", type=Path, default=ROOT / "build/levin")
    parser.add_argument("--files", nargs="+", choices=FILES, default=FILES)
    parser.add_argument("--stream", action="store_true", help="instead, predict ten million rows of Parquet")
    args = parser.parse_args()
    if args.stream:
        with tempfile.TemporaryDirectory() as scratch:
            return stream_parquet(args.levin, Path(scratch))
    rows = [["file, command", "ten times the", "seconds", "times as long", "MiB", "times as much"]]
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch) / "output"
        for name in args.files:
            file = Path(scratch) / name
            for axis, size in SIZES.items():
                if (name, axis) in PAST_THE_FORM:
                    continue
                figures = []
                for factor in (1, 10):
                    write(file, replace(size, **{axis: getattr(size, axis) * factor}))
                    commands = commands_for(file, output).items()
                    figures.append(
                        {job: measure([args.levin, job, *words], output) for job, words in commands}
                    )
                for job, (seconds, memory) in figures[1].items():
                    longer, more = seconds / max(figures[0][job][0], 0.01), memory / figures[0][job][1]
                    rows.append(
                        [
                            f"{name}, {job}",
                            axis,
                            f"{seconds:.2f}",
                            f"{longer:.1f}",
                            f"{memory:.0f}",
                            f"{more:.1f}",
                        ]
                    )
    tables.print_rows(rows)


if __name__ == "__main__":
    main()
