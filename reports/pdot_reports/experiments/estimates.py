"""Medians and ratios, and how sure they are."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

FEWEST_FOR_RANKS = 6
"""With fewer samples, `median_interval` is their range, whose confidence is under 95%."""
SATURATED = 0.95
"""A server that uses less of its core than this has not been shown to be the limit."""
_RESAMPLES = 2000


def medians(table: pd.DataFrame, by: Sequence[str], *columns: str) -> pd.DataFrame:
    """Each column's median in each group, and as `_low` and `_high` its `median_interval`."""
    rows = []
    for key, group in table.groupby(list(by), dropna=False):
        row = dict(zip(by, key, strict=True)) | {"samples": len(group)}
        for column in columns:
            values = group[column].to_numpy(dtype=float)
            low, high = median_interval(values)
            row |= {column: np.median(values), f"{column}_low": low, f"{column}_high": high}
        rows.append(row)
    return pd.DataFrame(rows)


def ratios(table: pd.DataFrame, by: Sequence[str], part: str, whole: str) -> pd.DataFrame:
    """As `part`, the ratio of two columns' sums in each group, with its interval over the rows."""
    rows = []
    for key, group in table.groupby(list(by), sort=False):
        pairs = group[[part, whole]].to_numpy(dtype=float)
        parts, wholes = np.random.default_rng(0).choice(pairs, (_RESAMPLES, len(pairs))).sum(1).T
        low, high = np.quantile(parts / wholes, [0.025, 0.975])
        ratio = pairs[:, 0].sum() / pairs[:, 1].sum()
        ends = {part: ratio, f"{part}_low": min(low, ratio), f"{part}_high": max(high, ratio)}
        rows.append(dict(zip(by, key, strict=True)) | {"samples": len(group)} | ends)
    return pd.DataFrame(rows)


def median_interval(values: np.ndarray) -> tuple[float, float]:
    """The two ranks that hold the median with 95% confidence, whatever the distribution."""
    if (count := len(values)) < 2:
        return np.nan, np.nan
    # How many values lie below the median is binomial. Each end may be wrong once in 40.
    tails = itertools.accumulate(math.comb(count, below) for below in range(count))
    beyond = max(sum(1 for _ in itertools.takewhile(lambda n: 40 * n <= 2**count, tails)) - 1, 0)
    ordered = np.sort(values)
    return float(ordered[beyond]), float(ordered[-1 - beyond])
