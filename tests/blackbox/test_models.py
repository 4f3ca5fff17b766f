"""REST: models, names and sessions, and what every answer has in common."""

import hashlib
import json

import graphs
import pytest
from harness import Reply

CURL = {"Content-Type": "application/x-www-form-urlencoded"}


def test_upload_describe_list_delete(serve):
    daemon = serve()
    graph = graphs.identity("INT8", (1, 4))
    model = hashlib.sha256(graph).hexdigest()
    reply = daemon.post("/models?name=first", graph).expect(201)
    assert reply.json == {
        "id": model,
        "format": "tosa-text",
        "tosa_version": "1.0.0",
        "inputs": [{"name": "x", "dtype": "INT8", "shape": [1, 4]}],
        "outputs": [{"name": "y", "dtype": "INT8", "shape": [1, 4]}],
    }
    assert daemon.post("/models", graph).expect(200).json == reply.json
    for path in [reply.headers["Location"], "/models/first", f"/models/{model[:12].upper()}"]:
        assert daemon.get(path).expect(200).json == reply.json
    daemon.get(f"/models/{model[:11]}").expect(404)
    (entry,) = daemon.get("/models").json
    assert (entry["id"], entry["names"], entry["size"]) == (model, ["first"], len(graph))

    daemon.delete(f"/models/{model}").expect(409, "first")
    assert daemon.delete("/models/first").expect(204).body == b""
    daemon.get(f"/models/{model}").expect(404)
    assert daemon.get("/models").json == []


def test_a_name_moves_and_goes(daemon):
    one, two = (daemon.upload(graphs.add_constant(n)) for n in (1, 2))
    assert daemon.put("/names/live", {"id": one}).expect(200).json == {"name": "live", "id": one}
    assert daemon.run("live", [[0] * 4]) == {"y": [1] * 4}
    daemon.put("/names/live", json.dumps({"id": two[:12]}).encode("utf-8-sig")).expect(200)
    assert daemon.run("live", [[0] * 4]) == {"y": [2] * 4}
    daemon.delete("/names/live").expect(204)
    daemon.delete("/names/live").expect(404, "live")
    daemon.get(f"/models/{two}").expect(200)


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b'{"id": ', 400, "line 1"),
        (b'{"id": 5}', 400, "string"),
        (b'{"id": "nothing"}', 404, "nothing"),
        (b" " * 5000, 413, "4096"),
    ],
    ids=["cut", "number", "unknown", "large"],
)
def test_bad_name_body(daemon, body, status, words):
    daemon.put("/names/n", body).expect(status, words)


def test_bad_uploads(daemon):
    graph = graphs.identity()
    daemon.post("/models", graph[:50]).expect(400, "line 1")
    daemon.post("/models", b"").expect(400, "--data-binary")
    daemon.post("/models", b"\x10\x02TOSA\x08", CURL).expect(400, "--data-binary")
    daemon.post("/models", graph, {"Content-Type": "multipart/form-data"}).expect(400, "itself")
    daemon.post("/models", graph, {"Content-Encoding": "br"}).expect(415, "br")
    daemon.post("/models?nmae=a", graph).expect(400, "nmae")
    daemon.post("/models?name=" + "a" * 64, graph).expect(400)
    daemon.post("/models", graphs.binary("ADD", "INT8")).expect(422, "ADD")


def test_sessions(daemon):
    model = daemon.upload(graphs.accumulator())
    path = f"/models/{model}/sessions/"
    assert daemon.put(path + "a").expect(201).json == {"model": model, "session": "a"}
    daemon.put(path + "b").expect(201)
    queries = ["session=a", "session=a", "session=b", "", "", "session=a"]
    assert [daemon.run(model, [5], query)["y"][0] for query in queries] == [5, 10, 5, 5, 5, 15]
    daemon.put(path + "a").expect(200)
    assert daemon.run(model, [1], "session=a") == {"y": [1]}
    daemon.delete(path + "a").expect(204)
    daemon.delete(path + "a").expect(404)
    daemon.post(f"/models/{model}/run?session=a", {"inputs": [1]}).expect(404, "session")


