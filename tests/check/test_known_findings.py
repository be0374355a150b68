"""A known finding that gets worse is new again, to the baseline and to `--since`."""

import json
import shutil

import pytest
from support import CASES, PROTECT

BASELINE = ".sqlguard-baseline.json"
UPDATE = "UPDATE dbo.patient SET gp = 0, ward = 1 WHERE id = 5"
JOINED = "UPDATE p SET gp = g.id FROM dbo.patient p JOIN dbo.gp g ON g.code = p.code"
THROUGH_CTE = "WITH c AS (SELECT * FROM dbo.patient WHERE id = 5) DELETE FROM c"
MERGE = "MERGE dbo.patient p USING dbo.feed f ON f.id = p.id WHEN MATCHED THEN UPDATE SET gp = f.gp"
UNPARSED = "SELECT 1 FROM a JOIN b ON b.i = = a.i"
UNCLOSED = "SELECT 'a\nFROM t\n"
BINARY = b"\x00\x01\xff\x00\x00 SELECT 1\n\x00"
CYRILLIC = "SELECT 1 FROM палата\n".encode("cp1251")
MIGRATIONS = {
    "migrations/V1__start.sql": "CREATE TABLE crm.customer (id int, fax text)",
    "migrations/V2__tidy.sql": "ALTER TABLE crm.customer DROP COLUMN fax",
}
USE = "SELECT c.fax FROM crm.customer c;\n"
MANY_USES = {**MIGRATIONS, **{f"r{n}.sql": USE for n in range(7)}}
WRITE, GAP, DROP = "protected-table-write", "unanalysed-sql", "dropped-object-in-use"

# The files or text at first, those that change (None deletes one), and the rule that then reports.
WORSE = {
    "another column": (UPDATE, UPDATE.replace("gp", "nhs"), WRITE),
    "one more column": (UPDATE, UPDATE.replace("SET", "SET nhs = 1,"), WRITE),
    "WHERE removed": (UPDATE, UPDATE.partition("WHERE")[0], WRITE),
    "WHERE made constant": (UPDATE, UPDATE.replace("id = 5", "1 = 1"), WRITE),
    "WHERE defeated": (UPDATE, UPDATE + " OR 1 = 1", WRITE),
    "DELETE's WHERE removed": ("DELETE FROM dbo.patient WHERE id = 5", "DELETE FROM dbo.patient", WRITE),
    "subquery removed": ("DELETE FROM dbo.patient WHERE EXISTS (SELECT 1 FROM t)", "DELETE FROM dbo.patient", WRITE),
    "WHERE removed beside a join": (JOINED + " WHERE p.id = 5", JOINED, WRITE),
    "join removed": (JOINED, "UPDATE dbo.patient SET gp = 1", WRITE),
    "a CTE's WHERE removed": (THROUGH_CTE, THROUGH_CTE.replace(" WHERE id = 5", ""), WRITE),
    "MERGE deletes": (MERGE, MERGE + " WHEN NOT MATCHED BY SOURCE THEN DELETE", WRITE),
    "MERGE sets another column": (MERGE, MERGE.replace("SET gp", "SET nhs"), WRITE),
    "ALTER drops": ("ALTER TABLE dbo.patient ADD x int", "ALTER TABLE dbo.patient DROP COLUMN nhs", WRITE),
    "unparsed statement": (UNPARSED, UNPARSED + " WHERE a.secret = 1", GAP),
    "after an open quote": (UNCLOSED, UNCLOSED + "DELETE FROM dbo.patient", GAP),
    "binary file": (BINARY, BINARY + b"DELETE FROM dbo.patient", GAP),
    "unknown encoding": (CYRILLIC, CYRILLIC + "DELETE FROM пациент".encode("cp1251"), GAP),
    "broken template": (
        {"dbt_project.yml": "name: x", "models/m.sql": "SELECT {{ x 1"},
        {"models/m.sql": "SELECT {{ x 1 FROM secret"},
        GAP,
    ),
    "warning made an error": (
        {"sqlguard.toml": PROTECT + 'severity = "warning"', "a.sql": UPDATE},
        {"sqlguard.toml": PROTECT},
        WRITE,
    ),
    "use in a new file": ({**MIGRATIONS, "a.sql": USE}, {"b.sql": USE}, DROP),
    "second use in a file": ({**MIGRATIONS, "a.sql": USE}, USE * 2, DROP),
    "use beyond those shown": (MANY_USES, {"z.sql": USE}, DROP),
    "one use for another": ({**MIGRATIONS, "a.sql": USE, "b.sql": ""}, {"a.sql": "", "b.sql": USE}, DROP),
}
NO_WORSE = {
    "other values and layout": (UPDATE, "update P set [Ward] = 7,\r\n GP = 2 from DBO.patient P where P.id = 9"),
    "fewer columns": (UPDATE, UPDATE.replace("gp = 0,", "")),
    "WHERE added": ("DELETE FROM dbo.patient", "DELETE FROM dbo.patient WHERE id = 5"),
    "another WHERE": (UPDATE, UPDATE.replace("id = 5", "nhs IS NULL AND 1 = 1")),
    "copies swapped": (f"{UPDATE}\nUPDATE dbo.patient SET gp = 1", f"UPDATE dbo.patient SET gp = 1\n{UPDATE}"),
    "unparsed statement laid out": (
        UNPARSED,
        "-- note\r\n" + UNPARSED.lower().replace(" join", "\r\n  -- why\r\n  join"),
    ),
    "SQL beside an unparsed statement": (UNPARSED + ";", f"SELECT 2;\n{UNPARSED};\nSELECT 3"),
    "error made a warning": (UPDATE, {"sqlguard.toml": PROTECT + 'severity = "warning"'}),
    "a use removed": (MANY_USES, {"r0.sql": None}),
    "a user moved": ({**MIGRATIONS, "a.sql": USE}, {"a.sql": None, "reports/b.sql": USE}),
}


