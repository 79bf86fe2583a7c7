"""Classes by name, at once and with training, and texts without labels."""

import csv
import json

import pytest
import transformers
from huggingface_hub import InferenceClient
from sentence_transformers import SentenceTransformer

from small_models import save_small_model, sentences

CLASSIFIER = transformers.AutoModelForSequenceClassification
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
REFUSED = 2
EXACT = ["--precision", 32, "--threads", 1]
NAMES = ["cat", "dog ran", "mat"]
TEXTS = sentences(3)
WORDS = {"cat": ["cat", "sat", "mat", "the"], "dog": ["dog", "ran", "far", "the"]}


@pytest.fixture(scope="module")
def embedder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("embedder")
    save_small_model(transformers.AutoModel, "bert", folder)
    return folder


@pytest.fixture(scope="module")
def nli(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nli")
    labels = dict(enumerate(["ENTAILMENT", "NEUTRAL", "CONTRADICTION"]))
    save_small_model(
        CLASSIFIER, "roberta", folder, id2label=labels, label2id={v: k for k, v in labels.items()}
    )
    return folder


def predict(levin, model, *flags, texts=TEXTS):
    done = levin("predict", "--model", model, "--input", "-", *EXACT, *flags, input="\n".join(texts))
    return [json.loads(line) for line in done.stdout.splitlines()]


def write(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def labelled(count, seed):
    return [(text, name) for name, words in WORDS.items() for text in sentences(count, seed, words)]


def weights(run):
    return (run / "model/model.safetensors").read_bytes()


def test_an_nli_model_gives_the_scores_of_transformers_also_to_the_hubs_client(levin, serve, nli):
    peer = transformers.pipeline("zero-shot-classification", model=str(nli), device="cpu")
    client = InferenceClient(serve(nli, "--threads", 1).url)
    for names, options, flags in [
        (NAMES, {}, []),
        (NAMES[:1], {}, []),
        (NAMES, {"multi_label": True}, ["--multi-label"]),
        (NAMES, {"hypothesis_template": "a {} sat"}, ["--hypothesis-template", "a {} sat"]),
    ]:
        for text, ours in zip(TEXTS, predict(levin, nli, "--labels", *names, *flags), strict=True):
            theirs = peer(text, candidate_labels=names, **options)
            assert ours["label"] == theirs["labels"][0]
            scores = pytest.approx(theirs["scores"], abs=1e-5)
            assert [ours["scores"][name] for name in theirs["labels"]] == scores
            served = client.zero_shot_classification(text, names, **options)
            assert [each.label for each in served] == theirs["labels"]
            assert [each.score for each in served] == scores


def test_an_embedder_ranks_the_names_by_their_cosines_for_any_request(levin, serve, embedder):
    peer = SentenceTransformer(str(embedder), device="cpu")
    server = serve(embedder, "--threads", 1)
    for names in [["cat", "dog_ran", "mat"], ["far", "sat"]]:
        cosines = peer.similarity(peer.encode(TEXTS), peer.encode([name.replace("_", " ") for name in names]))
        answers = predict(levin, embedder, "--labels", *names)
        assert server.post("/predict", {"inputs": TEXTS, "labels": names}) == answers
        for text, row, answer in zip(TEXTS, cosines, answers, strict=True):
            ranking = [names[i] for i in row.argsort(descending=True)]
            assert sorted(names, key=answer["scores"].get, reverse=True) == ranking
            assert sum(answer["scores"].values()) == pytest.approx(1, abs=1e-5)
            assert [
                each.label for each in InferenceClient(server.url).zero_shot_classification(text, names)
            ] == ranking
    for wrong in [{}, {"labels": ["a", "a"]}, {"labels": ["a"] * 1001}, {"labels_file": "names.txt"}]:
        server.post("/predict", {"inputs": "a", **wrong}, 422)


def test_every_form_of_a_file_gives_names_and_descriptions(levin, embedder, tmp_path):
    (tmp_path / "a.txt").write_text("1\tthe cat, sat\n\n2\ta dog\n")
    (tmp_path / "a.json").write_text('{"2": "a dog", "1": "the cat, sat"}')
    write(tmp_path / "a.csv", ["Label", "Description"], [["1", "the cat, sat"], ["2", "a dog"]])
    expected = [
        list(a["scores"].values()) for a in predict(levin, embedder, "--labels", "the cat, sat", "a dog")
    ]
    for file in tmp_path.iterdir():
        answers = predict(levin, embedder, "--labels-file", file)
        assert [[answer["scores"][name] for name in "12"] for answer in answers] == expected


def test_a_subject_and_a_body_are_both_read_and_a_table_is_written(levin, embedder, tmp_path):
    table = write(tmp_path / "t.csv", ["id", "subject", "body"], [[7, "the cat", "a dog ran"]])
    flags = ["--labels", *NAMES, "--top", 2]
    levin("predict", "--model", embedder, "--input", table, "--output", tmp_path / "out.csv", *flags, *EXACT)
    (row,) = csv.DictReader((tmp_path / "out.csv").read_text(encoding="utf-8-sig").splitlines())
    (tmp_path / "t.jsonl").write_text(json.dumps({"text": "the cat\na dog ran"}) + "\n")
    joined = json.loads(
        levin("predict", "--model", embedder, "--input", tmp_path / "t.jsonl", *flags, *EXACT).stdout
    )
    cells = {row["prediction"]: float(row["score"]), row["prediction_2"]: float(row["score_2"])}
    assert cells == joined["scores"]


def test_wrong_calls_by_name_are_refused(levin, embedder, tmp_path):
    save_small_model(CLASSIFIER, "bert", tmp_path, num_labels=3)
    for model, flags, message in [
        (tmp_path, ["--labels", "a", "b"], "needs an embedder, or an NLI model"),
        (tmp_path, ["--multi-label"], "need --labels"),
        (embedder, ["--labels", "cat"], "two or more --labels"),
        (embedder, ["--labels", "cat", " "], "a blank name"),
        (embedder, ["--labels", "cat", "cat"], '"cat" twice'),
        (embedder, ["--labels", *NAMES, "--hypothesis-template", "a"], "must have {}"),
        (embedder, ["--labels", *NAMES, "--job", "embedding"], "--job names another"),
        (embedder, ["--job", "zero-shot"], "as --labels"),
    ]:
        assert message in levin("predict", "--model", model, "--input", "-", *flags, status=REFUSED).stderr


@pytest.fixture
def files(tmp_path):
    train = write(tmp_path / "train.csv", ["review", "label"], labelled(8, 1))
    pool = write(tmp_path / "pool.csv", ["review", "label"], labelled(60, 2))
    return train, pool


def test_names_and_texts_give_an_ordinary_model_and_no_figure(levin, files, tmp_path):
    train, pool = files
    flags = ["finetune", "--model", MINILM, "--labels", *WORDS, "--unlabeled", pool, *EXACT]
    printed = levin(*flags, "--output", tmp_path / "run").stdout
    assert "its score is unknown until some rows are labelled" in printed
    result = levin.json(*flags, "--output", tmp_path / "run")
    assert "estimate" not in result
    assert not result["held_out"]
    assert "accuracy" not in printed + json.dumps(result)
    measured = levin.json("evaluate", "--model", tmp_path / "run", "--input", train)
    assert measured["estimate"]["value"] > 0.8
    [strange] = predict(levin, tmp_path / "run", "--abstain", texts=["Interest rates rose again in March."])
    assert strange["label"] is None
    peer = transformers.pipeline("text-classification", model=str(tmp_path / "run/model"), device="cpu")
    for ours, theirs in zip(predict(levin, tmp_path / "run"), peer(TEXTS), strict=True):
        assert ours["scores"][theirs["label"]] == pytest.approx(theirs["score"], abs=1e-3)


def test_a_class_that_no_text_has_is_still_known_by_its_name(levin, tmp_path):
    faults = ["The {} leaks", "The {} is clogged", "My {} drips all night", "The {} smells of sewage"]
    texts = [fault.format(part) for fault in faults for part in ("sink", "toilet", "shower", "pipe")]
    texts += [
        f"{pest} in the {room}" for pest in ("Rats", "Ants", "Mice", "Bed bugs") for room in ("attic", "hall")
    ]
    inbox = write(tmp_path / "inbox.csv", ["text"], [[text] for text in texts])
    names = ["--labels", "plumbing", "electrical", "pests"]
    done = levin(
        "finetune", "--model", MINILM, *names, "--unlabelled", inbox, *EXACT, "--output", tmp_path / "run"
    )
    assert 'next to no text was given "electrical"' in done.stderr
    questions = [
        "A socket gave me a shock",
        "The fuse blows and the power goes",
        "The tap leaks",
        "Wasps in the roof",
    ]
    labels = [line["label"] for line in predict(levin, tmp_path / "run", texts=questions)]
    assert labels == ["electrical", "electrical", "plumbing", "pests"]


def test_a_threshold_serves_classes_by_name(levin, embedder):
    [line] = predict(levin, embedder, "--labels", *NAMES, texts=TEXTS[:1])
    top = max(line["scores"].values())
    for threshold, label in [(top - 1e-4, line["label"]), (top + 1e-4, None)]:
        [answer] = predict(levin, embedder, "--labels", *NAMES, "--threshold", threshold, texts=TEXTS[:1])
        assert answer == line | {"label": label}


def test_a_column_that_may_hold_descriptions_is_not_dropped(levin, embedder, tmp_path):
    names = write(tmp_path / "names.csv", ["label", "meaning"], [["T1", "cat"], ["T2", "dog"]])
    done = levin("predict", "--model", embedder, "a cat", "--labels-file", names, status=REFUSED)
    assert 'has the column "meaning"' in done.stderr


@pytest.mark.parametrize("given", ["names", "rows", "rows to hold out"])
def test_a_run_resumes_to_the_same_bytes_and_reads_no_label_of_the_texts(
    levin, embedder, files, tmp_path, given
):
    train, pool = files
    if given == "rows to hold out":
        write(train, ["review", "label"], labelled(120, 1))
    classes = ["--labels", *WORDS] if given == "names" else ["--train", train]
    flags = ["finetune", "--model", embedder, *classes, "--steps", 6, *EXACT]
    levin(*flags, "--unlabelled", pool, "--output", tmp_path / "whole")
    parts = [*flags, "--output", tmp_path / "parts"]
    assert levin.json(*parts, "--unlabelled", pool, "--max-time", "0.001s")["status"] == "time_limit"
    others = write(tmp_path / "others.csv", ["review", "label"], labelled(60, 3))
    assert "--unlabelled" in levin(*parts, "--unlabelled", others, status=REFUSED).stderr
    assert "--unlabelled" in levin(*parts, status=REFUSED).stderr
    write(others, ["review", "label"], [(text, "cat") for text, _ in reversed(labelled(60, 2))])
    levin(*parts, "--unlabelled", others)
    assert weights(tmp_path / "parts") == weights(tmp_path / "whole")


def test_unlabelled_texts_move_the_model_but_not_the_figure_of_a_small_table(levin, files, tmp_path):
    train, pool = files
    flags = ["finetune", "--model", MINILM, "--train", train, *EXACT]
    alone = levin.json(*flags, "--output", tmp_path / "alone")
    both = levin.json(*flags, "--unlabelled", pool, "--output", tmp_path / "both")
    assert both["estimate"] == alone["estimate"]
    assert weights(tmp_path / "both") != weights(tmp_path / "alone")


def test_copies_of_validation_rows_get_no_pseudo_label(levin, embedder, files, tmp_path):
    train, pool = files
    rows = [(f"{text} and", name) for text, name in labelled(10, 4)]
    validation = write(tmp_path / "validation.csv", ["review", "label"], rows)
    (tmp_path / "copies.txt").write_text("".join(f"{text.upper()}\n" for text, _ in rows))
    flags = [
        "finetune",
        "--model",
        embedder,
        "--train",
        train,
        "--validation",
        validation,
        "--steps",
        6,
        *EXACT,
    ]
    levin(*flags, "--unlabelled", pool, "--output", tmp_path / "without")
    levin(*flags, "--unlabelled", pool, tmp_path / "copies.txt", "--output", tmp_path / "with")
    assert weights(tmp_path / "with") == weights(tmp_path / "without")


def test_wrong_runs_are_refused(levin, embedder, files, tmp_path):
    train, pool = files
    texts = ["--unlabelled", pool]
    for flags, message in [
        (texts, "needs the names of the classes (--labels)"),
        (["--labels", "cat", "dog"], "give --unlabelled or --train"),
        (["--labels", "cat", "dog", "--unlabelled", train], "different texts to learn from; give 20"),
        (["--labels", "cat,dog", *texts], "is taken for one name"),
        (["--labels", "cat", "dog", *texts, "--none-label", "other"], "needs rows with that label"),
        (["--labels", "cat", "7", *texts], '"7" has no word'),
        (["--labels", "cat", "dog", *texts, "--validation", train], "nothing is validated"),
        (["--labels", "cat", "dog", "mat", "--train", train], 'no row of the class "mat"'),
        (["--labels", "cat", "--train", train], 'not among --labels: "dog"'),
        (["--train", train, "--unlabelled", train], "among the labelled rows"),
        (["--train", train, *texts, "--task", "tagging"], "for the task classification"),
    ]:
        done = levin("finetune", "--model", embedder, "--output", tmp_path / "run", *flags, status=REFUSED)
        assert message in done.stderr
