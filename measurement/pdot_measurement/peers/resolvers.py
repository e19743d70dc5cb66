"""Validating DoT resolvers with one worker, QNAME minimisation and padding, as PDoT has.

Each has room for every connection, query and name that an experiment brings, and logs only errors.
"""

import functools
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from pdot_measurement.peers.program import HOST, Commands, Peer, version, write
from pdot_measurement.programs import find_program
from pdot_measurement.testnet import Testnet
from pdot_measurement.testnet.certificates import Credentials

_CONNECTIONS = 2500
_IN_FLIGHT = 4096
_IDLE_SECONDS = 120


@dataclass(frozen=True)
class Job:
    """Of the resolvers, only Unbound is ever asked to forget, to forward or to count."""

    testnet: Testnet
    folder: Path
    credentials: Credentials
    port: int
    """For DoT. The two ports after it are the peer's too."""
    keeps_answers: bool = True
    relay: str | None = None
    """ADDRESS@PORT#NAME."""
    counts: bool = False
    fetches_keys_early: bool = False
    """As PDoT does. Unbound by default does not."""


def unbound(job: Job, *, validates: bool = True) -> Commands:
    files = job.testnet.files
    # From the manual's "Performance tuning": twice as much for RRsets as for messages, and twice
    # as many ports as queries.
    sizes = {"msg": "128m", "rrset": "256m", "key": "16m"}
    forgetful = []
    if not job.keeps_answers:
        # Either alone leaves something: a TTL of 0 lasts out the second, and an empty cache holds
        # its latest entry. Addresses that it fetched ahead would be lost at once.
        sizes |= {"msg": "0", "rrset": "0"}
        forgetful = ["  cache-max-ttl: 0", '  target-fetch-policy: "0 0 0 0 0"']
        # Each new try at a forged answer would start from the root, for seconds in all.
        forgetful += ["  val-max-restart: 0"]
    lines = [
        "server:",
        f"  interface: {HOST}@{job.port}",
        f"  tls-port: {job.port}",
        f'  tls-service-pem: "{job.credentials.certificate}"',
        f'  tls-service-key: "{job.credentials.key}"',
        f'  tls-cert-bundle: "{job.testnet.ca.path}"',
        f'  root-hints: "{files.root_hints}"',
        f'  trust-anchor-file: "{files.trust_anchors}"',
        *(f'  {key}: ""' for key in ("username", "chroot", "directory", "pidfile")),
        *(f"  {key}: no" for key in ("use-syslog", "do-ip6", "do-not-query-localhost")),
        "  trust-anchor-signaling: no",
        "  verbosity: 0",
        f"  extended-statistics: {'yes' if job.counts else 'no'}",
        f"  prefetch-key: {'yes' if job.fetches_keys_early else 'no'}",
        "  num-threads: 1",
        f'  module-config: "{"validator iterator" if validates else "iterator"}"',
        *(f"  {cache}-cache-size: {size}" for cache, size in sizes.items()),
        *forgetful,
        *(f"  {cache}-cache-slabs: 1" for cache in ("msg", "rrset", "key", "infra")),
        f"  num-queries-per-thread: {_IN_FLIGHT}",
        f"  outgoing-range: {2 * _IN_FLIGHT}",
        f"  incoming-num-tcp: {_CONNECTIONS}",
        "  outgoing-num-tcp: 100",
        "  max-reuse-tcp-queries: 1000000",
        "  stream-wait-size: 64m",
        # The load has one address, of which Unbound would let only 1,000 queries wait, for 1.9 s.
        *(f"  {limit}: 0" for limit in ("wait-limit", "discard-timeout") if _unbound_has(limit)),
        f"  tcp-idle-timeout: {_IDLE_SECONDS * 1000}",
        "remote-control:",
        "  control-enable: yes",
        f'  control-interface: "{job.folder / "control"}"',
    ]
    if job.relay:
        lines += ["forward-zone:", '  name: "."', "  forward-tls-upstream: yes"]
        lines += [f"  forward-addr: {job.relay}"]
    return {"unbound": ["-d", "-c", write(job.folder / "unbound.conf", *lines)]}


@functools.cache
def _unbound_has(option: str) -> bool:
    """Its version does not tell, since distributions add options to old releases."""
    check = [str(find_program("unbound-checkconf")), "-o", option, os.devnull]
    return subprocess.run(check, capture_output=True, check=False).returncode == 0


