"""`levin serve` as a process, with a plain client."""

import http.client
import json
import os
import socket
import subprocess
import time

from prometheus_client.parser import text_string_to_metric_families


class Server:
    def __init__(self, program, model, *flags, environment=None, prefix=()):
        command = [*prefix, program, "serve", "--model", model, "--port", 0, "--precision", 32, *flags]
        self.process = subprocess.Popen(
            list(map(str, command)),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | {"LEVIN_ACCELERATOR": "cpu"} | (environment or {}),
        )
        line = self.process.stdout.readline()
        assert line.startswith("listening on http://"), self.process.communicate()[1]
        self.url = line.split()[-1]
        self.port = int(self.url.rpartition(":")[2])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.returncode is None:
            assert self.stop()[0] == 0

    def stop(self):
        """Gives its exit status, and all else that it printed."""
        self.process.terminate()
        return self.wait()

    def wait(self):
        printed = self.process.communicate(timeout=120)
        return self.process.returncode, "".join(printed)

    def request(self, method, path, body=None, headers=None):
        """The response has its body in `text`."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers or {})
        response = connection.getresponse()
        response.text = response.read().decode()
        connection.close()
        return response

    def post(self, path, body, status=200):
        response = self.request("POST", path, body)
        assert response.status == status, response.text
        return json.loads(response.text)

    def connect(self, sent=b""):
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=120)
        connection.sendall(sent)
        return connection

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.request("GET", "/metrics").text)
        samples = [sample for family in families for sample in family.samples]
        return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())

    def await_metric(self, name, is_reached):
        deadline = time.monotonic() + 120
        while not is_reached(self.metric(name)):
            assert time.monotonic() < deadline, f"{name} stays at {self.metric(name)}"
            time.sleep(0.01)


def raw_post(path, body):
    data = json.dumps(body).encode()
    return f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(data)}\r\n\r\n".encode() + data


def read_response(connection):
    """Its status and its JSON."""
    response = http.client.HTTPResponse(connection)
    response.begin()
    return response.status, json.loads(response.read())
