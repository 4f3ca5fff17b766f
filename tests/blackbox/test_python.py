"""The Python package, on the library of the build tree."""

import gc
import importlib
import io
import json
import multiprocessing
import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import graphs
import numpy as np
import pytest
from cli import (
    COLOURS_CARD,
    EXAMPLES,
    STATE_CARD,
    chain,
    colours,
    growing_cache,
    picture,
    put,
    unsigned,
)
from harness import BUILD, CORPUS, PATIENCE, SANITIZED, SOURCE, wait_until
from PIL import Image

pytestmark = pytest.mark.skipif(SANITIZED, reason="Python cannot load a sanitized library")
X = np.arange(6).reshape(1, 2, 3)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    shutil.copytree(SOURCE / "lib/python/tosad", folder / "tosad")
    shutil.copy(BUILD / ".libs/libtosa.so", folder / "tosad")
    return folder


@pytest.fixture(scope="module")
def tosad(site):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        yield importlib.import_module("tosad")


def test_signature(tosad, tmp_path):
    model = tosad.Model(put(tmp_path / "graph.json", chain(shape=(-1, 3))))
    assert model.inputs == (("x", "INT32", (-1, 3)),) and model.outputs[0].name == "c"
    assert model.operators[1] == ("ADD", (("b", "INT32", (-1, 3)),), "net.py:2")
    assert (model.tosa_version, model.level) == ("1.0.0", "8K")
    assert [model.run(np.ones((n, 3)))["c"].shape for n in (1, 4, 1)] == [(1, 3), (4, 3), (1, 3)]


def test_forms_of_inputs(tosad):
    model, a = tosad.Model(bytearray(graphs.binary("SUB"))), X[0]
    odd = np.asfortranarray(a.astype(">f4")), np.ones((2, 6), np.int8)[:, ::2]
    for inputs in (odd, [a.tolist(), [1] * 6], {"b": np.ones((2, 3), bool), "a": a}):
        (y,) = model.run(inputs).values()
        assert y.dtype == np.int32 and np.array_equal(y, a - 1)
    assert tosad.Model(graphs.identity("INT8", [3])).run([1, 2, 3])["y"].tolist() == [1, 2, 3]
    scalar = tosad.Model(graphs.identity("BF16", [])).run(1.001)["y"]
    assert (scalar.shape, scalar.dtype, scalar) == ((), np.float32, 1)


def test_batches_intermediates_and_threads(tosad):
    model = tosad.Model(chain(shape=(1, 300, 300)), threads=3)
    x = np.random.default_rng(1).integers(-99, 99, (7, 300, 300))
    assert np.array_equal(model.run(x)["c"], 8 * x)
    assert model.run(x[:, None])["c"].shape == (7, 1, 300, 300)
    assert model.run(x.ravel(), batch=7)["c"].shape == x.shape
    assert list(model.run(x, outputs="*")) == ["a", "b", "c"]
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda i: model.run(x[i : i + 1], outputs=["b"])["b"][0], range(7))
        assert np.array_equal(list(results), 4 * x)
    x[5, 0, 0] = 2**30
    with pytest.raises(tosad.UnpredictableError, match=r"sample 5: .*ADD"):
        model.run(x)


def test_scales(tosad):
    model = tosad.Model(graphs.identity("INT8", [3]))
    y = model.run(
        np.float32([0.26, -1, 1000]), input_scales=(0.5, -3), output_scales={"y": (0.25, 1)}
    )
    assert y["y"].dtype == np.float32 and y["y"].tolist() == [-0.75, -1.5, 31.5]
    for wrong in ((0, 0), (1, 128), (1, 0.5), {"y": (1, 0)}, 0.5):
        with pytest.raises(tosad.InputError):
            model.run(np.zeros(3), input_scales=wrong)


def test_sessions_are_kept_apart(tosad):
    model = tosad.Model(graphs.accumulator())
    one, two = model.session(), model.session()
    assert [s.run([5])["y"][0] for s in (one, one, two, model, model)] == [5, 10, 5, 5, 5]
    with pytest.raises(tosad.UnpredictableError):
        one.run(np.int32([[1], [2**31 - 1]]))
    assert one.run(np.int32([[1], [2]]))["y"].tolist() == [[11], [13]]
    one.reset()
    assert one.run([1])["y"] == 1


