"""Small random models of each family, with small tokenizers of each kind, saved by transformers."""

import random

import torch
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers
from transformers import AutoConfig, PreTrainedTokenizerFast

ROLES = {
    "cls_token": "<s>",
    "pad_token": "<pad>",
    "sep_token": "</s>",
    "unk_token": "<unk>",
    "mask_token": "<mask>",
}
WORDS = [
    "the",
    "cat",
    "sat",
    "on",
    "a",
    "mat",
    "and",
    "dog",
    "ran",
    "far",
    "grün",
    "Straße",
    "кошка",
    "спит",
    "猫",
    "寝る",
    "12",
    "3.5",
    "don't",
]

# Odd sizes catch what round ones hide, and large weights make attention far from uniform.
SHAPE = {
    "vocab_size": 331,
    "hidden_size": 24,
    "num_attention_heads": 3,
    "num_hidden_layers": 2,
    "max_position_embeddings": 160,
    "initializer_range": 0.2,
    "pad_token_id": 1,
}
BERT = SHAPE | {"intermediate_size": 40, "hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
MODERN = SHAPE | {"intermediate_size": 20, "num_hidden_layers": 3, "local_attention": 12, "bos_token_id": 0}
MODERN |= {"eos_token_id": 2, "cls_token_id": 0, "sep_token_id": 2}
CONFIGS = {
    "bert": BERT | {"hidden_act": "gelu_new"},
    "roberta": BERT | {"type_vocab_size": 1},
    "xlm-roberta": BERT | {"layer_norm_eps": 1e-5},
    "camembert": BERT | {"hidden_act": "relu"},
    "distilbert": SHAPE
    | {"hidden_dim": 40, "dropout": 0.0, "attention_dropout": 0.0, "seq_classif_dropout": 0.0},
    "mpnet": BERT,
    "electra": BERT | {"embedding_size": 10},
    "modernbert": MODERN,
    "modernbert with biases": MODERN
    | dict.fromkeys(["norm_bias", "attention_bias", "mlp_bias", "classifier_bias"], True)
    | {"decoder_bias": False, "classifier_pooling": "mean", "classifier_activation": "silu"}
    | {"layer_types": ["sliding_attention", "sliding_attention", "full_attention"]},
}


def sentences(count, seed=0, words=WORDS):
    draws = random.Random(seed)
    return [" ".join(draws.choices(words, k=draws.randint(2, 9))) for _ in range(count)]


def small_tokenizer(kind):
    options = {"vocab_size": 300, "special_tokens": list(ROLES.values()), "show_progress": False}
    if kind == "bpe":
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(), decoders.ByteLevel()
        trainer = trainers.BpeTrainer(initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), **options)
    elif kind == "unigram":
        tokenizer = Tokenizer(models.Unigram())
        tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.NFKC(), pre_tokenizers.Metaspace()
        trainer = trainers.UnigramTrainer(unk_token="<unk>", **options)
    else:
        tokenizer = Tokenizer(models.WordPiece(unk_token="<unk>"))
        tokenizer.normalizer = normalizers.BertNormalizer()
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        trainer = trainers.WordPieceTrainer(**options)
    tokenizer.train_from_iterator(sentences(200), trainer)
    tokenizer.post_processor = processors.TemplateProcessing(
        "<s> $A </s>", "<s> $A </s> </s> $B </s>", [("<s>", 0), ("</s>", 2)]
    )
    return tokenizer


def save_small_model(auto_class, family, folder, tokenizer="bpe", **settings):
    torch.manual_seed(0)
    config = AutoConfig.for_model(family.split()[0], **CONFIGS[family] | settings)
    model = auto_class.from_config(config, attn_implementation="eager").eval()
    with torch.no_grad():
        for parameter in model.parameters():
            # Zeros and ones would hide a bias or a gain that is not applied.
            parameter += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    PreTrainedTokenizerFast(tokenizer_object=small_tokenizer(tokenizer), **ROLES).save_pretrained(folder)
    return model
