"""Recording, and reading what was recorded."""
import json
import os
import signal
import time
from functools import partial
from pathlib import Path
from typing import Any, Callable

from . import targets
from .figures import Figures, compare
from .running import BUILD, PROF_TOP, Command, Cost, background, run

SECONDS = 3
LONG = "-DLEVELS=40"
PERF_AT_5_KHZ: Command = ["perf", "record", "-N", "-e", "cpu-clock", "-F", 4999,
                          "--call-graph", "dwarf"]


def summary(recording: str) -> Any:
    report = run([PROF_TOP, "report", recording, "--format", "json", "--limit", 1], True)
    return json.loads(report.output)


def cost_of(command: Command) -> Figures:
    cost = run(command)
    return {"seconds of CPU": cost.cpu, "seconds": cost.wall, "MB at the peak": cost.megabytes}


def perf_data_of_a_compile() -> str:
    if not Path("compile.data").exists():
        run([*PERF_AT_5_KHZ, "-o", "compile.data", "--", *targets.COMPILE])
    return "compile.data"


def compare_readers(data: str, rounds: int) -> None:
    compare(f"Reading a perf.data of {summary(data)['samples']} samples", rounds, {
        "prof-top report": partial(cost_of, [PROF_TOP, "report", data, "--format", "folded"]),
        "perf script --no-inline": partial(cost_of, ["perf", "script", "--no-inline", "-i", data]),
        "samply import": partial(cost_of, ["samply", "import", "--save-only",
                                           "--unstable-presymbolicate", "-o", "samply.json", data]),
    })


def read_perf_data(rounds: int) -> None:
    """unwind, name and fold one perf.data of a compile, and of a long one"""
    compare_readers(perf_data_of_a_compile(), rounds)
    run([*PERF_AT_5_KHZ, "-o", "long.data", "--", *targets.COMPILE, LONG])
    compare_readers("long.data", rounds)
    Path("long.data").unlink()


def record_nothing(rounds: int) -> None:
    """CPU to record a program that does next to nothing, without and with the cache"""
    def record(cache: str, *program: str) -> Command:
        return ["env", f"PROF_TOP_CACHE={cache}", PROF_TOP, "record", "-o", "out", "--", *program]

    # `true` often ends before a sample, and then nothing has to be named.
    for program in (["true"], ["dd", "if=/dev/zero", "of=/dev/null", "count=20000"]):
        run(record("cache", *program))
        compare(f"Recording {' '.join(program)}", 5 * rounds,
                {"cold": partial(cost_of, record("", *program)),
                 "warm": partial(cost_of, record("cache", *program))})


def attach(target: targets.Target, record: Command) -> Cost:
    """Records to the file 'out'."""
    duration: Command = ["-d", SECONDS] if record[0] == PROF_TOP else ["--", "sleep", SECONDS]
    with target() as pid:
        return run([*record, "-o", "out", "-p", pid, *duration])


def launch(record: Command) -> Cost:
    """Records a whole compile to the file 'out'. The cost is the recorder's alone."""
    return run([*record, "-o", "out", "--", *targets.COMPILE], with_children=False)


def per_sample(record: Callable[[Command], Cost], recorder: Command, report: Command) -> Figures:
    recording = record(recorder)
    reading = run(report)
    totals = summary("out")
    size = Path("out").stat().st_size
    Path("out").unlink()
    return {"microseconds of CPU a sample": 1e6 * (recording.cpu + reading.cpu) / totals["samples"],
            "bytes a sample": size / totals["samples"],
            "percent of stacks whole": 100 - 100 * totals["truncated"] / totals["samples"]}


def compare_per_sample(title: str, rounds: int, record: Callable[[Command], Cost]) -> None:
    events: Command = ["-e", "cpu-clock", "-F", 4999]
    script: Command = ["perf", "script", "--no-inline", "-i", "out"]
    compare(f"Record plus report at 5 kHz: {title}", rounds, {
        "prof-top": partial(per_sample, record, [PROF_TOP, "record", *events],
                            [PROF_TOP, "report", "out", "--format", "folded"]),
        "perf -z": partial(per_sample, record, [*PERF_AT_5_KHZ, "-z"], script),
        "perf": partial(per_sample, record, PERF_AT_5_KHZ, script),
    })


def record_compile(rounds: int) -> None:
    """CPU and bytes per sample, record plus report, of a whole compile at 5 kHz"""
    compare_per_sample("a whole compile", rounds, launch)


