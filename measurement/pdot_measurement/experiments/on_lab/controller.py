"""Has a lab's clients time and load its resolvers, and keeps the results."""

import contextlib
import functools
import hashlib
import random
import tomllib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pdot_measurement.experiments.bench import rounds
from pdot_measurement.experiments.identity import testbed_digest
from pdot_measurement.experiments.on_lab.agent import CONNECTIONS
from pdot_measurement.experiments.on_lab.site import (
    PDOTD,
    Agent,
    Lab,
    Service,
    services,
    start_agent,
)
from pdot_measurement.experiments.plan import Effort
from pdot_measurement.experiments.results import Results, is_finished, unfinished
from pdot_measurement.experiments.sustained import HELD, climb, describe_load
from pdot_measurement.load.cold import PHASES
from pdot_measurement.load.crowd import Lookup, Outcome

_Turn = TypeVar("_Turn")
_GROUPS = ("appliances", "balancers", "testnet", "clients")


@dataclass(frozen=True)
class _Run:
    services: Sequence[Service]
    agents: Sequence[Agent]
    effort: Effort
    results: Results
    say: Callable[[str], None]

    def rounds(self, count: int, turns: Sequence[_Turn]) -> Iterator[tuple[int, _Turn]]:
        return rounds(count, turns, random.Random(0), self.say)


def _latency(run: _Run) -> None:
    """One client at a time, so that none waits for another."""
    turns = [(service, agent) for service in run.services for agent in run.agents]
    count = run.effort.pick(2, 10, 50)
    for number, (service, agent) in run.rounds(run.effort.pick(1, 3, 9), turns):
        for row in agent.ask(service.request("time", count=count)):
            run.results.add("lab", round=number, client=agent.name, server=service.name, **row)
            if row["outcome"] != Outcome.RIGHT:
                run.results.note("failed", service.name, f"a lookup from {agent.name} failed")


def _throughput(run: _Run) -> None:
    turns = [(service, names) for service in run.services for names in ("cached", "new")]
    for number, (service, names) in run.rounds(run.effort.pick(1, 1, 3), turns):
        if not climb(run.effort, functools.partial(_hold, run, number, service, names), lowest=250):
            run.results.note("failed", service.name, f"it sustained no rate of {names} names")


def _hold(run: _Run, number: int, service: Service, names: str, rate: int, seconds: float) -> bool:
    """All clients at once, each with its share of the rate."""
    share, before = rate / len(run.agents), service.cpu_seconds()
    request = service.request("hold", names=names, rate=share, seconds=seconds)
    for agent in run.agents:
        agent.send(request)
    lookups = [
        Lookup(start, latency, Outcome(outcome))
        for agent in run.agents
        for start, latency, outcome, _ in agent.receive()
    ]
    busiest = max(now - then for now, then in zip(service.cpu_seconds(), before, strict=True))
    row = describe_load(lookups, CONNECTIONS * len(run.agents), rate, seconds, busiest)
    run.results.add("lab", round=number, server=service.name, names=names, **row)
    return bool(row["sustainable"])


FROM_CLIENTS = {
    "latency": (_latency, ("round", "client", "server", "names", "connection", *PHASES)),
    "throughput": (_throughput, ("round", "server", "names", *HELD)),
}
"""Each experiment, and the columns of its one table."""


def _identify(lab: Lab, found: Sequence[Service], agent: Agent) -> dict[str, object]:
    """As the hosts have it now, whatever the inventory or the controller's build may say."""
    (appliance,) = found[0].hosts
    return {
        "platform": tomllib.loads(found[0].configuration)["server"]["platform"],
        "pdotd": appliance.run("sha256sum", PDOTD).stdout.split()[0],
        "testbed": testbed_digest(),
        "hosts": {group: {it.name: it.address for it in lab.group(group)} for group in _GROUPS},
        "services": {
            service.name: agent.describe(service)
            | {"configuration": hashlib.sha256(service.configuration.encode()).hexdigest()}
            for service in found
        },
        "unbound": appliance.run("unbound", "-V", check=False).stdout.partition("\n")[0],
    }


def measure_lab(
    lab: Lab, names: Sequence[str], out: Path, effort: Effort, say: Callable[[str, str], None]
) -> None:
    """An experiment that `out` holds finished, of the same lab and settings, is not repeated."""
    if not (lab.group("clients") and lab.group("testnet")):
        raise ValueError("this takes clients, and a testnet, lest the load reach public relays")
    found = services(lab)
    (appliance,) = found[0].hosts

    def read_there(path: str) -> str:
        return appliance.run("cat", path).stdout

    with contextlib.ExitStack() as stack:
        agents = [stack.enter_context(start_agent(host)) for host in lab.group("clients")]
        for agent in agents[1:]:
            agent.describe(found[0])
        settings = {"size": effort.size, "stretch": effort.stretch}
        settings |= _identify(lab, found, agents[0])
        for name in unfinished(names, lambda name: is_finished(out / name, settings), say):
            experiment, columns = FROM_CLIENTS[name]
            results = Results(out / name, settings, {"lab": columns}, read_there)
            for service in found:
                results.keep(service.name, f"{service.unit}.conf", service.configuration)
            if all(service.unit == "pdotd" for service in found):
                results.note("missing", "Unbound", "set appliance_baseline: true, and run site.yml")
            experiment(_Run(found, agents, effort, results, functools.partial(say, name)))
            results.finish()
            say(name, "done\n")
