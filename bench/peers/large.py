"""Short processes, many threads and many cores."""
import subprocess
from functools import partial

from .figures import Figures, compare
from .offline import perf_data_of_a_compile, summary
from .running import BUILD, PROF_TOP, Command, Failure, run, words

SCRIPT: Command = ["sh", "-c", "i=0; while [ $i -lt 2000 ]; do /bin/true; i=$((i + 1)); done"]


def coverage(mode: str) -> Figures:
    run([PROF_TOP, "record", "--cpu-wide", mode, "-e", "cpu-clock", "-o", "out", "--", *SCRIPT])
    report = summary("out")
    return {"percent of CPU time in samples":
            100 * report["metrics"][0]["total"] / report["cpu_time"],
            "seconds of CPU in the target": report["cpu_time"] * 1e-9,
            "seconds of CPU to record": report["own_time"] * 1e-9}


def short_processes(rounds: int) -> None:
    """CPU time that samples cover, over 2,000 short processes"""
    compare("2,000 runs of true", rounds,
            {f"--cpu-wide {mode}": partial(coverage, mode) for mode in ("never", "auto")})


def many_cores(rounds: int) -> None:
    """busy cores that one prof-top keeps up with, by replay"""
    command = words([BUILD / "bench/many_cores", perf_data_of_a_compile()])
    print("\nA compile's samples, replayed as those of 256 threads", flush=True)
    for _ in range(rounds):
        if subprocess.run(command, check=False).returncode:
            raise Failure("many_cores failed")
