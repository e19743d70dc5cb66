"""One experiment's share of the page."""

import itertools
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from pdot_reports.experiments.claims import Claim, Finding, verdict
from pdot_reports.experiments.intervals import Outcome
from pdot_reports.experiments.run import Run
from pdot_reports.look import COLOURS, INK, new_panels
from pdot_reports.page import Page

PDOT = "PDoT"
ESTIMATE = ["experiment", "figure", "case", "samples", "value", "value_low", "value_high"]
# A server has one colour throughout.
_COLOURS = {
    PDOT: COLOURS[0],
    "PDoT, shared": COLOURS[0],
    "PDoT, private": "#56b4e9",
    "PDoT, balanced": "#56b4e9",
    "Unbound": COLOURS[1],
    "NSD": COLOURS[1],
    "Knot Resolver": COLOURS[2],
    "Knot DNS": COLOURS[2],
    "BIND": COLOURS[3],
    "PowerDNS": COLOURS[4],
    "dnsdist": "#666666",
}
MARKS = (("o", "-"), ("s", "--"), ("^", "-."), ("D", ":"), ("v", "--"))
_DODGE = 0.025
"""Of the width of the axis."""


class Section:
    """Puts the platform on whatever it adds."""

    def __init__(self, page: Page, run: Run, claims: Mapping[str, Claim]) -> None:
        self._page, self.run, self._claims = page, run, claims
        self.findings: dict[Claim, Finding] = {}
        self.estimates: list[tuple[object, ...]] = []

    def table(self, name: str, table: pd.DataFrame) -> None:
        self._page.add_table(f"{self.run.name}_{name}", table.assign(platform=self.run.platform))

    def figure(self, name: str, figure: Figure, table: pd.DataFrame) -> None:
        """One legend goes below all the panels."""
        entries: dict[str, Artist] = {}
        for axes in figure.axes:
            handles, labels = axes.get_legend_handles_labels()
            entries |= dict(zip(labels, handles, strict=True))
            if legend := axes.get_legend():
                legend.remove()
        if entries:
            columns = len(entries) if len(entries) <= 5 else 3
            figure.legend(
                entries.values(),
                list(entries),
                loc="outside lower center",
                ncols=columns,
                frameon=False,
            )
        figure.suptitle(self.run.label, x=0.995, ha="right", fontsize="small", color=INK)
        self._page.add_figure(f"{self.run.name}_{name}", figure)
        self.table(name, table)

    def headline(self, figure: str, table: pd.DataFrame, column: str, case: str) -> None:
        """Offer a column of `estimates.medians` for comparing runs. `case` formats a row's name."""
        for row in table.to_dict("records"):
            name = case.format_map({str(key): value for key, value in row.items()})
            values = (row[key] for key in ("samples", column, f"{column}_low", f"{column}_high"))
            self.estimates.append((self.run.name, figure, name, *values))

    def judge(self, claim: str, ours: str, outcome: Outcome, doubt: str = "") -> None:
        """`outcome` is what the claim's rule says. With a `doubt`, it is inconclusive anyway."""
        if claim not in self._claims:
            # Not a KeyError, which would be blamed on the table.
            raise LookupError(f"{self.run.name} has no claim {claim!r} in its CLAIMS")
        judged = verdict(self._claims[claim], self.run, outcome, doubt)
        self.findings[self._claims[claim]] = Finding(ours, *judged, self.run.platform)


def palette(names: Iterable[str]) -> dict[str, str]:
    """The names' colours, PDoT first."""
    present = set(names)
    known = {name: colour for name, colour in _COLOURS.items() if name in present}
    return known | dict(zip(sorted(present - set(known)), itertools.cycle(COLOURS)))


def panels(
    titles: Sequence[str], height: float = 3.2, **sharing: bool
) -> tuple[Figure, list[Axes]]:
    """Side by side."""
    figure, all_axes = new_panels(1, len(titles), height, **sharing)
    for axes, title in zip(all_axes, titles, strict=True):
        axes.set_title(title, loc="left")
    return figure, all_axes


def curves(axes: Axes, table: pd.DataFrame, x: str, y: str, hue: str = "server") -> None:
    """Medians from `estimates.medians`, with their intervals, for a logarithmic x axis.

    Each curve is moved a little sideways and has its own marks, so that none hides another.
    """
    table = table.replace(np.inf, np.nan).sort_values(x)
    colours, step = palette(table[hue]), (table[x].max() / table[x].min()) ** _DODGE
    for place, (name, colour) in enumerate(colours.items()):
        rows = table[table[hue] == name]
        xs = rows[x] * step ** (place - (len(colours) - 1) / 2)
        marker, dashes = MARKS[place % len(MARKS)]
        axes.plot(xs, rows[y], marker=marker, ms=3.5, ls=dashes, color=colour, label=name)
        axes.fill_between(xs, rows[f"{y}_low"], rows[f"{y}_high"], color=colour, alpha=0.15, lw=0)


def bars(axes: Axes, table: pd.DataFrame, label: str, value: str, colours: Sequence[str]) -> None:
    """Medians from `estimates.medians`, with their intervals and values. Some may be `is_bound`."""
    places, values = range(len(table)), table[value]
    low, high = (table[f"{value}_{end}"].fillna(values) for end in ("low", "high"))
    errors = [values - low, high - values]
    axes.barh(places, values, xerr=errors, color=colours, error_kw={"linewidth": 0.8})
    for place, number, end in zip(places, values, high, strict=True):
        text = f"{number:,.0f}" if number >= 100 else f"{number:.3g}"
        text = f"at least {text}" if "is_bound" in table and table["is_bound"].iloc[place] else text
        axes.annotate(text, (end, place), xytext=(4, 0), textcoords="offset points", va="center")
    axes.set_yticks(places, table[label])
    axes.set(ylim=(len(table) - 0.5, -0.5), xlim=(0, 1.2 * high.max()))
    axes.xaxis.set_major_formatter(FuncFormatter(_plain))
    axes.grid(visible=False, axis="y")
    sns.despine(ax=axes)


def logarithmic(axes: Axes, which: str) -> None:
    """`which` is "x", "y" or "xy". Ticks are plain numbers."""
    for letter in which:
        axes.set(**{f"{letter}scale": "log"})
        axis = axes.xaxis if letter == "x" else axes.yaxis
        low, high = axis.get_view_interval()
        if high < 200 * low:
            ticks = (step * 10.0**power for power in range(-3, 7) for step in (1, 2, 5))
            axis.set_ticks([tick for tick in ticks if low <= tick <= high])
        axis.set_major_formatter(FuncFormatter(_plain))
        axis.set_minor_formatter(NullFormatter())


def _plain(value: float, _position: object) -> str:
    return f"{value:,.10g}"
