"""A setting of a model's folder is followed as transformers and sentence-transformers do, or refused."""

import json
import shutil

import numpy as np
import pytest
import torch
from huggingface_hub import snapshot_download
from peft import IA3Config, LoraConfig, get_peft_model
from safetensors.torch import load_file, save_file
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Normalize, Pooling, Transformer
from transformers import (
    AutoModel,
    AutoModelForMaskedLM,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    pipeline,
)

from small_models import save_small_model, sentences

WIDTH = 24
TEXTS = [*sentences(4), "the cat " * 12]
REFUSED = 2


def embed(levin, model, *flags, **options):
    done = levin("embed", "--model", model, "--precision", "32", *flags, input="\n".join(TEXTS), **options)
    return np.array([json.loads(line) for line in done.stdout.splitlines()])


def refusal(levin, model, **options):
    return levin("embed", "--model", model, input="a\n", status=REFUSED, **options).stderr


def edit(file, **settings):
    file.write_text(json.dumps(json.loads(file.read_text()) | settings))


def mean_states(folder):
    model, tokenizer = AutoModel.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    with torch.no_grad():
        states = [model(**tokenizer(text, return_tensors="pt")).last_hidden_state for text in TEXTS]
    return np.array([state[0].mean(0).numpy() for state in states])


def expect_scores_of_transformers(levin, folder):
    classify = pipeline("text-classification", folder, top_k=None)
    answers = levin("predict", "--model", folder, "--precision", "32", "--input", "-", input="\n".join(TEXTS))
    for text, line in zip(TEXTS, answers.stdout.splitlines(), strict=True):
        expected = {answer["label"]: answer["score"] for answer in classify([text])[0]}
        assert json.loads(line)["scores"] == pytest.approx(expected, abs=1e-4)


def save_embedder(folder, *modules, model=None, **encoder):
    save_small_model(AutoModel, "bert", folder / "encoder", "wordpiece")
    modules = [Transformer(str(folder / "encoder"), **encoder), *(modules or [Pooling(WIDTH)])]
    SentenceTransformer(modules=modules, **model or {}).save(str(folder), create_model_card=False)


@pytest.fixture
def settings_of(built):
    return lambda *arguments: json.loads(built("tests/peers/folder_settings")(*arguments).stdout)


@pytest.mark.parametrize(
    "settings",
    [
        {"processing_kwargs": {"text": {"max_length": 9, "truncation": True, "padding": "max_length"}}},
        {"processing_kwargs": {"text": {"max_length": 9}, "common": {"max_length": 12}, "image": {"a": 1}}},
        {"max_seq_length": 30, "tokenizer_args": {"model_max_length": 7}, "config_args": {}},
        {"processor_kwargs": {"model_max_length": 7}, "model_kwargs": {"attn_implementation": "eager"}},
    ],
)
def test_each_place_of_the_length(levin, tmp_path, settings):
    save_embedder(tmp_path)
    uncut = SentenceTransformer(str(tmp_path)).encode(TEXTS)
    edit(tmp_path / "sentence_bert_config.json", **settings)
    expected = SentenceTransformer(str(tmp_path)).encode(TEXTS)
    assert not np.allclose(expected, uncut, atol=0.01)
    assert embed(levin, tmp_path) == pytest.approx(expected, abs=1e-4)


def test_a_module_before_the_pooling_does_not_touch_its_vector(levin, tmp_path):
    save_embedder(tmp_path, Pooling(WIDTH, "cls"), Normalize(), Pooling(WIDTH))
    expected = SentenceTransformer(str(tmp_path)).encode(TEXTS)
    assert embed(levin, tmp_path) == pytest.approx(expected, abs=1e-4)


POOLER = {"text": {"method": "forward", "method_output_name": "pooler_output"}}
EARLIER_LAYER = {"text": {"method": "forward", "method_output_name": ["hidden_states", 1]}}


