"""Which sites may call `levin serve`, and what it keeps to itself."""

import json
import shutil
from pathlib import Path

import pytest

TINY = Path(__file__).parents[1] / "fixtures" / "bert"
CALLS = [("POST", "/embed"), ("POST", "/v1/embeddings"), ("GET", "/info"), ("GET", "/"), ("GET", "/metrics")]


def statuses(server, **headers):
    def status(method, path):
        body = {"input" if "v1" in path else "inputs": "a"}
        return server.request(method, path, body, headers).status

    return {status(method, path) for method, path in CALLS}


def test_a_default_server_answers_only_its_own_names_and_pages(serve):
    server = serve(TINY)
    port = server.port
    for host in [f"localhost:{port}", "LOCALHOST.", f"[::1]:{port}", "127.0.0.1:9", "app.localhost"]:
        assert statuses(server, Host=host) == {200}
    for host in [
        f"other.example:{port}",
        "localhost.example",
        "127.0.0.1.example",
        "xlocalhost",
        "192.0.2.1",
    ]:
        assert statuses(server, Host=host) == statuses(server, Host=host, Origin=f"http://{host}") == {403}
    for origin in [server.url, f"http://localhost:{port}"]:
        assert statuses(server, Origin=origin) == {200}
    for origin in [
        "https://other.example",
        f"http://other.example:{port}",
        "http://127.0.0.1",
        "null",
        "http://",
    ]:
        assert statuses(server, Origin=origin) == {403}
    assert "--allow-host" in server.request("GET", "/info", headers={"Host": "other.example"}).text
    refused = server.request("OPTIONS", "/embed", headers={"Origin": "https://other.example"})
    assert (refused.status, refused.getheader("Access-Control-Allow-Origin")) == (403, None)
    assert "--allow-origin" in refused.text


def test_other_names_and_pages_can_be_allowed(serve):
    server = serve(
        TINY, "--allow-host", "ML.example", "b.example:8443", "--allow-origin", "https://App.example:443/"
    )
    assert statuses(server, Host="ml.example:80") == statuses(server, Host="b.example") == {200}
    assert statuses(server, Origin="https://ml.example") == {200}  # Its own page, behind a proxy.
    assert statuses(server, Host="other.example") == statuses(server, Origin="http://app.example") == {403}

    page = {"Origin": "https://app.example"}
    for method, body, status in [("OPTIONS", None, 204), ("POST", {"inputs": "a"}, 200), ("POST", {}, 422)]:
        response = server.request(method, "/embed", body, page)
        assert response.status == status
        assert response.getheader("Access-Control-Allow-Origin") == page["Origin"]
        assert response.getheader("Vary") == "Origin"
    assert server.request("GET", "/info").getheader("Access-Control-Allow-Origin") is None
    assert statuses(serve(TINY, "--allow-host", "*", "--allow-origin", "*"), Host="a.example", **page) == {
        200
    }


def test_a_key_takes_the_place_of_those_checks(serve):
    server = serve(TINY, environment={"LEVIN_API_KEY": "k3y"})
    site = {"Host": "ml.example", "Origin": "https://other.example"}
    assert statuses(server, Authorization="Bearer k3y", **site) == {200}
    refused = server.request("GET", "/openapi.json", headers=site)
    assert (refused.status, refused.getheader("Access-Control-Allow-Origin")) == (401, None)


@pytest.mark.parametrize("spelling", ["{}", "{}/", "{}/.", "../private/reviews"])
def test_clients_learn_the_folders_name_and_not_its_path(serve, tmp_path, monkeypatch, spelling):
    folder = shutil.copytree(TINY, tmp_path / "private" / "reviews")
    monkeypatch.chdir(folder.parent)
    server = serve(spelling.format(folder))
    told = [server.request("GET", path).text for path in ["/info", "/v1/models", "/openapi.json"]]
    told.append(server.request("POST", "/v1/embeddings", {"input": "a"}).text)
    assert json.loads(told[0])["model_id"] == "reviews"
    assert all('"reviews"' in text and "private" not in text for text in told)


def test_an_error_about_the_folder_has_no_path(serve, tmp_path):
    fixture = TINY.parent / "finetune_version_1" / "model"
    folder = shutil.copytree(fixture, tmp_path / "private" / "reviews")
    (folder / "modules.json").write_text('[{"path": "1_Odd", "type": "somewhere.Odd"}]')
    error = serve(folder).post("/predict", {"inputs": "a", "job": "embedding"}, 422)["error"]
    assert "reviews" in error
    assert "private" not in error
