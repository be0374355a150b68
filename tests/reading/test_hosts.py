"""SQL inside applications, through the settings, the hook and plugins. Its findings are in cases/verdicts/hosts.txt."""

import json
import random
import re
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest
from support import CHECKOUT, run

from sqlguard.reading.excerpt import Excerpt
from sqlguard.reading.hosts.escapes import unescaped

SCHEMA = {"schema.sql": "CREATE TABLE account (id int PRIMARY KEY, holder text);\n"}
# Each has a place for a comment, and one for two pieces of a query with a separator between.
PROGRAMS = {
    "app.py": ('# {}\ndef f(db):\n    db.execute("{}"{}"{}")\n', ("", " ", " + ", "\n        ")),
    "app.go": ('// {}\npackage app\nfunc f(db *DB) {{ db.Query("{}"{}"{}") }}\n', ("+", " +\n\t")),
    "App.java": ('// {}\nclass App {{ void f() {{ db.executeQuery("{}"{}"{}"); }} }}\n', ("+", "\n  + ")),
    "App.cs": ('// {}\nclass App {{ void F() {{ db.Query("{}"{}"{}"); }} }}\n', ("+", "\n  + ")),
    "app.ts": ('// {}\nfunction f(db: Db) {{ db.query("{}"{}"{}"); }}\n', ("+", " +\n  ")),
}
WRITE = "protected-table-write"
WRONG = 'db.execute("SELECT holdr FROM account")\n'


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_finding_covers_its_name_however_the_file_is_split_and_saved(folder, name):
    chance, (form, separators) = random.Random(name), PROGRAMS[name]
    texts = {}
    for number in range(12):
        words = ["SELECT", chance.choice(["id,", "'é😀',", "'a\\tb',"]), "holdr", "FROM", "account"]
        cut = chance.randrange(1, len(words))
        pieces = " ".join(words[:cut]) + " ", chance.choice(separators) or " ", " ".join(words[cut:])
        texts[f"p{number}/{name}"] = text = form.format(chance.choice(["plain", "ü😀"]), *pieces)
        saved = text.replace("\n", chance.choice(["\n", "\r\n"])).encode(
            chance.choice(["utf-8", "utf-8-sig", "utf-16"])
        )
        folder.write({f"p{number}/{name}": saved})
    findings = folder.write(SCHEMA).data("check", "--dialect", "postgres")["findings"]
    covered = {
        f["path"]: texts[f["path"]].split("\n")[f["line"] - 1][f["column"] - 1 : f["end_column"] - 1] for f in findings
    }
    assert covered == dict.fromkeys(texts, "holdr")


@pytest.mark.parametrize(
    ("config", "paths"),
    [("", ["a.js", "a.py"]), ("embedded = { python = false }", ["a.js"]), ("embedded = false", [])],
)
def test_a_kind_can_be_turned_off(folder, config, paths):
    folder.write({**SCHEMA, "a.py": WRONG, "a.js": WRONG, "sqlguard.toml": config})
    assert [path for path, _, _ in folder.findings()] == paths


def test_an_unknown_kind_is_refused(folder):
    result = folder.write({**SCHEMA, "sqlguard.toml": "embedded = { pyton = false }"}).sqlguard("check")
    assert result.code == 2
    assert "python" in result.err


def test_a_language_with_no_reader_is_counted_until_a_plugin_reads_it(folder):
    ruby = "rows = db.exec(<<~SQL)\n  SELECT id,\n    holdr FROM account\nSQL\n"
    folder.write({**SCHEMA, "app.rb": ruby, "plain.rb": "puts 'hello'\n"})
    assert folder.data("check")["summary"]["unread"] == {"Ruby": 1}
    assert "1 Ruby" in folder.sqlguard("check").err
    manual = (CHECKOUT / "docs/writing-a-rule.md").read_text(encoding="utf-8")
    plugin = next(code for code in re.findall(r"```python\n(.*?)```", manual, re.S) if "sqlguard_hosts" in code)
    folder.write({"ruby.py": plugin, "sqlguard.toml": 'plugins = ["ruby.py"]'})
    assert folder.findings() == [("app.rb", 3, "unknown-column")]
    assert folder.data("check")["summary"]["unread"] == {}


