"""PDoT, section 6.3.2: the paper's grid of clients and rates, and onward until each breaks."""

import contextlib
import functools
import itertools
import time
from collections.abc import Iterable, Iterator, Sequence
from multiprocessing.pool import ThreadPool
from typing import NamedTuple

from pdot_measurement.experiments.bench import PDOT, Bench
from pdot_measurement.experiments.subject import Subject
from pdot_measurement.experiments.sustained import HELD, PATIENCE, climb, describe_load, even_load
from pdot_measurement.experiments.uncached import UPSTREAM_COLUMNS, Uncached
from pdot_measurement.experiments.world import Site, World
from pdot_measurement.load.crowd import Crowd
from pdot_measurement.load.question import Question

_LOAD = ("round", "server", *HELD, "upstream_per_query")
TABLES = {"grid": _LOAD, "climb": _LOAD, "upstream": UPSTREAM_COLUMNS}

_PAPER_SECONDS = 60
_MOST_CLIENTS = 25


class _Setting(NamedTuple):
    server: str
    clients: int
    rate: int


def run(bench: Bench) -> None:
    world = World()
    google = world.add_top_ten()[0]
    uncached = Uncached(bench, flushed=False)
    with bench.serve(world, bench.network):
        _grid(bench, uncached, google)
    # The delay's own process would break first.
    with bench.serve(world):
        uncached.count_upstream_queries([google.question(f"h{n}") for n in range(100)])
        for number, name in bench.rounds(bench.effort.pick(1, 1, 3), uncached.names):
            _climb(bench, number, name, google)


def _grid(bench: Bench, uncached: Uncached, site: Site) -> None:
    """The paper's loads leave a core nearly idle, so a round holds them side by side.

    Real enclaves would compete for the CPU's protected memory, so they take turns.
    """
    effort = bench.effort
    clients = effort.pick((5,), (1, 25), (1, 5, 10, 25))
    rates = effort.pick((100,), (5, 100), (5, 25, 50, 100))
    grid = [_Setting(*each) for each in itertools.product(uncached.names, clients, rates)]
    for group in [[setting] for setting in grid] if bench.platform.name == "sgx" else [grid]:
        _hold_together(bench, uncached, group, site)


def _hold_together(
    bench: Bench, uncached: Uncached, settings: Sequence[_Setting], site: Site
) -> None:
    """Each setting has a resolver of its own."""
    seconds, rounds = bench.effort.seconds(0.2, 1, _PAPER_SECONDS), bench.effort.pick(1, 1, 2)

    def hold(subject: Subject, setting: _Setting) -> dict[str, float]:
        # Loads that began together would send their queries together.
        time.sleep(bench.random.uniform(0, min(seconds, 1)))
        return _hold(subject, setting.clients, _new_names(site), setting.rate, seconds)

    # Unlike an executor, this pool does not wait for its threads after an interruption.
    with contextlib.ExitStack() as stack, ThreadPool(len(settings)) as threads:
        bench.say("starting the grid's resolvers")
        subjects = [stack.enter_context(uncached.start(it.server, counts=True)) for it in settings]
        for number in range(1, rounds + 1):
            bench.say(f"the grid, round {number} of {rounds}")
            rows = threads.starmap(hold, zip(subjects, settings, strict=True))
            for setting, row in zip(settings, rows, strict=True):
                bench.results.add("grid", round=number, server=setting.server, **row)


def _climb(bench: Bench, number: int, name: str, site: Site) -> None:
    """Under load, no setting keeps Unbound from sharing the way down from the root between
    lookups. So both keep it, and a new name costs either one upstream query."""
    questions = _new_names(site)

    def hold(subject: Subject, rate: int, seconds: float) -> bool:
        row = _hold(subject, _MOST_CLIENTS, questions, rate, seconds)
        bench.results.add("climb", round=number, server=name, **row)
        return bool(row["sustainable"])

    with (
        bench.pdot("PDoT, caching", cache="shared", diagnostics=True)
        if name == PDOT
        else bench.resolver(name, f"{name}, caching", counts=True)
    ) as subject:
        climb(bench.effort, functools.partial(hold, subject))


def _new_names(site: Site) -> Iterator[Question]:
    """The paper asks for one name, but today's Unbound would answer many with one lookup."""
    return (site.question(f"h{number}") for number in itertools.count())


def _hold(
    subject: Subject, clients: int, questions: Iterable[Question], rate: int, seconds: float
) -> dict[str, float]:
    arrivals = even_load(questions, clients, rate, seconds)
    with Crowd(subject) as crowd:
        members = crowd.gather(clients, arrivals[0].question)
        asked, before = subject.upstream_queries(), subject.cpu_seconds()
        lookups = crowd.offer(arrivals, members, PATIENCE)
        busy = subject.cpu_seconds() - before
    work = {"upstream_per_query": (subject.upstream_queries() - asked) / len(lookups)}
    return describe_load(lookups, clients, rate, seconds, busy) | work