def change(repo, files):
    for path, text in (files if isinstance(files, dict) else {"a.sql": files}).items():
        if text is None:
            (repo.root / path).unlink()
        else:
            repo.write({path: text})


@pytest.fixture(params=["baseline", "since"])
def new_after(request, repo):
    def rules(before, after):
        # `--since` judges both commits by today's config.
        is_config_edit = isinstance(after, dict) and "sqlguard.toml" in after
        options = ["--since", "HEAD"] if request.param == "since" and not is_config_edit else []
        change(repo.write({"sqlguard.toml": PROTECT}), before)
        assert repo.findings()
        if not options:
            repo.sqlguard("baseline")
        repo.commit()
        assert repo.findings(*options) == []
        change(repo, after)
        return [rule for _, _, rule in repo.findings(*options)]

    return rules


@pytest.mark.parametrize(("before", "after", "rule"), WORSE.values(), ids=WORSE)
def test_a_finding_that_got_worse_is_new(new_after, before, after, rule):
    assert set(new_after(before, after)) - {"unfiltered-write", "unknown-column"} == {rule}


@pytest.mark.parametrize(("before", "after"), NO_WORSE.values(), ids=NO_WORSE)
def test_a_finding_that_is_no_worse_stays_known(new_after, before, after):
    assert new_after(before, after) == []


def test_a_warning_that_new_ddl_proves_is_new(repo):
    sql = "SELECT 1 FROM dbo.visit v JOIN dbo.ward w ON w.{} = v.ward_id"
    repo.write({"a.sql": sql.format("site_id"), **{f"{n}.sql": sql.format("ward_id") for n in range(6)}})
    assert [finding["severity"] for finding in repo.data("check")["findings"]] == ["warning"]
    repo.sqlguard("baseline")
    repo.commit()
    ddl = """CREATE TABLE dbo.ward (ward_id int PRIMARY KEY, site_id int);
    CREATE TABLE dbo.visit (id int PRIMARY KEY, ward_id int REFERENCES dbo.ward (ward_id))"""
    repo.write({"ddl.sql": ddl})
    for options in ([], ["--no-baseline", "--since", "HEAD"]):
        assert repo.findings(*options) == [("a.sql", 1, "missing-fk-join-key")]


