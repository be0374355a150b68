"""The baseline and `--since`, in real git repositories."""

import json

import pytest
from support import BIN, CLEAN, FULL_JOIN, PROTECT, run

BASELINE = ".sqlguard-baseline.json"
LEGACY = """SELECT p.mrn FROM clinical.patient p JOIN billing.claim c ON c.patient_id = p.patient_id
WITH w AS (SELECT * FROM ward) SELECT 1 FROM w FULL JOIN bed b ON b.ward_id = w.id AND b.site = w.site
DELETE FROM dbo.patient WHERE nhs = '9434765919'
SELECT 1 FROM staff s, rota r
"""
RESPELLED = """-- tidied\r
select 1\r
from   ROTA as x, [Staff] as y;\r
delete from [DBO].[Patient]\r
where nhs = '1';\r
with wards as (select * from ward) select 1 from wards full outer join bed\r
  on wards.site = bed.site and wards.ID = bed.Ward_Id;\r
select pt.mrn from Clinical.Patient pt inner join billing.claim on pt.patient_id = claim.patient_id\r
"""


@pytest.fixture
def adopted(repo):
    repo.write({"sqlguard.toml": PROTECT, "etl/load.sql": LEGACY, "other.sql": FULL_JOIN})
    assert repo.sqlguard("baseline").code == 0
    repo.commit()
    return repo


def entries(repo):
    return json.loads((repo.root / BASELINE).read_text())["findings"]


def test_it_is_sorted_versioned_and_readable(adopted):
    assert json.loads((adopted.root / BASELINE).read_text())["version"] == 2
    assert [tuple(entry.values()) for entry in entries(adopted)] == [
        ("etl/load.sql", "cross-schema-join", "billing.claim.patient_id = clinical.patient.patient_id", "error", 1),
        ("etl/load.sql", "full-outer-join", "bed.site = ward.site, bed.ward_id = ward.id", "error", 1),
        ("etl/load.sql", "protected-table-write", "delete dbo.patient", "error", 1),
        ("etl/load.sql", "unresolved-join-key", "none: rota with staff", "warning", 1),
        ("other.sql", "full-outer-join", "claim.claim_id = payment.claim_id", "error", 1),
    ]
    assert adopted.data("check")["summary"]["baselined"] == len(adopted.findings("--no-baseline")) == 5


def test_a_version_1_file_opens(repo):
    stored = '{"version": 1, "findings": [{"path": "a.sql", "rule": "full-outer-join", "subject": "claim.claim_id = payment.claim_id", "count": 2}]}'
    assert repo.write({"a.sql": FULL_JOIN * 2, BASELINE: stored.encode("utf-16")}).findings() == []


def test_it_survives_moved_lines_layout_case_aliases_swapped_sides_and_line_ends(adopted):
    assert adopted.write({"etl/load.sql": RESPELLED}).sqlguard("check", "--fail-on-stale").code == 0
    assert adopted.git("status", "--porcelain").out == " M etl/load.sql\n"


def test_it_survives_a_file_that_is_renamed_and_reformatted_twice(adopted):
    adopted.git("mv", "etl/load.sql", "etl/nightly.sql")
    assert adopted.write({"etl/nightly.sql": RESPELLED}).findings("etl/nightly.sql") == []
    adopted.commit()
    adopted.git("mv", "etl/nightly.sql", "daily.sql")
    assert adopted.findings() == []
    adopted.commit()
    assert adopted.sqlguard("check", "--fail-on-stale").code == 0
    assert "added 0, removed 0" in adopted.sqlguard("baseline", "--prune").out
    assert {entry["path"] for entry in entries(adopted)} == {"daily.sql", "other.sql"}


def test_a_deleted_files_entries_do_not_excuse_a_later_file(adopted):
    adopted.git("rm", "other.sql")
    adopted.commit()
    assert adopted.write({"new.sql": FULL_JOIN}).findings() == [("new.sql", 1, "full-outer-join")]


def test_a_second_copy_is_new(adopted):
    assert adopted.write({"other.sql": FULL_JOIN * 2, "copy.sql": FULL_JOIN}).findings() == [
        ("copy.sql", 1, "full-outer-join"),
        ("other.sql", 2, "full-outer-join"),
    ]


@pytest.mark.parametrize(
    ("old", "new"),
    [("billing.claim", "hr.pay"), ("DELETE FROM dbo.patient", "UPDATE dbo.patient SET x = 1"), ("b.ward_id", "b.id")],
)
def test_a_different_finding_in_its_place_is_new(adopted, old, new):
    report = adopted.write({"etl/load.sql": LEGACY.replace(old, new)}).data("check")
    assert (len(report["findings"]), report["summary"]["stale"]) == (1, 1)


