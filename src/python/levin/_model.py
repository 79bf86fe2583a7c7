"""A model at work, in this process."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, cast, overload

from levin import _core
from levin._flags import as_flags, words
from levin._frames import is_missing, native
from levin._messages import Error, InputError
from levin._progress import Counter
from levin._results import Guess, Label, Prediction, RankedText
from levin._tables import File, Table, as_files, has_columns, listed, positional_names

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Columns: TypeAlias = str | int | Sequence[str | int] | None
Texts: TypeAlias = Iterable[str] | Iterable[tuple[str, str]] | Table | os.PathLike[str]
ClassNames: TypeAlias = Iterable[str] | Mapping[str, str]
"""The names of classes, or a description for each name."""

TABLE_NAME = re.compile(r"\S+\.(csv|tsv|jsonl?|txt|conll|parquet|xlsx)(\.gz|\.zst)?", re.IGNORECASE)

os.register_at_fork(
    before=_core.before_fork,
    after_in_parent=_core.after_fork_in_parent,
    after_in_child=_core.after_fork_in_child,
)


def checked_text(text: object, name: str) -> str:
    if not isinstance(text, str):
        text = native(text)
    if is_missing(text):  # As an empty cell of a table, it keeps its place.
        return ""
    if not isinstance(text, str):
        raise InputError(f"{name} is {text!r:.40}, not a text")
    try:
        text.encode()
    except UnicodeEncodeError as fault:
        raise InputError(f"{name} has half of a surrogate pair, at {fault.start}") from None
    return text


def _pairs(items: list[Any]) -> list[tuple[str, str | None]]:
    pairs: list[tuple[str, str | None]] = []
    for index, item in enumerate(items):
        name = f"item {index}"
        if isinstance(item, (tuple, list)) and len(item) == 2:
            pairs.append((checked_text(item[0], name), checked_text(item[1], name)))
        else:
            pairs.append((checked_text(item, name), None))
    return pairs


@contextmanager
def _opened(texts: Any, names_columns: bool) -> Iterator[Path | list[Any]]:
    """A table's file, or else a list of texts and pairs."""
    if isinstance(texts, os.PathLike):
        yield Path(texts)
        return
    # A string may come from a stranger, so it never opens a file.
    if isinstance(texts, str) and len(texts) < 4096 and TABLE_NAME.fullmatch(texts):
        raise InputError(f"{texts!r} could be a text or a file; give [{texts!r}] or Path({texts!r})")
    # The rows of an array are pairs only if it has two columns.
    if len(getattr(texts, "shape", ())) == 2 and hasattr(texts, "tolist") and texts.shape[1] != 2:
        texts = dict(zip(positional_names(texts.shape[1]), texts.T, strict=True))
    items = [texts] if isinstance(texts, str) else listed(texts)
    if not (has_columns(items) or names_columns):
        yield items
        return
    with as_files({"texts": items}) as files:
        yield files["texts"] if files["texts"].stat().st_size > 0 else []


def _read(texts: Any, text_column: Columns, no_header: bool, encoding: str, sheet: str) -> list[Any]:
    with _opened(texts, text_column is not None) as source:
        return (
            source
            if isinstance(source, list)
            else _core.read_texts(source, (words(text_column), not no_header, encoding, sheet))
        )


def _class_names(labels: ClassNames | None, file: File | None) -> dict[str, list[str]]:
    if labels is not None and file is not None:
        raise InputError("give `labels` or `labels_file`, not both")
    if file is not None:
        names, descriptions = _core.read_class_names(Path(file))
    elif labels is not None:
        names = [checked_text(name, "a name in `labels`") for name in words(labels)]
        given = list(labels.values()) if isinstance(labels, Mapping) else []
        descriptions = [checked_text(text, "a description in `labels`") for text in given]
        if not names:
            raise InputError("`labels` is empty")
    else:
        return {}
    return {"labels": names, "descriptions": descriptions}


def _count(value: int | None, name: str) -> int:
    if value is not None and value < 1:
        raise InputError(f"`{name}` must be at least 1, not {value}")
    return min(int(value or 0), 2**31 - 1)


