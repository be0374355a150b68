"""Marked secrets are planted in every kind of literal and host, and no output may hold one."""

import asyncio
import json
import random

import pytest
from editing import editor_in
from support import CLEAN

import sqlguard

MARK = "zqx"
BASELINE = ".sqlguard-baseline.json"
DDL = "CREATE TABLE account (id int PRIMARY KEY, holder text, pw text);\nCREATE TABLE login (id int, account_id int);\n"
SHAPES = ["sk_live_{}", "{}", "Ab3-{}-x9", "{0}.{0}b.{0}c", "{0} {0}s"]
# Each has a place for a value.
STATEMENTS = [
    "SELECT id FROM account WHERE pw = @@",
    "SELECT a.id FROM account a FULL JOIN login l ON l.account_id = a.id WHERE pw <> @@",
    "SELECT id FROM account WHERE holder IN ('a', @@)",
    "SELECT CASE WHEN id = 1 THEN @@ END AS c FROM account",
    "SELECT coalesce(pw, @@) AS c FROM account",
    "SELECT id FROM undeclared WHERE pw LIKE @@",
    "UPDATE account SET pw = @@",
    "INSERT INTO account (id, pw) VALUES (1, 'a'), (2, @@)",
    "CREATE VIEW v## AS SELECT holder || @@ AS c FROM account",
]
# Each has a place for the secret and one for the statement, and says how the first is pasted into the second.
PROGRAMS = {
    "f.py": ('KEY = "<secret>"\ndef f(db):\n    db.execute(f"<sql>")\n', "{KEY}"),
    "percent.py": ('def f(db):\n    db.execute("<sql>" % "<secret>")\n', "%s"),
    "late.py": ('def f(db):\n    db.execute("<sql>".format(k=KEY))\nKEY = "<secret>"\n', "{k}"),
    "replace.py": ('KEY = "<secret>"\ndb.execute("<sql>".replace("$K", KEY))\n', "$K"),
    "a.js": ('const KEY = "<secret>";\ndb.query(`<sql>`);\n', "${KEY}"),
    "a.ts": ('const KEY: string = "<secret>";\ndb.query("<sql>");\n', '" + KEY + "'),
    "a.go": ('package a\nconst key = "<secret>"\nfunc f() { db.Query(fmt.Sprintf("<sql>", key)) }\n', "%s"),
    "A.java": ('class A { static final String K = "<secret>"; void f() { db.execute("<sql>"); } }\n', '" + K + "'),
    "A.cs": ('class A { const string K = "<secret>"; void F() { db.Query($"<sql>"); } }\n', "{K}"),
    "a.R": ('key <- "<secret>"\ndbGetQuery(con, paste0("<sql>"))\n', '", key, "'),
    "a.Rmd": ('```{r}\nkey <- "<secret>"\ndbGetQuery(con, glue("<sql>"))\n```\n', "{key}"),
    "a.ipynb": ('KEY = "<secret>"\ndb.execute(f"<sql>")\n', "{KEY}"),
}
LITERALS = {
    "postgres": ["'{}'", '"{}"', "E'{}'", "$${}$$", "$k${}$k$", "U&'{}'"],
    "tsql": ["N'{}'", '"{}"'],
    "mysql": ['"{}"', "_utf8'{}'"],
    "sqlite": ["'{}'"],
    "oracle": ["q'[{}]'", '"{}"'],
    "bigquery": ['"""{}"""', "r'{}'"],
    "snowflake": ["$${}$$", '"{}"'],
    "duckdb": ['"{}"'],
}
OTHERS = {
    "dynamic.sql": ("tsql", "DECLARE @k varchar(40) = '{}'\nEXEC ('SELECT id FROM account WHERE pw = ' + @k)"),
    "setvar.sql": ("tsql", ":setvar K {}\nSELECT id FROM account WHERE pw = $(K)"),
    "jinja.sql": ("postgres", "{{% set k = '{}' %}}SELECT id FROM account WHERE pw = {{{{ k }}}}"),
    "loop.sql": ("postgres", "{{% for k in [1, '{}'] %}}SELECT 1 FROM login WHERE id = {{{{ k }}}};{{% endfor %}}"),
    "curly.sql": ("postgres", "SELECT id FROM account WHERE pw = \u201c{}\u201d"),
    "join.sql": ("postgres", 'SELECT 1 FROM account a JOIN login l ON l.id = "{}"'),
    "sqlite.sql": ("sqlite", 'SELECT id FROM account WHERE pw = "{}"'),
    "table.py": ("postgres", 'T = "{}"\ndb.execute(f"DELETE FROM {{T}}")'),
    "url.sql": ("duckdb", "SELECT a.id INTO u FROM 'https://me:{0}@h/a.csv?t={0}' a FULL JOIN login l ON l.id = a.id"),
    "comment.sql": ("postgres", "SELECT nope -- {0}\nFROM account /* {0} */"),
    "role.sql": ("postgres", "CREATE ROLE app PASSWORD '{}'"),
}
# These are documented as the SQL as written.
QUOTING_FIELDS = ("on_condition", "text", "left_expression", "right_expression")


