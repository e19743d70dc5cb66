"""A provisioned lab: what can be measured there, and the clients that do it."""

import contextlib
import json
import re
import subprocess
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from pdot_measurement.experiments.bench import PDOT
from pdot_measurement.experiments.identity import testbed_digest

# Where the playbook puts them.
_AGENT = ("/opt/pdot-lab/tools/bin/python", "-m", f"{__package__}.agent")
_POLICY = "/etc/pdot-lab/policy.toml"
PDOTD = "/opt/pdot-lab/appliance/pdotd"
_CONFIGURATION = "/etc/pdot-lab/pdotd.toml"
_BASELINE_CONFIGURATION = "/etc/unbound/pdot-baseline/unbound.conf"


class Host(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def address(self) -> str: ...
    def command(self, *arguments: str) -> list[str]: ...
    def run(self, *arguments: str, check: bool = True) -> subprocess.CompletedProcess[str]: ...


class Lab(Protocol):
    def group(self, name: str) -> Sequence[Host]: ...


class Service(NamedTuple):
    """One way to a resolver."""

    name: str
    address: str
    unit: str
    hosts: Sequence[Host]
    """Those on which `unit` answers."""
    configuration: str

    def request(self, work: str, **arguments: object) -> dict[str, object]:
        policy = _POLICY if self.unit == "pdotd" else None
        return {"work": work, "server": self.address, "policy": policy, **arguments}

    def cpu_seconds(self) -> list[float]:
        """Of its unit on each host."""
        show = ("systemctl", "show", "--value", "--property=CPUUsageNSec", self.unit)
        return [int(host.run(*show).stdout) / 1e9 for host in self.hosts]


def services(lab: Lab) -> list[Service]:
    """One appliance, its baseline if any has one, and all of them behind a balancer."""
    appliances = lab.group("appliances")
    is_active = ("systemctl", "is-active", "pdot-baseline")
    with_baseline = [
        host for host in appliances if not host.run(*is_active, check=False).returncode
    ]
    host = (with_baseline or appliances)[0]
    ours = host.run("cat", _CONFIGURATION).stdout
    found = [Service(PDOT, f"{host.address}:853", "pdotd", [host], ours)]
    for balancer in lab.group("balancers")[:1]:
        address = f"{balancer.address}:853"
        found.append(Service(f"{PDOT}, balanced", address, "pdotd", appliances, ours))
    if with_baseline:
        theirs = host.run("cat", _BASELINE_CONFIGURATION).stdout
        (port,) = re.findall(r"tls-port: (\d+)", theirs)
        found.append(Service("Unbound", f"{host.address}:{port}", "pdot-baseline", [host], theirs))
    return found


class Agent:
    """`agent` on one client."""

    def __init__(self, host: Host, process: "subprocess.Popen[str]") -> None:
        self.name, self._process = host.name, process

    def send(self, request: object) -> None:
        # An agent that has ended is reported by `receive`.
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps(request), file=self._process.stdin, flush=True)

    def receive(self) -> Any:
        if not (line := self._process.stdout and self._process.stdout.readline()):
            raise OSError(f"{self.name} stopped measuring; if it is out of date, run site.yml")
        return json.loads(line)

    def ask(self, request: object) -> Any:
        self.send(request)
        return self.receive()

    def describe(self, service: Service) -> dict[str, object]:
        """What the client finds there, and by what evidence."""
        described: dict[str, object] = self.ask(service.request("describe"))
        if described.pop("testbed") != testbed_digest():
            raise ValueError(f"{self.name} has another version of pdot: run site.yml")
        return described


@contextlib.contextmanager
def start_agent(host: Host) -> Iterator[Agent]:
    """It ends with its input."""
    pipe = subprocess.PIPE
    with subprocess.Popen(host.command(*_AGENT), stdin=pipe, stdout=pipe, text=True) as process:
        yield Agent(host, process)
