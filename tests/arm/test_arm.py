"""The packages for 64-bit Arm under qemu, beside this machine's own build (`make check-arm`)."""

import json
import os
import subprocess
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from tokenizers import Tokenizer

from servers import Server

ROOT = Path(__file__).resolve().parents[2]
ARM = ROOT / "scripts/arm-root"
PACKAGES = ROOT / "build/arm/build/packages"
NATIVE = Path(os.environ.get("LEVIN_BUILD_DIR", ROOT / "build")) / "levin"
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
TINY = ["--model=tests/fixtures/bert", "--precision=32"]
LETTERS = "tests/fixtures/letters.csv"
TABLE = {
    "food": ["Fresh bread", "Tomato soup", "Apple pie", "Fried rice", "Ripe cheese", "Roast chicken"],
    "sport": ["A late goal", "Tennis match", "The referee", "Marathon", "Ski racing", "Home run"],
}
TEXTS = {"Pasta with garlic": "food", "They won the football cup": "sport"}

PROGRAM = """
import json, sys, levin
run, output, *texts = sys.argv[1:]
levin.finetune(train="tests/fixtures/letters.csv", model="tests/fixtures/bert", output=output)
print(json.dumps({
    "label": levin.load(output).predict(["a b c"])[0]["label"],
    "answers": levin.load(run, precision="32").predict(texts),
    "libraries": [line.split()[-1] for line in open("/proc/self/maps") if ".so" in line],
}))
"""

os.environ |= {"LEVIN_ACCELERATOR": "cpu", "TPU_SKIP_MDS_QUERY": "1"}


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True).stdout


def scores(answers: list[dict[str, Any]]) -> np.ndarray:
    return np.array([[answer["scores"][name] for name in sorted(answer["scores"])] for answer in answers])


def predict(*command: str | Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in output_of(*command, "--json").splitlines()]


def package(pattern: str) -> Path:
    [found] = PACKAGES.glob(pattern)
    return found


@pytest.fixture(scope="module")
def work() -> Iterator[Path]:
    """A folder that both machines see."""
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


@pytest.fixture(scope="module")
def levin(work: Path) -> Path:
    """The tarball's command."""
    with tarfile.open(package("levin-*-linux-aarch64.tar.gz")) as packed:
        packed.extractall(work / "tarball", filter="data")
    return next(work.glob("tarball/*/bin/levin"))


@pytest.fixture(scope="module")
def run(levin: Path, work: Path) -> Path:
    """A published encoder that was downloaded and fine-tuned on Arm, from a Parquet file."""
    rows = [{"text": text, "label": label} for label, texts in TABLE.items() for text in texts]
    pd.DataFrame(rows).to_parquet(work / "table.parquet")
    flags = [f"--model={ENCODER}", f"--train={work}/table.parquet", "--epochs=2"]
    output_of(ARM, levin, "finetune", *flags, "--output", work / "run")
    return work / "run"


@pytest.fixture(scope="module")
def expected(run: Path) -> np.ndarray:
    return scores(predict(NATIVE, "predict", "--model", run, "--precision=32", *TEXTS))


def test_training_gives_the_same_model_as_here(levin: Path, work: Path) -> None:
    answers = []
    for name, command in {"arm": [ARM, levin], "native": [NATIVE]}.items():
        output_of(*command, "finetune", *TINY, "--train", LETTERS, "--output", work / name)
        flags = ["--model", str(work / name), "--precision=32", "--input", LETTERS]
        answers.append(scores(predict(NATIVE, "predict", *flags)))
    assert answers[0].shape == (24, 2)
    np.testing.assert_allclose(answers[0], answers[1], atol=1e-4)


@pytest.mark.parametrize(("precision", "tolerance"), [("32", 1e-5), ("int8", 0.02)])
def test_it_predicts_as_here(
    levin: Path, run: Path, expected: np.ndarray, precision: str, tolerance: float
) -> None:
    answers = predict(ARM, levin, "predict", "--model", run, "--precision", precision, *TEXTS)
    assert [answer["label"] for answer in answers] == list(TEXTS.values())
    np.testing.assert_allclose(scores(answers), expected, atol=tolerance)


@pytest.mark.parametrize(("precision", "tolerance"), [("32", 1e-5), ("int8", 0.03)])
def test_its_export_answers_as_the_model_does(
    levin: Path, run: Path, expected: np.ndarray, precision: str, tolerance: float
) -> None:
    folder = run.with_name(f"onnx-{precision}")
    output_of(ARM, levin, "export", "--model", run, "--precision", precision, "--output", folder)
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    for text, wanted in zip(TEXTS, expected, strict=True):
        row = Tokenizer.from_file(str(folder / "tokenizer.json")).encode(text)
        inputs = {
            "input_ids": [row.ids],
            "attention_mask": [row.attention_mask],
            "token_type_ids": [row.type_ids],
        }
        odds = np.exp(session.run(None, inputs)[0][0])
        np.testing.assert_allclose(odds / odds.sum(), wanted, atol=tolerance)


def test_it_serves(levin: Path, run: Path, expected: np.ndarray) -> None:
    with Server(levin, run, prefix=[ARM]) as server:
        best = server.post("/predict", {"inputs": next(iter(TEXTS))})[0]
    assert best == {"label": "food", "score": pytest.approx(expected[0, 0], abs=1e-5)}


def test_the_wheel_trains_and_predicts_with_its_own_libraries(
    work: Path, run: Path, expected: np.ndarray
) -> None:
    wheel = package("levin_ml-*-manylinux_2_3[0-5]_aarch64.whl")
    assert any(name.endswith("licenses/carried/SOURCES") for name in zipfile.ZipFile(wheel).namelist())
    env = work / "env"
    output_of(ARM, "python3", "-m", "venv", "--without-pip", env)
    pip = ["python3", "-m", "pip", "--python", f"{env}/bin/python"]
    output_of(ARM, *pip, "install", "--quiet", "--no-compile", f"build/packages/{wheel.name}")
    result = json.loads(output_of(ARM, env / "bin/python", "-c", PROGRAM, run, work / "python", *TEXTS))
    assert result["label"] == "early"
    np.testing.assert_allclose(scores(result["answers"]), expected, atol=1e-5)
    carried = {Path(file).name.partition("-")[0] for file in result["libraries"] if file.startswith(str(env))}
    assert carried >= {"libdnnl", "libhwy", "libgomp", "libcurl", "libcrypto"}
    assert output_of(ARM, env / "bin/levin", "--version") == output_of(NATIVE, "--version")


def test_the_deb_is_for_arm_and_names_its_libraries() -> None:
    fields = output_of("dpkg-deb", "--field", package("levin_*_arm64.deb"))
    assert "Architecture: arm64\n" in fields
    assert "libdnnl" in fields
