"""`tosad serve`: its options, its configuration file, its sockets and systemd."""

import os
import re
import signal
import socket
import subprocess
import sys

import graphs
import pytest
from harness import SANITIZER_REPORT, SOURCE, TOSAD, Reply, wait_until


@pytest.fixture
def refusal(serve):
    """Starts a daemon that must exit with `status`, and returns what it said."""

    def start(status, *arguments, **options):
        daemon = serve(*arguments, wait=False, **options)
        assert daemon.process.wait(60) == status, daemon.log
        daemon.stopped = True
        assert not SANITIZER_REPORT.search(daemon.log), daemon.log
        return daemon.log

    return start


def test_the_manual_has_every_option_of_the_help():
    usage = subprocess.run([TOSAD, "serve", "--help"], capture_output=True, check=True, text=True)
    options = set(re.findall(r"^  (--[a-z-]+)", usage.stdout, re.MULTILINE))
    manual = (SOURCE / "docs" / "serving.md").read_text()
    assert options - {"--help", "--version"} == set(
        re.findall(r"^\| `(--[a-z-]+)", manual, re.MULTILINE)
    )
    assert re.search(r"--max-body SIZE .*\(2G\)", usage.stdout)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--nothing", "--nothing is not an option"),
        ("--memory", "--memory needs a value"),
        ("--memory 2X", "512M"),
        ("--memory 512", "at least 1048576 bytes"),
        ("--workers -1", "whole number"),
        ("--queue 1.000", "whole number"),
        ("--read-timeout 0", "at least 1 ms"),
        ("--http localhost", "HOST:PORT"),
        ("--http off", "HOST:PORT"),
        ("--grpc 127.0.0.1:65536", "HOST:PORT"),
        ("--isa z80", "portable"),
        ("--access-log=maybe", "yes or no"),
        ("--allow-origin app.example", "https://"),
        ("--tls-key key", "--tls-cert"),
        ("--config /nonexistent", "cannot read /nonexistent"),
    ],
)
def test_a_bad_flag(refusal, arguments, words):
    assert words in refusal(2, *arguments.split())


def limit_of(daemon):
    with daemon.begin("POST", "/models", length=2**40) as link:
        return int(re.search(r"\d+", Reply.receive(link).expect(413).json["error"])[0])


@pytest.mark.parametrize(
    "text",
    [
        b"max-body = 1.5M",
        b"\xef\xbb\xbfmax-body=\xc2\xa01536k\r\n",
        b"# comment\rmax-body: 1536 KiB\r",
        "; caf\u00e9\r\nmax-body = 1.5MB\r\n".encode("utf-16"),
        b"# caf\xe9" + b"-" * 500 + b"\n[serve]\nqueue = 9\n\n\tMAX_BODY\t= 1572864 ; why\n",
        b'queue = 9 # why\n  --max-body = "1.5M"  # why\n',
    ],
    ids=["plain", "bom", "cr", "utf-16", "indented", "quoted"],
)
def test_the_file_as_people_save_it(serve, tmp_path, text):
    (tmp_path / "conf").write_bytes(text)
    assert limit_of(serve("--config", tmp_path / "conf")) == 1572864


def test_flags_win_over_the_file_and_add_to_its_lists(serve, tmp_path):
    for name in ["a #1", "b"]:
        (tmp_path / f"{name}.json").write_bytes(graphs.identity(x=name))
    (tmp_path / "conf").write_text('max-body = 1K\nmodel = "a=a #1.json"\n')
    daemon = serve("--max-body", "2K", "b.json", "--config", "conf", cwd=tmp_path)
    assert limit_of(daemon) == 2048
    assert sorted(entry["names"] for entry in daemon.get("/models").json) == [["a"], ["b"]]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("wrokers = 2", "no option 'wrokers'"),
        ("workers 2", "OPTION = VALUE"),
        ("workers = 2,5", "whole number"),
        ("workers =", "whole number"),
        ("queue = 2", "already set on line 2"),
        ('store = "a" b', "quotes"),
        ("config = other", "no option"),
        ("store = " + "a" * 300, "199 bytes"),
    ],
    ids=range(8),
)
def test_a_mistake_in_the_file_names_its_line(refusal, tmp_path, line, words):
    (tmp_path / "conf").write_text(f"# one\r\nqueue = 1\r\n\r\n{line}\r\ntimeout = 1\r\n")
    assert re.search(f"conf, line 4: .*{words}", refusal(2, "--config", tmp_path / "conf"))


@pytest.mark.parametrize("protocol", ["http", "grpc"])
def test_listening_beyond_loopback_needs_a_token_or_consent(refusal, tmp_path, protocol):
    # The missing graph is the next thing checked, so that none of these daemons ever serves.
    wide = [f"--{protocol}", "0.0.0.0:0", tmp_path / "missing.tosa"]
    (tmp_path / "token").write_text("secret")
    assert "--allow-anonymous" in refusal(1, *wide)
    assert "missing.tosa" in refusal(1, *wide, "--allow-anonymous")
    assert "missing.tosa" in refusal(1, *wide, "--token-file", tmp_path / "token")


