"""Runs a training command, and prints its memory and open files for each tenth of its steps.

python bench/soak.py build/levin pretrain --input corpus --steps 5000 --checkpoint-every 100 --output run
"""

import contextlib
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import tables


def sample(process: Path) -> tuple[float, int]:
    """Mapped files are left out: the system takes their pages back when it needs them."""
    kibibytes = int((process / "status").read_text().partition("RssAnon:")[2].split()[0])
    return kibibytes / 1024, len(list((process / "fd").iterdir()))


def main() -> None:
    tenths: dict[int, list[tuple[float, int]]] = defaultdict(list)
    with subprocess.Popen(sys.argv[1:] or sys.exit(__doc__), stderr=subprocess.PIPE, text=True) as command:
        assert command.stderr
        for line in command.stderr:
            if not (progress := re.match(r"step (\d+)/(\d+)", line)):
                print(line, end="", file=sys.stderr)
                continue
            step, total = map(int, progress.groups())
            with contextlib.suppress(OSError, IndexError):  # it has just ended
                tenths[((step - 1) * 10 // total + 1) * total // 10].append(
                    sample(Path(f"/proc/{command.pid}"))
                )
    rows = [["up to step", "MiB", "open files"]]
    for last, samples in tenths.items():
        memory, files = zip(*samples, strict=True)
        rows.append([str(last), f"{min(memory):.1f}-{max(memory):.1f}", f"{min(files)}-{max(files)}"])
    tables.print_rows(rows)
    sys.exit(command.returncode)


if __name__ == "__main__":
    main()
