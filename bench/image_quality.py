"""Scores the image example on Fashion-MNIST, beside a logistic regression and its recipe in PyTorch."""

import gzip
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
import transformers
from sklearn.linear_model import LogisticRegression

import image_peer
import tables

DATA = Path("/usr/share/datasets/fashion-mnist")
EXAMPLE = Path(__file__).resolve().parents[1] / "build/examples/images"
EPOCHS, BATCH, RATE, WARMUP = 6, 128, 3e-3, 0.05  # as in examples/images.cpp


def read(folder: Path, part: str) -> tuple[torch.Tensor, torch.Tensor]:
    images = np.fromfile(folder / f"{part}-images-idx3-ubyte", np.uint8, offset=16).reshape(-1, 1, 28, 28)
    labels = np.fromfile(folder / f"{part}-labels-idx1-ubyte", np.uint8, offset=8)
    return torch.from_numpy(images) / 255, torch.from_numpy(labels).long()


def levin(folder: Path) -> float:
    return float(subprocess.check_output([EXAMPLE, folder], stderr=subprocess.DEVNULL).split()[-1])


def pytorch(folder: Path) -> float:
    images, labels = read(folder, "train")
    torch.manual_seed(0)
    model = image_peer.network(normalizes=False)
    optimizer = torch.optim.AdamW(model.parameters(), RATE, fused=True)
    batches = [batch for _ in range(EPOCHS) for batch in torch.randperm(len(labels)).split(BATCH)]
    schedule = transformers.get_cosine_schedule_with_warmup(
        optimizer, round(WARMUP * len(batches)), len(batches)
    )
    for batch in batches:
        optimizer.zero_grad()
        torch.autograd.backward(torch.nn.functional.cross_entropy(model(images[batch]), labels[batch]))
        optimizer.step()
        schedule.step()
    images, labels = read(folder, "t10k")
    with torch.no_grad():
        guesses = torch.cat([model.eval()(batch).argmax(1) for batch in images.split(BATCH)])
    return float((guesses == labels).float().mean())


def logistic_regression(folder: Path) -> float:
    (images, labels), (test_images, test_labels) = read(folder, "train"), read(folder, "t10k")
    model = LogisticRegression(max_iter=1000).fit(images.flatten(1), labels)
    return float(model.score(test_images.flatten(1), test_labels))


def main() -> None:
    print(tables.processor(), flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for file in DATA.glob("*.gz"):
            (folder / file.stem).write_bytes(gzip.decompress(file.read_bytes()))
        for contender in [levin, pytorch, logistic_regression]:
            started = time.perf_counter()
            accuracy = contender(folder)
            print(
                f"{contender.__name__}: {accuracy:.2%} in {time.perf_counter() - started:.0f} s", flush=True
            )


if __name__ == "__main__":
    main()
