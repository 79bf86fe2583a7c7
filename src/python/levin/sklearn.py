"""Estimators for scikit-learn, whose `X` is texts.

>>> cross_val_score(TextClassifier(), texts, labels)
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin
    from sklearn.utils import Tags, check_random_state
    from sklearn.utils.validation import check_is_fitted, column_or_1d
except ImportError as fault:
    raise ImportError(
        "levin.sklearn needs scikit-learn 1.6 or later; run `pip install --upgrade scikit-learn`"
    ) from fault

from levin import _examples, _process
from levin._frames import Batch, is_missing, native
from levin._messages import InputError, warn
from levin._model import Model, checked_text, load
from levin._results import Prediction
from levin._tables import File, positional_names
from levin._training import run_command
from levin._weights import Weights

__all__ = ["TextClassifier", "TextEmbedder", "TextRegressor"]

_Self = TypeVar("_Self", bound="_Estimator")

_BLANK = re.compile(r"[\s\u200b\ufeff]*")
# In a table, these would be a list of labels, or a tag for each word.
_NO_CLASS_NAME = re.compile(r"c?[\[({]|(O|[BIESLU]-\S+) ")
_OWN_KEYWORDS = {
    *("train", "validation", "task", "regression", "seed", "output", "model_output", "checkpoint_dir"),
    *("text_column", "label_column", "label_order"),
}


def _as_array(data: Any) -> Any:
    """For an object that only NumPy can read."""
    is_opaque = hasattr(data, "__array__") and not hasattr(data, "__len__") and not hasattr(data, "__iter__")
    return np.asarray(data) if is_opaque else data


class _Estimator(BaseEstimator):
    """What all three share: the columns of `X`, and a model that lies in the estimator."""

    threads: int | None
    accelerator: str | None
    precision: str | int | None
    weights_: Weights

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = tags.input_tags.allow_nan = True
        tags.input_tags.two_d_array = False  # As for scikit-learn's own vectorizers: no matrix of numbers.
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "weights_")

    def _hardware(self) -> dict[str, Any]:
        # joblib gives each of its processes a share of the cores in this variable.
        share = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
        default = int(share) if share.isdecimal() and int(share) > 0 else None
        threads = default if self.threads is None else self.threads
        return {"threads": threads, "accelerator": self.accelerator, "precision": self.precision}

    def _columns(self, X: Any, *, fitting: bool) -> list[list[str]]:
        """The texts of each column. A missing one is blank."""
        if not fitting:
            check_is_fitted(self)
        columns, are_named = _examples.text_columns(_as_array(X))
        if not columns and hasattr(X, "shape"):
            raise InputError(f"`X` has 0 feature(s) (shape={X.shape}) while a minimum of 1 is required.")
        if fitting:
            self._remember(columns, are_named)
        elif not any(columns.values()):
            return [[] for _ in range(self.n_features_in_)]
        else:
            self._expect_same(columns, are_named)
        return [
            [checked_text(cell, f"row {row} of {where}") for row, cell in enumerate(cells)]
            for name, cells in columns.items()
            for where in [f'the column "{name}"' if are_named else "`X`"]
        ]

    def _remember(self, columns: Batch, are_named: bool) -> None:
        if not any(columns.values()):
            raise InputError("`X` has no texts")
        for fitted in ("weights_", "feature_names_in_"):
            self.__dict__.pop(fitted, None)
        self.n_features_in_ = len(columns)
        if are_named:
            self.feature_names_in_ = np.array(list(columns), dtype=object)

    def _expect_same(self, columns: Batch, are_named: bool) -> None:
        if len(columns) != self.n_features_in_:
            raise InputError(
                f"X has {len(columns)} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )
        fitted = list(getattr(self, "feature_names_in_", columns))
        if are_named and list(columns) != fitted:
            raise InputError(f"`X` has the columns {list(columns)}, and `fit` had {fitted}")


class _Finetuner(_Estimator):
    def __init__(
        self,
        model: File | Model | None = None,
        *,
        epochs: int | None = None,
        lr: float | None = None,
        batch_size: int | None = None,
        seq_length: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
        threads: int | None = None,
        accelerator: str | None = None,
        precision: str | int | None = None,
        options: Mapping[str, Any] | None = None,
        verbose: bool = False,
    ) -> None:
        self.model = model
        self.epochs = epochs
        self.lr = lr
        self.batch_size = batch_size
        self.seq_length = seq_length
        self.random_state = random_state
        self.threads = threads
        self.accelerator = accelerator
        self.precision = precision
        self.options = options
        self.verbose = verbose

    def _keywords(self) -> dict[str, Any]:
        named = {name: getattr(self, name) for name in ("model", "epochs", "lr", "batch_size", "seq_length")}
        named |= self._hardware()
        options = dict(self.options or {})
        if taken := sorted(options.keys() & (_OWN_KEYWORDS | named.keys())):
            raise InputError(
                f"`options` cannot have `{taken[0]}`, which {type(self).__name__} decides itself"
            )
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        return {**named, **options, "seed": seed}

    def _examples(self, X: Any, y: Any) -> tuple[list[list[str]], list[Any]]:
        """The columns of `X`, and a value or a list for each row of `y`."""
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        columns = self._columns(X, fitting=True)
        rows, _ = _examples.targets(_as_array(y))
        _examples.expect_same_length(len(columns[0]), rows)
        if getattr(y, "shape", ())[1:] == (1,):
            column_or_1d(np.empty((1, 1)), warn=True)  # For scikit-learn's own warning.
        for index, value in enumerate(rows):
            if is_missing(value) or (isinstance(value, float) and np.isinf(value)):
                raise InputError(f"row {index} of `y` is {value}; leave such rows out")
        return columns, rows

    def _finetune(self, columns: list[list[str]], targets: Sequence[Any], task: str) -> None:
        rows = list(zip(*columns, strict=True))
        kept = [index for index, row in enumerate(rows) if not all(map(_BLANK.fullmatch, row))]
        if not kept:
            raise InputError("all texts of `X` are blank")
        if len(kept) < len(rows):
            warn(f"rows of `X` whose text is blank are left out: {len(rows) - len(kept)}")
        table, flags = _examples.as_table(
            [rows[index] for index in kept], [targets[index] for index in kept], task
        )
        with _process.temporary_folder() as (folder, holder):
            flags |= {**self._keywords(), "output": folder}
            model = flags.pop("model")
            result = run_command(
                "finetune", {"train": table}, model, task, flags, holders=[holder], quiet=not self.verbose
            )
            # After `max_time`, there is only an unfinished-model.
            self.weights_ = Weights.read(next(folder.glob("*model/config.json")).parent)
        self.result_ = result

    def _predictions(self, X: Any) -> list[Prediction]:
        columns = self._columns(X, fitting=False)
        # A plugin keeps its device until Python ends, and the next fit needs it.
        model = self.weights_.model(**self._hardware() | {"accelerator": self.accelerator or "cpu"})
        if len(columns) == 1:
            return model.predict(columns[0])
        return model.predict(dict(zip(positional_names(len(columns)), columns, strict=True)))

    def save(self, folder: File) -> None:
        """Writes the model into a new folder, for `levin.load`, `levin serve` or transformers."""
        check_is_fitted(self)
        if Path(folder).exists() and any(Path(folder).iterdir()):
            raise InputError(f"{folder} is not empty; name a new folder")
        self.weights_.write(Path(folder))


def _class_names(classes: NDArray[Any]) -> list[Any]:
    """What the model calls each class: its own value where it can, since the model learns from names."""
    values = list(map(native, classes))
    names = list(map(str, values))
    if all(isinstance(value, (int, float)) for value in values):
        return values
    if len(set(names)) == len(names) and all(
        name and name.isprintable() and name == name.strip() and not _NO_CLASS_NAME.match(name)
        for name in names
    ):
        return names
    return [" ".join([f"{index}:", *re.findall(r"\w+", name)]) for index, name in enumerate(names)]


def _label_array(y: Any, labels: list[Any]) -> NDArray[Any]:
    """In the type of `y` where that is NumPy's, and never with a number turned into a string."""
    if isinstance(getattr(y, "dtype", None), np.dtype) and y.dtype.kind in "biufU":
        return np.array(labels, dtype=y.dtype)
    if all(isinstance(label, (int, float, list)) for label in labels):
        return np.array(labels)
    return np.array(labels, dtype=object)


