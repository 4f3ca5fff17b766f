"""kill -9 at random points of uploads and renames loses nothing that was acknowledged.

TOSAD_KILLS sets the number of kills.
"""

import concurrent.futures
import hashlib
import http.client
import itertools
import os
import random
import signal
import time

import graphs
import pytest

KILLS = int(os.environ.get("TOSAD_KILLS", "15"))


class Client:
    """Moves one name about, by uploads and by renames, and remembers what it was promised."""

    def __init__(self, name, values):
        self.name, self.values, self.random = name, values, random.Random(name)
        self.stored = {}  # id: value
        self.unchecked = []
        self.named = self.naming = None  # as last acknowledged, and as last asked

    def upload(self, daemon):
        value = next(self.values)
        graph = graphs.add_constant(value) + b" " * self.random.choice([0, 10_000, 300_000])
        self.naming = hashlib.sha256(graph).hexdigest()
        assert daemon.upload(graph, self.name) == self.naming
        self.stored[self.naming] = value
        self.unchecked.append(self.naming)

    def rename(self, daemon):
        self.naming = self.random.choice(list(self.stored))
        assert daemon.put(f"/names/{self.name}", {"id": self.naming}).status in (200, 201, 204)

    def work_until_killed(self, daemon):
        try:
            while True:
                (self.rename if self.stored and self.random.random() < 0.5 else self.upload)(daemon)
                self.named = self.naming
        except (OSError, http.client.HTTPException):
            pass

    def check(self, daemon):
        reply = daemon.get(f"/models/{self.name}")
        found = reply.json["id"] if reply.status == 200 else None
        assert found in (self.named, self.naming), reply.body
        self.named = self.naming = found
        while self.unchecked:
            model = self.unchecked.pop()
            assert daemon.run(model, [[0, 0, 0, 0]]) == {"y": [self.stored[model]] * 4}


@pytest.mark.timeout(120 + 5 * KILLS)
def test_nothing_acknowledged_is_lost(serve, tmp_path):
    store, values, pause = tmp_path / "store", itertools.count(), random.Random(1)
    clients = [Client(name, values) for name in "abc"]
    for kill in range(KILLS + 1):
        daemon = serve("--store", store)
        assert not list((store / "drafts").iterdir())
        for client in clients:
            client.check(daemon)
        if kill == KILLS:
            break
        clients[0].upload(daemon)
        clients[0].named = clients[0].naming
        with concurrent.futures.ThreadPoolExecutor() as pool:
            work = [pool.submit(client.work_until_killed, daemon) for client in clients]
            time.sleep(pause.uniform(0, 0.08))
            daemon.stop(signal.SIGKILL)
            for each in work:
                each.result()

    files = {path.stem: path for path in (store / "graphs").iterdir()}
    assert all(model in files for client in clients for model in client.stored)
    for model, path in files.items():
        assert hashlib.sha256(path.read_bytes()).hexdigest() == model
    print(f"{KILLS} kills; {sum(len(client.stored) for client in clients)} acknowledged uploads")
