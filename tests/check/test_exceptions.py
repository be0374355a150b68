"""`exceptions`: everything that the rules were told to let pass."""

import csv
import io
from datetime import date, timedelta

import pytest
from question_cases import picked
from support import CASES, CLEAN, FULL_JOIN

import sqlguard

CONFIG = """dialect = "tsql"
exclude = ["vendor/**"]  # not ours

[rules.protected-table-write]
tables = [
  "fin.ledger",
  { writers = ["etl/**"], name = "fin.pay", reason = "GOV-1" },
  # Anyone may log,
  # and nobody may erase.
  { name = "audit.*", allow = ["insert"] },
]

[rules."cross-schema-join"]
shared = [
  'ref',  # code lists
  "#odd",
]

[[rules.cross-schema-join.allow]]
between = ["fin", "hr"]
reason = '''GOV-2 = "signed"'''
expires = 2001-01-31

[rules.fan-out-join]
# severity = "error"
severity = "off"

[rules.unknown-column]
severity = "warning"
include = ["etl/**"]

[rules.unresolved-join-key]
allow-range = true
"""
IN_CONFIG = [
    (2, "exclude", "", "vendor/**", "not ours"),
    (7, "writers", "protected-table-write", "fin.pay: etl/**", "GOV-1"),
    (10, "allow", "protected-table-write", "audit.*: insert", "Anyone may log, and nobody may erase."),
    (15, "shared", "cross-schema-join", "ref", "code lists"),
    (16, "shared", "cross-schema-join", "#odd", ""),
    (20, "allow", "cross-schema-join", "between fin and hr", 'GOV-2 = "signed"'),
    (26, "severity", "fan-out-join", "off", ""),
    (29, "severity", "unknown-column", "warning, not error", ""),
    (30, "include", "unknown-column", "only etl/**", ""),
    (33, "allow-range", "unresolved-join-key", "everywhere", ""),
]
FIELDS = ("line", "kind", "rule", "subject", "reason")


def listed(folder, *arguments):
    return folder.data("exceptions", *arguments)["exceptions"]


@pytest.mark.parametrize(
    "saved",
    [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"), lambda text: text.encode("utf-16")],
)
def test_each_setting_that_excuses_has_its_line_and_reason(folder, saved):
    rows = listed(folder.write({"sqlguard.toml": saved(CONFIG), "a.sql": CLEAN}))
    assert picked(rows, *FIELDS) == IN_CONFIG
    assert [(row["expires"], row["status"]) for row in rows if row["expires"]] == [("2001-01-31", "expired")]


def test_in_pyproject(folder):
    config = '[project]\nname = "off"\n\n[tool.sqlguard]\nrules.full-outer-join.severity = "off" # we like them\n'
    rows = listed(folder.write({"pyproject.toml": config, "a.sql": CLEAN}))
    assert picked(rows, "script_name", "line", "reason") == [("pyproject.toml", 5, "we like them")]


def test_the_api_and_every_format_give_the_same_rows(folder):
    folder.write({"sqlguard.toml": CONFIG, "a.sql": "-- sqlguard: ignore[full-outer-join] =1+2\n" + FULL_JOIN})
    rows = sqlguard.read_paths(".").exceptions()
    assert picked(rows, *FIELDS) == picked(listed(folder), *FIELDS)
    cells = list(csv.DictReader(io.StringIO(folder.sqlguard("exceptions", "--format", "csv").out)))
    assert (len(cells), cells[-1]["reason"], cells[5]["expires"]) == (len(rows), "'=1+2", "2001-01-31")
    assert "2001-01-31 (expired)" in folder.sqlguard("exceptions").out
    text = sqlguard.read_sql("SELECT 1 -- sqlguard: ignore[bad-call] why", config={"fail-on": "never"})
    assert picked(text.exceptions(), "kind") == ["fail-on", "comment"]


@pytest.mark.parametrize(
    ("words", "reason", "status", "rules"),
    [
        ("GOV-3 expires={today}", "GOV-3", "active", []),
        ("expires {today}: GOV-3", "GOV-3", "active", []),
        ("GOV-3 (Expires: {yesterday})", "GOV-3", "expired", ["unused-suppression", "full-outer-join"]),
        ("GOV-3 expires=31/12/2999", "GOV-3 expires=31/12/2999", "refused", ["unused-suppression", "full-outer-join"]),
        ("the token expires 30 days later", "the token expires 30 days later", "active", []),
    ],
)
def test_a_comment_holds_through_the_day_on_which_it_expires(folder, words, reason, status, rules):
    words = words.format(today=date.today(), yesterday=date.today() - timedelta(1))
    folder.write({"a.sql": f"-- sqlguard: ignore[full-outer-join] {words}\n{FULL_JOIN}"})
    assert picked(listed(folder), "line", "reason", "status") == [(1, reason, status)]
    assert [rule for _, _, rule in folder.findings()] == rules


def test_a_date_is_no_reason(folder):
    comment = "-- sqlguard: ignore[full-outer-join] expires=2999-01-01\n"
    folder.write({"sqlguard.toml": "suppressions.require-reason = true", "a.sql": comment + FULL_JOIN})
    assert picked(listed(folder), "status") == ["refused"]


def test_a_comment_in_a_macro_is_listed_once(folder):
    macro = "{% macro both() %}\n" + FULL_JOIN.strip() + " -- sqlguard: ignore[full-outer-join] x\n{% endmacro %}"
    models = {f"models/{name}.sql": "{{ both() }}" for name in "ab"}
    folder.write({"dbt_project.yml": "name: shop", "macros/m.sql": macro, **models})
    assert picked(listed(folder), "script_name", "line") == [("macros/m.sql", 2)]


def test_a_baseline_entry_keeps_its_own_reason_through_moves_and_later_runs(repo):
    repo.write({"old.sql": FULL_JOIN}).sqlguard("baseline")
    repo.write({"b.sql": FULL_JOIN.replace("claim ", "bill ")}).sqlguard("baseline", "--reason", 'GOV-4 "rule"')
    repo.commit()
    repo.git("mv", "b.sql", "z.sql")
    repo.sqlguard("baseline", "--reason", "adds nothing")
    rows = listed(repo)
    assert [(row["line"], row["subject"].partition(":")[0], row["reason"]) for row in rows] == [
        (4, "old.sql", ""),
        (6, "z.sql", 'GOV-4 "rule"'),
    ]
    repo.write({"z.sql": FULL_JOIN.replace("claim ", "bill ") * 2}).sqlguard("baseline", "--reason", "GOV-5")
    assert picked(listed(repo, "z.sql"), "count", "reason") == [(2, 'GOV-4 "rule"; GOV-5')]
    assert repo.findings() == []
    assert repo.sqlguard("baseline", "--prune", "--reason", "x").code == 2


def test_a_version_1_baseline_is_listed(folder):
    rows = listed(folder, CASES / "baseline-1", "--no-cache")
    assert {row["kind"] for row in rows} >= {"baseline"}


def test_a_folder_with_its_own_config_is_an_exception_and_has_its_own(folder):
    folder.write({"sqlguard.toml": "", "a.sql": CLEAN, "lab/sqlguard.toml": 'fail-on = "never"', "lab/b.sql": CLEAN})
    assert picked(listed(folder), "script_name", "kind") == [
        ("lab/sqlguard.toml", "config"),
        ("lab/sqlguard.toml", "fail-on"),
    ]
