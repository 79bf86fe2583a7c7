"""What a user would try instead of `levin finetune`, on the same encoder.

Each peer trains on a table, and gives a function from rows to their scores [rows, classes] or values [rows].
"""

import contextlib
import io
import logging
import tempfile
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import datasets
import numpy as np
import setfit
import torch
import transformers
from sentence_transformers import SentenceTransformer
from sklearn.linear_model import LogisticRegression, RidgeCV

from quality_tables import Rows, Table

Predict = Callable[[Rows], np.ndarray]

# Levin computes in bf16 where the processor does, so the peers do too.
BF16 = torch.cpu._is_avx512_bf16_supported()

HEAD = {"alpha": 0.1, "max_iter": 1000}  # C = 10

warnings.filterwarnings("ignore", message=".*pin_memory")
logging.disable(logging.WARNING)
transformers.logging.disable_progress_bar()
datasets.disable_progress_bars()


@contextlib.contextmanager
def scratch_folder() -> Iterator[str]:
    """For a trainer, which is also kept from printing between the benchmark's tables."""
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()),
    ):
        yield folder


def targets(table: Table) -> list[Any]:
    ids = {label: index for index, label in enumerate(table.classes)}
    return [float(row.label) if table.regression else ids[row.label] for row in table.train]


def frozen(model: str, table: Table, seed: int) -> Predict:
    """Unit mean vectors under a logistic or ridge regression. A pair gives u * v, |u - v| and its cosine."""
    encoder = SentenceTransformer(model, device="cpu")

    def features(rows: Rows) -> np.ndarray:
        columns = zip(*(row.texts for row in rows), strict=True)
        u, *second = (encoder.encode(list(texts), normalize_embeddings=True) for texts in columns)
        if not second:
            return u
        v = second[0]
        return np.hstack([u * v, abs(u - v), (u * v).sum(1, keepdims=True)])

    if table.regression:
        ridge = RidgeCV(np.logspace(-2, 3, 11)).fit(features(table.train), targets(table))
        return lambda rows: ridge.predict(features(rows))
    head = LogisticRegression(**HEAD, random_state=seed)
    head.fit(features(table.train), targets(table))
    return lambda rows: head.predict_proba(features(rows))


def set_fit(model: str, table: Table, seed: int, steps: int) -> Predict:
    """The paper's 20 pairs of each kind for a row. The library's default, all pairs, can take days."""
    rows = datasets.Dataset.from_dict(
        {"text": [row.texts[0] for row in table.train], "label": targets(table)}
    )
    classifier = setfit.SetFitModel.from_pretrained(model, head_params=HEAD)
    with scratch_folder() as folder:
        arguments = setfit.TrainingArguments(
            output_dir=folder,
            num_iterations=20,
            max_steps=steps,
            seed=seed,
            save_strategy="no",
            report_to="none",
            show_progress_bar=False,
        )
        trainer = setfit.Trainer(model=classifier, args=arguments, train_dataset=rows)
        if BF16:
            body = classifier.model_body[0]
            body.forward = torch.autocast("cpu", torch.bfloat16)(body.forward)
        trainer.train()
    return lambda rows: classifier.predict_proba([row.texts[0] for row in rows], as_numpy=True)


def fine_tuned(model: str, table: Table, seed: int, rate: float, epochs: int) -> Predict:
    """transformers' Trainer on all training rows, in batches of like length."""
    transformers.set_seed(seed)
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    classifier = transformers.AutoModelForSequenceClassification.from_pretrained(
        model, num_labels=1 if table.regression else len(table.classes)
    )

    def encode(rows: Rows) -> list[dict[str, Any]]:
        return [dict(tokenizer(*row.texts, truncation=True, max_length=128)) for row in rows]

    examples = [{**tokens, "label": y} for tokens, y in zip(encode(table.train), targets(table), strict=True)]
    with scratch_folder() as folder:
        arguments = transformers.TrainingArguments(
            output_dir=folder,
            learning_rate=rate,
            num_train_epochs=epochs,
            per_device_train_batch_size=32,
            warmup_steps=0.1,
            weight_decay=0.01,
            train_sampling_strategy="group_by_length",
            use_cpu=True,
            bf16=BF16,
            seed=seed,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        transformers.Trainer(
            classifier, arguments, train_dataset=examples, processing_class=tokenizer
        ).train()

    @torch.inference_mode()
    def predict(rows: Rows) -> np.ndarray:
        encoded = encode(rows)
        order = torch.tensor([len(tokens["input_ids"]) for tokens in encoded]).argsort()
        batches = (tokenizer.pad([encoded[i] for i in part], return_tensors="pt") for part in order.split(64))
        logits = torch.cat([classifier.eval()(**batch).logits.float() for batch in batches])[order.argsort()]
        return (logits[:, 0] if table.regression else logits.softmax(-1)).numpy()

    return predict
