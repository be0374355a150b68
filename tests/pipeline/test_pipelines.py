"""`order`, `impact`, `tags`, the graph of scripts and `dependency-cycle`."""

import random
import shutil

import pytest
from support import run

import sqlguard

CHAIN = {
    "a_report.sql": "-- not FROM mart.side\nSELECT * FROM\n mart.top t, raw.region r WHERE r.id = t.id",
    "b_top.sql": 'CREATE TABLE mart.top AS WITH side AS (SELECT 1) SELECT * FROM "mart"."Base"',
    "c_base.sql": "CREATE TABLE mart.base AS SELECT * FROM raw.sale",
    "d_side.sql": "CREATE VIEW mart.side AS SELECT * FROM raw.sale",
}


def order(folder, *arguments):
    return folder.sqlguard("order", *arguments).out.split()


def impact(folder, *arguments):
    return [" ".join(row["path"]) for row in folder.data("impact", *arguments)["impact"]]


@pytest.mark.parametrize(
    "scripts",
    [
        ["CREATE TABLE t (n int)", "TRUNCATE t", "INSERT INTO t SELECT 1", "UPDATE t SET n = 2", "SELECT * FROM t"],
        ["CREATE TABLE s.t (n int)", "CREATE INDEX i ON s.t (n)"],
        ["CREATE TABLE s.t (n int)", "GRANT SELECT ON TABLE s.t TO someone"],
        ["CREATE TABLE s.t (n int)", "COMMENT ON COLUMN s.t.n IS 'x'"],
        ["CREATE TABLE s.t (n int)", "CREATE TRIGGER g AFTER INSERT ON s.t FOR EACH ROW EXECUTE FUNCTION f()"],
        ["CREATE TABLE up (id int PRIMARY KEY)", "CREATE TABLE down (id int REFERENCES up)"],
        ["CREATE TABLE t (n int)", "CREATE TABLE u (LIKE t)", "SELECT * FROM u"],
        ["CREATE FUNCTION f() RETURNS int AS 'SELECT 1' LANGUAGE sql", "SELECT f()"],
        [
            "SELECT 1 AS n INTO dbo.t",
            "SELECT n INTO #w FROM t\nSELECT n INTO [dbo].[u] FROM #w",
            "SELECT * FROM db.dbo.u",
        ],
        ["CREATE PROC dbo.fill AS INSERT INTO dbo.t SELECT 1\nGO", "EXEC dbo.fill", "SELECT * FROM dbo.t"],
        ["CREATE TABLE t (n int); CREATE VIEW v AS SELECT n FROM t", "INSERT INTO v VALUES (1)", "SELECT * FROM t"],
        ["CREATE TABLE n AS SELECT 1; DROP TABLE IF EXISTS t; ALTER TABLE n RENAME TO t", "SELECT * FROM t"],
        ["CREATE TABLE t (n int)", "CREATE TABLE u AS SELECT * FROM t", "UPDATE t SET n = (SELECT max(n) FROM u)"],
        ["CREATE TABLE mart.t (n int)", "SET search_path TO other, mart; SELECT * FROM t"],
    ],
)
def test_the_order_follows_the_sql_and_not_the_names(folder, scripts):
    names = [f"{letter}.sql" for letter in "zyxwv"[: len(scripts)]]
    folder.write(dict(zip(names, scripts, strict=True)))
    assert order(folder) == names
    assert "dependency-cycle" not in folder.sqlguard("check").out


def test_ties_go_by_path_and_migrations_by_version(folder):
    folder.write(
        {"10_b.sql": "SELECT 1", "2_a.sql": "SELECT 1", ".config.sql": "SET x = 1", "m/U2__x.sql": "DROP TABLE t"}
    )
    folder.write(
        {
            "m/V1__x.sql": "CREATE TABLE t (n int)",
            "m/V2__x.sql": "SELECT * FROM t",
            "m/V10__x.sql": "INSERT INTO t VALUES (1)",
        }
    )
    assert order(folder) == ["2_a.sql", "10_b.sql", "m/V1__x.sql", "m/V2__x.sql", "m/V10__x.sql"]
    assert "m/U2__x.sql is left out" in folder.sqlguard("order").err
    assert impact(folder, "m/V10__x.sql") == []


