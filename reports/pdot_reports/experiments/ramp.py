"""Authorities under dnsperf, and resolvers under resperf."""

import math

import pandas as pd

from pdot_reports.experiments.claims import Claim
from pdot_reports.experiments.estimates import SATURATED, medians
from pdot_reports.experiments.intervals import Interval, every, ratio
from pdot_reports.experiments.section import (
    PDOT,
    Section,
    bars,
    curves,
    logarithmic,
    palette,
    panels,
)

_MODERATE = 1500
_MEASURES = {
    "kept_up_percent": "Successful, % of plan",
    "lost_percent": "Lost, %",
    "latency_ms": "Mean latency, ms",
}
_PLANNED = 5 / 6
"""Of resperf's greatest rate, on average: it rises for the first third of a run."""
_OVERLOADED = 1
"""Percent of queries that it loses."""
_BOUND = "A rate is only a lower bound unless the server filled its core or lost queries."

CLAIMS = {
    "authority": Claim(
        "IRONSIDES",
        "An authority in a safe language answers more than twice as many queries as BIND.",
        f"PDoT's greatest rate is at least twice BIND's. {_BOUND}",
        "PDoT's authority, in Rust without unsafe code, stands in for IRONSIDES; it has no proofs.",
    ),
    "moderate": Claim(
        "IRONSIDES",
        "Up to 1,500 queries a second, resolvers cannot be told apart.",
        "The worst resolver has at least 0.95 of the best one's successful queries.",
        "These resolvers recurse, validate and speak TLS; the paper's forwarded over UDP.",
    ),
    "bind": Claim(
        "IRONSIDES",
        "At the highest load BIND answers the most.",
        "There, it has at least as many successful queries as each other resolver.",
        "The peers are others than the paper's, each has one core, and the load goes far beyond "
        "its 4,000 queries a second.",
    ),
    "safety": Claim(
        "IRONSIDES",
        "Safety does not require giving up performance.",
        f"PDoT's greatest rate of successful queries is at least 0.9 of each peer's. {_BOUND}",
        "PDoT is in a safe language, but has few proofs.",
    ),
}


def _rates(runs: pd.DataFrame) -> pd.DataFrame:
    """A server has one core, so more CPU time than the run's length is a backlog worked off late.

    Older results have no CPU time.
    """
    busy = runs.get("cpu_seconds", 0 * runs["seconds"])
    lost = 100 * (1 - runs["successful"] / runs["sent"])
    return runs.assign(
        sent_rate=runs["sent"] / runs["seconds"],
        successful_rate=runs["successful"] / runs["seconds"].clip(lower=busy),
        lost_percent=lost,
        is_bound=(busy < SATURATED * runs["seconds"]) & (lost < _OVERLOADED),
    )


def _summary(runs: pd.DataFrame, *more: str) -> pd.DataFrame:
    by = ["rate", "server"]
    bounds = runs.groupby(by, as_index=False, dropna=False)["is_bound"].any()
    summary = medians(
        runs, by, "sent_rate", "successful_rate", "lost_percent", "latency_ms", *more
    ).merge(bounds)
    return summary.assign(limit=summary["is_bound"].map({True: "not reached", False: "reached"}))


def _greatest(table: pd.DataFrame, *by: str) -> pd.DataFrame:
    return table.sort_values("successful_rate", ascending=False).drop_duplicates(["server", *by])


def _by_round(runs: pd.DataFrame) -> pd.DataFrame:
    return _greatest(runs, "round").pivot(index="round", columns="server", values="successful_rate")


def _times(runs: pd.DataFrame, peer: str) -> Interval:
    """PDoT's greatest rate over a peer's."""
    is_bound = runs.groupby(["server", "round"])["is_bound"].all().groupby("server").any()
    times = ratio(_by_round(runs), PDOT, peer)
    return times.bounded(may_be_less=is_bound[peer], may_be_more=is_bound[PDOT])


def _authorities(section: Section, runs: pd.DataFrame) -> None:
    summary = _summary(runs := _rates(runs))
    greatest = _greatest(summary)
    figure, (axes,) = panels(["Authorities: the most successful queries a second"], height=1.9)
    colours = palette(greatest["server"])
    bars(axes, greatest, "server", "successful_rate", [colours[x] for x in greatest["server"]])
    axes.set(xlim=(0, 1.1 * axes.get_xlim()[1]))
    section.figure("authorities", figure, summary)
    section.headline("Most successful a second", greatest, "successful_rate", "{server} authority")
    if {PDOT, "BIND"} <= set(runs["server"]):
        _judge_limits(section, "authority", {"BIND": _times(runs, "BIND")}, 2)


def _resolvers(section: Section, runs: pd.DataFrame) -> None:
    runs = _rates(runs)
    runs["kept_up_percent"] = 100 * runs["successful_rate"] / (_PLANNED * runs["rate"])
    summary = _summary(runs, "kept_up_percent")
    figure, all_axes = panels(list(_MEASURES.values()), sharex=True)
    for axes, column in zip(all_axes, _MEASURES, strict=True):
        curves(axes, summary, "rate", column)
        logarithmic(axes, "xy" if column == "latency_ms" else "x")
        axes.set(xlabel="resperf's greatest rate")
    all_axes[0].set(ylim=(0, 105))
    all_axes[0].set_xticks([10**3, 10**4, 10**5], ["1k", "10k", "100k"])
    section.figure("resolvers", figure, summary)
    section.table("greatest", greatest := _greatest(summary))
    section.headline("Most successful a second", greatest, "successful_rate", "{server}")

    servers = sorted(set(runs["server"]))
    if PDOT not in servers or len(servers) < 2:
        return
    _judge_limits(section, "safety", {x: _times(runs, x) for x in servers if x != PDOT}, 0.9)
    if not (moderate := _by_round(runs[runs["rate"] <= _MODERATE])).empty:
        share = Interval.of(moderate.min(axis=1) / moderate.max(axis=1))
        section.judge("moderate", f"The worst has {share:.3f} of the best", share.within(0.95))
    if "BIND" in (highest := _by_round(runs[runs["rate"] == runs["rate"].max()])):
        shares = {str(x): ratio(highest, "BIND", str(x)) for x in highest if x != "BIND"}
        section.judge("bind", _listed(shares), every(it.within(1) for it in shares.values()))


def _judge_limits(section: Section, claim: str, times: dict[str, Interval], least: float) -> None:
    outcome = every(it.within(least) for it in times.values())
    is_bound = outcome is None and any(it.low == 0 or it.high == math.inf for it in times.values())
    section.judge(claim, _listed(times), outcome, "a limit was not reached" * is_bound)


def _listed(ratios: dict[str, Interval]) -> str:
    return "; ".join(f"{it:.2f} times {name}'s" for name, it in ratios.items())


PARTS = {"authorities": _authorities, "resolvers": _resolvers}
