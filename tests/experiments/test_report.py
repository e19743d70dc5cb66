"""The report, on the tables of the example that is in the repository."""

import importlib
import json
import re
import shutil

import pandas as pd
import pytest

from pdot.cli import main
from pdot_measurement.experiments import ALL, EXPERIMENTS
from pdot_measurement.experiments.on_lab.controller import FROM_CLIENTS
from pdot_measurement.experiments.results import Results
from pdot_reports.experiments import latency
from pdot_reports.experiments.run import read_run


@pytest.fixture(scope="module")
def results(pytestconfig):
    return pytestconfig.rootpath / "reports/experiments"


def edit_provenance(folder, change):
    record = json.loads((folder / "provenance.json").read_text())
    change(record)
    (folder / "provenance.json").write_text(json.dumps(record))


def test_the_example_is_what_its_tables_give(results, tmp_path):
    assert main(["report", str(results), "--out", str(tmp_path)]) == 0
    tables = {path.name for path in tmp_path.glob("*.csv")}
    assert tables == {path.name for path in results.glob("*.csv")}
    for name in tables:
        made, kept = (pd.read_csv(folder / name) for folder in (tmp_path, results))
        pd.testing.assert_frame_equal(made, kept, obj=name)
    assert "not measured" not in set(pd.read_csv(tmp_path / "experiments-claims.csv").verdict)


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_an_experiment_its_section_and_the_example_agree_on_the_tables(results, name):
    written = importlib.import_module(f"pdot_measurement.experiments.{name}").TABLES
    written = written | ({"lab": FROM_CLIENTS[name][1]} if name in FROM_CLIENTS else {})
    assert set(importlib.import_module(f"pdot_reports.experiments.{name}").PARTS) <= set(written)
    for path in (results / name).glob("*.csv"):
        assert list(pd.read_csv(path, nrows=0)) == ["platform", *written[path.stem]]


def test_results_of_format_1_open(pytestconfig, tmp_path):
    """The first round of each experiment, as the first release wrote it."""
    stored = pytestconfig.rootpath / "tests/experiments/format_1"
    assert main(["report", str(stored), "--out", str(tmp_path)]) == 0
    assert set(pd.read_csv(tmp_path / "experiments-provenance.csv").experiment) == set(ALL)
    claims = pd.read_csv(tmp_path / "experiments-claims.csv").set_index("claim")
    assert "not measured" not in set(claims.verdict)
    assert "equal work" in claims.reason["PDoT sustains at least Unbound's rate."]


def test_a_misspelt_claim_is_an_error(copied, monkeypatch):
    monkeypatch.setattr(latency, "_PAPER_OVERHEAD", {"cold": 0.22, "wram": 0.09})
    monkeypatch.setattr(latency, "_boxes", lambda *_: None)
    with pytest.raises(LookupError, match="latency has no claim 'wram'"):
        main(["report", str(copied("latency"))])


def test_a_row_is_written_only_with_its_tables_columns(tmp_path):
    results = Results(tmp_path / "run", {"platform": "simulated"}, {"hits": ("round", "failed")})
    for wrong in ({"round": 1}, {"round": 1, "faild": 0}, {"round": 1, "failed": 0, "more": 2}):
        with pytest.raises(TypeError, match="a row of hits lacks or should not have"):
            results.add("hits", **wrong)
    with pytest.raises(TypeError, match="no table 'hit'"):
        results.add("hit", round=1, failed=0)
    results.add("hits", failed=0, round=1)
    assert (tmp_path / "run/hits.csv").read_text() == "platform,round,failed\nsimulated,1,0\n"


@pytest.mark.parametrize("row", ["simulated,10,Unbound", "simulated,10,Unbound,0,0"])
def test_a_row_is_read_only_with_its_tables_columns(copied, row):
    folder = copied("cache") / "cache"
    (folder / "fills.csv").write_text(f"platform,entries,server,failed\n{row}\n")
    with pytest.raises(ValueError, match=r"fills\.csv.*row 2 has . cells for 4 columns"):
        read_run(folder)


def test_results_that_cannot_be_read_are_named(copied, capsys):
    folder = copied()
    assert main(["report", str(folder)]) == 2
    assert "holds no results" in capsys.readouterr().err
    copied("cache")
    (folder / "cache/hits.csv").write_text("a,b\n1,2\n")
    assert main(["report", str(folder)]) == 2
    assert "hits.csv: not as it was written" in capsys.readouterr().err
    edit_provenance(folder / "cache", lambda record: record.update(format=2))
    assert main(["report", str(folder)]) == 2
    assert "its format is 2" in capsys.readouterr().err


def test_a_table_that_a_spreadsheet_saved_reads_the_same_or_is_named(copied):
    folder = copied("cache") / "cache"
    table = read_run(folder).tables["sharing"]
    table.to_csv(folder / "sharing.csv", sep=";", index=False)
    assert read_run(folder).tables["sharing"].equals(table)
    table = table.astype({"hit_rate": object})
    table.loc[0, "hit_rate"] = "#DIV/0!"
    pd.concat([table, table[1:], table[1:]]).to_csv(folder / "sharing.csv", index=False)
    with pytest.raises(ValueError, match=r"sharing\.csv.*hit_rate should be a number, not '#DIV"):
        read_run(folder)


def test_runs_are_compared_and_a_contradiction_is_no(results, tmp_path, capsys):
    """In the second run ChaCha20 costs half as much, on another platform."""
    folders = [tmp_path / "before", tmp_path / "<after>"]
    for folder in folders:
        shutil.copytree(results / "ciphers", folder / "ciphers")
        (folder / "ciphers/load.csv").unlink()
    suites = pd.read_csv(path := folders[1] / "ciphers/suites.csv")
    suites.loc[suites.suite == "chacha20", "cpu_us"] /= 2
    suites.to_csv(path, index=False)
    edit_provenance(path.parent, lambda record: record["settings"].update(platform="sgx-sim"))

    assert main(["report", *map(str, folders), "--out", str(folders[0])]) == 2
    assert main(["report", *map(str, folders)]) == 1
    assert "fastest of the three.\n  did not hold, then held" in capsys.readouterr().out
    out = folders[0] / "comparison"
    assert pd.read_csv(out / "runs-conditions.csv").to_numpy().tolist() == [
        ["ciphers", "platform", "simulated", "sgx-sim"]
    ]
    figures = pd.read_csv(out / "runs-figures.csv")
    is_changed = figures.case.str.startswith("chacha20")
    assert list(figures.ratio) == pytest.approx(list(1 - is_changed / 2))
    assert list(figures.intervals == "apart") == list(is_changed)
    page = (out / "index.html").read_text()
    assert "&lt;after&gt;" in page
    assert all((out / link).exists() for link in re.findall(r'href="([^"]+)"', page))
    assert main(["report", str(folders[0]), str(folders[0])]) == 0
