"""The archive of `make gpu-archive`, rehearsed on XLA's CPU plugin in a bare root."""

import json
import os
import subprocess
import sys
import sysconfig
import tarfile
from pathlib import Path

import pytest

import gpu

ROOT = Path(__file__).parents[2]
SMALL = ["--accelerator=xla-cpu", "--size=tiny", "--batch-size=2", "--steps=2", "--rounds=2"]


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    archive = Path(
        subprocess.check_output([ROOT / "packaging/make-tarball", "--bench", folder], text=True).strip()
    )
    assert archive.stat().st_size < 60 << 20
    with tarfile.open(archive) as packed:
        packed.extractall(folder, filter="data")
    return folder / archive.name.removesuffix(".tar.gz")


def rehearse(unpacked, output, *flags, has_plugin=True):
    """Gives the status, and each job's results."""
    plugin = subprocess.check_output([ROOT / "scripts/fetch-pjrt"], text=True).strip()
    packages = Path(sysconfig.get_path("purelib"))
    folders = [unpacked, output, *{sys.prefix, sys.base_prefix}, *[plugin] * has_plugin]
    folders += [f"-{packages / name}" for name in ("transformers", "tokenizers", "safetensors", "jax")]
    script = [sys.executable, unpacked / "bench/gpu.py", *SMALL, "--output", output, *flags]
    command = [ROOT / "scripts/bare-root", *folders, "--", *script]
    status = subprocess.run(command, env=os.environ | {"PYTHONPATH": plugin}, check=False).returncode
    results = {}
    for line in (output / "results.jsonl").read_text().splitlines():
        results.setdefault(json.loads(line)["job"], []).append(json.loads(line))
    return status, results


def test_every_job_passes_without_a_network_a_compiler_or_transformers(unpacked, tmp_path):
    status, results = rehearse(unpacked, tmp_path, "--minutes=60")
    assert {job: lines[-1]["passed"] for job, lines in results.items()} == dict.fromkeys(gpu.JOBS, True)
    assert status == 0
    assert len(results["check"]) == len(json.loads((tmp_path / "levin-check.json").read_text())["checks"]) + 1
    for recipe in ("classic", "modern"):
        last = results[recipe][-1]
        assert not last["peer_is_compiled"]
        assert "uncompiled PyTorch" in last["text"]
        assert {name: len(times) for name, times in last["milliseconds"].items()} == {"levin": 2, "torch": 2}


def test_what_is_not_finished_in_time_fails(unpacked, tmp_path):
    status, results = rehearse(unpacked, tmp_path, "--minutes=0")
    assert status == 1
    assert [lines[-1]["text"] for lines in results.values()] == ["it did not finish in time"] * len(gpu.JOBS)


def test_a_job_that_cannot_run_gives_the_reason(unpacked, tmp_path):
    status, results = rehearse(unpacked, tmp_path, "--jobs", "classic", "embed", has_plugin=False)
    assert status == 1
    for job in ("classic", "embed"):
        assert not results[job][-1]["passed"]
        assert "plugin is not installed" in results[job][-1]["text"]
