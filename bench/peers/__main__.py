"""Runs the chosen measures, or all, in a temporary folder."""
import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
from typing import Callable

from . import churn, counting, growth, instructions, large, live, offline, python
from .running import BUILD, PROF_TOP, Command, Failure, words

Measure = Callable[[int], None]


def program(summary: str, name: str, *arguments: object) -> Measure:
    """A benchmark that takes its own turns, and prints its own table."""
    command: Command = [BUILD / "bench" / name, *map(str, arguments)]

    def measure(_rounds: int) -> None:
        print(f"\n{summary.capitalize()}", flush=True)
        if subprocess.run(words(command), check=False).returncode:
            raise Failure(f"{name} failed")

    measure.__doc__ = summary
    return measure


MEASURES: dict[str, Measure] = {
    "read": offline.read_perf_data,
    "instructions": instructions.reading,
    "idle": offline.record_nothing,
    "record": offline.record_compile,
    "brief": offline.record_briefly,
    "step": program("a cached unwinding step, beside libunwind's", "unwind_step"),
    "target": program("time taken from the target per sample", "sample_cost", PROF_TOP),
    "data": program("time that --data takes from the target", "sample_cost", "--data", PROF_TOP),
    "data-own": offline.record_data,
    "switches": program("time taken from a target that only switches", "switch_cost", BUILD),
    "locks": program("what measuring locks costs the target", "lock_cost", PROF_TOP),
    "python": python.beside_py_spy,
    "ruby": program("how much sampling slows a Ruby program", "ruby_cost", PROF_TOP),
    "depth": program("a sample in the target, at depth 3,000 and 30", "depth_cost", PROF_TOP),
    "jit": program("loading 200,000 generated methods", "jit_methods"),
    "stat": counting.added_time,
    "live": live.own_cost,
    "start": live.first_rows,
    "keys": live.keys,
    "lost": offline.losses,
    "recordings": offline.recordings,
    "exports": offline.exports,
    "growth": growth.growth,
    "drain": offline.draining,
    "workers": offline.workers,
    "cores": large.many_cores,
    "short": large.short_processes,
    "week": program("a live view's memory over a week, sped up", "week"),
    "churn": churn.churn,
}


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="bench/run", formatter_class=argparse.RawDescriptionHelpFormatter,
        description="Prints medians, with the lowest and highest, and ratios to the first row.",
        epilog="measures:\n" + "\n".join(f"  {name:<12} {measure.__doc__}"
                                         for name, measure in MEASURES.items()))
    parser.add_argument("--rounds", type=int, default=3, help="runs of each contender (3)")
    parser.add_argument("measures", nargs="*", metavar="MEASURE")
    options = parser.parse_args()
    if options.rounds < 1 or not set(options.measures) <= set(MEASURES):
        parser.error("give at least one round, and measures among: " + ", ".join(MEASURES))

    status = 0
    os.environ["PROF_TOP_CACHE"] = ""  # every figure is of a cold run, unless it says otherwise
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name in options.measures or MEASURES:
            try:
                MEASURES[name](options.rounds)
            except (Failure, OSError) as error:
                print(f"bench/run: {name}: {error}", file=sys.stderr)
                status = 1
    return status


sys.exit(main())
