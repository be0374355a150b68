"""The least that a linter on sqlglot could take: start, import it, and tokenise and parse each statement once.

Usage: python floor.py STATEMENTS.json DIALECT PROCESSES
"""

import gc
import json
import os
import sys
from contextlib import suppress
from pathlib import Path

import sqlglot

statements = json.loads(Path(sys.argv[1]).read_bytes())
dialect, processes = sqlglot.Dialect.get_or_raise(sys.argv[2]), int(sys.argv[3])
gc.disable()
share = next((number for number in range(1, processes) if not os.fork()), 0)
for statement in statements[share::processes]:
    with suppress(Exception):
        dialect.parse(statement)
for _ in () if share else range(1, processes):
    os.wait()
os._exit(0)
