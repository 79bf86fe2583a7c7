"""Runs the commands of the manual's tutorials, which must print what the pages show."""

import dataclasses
import functools
import http.server
import os
import re
import shutil
import subprocess
import threading
import zipfile
from pathlib import Path

import pytest

import tutorial_files

ROOT = Path(__file__).parents[2]
FRACTION = re.compile(r"(-?\d+\.\d+(?:e-\d+)?)(%?)")
SECTIONS = {
    section.partition("\n")[0]: "".join(re.findall(r"```console\n(.*?)```", section, re.DOTALL))
    for page in ("getting-started.md", "tasks.md", "trust.md", "distilling.md")
    for section in (ROOT / "docs" / page).read_text().split("\n## ")
    if "```console" in section
}


@pytest.fixture(scope="module")
def folder(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tutorials")
    tutorial_files.main([str(data), "--output", str(folder)])
    return folder


def fractions(line):
    """The numbers of a line that have a decimal point. A percentage counts as its fraction."""
    return [float(number) / (100 if percent else 1) for number, percent in FRACTION.findall(line)]


def is_like(line, shown):
    """Processors round differently, and training makes that grow."""
    if FRACTION.sub("#", line) != FRACTION.sub("#", shown):
        return False
    return fractions(line) == pytest.approx(fractions(shown), abs=0.15)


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


@pytest.fixture
def published(data, tmp_path, monkeypatch):
    """Serves the data sets on loopback in place of their publishers, and gives the folder that is served."""
    served = tmp_path / "served"
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=served)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        for name, source in tutorial_files.SOURCES.items():
            (served / name).parent.mkdir(parents=True, exist_ok=True)
            if source.member:
                with zipfile.ZipFile(served / name, "w") as archive:
                    archive.write(data / name, source.member)
            else:
                shutil.copyfile(data / name, served / name)
            url = f"http://127.0.0.1:{server.server_port}/{name}"
            monkeypatch.setitem(tutorial_files.SOURCES, name, dataclasses.replace(source, url=url))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield served
        server.shutdown()


def test_downloads_give_the_same_files_as_a_local_folder(published, data, tmp_path):
    tutorial_files.main(["--output", str(tmp_path / "downloaded")])
    written = {path.name: path.read_bytes().decode() for path in (tmp_path / "downloaded").iterdir()}
    assert written == tutorial_files.tutorial_files(data)
    for name in written.keys() - {"CREDITS.txt"}:
        assert name in written["CREDITS.txt"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("banking77/test.csv", b"text,category\n", "is not the file that the tutorials use"),
        ("glue/STS-B/train.tsv", b"<html>", "not a zip file"),
        ("squad/xquad.en.json", None, "404"),
    ],
)
def test_a_bad_download_is_named_and_nothing_is_written(published, tmp_path, name, content, message):
    if content is None:
        (published / name).unlink()
    else:
        (published / name).write_bytes(content)
    with pytest.raises(SystemExit, match=f"{name}.*{message}"):
        tutorial_files.main(["--output", str(tmp_path / "downloaded")])
    assert not (tmp_path / "downloaded").exists()


def test_a_users_own_file_is_not_written_over(data, tmp_path):
    arguments = [str(data), "--output", str(tmp_path)]
    tutorial_files.main(arguments)
    tutorial_files.main(arguments)  # Its own files are no obstacle.
    (tmp_path / "pairs.csv").write_text("mine")
    with pytest.raises(SystemExit, match=r"pairs\.csv exists"):
        tutorial_files.main(arguments)
    assert (tmp_path / "pairs.csv").read_text() == "mine"
