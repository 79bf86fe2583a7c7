"""Progress on Python's standard error, which in a notebook is the cell."""

import sys
import time

CLEAR_LINE = "\r\x1b[K"
NOTEBOOK_WIDTH = 100


def in_notebook() -> bool:
    return type(sys.stderr).__module__.startswith("ipykernel")


def is_watched() -> bool:
    return in_notebook() or (sys.stderr is not None and sys.stderr.isatty())


def show(text: str) -> None:
    if in_notebook():  # It returns the carriage, but does not erase.
        text = text.replace(CLEAR_LINE, "\r" + " " * NOTEBOOK_WIDTH + "\r")
    if sys.stderr is not None:
        print(text, end="", file=sys.stderr, flush=True)


class Counter:
    """A line that counts what is done, once the work has taken a second. It leaves nothing behind."""

    def __init__(self) -> None:
        self._due = time.monotonic() + 1
        self._is_shown = False

    def __enter__(self) -> "Counter":
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_shown:
            show(CLEAR_LINE)

    def update(self, what: str, done: int, total: int = 0) -> None:
        if time.monotonic() >= self._due and is_watched():
            self._due, self._is_shown = time.monotonic() + 0.25, True
            show(f"{CLEAR_LINE}{what}: {done:,}" + (f" of {total:,}" if total else ""))
