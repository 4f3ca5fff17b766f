"""Starts the real daemon from the build tree, and talks to it."""

import dataclasses
import http.client
import io
import json
import os
import re
import signal
import socket
import subprocess
import time
from pathlib import Path

import numpy as np

SOURCE = Path(os.environ.get("TOSAD_SOURCE") or Path(__file__).resolve().parents[2])
BUILD = Path(os.environ.get("TOSAD_BUILD") or SOURCE / "build").resolve()
TOSAD = BUILD / "tosad"
CORPUS = SOURCE.parent / "shared" / "corpus"
PATIENCE = 60  # seconds; only a failing test waits this long
SANITIZED = bool(os.environ.get("TOSAD_SANITIZE"))
SANITIZER_REPORT = re.compile(r"Sanitizer|runtime error:")


def wait_until(condition, what="the condition"):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def form(parts):
    """The body and headers that `curl -F NAME=@FILE` sends, for {name: bytes}."""
    body = b""
    for name, data in parts.items():
        name = name.replace('"', "%22").replace("\r", "%0D").replace("\n", "%0A")
        head = f'--edge\r\nContent-Disposition: form-data; name="{name}"; filename="f.npy"\r\n\r\n'
        body += head.encode() + data + b"\r\n"
    return body + b"--edge--\r\n", {"Content-Type": "multipart/form-data; boundary=edge"}


@dataclasses.dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @classmethod
    def read(cls, response):
        return cls(response.status, response.headers, response.read())

    @classmethod
    def receive(cls, link):
        """The next answer on a socket."""
        response = http.client.HTTPResponse(link)
        response.begin()
        return cls.read(response)

    @property
    def json(self):
        def refuse(word):
            raise ValueError(f"{word} is not JSON")

        assert self.headers["Content-Type"] == "application/json"
        return json.loads(self.body, parse_constant=refuse)

    def expect(self, status, *words):
        """Asserts the status and, of an error, its form and the words in its sentence."""
        assert self.status == status, self.body[:1000]
        if status >= 400:
            assert re.fullmatch(r"[a-z_]+", self.json["code"])
            assert all(word in self.json["error"] for word in words), self.json["error"]
        return self


class Daemon:
    """`tosad serve`, on free ports and with its log and store in `folder`.

    Later options win, so `arguments` can replace each of those. `http` and `grpc` are the addresses
    that it listens on. Set `token` to send one with each request, and `tls` to an SSLContext.
    """

    def __init__(self, folder, *arguments, env=None, prefix=(), wait=True, **popen):
        folder.mkdir(parents=True, exist_ok=True)
        self.store, self.log_file = folder / "store", folder / "log"
        self.token = self.tls = self.http = self.grpc = None
        self.stopped = False
        defaults = ["--config", os.devnull, "--store", self.store, "--workers", "2"]
        defaults += ["--http", "127.0.0.1:0", "--grpc", "127.0.0.1:0"]
        command = [str(word) for word in [*prefix, TOSAD, "serve", *defaults, *arguments]]
        with self.log_file.open("wb") as log:
            self.process = subprocess.Popen(
                command, stdout=log, stderr=log, env=os.environ | (env or {}), **popen
            )
        if wait:
            self.wait_ready()

    @property
    def log(self):
        return self.log_file.read_text(errors="replace")

    @property
    def url(self):
        return f"{'https' if self.tls else 'http'}://{self.http}"

    def wait_for_log(self, pattern):
        def found():
            ended = self.process.poll() is not None
            match = re.search(pattern, self.log, re.MULTILINE)
            assert match or not ended, self.log
            return match

        return wait_until(found, f"{pattern!r} in the log")

    def wait_ready(self):
        self.wait_for_log(r"\bready$")
        addresses = dict(re.findall(r"(http|grpc) listening on (\S+)", self.log))
        self.http, self.grpc = addresses["http"], addresses.get("grpc")

    def socket(self):
        if self.http.startswith("unix:"):
            link = socket.socket(socket.AF_UNIX)
            link.settimeout(PATIENCE)
            link.connect(self.http.removeprefix("unix:"))
        else:
            host, _, port = self.http.rpartition(":")
            link = socket.create_connection((host.strip("[]"), int(port)), PATIENCE)
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return self.tls.wrap_socket(link, server_hostname="localhost") if self.tls else link

    def connect(self):
        link = http.client.HTTPConnection("localhost")
        link.sock = self.socket()
        link.auto_open = False  # it would go to port 80
        return link

    def request(self, method, path, body=None, headers=None):
        """One request on a connection of its own. A dict as the body is sent as JSON."""
        token = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        link = self.connect()
        try:
            data = json.dumps(body).encode() if isinstance(body, dict) else body
            link.request(method, path, data, token | (headers or {}))
            return Reply.read(link.getresponse())
        finally:
            link.close()

    def begin(self, method, path, body=b"", length=None, headers=None):
        """Sends a request, or with `length` the start of one, and returns its socket."""
        fields = {"Host": "localhost", "Content-Length": length or len(body)} | (headers or {})
        lines = [f"{method} {path} HTTP/1.1", *(f"{k}: {v}" for k, v in fields.items()), "", ""]
        link = self.socket()
        link.sendall("\r\n".join(lines).encode() + body)
        return link

    def get(self, path, headers=None):
        return self.request("GET", path, None, headers)

    def post(self, path, body=None, headers=None):
        return self.request("POST", path, body, headers)

    def put(self, path, body=None, headers=None):
        return self.request("PUT", path, body, headers)

    def delete(self, path, headers=None):
        return self.request("DELETE", path, None, headers)

    def upload(self, graph, name=None):
        """Returns the model's id."""
        reply = self.post("/models" + (f"?name={name}" if name else ""), graph)
        assert reply.status in (200, 201), reply.body
        return reply.json["id"]

    def run(self, model, inputs, query=""):
        """Runs with JSON inputs, and returns {name: flat list}."""
        reply = self.post(f"/models/{model}/run?{query}", {"inputs": inputs}).expect(200)
        return {name: tensor["data"] for name, tensor in reply.json["outputs"].items()}

    def metric(self, name, **labels):
        """The sum of a metric's samples that have these labels."""
        lines = self.get("/metrics").expect(200).body.decode().splitlines()
        wanted = [f'{key}="{value}"' for key, value in labels.items()]
        samples = [line for line in lines if re.match(rf"{name}[ {{]", line)]
        return sum(float(s.split()[-1]) for s in samples if all(w in s for w in wanted))

    def stop(self, how=signal.SIGTERM):
        """Asserts a clean exit, or death by SIGKILL, with no sanitizer report."""
        self.process.send_signal(how)
        try:
            status = self.process.wait(PATIENCE)
        finally:
            self.process.kill()
        self.stopped = True
        assert not SANITIZER_REPORT.search(self.log), self.log
        assert status == (-how if how == signal.SIGKILL else 0), self.log
