"""The wheel in a new environment, which is not active, far from the checkout."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest

FIRST_PROGRAM = """
import sys, levin
levin.finetune(train=sys.argv[1], model=sys.argv[2], output="run", steps=5)
model = levin.load("run")
print(model.predict(["a b"])[0]["label"] in model.labels, model.embed(["a", "b"]).shape)
print(*{line.split()[-1] for line in open("/proc/self/maps") if ".so" in line})
"""

READING_PROGRAM = """
import pathlib, sys, levin
table = pathlib.Path(sys.argv[1])
levin.finetune(train=table, model=sys.argv[2], output=table.suffix[1:], steps=2, sheet="Letters")
print(len(levin.load(table.suffix[1:]).predict(table, sheet="Letters")))
"""

FORKED_PLUGIN = """
import os, sys, levin
model = levin.load(sys.argv[1], accelerator="xla-cpu")
if os.fork() == 0:
    try:
        model.embed("a")
    except levin.Error as error:
        print(error, flush=True)
    os._exit(0)
os.wait()
"""


@pytest.fixture(scope="module")
def home(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "env"], check=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "env/bin/python"]
    subprocess.run([*pip, "install", "-q", wheel], env=os.environ | {"PYTHONPATH": ""}, check=True)
    return folder


def run(home, program, *arguments):
    done = subprocess.run(
        [home / "env/bin" / program, *arguments], cwd=home, env={"HOME": home}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_it_is_small_and_needs_numpy_alone(wheel, home):
    assert wheel.stat().st_size < 45_000_000
    assert {path.name.partition("-")[0] for path in home.glob("env/lib/*/site-packages/*.dist-info")} == {
        "levin_ml",
        "numpy",
    }
    assert any(name.endswith("licenses/carried/SOURCES") for name in zipfile.ZipFile(wheel).namelist())


def test_it_reads_workbooks_and_parquet_with_no_other_package(home, letters, tiny):
    table = pd.read_csv(letters)
    table.to_parquet(home / "a.parquet")
    with pd.ExcelWriter(home / "a.xlsx") as book:
        table[:10].to_excel(book, sheet_name="Others")
        table.to_excel(book, sheet_name="Letters")
    for name in ("a.xlsx", "a.parquet"):
        assert run(home, "python", "-c", READING_PROGRAM, name, tiny) == f"{len(table)}\n"


@pytest.mark.parametrize("first", ["import pyarrow.parquet", "pass"])
def test_its_arrow_works_beside_that_of_pyarrow(tiny, tmp_path, first):
    pd.DataFrame({"text": ["a", "b"]}).to_parquet(tmp_path / "a.parquet")
    program = f"""{first}
import levin, pathlib, sys
print(len(levin.load(sys.argv[1]).embed(pathlib.Path("a.parquet"))))
import pyarrow.parquet
print(len(pyarrow.parquet.read_table("a.parquet").sort_by("text")))
"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert (
        subprocess.check_output([sys.executable, "-c", program, tiny], cwd=tmp_path, env=environment)
        == b"2\n2\n"
    )


def test_it_trains_predicts_and_embeds_with_its_own_libraries(home, letters, tiny):
    result, libraries = run(home, "python", "-c", FIRST_PROGRAM, letters, tiny).splitlines()
    assert result == "True (2, 24)"
    others = {
        Path(file).name.partition(".")[0]
        for file in libraries.split()
        if not file.startswith((str(home), sys.prefix))
    }
    assert others <= {
        "ld-linux-x86-64",
        "ld-linux-aarch64",
        "libc",
        "libm",
        "libdl",
        "librt",
        "libutil",
        "libpthread",
        "libresolv",
        "libstdc++",
        "libgcc_s",
        "libz",
    }


def test_the_estimators_say_what_they_need(home):
    with pytest.raises(AssertionError, match="pip install --upgrade scikit-learn"):
        run(home, "python", "-c", "import levin.sklearn")


def test_a_build_from_source_shares_openssl_with_a_python_that_has_its_own():
    """`pip install .` carries no libraries, and the Python of these tests is conda's where there is one."""
    module = max(
        Path(__file__).parents[2].glob("build/wheel/*/src/python/_core.abi3.so"), key=os.path.getmtime
    )
    done = subprocess.run(
        [sys.executable, "-c", "import _core, ssl"], cwd=module.parent, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def test_a_script_of_each_release_still_runs(home, tiny):
    assert (
        run(home, "python", Path(__file__).parents[1] / "released/0.2/script.py", tiny.parent)
        == "unchanged\n"
    )


def test_the_command_has_the_modules_version(home):
    version = run(
        home,
        "python",
        "-c",
        "import levin, importlib.metadata as m; print(levin.__version__, m.version('levin-ml'))",
    ).split()
    assert (
        run(home, "levin", "--version")
        == run(home, "python", "-m", "levin", "--version")
        == f"levin {version[0]}\n"
    )
    assert version[0] == version[1]


def test_it_finds_a_plugin_beside_itself(home, tiny):
    fetched = subprocess.run(
        [Path(__file__).parents[2] / "scripts/fetch-pjrt"], capture_output=True, text=True, check=True
    )
    program = f"import levin; print(levin.load({str(tiny)!r}, accelerator='xla-cpu').embed('a').shape)"
    with pytest.raises(AssertionError, match="not installed"):
        run(home, "python", "-c", program)
    packages = next(home.glob("env/lib/*/site-packages"))
    (packages / "xla_plugins").symlink_to(Path(fetched.stdout.strip()) / "xla_plugins")
    assert run(home, "python", "-c", program) == "(24,)\n"
    assert "does not survive a fork" in run(home, "python", "-c", FORKED_PLUGIN, tiny)
    printed = run(home, "levin", "fill-mask", "--model", tiny, "--accelerator", "xla-cpu", "--json", "[MASK]")
    assert json.loads(printed)["masks"]


def test_a_type_checker_knows_it(home):
    (home / "typed.py").write_text("import levin\nreveal_type(levin.load('m').predict(['a'])[0]['scores'])\n")
    checker = [sys.executable, "-m", "mypy", "--strict", "--python-executable", "env/bin/python", "typed.py"]
    done = subprocess.run(checker, cwd=home, env={}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert "dict[Any, float]" in done.stdout.replace("builtins.", "")
