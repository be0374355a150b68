"""Real servers judge statements that mix types at random. They reject each error, and most rejections are reported.

Set SQLGUARD_JUDGED_SEEDS, as in `0:20`, for a longer run.
"""

import os
import random
import re
from contextlib import closing

import duckdb
import psycopg
import pytest

SEEDS = range(*map(int, os.environ.get("SQLGUARD_JUDGED_SEEDS", "0:1").split(":")))
STATEMENTS = 700
RULES = "type-mismatch,join-key-type-mismatch,invalid-write,bad-call"
TABLE = """CREATE TABLE sale (id int NOT NULL, units smallint, price decimal(5, 2), ratio double precision,
    code varchar(4) NOT NULL, note text, day date, stamp timestamp, paid boolean, state {state})"""
SCHEMAS = {
    "postgres": ["CREATE TYPE state AS ENUM ('open', 'paid')", TABLE.format(state="state")],
    "duckdb": ["CREATE TYPE state AS ENUM ('open', 'paid')", TABLE.format(state="state")],
    "mysql": [TABLE.format(state="enum('open', 'paid')").replace("timestamp", "datetime")],
}
# DuckDB converts a literal only once some row needs it.
ROWS = """INSERT INTO sale VALUES (1, 1, 1, 1, '1', '1', '2026-01-01', '2026-01-01', true, 'open'),
    (7, 5, 99, 98, '22', '33', '2999-01-01', '2999-01-02', false, 'paid')"""
# Values of one family agree, so a statement is mostly right unless it strays into another.
FAMILIES = [
    "id|units|price|ratio|1|2.5|'3'|id + 1|abs(price)|length(code)|40000|1234.5",
    "code|note|'ab'|lower(note)|concat(code, id)|'far too long'",
    "day|stamp|'2026-02-28'|'2026-02-30'|current_date|least(day, current_date)",
    "NOT paid|true|id > 1",
    "state|'open'|'payed'",
]
COLUMNS = ["id|units|price|ratio", "code|note", "day|stamp", "paid", "state"]
FORMS = """SELECT 1 FROM sale WHERE {column} = ({value})
    SELECT 1 FROM sale WHERE ({value}) < {column}
    SELECT 1 FROM sale WHERE {column} IN ({value}, {value})
    SELECT 1 FROM sale WHERE {column} BETWEEN {column} AND ({value})
    SELECT 1 FROM sale WHERE {column} IN (SELECT {column} FROM sale)
    SELECT 1 FROM sale a JOIN sale b ON a.{column} = b.{column}
    SELECT coalesce({column}, {value}) FROM sale
    SELECT CASE WHEN id > 0 THEN {column} ELSE {value} END FROM sale
    SELECT {column} FROM sale UNION SELECT {value} FROM sale
    WITH t AS (SELECT max({column}) AS top FROM sale) SELECT 1 FROM t, sale WHERE top = {column}
    SELECT {column} + ({value}) FROM sale
    SELECT {column} * {column} FROM sale
    SELECT {function}({column}) FROM sale
    SELECT {function}({column}, {value}) FROM sale
    SELECT 1 FROM sale WHERE {aggregate}({column}) IS NULL
    SELECT 1 FROM sale WHERE {column} LIKE '1%'
    UPDATE sale SET {column} = ({value})
    UPDATE sale SET {column} = {literal}
    UPDATE sale SET {column} = NULL
    INSERT INTO sale (id, code, {optional}) VALUES (2, 'b', {literal})
    INSERT INTO sale ({column}, note) SELECT {value}, 'a' FROM sale WHERE id = 1"""
# These depend on the rows, which sqlguard cannot see.
OF_ROWS = re.compile(r"when casting from source column|Unimplemented type for cast|out of range|Out of range")


def random_statement(rng):
    own = rng.randrange(len(FAMILIES))

    def pick(lists, fits=lambda _: True):
        family = own if rng.random() < 0.75 else rng.randrange(len(lists))
        return rng.choice(list(filter(fits, lists[family].split("|"))) or ["note"])

    parts = {
        "column": lambda: pick(COLUMNS),
        "optional": lambda: pick(COLUMNS, lambda name: name not in ("id", "code")),
        "value": lambda: pick(FAMILIES),
        "literal": lambda: pick(FAMILIES, re.compile(r"['\d]|true").match),
        "function": lambda: rng.choice("abs lower length round sum avg max left nullif upper floor".split()),
        "aggregate": lambda: rng.choice(["max", "min", "count"]),
    }
    return re.sub(r"\{(\w+)\}", lambda part: parts[part[1]](), rng.choice(FORMS.splitlines()).strip())


@pytest.fixture(params=SCHEMAS)
def server(request):
    if request.param == "postgres":
        connection = psycopg.connect(request.getfixturevalue("postgres_server").new_database().url, autocommit=True)
    elif request.param == "mysql":
        connection = request.getfixturevalue("mariadb").engine.raw_connection()
    else:
        connection = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    with closing(connection):
        cursor = connection.cursor()
        for statement in (*SCHEMAS[request.param], ROWS):
            cursor.execute(statement)
        yield request.param, cursor


def rejection(cursor, statement):
    cursor.execute("BEGIN")
    try:
        cursor.execute(statement)
    except Exception as error:
        return str(error).partition("\n")[0]
    finally:
        cursor.execute("ROLLBACK")
    return ""


@pytest.mark.parametrize("seed", SEEDS)
def test_errors_are_what_the_server_rejects(folder, server, seed):
    (dialect, cursor), rng = server, random.Random(seed)
    statements = sorted({random_statement(rng) for _ in range(STATEMENTS)})
    folder.write({"migrations/V1__sale.sql": ";\n".join(SCHEMAS[dialect]), "a.sql": ";\n".join(statements)})
    findings = folder.data("check", "--no-cache", "--dialect", dialect, "--select", RULES)["findings"]
    errors = {each["line"]: each["message"] for each in findings if each["severity"] == "error"}
    reported = {each["line"] for each in findings if each["severity"] != "note"}
    reasons = {line: rejection(cursor, statement) for line, statement in enumerate(statements, 1)}
    false = [f"{statements[line - 1]}: {message}" for line, message in errors.items() if not reasons[line]]
    rejected = {line for line, reason in reasons.items() if reason and (line in reported or not OF_ROWS.search(reason))}
    missed = [f"{statements[line - 1]}: {reasons[line]}" for line in sorted(rejected - reported)]
    print(*missed, f"TOTAL {dialect}: {len(rejected)} rejected, {len(missed)} missed, {len(false)} false", sep="\n")
    assert not false, "\n".join(false)
    assert len(rejected) > STATEMENTS / 20
    assert len(missed) <= 0.1 * len(rejected)
