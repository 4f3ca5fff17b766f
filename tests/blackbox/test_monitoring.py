"""The metrics, and the dashboard and alert rules of docs/deploy that read them."""

import json
import re
import shutil
import subprocess
from urllib.parse import quote

import graphs
import pytest
from harness import SOURCE

ALERTS = SOURCE / "docs/deploy/alerts.yml"
DASHBOARD = SOURCE / "docs/deploy/dashboard.json"
ODD_NAME = 'a"b\\c} 1 {é'


def promtool(*arguments, text=""):
    if not shutil.which("promtool"):
        pytest.skip("promtool is not installed")
    done = subprocess.run(["promtool", *arguments], input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module")
def metrics(daemon):
    name = quote(ODD_NAME, safe="")
    daemon.upload(graphs.add_constant(1), name)
    daemon.run(name, [[0] * 4])
    return daemon.get("/metrics").body.decode()


def test_prometheus_reads_the_metrics_whatever_the_names(metrics):
    assert r'tosad_model_requests_total{model="a\"b\\c} 1 {é",status="200"} 1' in metrics
    promtool("check", "metrics", text=metrics)


def test_the_manual_has_every_metric_and_the_others_use_no_other(metrics):
    def names(text):
        found = re.findall(r"\b(?:tosad|process)_\w+", text)
        return {re.sub(r"_(bucket|sum|count)$", "", name) for name in found}

    assert names((SOURCE / "docs/operating.md").read_text()) == names(metrics)
    assert names(ALERTS.read_text() + DASHBOARD.read_text()) <= names(metrics)


def test_a_series_lasts_as_long_as_its_model(serve):
    daemon = serve()
    daemon.upload(graphs.add_constant(1), "m")
    daemon.run("m", [[0] * 4])
    daemon.post("/v2/repository/models/m/unload").expect(200)
    assert daemon.metric("tosad_cache_models") == 0
    assert daemon.metric("tosad_model_seconds_count", model="m") == 1
    assert daemon.get("/v2/models/m/stats").json["model_stats"][0]["inference_count"] == 1
    daemon.delete("/models/m").expect(204)
    daemon.post("/models/m/run").expect(404)
    assert b'model="' not in daemon.get("/metrics").body


def test_the_dashboard_asks_valid_queries(tmp_path):
    panels = json.loads(DASHBOARD.read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    rules = [{"record": "q", "expr": q.replace("$__rate_interval", "5m")} for q in queries]
    (tmp_path / "rules").write_text(json.dumps({"groups": [{"name": "g", "rules": rules}]}))
    promtool("check", "rules", "--lint=none", tmp_path / "rules")


def test_each_alert_fires_on_its_fault_and_not_before(tmp_path):
    # For each series: its value in health and in trouble. A counter's value is its growth.
    gauges = {
        "tosad_ready": (1, 0),
        "tosad_served_files_passed_over": (0, 1),
        "tosad_store_bytes": (80, 95),
        "tosad_store_quota_bytes": (100, 100),
    }
    counters = {
        'tosad_model_requests_total{model="m",status="200"}': (100, 100),
        'tosad_model_requests_total{model="m",status="400"}': (50, 50),
        'tosad_model_requests_total{model="m",status="503"}': (1, 20),
        'tosad_model_seconds_bucket{model="m",le="1"}': (100, 90),
        'tosad_model_seconds_bucket{model="m",le="3"}': (100, 100),
        'tosad_model_seconds_bucket{model="m",le="+Inf"}': (100, 100),
        "tosad_compile_seconds_sum": (30, 30),
        "tosad_cache_evictions_total": (0, 10),
    }
    alerts = re.findall(r"alert: (\w+)", ALERTS.read_text())

    def case(trouble, firing):
        values = {name: f"{pair[trouble]}+0x30" for name, pair in gauges.items()}
        values |= {name: f"0+{pair[trouble]}x30" for name, pair in counters.items()}
        samples = [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in firing]
        query = 'count by (alertname) (ALERTS{alertstate="firing"})'
        return {
            "interval": "1m",
            "input_series": [{"series": name, "values": each} for name, each in values.items()],
            "promql_expr_test": [{"expr": query, "eval_time": "25m", "exp_samples": samples}],
        }

    tests = {"rule_files": [str(ALERTS)], "tests": [case(False, []), case(True, alerts)]}
    (tmp_path / "tests").write_text(json.dumps(tests))
    promtool("test", "rules", tmp_path / "tests")
