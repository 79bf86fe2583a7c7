"""Layers and operations beside PyTorch's, forward and backward, on both back ends."""

import gzip
import inspect
import re
from pathlib import Path

import lightning
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from torch import nn
from torch.nn import functional

ACCELERATORS = ["cpu", "xla-cpu"]
FASHION = Path("/usr/share/datasets/fashion-mnist")


class StatefulLSTM(nn.LSTM):
    """Takes and gives its states with the sequences first, and joins all that it gives."""

    def forward(self, x, cell, hidden=None):
        cell = cell.expand(len(x), -1, -1)
        initial = torch.zeros_like(cell) if hidden is None else hidden, cell
        output, final = super().forward(x.transpose(0, 1), [state.transpose(0, 1) for state in initial])
        return torch.cat([part.transpose(0, 1).flatten(1) for part in (output, *final)], 1)


class CrossAttention(nn.Module):
    def __init__(self, width, heads, memory_width):
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, width)
        self.key, self.value = nn.Linear(memory_width, width), nn.Linear(memory_width, width)

    def forward(self, x, memory, mask=None):
        parts = self.query(x), self.key(memory), self.value(memory)
        heads = [part.unflatten(2, (self.heads, -1)).transpose(1, 2) for part in parts]
        shown = None if mask is None else mask[:, None, None] != 0
        return functional.scaled_dot_product_attention(*heads, shown).transpose(1, 2).flatten(2)


def cases():
    """By the names of layer_outputs.cpp: a layer or a function, and its arguments."""

    def x(*shape):
        return {"x": torch.randn(shape)}

    def pair():
        return {"x": 2 * torch.randn(4, 7), "y": torch.randn(4, 7)}

    def labelled(*labels):
        return x(4, 7) | {"labels": torch.tensor(labels)}

    def loss(function, **options):
        return lambda x, y: function(x, y, reduction="none", **options)

    def labelled_loss(function, **options):
        return lambda x, labels: function(x, labels, reduction="none", **options)

    edges = {"x": torch.tensor([-30.0, -2.0, 0.0, 0.5, 30.0])}
    return {
        "conv2d": (nn.Conv2d(3, 5, 3, padding=1), x(2, 3, 7, 6)),
        "conv2d_strided": (nn.Conv2d(4, 6, (3, 2), (2, 3), (2, 0), (1, 2), groups=2), x(3, 4, 8, 11)),
        "conv1d": (nn.Conv1d(4, 2, 3, stride=2, padding=1, bias=False), x(2, 4, 10)),
        "conv_transpose2d": (nn.ConvTranspose2d(3, 5, 4, 2, 1), x(2, 3, 5, 4)),
        "conv_transpose2d_grouped": (
            nn.ConvTranspose2d(4, 6, (3, 2), (3, 1), (3, 0), (2, 1), groups=2, dilation=(1, 2)),
            x(3, 4, 4, 5),
        ),
        "conv_transpose1d": (nn.ConvTranspose1d(4, 2, 3, 2, 1, 1, bias=False), x(2, 4, 6)),
        "max_pool2d": (nn.MaxPool2d(3, 2, 1), x(2, 3, 8, 7)),
        "max_pool2d_ties": (nn.MaxPool2d(2), {"x": torch.randn(2, 3, 5, 6).round()}),
        "rectified_pool": (
            lambda x, weight: functional.max_pool2d(functional.conv2d(x, weight).relu(), 2),
            x(2, 3, 7, 7) | {"weight": torch.randn(4, 3, 2, 2)},
        ),
        "avg_pool2d": (nn.AvgPool2d((3, 2), 1, 1), x(2, 3, 5, 4)),
        "max_pool1d": (nn.MaxPool1d(3), x(2, 3, 10)),
        "avg_pool1d": (nn.AvgPool1d(2), x(2, 3, 7)),
        "batch_norm2d": (nn.BatchNorm2d(3), {"x": 5 + torch.randn(4, 3, 5, 2)}),
        "batch_norm1d": (nn.BatchNorm1d(5, eps=0.01, momentum=0.3), x(6, 5)),
        "lstm": (nn.LSTM(3, 5, batch_first=True), x(2, 9, 3)),
        "lstm_stacked": (nn.LSTM(3, 18, 2, batch_first=True, bidirectional=True), x(3, 6, 3)),
        "lstm_from_a_state": (
            StatefulLSTM(3, 18, 2, bidirectional=True),
            x(3, 6, 3) | {"cell": torch.randn(3, 4, 18), "hidden": torch.randn(3, 4, 18)},
        ),
        "lstm_from_a_shared_state": (StatefulLSTM(3, 5), x(2, 4, 3) | {"cell": torch.randn(1, 1, 5)}),
        "cross_attention": (CrossAttention(6, 2, 6), x(2, 3, 6) | {"memory": torch.randn(2, 5, 6)}),
        "cross_attention_masked": (
            CrossAttention(6, 3, 4),
            x(3, 5, 6)
            | {"memory": torch.randn(3, 3, 4), "mask": torch.tensor([[1, 1, 0], [0, 0, 0], [0, 1, 0]])},
        ),
        "pad": (lambda x: functional.pad(functional.pad(x, (0, 0, 1, 0)), (2, 3), value=0.5), x(2, 3)),
        "shift": (lambda x: functional.pad(x, (2, -2)), x(2, 5)),
        "top_k": (lambda x: x.topk(3).values * x.topk(3).indices, x(2, 3, 9)),
        "cumsum": (lambda x: x.cumsum(1), x(2, 13, 3)),
        "clamp": (lambda x: x.clamp(-0.5, 0.25), x(4, 7)),
        "min": (lambda x: x.flatten(1).amin(1), x(2, 3, 4)),
        "take_along_rows": (lambda x, labels: x.gather(1, labels), labelled([0, 0], [6, 1], [2, 3], [5, 4])),
        "one_hot": (lambda x, labels: functional.one_hot(labels, 7) * x, labelled(0, 6, 2, 2)),
        "silu": (nn.SiLU(), edges),
        "softplus": (nn.Softplus(), edges),
        "leaky_relu": (nn.LeakyReLU(0.2), edges),
        "mse_loss": (loss(functional.mse_loss), pair()),
        "l1_loss": (loss(functional.l1_loss), pair()),
        "huber_loss": (loss(functional.huber_loss, delta=0.7), pair()),
        "binary_cross_entropy": (
            lambda x, y: loss(functional.binary_cross_entropy_with_logits)(x, y.sigmoid()),
            pair(),
        ),
        "nll_loss": (labelled_loss(functional.nll_loss), labelled(0, 6, -100, 2)),
        "smoothed_cross_entropy": (
            labelled_loss(functional.cross_entropy, label_smoothing=0.2),
            labelled(0, 6, -100, 2),
        ),
        "kl_div": (lambda x, y: loss(functional.kl_div)(x, y.softmax(-1)).sum(-1), pair()),
        "cosine_similarity": (lambda x, y: functional.cosine_similarity(x, y, -1), pair()),
    }


