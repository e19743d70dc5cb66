"""IRONSIDES: authorities under dnsperf, and resolvers under resperf at rising rates."""

import itertools
import random
from pathlib import Path

from pdot_measurement.experiments.bench import PDOT, Bench
from pdot_measurement.experiments.world import World
from pdot_measurement.load import perf
from pdot_measurement.load.arrivals import popular
from pdot_measurement.peers.authorities import AUTHORITIES
from pdot_measurement.peers.resolvers import RESOLVERS
from pdot_measurement.testnet import write_files

_COLUMNS = ("round", "server", "rate", *perf.Run._fields, "cpu_seconds")
TABLES = {"authorities": _COLUMNS, "resolvers": _COLUMNS}

_ZONE = "campus.com."
_HOSTS = 1000


def run(bench: Bench) -> None:
    if bench.has("dnsperf and resperf", "dnsperf", "resperf"):
        _authorities(bench)
        _resolvers(bench)


def _authorities(bench: Bench) -> None:
    world, effort = World(), bench.effort
    site = world.add(_ZONE)
    for number in range(_HOSTS):
        site.zone.add(f"h{number}", "A", site.address)
    seconds = effort.seconds(0.1, 0.5, 1.5)
    with bench.serve(world):
        files = write_files(world.hierarchy, bench.testnet.folder / "alone", file_per_zone=True)
        zone_file = next(x.zone_files[_ZONE] for x in files.levels if _ZONE in x.zone_files)
        questions = _write_questions(bench, [host.name for host in site.hosts(_HOSTS)])
        for number, name in bench.rounds(effort.pick(1, 1, 6), bench.installed(AUTHORITIES)):
            with bench.authority(name, _ZONE, zone_file) as subject:
                # With no rate, dnsperf finds the greatest.
                for rate in (4000, None):
                    before = subject.cpu_seconds()
                    result = perf.dnsperf(subject, questions, seconds, rate)
                    row = {"round": number, "server": name, "rate": rate, **result._asdict()}
                    busy = subject.cpu_seconds() - before
                    bench.results.add("authorities", **row, cpu_seconds=busy)


def _resolvers(bench: Bench) -> None:
    """The cache starts empty and fills as the rate rises, so a name is fetched only once."""
    world, effort = World(), bench.effort
    sites = [world.add(f"site{number}.com") for number in range(effort.pick(5, 200, 200))]
    ranked = [f"h{number}.{site.zone.name}" for number in range(25) for site in sites]
    rates = effort.pick((1000,), (1500, 4000, 48_000), (1500, 4000, 16_000, 48_000, 128_000))
    seconds = effort.seconds(0.3, 0.9, 1.5)
    names = [PDOT, *bench.installed(RESOLVERS)]
    with bench.serve(world):
        draws = itertools.islice(popular(ranked, random.Random(0)), effort.pick(1000, 10**5, 10**5))
        questions = _write_questions(bench, list(draws))
        for number, name in bench.rounds(effort.pick(1, 1, 6), names):
            with bench.pdot(cache="shared") if name == PDOT else bench.resolver(name) as subject:
                for rate in rates:
                    before = subject.cpu_seconds()
                    result = perf.resperf(subject, questions, seconds, rate)
                    row = {"round": number, "server": name, "rate": rate, **result._asdict()}
                    bench.results.add(
                        "resolvers", **row, cpu_seconds=subject.cpu_seconds() - before
                    )


def _write_questions(bench: Bench, names: list[str]) -> Path:
    path = bench.testnet.folder / "load.txt"
    path.write_text("".join(f"{name} A\n" for name in names))
    return path
