"""The Dockerfile's image (`make test-container`)."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import tarfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest

from containers import ROOT, Builder, Container, Image, output_of

KEY = {"LEVIN_API_KEY": "secret"}
OWNER = 1234
Start = Callable[..., Container]


@pytest.fixture(scope="module")
def builder(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Builder]:
    folder = tmp_path_factory.mktemp("builder")
    yield Builder(folder)
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def image(builder: Builder) -> Image:
    builder.add_debian("debian:12-slim", "bookworm")
    if not (tarball := os.environ["LEVIN_TARBALL"]):
        return builder.build()
    stage = builder.folder / "stage"
    with tarfile.open(tarball) as packed:
        packed.extractall(stage / "opt", filter="tar")
    next(stage.glob("opt/*")).rename(stage / "opt/levin")
    return builder.build(f"--build-context=build={stage}")


@pytest.fixture(scope="module")
def trained(image: Image, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A run on a private table, so that its report is private and its model is not."""
    folder = tmp_path_factory.mktemp("trained")
    table = shutil.copy(ROOT / "tests/fixtures/letters.csv", folder)
    Path(table).chmod(0o600)
    flags = [f"--model={ROOT}/tests/fixtures/bert", f"--train={table}", f"--output={folder}/run"]
    subprocess.run([image.root / "opt/levin/bin/levin", "finetune", *flags], check=True, umask=0o022)
    output_of("chown", "-R", f"{OWNER}:{OWNER}", folder / "run")
    return folder / "run"


@pytest.fixture
def start(image: Image, trained: Path) -> Iterator[Start]:
    """Starts a container, which by default has a key and the run."""
    started = []

    def start(*arguments: str, **options: Any) -> Container:
        defaults: dict[str, Any] = {"mounts": {"/model": trained}, "environment": KEY}
        started.append(Container(image, *arguments, **(defaults | options)))
        return started[-1]

    yield start
    for container in started:
        if container.process.poll() is None:
            os.kill(container.first_process(), signal.SIGKILL)
            container.wait()


def ask(container: Container, *headers: str, port: int = 8080) -> tuple[int, Any]:
    # A server that listened on 127.0.0.1 alone would not answer at this address.
    curl = ["curl", "-sS", "--noproxy", "*", "-w", "\n%{http_code}", f"127.0.0.2:{port}/predict"]
    curl += ["-d", '{"inputs": "a b c"}', *(f"-H{header}" for header in headers)]
    body, _, status = output_of(*container.in_its_network(*curl)).rpartition("\n")
    return int(status), json.loads(body)


def stop(container: Container) -> int:
    os.kill(container.first_process(), signal.SIGTERM)
    return container.wait()[0]


def refusal(container: Container) -> str:
    status, printed = container.wait()
    assert status == 2, printed
    return printed


def test_it_serves_a_run_without_rights_and_stops_cleanly(start: Start, trained: Path) -> None:
    assert (trained / "report.html").stat().st_mode & 0o077 == 0
    container = start()
    assert "warning" not in container.read_until("listening on http://0.0.0.0:8080")
    assert container.is_healthy()
    status, answer = ask(container, "Authorization: Bearer secret")
    assert (status, answer[0]["label"]) == (200, "early")
    first = Path(f"/proc/{container.first_process()}/status").read_text()
    assert "Uid:\t65532\t65532\t65532\t65532\n" in first
    assert "CapPrm:\t0000000000000000\n" in first
    assert "Read-only" in container.run("touch", "/tmp/a").stderr
    assert stop(container) == 0


def test_no_one_gets_an_answer_without_the_key(start: Start) -> None:
    container = start()
    container.read_until("listening")
    assert ask(container)[0] == 401
    assert ask(container, "Host: other.example", "Origin: http://other.example")[0] == 401


def test_it_starts_without_a_key_only_when_told_to(start: Start) -> None:
    assert "Set LEVIN_API_KEY" in refusal(start(environment={}))
    assert "must hold the API key" in refusal(start(environment={"LEVIN_API_KEY": ""}))
    container = start(environment={"LEVIN_NO_API_KEY": "1"})
    assert "anyone who can reach" in container.read_until("listening")
    assert ask(container)[0] == 200


