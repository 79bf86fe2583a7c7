"""A text that takes minutes holds up no one, and is dropped when no one waits for it."""

import json
import signal
import time

import pytest

from servers import raw_post, read_response

TAGGER = "dslim/bert-base-NER"
ANSWERER = "distilbert/distilbert-base-cased-distilled-squad"
SENTENCE = "Maria Lopez built the bridge in Chicago. "
ENDLESS = SENTENCE * (1_900_000 // len(SENTENCE))


def inputs_for(model, text):
    return {"inputs": text if model == TAGGER else ["Who built it?", text]}


@pytest.mark.parametrize("model", [TAGGER, ANSWERER])
def test_other_texts_pass_a_very_long_one_and_it_ends_with_its_client(serve, levin, model):
    server = serve(model, "--seq-length", 64)
    endless = server.connect(raw_post("/predict", inputs_for(model, ENDLESS)))
    server.await_metric("te_queue_size", lambda size: size == 1)
    assert "Maria Lopez" in str(server.post("/predict", inputs_for(model, SENTENCE)))

    # This one takes turns with the first, window by window, and still gets the command's answer.
    long = SENTENCE * 110
    connection = server.connect(raw_post("/predict", inputs_for(model, long)))
    row = json.dumps({"text": long} if model == TAGGER else {"question": "Who built it?", "context": long})
    flags = ["--model", model, "--precision", 32, "--seq-length", 64, "--input", "-"]
    assert read_response(connection) == (200, json.loads(levin("predict", *flags, input=row + "\n").stdout))
    assert server.metric("te_queue_size") == 1

    endless.close()
    server.await_metric("te_queue_size", lambda size: size == 0)
    assert server.metric("te_request_success_total") == 2


@pytest.mark.parametrize(("client_leaves", "status"), [(True, 0), (False, 128 + signal.SIGTERM)])
def test_signals_end_the_server_within_a_very_long_text(serve, client_leaves, status):
    server = serve(TAGGER)
    endless = server.connect(raw_post("/predict", inputs_for(TAGGER, ENDLESS)))
    server.await_metric("te_queue_size", lambda size: size == 1)
    server.process.terminate()
    time.sleep(0.3)
    if client_leaves:
        endless.close()
    else:
        server.process.terminate()
    assert server.wait()[0] == status
