"""A Python contender of compare.py. It prints its version, then trains for each line it reads."""

import argparse
import sys
from collections.abc import Callable
from typing import SupportsFloat

import numpy as np
from numpy.typing import NDArray

import workload

Arrays = dict[str, NDArray[np.int64]]
Step = Callable[[], SupportsFloat]  # Reading the loss waits for the step.


def random_batch(rows: int, length: int, masked_per_128: int = workload.MASKED_PER_128) -> Arrays:
    """Full rows of random words. `masked` points into the flattened tokens."""
    rng = np.random.default_rng(0)
    count = masked_per_128 * length // 128
    places = np.sort([rng.choice(np.arange(1, length), count, replace=False) for _ in range(rows)])
    return {
        "tokens": rng.integers(workload.VOCABULARY, size=(rows, length)),
        "types": np.tile(np.arange(length) * 2 // length, (rows, 1)),
        "masked": (places + np.arange(rows)[:, None] * length).ravel(),
        "words": rng.integers(workload.VOCABULARY, size=rows * count),
        "is_random": np.arange(rows) % 2,
    }


# Each imports its own library only, or the other's would count in its peak memory.
def torch_step(size: workload.Size, arrays: Arrays, args: argparse.Namespace) -> tuple[str, Step]:
    import torch

    import torch_bert

    bf16 = args.precision != "32"
    model: torch.nn.Module
    with torch.device(args.device):
        tensors = {name: torch.tensor(array) for name, array in arrays.items()}
        if args.recipe == "modern":
            import plain_modernbert
            import torch_modernbert

            model = torch_modernbert.Network(
                plain_modernbert.Model(size, workload.VOCABULARY), args.length, bf16
            )
            recipe = torch_modernbert.Recipe(0, 0, 0, workload.LEARNING_RATE, 0, workload.WEIGHT_DECAY, 0, 0)
            optimizers = torch_modernbert.optimizers_for(model.whole, recipe)
            inputs: list[object] = [tensors[name] for name in ("tokens", "masked", "words")]
        else:
            model = torch_bert.Bert(size, workload.VOCABULARY, args.fused_attention)
            optimizers = [torch_bert.adamw(model, workload.LEARNING_RATE)]
            inputs = [torch_bert.Batch(visible=None, **tensors)]
    compiled = torch.compile(model) if args.peer == "torch-compiled" else model
    loss_of = torch.autocast(args.device, torch.bfloat16, bf16)(compiled)
    return f"PyTorch {torch.__version__}", lambda: torch_bert.update(loss_of(*inputs), optimizers)


def jax_step(size: workload.Size, arrays: Arrays) -> tuple[str, Step]:
    import jax

    import jax_bert

    state = jax_bert.initial_state(size)
    batch = jax.device_put(arrays)

    def step() -> float:
        nonlocal state
        state, loss = jax.block_until_ready(jax_bert.train_step(state, batch))
        return float(loss)

    return f"JAX {jax.__version__}", step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=workload.PEERS)
    parser.add_argument("size", choices=workload.SIZES)
    parser.add_argument("rows", type=int)
    parser.add_argument("length", type=int)
    parser.add_argument("--precision", choices=["32", "bf16-mixed"], default="32")
    parser.add_argument("--steps", type=int, default=1, help="for each line (default: 1)")
    of_torch = parser.add_argument_group("PyTorch alone")
    of_torch.add_argument("--recipe", choices=["classic", "modern"], default="classic")
    of_torch.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    of_torch.add_argument("--fused-attention", action="store_true", help="for BERT, as suits a GPU")
    args = parser.parse_args()
    masked = workload.MODERN_MASKED_PER_128 if args.recipe == "modern" else workload.MASKED_PER_128
    size, arrays = workload.SIZES[args.size], random_batch(args.rows, args.length, masked)
    if args.peer == "lightning":
        import lightning_bert

        return lightning_bert.serve(size, arrays)
    if args.peer == "floor":
        import floor

        return floor.serve(size.operations(args.rows, args.length), args.precision)
    if args.peer == "jax":
        version, step = jax_step(size, arrays)
    else:
        version, step = torch_step(size, arrays, args)
    print(version, flush=True)
    for _ in sys.stdin:
        losses = [step() for _ in range(args.steps)]
        print(float(losses[-1]), flush=True)


if __name__ == "__main__":
    main()
