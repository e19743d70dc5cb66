"""The two resolvers of the PDoT paper, with neither keeping answers or delegations."""

import contextlib
from collections.abc import Sequence

from pdot_measurement.capture import count_upstream
from pdot_measurement.experiments.bench import PDOT, Bench
from pdot_measurement.experiments.subject import Subject, growth
from pdot_measurement.load.crowd import Crowd
from pdot_measurement.load.question import Question
from pdot_measurement.peers.resolvers import RESOLVERS

UPSTREAM_COLUMNS = ("server", "queries_per_lookup")
TUNED_UNBOUND = "Unbound, prefetch-key"


class Uncached:
    """PDoT recurses over authenticated TLS, and Unbound in clear text.

    Unbound has no setting for this. Where there is time between lookups it is `flushed` before
    each, which leaves it what PDoT keeps: the root's servers and keys. Otherwise its caches have
    no room, so that it asks for the root's servers again, but it keeps keys for up to a second.
    """

    def __init__(self, bench: Bench, *, flushed: bool) -> None:
        self._bench, self._flushed = bench, flushed
        self.names = [PDOT, *bench.installed(RESOLVERS, "Unbound")]

    def start(
        self, name: str, *, counts: bool = False
    ) -> contextlib.AbstractContextManager[Subject]:
        if name == PDOT:
            return self._bench.pdot(cache="off", diagnostics=counts)
        return self._bench.resolver(
            "Unbound",
            name,
            keeps_answers=self._flushed,
            counts=counts,
            fetches_keys_early=name == TUNED_UNBOUND,
        )

    def prepare(self, subject: Subject) -> None:
        """Call this before each lookup."""
        if self._flushed:
            subject.forget("com")

    def count_upstream_queries(self, questions: Sequence[Question]) -> None:
        """Shows that a repeated lookup starts at the root again, and what each side asks."""
        for name in self.names:
            with self.start(name, counts=True) as subject, Crowd(subject) as crowd:
                member = crowd.join()
                crowd.saturate([member], questions, window=1)
                before = subject.counters()
                with count_upstream() as counts:
                    for question in questions:
                        self.prepare(subject)
                        crowd.ask(member, question)
                counts.update(growth(before, subject.counters()))
            per_lookup = counts["upstream_queries"] / len(questions)
            self._bench.results.add("upstream", server=name, queries_per_lookup=per_lookup)
