"""Compare the inferred types of a sqlc project's query results with those that PostgreSQL gives.

The schemas are strangers' code: give the URL of a role that can make databases and do nothing else.
"""

import argparse
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from typing import Any
from uuid import uuid4

import psycopg
import yaml

from sqlguard.binding.binder import Binder
from sqlguard.config.loading import Request
from sqlguard.datatypes.inference import output_type
from sqlguard.model.queries import NO_QUERY
from sqlguard.workspace import open_workspace

_PARAMETER = re.compile(r"sqlc\.n?arg\('?(\w+)'?\)|(?<![\w@<])@(\w+)|\$(\d+)")
# The undo part of a migration, and the word that keeps a file from running as one transaction.
_UNDO = re.compile(r"^--\s*\+(?:migrate|goose) down\b.*|\bconcurrently\b", re.I | re.M | re.S)
_NAMES = "SELECT format_type(each, NULL) FROM unnest(%s::oid[]) each"


def files(folder: Path, entries: str | list[str]) -> Iterator[Path]:
    for entry in [entries] if isinstance(entries, str) else entries:
        for path in sorted(folder.glob(entry.rstrip("/"))):
            found = sorted(path.glob("*.sql")) if path.is_dir() else [path]
            yield from (each.resolve() for each in found if not each.name.endswith(".down.sql"))


def queries(path: Path) -> list[tuple[int, str]]:
    """Return the offset and text of what comes before the first named query, and then of each."""
    text = path.read_text()
    starts = [0, *(found.start() for found in re.finditer(r"^-- ?name:", text, re.M)), len(text)]
    return [(start, text[start:end]) for start, end in pairwise(starts)]


def server_types(server: psycopg.Connection[Any], sql: str) -> list[str] | None:
    """Return the types of a query's columns, or None if the server rejects it."""
    numbers: dict[str, int] = {}
    sql = re.sub(r"sqlc\.embed\((\w+)\)", r"\1.*", re.sub(r"--.*", "", sql))
    sql = _PARAMETER.sub(lambda found: f"${numbers.setdefault(found[found.lastindex or 0], len(numbers) + 1)}", sql)
    if server.pgconn.prepare(b"", sql.encode()).error_message:
        return None
    described = server.pgconn.describe_prepared(b"")
    rows = server.execute(_NAMES, [[described.ftype(at) for at in range(described.nfields)]])
    return [name.replace('"', "").lower() for (name,) in rows]


def inferred_types(binder: Binder, start: int, end: int, width: int) -> list[str]:
    results = [each.result for each in binder.facts.statements if start <= each.start < end and each.result != NO_QUERY]
    if not results or binder.heading(results[-1]).columns.width != width:
        return [""] * width
    return [output_type(binder, results[-1], at).type.name for at in range(width)]


def compare(config: Path, package: dict[str, Any], server: psycopg.Connection[Any]) -> Counter[str]:
    for path in files(config.parent, package["schema"]):
        try:
            server.execute(_UNDO.sub("", queries(path)[0][1]).encode())
        except psycopg.Error as error:
            print(f"{path.name}: the server rejects it: {str(error).splitlines()[0]}")
            server.rollback()
    server.execute("RESET search_path")
    project = open_workspace(Request((config.parent,), cache=False, jobs=1)).load().project
    tally = Counter[str]()
    for path in files(config.parent, package["queries"]):
        binder = project.binder(path.relative_to(project.root).as_posix())
        for start, sql in queries(path)[1:]:
            wanted = server_types(server, sql)
            tally["rejected queries"] += wanted is None
            pairs = zip(wanted or (), inferred_types(binder, start, start + len(sql), len(wanted or ())), strict=True)
            for position, (right, found) in enumerate(pairs, 1):
                verdict = "equal" if found == right else "wrong" if found else "unknown"
                tally[verdict] += 1
                if verdict != "equal":
                    print(f"{verdict}: {path.name} {sql.split()[2]} #{position}: {found or '?'} for {right}")
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("configs", nargs="+", type=Path, help="sqlc.yaml files, of which the largest package is used")
    arguments = parser.parse_args()
    with closing(psycopg.connect(arguments.url, autocommit=True)) as outer:
        for config in map(Path.resolve, arguments.configs):
            packages = yaml.safe_load(config.read_text())["sql"]
            package = max(packages, key=lambda each: len(list(files(config.parent, each["queries"]))))
            name = f"judged_{uuid4().hex}"
            outer.execute(f"CREATE DATABASE {name} TEMPLATE template0".encode())
            try:
                with closing(psycopg.connect(arguments.url, dbname=name, autocommit=True)) as server:
                    print(f"{config}: {dict(compare(config, package, server))}")
            finally:
                outer.execute(f"DROP DATABASE {name}".encode())


if __name__ == "__main__":
    main()
