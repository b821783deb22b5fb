"""Sampling a Python program with its native frames, beside py-spy."""
import contextlib
import os
import shutil
import statistics
import subprocess
import time
from functools import partial
from typing import Iterator

from .figures import Figures, compare
from .running import PROF_TOP, Command, Failure, background, cpu_time, words
from .targets import WORKLOADS

SETTLING = 2
MEASURING = 3
AS_NOBODY: Command = ["setpriv", "--reuid", 65534, "--regid", 65534, "--clear-groups"]

Worker = subprocess.Popen[str]


def on_cpus(cpus: list[int]) -> Command:
    return ["taskset", "-c", ",".join(map(str, cpus))]


@contextlib.contextmanager
def worker(*arguments: str) -> Iterator[Worker]:
    command = [*on_cpus(sorted(os.sched_getaffinity(0))[:1]), *AS_NOBODY, "/usr/bin/python3",
               "rewrite.py", *arguments]
    with subprocess.Popen(words(command), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True, bufsize=1) as child:
        try:
            assert child.stdout
            child.stdout.readline()
            yield child
        finally:
            child.kill()


@contextlib.contextmanager
def profiling(profiler: Command, target: Worker) -> Iterator[int]:
    cpus = sorted(os.sched_getaffinity(0))
    with background([*on_cpus(cpus[1:] or cpus), *profiler, "-p", target.pid]) as pid:
        yield pid
        if os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            raise Failure(f"{' '.join(words(profiler))} has ended early")


def turn(target: Worker) -> float:
    assert target.stdin and target.stdout
    target.stdin.write("\n")
    return float(target.stdout.readline())


def time_ratio(first: Worker, second: Worker, seconds: float) -> float:
    """They take short turns on one CPU, so that the machine's noise hits both. A ratio covers
    enough turns to have several samples, even at a low rate."""
    end = time.monotonic() + seconds
    ratios = []
    while time.monotonic() < end:
        times = [(turn(first), turn(second)) for _ in range(16)]
        ratios.append(sum(own for own, _ in times) / sum(other for _, other in times))
    return statistics.median(ratios)


def measure(profiler: Command) -> Figures:
    with worker("busy") as target, profiling(profiler, target) as pid:
        time.sleep(SETTLING)
        start, own = time.monotonic(), cpu_time(pid)
        time.sleep(MEASURING)
        share = (cpu_time(pid) - own) / (time.monotonic() - start)
    with worker() as target, worker() as other:
        alone = time_ratio(target, other, SETTLING)
        with profiling(profiler, target):
            time_ratio(target, other, SETTLING)
            slowed = time_ratio(target, other, MEASURING) / alone
    return {"the target's time, in percent": 100 * slowed, "percent of a core": 100 * share}


def beside_py_spy(rounds: int) -> None:
    """slowing a Python program, and own CPU, beside py-spy --native"""
    os.makedirs("open", exist_ok=True)
    os.chmod(".", 0o755)
    os.chmod("open", 0o777)
    shutil.copy(WORKLOADS / "rewrite.py", ".")
    shutil.copy(PROF_TOP, ".")
    for rate in 997, 100:
        record: Command = ["./prof-top", "record", "-e", "cpu-clock", "-F", rate, "-o"]
        compare(f"Python at {rate} Hz", rounds, {
            "py-spy --native": partial(measure, ["py-spy", "record", "--native", "--rate", rate,
                                                 "--format", "raw", "-o", "spy.txt"]),
            "prof-top": partial(measure, [*record, "python.prof"]),
            "prof-top without root": partial(measure, [*AS_NOBODY, *record, "open/python.prof"]),
        })
