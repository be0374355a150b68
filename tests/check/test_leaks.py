"""No literal reaches a report or the baseline, and no report replaces a source file."""

import json

import pytest
from support import FULL_JOIN

BASELINE = ".sqlguard-baseline.json"
FORMATS = ("text", "json", "sarif", "github", "gitlab", "junit")
JOIN = "SELECT 1 FROM {} a FULL JOIN w.t ON t.id = a.id"
LATER = "\nSELECT 1 FROM t WHERE b = 'x; delete from sesame; y';\n"

# `sesame` is in a literal of each.
PLACES = {
    "URL": ("duckdb", JOIN.format("'s3://b/day 1, sesame/a.parquet?key=sesame'")),
    "URL in double quotes": ("duckdb", JOIN.format('"https://me:sesame@host/a"')),
    "file": ("duckdb", JOIN.format("'Sesame.CSV'")),
    "glob": ("duckdb", JOIN.format("'/data/sesame/*.json.gz'")),
    "through a view": ("duckdb", "CREATE VIEW v AS SELECT id FROM 'in/sesame.csv';" + JOIN.format("v")),
    "Windows path": ("duckdb", JOIN.format(r"'C:\sesame\a'")),
    "Delta path": ("databricks", JOIN.format("delta.`/mnt/sesame/t`")),
    "written path": ("databricks", "DELETE FROM delta.`abfss://c@sesame.dfs.core.windows.net/t`"),
    "split at dots": ("bigquery", JOIN.format("`gs://sesame/a.b.sesame/c`")),
    "IDENTIFIER": ("snowflake", JOIN.format("IDENTIFIER('s3://sesame/a')")),
    "stage": ("snowflake", "SELECT 1 FROM @in/sesame/a.csv FULL JOIN t ON t.id = $1"),
}
MISQUOTED = {
    "apostrophe": "SELECT 1 FROM t WHERE a = 'it's time to join sesame and delete from sesame';",
    "a space at its end": "SELECT 'don't delete from sesame ' FROM t",
    "quoted words": f"SELECT 'say 'yes' or 'no' to join sesame';{LATER}",
    "a quoted word in many lines": f"SELECT '\nSet 'on' to\ndelete from sesame\n';{LATER}",
    "later strings": f"UPDATE t SET a = 'O'Brien';{LATER}",
    "two in a string": f"UPDATE t SET a = 'it's Bob's turn to join sesame';{LATER}",
    "two in a file": f"SELECT 'O'Brien';{LATER}SELECT 'D'Arcy';",
    "inserted rows": f"INSERT INTO t VALUES ('O'Brien');\nINSERT INTO t VALUES ('x; drop table sesame; y');{LATER}",
    "two never closed": f"SELECT 'a;{LATER}SELECT 'b;{LATER}",
    "after an unreadable keyword": "SELECT 1 FROM t WHERE a = = please JOIN sesame",
}
SOUND = {
    "keywords": "SELECT CASE WHEN a='x'THEN'y'ELSE'z'END FROM t WHERE b='1'AND c=N'2'OR d LIKE'e'",
    "aliases": "SELECT 'Total'label, 'a'b, 'it''s'c FROM t WHERE x = 'y'",
    "a comment": "SELECT 'Total'label -- Bob's\nFROM t",
    "a quoted name": """SELECT 'Total'label, 1 AS "Bob's" FROM t""",
}


def outputs(folder, dialect):
    options = ("--dialect", dialect, "--protect", "*")
    results = [folder.sqlguard("check", *options, "--format", name) for name in FORMATS]
    assert {result.code for result in results} == {1}
    results += [folder.sqlguard("report", *options, "--output", "-"), folder.sqlguard("baseline", *options)]
    assert folder.sqlguard("check", *options).code == 0
    return "".join(result.out + result.err for result in results) + (folder.root / BASELINE).read_text()


@pytest.mark.parametrize(("dialect", "sql"), PLACES.values(), ids=PLACES)
def test_a_url_or_path_that_stands_for_a_table(folder, dialect, sql):
    said = outputs(folder.write({"a.sql": sql}), dialect)
    assert ("sesame" in said.lower(), "{file " in said) == (False, True)


def test_another_file_is_a_new_finding_and_another_key_is_not(folder):
    def place(url):
        return folder.write({"sqlguard.toml": 'dialect = "duckdb"', "a.sql": JOIN.format(f"'{url}'")})

    place("s3://b/one.csv?key=1").sqlguard("baseline")
    assert [place(url).sqlguard("check").code for url in ("s3://b/one.csv?key=2", "s3://b/two.csv?key=1")] == [0, 1]


def test_names_with_slashes_and_scripts_paths_are_shown(folder):
    folder.write({"a.sql": r"SELECT 1 FROM [HOST\ONE].d.s.[/BIC/SALES] a FULL JOIN export.csv c ON c.i = a.i"})
    assert r"HOST\ONE.d.s./BIC/SALES is joined to export.csv" in folder.sqlguard("check", "--dialect", "tsql").out


@pytest.mark.parametrize("dialect", ["tsql", "postgres", "mysql"])
@pytest.mark.parametrize("sql", MISQUOTED.values(), ids=MISQUOTED)
def test_words_of_a_misquoted_string(folder, dialect, sql):
    said = outputs(folder.write({"a.sql": sql}), dialect)
    assert ("sesame" in said, "error[unanalysed-sql]" in said) == (False, True)


def test_sql_between_two_misquoted_strings_is_still_checked(folder):
    folder.write({"a.sql": f"SELECT 'O'Brien';\n{FULL_JOIN};SELECT 'D'Arcy'"})
    assert [(line, rule) for _, line, rule in folder.findings()] == [
        (1, "unanalysed-sql"),
        (2, "full-outer-join"),
        (3, "unanalysed-sql"),
    ]


@pytest.mark.parametrize("dialect", ["tsql", "postgres", "snowflake"])
@pytest.mark.parametrize("sql", SOUND.values(), ids=SOUND)
def test_a_word_may_follow_a_string_with_no_space(folder, dialect, sql):
    assert folder.write({"a.sql": f"{sql};\n{FULL_JOIN}"}).mine(dialect=dialect).gaps == []


SOURCES = {
    "a.sql": FULL_JOIN,
    "B.PRC": FULL_JOIN,
    "c.txt": FULL_JOIN,
    "sqlguard.toml": 'extensions = [".sql", "txt"]\nbaseline = "known.json"',
    "known.json": '{"version": 2, "findings": []}',
    "models/schema.yml": "version: 2",
}


@pytest.mark.parametrize("command", ["report", "check", "mine", "graph", "schema", "tags"])
@pytest.mark.parametrize("name", [*SOURCES, "link.html", "new/../a.sql"])
def test_output_does_not_overwrite_a_source(folder, command, name):
    folder.write(SOURCES)
    (folder.root / "link.html").symlink_to("a.sql")
    result = folder.sqlguard(command, "--output", name)
    assert (result.code, "is a source file" in result.err) == (2, True)
    assert {path: (folder.root / path).read_text() for path in SOURCES} == SOURCES


def test_output_replaces_an_earlier_report(folder):
    folder.write({**SOURCES, "out.json": "stale"}).sqlguard("check", "--format", "json", "--output", "out.json")
    assert len(json.loads((folder.root / "out.json").read_text())["findings"]) == 2
