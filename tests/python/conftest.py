"""The wheel that `make wheel` has built, installed for these tests alone (`make test-wheel`)."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TINY = ROOT / "tests/fixtures/bert"
WHEEL = max((ROOT / "build/packages").glob("levin_ml-*-abi3-*.whl"), key=os.path.getmtime)
SITE = tempfile.TemporaryDirectory()

subprocess.run(
    [
        sys.executable,
        "-m",
        "pip",
        "install",
        "-q",
        "--root-user-action=ignore",
        "--no-deps",
        "--target",
        SITE.name,
        WHEEL,
    ],
    check=True,
)
sys.path.insert(0, SITE.name)
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell ignores it for a job in the background.
os.environ |= {"PYTHONPATH": SITE.name, "LEVIN_ACCELERATOR": "cpu", "TOKENIZERS_PARALLELISM": "false"}


@pytest.fixture(scope="session")
def wheel():
    return WHEEL


@pytest.fixture(scope="session")
def tiny():
    """A pretrained model whose words are letters."""
    return TINY


@pytest.fixture(scope="session")
def letters():
    return ROOT / "tests/fixtures/letters.csv"


@pytest.fixture(scope="session")
def program():
    return f"{SITE.name}/bin/levin"


@pytest.fixture(scope="session")
def command(program):
    """The standard output of the wheel's own `levin`."""

    def run(*arguments, input=""):
        done = subprocess.run([program, *map(str, arguments)], input=input, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def classifier(command, tiny, letters, tmp_path_factory):
    folder = tmp_path_factory.mktemp("classifier")
    command("finetune", "--model", tiny, "--train", letters, "--output", folder, "--steps", 20)
    return folder


@pytest.fixture
def scratch(tmp_path_factory, monkeypatch):
    """The temporary folder of the processes that a test starts."""
    folder = tmp_path_factory.mktemp("scratch")
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def weights(folder):
    return (folder / "model/model.safetensors").read_bytes()
