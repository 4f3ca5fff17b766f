#!/usr/bin/env python3
"""Measures how tosad serves, each figure as a ratio to a peer or a baseline of the same run.

Needs wrk, nginx and numpy, and onnxruntime for `first`. The daemon is $TOSAD_BUILD/tosad.
"""

import argparse
import contextlib
import dataclasses
import json
import multiprocessing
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
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "blackbox"))

from harness import CORPUS, TOSAD, Daemon, Reply, wait_until  # noqa: E402

TYPES = {"raw": "application/octet-stream", "JSON": "application/json"}
ROUNDS = 11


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


def on(cpus):
    """The prefix that keeps a command on these CPUs."""
    return ["taskset", "-c", ",".join(map(str, cpus))] if cpus else []


def median_rate(loads):
    return statistics.median(load.rate for load in loads)


def beside(loads, rates):
    """A machine drifts, so each load is held against the rate that was measured next to it."""
    ratio = statistics.median(load.rate / rate for load, rate in zip(loads, rates))
    return f"{ratio:.2f}x ({median_rate(loads):.0f}/s and {statistics.median(rates):.0f}/s)"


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
        self.workers, self.server_cpus, self.client_cpus = options.workers, [], []

    def part_cpus(self):
        """Keeps the load's own cost off the daemon's CPUs."""
        cpus = sorted(os.sched_getaffinity(0))
        self.workers = len(cpus) // 2
        self.server_cpus, self.client_cpus = cpus[: self.workers], cpus[self.workers :]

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
        daemon = Daemon(folder, "--workers", self.workers, *arguments, prefix=on(self.server_cpus))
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
        return subprocess.Popen(on(self.client_cpus) + command, stdout=subprocess.PIPE)

    def wrk(self, *arguments, **options):
        return Load.of(self.start_wrk(*arguments, **options))

    def latency_ms(self, model):
        """Of a run on one thread, without a daemon."""
        command = [TOSAD, "bench", self.graph(model), self.graph(model).with_name("input.npy")]
        command += ["--threads", "1", "--json"]
        return json.loads(subprocess.check_output(command))["median_ms"]

    def probe(self, daemon, wrk, models, reconnect=False):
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
                if reconnect:
                    link.close()
                    link = daemon.connect()
                time.sleep(0.02 if reconnect else 0.005)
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
                f"{form}: {beside(ours, [load.rate for load in theirs])}, "
                f"{errors(ours)} errors, memory {resident_mb(daemon) - before:+.1f} MB"
            )


def load(bench):
    """a large model under load, beside workers / its latency on one thread"""
    model = "mobilenet_v2_int8"
    with bench.daemon(model) as daemon:
        for form in TYPES:
            rounds = [
                (bench.wrk(daemon.url, model, form), bench.workers * 1e3 / bench.latency_ms(model))
                for _ in range(ROUNDS)
            ]
            loads, ideals = zip(*rounds)
            yield f"{form}: {beside(loads, ideals)}, {errors(loads)} errors"


def onnx_first_answers(path, threads):
    """Seconds to create a session and run it, for the first and third time in this process."""
    import onnxruntime

    x = np.load(path.with_name("input.npy")).astype("f4") / 64
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads

    def once():
        start = time.perf_counter()
        session = onnxruntime.InferenceSession(path, options)
        session.run(None, {session.get_inputs()[0].name: x})
        return time.perf_counter() - start

    return [once() for _ in range(3)][::2]


def first(bench):
    """upload to first answer, beside ONNX Runtime's session creation and first run"""
    model = "resnet18_int8"
    graph, body = bench.graph(model).read_bytes(), bench.body(model)
    peer = bench.graph(model).with_name("peer.onnx")

    def ours():
        with bench.daemon() as daemon:
            start = time.perf_counter()
            run = f"/models/{daemon.upload(graph)}/run"
            daemon.post(run, body, {"Content-Type": TYPES["raw"]}).expect(200)
            return time.perf_counter() - start

    def theirs():
        with multiprocessing.get_context("spawn").Pool(1) as process:
            return process.apply(onnx_first_answers, (peer, bench.workers))

    our_s, *their_s = np.median([(ours(), *theirs()) for _ in range(ROUNDS)], axis=0)
    for which, seconds in zip(["first", "third"], their_s):
        figures = (
            f"{seconds / our_s:.2f}x as quick ({our_s * 1e3:.1f} ms and {seconds * 1e3:.1f} ms)"
        )
        yield f"beside a process's {which} session: {figures}"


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
            time.sleep(0.1)  # the upload's own memory goes back just after the answer
            held = daemon.metric("tosad_memory_bytes", use="plans")
            grown = (resident_mb(daemon, "RssAnon") - before) * 1e6
            yield f"{path.parent.name}: {held / size:.2f}x held, {grown / size:.2f}x resident"


def steady_rates(daemon, seconds):
    """Of 200s and of 503s, once the crowd has connected."""

    def counts():
        statuses = [daemon.metric("tosad_requests_total", status=code) for code in ("200", "503")]
        return np.array([time.perf_counter(), *statuses])

    time.sleep(seconds * 0.4)
    before = counts()
    time.sleep(seconds * 0.5)
    elapsed, *answers = counts() - before
    return [count / elapsed for count in answers]


def overload(bench):
    """the rate of 200s at ten times capacity, beside its peak"""
    model, queue = bench.options.overloaded, 256
    bench.part_cpus()
    crowd = 10 * (bench.workers + queue)
    with bench.daemon(model) as daemon, ThreadPoolExecutor() as threads:
        for kind in "rate", "connections":
            peak = median_rate([bench.wrk(daemon.url, model) for _ in range(ROUNDS)])
            pause_ms = round((crowd - queue) * 1e3 / (10 * peak)) if kind == "rate" else ""
            wrk = bench.start_wrk(daemon.url, model, "raw", crowd, pause_ms, ROUNDS)
            probes = [threads.submit(bench.probe, daemon, wrk, [model], new) for new in (1, 0)]
            served, refused = steady_rates(daemon, ROUNDS * bench.options.seconds)
            new, retried = (
                np.median([ms for status, ms in probe.result()[model] if status == 503] or np.nan)
                for probe in probes
            )
            yield (
                f"ten times the {kind}: {served / peak:.2f}x ({served:.0f}/s of {peak:.0f}/s, "
                f"{refused:.0f}/s refused), {Load.of(wrk).lost} unanswered, "
                f"a 503 takes {new:.1f} ms, or {retried:.0f} ms when retried at once"
            )
        # 499 counts what was waiting when wrk hung up.
        statuses = set(re.findall(r'status="(\d+)"', daemon.get("/metrics").body.decode()))
        yield f"statuses besides 200 and 503: {sorted(statuses - {'200', '499', '503'}) or 'none'}"


def fairness(bench):
    """the p99 of small requests while a large model saturates the workers, in runs of that model"""
    large, small = "resnet18_int8", "anomaly_int8"
    one_run = bench.latency_ms(large)
    with bench.daemon(large, small) as daemon:
        wrk = bench.start_wrk(daemon.url, large, rounds=ROUNDS)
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
    parser.add_argument("--seconds", type=int, default=1, help="of each round of wrk")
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
