""".tflite files through the daemon: results beside LiteRT's, the card, and what is refused."""

import io
import json
import re

import numpy as np
import pytest
from cli import picture
from harness import SOURCE, form, npy
from litert.cases import CASES, Case, classifier, f32, i32, lstm_weights, state
from litert.record import RESULTS, run_litert, sketch
from litert.writer import Graph, Tensor, constant, write

RECORDED = json.loads(RESULTS.read_text())


def run(daemon, model, inputs, query=""):
    names = [tensor["name"] for tensor in model["inputs"]]
    body, headers = form(dict(zip(names, map(npy, inputs))))
    headers["Accept"] = "application/x-npz"
    reply = daemon.post(f"/models/{model['id']}/run?{query}", body, headers).expect(200)
    outputs = np.load(io.BytesIO(reply.body))
    return [outputs[tensor["name"]] for tensor in model["outputs"]]


def upload(daemon, file):
    reply = daemon.post("/models", file)
    assert reply.status in (200, 201), reply.body
    return reply.json


def run_session(daemon, case):
    """Strictly: a translation may not break a REQUIRE that a run would pass over."""
    model = upload(daemon, case.file)
    daemon.put(f"/models/{model['id']}/sessions/s").expect(201)
    outputs = [y for inputs in case.runs for y in run(daemon, model, inputs, "session=s&strict=1")]
    daemon.delete(f"/models/{model['id']}").expect(204)
    return outputs


@pytest.mark.parametrize("title", CASES)
def test_recorded_results(daemon, title):
    kinds, exact, real, error = RECORDED[title]
    assert sketch(run_session(daemon, Case(title)))[:3] == [
        kinds,
        exact,
        pytest.approx(real, abs=error),
    ]


def test_beside_litert(daemon):
    """Where LiteRT is installed, with other seeds and longer tensors."""
    pytest.importorskip("ai_edge_litert")
    for title in CASES:
        for seed in range(1, 4):
            case = Case(title, seed, many=100)
            for got, expected in zip(run_session(daemon, case), run_litert(case)):
                error = 2e-5 * np.abs(expected).max() if expected.dtype.kind == "f" else 0
                np.testing.assert_allclose(got, expected, 0, error, err_msg=title, strict=True)


def test_the_manual_lists_every_operator():
    sources = "".join(file.read_text() for file in SOURCE.glob("lib/import/tflite/ops/*.c"))
    table = (SOURCE / "docs/tflite.md").read_text().split("## Operators")[1].split("\n\n")[1]
    listed = [name for row in table.splitlines()[2:] for name in row.split("|")[2].split(",")]
    assert sorted(map(str.strip, listed)) == sorted(
        re.findall(r'(?m)^    \{"(\w+)", [a-z]', sources)
    )


def test_state_lasts_only_in_a_session(daemon):
    case = Case("lstm-plain-int8")
    first, second = run_session(daemon, case)
    model = upload(daemon, case.file)
    assert np.array_equal(run(daemon, model, case.runs[0])[0], first)
    assert np.array_equal(run(daemon, model, case.runs[0])[0], first)
    assert not np.array_equal(run(daemon, model, case.runs[1])[0], second)


@pytest.mark.parametrize(("bits", "gain"), [(7, 1), (17, 0.1)])
def test_lstm_with_any_scale_of_its_cell(daemon, bits, gain):
    """LiteRT lacks these, so the results are held to those with a usual scale."""
    case = Case("lstm-plain-int8")
    operands = case.operators[0][1]
    for tensor in operands[3], operands[7]:  # the weights that fill the cell
        tensor.scale *= gain / 4
    operands[14].data //= 8
    (usual,) = run(daemon, upload(daemon, write(case)), case.runs[0])
    operands[19].scale = 2.0**-bits
    (other,) = run(daemon, upload(daemon, write(case)), case.runs[0])
    assert np.ptp(usual.astype(int)) > 5 and np.abs(other.astype(int) - usual).max() <= 2


def test_an_open_batch_closes_where_a_state_needs_it(daemon):
    case = Case("lstm-plain-float32")
    x = f32(-1, 5, 6)
    inputs = [x, *lstm_weights(case, x, 8), state(case, (1, 8), x), state(case, (1, 8), x)]
    graph = Graph(x)
    graph.op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, f32(), 4)
    assert upload(daemon, write(graph))["inputs"][0]["shape"] == [1, 5, 6]


def test_matmul_with_a_scale_for_each_column(daemon):
    x, w = Tensor("int16", (1, 2), 1.0), constant([[1, 2], [3, 4]], "int8")
    w.scale, w.axis = [1, 0.5], 1
    graph = Graph(x)
    graph.op("BATCH_MATMUL", [x, w], Tensor("int16", (), 0.5), 0, 0)
    (y,) = run(daemon, upload(daemon, write(graph)), [np.int16([[10, 1000]])])
    assert y.tolist() == [[6020, 4020]]


def test_a_great_factor_saturates(daemon):
    graph = Graph(Tensor("int8", (3,), 0.5))
    graph.op("MUL", [graph.inputs[0], graph.inputs[0]], Tensor("int8", (), 3e-35, -5), 0)
    (y,) = run(daemon, upload(daemon, write(graph)), [np.int8([0, 1, -128])])
    assert y.tolist() == [-5, 127, 127]


