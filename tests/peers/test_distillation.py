"""Students of small teachers learn the answers, open in the peers, resume, and are chosen by measure."""

import csv
import json
import random
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
import torch
import transformers
from sentence_transformers import CrossEncoder, SentenceTransformer

from small_models import CONFIGS, WORDS, save_small_model, sentences
from test_onnx import (
    HEADS,
    SEQUENCE,
    TOKENIZERS,
    Export,
    expect_levins_scores,
    expect_levins_token_logits,
    expect_levins_vectors,
    lines_of,
    open_in_onnx_runtime,
    open_in_open_vino,
)

REFUSED = 2
TOPICS = {"pets": ["cat", "dog", "кошка"], "places": ["mat", "far", "Straße"], "numbers": ["12", "3.5"]}
PLAIN = ["the", "sat", "on", "a", "and", "ran"]
NEW = sentences(12, seed=7)
BRIEFLY = ["--epochs", 0.2]


def topic_rows(count, seed):
    """One word tells a text's topic."""
    draws = random.Random(seed)
    rows = {}
    while len(rows) < count:
        topic = draws.choice(list(TOPICS))
        words = [*draws.choices(PLAIN, k=draws.randint(2, 6)), draws.choice(TOPICS[topic])]
        rows[" ".join(draws.sample(words, len(words)))] = topic
    return list(rows.items())


def write_table(file, header, rows):
    with file.open("w", newline="") as stream:
        csv.writer(stream).writerows([header, *rows])
    return file


