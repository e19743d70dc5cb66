"""One experiment's folder: its tables, its provenance and its servers' configurations."""

import csv
import json
import os
import platform
import re
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

FORMAT = 1
_PROVENANCE = "provenance.json"


def is_finished(folder: Path, settings: Mapping[str, object]) -> bool:
    """Whether the folder holds this very run. Raises `ValueError` if it holds anything else."""
    if not (folder / _PROVENANCE).exists():
        if folder.exists() and any(folder.iterdir()):
            raise ValueError(f"{folder} holds files that are not results: choose another --out")
        return False
    try:
        earlier = json.loads((folder / _PROVENANCE).read_text())
        finished, before = bool(earlier["finished"]), dict(earlier["settings"])
    except (ValueError, KeyError, TypeError):
        raise ValueError(f"{folder / _PROVENANCE} is damaged: remove {folder}") from None
    if not finished and not any(folder.glob("*.csv")):
        return False
    if differences := [key for key, value in settings.items() if before.get(key) != value]:
        raise ValueError(
            f"{folder} holds results with another {', '.join(differences)}: "
            "remove it, or choose another --out"
        )
    return finished


def unfinished(
    names: Sequence[str], is_kept: Callable[[str], bool], say: Callable[[str, str], None]
) -> list[str]:
    """The experiments that are left to run. All are checked first, since a check may refuse."""
    kept = [name for name in names if is_kept(name)]
    for name in kept:
        say(name, "kept from an earlier run\n")
    return [name for name in names if name not in kept]


def failed_criteria(folder: Path) -> dict[str, str]:
    """What an experiment that can fail found wrong, and why."""
    return dict(json.loads((folder / _PROVENANCE).read_text()).get("failed", {}))


class Results:
    """Replaces the folder. Each row is on disk once it is added, so an interruption loses none."""

    def __init__(
        self,
        folder: Path,
        settings: Mapping[str, object],
        tables: Mapping[str, Sequence[str]],
        read_there: Callable[[str], str] | None = None,
    ) -> None:
        """`read_there` reads a file of the machine that is measured, if that is not this one."""
        if folder.exists():
            shutil.rmtree(folder)
        folder.mkdir(parents=True)
        self._folder, self._tables = folder, tables
        self._platform = settings["platform"]
        self._is_here = read_there is None
        self._read = read_there or (lambda path: Path(path).read_text())
        processors = self._read("/proc/cpuinfo")
        processor = re.search(r"model name\s*: (.*)", processors)
        self._provenance: dict[str, Any] = {
            "format": FORMAT,
            "settings": dict(settings),
            "started": _now(),
            "finished": None,
            "processor": processor[1] if processor else platform.machine(),
            "cores": len(re.findall(r"^processor", processors, re.MULTILINE)),
            "system": f"Linux {self._read('/proc/sys/kernel/osrelease').strip()}",
            "load_average": {"before": self._load_average(), "after": None},
            "others_percent": None,
            "versions": {},
            "missing": {},
            "failed": {},
        }
        self._began = time.monotonic(), _others_cpu_seconds()
        self._save()

    def add(self, table: str, **row: object) -> None:
        """Raises `TypeError` unless the row has just the columns that its table was given."""
        if table not in self._tables:
            raise TypeError(f"{self._folder.name} has no table {table!r} in its TABLES")
        columns = self._tables[table]
        if wrong := sorted(set(row) ^ set(columns)):
            raise TypeError(f"a row of {table} lacks or should not have: {', '.join(wrong)}")
        row = {"platform": self._platform} | {column: row[column] for column in columns}
        with (self._folder / f"{table}.csv").open("a", newline="") as file:
            writer = csv.writer(file)
            if file.tell() == 0:
                writer.writerow(row)
            writer.writerow(f"{v:.6g}" if isinstance(v, float) else v for v in row.values())

    def note(self, kind: str, name: str, text: str) -> None:
        """`kind` is "versions", "missing" for what could not run, or "failed" for a criterion."""
        self._provenance[kind][name] = text
        self._save()

    def keep_configuration(self, server: str, folder: Path, scratch: Path) -> None:
        """Keys, zones and logs stay behind."""
        for path in folder.iterdir():
            if path.suffix in (".conf", ".lua", ".toml"):
                self.keep(server, path.name, path.read_text().replace(str(scratch), "$TESTNET"))

    def keep(self, server: str, file: str, text: str) -> None:
        """One file of a server's configuration."""
        kept = self._folder / "configurations" / re.sub(r"\W+", "-", server.lower()).strip("-")
        kept.mkdir(parents=True, exist_ok=True)
        (kept / file).write_text(text)

    def finish(self) -> None:
        self._provenance["finished"] = _now()
        self._provenance["load_average"]["after"] = self._load_average()
        then, used = self._began
        capacity = (time.monotonic() - then) * (os.cpu_count() or 1)
        share = max(_others_cpu_seconds() - used, 0) / capacity
        self._provenance["others_percent"] = round(100 * share, 1) if self._is_here else None
        self._save()

    def _load_average(self) -> float:
        return float(self._read("/proc/loadavg").split()[0])

    def _save(self) -> None:
        draft = self._folder / f"{_PROVENANCE}.new"
        draft.write_text(json.dumps(self._provenance, indent=2) + "\n")
        draft.replace(self._folder / _PROVENANCE)


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _others_cpu_seconds() -> float:
    """The machine's CPU time and what its hypervisor took, less ours and our ended children's.

    Interrupts are left out, since the experiment's own packets cause most of them.
    """
    user, nice, system, _, _, _, _, stolen = map(int, Path("/proc/stat").read_text().split()[1:9])
    return (user + nice + system + stolen) / os.sysconf("SC_CLK_TCK") - sum(os.times()[:4])
