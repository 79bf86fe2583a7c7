"""NAME@REVISION, against a hub on the loopback interface."""

import hashlib
import json
import pickle
import shutil
import subprocess
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file, save_file

import levin

OLD, NEW = "a" * 40, "b" * 40


@pytest.fixture
def branches(tiny, tmp_path, monkeypatch):
    """The commit of each branch of the hub's one model."""
    branches = {"main": OLD, "v1": OLD, "next": NEW}
    for commit in (OLD, NEW):
        shutil.copytree(tiny, tmp_path / commit)
    weights = tmp_path / NEW / "model.safetensors"
    save_file({name: -values for name, values in load_file(weights).items()}, weights)

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            revision, name = self.path.partition("/resolve/")[2].split("/", 1)
            commit = branches.get(revision, revision)
            file = tmp_path / commit / name
            contents = file.read_bytes() if file.exists() else b""
            self.send_response(200 if contents else 404)
            self.send_header("X-Repo-Commit", commit)
            self.send_header("ETag", hashlib.sha256(contents).hexdigest())
            self.send_header("Content-Length", str(len(contents)))
            self.end_headers()
            return contents

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever).start()
        yield branches
        server.shutdown()


def test_a_loaded_model_stays_with_its_commit(branches, tmp_path):
    model = levin.load("owner/model")
    vector = model.embed("a")
    branches["main"] = NEW
    assert not np.array_equal(levin.load("owner/model").embed("a"), vector)
    for same in [
        pickle.loads(pickle.dumps(model)),
        levin.load("owner/model@v1"),
        levin.load(f"owner/model@{OLD}"),
    ]:
        assert np.array_equal(same.embed("a"), vector)
    file = hf_hub_download(
        "owner/model", "config.json", revision="v1", cache_dir=tmp_path / "cache", local_files_only=True
    )
    assert OLD in file


@pytest.mark.parametrize("rates", [1e-3, [1e-3, 1e-4]])
def test_a_run_resumes_with_its_commit(branches, rates, letters, tmp_path):
    def train(name, model="owner/model", **flags):
        return levin.finetune(letters, model=model, output=tmp_path / name, steps=6, lr=rates, **flags)

    assert train("stopped", max_time="0.000001s")["status"] != "finished"
    branches["main"] = NEW
    shutil.rmtree(tmp_path / "cache")
    with pytest.raises(levin.InputError, match="starting weights"):
        train("stopped", model="owner/model@next")
    assert train("stopped")["status"] == "finished"
    train("unbroken", model="owner/model@v1")
    stopped, unbroken = (tmp_path / name / "model/model.safetensors" for name in ("stopped", "unbroken"))
    assert stopped.read_bytes() == unbroken.read_bytes()


def test_the_server_gives_the_commit(branches, program):
    command = [program, "serve", "--model", "owner/model@next", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            with urllib.request.urlopen(server.stdout.readline().split()[-1] + "/info") as answer:
                assert json.load(answer)["model_sha"] == NEW
        finally:
            server.terminate()
