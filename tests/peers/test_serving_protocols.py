"""The fields that `levin serve` follows or refuses, its description of them, and what other tools send."""

import json
import subprocess
import sys

import cohere
import numpy as np
import openai
import pytest
import torch
import transformers
from huggingface_hub import InferenceClient
from huggingface_hub.errors import HfHubHTTPError
from langchain_openai import OpenAIEmbeddings

from servers import Server
from small_models import save_small_model, sentences

CLASSIFIER = transformers.AutoModelForSequenceClassification
KINDS = {
    "embedding": (transformers.AutoModel, {}),
    "classes": (CLASSIFIER, {"num_labels": 3}),
    "labels": (CLASSIFIER, {"num_labels": 3, "problem_type": "multi_label_classification"}),
    "value": (CLASSIFIER, {"num_labels": 1, "problem_type": "regression"}),
    "reranker": (CLASSIFIER, {"num_labels": 1}),
    "entities": (transformers.AutoModelForTokenClassification, {"id2label": {0: "O", 1: "B-X", 2: "I-X"}}),
    "answers": (transformers.AutoModelForQuestionAnswering, {}),
    "masks": (transformers.AutoModelForMaskedLM, {}),
}


def close(expected):
    return pytest.approx(np.asarray(expected), abs=1e-4)


@pytest.fixture(scope="module")
def served(levin, tmp_path_factory):
    """A server for each kind of model, with its `folder` and its `peer` in transformers."""
    servers = {}
    for kind, (head, settings) in KINDS.items():
        folder = tmp_path_factory.mktemp(kind)
        peer = save_small_model(head, "bert", folder, **settings)
        servers[kind] = Server(levin.path, folder, "--threads", 1)
        servers[kind].folder, servers[kind].peer = folder, peer
    yield servers
    assert [server.stop()[0] for server in servers.values()] == [0] * len(KINDS)


def outputs_of(server, *texts):
    tokenizer = transformers.AutoTokenizer.from_pretrained(server.folder)
    with torch.no_grad():
        return server.peer(**tokenizer(*[[text] for text in texts], return_tensors="pt"))[0][0]


def unit_vectors(server, texts):
    return torch.nn.functional.normalize(torch.stack([outputs_of(server, text).mean(0) for text in texts]))