@pytest.mark.parametrize(
    ("name", "modules", "encoder"),
    [
        ("add_special_tokens", [], {"processing_kwargs": {"text": {"add_special_tokens": False}}}),
        ("truncation", [], {"processing_kwargs": {"text": {"truncation": "only_second"}}}),
        ("modality_config", [], {"modality_config": POOLER, "module_output_name": "sentence_embedding"}),
        ("modality_config", [], {"modality_config": EARLIER_LAYER, "module_output_name": "token_embeddings"}),
        ("query_length", [], {"query_length": 8}),
        ("document_length", [], {"document_length": 8}),
        ("token_embeddings", [Normalize("token_embeddings"), Pooling(WIDTH)], {}),
        ("module_output_name", [Pooling(WIDTH), Normalize(module_output_name="unit")], {}),
        ("no Pooling", [Normalize()], {}),
    ],
)
def test_modules_that_are_not_followed_are_refused_by_name(levin, tmp_path, name, modules, encoder):
    save_embedder(tmp_path, *modules, **encoder)
    assert name in refusal(levin, tmp_path)
    assert embed(levin, tmp_path, "--pooling", "mean").shape == (len(TEXTS), WIDTH)


@pytest.mark.parametrize(
    ("file", "key", "value"),
    [
        ("config_sentence_transformers.json", "model_type", "SparseEncoder"),
        ("sentence_bert_config.json", "config_args", {"num_hidden_layers": 1}),
        ("sentence_bert_config.json", "tokenizer_args", {"truncation_side": "left"}),
        ("sentence_bert_config.json", "transformer_task", "fill-mask"),
        ("sentence_bert_config.json", "tokenizer_name_or_path", "other"),
        ("config.json", "is_decoder", True),
        ("config.json", "is_causal", True),
        ("config.json", "position_embedding_type", "relative_key"),
        ("config.json", "pruned_heads", {"0": [1]}),
        ("config.json", "per_layer_config", {"0": {"hidden_act": "relu"}}),
        ("config.json", "transformers_weights", "other.safetensors"),
        ("config.json", "quantization_config", {"quant_method": "bitsandbytes", "load_in_8bit": True}),
    ],
)
def test_other_settings_are_refused_by_name(levin, tmp_path, file, key, value):
    save_embedder(tmp_path)
    edit(tmp_path / file, **{key: value})
    assert key in refusal(levin, tmp_path)


def test_modernberts_window_under_its_other_name(levin, tmp_path):
    save_small_model(AutoModel, "modernbert", tmp_path)
    before = mean_states(tmp_path)
    edit(tmp_path / "config.json", sliding_window=2)
    assert not np.allclose(mean_states(tmp_path), before, atol=1e-3)
    assert embed(levin, tmp_path) == pytest.approx(mean_states(tmp_path), abs=1e-4)


def test_the_similarity(settings_of, tmp_path):
    for index, name in enumerate(["cosine", "dot", "euclidean", "manhattan"]):
        save_embedder(tmp_path, model={"similarity_fn_name": name})
        assert settings_of(tmp_path)["similarity"] == index


def test_a_cross_encoders_settings(built, settings_of, tmp_path):
    def expect_the_same(folder):
        model, found = CrossEncoder(str(folder)), settings_of(folder)
        assert (found["max_length"] or 160) == model.max_seq_length
        assert found["prompt"] == model.prompts.get(model.default_prompt_name, "")
        assert found["applies_sigmoid"] == isinstance(model.activation_fn, torch.nn.Sigmoid)

    plain, saved = tmp_path / "plain", tmp_path / "saved"
    save_small_model(AutoModelForSequenceClassification, "bert", plain, num_labels=1)
    expect_the_same(plain)
    edit(plain / "tokenizer_config.json", model_max_length=20)
    edit(plain / "config.json", sentence_transformers={"activation_fn": "torch.nn.modules.linear.Identity"})
    expect_the_same(plain)

    options = {"max_length": 64, "prompts": {"ask": "the dog: "}, "default_prompt_name": "ask"}
    CrossEncoder(str(plain), activation_fn=torch.nn.Sigmoid(), **options).save(str(saved))
    expect_the_same(saved)
    assert settings_of(saved)["prompt"] == "the dog: "

    CrossEncoder(str(plain), activation_fn=torch.nn.LogSigmoid()).save(str(saved))
    assert "LogSigmoid" in built("tests/peers/folder_settings")(saved, status=REFUSED).stderr
    CrossEncoder(modules=[CrossEncoder(str(plain))[0], Normalize("scores")]).save(str(saved))
    assert "Normalize" in built("tests/peers/folder_settings")(saved, status=REFUSED).stderr


