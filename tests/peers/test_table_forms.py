"""One table, saved by the tools that people use, gives the model of the clean CSV file."""

import csv
import datetime as dt
import decimal
import gzip
import json
import os
import random
import shutil
import stat
from pathlib import Path

import datasets
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

TINY = Path(__file__).parents[1] / "fixtures" / "bert"
EXACT = ("--precision", "32", "--threads", "1")
CLASSES = ["billing", "defect", "delivery"]


def tickets(count=45):
    """By class, since some forms have no other order."""
    draw = random.Random(0)
    texts = [" ".join(draw.choices([*"abcdefgh", '"é"', "<&>", "x,y"], k=5)) for _ in range(count)]
    return pd.DataFrame({"text": texts, "label": sorted(draw.choices(CLASSES, k=count))})


TABLE = tickets()
BY_CLASS = {label: list(rows.text) for label, rows in TABLE.groupby("label")}


def with_extras(frame):
    days = pd.date_range("2024-01-01", periods=len(frame))
    return frame.assign(
        opened=days, price=np.arange(len(frame)) / 3, paid=days.day % 2 == 0, note=[None] * len(frame)
    )


def workbook_with_title(path):
    with pd.ExcelWriter(path, engine="xlsxwriter") as book:
        pd.DataFrame(["Exported for the support team"]).to_excel(book, sheet_name="Notes", index=False)
        with_extras(TABLE).to_excel(book, sheet_name="Tickets", index=False, startrow=3, startcol=1)
        book.sheets["Tickets"].merge_range("B1:D1", "Tickets of January")
        TABLE[:5].to_excel(book, sheet_name="Old", index=False)
        book.sheets["Old"].hide()
        book.book.add_worksheet("Empty")


def data_set(frame=TABLE, names=CLASSES):
    features = datasets.Features(
        {"text": datasets.Value("string"), "label": datasets.ClassLabel(names=names)}
    )
    return datasets.Dataset.from_dict(frame.to_dict("list"), features=features)


def hub_folder(path):
    (path / "data").mkdir(parents=True)
    (path / "README.md").write_text("---\npretty_name: Tickets\n---\n")
    for index in range(3):
        data_set().shard(3, index).to_parquet(path / f"data/train-0000{index}-of-00003.parquet")
    data_set(tickets(12).assign(text=lambda rows: "h " + rows.text)).to_parquet(
        path / "data/test-00000-of-00001.parquet"
    )


def class_folders(path):
    for index, (text, label) in enumerate(TABLE.itertuples(index=False)):
        (path / label).mkdir(parents=True, exist_ok=True)
        (path / label / f"{index}.txt").write_text(text + "\n")


def label_studio(path):
    tasks = [
        {"id": 7, "data": {"text": text}, "annotations": [{"result": [{"value": {"choices": [label]}}]}]}
        for text, label in TABLE.itertuples(index=False)
    ]
    path.write_text(json.dumps([*tasks, {"id": 8, "data": {"text": "a"}, "annotations": []}]))


def rasa(path):
    intents = [
        {"intent": label, "examples": "".join(f"- {text}\n" for text in texts)}
        for label, texts in BY_CLASS.items()
    ]
    path.write_text(yaml.dump({"version": "3.1", "nlu": intents}))


