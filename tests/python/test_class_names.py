"""Classes by name, and texts without labels, from Python."""

import json

import pytest

import levin
from conftest import weights

DESCRIBED = {"early": "a b c", "late": "x y z"}


def test_a_dict_a_file_and_the_command_give_one_answer(tiny, command, tmp_path):
    file = tmp_path / "names.json"
    file.write_text(json.dumps(DESCRIBED))
    model = levin.load(tiny, precision=32)
    flags = ["--labels-file", file, "--precision", 32]
    expected = json.loads(command("predict", "--model", tiny, "--input", "-", *flags, input="a b"))
    assert model.predict("a b", labels=DESCRIBED) == model.predict("a b", labels_file=file) == expected
    assert model.predict("a b", labels=list(DESCRIBED))["scores"] != expected["scores"]
    with pytest.raises(levin.InputError, match="`labels` is empty"):
        model.predict("a b", labels=[])


def test_names_and_a_list_of_texts_train_as_their_files_do(tiny, command, tmp_path):
    texts = [f"{a} {b}" for letters in ("abcd", "wxyz") for a in letters for b in letters]
    (tmp_path / "texts.txt").write_text("\n".join(texts))
    (tmp_path / "names.json").write_text(json.dumps(DESCRIBED))
    files = ["--labels-file", tmp_path / "names.json", "--unlabelled", tmp_path / "texts.txt"]
    command("finetune", "--model", tiny, *files, "--output", tmp_path / "files")
    result = levin.finetune(labels=DESCRIBED, unlabelled=texts, model=tiny, output=tmp_path / "lists")
    assert "estimate" not in result
    assert weights(tmp_path / "lists") == weights(tmp_path / "files")
