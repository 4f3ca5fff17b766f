"""gRPC at the level of HTTP/2's frames: what no stock client sends, and what it hides."""

import collections
import gzip
import signal
import socket
import struct
import urllib.parse

import graphs
import hpack
import numpy as np
import pytest
import rpc
from harness import PATIENCE, wait_until
from rpc import pb

DATA, HEADERS, RESET, SETTINGS, PING, GOAWAY, WINDOW = 0, 1, 3, 4, 6, 7, 8
END_STREAM = ACK = 1
END_HEADERS = 4
MAX_FRAME = 16384
Frame = collections.namedtuple("Frame", "kind flags stream payload")


def message(body, flag=0):
    return struct.pack(">BI", flag, len(body)) + body


PLUS = rpc.request("plus", {"x": np.int32([[1, 2, 3, 4]])}).SerializeToString()


class Peer:
    """An HTTP/2 client that obeys no rule by itself."""

    def __init__(self, daemon, greet=True):
        host, _, port = daemon.grpc.rpartition(":")
        self.socket = socket.create_connection((host, int(port)), PATIENCE)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.file = self.socket.makefile("rb")
        self.encoder, self.decoder, self.last = hpack.Encoder(), hpack.Decoder(), -1
        self.headers, self.data = collections.defaultdict(dict), collections.defaultdict(bytes)
        if greet:
            self.socket.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
            self.send(SETTINGS)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.file.close()
        self.socket.close()

    def send(self, kind, flags=0, stream=0, payload=b""):
        head = len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream)
        self.socket.sendall(head + payload)

    def open(self, path=rpc.INFER, headers=()):
        self.last += 2
        fields = {":method": "POST", ":scheme": "http", ":path": path, ":authority": "localhost"}
        fields |= {"content-type": "application/grpc"} | dict(headers)
        self.send(HEADERS, END_HEADERS, self.last, self.encoder.encode(fields))
        return self.last

    def call(self, data, **options):
        stream = self.open(**options)
        self.send(DATA, END_STREAM, stream, data)
        return stream

    def read(self):
        """The next frame, or None at the end."""
        if not (head := self.file.read(9)):
            return None
        frame = Frame(
            *struct.unpack(">BBI", head[3:]), self.file.read(int.from_bytes(head[:3], "big"))
        )
        if frame.kind == HEADERS:
            self.headers[frame.stream] |= dict(self.decoder.decode(frame.payload))
        elif frame.kind == DATA:
            self.data[frame.stream] += frame.payload
        return frame

    def until(self, kind):
        return next(frame for frame in iter(self.read, None) if frame.kind == kind)

    def sync(self):
        """Returns the frames that come before the answer to a PING."""
        frames = []
        for _ in range(2):  # an answer overtakes frames that were ready with it
            self.send(PING, payload=bytes(8))
            while (frame := self.read())[:2] != (PING, ACK):
                frames.append(frame)
        return frames

    def accept_settings(self):
        self.until(SETTINGS)
        self.send(SETTINGS, ACK)

    def status(self, stream):
        while "grpc-status" not in self.headers[stream]:
            assert self.read()
        headers = self.headers[stream]
        return int(headers["grpc-status"]), urllib.parse.unquote(headers.get("grpc-message", ""))

    def assert_answered(self, stream):
        assert self.status(stream) == (0, "")
        answer = pb.ModelInferResponse.FromString(self.data[stream][5:])
        assert rpc.arrays(answer)["y"].tolist() == [[2, 3, 4, 5]]

    def assert_serves(self):
        self.assert_answered(self.call(message(PLUS)))


@pytest.fixture
def start(serve):
    def start(*arguments):
        daemon = serve(*arguments)
        daemon.upload(graphs.add_constant(1), "plus")
        return daemon

    return start


@pytest.fixture
def peer(daemon):
    daemon.upload(graphs.add_constant(1), "plus")
    with Peer(daemon) as peer:
        yield peer


GZIP = {"grpc-encoding": "gzip"}


