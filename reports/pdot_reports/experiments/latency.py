"""Cold and warm lookups of the top ten domains."""

import numpy as np
import pandas as pd
import seaborn as sns

from pdot_reports.experiments.claims import Claim
from pdot_reports.experiments.estimates import medians
from pdot_reports.experiments.intervals import every, ratio
from pdot_reports.experiments.section import PDOT, Section, palette, panels
from pdot_reports.look import COLOURS

_PAPER_OVERHEAD = {"cold": 0.22, "warm": 0.09}
_PHASES = {"handshake_ms": "Handshake", "verification_ms": "Verification", "lookup_ms": "Lookup"}
_CONDITION = ["delay_ms", "connection"]
_RULE = "At each delay, PDoT's median latency is at most {:.2f} times Unbound's."

CLAIMS = {
    "cold": Claim(
        "PDoT",
        "A cold connection costs no more than 22% over Unbound.",
        _RULE.format(1 + _PAPER_OVERHEAD["cold"]),
        "The paper's lookups crossed the Internet, which dwarfs a handshake, and its enclave was "
        "real. Here the evidence is verified afresh on each connection.",
        needs_enclave=True,
    ),
    "warm": Claim(
        "PDoT",
        "A warm connection costs no more than 9% over Unbound.",
        _RULE.format(1 + _PAPER_OVERHEAD["warm"]),
        "PDoT keeps its connections to name servers open, where Unbound opens a socket for each "
        "query. It also fetches keys beside the question, a round trip sooner than Unbound does "
        "by default.",
        needs_enclave=True,
    ),
}


def _totals(lookups: pd.DataFrame, by: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each lookup with its total time, and the medians of each group."""
    failed = lookups["outcome"] != "right"
    total = lookups[list(_PHASES)].sum(axis=1).mask(failed, np.inf)
    lookups = lookups.assign(total_ms=total, failed=failed)
    summary = medians(lookups, by, "total_ms", *_PHASES)
    return lookups, summary.merge(lookups.groupby(by, as_index=False)["failed"].sum())


def _lookups(section: Section, lookups: pd.DataFrame) -> None:
    lookups, summary = _totals(lookups, [*_CONDITION, "server"])
    _boxes(section, lookups[lookups["delay_ms"] == 0])
    _split(section, summary)
    section.headline("Latency, ms", summary, "total_ms", "{server}, {connection}, {delay_ms:g} ms")
    if "Unbound" in set(lookups["server"]):
        _compare(section, lookups)


def _boxes(section: Section, lookups: pd.DataFrame) -> None:
    figure, all_axes = panels(["Cold connection", "Warm connection"], height=4.2, sharey=True)
    colours = palette(lookups["server"])
    for axes, connection in zip(all_axes, _PAPER_OVERHEAD, strict=True):
        rows = lookups[(lookups["connection"] == connection) & ~lookups["failed"]]
        sns.boxplot(
            rows,
            x="total_ms",
            y="domain",
            order=sorted(set(lookups["domain"])),
            hue="server",
            hue_order=list(colours),
            palette=colours,
            saturation=1,
            showfliers=False,
            linewidth=0.7,
            ax=axes,
        )
        axes.set(xlabel="Latency, ms", ylabel="", xlim=(0, None))
    by = ["connection", "domain", "server"]
    section.figure("boxes", figure, medians(lookups, by, "total_ms"))


def _split(section: Section, summary: pd.DataFrame) -> None:
    cold = summary[summary["connection"] == "cold"]
    delays = {delay: cold[cold["delay_ms"] == delay] for delay in cold["delay_ms"].unique()}
    titles = [f"Cold, with {delay:g} ms of delay" for delay in delays]
    figure, all_axes = panels(titles, height=1.9, sharey=True)
    for axes, rows in zip(all_axes, delays.values(), strict=True):
        left = np.zeros(len(rows))
        for (phase, name), colour in zip(_PHASES.items(), COLOURS[2:], strict=False):
            widths = rows[phase].replace(np.inf, 0).to_numpy()
            axes.barh(rows["server"], widths, left=left, color=colour, label=name)
            left += widths
        axes.grid(visible=False, axis="y")
        axes.set(xlabel="Median, ms")
    all_axes[0].invert_yaxis()
    section.figure("split", figure, summary)


def _compare(section: Section, lookups: pd.DataFrame) -> None:
    """Round by round, since the two servers of one round met the same machine."""
    rounds = (
        lookups.groupby([*_CONDITION, "round", "server"])["total_ms"].median().unstack().dropna()
    )
    if PDOT not in rounds or rounds.empty:
        return
    pairs = pd.DataFrame(
        {
            "difference_ms": rounds[PDOT] - rounds["Unbound"],
            "overhead_percent": 100 * (rounds[PDOT] / rounds["Unbound"] - 1),
        }
    )
    overhead = medians(pairs.reset_index(), _CONDITION, "difference_ms", "overhead_percent")
    section.table("overhead", overhead)
    for connection, paid in _PAPER_OVERHEAD.items():
        own = rounds.reset_index().query(f"connection == {connection!r}")
        times = {
            x: ratio(own[own["delay_ms"] == x], PDOT, "Unbound") for x in own["delay_ms"].unique()
        }
        ours = "; ".join(f"{it:.2f} times at {delay:g} ms delay" for delay, it in times.items())
        section.judge(connection, ours, every(it.within(most=1 + paid) for it in times.values()))


def _first(section: Section, lookups: pd.DataFrame) -> None:
    failed = lookups["outcome"] != "right"
    lookups = lookups.assign(lookup_ms=lookups["lookup_ms"].mask(failed, np.inf))
    by = ["delay_ms", "server"]
    rounds = lookups.groupby([*by, "round"], as_index=False)[["lookup_ms"]].median()
    theirs = rounds[rounds["server"] == "Unbound"].set_index("round")["lookup_ms"]
    rounds["times"] = rounds["lookup_ms"] / rounds["round"].map(theirs)
    section.table("first", summary := medians(rounds, by, "lookup_ms", "times"))
    section.headline("First contact, ms", summary, "lookup_ms", "{server}, {delay_ms:g} ms")


def _lab(section: Section, lookups: pd.DataFrame) -> None:
    _, summary = _totals(lookups, ["connection", "names", "server"])
    section.table("lab", summary)
    section.headline("Lab's latency, ms", summary, "total_ms", "{server}, {connection}, {names}")


PARTS = {
    "lab": _lab,
    "lookups": _lookups,
    "first": _first,
    "upstream": lambda section, table: section.table("upstream", table),
}