@pytest.mark.parametrize(
    "graph",
    [
        graphs.binary("INTDIV"),
        graphs.identity("BOOL", ()),
        graphs.identity("BF16", (-1, 3), x='<"\u00e9\\>'),
        graphs.identity("FP32", (300, 300)),
    ],
    ids=["divide", "scalar", "dynamic", "large"],
)
def test_the_example_runs(daemon, graph):
    model = daemon.upload(graph)
    example = daemon.get(f"/models/{model}/example").expect(200)
    assert list(example.json) == ["inputs"]
    daemon.post(f"/models/{model}/run", example.body, CURL).expect(200)


def test_routing(daemon):
    daemon.get("/nothing").expect(404, "/nothing")
    daemon.get("/models//example").expect(404, "route")
    daemon.get("/models/a%2Fexample").expect(404, "a/example")
    daemon.get("/models/%FF").expect(404)
    daemon.get("/models/a%00b").expect(400, "NUL")
    daemon.post("/models?name=a%00b", graphs.identity()).expect(400, "NUL")
    daemon.get("/models/" + "a" * 600).expect(414, "512")
    assert daemon.get("/models/a/run").expect(405, "POST").headers["Allow"] == "POST"
    assert daemon.put("/models").expect(405).headers["Allow"] == "GET, HEAD, POST"


def test_probes_and_console(daemon):
    assert daemon.get("/healthz").expect(200).json == {"status": "ok"}
    assert daemon.get("/readyz").expect(200).json == {"status": "ready"}
    page = daemon.get("/").expect(200)
    assert page.headers["Content-Type"].startswith("text/html")
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    head = daemon.request("HEAD", "/").expect(200)
    assert (head.body, int(head.headers["Content-Length"])) == (b"", len(page.body))
    daemon.get("/console/nothing.js").expect(404)


def test_an_error_keeps_the_connection(daemon):
    link = daemon.connect()
    for path, status in [("/nothing", 404), ("/models/nothing/run", 404), ("/healthz", 405)]:
        link.request("POST", path, b"{}")
        assert Reply.read(link.getresponse()).expect(status).headers["Connection"] != "close"
    link.close()


def test_request_ids_and_the_access_log(serve):
    daemon = serve("--access-log")
    made = [daemon.get("/healthz").headers["X-Request-Id"] for _ in range(2)]
    assert made[0] != made[1]
    assert daemon.get("/", {"X-Request-Id": "a b"}).headers["X-Request-Id"] != "a b"
    reply = daemon.post("/models/none/run?session=secret", b"123", {"X-Request-Id": "mine-1"})
    assert reply.headers["X-Request-Id"] == "mine-1"
    with daemon.socket() as link:
        link.sendall(b'GET /\xff"\x1b HTTP/1.1\r\nHost: localhost\r\n\r\n')
        Reply.receive(link).expect(404)

    *_, mine, odd = (json.loads(line) for line in daemon.log.splitlines() if line.startswith("{"))
    assert mine.pop("ms") >= 0 and mine.pop("time").endswith("Z")
    assert mine == {
        "id": "mine-1",
        "protocol": "http",
        "peer": "127.0.0.1",
        "method": "POST",
        "path": "/models/none/run",
        "status": 404,
        "model": "none",
        "code": "model_not_found",
        "bytes_in": 3,
        "bytes_out": len(reply.body),
    }
    assert odd["path"] == '/%FF"\x1b'


def test_metrics_count_answers(daemon):
    before = daemon.metric("tosad_requests_total", protocol="http", status="404")
    daemon.get("/nothing")
    assert daemon.metric("tosad_requests_total", protocol="http", status="404") == before + 1
    assert daemon.get("/metrics").headers["Content-Type"].startswith("text/plain; version=0.0.4")
