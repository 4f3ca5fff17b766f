#!/usr/bin/env python3
"""Measures how tosad serves, each figure as a ratio to a peer or a baseline of the same run.

Needs wrk, nginx and numpy, and onnxruntime for `first`. The daemon is $TOSAD_BUILD/tosad.
"""

import argparse
import contextlib
import dataclasses
import json
import os
import re
import resource
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "blackbox"))

from harness import CORPUS, TOSAD, Daemon, Reply, wait_until  # noqa: E402

TYPES = {"raw": "application/octet-stream", "JSON": "application/json"}
ROUNDS = 3


@dataclasses.dataclass
class Load:
    """What wrk saw. `refused` answers had a status of 400 or more; `lost` requests had none."""

    seconds: float
    answers: int
    refused: int
    lost: int

    @property
    def rate(self):
        return (self.answers - self.refused) / self.seconds

    @classmethod
    def of(cls, wrk):
        return cls(**json.loads(wrk.communicate()[0].splitlines()[-1]))


def median_rate(loads):
    return statistics.median(load.rate for load in loads)


def errors(loads):
    return sum(load.refused + load.lost for load in loads)


def resident_mb(daemon, field="VmRSS"):
    lines = Path(f"/proc/{daemon.process.pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6


def accepts(port):
    with socket.socket() as link:
        return link.connect_ex(("127.0.0.1", port)) == 0


class Bench:
    def __init__(self, options, folder):
        self.options, self.folder = options, folder

    def graph(self, model):
        return self.options.models / model / "test.tosa"

    def body(self, model, form="raw"):
        x = np.load(self.options.models / model / "input.npy")
        return (
            x.tobytes() if form == "raw" else json.dumps({"inputs": [x.ravel().tolist()]}).encode()
        )

    @contextlib.contextmanager
    def daemon(self, *models):
        arguments = [f"{model}={self.graph(model)}" for model in models]
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        daemon = Daemon(folder, "--workers", self.options.workers, *arguments)
        try:
            yield daemon
        finally:
            daemon.stop()

    @contextlib.contextmanager
    def nginx(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        config = self.folder / "nginx.conf"
        config.write_text((HERE / "nginx.conf").read_text().replace("@PORT@", str(port)))
        program = shutil.which("nginx") or "/usr/sbin/nginx"
        with subprocess.Popen([program, "-e", "stderr", "-p", self.folder, "-c", config]) as nginx:
            try:
                wait_until(lambda: accepts(port), "nginx")
                yield f"http://127.0.0.1:{port}"
            finally:
                nginx.terminate()

    def start_wrk(self, url, model, form="raw", connections=32, pause_ms="", rounds=1):
        body = self.folder / f"{model}.{form}"
        body.write_bytes(self.body(model, form))
        command = ["wrk", "-t1", f"-c{connections}", f"-d{rounds * self.options.seconds}s"]
        command += ["--timeout", "60s", "-s", HERE / "post.lua", f"{url}/models/{model}/run"]
        command += ["--", body, TYPES[form], str(pause_ms)]
        return subprocess.Popen(command, stdout=subprocess.PIPE)

    def wrk(self, *arguments, **options):
        return Load.of(self.start_wrk(*arguments, **options))

    def latency_ms(self, model):
        """Of a run on one thread, without a daemon."""
        command = [TOSAD, "bench", self.graph(model), self.graph(model).with_name("input.npy")]
        command += ["--threads", "1", "--runs", "50", "--json"]
        runs = [subprocess.run(command, check=True, stdout=subprocess.PIPE) for _ in range(ROUNDS)]
        return statistics.median(json.loads(run.stdout)["median_ms"] for run in runs)

    def probe(self, daemon, wrk, models):
        """Times requests while wrk runs: {model, or None for /healthz: [(status, ms)]}"""
        link, headers = daemon.connect(), dict.fromkeys(["Content-Type", "Accept"], TYPES["raw"])
        requests = {
            model: ("POST", f"/models/{model}/run", self.body(model))
            if model
            else ("GET", "/healthz", None)
            for model in models
        }
        times = {model: [] for model in models}
        while wrk.poll() is None:
            for model, request in requests.items():
                start = time.perf_counter()
                link.request(*request, headers)
                status = Reply.read(link.getresponse()).status
                times[model].append((status, (time.perf_counter() - start) * 1e3))
                time.sleep(0.005)
        link.close()
        return times


def wire(bench):
    """a tiny model beside nginx's fixed reply"""
    model = "anomaly_int8"
    with bench.daemon(model) as daemon, bench.nginx() as nginx:
        for form in TYPES:
            bench.wrk(daemon.url, model, form)
            before = resident_mb(daemon)
            rounds = [
                [bench.wrk(url, model, form) for url in (daemon.url, nginx)] for _ in range(ROUNDS)
            ]
            ours, theirs = zip(*rounds)
            yield (
                f"{form}: {median_rate(ours) / median_rate(theirs):.2f}x nginx "
                f"({median_rate(ours):.0f}/s and {median_rate(theirs):.0f}/s), "
                f"{errors(ours)} errors, memory {resident_mb(daemon) - before:+.1f} MB"
            )


def load(bench):
    """a large model under load, beside workers / its latency on one thread"""
    model = "mobilenet_v2_int8"
    with bench.daemon(model) as daemon:
        for form in TYPES:
            ideal = bench.options.workers * 1e3 / bench.latency_ms(model)
            loads = [bench.wrk(daemon.url, model, form) for _ in range(ROUNDS)]
            rate = median_rate(loads)
            figures = f"{rate / ideal:.2f}x ({rate:.0f}/s of {ideal:.0f}/s)"
            yield f"{form}: {figures}, {errors(loads)} errors"


def first(bench):
    """upload to first answer, beside ONNX Runtime's session creation and first run"""
    import onnxruntime

    model = "resnet18_int8"
    path, body = bench.graph(model), bench.body(model)
    graph, x = path.read_bytes(), np.load(path.with_name("input.npy")).astype("f4") / 64
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = bench.options.workers

    def ours():
        with bench.daemon() as daemon:
            start = time.perf_counter()
            run = f"/models/{daemon.upload(graph)}/run"
            daemon.post(run, body, {"Content-Type": TYPES["raw"]}).expect(200)
            return time.perf_counter() - start

    def theirs():
        start = time.perf_counter()
        session = onnxruntime.InferenceSession(path.with_name("peer.onnx"), options)
        session.run(None, {session.get_inputs()[0].name: x})
        return time.perf_counter() - start

    our_s, their_s = np.median([(ours(), theirs()) for _ in range(7)], axis=0)
    yield f"{their_s / our_s:.2f}x as quick ({our_s * 1e3:.1f} ms and {their_s * 1e3:.1f} ms)"


def memory(bench):
    """the idle daemon, and what each model holds beside its file's size"""
    with bench.daemon() as daemon:
        daemon.get("/healthz")
        total, private = resident_mb(daemon), resident_mb(daemon, "RssAnon")
        yield f"idle: {total:.1f} MB resident, {private:.1f} MB without mapped files"
    for path in sorted(bench.options.models.glob("*/test.tosa")):
        with bench.daemon() as daemon:
            size, before = path.stat().st_size, resident_mb(daemon, "RssAnon")
            daemon.upload(path.read_bytes())
            held = daemon.metric("tosad_memory_bytes", use="plans")
            grown = (resident_mb(daemon, "RssAnon") - before) * 1e6
            yield f"{path.parent.name}: {held / size:.2f}x held, {grown / size:.2f}x resident"


def overload(bench):
    """the rate of 200s at ten times capacity, beside its peak"""
    model, queue = bench.options.overloaded, 256
    with bench.daemon(model) as daemon:
        peak = median_rate([bench.wrk(daemon.url, model) for _ in range(ROUNDS)])
        crowd = 10 * (bench.options.workers + queue)
        pauses = {"rate": round((crowd - queue) * 1e3 / (10 * peak)), "connections": ""}
        for kind, pause_ms in pauses.items():
            wrk = bench.start_wrk(daemon.url, model, "raw", crowd, pause_ms, ROUNDS)
            waits = [ms for status, ms in bench.probe(daemon, wrk, [model])[model] if status == 503]
            seen = Load.of(wrk)
            typical, longest = np.percentile(waits or [np.nan], [50, 100])
            yield (
                f"ten times the {kind}: {seen.rate / peak:.2f}x ({seen.rate:.0f}/s of {peak:.0f}/s "
                f"with {seen.answers / seen.seconds:.0f}/s offered), {seen.lost} unanswered, "
                f"a 503 takes {typical:.1f} ms and at most {longest:.1f}"
            )
        # 499 counts what was waiting when wrk hung up.
        statuses = set(re.findall(r'status="(\d+)"', daemon.get("/metrics").body.decode()))
        yield f"statuses besides 200 and 503: {sorted(statuses - {'200', '499', '503'}) or 'none'}"


def fairness(bench):
    """the p99 of small requests while a large model saturates the workers, in runs of that model"""
    large, small = "resnet18_int8", "anomaly_int8"
    one_run = bench.latency_ms(large)
    with bench.daemon(large, small) as daemon:
        wrk = bench.start_wrk(daemon.url, large, rounds=2 * ROUNDS)
        for model, samples in bench.probe(daemon, wrk, [None, small]).items():
            p99 = np.percentile([ms for _, ms in samples], 99)
            failed = sum(status != 200 for status, _ in samples)
            figures = f"{p99 / one_run:.2f}x ({p99:.2f} ms and {one_run:.2f} ms)"
            yield f"{model or '/healthz'}: {figures}, {failed} errors"
        wrk.communicate()


def crowd(bench):
    """a tiny model's rate with 5,000 idle or dripping connections, beside its rate without"""
    model, stop = "anomaly_int8", threading.Event()

    def drip(links):
        while not stop.wait(1):
            for link in links:
                link.send(b" ")

    with bench.daemon(model) as daemon, contextlib.ExitStack() as stack:
        alone = median_rate([bench.wrk(daemon.url, model) for _ in range(ROUNDS)])
        before = resident_mb(daemon)
        idle = [stack.enter_context(daemon.socket()) for _ in range(2500)]
        dripping = [
            stack.enter_context(daemon.begin("POST", "/models", length=10**8)) for _ in idle
        ]
        threading.Thread(target=drip, args=[dripping]).start()
        stack.callback(stop.set)
        loads = [bench.wrk(daemon.url, model) for _ in range(ROUNDS)]
        yield (
            f"{median_rate(loads) / alone:.2f}x, {errors(loads)} errors, "
            f"{daemon.metric('tosad_connections'):.0f} connections open, "
            f"memory {resident_mb(daemon) - before:+.0f} MB"
        )


BENCHMARKS = {f.__name__: f for f in (wire, load, first, memory, overload, fairness, crowd)}


def main():
    listing = "\n".join(f"  {name:10}{f.__doc__}" for name, f in BENCHMARKS.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=listing, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="BENCHMARK", help="all of them by default")
    parser.add_argument(
        "--models",
        type=Path,
        default=CORPUS / "models",
        help="a folder of NAME/test.tosa, each with its input.npy and any peer.onnx",
    )
    parser.add_argument("--overloaded", default="resnet18_int8", help="the model for `overload`")
    parser.add_argument("--seconds", type=int, default=2, help="of each round of wrk")
    parser.add_argument("--workers", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    if unknown := set(options.names) - set(BENCHMARKS):
        parser.error(f"no benchmark is called {unknown.pop()}")

    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with tempfile.TemporaryDirectory() as folder:
        for name in options.names or BENCHMARKS:
            print(f"{name}: {BENCHMARKS[name].__doc__}", flush=True)
            for line in BENCHMARKS[name](Bench(options, Path(folder))):
                print(f"  {line}", flush=True)


if __name__ == "__main__":
    main()
