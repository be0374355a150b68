"""Apply public projects' migrations to a real server, and compare its tables with those that sqlguard calls closed.

The migrations are strangers' code: give the URL of a role that can make databases and do nothing else.
"""

import argparse
import csv
import json
import re
import sqlite3
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from uuid import uuid4

from sqlalchemy import NullPool, create_engine, make_url

# Runs a script, and returns the rows of its first statement.
type Execute = Callable[[str], list[Any]]

_COLUMNS = {
    "postgres": """
        SELECT relname, attname, format_type(atttypid, atttypmod), NOT attnotnull
        FROM pg_class c JOIN pg_attribute ON attrelid = c.oid JOIN pg_namespace n ON n.oid = relnamespace
        WHERE relkind IN ('r', 'p') AND attnum > 0 AND NOT attisdropped AND nspname !~ '^pg_|^information_schema$'
        ORDER BY relname, attnum""",
    "mysql": """
        SELECT table_name, column_name, column_type, is_nullable = 'YES'
        FROM information_schema.columns JOIN information_schema.tables USING (table_schema, table_name)
        WHERE table_schema = database() AND table_type = 'BASE TABLE' ORDER BY table_name, ordinal_position""",
    # A lone primary key with no index is the row id, which is never NULL.
    "sqlite": """
        SELECT t.name, c.name, c.type,
            NOT c."notnull" AND NOT (c.pk AND 'pk' NOT IN (SELECT origin FROM pragma_index_list(t.name)))
        FROM pragma_table_list t JOIN pragma_table_xinfo(t.name) c
        WHERE t.type = 'table' AND t.schema = 'main' AND t.name NOT GLOB 'sqlite_*' ORDER BY t.name, c.cid""",
}
_SERIALS = {"serial": "int", "serial4": "int", "bigserial": "bigint", "serial8": "bigint", "smallserial": "smallint"}
_TOOLS_WORK = (
    (r"^--\s*\+(?:migrate|goose) down\b.*", ""),
    (r"\$\{[\w-]+\}", "1"),
    (r"^delimiter +\S+|(?<=;);", ""),
    # Neither of these can be in the middle of a transaction.
    (r"\bconcurrently\b", ""),
    (r"^alter type [^;]*\badd value [^;]*;", r"\g<0> COMMIT;"),
)


class Comparison(NamedTuple):
    """`unknown` counts the types and nullabilities, in closed tables, of which sqlguard says nothing."""

    tables: int
    unclosed: list[str]
    faults: list[str]
    unknown: int


@contextmanager
def scratch_database(server: str, url: str) -> Iterator[Execute]:
    if server == "sqlite":
        with closing(sqlite3.connect(":memory:", autocommit=True)) as database:
            database.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
            yield lambda sql: list(database.execute(sql) if sql is _COLUMNS[server] else database.executescript(sql))
        return
    name, is_mysql = f"judged_{uuid4().hex}", server == "mysql"
    address = make_url(url).set(drivername="mysql+pymysql" if is_mysql else "postgresql+psycopg")
    # This flag allows several statements in one script.
    options = {"client_flag": 1 << 16, "ssl_disabled": True} if is_mysql else {}

    def connected(database: str | None) -> Any:
        engine = create_engine(
            address._replace(database=database), poolclass=NullPool, isolation_level="AUTOCOMMIT", connect_args=options
        )
        return closing(engine.raw_connection())

    def execute(connection: Any, sql: str) -> list[Any]:
        with connection.cursor() as cursor:
            cursor.execute(sql)
            rows = list(cursor.fetchall()) if cursor.description else []
            while cursor.nextset():
                pass
            return rows

    with connected(address.database) as outer:
        execute(outer, f"CREATE DATABASE {name}")
        try:
            with connected(name) as inner:
                yield lambda sql: execute(inner, sql)
        finally:
            execute(outer, f"DROP DATABASE {name}")


def _spelled(server: str, execute: Execute, written: str) -> str:
    """Have the server spell a type as its catalogue does."""
    if server == "sqlite":
        return written
    written = _SERIALS.get(written.lower(), written) if server == "postgres" else written
    try:
        execute(f"CREATE TEMPORARY TABLE spelled (spelled {written})")
    except Exception:
        return f"{written}, which is no type"
    if server == "mysql":
        rows = [row[1:] for row in execute("SHOW COLUMNS FROM spelled")]
    else:
        rows = execute("SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attname = 'spelled'")
    execute("DROP TABLE spelled")
    return str(rows[0][0])


