"""Replaces this process with the `levin` program. It also runs as a script, without the package."""

import os
import signal
import sys
from pathlib import Path

PROGRAM = Path(__file__).with_name("bin") / "levin"
OWN_FILES = "/proc/self/fd"


def main() -> None:
    os.execv(PROGRAM, ["levin", *sys.argv[1:]])


def end_with(parent: int) -> None:
    """Has a run stop with a checkpoint when Python dies, as a notebook's kernel does at a restart."""
    import ctypes

    pr_set_pdeathsig = 1
    # Of the signals that stop a run, this one never counts as the second, which would skip the checkpoint.
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    ctypes.CDLL(None).prctl(pr_set_pdeathsig, int(signal.SIGHUP), 0, 0, 0)
    if os.getppid() != parent:
        sys.exit(1)


if __name__ == "__main__":
    end_with(int(sys.argv.pop(1)))
    # Workers do not inherit this process's open files, so they need its number to find them.
    sys.argv = [word.replace(f"={OWN_FILES}/", f"=/proc/{os.getpid()}/fd/") for word in sys.argv]
    main()
