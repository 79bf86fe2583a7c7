"""Writes the small files that the manual's tutorials use. They are cut from public data sets, which this
script downloads from their publishers and checks by their hashes."""

import argparse
import csv
import hashlib
import http.client
import io
import json
import sys
import urllib.request
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

GITHUB = "https://raw.githubusercontent.com"
BANKING77 = f"{GITHUB}/PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b"
GOEMOTIONS = f"{GITHUB}/google-research/google-research/2adf640a14f11025ae5a9d0ec493b78530d276d3"
UNIVERSAL_NER = f"{GITHUB}/UniversalNER/UNER_English-EWT/8ed072de2fd24022cc62458997fe96a8fe191ea4"
XQUAD = f"{GITHUB}/google-deepmind/xquad/7d30520c717524000f0d9d2f9c10a069acd9d285"


@dataclass(frozen=True)
class Source:
    url: str
    sha256: str
    member: str | None = None  # The file's name in the download, if that is a ZIP archive.


# The keys are the paths in a folder of data sets.
SOURCES = {
    "banking77/train.csv": Source(
        f"{BANKING77}/banking_data/train.csv",
        "b06e26ac675513959a63135f11b94ea7786ed02da65db93a5650d8838cbc664b",
    ),
    "banking77/test.csv": Source(
        f"{BANKING77}/banking_data/test.csv",
        "d12d6e3bc4c3103966ae786dc435913c0c563dfa328f5a3646d0e62cfeeb474d",
    ),
    "goemotions/train.tsv": Source(
        f"{GOEMOTIONS}/goemotions/data/train.tsv",
        "1c254a142be5c00e80d819b9ae1bbd36d94b2eeb8f4b1271846508d57e57d9c5",
    ),
    "goemotions/labels.txt": Source(
        f"{GOEMOTIONS}/goemotions/data/emotions.txt",
        "45c3ef86782d2a4d7fedcd6d8c111aa0d0e94720689bd164fac94fefb4495a89",
    ),
    "uner_ewt/en_ewt-ud-dev.iob2": Source(
        f"{UNIVERSAL_NER}/en_ewt-ud-dev.iob2",
        "0cafd881cf31d39897b6d588420fab8fbbe4423d271725c59921ac9dd49c0713",
    ),
    "squad/xquad.en.json": Source(
        f"{XQUAD}/xquad.en.json",
        "e4c57d1c9143aaa1c5d265ba5987a65f4e69528d2a98f29d6e75019b10344f29",
    ),
    "glue/STS-B/train.tsv": Source(
        "https://dl.fbaipublicfiles.com/glue/data/STS-B.zip",
        "41c4d978b6162abdcada7e49a982211954cca5459c228db478af333124b257a2",
        member="STS-B/train.tsv",
    ),
}

CREDITS = """\
These files are parts of public data sets. Some were converted to CSV. Each keeps its licence.

tickets.csv, tickets-test.csv, tickets-few.csv, tickets-later.csv, tickets-later-test.csv, inbox.csv,
topics.txt
  BANKING77, by Casanueva et al., PolyAI. CC BY 4.0.
  https://github.com/PolyAI-LDN/task-specific-datasets
emotions.csv
  GoEmotions, by Demszky et al., Google. Apache-2.0.
  https://github.com/google-research/google-research/tree/master/goemotions
names.conll
  The English Web Treebank of Universal NER, by Mayhew et al. CC BY-SA 4.0.
  https://github.com/UniversalNER/UNER_English-EWT
questions.csv
  XQuAD, by Artetxe et al., from SQuAD 1.1, by Rajpurkar et al. CC BY-SA 4.0.
  https://github.com/google-deepmind/xquad
pairs.csv
  The STS benchmark, by Cer, Agirre et al., as GLUE distributes it. The scores are under CC BY-SA 4.0.
  The sentences keep the terms of their sources, which LICENSE.txt in GLUE's archive lists.
  https://dl.fbaipublicfiles.com/glue/data/STS-B.zip
"""

INTENTS = [
    "card_arrival",
    "card_delivery_estimate",
    "change_pin",
    "declined_card_payment",
    "exchange_rate",
    "lost_or_stolen_card",
    "request_refund",
    "top_up_failed",
]
LATER_INTENT = "terminate_account"


def download(source: Source) -> bytes:
    print(f"Downloading {source.url}", file=sys.stderr)
    with urllib.request.urlopen(source.url, timeout=60) as response:
        content: bytes = response.read()
    if source.member is None:
        return content
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return archive.read(source.member)


