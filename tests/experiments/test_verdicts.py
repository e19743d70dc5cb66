"""A verdict follows from its rule and an interval. The example's tables are edited to show it."""

import json
import math

import numpy as np
import pandas as pd
import pytest

from pdot_measurement.experiments.results import Results
from pdot_reports.experiments import ecc, latency, ramp, throughput
from pdot_reports.experiments.intervals import Interval, agreed, every, some
from pdot_reports.experiments.run import read_run
from pdot_reports.experiments.section import Section


@pytest.fixture(scope="module")
def results(pytestconfig):
    return pytestconfig.rootpath / "reports/experiments"


class NoPage:
    def add_table(self, *_):
        pass

    add_figure = add_table


@pytest.fixture
def judged(copied, monkeypatch):
    """The verdicts on one table of an experiment, after a change to it and to the provenance."""
    monkeypatch.setattr(latency, "_boxes", lambda *_: None)

    def judge(module, table, change=lambda rows: rows, platform="simulated", **provenance):
        name = module.__name__.rpartition(".")[2]
        path = copied(name) / name / "provenance.json"
        record = json.loads(path.read_text()) | provenance
        record["settings"]["platform"] = platform
        path.write_text(json.dumps(record))
        section = Section(NoPage(), run := read_run(path.parent), module.CLAIMS)
        module.PARTS[table](section, change(run.tables[table]))
        found = section.findings
        return {key: found[it].verdict for key, it in module.CLAIMS.items() if it in found}

    return judge


@pytest.mark.parametrize("rounds", [2, 3, 5, 6, 9, 30])
def test_an_interval_holds_the_true_median_19_times_in_20(rounds):
    runs = np.random.default_rng(rounds).lognormal(math.log(7), 0.3, (1000, rounds))
    covered = sum(it.low <= 7 <= it.high for it in map(Interval.of, runs))
    assert 930 <= covered <= 985


def test_one_round_or_a_failed_one_decides_nothing():
    for rounds in ([], [5], [5, math.nan], [5, 5.1, math.inf], [0, 5]):
        assert Interval.of(rounds).within(1, 100) is None
    assert Interval.of([math.inf] * 3).within(most=100) is False


def test_what_is_unknown_stays_so_unless_the_rest_decides():
    assert [every(x) for x in ([True, True], [True, None], [None, False])] == [True, None, False]
    assert [some(x) for x in ([False, False], [False, None], [None, True])] == [False, None, True]
    assert [agreed(x) for x in ([1, 1], [0, 0], [1, 0], [1])] == [True, False, None, None]


def slower(*factors):
    """PDoT takes these times as long as Unbound, in turn from round to round."""

    def change(rows):
        factor = rows["round"].map(lambda number: factors[number % len(factors)])
        return rows.assign(lookup_ms=factor.where(rows.server == "PDoT", 1))

    return change


@pytest.mark.parametrize(
    ("factors", "circumstances", "verdict"),
    [
        ((1.02, 1.06), {}, "held"),
        ((1.12, 1.2), {}, "did not hold"),
        ((0.6, 1.52), {}, "inconclusive"),
        ((1.02, 1.06), {"others_percent": 30}, "inconclusive"),
        (
            (1.02, 1.06),
            {"others_percent": None, "load_average": {"before": 9, "after": 1}},
            "inconclusive",
        ),
        ((1.02, 1.06), {"platform": "sgx-sim"}, "not testable here"),
    ],
)
def test_an_overhead_of_at_most_9_percent(judged, factors, circumstances, verdict):
    found = judged(latency, "lookups", slower(*factors), **{"platform": "sgx"} | circumstances)
    assert found["warm"] == verdict


@pytest.mark.parametrize(("ed448", "verdict"), [(7, "held"), (55, "did not hold")])
def test_a_slowdown_must_be_of_the_papers_size(judged, ed448, verdict):
    times = {"P-256": 3, "P-384": 30, "Ed25519": 2, "Ed448": ed448}

    def change(rows):
        return rows.assign(microseconds=25 * rows.algorithm.map(lambda name: times.get(name, 1)))

    assert judged(ecc, "validations", change) == {"slower": verdict}


@pytest.mark.parametrize(
    ("checked", "is_steady"), [([8, 9, 9, 8], True), ([9, 7, 4, 2], False), ([2, 4, 7, 9], False)]
)
def test_a_cache_that_is_warming_up_is_noticed(checked, is_steady):
    counts = pd.DataFrame({"server": "PDoT", "run": "unseen", "S": 10, "Sv": checked})
    assert (ecc._drift(counts) == "") == is_steady


@pytest.mark.parametrize(
    ("ours", "binds", "verdict"),
    [(1, 1, "did not hold"), (0.5, 1, "inconclusive"), (1, 0.5, "did not hold")],
)
def test_a_rate_that_the_generator_may_bound_refutes_nothing(judged, ours, binds, verdict):
    """Where BIND has room to spare, PDoT can only be further from twice its rate."""

    def change(rows):
        return rows.assign(cpu_seconds=rows.seconds * np.where(rows.server == "PDoT", ours, binds))

    assert judged(ramp, "authorities", change) == {"authority": verdict}


@pytest.mark.parametrize(
    ("upstream", "unbounds_share", "verdict"),
    [(1, 1, "held"), (4, 1, "inconclusive"), (1, 0.5, "inconclusive")],
)
def test_rates_compare_only_for_equal_work_at_the_limit(judged, upstream, unbounds_share, verdict):
    def change(rows):
        is_ours = rows.server == "PDoT"
        return rows.assign(
            sustainable=rows.rate <= np.where(is_ours, 16_000, 4000),
            cpu_seconds=rows.seconds * np.where(is_ours, 1, unbounds_share),
            upstream_per_query=np.where(is_ours, 1, upstream),
        )

    assert judged(throughput, "climb", change) == {"breaking": verdict}


@pytest.mark.parametrize(("theirs", "is_busy"), [(0, False), (1e6, True)])
def test_a_run_records_what_others_took_of_the_machine(tmp_path, monkeypatch, theirs, is_busy):
    readings = iter([500, 500 + theirs])
    monkeypatch.setattr(f"{Results.__module__}._others_cpu_seconds", lambda: next(readings))
    Results(tmp_path / "run", {"platform": "simulated", "size": "full", "pdotd": ""}, {}).finish()
    assert read_run(tmp_path / "run").was_busy == is_busy
