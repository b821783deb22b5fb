"""The real programs that are profiled. Each gives the id of a busy process."""
import contextlib
from pathlib import Path
from typing import Callable, ContextManager, Iterator

from .running import PROJECT, background, run, wait_until

WORKLOADS = PROJECT / "bench/workloads"
COMPILE = ["g++", "-O2", "-c", str(WORKLOADS / "compile.cc"), "-o", "/dev/null"]

Target = Callable[[], ContextManager[int]]


def cc1plus_path() -> str:
    return run(["g++", "-print-prog-name=cc1plus"], keep_output=True).output.strip()


def cc1plus() -> ContextManager[int]:
    """Runs without its driver, on a source that outlasts any measurement."""
    if not Path("long.ii").exists():
        run(["g++", "-E", "-DLEVELS=40", WORKLOADS / "compile.cc", "-o", "long.ii"])
    return background([cc1plus_path(), "-fpreprocessed", "-quiet", "-O2", "long.ii",
                       "-o", "/dev/null"])


@contextlib.contextmanager
def redis() -> Iterator[int]:
    socket = Path("redis.socket")
    socket.unlink(missing_ok=True)
    with background(["redis-server", "--port", 0, "--unixsocket", socket, "--save", ""]) as server:
        wait_until(socket.exists, "redis-server")
        with background(["redis-benchmark", "-s", socket, "-l", "-P", 32, "-r", 100000,
                         "-t", "set,get,zadd"]):
            yield server


def pigz() -> ContextManager[int]:
    return background(["pigz", "-9", "-p", 2, "-c", *[cc1plus_path()] * 200])


@contextlib.contextmanager
def jvm() -> Iterator[int]:
    source = WORKLOADS / "Recompile.java"
    log = Path("jvm.log")
    with background(["java", "-XX:+PerfDisableSharedMem", source, "-d", ".", source],
                    log) as pid:
        wait_until(lambda: "ready" in log.read_text(), "the JVM")
        yield pid


def python() -> ContextManager[int]:
    """Compiles the standard library to syntax trees, and prints those, over and over."""
    return background(["/usr/bin/python3", WORKLOADS / "unparse.py"])


def node() -> ContextManager[int]:
    """Debian's node-typescript checks the declarations that come with it, over and over."""
    return background(["node", WORKLOADS / "check_types.js"])


ALL: dict[str, Target] = {"cc1plus": cc1plus, "redis-server": redis, "pigz": pigz, "javac": jvm,
                          "python": python, "node": node}


def with_huge_debug_information() -> ContextManager[int]:
    """One object file's real DWARF, linked in again and again until there is 1 GB of it."""
    program = Path("huge")
    if not program.exists():
        run(["g++", "-O1", "-g3", "-c", WORKLOADS / "compile.cc", "-o", "part.o"])
        sections = run(["size", "-A", "part.o"], keep_output=True).output.splitlines()
        size = sum(int(line.split()[1]) for line in sections
                   if line.startswith((".debug_info", ".debug_line ", ".debug_loclists")))
        run(["gcc", "-O2", "-g", "-I", PROJECT, *["part.o"] * (10**9 // size + 1),
             WORKLOADS / "sized.c", "-lstdc++", "-Wl,--allow-multiple-definition", "-o", program])
    return background([program.resolve(), "samples", 600000])
