"""Exact counts."""
import statistics
import time
from functools import partial

from .figures import Figures, compare
from .running import PROF_TOP, Command, run

RUNS = 40
KERNEL_FORGETS = 1.2  # seconds after the last event, when it unhooks them from the scheduler


def added_to_true(counter: Command) -> Figures:
    def added() -> float:
        return 1e3 * (run([*counter, "true"]).wall - run(["true"]).wall)

    time.sleep(KERNEL_FORGETS)
    first = added()
    return {"milliseconds added": statistics.median(added() for _ in range(RUNS)),
            "the same where no perf event was open for a second": first}


def added_time(rounds: int) -> None:
    """the time that stat adds to a command that does nothing"""
    compare("Counting the default events of true", rounds, {
        "prof-top stat": partial(added_to_true, [PROF_TOP, "stat"]),
        "perf stat": partial(added_to_true, ["perf", "stat"]),
    })
