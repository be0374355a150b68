"""The Python API, and through it the tracing of columns."""

import re
import sys
from concurrent.futures import ThreadPoolExecutor

import pandas
import polars
import pytest
from question_cases import library, picked
from support import CHECKOUT, run

import sqlguard

TRIPS = """WITH lately AS (SELECT van_id, miles FROM fleet.trip WHERE ended >= DATEADD('day', -30, CURRENT_DATE))
SELECT t.van_id, band AS size
FROM lately t
LEFT JOIN rates.tariff f ON f.from_miles = t.miles + 5"""
QUESTIONS = "relationships key_pairs tables deps columns outputs aliases comparisons filters graph gaps".split()


def read(sql, dialect="snowflake", **settings):
    inventory = sqlguard.read_sql(sql, dialect=dialect, **settings)
    assert not inventory.gaps()
    return inventory


def test_a_query_with_a_cte():
    trips = read(TRIPS)
    assert picked(trips.deps(), "table") == ["fleet.trip", "rates.tariff"]
    assert picked(trips.columns(), "line", "clause", "name", "tables") == [
        (1, "select", "van_id", ("fleet.trip",)),
        (1, "select", "miles", ("fleet.trip",)),
        (1, "where", "ended", ("fleet.trip",)),
        (2, "select", "van_id", ("fleet.trip",)),
        (2, "select", "band", ("rates.tariff",)),
        (4, "join", "from_miles", ("rates.tariff",)),
        (4, "join", "miles", ("fleet.trip",)),
    ]
    assert picked(trips.outputs(), "name", "sources") == [
        ("van_id", ("fleet.trip.van_id",)),
        ("size", ("rates.tariff.band",)),
    ]
    assert picked(trips.aliases(alias="T"), "name", "tables") == [
        ("van_id", ("fleet.trip",)),
        ("miles", ("fleet.trip",)),
    ]
    assert picked(
        trips.comparisons(), "join_type", "left_sources", "left_expression", "right_sources", "right_expression"
    ) == [("LEFT JOIN", ("fleet.trip.miles",), "t.miles + 5", ("rates.tariff.from_miles",), None)]
    assert picked(trips.filters(), "clause", "operator", "text", "sources") == [
        ("WHERE", ">=", "ended >= DATEADD('day', -30, CURRENT_DATE)", ("fleet.trip.ended",))
    ]


def test_ddl_narrows_the_tables_of_a_bare_column():
    sql = "WITH c AS (SELECT plate FROM d.s.van v JOIN d.s.depot p ON p.id = v.depot) SELECT c.plate FROM c"

    def plates(**settings):
        return {(row.tables, row.certain) for row in read(sql, **settings).columns() if row.name == "plate"}

    assert plates() == {(("d.s.depot", "d.s.van"), False)}
    assert plates(files={"ddl.sql": "CREATE TABLE d.s.van (plate TEXT, depot INT)"}) == {(("d.s.van",), True)}


def test_a_bare_column_in_a_subquery_may_be_the_outer_querys():
    columns = read("SELECT 1 FROM a WHERE EXISTS (SELECT 1 FROM b WHERE b.i = parent)").columns()
    assert picked(columns, "name", "tables", "certain") == [("i", ("b",), True), ("parent", ("a", "b"), False)]


CHAIN = "WITH c0 AS (SELECT a AS x0 FROM t)" + "".join(
    f", c{n} AS (SELECT x{n - 1} + 1 AS x{n} FROM c{n - 1})" for n in range(1, 7)
)
DOUBLING = "WITH c0 AS (SELECT * FROM t)" + "".join(
    f", c{n} AS (SELECT * FROM c{n - 1} a, c{n - 1} b)" for n in range(1, 40)
)


