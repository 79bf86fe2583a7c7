"""Both recipes of `levin pretrain` in JAX, in mixed precision and on packed rows, as peers for xla_counts.py.

Products take and give bf16. Weights, the residual stream, norms and softmaxes have 32 bits. Q, K and V share
a product, the word head reads masked positions only, and attention without dropout is cuDNN's.
"""

import math
from dataclasses import dataclass
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp
from jax import Array
from jax._src.cudnn import fused_attention_stablehlo as cudnn

import jax_bert
import workload
from jax_bert import BETA1, BETA2, Batch, State, Tree, cross_entropy, dropout, gelu, norm

MOMENTUM = 0.95


@dataclass(frozen=True)
class Step:
    modern: bool
    size: workload.Size
    rows: int
    length: int

    @property
    def targets(self) -> int:
        return self.rows * round(self.length * (0.3 if self.modern else workload.MASKED_SHARE))


def narrow(x: Array) -> Array:
    return x.astype(jnp.bfloat16)


def wide(x: Array) -> Array:
    return x.astype(jnp.float32)


def linear(layer: Tree, x: Array) -> Array:
    product = narrow(x) @ narrow(layer["weight"])
    return product + narrow(layer["bias"]) if "bias" in layer else product


def word_loss(weights: Tree, states: Array, batch: Batch) -> Array:
    hidden = plain_norm(weights["transform_norm"], wide(gelu(linear(weights["transform"], states))))
    logits = linear({"weight": weights["words"].T, "bias": weights["word_bias"]}, hidden)
    return cross_entropy(wide(logits), batch["words"])


def plain_norm(layer: Tree, x: Array) -> Array:
    return norm({"bias": 0} | layer, x)


