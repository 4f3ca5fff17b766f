"""Small requests that ask for much work or memory leave the daemon within its limits."""

import concurrent.futures
import re
from pathlib import Path

import graphs
import numpy as np
import pytest
from graphs import block, graph, operator, tensor
from harness import SANITIZED, npy, wait_until

MEMORY = 64 << 20


def at_once(count, request):
    """On a slow machine a request may give up its wait for memory, and is then sent again."""

    def insist(number):
        return wait_until(lambda: (reply := request(number)).status != 503 and reply)

    with concurrent.futures.ThreadPoolExecutor(count) as pool:
        return list(pool.map(insist, range(count)))


def check_peak(daemon):
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    assert SANITIZED or int(re.search(r"VmHWM:\s+(\d+)", status)[1]) << 10 <= 1.2 * MEMORY
    wait_until(lambda: not daemon.metric("tosad_memory_bytes", use="runs"))


def convolutions(count, channels=32):
    """A small file whose layers each pack a constant of their own, which folding makes."""
    shape, filters = [1, 32, 32, channels], [channels, 3, 3, channels]
    tensors = [tensor("zero", "FP32", [1], np.float32([0])), tensor("x0", "FP32", shape)]
    tensors += [tensor("w0", "FP32", filters, np.zeros(filters, "<f4"))]
    tensors += [tensor("one", "FP32", [1] * 4, np.float32([1]))]
    geometry = {"pad": [1] * 4, "stride": [1, 1], "dilation": [1, 1], "acc_type": "FP32"}
    operators = []
    for i in range(count):
        x, w = f"x{i + 1}", f"w{i + 1}"
        tensors += [tensor(x, "FP32", shape), tensor(w, "FP32", filters)]
        layer = operator("CONV2D", [f"x{i}", w, "zero", "zero", "zero"], [x], **geometry)
        operators += [operator("ADD", [f"w{i}", "one"], [w]), layer]
    return graph(block(operators, tensors, ["x0"], [f"x{count}"]))


def test_uploads_that_grow_when_compiled(serve):
    daemon, model = serve("--memory", MEMORY), convolutions(150)
    for reply in at_once(8, lambda i: daemon.post("/models", model + b" " * i)):
        reply.expect(201)
    assert daemon.metric("tosad_cache_evictions_total")
    daemon.post("/models", convolutions(600, 64)).expect(413, "--memory")
    check_peak(daemon)


@pytest.mark.parametrize("form", ["npy", "json", "v2"])
def test_inputs_that_grow_when_read(serve, form):
    daemon, count = serve("--memory", MEMORY), 6_000_000 if form == "npy" else 3_000_000
    reduce = operator("REDUCE_MAX", "x", "y", axis=0, nan_mode="PROPAGATE")
    tensors = [tensor("x", "FP32", [-1]), tensor("y", "FP32", [1])]
    daemon.upload(graph(block([reduce], tensors, "x", "y")), "m")
    values = b"[" + b"1," * (count - 1) + b"1]"
    envelope = b'{"inputs": [{"name": "x", "datatype": "FP32", "shape": [%d], "data": %s}]}'
    path, body = {
        "npy": ("/models/m/run", npy(np.ones(count, np.uint8))),
        "json": ("/models/m/run", b'{"inputs": [%s]}' % values),
        "v2": ("/v2/models/m/infer", envelope % (count, values)),
    }[form]
    for reply in at_once(4, lambda _: daemon.post(path, body)):
        assert re.search(rb'"data": ?\[1(\.0)?\]', reply.expect(200).body)
    check_peak(daemon)


def test_uploads_with_endless_constants_stop_neither_runs_nor_the_exit(serve):
    """Folding this pool would take 10^14 comparisons."""
    side, window = 6000, 3000
    shapes = [[1, side, 1, 1], [1, 1, side, 1]]
    tensors = [tensor(n, "INT32", s, np.zeros(s, "<i4")) for n, s in zip("ab", shapes)]
    tensors += [tensor(n, t, [1, side, side, 1]) for n, t in [("c", "INT32"), ("d", "INT8")]]
    tensors += [tensor("y", "INT8", [1, side - window + 1, side - window + 1, 1])]
    geometry = {"kernel": [window] * 2, "stride": [1, 1], "pad": [0] * 4, "nan_mode": "PROPAGATE"}
    pool = operator("MAX_POOL2D", "d", "y", **geometry)
    operators = [operator("ADD", "ab", "c"), operator("CAST", "c", "d"), pool]
    model = graph(block(operators, tensors, "", "y"))
    daemon = serve("--drain-timeout", "0")
    daemon.upload(graphs.add_constant(1), "quick")
    links = [daemon.begin("POST", "/models", model + b" " * i) for i in range(6)]
    assert daemon.run("quick", [[0] * 4]) == {"y": [1] * 4}
    daemon.stop()
    for link in links:
        link.close()
