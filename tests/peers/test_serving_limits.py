"""How `levin serve` treats bad requests, slow clients, too much work, keys and signals."""

import gzip
import json
import select
import shutil
import signal
import socket
import time
import zlib
from pathlib import Path

import pytest

from servers import raw_post, read_response

TINY = Path(__file__).parents[1] / "fixtures" / "bert"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
GOOD = raw_post("/embed", {"inputs": "a b"})
HEAVY = raw_post("/embed", {"inputs": ["word " * 150] * 2048})  # A minute's work.

BAD_BODIES = [
    (b"", 400, "not JSON"),
    (b'{"inputs": "secret', 400, "not JSON"),
    (b'{"inputs": "secret \xff"}', 400, "UTF-8"),
    (b'{"inputs": "secret \\ud800"}', 400, "UTF-8"),
    (b'{"inputs": 1e999}', 400, "too large"),
    (b"[" * 100_000, 413, "too many values"),
    (b'["secret"]', 422, "object"),
    ({"input": "secret"}, 422, '"inputs" is required'),
    ({"inputs": None}, 422, '"inputs" is required'),
    ({"inputs": []}, 400, "empty"),
    ({"inputs": "secret" * 400_000}, 413, "one may have 2000000"),
    ({"inputs": "secret", "pooling": "secret"}, 422, '"pooling" is not followed'),
    ({"inputs": "secret", "normalize": True, "parameters": {"normalize": False}}, 422, "given twice"),
    ({"inputs": "secret", "prompt": "secret" * 700}, 422, "4096 bytes"),
    ({"inputs": "secret", "dimensions": 1.5}, 422, "whole number"),
    ({"inputs": ["secret", 3]}, 422, "list of strings"),
    ({"inputs": [["secret"]]}, 422, "list of strings"),
    ({"inputs": ["secret"] * 4}, 413, "may have 3"),
    ({"inputs": "secret", "normalize": "yes"}, 422, "true or false"),
    ({"inputs": "secret", "dimensions": -1}, 422, "above 0"),
    ({"inputs": "secret", "dimensions": 2**40}, 422, "24 dimensions"),
    ({"inputs": "secret", "truncation_direction": "secret"}, 422, '"left" or "right"'),
    ({"inputs": "secret", "prompt_name": "secret"}, 422, "no prompt"),
]


def test_a_bad_body_gets_its_cause_and_no_text_is_logged(serve):
    server = serve(TINY, "--max-client-batch-size", 3)
    for body, status, told in BAD_BODIES:
        error = server.post("/embed", body, status)
        assert told in error["error"]
        assert "secret" not in error["error"]
        assert error["error_type"] == "Validation"
    assert len(server.post("/embed?secret", {"inputs": ["secret " * 99, "\0", " "], "model": "secret"})) == 3
    assert server.metric("te_request_failure_total") == len(BAD_BODIES)
    assert "secret" not in server.request("GET", "/secret").text + server.request("GET", "/metrics").text
    assert "secret" not in server.stop()[1]


def test_routes_and_methods(serve):
    server = serve(TINY)
    for path in ["/config.json", "/../config.json", "/page.js/..", "//"]:
        assert server.request("GET", path).status == 404
    wrong = server.request("GET", "/embed")
    assert (wrong.status, wrong.getheader("Allow")) == (405, "POST")
    head = server.request("HEAD", "/info")
    assert (head.text, int(head.getheader("Content-Length"))) == (
        "",
        len(server.request("GET", "/info").text),
    )
    assert read_response(server.connect(b"\x16\x03\x01 no\r\n\r\n"))[0] == 400
    assert server.request("GET", "/health", headers={"Cookie": "a" * 20_000}).status == 431


def test_forms_of_http(serve):
    server = serve(TINY)
    expected = (200, server.post("/embed", {"inputs": "a b"}))
    connection = server.connect()
    for _ in range(3):
        connection.sendall(GOOD)
        assert read_response(connection) == expected
    connection.sendall(GOOD + GOOD.replace(b"Host: localhost", b"Connection: close"))
    assert connection.makefile("rb").read().count(b"HTTP/1.1 200 OK") == 2

    head, body = GOOD.split(b"\r\n\r\n")
    connection = server.connect(head + b"\r\nExpect: 100-continue\r\n\r\n")
    assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    connection.sendall(body)
    assert read_response(connection) == expected
    assert json.loads(server.request("POST", "/embed", iter([body[:5], body[5:]])).text) == expected[1]
    assert server.post("/embed", b"\xef\xbb\xbf" + body) == expected[1]


