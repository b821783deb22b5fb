"""Memory over a long run, on a target whose threads, processes and code keep changing."""
import contextlib
from pathlib import Path

from .running import BUILD, PROF_TOP, Command, background, megabytes_beside_rings
from .terminal import Terminal

PAUSE_US = 10000
MINUTES_A_ROUND = 10


def churn(rounds: int) -> None:
    """memory under churn, in real time: ten minutes a round"""
    with contextlib.ExitStack() as stack:
        target = stack.enter_context(background([BUILD / "bench/churn", PAUSE_US]))
        stack.callback(Path(f"/tmp/perf-{target}.map").unlink, missing_ok=True)
        sampling: Command = ["-F", 9973, "-e", "cpu-clock", "-p", target]
        screen = stack.enter_context(Terminal([PROF_TOP, *sampling]))
        pids = [stack.enter_context(background([PROF_TOP, "record", *options, *sampling]))
                for options in (["-o", "all"], ["-o", "last", "--last", "60"])]
        print("\nMemory under churn, in MB without mapped files\n"
              "minute    record  --last 60  live view", flush=True)
        for minute in range(1, rounds * MINUTES_A_ROUND + 1):
            screen.watch(60)
            print(f"{minute:6}" + "".join(f"{megabytes_beside_rings(pid, 'Anonymous'):10.1f} "
                                          for pid in (*pids, screen.child.pid)), flush=True)
