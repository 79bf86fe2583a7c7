"""Runs a command of the `levin` program in a process of its own.

That is what lets `workers` start copies of it, and what gives all memory and devices back when a run ends.
"""

import codecs
import json
import os
import pty
import shutil
import signal
import subprocess
import sys
import tempfile
import termios
import tty
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fcntl import ioctl
from pathlib import Path
from struct import pack
from typing import cast

from levin import _program
from levin._messages import Error, error, reworded
from levin._progress import NOTEBOOK_WIDTH, in_notebook, is_watched, show
from levin._results import Result

ERROR_PREFIX = "levin: error: "
WRONG_CALL = 2


def _open_log() -> tuple[int, int]:
    """Its two ends. The program draws progress bars only on a terminal."""
    if not is_watched():
        return os.pipe()
    reader, writer = pty.openpty()
    tty.setraw(writer)
    width = NOTEBOOK_WIDTH if in_notebook() else shutil.get_terminal_size().columns
    ioctl(writer, termios.TIOCSWINSZ, pack("4H", 24, width, 0, 0))
    return reader, writer


class _Relay:
    """Shows the program's log as it comes, and keeps its error for an exception."""

    def __init__(self, descriptor: int, quiet: bool) -> None:
        self._descriptor = descriptor
        self._quiet = quiet
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self.error: str | None = None

    def _read(self) -> bytes:
        try:
            return os.read(self._descriptor, 1 << 20)
        except OSError:  # A terminal's end of file.
            return b""

    def run(self) -> None:
        while chunk := self._read():
            text = self._decoder.decode(chunk)
            if self.error is not None:
                self.error += text
                continue
            shown, found, rest = text.partition(ERROR_PREFIX)
            self.error = rest if found else None
            if not self._quiet:
                show(reworded(shown))


def _wait(process: "subprocess.Popen[bytes]", relay: _Relay) -> None:
    """Passes each Ctrl-C on, and raises it once the run has saved its checkpoint."""
    interrupt = None
    while process.returncode is None:
        try:
            relay.run()
            process.wait()
        except KeyboardInterrupt as raised:
            interrupt = raised
            process.send_signal(signal.SIGINT)
    if interrupt:
        raise interrupt from None


@contextmanager
def temporary_folder() -> Iterator[tuple[Path, int]]:
    """A folder and a descriptor. If Python dies, the folder goes once no other process has that open."""
    folder = tempfile.mkdtemp(prefix="levin-")
    reader, holder = os.pipe()
    try:
        # The remover is left an orphan, because joblib kills all descendants of a worker that it stops.
        subprocess.run(
            ["/bin/sh", "-c", 'exec 3<&0; { read -r line <&3; command -p rm -rf -- "$0"; } &', folder],
            stdin=reader,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            check=True,
        )
        yield Path(folder), holder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        os.close(reader)
        os.close(holder)


def run(command: str, flags: list[str], descriptors: Sequence[int], quiet: bool) -> Result:
    """The flags may name the open files with these descriptors."""
    launch = [sys.executable, "-I", "-S", _program.__file__, str(os.getpid()), command, "--json", *flags]
    reader, writer = os.pipe() if quiet else _open_log()
    with (
        os.fdopen(reader, "rb"),
        os.fdopen(writer, "wb") as log,
        tempfile.TemporaryFile() as output,
        temporary_folder() as (folder, folder_holder),
    ):
        # In a session of its own, or a terminal's Ctrl-C would reach it twice.
        process = subprocess.Popen(
            launch,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=log,
            start_new_session=True,
            pass_fds=[*descriptors, folder_holder],
            env=os.environ | {"TMPDIR": str(folder)},  # The program may keep the tokens of a table there.
        )
        log.close()
        relay = _Relay(reader, quiet)
        try:
            _wait(process, relay)
        finally:
            process.send_signal(signal.SIGHUP)  # If another exception ends the wait.
        if process.returncode == 0:
            output.seek(0)
            return cast(Result, json.loads(output.readlines()[-1]))
    if relay.error is not None:
        raise error(relay.error.strip(), process.returncode == WRONG_CALL)
    raise Error(f"{command} ended with status {process.returncode}; a call with the same `output` resumes it")
