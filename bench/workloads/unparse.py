"""Parses and prints modules of the standard library until it is killed."""
import ast
from pathlib import Path

while True:
    for path in sorted(Path(ast.__file__).parent.glob("*.py")):
        ast.unparse(ast.parse(path.read_bytes()))