def examples_of(server):
    """Each route for POST, with each example that the server's description has for it."""
    for path, methods in json.loads(server.request("GET", "/openapi.json").text)["paths"].items():
        if "post" in methods:
            for example in methods["post"]["requestBody"]["content"]["application/json"]["examples"].values():
                yield path, example["value"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_field_that_is_not_followed_is_named_on_every_route_and_at_every_level(served, kind):
    server = served[kind]
    examples = list(examples_of(server))
    assert {path for path, _ in examples} == set(json.loads(server.request("GET", "/info").text)["routes"])
    for path, body in examples:
        assert server.post(path, body) == server.post(path, body | {"model": "any", "temperature": None})
        wrong = {"temperature": ["secret"]}
        bodies = [body | wrong]
        if "inputs" in body and path != "/tokenize":
            bodies += [body | {"parameters": wrong}, body | {"options": wrong}]
        if isinstance(body.get("inputs"), dict):
            bodies.append(body | {"inputs": body["inputs"] | wrong})
        if "documents" in body:
            bodies.append(body | {"documents": ["a", {"text": "b"} | wrong]})
        for each in bodies:
            error = str(server.post(path, each, 422))
            assert 'temperature" is not followed' in error
            assert "secret" not in error


def test_a_field_of_another_job_is_refused(served):
    asked = {"question": "the cat", "context": "a dog ran"}
    for kind, inputs, name, value in [
        ("answers", asked, "top_k", 3),
        ("answers", asked, "raw_scores", True),
        ("answers", asked, "truncation_direction", "Left"),
        ("entities", "a", "top_k", 2),
        ("entities", "a", "aggregation_strategy", "none"),
        ("masks", "a [MASK]", "targets", ["cat"]),
        ("masks", "a [MASK]", "function_to_apply", "none"),
        ("classes", "a", "allow_no_answer", True),
        ("classes", "a", "normalize", True),
        ("labels", "a", "threshold", 0.1),
    ]:
        for path in ["/", "/predict"]:
            for fields in [{name: value}, {"parameters": {name: value}}]:
                assert name in served[kind].post(path, {"inputs": inputs, **fields}, 422)["error"]
    client = InferenceClient(served["answers"].url)
    assert client.question_answering(**asked, top_k=1) == client.question_answering(**asked)
    with pytest.raises(HfHubHTTPError, match="candidate_labels"):
        InferenceClient(served["classes"].url).zero_shot_classification("a", ["b", "c"])


def test_an_option_is_followed_beside_the_inputs_and_among_the_parameters(served):
    for kind, path, inputs, fields in [
        ("classes", "/predict", "a", {"top_k": 1}),
        ("classes", "/", "a", {"raw_scores": True}),
        ("classes", "/predict", " ".join(sentences(99)), {"truncation_direction": "Left"}),
        ("masks", "/", "a [MASK]", {"top_k": 2}),
        ("embedding", "/embed", "a", {"normalize": False}),
        ("embedding", "/", "a", {"prompt": "the cat "}),
        ("embedding", "/similarity", {"source_sentence": "a", "sentences": ["cat"]}, {"dimensions": 3}),
    ]:
        plain, beside, among = (
            served[kind].post(path, {"inputs": inputs, **more})
            for more in [{}, fields, {"parameters": fields}]
        )
        assert plain != beside == among
    vector = served["classes"].post("/predict", {"inputs": "a", "job": "embedding", "dimensions": 3})[
        "vector"
    ]
    assert len(vector) == 3


def test_two_texts_are_a_pair_only_for_a_model_of_pairs(served, serve, tmp_path):
    for kind in ["classes", "labels", "value"]:
        error = served[kind].post("/predict", {"inputs": ["the cat", "a dog"]}, 422)["error"]
        assert '[["a"], ["b"]]' in error and '[["a", "b"]]' in error
        assert '[["a"], ["b"]' in served[kind].post("/predict", {"inputs": ["a", "b", "c"]}, 422)["error"]
    expected = outputs_of(served["value"], "the cat", "a dog")
    (named,) = served["value"].post("/predict", {"inputs": {"text": "the cat", "text_pair": "a dog"}})
    assert [named["score"]] == close(expected)
    save_small_model(CLASSIFIER, "bert", tmp_path, id2label={0: "ENTAILMENT", 1: "NEUTRAL"})
    for server in [served["reranker"], serve(tmp_path)]:
        assert [server.post("/predict", {"inputs": ["a", "b"]})] == server.post(
            "/predict", {"inputs": [["a", "b"]]}
        )


def test_an_empty_text_among_others_gets_its_answer(served):
    texts = ["the cat", ""]
    server = served["embedding"]
    expected = unit_vectors(server, texts)
    assert np.array(server.post("/embed", {"inputs": texts})) == close(expected)
    assert server.post("/v1/embeddings", {"input": texts})["data"][1]["embedding"] == close(expected[1])
    inputs = {"source_sentence": texts[0], "sentences": texts}
    assert server.post("/similarity", {"inputs": inputs}) == close(expected @ expected[0])

    best = outputs_of(served["classes"], "").softmax(0).max()
    assert served["classes"].post("/predict", {"inputs": [["a"], [""]]})[1][0]["score"] == close(best)
    assert served["classes"].post("/", {"inputs": texts})[1][0]["score"] == close(best)
    assert served["entities"].post("/", {"inputs": texts})[1] == []
    assert (
        served["answers"].post("/predict", {"inputs": [["a", "cat"], ["a", ""], ["", "a"]]})[1]["answer"]
        == ""
    )
    ranks = served["reranker"].post("/rerank", {"query": "a", "texts": texts})
    (empty,) = [rank["score"] for rank in ranks if rank["index"] == 1]
    assert [empty] == close(outputs_of(served["reranker"], "a", "").sigmoid())


def test_an_empty_text_alone_gets_the_answer_that_it_gets_in_a_list(served):
    server = served["embedding"]
    assert server.post("/embed", {"inputs": ""}) == server.post("/embed", {"inputs": [""]})
    assert server.post("/v1/embeddings", {"input": ""}) == server.post("/v1/embeddings", {"input": [""]})
    for job in ("classes", "entities"):
        (in_a_list,) = served[job].post("/predict", {"inputs": [[""]]})
        assert served[job].post("/predict", {"inputs": ""}) == in_a_list
    (rank,) = served["reranker"].post("/rerank", {"query": "", "texts": ["a"]})
    assert [rank["score"]] == close(outputs_of(served["reranker"], "", "a").sigmoid())


def test_coheres_client_and_jinas_form(served):
    server, documents = served["reranker"], [*sentences(5), ""]
    expected = torch.cat([outputs_of(server, "the cat", text) for text in documents]).sigmoid().topk(4)
    asked = {"model": "any", "query": "the cat", "documents": documents, "top_n": 4}
    first, second = (kind(api_key="unused", base_url=server.url) for kind in [cohere.Client, cohere.ClientV2])
    as_objects = asked | {"documents": [{"text": text} for text in documents]}
    for ranked in [first.rerank(**as_objects), second.rerank(**asked, max_tokens_per_doc=4096)]:
        assert [result.index for result in ranked.results] == expected.indices.tolist()
        assert [result.relevance_score for result in ranked.results] == close(expected.values)
    with pytest.raises(cohere.UnprocessableEntityError, match="max_tokens_per_doc"):
        second.rerank(**asked, max_tokens_per_doc=3)

    answer = server.post("/v1/rerank", asked)
    assert [result["document"]["text"] for result in answer["results"]] == [
        documents[i] for i in expected.indices
    ]
    tokens = transformers.AutoTokenizer.from_pretrained(server.folder)(["the cat"] * 6, documents).input_ids
    assert answer["usage"]["total_tokens"] == sum(map(len, tokens))
    assert server.post("/rerank", asked) == answer
    assert "document" not in server.post("/v1/rerank", asked | {"return_documents": False})["results"][0]
    assert "--label" in served["classes"].post("/v2/rerank", asked, 424)["message"]


@pytest.mark.parametrize("tokenizer", ["wordpiece", "bpe", "unigram"])
def test_tokens_are_those_of_the_models_tokenizer(serve, tmp_path, tokenizer):
    save_small_model(transformers.AutoModel, "bert", tmp_path, tokenizer)
    server, peer = serve(tmp_path), transformers.AutoTokenizer.from_pretrained(tmp_path)
    texts = ["The grün кошка </s> 猫 🙂 don't", "", " ".join(sentences(60))]

    def in_teis_form(text, id_, is_special, offsets):
        start, stop = (None if is_special else len(text[:at].encode()) for at in offsets)
        letters = peer.convert_ids_to_tokens(id_) if is_special else text[slice(*offsets)]
        return {"id": id_, "text": letters, "special": bool(is_special), "start": start, "stop": stop}

    for fields in [{}, {"add_special_tokens": False}]:
        for text, tokens in zip(texts, server.post("/tokenize", {"inputs": texts, **fields}), strict=True):
            cut = peer(text, **fields).encodings[0]
            parts = zip(cut.ids, cut.special_tokens_mask, cut.offsets, strict=True)
            assert tokens == [in_teis_form(text, *part) for part in parts]
    assert "bytes in all" in server.post("/tokenize", {"inputs": ["a " * 60_000] * 2}, 413)["error"]


def test_langchains_embeddings(served):
    server = served["embedding"]
    client = OpenAIEmbeddings(base_url=server.url + "/v1", api_key="unused", check_embedding_ctx_length=False)
    texts = [f"{index} {'кошка спит ' * 190}" for index in range(998)] + ["", "the cat"]
    vectors = client.embed_documents(texts)
    assert len(vectors) == 1000
    assert np.array(vectors[-2:]) == close(unit_vectors(server, texts[-2:]))
    assert len(server.post("/embed", {"inputs": texts})) == 1000  # Escaped, these are 11 MB.

    # By default it sends ids from tiktoken, which would download its vocabulary here.
    for ids in [[[9906, 1917]], [[9906] * 400] * 1000]:
        with pytest.raises(openai.APIStatusError, match="check_embedding_ctx_length=False"):
            client.client.create(input=ids, model=client.model)


def test_what_llamaindex_and_open_webui_send(served):
    texts, server = ["the cat", "a dog"], served["embedding"]
    expected = unit_vectors(server, texts)
    # LlamaIndex's TextEmbeddingsInference.
    assert np.array(server.post("/embed", {"inputs": texts, "truncate": True})) == close(expected)
    # Open WebUI, without and with RAG_EMBEDDING_PREFIX_FIELD_NAME=prompt.
    assert server.post("/v1/embeddings", {"input": texts, "model": "m"})["data"][1]["embedding"] == close(
        expected[1]
    )
    prefixed = server.post("/v1/embeddings", {"input": ["cat"], "model": "m", "prompt": "the "})
    assert prefixed["data"][0]["embedding"] == close(expected[0])

    # LlamaIndex's TextEmbeddingInference; then its JinaRerank and Open WebUI's external reranker.
    server, asked = served["reranker"], {"model": "m", "query": "a", "documents": texts, "top_n": 2}
    ranks = [
        (rank["index"], rank["score"]) for rank in server.post("/rerank", {"query": "a", "texts": texts})
    ]
    assert [
        (each["index"], each["relevance_score"]) for each in server.post("/v1/rerank", asked)["results"]
    ] == ranks
    assert "top_n" in server.post("/v1/rerank", asked | {"top_n": 0}, 422)["detail"]


@pytest.mark.parametrize("kind", ["classes", "reranker", "entities", "answers", "masks"])
def test_schemathesis_finds_no_failure_and_no_answer_that_is_not_described(served, tmp_path, kind):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "run", served[kind].url + "/openapi.json"]
    options = ["--checks", checks, "--phases", "examples,fuzzing", "--max-examples", "10", "--seed", "1"]
    done = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