NUMBERED = {
    "files": ["01_a.sql", "2_b.sql", "10_c.sql"],
    "folders": ["1_archive/z.sql", "2_purge/y.sql", "3_load/x.sql"],
    "after a word": ["step1.sql", "step2a.sql", "step2b.sql"],
    "dates": ["2024-01-31_z.sql", "2024-02-01_y.sql", "2024-10-01_x.sql"],
}


@pytest.mark.parametrize("case", NUMBERED)
def test_numbers_outrank_stages(folder, case):
    scripts = ["INSERT INTO old SELECT * FROM t", "DELETE FROM t", "INSERT INTO t VALUES (1)"]
    assert order(folder.write(dict(zip(NUMBERED[case], scripts, strict=True)))) == NUMBERED[case]


def test_creation_outranks_numbers(folder):
    folder.write({"1.sql": "SELECT * FROM t", "2.sql": "CREATE TABLE t (n int)", "3.sql": "INSERT INTO t VALUES (1)"})
    assert order(folder) == ["2.sql", "3.sql", "1.sql"]


def test_each_version_of_a_pipeline_keeps_to_its_own_folder(repo):
    repo.write({f"{version}/{name}": sql for version in ("duck", "pg") for name, sql in CHAIN.items()})
    assert order(repo, "pg") == ["pg/c_base.sql", "pg/b_top.sql", "pg/a_report.sql", "pg/d_side.sql"]
    assert [row["name"] for row in repo.data("impact", "pg/c_base.sql")["impact"]] == [
        "pg/b_top.sql",
        "pg/a_report.sql",
    ]


def test_dbt_models_follow_their_refs_and_never_a_source(folder):
    folder.write(
        {
            "dbt_project.yml": "name: shop",
            "models/sources.yml": "sources: [{name: public, tables: [{name: a}]}]",
            "models/a.sql": "SELECT * FROM {{ ref('orders') }} JOIN {{ this }} USING (id)",
        }
    )
    folder.write({"models/orders.sql": "SELECT * FROM {{ source('public', 'a') }}"})
    assert (order(folder), folder.findings()) == (["models/orders.sql", "models/a.sql"], [])


@pytest.mark.parametrize("seed", range(10))
def test_order_and_impact_agree_with_any_graph(folder, seed):
    rng = random.Random(seed)
    names = rng.sample([f"t{number}" for number in range(99)], 25)
    needs = {name: rng.sample(names[:at], min(at, rng.randint(0, 3))) for at, name in enumerate(names)}
    folder.write(
        {
            f"{n}.sql": f"CREATE TABLE {n} AS " + " UNION ".join(f"SELECT * FROM {t}" for t in ["raw", *needs[n]])
            for n in names
        }
    )
    listed = [path.removesuffix(".sql") for path in order(folder)]
    assert sorted(listed) == sorted(names)
    assert all(listed.index(other) < listed.index(name) for name in names for other in needs[name])
    reached = {names[1]}
    for name in names:
        reached |= {name} if reached & set(needs[name]) else set()
    assert {row["name"] for row in folder.data("impact", names[1])["impact"]} == {
        f"{name}.sql" for name in reached - {names[1]}
    }


def test_impact_gives_the_path_to_each(folder):
    folder.write({f"etl/{name}": sql for name, sql in CHAIN.items()})
    expected = [
        "etl/c_base.sql mart.base etl/b_top.sql",
        "etl/c_base.sql mart.base etl/b_top.sql mart.top etl/a_report.sql",
    ]
    assert impact(folder, "etl/c_base.sql") == impact(folder, "c_base.sql") == expected
    assert impact(folder, "MART.TOP") == ["mart.top etl/a_report.sql"]
    assert len(impact(folder, "raw.*")) == 4
    assert folder.sqlguard("impact", "top").out.splitlines()[1].split() == [
        "etl/a_report.sql:3",
        "1",
        "mart.top",
        "->",
        "etl/a_report.sql",
    ]
    for arguments, message in (
        (["mart.tip"], "did you mean 'mart.top'"),
        (["c_bass.sql"], "c_base.sql"),
        ([], "--since"),
    ):
        result = folder.sqlguard("impact", *arguments)
        assert (result.code, message in result.err) == (2, True)


