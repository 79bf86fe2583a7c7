"""The benchmark is only fair if every contender does the same work."""

import json
import math
import subprocess
import sys
from pathlib import Path

import jax
import pytest
import torch
import transformers

import compare
import jax_bert
import peer_step
import plain_modernbert
import torch_bert
import torch_modernbert
import workload

SIZE = workload.SIZES["tiny"]
ARRAYS = peer_step.random_batch(rows=2, length=16)
BATCH = torch_bert.Batch(visible=None, **{name: torch.tensor(array) for name, array in ARRAYS.items()})


def peer_from(reference, fused_attention=False):
    """The tuned PyTorch model with the weights of transformers' own, and no dropout."""
    bert, head = reference.bert, reference.cls.predictions
    peer = torch_bert.Bert(SIZE, workload.VOCABULARY, fused_attention).eval()
    peer.words, peer.word_bias = bert.embeddings.word_embeddings, head.bias
    peer.positions, peer.types = bert.embeddings.position_embeddings, bert.embeddings.token_type_embeddings
    peer.input_norm, peer.pooler = bert.embeddings.LayerNorm, bert.pooler.dense
    peer.transform, peer.transform_norm = head.transform.dense, head.transform.LayerNorm
    peer.sentence_head = reference.cls.seq_relationship
    for block, layer in zip(peer.blocks, bert.encoder.layer, strict=True):
        parts = [layer.attention.self.query, layer.attention.self.key, layer.attention.self.value]
        block.qkv.load_state_dict({n: torch.cat([getattr(p, n) for p in parts]) for n in ("weight", "bias")})
        block.mix, block.attention_norm = layer.attention.output.dense, layer.attention.output.LayerNorm
        block.expand, block.contract = layer.intermediate.dense, layer.output.dense
        block.output_norm = layer.output.LayerNorm
    return peer


@pytest.fixture
def reference():
    torch.manual_seed(0)
    shape = {"hidden_size": 128, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 512}
    return transformers.BertForPreTraining(transformers.BertConfig(**shape, initializer_range=0.1)).eval()


@pytest.mark.parametrize("fused_attention", [False, True])
def test_the_pytorch_peer_is_transformers_bert(reference, fused_attention):
    expected = reference(input_ids=BATCH.tokens, token_type_ids=BATCH.types)
    words, sentences = peer_from(reference, fused_attention).logits(BATCH)
    torch.testing.assert_close(
        words, expected.prediction_logits.flatten(0, 1)[BATCH.masked], atol=1e-4, rtol=0
    )
    torch.testing.assert_close(sentences, expected.seq_relationship_logits, atol=1e-4, rtol=0)


def test_the_modern_peer_without_transformers_is_the_model_that_levin_trains(levin, tmp_path):
    corpus = Path(__file__).parents[1] / "fixtures/letters.txt"
    levin(
        "pretrain",
        "--recipe=modern",
        "--input",
        corpus,
        "--steps=20",
        "--seq-length=24",
        "--output",
        tmp_path,
    )
    reference = transformers.AutoModelForMaskedLM.from_pretrained(tmp_path / "model")
    vocabulary = reference.config.vocab_size
    plain = plain_modernbert.Model(SIZE, vocabulary)
    plain.load_state_dict(reference.state_dict())
    torch.manual_seed(0)
    tokens, masked, words = (
        torch.randint(vocabulary, (3, 24)),
        torch.arange(72),
        torch.randint(vocabulary, (72,)),
    )
    expected = torch.nn.functional.cross_entropy(reference(tokens).logits.flatten(0, 1), words)
    torch.testing.assert_close(
        torch_modernbert.Network(plain, 24, bf16=False)(tokens, masked, words), expected
    )
    for name in ("num_attention_heads", "local_attention", "layer_types"):
        assert getattr(plain.config, name) == getattr(reference.config, name)
    for kind, rotation in plain.config.rope_parameters.items():
        assert rotation["rope_theta"] == reference.config.rope_parameters[kind]["rope_theta"]


def test_the_jax_peer_trains_as_the_pytorch_peer_does(reference):
    peer = peer_from(reference)

    def copied(path, _):
        name = jax.tree_util.keystr(path, simple=True, separator=".")
        if name in ("words", "positions", "types"):
            return jax.numpy.array(peer.get_parameter(f"{name}.weight").detach().numpy())
        return jax.numpy.array(peer.get_parameter(name).detach().numpy().T)

    state = jax_bert.initial_state(SIZE)
    state = state._replace(weights=jax.tree.map_with_path(copied, state.weights))
    optimizer = torch_bert.adamw(peer, workload.LEARNING_RATE)
    for _ in range(3):
        state, loss = jax_bert.train_step(state, ARRAYS, dropout_rate=0.0)
        assert float(loss) == pytest.approx(torch_bert.train_step(peer, optimizer, BATCH), abs=1e-4)


def test_the_harness_times_every_round_of_every_contender(build_dir, tmp_path):
    command = [sys.executable, compare.__file__, "--levin-step", build_dir / "bench/levin_step"]
    flags = ["--sizes=tiny", "--batch-size=2", "--rounds=2", "--threads=1", "--contenders", "levin", "torch"]
    subprocess.run([*command, *flags, "--json", tmp_path / "times.json"], check=True)
    records = json.loads((tmp_path / "times.json").read_text())["tiny"]
    assert [(record["name"], len(record["seconds"])) for record in records] == [("levin", 2), ("torch", 2)]
    untrained = math.log(workload.VOCABULARY) + math.log(2)
    assert all(untrained - 1 < record["last_loss"] < untrained for record in records)
