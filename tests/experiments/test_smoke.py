"""Every experiment runs, and its tables become a page."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest

from pdot.cli import main
from pdot_measurement.experiments import ALL
from pdot_measurement.programs import find_program

pytestmark = pytest.mark.needs("pdotd", "ip", "nft", "unbound", "dnsperf")

MEASURE = [sys.executable, "-m", "pdot", "measure"]


def measure(*arguments, via=MEASURE, **environment):
    """In a process of its own, which enters a network namespace."""
    command = [*via, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    if "cannot make a network namespace" in done.stderr:
        pytest.skip(done.stderr)
    return done


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    done = measure("all", "--smoke", "--out", folder)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.mark.parametrize("name", ALL)
def test_results_say_where_they_came_from(results, name):
    record = json.loads((results / name / "provenance.json").read_text())
    assert (record["format"], record["settings"]["size"]) == (1, "smoke")
    assert record["finished"] >= record["started"]
    assert record["load_average"]["after"] >= 0
    assert {x for p in (results / name).glob("*.csv") for x in pd.read_csv(p).platform} == {
        "simulated"
    }
    kept = [path for path in (results / name / "configurations").rglob("*") if path.is_file()]
    assert "pdotd.toml" in {path.name for path in kept}
    assert not any("PRIVATE KEY" in path.read_text() for path in kept)


def test_every_authority_is_charged_for_its_answers(results):
    runs = pd.read_csv(results / "ramp/authorities.csv")
    assert list(runs.server[runs.cpu_seconds == 0]) == []


def test_every_answer_under_light_load_is_right(results):
    assert set(pd.read_csv(results / "latency/lookups.csv").outcome) == {"right"}
    for table in (
        "cache/hits",
        "cache/sharing",
        "ecc/counts",
        "ciphers/suites",
        "efficiency/costs",
    ):
        rows = pd.read_csv(results / f"{table}.csv")
        assert rows.queries.min() > 0
        assert rows[rows.failed > 0].to_dict("records") == []
    for table in ("authorities", "resolvers"):
        assert pd.read_csv(results / f"ramp/{table}.csv").successful.min() > 0


def test_both_sides_start_at_the_root_and_wait_for_the_delay(results):
    for name in ("latency", "throughput"):
        assert pd.read_csv(results / name / "upstream.csv").queries_per_lookup.min() >= 3
    lookups = pd.read_csv(results / "latency/lookups.csv").query("delay_ms > 0")
    assert set(lookups.server) == {"PDoT", "Unbound"}
    assert (lookups.lookup_ms > 3 * lookups.delay_ms).all()


def test_a_first_contact_pays_for_both_handshakes(results):
    """Two referrals and an answer, and a round trip each for TCP and TLS."""
    first = pd.read_csv(results / "latency/first.csv").query("server == 'PDoT'")
    assert set(first.outcome) == {"right"}
    assert (first.lookup_ms > 5 * first.delay_ms).all()


def test_in_the_climb_both_sides_do_the_same_work(results):
    first = pd.read_csv(results / "throughput/climb.csv").drop_duplicates("server")
    assert list(first.upstream_per_query) == pytest.approx([1, 1], abs=0.1)


def test_a_private_cache_hits_less(results):
    hits = pd.read_csv(results / "cache/sharing.csv", index_col="cache").hit_rate
    assert 0 < hits["private"] < hits["shared"]


def test_each_answer_in_a_signed_zone_is_one_validation(results):
    assert set(pd.read_csv(results / "ecc/validations.csv").signatures) == {20}


def test_the_forwarders_are_measured_on_blind_queries(results):
    costs = pd.read_csv(results / "efficiency/costs.csv").query("workload == 'blind-miss'")
    expected = {"Unbound"} | ({"dnsdist"} if shutil.which("dnsdist") else set())
    assert expected <= set(costs.server)


def test_another_build_is_measured_on_the_chosen_workload(tmp_path):
    other, mark = tmp_path / "other", tmp_path / "it ran"
    other.write_text(f"#!/bin/sh\ntouch '{mark}'\nexec '{find_program('pdotd')}' \"$@\"\n")
    other.chmod(0o755)
    options = ["--smoke", "--peers", "none", "--beside", other, "--out", tmp_path, "--only"]
    refused = measure("efficiency", *options, "handshook")
    assert (refused.returncode, "'handshook' is none of idle, " in refused.stderr) == (2, True)
    assert measure("efficiency", *options, "handshake").returncode == 0
    assert mark.exists()
    costs = pd.read_csv(tmp_path / "efficiency/costs.csv", index_col="server").value
    assert set(costs.index) == {"PDoT", "PDoT (build 2)"}
    assert main(["report", str(tmp_path)]) == 0
    (ratio,) = pd.read_csv(tmp_path / "experiments-efficiency-builds.csv").ratio
    assert ratio == pytest.approx(costs["PDoT"] / costs["PDoT (build 2)"], rel=0.01)


def test_a_light_stress_passes(tmp_path):
    done = measure("stress", "--smoke", "--loads", "garbage/*", "overload/blind", "--out", tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert len(pd.read_csv(tmp_path / "stress/loads.csv")) == 3


FATAL_STRESS = """
import sys
from pdot.cli import main
from pdot_measurement.experiments.stresses import STRESSES, Stress, Tally

def kill(load):
    load.subject.processes[0].popen.kill()
    load.subject.processes[0].popen.wait()
    return Tally(sent=1, wrong=1)

