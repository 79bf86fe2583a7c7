"""The model sizes and the recipe that Levin and every peer share."""

from dataclasses import dataclass

POSITIONS = 512
HEAD_WIDTH = 64
NORM_EPSILON = 1e-12
INITIAL_DEVIATION = 0.02
DROPOUT = 0.1
MASKED_SHARE = 0.15
WEIGHT_DECAY = 0.01
ADAM_EPSILON = 1e-6
MAX_GRADIENT_NORM = 1.0
MODERN_WINDOW = 3

# A benchmark step. bench/workload.hpp has the same figures.
VOCABULARY = 30522
MASKED_PER_128 = 20
MODERN_MASKED_PER_128 = 38
LEARNING_RATE = 1e-4

TUNED_PEERS = ["torch", "torch-compiled", "jax"]
PEERS = [*TUNED_PEERS, "lightning", "floor"]
BF16_PEERS = ["torch", "torch-compiled", "floor"]

# Keeps glibc from handing a step's memory back to the kernel, which costs PyTorch up to half its time.
TUNED_ALLOCATOR = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": "17179869184",
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}


@dataclass(frozen=True)
class Size:
    layers: int
    width: int
    batch: int  # sequences in a benchmark step

    @property
    def heads(self) -> int:
        return self.width // HEAD_WIDTH

    @property
    def modern_inner_width(self) -> int:
        """Of the gated feed-forward part, as `Config::modern_of_size` has it."""
        return (8 * self.width + (POSITIONS + self.width) // self.layers) // 3 // HEAD_WIDTH * HEAD_WIDTH

    def operations(self, rows: int, length: int) -> int:
        """Of a step's dense products, with the word head on masked positions only."""
        layer = 12 * self.width**2 + 2 * length * self.width
        head = self.width * (self.width + VOCABULARY)
        return 6 * rows * (length * self.layers * layer + MASKED_PER_128 * length // 128 * head)


SIZES = {
    "tiny": Size(layers=2, width=128, batch=32),
    "small": Size(layers=4, width=512, batch=16),
    "base": Size(layers=12, width=768, batch=8),
}
