"""Rewrite a table of sqlguard/functions/ from a server's own catalogue. Give it servers that can be thrown away.

    python tools/function_tables.py postgres URL...   # one server of each version, oldest first
    python tools/function_tables.py mysql SOCKET      # MariaDB, as root
    python tools/function_tables.py duckdb
    python tools/function_tables.py sqlite

What a catalogue does not list, such as the forms of the grammar, is written below the table's last comment,
and is kept. A function that is listed there is left out of the generated part.
"""

import re
import sqlite3
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import psycopg
import pymysql

TABLES = Path(__file__).parent.parent / "sqlguard" / "functions"
NOT_GENERATED = "# Not generated"
MOST_PROBED = 9


class Row(NamedTuple):
    name: str
    parameters: str
    result: str
    kind: str = "scalar"
    nulls: str = ""
    since: str = ""
    extension: str = ""


def listed(types: list[str], optional: int = 0, variadic: bool = False) -> str:
    marked = [each + "?" * (at >= len(types) - optional) for at, each in enumerate(types)]
    return ",".join(marked) + "..." * variadic


PG_FUNCTIONS = """
WITH named AS (
    SELECT t.oid, coalesce(e.typname || '[]', t.typname) AS name
    FROM pg_type t LEFT JOIN pg_type e ON e.typarray = t.oid
)
SELECT p.proname,
    ARRAY(SELECT name FROM unnest(p.proargtypes) WITH ORDINALITY a (oid, n) JOIN named USING (oid) ORDER BY n),
    p.pronargdefaults, (SELECT name FROM named WHERE oid = p.provariadic),
    (SELECT name FROM named WHERE oid = p.prorettype), p.prokind, p.proretset, p.proisstrict, coalesce(x.extname, '')
FROM pg_proc p
LEFT JOIN pg_depend d ON d.objid = p.oid AND d.deptype = 'e' AND d.classid = 'pg_proc'::regclass
LEFT JOIN pg_extension x ON x.oid = d.refobjid
WHERE p.prokind <> 'p' AND NOT 'internal'::regtype = ANY (p.proargtypes)
    AND (p.pronamespace = 'pg_catalog'::regnamespace OR x.extname IS NOT NULL)
"""
# A strict function may still give NULL for what it does not find, which only those of plain values seldom look for.
PG_PLAIN = re.compile(r"int[248]|float[48]|numeric|text|bpchar|varchar|bool|date|time.*|interval|bytea|uuid")
PG_SEARCHES = re.compile(r"pg_|regexp_(match|substr)|substring|to_(reg|char|number)|current_setting|has_|uuid_extract")


