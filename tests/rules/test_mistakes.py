"""What the rules for counts, grouping, calls, tests and writes say, and that they follow an edit to another file."""

import pytest

from sqlguard.testing import findings_of

PURGE = "CREATE PROCEDURE dbo.purge @before date, @dry_run bit = 0 AS SELECT @before"
WARD = "CREATE TABLE dbo.ward (ward_id int, beds int)"
FILES = {"purge.sql": PURGE, "ward.sql": WARD}
MESSAGES = {
    "EXEC dbo.purge @befor = 1": ("bad-call", "dbo.purge has no parameter @befor (did you mean @before?)", "purge.sql"),
    "EXEC dbo.purge": ("bad-call", "dbo.purge is given no value for @before", "purge.sql"),
    "EXEC dbo.purge 1, 2, 3": ("bad-call", "dbo.purge takes 2 arguments, and is given 3", "purge.sql"),
    "INSERT dbo.ward VALUES (1)": (
        "column-count-mismatch",
        "dbo.ward has 2 columns, and INSERT is given 1 value",
        "ward.sql",
    ),
    "SELECT 1 UNION SELECT * FROM dbo.ward": (
        "column-count-mismatch",
        "this branch has 2 columns, and another has 1 column",
        "ward.sql",
    ),
    "SELECT beds FROM dbo.ward GROUP BY ward_id": (
        "ungrouped-column",
        "beds is neither in GROUP BY nor aggregated",
        "ward.sql",
    ),
    "SELECT 1 FROM dbo.stay WHERE stay_id IN (SELECT stay_id FROM dbo.ward)": (
        "constant-predicate",
        "dbo.ward has no column stay_id, so the subquery selects stay_id of dbo.stay, which is the outer query's",
        "ward.sql",
    ),
    "DELETE FROM dbo.ward": ("unfiltered-write", "DELETE removes every row of dbo.ward", "ward.sql"),
}
# A rule, a script that is right, and an edit to another file that makes it wrong.
EDITS = {
    "renamed parameter": (
        "bad-call",
        "EXEC dbo.purge @before = NULL",
        {"purge.sql": PURGE.replace("@before", "@until")},
    ),
    "lost default": ("bad-call", "EXEC dbo.purge NULL", {"purge.sql": PURGE.replace(" = 0", "")}),
    "new routine": (
        "bad-call",
        "SELECT dbo.fee(1)",
        {"f.sql": "CREATE FUNCTION dbo.fee () RETURNS int AS BEGIN RETURN 1 END"},
    ),
    "new column": (
        "column-count-mismatch",
        "INSERT dbo.ward VALUES (1, 2)",
        {"ward.sql": WARD.replace(")", ", wing int)")},
    ),
    "lost column": (
        "constant-predicate",
        "SELECT 1 FROM dbo.stay WHERE beds IN (SELECT beds FROM dbo.ward)",
        {"ward.sql": WARD.replace(", beds int", "")},
    ),
}


@pytest.mark.parametrize("sql", MESSAGES)
def test_a_finding_says_what_is_wrong_and_shows_the_definition(sql):
    rule, message, evidence = MESSAGES[sql]
    (finding,) = findings_of(rule, sql, dialect="tsql", files=FILES)
    assert (finding.message, finding.related[-1].location.path) == (message, evidence)


def test_the_nearest_parameter_takes_the_place_of_a_wrong_one():
    sql = "EXEC dbo.purge @before = 1, @dryrun = 1"
    (finding,) = findings_of("bad-call", sql, dialect="tsql", files=FILES)
    place, text = finding.replacement.location, finding.replacement.text
    assert sql[: place.column - 1] + text + sql[place.end_column - 1 :] == "EXEC dbo.purge @before = 1, @dry_run = 1"


@pytest.mark.parametrize(
    ("rule", "dialect", "sql", "severity"),
    [
        ("unfiltered-write", "tsql", "UPDATE ward SET beds = 0", "warning"),
        ("unfiltered-write", "tsql", "UPDATE ward SET title = TRIM(title)", "note"),
        ("column-count-mismatch", "postgres", "DO $$ BEGIN SELECT 1 INTO a, b; END $$", "warning"),
        ("column-count-mismatch", "oracle", "BEGIN SELECT 1 INTO a, b FROM dual; END;", "error"),
    ],
)
def test_only_what_a_server_rejects_is_an_error(rule, dialect, sql, severity):
    assert [finding.severity for finding in findings_of(rule, sql, dialect=dialect)] == [severity]


def test_a_count_rests_on_less_where_scripts_use_a_column_that_the_ddl_lacks():
    users = {f"{number}.sql": "SELECT wing FROM dbo.ward" for number in range(2)}
    found = findings_of(
        "column-count-mismatch", "INSERT dbo.ward VALUES (1, 2, 3)", dialect="tsql", files=FILES | users
    )
    assert [finding.severity for finding in found] == ["warning"]


@pytest.mark.parametrize("name", EDITS)
@pytest.mark.parametrize("options", [(), ("--staged",)], ids=["cached", "staged"])
def test_an_edit_is_followed_to_the_script_that_it_breaks(repo, name, options):
    rule, sql, edited = EDITS[name]
    repo.commit({"sqlguard.toml": 'dialect = "tsql"', "user.sql": sql, **FILES})
    assert repo.findings() == []
    repo.write(edited).git("add", "-A")
    assert repo.findings(*options) == [("user.sql", 1, rule)]
    repo.git("reset", "-q", "--hard")
    assert repo.findings() == []


def test_a_join_of_two_tables_under_one_alias_names_that_cause():
    sql = "SELECT 1 FROM invoice i JOIN copy c ON c.invoice_id = i.invoice_id JOIN item i ON i.item_id = c.item_id"
    (finding,) = findings_of("unresolved-join-key", sql, dialect="oracle")
    assert (finding.severity, finding.message.partition(",")[0]) == ("warning", "two tables of this query are called i")
    for strict in ("tsql", "postgres", "mysql"):
        assert [each.severity for each in findings_of("unresolved-join-key", sql, dialect=strict)] == ["error"]


def test_a_quote_that_an_unknown_piece_of_assembled_text_may_close_is_no_error():
    sql = """DECLARE @sql nvarchar(max) = 'SELECT id FROM ward WHERE 1 = 1'
    IF @a = 1 SET @sql = @sql + ' AND title = ''' + @title + dbo.closing(@a)
    EXEC (@sql)"""
    assert {finding.severity for finding in findings_of("unanalysed-sql", sql, dialect="tsql")} == {"note"}
