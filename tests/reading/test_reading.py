"""What `mine` reads from scripts in each dialect."""

import json
import re

import pytest
from support import CASES

from sqlguard.model.dialects import DIALECTS


def dialect_cases():
    for block in (CASES / "dialects.txt").read_text().split("\n=== ")[1:]:
        title, _, body = block.partition("\n")
        answers = {kind: set(names.split()) for kind, names in re.findall(r"^-> (\w+) (.*)$", body, re.M)}
        yield pytest.param(title.partition(":")[0], body.partition("\n-> ")[0], answers, id=title)


def squeezed(names):
    return {name.replace(" ", "") for name in names}


@pytest.mark.parametrize(("dialect", "sql", "answers"), list(dialect_cases()))
def test_dialect_case(folder, dialect, sql, answers):
    mined = folder.mine(sql, dialect)
    assert mined.gaps == []
    found = {"reads": squeezed(mined.reads), "writes": squeezed(mined.writes), "keys": squeezed(mined.keys)}
    assert {kind: names for kind, names in found.items() if names} == answers


@pytest.mark.parametrize(("dialect", "sql", "answers"), list(dialect_cases()))
def test_writes_are_found_with_no_dialect_given(folder, dialect, sql, answers):
    found = {name.rpartition(".")[2] for name in folder.mine(sql).writes}
    assert found >= {name.rpartition(".")[2] for name in answers.get("writes", ())}


REPORTED = [case for file in sorted(CASES.glob("statements*.json")) for case in json.loads(file.read_text())]


@pytest.mark.parametrize("case", REPORTED, ids=lambda case: case["id"])
def test_script_from_a_public_bug_report(folder, case):
    mined = folder.mine(case["sql"].encode(case.get("encoding", "utf-8")), case["dialect"])

    def pairs(listed):
        return {frozenset((f"{a}.{b}", f"{c}.{d}")) for a, b, c, d in listed}

    assert mined.gaps == []
    assert mined.writes == set(case["writes"])
    assert (mined.reads ^ set(case["reads"])) <= set(case.get("reads_optional", ()))
    keys = {frozenset(key.split("=")) for key in mined.keys}
    assert (keys ^ pairs(case["joins"])) <= pairs(case.get("joins_optional", ()))
    lines = sorted({row["line"] for row in mined.joins})
    assert lines == case.get("join_lines", lines)


@pytest.mark.parametrize("dialect", sorted(DIALECTS))
def test_plain_statements_in_every_dialect(folder, dialect):
    mined = folder.mine(
        "INSERT INTO s.c SELECT a.x FROM s.a AS a JOIN s.b AS b ON b.id = a.id; DELETE FROM s.d;", dialect
    )
    assert (mined.keys, mined.writes, mined.gaps) == ({"s.a.id=s.b.id"}, {"s.c", "s.d"}, [])


def test_the_json_of_a_write_over_a_cte(folder):
    mined = folder.mine(
        "WITH r AS (SELECT rider_id AS who FROM transit.ride)\n"
        "INSERT INTO mart.riders SELECT m.tier FROM r\n"
        "LEFT JOIN loyalty.member m ON m.id = r.who AND m.active = 1\n"
    )
    shared = {
        "script_name": "a.sql",
        "column": 1,
        "source_table": "r",
        "source_is_cte": True,
        "target_is_cte": False,
        "depth": 2,
    }
    assert mined.data["relationships"] == [
        {**shared, "line": 2, "relationship_type": "INSERT", "join_type": None, "target_table": "mart.riders"}
        | {"left_keys": None, "right_keys": None, "on_condition": None, "key_pairs": []},
        {**shared, "line": 3, "relationship_type": "JOIN", "join_type": "LEFT JOIN", "target_table": "loyalty.member"}
        | {"left_keys": ["who"], "right_keys": ["id"], "on_condition": "m.id = r.who AND m.active = 1"}
        | {"key_pairs": [["transit.ride", "rider_id", "loyalty.member", "id"]]},
    ]
    assert [tuple(use.values())[1:] for use in mined.data["tables"]] == [
        (1, "transit.ride", "reads", "select", False),
        (2, "mart.riders", "writes", "insert", False),
        (3, "loyalty.member", "reads", "select", False),
    ]


@pytest.mark.parametrize(
    ("dialect", "sql", "expected"),
    [
        (
            "tsql",
            "SELECT 1 FROM a GROUP\nBY x\nSELECT 1 FROM a\n\tleft\nouter join b ON b.i = a.i",
            (4, 2, "LEFT JOIN"),
        ),
        ("tsql", "SELECT 'é😀' FROM a FULL JOIN b ON b.i = a.i", (1, 20, "FULL OUTER JOIN")),
        ("tsql", "SELECT 1 FROM a,\n  b WHERE b.i = a.i", (2, 3, "INNER JOIN")),
        ("tsql", "SELECT 1 FROM a,\n (SELECT i FROM b) s WHERE s.i = a.i", (2, 2, "INNER JOIN")),
        ("tsql", "SELECT 1 FROM a\n OUTER APPLY (SELECT 1 x FROM b WHERE b.i = a.i) s", (2, 2, "OUTER APPLY")),
        ("tsql", "MERGE a\n USING b ON b.i = a.i WHEN MATCHED THEN DELETE;", (2, 2, "MERGE JOIN")),
        ("tsql", "SELECT 1 FROM a WHERE\n NOT EXISTS (SELECT 1 FROM b WHERE b.i = a.i)", (2, 2, "ANTI JOIN")),
        ("tsql", "EXEC ('SELECT ''x'' FROM a ' +\n ' JOIN b ON b.i = a.i')", (2, 4, "INNER JOIN")),
        ("postgres", "DELETE FROM a\nUSING b WHERE b.i = a.i", (2, 7, "INNER JOIN")),
        ("postgres", "SELECT {{ x(\n) }} FROM a {# c #} JOIN b ON b.i = a.i", (2, 21, "INNER JOIN")),
        ("oracle", "SELECT 1 FROM a, b WHERE a.i(+) = b.i", (1, 18, "RIGHT JOIN")),
        ("bigquery", "SELECT 1 FROM d.a, d.b WHERE b.i = a.i", (1, 20, "INNER JOIN")),
    ],
)
def test_a_join_starts_at_its_first_keyword(folder, dialect, sql, expected):
    assert [(row["line"], row["column"], row["join_type"]) for row in folder.mine(sql, dialect).joins] == [expected]