def postgres(*urls: str) -> Iterator[Row]:
    first_seen: dict[tuple[str, str], Row] = {}
    for at, url in enumerate(urls):
        with psycopg.connect(url, autocommit=True) as server:
            for (extension,) in server.execute("SELECT name FROM pg_available_extensions ORDER BY 1").fetchall():
                if url == urls[-1]:
                    with suppress(psycopg.Error):
                        server.execute(f'CREATE EXTENSION "{extension}" CASCADE')
            version = str(server.info.server_version // 10_000) if at else ""
            for row in (_postgres_row(*each) for each in server.execute(PG_FUNCTIONS)):
                # A later version may add an optional parameter, and then both forms are listed.
                key = row.name, row.parameters + row.extension
                since = first_seen[key].since if key in first_seen else "" if row.extension else version
                first_seen[key] = row._replace(since=since)
    yield from first_seen.values()


def _postgres_row(*found: Any) -> Row:
    name, types, defaults, repeated, result, kind, is_set, is_strict, extension = found
    is_plain = is_strict and all(map(PG_PLAIN.fullmatch, types)) and not PG_SEARCHES.match(name) and not is_set
    nulls = "strict" if is_plain else ""
    if kind in "aw":
        nulls = "never" if re.fullmatch(r"(regr_)?count|\w*rank|row_number|cume_dist|ntile", name) else "maybe"
    parameters = listed([*types[:-1], repeated] if repeated else types, defaults, bool(repeated))
    kind = {"a": "aggregate", "w": "window"}.get(kind, "table" if is_set else "scalar")
    return Row(name.lower(), parameters, result, kind, nulls, "", extension)


def duck() -> Iterator[Row]:
    query = "SELECT function_name, function_type, parameter_types, varargs, return_type FROM duckdb_functions()"
    for name, kind, types, repeated, result in duckdb.connect().execute(query).fetchall():
        if not name.isidentifier() or kind == "pragma":
            continue
        if kind.startswith("table"):
            yield Row(name.lower(), "any?...", "?", "table")
            continue
        parameters = [_duck_type(each, "any") for each in (*types, *[repeated] * bool(repeated))]
        # The catalogue does not say which parameters of a macro or a window function have defaults.
        optional = len(parameters) if kind == "macro" else max(len(parameters) - 1, 0) if kind == "window" else 0
        result = "$1" if result == "T" and types[:1] == ["T"] else _duck_type(result, "?")
        if "any" in result:
            result = "$1" if result == "any" and kind != "scalar" and parameters[:1] == ["any"] else "?"
        nulls = "never" if name in ("count", "count_star") else "maybe" if kind == "aggregate" else ""
        kind = "scalar" if kind == "macro" else kind
        yield Row(name.lower(), listed(parameters, optional or bool(repeated), bool(repeated)), result, kind, nulls)


def _duck_type(text: str | None, unknown: str) -> str:
    if not text or '"' in text:
        return unknown
    return re.sub(r"^[tkv]\b", "any", re.sub(r"\(.*\)", "", text.lower())).replace("lambda", "any")


def sqlite() -> Iterator[Row]:
    with closing(sqlite3.connect(":memory:")) as server:
        query = "SELECT name, type, narg, builtin FROM pragma_function_list WHERE name GLOB '[a-z]*'"
        for name, kind, count, is_core in server.execute(query).fetchall():
            # From -3 down, a count gives the fewest arguments.
            parameters = listed(["any"] * count) if count >= 0 else listed(["any"] * max(-count - 1, 1), 1, True)
            if kind == "w":
                try:
                    server.execute(f"EXPLAIN SELECT {name}({','.join('?' * count)})", [None] * count)
                    kind = "a"
                except sqlite3.OperationalError:
                    pass
            kind = {"s": "scalar", "a": "aggregate", "w": "window"}[kind]
            yield Row(name, parameters, "?", kind, extension="" if is_core else "optional")


# The client's codes for types.
MYSQL_TYPES = {1: "int", 2: "int", 3: "int", 8: "bigint", 9: "int", 4: "double", 5: "double", 246: "decimal"}
MYSQL_TYPES |= {7: "datetime", 10: "date", 11: "time", 12: "datetime", 253: "varchar", 254: "varchar"}
MYSQL_NAMES = (
    "SELECT lower(function) FROM information_schema.sql_functions UNION SELECT lower(name) FROM mysql.help_topic"
)


def mysql(socket: str) -> Iterator[Row]:
    """MariaDB lists only names, so each is called with every count of arguments, of several types, on no rows."""
    with pymysql.connect(unix_socket=socket, user="root") as server, server.cursor() as cursor:
        cursor.execute("CREATE OR REPLACE DATABASE probe")
        cursor.execute("USE probe")
        cursor.execute("CREATE TABLE t (i int, s varchar(9), d date, f double, n decimal(9, 2), g geometry)")

        def result(name: str, column: str, count: int) -> str | None:
            try:
                cursor.execute(f"SELECT {name}({','.join([column] * count)}) FROM t LIMIT 0")
            except pymysql.Error as error:
                # A syntax error, a wrong count, or no such function. Any other is about the arguments' types.
                return None if error.args[0] in (1064, 1582, 1305, 1630, 1241) else ""
            return MYSQL_TYPES.get(cursor.description[0][1], "?")

        cursor.execute(MYSQL_NAMES)
        for name in sorted(name for (name,) in cursor.fetchall() if name.isidentifier()):
            counts = [count for count in range(MOST_PROBED + 1) if result(name, "i", count) is not None]
            if not counts:
                continue
            results = {result(name, column, count) for column in "isdfn" for count in counts[:3]} - {"", None}
            is_variadic = counts[-1] >= MOST_PROBED - 1
            most = counts[0] + 1 if is_variadic else counts[-1]
            parameters = listed(["any"] * most, most - counts[0], is_variadic)
            yield Row(name, parameters, str(results.pop()) if len(results) == 1 else "?")
        cursor.execute("DROP DATABASE probe")


def main(dialect: str, *servers: str) -> None:
    readers: dict[str, Callable[..., Iterator[Row]]] = {
        "postgres": postgres,
        "mysql": mysql,
        "duckdb": duck,
        "sqlite": sqlite,
    }
    path = TABLES / f"{dialect}.tsv"
    kept = NOT_GENERATED + path.read_text().partition(NOT_GENERATED)[2]
    taken = {name for line in kept.splitlines()[1:] for name in line.partition("\t")[0].split()}
    names = defaultdict(list)
    for row in sorted(set(readers[dialect](*servers))):
        if row.name not in taken:
            names["\t".join(row[1:]).rstrip("\t")].append(row.name)
    lines = (f"{' '.join(each)}\t{row}\n" for row, each in names.items())
    path.write_text(f"# Generated by tools/{Path(__file__).name}.\n{''.join(lines)}{kept}")


if __name__ == "__main__":
    main(*sys.argv[1:])
