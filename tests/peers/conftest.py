"""Fixtures for the checks against the live Python libraries (`make test-peers`)."""

import contextlib
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from selenium import webdriver

from servers import Server

ROOT = Path(__file__).resolve().parents[2]

# Read when JAX or TensorFlow loads: neither may look for a TPU or ask a cloud's metadata server.
os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["TPU_SKIP_MDS_QUERY"] = "1"
os.environ["TOKENIZERS_PARALLELISM"] = "false"


class Program:
    """A built program. A call runs it with no shell, and asserts its exit status."""

    def __init__(self, path):
        if not path.is_file():
            pytest.fail(f"{path} is not built; `make test-peers` builds it")
        self.path = path

    def __call__(self, *arguments, input="", status=0, environment=None):
        # Bytes both ways: text mode would turn a carriage return into a line break.
        done = subprocess.run(
            [self.path, *map(str, arguments)],
            input=input.encode() if isinstance(input, str) else input,
            capture_output=True,
            env=os.environ | {"LEVIN_ACCELERATOR": "cpu"} | (environment or {}),
            check=False,
        )
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode(errors="replace")
        assert done.returncode == status, done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)


@pytest.fixture(scope="session")
def build_dir():
    return Path(os.environ.get("LEVIN_BUILD_DIR", ROOT / "build"))


@pytest.fixture(scope="session")
def built(build_dir):
    """Gives any program of the build: `built("examples/digits")("--epochs", 1)`."""
    return lambda path: Program(build_dir / path)


@pytest.fixture(scope="session")
def levin(built):
    """The command: `levin("tokenize", "--vocab", file, input="text").stdout`, or `levin.json("devices")`."""
    return built("levin")


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which the repository does not hold. CONTRIBUTING.md lists them."""
    folder = Path(os.environ.get("LEVIN_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no data sets in {folder}; LEVIN_TEST_DATA names another folder")
    return folder


@pytest.fixture(scope="module")
def browser():
    driver = shutil.which("chromedriver")
    if driver is None:
        pytest.skip("no chromedriver; `scripts/deps browser` installs it")
    options = webdriver.ChromeOptions()
    for flag in ("--headless", "--no-sandbox", "--disable-dev-shm-usage", "--disable-background-networking"):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        yield chrome


@pytest.fixture
def serve(levin):
    """Starts `levin serve` on a free port of loopback: `serve(model, "--threads", 1).post("/embed", ...)`."""
    with contextlib.ExitStack() as servers:
        yield lambda *arguments, **options: servers.enter_context(Server(levin.path, *arguments, **options))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI a skip is a failure, so that a missing library or data set cannot pass unseen."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
    return report
