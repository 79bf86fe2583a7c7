"""A model that needs no folder: it holds the folder's files, and pickles with them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from levin._model import Model, load
from levin._process import temporary_folder


class Weights:
    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._files = dict(files)
        self._loaded: tuple[dict[str, Any], Model] | None = None

    @classmethod
    def read(cls, folder: Path) -> "Weights":
        files = sorted(file for file in folder.rglob("*") if file.is_file())
        return cls({str(file.relative_to(folder)): file.read_bytes() for file in files})

    @classmethod
    def of_embedder(cls, model: Model) -> "Weights":
        with temporary_folder() as (folder, _):
            model._loaded.save_embedder(folder / "model")
            return cls.read(folder / "model")

    def __reduce__(self) -> tuple[type["Weights"], tuple[dict[str, bytes]]]:
        return Weights, (self._files,)

    def write(self, folder: Path) -> None:
        for name, contents in self._files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(contents)

    def model(self, **options: Any) -> Model:
        """Loaded when it is first needed, and again if the options change."""
        loaded = self._loaded
        if loaded is None or loaded[0] != options:
            with temporary_folder() as (folder, _):  # The library maps the files, so they may be removed.
                self.write(folder)
                self._loaded = loaded = options, load(folder, **options)
        return loaded[1]
