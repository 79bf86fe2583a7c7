"""The floor: a step's dense products at the best rate that the machine shows at that moment."""

import ctypes
import ctypes.util
import sys
import time
from collections.abc import Callable

import torch

SIDE = 1536


def rate_of(multiply: Callable[[], object]) -> float:
    time.sleep(0.05)  # the other library's threads stop polling
    seconds = []
    for _ in range(3):
        started = time.perf_counter()
        multiply()
        seconds.append(time.perf_counter() - started)
    return 2 * SIDE**3 / min(seconds)


def onednn_sgemm(a: torch.Tensor, b: torch.Tensor, c: torch.Tensor) -> Callable[[], object]:
    sgemm = ctypes.CDLL(ctypes.util.find_library("dnnl")).dnnl_sgemm
    size, matrix, scalar = ctypes.c_int64, ctypes.c_void_p, ctypes.c_float
    letter = ctypes.c_char
    sgemm.argtypes = [
        letter,
        letter,
        size,
        size,
        size,
        scalar,
        matrix,
        size,
        matrix,
        size,
        scalar,
        matrix,
        size,
    ]
    arguments = (
        b"N",
        b"N",
        SIDE,
        SIDE,
        SIDE,
        1,
        a.data_ptr(),
        SIDE,
        b.data_ptr(),
        SIDE,
        0,
        c.data_ptr(),
        SIDE,
    )
    return lambda: sgemm(*arguments)


def products(precision: str) -> list[Callable[[], object]]:
    """The libraries' ways to multiply two large squares at a precision."""
    a, b, c = torch.rand(3, SIDE, SIDE)
    if precision == "32":
        return [onednn_sgemm(a, b, c), lambda: torch.mm(a, b, out=c)]
    if precision == "int8":
        a, b = (255 * a).to(torch.uint8), (127 * b).to(torch.int8)
        packed = torch.ops.onednn.qlinear_prepack(b, [SIDE, SIDE])
        scales, zeros = torch.ones(SIDE), torch.zeros(SIDE, dtype=torch.int64)
        linear = torch.ops.onednn.qlinear_pointwise
        return [lambda: linear(a, 1.0, 0, packed, scales, zeros, None, 1.0, 0, torch.float32, "none", [], "")]
    a, b, c = a.bfloat16(), b.bfloat16(), c.bfloat16()
    return [lambda: torch.mm(a, b, out=c), lambda: torch.mm(a, b.T, out=c)]


def serve(operations: int, precision: str) -> None:
    """For each line that it reads, prints a loss of zero and the floor in seconds."""
    ways = products(precision)
    print(f"{operations / 1e9:.1f} GFLOP at the best rate of oneDNN and PyTorch", flush=True)
    for _ in sys.stdin:
        print(0, operations / max(map(rate_of, ways)), flush=True)
