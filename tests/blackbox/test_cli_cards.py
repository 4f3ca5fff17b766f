"""tosad card, and what a card gives tosad run: pictures, classes, real numbers and state."""

import functools
import json

import graphs
import numpy as np
import pytest
from cli import COLOURS_CARD, STATE_CARD, colours, growing_cache, picture, put, tosad


@pytest.fixture(params=["local", "remote"])
def run(request, daemon, tmp_path):
    url = ["--url", daemon.url] if request.param == "remote" else []
    return functools.partial(tosad, "run", *url, cwd=tmp_path)


@pytest.fixture
def net(tmp_path):
    put(tmp_path / "net.v1.card.json", json.dumps(COLOURS_CARD))
    return put(tmp_path / "net.v1.json", colours())


def make_card(*arguments, **options):
    text = tosad("card", *arguments, **options)
    return text and json.loads(text)


def test_card_lays_the_options_over_the_file_beside_the_graph(tmp_path, net):
    labels = put(tmp_path / "labels.txt", "2 c\n0 a\n1 b\n")
    card = make_card(net, "--labels", labels, "--output-scale", "0.5,3", "--softmax")
    assert card["inputs"] == COLOURS_CARD["inputs"]
    want = {"scale": 0.5, "zero_point": 3, "softmax": True, "labels": ["a", "b", "c"]}
    assert card["outputs"] == {"y": want}
    assert make_card(put(tmp_path / "add.json", graphs.binary()), "--state=b=y") == STATE_CARD
    make_card(net, "--labels", put(labels, "a\nb\n"), status=1, says=["2 labels", "3 classes"])
    make_card(net, "--input-scale", "z=1", status=1, says=['"z"'])
    make_card(net, "extra", status=2, says=["extra"])
    put(tmp_path / "net.v1.card.json", '{"input": {}}')
    make_card(net, status=1, says=["net.v1.card.json", "input"])


def test_labels_go_to_the_classes_of_an_argmax(run, tmp_path):
    tensors = [graphs.tensor("x", "INT8", (1, 4, 4, 3)), graphs.tensor("y", "INT32", (1, 4, 4))]
    argmax = graphs.operator("ARGMAX", "x", "y", axis=3, nan_mode="PROPAGATE")
    argmax["attribute_type"] = "ArgMaxAttribute"
    graph = put(tmp_path / "g.json", graphs.graph(graphs.block([argmax], tensors, "x", "y")))
    card = make_card(graph, "--labels", put(tmp_path / "labels.txt", "1 a\n2 b\n3 c\n"))
    assert card["outputs"]["y"] == {"labels": ["a", "b", "c"], "holds_classes": True}
    put(tmp_path / "labels.txt", "a\nb\nc\n")
    x = put(tmp_path / "x.npy", np.eye(3)[[2] * 13 + [0] * 3].reshape(1, 4, 4, 3))
    assert run(graph, x, "--labels=labels.txt").splitlines()[2:] == ["  c (2): 13", "  a (0): 3"]
    run(graph, x, "--top=1", status=1, says=["holds classes"])


HALVES = {"mean": [0.5] * 3, "std": [0.25] * 3}
HUGGING_FACE = {"image_mean": HALVES["mean"], "image_std": HALVES["std"], "resample": 3}
TIMM = HALVES | {"input_size": [3, 224, 224], "interpolation": "bicubic", "crop_pct": 0.95}
SQUARE = {"height": 224, "width": 224}


def preprocess(folder, config, side=224, **options):
    graph = put(folder / "g.json", graphs.identity("FP32", (1, 3, side, side)))
    return make_card(graph, "--preprocessor", put(folder / "c.json", json.dumps(config)), **options)


@pytest.mark.parametrize(
    "config, want",
    [
        ({"pretrained_cfg": TIMM}, {"resize": 235}),
        (
            TIMM
            | {"input_size": [3, 176, 176], "test_input_size": [3, 224, 224]}
            | {"test_crop_pct": 1.0},
            {"resize": 224},
        ),
        (HUGGING_FACE | {"size": 224}, {}),
        (HUGGING_FACE | {"size": 224, "crop_pct": 0.875}, {"resize": 256}),
        (HUGGING_FACE | {"size": {"shortest_edge": 232}, "crop_size": SQUARE}, {"resize": 232}),
        (HUGGING_FACE | {"size": SQUARE, "crop_size": 200, "do_center_crop": False}, {}),
        (
            HUGGING_FACE | {"size": 224, "do_normalize": False, "do_flip_channel_order": True},
            {"mean": [0], "std": [1], "channels": "BGR"},
        ),
        (
            HUGGING_FACE | {"size": 224, "rescale_factor": 2 / 255, "rescale_offset": True},
            {"mean": [0.75] * 3, "std": [0.125] * 3},
        ),
    ],
)
def test_card_reads_a_preprocessor(tmp_path, config, want):
    card = preprocess(tmp_path, config)
    assert card == {"inputs": {"x": {"picture": HALVES | {"filter": "bicubic"} | want}}}


def test_an_open_input_takes_the_preprocessors_shorter_side(tmp_path):
    config = HUGGING_FACE | {"size": {"shortest_edge": 800, "longest_edge": 1333}}
    card = preprocess(tmp_path, config, -1, says=["longer side"])
    assert card["inputs"]["x"]["picture"]["resize"] == 800


@pytest.mark.parametrize(
    "config, cause",
    [
        (TIMM | {"crop_mode": "border"}, "border"),
        (HUGGING_FACE | {"size": {"height": 256, "width": 256}, "crop_size": 224}, "stretch"),
        (HUGGING_FACE | {"size": {"shortest_edge": 400}, "crop_size": 384}, "384x384"),
        ({"id2label": {}}, "neither"),
    ],
)
def test_card_refuses_a_preprocessor_that_it_cannot_follow(tmp_path, config, cause):
    preprocess(tmp_path, config, status=1, says=["c.json", cause])