def planted(chance):
    files, dialects = {}, {}

    def secret(shapes=SHAPES):
        return chance.choice(shapes).format(f"{MARK}{chance.randrange(10**6)}")

    def statement():
        return chance.choice(STATEMENTS).replace("##", str(len(files)))

    for name, (form, pasted) in PROGRAMS.items():
        for number in range(3):
            code = form.replace("<secret>", secret()).replace("<sql>", statement().replace("@@", pasted))
            notebook = {"cells": [{"cell_type": "code", "source": code.splitlines(keepends=True)}]}
            files[f"p{number}/{name}"] = json.dumps(notebook) if name.endswith("ipynb") else code
    for dialect, forms in LITERALS.items():
        for form in forms * 3:
            dialects[name := f"q{len(files)}.sql"] = dialect
            files[name] = statement().replace("@@", form.format(secret()))
    for name, (dialects[name], form) in OTHERS.items():
        files[name] = form.format(secret(SHAPES[:2]))
    overrides = (f'[[overrides]]\npaths = ["{name}"]\ndialect = "{dialect}"\n' for name, dialect in dialects.items())
    return files, 'dialect = "postgres"\n' + "".join(overrides)


def leaks(said):
    return [line[max(line.lower().index(MARK) - 150, 0) :][:250] for line in said.splitlines() if MARK in line.lower()]


@pytest.mark.parametrize("seed", range(2))
def test_no_output_holds_a_planted_secret(repo, seed):
    files, config = planted(random.Random(seed))
    repo.commit({"sqlguard.toml": config, "migrations/001_a.sql": DDL})
    repo.write(files).git("add", "-A")
    formats = ("text", "json", "sarif", "github", "gitlab", "azure", "junit")
    commands = [f"check --format {name}" for name in formats]
    commands += ["check --staged", "diff HEAD", "diff HEAD --format json", "report --output -", "mine --pairs", "keys"]
    commands += ["graph", "graph --kind flow", "deps .", "columns . --trace", "uses account", "impact account", "order"]
    commands += ["schema", "tags --output -", "baseline", "exceptions"]
    results = {command: repo.sqlguard(*command.split()) for command in commands}
    assert {command: result.err for command, result in results.items() if result.code == 2} == {}
    assert results["check --format text"].out.count("[unknown-column]") > 20
    said = {command: result.out + result.err for command, result in results.items()}
    said["the baseline"] = (repo.root / BASELINE).read_text()
    inventory = sqlguard.read_paths()
    questions = "relationships key_pairs tables deps columns outputs aliases comparisons filters trace gaps definitions"
    for question in questions.split():
        rows = getattr(inventory, question)().to_dict()
        said[question] = "\n".join(str(cell) for name in rows.keys() - QUOTING_FIELDS for cell in rows[name])
    leaked = [f"{output}: {line}" for output, text in said.items() for line in leaks(text)]
    assert not leaked, "\n".join(leaked)
    assert repo.sqlguard("check").code == 0


