"""HTTP clients that are slow, many, gone or too large, and the drain."""

import contextlib
import resource
import select
import signal
import socket

import graphs
import numpy as np
import pytest
from harness import Reply, npy, wait_until

ENDLESS = b'{"inputs": [1, 0]}'
UPLOAD = b"POST /models HTTP/1.1\r\nHost: localhost\r\n"


def is_closed(link, wait=0):
    try:
        return bool(select.select([link], [], [], wait)[0]) and not link.recv(1)
    except ConnectionError:
        return True


def start_endless_run(daemon, query=""):
    daemon.upload(graphs.countdown(), "loop")
    link = daemon.begin("POST", f"/models/loop/run?{query}", ENDLESS)
    wait_until(lambda: daemon.metric("tosad_workers_busy") or select.select([link], [], [], 0)[0])
    return link


def test_a_known_length_is_refused_before_its_upload(serve):
    daemon = serve("--max-body", "1M")
    for headers in [{}, {"Expect": "100-continue"}]:
        with daemon.begin("POST", "/models", length=2**40, headers=headers) as link:
            Reply.receive(link).expect(413, "1048576", "--max-body")


@pytest.mark.parametrize("chunked", [False, True])
def test_a_client_that_sends_all_first_still_reads_its_refusal(serve, chunked):
    daemon = serve("--max-body", "1M")
    body = bytes(30_000_000)
    daemon.post("/models", iter([body]) if chunked else body).expect(413, "--max-body")


def test_bodies_count_in_memory_as_they_arrive(serve):
    daemon = serve("--memory", "8M")
    daemon.post("/models", bytes(9_000_000)).expect(413, "--memory")
    with daemon.begin("POST", "/models", b"x", length=6_000_000) as holder:
        daemon.post("/models", bytes(6_000_000)).expect(400)
        holder.sendall(bytes(5_900_000))
        wait_until(lambda: daemon.metric("tosad_memory_bytes") > 5_900_000)
        assert daemon.post("/models", bytes(6_000_000)).expect(503).headers["Retry-After"]
    wait_until(lambda: daemon.metric("tosad_memory_bytes") < 1_000_000)


def test_answers_that_nobody_reads_stay_within_the_memory(serve):
    daemon = serve("--memory", "112M")
    card = f"/models/{daemon.upload(graphs.identity('INT8', (1, 1000)))}/card"
    daemon.put(card, {"outputs": {"y": {"labels": ["a" * 6000] * 1000}}}).expect(200)
    with contextlib.ExitStack() as stack:
        links = [stack.enter_context(daemon.begin("GET", card)) for _ in range(20)]
        assert {link.recv(12)[-3:] for link in links} == {b"200", b"503"}
        assert daemon.metric("tosad_memory_bytes") <= 112 << 20
    wait_until(lambda: daemon.get(card).status == 200)


@pytest.mark.parametrize(
    "framing",
    [
        b"Content-Length: 0\r\nContent-Length: 5",
        b"Content-Length: 5\r\nTransfer-Encoding: chunked",
        b"Transfer-Encoding: gzip",
    ],
)
def test_ambiguous_framing_ends_the_connection(daemon, framing):
    with daemon.socket() as link:
        link.sendall(UPLOAD + framing + b"\r\n\r\n0\r\n\r\n")
        reply = Reply.receive(link)  # libmicrohttpd 1.0 refuses these itself, in HTML
        assert reply.status in (400, 501)
        assert b"Content-Length" in reply.body or b"Transfer-Encoding" in reply.body
        assert is_closed(link, wait=60)


def test_pipelined_requests_are_answered_in_order(daemon):
    daemon.upload(graphs.countdown(), "loop")
    request = b"POST /models/loop/run HTTP/1.1\r\nHost: localhost\r\n"
    request += b'Content-Length: 18\r\n%s\r\n{"inputs": [1, %d]}'
    with daemon.socket() as link:
        link.sendall(request % (b"", 5) + request % (b"Connection: close\r\n", 8))
        answers = link.makefile("rb").read()
    assert answers.index(b"[-4]") < answers.index(b"[-7]")