def test_the_key_may_be_a_file_and_the_model_elsewhere(start: Start, trained: Path, tmp_path: Path) -> None:
    (tmp_path / "key").write_text("other\n")
    output_of("chmod", "-R", "a+rX", tmp_path)
    mounts = {"/mnt": trained / "model", "/run/secrets": tmp_path}
    container = start("--model=/mnt", "--api-key-file", "/run/secrets/key", mounts=mounts, environment={})
    container.read_until("listening")
    assert ask(container, "Authorization: Bearer other")[0] == 200


def test_the_health_check_follows_the_port_and_fails_when_nothing_answers(start: Start) -> None:
    assert "set the variable PORT" in refusal(start("--port", "9000"))
    container = start(environment=KEY | {"PORT": "9000"})
    container.read_until("listening")
    assert container.is_healthy()
    assert ask(container, "Authorization: Bearer secret", port=9000)[0] == 200
    container.variables.append("PORT=8080")
    assert not container.is_healthy()


@pytest.mark.parametrize(
    "private", ["", "/model", "/model/model.safetensors", "/model/tokenizer_config.json"]
)
def test_a_private_model_is_served_as_its_owner(
    start: Start, trained: Path, tmp_path: Path, private: str
) -> None:
    output_of("cp", "-a", trained, tmp_path)
    output_of("chmod", "go=", f"{tmp_path}/run{private}")
    mounts = {"/model": tmp_path / "run"}
    message = refusal(start(mounts=mounts))
    assert f"may not read /model{private}. Start it as the owner, with --user {OWNER}:{OWNER}\n" in message
    container = start(mounts=mounts, user=message.split()[-1])
    container.read_until("listening")
    assert ask(container, "Authorization: Bearer secret")[0] == 200


def test_it_says_where_the_model_goes(start: Start) -> None:
    assert "Mount its folder at /model" in refusal(start(mounts={}))


def test_it_takes_a_thread_for_each_core_of_its_quota(start: Start) -> None:
    assert f", {len(os.sched_getaffinity(0))} thread" in start().read_until("listening")
    assert ", 1 thread)" in start(cpus=1).read_until("listening")


def test_any_user_can_keep_downloads(start: Start) -> None:
    container = start(user=f"{OWNER}:{OWNER}")
    container.read_until("listening")
    done = container.run("sh", "-c", 'mkdir "$HF_HOME/hub" && cat /etc/ssl/certs/ca-certificates.crt')
    assert "BEGIN CERTIFICATE" in done.stdout, done.stderr


def test_it_stops_before_it_serves(start: Start, tmp_path: Path) -> None:
    """It waits for its key, as it might for a download."""
    os.mkfifo(tmp_path / "key")
    output_of("chmod", "-R", "a+rX", tmp_path)
    container = start("--model=any/name", "--api-key-file=/mnt/key", mounts={"/mnt": tmp_path})
    deadline = time.monotonic() + 60
    while True:
        try:
            pipe = os.open(tmp_path / "key", os.O_WRONLY | os.O_NONBLOCK)
            break
        except OSError:
            assert time.monotonic() < deadline
            time.sleep(0.01)
    assert not container.is_healthy()
    assert stop(container) == 128 + signal.SIGTERM
    os.close(pipe)


def test_the_stage_that_compiles_gets_the_sources_and_no_data(builder: Builder, tmp_path: Path) -> None:
    (tmp_path / "Dockerfile").write_text("FROM scratch\nCOPY . .\n")
    sources = builder.build(f"--file={tmp_path}/Dockerfile").root
    assert not {".git", "build", "tests"} & {path.name for path in sources.iterdir()}
    step = next(
        line for line in (ROOT / "Dockerfile").read_text().splitlines() if line.startswith("RUN make")
    )
    output_of("make", "-C", sources, *shlex.split(step)[2:], "configure")
    assert (sources / "build/build.ninja").is_file()