def test_a_large_body_is_refused_before_it_is_read(serve):
    server = serve(TINY, "--payload-limit", 1000)
    assert read_response(server.connect(b"POST /embed HTTP/1.1\r\nContent-Length: 1001\r\n\r\n"))[0] == 413
    assert "1000 bytes" in server.post("/embed", b" " * 30_000_000, 413)["error"]
    assert "1000 bytes" in server.post("/v1/embeddings", iter([b" " * 600] * 9), 413)["error"]["message"]
    assert server.post("/embed", b'{"inputs": "a"}'.ljust(1000))


def test_a_compressed_body_is_read_up_to_the_limit(serve):
    server, body = serve(TINY, "--payload-limit", 1000), b'{"inputs": "a b"}'
    expected = server.request("POST", "/embed", body).text

    def send(data, encoding="gzip"):
        response = server.request("POST", "/embed", data, {"Content-Encoding": encoding})
        return response.status, response.text

    assert send(gzip.compress(body.ljust(1000)), "GZip") == (200, expected)
    assert send(gzip.compress(body[:5]) + gzip.compress(body[5:])) == (200, expected)
    assert send(zlib.compress(body), "deflate") == (200, expected)
    assert send(body, "identity") == (200, expected)
    for length in [1001, 500_000]:
        status, error = send(gzip.compress(body.ljust(length)))
        assert (status, "expands to more than 1000 bytes" in error) == (413, True)
    for damaged in [b"", body, gzip.compress(body)[:-3], gzip.compress(body) + b"x"]:
        assert send(damaged)[0] == 400
    assert send(body, "br")[0] == 415


def test_many_small_bodies_may_come_in_chunks_at_once(serve):
    server = serve(TINY, "--request-timeout", "1h")
    start = b'POST /embed HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nA\r\n{"inputs":\r\n'
    uploads = [server.connect(start) for _ in range(100)]
    assert server.post("/embed", {"inputs": "a"})
    for upload in uploads:
        upload.sendall(b'4\r\n"a"}\r\n0\r\n\r\n')
        assert read_response(upload)[0] == 200


def test_slow_clients_get_408_and_hold_no_one_up(serve):
    server = serve(TINY, "--request-timeout", "1s")
    stalled = [server.connect(GOOD[:cut]) for cut in [0, 10, len(GOOD) - 1] * 50]
    assert server.post("/embed", {"inputs": "a"})
    dripping = server.connect()
    for byte in GOOD[:40]:
        dripping.send(bytes([byte]))
        if select.select([dripping], [], [], 0.05)[0]:
            break  # The server closes the connection soon after its answer.
    assert {read_response(connection)[0] for connection in [*stalled, dripping]} == {408}


def test_a_deadline_that_passes_in_the_middle_of_a_read_still_counts(serve):
    server = serve(TINY, "--request-timeout", "0.5s")
    slow = server.connect(b"POST /embed HTTP/1.1\r\nContent-Length: 999999\r\n\r\n")
    assert server.request("GET", "/health").status == 200
    server.process.send_signal(signal.SIGSTOP)
    slow.sendall(b" " * 50_000)
    time.sleep(0.6)
    server.process.send_signal(signal.SIGCONT)
    assert read_response(slow)[0] == 408


def test_the_oldest_of_too_many_large_uploads_gives_way(serve):
    server, uploads = serve(TINY, "--request-timeout", "1h"), []
    for _ in range(65):
        uploads.append(server.connect(b"POST /embed HTTP/1.1\r\nContent-Length: 2000000\r\n\r\n"))
        assert server.post("/embed", {"inputs": "a"})
    assert read_response(uploads[0])[0] == 429
    uploads[1].sendall(b'{"inputs": "a"}'.ljust(2_000_000))
    assert read_response(uploads[1])[0] == 200


def test_idle_connections_give_way_when_descriptors_run_out(serve):
    server = serve(TINY, "--request-timeout", "1h", prefix=["prlimit", "--nofile=64:64"])
    idle = [server.connect() for _ in range(200)]
    assert server.post("/embed", {"inputs": "a"})
    assert idle[0].recv(1) == b""


@pytest.mark.parametrize("limit", [("--max-concurrent-requests", 1), ("--max-queued-texts", 100)])
def test_a_full_queue_gives_429_until_its_client_has_gone(serve, limit):
    server = serve(MINILM, "--batch-size", 2, *limit)
    heavy = server.connect(HEAVY)
    server.await_metric("te_queue_size", lambda size: size == 2048)
    refused = server.request("POST", "/embed", {"inputs": "a"})
    assert (refused.status, refused.getheader("Retry-After")) == (429, "1")
    assert json.loads(refused.text)["error_type"] == "Overloaded"
    assert server.request("GET", "/health").status == 200
    heavy.close()
    server.await_metric("te_queue_size", lambda size: size == 0)
    assert server.metric("te_batch_next_size_sum") < 2048
    assert server.post("/embed", {"inputs": "a"})


