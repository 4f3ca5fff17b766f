"""Three replicas on one store, behind real HAProxy with the configuration in docs/deploy."""

import concurrent.futures
import contextlib
import copy
import re
import signal
import socket
import subprocess

import graphs
import pytest
from harness import PATIENCE, SOURCE, wait_until

ZEROS = [[0, 0, 0, 0]]

# Model i adds i, so an answer shows which model gave it.
WRK_SCRIPT = r"""
local turn, threads = 0, {}
right, wrong = 0, 0
function setup(thread) table.insert(threads, thread) end
function request()
  turn = turn + 1
  local model = turn % 2 == 0 and 0 or math.random(0, 11)
  local body = string.format('{"inputs": [[0, 0, 0, %d]]}', 1000 - model)
  return wrk.format("POST", "/models/m" .. model .. "/run", nil, body)
end
function response(status, headers, body)
  if status == 200 and body:find("1000%]") then right = right + 1 else wrong = wrong + 1 end
end
function done(summary)
  local e = summary.errors
  io.write(string.format("right %d failed %d\n", threads[1]:get("right"),
    threads[1]:get("wrong") + e.connect + e.read + e.write + e.timeout))
end
"""


def address(link):
    return "{}:{}".format(*link.getsockname())


def runs(replica):
    return replica.metric("tosad_runs_total")


class Cluster:
    def __init__(self, serve, folder, stack):
        self.serve, self.folder = serve, folder
        # Bound but not listening, so that each port stays ours while its replica is down.
        self.ports = [stack.enter_context(socket.socket()) for _ in range(6)]
        for port in self.ports:
            port.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            port.bind(("127.0.0.1", 0))
        self.replicas = [self.start(i) for i in range(3)]
        fronts = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2)]
        self.proxy = copy.copy(self.replicas[0])
        self.proxy.http, self.proxy.grpc = map(address, fronts)
        command = ["/usr/sbin/haproxy", "-db", "-f", self.configure(*fronts)]
        haproxy = stack.enter_context(
            subprocess.Popen(command, pass_fds=[front.fileno() for front in fronts])
        )
        stack.callback(haproxy.kill)

    def start(self, i):
        http, grpc = map(address, self.ports[i::3])
        return self.serve("--store", self.folder / "store", "--http", http, "--grpc", grpc)

    def configure(self, http, grpc):
        text = (SOURCE / "docs/deploy/haproxy.cfg").read_text()
        text = text.replace("bind :8080", f"bind fd@{http.fileno()}")
        text = text.replace("bind :9000", f"bind fd@{grpc.fileno()}")
        for i, port in enumerate(self.ports):
            text = text.replace(f"192.0.2.{i % 3 + 1}:{8080 if i < 3 else 9000}", address(port))
        assert not re.search(r"192\.0\.2|bind :", text)
        path = self.folder / "haproxy.cfg"
        path.write_text(text)
        return path

    def wait_for_load(self):
        """Until each replica that is up has served another 100 runs."""
        for replica in self.replicas:
            if not replica.stopped:
                goal = runs(replica) + 100
                wait_until(lambda r=replica, n=goal: runs(r) > n, "load on every replica")


@pytest.fixture
def cluster(serve, tmp_path):
    with contextlib.ExitStack() as stack:
        yield Cluster(serve, tmp_path, stack)


def test_restarts_and_a_kill_fail_no_request(cluster, tmp_path):
    for i in range(12):
        cluster.proxy.upload(graphs.add_constant(i), f"m{i}")
    script = tmp_path / "load.lua"
    script.write_text(WRK_SCRIPT)
    limit = f"{2 * PATIENCE}s"
    command = ["wrk", "-t1", "-c16", "-d", limit, "--timeout", limit, "-s", script]
    with subprocess.Popen([*command, cluster.proxy.url], stdout=subprocess.PIPE, text=True) as wrk:
        try:
            for i in range(3):
                cluster.wait_for_load()
                cluster.replicas[i].stop()
                cluster.wait_for_load()
                cluster.replicas[i] = cluster.start(i)
            cluster.wait_for_load()
            cluster.replicas[1].stop(signal.SIGKILL)
            cluster.wait_for_load()
        finally:
            wrk.send_signal(signal.SIGINT)
        report = wrk.communicate()[0]
    print(report)
    right, failed = map(int, re.search(r"right (\d+) failed (\d+)", report).groups())
    assert right > 1000
    assert failed == 0


def test_a_quiet_model_is_compiled_on_one_replica(cluster):
    cluster.replicas[0].upload(graphs.add_constant(7), "seven")
    for _ in range(20):
        assert cluster.proxy.run("seven", ZEROS) == {"y": [7] * 4}
    assert max(map(runs, cluster.replicas)) >= 18


def test_a_session_stays_on_its_replica(cluster):
    proxy = cluster.proxy
    model = proxy.upload(graphs.accumulator(), "sum")

    def rest(name):
        assert proxy.put(f"/models/sum/sessions/{name}").status < 300
        return [proxy.run(each, [[1]], f"session={name}")["y"] for each in ["sum", model] * 3]

    def sequence(key):
        inputs = [{"name": "x", "datatype": "INT32", "shape": [1], "data": [1]}]
        bodies = [
            {"inputs": inputs, "parameters": {"sequence_id": key, "sequence_start": i == 0}}
            for i in range(6)
        ]
        replies = [proxy.post("/v2/models/sum/infer", body).expect(200) for body in bodies]
        return [reply.json["outputs"][0]["data"] for reply in replies]

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        totals = [
            *pool.map(rest, [f"user%20{i}" for i in range(12)]),
            *pool.map(sequence, [*range(1, 7), *"abcdef"]),
        ]
    assert totals == [[[1], [2], [3], [4], [5], [6]]] * 24
    assert sum(replica.metric("tosad_sessions") > 0 for replica in cluster.replicas) > 1


def test_changes_reach_every_replica(cluster):
    first, *others = cluster.replicas
    old = first.upload(graphs.add_constant(1), "m")
    for replica in others:
        assert replica.run("m", ZEROS) == replica.run(old, ZEROS) == {"y": [1] * 4}
        replica.delete(f"/models/{old}").expect(409, "'m'")
    first.upload(graphs.add_constant(2), "m")
    first.delete(f"/models/{old}").expect(204)
    for replica in others:
        wait_until(lambda r=replica: r.run("m", ZEROS) == {"y": [2] * 4}, "the name to move")
        wait_until(lambda r=replica: r.get(f"/models/{old}").status == 404, "the delete")
