"""A Python contender of compare.py. It prints its version, then trains one step for each line it reads."""

import argparse
import sys
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

import workload

Arrays = dict[str, NDArray[np.int64]]
Step = Callable[[], float]


def random_batch(rows: int, length: int) -> Arrays:
    """Full rows of random words. `masked` points into the flattened tokens."""
    rng = np.random.default_rng(0)
    count = workload.MASKED_PER_128 * length // 128
    places = np.sort([rng.choice(np.arange(1, length), count, replace=False) for _ in range(rows)])
    return {
        "tokens": rng.integers(workload.VOCABULARY, size=(rows, length)),
        "types": np.tile(np.arange(length) * 2 // length, (rows, 1)),
        "masked": (places + np.arange(rows)[:, None] * length).ravel(),
        "words": rng.integers(workload.VOCABULARY, size=rows * count),
        "is_random": np.arange(rows) % 2,
    }


# Each imports its own library only, or the other's would count in its peak memory.
def torch_step(size: workload.Size, arrays: Arrays, compiled: bool, bf16: bool) -> tuple[str, Step]:
    import torch

    import torch_bert

    model = torch_bert.Bert(size, workload.VOCABULARY)
    optimizer = torch_bert.adamw(model, workload.LEARNING_RATE)
    batch = torch_bert.Batch(visible=None, **{name: torch.tensor(array) for name, array in arrays.items()})
    loss_of = torch.autocast("cpu", torch.bfloat16, bf16)(torch.compile(model) if compiled else model)
    return f"PyTorch {torch.__version__}", lambda: torch_bert.train_step(loss_of, optimizer, batch)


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
    args = parser.parse_args()
    size, arrays = workload.SIZES[args.size], random_batch(args.rows, args.length)
    if args.peer == "lightning":
        import lightning_bert

        return lightning_bert.serve(size, arrays)
    if args.peer == "floor":
        import floor

        return floor.serve(size.operations(args.rows, args.length), args.precision)
    if args.peer == "jax":
        version, step = jax_step(size, arrays)
    else:
        version, step = torch_step(size, arrays, args.peer == "torch-compiled", args.precision != "32")
    print(version, flush=True)
    for _ in sys.stdin:
        print(step(), flush=True)


if __name__ == "__main__":
    main()
