"""The live screen beside perf top's, and the screen's answers to keys."""
from functools import partial

from . import targets
from .figures import Figures, compare
from .running import BUILD, PROF_TOP, Command, cpu_time, megabytes_beside_rings, run
from .terminal import Terminal

SETTLING = 4
WATCHING = 8
PATIENCE = 30
EVENTS: Command = ["-e", "cpu-clock", "-F", 997]
SCREENS: dict[str, Command] = {
    "prof-top": [PROF_TOP, *EVENTS],
    "perf top": ["perf", "top", *EVENTS, "--call-graph", "dwarf"],
}


def watch(target: targets.Target, screen: Command) -> Figures:
    with target() as pid, Terminal([*screen, "-p", pid]) as terminal:
        viewer = terminal.child.pid
        terminal.watch(SETTLING)
        own, theirs = cpu_time(viewer), cpu_time(pid)
        terminal.watch(WATCHING)
        share = (cpu_time(viewer) - own) / (cpu_time(pid) - theirs)
        return {"percent of a core, per busy thread": 100 * share,
                "MB resident, beside the rings": megabytes_beside_rings(viewer),
                "MB of that, not in mapped files": megabytes_beside_rings(viewer, "Anonymous")}


def own_cost(rounds: int) -> None:
    """own CPU and memory in the live view, at 997 Hz"""
    for name, target in targets.ALL.items():
        compare(f"Live on {name}, from second {SETTLING} to {SETTLING + WATCHING}", rounds,
                {screen: partial(watch, target, command) for screen, command in SCREENS.items()})


def time_to_show(target: targets.Target, name: bytes, screen: Command) -> Figures:
    with target() as pid, Terminal([*screen, "-p", pid]) as terminal:
        return {"seconds": terminal.time_to_text(name, PATIENCE)}


def first_rows(rounds: int) -> None:
    """from the start to the first named rows"""
    for title, target, name in (
        ("cc1plus", targets.cc1plus, rb"ggc_|cp_parser_|tsubst|push_to_top_level|walk_tree"),
        ("redis-server", targets.redis, rb"dictFind|zslInsert|processCommand"),
        ("1 GB of debug information", targets.with_huge_debug_information, rb"compute"),
    ):
        compare(f"First named rows: {title} (inf: not in {PATIENCE} s)", rounds,
                {screen: partial(time_to_show, target, name, command)
                 for screen, command in SCREENS.items()})


KEYS = (
    ("move down", b"j"), ("page down", b"\x1b[6~"), ("sort", b"s"), ("first row", b"g"),
    ("callers and callees", b"\r"), ("lines", b"a"), ("Tree", b"2"), ("move in Tree", b"j"),
    ("bottom-up", b"b"), ("top-down", b"b"), ("Flame", b"3"), ("Threads", b"4"),
    ("one thread", b"\r"), ("Counters", b"5"), ("Timeline", b"7"), ("Functions", b"1"),
    ("start a filter", b"\\"), ("type in it", b"1"), ("accept it", b"\r"), ("filtered Tree", b"2"),
    ("filtered bottom-up", b"b"), ("filtered Flame", b"3"), ("filtered Flame, bottom-up", b"b"),
    ("hide internals", b"H"), ("show them", b"H"),
)


def press_keys() -> Figures:
    with Terminal([PROF_TOP, "view", "million.prof"]) as terminal:
        terminal.await_text(rb"method_")
        terminal.watch(2)
        figures: Figures = {}
        for name, keys in KEYS:
            before = cpu_time(terminal.child.pid)
            figures[f"ms: {name}"] = 1000 * terminal.press(keys)
            figures[f"ms of CPU: {name}"] = 1000 * (cpu_time(terminal.child.pid) - before)
        return figures


def keys(rounds: int) -> None:
    """from a key press to its screen, with a million contexts"""
    run([BUILD / "bench/recording_open", "write-million", "million.prof"])
    compare("Keys, with a million contexts", rounds, {"prof-top": press_keys})
