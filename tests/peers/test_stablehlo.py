"""The emitted StableHLO, run by jaxlib with none of Levin's client, against transformers."""

import re

import jax
import numpy as np
import pytest
import torch
from jax.extend.backend import get_backend, get_compile_options
from transformers import BertConfig, BertForPreTraining

WORDS = 50
LENGTH = 16
TARGETS = [3, 9]
ARGUMENT = re.compile(
    r"%arg\d+: tensor<((?:\d+x)*)(\w+)>(?: \{tf.aliasing_output = (\d+) : i32\})?,? +// (.*)"
)
DTYPES = {"f32": np.float32, "i32": np.int32, "ui32": np.uint32}


def run_with_jaxlib(text, given):
    """Inputs are zeros after what is given. Returns the new values of those that the program updates."""
    arguments, updates = [], {}
    for sizes, dtype, result, name in ARGUMENT.findall(text):
        array = np.zeros([int(size) for size in sizes.split("x")[:-1]], DTYPES[dtype])
        values = np.ravel(given.pop(name, []))
        array.reshape(-1)[: values.size] = values
        arguments.append(jax.device_put(array))
        if result:
            updates[name] = int(result)
    assert not given, "the program has no such inputs"
    backend = get_backend("cpu")
    executable = backend.compile_and_load(text, backend.devices()[:1], get_compile_options(1, 1))
    results = executable.execute(arguments)
    return {name: np.asarray(results[index]) for name, index in updates.items()}


def test_a_step_with_two_examples_in_one_row_gives_the_gradients_of_transformers(levin, tmp_path):
    flags = [
        "--vocab-size",
        WORDS,
        "--seq-length",
        LENGTH,
        "--batch-size",
        2,
        "--dropout",
        0,
        "--precision",
        32,
    ]
    levin(
        "plan", "--recipe=classic", "--model-size", "tiny", *flags, "--emit-stablehlo", tmp_path / "step.mlir"
    )

    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=WORDS, hidden_size=128, num_hidden_layers=2, num_attention_heads=2, intermediate_size=512
    )
    model = BertForPreTraining(config).eval()
    ids, words = torch.randint(1, WORDS, (2, 2, LENGTH))
    types = torch.randint(2, (2, LENGTH))
    labels = torch.full_like(ids, -100)
    labels[:, TARGETS] = words[:, TARGETS]
    model(ids, token_type_ids=types, labels=labels, next_sentence_label=torch.tensor([0, 1])).loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1)

    targets = np.add.outer([0, LENGTH], TARGETS)
    token_keys = 3 + np.arange(2 * LENGTH)
    batch = {
        "input_ids": ids,
        "token_type_ids": types,
        "labels": words[:, TARGETS],
        "next_sentence_label": [0, 1],
        "(example keys)": [1, 2],
        "(token keys)": token_keys,
        "(target keys)": token_keys[targets],
        "(segments)": np.repeat([1, 2], LENGTH),
        "(positions)": np.tile(np.arange(LENGTH), 2),
        "(first tokens)": [0, LENGTH],
        "(target tokens)": targets,
    }
    given = {f"batch/{name}": np.asarray(values) for name, values in batch.items()}
    given |= {f"weights/{name}": weight.detach().numpy() for name, weight in model.named_parameters()}
    updated = run_with_jaxlib((tmp_path / "step.mlir").read_text(), given)

    # After one step, Adam's mean is a tenth of the clipped gradient.
    for name, weight in model.named_parameters():
        error = np.linalg.norm(10 * updated[f"optimizer/first_moment/{name}"] - weight.grad.numpy())
        assert error == pytest.approx(0, abs=1e-4 * weight.grad.norm().item() + 1e-7), name