def test_a_long_path_keeps_its_start_and_its_last_steps(folder):
    folder.write({f"{n}.sql": f"CREATE TABLE t{n} AS SELECT * FROM t{n - 1}" for n in range(1, 60)})
    last = folder.data("impact", "t0")["impact"][-1]
    assert (last["depth"], last["path"][:2], last["path"][-3:]) == (59, ["t0", "..."], ["58.sql", "t58", "59.sql"])


def test_impact_since_a_commit(repo):
    tasks = "tasks:\n- {name: a, commands: [{type: sh, code: one}]}\n- {name: b, depends_on: a}\n- {name: c}\n"
    repo.commit(CHAIN | {"sqmake.yml": tasks})
    assert impact(repo, "--since", "HEAD") == []
    repo.write(
        {
            "b_top.sql": CHAIN["b_top.sql"] + " WHERE 1 = 1",
            "new.sql": "SELECT 1",
            "sqmake.yml": "\n" + tasks.replace("one", "two"),
        }
    )
    assert impact(repo, "--since", "HEAD") == ["a", "b_top.sql", "new.sql", "a b", "b_top.sql mart.top a_report.sql"]
    repo.commit()
    (repo.root / "b_top.sql").unlink()
    assert impact(repo, "--since", "HEAD") == ["b_top.sql mart.top a_report.sql"]
    assert repo.sqlguard("impact", "--since", "nowhere").code == 2


def test_the_graph_of_scripts(folder, need):
    folder.write(CHAIN)
    drawn = folder.data("graph", "--kind", "script")
    assert (drawn["scripts"], drawn["tables"]) == (list(CHAIN), [])
    assert [(e["source"], e["target"], e["labels"]) for e in drawn["edges"]] == [
        ("c_base.sql", "b_top.sql", ["mart.base"]),
        ("b_top.sql", "a_report.sql", ["mart.top"]),
    ]
    assert folder.data("graph", "--kind", "script", "--sources")["tables"] == ["raw.region", "raw.sale"]
    assert folder.data("graph", "--kind", "script", "--around", "c_base.sql")["scripts"] == ["b_top.sql", "c_base.sql"]
    folder.sqlguard("graph", "--kind", "script", "--sources", "--format", "dot", "--output", "g.dot")
    assert run([need(shutil.which("dot"), "Graphviz"), "-Tplain", "g.dot"], folder.root).out.count("cylinder") == 2


def test_tags_are_found_by_a_ctags_reader(folder, need):
    folder.write(
        CHAIN
        | {
            "my procs/p.sql": "\nCREATE PROCEDURE dbo.[Do It] AS CREATE TABLE #w (n int)\nGO",
            "odd.sql": 'CREATE TABLE "a\tb" (n int)',
        }
    )
    result = folder.sqlguard("tags")
    assert "odd.sql:1: a tags file cannot hold this name" in result.err
    reader = need(shutil.which("readtags"), "Universal Ctags")
    found = [run([reader, "-", name], folder.root).out for name in ("top", "mart.side", "Do It", "#w")]
    assert found == ["top\tb_top.sql\t1\n", "mart.side\td_side.sql\t1\n", "Do It\tmy procs/p.sql\t2\n", ""]
    folder.sqlguard("tags", "--output", "sub/tags")
    assert "\t../b_top.sql\t" in (folder.root / "sub/tags").read_text()
    assert folder.write({"tags": "my notes\n"}).sqlguard("tags").code == 2


RING = {
    "a.sql": "CREATE TABLE a AS\nSELECT * FROM c",
    "b.sql": "CREATE TABLE b AS SELECT * FROM a",
    "c.sql": "CREATE VIEW c AS SELECT * FROM b",
}


