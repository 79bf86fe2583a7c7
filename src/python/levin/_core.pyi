from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

_Format: TypeAlias = tuple[list[str], bool, str]
_Pairs: TypeAlias = list[tuple[str, str | None]]

def version() -> str: ...
def read_texts(table: Path, format: _Format, /) -> list[str]: ...

class LoadedModel:
    def __init__(self, flags: list[bytes], on_download: Callable[[str, int, int], None], /) -> None: ...
    @property
    def task(self) -> str: ...
    @property
    def labels(self) -> list[str]: ...
    def description(self) -> str: ...
    def predict_texts(self, texts: _Pairs, top: int, sink: Callable[[str], None], /) -> None: ...
    def predict_table(
        self, table: Path, format: _Format, kept_columns: list[str], top: int, sink: Callable[[str], None], /
    ) -> None: ...
    def embed(
        self,
        texts: _Pairs,
        prompt: str | None,
        prompt_name: str | None,
        normalize: bool | None,
        dimensions: int,
        progress: Callable[[int], None],
        /,
    ) -> NDArray[np.float32]: ...
    def score(
        self, query: str, texts: list[str], label: str, progress: Callable[[int], None], /
    ) -> list[float]: ...
    def fill_mask(self, text: str, top: int, /) -> list[list[tuple[str, int, float]]]: ...
