"""Answers that an auditor would repeat: where a trace ends, where a table is defined, what was read, what is live."""

import pytest
from question_cases import DBT_ENDS, REMADE, picked
from support import CLEAN, FULL_JOIN

import sqlguard

END = ("how", "script_name", "line")


def ends(steps):
    return [
        ("source", step.source_table) if step.is_origin else picked([step], *END)[0]
        for step in steps
        if step.is_origin or not step.source_table
    ]


@pytest.mark.parametrize(
    ("column", "end"),
    [
        ("id", ("source", "raw.sale")),
        ("one", ("constant", "models/stg.sql", 1)),
        ("n", ("row count", "models/stg.sql", 1)),
        ("built", ("not analysed", "models/built.sql", 1)),
        ("any", ("placeholder", "models/any_a.sql", 2)),
    ],
)
def test_a_trace_says_how_it_ends_in_dbt(folder, column, end):
    folder.write(DBT_ENDS)
    assert ends(sqlguard.read_paths(".").trace(f"mart.{column}")) == [end]
    assert ("(source)" in folder.sqlguard("columns", "--trace", f"mart.{column}").out) == (end[0] == "source")


@pytest.mark.parametrize(
    ("sql", "end"),
    [
        ("INSERT t (a) VALUES (1)", ("source", "t")),
        ("INSERT t (a) SELECT 1 FROM u", ("constant", "fill.sql", 1)),
        ("INSERT t (a) SELECT 1 UNION ALL SELECT 2", ("constant", "fill.sql", 1)),
        ("UPDATE t SET a = 1", ("constant", "fill.sql", 1)),
        ("CREATE PROC p @a int AS\nINSERT t (a) VALUES (@a)", ("parameter", "fill.sql", 2)),
        ("INSERT t (a) SELECT value FROM\nSTRING_SPLIT('a', ',')", ("function", "fill.sql", 2)),
        ("INSERT t (a) SELECT GETDATE()", ("function", "fill.sql", 1)),
        ("INSERT t (b) SELECT b FROM u", ("default", "fill.sql", 1)),
        ("INSERT t (a) SELECT a FROM #theirs", ("unknown", "fill.sql", 1)),
        ("INSERT t (a) SELECT a FROM $(Table)", ("placeholder", "fill.sql", 1)),
        ("INSERT t (a) SELECT a FROM sales_$(Year)", ("source", "sales_$(Year)")),
        ("SELECT 1\nEXEC ('CREATE VIEW t AS ' + @query)", ("not analysed", "fill.sql", 2)),
        ("CREATE VIEW t AS SELECT a FROM u WHERE = =", ("not analysed", "fill.sql", 1)),
    ],
)
def test_a_trace_says_how_it_ends(sql, end):
    assert ends(sqlguard.read_sql("SELECT a FROM t", dialect="tsql", files={"fill.sql": sql}).trace()) == [end]


def test_each_script_has_its_own_placeholder(folder):
    edges = folder.write(DBT_ENDS).data("graph", "--kind", "flow")["edges"]
    assert [pair for pair in picked(edges, "source", "target") if "{" in pair[0]] == [
        ("{{ relation }} in models/any_a.sql", "any_a"),
        ("{{ relation }} in models/any_b.sql", "any_b"),
    ]
    assert picked(folder.data("uses", edges[-1]["source"])["uses"], "script_name") == ["models/any_b.sql"]
    assert len(folder.data("uses", "{{ relation }}")["uses"]) == 2


def test_a_table_is_defined_where_it_is_declared(folder):
    folder.write(REMADE)
    rows = sqlguard.read_paths(".").schema()
    assert set(picked(rows, "table", "script_name")) == {
        ("s.Past", "Tables/Past.sql"),
        ("s.Temp", "Tables/Temp.sql"),
        ("s.Temp_Backup", "Procs/Remake.sql"),
    }
    tags = folder.data("tags")["definitions"]
    assert [each["script_name"] for each in tags if each["name"] == "Past"] == ["Tables/Past.sql"]


def test_a_file_that_is_not_read_is_a_gap(folder):
    folder.write({"a.sql": CLEAN, "src/main.rs": 'query!("SELECT id FROM member WHERE id = $1")'})
    for command in (["mine"], ["uses", "*"], ["keys"]):
        assert picked(folder.data(*command)["gaps"], "script_name") == ["src/main.rs"]
    assert folder.data("deps", "a.sql")["gaps"] == []


