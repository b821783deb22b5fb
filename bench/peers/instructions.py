"""Counts of instructions, which show a slowdown however noisy the machine is."""
import re
from functools import partial
from pathlib import Path

from .figures import Figures, compare
from .offline import summary
from .running import BUILD, PROF_TOP, Failure, run


def count(file: str) -> Figures:
    run(["env", "-i", "PROF_TOP_WORKERS=1", "PROF_TOP_CACHE=", "valgrind", "--tool=callgrind",
         "--callgrind-out-file=counts", PROF_TOP, "report", file, "--format", "folded"])
    total = re.search(r"^totals: (\d+)", Path("counts").read_text(), re.MULTILINE)
    if not total:
        raise Failure("callgrind gave no total")
    return {"millions of instructions": int(total[1]) / 1e6}


def reading(rounds: int) -> None:
    """instructions to read one fixed recording, and one fixed perf.data"""
    run([BUILD / "bench/recording_open", "write-small", "fixed.prof"])
    # The buffer holds the whole run, so that no sample is lost.
    run(["setarch", "-R", "perf", "record", "-N", "-m", "32M", "-e", "page-faults:u", "-c", 1,
         "--call-graph", "dwarf,2048", "-o", "fixed.data", "--", BUILD / "bench/faults"])
    for file in ("fixed.prof", "fixed.data"):
        compare(f"Reading {file}, of {summary(file)['samples']} samples", rounds,
                {"prof-top report": partial(count, file)})