class Model:
    """What `load` gives. Threads may share one, and no method holds the GIL while it computes.

    Each method takes a list, a series or an array of texts, any table, or a file's `pathlib.Path`.
    """

    __module__ = "levin"

    def __init__(self, name: File, options: Mapping[str, Any] | None = None) -> None:
        self.name = str(Path(name).absolute()) if Path(name).is_dir() else os.fspath(name)
        self.options = dict(options or {})
        flags = [os.fsencode(flag) for flag in as_flags({**self.options, "model": self.name})]
        self._written = self._files()
        with Counter() as counter:
            self._loaded = _core.LoadedModel(
                flags, lambda file, done, total: counter.update(f"Bytes of {file!a}", done, total)
            )
        self._platform, self._description = self._loaded.start()
        self._process = os.getpid()
        self._values: dict[str, Label] = {name: json.loads(name) for name in self._loaded.value_labels}

    def __repr__(self) -> str:
        return f"<levin.Model {self.name!r}, for {self.task}. {self._description}>"

    def __reduce__(self) -> tuple[type[Model], tuple[str, dict[str, Any]]]:
        return Model, (self._source(), self.options)

    def _files(self) -> dict[Path, int]:
        folders = [Path(self.name, below) for below in ("", "model", "unfinished-model")]
        return {file: file.stat().st_mtime_ns for folder in folders for file in folder.glob("*.safetensors")}

    def _source(self) -> str:
        """Its name, as long as that still stands for these weights."""
        if self._files() != self._written:
            raise InputError(f"{self.name} has changed since this model was loaded; load it again")
        if self._loaded.revision and not Path(self.name).exists():
            return f"{self.name.partition('@')[0]}@{self._loaded.revision}"
        return self.name

    def _call(self, **keywords: object) -> _core.Call:
        if self._platform != "native" and self._process != os.getpid():
            raise Error(f'the {self._platform} plugin does not survive a fork; start processes by "spawn"')
        return self._loaded.call(keywords)

    def _own_label(self, name: str) -> Label:
        return self._values.get(name, name)

    def _prediction(self, line: str) -> Prediction:
        """A line of `levin predict`, with the user's own values for its labels."""
        prediction = json.loads(line)
        if self._values and isinstance(prediction.get("scores"), dict):
            prediction["scores"] = {self._own_label(name): p for name, p in prediction["scores"].items()}
            if self.task == "multi-label":
                prediction["labels"] = [self._own_label(name) for name in prediction["labels"]]
            elif prediction["label"] is not None:
                prediction["label"] = self._own_label(prediction["label"])
        return cast(Prediction, prediction)

    @property
    def task(self) -> str:
        """One that `finetune` takes, or "fill-mask" for a pretrained model."""
        return self._loaded.task

    @property
    def labels(self) -> list[Label]:
        """Its classes or tags, by id."""
        return [self._own_label(name) for name in self._loaded.labels]

    @overload
    def predict(  # type: ignore[overload-overlap]
        self,
        texts: str,
        *,
        top: int | None = None,
        job: str | None = None,
        abstain: bool = False,
        threshold: float | None = None,
        explain: bool = False,
        allow_no_answer: bool | None = None,
        labels: ClassNames | None = None,
        labels_file: File | None = None,
        hypothesis_template: str | None = None,
        multi_label: bool | None = None,
    ) -> Prediction: ...
    @overload
    def predict(
        self,
        texts: Texts,
        *,
        top: int | None = None,
        job: str | None = None,
        abstain: bool = False,
        threshold: float | None = None,
        explain: bool = False,
        allow_no_answer: bool | None = None,
        labels: ClassNames | None = None,
        labels_file: File | None = None,
        hypothesis_template: str | None = None,
        multi_label: bool | None = None,
        text_column: Columns = None,
        keep_column: Columns = None,
        no_header: bool = False,
        encoding: str = "auto",
        sheet: str = "",
    ) -> list[Prediction]: ...
    def predict(
        self,
        texts: Any,
        *,
        top: int | None = None,
        job: str | None = None,
        abstain: bool = False,
        threshold: float | None = None,
        explain: bool = False,
        allow_no_answer: bool | None = None,
        labels: ClassNames | None = None,
        labels_file: File | None = None,
        hypothesis_template: str | None = None,
        multi_label: bool | None = None,
        text_column: Columns = None,
        keep_column: Columns = None,
        no_header: bool = False,
        encoding: str = "auto",
        sheet: str = "",
    ) -> Prediction | list[Prediction]:
        """The lines of `levin predict`, as dicts. Pairs go in as `[(question, context), ...]`."""
        if isinstance(texts, tuple) and len(texts) == 2 and all(isinstance(text, str) for text in texts):
            raise InputError("(a, b) could be one pair or two texts; give [(a, b)] or [a, b]")
        call = self._call(
            top=_count(top, "top"),
            job=job,
            abstain=abstain,
            threshold=threshold,
            explain=explain,
            allow_no_answer=allow_no_answer,
            keep_column=words(keep_column),
            hypothesis_template=hypothesis_template,
            multi_label=multi_label,
            **_class_names(labels, labels_file),
        )
        predictions: list[Prediction] = []
        with (
            _opened(texts, text_column is not None or keep_column is not None) as source,
            Counter() as counter,
        ):

            def keep(lines: str) -> None:
                predictions.extend(map(self._prediction, lines.split("\n")[:-1]))
                counter.update("Rows", len(predictions), len(source) if isinstance(source, list) else 0)

            if isinstance(source, list):
                self._loaded.predict_texts(_pairs(source), call, keep)
            else:
                table_format = (words(text_column), not no_header, encoding, sheet)
                self._loaded.predict_table(source, table_format, call, keep)
        return predictions[0] if isinstance(texts, str) else predictions

    def embed(
        self,
        texts: str | Texts,
        *,
        normalize: bool | None = None,
        prompt: str | None = None,
        prompt_name: str | None = None,
        dimensions: int | None = None,
        text_column: Columns = None,
        no_header: bool = False,
        encoding: str = "auto",
        sheet: str = "",
    ) -> NDArray[np.float32]:
        """A row for each text, or one vector for a string. What is not given follows the model's folder."""
        pairs = _pairs(_read(texts, text_column, no_header, encoding, sheet))
        call = self._call(
            prompt=prompt,
            prompt_name=prompt_name,
            normalize=normalize,
            dimensions=_count(dimensions, "dimensions"),
        )
        with Counter() as counter:
            vectors = self._loaded.embed(pairs, call, lambda done: counter.update("Texts", done, len(pairs)))
        return vectors[0] if isinstance(texts, str) else vectors

    def rerank(
        self,
        query: str,
        texts: Texts,
        *,
        top: int | None = None,
        label: Label | None = None,
        text_column: Columns = None,
        no_header: bool = False,
        encoding: str = "auto",
        sheet: str = "",
    ) -> list[RankedText]:
        """The lines of `levin rerank`: the texts that fit the query best come first."""
        call = self._call(top=_count(top, "top"), label="".join(words(label)))
        items = [
            checked_text(text, f"item {index}")
            for index, text in enumerate(_read(texts, text_column, no_header, encoding, sheet))
        ]
        with Counter() as counter:
            ranking = self._loaded.rerank(
                checked_text(query, "the query"),
                items,
                call,
                lambda done: counter.update("Texts", done, len(items)),
            )
        return json.loads(ranking)

    def fill_mask(self, text: str, *, top: int = 5) -> list[list[Guess]]:
        """For each "[MASK]" in the text, the likeliest tokens."""
        return self.predict([checked_text(text, "the text")], top=top, job="fill-mask")[0]["masks"]


def load(
    model: File,
    *,
    precision: str | int | None = None,
    accelerator: str | None = None,
    threads: int | None = None,
    seq_length: int | None = None,
    batch_size: int | None = None,
    **flags: Any,
) -> Model:
    """Opens a run's folder, a model's folder, or NAME or NAME@REVISION on the Hugging Face hub.

    The keywords are the flags of `levin predict` under "Batches" and "Hardware", and `allow_no_answer`.
    """
    named = {
        "precision": precision,
        "accelerator": accelerator,
        "threads": threads,
        "seq_length": seq_length,
        "batch_size": batch_size,
    }
    return Model(model, {keyword: value for keyword, value in (named | flags).items() if value is not None})