class TextClassifier(ClassifierMixin, _Finetuner):
    """Fine-tunes an encoder to give a text one class, or several labels if `y` is an indicator matrix.

    `X` is a list or a series of texts, or a frame or an array whose columns are all texts.

    The parameters are those of `levin.finetune`, and None leaves the choice to its recipe. `options` holds
    its further keywords, `random_state` is its seed, and `verbose` shows its log. After `fit`, `result_` is
    its result.
    """

    _flag_type: np.dtype[Any] | None  # That of an indicator matrix.

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def fit(self, X: Any, y: Any) -> TextClassifier:
        columns, rows = self._examples(X, y)
        if _examples.is_indicator_matrix(rows):
            self._flag_type = _label_array(y, rows[:1]).dtype
            self.classes_ = np.arange(len(rows[0]))
            self._names = self.classes_.tolist()
            self._finetune(columns, rows, "multi-label")
            return self
        if any(isinstance(row, (list, set, frozenset)) for row in rows):
            raise InputError(
                "for several labels, `y` must hold only 0 and 1, as MultiLabelBinarizer makes it"
            )
        if _examples.has_fractions(rows) and not _examples.is_categorical(y):
            raise InputError("`y` is continuous; use TextRegressor, or give the classes as strings")
        try:
            self.classes_, ids = np.unique(_label_array(y, rows), return_inverse=True)
        except TypeError as fault:
            raise InputError(f"the classes of `y` cannot be sorted: {fault}") from None
        if len(self.classes_) < 2:
            raise InputError(f"`y` has only one class, {rows[0]!r}; a classifier needs two or more")
        self._flag_type = None
        self._names = _class_names(self.classes_)
        self._finetune(columns, [self._names[index] for index in ids], "classification")
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """A column for each of `classes_`. With one class for a text, each row adds up to 1."""
        rows = [[answer["scores"].get(name, 0) for name in self._names] for answer in self._predictions(X)]
        scores = np.array(rows, dtype=np.float64).reshape(len(rows), len(self._names))
        return scores / scores.sum(axis=1, keepdims=True) if self._flag_type is None else scores

    def predict(self, X: Any) -> NDArray[Any]:
        """One of `classes_` for each text; or an indicator matrix, by each label's own threshold."""
        check_is_fitted(self)
        if self._flag_type is None:
            return self.classes_[self.predict_proba(X).argmax(axis=1)]
        rows = [[name in answer["labels"] for name in self._names] for answer in self._predictions(X)]
        return np.array(rows, dtype=self._flag_type).reshape(len(rows), len(self._names))


