"""BERT's numbers and folders, against transformers."""

import runpy
import shutil
import sys
from pathlib import Path

import pytest
import torch
from huggingface_hub import snapshot_download
from safetensors.torch import load_file, save_file
from transformers import AutoModelForMaskedLM, AutoModelForPreTraining, AutoTokenizer

FIXTURES = Path(__file__).parents[1] / "fixtures"


def assert_same_guesses(levin, folder, text):
    tokenizer = AutoTokenizer.from_pretrained(folder)
    model = AutoModelForMaskedLM.from_pretrained(folder, dtype=torch.float32)
    query = tokenizer(text, return_tensors="pt")
    with torch.no_grad():
        best = model(**query).logits[query["input_ids"] == tokenizer.mask_token_id].softmax(-1).topk(5)

    masks = levin.json("fill-mask", "--model", folder, "--precision", "32", text)["masks"]
    assert [[guess["id"] for guess in guesses] for guesses in masks] == best.indices.tolist()
    for guesses, ids, scores in zip(masks, best.indices.tolist(), best.values.tolist(), strict=True):
        assert [guess["token"] for guess in guesses] == tokenizer.convert_ids_to_tokens(ids)
        assert [guess["score"] for guess in guesses] == pytest.approx(scores, rel=1e-4)


def test_logits_gradients_and_ten_steps_at_the_tiny_size(built, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["make_bert_reference.py", "--size", "tiny", "--output", str(tmp_path)])
    runpy.run_path(FIXTURES / "make_bert_reference.py", run_name="__main__")
    tests = built("tests/tasks/tasks_tests")
    output = tests("--gtest_filter=Parity.*", environment={"LEVIN_BERT_REFERENCE": str(tmp_path)}).stdout
    assert "[  PASSED  ] 6 tests" in output


@pytest.mark.parametrize("casing", ["uncased", "cased"])
def test_transformers_opens_a_pretrained_folder(levin, data, tmp_path, casing):
    vocabulary = data / f"vocab/bert-base-{casing}/vocab.txt"
    flags = ["--vocab", vocabulary, f"--cased={casing == 'cased'}", "--steps", 5, "--batch-size", 4]
    levin(
        "pretrain",
        "--recipe=classic",
        "--input",
        data / "corpus/enwiki/wiki_00",
        "--output",
        tmp_path,
        *flags,
    )
    folder = tmp_path / "model"

    model, report = AutoModelForPreTraining.from_pretrained(folder, output_loading_info=True)
    assert not any(report.values()), report
    assert model.cls.predictions.decoder.weight is model.bert.embeddings.word_embeddings.weight

    text = "Kyōto is a [MASK] in 日本, isn't it?"
    ids = [int(token) for token in levin("tokenize", "--model", tmp_path, input=text).stdout.split()]
    assert AutoTokenizer.from_pretrained(folder)(text)["input_ids"] == [101, *ids, 102]
    assert_same_guesses(levin, folder, text)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_weights(levin, tmp_path, dtype):
    shutil.copytree(FIXTURES / "bert", tmp_path, dirs_exist_ok=True)
    weights = {
        name: values.to(dtype) for name, values in load_file(FIXTURES / "bert/model.safetensors").items()
    }
    save_file(weights, tmp_path / "model.safetensors", {"format": "pt"})
    assert_same_guesses(levin, tmp_path, "a [MASK] cab [MASK]")


def test_fill_mask_with_the_published_model(levin):
    files = ["config.json", "model.safetensors", "vocab.txt", "tokenizer*.json"]
    folder = snapshot_download("google-bert/bert-base-uncased", allow_patterns=files)
    assert_same_guesses(levin, folder, "Paris is the [MASK] of France, and Kyōto was once that of [MASK].")
