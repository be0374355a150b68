"""`--staged` reports what a change causes in files that it does not touch, and nothing that was there before."""

import json
import shutil

import pytest
from support import CHECKOUT, FULL_JOIN, PROTECT

BASELINE = ".sqlguard-baseline.json"
TABLE = "CREATE TABLE dbo.a (id int PRIMARY KEY, x int);\n"
WITHOUT_X = TABLE.replace(", x int", "")
QUERY = "SELECT 1 FROM dbo.a JOIN dbo.b ON b.x = a.x"
DDL = {"ddl.sql": TABLE, "q.sql": QUERY}
DELETE = "DELETE FROM dbo.patient WHERE id = 1"
SOURCES = """sources:
- {name: raw, schema: s, tables: [{name: a}, {name: b}, {name: o}]}
- {name: ext, schema: s, tables: [{name: c}]}"""
DBT = {
    "dbt_project.yml": "name: shop",
    "models/a.sql": "SELECT id, x FROM {{ source('raw', 'a') }}",
    "models/q.sql": "SELECT 1 AS n FROM {{ source('raw', 'o') }} o JOIN {{ source('ext', 'c') }} c ON c.id = o.c_id",
    "models/r.sql": "SELECT 1 AS n FROM {{ ref('a') }} a JOIN {{ source('raw', 'b') }} b ON b.x = a.x",
    "models/sources.yml": SOURCES,
}
MIGRATIONS = {"migrations/V1__a.sql": TABLE, "migrations/V2__b.sql": "ALTER TABLE dbo.a DROP COLUMN x"}
FLOW = '[rules.restricted-data-flow]\nflows = [{ from = ["crm.c.email"], to = ["export.*"] }]'
VISIT = "SELECT 1 FROM dbo.visit v JOIN dbo.ward w ON w.{} = v.ward_id"
PLUGIN = (CHECKOUT / "examples/plugin/house_rules.py").read_text()
KEY, WRITE = "unresolved-join-key", "protected-table-write"

