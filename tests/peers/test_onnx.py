"""Exported models give Levin's answers in ONNX Runtime and OpenVINO."""

import csv
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import transformers
from onnxruntime.quantization import quantize_dynamic
from safetensors.numpy import load_file, save_file
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, Normalize, Pooling, Transformer

from small_models import CONFIGS, WORDS, save_small_model, sentences

sys.modules["openvino_telemetry"] = None  # Or importing OpenVINO reports that to its maker.
import openvino  # noqa: E402

TOLERANCE = 1e-4
REFUSED = 2
WIDTH = 24
TEXTS = ["cat", *sentences(2, 1), "the Cat " * 14, *sentences(4, 2), "a dog ran far " * 9]
# Each batch has another size and length. The last has its padding in front.
BATCHES = [(slice(0, 1), "right"), (slice(1, 4), "right"), (slice(4, 9), "right"), (slice(0, 4), "left")]
TOKENIZERS = dict(zip(CONFIGS, ["wordpiece", "bpe", "unigram"] * 3, strict=True))
SEQUENCE = transformers.AutoModelForSequenceClassification
HEADS = {
    "classification": (SEQUENCE, {"num_labels": 3}),
    "regression": (SEQUENCE, {"num_labels": 1, "problem_type": "regression"}),
    "multi-label": (SEQUENCE, {"num_labels": 3, "problem_type": "multi_label_classification"}),
    "reranking": (SEQUENCE, {"num_labels": 1}),
    "tagging": (transformers.AutoModelForTokenClassification, {"num_labels": 3}),
    "question-answering": (transformers.AutoModelForQuestionAnswering, {}),
    "fill-mask": (transformers.AutoModelForMaskedLM, {}),
    "embedding": (transformers.AutoModel, {}),
}
SCORE_FUNCTIONS = {
    "none": lambda x: x,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "softmax": lambda x: np.exp(x) / np.exp(x).sum(),
}


def open_in_onnx_runtime(file):
    onnx.checker.check_model(file, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, options)
    return lambda inputs: session.run(None, {each.name: inputs[each.name] for each in session.get_inputs()})


def open_in_open_vino(file):
    model = openvino.Core().compile_model(
        file, "CPU", {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    )
    return lambda inputs: model(
        {name: inputs[name] for each in model.inputs for name in each.names & set(inputs)}
    ).to_tuple()


class Export:
    """An exported folder, used as the manual says: with nothing but its own files."""

    def __init__(self, levin, model, folder, *flags):
        self.result = levin.json("export", "--model", model, "--output", folder, *flags)
        self.file = folder / "model.onnx"
        self.config = json.loads((folder / "config.json").read_text())
        self.settings = self.config["levin"]["export"]
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)

    def outputs(self, texts, seconds=None, runtime=open_in_onnx_runtime):
        """A text's row and its outputs without padding, for each text of each batch."""
        run = runtime(self.file)
        texts = [self.settings.get("prompt", "") + text for text in texts]
        for rows, side in BATCHES:
            inputs = self.tokenizer(
                texts[rows],
                seconds and seconds[rows],
                padding=True,
                padding_side=side,
                truncation=True,
                return_tensors="np",
            )
            if "prompt_length" in self.settings:
                inputs["prompt_length"] = np.full(len(texts[rows]), self.settings["prompt_length"])
            assert sorted(inputs) == sorted(self.result["inputs"])
            outputs = run(inputs)
            has_tokens = self.settings["task"] in ("tagging", "question-answering", "fill-mask")
            for index, mask in enumerate(inputs["attention_mask"]):
                yield (
                    rows.start + index,
                    [each[index][mask == 1] if has_tokens else each[index] for each in outputs],
                )


