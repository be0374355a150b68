"""Rewrite a table of sqlguard/datatypes/ from a server's own catalogue.

    python tools/type_tables.py postgres URL   # the newest version
    python tools/type_tables.py duckdb

The rows above the table's last comment are from the manual, and are kept.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import duckdb
import psycopg

TABLES = Path(__file__).parent.parent / "sqlguard" / "datatypes"
GENERATED = "# Generated from "
# The operators that the parser gives a name to. Every kind of equality is looked up as `=`, and LIKE as `~~`.
SIGNS = ["=", "<", "+", "-", "*", "/", "%", "&", "|", "||", "->", "->>", "#>", "#>>", "@>", "&&", "~~"]

PG_KINDS = {
    "INTEGER": "int2 int4 int8",
    "DECIMAL": "numeric",
    "FLOAT": "float4 float8",
    "TEXT": "text varchar bpchar name",
    "BINARY": "bytea",
    "BOOLEAN": "bool",
    "DATE": "date",
    "TIME": "time timetz",
    "TIMESTAMP": "timestamp timestamptz",
    "INTERVAL": "interval",
    "UUID": "uuid",
    "JSON": "json jsonb",
}
# The grammar's own names for types, which the catalogue does not list.
PG_ALIASES = {
    "int2": "smallserial,serial2",
    "int4": "int,serial,serial4",
    "int8": "bigserial,serial8",
    "numeric": "decimal,dec",
    "float8": "float",
    "bpchar": "char,nchar",
    "varchar": "char varying",
}
PG_TYPES = """
SELECT oid, format_type(oid, NULL), typname, typlen, typcategory = 'R', typispreferred FROM pg_type
WHERE typnamespace = 'pg_catalog'::regnamespace AND typtype IN ('b', 'r', 'm') AND typcategory NOT IN ('A', 'Z')
ORDER BY 2
"""
PG_CASTS = "SELECT castcontext, castsource, casttarget FROM pg_cast WHERE castsource <> casttarget AND oid < 16384"
PG_OPERATORS = """
SELECT oprname, format_type(nullif(oprleft, 0), NULL), format_type(oprright, NULL), format_type(oprresult, NULL)
FROM pg_operator WHERE oprname = ANY (%s) AND oprnamespace = 'pg_catalog'::regnamespace
"""


def bounds(bits: int, is_signed: bool = True) -> list[str]:
    return [str(-(2 ** (bits - 1)) * is_signed), str(2 ** (bits - is_signed) - 1)]


def postgres(url: str) -> Iterator[list[str]]:
    kinds = {name: kind for kind, names in PG_KINDS.items() for name in names.split()}
    with psycopg.connect(url) as server:
        yield [f"{GENERATED}PostgreSQL {server.info.server_version // 10000}"]
        types = server.execute(PG_TYPES).fetchall()
        for _, label, name, size, is_range, is_preferred in types:
            names = ",".join(dict.fromkeys(filter(None, (label, name, PG_ALIASES.get(name)))))
            kind = kinds.get(name, "RANGE" if is_range else "OTHER")
            yield ["type", names, kind, *(bounds(8 * size) if kind == "INTEGER" else ())]
            if is_preferred:
                yield ["preferred", label]
        labels, levels = dict(row[:2] for row in types), {"i": "implicit", "a": "assigned", "e": "explicit"}
        yield from sorted(
            ["cast", levels[level], labels[source], labels[target]]
            for level, source, target in server.execute(PG_CASTS)
            if source in labels and target in labels
        )
        yield from sorted(
            ["operator", sign, ",".join(filter(None, operands)), result]
            for sign, *operands, result in server.execute(PG_OPERATORS, [SIGNS])
        )


DUCKDB_BITS = {"tinyint": 8, "smallint": 16, "integer": 32, "bigint": 64, "hugeint": 128}
# Each type, with its kind and a value to try conversions on.
DUCKDB_TYPES = {
    **dict.fromkeys((*DUCKDB_BITS, *(f"u{name}" for name in DUCKDB_BITS), "bignum"), ("INTEGER", "1")),
    "decimal": ("DECIMAL", "1"),
    **dict.fromkeys(("float", "double"), ("FLOAT", "1")),
    "varchar": ("TEXT", "1"),
    "blob": ("BINARY", "1"),
    "boolean": ("BOOLEAN", "1"),
    "date": ("DATE", "2020-01-01"),
    **dict.fromkeys(("time", "time with time zone"), ("TIME", "01:00:00")),
    **dict.fromkeys(("timestamp", "timestamp with time zone"), ("TIMESTAMP", "2020-01-01")),
    "interval": ("INTERVAL", "1 day"),
    "uuid": ("UUID", "0" * 32),
    "variant": ("OTHER", "1"),
}
DUCKDB_OPERATORS = """
SELECT DISTINCT function_name, lower(array_to_string(parameter_types, ',')), lower(return_type)
FROM duckdb_functions() WHERE function_name = ANY ($signs) AND parameter_types <> []
ORDER BY ALL
"""


def duckdb_conversion(server: duckdb.DuckDBPyConnection, source: str, target: str) -> str:
    """DuckDB finds only as it reads a row that a cast does not exist, so each is tried on a value."""
    value = f"'{DUCKDB_TYPES[source][1]}'::{source}"
    if server.execute(f"SELECT can_cast_implicitly({value}, NULL::{target})").fetchall()[0][0]:
        return "implicit"
    with suppress(duckdb.InvalidInputException, duckdb.OutOfRangeException):
        try:
            server.execute(f"SELECT ({value})::{target}")
        except duckdb.ConversionException as error:
            if "Unimplemented type for cast" in str(error):
                return "never"
    return "equated"


def duckdb_rows() -> Iterator[list[str]]:
    server = duckdb.connect(config={"autoinstall_known_extensions": False})
    yield [f"{GENERATED}DuckDB {duckdb.__version__.rpartition('.')[0]}"]
    aliases = "SELECT DISTINCT lower(type_name) FROM duckdb_types() WHERE lower(logical_type) = ? ORDER BY 1"
    for name, (kind, _) in DUCKDB_TYPES.items():
        others = [alias for (alias,) in server.execute(aliases, [name]).fetchall() if alias not in (name, "json")]
        bits = DUCKDB_BITS.get(name.removeprefix("u"))
        yield ["type", ",".join([name, *others]), kind, *(bounds(bits, name[0] != "u") if bits else ())]
    for source in DUCKDB_TYPES:
        by_level = defaultdict(list)
        for target in DUCKDB_TYPES:
            by_level[duckdb_conversion(server, source, target)].append(target)
        yield from (["cast", level, source, ",".join(by_level[level])] for level in sorted(by_level.keys() - {"never"}))
    signs = ["+", "-", "*", "/", "%", "&", "|", "~~"]
    yield from (["operator", *row] for row in server.execute(DUCKDB_OPERATORS, {"signs": signs}).fetchall())


def generated(dialect: str, *arguments: str) -> list[str]:
    return ["\t".join(row) for row in (postgres(*arguments) if dialect == "postgres" else duckdb_rows())]


def main(dialect: str, *arguments: str) -> None:
    path = TABLES / f"{dialect}.tsv"
    kept = path.read_text().partition(GENERATED)[0]
    path.write_text(kept + "\n".join(generated(dialect, *arguments)) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
