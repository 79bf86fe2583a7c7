"""What people look at: the fine-tuning report in Chromium, and progress bars on a terminal."""

import csv
import json
import os
import pty
import random
import re
import string
import subprocess
from pathlib import Path

import pytest
from selenium.webdriver.common.by import By

TINY = Path(__file__).parents[1] / "fixtures" / "bert"
MARKUP = '<img src=x onerror="document.title=1"></td><script>document.title=1</script> &amp;'
CLASSES = [f"<b>a_long_name_for_the_intent_number_{index}</b>" for index in range(150)]
OPENING = ["What it is for", "How good it is", "What to do next"]
READING = "What was read, and what was not"


@pytest.fixture(scope="module")
def run(levin, tmp_path_factory):
    """150 classes, each with two letters of its own. One row in ten lacks them, or has a wrong label."""
    folder = tmp_path_factory.mktemp("display")
    draw = random.Random(0)
    letters = string.ascii_lowercase
    with (folder / "table.csv").open("w", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(["text", "label"])
        for row in range(3000):
            kind = row % 150
            telling = [letters[kind % 13], letters[13 + kind // 13]] * 6 if draw.random() < 0.9 else []
            words = telling + draw.choices(letters, k=14 - len(telling))
            label = CLASSES[kind] if draw.random() < 0.9 else draw.choice(CLASSES)
            writer.writerow([f"{' '.join(words)} {MARKUP} {'x' * 400}", label])
    levin(
        "finetune", "--model", TINY, "--train", folder / "table.csv", "--output", folder, "--seq-length", 16
    )
    return folder


def section_in(browser, title):
    return browser.find_element(By.XPATH, f"//section[h2='{title}']")


def table_in(browser, title):
    script = (
        "return [...arguments[0].querySelectorAll('tbody tr')].map(r => [...r.cells].map(c => c.innerText))"
    )
    return browser.execute_script(script, section_in(browser, title))


def headings_in(browser):
    return [each.text for each in browser.find_elements(By.TAG_NAME, "h2") if each.is_displayed()]


def groups_in(browser):
    """Each point of the calibration, as its answers, their mean score, and those that were right."""
    titles = section_in(browser, "Calibration").find_elements(By.CSS_SELECTOR, "circle title")
    texts = [title.get_attribute("textContent").replace(",", "") for title in titles]
    return [tuple(map(float, re.findall(r"[\d.]+", text))) for text in texts]


def test_the_report_shows_users_text_as_text(browser, run):
    browser.get((run / "report.html").as_uri())
    assert browser.title == "Classifier trained on table.csv"
    assert not browser.find_elements(By.CSS_SELECTOR, "img, script, b")
    assert sorted(row[0] for row in table_in(browser, "Classes")) == sorted(CLASSES)

    with (run / "table.csv").open(newline="") as stream:
        lines = list(csv.reader(stream))
    mistakes = table_in(browser, "Confident mistakes")
    assert len(mistakes) == 30
    for line, text, label, prediction, _ in mistakes:
        assert MARKUP in text
        assert lines[int(line) - 1][0].startswith(text.removesuffix("…"))
        assert lines[int(line) - 1][1] == label != prediction
    scores = [float(row[-1]) for row in mistakes]
    assert scores == sorted(scores, reverse=True)


def test_the_report_ranks_confusions_and_thresholds(browser, run):
    browser.get((run / "report.html").as_uri())
    counts = [int(forth) + int(back) for *_, forth, back in table_in(browser, "Most confused classes")]
    assert len(counts) == 15
    assert counts == sorted(counts, reverse=True)
    first, second, *_ = ([float(cell.rstrip("%")) for cell in row] for row in table_in(browser, "Thresholds"))
    assert first[2] == 100 > second[2]
    assert first[3] < second[3]


def test_the_report_opens_with_the_verdict_and_ends_with_the_curves(browser, run):
    browser.get((run / "report.html").as_uri())
    headings = headings_in(browser)
    assert headings[:7] == [*OPENING, "Confusion matrix", "Calibration", READING, "Suspect rows"]
    assert headings[-1] == "Curves"
    assert "one of 150 classes" in section_in(browser, "What it is for").text
    assert "The limit of 16 tokens cut 3,000 rows" in section_in(browser, "What to do next").text
    assert "In 3,000 rows, the end of a text was not read" in section_in(browser, READING).text


def test_a_long_table_unfolds_without_a_script(browser, run):
    browser.get((run / "report.html").as_uri())
    section = section_in(browser, "Confident mistakes")
    rows = section.find_elements(By.CSS_SELECTOR, "tbody tr")
    assert [row.is_displayed() for row in rows[7:9]] == [True, False]
    section.find_element(By.TAG_NAME, "summary").click()
    assert rows[-1].is_displayed()


def test_the_matrix_of_many_classes_has_all_rows_of_the_most_confused(browser, run):
    browser.get((run / "report.html").as_uri())
    sizes = {row[0]: int(row[2]) for row in table_in(browser, "Classes")}
    matrix = {
        name.split(". ")[1]: [int(cell or 0) for cell in cells]
        for name, *cells in table_in(browser, "Confusion matrix")
    }
    assert len(matrix) in (11, 12)
    assert all(sum(counts) == sizes[name] for name, counts in matrix.items())
    first, second, forth, back = table_in(browser, "Most confused classes")[0]
    assert list(matrix)[:2] == [first, second]
    assert (matrix[first][1], matrix[second][0]) == (int(forth), int(back))


def test_the_report_of_two_classes_agrees_with_predict_and_names_what_was_not_read(browser, levin, tmp_path):
    draw = random.Random(1)
    labels = {}
    for name, count in (("train.csv", 300), ("held.csv", 200)):
        labels[name] = draw.choices(["no", "yes"], k=count)
        letters = {"no": "abcdefghijkl", "yes": "ghijklmnopqr"}
        rows = [
            f"{row},{' '.join(draw.choices(letters[label] + 'abcdefmnopqr', k=9))},{label}\n"
            for row, label in enumerate(labels[name])
        ]
        (tmp_path / name).write_text("id,text,label\n" + "".join(rows))
    with (tmp_path / "train.csv").open("a") as stream:
        stream.write("300,a b c,\n")
    run = tmp_path / "run"
    files = ["--train", tmp_path / "train.csv", "--validation", tmp_path / "held.csv", "--skip-bad-rows"]
    levin("finetune", "--model", TINY, *files, "--output", run, "--steps", 10)
    printed = levin("predict", "--model", run, "--input", tmp_path / "held.csv").stdout
    answers = [json.loads(line) for line in printed.splitlines()]
    pairs = [(label, answer["label"]) for label, answer in zip(labels["held.csv"], answers, strict=True)]
    right = sum(label == given for label, given in pairs)

    browser.get((run / "report.html").as_uri())
    assert '2 classes: "no" and "yes"' in section_in(browser, "What it is for").text
    assert f"This model\n{right / 200:.1%}" in section_in(browser, "How good it is").text
    assert table_in(browser, "Confusion matrix") == [
        [label, *(str(pairs.count((label, given)) or "") for given in ("no", "yes"))]
        for label in ("no", "yes")
    ]
    groups = groups_in(browser)
    assert sum(count for count, _, _ in groups) == 200
    assert sum(hits for _, _, hits in groups) == right
    mean = sum(count * score for count, score, _ in groups) / 200
    assert mean == pytest.approx(sum(max(each["scores"].values()) for each in answers) / 200, abs=0.006)

    reading = section_in(browser, READING).text
    assert 'train.csv: columns left out: "id"' in reading
    assert "train.csv: bad rows skipped: 1" in reading
    assert "No text was cut" in reading
    assert str(tmp_path) not in browser.page_source


def other_row(task, draw):
    words = draw.sample(string.ascii_lowercase, k=8)
    text = " ".join(words)
    return {
        "regression": {"text": text, "label": round(ord(words[0]) + draw.random(), 2)},
        "multi-label": {"text": text, "labels": ["x", "y"][: draw.randint(1, 2)]},
        "tagging": {"tokens": words, "tags": [f"B-{'X' if word < 'n' else 'Y'}" for word in words]},
        "question-answering": {"question": " ".join(words[:3]), "context": text, "answer": words[3]},
        "embedding": {"query": " ".join(words[:4]), "passage": text},
    }[task]


@pytest.mark.parametrize(
    ("task", "kind", "pictures"),
    [
        ("regression", "Regression model", ["Predictions and labels"]),
        ("multi-label", "Multi-label classifier", ["Confusion matrix", "Calibration"]),
        ("tagging", "Entity tagger", ["Confusion matrix", "Calibration"]),
        ("question-answering", "Question answerer", ["Calibration"]),
        ("embedding", "Embedding model", []),
    ],
)
def test_each_task_has_such_a_report(browser, levin, tmp_path, task, kind, pictures):
    draw = random.Random(2)
    table = tmp_path / "t.jsonl"
    table.write_text("".join(json.dumps(other_row(task, draw) | {"id": row}) + "\n" for row in range(100)))
    run = tmp_path / "run"
    levin("finetune", "--task", task, "--model", TINY, "--train", table, "--output", run, "--steps", 4)
    browser.get((run / "report.html").as_uri())
    assert browser.title == f"{kind} trained on t.jsonl"
    assert headings_in(browser)[: 4 + len(pictures)] == [*OPENING, *pictures, READING]
    assert 't.jsonl: columns left out: "id"' in section_in(browser, READING).text
    assert str(tmp_path) not in browser.page_source


@pytest.mark.parametrize("width", [1280, 700])
def test_the_report_of_150_classes_needs_no_scrolling_sideways(browser, run, width):
    browser.set_window_size(width, 900)
    browser.get((run / "report.html").as_uri())
    script = "return [...document.querySelectorAll('html, section')].map(e => e.scrollWidth - e.clientWidth)"
    assert max(browser.execute_script(script)) == 0


@pytest.mark.parametrize("command", ["predict", "evaluate", "embed"])
def test_a_terminal_gets_a_bar_with_the_time_left_and_a_pipe_gets_none(levin, run, command):
    words = [command, "--model", run, "--input", run / "table.csv", "--accelerator", "cpu"]
    piped = levin(*words)
    assert "\r" not in piped.stderr

    ours, theirs = pty.openpty()
    with (run / "out").open("w") as out:
        process = subprocess.Popen([levin.path, *words], stdout=out, stderr=theirs)
    os.close(theirs)
    shown = b""
    with pytest.raises(OSError, match="Input/output error"):  # How a terminal's output ends.
        while True:
            shown += os.read(ours, 4096)
    os.close(ours)
    assert process.wait() == 0
    assert re.search(rb"\r\x1b\[K\[[= ]{16}\] .* left", shown)
    assert b"so far" not in shown.split(b"\r\x1b[K")[-1], "the bar is taken away at the end"
    assert (run / "out").read_text() == piped.stdout