def files_in(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def outputs_of(export, task):
    rows = [row for _, [row] in export.outputs(NEW, NEW[::-1] if task == "reranking" else None)]
    if task == "tagging":  # Only the differences among a word's logits count.
        rows = [row[1:-1] - row[1:-1].mean(1, keepdims=True) for row in rows]
    return np.concatenate(rows)


def answers_of(levin, model, texts, *flags):
    return lines_of(levin("predict", "--model", model, "--precision", 32, *texts, *flags))


@pytest.fixture(scope="module")
def topics(levin, tmp_path_factory):
    """A folder with a tuned `teacher` of four layers, and `texts.txt`, which it has not seen."""
    folder = tmp_path_factory.mktemp("topics")
    save_small_model(transformers.AutoModel, "bert", folder / "encoder", "wordpiece", num_hidden_layers=4)
    rows = topic_rows(700, 0)
    train = write_table(folder / "train.csv", ["text", "label"], rows[:300])
    levin(
        "finetune",
        "--train",
        train,
        "--model",
        folder / "encoder",
        "--output",
        folder / "teacher",
        "--lr",
        3e-3,
        "--epochs",
        12,
    )
    (folder / "texts.txt").write_text("".join(text + "\n" for text, _ in rows[300:]))
    return folder


def distill(levin, topics, output, *flags, inputs=None):
    inputs = inputs or topics / "texts.txt"
    return levin.json("distill", "--model", topics / "teacher", "--input", inputs, "--output", output, *flags)


@pytest.fixture(scope="module")
def static(levin, topics):
    return distill(levin, topics, topics / "static", "--max-loss", 0.05)


@pytest.fixture(scope="module")
def texts(tmp_path_factory):
    file = tmp_path_factory.mktemp("texts") / "texts.txt"
    file.write_text("\n".join(sentences(60)))
    return file


def test_the_first_student_within_the_limit_is_chosen_and_gives_the_teachers_answers(
    levin, topics, static, tmp_path
):
    assert [model["name"] for model in static["models"]] == ["static", "teacher"]
    assert (static["chosen"], static["unseen"], static["by_labels"]) == ("static", True, False)
    assert static["held_out_rows"] == 200
    test = write_table(tmp_path / "test.csv", ["text", "label"], topic_rows(300, 1))
    compared = levin.json(
        "evaluate", "--model", topics / "static", "--against", topics / "teacher", "--input", test
    )
    assert compared["against"]["value"] > 0.9
    assert compared["difference"]["value"] > -0.03
    assert compared["seen"] > 0
    assert not (topics / "static/targets").exists()
    assert not (topics / "static/students/static/checkpoints").exists()


def test_a_student_keeps_calibration_and_abstaining(levin, topics, static):
    known = [text for text, _ in topic_rows(200, 2)]
    own, teachers = (answers_of(levin, topics / name, known, "--abstain") for name in ("static", "teacher"))
    confidence = [np.mean([max(answer["scores"].values()) for answer in each]) for each in (own, teachers)]
    assert confidence[0] == pytest.approx(confidence[1], abs=0.03)
    assert np.mean([answer["label"] is None for answer in own]) < 0.15
    strange = ["寝る grün don't", "猫 спит", "grün grün спит 寝る"]
    assert [answer["label"] for answer in answers_of(levin, topics / "static", strange, "--abstain")] == [
        None
    ] * 3


def test_a_static_student_is_an_ordinary_model(levin, serve, topics, static, tmp_path):
    model = topics / "static"
    long_text = " ".join(sentences(80))
    expected = answers_of(levin, model, [*NEW, long_text, ""])
    assert serve(model).post("/predict", {"inputs": NEW[0]})[0]["label"] == expected[0]["label"]
    [explained] = answers_of(levin, model, ["the dog sat"], "--explain")
    assert max(explained["words"], key=lambda word: word["weight"])["text"] == "dog"
    assert len(lines_of(levin("embed", "--model", model, input="the cat"))[0]) == 64
    export = Export(levin, model, tmp_path / "onnx")
    for runtime in (open_in_onnx_runtime, open_in_open_vino):
        expect_levins_scores(levin, model, export, runtime)
    tuned = levin.json(
        "finetune",
        "--model",
        model,
        "--train",
        write_table(tmp_path / "more.csv", ["text", "label"], topic_rows(200, 3)),
        "--output",
        tmp_path / "tuned",
    )
    assert tuned["estimate"]["value"] > 0.9
    assert (
        "no student is faster"
        in levin(
            "distill",
            "--model",
            model,
            "--input",
            topics / "texts.txt",
            "--output",
            tmp_path / "again",
            status=REFUSED,
        ).stderr
    )


def test_the_report_plots_each_model(browser, topics, static):
    browser.get((topics / "static/report.html").as_uri())
    names = [each.text for each in browser.find_elements("css selector", "svg.plot .points text")]
    assert names == ["static (chosen)", "teacher"]
    assert "rows that neither has trained on" in browser.find_element("tag name", "body").text


def test_the_teacher_is_chosen_if_no_student_will_do_and_another_limit_trains_nothing(levin, tmp_path, texts):
    save_small_model(SEQUENCE, "bert", tmp_path / "teacher", num_labels=1, num_hidden_layers=6)
    command = [
        "distill",
        "--model",
        tmp_path / "teacher",
        "--input",
        texts,
        "--output",
        tmp_path / "out",
        *BRIEFLY,
    ]
    result = levin.json(*command, "--max-loss", 0)
    names = ["static", "1-narrow-layer", "2-narrow-layers", "3-layers", "teacher"]
    assert [model["name"] for model in result["models"]] == names
    assert result["chosen"] == "teacher"
    assert files_in(tmp_path / "out/model") == files_in(tmp_path / "teacher")

    best = min(result["models"][:-1], key=lambda model: model["loss"]["value"])
    done = levin(*command, "--max-loss", min(best["loss"]["value"] + 1e-6, 1), "--json")
    assert json.loads(done.stdout)["chosen"] == best["name"]
    assert "Training" not in done.stderr
    assert files_in(tmp_path / "out/model") == files_in(tmp_path / "out/students" / best["name"] / "model")


@pytest.mark.parametrize("family", CONFIGS)
def test_a_student_with_layers_opens_in_transformers(levin, tmp_path, texts, family):
    layers = {"num_hidden_layers": 6} | (
        {"layer_types": ["sliding_attention", "full_attention"] * 3} if "biases" in family else {}
    )
    save_small_model(SEQUENCE, family, tmp_path / "teacher", TOKENIZERS[family], num_labels=1, **layers)
    command = ["distill", "--model", tmp_path / "teacher", "--input", texts, "--output", tmp_path / "out"]
    levin(*command, "--max-loss", 0, "--epochs", 0.02)
    folder = tmp_path / "out/students/2-narrow-layers/model"
    model, report = SEQUENCE.from_pretrained(folder, output_loading_info=True)
    assert not any(report.values())
    inputs = transformers.AutoTokenizer.from_pretrained(folder)(NEW, padding=True, return_tensors="pt")
    expected = torch.sigmoid(model(**inputs).logits[:, 0]).tolist()
    assert [answer["value"] for answer in answers_of(levin, folder, NEW)] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("student", ["static", "1", "model"])
@pytest.mark.parametrize("task", ["regression", "multi-label", "reranking", "tagging", "embedding"])
def test_each_task_has_each_kind_of_student(levin, built, tmp_path, task, student):
    auto_class, settings = HEADS[task]
    teacher, output = tmp_path / "teacher", tmp_path / "out"
    names = {"id2label": dict(enumerate(["O", "B-x", "I-x"]))} if task == "tagging" else {}
    # Small weights leave a teacher smooth enough to be learnt in a moment.
    save_small_model(auto_class, "bert", teacher, initializer_range=0.05, **settings, **names)
    epochs = 3
    if student == "model":
        student, epochs = tmp_path / "start", 15  # It starts from random weights.
        save_small_model(
            transformers.AutoModel,
            "roberta",
            student,
            hidden_size=30,
            max_position_embeddings=170,
            initializer_range=0.02,
        )
    rows = zip(sentences(80), sentences(80, 1), strict=True) if task == "reranking" else zip(sentences(80))
    table = write_table(
        tmp_path / "rows.csv", ["query", "passage"] if task == "reranking" else ["text"], rows
    )
    command = ["distill", "--model", teacher, "--input", table, "--student", student]
    levin(*command, "--output", tmp_path / "untrained", "--epochs", 0.001)
    levin(*command, "--output", output, "--epochs", epochs)

    exports = [
        Export(levin, tmp_path / name, tmp_path / f"{name}-onnx") for name in ("teacher", "untrained", "out")
    ]
    wanted, untrained, trained = (outputs_of(each, task) for each in exports)
    assert np.mean((trained - wanted) ** 2) < 0.7 * np.mean((untrained - wanted) ** 2)
    export = exports[-1]
    if task == "embedding":
        expect_levins_vectors(levin, output, export)
    elif task == "tagging":
        expect_levins_token_logits(built, output / "model", export, open_in_onnx_runtime, tmp_path)
    else:
        expect_levins_scores(levin, output, export, job="reranking" if task == "reranking" else None)
    if student != "static" and task == "embedding":
        vectors = lines_of(levin("embed", "--model", output, "--precision", 32, input="\n".join(NEW)))
        assert SentenceTransformer(str(output / "model")).encode(NEW) == pytest.approx(
            np.array(vectors), abs=1e-4
        )
        assert len(vectors[0]) == 24
    if student != "static" and task == "reranking":
        scores = [answer["score"] for answer in answers_of(levin, output, NEW[:4], "--job", "reranking")]
        assert CrossEncoder(str(output / "model")).predict([NEW[:2], NEW[2:4]]) == pytest.approx(
            scores, abs=1e-4
        )


def test_an_untrained_student_cannot_pass_by_being_sure_of_itself(levin, topics, tmp_path):
    student, _ = distill(levin, topics, tmp_path / "out", "--student", "static", "--epochs", 0.001)["models"]
    assert student["loss"]["low"] == 0
    assert student["loss"]["high"] > student["loss"]["value"] > 0.3 * (1 - student["agreement"]) > 0.05


def test_thresholds_and_a_rerankers_activation_are_kept(levin, tmp_path, texts):
    pairs = write_table(
        tmp_path / "pairs.csv", ["query", "text"], zip(sentences(60), sentences(60, 1), strict=True)
    )
    kept = {
        "multi-label": {"levin": {"thresholds": [0.2, 0.5, 0.7]}},
        "reranking": {"sbert_ce_default_activation_function": "torch.nn.modules.linear.Identity"},
    }
    for task, settings in kept.items():
        save_small_model(SEQUENCE, "bert", tmp_path / task, **HEADS[task][1], **settings)
        levin(
            "distill",
            "--model",
            tmp_path / task,
            "--input",
            pairs,
            "--output",
            tmp_path / f"{task}-static",
            "--student",
            "static",
            *BRIEFLY,
        )
    config = json.loads((tmp_path / "multi-label-static/model/config.json").read_text())
    assert config["levin"]["thresholds"] == [0.2, 0.5, 0.7]
    export = Export(levin, tmp_path / "reranking-static", tmp_path / "onnx")
    assert export.settings["score_function"] == "none"
    command = ["distill", "--model", tmp_path / "reranking", "--input", texts, "--output", tmp_path / "out"]
    assert "the model scores pairs" in levin(*command, status=REFUSED).stderr


def test_a_published_rerankers_student_ranks_as_it_does(levin, data, tmp_path):
    draws, pairs = random.Random(0), []
    for article in json.loads((data / "squad/train-part-v1.1.json").read_text())["data"]:
        passages = [paragraph["context"] for paragraph in article["paragraphs"]]
        for paragraph in article["paragraphs"][:12]:
            query = paragraph["qas"][0]["question"]
            pairs += [(query, paragraph["context"]), (query, draws.choice(passages))]
    table = write_table(tmp_path / "pairs.csv", ["query", "passage"], pairs)
    flags = ["--input", table, "--output", tmp_path / "student", "--student", 3]
    result = levin.json("distill", "--model", "cross-encoder/ms-marco-MiniLM-L6-v2", *flags)
    assert result["models"][0]["loss"]["value"] < 0.1


def test_labels_teach_and_measure_where_there_are_some(levin, topics, tmp_path):
    # The teacher takes a mat for a place, and these labels take it for a pet.
    rows = [(text, "pets" if "mat" in text else label) for text, label in topic_rows(1500, 4)]
    rows[::5] = [(text, "") for text, _ in rows[::5]]
    rows[1] = (rows[1][0], "no such class")
    table = write_table(tmp_path / "rows.csv", ["text", "label"], rows)
    result = distill(levin, topics, tmp_path / "out", "--student", "static", inputs=table)
    assert result["by_labels"]
    student, teacher = result["models"]
    assert 0.8 < teacher["score"] < 0.95
    assert student["loss"]["value"] == pytest.approx(teacher["score"] - student["score"])
    believed = [
        answers_of(levin, model, ["the mat sat on a"])[0]["scores"]["pets"]
        for model in (tmp_path / "out", topics / "teacher")
    ]
    assert believed[0] > believed[1] + 0.05


def notes_on(levin, teacher, table, output, *flags):
    command = ["distill", "--model", teacher, "--input", table, "--output", output, "--student", "static"]
    done = levin(*command, "--epochs", 0.001, "--start-over", "--json", *flags)
    return done.stderr, json.loads(done.stdout)


def test_only_labels_that_are_plainly_the_teachers_count(levin, topics, tmp_path):
    def notes(header, rows, *flags):
        table = write_table(tmp_path / "rows.csv", header, rows)
        return notes_on(levin, topics / "teacher", table, tmp_path / "out", *flags)[0]

    rows = topic_rows(60, 5)
    assert "none with a label" in notes(["text", "labels"], rows)
    assert "60 with a label" in notes(["text", "labels"], rows, "--label-column", "labels")
    assert "5 with a label" in notes(["text", "label"], [*rows[:5], *((text, "") for text, _ in rows[5:])])
    other = next(topic for topic in TOPICS if topic != rows[0][1])
    said = notes(["text", "label"], [*rows, (rows[0][0], other), ("the the cat", "birds")])
    assert "59 with a label" in said
    assert "come with different labels" in said
    assert 'such as "birds"' in said


@pytest.mark.parametrize(("none", "is_label"), [("[]", True), ("", False)])
@pytest.mark.parametrize("task", ["multi-label", "tagging"])
def test_an_empty_list_is_a_label_and_a_blank_is_not(levin, tmp_path, task, none, is_label):
    auto_class, settings = HEADS[task]
    names = ["O", "B-x", "I-x"] if task == "tagging" else ["x", "y", "z"]
    save_small_model(auto_class, "bert", tmp_path / "teacher", id2label=dict(enumerate(names)), **settings)
    some = json.dumps([{"start": 0, "end": 3, "label": "x"}] if task == "tagging" else ["x", "y"])
    rows = [
        (f"cat {text}", none if index % 2 else some) for index, (text, _) in enumerate(topic_rows(900, 6))
    ]
    table = write_table(tmp_path / "rows.csv", ["text", "spans" if task == "tagging" else "labels"], rows)
    said, result = notes_on(levin, tmp_path / "teacher", table, tmp_path / "out")
    assert f"{900 if is_label else 450} with a label" in said
    assert result["by_labels"] == is_label


def test_an_embedder_learns_both_texts_of_its_pairs(levin, tmp_path):
    save_small_model(transformers.AutoModel, "bert", tmp_path / "teacher")
    texts = [text for text, _ in topic_rows(80, 7)]
    rows = [(index, texts[index], texts[40 + index], "web") for index in range(40)]
    table = write_table(tmp_path / "rows.csv", ["id", "query", "passage", "source"], rows)
    assert "answers 40 texts of yours" in notes_on(levin, tmp_path / "teacher", table, tmp_path / "out")[0]


def test_the_teachers_own_table_gives_a_warning(levin, topics, tmp_path):
    result = distill(
        levin, topics, tmp_path / "out", "--student", "static", *BRIEFLY, inputs=topics / "train.csv"
    )
    assert (result["unseen"], result["by_labels"]) == (False, False)
    assert any("has trained on nearly all" in warning for warning in result["warnings"])
    assert "only the teacher has trained on" in result["summary"]


def test_the_order_and_copies_of_rows_change_nothing(levin, topics, static, tmp_path):
    lines = (topics / "texts.txt").read_text().splitlines()
    table = write_table(tmp_path / "rows.csv", ["id", "text"], enumerate([*lines[::-1], "", *lines[:50]]))
    distill(levin, topics, tmp_path / "out", "--max-loss", 0.05, inputs=table)
    assert files_in(tmp_path / "out/model") == files_in(topics / "static/model")


@pytest.mark.parametrize("student", ["static", 2])
def test_each_stage_resumes_to_the_same_bytes(levin, topics, tmp_path, student):
    inputs = tmp_path / "texts.txt"
    inputs.write_text("\n".join(" ".join(sentences(4, seed, WORDS)) for seed in range(450)))
    flags = ["--student", student, "--epochs", 0.3, "--checkpoint-every", 10]
    distill(levin, topics, tmp_path / "whole", *flags, inputs=inputs)

    output = tmp_path / "broken"
    for _ in range(2):
        assert (
            distill(levin, topics, output, *flags, "--max-time", "0.001s", inputs=inputs)["status"]
            == "time_limit"
        )
    first, second = sorted((output / "targets").iterdir())[:2]
    first.write_bytes(first.read_bytes()[:-4] + b"oops")
    kept = second.stat().st_mtime_ns
    command = [
        levin.path,
        "distill",
        "--model",
        topics / "teacher",
        "--input",
        inputs,
        "--output",
        output,
        *flags,
    ]
    with subprocess.Popen([*map(str, command), "--accelerator", "cpu"], stderr=subprocess.DEVNULL) as process:
        while not any(output.glob("students/*/checkpoints/step-*")) and process.poll() is None:
            time.sleep(0.002)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert second.stat().st_mtime_ns == kept
    distill(levin, topics, output, *flags, inputs=inputs)
    assert files_in(output / "model") == files_in(tmp_path / "whole/model")


def test_nothing_of_the_users_is_written_over(levin, topics, tmp_path, texts):
    def refusal(output, *flags, model=topics / "teacher", inputs=texts):
        return levin(
            "distill", "--model", model, "--input", inputs, "--output", output, *flags, status=REFUSED
        ).stderr

    before = files_in(topics / "teacher")
    assert "teacher" in refusal(topics / "teacher")
    assert files_in(topics / "teacher") == before
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/report.html").write_text("mine")
    assert "is no distillation's" in refusal(tmp_path / "mine", "--start-over")

    output, flags = tmp_path / "out", ["--student", "static", *BRIEFLY]
    distill(levin, topics, output, *flags, inputs=texts)
    assert "other texts" in refusal(output, *flags, inputs=topics / "texts.txt")
    assert "other epochs or seed" in refusal(output, *flags, "--seed", 1)
    assert "holds the teacher" in refusal(output, model=output / "students/static")
    assert "starts from" in refusal(output, "--student", output / "students/static", "--start-over")
    config = output / "students/static/model/config.json"
    config.write_text(config.read_text().replace("pets", "animals"))
    assert "has been changed since" in refusal(output, *flags)
    shutil.copytree(topics / "teacher", output / "students/mine")
    distill(levin, topics, output, *flags, "--seed", 1, "--start-over", inputs=texts)
    assert files_in(output / "students/mine") == before
    config = output / "model/config.json"
    config.write_text(config.read_text().replace("pets", "animals"))
    assert "is left as it is" in refusal(output, *flags, "--start-over")
    assert "animals" in config.read_text()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--student", 4], "below the teacher's 4"),
        (["--student", 0], "below the teacher's 4"),
        (["--max-loss", 1.5], "--max-loss is from 0 to 1"),
        (["--epochs", 0], "--epochs must be above 0"),
        (["--label-column", "topic"], "topic"),
    ],
)
def test_a_wrong_call_is_refused_before_any_work(levin, topics, tmp_path, flags, message):
    command = [
        "distill",
        "--model",
        topics / "teacher",
        "--input",
        topics / "train.csv",
        "--output",
        tmp_path / "out",
    ]
    assert message in levin(*command, *flags, status=REFUSED).stderr
    assert not (tmp_path / "out").exists()