def lines_of(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def expect_levins_vectors(levin, model, export, runtime=open_in_onnx_runtime):
    expected = lines_of(levin("embed", "--model", model, "--precision", 32, input="\n".join(TEXTS)))
    assert export.result["outputs"] == ["sentence_embedding"]
    for row, [vector] in export.outputs(TEXTS, runtime=runtime):
        assert vector == pytest.approx(expected[row], abs=TOLERANCE)


def expect_levins_scores(levin, model, export, runtime=open_in_onnx_runtime, job=None):
    seconds = TEXTS[::-1] if job else None
    words = [text for pair in zip(TEXTS, seconds, strict=True) for text in pair] if job else TEXTS
    expected = lines_of(
        levin("predict", "--model", model, "--precision", 32, *["--job", job] * bool(job), *words)
    )
    labels = [export.config["id2label"][str(index)] for index in range(len(export.config["id2label"]))]
    for row, [logits] in export.outputs(TEXTS, seconds, runtime):
        scores = SCORE_FUNCTIONS[export.settings["score_function"]](logits)
        answer = expected[row]
        due = [answer["scores"][label] for label in labels] if "scores" in answer else [*answer.values()]
        assert scores == pytest.approx(due, abs=TOLERANCE)
        if "labels" in answer:
            given = [
                label
                for label, is_given in zip(
                    labels, scores >= export.config["levin"]["thresholds"], strict=True
                )
                if is_given
            ]
            assert sorted(given) == sorted(answer["labels"])


def expect_levins_guesses(levin, model, export, runtime):
    texts = [f"{text} {export.tokenizer.mask_token}" for text in TEXTS]
    expected = lines_of(levin("predict", "--model", model, "--precision", 32, "--job", "fill-mask", *texts))
    for row, [logits] in export.outputs(texts, runtime=runtime):
        scores = SCORE_FUNCTIONS["softmax"](logits[-2])
        [guesses] = expected[row]["masks"]
        assert [scores[guess["id"]] for guess in guesses] == pytest.approx(
            [guess["score"] for guess in guesses], rel=TOLERANCE
        )


def expect_levins_token_logits(built, model, export, runtime, folder):
    is_tagger = export.settings["task"] == "tagging"
    assert export.result["outputs"] == (["logits"] if is_tagger else ["start_logits", "end_logits"])
    batch = export.tokenizer(TEXTS, return_token_type_ids=True)
    fields = {
        f"{row}/tokens/{name}": np.array(values, np.int32)
        for name in ("input_ids", "token_type_ids")
        for row, values in enumerate(batch[name])
    }
    save_file(fields, folder / "batch")
    built("tests/peers/onnx_outputs")("tokens", model, folder / "batch", folder, export.settings["task"])
    expected = load_file(folder / "expected")
    for row, outputs in export.outputs(TEXTS, runtime=runtime):
        assert np.column_stack(outputs) == pytest.approx(expected[f"{row}/0"], abs=TOLERANCE)


@pytest.mark.parametrize("task", HEADS)
@pytest.mark.parametrize("family", CONFIGS)
def test_each_family_and_task_gives_levins_answers(levin, built, tmp_path, family, task):
    auto_class, settings = HEADS[task]
    model = tmp_path / "model"
    save_small_model(auto_class, family, model, TOKENIZERS[family], **settings)
    export = Export(levin, model, tmp_path / "onnx")
    # OpenVINO is slow to compile, so it gets each family and each task once.
    is_for_both = list(CONFIGS).index(family) % len(HEADS) == list(HEADS).index(task)
    for runtime in [open_in_onnx_runtime, *[open_in_open_vino] * is_for_both]:
        if task == "embedding":
            expect_levins_vectors(levin, model, export, runtime)
        elif task == "fill-mask":
            expect_levins_guesses(levin, model, export, runtime)
        elif auto_class is SEQUENCE:
            expect_levins_scores(levin, model, export, runtime, task if task == "reranking" else None)
        else:
            expect_levins_token_logits(built, model, export, runtime, tmp_path)


def test_the_second_text_of_a_pair_has_its_type(levin, tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/bert", tmp_path / "start")
    model = SEQUENCE.from_pretrained(tmp_path / "start", num_labels=1, initializer_range=1.0)
    model.save_pretrained(tmp_path / "start")
    export = Export(levin, tmp_path / "start", tmp_path / "onnx")
    assert "token_type_ids" in export.result["inputs"]
    expect_levins_scores(levin, tmp_path / "start", export, job="reranking")


def test_the_manuals_program_gives_levins_scores(levin, tmp_path, monkeypatch):
    save_small_model(SEQUENCE, "bert", tmp_path / "model", num_labels=3)
    levin("export", "--model", tmp_path / "model", "--output", tmp_path / "tickets-onnx")
    page = (Path(__file__).parents[2] / "docs/export.md").read_text()
    monkeypatch.chdir(tmp_path)
    program = {}
    exec(page.partition("```python\n")[2].partition("```")[0], program)
    answers = lines_of(levin("predict", "--model", "model", "--precision", 32, *program["texts"]))
    expected = np.array([list(answer["scores"].values()) for answer in answers])
    assert program["scores"] == pytest.approx(expected, abs=TOLERANCE)


@pytest.mark.parametrize("include_prompt", [True, False])
def test_an_embedders_file_has_its_modules(levin, tmp_path, include_prompt):
    save_small_model(transformers.AutoModel, "roberta", tmp_path / "encoder")
    kinds = ["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]
    modules = [
        Transformer(str(tmp_path / "encoder"), max_seq_length=30),
        Pooling(WIDTH, kinds, include_prompt=include_prompt),
        Dense(6 * WIDTH, 20, use_residual=True),
        Normalize(),
        Dense(20, 20, bias=False, activation_function=torch.nn.GELU(), use_residual=True),
        Normalize(),
    ]
    model = tmp_path / "model"
    SentenceTransformer(
        modules=modules, prompts={"query": "a mat: "}, default_prompt_name="query", truncate_dim=12
    ).save(str(model), create_model_card=False)
    file = model / "sentence_bert_config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"do_lower_case": True}))
    expect_levins_vectors(levin, model, Export(levin, model, tmp_path / "onnx"))


@pytest.mark.parametrize(
    ("family", "task"),
    [("bert", "classification"), ("mpnet", "classification"), ("modernbert", "multi-label")],
)
def test_a_run_keeps_its_labels_calibration_and_thresholds(levin, tmp_path, family, task):
    save_small_model(transformers.AutoModel, family, tmp_path / "start", TOKENIZERS[family])
    labels = {"pets": WORDS[:9], "grün;pets" if task == "multi-label" else "grün": WORDS[9:], "both": WORDS}
    with (tmp_path / "t.csv").open("w", newline="") as stream:
        rows = [[text, label] for label, words in labels.items() for text in sentences(20, 3, words)]
        csv.writer(stream).writerows([["text", "label"], *rows])
    flags = ["--train", tmp_path / "t.csv", "--task", task, "--steps", 6, "--seq-length", 128]
    flags += ["--label-separator", ";"] * (task == "multi-label")
    levin("finetune", "--model", tmp_path / "start", "--output", tmp_path / "run", *flags)
    export = Export(levin, tmp_path / "run", tmp_path / "onnx")
    assert sorted(export.config["label2id"]) == ["both", "grün", "pets"]
    expect_levins_scores(levin, tmp_path / "run", export)
    expect_levins_vectors(
        levin, tmp_path / "run", Export(levin, tmp_path / "run", tmp_path / "onnx", "--job", "embedding")
    )


@pytest.mark.parametrize("family", ["bert", "modernbert"])
def test_int8_is_small_and_closer_than_onnx_runtimes_own(levin, tmp_path, family):
    shape = {"hidden_size": 96, "intermediate_size": 256, "vocab_size": 2000, "initializer_range": 0.05}
    save_small_model(transformers.AutoModel, family, tmp_path / "model", **shape)
    exact = Export(levin, tmp_path / "model", tmp_path / "32")
    small = Export(levin, tmp_path / "model", tmp_path / "8", "--precision", "int8")
    assert small.file.stat().st_size < 0.35 * exact.file.stat().st_size

    def vectors(export, runtime=open_in_onnx_runtime):
        return np.array([vector for _, [vector] in export.outputs(TEXTS, runtime=runtime)])

    due = vectors(exact)
    quantize_dynamic(exact.file, exact.file, ["MatMul", "Gather"], per_channel=True, reduce_range=True)
    peers_error = np.linalg.norm(vectors(exact) - due)
    for runtime in (open_in_onnx_runtime, open_in_open_vino):
        assert np.linalg.norm(vectors(small, runtime) - due) < min(peers_error, 0.05 * np.linalg.norm(due))


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_too_many_tokens_and_unknown_ids_are_errors(levin, tmp_path, family):
    save_small_model(transformers.AutoModel, family, tmp_path / "model")
    export = Export(levin, tmp_path / "model", tmp_path / "onnx")
    run = open_in_onnx_runtime(export.file)

    def inputs(length, token=7):
        ones = np.ones((1, length), np.int64)
        return {"input_ids": token * ones, "attention_mask": ones, "token_type_ids": 0 * ones}

    most = export.settings["max_length"]
    assert np.isfinite(run(inputs(most))[0]).all()
    for wrong in (inputs(most + 1), inputs(3, export.config["vocab_size"])):
        with pytest.raises(Exception, match="out of data bounds"):
            run(wrong)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_only_an_earlier_export_is_replaced(levin, tmp_path):
    model, output = tmp_path / "model", tmp_path / "onnx"
    save_small_model(transformers.AutoModel, "bert", model)

    def expect_refusal(folder, message):
        before = contents(tmp_path)
        assert message in levin("export", "--model", model, "--output", folder, status=REFUSED).stderr
        assert contents(tmp_path) == before

    levin("export", "--model", model, "--output", output, "--precision", "int8")
    (output / "model.onnx_data").write_text("of an earlier and larger model")
    result = levin.json("export", "--model", model, "--output", output)
    assert sorted(map(Path, result["files"])) == sorted(output.iterdir())
    assert not (output / "model.onnx_data").exists()
    assert "MatMulInteger" not in {node.op_type for node in onnx.load(output / "model.onnx").graph.node}

    (output / "notes.txt").write_text("mine")
    expect_refusal(output, "notes.txt")
    expect_refusal(output / "notes.txt", "notes.txt")
    expect_refusal(model, "config.json")
    (tmp_path / "other").mkdir()
    (tmp_path / "other/model.onnx").write_text("from another program")
    expect_refusal(tmp_path / "other", "model.onnx")


def test_a_private_models_export_is_private(levin, tmp_path):
    save_small_model(transformers.AutoModel, "bert", tmp_path / "model")
    (tmp_path / "model").chmod(0o700)
    files = levin.json("export", "--model", tmp_path / "model", "--output", tmp_path / "onnx")["files"]
    assert {Path(file).stat().st_mode & 0o077 for file in files} == {0}


def own_examples(name):
    draws = np.random.default_rng(0)
    for length in [1, 9, 2, 5, 3, 40, 17, 6, 11]:
        if name == "images":
            yield {
                "values/image": draws.normal(size=(3, 11, 9)).astype(np.float32),
                "values/label": np.array(1, np.int32),
            }
        else:
            yield {
                "tokens/ids": draws.integers(50, size=length, dtype=np.int32),
                "values/extra": draws.normal(size=4).astype(np.float32),
                "values/starts": np.array([0, (length + 1) // 2], np.int32),
            }


def padded(arrays, side):
    longest = max(map(len, arrays))
    widths = [(longest - len(x), 0) if side == "left" else (0, longest - len(x)) for x in arrays]
    return np.stack([np.pad(x, width, constant_values=0) for x, width in zip(arrays, widths, strict=True)])


# The outputs that have a row for each token.
BY_TOKEN = {"images": [], "recurrent": [0], "along_tokens": [0, 1, 2, 5, 6, 7, 8], "attending": [0, 1, 2, 3]}


@pytest.mark.parametrize(
    ("name", "option"), [("images", "external"), ("recurrent", ""), ("along_tokens", ""), ("attending", "")]
)
def test_a_model_of_ones_own(built, tmp_path, name, option):
    examples = list(own_examples(name))
    save_file(
        {f"{row}/{key}": x for row, fields in enumerate(examples) for key, x in fields.items()},
        tmp_path / "batch",
    )
    built("tests/peers/onnx_outputs")("own", name, tmp_path / "batch", tmp_path, option)
    expected = load_file(tmp_path / "expected")
    if option == "external":
        assert (tmp_path / "model.onnx_data").stat().st_size > 0

    for runtime in (open_in_onnx_runtime, open_in_open_vino):
        run = runtime(tmp_path / "model.onnx")
        for rows, side in BATCHES:
            inputs = {}
            for key in examples[0].keys() - {"values/label"}:
                arrays = [fields[key] for fields in examples[rows]]
                if key.startswith("tokens"):
                    inputs["attention_mask"] = padded([np.ones(len(x), np.int64) for x in arrays], side)
                x = padded(arrays, side) if key.startswith("tokens") else np.stack(arrays)
                inputs[key.partition("/")[2]] = x.astype(np.int64) if x.dtype == np.int32 else x
            for output, values in enumerate(run(inputs)):
                for index, found in enumerate(values):
                    due = expected[f"{rows.start + index}/{output}"]
                    has_tokens = output in BY_TOKEN[name]
                    kept = found[inputs["attention_mask"][index] == 1] if has_tokens else found
                    assert kept.astype(np.float32) == pytest.approx(due, abs=TOLERANCE), (
                        runtime,
                        rows,
                        output,
                    )
