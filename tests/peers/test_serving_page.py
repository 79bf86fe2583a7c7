"""The server's page, in Chromium."""

import json
import shlex

import pytest
import transformers
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from small_models import save_small_model

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script> &amp;'


class Page:
    def __init__(self, browser, server):
        self.browser, self.server = browser, server
        browser.get_log("browser")
        browser.get(server.url)

    def shown(self, selector):
        def find(browser):
            return [node for node in browser.find_elements(By.CSS_SELECTOR, selector) if node.is_displayed()]

        WebDriverWait(self.browser, 60, poll_frequency=0.02).until(find)
        return find(self.browser)  # The page may have appeared in the middle of that search.

    def ask(self, *texts):
        for field, text in zip(self.shown("textarea"), texts, strict=True):
            self.browser.execute_script("arguments[0].value = arguments[1]", field, text)
        self.shown("#run")[0].click()
        self.shown("#result .quiet, #error:not(:empty)")
        self.shown("#run:enabled")

    def bars(self):
        """Each one's name, figure and share of its track."""
        script = """return [...document.querySelectorAll('.row')].map(({children: [name, track, score]}) =>
            [name.textContent, +score.textContent, track.firstChild.offsetWidth / track.offsetWidth])"""
        return self.browser.execute_script(script)

    def expect_bars(self, rows):
        assert self.bars() == [
            [name, pytest.approx(score, abs=1e-3), pytest.approx(max(score, 0), abs=0.01)]
            for name, score in rows
        ]
        self.expect_plain()

    def expect_plain(self):
        """No text became markup, and nothing came from elsewhere."""
        assert not self.browser.find_elements(By.CSS_SELECTOR, "main img, main script")
        assert self.browser.title != "1"
        fetched = self.browser.execute_script(
            "return performance.getEntriesByType('resource').map(e => e.name)"
        )
        assert fetched and all(name.startswith(self.server.url) for name in fetched)
        assert not [entry for entry in self.browser.get_log("browser") if "401" not in entry["message"]]


def test_scores_are_bars_behind_a_key(browser, serve, tmp_path):
    labels = {0: MARKUP, 1: "b", 2: "c"}
    save_small_model(transformers.AutoModelForSequenceClassification, "bert", tmp_path, id2label=labels)
    page = Page(browser, serve(tmp_path, environment={"LEVIN_API_KEY": "k3y"}))
    page.shown("#key")[0].send_keys("wrong\n")
    assert "not the server's key" in page.shown("#error:not(:empty)")[0].text
    page.shown("#key")[0].clear()
    page.shown("#key")[0].send_keys("k3y\n")
    page.ask("the cat")
    page.expect_bars(
        [(each["label"], each["score"]) for each in serve(tmp_path).post("/predict", {"inputs": "the cat"})]
    )
    assert "k3y" not in browser.page_source


def test_the_words_that_decided_are_coloured(browser, serve, tmp_path):
    labels = {0: MARKUP, 1: MARKUP + "b"}
    save_small_model(transformers.AutoModelForSequenceClassification, "bert", tmp_path, id2label=labels)
    page = Page(browser, serve(tmp_path))
    text = f"😀 the cat {MARKUP}"
    page.ask(text)
    assert page.shown(".explanation .marked")[0].text == text
    words = page.server.post("/predict", {"inputs": text, "explain": True})["words"]
    heaviest = max(abs(word["weight"]) for word in words)
    script = """return [...document.querySelectorAll('.word')].map((word) =>
        [word.textContent, word.matches('.against'), +word.style.getPropertyValue('--depth')])"""
    assert browser.execute_script(script) == [
        [word["text"], word["weight"] < 0, pytest.approx(abs(word["weight"]) / heaviest)] for word in words
    ]
    page.expect_plain()