FORMS = {
    "openpyxl.xlsx": lambda path: TABLE.to_excel(path, engine="openpyxl"),
    "title.xlsx": workbook_with_title,
    "polars.xlsx": lambda path: pl.from_pandas(TABLE).write_excel(path),
    "a.ods": lambda path: with_extras(TABLE).to_excel(path, index=False),
    **{
        f"{codec}.parquet": lambda path, codec=codec: TABLE.to_parquet(path, compression=codec)
        for codec in (None, "snappy", "gzip", "brotli", "lz4", "zstd")
    },
    "extras.parquet": lambda path: (
        with_extras(TABLE)
        .astype({"label": "category"})
        .set_index(TABLE.index**2)
        .to_parquet(path, row_group_size=7, data_page_version="2.0")
    ),
    "polars.parquet": lambda path: (
        pl.from_pandas(TABLE).cast({"label": pl.Enum(CLASSES)}).write_parquet(path)
    ),
    "bytes.parquet": lambda path: pq.write_table(
        pa.table(TABLE).cast(pa.schema({"text": pa.binary(), "label": pa.binary()})), path
    ),
    "a.parquet.gz": lambda path: path.write_bytes(gzip.compress(TABLE.to_parquet())),
    "a.feather": lambda path: TABLE.to_feather(path),
    "partitions": lambda path: TABLE.to_parquet(path, partition_cols=["label"]),
    "hub": hub_folder,
    "saved": lambda path: datasets.DatasetDict(train=data_set(), test=data_set(tickets(6))).save_to_disk(
        path
    ),
    **{
        f"{orient}.json": lambda path, orient=orient: TABLE.to_json(path, orient=orient)
        for orient in ("records", "columns", "index", "split", "table")
    },
    "studio.json": label_studio,
    "classes.json": lambda path: path.write_text(json.dumps(BY_CLASS, indent=2)),
    "classes.yaml": lambda path: path.write_text(yaml.dump(BY_CLASS)),
    "nlu.yml": rasa,
    "fasttext.train": lambda path: path.write_text(
        "".join("__label__" + TABLE.label + " " + TABLE.text + "\n")
    ),
    "folders": class_folders,
}


def train(levin, table, output, *flags, **options):
    levin(
        "finetune",
        "--model",
        TINY,
        "--train",
        table,
        "--output",
        output,
        "--steps",
        2,
        *flags,
        *EXACT,
        **options,
    )
    return output / "model"


def weights(model):
    return (model / "model.safetensors").read_bytes()