def test_an_e5_model_is_known_by_its_name_or_its_card(levin, settings_of, tmp_path):
    embed(levin, "intfloat/e5-small-v2")
    cached = snapshot_download("intfloat/e5-small-v2", allow_patterns="README.md")
    assert settings_of(cached)["undeclared_prompt"] == "query: "

    for place in ["e5-base-v2", "models--intfloat--e5-large/snapshots/c0ffee"]:
        save_small_model(AutoModel, "bert", tmp_path / place)
        assert settings_of(tmp_path / place)["undeclared_prompt"] == "query: "
    for name, prompt in [("multilingual-e5-large", "query: "), ("multilingual-e5-large-instruct", "")]:
        save_embedder(tmp_path)
        assert settings_of(tmp_path)["undeclared_prompt"] == ""
        edit(tmp_path / "config.json", _name_or_path=f"intfloat/{name}")
        assert settings_of(tmp_path)["undeclared_prompt"] == prompt
    shutil.copyfile(f"{cached}/README.md", tmp_path / "README.md")
    assert settings_of(tmp_path)["undeclared_prompt"] == "query: "
    assert settings_of(tmp_path, "the ", tmp_path / "e5-small")["undeclared_prompt"] == ""
    edit(tmp_path / "config_sentence_transformers.json", prompts={"query": "ask: "})
    assert settings_of(tmp_path)["undeclared_prompt"] == ""


@pytest.mark.parametrize(
    ("family", "kind"), [("bert", "wordpiece"), ("xlm-roberta", "unigram"), ("roberta", "bpe")]
)
def test_transformers_applies_a_saved_prefix(levin, settings_of, tmp_path, family, kind):
    plain, prefixed = tmp_path / "plain", tmp_path / "prefixed"
    save_small_model(AutoModelForSequenceClassification, family, plain, kind, num_labels=3)
    settings_of(plain, "the dog ", prefixed)
    before, after = AutoTokenizer.from_pretrained(plain), AutoTokenizer.from_pretrained(prefixed)
    for texts in [("a cat",), ("a cat", "sat on")]:
        assert after(*texts).input_ids == before(f"the dog {texts[0]}", *texts[1:]).input_ids
    expect_scores_of_transformers(levin, prefixed)


@pytest.mark.parametrize("name", ["intfloat/e5-small-v2", "FacebookAI/roberta-base"])
def test_a_prefix_in_a_published_tokenizer(levin, settings_of, tmp_path, name):
    save_small_model(AutoModel, "bert" if "e5" in name else "roberta", tmp_path / "plain", vocab_size=50265)
    before = AutoTokenizer.from_pretrained(name)
    before.save_pretrained(tmp_path / "plain")
    settings_of(tmp_path / "plain", "query: ", tmp_path / "prefixed")
    after, text = AutoTokenizer.from_pretrained(tmp_path / "prefixed"), " Hello there"
    assert dict(after(text, "again")) == dict(before("query:" + text, "again"))
    assert embed(levin, tmp_path / "prefixed") == pytest.approx(mean_states(tmp_path / "prefixed"), abs=1e-4)


def add_adapter(model, config, folder):
    adapted = get_peft_model(model, config)
    with torch.no_grad():
        for parameter in adapted.parameters():
            if parameter.requires_grad:
                parameter += 0.1 * torch.randn_like(parameter)
    adapted.save_pretrained(folder)


PATTERNS = {"rank_pattern": {"value": 2}, "alpha_pattern": {r"layer\.1\..*query": 40, "value": 3}}


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("bert", {"target_modules": ["query", "value"], "r": 4, "lora_alpha": 6} | PATTERNS),
        ("roberta", {"target_modules": ["key", "word_embeddings"], "use_rslora": True}),
        (
            "distilbert",
            {"target_modules": ["lin1"], "bias": "lora_only", "modules_to_save": ["sa_layer_norm"]},
        ),
        ("modernbert", {"target_modules": "all-linear"}),
    ],
)
def test_an_adapter_is_merged(levin, tmp_path, family, settings):
    embedder, classifier = tmp_path / "embedder", tmp_path / "classifier"
    model = save_small_model(AutoModel, family, embedder)
    before = mean_states(embedder)
    add_adapter(model, LoraConfig(**settings), embedder)
    assert not np.allclose(mean_states(embedder), before, atol=0.01)
    assert embed(levin, embedder) == pytest.approx(mean_states(embedder), abs=1e-4)

    model = save_small_model(AutoModelForSequenceClassification, family, classifier, num_labels=3)
    add_adapter(model, LoraConfig(task_type="SEQ_CLS", **settings), classifier)
    expect_scores_of_transformers(levin, classifier)