@pytest.mark.parametrize(
    ("head", "labels", "classes"),
    [
        (transformers.AutoModelForSequenceClassification, [MARKUP, "b", "c"], [MARKUP, "b", "c"]),
        (transformers.AutoModelForTokenClassification, ["O", "B-PET", "I-PET", "B-TOY"], ["PET", "TOY"]),
    ],
)
def test_it_opens_with_the_classes_an_example_and_a_command(browser, serve, tmp_path, head, labels, classes):
    save_small_model(head, "bert", tmp_path, id2label=dict(enumerate(labels)))
    page = Page(browser, serve(tmp_path))
    assert [item.text for item in page.shown("#class-list li")] == classes

    def expect_command_for(text):
        program, url, *_, flag, body = shlex.split(page.shown("#command")[0].text)
        assert (program, url, flag) == ("curl", page.server.url + "/predict", "-d")
        assert json.loads(body) == {"inputs": text}

    field = page.shown("textarea")[0]
    expect_command_for(field.get_property("value"))
    page.shown("#run")[0].click()
    page.shown("#result .quiet")
    field.clear()
    field.send_keys("the cat's $mat")
    expect_command_for("the cat's $mat")
    page.expect_plain()


def test_a_page_of_another_origin_reads_answers_only_if_it_is_allowed(browser, serve, tmp_path):
    save_small_model(transformers.AutoModel, "bert", tmp_path)
    site = serve(tmp_path)
    browser.get(site.url + "/metrics")
    script = """const [url, done] = arguments;
        const headers = {"Content-Type": "application/json", "Authorization": "Bearer k3y", "X-Client": "a"};
        fetch(url, {method: "POST", headers, body: '{"inputs": "a"}'})
            .then((response) => response.json()).then(done, () => done("blocked"));"""
    allowing = serve(tmp_path, "--allow-origin", site.url, environment={"LEVIN_API_KEY": "k3y"})
    assert browser.execute_async_script(script, allowing.url + "/embed") == site.post(
        "/embed", {"inputs": "a"}
    )
    assert browser.execute_async_script(script, serve(tmp_path).url + "/embed") == "blocked"


def test_similarities(browser, serve):
    page = Page(browser, serve("sentence-transformers/all-MiniLM-L6-v2"))
    texts = [MARKUP, "My card has not come."]
    page.ask("Where is my card?", "\n\n".join(texts))
    scores = page.server.post(
        "/similarity", {"inputs": {"source_sentence": "Where is my card?", "sentences": texts}}
    )
    page.expect_bars([(texts[1], scores[1]), (texts[0], scores[0])])


def test_reranking(browser, serve, tmp_path):
    save_small_model(transformers.AutoModelForSequenceClassification, "bert", tmp_path, num_labels=1)
    page, texts = Page(browser, serve(tmp_path)), [MARKUP, "a dog", "far"]
    page.ask("the cat", "\n".join(texts))
    page.expect_bars(
        [
            (texts[rank["index"]], rank["score"])
            for rank in page.server.post("/rerank", {"query": "the cat", "texts": texts})
        ]
    )


def test_entities_are_marked_in_the_text(browser, serve, tmp_path):
    tags = {0: "O", 1: f"B-{MARKUP}", 2: "B-PET"}
    save_small_model(transformers.AutoModelForTokenClassification, "bert", tmp_path, id2label=tags)
    page, text = Page(browser, serve(tmp_path)), f"🐈🐈 the cat {MARKUP}\nsat on a 猫"
    page.ask(text)
    entities = page.server.post("/predict", {"inputs": text})["entities"]
    assert [mark.get_property("textContent") for mark in page.shown("mark")] == [
        entity["text"] for entity in entities
    ]
    assert page.shown(".marked")[0].get_property("textContent") == text
    page.expect_plain()


def test_an_answer_is_marked_in_its_context(browser, serve, tmp_path):
    save_small_model(transformers.AutoModelForQuestionAnswering, "bert", tmp_path)
    page, texts = Page(browser, serve(tmp_path)), ["the cat", f"🐈 a dog ran {MARKUP}"]
    page.ask(*texts)
    assert (
        page.shown("mark")[0].get_property("textContent")
        == page.server.post("/predict", {"inputs": texts})["answer"]
    )
    page.expect_plain()


def test_masks_and_an_error(browser, serve, tmp_path):
    save_small_model(transformers.AutoModelForMaskedLM, "bert", tmp_path)
    page = Page(browser, serve(tmp_path))
    page.ask("the [MASK]")
    page.expect_bars(
        [
            (guess["token"], guess["score"])
            for guess in page.server.post("/predict", {"inputs": "the [MASK]"})["masks"][0]
        ]
    )
    page.ask("the cat")
    assert "no [MASK]" in page.shown("#error")[0].text
    assert not page.bars()