@pytest.mark.parametrize(
    ("sql", "lineage"),
    [
        (f"{CHAIN} SELECT x6 FROM c6", "x6: t.a"),
        (f"{DOUBLING} SELECT * FROM c39", "*: t.*"),
        ("SELECT a FROM t UNION ALL SELECT b FROM u", "a: t.a u.b"),
        ("SELECT * FROM t UNION SELECT * FROM u", "*: t.* u.*"),
        ("SELECT * FROM (SELECT a AS b, * FROM t) d", "b: t.a; *: t.*"),
        ("SELECT d.* EXCLUDE (c) FROM (SELECT a, c FROM t) d", "a: t.a"),
        ("SELECT a FROM (SELECT * FROM t, u) d", "a: t.a u.a"),
        ("SELECT COUNT(a) AS n, CASE WHEN b > 0 THEN c END AS d, 1 FROM t", "n: t.a; d: t.b t.c; column 3: "),
        ("SELECT (SELECT MAX(b) FROM u) AS m FROM t", "m: u.b"),
        ("INSERT INTO z (p, q) SELECT a, b FROM t", "p: t.a; q: t.b"),
        ("CREATE TABLE z (p INT); INSERT INTO z SELECT a FROM t", "p: t.a"),
        ("UPDATE z SET p = t.a FROM t WHERE t.i = z.i", "p: t.a"),
        ("CREATE VIEW v (p) AS SELECT a FROM t; SELECT * FROM v", "p: t.a; p: t.a"),
    ],
)
def test_lineage_of_outputs(sql, lineage):
    assert "; ".join(f"{row.name}: {' '.join(row.sources)}" for row in read(sql).outputs()) == lineage


@pytest.mark.parametrize(
    ("rest", "compared"),
    [
        ("JOIN b USING (i, j)", ["a.i = b.i", "a.j = b.j"]),
        ("JOIN b ON b.i = a.i OR b.j = a.j AND b.ok = 1", ["a.i = b.i", "a.j = b.j"]),
        ("JOIN b ON b.i >= a.i AND b.j * 2 < LEN(a.j)", ["a.i <= b.i", "LEN(a.j) > b.j * 2"]),
        (
            "JOIN b ON a.d BETWEEN b.lo AND b.hi + 1 AND a.s NOT LIKE b.p || '%'",
            ["a.d BETWEEN b.lo AND b.hi + 1", "a.s NOT LIKE b.p || '%'"],
        ),
        ("JOIN b ON x = y", ["x = y"]),
        ("JOIN b ON CAST(a.i AS TEXT) = b.i", ["CAST(a.i AS TEXT) = b.i"]),
        (", b WHERE b.i = a.i + 1", ["a.i + 1 = b.i"]),
        ("WHERE a.i IN (SELECT j FROM b)", ["a.i = b.j"]),
        ("CROSS JOIN b", []),
    ],
)
def test_join_comparisons(rest, compared):
    rows = read(f"SELECT 1 FROM a {rest}").comparisons()
    assert [
        f"{r.left_expression or r.left_columns[0]} {r.operator} {r.right_expression or r.right_columns[0]}"
        for r in rows
    ] == compared


@pytest.mark.parametrize(
    ("operator", "test"),
    [
        ("<>", "(a + 1) * 2 != 4"),
        ("BETWEEN", "a BETWEEN 1 AND 2"),
        ("NOT BETWEEN", "a NOT BETWEEN 1 AND 2"),
        ("NOT IN", "a NOT IN (1, 2)"),
        ("NOT ILIKE", "a NOT ILIKE 'x and y'"),
        ("LIKE", "a LIKE 'not like'"),
        ("IS NOT NULL", "a IS NOT NULL"),
        ("IS NULL", "NOT a IS NOT NULL"),
        ("NOT =", "NOT (a = 1)"),
        ("IS TRUE", "a"),
        ("=", "CASE WHEN a = 1 AND a = 2 THEN 1 END = 1"),
        ("=", "(SELECT 1) = a"),
    ],
)
def test_a_filter_keeps_its_words(operator, test):
    rows = read(f"SELECT 1 FROM t WHERE z = 0 AND (\n{test}\nOR y = 1) ORDER BY 1").filters()
    assert picked(rows, "line", "operator", "text") == [(1, "=", "z = 0"), (2, operator, test), (3, "=", "y = 1")]
    assert rows[1].sources == ("t.a",)


