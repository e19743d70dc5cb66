"""Runs experiments on a lab's appliance, and fetches each one's results as it ends."""

import json
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from pdot_measurement.experiments import EXPERIMENTS
from pdot_measurement.experiments.on_lab.site import PDOTD
from pdot_measurement.experiments.plan import Plan, Size
from pdot_measurement.experiments.results import is_finished, unfinished
from pdot_measurement.programs import find_program

# Where the playbook puts them.
_PDOT = "/opt/pdot-lab/analysis/bin/pdot"
_SIMULATION_RUNTIME = "/opt/pdot-lab/sgx-sim"


class RemoteFailed(OSError):
    """The appliance has said why, on standard error."""


def measure_on(
    command: Callable[..., Sequence[str]],
    names: Sequence[str],
    out: Path,
    plan: Plan,
    say: Callable[[str, str], None],
    programs: tuple[str, str] = (_PDOT, PDOTD),
) -> None:
    """`command` turns words into a command that runs them on the appliance."""
    pdot, pdotd = map(shlex.quote, programs)
    words = {name: shlex.join([name, *_flags(name, plan)]) for name in names}

    def run(name: str, rest: str) -> subprocess.CompletedProcess[bytes]:
        script = f"""
            [ -x {pdot} ] || {{ echo 'provision with appliance_experiments: true' >&2; exit 2; }}
            out=$(mktemp -d); trap 'rm -r "$out"' EXIT
            [ ! -d {_SIMULATION_RUNTIME} ] || export LD_LIBRARY_PATH={_SIMULATION_RUNTIME}
            PDOTD={pdotd} {pdot} measure {words[name]} --out "$out" {rest}
        """
        return subprocess.run(command("sh", "-c", script), stdout=subprocess.PIPE, check=False)

    def is_kept(name: str) -> bool:
        """Only the appliance knows its own name, build and peers."""
        if (shown := run(name, "--show-settings")).returncode:
            raise _failure(name, shown.returncode)
        return is_finished(out / name, json.loads(shown.stdout)[name])

    for name in unfinished(names, lambda name: (out / name).exists() and is_kept(name), say):
        done = run(name, '>/dev/null; status=$?; tar -C "$out" -c . && exit $status')
        _unpack(done.stdout, out / name)
        # Status 1 is a criterion that failed, which the results hold.
        if done.returncode and not is_finished(out / name, {}):
            raise _failure(name, done.returncode)


def _failure(name: str, status: int) -> RemoteFailed:
    return RemoteFailed(f"{name} ended with status {status} on the appliance")


def _flags(name: str, plan: Plan) -> list[str]:
    effort, platform, network = plan.effort, plan.platform, plan.network
    flags = ["--platform", platform.name, "--stretch", str(effort.stretch)]
    flags += [] if effort.size is Size.FULL else [f"--{effort.size}"]
    flags += ["--collateral", str(platform.collateral)] if platform.collateral else []
    if EXPERIMENTS[name].has_distance:
        flags += ["--delay", str(network.delay_ms), "--loss", str(network.loss_percent)]
    for option in EXPERIMENTS[name].options:
        if values := plan.options.get(option.name):
            if option.is_path:
                raise ValueError(f"--{option.name} names files here, so it cannot go with a lab")
            flags += [f"--{option.name}", *values]
    return flags


def _unpack(archive: bytes, folder: Path) -> None:
    if not archive:
        return
    with tempfile.TemporaryDirectory() as scratch:
        tar = [str(find_program("tar")), "--no-same-owner", "-C", scratch, "-x"]
        subprocess.run(tar, input=archive, check=False)
        if (fetched := Path(scratch, folder.name)).is_dir():
            if folder.exists():
                shutil.rmtree(folder)
            shutil.copytree(fetched, folder, symlinks=True)
