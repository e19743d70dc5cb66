"""PDoT, section 6.3.3: hits as the cache fills; and what a cache for each client costs."""

import contextlib
import itertools
import random

from pdot_measurement.experiments.bench import Bench
from pdot_measurement.experiments.subject import growth
from pdot_measurement.experiments.summary import SUMMARY, summarise
from pdot_measurement.experiments.world import World
from pdot_measurement.load.arrivals import in_turn, poisson_times, popular
from pdot_measurement.load.crowd import Crowd, Member, failures
from pdot_measurement.peers.resolvers import RESOLVERS
from pdot_measurement.testnet import Signing

TABLES = {
    "fills": ("entries", "server", "failed"),
    "hits": ("entries", "round", "server", "names", *SUMMARY),
    "sharing": ("round", "cache", "clients", "hit_rate", "upstream_per_query", *SUMMARY),
}

_MODES = ("private", "shared")
_SAMPLE = 100
_RATE = 500
_HOSTS = 5
_SIGNED_ONE_IN = 10


def run(bench: Bench) -> None:
    _fill(bench)
    _share(bench)


def _fill(bench: Bench) -> None:
    """Each size has servers of its own, so that one round compares all sizes.

    A server is asked on one connection, since a private cache belongs to one.
    """
    world, effort = World(), bench.effort
    top_ten = [site.question() for site in world.add_top_ten()]
    bulk = [world.add(f"bulk{number}.com") for number in range(100)]
    sizes = (10, 100, 1_000, 10_000, 100_000)[: effort.pick(2, 4, 5)]
    rest = range(len(top_ten), sizes[-1])
    entries = top_ten + [bulk[n % len(bulk)].question(f"h{n}") for n in rest]
    peers = bench.installed(RESOLVERS, "Unbound")
    filled: list[tuple[int, str, Crowd, Member]] = []
    with bench.serve(world), contextlib.ExitStack() as stack:
        for size in sizes:
            bench.say(f"filling to {size:,} entries")
            starts = [bench.pdot(f"PDoT, {mode}", cache=mode) for mode in _MODES]
            starts += [bench.resolver(name) for name in peers]
            for subject in map(stack.enter_context, starts):
                crowd = stack.enter_context(Crowd(subject))
                member = crowd.join()
                failed = failures(crowd.saturate([member], entries[:size], window=50))
                bench.results.add("fills", entries=size, server=subject.name, failed=failed)
                filled.append((size, subject.name, crowd, member))
        for number, (size, name, crowd, member) in bench.rounds(effort.pick(1, 3, 10), filled):
            # The ten would stay even in a cache that had room for little else.
            samples = {
                "top ten": top_ten * (_SAMPLE // len(top_ten)),
                "any entry": [entries[bench.random.randrange(size)] for _ in range(_SAMPLE)],
            }
            for kind, sample in samples.items():
                lookups = [crowd.ask(member, question) for question in sample]
                row = {"entries": size, "round": number, "server": name, "names": kind}
                bench.results.add("hits", **row, **summarise(lookups))


def _share(bench: Bench) -> None:
    """The same queries, from an empty cache, spread over more and more clients."""
    world, effort = World(), bench.effort
    sites = [
        world.add(f"site{n}.com", Signing() if n % _SIGNED_ONE_IN == 1 else None, _HOSTS)
        for n in range(effort.pick(5, 100, 100))
    ]
    ranked = [question for site in sites for question in site.hosts(_HOSTS)]
    runs = list(itertools.product(_MODES, effort.pick((10,), (1, 10, 100), (1, 10, 100))))
    with bench.serve(world, bench.network):
        for number, (mode, clients) in bench.rounds(effort.pick(1, 1, 3), runs):
            rng = random.Random(number)
            times = list(poisson_times(_RATE, effort.seconds(0.3, 1.5, 1.5), rng))
            arrivals = in_turn(times, clients, popular(ranked, rng))
            start = bench.pdot(f"PDoT, {mode}, counting", cache=mode, diagnostics=True)
            with start as subject, Crowd(subject) as crowd:
                members = crowd.gather(clients, world.greeting)
                before = subject.counters()
                lookups = crowd.offer(arrivals, members)
                counts = growth(before, subject.counters())
            bench.results.add(
                "sharing",
                round=number,
                cache=mode,
                clients=clients,
                hit_rate=counts["cache_hits"] / len(lookups),
                upstream_per_query=counts["upstream_queries"] / len(lookups),
                **summarise(lookups),
            )