def test_a_small_request_passes_a_large_one_and_a_second_signal_does_not_wait(serve):
    server = serve(MINILM, "--batch-size", 2)
    heavy = server.connect(HEAVY)
    server.await_metric("te_queue_size", lambda size: size == 2048)
    assert server.post("/embed", {"inputs": "a"})
    assert server.metric("te_queue_size") == 2048
    server.process.send_signal(signal.SIGINT)
    time.sleep(0.3)
    assert server.stop()[0] == 128 + signal.SIGTERM
    assert heavy.recv(1) == b""


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_it_finishes_what_it_has_taken(serve, stop):
    server = serve(MINILM, "--request-timeout", "1h")
    idle, unfinished = server.connect(), server.connect(GOOD[:-3])
    queued = [server.connect(raw_post("/embed", {"inputs": ["a b c " * 9] * 40})) for _ in range(5)]
    server.await_metric("te_request_count_total", lambda count: count == 5)
    server.process.send_signal(stop)
    assert idle.recv(1) == b""
    unfinished.sendall(GOOD[-3:])
    assert read_response(unfinished)[0] == 200
    with pytest.raises(ConnectionRefusedError):
        server.connect()
    assert [len(read_response(connection)[1]) for connection in queued] == [40] * 5
    assert server.wait()[0] == 0


@pytest.mark.parametrize("saved", [b"k3y", b"k3y\n", b"\xef\xbb\xbf k3y \r\n\r\n"])
def test_a_key_guards_the_model(serve, tmp_path, saved):
    (tmp_path / "key").write_bytes(saved)
    server = serve(TINY, "--api-key-file", tmp_path / "key", environment={"LEVIN_API_KEY": "other"})
    for header, status in [
        ("Bearer k3y", 200),
        ("bearer k3y", 200),
        ("Bearer other", 401),
        ("Bearer k3", 401),
        ("", 401),
    ]:
        for method, path in [("POST", "/embed"), ("POST", "/"), ("GET", "/info")]:
            assert server.request(method, path, {"inputs": "a"}, {"Authorization": header}).status == status
    assert [server.request("GET", path).status for path in ["/", "/health", "/metrics"]] == [200] * 3
    assert "k3y" not in server.stop()[1]


def test_a_wrong_call_is_refused_before_it_listens(serve, levin, tmp_path):
    def refusal(*flags, **environment):
        return levin("serve", "--model", TINY, "--port", 0, *flags, status=2, environment=environment).stderr

    (tmp_path / "two").write_text("one\ntwo\n")
    assert "LEVIN_API_KEY must hold" in refusal(LEVIN_API_KEY="")
    assert "must hold" in refusal("--api-key-file", tmp_path / "two")
    assert "No such file" in refusal("--api-key-file", tmp_path / "none")
    assert "Is a directory" in refusal("--api-key-file", tmp_path)
    assert "in use" in refusal("--port", serve(TINY).port)
    assert "65535" in refusal("--port", 65536)
    assert "--allow-origin takes" in refusal("--allow-origin", "example.com")
    assert "--allow-host takes" in refusal("--allow-host", "https://example.com")
    assert "--label is for reranking" in refusal("--label", "x")


def test_it_warns_only_when_it_is_open_without_a_key(serve):
    alone = {"prefix": ["unshare", "--map-root-user", "--net"]}
    assert "anyone who can reach" in serve(TINY, "--host", "0.0.0.0", **alone).stop()[1]
    assert (
        "warning"
        not in serve(TINY, "--host", "0.0.0.0", environment={"LEVIN_API_KEY": "k"}, **alone).stop()[1]
    )
    server = serve(TINY)
    assert server.url.startswith("http://127.0.0.1:")
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.2", server.port))
    assert "warning" not in server.stop()[1]


def test_the_models_files_may_be_written_over(serve, tmp_path):
    model = shutil.copytree(TINY, tmp_path / "model")
    server = serve(model)
    (model / "model.safetensors").write_bytes(b"")
    for path, body in [("/embed", {"inputs": "x y"}), ("/predict", {"inputs": "x [MASK]"})]:
        assert server.post(path, body) == serve(TINY).post(path, body)