@pytest.fixture(scope="module")
def model(levin, tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    TABLE.to_csv(folder / "clean.csv", index=False)
    return train(levin, folder / "clean.csv", folder / "run")


def saved(name, folder):
    FORMS[name](folder / name)
    return folder / name


def predict(levin, model, table, *flags, **options):
    return levin("predict", "--model", model, "--input", table, *flags, *EXACT, **options)


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_the_weights_of_the_clean_csv(levin, model, tmp_path, name):
    assert weights(train(levin, saved(name, tmp_path), tmp_path / "run")) == weights(model)


@pytest.mark.parametrize("name", ["title.xlsx", "zstd.parquet", "records.json"])
def test_a_form_may_come_through_a_pipe(levin, model, tmp_path, name):
    piped = saved(name, tmp_path).read_bytes()
    assert weights(train(levin, "-", tmp_path / "run", input=piped)) == weights(model)
    assert predict(levin, model, "-", input=piped).stdout == predict(levin, model, tmp_path / name).stdout


@pytest.mark.parametrize(
    "name",
    ["title.xlsx", "extras.parquet", "partitions", "records.json", "nlu.yml", "fasttext.train", "folders"],
)
def test_each_command_reads_a_form_as_it_reads_csv(levin, model, tmp_path, name):
    def results(table, *column):
        shutil.rmtree(tmp_path / "split", ignore_errors=True)
        levin("split", "--input", table, *column, "--output", tmp_path / "split")
        return (
            predict(levin, model, table).stdout,
            levin.json("evaluate", "--model", model, "--input", table, *EXACT)["metrics"],
            levin("embed", "--model", TINY, "--input", table, *EXACT).stdout,
            sorted("".join(file.read_text() for file in (tmp_path / "split").glob("*.txt")).splitlines()),
        )

    clean = results(model.parents[1] / "clean.csv", "--text-column", "text")
    assert all(clean)
    assert results(saved(name, tmp_path)) == clean


def test_fields_keep_their_order_in_json(levin, tmp_path):
    table = pd.DataFrame({"subject": TABLE.text, "body": list(TABLE.text[::-1]), "label": TABLE.label})
    table.to_csv(tmp_path / "a.csv", index=False)
    table.to_json(tmp_path / "a.json", orient="records")
    first, second = (
        weights(train(levin, tmp_path / f"a.{kind}", tmp_path / kind)) for kind in ("csv", "json")
    )
    assert first == second


def test_a_data_set_keeps_its_splits_apart(levin, model, tmp_path):
    hub = saved("hub", tmp_path)
    assert levin.json("evaluate", "--model", model, "--input", hub, *EXACT)["examples"] == 12
    assert 'the splits "test", "train"' in predict(levin, model, hub, status=2).stderr
    assert len(predict(levin, model, hub / "data/train-*").stdout.splitlines()) == len(TABLE)
    result = levin.json(
        "finetune",
        "--model",
        TINY,
        "--train",
        hub,
        "--validation",
        hub,
        "--output",
        tmp_path / "run",
        "--steps",
        2,
        *EXACT,
    )
    assert sum(figures["examples"] for figures in result["classes"]) == 12


def test_a_class_label_keeps_its_names_and_ids(levin, tmp_path):
    names = ["delivery", "billing", "defect"]
    data_set(names=names).to_parquet(tmp_path / "a.parquet")
    model = train(levin, tmp_path / "a.parquet", tmp_path / "run")
    assert list(json.loads((model / "config.json").read_text())["id2label"].values()) == names
    predict(levin, model, tmp_path / "a.parquet", "--output", tmp_path / "out.parquet")
    output = datasets.Dataset(pq.read_table(tmp_path / "out.parquet"))
    assert output.features["label"].names == names
    assert set(output["prediction"]) <= set(names)


def test_tags_keep_their_names_and_entities_are_written_as_lists(levin, tmp_path):
    features = {
        "tokens": datasets.List(datasets.Value("string")),
        "ner_tags": datasets.List(datasets.ClassLabel(names=["O", "B-X"])),
    }
    rows = {"tokens": [text.split() for text in TABLE.text], "ner_tags": [[0, 1, 1, 1, 0]] * len(TABLE)}
    datasets.Dataset.from_dict(rows, features=datasets.Features(features)).to_parquet(tmp_path / "a.parquet")
    tagger = train(levin, tmp_path / "a.parquet", tmp_path / "run", "--task", "tagging")
    texts = saved("zstd.parquet", tmp_path)
    predict(levin, tagger, texts, "--output", tmp_path / "out.parquet")
    expected = [json.loads(line)["entities"] for line in predict(levin, tagger, texts).stdout.splitlines()]
    assert {entity["label"] for entities in expected for entity in entities} == {"X"}
    assert pq.read_table(tmp_path / "out.parquet")["entities"].to_pylist() == expected


@pytest.mark.parametrize("ending", ["conll", "txt"])
def test_a_treebank_gives_its_training_split(levin, tmp_path, ending):
    (tmp_path / "bank").mkdir()
    (tmp_path / "bank/stats.xml").write_text("<a/>")
    for split, kind in {"train": "X", "test": "Y"}.items():
        (tmp_path / f"bank/{split}.{ending}").write_text(
            "".join(f"a O\n{'b' * size} B-{kind}\n\n" for size in range(1, 20))
        )
    tagger = train(levin, tmp_path / "bank", tmp_path / "run", "--task", "tagging")
    assert set(json.loads((tagger / "config.json").read_text())["label2id"]) == {"O", "B-X", "I-X"}


def test_a_corpus_takes_the_shards_of_a_data_set_and_yaml_that_is_no_table(levin, tmp_path):
    def documents(*inputs, status=0):
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        return levin("split", "--input", *inputs, "--output", tmp_path / "out", "--json", status=status)

    hub = saved("hub", tmp_path)
    assert "it has the splits" in documents(hub, status=2).stderr
    (hub / "data/test-00000-of-00001.parquet").unlink()
    (tmp_path / "site.yml").write_text("title: A site\n")
    assert json.loads(documents(hub, tmp_path / "site.yml").stdout)["documents"] == len(TABLE) + 1


def test_a_sheet_must_be_chosen_among_several_and_a_fault_names_its_row(levin, model, tmp_path):
    book = tmp_path / "a.xlsx"
    with pd.ExcelWriter(book) as sheets:
        TABLE.assign(label=TABLE.label.where(TABLE.index != 5)).to_excel(
            sheets, sheet_name="Draft", index=False
        )
        TABLE.to_excel(sheets, sheet_name="Final", index=False)

    def refusal(*flags):
        return levin(
            "finetune", "--model", TINY, "--train", book, "--output", tmp_path / "no", *flags, status=2
        ).stderr

    assert 'tables in the sheets "Draft", "Final"; choose one with --sheet' in refusal()
    assert 'no sheet "Last"' in refusal("--sheet", "Last")
    assert 'a.xlsx, sheet "Draft", row 7: the label is blank' in refusal("--sheet", "draft")
    assert weights(train(levin, book, tmp_path / "run", "--sheet", "Final")) == weights(model)


def test_sheets_may_be_splits(levin, model, tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as sheets:
        tickets(12).assign(text=lambda rows: "h " + rows.text).to_excel(
            sheets, sheet_name="Test", index=False
        )
        TABLE.to_excel(sheets, sheet_name="Train", index=False)
    assert weights(train(levin, tmp_path / "a.xlsx", tmp_path / "run")) == weights(model)
    assert levin.json("evaluate", "--model", model, "--input", tmp_path / "a.xlsx", *EXACT)["examples"] == 12


def test_faults_in_parquet_are_named(levin, model, tmp_path):
    def refusal(path):
        return levin("evaluate", "--model", model, "--input", path, *EXACT, status=2).stderr

    path = tmp_path / "a.parquet"
    TABLE.assign(label=TABLE.label.where(TABLE.index != 5)).to_parquet(path)
    assert "a.parquet, row 6: the label is blank" in refusal(path)
    path.write_bytes(path.read_bytes()[:-100])
    assert "as Parquet or Arrow" in refusal(path)
    pq.write_table(pa.table({"text": pa.array([b"\xe9"]).view(pa.string()), "label": ["defect"]}), path)
    assert 'row 1: in the column "text", a text is not valid UTF-8' in refusal(path)
    one_text = pa.DictionaryArray.from_arrays(pa.array([0] * 3000), ["a" * 2**20])
    pq.write_table(
        pa.table({"text": ["a"] * 3000, "label": ["defect"] * 3000, "more": one_text}),
        path,
        compression="zstd",
        dictionary_pagesize_limit=2**21,
    )
    assert "expands to over 1 GiB" in refusal(path)


TYPED = pa.table(
    {
        "id": pa.array([2**62, None, 3], pa.int64()),
        "text": ["=1+1", "b c", "<r>d</r>"],
        "kind": pa.array(["x", "y", "x"]).dictionary_encode(),
        "day": [dt.date(2024, 1, 31)] * 3,
        "sent": pa.array([dt.datetime(2024, 1, 31, 12, 30)] * 3, pa.timestamp("us")),
        "price": [decimal.Decimal("1.50")] * 3,
        "share": pa.array([0.1, 1, None], pa.float32()),
        "image": [{"bytes": b"\xff\x00", "path": "a"}] * 3,
        "tags": [["a"], [], None],
        "score": [True, False, None],
    }
)


def test_parquet_passes_its_columns_on_with_their_types(levin, model, tmp_path):
    pq.write_table(TYPED, tmp_path / "a.parquet", row_group_size=2)
    predict(levin, model, tmp_path / "a.parquet", "--output", tmp_path / "out.parquet")
    output = pq.read_table(tmp_path / "out.parquet")
    kept = output.drop_columns(["prediction", "score"]).rename_columns({"input_score": "score"})
    assert kept.schema.types == TYPED.schema.types
    assert kept.to_pylist() == TYPED.to_pylist()
    answers = [json.loads(line) for line in predict(levin, model, tmp_path / "a.parquet").stdout.splitlines()]
    assert output["prediction"].to_pylist() == [answer["label"] for answer in answers]
    assert output["score"].to_pylist() == [answer["scores"][answer["label"]] for answer in answers]
    assert pl.read_parquet(tmp_path / "out.parquet").shape == (3, 12)

    predict(levin, model, tmp_path / "a.parquet", "--output", tmp_path / "out.csv")
    with (tmp_path / "out.csv").open() as stream:
        cells = list(csv.reader(stream))[1]
    assert cells[:10] == [
        str(2**62),
        "'=1+1",
        "x",
        "2024-01-31",
        "2024-01-31 12:30:00",
        "1.50",
        "0.1",
        '{"bytes":null,"path":"a"}',
        '["a"]',
        "true",
    ]


def test_other_forms_get_the_types_that_all_their_rows_have(levin, model, tmp_path):
    rows = [{"text": "a", "id": index, "code": 7, "share": 1, "seen": True} for index in range(1500)]
    rows[-1] |= {"id": None, "code": "007", "share": 0.5}
    (tmp_path / "a.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    predict(levin, model, tmp_path / "a.jsonl", "--output", tmp_path / "out.parquet")
    output = pq.read_table(tmp_path / "out.parquet", columns=list(rows[0]))
    assert output.schema.types == [pa.string(), pa.int64(), pa.string(), pa.float64(), pa.bool_()]
    assert output.to_pylist() == [row | {"code": str(row["code"])} for row in rows]


def test_labels_that_were_numbers_are_written_as_numbers(levin, tmp_path):
    TABLE.assign(label=TABLE.label.map(CLASSES.index)).to_parquet(tmp_path / "a.parquet")
    model = train(levin, tmp_path / "a.parquet", tmp_path / "run")
    for name, read in {"out.parquet": pd.read_parquet, "out.xlsx": pd.read_excel}.items():
        predict(levin, model, tmp_path / "a.parquet", "--output", tmp_path / name)
        assert read(tmp_path / name).prediction.dtype == np.int64


def test_text_stays_text_in_a_workbook(levin, model, tmp_path):
    pq.write_table(TYPED, tmp_path / "a.parquet")
    predict(
        levin,
        model,
        tmp_path / "a.parquet",
        "--output",
        tmp_path / "out.xlsx",
        "--keep-column",
        "id",
        "text",
        "score",
    )
    rows = list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.rows)
    assert [[cell.value for cell in row[:3]] for row in rows] == [
        ["id", "text", "input_score"],
        [str(2**62), "=1+1", True],
        [None, "b c", False],
        [3, "<r>d</r>", None],
    ]
    assert [cell.data_type for cell in rows[1]] == ["s", "s", "b", "s", "n"]


def test_more_rows_than_a_sheet_has_are_refused_at_once(levin, model, tmp_path):
    pq.write_table(pa.table({"text": pa.repeat("a", 2**20)}), tmp_path / "a.parquet")
    done = predict(levin, model, tmp_path / "a.parquet", "--output", tmp_path / "out.xlsx", status=2)
    assert "more rows than the 1048575 of a sheet" in done.stderr


def test_embed_writes_rows_with_their_vectors(levin, tmp_path):
    table = tickets(700)
    table.to_parquet(tmp_path / "a.parquet", partition_cols=["label"])
    for name in ("out.npy", "out.parquet"):
        levin(
            "embed", "--model", TINY, "--input", tmp_path / "a.parquet", "--output", tmp_path / name, *EXACT
        )
    output = pd.read_parquet(tmp_path / "out.parquet")
    assert output[["text", "label"]].equals(table)
    np.testing.assert_array_equal(np.stack(output.embedding), np.load(tmp_path / "out.npy"), strict=True)


def test_an_empty_table_gives_an_empty_one(levin, model, tmp_path):
    TABLE[:0].to_parquet(tmp_path / "a.parquet")
    predict(levin, model, tmp_path / "a.parquet", "--output", tmp_path / "out.parquet")
    assert pd.read_parquet(tmp_path / "out.parquet").shape == (0, 4)


def test_an_output_is_as_private_as_the_files_of_its_folder(levin, model, tmp_path):
    folder = saved("folders", tmp_path)
    next(folder.rglob("*.txt")).chmod(0o600)
    predict(levin, model, folder, "--output", tmp_path / "out.xlsx")
    assert stat.S_IMODE((tmp_path / "out.xlsx").stat().st_mode) == 0o600


def test_a_build_without_arrow_says_how_to_get_it(levin, build_dir, model, tmp_path):
    for library in (build_dir / "lib").glob("liblevin.so.*"):
        shutil.copy(library, tmp_path)
    preloaded = {"LD_PRELOAD": os.fspath(next(tmp_path.glob("liblevin.so.*")))}
    done = predict(levin, model, saved("zstd.parquet", tmp_path), status=2, environment=preloaded)
    assert "lacks Apache Arrow. Run scripts/fetch-arrow" in done.stderr