def test_the_hook_reports_the_code_that_a_staged_change_of_ddl_breaks(repo):
    repo.commit({**SCHEMA, "app.py": WRONG.replace("holdr", "holder")})
    repo.write({"schema.sql": "CREATE TABLE account (id int PRIMARY KEY);\n"}).git("add", "-A")
    assert repo.findings("--staged") == [("app.py", 1, "unknown-column")]


def test_a_baseline_holds_while_the_code_around_it_changes(repo):
    repo.commit({**SCHEMA, "app.py": WRONG})
    repo.sqlguard("baseline")
    assert len(json.loads((repo.root / ".sqlguard-baseline.json").read_text())["findings"]) == 1
    repo.write({"app.py": 'def f(db):\n    query = "SELECT holdr "\n    db.execute(query + "FROM account")\n'})
    assert repo.findings() == []


def test_the_prose_of_pythons_own_library_is_not_sql(folder):
    for file in Path(sysconfig.get_path("stdlib")).glob("*.py"):
        shutil.copy(file, folder.root)
    report = folder.write(SCHEMA).data("check")
    assert (report["findings"], report["summary"]["statements"]) == ([], 1)


LONG_STRINGS = {
    "one line": "db.query(" + '"SELECT 1; " + ' * 2500 + '"delete from ledger");',
    "cut in the write": "db.query(\n" + '" " +\n' * 2500 + '"DELETE FROM " + "ledger");',
    "by steps": 'let q = "";\n' + 'q += "SELECT 1; ";\n' * 2500 + 'q += "DELETE FROM ";\nq += "ledger";\ndb.query(q);',
    "before the write": "const x = " + '"a" + ' * 2500 + '"a";\ndb.query("delete from ledger");',
}


@pytest.mark.parametrize("code", LONG_STRINGS.values(), ids=LONG_STRINGS)
def test_a_write_is_found_after_thousands_of_concatenated_strings(folder, code):
    assert [rule for _, _, rule in folder.write({"a.js": code}).findings("--protect", "ledger")].count(WRITE) == 1


@pytest.mark.parametrize("name", ["vendor/lib/a.js", "dist/a.js", "static/a.min.js"])
def test_policy_holds_in_a_copy_once_git_tracks_it(repo, name):
    repo.commit(SCHEMA)
    repo.write({name: WRONG + 'db.execute("DELETE FROM account WHERE id = 1")\n'})
    assert repo.findings("--protect", "account") == []
    repo.git("add", "-A")
    findings = repo.data("check", "--protect", "account")["findings"]
    assert [finding["rule"] for finding in findings if finding["severity"] != "note"] == [WRITE]


ESCAPES = r"""\x41 \101 \7 \u00e9 \U0001F600 \ud83d\ude00 \u{1F600} \N{BULLET} \a \b \e \s \f \v \t \n \\ \' \$ \d \/"""
JUDGES = {
    "python": ([sys.executable, "-W", "ignore", "-c"], 'import json; print(json.dumps("{}"))'),
    "javascript": (["node", "-e"], 'console.log(JSON.stringify("{}"))'),
}


@pytest.mark.parametrize("language", JUDGES)
def test_escapes_mean_what_they_do_to_the_language_itself(need, tmp_path, language):
    (program, *options), form = JUDGES[language]
    # Python has neither surrogate pairs nor braces after `\u`.
    escapes = [each for each in ESCAPES.split() if language != "python" or not each.startswith((r"\ud", r"\u{"))]
    text = "|".join([*escapes, "a\\\nb"])
    meant = run([need(shutil.which(program), language), *options, form.format(text)], tmp_path, check=True).json
    assert unescaped(Excerpt(text), language).text == re.sub(r"[\0-\x08\x0b-\x1f]", " ", meant)


@pytest.mark.parametrize(
    ("language", "text", "meant"),
    [
        ("java", r"a\sb \uuu0041 \101 \477 \$", r"a b A A '7 \$"),
        ("csharp", r"\x41 \x0041B \U00000041 \e \0", "A AB A    "),
        ("go", r"\x41 \101 \U00000041 \s", r"A A A \s"),
        ("r", "\\u{41} \\u41 \\x9 \\` a\\\nb", "A A \t ` a\nb"),
        ("json", r"\/ \ud83d\ude00 \ud83d", "/ \U0001f600 \ufffd"),
    ],
)
def test_escapes_follow_the_specification(language, text, meant):
    assert unescaped(Excerpt(text), language).text == meant
