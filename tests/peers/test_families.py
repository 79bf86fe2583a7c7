"""Each family's numbers and folders, against transformers."""

import csv
import json

import pytest
import torch
from safetensors.torch import load_file, save_file
from torch.nn.utils.rnn import pad_sequence
from transformers import (
    AutoModel,
    AutoModelForMaskedLM,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    pipeline,
)

from small_models import CONFIGS, WORDS, save_small_model, sentences

TOLERANCE = 1e-4
LENGTHS = [19, 4, 140, 8, 33]
HEADS = {"words": AutoModelForMaskedLM, "classes": AutoModelForSequenceClassification}
TOKENIZERS = dict(zip(CONFIGS, ["unigram", "bpe", "wordpiece"] * 3, strict=True))


def random_examples(config):
    examples = []
    for row, length in enumerate(LENGTHS):
        positions = torch.randperm(length)[: length // 6 + 1].sort().values
        examples.append(
            {
                "input_ids": torch.randint(5, config.vocab_size, (length,)),
                "token_type_ids": (torch.arange(length) > length // 2)
                * (getattr(config, "type_vocab_size", 1) - 1),
                "positions": positions,
                "labels": torch.randint(5, config.vocab_size, positions.shape),
                "label": torch.tensor(row % 3),
            }
        )
    return examples


def outputs_of(model, head, examples):
    fields = ["input_ids", "token_type_ids"] if hasattr(model.config, "type_vocab_size") else ["input_ids"]
    inputs = {
        field: pad_sequence([e[field] for e in examples], True, 1 if field == "input_ids" else 0)
        for field in fields
    }
    inputs["attention_mask"] = (inputs["input_ids"] != 1).long()
    states, logits = model.base_model(**inputs).last_hidden_state, model(**inputs).logits
    if head == "words":
        logits = [row[example["positions"]] for row, example in zip(logits, examples, strict=True)]
        torch.nn.functional.cross_entropy(
            torch.cat(logits), torch.cat([e["labels"] for e in examples])
        ).backward()
    else:
        torch.nn.functional.cross_entropy(logits, torch.stack([e["label"] for e in examples])).backward()
    outputs = {f"states/{row}": states[row, :length] for row, length in enumerate(LENGTHS)}
    outputs |= {f"logits/{row}": values for row, values in enumerate(logits)}
    # A tied tensor goes by the encoder's name for it.
    names = {p: name for name, p in model.named_parameters()}
    names |= {p: name for name, p in model.base_model.named_parameters(model.base_model_prefix)}
    return outputs | {f"gradient/{name}": p.grad for p, name in names.items()}


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("family", CONFIGS)
def test_states_logits_and_every_gradient(built, tmp_path, family, head):
    model = save_small_model(HEADS[head], family, tmp_path, num_labels=3)
    examples = random_examples(model.config)
    expected = outputs_of(model, head, examples)
    batch = {
        f"{row}/{name}": values for row, example in enumerate(examples) for name, values in example.items()
    }
    save_file(batch, tmp_path / "batch")
    whole_norm = torch.cat(
        [v.flatten() for name, v in expected.items() if name.startswith("gradient")]
    ).norm()

    for accelerator, packing in [("cpu", "packed"), ("cpu", "alone"), ("xla-cpu", "packed")]:
        files = [tmp_path, tmp_path / "batch", tmp_path / "outputs"]
        done = built("tests/peers/model_outputs")(
            *files, packing, environment={"LEVIN_ACCELERATOR": accelerator}
        )
        assert done.stdout == "", "each tensor has its place"
        found = load_file(tmp_path / "outputs")
        assert found.keys() == expected.keys()
        for name, due in expected.items():
            where = f"{name}, {packing} on {accelerator}"
            if name.startswith(
                "gradient"
            ):  # The second term is for the key bias, whose true gradient is zero.
                assert (found[name] - due).norm() <= TOLERANCE * due.norm() + 1e-7 * whole_norm, where
            else:
                assert (found[name] - due).abs().max() <= TOLERANCE, where


def write_table(file, pairs=False):
    texts = sentences(30, 1, WORDS[:9]), sentences(30, 2, WORDS[9:])
    rows = [
        [text, *[text[::-1]] * pairs, label] for label, part in zip("ab", texts, strict=True) for text in part
    ]
    with file.open("w", newline="") as stream:
        csv.writer(stream).writerows([["sentence1", *["sentence2"] * pairs, "label"], *rows])
    return rows


@pytest.mark.parametrize("family", CONFIGS)
def test_transformers_opens_a_fine_tuned_folder(levin, tmp_path, family):
    save_small_model(AutoModel, family, tmp_path / "start", TOKENIZERS[family], team="search")
    pairs = family in ("roberta", "distilbert")
    rows = write_table(tmp_path / "t.csv", pairs)
    flags = ["--train", tmp_path / "t.csv", "--precision", "32"]
    result = levin.json("finetune", "--model", tmp_path / "start", "--output", tmp_path / "run", *flags)
    assert result["metrics"]["val_accuracy"] >= 0.75

    folder = tmp_path / "run/model"
    model, report = AutoModelForSequenceClassification.from_pretrained(folder, output_loading_info=True)
    assert not any(report.values()), report
    assert model.config.team == "search"
    lines = levin("predict", "--model", folder, "--input", tmp_path / "t.csv", "--precision", "32").stdout
    texts = [{"text": row[0], "text_pair": row[1]} if pairs else row[0] for row in rows]
    answers = pipeline("text-classification", folder, top_k=None)(texts, batch_size=8)
    for line, answer in zip(lines.splitlines(), answers, strict=True):
        assert json.loads(line)["scores"] == pytest.approx(
            {a["label"]: a["score"] for a in answer}, abs=TOLERANCE
        )


def assert_same_guesses(levin, model, text):
    tokenizer = AutoTokenizer.from_pretrained(model)
    query = tokenizer(text.replace("[MASK]", tokenizer.mask_token), return_tensors="pt")
    with torch.no_grad():
        logits = AutoModelForMaskedLM.from_pretrained(model, dtype=torch.float32)(**query).logits
    best = logits[query["input_ids"] == tokenizer.mask_token_id][0].softmax(-1)[: len(tokenizer)].topk(5)
    for spelling in {"[MASK]", tokenizer.mask_token}:
        result = levin.json(
            "fill-mask", "--model", model, "--precision", "32", text.replace("[MASK]", spelling)
        )
        assert [guess["id"] for guess in result["masks"][0]] == best.indices.tolist()
        assert [guess["score"] for guess in result["masks"][0]] == pytest.approx(
            best.values.tolist(), abs=TOLERANCE
        )
    return result["masks"][0][0]["token"]


@pytest.mark.parametrize("family", CONFIGS)
def test_transformers_opens_a_pretrained_folder(levin, tmp_path, family):
    save_small_model(AutoModelForMaskedLM, family, tmp_path / "start", TOKENIZERS[family])
    (tmp_path / "corpus.txt").write_text("\n".join(sentences(200)))
    start = ["--model", tmp_path / "start"]
    levin("prepare", *start, "--input", tmp_path / "corpus.txt", "--output", tmp_path / "store")
    flags = ["--steps", 5, "--batch-size", 4, "--no-nsp", "--whole-word-masking", "--dropout", 0.1]
    levin("pretrain", *start, "--input", tmp_path / "store", "--output", tmp_path / "run", *flags)

    _, report = AutoModelForMaskedLM.from_pretrained(tmp_path / "run/model", output_loading_info=True)
    assert not report["missing_keys"]
    assert_same_guesses(levin, tmp_path / "run/model", "the кошка [MASK] on a mat")


@pytest.mark.parametrize(
    ("model", "word"),
    [
        ("distilbert/distilbert-base-uncased", "capital"),
        ("FacebookAI/roberta-base", " capital"),
        ("FacebookAI/xlm-roberta-base", "capital"),
        ("answerdotai/ModernBERT-base", " capital"),
    ],
)
def test_fill_mask_with_a_published_model(levin, model, word):
    # Long enough for a window to leave tokens out.
    text = "Paris is the [MASK] of France. " + "Many people live there, and Kyōto (京都) is far away. " * 9
    assert assert_same_guesses(levin, model, text) == word
