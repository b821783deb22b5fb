"""Prints what Python itself says of the code in some of its own modules.

    answers.py names   FILE NAME FIRST_LINE QUALIFIED_NAME, for each code object; needs 3.11
    answers.py lines   MINOR FIRST_LINE TABLE, and then the line of each instruction
"""
import dis
import importlib.util
import sys

MODULES = ["argparse", "asyncio.base_events", "dataclasses", "functools", "pydoc", "typing"]


def walk(code):
    yield code
    for constant in code.co_consts:
        if isinstance(constant, type(code)):
            yield from walk(constant)


def lines_of(code):
    if hasattr(code, "co_lines"):
        return [line or 0 for start, end, line in code.co_lines() for _ in range(start, end, 2)]
    starts = dict(dis.findlinestarts(code))
    lines = [code.co_firstlineno]
    for offset in range(0, len(code.co_code), 2):
        lines.append(starts.get(offset, lines[-1]))
    return lines[1:]


for module in MODULES:
    path = importlib.util.find_spec(module).origin
    with open(path, "rb") as file:
        for code in walk(compile(file.read(), path, "exec")):
            if sys.argv[1] == "names":
                print(path, code.co_name, code.co_firstlineno, code.co_qualname, sep="\t")
            else:
                table = code.co_linetable if hasattr(code, "co_lines") else code.co_lnotab
                print(sys.version_info[1], code.co_firstlineno, "x" + table.hex(), *lines_of(code))
