"""Even loads, whether a resolver sustains them, and the climb to one that it does not."""

import math
import statistics
from collections.abc import Callable, Iterable, Sequence

from pdot_measurement.experiments.plan import Effort
from pdot_measurement.experiments.summary import SUMMARY, latencies_ms, mean_ms, summarise
from pdot_measurement.load.arrivals import even_times, in_turn
from pdot_measurement.load.crowd import Arrival, Lookup
from pdot_measurement.load.question import Question

HELD = ("clients", "rate", "seconds", "cpu_seconds", *SUMMARY, "sustainable")
"""The columns that `describe_load` fills."""
PATIENCE = 1.5
"""Seconds to wait for the last answers. A load whose answers take longer is not sustained."""

_LONGEST_MEAN = 1
_GREATEST_GROWTH = 0.05
"""Seconds of latency gained in a second. A queue grows so when 5% more arrives than is served."""
_HIGHEST_RATE = 100_000


def even_load(
    questions: Iterable[Question], clients: int, rate: float, seconds: float
) -> list[Arrival]:
    """At least two queries, so that latency can be seen to grow."""
    return in_turn(even_times(rate, max(seconds, 2 / rate)), clients, questions)


def is_sustainable(lookups: Sequence[Lookup]) -> bool:
    """The PDoT paper's rule: the average latency is constant over time, and under a second.

    A load shows nothing constant unless it is held for several times its latency.
    """
    ordered = sorted(lookups)
    held = ordered[-1].start - ordered[0].start
    if mean_ms(lookups) / 1000 >= min(_LONGEST_MEAN, held / 3):
        return False
    third = max(len(ordered) // 3, 1)
    first, last = ordered[:third], ordered[-third:]
    gained = statistics.median(latencies_ms(last)) - statistics.median(latencies_ms(first))
    return gained / 1000 <= _GREATEST_GROWTH * (last[0].start - first[0].start)


def describe_load(
    lookups: Sequence[Lookup], clients: int, rate: int, seconds: float, cpu_seconds: float
) -> dict[str, float]:
    """Columns for a table."""
    load = {"clients": clients, "rate": rate, "seconds": seconds, "cpu_seconds": cpu_seconds}
    return load | summarise(lookups) | {"sustainable": is_sustainable(lookups)}


def climb(effort: Effort, hold: Callable[[int, float], bool], lowest: float = math.inf) -> bool:
    """Has rising rates held for some seconds each, and says whether any was sustainable.

    One failure may be the machine's, so it takes two in a row to stop.
    """
    rate, factor = effort.pick((200.0, 16.0), (500.0, 2.0), (2000.0, 2**0.5))
    rate, seconds, held = min(rate, lowest), effort.seconds(0.1, 0.5, 3), list[bool]()
    while held[-2:] != [False, False] and rate <= _HIGHEST_RATE:
        held.append(hold(round(rate), seconds))
        rate *= factor
    return any(held)