def test_exceptions(tosad):
    with pytest.raises(tosad.GraphError, match="ADD"):
        tosad.Model(graphs.binary("ADD", "INT8"))
    with pytest.raises(FileNotFoundError):
        tosad.Model("absent.tosa")
    model = tosad.Model(unsigned())
    cases = [([[0, -1, 0]], "-1 at index 1"), (np.ones((3, 1)), "shape"), ({"z": 1}, '"z"')]
    cases += [({}, "missing"), ("a.png", "no file .a.png"), ({"x": [[1], [2, 3]]}, "'x'")]
    for inputs, cause in cases:
        with pytest.raises(tosad.InputError, match=cause):
            model.run(inputs)


def interrupt(tosad, call):
    """Sends Ctrl+C, and waits until the library's threads have let go."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    main = threading.main_thread().ident
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.2, signal.pthread_kill, [main, signal.SIGINT]).start()
        call()
    signal.signal(signal.SIGINT, previous)
    workers = [thread for thread in threading.enumerate() if thread.name == "tosad"]
    wait_until(lambda: len(tosad._threads._idle) >= len(workers), "idle threads")


def test_an_endless_loop_releases_the_gil_and_can_be_interrupted(tosad):
    model = tosad.Model(graphs.countdown())
    interrupt(tosad, lambda: model.run([1, 0]))
    assert model.run([9, 3])["y"] == 0


def test_one_long_operator_can_be_interrupted(tosad):
    """It would take hours."""
    window = {"kernel": [1500, 1500], "stride": [1, 1], "pad": [0] * 4, "nan_mode": "PROPAGATE"}
    shapes = {"x": (1, 3000, 3000, 1), "y": (1, 1501, 1501, 1)}
    tensors = [graphs.tensor(name, "INT8", shape) for name, shape in shapes.items()]
    pool = graphs.operator("MAX_POOL2D", "x", "y", **window)
    pool["attribute_type"] = "MaxPool2dAttribute"
    model = tosad.Model(graphs.graph(graphs.block([pool], tensors, "x", "y")), plain=True)
    interrupt(tosad, lambda: model.run(np.zeros(shapes["x"], np.int8)))


def test_compiling_can_be_interrupted(tosad, monkeypatch):
    """No graph takes long on every machine, so the library starts once Ctrl+C has come."""
    real, outcomes = tosad._library.model_compile, []

    def late(model, options, guard):
        wait_until(lambda: guard.context[0], "the interrupt")
        with pytest.raises(tosad.Error, match="cancel") as caught:
            real(model, options, guard)
        outcomes.append(caught)
        raise caught.value

    monkeypatch.setattr(tosad._library, "model_compile", late)
    interrupt(tosad, lambda: tosad.Model(chain()))
    assert outcomes


def test_the_first_sample_that_fails_is_named(tosad):
    x = np.zeros((6, 300, 300), np.int32)
    x[1, -1, -1], x[2:] = 2**28, 2**30
    with pytest.raises(tosad.UnpredictableError, match="sample 1: "):
        tosad.Model(chain(shape=(1, 300, 300)), threads=6).run(x)


def test_threads_share_one_sample_and_models_share_arenas(tosad):
    gc.collect()
    x = np.arange(10**6, dtype=np.int32).reshape(1, 1000, 1000)
    models = [tosad.Model(chain(shape=(1, -1, 1000)), threads=2, plain=p) for p in (False, True)]
    for rows in (1000, 10, 500):
        assert all(np.array_equal(m.run(x[:, :rows])["c"], 8 * x[:, :rows]) for m in models)
    assert models[0]._memory is models[1]._memory and len(models[0]._memory.arenas._idle) == 1


@pytest.mark.parametrize("quota, most", [("50000 100000", 1), ("max 100000", os.cpu_count())])
def test_threads_keep_within_a_containers_quota(tosad, tmp_path, monkeypatch, quota, most):
    threads = tosad._threads
    monkeypatch.setattr(threads, "CPU_QUOTA", put(tmp_path / "cpu.max", quota))
    monkeypatch.setattr(threads, "_read_quota", threads._read_quota.__wrapped__)
    assert tosad.Model(chain())._threads == min(most, len(os.sched_getaffinity(0)))


def test_a_large_file_may_change_under_its_model(tosad, tmp_path, monkeypatch):
    monkeypatch.setattr(tosad._plan, "LEAST_MAPPED", 1000)
    path = put(tmp_path / "net.tosa", (EXAMPLES / "shapes.tosa").read_bytes())
    model, x = tosad.Model(path), np.load(EXAMPLES / "shapes-input.npy")
    (want,) = model.run(x).values()
    path.write_bytes(b"")
    for copy in (model, pickle.loads(pickle.dumps(model))):
        assert not isinstance(copy._graph.contents, bytes)
        assert np.array_equal(copy.run(x, outputs="*")[copy.outputs[0].name], want)


def test_pickling_keeps_the_card_the_options_and_a_sessions_state(tosad):
    model = tosad.Model(graphs.binary(shape=[1]), card=STATE_CARD, threads=1)
    session = model.session()
    session.run([5])
    copy = pickle.loads(pickle.dumps(session))
    assert (copy.model.card, copy.model._threads) == (STATE_CARD, 1)
    assert [s.run([1])["y"][0] for s in (copy, copy, session)] == [6, 7, 6]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_starts_its_own_threads(tosad):
    model = tosad.Model(graphs.countdown())
    model.run([9, 3])
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(model.run, [[8, 3]]).get(PATIENCE)["y"] == -1


def test_pictures_classes_and_real_numbers(tosad, tmp_path):
    put(tmp_path / "net.card.json", json.dumps(COLOURS_CARD))
    model = tosad.Model(put(tmp_path / "net.json", colours()))
    assert (model.format, model.card) == ("tosa-text", COLOURS_CARD)
    sky = put(tmp_path / "sky.png", picture((0, 51, 255)))
    best = {"index": 2, "label": "blue", "score": pytest.approx(1)}
    for form in (sky, str(sky), sky.read_bytes(), Image.open(sky).convert("CMYK"), {"x": sky}):
        assert model.run(form, top=1) == [best]
    assert model.run(picture("blue", "JPEG", (1001, 333)), top=1)[0]["label"] == "blue"
    assert model.run([sky], top=1) == [[best]]
    assert [c[0]["label"] for c in model.run([sky, picture("lime")], top=2)] == ["blue", "green"]
    assert model.run(sky)["y"].ravel().tolist() == [-128, -77, 127]
    assert model.run(sky, input_scales=(0.01, 0))["y"].ravel().tolist() == [0, 20, 100]
    assert model.run(picture(0x3333, mode="I;16"))["y"].ravel().tolist() == [-77] * 3
    y = model.run(np.full((2, 2, 3), [0.2, 1, 0.6]), real=True)["y"]
    assert y.dtype == np.float32 and y.ravel().tolist() == pytest.approx([0.2, 1, 0.6])
    with pytest.raises(tosad.InputError, match="cut.jpg"):
        model.run(put(tmp_path / "cut.jpg", picture("red", "JPEG")[:-30]))
    with pytest.raises(tosad.InputError, match='"z"'):
        tosad.Model(colours(), card={"outputs": {"z": {}}})
    with pytest.raises(tosad.InputError, match="scale"):
        tosad.Model(colours()).run(np.zeros((2, 2, 3)), real=True)


def test_a_picture_is_turned_upright(tosad):
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x112] = 6
    Image.fromarray(np.uint8([[1, 2], [3, 4]])).save(file, "PNG", exif=exif)
    card = {"inputs": {"x": {"picture": {"mean": [0], "std": [1 / 255]}}}}
    y = tosad.Model(graphs.identity("FP32", (1, 2, 2, 1)), card=card).run(file.getvalue())["y"]
    assert y.ravel().round().tolist() == [3, 1, 4, 2]


def test_a_session_feeds_outputs_back(tosad):
    model = tosad.Model(growing_cache(), card={"state": {"cache": "y"}})
    session = model.session()
    session.run([[[1]]])["y"][:] = 9
    with pytest.raises(tosad.InputError):
        session.run({"x": [[2]]}, output_scales={"z": (1, 0)})
    assert list(session.run({"x": [[2]]}, outputs="x")) == ["x"]
    assert session.run({"x": [[3]]})["y"].tolist() == [[0, 1, 2, 3]]
    assert session.run({"x": [[4]], "cache": [[7]]})["y"].tolist() == [[7, 4]]
    session.reset()
    assert session.run({"x": [[5]]})["y"].tolist() == [[0, 5]]
    with pytest.raises(tosad.InputError, match="missing"):
        model.run({"x": [[5]]})


def test_reference_model(tosad, caplog):
    run, status = tosad.reference_model.run, tosad.reference_model.GraphStatus
    options = {
        "verbosity": "NONE",
        "initialize_variable_tensor_from_numpy": True,
        "debug_mode": None,
    }
    (y,), verdict = run(unsigned(), [np.int8([-18, 0, 5])], **options)
    assert verdict == status.TOSA_VALID and y.flags.writeable
    assert y.dtype == np.uint8 and y.tolist() == [[238, 0, 5]]
    (y,), _ = run(graphs.identity("BF16", []), [np.uint16([0x3FC0])])
    assert (y.dtype, y.shape, y.tobytes()) == ("V2", (), b"\xc0\x3f")
    assert run(chain(), [X + 2**30]) == ([], status.TOSA_UNPREDICTABLE) and "ADD" in caplog.text
    assert run(chain(dtype="INT8"), [X]) == ([], status.TOSA_ERROR)
    with pytest.raises(ValueError):
        run(chain(), [np.stack([X, X])])
    sums = [run(graphs.add_constant(n % 3), [np.zeros(4)])[0][0].max() for n in range(6)]
    assert sums == [0, 1, 2, 0, 1, 2]


def test_block_scaled_types(tosad):
    def cast(op, inputs, outputs):
        types = {"x": ("FP32", [32]), "data": ("FP4E2M1", [32]), "scale": ("FP8UE8M0", [1])}
        tensors = [graphs.tensor(name, *kind) for name, kind in types.items()]
        operator = graphs.operator(op, inputs, outputs, block_size="BLOCK_SIZE_32")
        graph = json.loads(graphs.graph(graphs.block([operator], tensors, inputs, outputs)))
        graph["version"] |= {"_minor": 1, "_draft": True}
        return json.dumps(graph).encode()

    x = np.tile(np.float32([24, -4, 0, 8]), 8)
    there = cast("CAST_TO_BLOCK_SCALED", ["x"], ["data", "scale"])
    back = cast("CAST_FROM_BLOCK_SCALED", ["data", "scale"], ["x"])
    values = tosad.Model(there).run(x)
    assert np.array_equal(values["data"], x / 8) and values["scale"] == 8
    assert np.array_equal(tosad.Model(back).run(values)["x"], x)
    bits, _ = tosad.reference_model.run(there, [x])
    assert [b.tobytes() for b in bits] == [bytes([5, 9, 0, 2] * 8), bytes([130])]
    for inputs in (bits, [b.view(np.uint8) for b in bits]):
        assert np.array_equal(tosad.reference_model.run(back, inputs)[0][0], x)


def test_the_pytest_plugin_comes_before_conftest(site, tmp_path):
    put(tmp_path / "conftest.py", "import tosa_reference_model")
    test = "import tosa_reference_model as m\ndef test(): assert m.__name__.startswith('tosad.')"
    command = [sys.executable, "-m", "pytest", "-p", "tosad.reference_model"]
    put(tmp_path / "test_it.py", test)
    environment = os.environ | {"PYTHONPATH": str(site), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    subprocess.run(command, cwd=tmp_path, env=environment, check=True, timeout=PATIENCE)


@pytest.mark.parametrize(
    "desc", sorted(CORPUS.glob("models/*/desc.json")), ids=lambda p: p.parent.name
)
def test_corpus_models(tosad, desc):
    case = json.loads(desc.read_text())
    outputs = tosad.Model(desc.with_name("test.tosa")).run(np.load(desc.with_name("input.npy")))
    for name, file in zip(case["ofm_name"], case["ofm_file"]):
        tolerance = {"rtol": 0, "atol": 0} | case.get("tolerance", {}).get(name, {})
        want = np.load(desc.with_name(file))
        assert (outputs[name].dtype.kind, outputs[name].shape) == (want.dtype.kind, want.shape)
        np.testing.assert_allclose(outputs[name], want, **tolerance)
