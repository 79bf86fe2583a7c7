"""Tokenizers from their files, against Hugging Face's: ids and offsets.

The data sets are sampled. With LEVIN_TEST_FULL=1 every line is taken.
"""

import json
import os
import random
import shutil
import sys
import unicodedata
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download
from tokenizers import AddedToken, Regex, Tokenizer
from tokenizers import normalizers as normal
from tokenizers import pre_tokenizers as split
from tokenizers.processors import ByteLevel, RobertaProcessing
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer

from small_models import WORDS, save_small_model, sentences, small_tokenizer

FULL = bool(os.environ.get("LEVIN_TEST_FULL"))
FIXTURE = Path(__file__).parents[1] / "fixtures/bert"
PUBLISHED = [
    "sentence-transformers/all-mpnet-base-v2",
    "sentence-transformers/distiluse-base-multilingual-cased-v2",
    "FacebookAI/roberta-base",
    "answerdotai/ModernBERT-base",
    "FacebookAI/xlm-roberta-base",
]


def assert_same_tokens(levin, model, reference, lines):
    reference.no_padding()
    reference.no_truncation()
    text = "\n".join(lines) + "\n"
    plain = levin("tokenize", "--model", model, input=text).stdout.split("\n")
    located = levin("tokenize", "--model", model, "--offsets", input=text).stdout.split("\n")
    wrong = []
    for row, due in enumerate(reference.encode_batch(lines, add_special_tokens=False)):
        places = " ".join(
            f"{id}:{start}:{end}" for id, (start, end) in zip(due.ids, due.offsets, strict=True)
        )
        if located[row] != places or plain[row] != " ".join(map(str, due.ids)):
            wrong.append((len(lines[row]), lines[row], located[row], places))
    assert not wrong, f"{len(wrong)} of {len(lines)} lines differ, such as {sorted(wrong)[:3]!a}"


@pytest.fixture(scope="module")
def random_lines():
    """Each line mixes a few kinds of character, so that marks meet letters and spaces meet added tokens."""
    kinds = {}
    for character in map(chr, range(sys.maxunicode + 1)):
        if character not in "\0\n\r\ufeff" and unicodedata.category(character) not in ("Cn", "Cs", "Co"):
            kinds.setdefault(unicodedata.category(character), []).append(character)
    common = [
        WORDS,
        [" ", " ", "  ", "\t"],
        ["<mask>", "[MASK]", "<s>", "[unused1]", "▁", "'s", "'LL", "e\u0301", "ﬁ"],
    ]
    draws = random.Random(0)
    lines = []
    for _ in range(30_000 if FULL else 3000):
        pools = [*common, *draws.sample(list(kinds.values()), 3)]
        lines.append("".join(draws.choice(draws.choice(pools)) for _ in range(draws.randint(1, 12))))
    return lines


def published(model):
    return Tokenizer.from_file(hf_hub_download(model, "tokenizer.json"))


@pytest.mark.parametrize("model", PUBLISHED)
def test_a_published_tokenizer_on_the_data_sets(levin, data, model):
    def lines_in(files):
        return [line for file in sorted(files) for line in file.read_text().split("\n")]

    lines = lines_in((data / "corpus").rglob("wiki[_.]*"))[:: 1 if FULL else 100] + lines_in(
        (data / "udhr").iterdir()
    )
    assert_same_tokens(levin, model, published(model), lines)


@pytest.mark.parametrize("model", PUBLISHED)
def test_a_published_tokenizer_on_random_unicode(levin, random_lines, model):
    assert_same_tokens(levin, model, published(model), random_lines)


STAGES = {
    "no normalizer": ("wordpiece", {"normalizer": None}),
    "NFD": (
        "bpe",
        {"normalizer": normal.Sequence([normal.NFD(), normal.StripAccents(), normal.Lowercase()])},
    ),
    "NFKD": ("bpe", {"normalizer": normal.Sequence([normal.NFKD(), normal.Strip()])}),
    "NFKC": ("bpe", {"normalizer": normal.NFKC()}),
    "Replace": (
        "unigram",
        {"normalizer": normal.Sequence([normal.Replace("'s", "~"), normal.Replace(Regex(" {2,}"), " ")])},
    ),
    "Whitespace": ("wordpiece", {"pre_tokenizer": split.Whitespace()}),
    "Punctuation": (
        "wordpiece",
        {"pre_tokenizer": split.Sequence([split.WhitespaceSplit(), split.Punctuation(), split.Digits(True)])},
    ),
    "Metaspace first": ("unigram", {"pre_tokenizer": split.Metaspace(prepend_scheme="first", split=False)}),
    "Metaspace never": ("unigram", {"pre_tokenizer": split.Metaspace(prepend_scheme="never")}),
    "no regex": (
        "bpe",
        {"pre_tokenizer": split.ByteLevel(False, use_regex=False), "post_processor": ByteLevel()},
    ),
    "prefix space": ("bpe", {"post_processor": RobertaProcessing(("</s>", 2), ("<s>", 0), True, True)}),
}


@pytest.mark.parametrize("name", STAGES)
def test_a_stage_on_random_unicode(levin, tmp_path, random_lines, name):
    kind, stages = STAGES[name]
    tokenizer = small_tokenizer(kind)
    for stage, value in stages.items():
        setattr(tokenizer, stage, value)
    tokenizer.add_tokens(
        [AddedToken("cat", single_word=True), AddedToken("'LL", lstrip=True, normalized=False)]
    )
    tokenizer.add_tokens([AddedToken("Straße", rstrip=True)])
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "config.json").write_text('{"model_type": "modernbert"}')
    assert_same_tokens(levin, tmp_path, tokenizer, random_lines + sentences(50))


