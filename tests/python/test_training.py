"""`levin.finetune`, `pretrain` and `evaluate`."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from datetime import timedelta
from decimal import Decimal

import nbclient
import nbformat
import numpy as np
import pandas as pd
import pytest

import levin
from conftest import wait_until, weights

FORMS = {
    "path": lambda file, frame: file,
    "string": lambda file, frame: str(file),
    "frame": lambda file, frame: frame,
    "typed frame": lambda file, frame: frame.astype({"text": "string", "label": "category"}).set_axis(
        [7] * len(frame)
    ),
    "dicts": lambda file, frame: frame.to_dict("records"),
    "columns": lambda file, frame: {"text": frame.text.to_numpy(), "label": frame.label},
    "tuples": lambda file, frame: zip(frame.text, frame.label, strict=True),
    "named tuples": lambda file, frame: list(frame.itertuples(index=False)),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_table_gives_the_commands_model(form, tiny, letters, classifier, tmp_path):
    result = levin.finetune(
        train=FORMS[form](letters, pd.read_csv(letters)), model=tiny, output=tmp_path, steps=20
    )
    assert result["status"] == "finished"
    assert result.keys() <= levin.Result.__annotations__.keys()
    assert result["estimate"].keys() == levin.Estimate.__annotations__.keys()
    assert weights(tmp_path) == weights(classifier)


def test_missing_cells_and_numbers_as_labels(tiny, letters, tmp_path):
    frame = pd.read_csv(letters)
    frame["label"] = (frame.label == "late").astype(float)
    frame.loc[3, "label"], frame.loc[5, "text"] = np.nan, None
    with pytest.raises(levin.InputError, match=r"`train`.*4.*`skip_bad_rows`"):
        levin.finetune(frame, model=tiny, output=tmp_path, steps=2)
    assert levin.finetune(frame, model=tiny, output=tmp_path, steps=2, skip_bad_rows=True)["skipped"] == 2
    assert levin.load(tmp_path).labels == [0, 1]


TASKS = {
    "regression": ([("a b", 0.5), ("c", 2.25)], ["a"], {"value"}),
    "classification": ([("a", "b", "no"), ("c", "c", "yes")], [("a", "b")], {"label", "scores"}),
    "multi-label": ([("a b", {"x", "y"}), ("c", np.array(["y"])), ("d", [])], ["a"], {"labels", "scores"}),
    "tagging": ([(["a", "b"], ["O", "B-X"]), (["b", "c"], ["B-X", "O"])], ["a b"], {"entities"}),
    "question-answering": (
        [("a", "b c d", "c"), ("b", "e f", "e")],
        [("a", "b c")],
        {"answer", "start", "end", "score"},
    ),
}


@pytest.mark.parametrize("task", TASKS)
def test_each_task_from_tuples(task, tiny, tmp_path):
    rows, asked, keys = TASKS[task]
    levin.finetune(rows * 9, validation=rows, task=task, model=tiny, output=tmp_path, steps=2)
    model = levin.load(tmp_path)
    assert model.task == task
    assert model.predict(asked)[0].keys() == keys
    assert levin.evaluate(model, rows)["examples"] == levin.evaluate(tmp_path, rows)["examples"] == len(rows)


def test_an_embedder_and_a_search(tiny, tmp_path):
    pairs = [(f"{a} {b}", f"{b} {a}") for a in "abcde" for b in "vwxyz"]
    result = levin.finetune(pairs, task="embedding", model=tiny, output=tmp_path, steps=2, lr=[1e-4, 1e-3])
    assert [trial["lr"] for trial in result["search"]] == [1e-4, 1e-3]
    assert np.linalg.norm(levin.load(tmp_path).embed("a")) == pytest.approx(1)


def test_evaluating_is_the_commands(command, classifier, letters, tmp_path):
    expected = json.loads(command("evaluate", "--model", classifier, "--input", letters, "--json"))
    assert levin.evaluate(model=classifier, input=letters) == expected
    assert levin.evaluate(levin.load(classifier), pd.read_csv(letters)) == expected
    assert (
        levin.evaluate(classifier, [letters, shutil.copy(letters, tmp_path)])["examples"]
        == 2 * expected["examples"]
    )


def test_pretraining_on_texts_with_two_workers(tiny, tmp_path):
    texts = ["a b c d. E f g h. I j k l.", "m n o p. Q r s t. U v w x."] * 30
    result = levin.pretrain(
        texts, model=tiny, output=tmp_path, steps=3, seq_length=16, workers=2, max_time=timedelta(hours=1)
    )
    assert (result["step"], result["workers"]) == (3, 2)
    assert result.keys() <= levin.Result.__annotations__.keys()
    assert len(levin.load(tmp_path).fill_mask("a [MASK]")[0]) == 5


def test_errors_are_exceptions_in_pythons_terms(tiny, letters, tmp_path, capsys):
    for arguments, told in [
        ({"epoch": 3}, "did you mean `epochs`"),
        ({"steps": 0}, "`steps`"),
        ({"train": "absent.csv"}, "absent.csv"),
        ({"train": []}, "`train`"),
        ({"train": [("a", "b"), ("c",)]}, "row 1 has 1"),
        ({"train": [(0, "a", "b")]}, "leave out the index"),
        ({"train": {"text": ["a"], "label": []}}, "differ in length"),
        ({"train": pd.DataFrame([["a", "b"]], columns=["text", "text"])}, "one name"),
    ]:
        with pytest.raises(levin.InputError, match=told):
            levin.finetune(**{"train": letters, "model": tiny, "output": tmp_path} | arguments)
    assert "error" not in capsys.readouterr().err


SCRIPT = """
import sys, levin, pandas
try:
    levin.finetune(pandas.read_csv(sys.argv[1]), model=sys.argv[2], output=sys.argv[3], steps=3000, threads=1)
