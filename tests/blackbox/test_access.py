"""Tokens, Host and Origin, and TLS, over HTTP."""

import signal
import ssl
import subprocess

import graphs
import pytest
from harness import Reply


def statuses(daemon, token):
    """What a token gets from a probe, the console, a run's kind of route and a change."""
    headers = {"Authorization": f"bearer {token}"} if token else {}
    replies = [daemon.get(path, headers) for path in ["/readyz", "/", "/models", "/metrics"]]
    return [reply.status for reply in [*replies, daemon.delete("/names/none", headers)]]


STRANGER, RUNNER, ADMIN = [200, 200, 401, 401, 401], [200] * 4 + [403], [200] * 4 + [404]


@pytest.fixture
def tokens(tmp_path):
    (tmp_path / "run").write_text("run-token\n")
    (tmp_path / "admin").write_text("admin-token")
    return ["--token-file", tmp_path / "run"], ["--admin-token-file", tmp_path / "admin"]


def test_both_tokens(serve, tokens):
    daemon = serve(*tokens[0], *tokens[1])
    assert statuses(daemon, "run-token") == RUNNER
    assert statuses(daemon, "admin-token") == ADMIN
    for token in [None, "run-toke", "run-token2", "RUN-TOKEN", " "]:
        assert statuses(daemon, token) == STRANGER
    assert daemon.get("/models").expect(401, "Bearer").headers["WWW-Authenticate"] == "Bearer"
    with daemon.begin("POST", "/models", length=10**9) as link:
        Reply.receive(link).expect(401)


def test_with_just_a_run_token_nobody_changes_models(serve, tokens):
    daemon = serve(*tokens[0])
    daemon.token = "run-token"
    daemon.post("/models", graphs.identity()).expect(403, "--admin-token-file")
    daemon.get("/models", {"Host": "any.example"}).expect(200)


def test_just_an_admin_token_guards_both(serve, tokens):
    daemon = serve(*tokens[1])
    assert (statuses(daemon, None), statuses(daemon, "admin-token")) == (STRANGER, ADMIN)


def test_a_reload_replaces_tokens_or_keeps_them(serve, tokens, tmp_path):
    daemon = serve(*tokens[0])
    (tmp_path / "run").write_text("#comment\r\n\r\n  one \r\ntwo\r\n", "utf-16")
    daemon.process.send_signal(signal.SIGHUP)
    daemon.wait_for_log("reloaded$")
    expected = [RUNNER, RUNNER, STRANGER, STRANGER]
    assert [statuses(daemon, t) for t in ["one", "two", "run-token", "#comment"]] == expected
    (tmp_path / "run").write_text("\n")
    daemon.process.send_signal(signal.SIGHUP)
    daemon.wait_for_log("holds no token")
    assert (statuses(daemon, "one"), statuses(daemon, None)) == (RUNNER, STRANGER)


def test_host(serve):
    daemon = serve("--allow-host", "Proxy.example")
    for host in ["localhost:1", "a.localhost.", "192.0.2.1:80", "[::1]:80", "proxy.EXAMPLE:8443"]:
        daemon.get("/models", {"Host": host}).expect(200)
    for host in ["other.example", "localhost.example", "127.0.0.1.example", "[a]", "a" * 300]:
        daemon.get("/models", {"Host": host}).expect(403, "--allow-host")
    daemon.get("/healthz", {"Host": "other.example"}).expect(200)


def test_origin(serve):
    daemon = serve("--allow-origin", "https://app.example/page")
    own = daemon.get("/models", {"Host": "localhost:81", "Origin": "http://localhost:81"})
    assert "Access-Control-Allow-Origin" not in own.expect(200).headers
    for origin in ["null", "http://localhost:82", "https://app.example.org", "http://app.example"]:
        headers = {"Host": "localhost:81", "Origin": origin}
        reply = daemon.post("/models", graphs.identity(), headers).expect(403, "--allow-origin")
        assert "Access-Control-Allow-Origin" not in reply.headers

    friend = {"Origin": "https://app.example"}
    preflight = daemon.request("OPTIONS", "/names/n", None, friend).expect(204)
    assert preflight.headers["Access-Control-Allow-Methods"] == "GET, HEAD, PUT, DELETE"
    for reply in [preflight, daemon.get("/models", friend).expect(200)]:
        assert reply.headers["Access-Control-Allow-Origin"] == "https://app.example"


def make_certificate(folder):
    """Returns a client context that trusts only the new certificate."""
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key "
    command += "-out cert -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return ssl.create_default_context(cafile=folder / "cert")


def test_tls_and_a_new_certificate(serve, tmp_path):
    first = make_certificate(tmp_path)
    daemon = serve("--tls-cert", tmp_path / "cert", "--tls-key", tmp_path / "key")
    with pytest.raises(ConnectionError):
        daemon.get("/healthz")
    daemon.tls = first
    model = daemon.upload(graphs.identity("INT32", [50_000]))
    assert daemon.run(model, [list(range(50_000))]) == {"y": list(range(50_000))}
    kept = daemon.connect()

    second = make_certificate(tmp_path)
    daemon.process.send_signal(signal.SIGHUP)
    daemon.wait_for_log("reloaded$")
    with pytest.raises(ssl.SSLCertVerificationError):
        daemon.get("/healthz")
    kept.request("GET", "/healthz")
    Reply.read(kept.getresponse()).expect(200)
    kept.close()

    (tmp_path / "key").write_text("spoilt")
    daemon.process.send_signal(signal.SIGHUP)
    daemon.wait_for_log("cannot use the certificate")
    daemon.tls = second
    daemon.get("/healthz").expect(200)