def test_inspect_shows_the_format_and_the_card(net):
    text = tosad("inspect", net)
    assert "Format: tosa-text" in text and "zero_point: -128" in text
    assert '3 labels: "red, crimson", "green", "blue"' in text
    facts = json.loads(tosad("inspect", net, "--json"))
    assert facts["format"] == "tosa-text" and facts["card"] == COLOURS_CARD


def test_a_picture_gives_labels_and_real_scores(run, tmp_path, net):
    put(tmp_path / "sky.png", picture((0, 51, 255)))
    put(tmp_path / "leaf", picture("lime", "JPEG"))
    rows = [line.split("\t") for line in run(net, "sky.png").splitlines()]
    assert [(row[0], row[2]) for row in rows] == [
        ("2", "blue"),
        ("1", "green"),
        ("0", "red, crimson"),
    ]
    assert [float(row[1]) for row in rows] == pytest.approx([1, 0.2, 0])
    assert json.loads(run(net, "sky.png", "--json"))["outputs"]["y"]["data"] == [-128, -77, 127]
    lines = run(net, "sky.png", "leaf", "--top=1").splitlines()
    assert [line.split("\t")[::3] for line in lines] == [["sky.png", "blue"], ["leaf", "green"]]
    scaled = json.loads(run(net, "sky.png", "--input-scale=0.01", "--json"))
    assert scaled["outputs"]["y"]["data"] == [0, 20, 100]
    run(net, put(tmp_path / "cut.jpg", picture("red", "JPEG")[:-30]), status=1, says=["cut.jpg"])
    run(put(tmp_path / "bare.json", colours() + b" "), "sky.png", status=1, says=["card"])


def test_real_numbers_go_in_and_come_out(run, tmp_path, net):
    put(tmp_path / "x.npy", np.full((2, 2, 3), [0.2, 1, 0.6]))
    y = json.loads(run(net, "x.npy", "--real", "--json"))["outputs"]["y"]
    assert y["dtype"] == "FP32" and y["data"] == pytest.approx([0.2, 1, 0.6])
    run(net, "x.npy", status=1, says=["quantized"])
    run(put(tmp_path / "bare.json", colours() + b" "), "x.npy", "--real", status=1, says=["scale"])


def test_a_folder_for_each_class_gives_the_accuracy_and_the_misses(run, tmp_path, net):
    files = {"Crimson/1": "red", "blue/1": "blue", "blue/2": "red", "green/deep/1": "blue"}
    for name, colour in files.items():
        put(tmp_path / f"set/{name}.JPG", picture(colour, "JPEG"))
    put(tmp_path / "set/blue/3.webp", b"")
    assert run(net, "set", says=["blue/3.webp"]).splitlines() == [
        "top-1 accuracy: 50.00% (2 of 4)",
        "top-5 accuracy: 100.00% (4 of 4)",
        "",
        "weakest classes:",
        "  green (1): 0.00% (0 of 1)",
        "  blue (2): 50.00% (1 of 2)",
        "",
        "misses:",
        "  blue/2.JPG: red, crimson (0), not blue (2)",
        "  green/deep/1.JPG: blue (2), not green (1)",
    ]
    lines = "".join(f"pictures/{name}.jpg {colour}\n" for name, colour in files.items())
    answer = json.loads(run(net, "set", "--truth", put(tmp_path / "truth.txt", lines), "--json"))
    assert (answer["top1_accuracy"], answer["weakest"], answer["misses"]) == (1, [], [])
    run(net, "set", "-o", "out")
    assert np.load(tmp_path / "out/green/deep/1/y.npy").argmax() == 2
    put(tmp_path / "set/blue/1.png", picture("blue"))
    run(net, "set", "-o", "out", status=1, says=["blue/1.JPG", "blue/1.png"])
    put(tmp_path / "set/mauve/1.png", picture("blue"))
    run(net, "set", status=1, says=['"mauve"'])


def test_folders_with_other_names_count_in_their_order(tmp_path):
    graph = put(tmp_path / "g.json", graphs.identity("INT8", (1, 3)))
    for best, name in {0: "n10", 1: "n9", 2: "n90"}.items():
        put(tmp_path / f"set/{name}/x.npy", np.eye(3)[None, min(best, 1)])
    text = tosad("run", graph, tmp_path / "set", says=["order of their names"])
    assert "66.67%" in text and "n90/x.npy: n9 (1), not n90 (2)" in text


def test_a_session_carries_variables_and_state(run, tmp_path):
    def outputs(*arguments):
        lines = run(*arguments, "--session", "--json").splitlines()
        return [json.loads(line)["outputs"]["y"]["data"] for line in lines]

    put(tmp_path / "x.npy", [[1], [2], [3]])
    for i in range(3):
        put(tmp_path / f"set/{i}.npy", [i + 1])
    total = put(tmp_path / "total.json", graphs.accumulator())
    assert (outputs(total, "x.npy"), outputs(total, "set")) == ([[1, 3, 6]], [[1], [3], [6]])
    add = put(tmp_path / "add.json", graphs.binary(shape=[1]))
    put(tmp_path / "add.card.json", json.dumps(STATE_CARD))
    assert outputs(add, "x.npy") == [[1, 3, 6]]
    assert outputs(add, "set", f"b={put(tmp_path / 'b.npy', [10])}") == [[11], [13], [16]]
    run(add, "set", status=1, says=['"b"', "missing"])
    put(tmp_path / "grow.card.json", '{"state": {"cache": "y"}}')
    assert outputs(put(tmp_path / "grow.json", growing_cache()), "x.npy") == [[0, 1, 2, 3]]