except KeyboardInterrupt:
    print("interrupted")
"""


@pytest.fixture(scope="module")
def unbroken(tiny, letters, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    levin.finetune(letters, model=tiny, output=folder, steps=3000, threads=1)
    return weights(folder)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_ctrl_c_or_pythons_death_leaves_a_checkpoint(stop, tiny, letters, tmp_path, unbroken, scratch):
    call = [sys.executable, "-c", SCRIPT, letters, tiny, tmp_path]
    with subprocess.Popen(
        call, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, process_group=0
    ) as python:
        next(line for line in python.stderr if line.startswith("step"))
        os.killpg(python.pid, stop)  # As a terminal does.
        assert python.communicate()[0] == ("interrupted\n" if stop == signal.SIGINT else "")
    wait_until(lambda: not is_in_use(tmp_path) and not any(scratch.iterdir()))
    assert list(tmp_path.rglob("checkpoints/*"))
    log = subprocess.run(call, capture_output=True, text=True, check=True).stderr
    assert re.search(r"from step [1-9]", log) and "\nstep" in log
    assert weights(tmp_path) == unbroken


@pytest.mark.parametrize(
    "call",
    [
        "levin.finetune(rows, model=tiny, output=output, steps=300, workers=2)",
        "levin.pretrain(texts, model=tiny, output=output, steps=300, seq_length=16, workers=2)",
    ],
)
def test_pythons_death_leaves_no_table_and_workers_resume(call, tiny, tmp_path, scratch):
    script = f"""
import sys, levin
tiny, output = sys.argv[1:]
texts = [f"a b {{c}} {{d}}. E f g h. I j k l." for c in "abcdefgh" for d in "stuvwxyz"]
rows = [(text, text[4] < "e") for text in texts]
print({call}["status"])
"""
    command = [sys.executable, "-c", script, tiny, tmp_path]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as python:
        next(line for line in python.stderr if line.startswith("step"))
        assert not [file for file in scratch.rglob("*") if file.is_file()]
        python.kill()
    wait_until(lambda: not is_in_use(tmp_path) and not any(scratch.iterdir()))
    assert subprocess.check_output(command, text=True) == "finished\n"


def test_pythons_death_leaves_no_tokens_of_a_table(tiny, scratch):
    script = "import sys, levin; levin.evaluate(sys.argv[1], ['a b c d. E f g h.' * 50] * 20_000)"
    with subprocess.Popen([sys.executable, "-c", script, tiny]) as python:
        wait_until(
            lambda: any(any("tokens" in name for name in folders) for _, folders, _ in os.walk(scratch))
        )
        python.kill()
    wait_until(lambda: not any(scratch.iterdir()))


def test_pythons_death_leaves_no_table_to_predict_for(classifier, scratch):
    script = """
import os, sys, warnings, levin
warnings.showwarning = lambda *_: os.kill(os.getpid(), 9)
levin.load(sys.argv[1]).predict({"text": ["a", " "]})
"""
    assert subprocess.run([sys.executable, "-c", script, classifier]).returncode == -signal.SIGKILL
    assert not any(scratch.iterdir())


def is_in_use(folder):
    return (
        subprocess.run(["pgrep", "-f", "--", f"--output={folder}"], stdout=subprocess.DEVNULL).returncode == 0
    )


def test_a_notebook_shows_a_bar(tiny, letters, tmp_path):
    arguments = {"train": str(letters), "model": str(tiny), "output": "run", "steps": 3000}
    source = f"import levin\nlevin.finetune(**{arguments})['status']"
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)])
    nbclient.execute(notebook, cwd=str(tmp_path))
    *log, result = notebook.cells[0].outputs
    shown = "".join(output.text for output in log)
    assert "\r[=" in shown
    assert "\x1b" not in shown
    assert result.data["text/plain"] == "'finished'"


@pytest.mark.parametrize("score", [bool, np.bool_, Decimal])
def test_a_third_value_that_is_no_text_is_a_score(score, tiny, tmp_path):
    rows = [(f"{a} {b}", f"{b} {a}", score(a < "c")) for a in "abcde" for b in "vwxyz"]
    assert (
        "val_spearman"
        in levin.finetune(rows, task="embedding", model=tiny, output=tmp_path, steps=2)["metrics"]
    )


def test_a_frame_whose_columns_have_no_names(tiny, letters, classifier, tmp_path):
    frame = pd.read_csv(letters, header=None, skiprows=1)
    levin.finetune(frame, model=tiny, output=tmp_path, steps=20)
    assert weights(tmp_path) == weights(classifier)


def test_a_model_whose_folder_has_changed_is_not_taken_for_the_new_one(tiny, letters, tmp_path):
    levin.finetune(letters, model=tiny, output=tmp_path, steps=2)
    model = levin.load(tmp_path)
    before = model.predict(["a"])
    levin.finetune(letters, model=tiny, output=tmp_path, steps=3, start_over=True)
    assert model.predict(["a"]) == before
    with pytest.raises(levin.InputError, match="load it again"):
        levin.evaluate(model, letters)