def read_source(name: str, data: Path | None) -> str:
    source = SOURCES[name]
    origin = data / name if data else source.url
    try:
        content = (data / name).read_bytes() if data else download(source)
    except (OSError, http.client.HTTPException, zipfile.BadZipFile, KeyError) as error:
        sys.exit(f"Cannot read {origin}: {error}. --help shows how to use copies in a local folder.")
    if hashlib.sha256(content).hexdigest() != source.sha256:
        sys.exit(f"{origin} is not the file that the tutorials use, whose SHA-256 is {source.sha256}.")
    return content.decode()


def as_csv(header: list[str], rows: Iterable[list[str]]) -> str:
    stream = io.StringIO()
    csv.writer(stream).writerows([header, *rows])
    return stream.getvalue()


def parse_tsv(text: str) -> list[list[str]]:
    return list(csv.reader(io.StringIO(text), delimiter="\t", quoting=csv.QUOTE_NONE))


def ticket_rows(banking77: str, of_each: slice, intents: list[str]) -> list[list[str]]:
    rows = list(csv.reader(io.StringIO(banking77)))
    chosen = []
    for intent in intents:
        chosen += [[text.strip(), label] for text, label in rows if label == intent][of_each]
    return chosen


def tickets(banking77: str, rows_per_intent: int, *more_intents: str) -> str:
    return as_csv(
        ["text", "label"], ticket_rows(banking77, slice(rows_per_intent), [*INTENTS, *more_intents])
    )


def inbox(banking77: str) -> str:
    """The texts that tickets.csv does not have, in an order that says little of their labels."""
    return as_csv(["text"], sorted([text] for text, _ in ticket_rows(banking77, slice(50, None), INTENTS)))


def emotions(comments: str, label_names: str) -> str:
    names = label_names.split()
    rows = [
        [text, ",".join(names[int(label)] for label in labels.split(","))]
        for text, labels, _ in parse_tsv(comments)[:1200]
    ]
    return as_csv(["text", "labels"], rows)


def questions(xquad: str) -> str:
    article = json.loads(xquad)["data"][1]
    rows = [
        [entry["question"], paragraph["context"], entry["answers"][0]["text"]]
        for paragraph in article["paragraphs"]
        for entry in paragraph["qas"]
    ]
    return as_csv(["question", "context", "answer"], rows)


def pairs(stsb: str) -> str:
    return as_csv(["sentence1", "sentence2", "score"], (row[7:10] for row in parse_tsv(stsb)[1:1201]))


def tutorial_files(data: Path | None) -> dict[str, str]:
    texts = {name: read_source(name, data) for name in SOURCES}
    return {
        "tickets.csv": tickets(texts["banking77/train.csv"], 50),
        "tickets-test.csv": tickets(texts["banking77/test.csv"], 40),
        "tickets-few.csv": tickets(texts["banking77/train.csv"], 4),
        "tickets-later.csv": tickets(texts["banking77/train.csv"], 50, LATER_INTENT),
        "tickets-later-test.csv": tickets(texts["banking77/test.csv"], 40, LATER_INTENT),
        "inbox.csv": inbox(texts["banking77/train.csv"]),
        "topics.txt": "".join(f"{intent}\n" for intent in INTENTS),
        "emotions.csv": emotions(texts["goemotions/train.tsv"], texts["goemotions/labels.txt"]),
        "names.conll": texts["uner_ewt/en_ewt-ud-dev.iob2"],
        "questions.csv": questions(texts["squad/xquad.en.json"]),
        "pairs.csv": pairs(texts["glue/STS-B/train.tsv"]),
        "CREDITS.txt": CREDITS,
    }


def main(arguments: list[str]) -> None:
    listing = "\n".join(f"  {name}\n    {source.url}" for name, source in SOURCES.items())
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=f"the files in a local folder, and where each comes from:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("data", type=Path, nargs="?", help="a local folder to read, in place of downloading")
    parser.add_argument("--output", type=Path, default=Path(), help="the folder to write to (default: .)")
    args = parser.parse_args(arguments)

    files = {args.output / name: text.encode() for name, text in tutorial_files(args.data).items()}
    for path, content in files.items():
        if path.exists() and path.read_bytes() != content:
            sys.exit(f"{path} exists and has other contents. Move it, or give another --output.")
    args.output.mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        path.write_bytes(content)
        print(path)


if __name__ == "__main__":
    main(sys.argv[1:])