def record_briefly(rounds: int) -> None:
    """the same for a few seconds of each target, where starting costs most"""
    for name, target in targets.ALL.items():
        compare_per_sample(f"{name}, {SECONDS} s", rounds, partial(attach, target))


def record_data(rounds: int) -> None:
    """CPU and bytes per sample, record plus report, of a compile with and without --data"""
    record: Command = [PROF_TOP, "record", "-e", "cpu-clock", "-F", 4999]
    report: Command = [PROF_TOP, "report", "out"]
    compare("Record plus report at 5 kHz: a whole compile, with its data", rounds, {
        "prof-top": partial(per_sample, launch, record, report),
        "prof-top --data": partial(per_sample, launch, [*record, "--data"], report),
    })


def size_at_default_rate(*flags: str) -> Figures:
    run([PROF_TOP, "record", "-o", "out", "--", *targets.COMPILE, *flags])
    return {"bytes a sample": Path("out").stat().st_size / summary("out")["samples"]}


def open_large_recording() -> Figures:
    if not Path("large.prof").exists():
        run([BUILD / "bench/recording_open", "write", "large.prof"])
    return cost_of([BUILD / "bench/recording_open", "read", "large.prof"])


def recordings(rounds: int) -> None:
    """a recording's size, and opening one of 10 million samples"""
    compare("A recording of a compile, at 997 Hz", rounds,
            {"the usual one": size_at_default_rate,
             "a long one": partial(size_at_default_rate, LONG)})
    compare("Opening 10 million samples", rounds, {"prof-top": open_large_recording})


def exports(rounds: int) -> None:
    """exporting 150,000 random stacks, 40 deep, over 2,000 functions"""
    def export(name: str) -> Figures:
        figures = cost_of([PROF_TOP, "report", "random.prof", "--format", name, "-o", "export"])
        return {**figures, "MB written": Path("export").stat().st_size * 1e-6}

    run([BUILD / "bench/recording_open", "write-random", "random.prof"])
    compare("Exporting 150,000 random stacks", rounds,
            {name: partial(export, name)
             for name in ["flat", "json", "html", "svg", "firefox", "trace", "speedscope"]})
    Path("export").unlink()


def losses_of(record: Command) -> Figures:
    attach(targets.pigz, [*record, "-e", "cpu-clock", "-F", 10000])
    totals = summary("out")
    return {"samples": totals["samples"], "lost": totals["lost"]}


def losses(rounds: int) -> None:
    """lost samples, with two busy threads at 10 kHz"""
    compare(f"pigz with two threads, {SECONDS} s at 10 kHz", rounds, {
        "prof-top": partial(losses_of, [PROF_TOP, "record"]),
        "perf": partial(losses_of, ["perf", "record", "-N", "--call-graph", "dwarf"]),
    })


def drain(target: targets.Target) -> Figures:
    """The reader's time includes its wake-ups and chores, which a busier one would spread."""
    record: Command = [PROF_TOP, "record", "-e", "cpu-clock", "-F", 10000, "-o", "out"]
    with target() as pid, background([*record, "-p", pid]) as recorder:
        time.sleep(SECONDS)
        os.kill(pid, signal.SIGSTOP)
        spent = sum(int((task / "schedstat").read_text().split()[0])
                    for task in Path(f"/proc/{recorder}/task").iterdir()
                    if (task / "comm").read_text() == "pt-read\n")
        os.kill(recorder, signal.SIGINT)
        os.waitid(os.P_PID, recorder, os.WEXITED | os.WNOWAIT)
    return {"samples a second of the readers' CPU": 1e9 * summary("out")["samples"] / spent}


def draining(rounds: int) -> None:
    """samples a second that one reader can take from the rings"""
    compare(f"Draining, {SECONDS} s at 10 kHz", rounds,
            {name: partial(drain, targets.ALL[name]) for name in ("cc1plus", "pigz")})


def replay(data: str, samples: int, workers: int) -> Figures:
    cost = run(["env", f"PROF_TOP_WORKERS={workers}", PROF_TOP, "report", data, "--limit", 1])
    return {"samples a second": samples / cost.wall,
            "samples a second of CPU, with reading and naming": samples / cost.cpu}


def workers(rounds: int) -> None:
    """samples a second by replay, with one unwinding worker and more"""
    data = perf_data_of_a_compile()
    samples = summary(data)["samples"]
    counts = [count for count in (1, 2, 4, 8, 16) if count <= len(os.sched_getaffinity(0))]
    compare(f"Replaying {samples} samples", rounds,
            {f"workers: {count}": partial(replay, data, samples, count) for count in counts})
