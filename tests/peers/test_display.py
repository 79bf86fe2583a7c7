"""What people look at: the fine-tuning report in Chromium, and progress bars on a terminal."""

import csv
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


def table_in(browser, title):
    section = browser.find_element(By.XPATH, f"//section[h2='{title}']")
    script = (
        "return [...arguments[0].querySelectorAll('tbody tr')].map(r => [...r.cells].map(c => c.innerText))"
    )
    return browser.execute_script(script, section)


def test_the_report_shows_users_text_as_text(browser, run):
    browser.get((run / "report.html").as_uri())
    assert browser.title == "levin finetune"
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
