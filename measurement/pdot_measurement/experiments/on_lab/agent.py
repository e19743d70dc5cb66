"""Runs on a lab's client. Each line of input is a request as JSON, and gets one line back."""

import gc
import itertools
import json
import secrets
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import dns.name
import dns.rdatatype

from pdot_clients import Policy, fetch_certificate
from pdot_measurement.experiments.identity import testbed_digest
from pdot_measurement.experiments.sustained import PATIENCE, even_load
from pdot_measurement.load.client import Hello
from pdot_measurement.load.cold import cold, warm
from pdot_measurement.load.crowd import Crowd, Lookup
from pdot_measurement.load.query_files import Query
from pdot_measurement.load.question import Question
from pdot_measurement.load.target import Target

CONNECTIONS = 10
_WILDCARD = dns.name.from_text("wild.example.net")


def _questions(target: Target, names: str) -> Iterator[Question]:
    """One name over and over if `names` is "cached", and otherwise a new one each time."""

    def question(label: str) -> Question:
        query = Query(dns.name.from_text(label, _WILDCARD), dns.rdatatype.A)
        return target.question(query, dnssec_ok=False)

    if names == "cached":
        return itertools.repeat(question("cached"))
    return (question(secrets.token_hex(8)) for _ in itertools.count())


def _describe(target: Target, policy: Policy | None) -> dict[str, object]:
    described: dict[str, object] = {"testbed": testbed_digest(), "transport": target.transport}
    if policy:
        verdict = policy.verify(fetch_certificate(target.server.host, target.server.port))
        described |= {"mrenclave": verdict.mrenclave, "settings": verdict.settings}
    return described


def _time(target: Target, policy: Policy | None, count: int) -> list[dict[str, object]]:
    """Each cold connection pays for a first verification. The baseline's is not verified."""
    verify = policy.verify if policy else lambda _certificate: None
    rows = []
    with Crowd(target.server, Hello(blind=target.is_blind)) as crowd:
        held = crowd.join(verify)
        crowd.ask(held, next(_questions(target, "cached")))
        for names in ("cached", "new"):
            questions = _questions(target, names)
            for _ in range(count):
                timed = {
                    "cold": cold(crowd, verify, next(questions)),
                    "warm": warm(crowd.ask(held, next(questions))),
                }
                rows += [{"names": names, "connection": kind} | it for kind, it in timed.items()]
    return rows


def _hold(
    target: Target, _policy: Policy | None, names: str, rate: float, seconds: float
) -> list[Lookup]:
    arrivals = even_load(_questions(target, names), CONNECTIONS, rate, seconds)
    with target.crowd() as crowd:
        return crowd.offer(arrivals, crowd.gather(CONNECTIONS, arrivals[0].question), PATIENCE)


_WORK: dict[str, Callable[..., Any]] = {"describe": _describe, "time": _time, "hold": _hold}


def _main() -> None:
    # A collection in the middle of a run would be charged to the server as latency.
    gc.disable()
    for request in map(json.loads, sys.stdin):
        file = request.pop("policy")
        policy = file and Policy.load(Path(file))
        target = Target.parse(request.pop("server"), policy)
        print(json.dumps(_WORK[request.pop("work")](target, policy, **request)), flush=True)
        gc.collect()


if __name__ == "__main__":
    try:
        _main()
    except (OSError, ValueError) as error:
        sys.exit(str(error))