def test_a_partial_run_keeps_other_files_and_rules(adopted):
    adopted.write({"etl/load.sql": CLEAN, "other.sql": CLEAN, "etl/new.sql": FULL_JOIN})
    said = adopted.sqlguard("baseline", "etl", "--select", "full-outer-join").out
    assert "+ etl/new.sql: full-outer-join" in said
    assert "- etl/load.sql: full-outer-join" in said
    assert [entry["path"] for entry in entries(adopted)] == ["etl/load.sql"] * 3 + ["etl/new.sql", "other.sql"]


def test_prune_accepts_nothing_and_stale_entries_can_fail(adopted):
    adopted.write({"other.sql": CLEAN})
    assert [
        adopted.sqlguard("check", *flags).code for flags in ([], ["--fail-on-stale"], ["--fail-on-stale", "etl"])
    ] == [0, 1, 0]
    adopted.write({"etl/load.sql": LEGACY * 2})
    assert "added 0, removed 1" in adopted.sqlguard("baseline", "--prune").out
    assert len(adopted.findings()) == 4


def test_a_failed_write_leaves_the_old_file(adopted):
    before = (adopted.root / BASELINE).read_bytes()
    adopted.write({f"{n}.sql": FULL_JOIN for n in range(30)})
    result = run(
        ["sh", "-c", f"ulimit -f 1; '{BIN}/sqlguard' baseline --no-cache"],
        adopted.root,
        {"PYTHONDONTWRITEBYTECODE": "1"},
    )
    assert (result.code, (adopted.root / BASELINE).read_bytes()) == (2, before)
    assert not list(adopted.root.glob("*.tmp"))


def test_git_merges_changes_to_different_files(adopted):
    adopted.git("switch", "-c", "side")
    adopted.write({"other.sql": FULL_JOIN * 2}).sqlguard("baseline")
    adopted.commit()
    adopted.git("switch", "main")
    adopted.write({"etl/load.sql": LEGACY.replace(", rota r", "")}).sqlguard("baseline")
    adopted.commit()
    adopted.git("merge", "side")
    assert adopted.sqlguard("check", "--fail-on-stale").code == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "corrupt"),
        ("[]", "corrupt"),
        ('{"version": 1, "findings": [{"path": "a"}]}', "corrupt"),
        ('{"version": 3}', "version"),
        ("{\n<<<<<<< HEAD\n=======\n>>>>>>> side\n}", "merge conflict"),
    ],
)
def test_a_bad_file_exits_2_and_is_not_overwritten(adopted, text, cause):
    adopted.write({BASELINE: text})
    for command in ("check", "baseline"):
        result = adopted.sqlguard(command)
        assert (result.code, cause in result.err) == (2, True)
    assert (adopted.root / BASELINE).read_text() == text


def test_since_reports_what_the_change_caused_even_in_untouched_files(repo):
    repo.commit(
        {
            "db/sqlguard.toml": "",
            "db/t.sql": "CREATE TABLE a (x int)",
            "db/q.sql": "SELECT 1 FROM a JOIN b ON b.x = a.x",
            "db/old.sql": LEGACY,
        }
    )
    repo.git("switch", "-c", "work")
    repo.git("mv", "db/old.sql", "db/moved.sql")
    repo.commit({"db/t.sql": "CREATE TABLE a (y int)", "db/moved.sql": LEGACY + FULL_JOIN})
    repo.git("switch", "main")
    repo.commit({"db/new.sql": FULL_JOIN})
    repo.git("switch", "work")
    repo.write({"db/new.sql": FULL_JOIN})
    assert repo.findings("db", "--since", "main") == [
        ("moved.sql", 5, "full-outer-join"),
        ("new.sql", 1, "full-outer-join"),
        ("q.sql", 1, "unresolved-join-key"),
    ]


def test_since_and_the_baseline_do_not_both_excuse_a_copy(adopted):
    assert adopted.write({"other.sql": FULL_JOIN * 2}).findings("--since", "HEAD") == [
        ("other.sql", 2, "full-outer-join")
    ]


def test_since_names_a_shallow_clone_or_an_unknown_ref(adopted, tmp_path, monkeypatch):
    adopted.commit({"more.sql": CLEAN})
    assert "no such commit" in adopted.sqlguard("check", "--since", "nowhere").err
    adopted.git("clone", "--depth", "1", adopted.root.as_uri(), tmp_path / "shallow")
    monkeypatch.chdir(tmp_path / "shallow")
    result = adopted.sqlguard("check", "--since", "HEAD~1")
    assert (result.code, "git fetch --unshallow" in result.err) == (2, True)
