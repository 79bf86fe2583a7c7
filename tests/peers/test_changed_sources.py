"""clang-tidy must read every file that a change can affect."""

import subprocess
from pathlib import Path

import pytest

import changed_sources

FILES = {
    ".clang-tidy": "",
    "include/levin/array.hpp": "",
    "src/core/files.hpp": '#include "levin/array.hpp"\n',
    "src/core/files.cpp": '#include "core/files.hpp"\n',
    "src/graph/table.inc": "",
    "src/graph/table.cpp": '#include "table.inc"\n',
    "examples/digits.cpp": "#include <levin/array.hpp>\n",
}
ALL = {name for name in FILES if name.endswith(".cpp")}


def git(*arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    return subprocess.check_output(["git", *identity, *arguments], text=True)


def append(name, text="\n"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    with Path(name).open("a") as file:
        file.write(text)


def commit():
    git("add", ".")
    git("commit", "-m", "change")


@pytest.fixture
def sources(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    git("init")
    for name, text in FILES.items():
        append(name, text)
    commit()
    append(".ci/linted", git("rev-parse", "HEAD"))
    commit()

    def printed():
        changed_sources.main()
        return set(capsys.readouterr().out.split())

    return printed


@pytest.mark.parametrize(
    ("changed", "affected"),
    [
        ("README.md", set()),
        ("src/core/new.cpp", {"src/core/new.cpp"}),
        ("src/graph/table.inc", {"src/graph/table.cpp"}),
        ("include/levin/array.hpp", {"src/core/files.cpp", "examples/digits.cpp"}),
        (".clang-tidy", ALL),
    ],
)
def test_a_change_reaches_all_that_includes_it(sources, changed, affected):
    append(changed)
    assert sources() == affected


def test_the_base_is_the_merge_base_unless_that_shows_no_change(sources):
    append("examples/digits.cpp")
    commit()
    git("update-ref", "refs/remotes/origin/main", "HEAD")
    assert sources() == {"examples/digits.cpp"}
    append("src/core/files.cpp")
    commit()
    assert sources() == {"src/core/files.cpp"}


def test_a_checkout_without_the_base_lints_everything(sources):
    Path(".ci/linted").write_text("1" * 40)
    assert sources() == ALL
