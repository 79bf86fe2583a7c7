"""The modern recipe of `levin pretrain` in PyTorch, tuned for the CPU.

It is compiled, computes in bf16 where the processor does, has fused attention and AdamW, and takes only
masked positions through the last feed-forward part and the head. Parameters have transformers' names.
"""

import time
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim import _muon

BF16 = torch.cpu._is_avx512_bf16_supported()
DECAY_SHARE = 0.6
HEAD_NORM_FACTOR = 4


@dataclass(frozen=True)
class Recipe:
    steps: int
    batch: int
    length: int
    rate: float
    warmup: float
    weight_decay: float
    clip_norm: float
    mask_rate: float


class Network(nn.Module):
    """Computes with the parameters of transformers' model, which can then score them, or of one like it."""

    def __init__(self, model: Any, length: int, bf16: bool = BF16) -> None:
        super().__init__()
        self.bf16 = bf16
        self.whole, config = model, model.config
        self.heads = config.num_attention_heads
        places, half = torch.arange(length), config.hidden_size // self.heads // 2
        near = (places[:, None] - places).abs() <= config.local_attention // 2
        self.masks, self.turns = [], []
        for kind in config.layer_types:
            angles = places[:, None] * config.rope_parameters[kind]["rope_theta"] ** -(
                torch.arange(half) / half
            )
            self.turns.append((angles.cos()[:, None], angles.sin()[:, None]))
            self.masks.append(near if kind == "sliding_attention" else None)

    def attend(self, index: int, qkv: Tensor) -> Tensor:
        query, key, value = qkv.unflatten(-1, (3, self.heads, -1)).unbind(2)
        cos, sin = self.turns[index]

        def turned(x: Tensor) -> Tensor:
            first, second = x.chunk(2, -1)
            return torch.cat([first * cos - second * sin, second * cos + first * sin], -1).to(x.dtype)

        query, key, value = (x.transpose(1, 2) for x in (turned(query), turned(key), value))
        mixed = functional.scaled_dot_product_attention(query, key, value, self.masks[index])
        return mixed.transpose(1, 2).flatten(2)

    def forward(self, tokens: Tensor, masked: Tensor, words: Tensor) -> Tensor:
        """`masked` points into the flattened tokens."""
        encoder = self.whole.model
        with torch.autocast(tokens.device.type, torch.bfloat16, enabled=self.bf16):
            x = encoder.embeddings.norm(encoder.embeddings.tok_embeddings(tokens))
            for index, layer in enumerate(encoder.layers):
                mixed = self.attend(index, layer.attn.Wqkv(layer.attn_norm(x)))
                if index == len(encoder.layers) - 1:
                    x, mixed = x.flatten(0, 1)[masked], mixed.flatten(0, 1)[masked]
                x = x + layer.attn.Wo(mixed)
                x = x + layer.mlp(layer.mlp_norm(x))
            return functional.cross_entropy(self.whole.decoder(self.whole.head(encoder.final_norm(x))), words)


def newton_schulz(
    grad: Tensor, ns_coefficients: tuple[float, float, float], ns_steps: int, eps: float
) -> Tensor:
    """In 32 bits. PyTorch's own is in bf16, and takes most of a step where the processor lacks that."""
    if grad.shape[0] > grad.shape[1]:
        return newton_schulz(grad.T, ns_coefficients, ns_steps, eps).T
    linear, cubic, quintic = ns_coefficients
    x = grad / (grad.norm() + eps)
    for _ in range(ns_steps):
        square = x @ x.T
        x = x.addmm(square.addmm(square, square, beta=cubic, alpha=quintic), x, beta=linear)
    return x


def optimizers_for(model: nn.Module, recipe: Recipe) -> list[torch.optim.Optimizer]:
    if not BF16 and next(model.parameters()).is_cpu:
        vars(_muon)["_zeropower_via_newtonschulz"] = newton_schulz
    hidden, others = [], []
    for name, parameter in model.named_parameters():
        if parameter.ndim == 2 and "embeddings" not in name:
            hidden.append(parameter)
            continue
        rate = recipe.rate * (HEAD_NORM_FACTOR if name.startswith("head.norm") else 1)
        others.append(
            {"params": [parameter], "lr": rate, "weight_decay": recipe.weight_decay * (parameter.ndim == 2)}
        )
    return [
        torch.optim.Muon(hidden, recipe.rate, recipe.weight_decay, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, betas=(0.9, 0.98), fused=True),
    ]


def schedule_for(optimizer: torch.optim.Optimizer, recipe: Recipe) -> torch.optim.lr_scheduler.LRScheduler:
    import transformers  # A GPU's machine may lack it, and needs no schedule.

    warmup = round(recipe.warmup * recipe.steps)
    decay = round(DECAY_SHARE * (recipe.steps - warmup))
    return transformers.get_wsd_schedule(optimizer, warmup, decay, recipe.steps, decay_type="linear")


def train(model: Any, text: Tensor, recipe: Recipe, compiled: bool) -> float:
    """Trains on random windows of the ids in `text`. Gives the seconds, less those of compiling."""
    config, room = model.config, recipe.length - 2
    ends = [torch.full((recipe.batch, 1), token) for token in (config.cls_token_id, config.sep_token_id)]
    rows = torch.arange(recipe.batch)[:, None] * recipe.length

    def batch() -> tuple[Tensor, Tensor, Tensor]:
        windows = text[torch.randint(len(text) - room, (recipe.batch, 1)) + torch.arange(room)]
        tokens = torch.cat([ends[0], windows, ends[1]], 1)
        places = torch.rand(recipe.batch, room).topk(round(recipe.mask_rate * room)).indices
        masked = (rows + 1 + places).flatten()
        words = tokens.flatten()[masked]
        tokens.view(-1)[masked] = config.mask_token_id
        return tokens, masked, words

    network = Network(model.train(), recipe.length)
    loss_of = torch.compile(network) if compiled else network
    loss_of(*batch()).backward()
    optimizers = optimizers_for(model, recipe)
    schedules = [schedule_for(optimizer, recipe) for optimizer in optimizers]
    started = time.perf_counter()
    for _ in range(recipe.steps):
        model.zero_grad()
        loss_of(*batch()).backward()
        nn.utils.clip_grad_norm_(model.parameters(), recipe.clip_norm, foreach=True)
        for optimizer, schedule in zip(optimizers, schedules, strict=True):
            optimizer.step()
            schedule.step()
    return time.perf_counter() - started
