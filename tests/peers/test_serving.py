"""What `levin serve` answers, through real clients, against sentence-transformers and transformers."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openai
import pytest
import torch
import transformers
from huggingface_hub import InferenceClient
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Normalize, Pooling, Transformer
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer

from small_models import CONFIGS, save_small_model, sentences

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = ["My card has not come.", "Wo ist meine Karte? 🙂", 'a "b"\n\\c', "word " * 600]


def close(expected):
    return pytest.approx(np.asarray(expected), abs=1e-4)


def logits_of(model, folder, *texts, **options):
    tokenizer = AutoTokenizer.from_pretrained(folder, truncation_side=options.pop("side", "right"))
    with torch.no_grad():
        return model(**tokenizer(*texts, return_tensors="pt", **options)).logits[0]


def scores_by_label(predictions):
    assert predictions == sorted(predictions, key=lambda each: -each["score"])
    return np.array([each["score"] for each in sorted(predictions, key=lambda each: each["label"])])


@pytest.fixture(scope="module")
def minilm():
    return SentenceTransformer(MINILM)


def test_openais_client(serve, minilm):
    client = openai.OpenAI(
        base_url=serve(MINILM, environment={"LEVIN_API_KEY": "k3y"}).url + "/v1", api_key="k3y"
    )
    expected = minilm.encode(TEXTS)
    for options in [{}, {"encoding_format": "float"}]:  # It asks for base64 by itself.
        response = client.embeddings.create(model="../../etc/passwd", input=TEXTS, **options)
        assert np.array([item.embedding for item in response.data]) == close(expected)
        assert [item.index for item in response.data] == [0, 1, 2, 3]
    assert response.model == MINILM == client.models.list().data[0].id
    tokens = minilm.tokenizer(TEXTS, truncation=True, max_length=256).input_ids
    assert response.usage.prompt_tokens == response.usage.total_tokens == sum(map(len, tokens))

    short = client.embeddings.create(model="any", input=TEXTS[0], dimensions=10).data[0].embedding
    assert short == close(minilm.encode(TEXTS[0], truncate_dim=10, normalize_embeddings=True))
    for wrong, told in [
        ({"input": []}, "empty"),
        ({"input": [[1, 2]]}, "token ids"),
        ({"input": "a", "dimensions": 385}, "384"),
    ]:
        with pytest.raises(openai.BadRequestError, match=told) as raised:
            client.embeddings.create(model="any", **wrong)
        assert raised.value.type == "invalid_request_error"
    with pytest.raises(openai.AuthenticationError):
        client.with_options(api_key="k3z").embeddings.create(model="any", input="a")


def test_huggingface_hubs_client(serve, minilm):
    url = serve(MINILM).url
    expected = minilm.encode(TEXTS)
    for client in [InferenceClient(url), InferenceClient(base_url=url), InferenceClient(url + "/embed")]:
        assert client.feature_extraction(TEXTS) == close(expected)
        assert client.feature_extraction(TEXTS[0], normalize=True, truncate=True) == close(expected[:1])
    client = InferenceClient(url, provider="hf-inference")
    assert client.sentence_similarity(TEXTS[0], TEXTS) == close(expected @ expected[0])
    assert client.health_check()
    info = client.get_endpoint_info()
    assert (info["model_type"], info["max_input_length"]) == ({"embedding": {"pooling": "mean"}}, 256)


@pytest.mark.parametrize("modules", [[], [Normalize()]])
def test_vectors_follow_the_folder_unless_the_request_says_otherwise(serve, tmp_path, modules):
    save_small_model(AutoModel, "roberta", tmp_path / "encoder")
    layers = [Transformer(str(tmp_path / "encoder"), max_seq_length=20), Pooling(24, "mean", False), *modules]
    prompts = {"query": "the dog: ", "document": "a mat "}
    model = SentenceTransformer(
        modules=layers, prompts=prompts, default_prompt_name="document", truncate_dim=9
    )
    model.save(str(tmp_path), create_model_card=False)
    model, server = SentenceTransformer(str(tmp_path)), serve(tmp_path)
    texts = [*sentences(3), " ".join(sentences(9))]

    def embed(**fields):
        return np.array(server.post("/embed", {"inputs": texts, **fields}))

    def unit(**options):
        return close(model.encode(texts, normalize_embeddings=True, **options))

    assert np.array(server.post("/", {"inputs": texts})) == close(model.encode(texts))
    assert embed() == unit()
    assert embed(prompt_name="query") == unit(prompt_name="query")
    assert embed(normalize=False) == close(
        SentenceTransformer(modules=layers[:2]).encode(texts, prompt="a mat ")[:, :9]
    )
    model.tokenizer.truncation_side = "left"
    assert embed(truncation_direction="Left") == unit()
    assert '"document", "query"' in server.post("/embed", {"inputs": "a", "prompt_name": "x"}, 422)["error"]
    assert "20 tokens" in server.post("/embed", {"inputs": texts, "truncate": False}, 413)["error"]
    assert server.request("POST", "/embed", {"inputs": texts[-1:] * 2}).getheader("X-Truncated-Texts") == "2"


@pytest.mark.parametrize("family", CONFIGS)
def test_each_family_classifies(serve, tmp_path, family):
    model = save_small_model(AutoModelForSequenceClassification, family, tmp_path, num_labels=3)
    server, (first, second) = serve(tmp_path), sentences(2)
    single, pair = logits_of(model, tmp_path, first), logits_of(model, tmp_path, first, second)
    assert scores_by_label(server.post("/predict", {"inputs": first})) == close(single.softmax(0))
    assert scores_by_label(server.post("/predict", {"inputs": [[first, second]]})[0]) == close(
        pair.softmax(0)
    )
    batch = server.post("/predict", {"inputs": [[first], [first, second]], "raw_scores": True})
    assert np.array(list(map(scores_by_label, batch))) == close(torch.stack([single, pair]))


def test_a_classifiers_other_routes(serve, tmp_path):
    model = save_small_model(AutoModelForSequenceClassification, "bert", tmp_path, num_labels=3)
    server, text = serve(tmp_path, "--seq-length", 12), " ".join(sentences(5))
    for side in ["left", "right"]:
        expected = logits_of(model, tmp_path, text, truncation=True, max_length=12, side=side).softmax(0)
        assert scores_by_label(
            server.post("/predict", {"inputs": text, "truncation_direction": side})
        ) == close(expected)
    best = InferenceClient(server.url).text_classification(text, top_k=2)
    assert [each.score for each in best] == close(expected.topk(2).values)
    assert server.post("/embed", {"inputs": "a"}, 424)["error_type"] == "Backend"
    assert "--label" in server.post("/rerank", {"query": "a", "texts": ["b"]}, 424)["error"]
    ranked = serve(tmp_path, "--label", "LABEL_2").post("/rerank", {"query": "a", "texts": ["cat"]})
    assert ranked[0]["score"] == close(logits_of(model, tmp_path, "a", "cat").softmax(0)[2])


@pytest.mark.parametrize(
    ("problem", "labels", "activation"),
    [("regression", 1, torch.clone), ("multi_label_classification", 6, torch.sigmoid)],
)
def test_values_and_several_labels(serve, tmp_path, problem, labels, activation):
    model = save_small_model(
        AutoModelForSequenceClassification, "bert", tmp_path, num_labels=labels, problem_type=problem
    )
    answer = serve(tmp_path).post("/predict", {"inputs": "the cat"})
    assert scores_by_label(answer) == close(activation(logits_of(model, tmp_path, "the cat")))
    assert all(each.get("selected") == (each["score"] >= 0.5 if labels > 1 else None) for each in answer)


def test_reranking(serve, tmp_path):
    model = save_small_model(AutoModelForSequenceClassification, "bert", tmp_path, num_labels=1)
    server, texts = serve(tmp_path), sentences(70)
    logits = torch.cat([logits_of(model, tmp_path, "the cat", text) for text in texts])
    for path, fields, expected in [("/rerank", {}, logits.sigmoid()), ("/", {"raw_scores": True}, logits)]:
        ranks = server.post(path, {"query": "the cat", "texts": texts, "return_text": True, **fields})
        assert [rank["score"] for rank in ranks] == close(expected.sort(descending=True).values)
        assert [rank["score"] for rank in ranks] == close([expected[rank["index"]] for rank in ranks])
        assert all(rank["text"] == texts[rank["index"]] for rank in ranks)
    assert server.post("/rerank", {"query": "a", "texts": ["b"]})[0].keys() == {"index", "score"}
    assert (
        "with each text"
        in server.post("/rerank", {"query": "a " * 50_000, "texts": ["b"] * 200}, 413)["error"]
    )


def test_tagging_is_the_commands(serve, levin, tmp_path):
    tags = dict(enumerate(["O", "B-PET", "I-PET"]))
    save_small_model(transformers.AutoModelForTokenClassification, "bert", tmp_path, id2label=tags)
    server, texts = serve(tmp_path), [*sentences(3), " ".join(sentences(90))]
    printed = levin("predict", "--model", tmp_path, "--input", "-", "--precision", 32, input="\n".join(texts))
    expected = list(map(json.loads, printed.stdout.splitlines()))
    assert expected[-1]["entities"]
    assert server.post("/predict", {"inputs": [[text] for text in texts]}) == expected
    found = InferenceClient(server.url).token_classification(texts[-1])
    assert [(e.entity_group, e.word, e.start, e.end, e.score) for e in found] == [
        tuple(e.values()) for e in expected[-1]["entities"]
    ]
    assert "a batch is" in server.post("/predict", {"inputs": texts[:2]}, 422)["error"]


def test_answering_is_the_commands(serve, levin, tmp_path):
    save_small_model(transformers.AutoModelForQuestionAnswering, "bert", tmp_path)
    server, asked = serve(tmp_path), {"question": "the cat", "context": " ".join(sentences(60))}
    (tmp_path / "asked.jsonl").write_text(json.dumps(asked))
    expected = json.loads(
        levin("predict", "--model", tmp_path, "--input", tmp_path / "asked.jsonl", "--precision", 32).stdout
    )
    assert (
        server.post("/predict", {"inputs": asked})
        == server.post("/predict", {"inputs": [*asked.values()]})
        == expected
    )
    assert InferenceClient(server.url).question_answering(**asked).answer == expected["answer"]
    assert "context" in server.post("/predict", {"inputs": "the cat"}, 422)["error"]


def test_a_pretrained_model_fills_masks_and_embeds(serve, levin, tmp_path):
    save_small_model(transformers.AutoModelForMaskedLM, "modernbert", tmp_path)
    server, text = serve(tmp_path), "the [MASK] sat on a [MASK]"
    expected = levin.json("fill-mask", "--model", tmp_path, "--precision", 32, "--top", 3, text)["masks"]
    masks = server.post("/predict", {"inputs": text, "parameters": {"top_k": 3}})["masks"]
    assert [[pytest.approx(guess) for guess in guesses] for guesses in masks] == expected
    best = server.post("/predict", {"inputs": "a [MASK]"})["masks"][0][0]
    guess = InferenceClient(server.url).fill_mask("a <mask>")[0]
    assert (guess.token, guess.score, guess.sequence) == (
        best["id"],
        best["score"],
        "a " + best["token"].removeprefix(" "),
    )
    assert "no [MASK]" in server.post("/predict", {"inputs": "the cat"}, 422)["error"]
    assert len(server.post("/embed", {"inputs": "the cat"})[0]) == 24


@pytest.mark.parametrize("precision", ["32", "bf16-mixed", "int8"])
def test_an_answer_has_the_same_bits_whatever_its_neighbours(serve, precision):
    server = serve(MINILM, "--precision", precision)
    bodies = [
        {"inputs": " ".join(sentences(1 + index % 7, index)), "normalize": index % 5 > 0}
        for index in range(48)
    ]
    alone = [server.post("/embed", body) for body in bodies]
    with ThreadPoolExecutor(48) as clients:
        assert list(clients.map(lambda body: server.post("/embed", body), bodies * 2)) == alone * 2
    assert server.metric("te_batch_next_size_count") < server.metric("te_batch_next_size_sum") == 3 * 48


def test_it_runs_on_a_pjrt_plugin(serve, tmp_path):
    save_small_model(AutoModel, "bert", tmp_path)
    body = {"inputs": sentences(5)}
    assert serve(tmp_path, "--accelerator", "xla-cpu").post("/embed", body) == close(
        serve(tmp_path).post("/embed", body)
    )
