"""Finds the programs that the testbed runs."""

import os
import shutil
import sys
from pathlib import Path

_DEBIAN_PACKAGES = {
    "ansible-playbook": "ansible-core",
    "dig": "bind9-dnsutils",
    "dnssec-signzone": "bind9-utils",
    "ip": "iproute2",
    "kdig": "knot-dnsutils",
    "knotd": "knot",
    "kresd": "knot-resolver",
    "ldns-signzone": "ldnsutils",
    "ldns-verify-zone": "ldnsutils",
    "named": "bind9",
    "nft": "nftables",
    "objdump": "binutils",
    "pdns_recursor": "pdns-recursor",
    "promtool": "prometheus",
    "resperf": "dnsperf",
    "ssh": "openssh-client",
    "ssh-keygen": "openssh-client",
    "systemd-nspawn": "systemd-container",
    "unbound-checkconf": "unbound",
    "unshare": "util-linux",
}


class MissingProgram(FileNotFoundError):
    """A program is not installed. The message says how to get it."""


def find_program(name: str) -> Path:
    """Look beside the interpreter, then on PATH. For `pdotd`, $PDOTD overrides both."""
    if name == "pdotd" and (chosen := os.environ.get("PDOTD")):
        if not shutil.which(chosen):
            raise MissingProgram(f"$PDOTD names {chosen}, which is not a program")
        return Path(chosen).absolute()
    # Debian puts daemons in /usr/sbin, which is not on an ordinary user's PATH.
    folders = [str(Path(sys.executable).parent), *os.get_exec_path(), "/usr/sbin"]
    if found := shutil.which(name, path=os.pathsep.join(folders)):
        return Path(found)
    remedy = "make setup" if name == "pdotd" else f"apt install {_DEBIAN_PACKAGES.get(name, name)}"
    raise MissingProgram(f"{name} is not installed (try: {remedy})")
