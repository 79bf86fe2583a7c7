"""Gives Captum's integrated gradients for the words of the lines of `levin predict --explain`.

It takes Captum's default of 50 steps, from a text of padding, for the probability of the answer. Its times
leave out the imports and the loading of the model.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import torch
from captum.attr import LayerIntegratedGradients
from transformers import AutoModelForSequenceClassification, AutoTokenizer


def main() -> None:
    folder, questions, threads = sys.argv[1:]
    torch.set_num_threads(int(threads))
    tokenizer = AutoTokenizer.from_pretrained(folder)
    model = AutoModelForSequenceClassification.from_pretrained(folder).eval().requires_grad_(False)
    gradients = LayerIntegratedGradients(
        lambda ids: model(ids).logits.softmax(1), model.get_input_embeddings()
    )
    first = len(tokenizer("a").input_ids) - 2  # The text's own tokens follow [CLS] and any prompt.

    def weights(line: dict[str, Any]) -> list[float]:
        encoded = tokenizer(line["text"], truncation=True, return_offsets_mapping=True)
        ids = torch.tensor([encoded.input_ids])
        blank = ids.clone()
        blank[0, first:-1] = tokenizer.pad_token_id
        by_token = gradients.attribute(ids, blank, target=model.config.label2id[line["label"]])[0].sum(1)
        tokens = list(zip(encoded.offset_mapping, by_token.tolist(), strict=True))[first:-1]
        return [
            sum(weight for (_, end), weight in tokens if word["start"] < end <= word["end"])
            for word in line["words"]
        ]

    lines = json.loads(Path(questions).read_text())
    seconds, cpu = time.perf_counter(), time.process_time()
    found = [weights(line) for line in lines]
    print(
        json.dumps(
            {"weights": found, "seconds": time.perf_counter() - seconds, "cpu": time.process_time() - cpu}
        )
    )


if __name__ == "__main__":
    main()
