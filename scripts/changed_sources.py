"""Prints the C++ sources that a change can affect: those that differ from a base, and those that include one
that does.

The base is the merge base with origin/main. Where that shows no change, as in a fresh clone, it is the commit
in .ci/linted, which has passed `make lint`.

It prints all sources when the checks themselves have changed, or when git knows neither base.
"""

import re
import subprocess
from collections import defaultdict
from pathlib import Path

FOLDERS = ["include", "src", "tests", "examples", "bench"]
INCLUDE_FOLDERS = [Path("include"), Path("src"), Path("tests")]
INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^>"]+)[>"]', re.MULTILINE)
CHECKS = Path(".clang-tidy")
LINTED = Path(".ci/linted")


def git(*arguments: str) -> list[str] | None:
    """The lines that git prints, or None if it fails."""
    try:
        return subprocess.check_output(["git", *arguments], text=True, stderr=subprocess.DEVNULL).splitlines()
    except (OSError, subprocess.CalledProcessError):
        return None


def changed_since(*base: str) -> set[Path] | None:
    differing = git("diff", "--name-only", "--no-renames", "--relative", *base, "--")
    untracked = git("ls-files", "--others", "--exclude-standard")
    if differing is None or untracked is None:
        return None
    return set(map(Path, differing + untracked))


def with_includers(changed: set[Path], files: list[Path]) -> set[Path]:
    includers = defaultdict(set)
    for file in files:
        for name in INCLUDE.findall(file.read_text()):
            for folder in [file.parent, *INCLUDE_FOLDERS]:
                includers[folder / name].add(file)
    affected, pending = set(changed), list(changed)
    while pending:
        found = includers[pending.pop()] - affected
        affected |= found
        pending += found
    return affected


def main() -> None:
    files = [
        file
        for folder in FOLDERS
        for file in sorted(Path(folder).rglob("*"))
        if file.suffix in {".cpp", ".hpp", ".inc"}
    ]
    changed = changed_since("--merge-base", "origin/main") or changed_since(LINTED.read_text().strip())
    affected = set(files) if changed is None or CHECKS in changed else with_includers(changed, files)
    for file in files:
        if file.suffix == ".cpp" and file in affected:
            print(file)


if __name__ == "__main__":
    main()