@pytest.mark.parametrize(
    ("status", "words", "data", "headers"),
    [
        (12, "no request message", b"", {}),
        (12, "one request message", message(PLUS) * 2, {}),
        (13, "middle of a message", b"\0\0\0", {}),
        (13, "middle of a message", message(PLUS)[:-1], {}),
        (13, "middle of a message", message(PLUS) + b"\0", {}),
        (13, "flag 7", message(PLUS, 7), {}),
        (13, "not a valid", message(PLUS[:-1]), {}),
        (8, "4294967295 bytes", b"\0\xff\xff\xff\xff", {}),
        (13, "no grpc-encoding", message(gzip.compress(PLUS), 1), {}),
        (13, "inflated", message(PLUS, 1), GZIP),
        (13, "ends too soon", message(gzip.compress(PLUS)[:-1], 1), GZIP),
        (13, "ends too soon", message(b"", 1), GZIP),
        (12, "'zstd'", message(PLUS), {"grpc-encoding": "zstd"}),
        (13, "grpc-timeout", message(PLUS), {"grpc-timeout": "5"}),
        (13, "grpc-timeout", message(PLUS), {"grpc-timeout": "-5S"}),
        (4, "deadline", message(PLUS), {"grpc-timeout": "1n"}),
        (8, "metadata", message(PLUS), {"padding": "a" * 17000}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_call_does_not_disturb_another(peer, status, words, data, headers):
    other = peer.open()
    peer.send(DATA, 0, other, message(PLUS)[:20])
    code, text = peer.status(peer.call(data, headers=headers))
    assert code == status and words in text, text
    peer.send(DATA, END_STREAM, other, message(PLUS)[20:])
    peer.assert_answered(other)


def test_unusual_calls(peer):
    peer.assert_answered(peer.call(message(PLUS), headers={"grpc-timeout": "99999999H"}))
    peer.assert_answered(peer.call(message(PLUS), headers=GZIP))
    members = gzip.compress(PLUS[:9]) + gzip.compress(PLUS[9:])
    peer.assert_answered(peer.call(message(members, 1), headers=GZIP))
    stream = peer.open(headers={"content-type": "application/grpc+proto"})
    for byte in message(PLUS):
        peer.send(DATA, 0, stream, bytes([byte]))
    peer.send(DATA, END_STREAM, stream)
    peer.assert_answered(stream)


def test_other_protocols_are_told_so(daemon, peer):
    for status, headers in ("415", {"content-type": "text/plain"}), ("405", {":method": "PUT"}):
        stream = peer.call(b"", headers=headers)
        assert peer.status(stream)[0] == 13 and peer.headers[stream][":status"] == status
    with Peer(daemon, greet=False) as browser:
        browser.socket.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert browser.file.read().startswith(b"HTTP/1.1 505 ")


def test_a_malformed_frame_ends_just_its_connection(daemon, peer):
    with Peer(daemon) as broken:
        broken.send(HEADERS, END_HEADERS, 1, b"\xff" * 20)
        assert broken.until(GOAWAY).payload[4:8] == struct.pack(">I", 9)  # COMPRESSION_ERROR
        assert broken.read() is None
    peer.assert_serves()


def test_a_flood_of_streams_is_refused(peer):
    streams = [peer.open() for _ in range(200)]
    refused = {f.stream for f in peer.sync() if (f.kind, f.payload) == (RESET, b"\0\0\0\7")}
    assert refused == set(streams[128:])
    peer.send(DATA, END_STREAM, streams[0], message(PLUS))
    peer.assert_answered(streams[0])


def test_the_daemon_keeps_deadlines_itself(daemon, peer):
    scalars = {"n": np.array(1, np.int32), "step": np.array(0, np.int32)}
    endless = rpc.request(daemon.upload(graphs.countdown()), scalars).SerializeToString()
    brief = {"grpc-timeout": "20m"}
    calls = [peer.call(message(endless), headers=brief), peer.open(rpc.STREAM, brief)]
    assert [peer.status(stream)[0] for stream in calls] == [4, 4]


def test_a_client_that_does_not_read_is_held_back(peer):
    peer.accept_settings()
    stream, window = peer.open(rpc.STREAM), 1 << 20
    chunk = message(PLUS + pb.ModelInferRequest(id="i" * 10_000).SerializeToString())
    for _ in range(window // len(chunk)):
        peer.send(DATA, 0, stream, chunk)
    assert not any((f.kind, f.stream) == (WINDOW, stream) for f in peer.sync())
    assert len(peer.data[stream]) <= 65535

    for window_of in (0, stream):
        peer.send(WINDOW, 0, window_of, struct.pack(">I", 1 << 30))
    while (frame := peer.read())[::2] != (WINDOW, stream):
        assert frame.kind != RESET


def test_slow_and_idle_clients_are_dropped(start):
    daemon = start("--read-timeout", "1s", "--idle-timeout", "1s")
    x = np.zeros(50_000, np.int32)
    large = rpc.request(daemon.upload(graphs.identity("INT32", x.shape)), {"x": x})
    with Peer(daemon, greet=False) as silent, Peer(daemon) as slow, Peer(daemon) as deaf:
        waiting, stalled = slow.open(rpc.STREAM), slow.open()
        slow.send(DATA, 0, stalled, message(PLUS)[:9])
        unread = deaf.call(message(gzip.compress(large.SerializeToString()), 1), headers=GZIP)

        assert silent.read() is None
        assert slow.status(stalled) == (4, "the client stalled for longer than --read-timeout")
        assert deaf.until(RESET).stream == unread
        deaf.until(GOAWAY)
        slow.send(DATA, END_STREAM, waiting, message(PLUS))
        assert slow.status(waiting) == (0, "")


def test_idle_connections_make_way(start):
    daemon = start("--max-connections", "4")
    with Peer(daemon) as streaming:
        stream = streaming.open(rpc.STREAM)
        streaming.sync()
        idlers = [Peer(daemon, greet=False) for _ in range(20)]
        with Peer(daemon) as late:
            late.assert_serves()
        assert idlers[0].read() is None
        streaming.send(DATA, END_STREAM, stream, message(PLUS))
        assert streaming.status(stream) == (0, "")
    for idler in idlers:
        idler.__exit__()


def test_messages_count_in_memory_until_their_stream_ends(start):
    daemon = start("--memory", "4M")
    half = struct.pack(">BI", 0, 600_000).ljust(MAX_FRAME)
    with Peer(daemon) as hog:
        hog.accept_settings()
        for stream in [hog.open() for _ in range(12)]:
            for chunk in [half] + [bytes(MAX_FRAME)] * 30:
                hog.send(DATA, 0, stream, chunk)
        code, text = hog.status(stream)
        assert code == 14 and "--memory" in text
    wait_until(lambda: daemon.metric("tosad_connections", protocol="grpc") == 0)
    assert daemon.metric("tosad_memory_bytes", use="bodies") == 0


def test_refused_calls_with_data_on_its_way_spare_their_connection(start):
    with Peer(start("--max-body", "1000")) as peer:
        for _ in range(40):
            stream = peer.open()
            peer.send(DATA, 0, stream, struct.pack(">BI", 0, 1 << 20))
            assert peer.status(stream)[0] == 8
            for _ in range(40):
                peer.send(DATA, 0, stream, bytes(100))
        peer.assert_serves()
        assert peer.until(RESET).payload == bytes(4)  # NO_ERROR, once the client is silent


def test_a_stream_outlives_a_message_that_finds_the_memory_full(start):
    daemon = start("--memory", "8M")
    large = message(PLUS + pb.ModelInferRequest(id="i" * 900_000).SerializeToString())
    with daemon.begin("POST", "/models", bytes(5_800_000), 5_900_000), Peer(daemon) as peer:
        wait_until(lambda: daemon.metric("tosad_memory_bytes", use="bodies") > 5_800_000)
        peer.accept_settings()
        stream, data = peer.open(rpc.STREAM), message(PLUS) + large + message(PLUS)
        for at in range(0, len(data), MAX_FRAME):
            peer.send(DATA, 0, stream, data[at : at + MAX_FRAME])
        peer.send(DATA, END_STREAM, stream)
        assert peer.status(stream) == (0, "")
    rest, errors = peer.data[stream], []
    while rest:
        end = 5 + int.from_bytes(rest[1:5], "big")
        errors.append(pb.ModelStreamInferResponse.FromString(rest[5:end]).error_message)
        rest = rest[end:]
    assert ["--memory" in error for error in errors] == [False, True, False]


def test_a_drain_warns_and_then_finishes_what_has_begun(start):
    daemon = start()
    with Peer(daemon) as peer:
        early = peer.open()
        peer.sync()
        daemon.process.send_signal(signal.SIGTERM)
        assert peer.until(GOAWAY).payload == struct.pack(">II", 2**31 - 1, 0)
        peer.send(PING, ACK, payload=peer.until(PING).payload)
        assert peer.until(GOAWAY).payload == struct.pack(">II", early, 0)
        peer.send(DATA, END_STREAM, early, message(PLUS))
        peer.assert_answered(early)
        assert peer.read() is None
    assert daemon.process.wait(PATIENCE) == 0