def _knot_resolver(job: Job) -> Commands:
    files = job.testnet.files
    config = write(
        job.folder / "kresd.conf",
        "log_level('err')",
        "net.ipv6 = false",
        f"net.listen('{HOST}', {job.port}, {{ kind = 'tls' }})",
        f"net.tls('{job.credentials.certificate}', '{job.credentials.key}')",
        f"net.tcp_in_idle({_IDLE_SECONDS} * sec)",
        f"net.tcp_pipeline({_IN_FLIGHT})",
        "cache.size = 100 * MB",
        "option('ALLOW_LOCAL', true)",
        "trust_anchors.remove('.')",
        f"trust_anchors.add_file('{files.trust_anchors}', true)",
        "modules.load('hints')",
        f"hints.root_file('{files.root_hints}')",
        "-- Every module costs time on every query, and the testnet needs none of these.",
        *(
            f"modules.unload('{module}')"
            for module in ("hints", "policy", "ta_signal_query", "ta_sentinel", "detect_time_skew")
        ),
    )
    return {"kresd": ["--noninteractive", "--config", config, job.folder]}


def _bind(job: Job) -> Commands:
    files = job.testnet.files
    *_, tag, algorithm, digest_type, digest = files.trust_anchors.read_text().split()
    config = write(
        job.folder / "named.conf",
        f'tls testnet {{ cert-file "{job.credentials.certificate}";',
        f'  key-file "{job.credentials.key}"; }};',
        "options {",
        *bind_options(job.folder),
        f"  listen-on port {job.port} tls testnet {{ {HOST}; }};",
        "  dnssec-validation yes;",
        "  response-padding { any; } block-size 468;",
        "  max-cache-size 512m;",
        f"  recursive-clients {_IN_FLIGHT};",
        f"  tcp-clients {_CONNECTIONS};",
        f"  tcp-listen-queue {_CONNECTIONS};",
        f"  tcp-idle-timeout {_IDLE_SECONDS * 10};",
        "};",
        *BIND_QUIET,
        f'trust-anchors {{ . static-ds {tag} {algorithm} {digest_type} "{digest}"; }};',
        f'zone "." {{ type hint; file "{files.root_hints}"; }};',
    )
    return bind_command(config)


def bind_options(folder: Path) -> list[str]:
    """Those that BIND has in both of its roles."""
    options = ["pid-file none", "session-keyfile none", "minimal-responses yes"]
    return [f"  {option};" for option in (f'directory "{folder}"', *options)]


BIND_QUIET = (
    "controls { };",
    "logging { channel errors { stderr; severity error; }; category default { errors; }; };",
)


def bind_command(config: Path) -> Commands:
    return {"named": ["-f", "-4", "-n", "1", "-c", config]}


def _powerdns(job: Job) -> Commands:
    """The Recursor does not listen for DoT, so its manual puts dnsdist in front."""
    files = job.testnet.files
    anchor = files.trust_anchors.read_text().partition(" DS ")[2].strip()
    anchors = write(job.folder / "anchors.lua", "clearTA()", f"addTA('.', '{anchor}')")
    write(
        job.folder / "recursor.conf",
        f"local-address={HOST}:{job.port + 1}",
        f"socket-dir={job.folder}",
        f"hint-file={files.root_hints}",
        f"lua-config-file={anchors}",
        "dnssec=validate",
        "threads=1",
        "pdns-distributes-queries=no",
        f"max-mthreads={_IN_FLIGHT}",
        f"max-concurrent-requests-per-tcp-connection={_IN_FLIGHT}",
        f"max-tcp-clients={_CONNECTIONS}",
        f"client-tcp-timeout={_IDLE_SECONDS}",
        f"edns-padding-from={HOST}",
        "dont-query=",
        "security-poll-suffix=",
        "disable-syslog=yes",
        "loglevel=3",
    )
    front = dnsdist(
        job, f"address = '{HOST}:{job.port + 1}'", "getPool(''):setCache(newPacketCache(200000))"
    )
    release = tuple(int(part) for part in version("pdns_recursor").split(".") if part.isdigit())
    old_settings = ["--enable-old-settings"] if release >= (5, 2) else []
    return {"pdns_recursor": [f"--config-dir={job.folder}", *old_settings], **front}


def dnsdist(job: Job, backend: str, *more: str) -> Commands:
    """`backend` holds the keys of `newServer`. Without `maxInFlight`, it would ask in order."""
    config = write(
        job.folder / "dnsdist.conf",
        "setSecurityPollSuffix('')",
        f"setLocal('{HOST}:{job.port + 2}')",
        f"addTLSLocal('{HOST}:{job.port}', '{job.credentials.certificate}',",
        f"  '{job.credentials.key}', {{ maxInFlight = {_IN_FLIGHT} }})",
        "setMaxTCPClientThreads(1)",
        f"setTCPRecvTimeout({_IDLE_SECONDS})",
        f"newServer({{ {backend}, maxInFlight = {_IN_FLIGHT} }}):setUp()",
        *more,
    )
    return {"dnsdist": ["--supervised", "--disable-syslog", "--config", config]}


RESOLVERS = {
    "Unbound": Peer(("unbound",), unbound),
    "Knot Resolver": Peer(("kresd",), _knot_resolver),
    "BIND": Peer(("named",), _bind),
    "PowerDNS": Peer(("pdns_recursor", "dnsdist"), _powerdns),
}