@pytest.mark.parametrize(("text", "words"), [("", "no token"), ("\nBearer abc", "line 2")])
def test_a_bad_token_file_stops_the_start(refusal, tmp_path, text, words):
    (tmp_path / "token").write_text(text)
    assert words in refusal(1, "--token-file", tmp_path / "token")


def test_a_taken_port(daemon, refusal):
    assert re.search(r"in use.*--grpc", refusal(1, "--grpc", daemon.http))


def test_a_unix_socket(serve, refusal, tmp_path_factory):
    path = tmp_path_factory.mktemp("unix") / "http"
    arguments = ["--http", f"unix:{path}", "--grpc", "off", "--access-log"]
    serve(*arguments).stop(signal.SIGKILL)
    daemon = serve(*arguments)
    assert "in use" in refusal(1, *arguments)
    assert daemon.grpc is None
    assert daemon.run(daemon.upload(graphs.add_constant(2)), [[0] * 4]) == {"y": [2] * 4}
    daemon.stop()
    assert not path.exists()

    path.write_text("not a socket")
    refusal(1, *arguments)
    assert path.read_text() == "not a socket"


def test_served_folders_are_fixed_and_reloaded(serve, tmp_path):
    folder = tmp_path / "graphs"
    folder.mkdir()
    (folder / "one.json").write_bytes(graphs.add_constant(1))
    daemon = serve(folder)
    daemon.delete("/names/one").expect(409)
    daemon.post("/models?name=one", graphs.identity()).expect(409)
    (folder / "one.json").rename(folder / "two.json")
    daemon.process.send_signal(signal.SIGHUP)
    daemon.wait_for_log("reloaded$")
    daemon.get("/models/one").expect(404)
    assert daemon.run("two", [[0] * 4]) == {"y": [1] * 4}


def test_systemd_is_told_of_each_state(serve, tmp_path_factory):
    path = str(tmp_path_factory.mktemp("notify") / "socket")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(path)
        systemd.settimeout(60)

        def hear(word):
            return wait_until(lambda: word in (text := systemd.recv(999).decode()) and text)

        daemon = serve(env={"NOTIFY_SOCKET": path, "WATCHDOG_USEC": "600000"}, wait=False)
        status = hear("READY=1")
        daemon.wait_ready()
        assert f"STATUS=Serving HTTP on {daemon.http}" in status
        hear("WATCHDOG=1")
        hear("WATCHDOG=1")
        daemon.process.send_signal(signal.SIGHUP)
        hear("RELOADING=1")
        hear("READY=1")
        daemon.process.terminate()
        hear("STOPPING=1")


def test_the_journal_gets_priorities(tmp_path):
    with (tmp_path / "journal").open("w+") as journal:
        stream = os.fstat(journal.fileno())
        env = os.environ | {"JOURNAL_STREAM": f"{stream.st_dev}:{stream.st_ino}"}
        subprocess.run([TOSAD, "serve", "--nothing"], env=env, stderr=journal, check=False)
    assert (tmp_path / "journal").read_text().startswith("<3>--nothing is not an option")


def test_credentials(serve, tmp_path):
    (tmp_path / "admin-token").write_text("secret\n")
    (tmp_path / "tls-cert").touch()
    daemon = serve(env={"CREDENTIALS_DIRECTORY": str(tmp_path)})
    daemon.get("/models").expect(401)
    daemon.get("/models", {"Authorization": "Bearer secret"}).expect(200)


ACTIVATE = """
import fcntl, os, sys
copies = [fcntl.fcntl(int(fd), fcntl.F_DUPFD_CLOEXEC, 10) for fd in sys.argv[1:3]]
for number, fd in enumerate(copies, 3):
    os.dup2(fd, number)
os.environ.update(LISTEN_PID=str(os.getpid()), LISTEN_FDS="2", LISTEN_FDNAMES="grpc:http")
os.execv(sys.argv[3], sys.argv[3:])
"""


def test_with_inherited_sockets_a_restart_refuses_no_connection(serve):
    loopback = ("127.0.0.1", 0)
    with socket.create_server(loopback) as grpc, socket.create_server(loopback) as http:
        fds = [grpc.fileno(), http.fileno()]
        options = {"prefix": [sys.executable, "-c", ACTIVATE, *fds], "pass_fds": fds}
        first = serve("--grpc", "off", **options)
        assert [first.grpc, first.http] == [f"127.0.0.1:{s.getsockname()[1]}" for s in (grpc, http)]
        first.stop()
        with first.begin("GET", "/readyz") as waiting:
            serve(**options)
            Reply.receive(waiting).expect(200)


@pytest.mark.parametrize(
    ("variable", "store"),
    [("STATE_DIRECTORY", "."), ("XDG_STATE_HOME", "tosad"), ("HOME", ".local/state/tosad")],
)
def test_the_default_store(tmp_path, variable, store):
    command = [TOSAD, "serve", "--config", os.devnull, "--http", "0", "--grpc", "off"]
    env = os.environ | {"STATE_DIRECTORY": "", "XDG_STATE_HOME": "", variable: str(tmp_path)}
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as process:
        assert any(line.endswith("ready\n") for line in process.stderr)
        process.terminate()
    assert process.returncode == 0
    assert any(path.is_file() for path in (tmp_path / store).iterdir())
