"""A server process that lives as long as a `with` block."""

import contextlib
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pdot_measurement.programs import find_program

_START_TIMEOUT = 600
"""Seconds. An authority with a million zones takes minutes; a server that fails exits at once."""
_STOP_TIMEOUT = 10


class StartFailed(OSError):
    """A server exited, or never became ready. The message ends with its log."""


@dataclass(frozen=True)
class Process:
    """A running program, and the file that takes its output."""

    program: str
    popen: subprocess.Popen[bytes]
    log: Path

    def wait_for(self, pattern: str, count: int = 1) -> list[str]:
        """Wait until the log matches a pattern `count` times, and return the matches."""
        deadline = time.monotonic() + _START_TIMEOUT
        while True:
            status = self.popen.poll()
            output = self.log.read_text(errors="replace")
            if status is None and len(matches := re.findall(pattern, output)) >= count:
                return matches
            if status is not None or time.monotonic() > deadline:
                outcome = "is not ready" if status is None else f"exited with status {status}"
                raise StartFailed(f"{self.program} {outcome}: {output[-2000:].strip()}")
            time.sleep(0.01)

    def cpu_seconds(self) -> float:
        """User and kernel time so far, of all its threads and its living descendants."""
        # The clock of clock_getcpuclockid(3), which Python lacks. /proc counts only whole ticks.
        return sum(time.clock_gettime(~pid << 3 | 2) for pid in _family(self.popen.pid))

    def resident_bytes(self) -> int:
        """Its memory, without the kernel's buffers."""
        pages = Path(f"/proc/{self.popen.pid}/statm").read_text().split()[1]
        return int(pages) * os.sysconf("SC_PAGE_SIZE")

    def peak_resident_bytes(self) -> int:
        """The most that `resident_bytes` has been."""
        status = Path(f"/proc/{self.popen.pid}/status").read_text()
        return 1024 * int(status.partition("VmHWM:")[2].split()[0])


def _family(pid: int) -> Iterator[int]:
    """NSD, for one, answers from a grandchild."""
    yield pid
    for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        yield from _family(int(child))


@contextlib.contextmanager
def spawn(
    program: str, arguments: Sequence[str | Path], folder: Path, build: Path | None = None
) -> Iterator[Process]:
    """Run a program, or another `build` of it, with its output in `folder`."""
    command = [build or find_program(program), *arguments]
    log = folder / f"{Path(program).name}.log"
    with log.open("wb") as output:
        popen = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        yield Process(program, popen, log)
    finally:
        popen.terminate()
        try:
            popen.wait(_STOP_TIMEOUT)
        except subprocess.TimeoutExpired:
            popen.kill()
            popen.wait()


@contextlib.contextmanager
def working_folder(folder: Path | None) -> Iterator[Path]:
    """The given folder, which is made and then kept, or else a temporary one."""
    if folder is None:
        with tempfile.TemporaryDirectory(prefix="pdot-") as temporary:
            yield Path(temporary)
    else:
        folder.mkdir(parents=True, exist_ok=True)
        yield folder.absolute()
