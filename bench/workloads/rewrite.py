"""Parses some source and writes it out again: for ever, or once for each line of input."""
import ast
import inspect
import sys
import textwrap
import time

SOURCE = inspect.getsource(textwrap.TextWrapper)


def rewrite() -> float:
    start = time.monotonic()
    ast.unparse(ast.parse(SOURCE))
    return time.monotonic() - start


print("ready", flush=True)
while sys.argv[1:] == ["busy"]:
    rewrite()
for _ in sys.stdin:
    print(rewrite(), flush=True)
