"""Both transports at once, with every kind of work that passes between the loop and the workers.

The answers are checked in any build. With ThreadSanitizer, a race fails the daemon's clean exit.
"""

import base64
import concurrent.futures
import contextlib
import gzip
import json

import graphs
import grpc
import numpy as np
import rpc
from harness import Reply, npy, wait_until
from rpc import Client
from test_cards import BLUE, CARD, brightest_channels, classes_of, picture

ROUNDS = 12
X = np.arange(20_000, dtype=np.int32)  # too large to be read on the loop
ENDLESS = {"n": np.array(1, np.int32), "step": np.array(0, np.int32)}


def rest(daemon, _, __):
    assert daemon.run("wide", [X.tolist()]) == {"y": (X + 1).tolist()}
    batch = daemon.post("/models/wide/run", npy(np.stack([X] * 4)), {"Accept": "application/x-npy"})
    assert batch.expect(200).body.endswith((X + 1).tobytes() * 4)


def v2(daemon, _, __):
    x = {"name": "x", "datatype": "INT32", "shape": X.shape, "data": X.tolist()}
    body = gzip.compress(json.dumps({"inputs": [x]}).encode(), 1)
    reply = daemon.post("/v2/models/wide/infer", body, {"Content-Encoding": "gzip"})
    assert reply.expect(200).json["outputs"][0]["data"] == (X + 1).tolist()


def calls(_, client, turn):
    request = rpc.request("wide", {"x": X}, typed=turn % 2)
    for answer in [
        client.infer(request),
        *(a.infer_response for a in client.ModelStreamInfer(iter([request] * 3))),
    ]:
        rpc.assert_same(rpc.arrays(answer)["y"], X + 1)


def pictures(daemon, _, __):
    reply = daemon.post("/models/colours/run?top=3", picture(BLUE))
    assert reply.expect(200).json["classes"] == classes_of(BLUE)


def sessions(daemon, client, turn):
    request = rpc.request("sum", {"x": np.int32([1])}, sequence_id=1, sequence_start=not turn)
    assert rpc.arrays(client.infer(request))["y"] == 2 * turn + 1
    assert daemon.run("sum", [[1]], "session=1") == {"y": [2 * turn + 2]}


def manage(daemon, _, turn):
    graph = graphs.add_constant(turn, X.shape)
    load = {"parameters": {"file:g": base64.b64encode(graph).decode()}}
    daemon.post("/v2/repository/models/new/load", load).expect(200)
    daemon.put("/models/colours/card", CARD).expect(200)
    assert daemon.get("/models/new/graph").body == graph
    daemon.post("/v2/repository/models/new/unload").expect(200)
    for path in ["/models", "/names", "/metrics", "/v2/models/stats", "/models/wide/example"]:
        daemon.get(path).expect(200)


def leave(daemon, client, _):
    daemon.begin("POST", "/models/wide/run", npy(X)).close()
    daemon.begin("POST", "/v2/models/wide/infer", bytes(50_000), length=99_999).close()
    daemon.post("/models/loop/run?timeout_ms=5", {"inputs": [1, 0]}).expect(504)
    client.ModelInfer.future(rpc.request("wide", {"x": X})).cancel()
    with contextlib.suppress(grpc.RpcError):
        client.infer(rpc.request("loop", ENDLESS), timeout=0.01)


def test_all_kinds_of_work_at_once_and_then_a_stop(serve):
    daemon = serve("--workers", "4", "--access-log", "--drain-timeout", "100ms")
    daemon.upload(graphs.add_constant(1, X.shape), "wide")
    daemon.upload(graphs.accumulator(), "sum")
    daemon.upload(graphs.countdown(), "loop")
    daemon.upload(brightest_channels(), "colours")
    daemon.put("/models/colours/card", CARD).expect(200)
    with Client(daemon.grpc) as client, concurrent.futures.ThreadPoolExecutor(8) as pool:

        def repeat(work):
            for turn in range(ROUNDS):
                work(daemon, client, turn)

        list(pool.map(repeat, [rest, v2, calls, calls, pictures, sessions, manage, leave]))
        wait_until(lambda: daemon.metric("tosad_memory_bytes", use="bodies") == 0)

        call = client.ModelInfer.future(rpc.request("loop", ENDLESS))
        with daemon.begin("POST", "/models/loop/run", b'{"inputs": [1, 0]}') as link:
            wait_until(lambda: daemon.metric("tosad_workers_busy") == 2)
            daemon.stop()
            Reply.receive(link).expect(503)
        assert call.exception().code() == grpc.StatusCode.UNAVAILABLE