def test_a_cycle_is_one_finding_and_order_still_lists_all(folder):
    (found,) = folder.write(RING | {"d.sql": "CREATE TABLE d AS SELECT * FROM a"}).data("check")["findings"]
    assert (found["path"], found["line"], found["severity"]) == ("a.sql", 2, "warning")
    assert found["message"] == "a cycle: a.sql needs c from c.sql; c.sql needs b from b.sql; b.sql needs a from a.sql"
    assert folder.findings("a.sql") == [("a.sql", 2, "dependency-cycle")]
    listed = folder.data("order")
    assert (len(listed["order"]), listed["cycles"]) == (4, [["a.sql", "c.sql", "b.sql"]])
    assert "no order satisfies this cycle" in folder.sqlguard("order").err


@pytest.mark.parametrize(
    ("one", "other", "count"),
    [
        ("INSERT INTO a SELECT * FROM b", "TRUNCATE b; INSERT INTO b SELECT * FROM a", 1),
        ("SELECT * INTO dbo.a FROM b", "SELECT * INTO b FROM [dbo].[A]", 1),
        ("CREATE TABLE a (n int); INSERT INTO a SELECT n FROM a", "SELECT * FROM a", 0),
        ("CREATE TABLE a (n int REFERENCES b)", "CREATE TABLE b (n int REFERENCES a)", 0),
        ("CREATE TABLE x.a AS SELECT * FROM b", "CREATE TABLE x.b AS SELECT * FROM x.a", 0),
        ("CREATE TABLE x.a AS SELECT * FROM y.b", "CREATE TABLE x.b AS SELECT * FROM x.a", 0),
        ("SELECT 1 AS n INTO #a FROM #b", "SELECT 1 AS n INTO #b FROM #a", 0),
        ("CREATE PROC p AS INSERT INTO a SELECT * FROM b\nGO", "CREATE PROC q AS INSERT INTO b SELECT * FROM a\nGO", 0),
        ("UPDATE a SET n = (SELECT n FROM b)", "UPDATE b SET n = (SELECT n FROM a)", 0),
    ],
)
def test_what_counts_as_a_cycle(folder, one, other, count):
    assert len(folder.write({"1.sql": one, "2.sql": other}).findings("--select", "dependency-cycle")) == count


CREATORS_OF_A = {
    "empty": ("CREATE TABLE a (n int)", 1),
    "with an insert": ("CREATE TABLE a (n int); INSERT INTO a VALUES (1)", 0),
    "with a load": ("CREATE TABLE a (n int); COPY a FROM '/a.csv'", 0),
    "from a query": ("CREATE TABLE a AS SELECT n FROM seed", 0),
    "by a rename": ("ALTER TABLE seed RENAME TO a", 0),
    "as a view": ("CREATE VIEW a AS SELECT n FROM seed", 0),
}


@pytest.mark.parametrize("case", CREATORS_OF_A)
def test_a_script_does_not_alone_fill_a_table_that_is_created_with_rows(folder, case):
    create, count = CREATORS_OF_A[case]
    scripts = {"b.sql": "CREATE TABLE b AS SELECT n FROM a", "more.sql": "INSERT INTO a SELECT n FROM b"}
    assert folder.write({"a.sql": "CREATE TABLE a (n int)", **scripts}).findings("--select", "dependency-cycle")
    assert len(folder.write({"a.sql": create}).findings("--select", "dependency-cycle")) == count


def test_the_python_api_gives_the_same_answers(folder):
    project = sqlguard.read_paths(folder.write(CHAIN).root)
    assert [step.name for step in project.order()] == order(folder)
    assert [row.name for row in project.impact(folder.root / "c_base.sql")] == ["b_top.sql", "a_report.sql"]
    assert (len(project.script_graph(sources=True)), project.cycles()) == (5, [])
    assert [each.full_name for each in project.definitions()] == ["mart.top", "mart.base", "mart.side"]