def test_a_join_has_a_row_for_each_source_and_keeps_computed_keys_as_written(folder):
    sql = "SELECT 1 FROM a CROSS JOIN b JOIN c ON ISNULL(c.x, 0) = a.x + 1 OR b.y = c.y AND c.z > a.z"
    rows = folder.mine(sql, "tsql").joins[1:]
    assert [(row["source_table"], row["left_keys"], row["right_keys"]) for row in rows] == [
        ("a", ["a.x + 1"], ["ISNULL(c.x, 0)"]),
        ("b", ["y"], ["y"]),
    ]


def test_a_row_number_or_a_count_is_not_a_base_column(folder):
    sql = """WITH c AS (SELECT ROW_NUMBER() OVER (ORDER BY x) n, COUNT(y) m, CASE WHEN z = 1 THEN w END v FROM a)
             SELECT 1 FROM c JOIN b ON b.n = c.n AND b.m = c.m AND b.v = c.v"""
    assert folder.mine(sql, "tsql").keys == {"a.w=b.v"}


def test_each_insert_of_a_dump_has_its_own_line(folder):
    sql = "".join(f"INSERT [dbo].[a] ([x]) VALUES (N'{n}')\nGO\n" for n in range(3)) + "DELETE FROM b\n"
    assert [(use["line"], use["table"]) for use in folder.mine(sql, "tsql").data["tables"]] == [
        (1, "dbo.a"),
        (3, "dbo.a"),
        (5, "dbo.a"),
        (7, "b"),
    ]


def test_an_upsert_among_plain_inserts_keeps_its_own_kind(folder):
    insert = "INSERT INTO log VALUES (E'it\\'s', $$)$$)"
    plain = "INSERT INTO log VALUES (1)"
    folder.write(
        {"a.sql": f"{plain};\n{plain};\n{plain} ON CONFLICT (i) DO UPDATE SET i = 2;\n{insert};\nDELETE FROM log"}
    )
    folder.write(
        {
            "sqlguard.toml": 'dialect = "postgres"\nrules.protected-table-write.tables = [{ name = "log", allow = ["insert"] }]'
        }
    )
    assert [line for _, line, _ in folder.findings()] == [3, 5]


def test_teradatas_short_keywords(folder):
    mined = folder.mine("INS INTO a SEL * FROM b; DEL FROM c;", "teradata")
    assert (mined.reads, mined.writes, mined.gaps) == ({"b"}, {"a", "c"}, [])


def test_sql_that_psql_builds_from_a_result_is_a_gap(folder):
    [gap] = folder.mine("SELECT 'DROP TABLE ' || name FROM a \\gexec\n", "postgres").gaps
    assert gap["reason"] == "dynamic SQL whose text is unknown"


UNNAMED = """count(*) | max(n) OVER () | coalesce(n, 1) | n::text | (n) | lower(s)::varchar | CAST(upper(s) AS text) | a[1]
| trim(s) | trim(LEADING 'x' FROM s) | extract(year FROM now()) | position('a' IN s) | substring(s FROM 1 FOR 2) | now()
| overlay(s PLACING 'x' FROM 1) | ARRAY[n] | ARRAY(SELECT 1) | ROW(n, s) | EXISTS (SELECT 1) | CASE WHEN n = 1 THEN s END
| xmlelement(name count, n)::text | xmlforest(n) | nullif(n, 1) | greatest(n, 1) | n + 1 | (n + 1)::text | s || 'x' | -n
| s COLLATE "C" | now() AT TIME ZONE 'utc' | current_date | pg_catalog.lower(s) | string_agg(s, ',') FILTER (WHERE n > 0)
| percentile_cont(0.5) WITHIN GROUP (ORDER BY 1) | (SELECT 1 AS one) | 'x'::text | date '2020-01-01' | date_part('day', now())
| char_length(s) | to_char(n, '9') | mod(n, 2) | n % 2 | s::json ->> 'a' | (t).n | date(now()) | n IS NULL | unnest(a)"""


@pytest.mark.parametrize("db", ["postgres"], indirect=True)
def test_an_item_with_no_alias_is_named_as_postgresql_does_or_not_at_all(folder, db):
    ddl = "CREATE TABLE t (n int, s text, a int[])"
    db.execute(ddl)
    files = {"ddl.sql": ddl}
    with db.engine.connect() as connection:
        for number, item in enumerate(re.split(r"\s\|\s", UNNAMED)):
            query = f"SELECT {item} FROM t"
            [name] = connection.exec_driver_sql(query, execution_options={"no_parameters": True}).keys()
            files[f"{number}.sql"] = f'SELECT q."{name}" FROM ({query}) q;\nSELECT q.other FROM ({query}) q'
    findings = folder.write(files).findings("--dialect", "postgres")
    assert [files[path] for path, line, _ in findings if line == 1] == []
    assert len(findings) > 20