def test_a_malformed_row_is_refused_or_skipped_as_in_training(levin, topics, tmp_path):
    rows = [(index, text) for index, (text, _) in enumerate(topic_rows(60, 5))]
    table = write_table(tmp_path / "rows.csv", ["id", "text"], [*rows[:30], (), (1, "a", "b"), *rows[30:]])
    flags = ["--model", topics / "teacher", "--input", table, "--output", tmp_path / "out"]
    assert "--skip-bad-rows leaves such rows out" in levin("distill", *flags, status=REFUSED).stderr
    said = notes_on(levin, topics / "teacher", table, tmp_path / "out", "--skip-bad-rows")[0]
    assert "60 different rows" in said
    assert "empty rows" not in said


def test_too_few_texts_and_other_jobs_are_refused(levin, topics, tmp_path, texts):
    few = tmp_path / "few.txt"
    few.write_text("the cat\nThe cat\nthe dog\n")
    done = levin(
        "distill", "--model", topics / "teacher", "--input", few, "--output", tmp_path / "out", status=REFUSED
    )
    assert "has 2 different texts" in done.stderr
    save_small_model(transformers.AutoModelForQuestionAnswering, "bert", tmp_path / "answerer")
    done = levin(
        "distill",
        "--model",
        tmp_path / "answerer",
        "--input",
        texts,
        "--output",
        tmp_path / "out",
        status=REFUSED,
    )
    assert "is for question-answering" in done.stderr
