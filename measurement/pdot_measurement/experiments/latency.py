"""PDoT, section 6.3.1: lookups of the top ten domains on cold and warm connections."""

import contextlib
from collections.abc import Sequence

from cryptography import x509

from pdot_clients import Policy
from pdot_measurement.experiments.bench import PDOT, Bench
from pdot_measurement.experiments.plan import NEAR
from pdot_measurement.experiments.subject import Subject
from pdot_measurement.experiments.uncached import TUNED_UNBOUND, UPSTREAM_COLUMNS, Uncached
from pdot_measurement.experiments.world import World
from pdot_measurement.load.cold import PHASES, Verifier, cold, warm
from pdot_measurement.load.crowd import Crowd
from pdot_measurement.load.question import Question

TABLES = {
    "lookups": ("delay_ms", "round", "server", "connection", "domain", *PHASES),
    "first": ("delay_ms", "round", "server", "domain", "lookup_ms", "outcome"),
    "upstream": UPSTREAM_COLUMNS,
}


def run(bench: Bench) -> None:
    world = World()
    questions = [site.question() for site in world.add_top_ten()]
    uncached = Uncached(bench, flushed=True)
    names = uncached.names
    # Rows are told apart by their delay, so a network that only loses packets is the only one.
    plans = {NEAR: bench.effort.pick(1, 20, 100)} if bench.network.delay_ms else {}
    plans[bench.network] = bench.effort.pick(1, 2, 30)
    for network, rounds in plans.items():
        with bench.serve(world, network), contextlib.ExitStack() as stack:
            if network == NEAR:
                uncached.count_upstream_queries(questions)
            else:
                _first_contact(bench, uncached, questions)
            subjects = {name: stack.enter_context(uncached.start(name)) for name in names}
            verifiers = {name: _verifier(bench, subjects[name]) for name in names}
            crowds = {name: stack.enter_context(Crowd(subjects[name])) for name in names}
            held = {name: crowds[name].gather(1, world.greeting)[0] for name in names}
            # PDoT's connections to the name servers are open, as they are in service.
            for name, crowd in crowds.items():
                crowd.saturate([held[name]], questions * 3, window=1)
            runs = [(n, kind, q) for n in names for kind in (False, True) for q in questions]
            for number, (name, is_warm, question) in bench.rounds(rounds, runs):
                uncached.prepare(subjects[name])
                if is_warm:
                    timed = warm(crowds[name].ask(held[name], question))
                else:
                    timed = cold(crowds[name], verifiers[name], question)
                bench.results.add(
                    "lookups",
                    delay_ms=network.delay_ms,
                    round=number,
                    server=name,
                    connection="warm" if is_warm else "cold",
                    domain=question.name.rstrip("."),
                    **timed,
                )


def _first_contact(bench: Bench, uncached: Uncached, questions: Sequence[Question]) -> None:
    """A new resolver has met the root and `com`, but not the domains' own servers."""
    names = uncached.names + [TUNED_UNBOUND] * ("Unbound" in uncached.names)
    for number, name in bench.rounds(bench.effort.pick(1, 2, 9), names):
        with uncached.start(name) as subject, Crowd(subject) as crowd:
            (member,) = crowd.gather(1, bench.world.greeting)
            for question in questions:
                uncached.prepare(subject)
                lookup = crowd.ask(member, question)
                bench.results.add(
                    "first",
                    delay_ms=bench.network.delay_ms,
                    round=number,
                    server=name,
                    domain=question.name.rstrip("."),
                    lookup_ms=1000 * lookup.latency,
                    outcome=lookup.outcome,
                )


def _verifier(bench: Bench, subject: Subject) -> Verifier:
    """No verdict is remembered, so every cold connection pays for a first verification."""
    if subject.name == PDOT and bench.platform.name == "sgx":
        # Hardware writes no policy for itself. The checks are the same, whatever they find.
        return Policy().examine
    if subject.name == PDOT:
        return Policy.load(subject.folder / "state/policy.toml").verify
    issuer = x509.load_pem_x509_certificate(bench.testnet.ca.path.read_bytes())
    return lambda der: x509.load_der_x509_certificate(der).verify_directly_issued_by(issuer)
