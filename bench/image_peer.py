"""PyTorch as a contender of images.py.

image_peer.py NETWORK PRECISION BATCH STEPS [channels-last] [compiled]
"""

import sys

import torch
from torch import nn


def network(normalizes: bool) -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, outputs in [(1, 32), (32, 64)]:
        layers.append(nn.Conv2d(inputs, outputs, 3, padding=1, bias=not normalizes))
        layers += [nn.BatchNorm2d(outputs)] if normalizes else []
        layers += [nn.ReLU(inplace=True), nn.MaxPool2d(2)]
    head = [nn.Flatten(), nn.Linear(64 * 7 * 7, 128), nn.ReLU(), nn.Dropout(0.3), nn.Linear(128, 10)]
    return nn.Sequential(*layers, *head)


def main() -> None:
    name, precision, batch, steps, *tuning = sys.argv[1:]
    model = network(name == "normalized")
    images = torch.rand(int(batch), 1, 28, 28)
    labels = torch.arange(int(batch)) % 10
    if "channels-last" in tuning:
        for parameter in (parameter for parameter in model.parameters() if parameter.dim() == 4):
            parameter.data = parameter.data.to(memory_format=torch.channels_last)
        images = images.to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    forward = torch.compile(model) if "compiled" in tuning else model
    print(f"PyTorch {torch.__version__}", flush=True)
    for _ in sys.stdin:
        for _ in range(int(steps)):
            with torch.autocast("cpu", torch.bfloat16, enabled=precision == "bf16-mixed"):
                loss = nn.functional.cross_entropy(forward(images), labels)
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            optimizer.step()
        print(loss.item(), flush=True)


if __name__ == "__main__":
    main()
