"""What an edit to loose DDL breaks is an error. What only disagrees with such DDL stays a warning."""

import pytest

MEMBER = "CREATE TABLE member (member_id int PRIMARY KEY, email text);\n"
RENAMED = MEMBER.replace("email", "contact")
WIDER = MEMBER.replace("email text", "email text, born date")
WARD = "CREATE TABLE ward (ward_id int PRIMARY KEY);\n"
EMAIL, PHONE = "SELECT m.email FROM member m;\n", "SELECT m.phone FROM member m;\n"
LOOSE = {"sqlguard.toml": 'dialect = "postgres"', "schema.sql": MEMBER, "ward.sql": WARD, "a.sql": EMAIL}
VIEW = f"CREATE VIEW v AS {EMAIL}"

# What is committed besides, the change (None deletes), and the path, line and severity of each finding.
CHANGES = {
    "a column is renamed": ({}, {"schema.sql": RENAMED}, [("a.sql", 1, "error")]),
    "and a new query uses the old name": (
        {"a.sql": ""}, {"schema.sql": RENAMED, "b.sql": EMAIL}, [("b.sql", 1, "error")],
    ),
    "a new query disagrees": ({}, {"b.sql": PHONE}, [("b.sql", 1, "warning")]),
    "while the table gains a column": ({}, {"schema.sql": WIDER, "b.sql": PHONE}, [("b.sql", 1, "warning")]),
    "while another table goes": ({}, {"ward.sql": None, "b.sql": PHONE}, [("b.sql", 1, "warning")]),
    "while the DDL moves": ({}, {"schema.sql": None, "db/t.sql": MEMBER, "b.sql": PHONE}, [("b.sql", 1, "warning")]),
    "both in one script": (
        {}, {"schema.sql": RENAMED, "a.sql": EMAIL + PHONE}, [("a.sql", 1, "error"), ("a.sql", 2, "warning")],
    ),
    "the DDL moves and is edited": ({}, {"schema.sql": None, "db/t.sql": RENAMED}, [("a.sql", 1, "error")]),
    "an ALTER is deleted": (
        {"add.sql": "ALTER TABLE member ADD phone text;", "b.sql": PHONE}, {"add.sql": None}, [("b.sql", 1, "error")],
    ),
    "a view is edited to disagree": ({"v.sql": VIEW}, {"v.sql": VIEW.replace("email", "phone")}, [("v.sql", 1, "warning")]),
    "a view is edited as its table is": (
        {"a.sql": "", "v.sql": VIEW}, {"schema.sql": RENAMED, "v.sql": f"\n{VIEW}"}, [("v.sql", 2, "error")],
    ),
    "a test is broken too": (
        {"tests/t.sql": EMAIL}, {"schema.sql": RENAMED}, [("a.sql", 1, "error"), ("tests/t.sql", 1, "note")],
    ),
}  # fmt: skip


def change(repo, committed, files):
    repo.commit(LOOSE | committed)
    for path, text in files.items():
        repo.write({path: text}) if text else (repo.root / path).unlink()
    repo.git("add", "-A")


def shown(repo, *options):
    return [(each["path"], each["line"], each["severity"]) for each in repo.data("check", *options)["findings"]]


@pytest.mark.parametrize(("committed", "files", "expected"), CHANGES.values(), ids=CHANGES)
def test_only_what_the_edit_of_ddl_made_is_an_error(repo, committed, files, expected):
    change(repo, committed, files)
    assert shown(repo, "--staged") == shown(repo, "--since", "HEAD") == expected
    assert "error" not in [severity for _, _, severity in shown(repo)]


def test_it_fails_the_gate_and_has_no_doubt_left(repo):
    change(repo, {}, {"schema.sql": RENAMED})
    result = repo.sqlguard("check", "--staged", "--format", "json")
    assert (result.code, result.json["findings"][0]["doubts"]) == (1, [])
    assert [each["severity"] for each in repo.data("diff", "HEAD")["new_findings"]] == ["error"]


def test_a_baseline_that_is_written_with_the_edit_holds(repo):
    change(repo, {}, {"schema.sql": RENAMED})
    repo.sqlguard("baseline")
    repo.git("add", "-A")
    assert shown(repo, "--staged") == shown(repo) == []
    assert "unknown-column" not in [rule for _, _, rule in repo.findings("--since", "HEAD")]


def test_a_severity_that_the_config_sets_holds(repo):
    config = 'dialect = "postgres"\n[rules.unknown-column]\nseverity = "warning"'
    change(repo, {"sqlguard.toml": config}, {"schema.sql": RENAMED})
    assert shown(repo, "--staged") == [("a.sql", 1, "warning")]