# The committed files, the staged ones (None deletes), and the file and rule that the change brings to light.
CAUSES = {
    "column removed": (DDL, {"ddl.sql": WITHOUT_X}, "q.sql", KEY),
    "DDL added": ({"q.sql": QUERY}, {"ddl.sql": WITHOUT_X}, "q.sql", KEY),
    "DDL moved and edited": (DDL, {"ddl.sql": None, "tables/a.sql": WITHOUT_X}, "q.sql", KEY),
    "ALTER deleted": ({**DDL, "ddl.sql": WITHOUT_X, "add.sql": "ALTER TABLE dbo.a ADD x int"}, {"add.sql": None}, "q.sql", KEY),
    "ALTER taken out": (
        {**DDL, "ddl.sql": WITHOUT_X, "add.sql": "ALTER TABLE dbo.a ADD x int"},
        {"add.sql": "-- nothing left"}, "q.sql", KEY,
    ),
    "through two views": (
        {
            "ddl.sql": TABLE,
            "v.sql": "CREATE VIEW dbo.v AS SELECT * FROM dbo.a",
            "w.sql": "CREATE VIEW dbo.w AS SELECT * FROM dbo.v",
            "q.sql": "SELECT 1 FROM dbo.w JOIN dbo.b ON b.x = w.x",
        },
        {"ddl.sql": WITHOUT_X}, "q.sql", KEY,
    ),
    "synonym repointed": (
        {"sqlguard.toml": PROTECT, "s.sql": "CREATE SYNONYM dbo.s FOR dbo.other", "q.sql": "DELETE FROM dbo.s WHERE id = 1"},
        {"s.sql": "CREATE SYNONYM dbo.s FOR dbo.patient"}, "q.sql", WRITE,
    ),
    "use of a dropped column": ({**MIGRATIONS, "q.sql": "SELECT a.id FROM dbo.a"}, {"q.sql": "SELECT a.X FROM dbo.a"}, "migrations/V2__b.sql", "dropped-object-in-use"),
    "use of it through a view": (
        {**MIGRATIONS, "v.sql": "CREATE VIEW dbo.v AS SELECT * FROM dbo.a"},
        {"q.sql": "SELECT v.x FROM dbo.v"}, "migrations/V2__b.sql", "dropped-object-in-use",
    ),
    "a view turns to it": (
        {**MIGRATIONS, "v.sql": "CREATE VIEW dbo.v AS SELECT 1 AS x", "q.sql": "SELECT v.x FROM dbo.v"},
        {"v.sql": "CREATE VIEW dbo.v AS SELECT * FROM dbo.a"}, "migrations/V2__b.sql", "dropped-object-in-use",
    ),
    "restricted data upstream": (
        {
            "sqlguard.toml": FLOW,
            "a.sql": "INSERT INTO w.t (v) SELECT id FROM crm.c",
            "b.sql": "INSERT INTO w.u (v) SELECT v FROM w.t",
            "q.sql": "INSERT INTO export.e (v) SELECT v FROM w.u",
        },
        {"a.sql": "INSERT INTO w.t (v) SELECT email FROM crm.c"}, "q.sql", "restricted-data-flow",
    ),
    "a protected table is defined": (
        {"sqlguard.toml": PROTECT.replace("tsql", "postgres").replace("dbo.", "*."), "q.sql": "DROP SCHEMA care CASCADE"},
        {"ddl.sql": "CREATE TABLE care.patient (id int)"}, "q.sql", WRITE,
    ),
    "a kind of key forms": (
        {"q.sql": "SELECT w.ward_id FROM dbo.visit v JOIN dbo.ward w ON w.site_id = v.ward_id"},
        {f"{n}.sql": f"SELECT 1 FROM dbo.a{n} a JOIN dbo.b{n} b ON b.ward_id = a.ward_id JOIN dbo.c{n} c ON c.site_id = a.site_id" for n in range(6)},
        "q.sql", "missing-fk-join-key",
    ),
    "a habit forms": (
        {"q.sql": VISIT.format("site_id")}, {f"{n}.sql": VISIT.format("ward_id") for n in range(6)}, "q.sql", "missing-fk-join-key",
    ),
    "a cycle closes": (
        {"a.sql": "CREATE TABLE a AS SELECT * FROM z", "z.sql": "CREATE TABLE z AS SELECT * FROM raw"},
        {"z.sql": "CREATE TABLE z AS SELECT * FROM a"}, "a.sql", "dependency-cycle",
    ),
    "dbt model": (DBT, {"models/a.sql": "SELECT id FROM {{ source('raw', 'a') }}"}, "models/r.sql", KEY),
    "dbt YAML": (DBT, {"models/sources.yml": SOURCES.replace("ext, schema: s", "ext, schema: t")}, "models/q.sql", "cross-schema-join"),
    "dbt YAML deleted": (DBT, {"models/sources.yml": None}, "models/q.sql", "cross-schema-join"),
    "config edited": ({"sqlguard.toml": "", "q.sql": DELETE}, {"sqlguard.toml": PROTECT}, "q.sql", WRITE),
    "config added": ({"q.sql": DELETE}, {"sqlguard.toml": PROTECT}, "q.sql", WRITE),
    "config deleted": ({"sqlguard.toml": 'exclude = ["q.sql"]', "q.sql": FULL_JOIN}, {"sqlguard.toml": None}, "q.sql", "full-outer-join"),
    "pyproject.toml": (
        {"pyproject.toml": "[tool.sqlguard]", "q.sql": DELETE},
        {"pyproject.toml": '[tool.sqlguard.rules.protected-table-write]\ntables = ["dbo.patient"]'}, "q.sql", WRITE,
    ),
    "nested config deleted": ({"sqlguard.toml": PROTECT, "db/sqlguard.toml": "", "db/q.sql": DELETE}, {"db/sqlguard.toml": None}, "db/q.sql", WRITE),
    "nested config takes DDL away": (
        {**DDL, "ddl.sql": WITHOUT_X, "db/add.sql": "ALTER TABLE dbo.a ADD x int"}, {"db/sqlguard.toml": ""}, "q.sql", KEY,
    ),
    "plugin edited": (
        {"sqlguard.toml": 'plugins = ["own.py"]', "own.py": PLUGIN, "q.sql": "SELECT 1 FROM old.t"},
        {"own.py": PLUGIN.replace("legacy.*", "old.*")}, "q.sql", "retired-table",
    ),
    "baseline emptied": (
        {"q.sql": FULL_JOIN, BASELINE: json.dumps({"version": 1, "findings": [{"path": "q.sql", "rule": "full-outer-join", "subject": "claim.claim_id = payment.claim_id", "count": 1}]})},
        {BASELINE: None}, "q.sql", "full-outer-join",
    ),
}  # fmt: skip
# The staged files, and how many scripts the check then looks at.
NARROW = {
    "a query": ({"q.sql": QUERY + " WHERE a.id = 1"}, 1),
    "a new query": ({"new.sql": "SELECT id FROM dbo.a"}, 1),
    "a join that others have": ({"new.sql": QUERY}, 3),
    "a write": ({"fill.sql": "INSERT INTO dbo.a (id) SELECT id FROM dbo.c"}, 1),
    "other DDL": ({"c.sql": "CREATE TABLE dbo.c (id int)"}, 1),
    "DDL": ({"ddl.sql": TABLE.replace("x int", "x int, y int")}, 3),
    "no SQL": ({"README.md": "x", "app/pyproject.toml": "[project]", "notes.txt": None}, 0),
    "a comment in the config": ({"sqlguard.toml": "# ours"}, 0),
    "a preamble": ({".config.sql": "SET LANGUAGE Dutch"}, 1),
    "nothing": ({}, 0),
}


def stage(repo, files):
    for path, text in files.items():
        if text is None:
            repo.git("rm", "-q", path)
        else:
            repo.write({path: text}).git("add", path)


