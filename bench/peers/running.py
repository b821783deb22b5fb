"""Starts programs, and tells what they cost."""
import contextlib
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator, Sequence, Union

PROJECT = Path(__file__).resolve().parents[2]
BUILD = PROJECT / "build"
PROF_TOP = BUILD / "prof-top"

Command = Sequence[Union[str, int, float, Path]]


class Failure(Exception):
    pass


@dataclass
class Cost:
    cpu: float
    wall: float
    megabytes: float
    output: str


def words(command: Command) -> list[str]:
    return [str(word) for word in command]


def run(command: Command, keep_output: bool = False, with_children: bool = True) -> Cost:
    """The children are those that the command waited for. Their memory always counts."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.monotonic()
        child = subprocess.Popen(words(command), stdin=subprocess.DEVNULL, stderr=errors,
                                 stdout=output if keep_output else subprocess.DEVNULL)
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        own_cpu = cpu_time(child.pid)
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.monotonic() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if status:
            raise Failure(f"{' '.join(words(command))}: {errors.read().strip()}")
        cpu = usage.ru_utime + usage.ru_stime if with_children else own_cpu
        return Cost(cpu, wall, usage.ru_maxrss * 1024e-6, output.read())


@contextlib.contextmanager
def background(command: Command, output: Path = Path(os.devnull)) -> Iterator[int]:
    """Gives the process's id, and ends it afterwards."""
    with output.open("w") as file:
        child = subprocess.Popen(words(command), stdin=subprocess.DEVNULL, stdout=file, stderr=file)
    try:
        yield child.pid
    finally:
        child.kill()
        child.wait()


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        if time.monotonic() > deadline:
            raise Failure(f"gave up waiting for {what}")
        time.sleep(0.01)


def cpu_time(pid: int) -> float:
    """Of a running process, by the clock that clock_getcpuclockid(3) would give."""
    return time.clock_gettime(~pid << 3 | 2)


def megabytes_beside_rings(pid: int, kind: str = "Rss") -> float:
    """Resident memory without the kernel's rings. "Anonymous" leaves out mapped files too."""
    total = 0
    in_ring = False
    for line in Path(f"/proc/{pid}/smaps").read_text().splitlines():
        fields = line.split()
        if not fields[0].endswith(":"):
            in_ring = fields[-1].endswith(("[perf_event]", "bpf-map"))
        elif fields[0] == f"{kind}:" and not in_ring:
            total += int(fields[1])
    return total * 1024e-6
