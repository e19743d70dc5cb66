"""The load generator counts what happened, and the rules that judge it can say no."""

import math
import os
import signal

import dns.message
import pytest

from pdot_measurement.endpoint import Endpoint
from pdot_measurement.experiments import ecc_model
from pdot_measurement.experiments.summary import summarise
from pdot_measurement.experiments.sustained import is_sustainable
from pdot_measurement.experiments.world import World
from pdot_measurement.load.arrivals import even_times, in_turn
from pdot_measurement.load.crowd import Crowd, Lookup, Outcome
from pdot_measurement.load.question import Question
from pdot_measurement.testnet import start_testnet
from pdot_measurement.testnet.ports import reserve_port


@pytest.fixture
def served(start_resolver):
    world = World()
    with start_testnet(world.hierarchy) as testnet:
        yield world, start_resolver(on=testnet)


def test_a_question_is_what_dnspython_reads():
    frame = Question.of("wWw.Example.com.", "AAAA", dnssec_ok=True).frame(7)
    query = dns.message.from_wire(frame[2:])
    assert int.from_bytes(frame[:2]) == len(frame) - 2 == 128
    assert (query.id, str(query.question[0])) == (7, "wWw.Example.com. IN AAAA")
    assert query.ednsflags == dns.flags.DO


def test_only_the_expected_answer_is_right(served):
    world, resolver = served
    good = world.greeting
    expectations = {
        good: Outcome.RIGHT,
        world.forged: Outcome.WRONG,
        good._replace(data=b"\xc0\x00\x02\x63"): Outcome.WRONG,
        Question.of(good.name, data=good.data, secure=False): Outcome.WRONG,
    }
    with Crowd(resolver) as crowd:
        member = crowd.join()
        assert {q: crowd.ask(member, q).outcome for q in expectations} == expectations


def test_a_stalled_server_does_not_slow_the_load_and_loses_all_of_it(served):
    world, resolver = served
    arrivals = in_turn(even_times(500, 0.2), 3, [world.greeting] * 100)
    with Crowd(resolver) as crowd:
        members = crowd.gather(2, world.greeting)
        resolver.process.popen.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, resolver.process.popen.pid, os.WSTOPPED)
        try:
            lookups = crowd.offer(arrivals, members, patience=0.1)
        finally:
            resolver.process.popen.send_signal(signal.SIGCONT)
    assert sorted(x.start for x in lookups) == pytest.approx([x.time for x in arrivals], abs=1e-6)
    assert summarise(lookups)["failed"] == 100
    assert summarise(lookups)["median_ms"] == math.inf


def test_queries_to_a_closed_port_are_lost_not_dropped():
    with reserve_port() as port, Crowd(Endpoint("127.0.0.1", port)) as crowd:
        lookups = crowd.offer(in_turn(even_times(1000, 0.01), 2, [Question.of("a.")] * 10))
    assert [lookup.outcome for lookup in lookups] == [Outcome.LOST] * 10


@pytest.mark.parametrize(
    ("latency", "failures", "sustainable"),
    [
        (lambda start: 0.5, 0, True),
        (lambda start: 1.1, 0, False),
        (lambda start: 0.001 + 0.1 * start, 0, False),
        (lambda start: 0.001, 1, False),
    ],
)
def test_the_rule_for_a_sustainable_rate(latency, failures, sustainable):
    lookups = [Lookup(start, latency(start), Outcome.RIGHT) for start in even_times(100, 4)]
    lookups += [Lookup(1, 0.001, Outcome.WRONG)] * failures
    assert is_sustainable(lookups) is sustainable


def test_a_backlog_that_is_answered_newest_first_is_not_sustainable():
    starts = list(even_times(100, 0.5))
    assert not is_sustainable([Lookup(start, 1.2 - start, Outcome.RIGHT) for start in starts])


def test_the_model_composes_as_in_the_paper():
    def sample(q, validated=0.4):
        r = 0.9 * q + 1
        rs = 0.2 * r + 2
        s = 3 * rs + 3
        return {"Q": q, "R": r, "Rs": rs, "S": s, "Sv": validated * s + 4}

    lines = ecc_model.fit([sample(q) for q in (100, 500, 2000)])
    whole = lines["Q", "Sv"]
    assert whole == pytest.approx((0.4 * 3 * 0.2 * 0.9, 0.4 * (3 * (0.2 * 1 + 2) + 3) + 4))
    assert ecc_model.validations(lines, signed=1).slope == pytest.approx(0.4 * 3 * 0.9)
    assert whole.explained([sample(q) for q in (50, 900)], "Q", "Sv") == pytest.approx(1)
    assert whole.explained([sample(q, 0.1) for q in (50, 900)], "Q", "Sv") < 0