STRESSES["fatal"] = Stress(kill)
sys.exit(main(sys.argv[1:]))
"""


def test_a_stress_that_fails_names_each_criterion(tmp_path):
    command = [sys.executable, "-c", FATAL_STRESS, "measure"]
    done = measure("stress", "--smoke", "--loads", "fatal/blind", "--out", tmp_path, via=command)
    assert done.returncode == 1
    for fault in ("pdotd ended", "1 answers were wrong", "a new client was not served"):
        assert fault in done.stdout
    assert main(["report", str(tmp_path)]) == 0
    assert "failed: pdotd ended" in (tmp_path / "index.html").read_text()


@pytest.mark.parametrize("setups", ["default", pytest.param("*", marks=pytest.mark.slow)])
def test_leakage_reads_a_users_page_loads_and_fills_its_page(tmp_path, setups):
    visits = tmp_path / "visits.jsonl"
    sites = ["<b>.example", "=1+1"] * 2
    loads = [
        {"site": site, "names": [[f"{len(site)}.com", 0], ["cdn.net", 10 * len(site)]]}
        for site in sites
    ]
    visits.write_text("\n".join(map(json.dumps, loads)))
    done = measure("leakage", "--smoke", "--setups", setups, "--visits", visits, "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    assert main(["report", str(tmp_path)]) == 0

    def table(name):
        return pd.read_csv(tmp_path / f"experiments-leakage-{name}.csv")

    assert set(pd.read_csv(tmp_path / "leakage/sites.csv").name) == {"11.com", "4.com"}
    exchanges = table("exchanges").set_index(["setup", "asked"]).most_questions
    assert exchanges["PDoT, default", "A"] == 1
    assert setups == "default" or exchanges["PDoT, enclave validates"].min() > 1
    assert {"5 visits", "another load of the site"} < set(table("cases").case)
    assert table("real-replays").query("setup == 'PDoT, no cover'").sent.tolist() == [4, 4]
    assert table("relay-cache").found.max() == 100
    assert "experiments-leakage-pages.png" in (tmp_path / "index.html").read_text()


def test_a_fixed_policy_gets_only_its_suite(results):
    suites = ["aes_128", "aes_256", "chacha20"]
    handshakes = pd.read_csv(results / "ciphers/load.csv").groupby("policy")[suites].sum()
    for suite in suites:
        row = handshakes.loc[suite.replace("_", "-")]
        assert row[suite] == row.sum() > 0


def test_the_page_has_every_experiment_and_the_anonymity_study(copied, capsys):
    folder = copied(*ALL)
    (folder / "map.json").write_text('{"a.test": "ns.test", "b.test": "ns.test"}')
    assert main(["anonymity", "report", str(folder / "map.json"), "--out", str(folder)]) == 0
    assert main(["report", str(folder)]) == 0
    page = (folder / "index.html").read_text()
    assert all((folder / link).exists() for link in re.findall(r'href="([^"]+)"', page))
    for name in ALL:
        assert f"experiments-{name}-" in page
    assert "anonymity-curve.png" in page
    for table in folder.glob("experiments-*.csv"):
        assert set(pd.read_csv(table).platform.dropna()) == {"simulated"}
    assert set(pd.read_csv(folder / "experiments-claims.csv").verdict) == {"not judged"}


def test_nothing_that_a_folder_holds_is_lost(copied):
    folder = copied("cache")
    before = (folder / "cache/hits.csv").read_text()
    assert "kept from an earlier run" in measure("cache", "--smoke", "--out", folder).stderr
    refused = measure("all", "--quick", "--out", folder)
    assert (refused.returncode, "another size" in refused.stderr) == (2, True)
    record = json.loads((folder / "cache/provenance.json").read_text())
    record["settings"] |= dict.fromkeys(("loss", "host", "testbed", "peer_programs"), "other")
    (folder / "cache/provenance.json").write_text(json.dumps(record))
    refused = measure("cache", "--smoke", "--out", folder)
    assert "another loss, host, testbed, peer_programs" in refused.stderr
    assert (folder / "cache/hits.csv").read_text() == before
    (folder / "ramp").mkdir()
    (folder / "ramp/notes.txt").touch()
    assert "files that are not results" in measure("ramp", "--out", folder).stderr


def test_an_interrupted_run_keeps_its_rows(results, tmp_path):
    table = tmp_path / "latency/lookups.csv"
    with subprocess.Popen([*MEASURE, "latency", "--out", tmp_path]) as run:
        while run.poll() is None and not (table.exists() and table.stat().st_size):
            time.sleep(0.02)
        run.terminate()
    assert run.returncode == 128 + signal.SIGINT
    assert main(["report", str(tmp_path)]) == 0
    assert "latency experiment did not finish" in (tmp_path / "index.html").read_text()


def test_a_missing_peer_is_named_with_its_package(tmp_path):
    # /usr/sbin is always searched, but dnsperf is not there.
    tools = tmp_path / "bin"
    tools.mkdir()
    for name in ("ip", "nft", "pdotd"):
        (tools / name).symlink_to(find_program(name))
    done = measure("ramp", "--smoke", "--out", tmp_path, PATH=str(tools))
    assert (done.returncode, "apt install dnsperf" in done.stderr) == (0, True)
    assert main(["report", str(tmp_path)]) == 0
    assert "apt install dnsperf" in (tmp_path / "index.html").read_text()
