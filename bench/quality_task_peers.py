"""What a user would try instead of `levin finetune --task`, on the same encoder.

Each peer trains on a table, and gives a function that scores it on other records.
"""

import collections
from collections.abc import Callable
from typing import Any

import datasets
import numpy as np
import sentence_transformers as st
import torch
import transformers
from sentence_transformers.sentence_transformer import losses
from seqeval.metrics import f1_score as entity_f1
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from torchmetrics.functional.text import squad

from quality_peers import BF16, HEAD, scratch_folder
from quality_tasks import Record, Records, TaskTable, score_vectors, texts_of

Score = Callable[[Records], float]
IGNORED = -100


def arguments(folder: str, seed: int, rate: float, epochs: int, batch_size: int = 16) -> dict[str, Any]:
    return {
        "output_dir": folder,
        "learning_rate": rate,
        "num_train_epochs": epochs,
        "per_device_train_batch_size": batch_size,
        "warmup_steps": 0.1,
        "weight_decay": 0.01,
        "use_cpu": True,
        "bf16": BF16,
        "seed": seed,
        "save_strategy": "no",
        "report_to": "none",
        "disable_tqdm": True,
    }


def train(network: Any, examples: Records, collator: Any, *recipe: Any) -> None:
    with scratch_folder() as folder:
        options = transformers.TrainingArguments(
            **arguments(folder, *recipe), train_sampling_strategy="group_by_length"
        )
        transformers.Trainer(network, options, collator, examples).train()


@torch.inference_mode()
def outputs_of(network: Any, tokenizer: Any, examples: Records) -> list[list[np.ndarray]]:
    """Each example's row of each output."""
    order = sorted(range(len(examples)), key=lambda i: len(examples[i]["input_ids"]))
    found: dict[int, list[np.ndarray]] = {}
    for first in range(0, len(order), 32):
        part = order[first : first + 32]
        inputs = [{name: examples[i][name] for name in tokenizer.model_input_names} for i in part]
        with torch.autocast("cpu", torch.bfloat16, BF16):
            outputs = network.eval()(**tokenizer.pad(inputs, return_tensors="pt")).to_tuple()
        found |= {i: [output[row].float().numpy() for output in outputs] for row, i in enumerate(part)}
    return [found[i] for i in range(len(examples))]


def flags_of(records: Records, table: TaskTable) -> np.ndarray:
    labels = sorted({label for record in table.train for label in record["labels"]})
    return np.array([[label in record["labels"] for label in labels] for record in records])


def best_micro_f1(flags: np.ndarray, scores: np.ndarray) -> float:
    """The test rows choose the threshold, which favours the peer."""
    return max(
        float(f1_score(flags, scores > least, average="micro")) for least in np.arange(0.05, 0.6, 0.025)
    )


def frozen_labels(model: str, table: TaskTable, seed: int) -> Score:
    encoder = st.SentenceTransformer(model, device="cpu")

    def features(records: Records) -> np.ndarray:
        return encoder.encode([record["text"] for record in records], normalize_embeddings=True)

    inputs = features(table.train)
    heads = [
        LogisticRegression(**HEAD, random_state=seed).fit(inputs, y) for y in flags_of(table.train, table).T
    ]

    def score(records: Records) -> float:
        inputs = features(records)
        scores = np.stack([head.predict_proba(inputs)[:, 1] for head in heads], 1)
        return best_micro_f1(flags_of(records, table), scores)

    return score


def tuned_labels(model: str, table: TaskTable, seed: int, rate: float, epochs: int) -> Score:
    transformers.set_seed(seed)
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)

    def encode(records: Records) -> Records:
        return [
            dict(
                tokenizer(record["text"], truncation=True, max_length=128),
                labels=flags.astype(float).tolist(),
            )
            for record, flags in zip(records, flags_of(records, table), strict=True)
        ]

    examples = encode(table.train)
    network = transformers.AutoModelForSequenceClassification.from_pretrained(
        model, num_labels=len(examples[0]["labels"]), problem_type="multi_label_classification"
    )
    train(network, examples, transformers.DataCollatorWithPadding(tokenizer), seed, rate, epochs, 32)

    def score(records: Records) -> float:
        logits = np.stack([row for (row,) in outputs_of(network, tokenizer, encode(records))])
        return best_micro_f1(flags_of(records, table), 1 / (1 + np.exp(-logits)))

    return score


def commonest_tags(model: str, table: TaskTable, seed: int) -> Score:
    """Each word has the tag that it had most often."""
    counts: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    for record in table.train:
        for word, tag in zip(record["tokens"], record["tags"], strict=True):
            counts[word][tag] += 1
    usual = {word: tags.most_common(1)[0][0] for word, tags in counts.items()}
    return lambda records: float(
        entity_f1(
            [r["tags"] for r in records], [[usual.get(word, "O") for word in r["tokens"]] for r in records]
        )
    )


