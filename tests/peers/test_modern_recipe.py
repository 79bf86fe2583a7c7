"""The modern recipe's folder, schedule and benchmark peer, against transformers."""

import csv
import json

import pytest
import torch
import transformers
from torch.optim import _muon

import pretraining
import torch_modernbert
from test_bert import assert_same_guesses

STEPS = 40


@pytest.fixture(scope="module")
def run(levin, data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("modern")
    corpus = data / "corpus/enwiki"
    flags = ["--vocab-size", 1000, "--steps", STEPS, "--batch-size", 8, "--log-every", 1, "--output", folder]
    result = levin.json(
        "pretrain",
        "--recipe",
        "modern",
        "--input",
        corpus / "wiki_00",
        "--validation",
        corpus / "wiki_01",
        *flags,
    )
    return folder, result


def test_transformers_opens_the_folder(levin, run):
    folder = run[0] / "model"
    model, report = transformers.AutoModelForMaskedLM.from_pretrained(folder, output_loading_info=True)
    assert isinstance(model, transformers.ModernBertForMaskedLM)
    assert not any(report.values()), report
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    for role in ("pad", "cls", "sep"):
        assert getattr(model.config, f"{role}_token_id") == getattr(tokenizer, f"{role}_token_id")

    text = "The river that runs through the old town is the [MASK] of the country, and its longest."
    assert_same_guesses(levin, folder, text)
    (guess,) = transformers.pipeline("fill-mask", model=str(folder))(text, top_k=1)
    assert (
        guess["token"]
        == levin.json("fill-mask", "--model", folder, "--precision", "32", text)["masks"][0][0]["id"]
    )


def test_the_review_gives_the_loss_that_transformers_finds(data, run):
    folder, result = run
    loss, _ = pretraining.score(
        pretraining.load(folder / "model"), folder / "model", data / "corpus/enwiki/wiki_01"
    )
    assert result["review"]["loss"] == pytest.approx(loss, abs=0.1)  # The two mask different words.


def test_the_pytorch_peer_is_transformers_modernbert(run):
    model = pretraining.load(run[0] / "model")
    torch.manual_seed(0)
    tokens = torch.randint(5, 1000, (3, 24))
    masked, words = torch.randperm(tokens.numel())[:20], torch.randint(5, 1000, (20,))
    expected = torch.nn.functional.cross_entropy(model(tokens).logits.flatten(0, 1)[masked], words)
    torch.testing.assert_close(
        torch_modernbert.Network(model, 24, bf16=False)(tokens, masked, words), expected
    )


@pytest.mark.parametrize("shape", [(24, 64), (64, 24)])
def test_the_pytorch_peer_orthogonalizes_as_muon_does(shape):
    torch.manual_seed(0)
    arguments = torch.randn(shape), (3.4445, -4.7750, 2.0315), 5, 1e-7
    in_bf16 = _muon._zeropower_via_newtonschulz(*arguments).float()
    torch.testing.assert_close(torch_modernbert.newton_schulz(*arguments), in_bf16, rtol=0, atol=0.02)


def test_the_pytorch_peer_has_the_runs_rates(run):
    recipe = pretraining.recipe_of(json.loads((run[0] / "run.json").read_text())["settings"])
    optimizer = torch.optim.SGD([torch.zeros(1)], recipe.rate)
    schedule = torch_modernbert.schedule_for(optimizer, recipe)
    with (run[0] / "metrics.csv").open() as log:
        rates = [float(row["learning_rate"]) for row in csv.DictReader(log) if row["learning_rate"]]
    assert len(rates) == STEPS
    for rate in rates:
        # transformers counts the decay in whole steps.
        assert rate == pytest.approx(schedule.get_last_lr()[0], rel=0.02)
        optimizer.step()
        schedule.step()