@pytest.mark.parametrize(
    "start",
    [b"GET /", b"GET / HTTP/1.1\r\nA: ", UPLOAD + b"Content-Length: 9999\r\n\r\n"],
    ids=["line", "header", "body"],
)
def test_a_drip_is_cut_off(serve, start):
    idle = "300ms" if start == b"GET /" else "1h"
    daemon = serve("--read-timeout", "300ms", "--idle-timeout", idle)
    with daemon.socket() as link:
        link.sendall(start)

        def drip():
            with contextlib.suppress(ConnectionError):
                link.sendall(b"a")
            return is_closed(link)

        wait_until(drip, "the connection to close")


@pytest.mark.parametrize(
    "start",
    [b"GET /", UPLOAD + b"A: ", UPLOAD + b"Content-Length: 99999\r\n\r\n" + bytes(5000)],
    ids=["line", "header", "body"],
)
def test_an_end_that_comes_with_the_last_bytes_is_noticed(serve, start):
    daemon = serve("--read-timeout", "1h", "--idle-timeout", "1h", "--drain-timeout", "1h")
    with daemon.socket() as link:
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 1)
        link.sendall(start)
    wait_until(lambda: daemon.metric("tosad_connections", protocol="http") == 1)
    assert daemon.metric("tosad_memory_bytes", use="bodies") == 0


def test_an_absolute_url_and_an_encoded_query(daemon):
    model = daemon.post("/models?%6Eame=a%20b", graphs.accumulator()).expect(201).json["id"]
    assert daemon.get("HTTP://localhost:1/models/a%20b", {"Host": "other"}).json["id"] == model
    daemon.get("http://other.example/models", {"Host": "localhost"}).expect(403, "--allow-host")
    assert daemon.get("http://localhost").expect(200).body == daemon.get("/").body
    reply = daemon.post(f"http://localhost/models/{model}/run?%6Futput=before", {"inputs": [1]})
    assert list(reply.expect(200).json["outputs"]) == ["before"]
    daemon.get("/models?a%00=1").expect(400, "NUL")


