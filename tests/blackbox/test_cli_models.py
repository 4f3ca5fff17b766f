"""tosad models, against the real daemon."""

import functools
import hashlib
import json

import graphs
from cli import COLOURS_CARD, colours, picture, put, tosad


def test_a_rollout_and_a_rollback(serve, tmp_path):
    daemon = serve()
    models = functools.partial(tosad, "models", "--url", daemon.url)
    one, two = (put(tmp_path / f"{n}.json", graphs.add_constant(n)) for n in (1, 2))
    first, second = (hashlib.sha256(file.read_bytes()).hexdigest() for file in (one, two))

    def answer():
        return daemon.run("prod", [[0] * 4])["y"][0]

    assert models("push", f"prod={one}") == f"prod -> {first}\n" and answer() == 1
    models("rollback", "prod", status=1, says=["no other model"])
    assert models("push", two) == f"{second}\n" and answer() == 1
    assert models("name", "prod", second[:12]) == f"prod -> {second} (was {first[:12]})\n"
    rows = {line.split()[0]: line.split()[-1] for line in models("list").splitlines()}
    assert answer() == 2 and rows[second[:12]] == "prod" and first[:12] in rows
    assert json.loads(models("rollback", "prod", "--json"))["id"] == first and answer() == 1
    models("delete", first, status=1, says=["prod", "409"])
    assert models("delete", second) == ""
    assert [model["id"] for model in json.loads(models("list", "--json"))] == [first]
    models("push", f"prod={put(tmp_path / 'net.json', colours())}", says=["signature"])


def test_push_sends_the_card_before_it_moves_the_name(serve, tmp_path):
    daemon = serve()
    models = functools.partial(tosad, "models", "--url", daemon.url)
    net = put(tmp_path / "net.json", colours())
    put(tmp_path / "net.card.json", '{"outputs": {"z": {}}}')
    models("push", f"prod={net}", status=1, says=["net.card.json", '"z"'])
    daemon.get("/models/prod").expect(404)
    put(tmp_path / "net.card.json", json.dumps(COLOURS_CARD).encode("utf-16"))
    models("push", f"prod={net}")
    sky = put(tmp_path / "sky.png", picture("blue"))
    assert tosad("run", "--url", daemon.url, "prod", sky, "--top=1").endswith("\tblue\n")


def test_mistakes_are_named(daemon, tmp_path):
    models = functools.partial(tosad, "models", "--url", daemon.url)
    models(status=2, says=["list, push"])
    models("remove", "x", status=2, says=["remove"])
    models("name", "x", status=2, says=["NAME MODEL"])
    models("rollback", "absent", status=1, says=["absent", "404"])
    models("push", tmp_path / "absent.tosa", status=1, says=["No such file"])
    models("push", put(tmp_path / "bad.tosa", "{ regions: ["), status=1, says=["line 1"])
