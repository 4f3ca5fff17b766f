"""Models that change under a running daemon, by name or as files, and a store from 0.1.0."""

import concurrent.futures
import contextlib
import hashlib
import re
import shutil
import subprocess
import threading
from pathlib import Path
from urllib.parse import quote

import graphs
from harness import TOSAD, wait_until

ZEROS = [[0] * 4]
RAW = {"Content-Type": "application/octet-stream"}


def added_by(daemon, name):
    """Which of graphs.add_constant the name stands for, or None."""
    reply = daemon.post(f"/models/{name}/run", {"inputs": ZEROS})
    return None if reply.status == 404 else reply.expect(200).json["outputs"]["y"]["data"][0]


@contextlib.contextmanager
def load_on(daemon, *names):
    """Runs each name over and over, and gives the set of all the answers."""
    seen, stop = set(), threading.Event()

    def run(name):
        while not stop.wait(0.001):
            seen.add(added_by(daemon, name))

    with concurrent.futures.ThreadPoolExecutor(len(names)) as pool:
        clients = [pool.submit(run, name) for name in names]
        try:
            yield seen
        finally:
            stop.set()
    for client in clients:
        client.result()


def test_rollouts_and_rollbacks_under_load_fail_no_request(serve):
    daemon = serve("--inline-us", "0")
    ids = [daemon.upload(graphs.add_constant(0), "prod")]
    with load_on(daemon, *["prod"] * 3) as seen:
        for value in range(1, 4):
            ids.append(daemon.upload(graphs.add_constant(value), "prod"))
            wait_until(lambda value=value: value in seen)
            subprocess.run([TOSAD, "models", "rollback", "prod", "--url", daemon.url], check=True)
            assert added_by(daemon, "prod") == 0
            daemon.delete(f"/models/{ids[-1]}").expect(204)
    assert seen == {0, 1, 2, 3}
    moves = re.findall(r"the name 'prod' moves from (\w+) to (\w+)", daemon.log)
    assert moves == [move for new in ids[1:] for move in [(ids[0], new), (new, ids[0])]]


def publish_as_kubernetes(folder, value):
    """A mounted volume's files are links through `..data`, a link which one rename replaces."""
    (folder / f"..{value}").mkdir()
    (folder / f"..{value}/linked.tosa").write_bytes(graphs.add_constant(value))
    (folder / "..new").symlink_to(f"..{value}")
    (folder / "..new").rename(folder / "..data")


def test_a_folder_is_followed(serve, tmp_path):
    folder, empty = tmp_path / "models", tmp_path / "empty"
    for each in [folder / "triton/1", empty]:
        each.mkdir(parents=True)
    for file in ["overwritten.tosa", "copied.tosa", "removed.tosa", "triton/1/model.tosa"]:
        (folder / file).write_bytes(graphs.add_constant(1))
    publish_as_kubernetes(folder, 1)
    (folder / "linked.tosa").symlink_to("..data/linked.tosa")
    (folder / "bad.tflite").write_bytes(b"not yet")
    daemon = serve(folder, empty)
    assert f"the folder {empty} has nothing to serve" in daemon.log

    two = graphs.add_constant(2)
    with load_on(daemon, "overwritten", "linked", "triton", "copied") as seen:
        with (folder / "copied.tosa").open("wb", buffering=0) as copy:
            copy.write(two[:100])
            (folder / "triton/2").mkdir()
            for file in ["overwritten.tosa", "added", "triton/2/model.tosa"]:
                (folder / file).write_bytes(two)
            (folder / "removed.tosa").unlink()
            publish_as_kubernetes(folder, 2)
            shutil.rmtree(folder / "..1")
            for name in ["overwritten", "added", "linked", "triton"]:
                wait_until(lambda name=name: added_by(daemon, name) == 2, name)
            wait_until(lambda: added_by(daemon, "removed") is None)
            assert added_by(daemon, "copied") == 1
            copy.write(two[100:])
        wait_until(lambda: added_by(daemon, "copied") == 2)
    assert seen <= {1, 2}
    assert daemon.get("/v2/models/triton/versions/2").json["versions"] == ["2"]
    daemon.get("/v2/models/triton/versions/1").expect(404, "version 2")
    assert daemon.log.count("bad.tflite") == 1
    wait_until(lambda: daemon.metric("tosad_served_files_passed_over") == 1)


def test_a_store_that_release_0_1_0_wrote_opens_whole(serve, tmp_path):
    archive = Path(__file__).with_name("store-0.1.0.tar.xz")
    subprocess.run(["tar", "-xf", archive, "-C", tmp_path], check=True)
    store = tmp_path / "store"
    files = {path: path.read_bytes() for path in store.rglob("*") if path.is_file()}
    daemon = serve("--store", store)
    models = daemon.get("/models").json
    names = [[], ['café "v2"', "prod"], ["open"], ["shapes"], ["sum"]]
    assert sorted(model["names"] for model in models) == names
    for model in models:
        graph = daemon.get(f"/models/{model['id']}/graph").body
        assert hashlib.sha256(graph).hexdigest() == model["id"]
    assert added_by(daemon, "prod") == added_by(daemon, quote('café "v2"')) == 2
    assert daemon.run("open", [[1, 2, 3]]) == {"y": [1, 2, 3]}
    assert daemon.run("sum", [[4]]) == {"y": [4]}
    daemon.post("/models/shapes/run", bytes(32 * 32 * 3), RAW).expect(200)
    assert all(path.read_bytes() == content for path, content in files.items())

    old = daemon.get("/names/prod").json["id"]
    new = daemon.upload(graphs.add_constant(3), "prod")
    assert [entry["id"] for entry in daemon.get("/names/prod").json["history"]] == [new, old]
    daemon.put("/models/shapes/card", {}).expect(200)