def test_having_and_qualify_see_the_select_lists_aliases():
    sql = "SELECT g, SUM(a) AS total FROM t WHERE (p, q) = (1, 2) GROUP BY g HAVING total > 9 QUALIFY RANK() OVER (ORDER BY g) = 1"
    assert picked(read(sql).filters(), "clause", "text", "sources") == [
        ("WHERE", "(p, q) = (1, 2)", ("t.p",)),
        ("WHERE", "(p, q) = (1, 2)", ("t.q",)),
        ("HAVING", "total > 9", ("t.a",)),
        ("QUALIFY", "RANK() OVER (ORDER BY g) = 1", ("t.g",)),
    ]


def test_columns_of_order_by_and_of_merges_tests():
    columns = read("SELECT a AS b FROM t ORDER BY b, c DESC").columns()
    assert picked(columns, "clause", "sources") == [
        ("select", ("t.a",)),
        ("order by", ("t.a",)),
        ("order by", ("t.c",)),
    ]
    columns = read("MERGE INTO t USING s ON s.i = t.i WHEN MATCHED AND s.gone THEN DELETE").columns()
    assert picked(columns, "clause", "sources")[-1] == ("when", ("s.gone",))


def test_paths_narrow_the_answers_and_keep_the_ddl(folder):
    reports = sqlguard.read_paths(library(folder).root / "reports")
    assert reports.scripts == ("reports/fines.sql", "reports/late.sql")
    assert picked(reports.outputs(folder.root / "reports/late.sql"), "sources") == [("lib.member.name",)]
    assert picked(reports.relationships(join_type=["full"], table="fine"), "line") == [2]


@pytest.mark.parametrize(
    "ask",
    [
        lambda: sqlguard.read_paths("absent"),
        lambda: sqlguard.read_sql("", dialect="nonsense"),
        lambda: sqlguard.read_sql("", config={"nonsense": 1}),
        lambda: read(TRIPS).relationships(tabel="trip"),
        lambda: read(TRIPS).counts("nonsense"),
        lambda: read(TRIPS).graph("nonsense"),
        lambda: read(TRIPS).uses(""),
    ],
)
def test_bad_input_raises_a_usage_error(folder, ask):
    with pytest.raises(sqlguard.UsageError, match=r"unknown|no such"):
        ask()


@pytest.mark.parametrize("question", QUESTIONS)
def test_answers_are_immutable_and_load_into_data_frames(question):
    rows = getattr(read(TRIPS), question)()
    assert hash(rows) == hash(getattr(read(TRIPS), question)())
    for library_ in (pandas, polars):
        frame = library_.DataFrame(rows.to_dict())
        assert (len(frame), tuple(frame.columns)) == (len(rows), rows.fields)
    for row in (rows, *rows):
        with pytest.raises(AttributeError):
            row.line = 0


def test_threads_share_an_inventory(folder):
    library(folder)
    expected = [getattr(sqlguard.read_paths(), question)() for question in QUESTIONS]
    shared, limit, interval = sqlguard.read_paths(), sys.getrecursionlimit(), sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(8) as pool:
            answers = list(pool.map(lambda question: getattr(shared, question)(), QUESTIONS * 4))
    finally:
        sys.setswitchinterval(interval)
    assert (answers, sys.getrecursionlimit()) == (expected * 4, limit)


def test_importing_the_package_loads_nothing_else(tmp_path):
    code = "import sys, sqlguard; print([name for name in sys.modules if name.startswith(('sqlguard.', 'msgspec'))])"
    assert run([sys.executable, "-c", code], tmp_path).out == "[]\n"


def test_the_manuals_examples_run(folder, capsys):
    library(folder)
    blocks = re.findall(r"```python\n(.*?)```", (CHECKOUT / "docs/python-api.md").read_text(), re.S)
    exec("".join(blocks), {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"# Prints: (.*)", "".join(blocks))
    commands = re.findall(r"^\|.*`sqlguard ([^`]*)`", (CHECKOUT / "docs/questions.md").read_text(), re.M)
    assert {folder.sqlguard(*command.split()).code for command in commands} == {0}