@pytest.mark.parametrize(
    ("path", "body", "hints"),
    [
        ("/models/hint/run", b'{"inputs": [1, 2', []),
        ("/models/hint/run", '{"é": '.encode("utf-16"), []),
        ("/models/hint/run", b"x=1", []),
        ("/models/hint/run", npy(np.int32([1]))[:20], []),
        ("/models/hint/run", npy(np.int32([1])).translate(None, b"\0\n"), ["--data-binary"]),
        ("/models/hint/run", np.int32([1]).tobytes(), ["octet-stream"]),
        ("/models/hint/run", b"\1\2\3\4", ["--data-binary", "octet-stream"]),
        ("/models", graphs.identity()[:-9], []),
        ("/models", b"\x10\0\0\0TOSA" + bytes(4), []),
        ("/models", b"{ // a comment" + graphs.identity()[1:], ["--data-binary"]),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else str(value),
)
def test_a_hint_comes_only_where_it_may_be_the_cause(daemon, path, body, hints):
    daemon.upload(graphs.identity("INT32", [1]), "hint")
    curl = {"Content-Type": "application/x-www-form-urlencoded"}
    error = daemon.post(path, body, curl).expect(400).json["error"]
    assert [hint for hint in ["--data-binary", "octet-stream"] if hint in error] == hints


def test_a_run_may_outlast_the_connections_timeouts(serve, tmp_path):
    (tmp_path / "loop.json").write_bytes(graphs.countdown())
    daemon = serve("--read-timeout", "1s", "--idle-timeout", "1s", tmp_path / "loop.json")
    with daemon.begin("POST", "/models/loop/run?timeout_ms=1300", ENDLESS) as link:
        Reply.receive(link).expect(504)


def test_thousands_of_idle_and_dripping_connections_deny_nobody(serve):
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    daemon = serve("--memory", "16M")
    model = daemon.upload(graphs.add_constant(1))
    with contextlib.ExitStack() as links:
        for _ in range(min(2500, most // 5)):
            links.enter_context(daemon.socket())
            links.enter_context(daemon.begin("POST", "/models", b"{", length=10_000_000))
        assert daemon.run(model, [[1, 2, 3, 4]]) == {"y": [2, 3, 4, 5]}


def test_at_the_limit_the_quietest_connection_makes_room(serve):
    daemon = serve("--max-connections", "8")
    with contextlib.ExitStack() as stack:
        working = stack.enter_context(start_endless_run(daemon))
        links = [stack.enter_context(daemon.socket()) for _ in range(50)]
        daemon.get("/healthz").expect(200)
        assert is_closed(links[0], wait=60)
        assert not is_closed(links[-1]) and not is_closed(working)


@pytest.fixture
def full(serve):
    """A daemon whose model `loop` has a full queue."""
    daemon = serve("--workers", "1", "--queue", "1", "--timeout", "1h")
    with start_endless_run(daemon), daemon.begin("POST", "/models/loop/run", ENDLESS):
        wait_until(lambda: daemon.metric("tosad_jobs") == 2)
        yield daemon


def test_a_flood_that_retries_at_once_is_all_answered(full):
    body = ENDLESS.ljust(100_000)
    with contextlib.ExitStack() as stack:
        flood = [stack.enter_context(contextlib.closing(full.connect())) for _ in range(200)]
        for _ in range(2):
            for link in flood:
                link.request("POST", "/models/loop/run", body)
            for link in flood:
                assert Reply.read(link.getresponse()).expect(503, "--queue").headers["Retry-After"]


@pytest.mark.parametrize("path", ["/models/loop/run", "/v2/models/loop/infer"])
def test_a_full_queue_does_not_wait_for_a_large_body(full, path):
    with full.begin("POST", path, length=10**7) as link:
        Reply.receive(link).expect(503, "--queue")


def test_a_client_that_leaves_frees_its_worker(serve):
    daemon = serve("--workers", "1", "--timeout", "1h")
    start_endless_run(daemon).close()
    assert daemon.run("loop", [3, 1]) == {"y": [0]}
    assert daemon.metric("tosad_requests_total", status="499") == 1


def test_a_drain_turns_unready_and_finishes_what_has_begun(serve):
    daemon = serve()
    graph = graphs.identity()
    probe, late = daemon.connect(), daemon.connect()
    with daemon.begin("POST", "/models", graph[:10], length=len(graph)) as upload:
        daemon.get("/readyz").expect(200)
        daemon.process.terminate()
        daemon.wait_for_log("draining")
        probe.request("GET", "/readyz")
        Reply.read(probe.getresponse()).expect(503)
        with pytest.raises(ConnectionRefusedError):
            daemon.socket()

        assert not is_closed(late.sock, wait=0.6)
        late.request("GET", "/models")
        assert Reply.read(late.getresponse()).expect(503).headers["Retry-After"]

        upload.sendall(graph[10:])
        assert Reply.receive(upload).expect(201).headers["Connection"] == "close"
    assert daemon.process.wait(60) == 0


def test_a_drain_waits_for_a_run(serve):
    daemon = serve()
    with start_endless_run(daemon, "timeout_ms=1000") as link, daemon.socket():
        daemon.process.terminate()
        Reply.receive(link).expect(504)
        assert daemon.process.wait(60) == 0


@pytest.mark.parametrize("limit", ["100ms", "1h"], ids=["timeout", "second signal"])
def test_a_drain_ends(serve, limit):
    daemon = serve("--drain-timeout", limit, "--timeout", "1h")
    with start_endless_run(daemon) as link, daemon.begin("POST", "/models", b"{", length=9):
        daemon.process.terminate()
        daemon.wait_for_log("draining")
        if limit == "1h":
            daemon.process.send_signal(signal.SIGINT)
        Reply.receive(link).expect(503)
        assert daemon.process.wait(60) == 0