def test_mine_shows_no_url_in_a_join_or_its_condition(folder):
    folder.write({"a.sql": OTHERS["url.sql"][1].format(MARK) + f' AND l.pw = "{MARK}1"'})
    said = folder.sqlguard("mine", "--dialect", "duckdb", "--format", "json").out
    assert (leaks(said), "{file " in said, "l.id = a.id AND" in said) == ([], True, True)


def test_the_editor_shows_none(repo):
    view = f'CREATE VIEW v AS SELECT concat(holder, "{MARK}") AS c FROM account'
    repo.commit({"sqlguard.toml": 'dialect = "postgres"', "migrations/001_a.sql": DDL, "v.sql": view, "a.sql": CLEAN})

    async def said():
        async with editor_in(repo.root) as editor:
            await editor.cursor("v.sql", view)
            assert editor.rules("v.sql") == ["unknown-column"]
            hover = await editor.hover("a.sql", "SELECT |c FROM v")
            return [editor.diagnostics("v.sql"), hover, await editor.completions("a.sql", "SELECT | FROM account")]

    assert leaks(str(asyncio.run(said()))) == []


@pytest.mark.parametrize(
    ("name", "code", "message"),
    [
        ("a.py", 'K = "hunter2"\ndb.execute(f"SELECT id FROM account WHERE pw = {K}")', "account has no column {K}"),
        ("a.py", 'T = "account"\ndb.execute(f"SELECT nope FROM {T}")', "account has no column nope"),
        ("a.py", 'W = "WHERE nope = 1"\ndb.execute(f"SELECT id FROM account {W}")', "account has no column nope"),
        ("a.py", 'C = "account_id"\ndb.execute(f"SELECT {C} FROM account")', "account has no column account_id"),
        ("a.sql", 'SELECT id FROM account WHERE pw = "hunter2"', "account has no column (?)"),
        ("a.sql", 'SELECT "holdr" FROM account', "account has no column holdr"),
        ("a.sql", 'SELECT a."nope" FROM account a', "account has no column nope"),
    ],
)
def test_the_mistake_is_still_reported_and_a_real_name_is_shown(folder, name, code, message):
    folder.write({"migrations/001_a.sql": DDL, name: code})
    [finding] = folder.data("check", "--dialect", "postgres")["findings"]
    assert message in finding["message"]


def test_quoted_columns_are_listed_where_no_ddl_is_known():
    rows = sqlguard.read_sql('SELECT "Order Id", sum("Total") FROM t WHERE "Kind" = 1', dialect="postgres").columns()
    assert [row.name for row in rows] == ["Order Id", "Total", "Kind"]


def test_a_string_that_is_one_of_sqlguards_own_words_changes_no_other_field():
    [row] = sqlguard.read_sql('UPDATE t SET a = "update"', dialect="sqlite").tables()
    assert row.operation == "update"


def test_a_baseline_that_holds_the_secret_still_matches_and_is_rewritten_without_it(folder):
    sql = f'SELECT id FROM account WHERE pw = "{MARK}"'
    folder.write({"sqlguard.toml": 'dialect = "postgres"', "migrations/001_a.sql": DDL, "a.sql": sql})
    folder.sqlguard("baseline")
    withheld = (folder.root / BASELINE).read_text()
    assert "column (?)" in withheld
    folder.write({BASELINE: withheld.replace("(?)", MARK)})
    summary = folder.data("check")["summary"]
    assert (summary["baselined"], summary["stale"]) == (1, 0)
    folder.sqlguard("baseline")
    assert (folder.root / BASELINE).read_text() == withheld