@pytest.mark.parametrize(
    "path", ["models/a.sql", "macros/m.sql", "snapshots/s.sql", "tests/t.sql", "analyses/n.sql"], ids=lambda p: p[:5]
)
@pytest.mark.parametrize("text", ["{% macro m( %}1{% endmacro %}", "{% set x = %} select 1", "{% if a %} select 1"])
def test_broken_jinja_is_a_gap(folder, path, text):
    folder.write({"dbt_project.yml": "name: p", "models/b.sql": "select 1 as a", path: text})
    assert set(picked(sqlguard.read_paths(".").gaps(), "script_name")) == {path}


@pytest.mark.parametrize(
    "join",
    [
        "staff a JOIN staff b ON b.id = a.boss",
        "(SELECT boss AS chief FROM staff) a JOIN everyone b ON a.chief = b.id",
        "staff a WHERE EXISTS (SELECT 1 FROM staff b WHERE b.id = a.boss)",
    ],
    ids=["itself", "view", "subquery"],
)
def test_a_key_counts_every_file_that_joins_on_it(folder, join):
    ddl = "CREATE TABLE staff (id int PRIMARY KEY, boss int REFERENCES staff); CREATE VIEW everyone AS SELECT * FROM staff"
    folder.write(
        {"sqlguard.toml": "", "ddl/a.sql": ddl, "other.sql": "SELECT 1 FROM staff a JOIN staff b ON b.id = a.id"}
    )
    folder.write({f"{n}.sql": f"SELECT 1 FROM {join};\n" * 2 for n in range(5)})
    assert (
        set(picked(folder.data("keys")["keys"], "files"))
        == set(picked(sqlguard.read_paths("ddl").keys(), "files"))
        == {5}
    )
    folder.write({"0.sql": CLEAN})
    assert set(picked(folder.data("keys")["keys"], "files")) == {4}


def test_an_exception_that_hides_nothing_is_unused(folder):
    folder.write({"kept.sql": FULL_JOIN, "mended.sql": FULL_JOIN}).sqlguard("baseline")
    comment = "-- sqlguard: ignore[full-outer-join] agreed\n"
    folder.write({"mended.sql": CLEAN, "a.sql": comment + FULL_JOIN + comment + CLEAN})
    assert picked(folder.data("exceptions")["exceptions"], "kind", "status") == [
        ("comment", "active"),
        ("comment", "unused"),
        ("baseline", "active"),
        ("baseline", "unused"),
    ]


def test_columns_have_types_and_nullability():
    ddl = "CREATE TABLE a (id int PRIMARY KEY, name varchar(20)); CREATE TABLE b (id bigint NOT NULL)"
    sql = "SELECT a.id, a.name, b.id AS other, c.x FROM a LEFT JOIN b ON b.id = a.id JOIN c ON c.id = a.id"
    inventory = sqlguard.read_sql(sql, dialect="postgres", files={"ddl.sql": ddl})
    known = [("integer", False), ("character varying(20)", True), ("bigint", True), (None, None)]
    assert picked(inventory.outputs(), "type", "nullable") == known
    assert picked(inventory.columns(), "type", "nullable")[:4] == known


def test_impact_lists_dbts_tests_and_exposures(folder):
    described = """models:
- name: b
  columns:
  - {name: x, data_tests: [unique]}
  - {name: y, data_tests: [not_null]}
exposures:
- {name: board, type: dashboard, depends_on: ["ref('b')"]}
"""
    models = {"models/a.sql": "select 1 as x, 2 as y", "models/b.sql": "select x, y from {{ ref('a') }}"}
    folder.write({"dbt_project.yml": "name: p", "models/s.yml": described, **models})
    whole = [("models/b.sql", 1, 1), ("test unique of x", 4, 2), ("test not_null of y", 5, 2), ("exposure board", 7, 2)]
    assert picked(folder.data("impact", "a")["impact"], "name", "line", "depth") == whole
    assert picked(folder.data("impact", "a.x")["impact"], "name", "line", "depth") == [*whole[:2], whole[3]]
    assert len(folder.data("impact", "a", "--depth", "1")["impact"]) == 1