@pytest.mark.parametrize("cache", ["warm", "cold"])
@pytest.mark.parametrize(("committed", "staged", "path", "rule"), CAUSES.values(), ids=CAUSES)
def test_it_reports_what_the_change_causes(repo, committed, staged, path, rule, cache):
    repo.commit({**committed, "old.sql": f"{FULL_JOIN};SELECT 1 FROM dbo.a, dbo.patient"})
    assert {found for found, _, _ in repo.findings()} == {"old.sql"}
    if cache == "cold":
        shutil.rmtree(repo.root / ".sqlguard_cache")
    stage(repo, staged)
    found = [(file, by) for file, _, by in repo.findings("--staged", "--ignore", "unknown-column,unknown-object")]
    assert found == [(path, rule)]


@pytest.mark.parametrize(("staged", "files"), NARROW.values(), ids=NARROW)
def test_it_looks_no_further_than_it_must(repo, staged, files):
    repo.commit(
        {**DDL, "old.sql": f"{FULL_JOIN};{QUERY}", "other.sql": FULL_JOIN, "sqlguard.toml": "", "notes.txt": ""}
    )
    stage(repo, staged)
    report = repo.data("check", "--staged")
    assert (report["findings"], report["summary"]["files"]) == ([], files)


STEP = "CREATE TABLE a (id int PRIMARY KEY);"
MIGRATED = {
    "a first migration": ({}, {"migrations/V1__a.sql": STEP}),
    "a deleted step in Python": (
        {"migrations/V1__a.sql": STEP, "migrations/V2__b.py": "def upgrade(): ..."},
        {"migrations/V2__b.py": None},
    ),
    "a deleted migration": (
        {"migrations/V1__a.sql": STEP, "migrations/V2__b.sql": "CALL grow();\n\\i more.sql"},
        {"migrations/V2__b.sql": None},
    ),
}


@pytest.mark.parametrize(("committed", "staged"), MIGRATED.values(), ids=MIGRATED)
def test_it_fails_on_a_script_that_names_nothing_in_the_change(repo, committed, staged):
    repo.commit({"sqlguard.toml": 'dialect = "postgres"', "q.sql": "SELECT 1 FROM invoice", **committed})
    assert repo.sqlguard("check").code == 0
    stage(repo, staged)
    assert ("q.sql", 1, "unknown-object") in repo.findings()
    assert repo.findings("--staged", "--ignore", "migration-history") == repo.findings()


def test_an_edited_routines_callers_are_checked(repo):
    function = "CREATE FUNCTION dbo.f (@a int) RETURNS int AS BEGIN RETURN @a END"
    callers = {"p.sql": "CREATE PROCEDURE dbo.p AS SELECT dbo.f(1)", "job.sql": "EXEC dbo.p"}
    repo.commit({"sqlguard.toml": 'dialect = "tsql"', "f.sql": function, "other.sql": QUERY, **callers})
    stage(repo, {"f.sql": function.replace("@a int", "@a int, @b int = 1")})
    assert repo.data("check", "--staged")["summary"]["files"] == 2


def test_what_a_change_causes_can_be_baselined_in_the_same_commit(repo):
    repo.commit(DDL)
    stage(repo, {"ddl.sql": WITHOUT_X})
    repo.sqlguard("baseline")
    result = repo.sqlguard("check", "--staged")
    assert (result.code, f"{BASELINE} is not tracked" in result.err) == (1, True)
    repo.git("add", BASELINE)
    assert repo.sqlguard("check", "--staged").code == 0


def test_it_judges_what_is_staged_and_not_what_is_on_disk(repo):
    repo.commit({**DDL, "sqlguard.toml": ""})
    stage(repo, {"ddl.sql": WITHOUT_X})
    repo.write({"ddl.sql": TABLE, "sqlguard.toml": 'exclude = ["q.sql"]'})
    (repo.root / "q.sql").unlink()
    assert repo.findings("--staged") == [("q.sql", 1, KEY)]


def test_a_first_commit_and_a_config_that_was_broken(repo):
    stage(repo, {"q.sql": FULL_JOIN, "sqlguard.toml": ""})
    assert repo.findings("--staged") == [("q.sql", 1, "full-outer-join")]
    repo.commit({"sqlguard.toml": "not TOML"})
    stage(repo, {"sqlguard.toml": ""})
    assert repo.findings("--staged") == [("q.sql", 1, "full-outer-join")]


def test_staged_scripts_are_checked_unless_the_caller_says_that_it_chose(repo, monkeypatch):
    monkeypatch.setenv("PRE_COMMIT", "1")
    stage(repo, {"a.sql": FULL_JOIN, "b.sql": FULL_JOIN})
    assert [path for path, _, _ in repo.findings("--staged")] == ["a.sql", "b.sql"]
    assert [path for path, _, _ in repo.findings("--staged", "--only-named", "b.sql")] == ["b.sql"]


def test_it_needs_git(folder):
    result = folder.write(DDL).sqlguard("check", "--staged")
    assert (result.code, "needs a git repository" in result.err) == (2, True)


def test_a_rule_that_is_not_pure_is_run_on_every_script(repo):
    repo.commit({"sqlguard.toml": 'plugins = ["own.py"]', "own.py": PLUGIN.replace(", pure=True", ""), **DDL})
    stage(repo, {"new.sql": "SELECT 1"})
    assert repo.data("check", "--staged")["summary"]["files"] == 3