def edit(file, change):
    fields = json.loads(file.read_text()) if file.exists() else {}
    change(fields)
    file.write_text(json.dumps(fields))


def register(folder, place):
    token = {"content": "[unused1]", "special": True, "normalized": False}
    token |= dict.fromkeys(["lstrip", "rstrip", "single_word"], False)
    settings = folder / "tokenizer_config.json"
    if place == "tokenizer.json":
        edit(folder / place, lambda fields: fields["added_tokens"].append(token | {"id": 58}))
    elif place == "added_tokens_decoder":
        edit(settings, lambda fields: fields.update({place: {"58": token}}))
    elif place == "added_tokens.json":
        edit(folder / place, lambda fields: fields.update({"[unused1]": 58}))
    elif place == "special_tokens_map.json":
        edit(folder / place, lambda fields: fields.update(additional_special_tokens=["[unused1]"]))
    elif place == "truncation_side":
        edit(settings, lambda fields: fields.update({place: "left", "extra_special_tokens": ["[unused1]"]}))
    else:
        edit(settings, lambda fields: fields.update({place: ["[unused1]"]}))


@pytest.mark.parametrize(
    "place",
    [
        "tokenizer.json",
        "added_tokens_decoder",
        "added_tokens.json",
        "special_tokens_map.json",
        "additional_special_tokens",
        "truncation_side",
    ],
)
def test_a_registered_token_before_and_after_saving(levin, tmp_path, place):
    start, saved = tmp_path / "start", tmp_path / "run/model"
    shutil.copytree(FIXTURE, start)
    register(start, place)
    table = tmp_path / "t.csv"
    table.write_text("text,label\n" + "".join(f"a[unused1]b {'c ' * n}z,{n % 2}\n" for n in range(20)))
    levin(
        "finetune",
        "--model",
        start,
        "--train",
        table,
        "--steps",
        1,
        "--seq-length",
        9,
        "--output",
        saved.parent,
    )

    text = "a[unused1]b c d e f g h z"
    for folder in (start, saved):
        ids = levin.json("tokenize", "--model", folder, input=text)["ids"][0]
        assert ids[:3] == [5, 58, 6]
        assert AutoTokenizer.from_pretrained(folder)(text)["input_ids"] == [2, *ids, 3]
    inputs = [
        AutoTokenizer.from_pretrained(f)(text, truncation=True, max_length=9, return_tensors="pt")
        for f in (start, saved)
    ]
    assert inputs[0]["input_ids"].equal(inputs[1]["input_ids"])
    scores = AutoModelForSequenceClassification.from_pretrained(saved)(**inputs[1]).logits.softmax(-1)[0]
    answer = json.loads(
        levin("predict", "--model", saved, "--precision", "32", "--input", "-", input=text).stdout
    )
    assert list(answer["scores"].values()) == pytest.approx(scores.tolist(), abs=1e-4)


@pytest.mark.parametrize("kind", ["wordpiece", "bpe"])
def test_ids_with_gaps_before_and_after_saving(levin, tmp_path, kind):
    start, saved = tmp_path / "start", tmp_path / "run/model"
    save_small_model(AutoModel, "roberta", start, tokenizer=kind, vocab_size=1000)

    def spread(fields):
        ids = fields["model"]["vocab"]
        ids.update({token: 2 * id for token, id in ids.items() if id > 20})
        token = fields["added_tokens"][0] | {"special": False}
        fields["added_tokens"] += [token | {"content": f"<new{n}>", "id": 900 + n} for n in range(3)]

    edit(start / "tokenizer.json", spread)
    (tmp_path / "t.csv").write_text(
        "text,label\n" + "".join(f'"{text}",{n % 2}\n' for n, text in enumerate(sentences(20)))
    )
    levin("finetune", "--model", start, "--train", tmp_path / "t.csv", "--steps", 1, "--output", saved.parent)
    lines = [*sentences(20), "a <new0> b <new1><new2>"]
    expected = AutoTokenizer.from_pretrained(start)(lines, add_special_tokens=False)["input_ids"]
    for folder in (start, saved):
        assert levin.json("tokenize", "--model", folder, input="\n".join(lines))["ids"] == expected
    assert AutoTokenizer.from_pretrained(saved)(lines, add_special_tokens=False)["input_ids"] == expected


def test_another_prefix_for_pieces(levin, tmp_path):
    shutil.copytree(FIXTURE, tmp_path, dirs_exist_ok=True)
    file = tmp_path / "tokenizer.json"
    file.write_text(file.read_text().replace("##", "@@"))
    assert_same_tokens(levin, tmp_path, Tokenizer.from_file(str(file)), ["a cab, Bad"])


@pytest.mark.parametrize(
    ("stage", "fields", "name"),
    [
        ("pre_tokenizer", {"type": "UnicodeScripts"}, "UnicodeScripts"),
        ("normalizer", {"type": "Replace", "pattern": {"Regex": "[ab]"}, "content": ""}, "[ab]"),
        ("model", {"type": "WordLevel", "vocab": {"a": 0}}, "WordLevel"),
        ("model", {"type": "BPE", "vocab": {"a": 0}, "merges": [], "dropout": 0.1}, "dropout"),
    ],
)
def test_what_levin_lacks_is_refused_by_name(levin, tmp_path, stage, fields, name):
    shutil.copytree(FIXTURE, tmp_path, dirs_exist_ok=True)
    edit(tmp_path / "tokenizer.json", lambda file: file.update({stage: fields}))
    assert name in levin("tokenize", "--model", tmp_path, input="a", status=2).stderr
