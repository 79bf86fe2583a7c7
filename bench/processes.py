"""Jobs whose processes run side by side, but of which one can have the machine to itself for a timing."""

import contextlib
import os
import signal
import subprocess
import threading
from collections.abc import Iterator
from typing import Any


class Processes:
    def __init__(self) -> None:
        self.turn = threading.RLock()  # Held during a timing, in which no other job may start a process.
        self.starting = threading.Lock()
        self.started: list[tuple[str, subprocess.Popen[bytes]]] = []
        self.has_ended = False

    def start(self, job: str, command: list[str], **options: Any) -> subprocess.Popen[bytes]:
        with self.turn, self.starting:
            if self.has_ended:
                raise TimeoutError
            # In a group of its own, so that a signal also reaches the compilers that it starts.
            process = subprocess.Popen(command, start_new_session=True, **options)
            self.started.append((job, process))
            return process

    def send(self, number: signal.Signals, spared_job: str = "") -> None:
        for job, process in self.started:
            if job != spared_job and process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, number)

    @contextlib.contextmanager
    def alone(self, job: str = "") -> Iterator[None]:
        """Stops all processes meanwhile, but for those of `job`."""
        with self.turn:
            self.send(signal.SIGSTOP, job)
            try:
                yield
            finally:
                self.send(signal.SIGCONT, job)

    def end(self) -> None:
        with self.starting:
            self.has_ended = True
            self.send(signal.SIGKILL)
