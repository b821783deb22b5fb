"""The cost at a usual size and at ten times it, in each way that a target can be large."""
import shutil
from functools import partial
from pathlib import Path

from .figures import Figures, compare
from .offline import summary
from .running import BUILD, PROF_TOP, run

USUAL = {"samples": 500, "threads": 200, "modules": 100, "contexts": 500, "methods": 20000}


def record(way: str, size: int) -> Figures:
    recording = run([PROF_TOP, "record", "-F", 4999, "-o", "out", "--",
                     BUILD / "bench/sized", way, size, Path("modules").resolve()], True)
    for perf_map in recording.output.split():
        Path(perf_map).unlink()
    report = run([PROF_TOP, "report", "out"])
    return {"seconds of CPU to record": summary("out")["own_time"] * 1e-9,
            "MB to record": recording.megabytes,
            "seconds of CPU to report": report.cpu,
            "MB to report": report.megabytes}


def make_modules(count: int) -> None:
    """Copies of one library, each with a build id of its own."""
    build_id = b"the copy's number..."
    run(["cc", "-shared", "-Wl,--whole-archive", BUILD / "bench/libsized-module.a",
         "-Wl,--no-whole-archive", f"-Wl,--build-id=0x{build_id.hex()}", "-o", "module.so"])
    library = Path("module.so").read_bytes()
    Path("modules").mkdir(exist_ok=True)
    for number in range(count):
        Path(f"modules/{number}.so").write_bytes(library.replace(build_id, b"%020d" % number))


def growth(rounds: int) -> None:
    """time and memory at the usual size and at ten times it"""
    make_modules(10 * USUAL["modules"])
    for way, size in USUAL.items():
        compare(f"Growth in {way}", rounds,
                {f"sized {way} {n}": partial(record, way, n) for n in (size, 10 * size)})
    shutil.rmtree("modules")