def compare(server: str, execute: Execute, schema: dict[str, Any]) -> Comparison:
    """`schema` is what `sqlguard schema --format json` gives as TABLES."""
    real: dict[str, dict[str, tuple[str, bool]]] = {}
    for table, column, kind, nullable in execute(_COLUMNS[server]):
        real.setdefault(table.lower(), {})[column.lower()] = kind, bool(nullable)
    said = {name.lower().rpartition(".")[2]: table for name, table in schema.items()}
    closed = {name: table for name, table in said.items() if table["CLOSED"]}
    written = {column["TYPE"] for table in closed.values() for column in table["COLUMN_DETAILS"]} - {None}
    spelled = {each: _spelled(server, execute, each).lower() for each in written}
    faults, unknown = [f"{name} is not on the server" for name in closed.keys() - real.keys()], 0
    for name in closed.keys() & real.keys():
        columns = {column["NAME"].lower(): column for column in closed[name]["COLUMN_DETAILS"]}
        if list(columns) != list(real[name]):
            faults.append(f"{name} has the columns {list(real[name])}, not {list(columns)}")
        for key in columns.keys() & real[name].keys():
            (kind, nullable), column = real[name][key], columns[key]
            unknown += (column["TYPE"] is None and bool(kind)) + (column["NULLABLE"] is None)
            if column["TYPE"] and spelled[column["TYPE"]] != kind.lower():
                faults.append(f"{name}.{key} is {kind}, not {spelled[column['TYPE']]}")
            if column["NULLABLE"] not in (None, nullable):
                faults.append(f"{name}.{key} is {'nullable' if nullable else 'NOT NULL'}")
    unclosed = [
        f"{name}: {said[name]['OPENED_BY'] if name in said else 'not listed'}" for name in real if name not in closed
    ]
    return Comparison(len(real), unclosed, sorted(faults), unknown)


def _version(path: Path) -> list[str]:
    """Numbers count by their value. A date's dashes, and the description after Flyway's `__`, do not count."""
    name = re.sub(r"(?<=\d)-(?=\d)", "", path.as_posix()).replace("__", " ")
    return [piece.zfill(20) if piece.isdecimal() else piece for piece in re.split(r"(\d+)", name)]


def _as_sent(script: str) -> str:
    """Return what a migration tool would send, for a server that takes it all at once."""
    for pattern, replacement in _TOOLS_WORK:
        script = re.sub(pattern, replacement, script, flags=re.I | re.M | re.S)
    return script


def _judge(project: dict[str, str], clone: Path, url: str) -> Comparison:
    server, pattern = project["server"], project["migrations"]
    with TemporaryDirectory() as folder, scratch_database(server, url) as execute:
        series = pattern.partition("*")[0].rpartition("/")[0]
        archive = subprocess.check_output(["git", "-C", clone, "archive", f"{project['commit']}:{series}"])
        Path(folder, series).mkdir(parents=True)
        # Steps in another language cannot be run here.
        subprocess.run(["tar", "-x", "--exclude=*.go", "-C", Path(folder, series)], input=archive, check=True)
        execute(project["setup"] or "SELECT 1")
        for number, script in enumerate(sorted(Path(folder).glob(pattern), key=_version)):
            if project["steps"] and number >= int(project["steps"]):
                script.unlink()
            elif (sql := _as_sent(script.read_text())).strip():
                try:
                    execute(sql)
                except Exception as error:
                    sys.exit(f"the server refuses step {number}, {script.relative_to(folder)}: {error}")
        command = ["sqlguard", "schema", "--format", "json", "--dialect", server, "--no-cache", "--jobs", "1"]
        listed = subprocess.run([sys.executable, "-m", *command], cwd=folder, capture_output=True, check=True).stdout
        return compare(server, execute, next(iter(json.loads(listed).values()))["TABLES"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, help="a folder with a clone of each project, named as its repository is")
    parser.add_argument("names", nargs="*", help="the projects to judge; by default all of migrated.tsv")
    parser.add_argument("--postgres", metavar="URL", required=True)
    parser.add_argument("--mysql", metavar="URL", required=True)
    arguments, results = parser.parse_args(), []
    for project in csv.DictReader(Path(__file__).with_suffix(".tsv").read_text().splitlines(), delimiter="\t"):
        name = project["repository"].partition("/")[2]
        if name in arguments.names or not arguments.names:
            print(f"{name} on {project['server']}", flush=True)
            result = _judge(project, arguments.clones / name, getattr(arguments, project["server"], ""))
            print(*(f"  WRONG: {fault}\n" for fault in result.faults), sep="", end="")
            print(*(f"  open: {table}\n" for table in result.unclosed), sep="", end="")
            print(f"  {result.tables} tables; {result.unknown} types or nullabilities unknown")
            results.append(result)
    tables, faults = sum(each.tables for each in results), sum(len(each.faults) for each in results)
    print(f"{tables - sum(len(each.unclosed) for each in results)} of {tables} tables are closed, with {faults} faults")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