def run_case(operation, arguments):
    """What Levin is given, and what it should leave under the same names."""
    layer = operation if isinstance(operation, nn.Module) else nn.Module()
    for parameter in layer.parameters():
        nn.init.uniform_(parameter, -0.5, 0.5)
    given = arguments | {f"layer.{name}": value.clone() for name, value in layer.state_dict().items()}
    leaves = {
        name: value.clone().requires_grad_(value.is_floating_point()) for name, value in arguments.items()
    }
    result = operation(*leaves.values())
    result = result[0] if isinstance(result, tuple) else result
    given["cotangent"] = torch.randn_like(result)
    result.backward(given["cotangent"])
    expected = {name: value.grad for name, value in leaves.items() if value.requires_grad}
    expected |= {f"layer.{name}": value.grad for name, value in layer.named_parameters()}
    expected |= {f"layer.{name}": value for name, value in layer.named_buffers() if value.is_floating_point()}
    return given, expected | {"cotangent": result.detach()}


@pytest.mark.parametrize("accelerator", ACCELERATORS)
def test_each_operation_agrees_forward_and_backward(built, tmp_path, accelerator):
    torch.manual_seed(0)
    given, expected = {}, {}
    for case, (operation, arguments) in cases().items():
        inputs, outputs = run_case(operation, arguments)
        given |= {f"{case}.{name}": value.clone().contiguous() for name, value in inputs.items()}
        expected |= {f"{case}.{name}": value for name, value in outputs.items()}
    save_file(given, tmp_path / "in")
    built("tests/peers/layer_outputs")("operations", tmp_path / "in", tmp_path / "out", accelerator)
    torch.testing.assert_close(load_file(tmp_path / "out"), expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("accelerator", ACCELERATORS)
def test_a_resnet_gives_pytorchs_logits_and_takes_its_step(built, tmp_path, accelerator):
    torch.manual_seed(0)
    config = transformers.ResNetConfig(
        depths=[2] * 4, hidden_sizes=[64, 128, 256, 512], layer_type="basic", num_labels=1000
    )
    model = transformers.ResNetForImageClassification(config).train()
    with torch.no_grad():
        for _ in range(20):  # Gives the running statistics values of their own.
            model(torch.randn(4, 3, 64, 64))
    images = torch.randn(3, 3, 224, 224)
    save_file(
        model.state_dict() | {f"image/{i}": image.clone() for i, image in enumerate(images)}, tmp_path / "in"
    )
    built("tests/peers/layer_outputs")("resnet", tmp_path / "in", tmp_path / "out", accelerator)
    found = load_file(tmp_path / "out")

    logits = torch.stack([found.pop(f"logits/{i}") for i in range(len(images))])
    torch.testing.assert_close(logits, model.eval()(images).logits, rtol=0, atol=1e-4)
    model.train()(images, labels=torch.arange(len(images))).loss.backward()
    torch.optim.SGD(model.parameters(), lr=0.01).step()
    expected = {name: value for name, value in model.state_dict().items() if value.is_floating_point()}
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-4)


def test_the_image_example_reaches_91_percent_on_fashion_mnist(built, tmp_path):
    if not FASHION.is_dir():
        pytest.skip("needs the package dataset-fashion-mnist, which `scripts/deps images` installs")
    for packed in FASHION.glob("*-ubyte.gz"):
        (tmp_path / packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
    assert float(built("examples/images")(tmp_path).stdout.removeprefix("accuracy ")) >= 0.91


def test_the_manual_accounts_for_all_of_lightnings_trainer_and_callbacks():
    page = (Path(__file__).parents[2] / "docs/migrating.md").read_text()
    explained = set(re.findall(r"`(\w+)", " ".join(re.findall(r"^\|[^|]*", page, re.MULTILINE))))
    wanted = {*inspect.signature(lightning.Trainer).parameters, *lightning.pytorch.callbacks.__all__}
    assert len(wanted) > 50
    assert wanted - explained == set()