class TextRegressor(RegressorMixin, _Finetuner):
    """Fine-tunes an encoder to give a text a number. `X` and the parameters are `TextClassifier`'s."""

    def fit(self, X: Any, y: Any) -> TextRegressor:
        columns, rows = self._examples(X, y)
        if len(rows) == 1:
            raise InputError("`X` has only one sample; a regressor needs more")
        try:
            values = [float(row) for row in rows]
        except (TypeError, ValueError) as fault:
            raise InputError(f"`y` must have one number for each text: {fault}") from None
        self._finetune(columns, values, "regression")
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        return np.array([answer["value"] for answer in self._predictions(X)], dtype=np.float64)


class TextEmbedder(TransformerMixin, _Estimator):
    """Turns each text into its vector. `fit` learns nothing, and takes a copy of the model.

    Each column of `X` gets vectors of its own, side by side. The parameters are those of `levin.load` and of
    `Model.embed`. The default model is for English.
    """

    def __init__(
        self,
        model: File | Model = "sentence-transformers/all-MiniLM-L6-v2",
        *,
        normalize: bool | None = None,
        prompt: str | None = None,
        prompt_name: str | None = None,
        dimensions: int | None = None,
        batch_size: int | None = None,
        seq_length: int | None = None,
        threads: int | None = None,
        accelerator: str | None = None,
        precision: str | int | None = None,
    ) -> None:
        self.model = model
        self.normalize = normalize
        self.prompt = prompt
        self.prompt_name = prompt_name
        self.dimensions = dimensions
        self.batch_size = batch_size
        self.seq_length = seq_length
        self.threads = threads
        self.accelerator = accelerator
        self.precision = precision

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags

    def _embed(self, model: Model, texts: list[str]) -> NDArray[np.float32]:
        return model.embed(
            texts,
            normalize=self.normalize,
            prompt=self.prompt,
            prompt_name=self.prompt_name,
            dimensions=self.dimensions,
        )

    def fit(self, X: Any, y: Any = None) -> TextEmbedder:
        self._columns(X, fitting=True)
        model = (
            self.model if isinstance(self.model, Model) else load(self.model, accelerator="cpu", threads=1)
        )
        self._width = self._embed(model, []).shape[1]
        self.weights_ = Weights.of_embedder(model)
        return self

    def transform(self, X: Any) -> NDArray[np.float32]:
        columns = self._columns(X, fitting=False)
        model = self.weights_.model(
            **self._hardware(), batch_size=self.batch_size, seq_length=self.seq_length
        )
        return np.hstack([self._embed(model, texts) for texts in columns])

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> NDArray[np.object_]:
        """Each column's name with the number of a dimension, as in `subject_0`."""
        check_is_fitted(self)
        own = getattr(self, "feature_names_in_", positional_names(self.n_features_in_))
        names = own if input_features is None else input_features
        if len(names) != self.n_features_in_:
            raise InputError(f"`input_features` has {len(names)} names, for {self.n_features_in_} columns")
        return np.array([f"{name}_{place}" for name in names for place in range(self._width)], dtype=object)
