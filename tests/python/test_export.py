"""`export`. tests/peers/test_onnx.py checks the files' answers."""

from pathlib import Path

import pytest

import levin


def test_export_writes_what_the_command_does(command, classifier, tmp_path):
    result = levin.export(levin.load(classifier), tmp_path / "python", precision="int8")
    assert (result["task"], result["outputs"]) == ("classification", ["logits"])
    command("export", "--model", classifier, "--output", tmp_path / "command", "--precision", "int8")
    written = {Path(file).name: Path(file).read_bytes() for file in result["files"]}
    assert written == {file.name: file.read_bytes() for file in (tmp_path / "command").iterdir()}

    with pytest.raises(levin.InputError, match="no part of an earlier export"):
        levin.export(classifier, tmp_path)
