"""What a user would try instead of `levin finetune`.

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
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

from quality_tables import Rows, Table

Predict = Callable[[Rows], np.ndarray]

# Levin computes in bf16 where the processor does, so the peers do too.
BF16 = torch.cpu._is_avx512_bf16_supported()

HEAD = {"alpha": 0.1, "max_iter": 1000}  # C = 10
PREFIXES = {"intfloat/e5-small-v2": "query: "}

# The vector of each text, by encoder. The draws of a table and the settings of a head share most texts.
VECTORS: dict[str, dict[str, np.ndarray]] = {}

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


def whole_texts(rows: Rows) -> list[str]:
    return [" ".join(row.texts) for row in rows]


def tf_idf(model: str, table: Table, seed: int, cost: float) -> Predict:
    """A linear SVM on words, pairs of words and runs of letters. Its scores are margins."""
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 5), sublinear_tf=True)
    svm = make_pipeline(make_union(words, letters), LinearSVC(C=cost, random_state=seed))
    svm.fit(whole_texts(table.train), targets(table))

    def predict(rows: Rows) -> np.ndarray:
        margins = svm.decision_function(whole_texts(rows))
        return margins if margins.ndim == 2 else np.stack([-margins, margins], 1)

    return predict


def embed(model: str, texts: list[str]) -> np.ndarray:
    known = VECTORS.setdefault(model, {})
    if new := sorted(set(texts) - known.keys()):
        encoder = SentenceTransformer(model, device="cpu")
        with torch.autocast("cpu", torch.bfloat16, enabled=BF16):
            vectors = encoder.encode(new, prompt=PREFIXES.get(model), normalize_embeddings=True)
        known.update(zip(new, vectors, strict=True))
    return np.array([known[text] for text in texts])


def frozen(model: str, table: Table, seed: int, alpha: float = HEAD["alpha"]) -> Predict:
    """Unit mean vectors under a logistic or ridge regression. A pair gives u * v, |u - v| and its cosine."""

    def features(rows: Rows) -> np.ndarray:
        if not table.pairs:
            return embed(model, whole_texts(rows))
        u, v = (embed(model, [row.texts[side] for row in rows]) for side in (0, 1))
        return np.hstack([u * v, abs(u - v), (u * v).sum(1, keepdims=True)])

    if table.regression:
        ridge = RidgeCV(np.logspace(-2, 3, 11)).fit(features(table.train), targets(table))
        return lambda rows: ridge.predict(features(rows))
    head = LogisticRegression(**HEAD | {"alpha": alpha}, random_state=seed)
    head.fit(features(table.train), targets(table))
    return lambda rows: head.predict_proba(features(rows))


def set_fit(model: str, table: Table, seed: int, steps: int) -> Predict:
    """The paper's 20 pairs of each kind for a row. The library's default, all pairs, can take days."""

    def texts(rows: Rows) -> list[str]:
        return [PREFIXES.get(model, "") + text for text in whole_texts(rows)]

    rows = datasets.Dataset.from_dict({"text": texts(table.train), "label": targets(table)})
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
    return lambda rows: classifier.predict_proba(texts(rows), as_numpy=True)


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
