"""Holds /openapi.json to the server: its routes, their parameters, answers and tokens."""

import re

import graphs
import jsonschema
import openapi_spec_validator
import pytest
from harness import SOURCE

TOKEN = "admin-token-0123456789"
X = {"name": "x", "datatype": "INT32", "shape": [1], "data": [1]}
INFER = {"id": "a", "inputs": [X], "outputs": [{"name": "y"}], "parameters": {"strict": True}}
BODIES = {
    "uploadModel": graphs.add_constant(5),
    "run": {"inputs": {"x": [1]}},
    "setCard": {"outputs": {"y": {"labels": ["total"]}}},
    "setName": {"id": "model"},
    "modelInfer": INFER,
    "versionInfer": INFER,
}
PATH_VALUES = {"model": "model", "name": "name", "session": "s", "version": "1", "file": "app.js"}
QUERY_VALUES = {"outputs": "y", "output": "y", "session": "s", "timeout_ms": "60000"}


@pytest.fixture(scope="module")
def document(daemon):
    return daemon.get("/openapi.json").expect(200).json


def operations(document):
    for path, item in document["paths"].items():
        yield from ((m.upper(), path, op) for m, op in item.items() if m != "parameters")


def resolve(document, node):
    if "$ref" not in node:
        return node
    _, _, kind, name = node["$ref"].split("/")
    return document["components"][kind][name]


def validate(document, content, value):
    schema = content["application/json"]["schema"] | {"components": document["components"]}
    jsonschema.Draft202012Validator(schema).validate(value)


def check_reply(document, operation, reply):
    status = str(reply.status) if reply.status < 400 else "default"
    content = resolve(document, operation["responses"][status]).get("content", {})
    media_type = reply.headers.get_content_type()
    assert (media_type in content or "*/*" in content) if reply.body else not content
    if media_type == "application/json":
        validate(document, content, reply.json)


def test_it_is_valid(document):
    openapi_spec_validator.validate(document)


def test_it_lists_exactly_the_routes(document):
    sources = "".join(path.read_text() for path in (SOURCE / "daemon/http").rglob("*.c"))
    routes = set(re.findall(r'\{"([A-Z]+)", "(/[^"]*)", \w+, ACCESS_', sources))
    assert {(m, re.sub(r"\{\w+}", "*", path)) for m, path, _ in operations(document)} == routes


def test_it_lists_exactly_the_options_of_a_run(daemon, document):
    refusal = daemon.post("/models/any/run?unknown").expect(400).json["error"]
    options = set(re.split(", | and ", refusal.partition("it takes ")[2]))
    run = document["paths"]["/models/{model}/run"]["post"]
    assert {parameter["name"] for parameter in run["parameters"]} == options


def test_each_operation_answers_as_described(serve, tmp_path, document):
    (tmp_path / "token").write_text(TOKEN)
    daemon = serve("--admin-token-file", tmp_path / "token")
    for method, template, operation in operations(document):
        daemon.token = TOKEN
        daemon.upload(graphs.accumulator(), "model")
        daemon.upload(graphs.identity(), "name")
        daemon.put("/models/model/sessions/s")

        names = [p["name"] for p in operation.get("parameters", [])]
        query = "&".join(f"{n}={QUERY_VALUES.get(n, 'new' if n == 'name' else 1)}" for n in names)
        path = f"{template.format(**PATH_VALUES)}?{query}"
        body = BODIES.get(operation["operationId"])
        if isinstance(body, dict):
            validate(document, resolve(document, operation["requestBody"])["content"], body)
        reply = daemon.request(method, path, body)
        assert reply.status < 300, (path, reply.body)
        check_reply(document, operation, reply)

        if operation["operationId"] == "run":
            check_reply(document, operation, daemon.post("/models/model/run", body).expect(200))

        daemon.token = None
        reply = daemon.request(method, path, body)
        assert reply.status == (200 if operation.get("security") == [] else 401), path
        check_reply(document, operation, reply)
