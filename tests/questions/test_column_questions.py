"""Where a column comes from, and what a change to it, or to a table, touches."""

import random
import sqlite3

import pytest
from question_cases import picked

import sqlguard

SHOP = {
    "sqlguard.toml": 'dialect = "tsql"',
    "ddl.sql": "CREATE TABLE raw.sale (id int, price money, qty int, region int REFERENCES ref.region (id))\n"
    "CREATE TABLE ref.region (id int PRIMARY KEY, name text)\nCREATE TABLE raw.other (id int)\n"
    "CREATE SYNONYM dbo.sales FOR raw.sale",
    "load.sql": "INSERT raw.sale (id,\n price) VALUES (1, 2)",
    "stage.sql": "SELECT id,\n price * qty AS amount INTO #t FROM dbo.sales\nSELECT * INTO stg.sale FROM #t",
    "view.sql": "CREATE VIEW mart.v AS SELECT id,\n amount AS net FROM stg.sale",
    "total.sql": "INSERT mart.total (total, n)\nSELECT SUM(net),\n 1 FROM mart.v",
    "cheap.sql": "INSERT mart.cheap (id) SELECT id FROM raw.sale\nWHERE price < 5",
    "report.sql": "SELECT total FROM mart.total\nSELECT id FROM mart.cheap",
    "other.sql": "SELECT id FROM raw.other",
}
HOP = ("script_name", "line", "depth", "source_table", "source_column", "how", "is_origin")


def test_a_trace_goes_back_through_tables_views_temp_tables_and_synonyms(folder):
    rows = folder.write(SHOP).data("columns", "report.sql", "--trace", "--column", "TOTAL")["trace"]
    assert picked(rows, *HOP) == [
        ("report.sql", 1, 1, "mart.total", "total", "copied", False),
        ("total.sql", 2, 2, "mart.v", "net", "aggregated", False),
        ("view.sql", 2, 3, "stg.sale", "amount", "copied", False),
        ("stage.sql", 2, 4, "raw.sale", "price", "computed", True),
        ("stage.sql", 2, 4, "raw.sale", "qty", "computed", True),
    ]
    assert picked(sqlguard.read_paths(".").trace("report.sql", column="total"), *HOP) == picked(rows, *HOP)


def test_a_trace_starts_at_a_stored_column_too(folder):
    lines = folder.write(SHOP).sqlguard("columns", "--trace", "mart.v.net").out.splitlines()
    assert [line.split() for line in lines[1:3]] == [["mart.v.net"], ["<-", "stg.sale.amount", "copied", "view.sql:2"]]
    assert picked(folder.data("columns", "--trace", "total.sql")["trace"], "output", "how")[-1] == (
        "mart.total.n",
        "constant",
    )
    assert picked(folder.data("columns", "--trace", "raw.sale.qty")["trace"], "output") == []


def test_a_script_that_rebuilds_a_table_reads_its_own_rows_and_a_cycle_ends(folder):
    files = {
        "a.sql": "TRUNCATE TABLE w; INSERT INTO w (x) SELECT a FROM s; UPDATE w SET x = x + 1; SELECT x FROM w;",
        "b.sql": "INSERT INTO w (x) SELECT b FROM s; INSERT INTO s (a) SELECT x FROM w WHERE 1 = 0",
    }
    rows = folder.write(files).data("columns", "a.sql", "--trace", "--column", "x")["trace"]
    own = [row for row in rows if row["output"] == "x"]
    assert picked(own, "script_name", "source_table", "source_column")[:3] == [
        ("a.sql", "w", "x"),
        ("a.sql", "w", "x"),
        ("a.sql", "s", "a"),
    ]


def test_a_column_is_followed_through_every_script(folder):
    rows = folder.write(SHOP).data("impact", "raw.sale.price")["impact"]
    assert picked(rows, "script_name", "line", "depth", "clauses", "writes") == [
        ("cheap.sql", 2, 1, ["where"], []),
        ("load.sql", 2, 1, ["target of insert"], []),
        ("stage.sql", 2, 1, ["select"], ["stg.sale.amount"]),
        ("view.sql", 2, 2, ["select"], ["mart.v.net"]),
        ("total.sql", 2, 3, ["select"], ["mart.total.total"]),
        ("report.sql", 1, 4, ["select"], []),
    ]
    assert rows[3]["path"] == ["raw.sale.price", "stage.sql", "stg.sale.amount", "view.sql"]
    assert folder.data("impact", "raw.sale.price", "--depth", "2")["impact"] == rows[:4]
    assert picked(sqlguard.read_paths(".").impact("raw.sale.price", depth=1), "name") == picked(rows[:3], "name")
    folder.write({"view.sql": "CREATE VIEW mart.v AS SELECT id, 0 AS net FROM stg.sale"})
    assert folder.data("impact", "raw.sale.price")["impact"] == rows[:3]


