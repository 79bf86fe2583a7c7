"""The parameters of the modern recipe's model, under transformers' names but without that library.

torch_modernbert.Network computes with them.
"""

from types import SimpleNamespace

from torch import Tensor, nn
from torch.nn import functional

import workload

FEWEST_HEADS = 4
NORM_EPSILON = 1e-5


def named(**parts: nn.Module) -> nn.Module:
    module = nn.Module()
    for name, part in parts.items():
        module.add_module(name, part)
    return module


def linear(inputs: int, outputs: int) -> nn.Linear:
    return nn.Linear(inputs, outputs, bias=False)


def norm(width: int) -> nn.LayerNorm:
    return nn.LayerNorm(width, NORM_EPSILON, bias=False)


class GatedFeedForward(nn.Module):
    def __init__(self, width: int, inner_width: int) -> None:
        super().__init__()
        self.Wi, self.Wo = linear(width, 2 * inner_width), linear(inner_width, width)

    def forward(self, x: Tensor) -> Tensor:
        activated, gate = self.Wi(x).chunk(2, -1)
        return self.Wo(functional.gelu(activated) * gate)


class Head(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.dense, self.norm = linear(width, width), norm(width)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(functional.gelu(self.dense(x)))


class Model(nn.Module):
    def __init__(self, size: workload.Size, vocabulary: int) -> None:
        super().__init__()
        width = size.width
        self.config = SimpleNamespace(
            hidden_size=width,
            num_attention_heads=max(size.heads, FEWEST_HEADS),
            local_attention=2 * workload.MODERN_WINDOW,
            layer_types=[
                "full_attention" if index % 2 else "sliding_attention" for index in range(size.layers)
            ],
            rope_parameters={
                "full_attention": {"rope_theta": 10000.0},
                "sliding_attention": {"rope_theta": 100.0},
            },
        )
        words = nn.Embedding(vocabulary, width)
        layers = nn.ModuleList(
            named(
                attn_norm=norm(width) if index > 0 else nn.Identity(),
                attn=named(Wqkv=linear(width, 3 * width), Wo=linear(width, width)),
                mlp_norm=norm(width),
                mlp=GatedFeedForward(width, size.modern_inner_width),
            )
            for index in range(size.layers)
        )
        embeddings = named(tok_embeddings=words, norm=norm(width))
        self.model = named(embeddings=embeddings, layers=layers, final_norm=norm(width))
        self.head, self.decoder = Head(width), nn.Linear(width, vocabulary)
        self.decoder.weight = words.weight
        nn.init.zeros_(self.decoder.bias)
        for parameter in self.parameters():
            if parameter.ndim == 2:
                nn.init.normal_(parameter, std=workload.INITIAL_DEVIATION)
