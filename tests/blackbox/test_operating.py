"""What an operator sees of a model through the protocols: its file, names, metrics and logs."""

import base64
import datetime
import json
import re

import graphs
import numpy as np
import rpc
from rpc import Client, fails

X = np.int32([[1, 2, 3, 4]])


def test_the_graph_comes_back_as_it_was_uploaded(daemon):
    graph = graphs.add_constant(1, [100_000])
    model = daemon.upload(graph, "large")
    reply = daemon.get("/models/large/graph").expect(200)
    assert (reply.body, reply.headers["X-Model-Id"]) == (graph, model)
    assert daemon.request("HEAD", "/models/large/graph").headers["Content-Length"] == str(
        len(graph)
    )
    assert daemon.get("/models/large").json["format"] == "tosa-text"
    daemon.get("/models/none/graph").expect(404)


def test_a_name_tells_its_history_and_of_another_signature(serve):
    daemon = serve()
    assert daemon.get("/names").expect(200).json == []
    first = daemon.post("/models?name=prod", graphs.add_constant(1)).json
    assert not {"previous", "warning"} & first.keys()
    second = daemon.post("/models?name=prod", graphs.add_constant(2)).json
    assert second["previous"] == first["id"] and "warning" not in second
    other = daemon.upload(graphs.add_constant(1, (1, 5)), "other")
    moved = daemon.put("/names/prod", {"id": "other"}).expect(200).json
    assert moved["previous"] == second["id"] and "5" in moved["warning"]

    prod = daemon.get("/names/prod").expect(200).json
    assert (prod["name"], prod["id"]) == ("prod", other)
    assert [entry["id"] for entry in prod["history"]] == [other, second["id"], first["id"]]
    age = datetime.datetime.now(datetime.UTC) - datetime.datetime.fromisoformat(
        prod["history"][0]["time"]
    )
    assert abs(age) < datetime.timedelta(minutes=10)
    assert daemon.get("/names").json == [daemon.get("/names/other").json, prod]
    daemon.get("/names/none").expect(404)


def test_a_load_tells_of_another_signature(daemon):
    def load(graph):
        file = {"file:g": base64.b64encode(graph).decode()}
        return daemon.post("/v2/repository/models/moved/load", {"parameters": file}).expect(200)

    assert load(graphs.add_constant(1)).json == {"model_name": "moved", "isLoaded": True}
    first = daemon.get("/models/moved").json["id"]
    moved = load(graphs.add_constant(1, (1, 5))).json
    assert moved["previous"] == first and "5" in moved["warning"]
    file = {"file:g": {"bytes_param": graphs.add_constant(1, (1, 6))}}
    with Client(daemon.grpc) as client:
        request = rpc.pb.RepositoryModelLoadRequest(model_name="moved", parameters=file)
        assert "6" in client.RepositoryModelLoad(request).warning


def test_statistics_outlive_a_models_memory(daemon):
    daemon.upload(graphs.add_constant(77), "counted")
    daemon.run("counted", [X.tolist()])
    daemon.post("/v2/repository/models/counted/unload").expect(200)
    rows = daemon.get("/v2/models/stats").json["model_stats"]
    rows += daemon.get("/v2/models/counted/stats").json["model_stats"]
    assert [row["inference_count"] for row in rows if row["name"] == "counted"] == [1, 1]


def test_each_run_is_counted_and_logged_by_its_model(serve):
    daemon = serve("--access-log", "--max-body", "10000")
    model = daemon.upload(graphs.add_constant(1), "pr%C3%B6d")
    x = {"name": "x", "datatype": "INT32", "shape": X.shape, "data": X.tolist()}
    daemon.run("pr%C3%B6d", [X.tolist()])
    daemon.run(model, [X.tolist()])
    daemon.post("/v2/models/pr%C3%B6d/infer", {"inputs": [x]}).expect(200)
    daemon.post("/v2/models/pr%C3%B6d/infer", b"{").expect(400)
    daemon.post("/models/pr%C3%B6d/run?unknown").expect(400)
    daemon.post("/models/pr%C3%B6d/run", bytes(20_000)).expect(413)
    daemon.post("/models/none/run").expect(404)
    with Client(daemon.grpc) as client:
        good, bad = (rpc.request("pröd", {"x": x}) for x in (X, X[:, :3]))
        client.infer(good)
        fails("INVALID_ARGUMENT", "", client.infer, bad)
        assert len(list(client.ModelStreamInfer(iter([good, bad])))) == 2

    def count(**labels):
        return daemon.metric("tosad_model_requests_total", **labels)

    assert [count(model="pröd", status=status) for status in (200, 400, 413)] == [4, 4, 1]
    assert (count(model=model[:12]), count()) == (1, 10)

    lines = [
        json.loads(line) for line in re.findall(r"^\{.*(?:run|[iI]nfer)\".*$", daemon.log, re.M)
    ]
    seen = [(x["protocol"], x["model"], x.get("model_id"), x.get("code")) for x in lines]
    assert seen[:2] == [("http", "pröd", model, None), ("http", model[:12], model, None)]
    assert ("http", "none", None, "model_not_found") in seen
    assert seen[-4:] == [("grpc", "pröd", model, None), ("grpc", "pröd", model, "bad_input")] * 2


def test_a_fault_of_the_server_is_logged_on_both_protocols(serve):
    daemon = serve("--store-quota", "1")
    daemon.post("/models", graphs.identity(), {"X-Request-Id": "by-http"}).expect(507)
    file = {"file:m": {"bytes_param": graphs.identity()}}
    load = rpc.pb.RepositoryModelLoadRequest(model_name="m", parameters=file)
    with Client(daemon.grpc) as client:
        metadata = [("x-request-id", "by-grpc")]
        fails("RESOURCE_EXHAUSTED", "", client.RepositoryModelLoad, load, metadata=metadata)
    for request in ["by-http", "by-grpc"]:
        daemon.wait_for_log(f"request {request}.*store_full")
