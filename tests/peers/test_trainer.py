"""A run's files as TensorBoard and safetensors read them, and the digit example on real digits."""

import csv
import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file
from tensorboard.backend.event_processing import event_accumulator, plugin_event_accumulator

MODEL = Path(__file__).resolve().parents[1] / "fixtures" / "bert"


@pytest.fixture(scope="module")
def run(levin, tmp_path_factory):
    """A run of 8 steps that lost its last checkpoint, and so logged steps 6 to 8 twice."""
    folder = tmp_path_factory.mktemp("trainer")
    corpus = folder / "corpus.txt"
    corpus.write_text("".join(f"{letter} a b c\n" * 12 + "\n" for letter in "defghijk"))
    output = folder / "run"
    command = ["pretrain", "--input", corpus, "--validation", corpus, "--model", MODEL, "--output", output]
    command += ["--steps", 8, "--batch-size", 4, "--seq-length", 16, "--precision", 32]
    command += ["--log-every", 1, "--validate-every", 4, "--checkpoint-every", 5, "--keep-checkpoints", 2]
    levin(*command)
    shutil.rmtree(output / "checkpoints" / "step-00000008")
    (output / "saved.json").unlink()  # It has the result, which the command would only repeat.
    assert "resuming from step 5" in levin(*command).stderr
    return output


def logged(run, column):
    with (run / "metrics.csv").open(newline="") as file:
        return [(int(row["step"]), np.float32(row[column])) for row in csv.DictReader(file) if row[column]]


def test_tensorboard_reads_each_step_once(run):
    assert len(list(run.glob("events.out.tfevents.*"))) == 2
    assert [step for step, _ in logged(run, "loss")] == list(range(1, 9))
    scalars = event_accumulator.EventAccumulator(str(run)).Reload()
    served = plugin_event_accumulator.EventAccumulator(str(run)).Reload()
    for tag in ["loss", "mlm_accuracy", "val_loss", "learning_rate", "tokens_per_second"]:
        assert [(event.step, event.value) for event in scalars.Scalars(tag)] == logged(run, tag)
        assert [event.step for event in served.Tensors(tag)] == [step for step, _ in logged(run, tag)]


def test_a_checkpoint_is_plain_safetensors_and_json(run):
    checkpoint = run / "checkpoints" / "step-00000008"
    weights = load_file(checkpoint / "weights.safetensors")
    exported = load_file(run / "model" / "model.safetensors")
    assert weights
    for name, values in weights.items():
        np.testing.assert_array_equal(values, exported[name])
    assert load_file(checkpoint / "optimizer.safetensors")["count"] == 8
    assert json.loads((checkpoint / "state.json").read_text())["step"] == 8


def test_the_digit_example_reaches_95_percent(built, data, tmp_path):
    files = [tmp_path / "t10k-images-idx3-ubyte", tmp_path / "t10k-labels-idx1-ubyte"]
    for file in files:
        file.write_bytes(gzip.decompress((data / "mnist" / f"{file.name}.gz").read_bytes()))
    _, accuracy, _, count, _ = built("examples/digits")(*files).stdout.split()
    assert int(count) == 2000
    assert float(accuracy) >= 0.95
