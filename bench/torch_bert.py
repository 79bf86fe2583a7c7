"""BERT in PyTorch, tuned for the CPU: one product for Q, K and V, the word head on masked positions only,
and fused AdamW. For a GPU it also has fused attention."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

import workload


class Batch(NamedTuple):
    tokens: Tensor  # [rows, length]
    types: Tensor  # [rows, length]
    visible: Tensor | None  # [rows, 1, 1, length]; None when no row is padded
    masked: Tensor  # [masked], into the flattened tokens
    words: Tensor  # [masked]
    is_random: Tensor  # [rows]


class Block(nn.Module):
    def __init__(self, size: workload.Size, fused_attention: bool) -> None:
        super().__init__()
        self.heads, self.fused_attention = size.heads, fused_attention
        self.qkv = nn.Linear(size.width, 3 * size.width)
        self.mix = nn.Linear(size.width, size.width)
        self.attention_norm = nn.LayerNorm(size.width, eps=workload.NORM_EPSILON)
        self.expand = nn.Linear(size.width, 4 * size.width)
        self.contract = nn.Linear(4 * size.width, size.width)
        self.output_norm = nn.LayerNorm(size.width, eps=workload.NORM_EPSILON)
        self.dropout = nn.Dropout(workload.DROPOUT)

    def attend(self, query: Tensor, key: Tensor, value: Tensor, visible: Tensor | None) -> Tensor:
        if self.fused_attention:
            rate = self.dropout.p if self.training else 0.0
            return functional.scaled_dot_product_attention(query, key, value, visible, rate)
        # On the CPU scaled_dot_product_attention has no fused kernel with dropout, and is slower than this.
        scores = (query * workload.HEAD_WIDTH**-0.5) @ key.mT
        if visible is not None:
            scores = scores.masked_fill(~visible, -torch.inf)
        return self.dropout(scores.softmax(-1)) @ value

    def forward(self, x: Tensor, visible: Tensor | None) -> Tensor:
        rows, length, width = x.shape
        query, key, value = self.qkv(x).view(rows, length, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        context = self.attend(query, key, value, visible)
        x = self.attention_norm(
            x + self.dropout(self.mix(context.transpose(1, 2).reshape(rows, length, width)))
        )
        return self.output_norm(x + self.dropout(self.contract(functional.gelu(self.expand(x)))))


class Bert(nn.Module):
    def __init__(self, size: workload.Size, vocabulary: int, fused_attention: bool = False) -> None:
        super().__init__()
        self.words = nn.Embedding(vocabulary, size.width)
        self.positions = nn.Embedding(workload.POSITIONS, size.width)
        self.types = nn.Embedding(2, size.width)
        self.input_norm = nn.LayerNorm(size.width, eps=workload.NORM_EPSILON)
        self.dropout = nn.Dropout(workload.DROPOUT)
        self.blocks = nn.ModuleList(Block(size, fused_attention) for _ in range(size.layers))
        self.transform = nn.Linear(size.width, size.width)
        self.transform_norm = nn.LayerNorm(size.width, eps=workload.NORM_EPSILON)
        self.word_bias = nn.Parameter(torch.zeros(vocabulary))
        self.pooler = nn.Linear(size.width, size.width)
        self.sentence_head = nn.Linear(size.width, 2)
        deviation = workload.INITIAL_DEVIATION
        for module in self.modules():
            if isinstance(module, nn.Linear | nn.Embedding):
                nn.init.trunc_normal_(module.weight, std=deviation, a=-2 * deviation, b=2 * deviation)
            if isinstance(module, nn.Linear):
                nn.init.zeros_(module.bias)

    def logits(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Scores of the masked words, [masked, vocabulary], and of the sentence order, [rows, 2]."""
        x = (
            self.words(batch.tokens)
            + self.positions.weight[: batch.tokens.shape[1]]
            + self.types(batch.types)
        )
        x = self.dropout(self.input_norm(x))
        for block in self.blocks:
            x = block(x, batch.visible)
        masked = self.transform_norm(functional.gelu(self.transform(x.flatten(0, 1)[batch.masked])))
        words = functional.linear(masked, self.words.weight, self.word_bias)
        return words, self.sentence_head(torch.tanh(self.pooler(x[:, 0])))

    def forward(self, batch: Batch) -> Tensor:
        words, sentences = self.logits(batch)
        return functional.cross_entropy(words, batch.words) + functional.cross_entropy(
            sentences, batch.is_random
        )


def adamw(model: nn.Module, rate: float) -> torch.optim.AdamW:
    """Biases and norms, the parameters of one axis, do not decay."""
    groups = [
        {"params": [p for p in model.parameters() if p.ndim > 1], "weight_decay": workload.WEIGHT_DECAY},
        {"params": [p for p in model.parameters() if p.ndim == 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, lr=rate, eps=workload.ADAM_EPSILON, fused=True)


def update(loss: Tensor, optimizers: list[torch.optim.Optimizer]) -> Tensor:
    """Gives the loss, and does not wait for a GPU."""
    loss.backward()
    parameters = [p for optimizer in optimizers for group in optimizer.param_groups for p in group["params"]]
    nn.utils.clip_grad_norm_(parameters, workload.MAX_GRADIENT_NORM, foreach=True)
    for optimizer in optimizers:
        optimizer.step()
        optimizer.zero_grad()
    return loss.detach()


def train_step(loss_of: Callable[[Batch], Tensor], optimizer: torch.optim.Optimizer, batch: Batch) -> float:
    return update(loss_of(batch), [optimizer]).item()
