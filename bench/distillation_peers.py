"""The peers of distillation.py. Those in Python are warm, and get a list of texts with no file to read."""

import json
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers

import inference_peers
from inference_peers import CORES, Setting


class OnnxTeacher:
    """The teacher's encoder in ONNX Runtime's int8, fused by its optimizer, on all the cores.

    It is spared the head and the layer that takes the mean, and like Levin it reads a long text in windows.
    """

    def __init__(self, model: Path, folder: Path) -> None:
        self.length = json.loads((model / "config.json").read_text())["levin"]["sequence_length"]
        self.tokenizer = tokenizers.Tokenizer.from_file(str(model / "tokenizer.json"))
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(self.length)
        if not (folder / "int8.onnx").exists():
            import transformers

            from inference_exports import write_onnx

            folder.mkdir(exist_ok=True)
            bert = transformers.AutoModel.from_pretrained(model)
            del bert.encoder.layer[-1]
            bert.config.num_hidden_layers -= 1
            write_onnx(bert, folder)
        self.setting = Setting(512, CORES)
        self.runs = inference_peers.onnx_runs(folder, "int8", self.setting)

    def __call__(self, texts: list[str]) -> np.ndarray:
        encodings = self.tokenizer.encode_batch_fast(texts)
        windows = [window.ids for each in encodings for window in (each, *each.overflowing)]
        return inference_peers.run_sorted(windows, self.runs, self.setting)


class FastText:
    """The best of a few settings on a tenth of the texts, trained again on all. Its program is Debian's."""

    def __init__(self, texts: list[str], labels: list[str], folder: Path) -> None:
        self.classes, self.folder = sorted(set(labels)), folder
        self.model = folder / "fasttext.bin"
        if self.model.exists():
            return
        lines = [
            f"__label__{self.classes.index(b)} {self.words(a)}" for a, b in zip(texts, labels, strict=True)
        ]
        whole = self.write(lines, "whole")
        most = self.write([line for index, line in enumerate(lines) if index % 10], "most")
        rest = self.write(lines[::10], "rest")

        def agreement(flags: list[str]) -> float:
            self.train(most, flags)
            return float(self.run("test", self.model, rest).split()[3])

        settings = [["-wordNgrams", n, "-epoch", epochs] for n in ("1", "2") for epochs in ("25", "100")]
        self.train(whole, max(settings, key=agreement))

    @staticmethod
    def words(text: str) -> str:
        """fastText reads only what spaces set apart, so it gets BERT's words, at no cost in time."""
        normal = tokenizers.normalizers.BertNormalizer(strip_accents=False).normalize_str(text)
        return " ".join(
            word for word, _ in tokenizers.pre_tokenizers.BertPreTokenizer().pre_tokenize_str(normal)
        )

    def write(self, lines: list[str], name: str) -> Path:
        file = self.folder / f"fasttext-{name}.txt"
        file.write_text("".join(line + "\n" for line in lines))
        return file

    @staticmethod
    def run(*arguments: object) -> bytes:
        return subprocess.run(["fasttext", *map(str, arguments)], check=True, capture_output=True).stdout

    def train(self, file: Path, flags: list[str]) -> None:
        # The usual two million buckets would take it longer to load than to answer.
        output = self.model.with_suffix("")
        self.run(
            "supervised",
            "-input",
            file,
            "-output",
            output,
            "-lr",
            0.5,
            "-bucket",
            200_000,
            "-thread",
            CORES,
            *flags,
        )

    def job(self, texts: list[str]) -> Callable[[], bytes]:
        words = {text: self.words(text) for text in set(texts)}
        return partial(
            self.run, "predict-prob", self.model, self.write([words[text] for text in texts], "asked")
        )

    def __call__(self, texts: list[str]) -> list[str]:
        return [
            self.classes[int(line.split()[0].removeprefix(b"__label__"))]
            for line in self.job(texts)().splitlines()
        ]


class Model2Vec:
    """Its classifier with its defaults, on the static model that it makes of the teacher's encoder."""

    def __init__(self, texts: list[str], labels: list[str], encoder: str, folder: Path) -> None:
        from model2vec.inference import StaticModelPipeline

        saved, static = folder / "model2vec", folder.parent / f"model2vec-{Path(encoder).name}"
        if not static.exists():
            from model2vec.distill import distill

            distill(encoder).save_pretrained(static)
        if not saved.exists():
            from model2vec.train import StaticModelForClassification

            classifier = StaticModelForClassification.from_pretrained(static)
            classifier.fit(texts, labels).to_pipeline().save_pretrained(str(saved))
        self.pipeline: Any = StaticModelPipeline.from_pretrained(saved)

    def job(self, texts: list[str]) -> Callable[[], list[str]]:
        return partial(self, texts)

    def __call__(self, texts: list[str]) -> list[str]:
        return list(self.pipeline.predict(texts).tolist())
