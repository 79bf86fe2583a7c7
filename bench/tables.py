"""How the benchmarks print their figures."""

import os
import re
import statistics
from pathlib import Path


def summary(values: list[float], digits: int) -> str:
    low, median, high = statistics.quantiles(values, n=4, method="inclusive")
    return f"{median:.{digits}f} ({low:.{digits}f}-{high:.{digits}f})"


def ratios(theirs: list[float], ours: list[float]) -> str:
    """Each is taken within one round."""
    return summary([their / our for their, our in zip(theirs, ours, strict=True)], 2)


def print_rows(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print()
    for row in rows:
        print("   ".join(map(str.ljust, row, widths)).rstrip(), flush=True)


def processor() -> str:
    """With its numbers, since a virtual machine gives several generations one name."""
    first = Path("/proc/cpuinfo").read_text().partition("\n\n")[0]
    fields = dict(re.findall(r"^(.+?)\t+: (.+)$", first, re.MULTILINE))
    if "model name" not in fields or "cpu family" not in fields:
        return os.uname().machine
    return f"{fields['model name']} (family {fields['cpu family']}, model {fields['model']})"
