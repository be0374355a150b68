"""Who can write a table, who calls a routine, and what the rules say of them. More cases are in verdicts/access.txt."""

from question_cases import picked

import sqlguard

CLINIC = {
    "sqlguard.toml": 'dialect = "tsql"',
    "ddl.sql": "CREATE TABLE dbo.Ward (id int PRIMARY KEY)\n"
    "CREATE TABLE dbo.Patient (id int, ward int REFERENCES dbo.Ward (id) ON DELETE CASCADE)\nGO\n"
    "CREATE TRIGGER dbo.OnDeath ON dbo.Death AFTER INSERT AS EXEC etl.Purge",
    "etl/purge.sql": "CREATE PROC etl.Purge AS DELETE dbo.Patient WHERE id < 0\nGO\nCREATE PROC etl.Nightly AS EXEC etl.Purge",
    "jobs/night.sql": "EXEC etl.Nightly\nEXEC msdb.dbo.sp_send_dbmail\nSELECT dbo.Fee(1), len('a')",
    "app/die.sql": "INSERT dbo.Death (id) VALUES (1)\nDELETE dbo.Ward WHERE id = 1",
    "grants.sql": "GRANT SELECT, UPDATE ON dbo.Patient TO clerk\nGRANT EXECUTE ON etl.Nightly TO agent\n"
    "DENY DELETE ON SCHEMA::dbo TO guest\nGRANT EXECUTE ON etl.Other TO nobody",
}
FIELDS = ("script_name", "line", "role", "operation", "routine", "chain", "grantee")
CALLERS = 'dialect = "tsql"\n[rules.protected-table-write]\ntables = [{ name = "dbo.Patient", writers = ["etl/**"], callers = ["etl/**"] }]'


def test_who_can_write_a_table(folder):
    rows = folder.write(CLINIC).data("uses", "dbo.Patient", "--role", "writes", "--role", "reaches", "--role", "grants")
    assert picked(rows["uses"], *FIELDS) == [
        ("app/die.sql", 2, "writes", "delete", None, [], None),
        ("etl/purge.sql", 1, "writes", "delete", "etl.Purge", [], None),
        ("ddl.sql", 4, "reaches", "call", "dbo.OnDeath", ["etl.Purge"], None),
        ("etl/purge.sql", 3, "reaches", "call", "etl.Nightly", ["etl.Purge"], None),
        ("app/die.sql", 1, "reaches", "insert dbo.Death", None, ["dbo.OnDeath", "etl.Purge"], None),
        ("jobs/night.sql", 1, "reaches", "call", None, ["etl.Nightly", "etl.Purge"], None),
        ("grants.sql", 1, "grants", "grant update, select", None, [], "clerk"),
        ("grants.sql", 3, "grants", "deny delete", None, [], "guest"),
        ("grants.sql", 2, "grants", "grant execute", None, ["etl.Nightly", "etl.Purge"], "agent"),
    ]
    assert rows["uses"][0]["via"] == "dbo.Ward"
    assert "by etl.Nightly -> etl.Purge" in folder.sqlguard("uses", "patient").out


def test_a_folder_is_answered_for_with_the_routines_outside_it(folder):
    folder.write(CLINIC)
    assert picked(sqlguard.read_paths("jobs").uses("dbo.Patient"), "script_name", "chain") == [
        ("jobs/night.sql", ("etl.Nightly", "etl.Purge"))
    ]


def test_who_calls_a_routine_or_fires_a_trigger(folder):
    folder.write(CLINIC)
    assert picked(sqlguard.read_paths(".").uses("[etl].purge"), "script_name", "line", "role") == [
        ("ddl.sql", 4, "calls"),
        ("etl/purge.sql", 1, "defines"),
        ("etl/purge.sql", 3, "calls"),
        ("app/die.sql", 1, "reaches"),
        ("jobs/night.sql", 1, "reaches"),
        ("grants.sql", 2, "grants"),
    ]
    assert picked(folder.data("uses", "OnDeath")["uses"], "script_name", "role") == [
        ("ddl.sql", "defines"),
        ("app/die.sql", "reaches"),
    ]
    assert picked(folder.data("uses", "sp_send_dbmail")["uses"], "line", "role") == [(2, "calls")]
    assert "did you mean 'etl.Purge'" in folder.sqlguard("uses", "etl.Purg").err


def test_what_a_script_calls_and_fires(folder):
    def calls(script):
        rows = folder.data("deps", script)["deps"]
        return [(row["table"], *row["operations"]) for row in rows if row["role"] == "calls"]

    folder.write(CLINIC)
    assert calls("night.sql") == [
        ("dbo.Fee", "function"),
        ("etl.Nightly", "procedure"),
        ("msdb.dbo.sp_send_dbmail", "procedure"),
    ]
    assert calls("die.sql") == [("dbo.OnDeath", "trigger")]


def test_a_call_shows_its_chain_and_an_edit_far_along_it_is_noticed(repo):
    harmless = "CREATE PROC etl.Purge AS SELECT 1\nGO\nCREATE PROC etl.Nightly AS EXEC etl.Purge"
    repo.commit({"sqlguard.toml": CALLERS, "etl/purge.sql": harmless, "a.sql": "EXEC etl.Nightly"})
    assert repo.findings() == []
    repo.write({"etl/purge.sql": CLINIC["etl/purge.sql"]}).git("add", "-A")
    for options in ((), ("--staged",)):
        (finding,) = repo.data("check", *options)["findings"]
        assert finding["message"] == "call of etl.Nightly, which writes to protected table dbo.Patient"
        assert picked(finding["related"], "line", "message") == [
            (3, "etl.Nightly calls etl.Purge"),
            (1, "etl.Purge writes to dbo.Patient"),
        ]


def test_a_grant_with_a_placeholder_is_a_warning(folder):
    config = '[rules.protected-table-write]\ntables = [{ name = "fin.pay", grantees = [] }]'
    sql = "GRANT UPDATE ON fin.pay TO $(role)\nGRANT $(rights) ON fin.pay TO clerk\nGRANT UPDATE ON fin.pay TO clerk"
    findings = folder.write({"sqlguard.toml": config, "a.sql": sql}).data("check", "--dialect", "tsql")["findings"]
    assert picked(findings, "severity") == ["warning", "warning", "error"]


def test_an_unload_is_an_error_where_it_is_forbidden_by_name_and_shows_no_path(folder):
    config = 'dialect = "snowflake"\n[rules.restricted-data-flow]\nflows = [{ from = ["t.email"], to = [%s] }]'
    places = ("@export.out/secret/", "'@other.out/secret'", "'s3://secret/a'")
    folder.write({"a.sql": "".join(f"COPY INTO {place} FROM (SELECT email FROM t);\n" for place in places)})
    for to, severities in (('"@export.*"', ["error", "warning", "warning"]), ('"*"', ["error"] * 3)):
        result = folder.write({"sqlguard.toml": config % to}).sqlguard("check", "--format", "json")
        assert picked(result.json["findings"], "severity") == severities
        assert "secret" not in result.out + result.err
        assert "matches no" not in result.err
    assert result.json["findings"][0]["message"] == "restricted data from t.email reaches stage export.out"
