"""Runs the commands of docs/tasks.md, which must print what the page shows."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FRACTION = re.compile(r"-?\d+\.\d+(?:e-\d+)?")
SECTIONS = {
    section.partition("\n")[0]: "".join(re.findall(r"```console\n(.*?)```", section, re.DOTALL))
    for section in (ROOT / "docs/tasks.md").read_text().split("\n## ")
    if "```console" in section
}


@pytest.fixture(scope="module")
def folder(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tutorials")
    subprocess.run(
        [sys.executable, ROOT / "scripts/tutorial_files.py", data.resolve()], cwd=folder, check=True
    )
    return folder


def is_like(line, shown):
    """Processors round differently, and training makes that grow."""
    return FRACTION.split(line) == FRACTION.split(shown) and list(
        map(float, FRACTION.findall(line))
    ) == pytest.approx(list(map(float, FRACTION.findall(shown))), abs=0.15)


@pytest.mark.parametrize("title", SECTIONS)
def test_a_tutorial_prints_what_it_shows(levin, folder, title):
    environment = os.environ | {
        "PATH": f"{levin.path.parent}:{os.environ['PATH']}",
        "LEVIN_ACCELERATOR": "cpu",
    }
    for step in re.split(r"^\$ ", SECTIONS[title].replace("\\\n", ""), flags=re.MULTILINE)[1:]:
        command, *shown = step.strip().split("\n")
        done = subprocess.run(
            ["bash", "-c", command], cwd=folder, env=environment, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr
        if "--task embedding" in command:  # Its gain is smaller than the tolerance of `is_like`.
            assert "no better than its baseline" not in done.stderr
        printed = iter(done.stdout.splitlines())
        for line in shown:
            assert line == "..." or any(is_like(own, line) for own in printed), (
                f"{line}\nis not in\n{done.stdout}"
            )
