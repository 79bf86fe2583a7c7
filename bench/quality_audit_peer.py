"""What a user would try instead of `levin audit`: cleanlab on cross-validated scores of an encoder's vectors.

The arguments are an encoder, and tables that differ only in their labels. It prints each setting's ranking of
the rows of each table, and the seconds of its imports and of all the tries but the first.
"""

import csv
import json
import sys
import time
import warnings
from pathlib import Path

PENALTIES = [0.1, 1, 0.3, 0.03, 0.01]
SCORES = ["self_confidence", "normalized_margin"]


def clocks() -> dict[str, float]:
    return {"seconds": time.perf_counter(), "cpu": time.process_time()}


def since(start: dict[str, float]) -> dict[str, float]:
    return {name: now - start[name] for name, now in clocks().items()}


def read(path: str) -> list[dict[str, str]]:
    with Path(path).open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def main(model: str, *files: str) -> None:
    started = clocks()
    import numpy as np
    import torch
    from cleanlab.rank import get_label_quality_scores
    from sentence_transformers import SentenceTransformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict

    imports = since(started)
    warnings.filterwarnings("ignore", message="The least populated class|Number of classes in training fold")
    encoder = SentenceTransformer(model, device="cpu")
    with torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported()):
        texts = [row["text"] for row in read(files[0])]
        vectors = encoder.encode(
            texts, prompt="query: " if "/e5-" in model else None, normalize_embeddings=True
        )

    rankings: dict[str, list[list[int]]] = {}
    search_started: dict[str, float] = {}
    for file in files:
        labels = np.unique([row["label"] for row in read(file)], return_inverse=True)[1]
        for alpha in PENALTIES:
            head = LogisticRegression(alpha=alpha, max_iter=1000)
            scores = cross_val_predict(head, vectors, labels, cv=5, method="predict_proba")
            for method in SCORES:
                quality = get_label_quality_scores(labels, scores, method=method)
                rankings.setdefault(f"{method} alpha={alpha:g}", []).append(quality.argsort().tolist())
                search_started = search_started or clocks()
    print(json.dumps({"rankings": rankings, "imports": imports, "search": since(search_started)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
