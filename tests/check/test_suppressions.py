"""Ignore comments and expiring approvals."""

import pytest

STATEMENT = "SELECT 1\nFROM a\nFULL JOIN b ON b.i = a.i"
IGNORE = "sqlguard: ignore[full-outer-join] on purpose"


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("tsql", f"{STATEMENT} -- {IGNORE}"),
        ("tsql", f"-- {IGNORE}\n-- More words.\n\n{STATEMENT}"),
        ("tsql", f"/* Why:\n{IGNORE}\n*/\n;WITH c AS (SELECT 1 x)\n{STATEMENT}"),
        ("tsql", STATEMENT.replace("FULL", f"/* {IGNORE} */ FULL")),
        (
            "tsql",
            STATEMENT.replace("FULL", "--SQLGuard:Ignore[Cross-Schema-Join, Full-Outer-Join]\nFULL")
            .replace("a\n", "s.a\n")
            .replace("N b", "N t.b"),
        ),
        ("tsql", f"-- {IGNORE}\nEXEC ('{STATEMENT}')"),
        ("tsql", f"{STATEMENT}\n{STATEMENT}\n-- sqlguard: ignore-file[full-outer-join]"),
        ("mysql", f"# {IGNORE}\n{STATEMENT}"),
        ("snowflake", f"// {IGNORE}\n{STATEMENT}"),
        ("postgres", f"{{# {IGNORE} #}}\n{STATEMENT}"),
        ("postgres", f"DO $$ BEGIN\n-- {IGNORE}\n{STATEMENT}; END $$"),
    ],
)
def test_a_comment_hides_its_finding(folder, dialect, sql):
    report = folder.write({"a.sql": sql}).data("check", "--dialect", dialect)
    assert report["findings"] == []
    assert report["summary"]["suppressed"] > 0


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        (f"-- {IGNORE}\n{STATEMENT}\n{STATEMENT}", [(7, "full-outer-join")]),
        (f"{STATEMENT} -- {IGNORE}\nFULL JOIN c ON c.i = a.i", [(4, "full-outer-join")]),
        (f"PRINT '-- {IGNORE}'\n{STATEMENT}", [(4, "full-outer-join")]),
        (f"-- {IGNORE}\nSELECT 1", [(1, "unused-suppression")]),
        (f"-- sqlguard: ignore\n{STATEMENT}", [(1, "unused-suppression"), (4, "full-outer-join")]),
        (f"-- sqlguard: ignore[full-join]\n{STATEMENT}", [(1, "unused-suppression"), (4, "full-outer-join")]),
    ],
)
def test_a_comment_hides_nothing_else(folder, sql, expected):
    assert [finding[1:] for finding in folder.write({"a.sql": sql}).findings()] == expected


def test_a_comment_about_a_rule_that_did_not_run_is_not_unused(folder):
    assert folder.write({"a.sql": f"{STATEMENT} -- {IGNORE}"}).findings("--ignore", "full-outer-join") == []


@pytest.mark.parametrize(
    ("setting", "refused"), [("require-reason = true", ["b.sql"]), ('forbid = ["full-outer-join"]', ["a.sql", "b.sql"])]
)
def test_the_config_can_refuse_comments(folder, setting, refused):
    bare = f"{STATEMENT} /* sqlguard: ignore[full-outer-join] */"
    folder.write({"sqlguard.toml": f"[suppressions]\n{setting}", "a.sql": f"{STATEMENT} -- {IGNORE}", "b.sql": bare})
    assert folder.findings() == [
        (path, 3, rule) for path in refused for rule in ("full-outer-join", "unused-suppression")
    ]


def test_an_expired_approval_is_reported_and_no_longer_holds(folder):
    config = '[rules.cross-schema-join]\nallow = [\n{ between = ["s", "t"], expires = 2020-01-31 }]'
    folder.write({"sqlguard.toml": config, "a.sql": "SELECT 1 FROM s.a JOIN t.b ON b.i = a.i"})
    assert folder.findings() == [("a.sql", 1, "cross-schema-join"), ("sqlguard.toml", 3, "unused-suppression")]
