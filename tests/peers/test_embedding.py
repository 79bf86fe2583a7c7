"""`levin embed`, against sentence-transformers."""

import json

import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, Normalize, Pooling, Transformer
from transformers import AutoModel

from small_models import save_small_model, sentences

WIDTH = 24
TEXTS = [*sentences(6), "THE CAT " * 40, "a"]


def embed(levin, model, texts, *flags):
    done = levin("embed", "--model", model, "--precision", "32", *flags, input="\n".join(texts) + "\n")
    return np.array([json.loads(line) for line in done.stdout.splitlines()])


def save(folder, *modules, **options):
    save_small_model(AutoModel, "roberta", folder / "encoder")
    encoder = Transformer(str(folder / "encoder"), max_seq_length=30)
    SentenceTransformer(modules=[encoder, *modules], **options).save(str(folder), create_model_card=False)
    return SentenceTransformer(str(folder))


@pytest.mark.parametrize("include_prompt", [True, False])
@pytest.mark.parametrize("mode", ["cls", "mean", Pooling.POOLING_MODES])
def test_pooling_length_and_prompts(levin, tmp_path, mode, include_prompt):
    prompts = {"prompts": {"query": "the dog: "}, "default_prompt_name": "query"}
    model = save(tmp_path, Pooling(WIDTH, mode, include_prompt), **prompts)
    assert embed(levin, tmp_path, TEXTS) == pytest.approx(model.encode(TEXTS), abs=1e-4)
    for prompt in ["a mat ", ""]:
        expected = model.encode(TEXTS, prompt=prompt)
        assert embed(levin, tmp_path, TEXTS, "--prompt", prompt) == pytest.approx(expected, abs=1e-4)


def test_dense_layers_and_normalizing(levin, tmp_path):
    layers = [
        Dense(WIDTH, 9),
        Normalize(),
        Dense(9, 7, False, torch.nn.GELU(), use_residual=True),
        Normalize(),
    ]
    expected = save(tmp_path, Pooling(WIDTH), *layers).encode(TEXTS)
    assert embed(levin, tmp_path, TEXTS) == pytest.approx(expected, abs=1e-4)

    levin(
        "embed",
        "--normalize=false",
        "--model",
        tmp_path,
        "--output",
        tmp_path / "v.npy",
        "--precision",
        "32",
        input="\n".join(TEXTS),
    )
    vectors = np.load(tmp_path / "v.npy")
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    assert vectors.dtype == np.float32
    assert not np.allclose(lengths, 1, atol=0.01)
    assert vectors / lengths == pytest.approx(expected, abs=1e-4)
    assert embed(levin, tmp_path, TEXTS, "--pooling", "mean").shape == (len(TEXTS), WIDTH)


def test_a_folder_in_the_older_form(levin, tmp_path):
    save(tmp_path, Pooling(WIDTH))
    (tmp_path / "sentence_bert_config.json").write_text('{"max_seq_length": 9, "do_lower_case": true}')
    modes = {f"pooling_mode_{mode}": True for mode in ["mean_tokens", "cls_token"]}
    (tmp_path / "1_Pooling/config.json").write_text(json.dumps({"word_embedding_dimension": WIDTH} | modes))
    expected = SentenceTransformer(str(tmp_path)).encode(TEXTS)
    assert embed(levin, tmp_path, TEXTS) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    "name",
    [
        "all-MiniLM-L6-v2",
        "all-mpnet-base-v2",
        "paraphrase-multilingual-MiniLM-L12-v2",
        "distiluse-base-multilingual-cased-v2",
    ],
)
def test_a_published_model(levin, name):
    texts = [
        "A man is playing a flute.",
        "Ein Mädchen frisiert ihr Haar.",
        "一个女孩在梳头。",
        "so long, " * 200,
    ]
    expected = SentenceTransformer(f"sentence-transformers/{name}").encode(texts, normalize_embeddings=True)
    assert embed(levin, f"sentence-transformers/{name}", texts, "--normalize") == pytest.approx(
        expected, abs=1e-5
    )