@pytest.mark.parametrize(
    ("files", "reached"),
    [
        ({"a.sql": "CREATE TABLE c AS SELECT * FROM t", "b.sql": "SELECT x FROM c"}, ["a.sql", "b.sql"]),
        ({"a.sql": "CREATE TABLE c AS SELECT * EXCLUDE (x) FROM t", "b.sql": "SELECT * FROM c"}, ["a.sql"]),
        (
            {"a.sql": "CREATE TABLE c CLONE t", "b.sql": "SELECT x FROM c", "c.sql": "SELECT y FROM t"},
            ["a.sql", "b.sql"],
        ),
        (
            {
                "a.sql": "CREATE FUNCTION f() RETURNS int AS $$ SELECT max(x) FROM t $$",
                "b.sql": "CREATE TABLE c AS SELECT f() AS m",
                "c.sql": "SELECT m FROM c",
            },
            ["a.sql", "b.sql", "c.sql"],
        ),
    ],
    ids=["star", "excluded", "clone", "function"],
)
def test_a_column_is_followed_with_no_ddl(folder, files, reached):
    assert picked(folder.write(files).data("impact", "t.x", "--dialect", "snowflake")["impact"], "name") == reached


@pytest.mark.parametrize("command", [("impact",), ("columns", "--trace")])
def test_an_unknown_column_is_refused(folder, command):
    result = folder.write(SHOP).sqlguard(*command, "raw.sale.pryce")
    assert (result.code, "did you mean 'price'" in result.err) == (2, True)


def test_a_table_does_not_flood_through_keys_or_other_routines_and_statements(folder):
    files = {
        "keys.sql": "CREATE TABLE x2 (region int REFERENCES ref.region (id))",
        "procs.sql": "CREATE PROC a AS INSERT x1 SELECT name FROM ref.region\nGO\nCREATE PROC b AS INSERT x2 SELECT 1 FROM z",
        "mixed.sql": "SELECT name INTO #n FROM ref.region\nINSERT x3 SELECT name FROM #n\nINSERT x4 SELECT id FROM z",
        **{f"read{n}.sql": f"SELECT * FROM x{n}" for n in (1, 2, 3, 4)},
    }
    rows = folder.write(SHOP | files).data("impact", "ref.region")["impact"]
    assert set(picked(rows, "name")) == {"keys.sql", "procs.sql", "mixed.sql", "read1.sql", "read3.sql"}
    assert set(picked(folder.data("impact", "ref.region", "--depth", "1")["impact"], "depth")) == {1}


@pytest.mark.parametrize("seed", range(5))
def test_the_columns_reached_are_those_whose_values_change_in_a_database(folder, seed):
    chance, files = random.Random(seed), {}
    for n in range(1, 9):
        items = (f"{' + '.join(chance.sample('abc', chance.randint(1, 2)))} AS {name}" for name in "abc")
        body = f"SELECT {', '.join(items) if chance.random() < 0.8 else '*'} FROM t{chance.randrange(n)}"
        body = chance.choice([body, f"WITH q AS ({body}) SELECT * FROM q"])
        files[f"{n}.sql"] = f"CREATE {chance.choice(['TABLE', 'VIEW'])} t{n} AS {body};"
    db = sqlite3.connect(":memory:")
    db.executescript("CREATE TABLE t0 AS SELECT 1 AS a, 0 AS b, 0 AS c;" + "".join(files.values()))
    changed = {f"t{n}.{c}" for n in range(1, 9) for c in "abc" if db.execute(f"SELECT {c} FROM t{n}").fetchone()[0]}
    db.close()
    folder.write({**files, "0.sql": "CREATE TABLE t0 (a int, b int, c int)"})
    project = sqlguard.read_paths(".", dialect="sqlite")
    assert {name for row in project.impact("t0.a") for name in row.writes} == changed
    traced = [row for n in range(1, 9) for row in project.trace(f"t{n}")]
    assert {row.output for row in traced if (row.source_table, row.source_column) == ("t0", "a")} == changed