def tuned_tags(model: str, table: TaskTable, seed: int, rate: float, epochs: int) -> Score:
    transformers.set_seed(seed)
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    names = sorted({tag for record in table.train for tag in record["tags"]})

    def encode(record: Record) -> tuple[Record, dict[int, int]]:
        """Also gives the first token of each word."""
        tokens = tokenizer(record["tokens"], is_split_into_words=True, truncation=True, max_length=512)
        firsts = {word: at for at, word in reversed(list(enumerate(tokens.word_ids()))) if word is not None}
        labels = [IGNORED] * len(tokens["input_ids"])
        for word, at in firsts.items():
            labels[at] = names.index(record["tags"][word])
        return dict(tokens, labels=labels), firsts

    network = transformers.AutoModelForTokenClassification.from_pretrained(model, num_labels=len(names))
    collator = transformers.DataCollatorForTokenClassification(tokenizer)
    train(network, [encode(record)[0] for record in table.train], collator, seed, rate, epochs)

    def score(records: Records) -> float:
        examples, firsts = zip(*map(encode, records), strict=True)
        found = [
            [names[logits[at[word]].argmax()] if word in at else "O" for word in range(len(record["tags"]))]
            for record, at, (logits,) in zip(
                records, firsts, outputs_of(network, tokenizer, list(examples)), strict=True
            )
        ]
        return float(entity_f1([record["tags"] for record in records], found))

    return score


def answer_f1(records: Records, answers: list[str]) -> float:
    given = [{"id": str(row), "prediction_text": answer} for row, answer in enumerate(answers)]
    due = [
        {"id": str(row), "answers": {"text": [answer["text"] for answer in record["answers"]]}}
        for row, record in enumerate(records)
    ]
    return float(squad(given, due)["f1"]) / 100


def closest_sentence(model: str, table: TaskTable, seed: int) -> Score:
    def answer(record: Record) -> str:
        asked = set(record["question"].lower().rstrip("?").split())
        return max(record["context"].split("."), key=lambda part: len(asked & set(part.lower().split())))

    return lambda records: answer_f1(records, [answer(record) for record in records])


def tuned_answers(model: str, table: TaskTable, seed: int, rate: float, epochs: int) -> Score:
    transformers.set_seed(seed)
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)

    def windows(record: Record) -> list[tuple[Record, dict[int, tuple[int, int]]]]:
        """Each with the offsets of its context's tokens."""
        options = {
            "truncation": "only_second",
            "max_length": 384,
            "stride": 128,
            "return_overflowing_tokens": True,
        }
        tokens = tokenizer(record["question"], record["context"], **options)
        start = record["answers"][0]["answer_start"]
        end = start + len(record["answers"][0]["text"])
        found = []
        for number, window in enumerate(tokens.encodings):
            offsets = {at: span for at, span in enumerate(window.offsets) if window.sequence_ids[at] == 1}
            inside = [at for at, span in offsets.items() if span[1] > start and span[0] < end]
            if not inside or offsets[inside[0]][0] > start or offsets[inside[-1]][1] < end:
                inside = [0]
            example = {name: tokens[name][number] for name in tokenizer.model_input_names}
            found.append((example | {"start_positions": inside[0], "end_positions": inside[-1]}, offsets))
        return found

    network = transformers.AutoModelForQuestionAnswering.from_pretrained(model)
    examples = [example for record in table.train for example, _ in windows(record)]
    train(network, examples, transformers.DataCollatorWithPadding(tokenizer), seed, rate, epochs)

    def score(records: Records) -> float:
        every = [(row, *window) for row, record in enumerate(records) for window in windows(record)]
        outputs = outputs_of(network, tokenizer, [example for _, example, _ in every])
        best = [(-np.inf, "")] * len(records)
        for (row, _, offsets), (starts, ends) in zip(every, outputs, strict=True):
            logit, first, last = max(
                (starts[first] + ends[last], first, last)
                for first in offsets
                for last in range(first, first + 15)
                if last in offsets
            )
            best[row] = max(best[row], (logit, records[row]["context"][offsets[first][0] : offsets[last][1]]))
        return answer_f1(records, [answer for _, answer in best])

    return score


def vector_score(encoder: st.SentenceTransformer) -> Score:
    return lambda pairs: score_vectors(pairs, encoder.encode(texts_of(pairs), normalize_embeddings=True))


def frozen_vectors(model: str, table: TaskTable, seed: int) -> Score:
    return vector_score(st.SentenceTransformer(model, device="cpu"))


def tuned_vectors(model: str, table: TaskTable, seed: int, rate: float, epochs: int) -> Score:
    transformers.set_seed(seed)
    encoder = st.SentenceTransformer(model, device="cpu")
    is_scored = "score" in table.train[0]
    pairs = datasets.Dataset.from_list(table.train).remove_columns([] if is_scored else ["intent"])
    loss = losses.CoSENTLoss(encoder) if is_scored else losses.MultipleNegativesRankingLoss(encoder)
    with scratch_folder() as folder:
        options = st.SentenceTransformerTrainingArguments(
            **arguments(folder, seed, rate, epochs),
            batch_sampler="batch_sampler" if is_scored else "no_duplicates",
        )
        st.SentenceTransformerTrainer(encoder, options, pairs, loss=loss).train()
    return vector_score(encoder)