def split_heads(qkv: Array, rows: int) -> list[Array]:
    """Three of [rows, length, heads, head width]."""
    return [x.reshape(rows, len(x) // rows, -1, workload.HEAD_WIDTH) for x in jnp.split(qkv, 3, axis=1)]


def classic_loss(weights: Tree, batch: Batch, visible: Array, key: Array) -> Array:
    keys = iter(jax.random.split(key, 1 + 3 * len(weights["blocks"])))

    def dropped(x: Array) -> Array:
        return dropout(x, next(keys), workload.DROPOUT)

    x = weights["words"][batch["tokens"]] + weights["positions"][batch["positions"]]
    x = x + weights["types"][batch["types"]]
    x = dropped(norm(weights["input_norm"], x.reshape(-1, x.shape[-1])))
    for layer in weights["blocks"]:
        query, keyed, value = split_heads(linear(layer["qkv"], x), len(visible))
        scores = wide(jnp.einsum("rqhd,rkhd->rhqk", query, keyed)) / math.sqrt(workload.HEAD_WIDTH)
        shares = dropped(narrow(jax.nn.softmax(jnp.where(visible, scores, -jnp.inf))))
        mixed = jnp.einsum("rhqk,rkhd->rqhd", shares, value).reshape(x.shape)
        x = norm(layer["attention_norm"], x + dropped(linear(layer["mix"], mixed)))
        x = norm(
            layer["output_norm"], x + dropped(linear(layer["contract"], gelu(linear(layer["expand"], x))))
        )
    sentences = linear(weights["sentence_head"], jnp.tanh(linear(weights["pooler"], x[batch["first"]])))
    return word_loss(weights, x[batch["masked"]], batch) + cross_entropy(wide(sentences), batch["is_random"])


def rotated(x: Array, positions: Array, base: float) -> Array:
    half = x.shape[-1] // 2
    angles = positions[:, :, None, None] * base ** -(jnp.arange(half) / half)
    cos, sin = jnp.cos(angles), jnp.sin(angles)
    first, second = jnp.split(x, 2, axis=-1)
    return narrow(jnp.concatenate([first * cos - second * sin, second * cos + first * sin], axis=-1))


def modern_loss(weights: Tree, batch: Batch, visible: Array, _key: Array) -> Array:
    places = jnp.arange(visible.shape[-1])
    near = visible & (abs(places[:, None] - places) <= workload.MODERN_WINDOW)
    x = plain_norm(weights["input_norm"], weights["words"][batch["tokens"].ravel()])
    for index, layer in enumerate(weights["blocks"]):
        mask, base = (visible, 10_000) if index % 2 else (near, 100)
        normed = plain_norm(layer["attention_norm"], x) if index > 0 else x
        query, key, value = split_heads(linear(layer["qkv"], normed), len(visible))
        query, key = (rotated(part, batch["positions"], base) for part in (query, key))
        mixed = cudnn.dot_product_attention(query, key, value, mask=mask, scale=workload.HEAD_WIDTH**-0.5)
        x = x + linear(layer["mix"], mixed.reshape(x.shape))
        inner, gate = jnp.split(linear(layer["expand"], plain_norm(layer["output_norm"], x)), 2, axis=1)
        x = x + linear(layer["contract"], gelu(inner) * gate)
    return word_loss(weights, plain_norm(weights["final_norm"], x[batch["masked"]]), batch)


def initial_weights(step: Step) -> Tree:
    weights, width = jax_bert.initial_state(step.size).weights, step.size.width
    if not step.modern:
        return weights | {"positions": jnp.zeros((max(step.length, workload.POSITIONS), width))}
    inner = step.size.modern_inner_width
    gain, square = {"weight": jnp.ones(width)}, {"weight": jnp.zeros((width, width))}
    block = {"qkv": {"weight": jnp.zeros((width, 3 * width))}, "mix": square}
    block |= {"expand": {"weight": jnp.zeros((width, 2 * inner))}, "attention_norm": gain}
    block |= {"contract": {"weight": jnp.zeros((inner, width))}, "output_norm": gain}
    norms = dict.fromkeys(["input_norm", "final_norm", "transform_norm"], gain)
    kept = {name: weights[name] for name in ("words", "word_bias")}
    return kept | norms | {"transform": square, "blocks": [block] * step.size.layers}


def orthogonalized(matrix: Array) -> Array:
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalized(matrix.T).T
    x = narrow(matrix / jnp.maximum(jnp.linalg.norm(matrix), 1e-7))
    for _ in range(5):
        gram = x @ x.T
        x = 3.4445 * x + (-4.775 * gram + 2.0315 * (gram @ gram)) @ x
    return wide(x)


def takes_muon(step: Step, path: Any, weight: Array) -> bool:
    return step.modern and weight.ndim == 2 and path[0].key != "words"


def train_step(step: Step, state: State, batch: Batch, rate: Array) -> tuple[State, Array]:
    count = state.done + 1
    visible = batch["segments"][:, None, :, None] == batch["segments"][:, None, None, :]
    loss, gradients = jax.value_and_grad(modern_loss if step.modern else classic_loss)(
        state.weights, batch, visible, jax.random.fold_in(jax.random.key(0), count)
    )
    clip = jnp.minimum(1, 1 / jnp.sqrt(sum(jnp.sum(jnp.square(g)) for g in jax.tree.leaves(gradients))))

    def update(path: Any, weight: Array, gradient: Array, mean: Array, square: Array) -> tuple[Array, ...]:
        gradient = clip * gradient
        if takes_muon(step, path, weight):
            mean = MOMENTUM * mean + (1 - MOMENTUM) * gradient
            direction = orthogonalized(MOMENTUM * mean + (1 - MOMENTUM) * gradient)
            direction = 0.2 * math.sqrt(max(weight.shape)) * direction
        else:
            mean = BETA1 * mean + (1 - BETA1) * gradient
            square = BETA2 * square + (1 - BETA2) * gradient**2
            deviation = jnp.sqrt(square / (1 - BETA2**count)) + workload.ADAM_EPSILON
            direction = mean / (1 - BETA1**count) / deviation
        decay = workload.WEIGHT_DECAY if weight.ndim > 1 else 0
        return weight - rate * (direction + decay * weight), mean, square

    updated = jax.tree.map_with_path(update, state.weights, gradients, state.mean, state.square)
    weights, mean, square = jax.tree.transpose(jax.tree.structure(gradients), None, updated)
    return State(weights, mean, square, count), loss


def initial_state(step: Step) -> State:
    weights = initial_weights(step)
    square = jax.tree.map_with_path(lambda path, w: w[:0] if takes_muon(step, path, w) else w, weights)
    return State(weights, weights, square, jnp.zeros((), jnp.int32))


def stablehlo(step: Step) -> str:
    """The step for an H100. Only shapes are made."""
    shapes: dict[str, tuple[int, ...]] = {}
    shapes |= dict.fromkeys(["tokens", "types", "positions", "segments"], (step.rows, step.length))
    shapes |= dict.fromkeys(["masked", "words"], (step.targets,))
    shapes |= dict.fromkeys(["first", "is_random"], (step.rows,))
    batch = {name: jax.ShapeDtypeStruct(shape, jnp.int32) for name, shape in shapes.items()}
    state = jax.eval_shape(lambda: initial_state(step))
    # JAX would ask the GPU for these.
    with mock.patch.multiple(
        cudnn, check_cudnn_version=lambda: 91900, check_compute_capability=lambda _: True
    ):
        traced = jax.jit(train_step, static_argnums=0, donate_argnums=1).trace(step, state, batch, 1e-4)
        return str(traced.lower(lowering_platforms=("cuda",)).as_text())