def test_adapted_embeddings_are_not_taken_for_the_word_head(levin, tmp_path):
    model = save_small_model(AutoModelForMaskedLM, "bert", tmp_path)
    add_adapter(model, LoraConfig(target_modules=["word_embeddings"]), tmp_path)
    done = levin("fill-mask", "--model", tmp_path, "the <mask>", status=REFUSED)
    assert "weights of its own" in done.stderr


@pytest.mark.parametrize(
    ("name", "config"),
    [
        ("IA3", IA3Config()),
        ("use_dora", LoraConfig(use_dora=True)),
        ("pissa", LoraConfig(init_lora_weights="pissa")),
        ("trainable_token_indices", LoraConfig(trainable_token_indices=[5])),
    ],
)
def test_other_adapters_are_refused_by_name(levin, tmp_path, name, config):
    add_adapter(save_small_model(AutoModel, "bert", tmp_path), config, tmp_path)
    assert name in refusal(levin, tmp_path)


def test_an_adapter_needs_the_model_that_it_fits(levin, tmp_path):
    save_small_model(AutoModel, "bert", tmp_path / "base")
    add_adapter(AutoModel.from_pretrained(tmp_path / "base"), LoraConfig(), tmp_path / "adapter")
    assert f"only a PEFT adapter for {tmp_path / 'base'}" in refusal(levin, tmp_path / "adapter")
    save_small_model(AutoModel, "bert", tmp_path / "adapter", hidden_size=12)
    assert "does not fit" in refusal(levin, tmp_path / "adapter")


def test_integer_weights_are_not_trained_as_floats(levin, tmp_path):
    save_small_model(AutoModel, "bert", tmp_path)
    weights, name = load_file(tmp_path / "model.safetensors"), "encoder.layer.0.output.dense.weight"
    save_file(weights | {name: (100 * weights[name]).to(torch.int8)}, tmp_path / "model.safetensors")
    (tmp_path / "t.csv").write_text("text,label\n" + "the cat,a\nthe dog,b\n" * 10)
    flags = ["--model", tmp_path, "--train", tmp_path / "t.csv", "--output", tmp_path / "run"]
    assert f"{name} as integers" in levin("finetune", *flags, status=REFUSED).stderr


def test_a_cache_that_transformers_alone_filled(levin, tmp_path):
    name = "sentence-transformers/all-MiniLM-L6-v2"
    AutoModel.from_pretrained(name, cache_dir=tmp_path)
    AutoTokenizer.from_pretrained(name, cache_dir=tmp_path)
    online = {"HF_HUB_CACHE": str(tmp_path)}
    offline = online | {"HF_HUB_OFFLINE": "1"}
    assert "modules.json" in refusal(levin, name, environment=offline)
    assert embed(levin, name, "--pooling", "mean", environment=offline).shape == (len(TEXTS), 384)
    expected = SentenceTransformer(name).encode(TEXTS)
    for environment in [online, offline]:
        assert embed(levin, name, "--normalize", environment=environment) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("family", ["roberta", "mpnet"])
def test_a_token_with_the_padding_id_has_no_position(built, tmp_path, family):
    model = save_small_model(AutoModelForMaskedLM, family, tmp_path)
    examples = [torch.tensor(ids) for ids in ([0, 7, 1, 8, 1, 1, 9, 2], [0, 5, 6, 2], [1, 0, 9, 2, 1])]
    batch = {}
    for row, ids in enumerate(examples):
        fields = {"input_ids": ids, "token_type_ids": 0 * ids, "positions": torch.tensor([1])}
        fields |= {"labels": torch.tensor([5]), "label": torch.tensor(0)}
        batch |= {f"{row}/{name}": values for name, values in fields.items()}
    save_file(batch, tmp_path / "batch")
    for accelerator in ["cpu", "xla-cpu"]:
        files = [tmp_path, tmp_path / "batch", tmp_path / "outputs"]
        built("tests/peers/model_outputs")(*files, "packed", environment={"LEVIN_ACCELERATOR": accelerator})
        for row, ids in enumerate(examples):
            expected = model.base_model(ids[None]).last_hidden_state[0]
            assert (load_file(tmp_path / "outputs")[f"states/{row}"] - expected).abs().max() <= 1e-4