def test_the_changed_copy_is_the_one_reported(repo):
    repo.write({"sqlguard.toml": PROTECT, "a.sql": f"{UPDATE}\n{UPDATE}"}).sqlguard("baseline")
    assert repo.write({"a.sql": f"UPDATE dbo.patient SET gp = 0\n{UPDATE}"}).findings("--select", WRITE) == [
        ("a.sql", 1, WRITE)
    ]


def test_prune_keeps_what_was_mended_from_coming_back(repo):
    repo.write({"sqlguard.toml": PROTECT, "a.sql": "DELETE FROM dbo.patient"}).sqlguard("baseline", "--select", WRITE)
    repo.write({"a.sql": "DELETE FROM dbo.patient WHERE id = 5"})
    assert "added 0, removed 0" in repo.sqlguard("baseline", "--prune").out
    assert repo.write({"a.sql": "DELETE FROM dbo.patient"}).sqlguard("check", "--select", WRITE).code == 1


@pytest.fixture
def version_1(repo):
    """A project with the baseline that the first release wrote for it."""
    shutil.copytree(CASES / "baseline-1", repo.root, dirs_exist_ok=True)
    repo.commit()
    return repo


def stored(repo):
    return json.loads((repo.root / BASELINE).read_text())


def test_a_version_1_file_hides_all_that_it_did(version_1):
    rules = {entry["rule"] for entry in stored(version_1)["findings"]}
    report = version_1.data("check", "--select", ",".join([*rules, "fan-out-join"]))
    assert (report["findings"], report["summary"]["stale"]) == ([], 0)
    assert report["summary"]["baselined"] == sum(entry["count"] for entry in stored(version_1)["findings"])
    assert (stored(version_1)["version"], len(rules)) == (1, 10)


def test_a_version_1_file_hides_no_other_table_or_copy(version_1):
    text = (version_1.root / "report.sql").read_text().replace("rota", "shift")
    version_1.write({"report.sql": text + "SELECT 1 FROM ward w FULL JOIN bed b ON b.ward_id = w.id"})
    assert version_1.findings("--select", "full-outer-join,unresolved-join-key") == [
        ("report.sql", 4, "unresolved-join-key"),
        ("report.sql", 6, "full-outer-join"),
    ]


def test_a_version_1_entry_holds_when_a_joins_keys_are_now_traced_otherwise(repo):
    entry = {"path": "a.sql", "rule": "full-outer-join", "subject": "bed.ward_id = w.id", "count": 1}
    sql = "WITH w AS (SELECT id FROM ward) SELECT 1 FROM w FULL JOIN bed ON bed.ward_id = w.id"
    assert repo.write({"a.sql": sql, BASELINE: json.dumps({"version": 1, "findings": [entry]})}).findings() == []
    assert repo.write({"a.sql": sql.replace("bed", "cot")}).findings() == [("a.sql", 1, "full-outer-join")]


def test_prune_upgrades_a_version_1_file_and_keeps_the_entries_that_it_did_not_judge(version_1):
    before = version_1.data("check")
    assert "added 0, removed 0" in version_1.sqlguard("baseline", "--prune", "writes.sql").out
    assert {entry["path"] for entry in stored(version_1)["findings"] if "severity" in entry} == {"writes.sql"}
    assert (stored(version_1)["version"], version_1.data("check")) == (2, before)
    text = (version_1.root / "writes.sql").read_text()
    version_1.write({"writes.sql": text.replace(" WHERE gp IS NULL", "")})
    assert version_1.findings("--select", WRITE) == [("writes.sql", 1, WRITE)]