def test_a_coordinate_out_of_range_is_an_error(daemon):
    graph = Graph(i32(1, 2))
    graph.op("GATHER_ND", [constant(np.eye(3), "float32"), graph.inputs[0]], f32())
    model = daemon.upload(write(graph))
    assert list(daemon.run(model, {"t0": [1, 1]}).values()) == [[1]]
    daemon.post(f"/models/{model}/run", {"inputs": {"t0": [0, 4]}}).expect(422, "GATHER_ND")


def test_names_that_repeat_or_lack(daemon):
    graph = Graph(Tensor("float32", (1,), name="x"), Tensor("float32", (1,), name="x"))
    y = graph.op("SUB", graph.inputs, Tensor("float32", name=""), 0)
    graph.outputs = [y, y, graph.inputs[0]]
    model = upload(daemon, write(graph))
    names = [tensor["name"] for tensor in model["inputs"] + model["outputs"]]
    assert names == ["x", "x-input-1", "output-0", "output-1", "x-output-2"]
    assert run(daemon, model, np.float32([[5], [3]])) == [[2], [2], [5]]


def test_data_behind_the_flatbuffer(daemon):
    case = Case("half_weights-float32")
    file = write(case, behind=4096)
    inside, behind = (run(daemon, upload(daemon, f), case.runs[0]) for f in (case.file, file))
    assert np.array_equal(inside, behind)
    daemon.post("/models", file[:-1]).expect(400, "truncated", "offset 4096")


def test_card(daemon):
    model = daemon.upload(classifier())
    card = daemon.get(f"/models/{model}/card").expect(200).json
    image, scores = card["inputs"]["image"], card["outputs"]["scores"]
    assert (image["scale"], image["zero_point"]) == (1 / 128, 128)
    assert image["picture"]["mean"][0] == image["picture"]["std"][0] == 0.5
    assert scores["labels"] == ["red", "grün", "blue"]
    (best,) = daemon.post(f"/models/{model}/run?top=1", picture((0, 224, 0))).json["classes"]
    assert (best["label"], best["score"]) == ("grün", pytest.approx(0.76, abs=0.01))


def test_labels_that_do_not_fit_are_left_out(daemon):
    model = daemon.upload(classifier("one\ntwo\n"))
    assert "labels" not in daemon.get(f"/models/{model}/card").json["outputs"]["scores"]


def test_a_detector_takes_any_number_of_labels(daemon):
    model = upload(daemon, Case("detection-together-uint8").file)
    card = {"outputs": {model["outputs"][1]["name"]: {"labels": ["cat", "dog", "bird"]}}}
    assert daemon.put(f"/models/{model['id']}/card", card).status in (200, 201, 204)


@pytest.mark.parametrize(
    ("names", "advice"),
    [
        (["UNIQUE", "WHERE", "MyOwn"], "docs/tflite.md"),
        (["WHERE", "FlexErf"], "SELECT_TF_OPS"),
        (["edgetpu-custom-op"], "went into that compiler"),
    ],
)
def test_missing_operators_are_named_at_once(daemon, names, advice):
    graph, inner = Graph(Tensor("string", (1,))), Graph(f32(1))
    for name in names[1:] * 2:
        inner.op(name, inner.inputs, f32())
    graph.op(names[0], graph.inputs, f32())
    reply = daemon.post("/models", write(graph, inner)).expect(422, advice)
    assert [reply.json["error"].count(name) for name in names] == [1] * len(names)


def test_a_shape_from_data_is_refused(daemon):
    graph = Graph(f32(6), Tensor("int32", (2,), name="sizes"))
    graph.op("RESHAPE", graph.inputs, f32())
    daemon.post("/models", write(graph)).expect(422, "operator 0", "'sizes'", "fixed shapes")


def test_damage_gets_its_place(daemon):
    file = Case("conv_2d-fixed-int8").file
    for size in range(8, len(file) - 64, 41):
        error = daemon.post("/models", file[:size]).expect(400).json["error"]
        assert re.search(r"at offset \d+", error), error
    graph = Graph(f32(2))
    short = Tensor("float32", (2,), data=np.float32([1]), name="bias")
    graph.op("ADD", [graph.inputs[0], short], f32(), 0)
    daemon.post("/models", write(graph)).expect(400, "at offset", "'bias'", "only 4 bytes")


def test_small_files_cannot_unfold_without_limit(daemon):
    graph = Graph(Tensor("bool", (1,)))
    graph.op("IF", graph.inputs * 2, Tensor("bool"), 0, 0)
    daemon.post("/models", write(graph)).expect(413, "limit")

    graph = Graph(f32(1, 10**7, 1))
    weights = [constant(x, "float32") for x in ([[1]], [[1]], [0])]
    kept = Tensor("float32", (1, 1), variable=True)
    graph.op("UNIDIRECTIONAL_SEQUENCE_RNN", [*graph.inputs, *weights, kept], f32(), 0, 1)
    daemon.post("/models", write(graph)).expect(413, "limit")
