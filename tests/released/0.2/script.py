"""A user's script, which names each function, keyword and route. Its argument is tests/fixtures."""

import json
import subprocess
import sys
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import levin

fixtures = Path(sys.argv[1])
bert, table, text = fixtures / "bert", fixtures / "letters.csv", fixtures / "letters.txt"
short = {"model": bert, "steps": 2, "batch_size": 4, "seq_length": 16}


def has(value, keys):
    assert value.keys() >= set(keys.split()), value


has(levin.pretrain(input=text, validation=text, output="released/pretrained", **short), "status step metrics")
tuned = levin.finetune(train=table, validation=table, task="classification", output="released/tuned", **short)
has(tuned, "status step metrics warnings")
has(levin.evaluate(model="released/tuned", input=table)["metrics"], "accuracy macro_f1")
levin.finetune(
    [("a b", "c", 0.5), ("d", "e f", 0.1)] * 8, task="regression", output="released/ranker", **short
)

model = levin.load(
    model="released/tuned", precision=32, accelerator="cpu", threads=1, seq_length=16, batch_size=2
)
assert isinstance(model, levin.Model)
assert model.task == "classification"
reading = {"text_column": "text", "no_header": False, "encoding": "auto"}
has(model.predict(texts=table, top=1, keep_column="text", **reading)[0], "label scores text")
assert model.predict("a b")["label"] in model.labels
has(
    levin.load("released/ranker").rerank(query="a", texts=table, top=1, label=None, **reading)[0],
    "index score text",
)
encoder = levin.load(bert)
vectors = encoder.embed(texts=table, normalize=True, prompt="a ", prompt_name=None, dimensions=8, **reading)
assert vectors.shape[1] == 8
has(encoder.fill_mask(text="a [MASK]", top=1)[0][0], "token id score")
assert issubclass(levin.InputError, levin.Error)
assert issubclass(levin.InputError, ValueError)
assert issubclass(levin.LevinWarning, Warning)
assert all([levin.Entity, levin.Guess, levin.Prediction, levin.RankedText, levin.Result, levin.__version__])


@contextmanager
def serving(folder):
    command = [sys.executable, "-m", "levin", "serve", "--model", folder, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        url = server.stdout.readline().split()[-1]

        def call(route, **fields):
            with urllib.request.urlopen(
                url + route, json.dumps(fields).encode() if fields else None
            ) as answer:
                return (
                    json.load(answer) if "json" in answer.headers.get("Content-Type", "") else answer.read()
                )

        try:
            yield call
        finally:
            server.terminate()


with serving(bert) as call:
    embedded = call("/v1/embeddings", input=["a"], encoding_format="float", dimensions=8)
    has(embedded, "object data model usage")
    has(embedded["data"][0], "object index embedding")
    assert len(call("/embed", inputs="a", normalize=True, dimensions=8, truncation_direction="Left")[0]) == 8
    assert len(call("/similarity", inputs={"source_sentence": "a", "sentences": ["b", "c"]})) == 2
    has(call("/predict", inputs="a [MASK]", parameters={"top_k": 1})["masks"][0][0], "token id score")
    has(call("/info"), "model_id model_type max_input_length version task takes_pairs routes accelerator")
    has(call("/v1/models")["data"][0], "id object")
    assert b"te_request_count" in call("/metrics")
    assert b"<html" in call("/")
    call("/health")
with serving("released/tuned") as call:
    has(call("/predict", inputs="a", raw_scores=True, truncate=False)[0], "label score")
    has(call("/", inputs="a")[0][0], "label score")
with serving("released/ranker") as call:
    has(call("/rerank", query="a", texts=["b"], return_text=True, raw_scores=True)[0], "index score text")
print("unchanged")
