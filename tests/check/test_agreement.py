"""Through any edits, the cache, the hook and the editor give the findings and severities of a fresh check."""

import os
import random
import shutil
from collections import Counter
from contextlib import nullcontext

import pytest

from sqlguard.editor.session import Session
from sqlguard.model.findings import SEVERITIES

POLICY = """[rules.protected-table-write]
tables = ["s.a", "*.b"]
[rules.restricted-data-flow]
flows = [{ from = ["s.a.x"], to = ["out.*"] }]
[rules.missing-required-filter]
tables = [{ name = "v", columns = ["y"] }]
"""
POSTGRES = 'dialect = "postgres"\n'
STATEMENTS = [
    "CREATE TABLE s.a (id int PRIMARY KEY, x int);",
    "CREATE TABLE s.a (id text PRIMARY KEY, x int, y int);",
    "CREATE TABLE t.a (id int PRIMARY KEY);",
    "CREATE TABLE s.b (id int PRIMARY KEY, a_id int REFERENCES s.a, n int);",
    "CREATE TABLE s.c (LIKE s.a);",
    "ALTER TABLE s.a ADD y int;",
    "ALTER TABLE s.a DROP COLUMN x;",
    "ALTER TABLE s.c RENAME TO d;",
    "DROP TABLE s.b;",
    "DROP SCHEMA s CASCADE;",
    "SELECT id FROM s.absent;",
    "SELECT a.y FROM s.a;",
    "DELETE FROM s.b WHERE id = 1; -- sqlguard: ignore[protected-table-write]",
    "CREATE PROCEDURE tidy() LANGUAGE sql AS $$ DELETE FROM s.a WHERE id = 1 $$;",
    "CREATE PROCEDURE tidy() LANGUAGE sql AS $$ SELECT 1 $$;",
    "CALL tidy();",
    "SELECT TOP 1 [id] FROM s.a WITH (NOLOCK)\nGO",
    "CREATE VIEW v AS SELECT * FROM s.a;",
    "CREATE VIEW v AS SELECT id, n AS x FROM s.b WHERE y = 1;",
    "CREATE VIEW w AS SELECT v.x AS z, v.id FROM v;",
    "CREATE TABLE mid AS SELECT z AS m FROM w;",
    "CREATE TABLE mid AS SELECT 1 AS m FROM out.q;",
    "INSERT INTO mid (m) SELECT x FROM a;",
    "CREATE TABLE out.q AS SELECT m FROM mid;",
    "INSERT INTO out.r SELECT f();",
    "CREATE FUNCTION f() RETURNS int LANGUAGE sql AS $$ SELECT x FROM s.a $$;",
    "CREATE FUNCTION f(k int) RETURNS int LANGUAGE sql AS $$ SELECT 1 $$;",
    "CREATE PROCEDURE p(k int) LANGUAGE sql AS $$ INSERT INTO out.p VALUES (k) $$;",
    "CALL p((SELECT x FROM v));",
    "UPDATE v SET x = 1 WHERE id = 1;",
    "SELECT 1 FROM a JOIN t.c ON c.id = a.y;",
    "SELECT 1 FROM w JOIN s.b ON b.id = w.id;",
    "SELECT sum(a.x) FROM s.a JOIN s.b ON b.a_id = a.id;",
    "SELECT d.x FROM s.d JOIN s.c ON c.y = d.id;",
    *["SELECT l.taken FROM l JOIN p ON p.id = l.pat_key;"] * 3,
    *["SELECT 1 FROM m JOIN n ON n.site_id = m.site_id JOIN o ON o.site_id = n.site_id;"] * 2,
    "SELECT n.site_id FROM m JOIN n ON n.surname = m.site_id;",
    "SELECT l.takne FROM l JOIN p ON p.id = l.lab_id;",
]
MODELS = [
    "SELECT 1 AS id, 2 AS x",
    "SELECT id, {{ picked() }} FROM {{ ref('one') }}",
    "SELECT m.x FROM {{ ref('two') }} m JOIN {{ source('raw', 'a') }} a ON a.id = m.id",
    "{{ config(schema='out') }} SELECT * FROM {{ source('raw', 'a') }}",
    "{{ config(schema='s', alias='a') }} SELECT 1 AS id",
    "{{ config(enabled=false) }} SELECT 1 AS id",
]
SCRIPTS = [
    *(f"{name}.sql" for name in "abcdef"),
    *(f"{folder}/{name}.sql" for folder in ("ddl", "project") for name in "ghi"),
    *(f"migrations/V{number}__step.sql" for number in range(1, 4)),
]
# The texts that each other file may have.
OTHERS = {
    "sqlguard.toml": [
        POSTGRES + POLICY,
        POLICY,
        f'{POSTGRES}trusted-ddl = ["ddl/**"]',
        f'{POSTGRES}default-schema = "s"\nexclude = ["ddl/**"]',
    ],
    "migrations/V4__code.py": ["def upgrade(): ..."],
    "project/Shop.sqlproj": ['<Project Sdk="Microsoft.Build.Sql"/>'],
    "dbt/dbt_project.yml": ["name: shop"],
    "dbt/models/sources.yml": [f"sources: [{{name: raw, schema: {each}, tables: [{{name: a}}]}}]" for each in "st"],
    "dbt/macros/m.sql": [f"{{% macro picked() %}}{each}{{% endmacro %}}" for each in "xy"],
    "dbt/models/one.sql": MODELS,
    "dbt/models/two.sql": MODELS,
}
# These also judge a change itself, which a fresh check cannot see.
OF_NO_CHANGE = ("--ignore", "migration-history,unsafe-migration")


def text_for(rng, path):
    if path in OTHERS:
        return rng.choice(OTHERS[path])
    return "\n" * rng.randrange(2) + "\n".join(rng.sample(STATEMENTS, rng.randint(1, 2)))


def edit(rng, repo, others):
    path = rng.choice(others if rng.random() < 0.25 else SCRIPTS)
    file, (action,) = repo.root / path, rng.choices(("write", "delete", "rename"), (6, 2, 1))
    if action == "write" or not file.exists():
        repo.write({path: text_for(rng, path)})
    else:
        text = file.read_text()
        file.unlink()
        if action == "rename" and path in SCRIPTS:
            repo.write({rng.choice(SCRIPTS): text})


def checked(repo, *options):
    return repo.data("check", "--jobs", "1", *options)["findings"]


def place_of(finding):
    return finding["path"], finding["line"], finding["column"], finding["rule"]


def assert_hook_agrees(repo, before, fresh):
    fresh = [each for each in fresh if each["rule"] != "migration-history"]
    staged = repo.git("diff", "--cached", "--name-only", "--no-renames").out.split()
    hook, by_print = checked(repo, "--staged", *OF_NO_CHANGE), {each["fingerprint"]: each for each in fresh}
    for each in hook:
        found = by_print[each["fingerprint"]]
        # Only an edit of DDL may settle a doubt.
        if each != found:
            assert len(each["doubts"]) < len(found["doubts"])
            assert SEVERITIES.index(each["severity"]) <= SEVERITIES.index(found["severity"])
    was = {place_of(each): SEVERITIES.index(each["severity"]) for each in before}
    due = (f for f in fresh if f["path"] in staged or SEVERITIES.index(f["severity"]) < was.get(place_of(f), 9))
    assert Counter((each["path"], each["rule"]) for each in due) <= Counter((f["path"], f["rule"]) for f in hook)
    # `--since` judges the last commit by today's config, and leaves out what a staged file had.
    if "sqlguard.toml" not in staged:
        since = checked(repo, "--since", "HEAD", "--no-cache", *OF_NO_CHANGE)
        assert [f for f in hook if f["path"] not in staged] == [f for f in since if f["path"] not in staged]


def shown_in_editor(session):
    session.scan(lambda: True)
    session.update()
    session.settle()
    assert not session.fault
    found = (each for path in session.store.keys for each in session.findings(path))
    return [(each.location.path, each.location.line, each.rule, each.severity, each.message) for each in found]


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 4))))
def test_the_cache_the_hook_and_the_editor_agree_with_a_fresh_check(repo, monkeypatch, seed):
    # A project this small would otherwise have no stored index.
    monkeypatch.setattr("sqlguard.files.store._MOST_NEWER", 4)
    rng = random.Random(seed)
    others = [path for path in OTHERS if seed % 2 or not path.startswith("dbt/")]
    repo.commit({path: text_for(rng, path) for path in (*rng.sample(SCRIPTS, 11), *others)} | {"kept.sql": "SELECT 1;"})
    session = Session(repo.root, is_trusted=False, is_deep=True, loading=lambda: nullcontext(None))
    before, rules = checked(repo, "--no-cache"), set()
    for _ in range(15):
        for _ in range(rng.randint(1, 2)):
            edit(rng, repo, others)
        repo.git("add", "-A")
        fresh = checked(repo, "--no-cache")
        assert shown_in_editor(session) == [
            (each["path"], each["line"], each["rule"], each["severity"], each["message"]) for each in fresh
        ]
        # The hook meets a cache that is empty, behind, or ahead of the last commit.
        for step in rng.choices(("hook", "check", "forget"), (6, 3, 1), k=2):
            if step == "hook":
                assert_hook_agrees(repo, before, fresh)
            elif step == "check":
                assert checked(repo) == fresh
            else:
                shutil.rmtree(repo.root / ".sqlguard_cache", ignore_errors=True)
        repo.git("commit", "--allow-empty", "-qm", "change")
        before = fresh
        rules.update(each["rule"] for each in fresh)
    session.close()
    assert len(rules) > 2


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 2))))
def test_the_hook_and_the_cache_follow_models_that_are_added_deleted_and_moved(repo, seed):
    rng, models = random.Random(seed), [f"dbt/models/{name}.sql" for name in ("one", "two", "onw")]
    project = {path: texts[0] for path, texts in OTHERS.items() if path.startswith(("dbt/", "sqlguard"))}
    readers = {
        "plain.sql": "SELECT a.y FROM s.a; SELECT z FROM out.one; SELECT z FROM two;",
        "dbt/models/reader.sql": "SELECT x FROM {{ ref('one') }}",
        "dbt/models/writer.sql": "{{ config(post_hook=\"DELETE FROM {{ ref('two') }} WHERE id = 1\") }} SELECT 1 AS n",
    }
    repo.commit(project | readers)
    before = checked(repo)
    for _ in range(12):
        path = rng.choice(models)
        repo.write({path: rng.choice(MODELS)})
        if rng.random() < 0.3:
            (repo.root / path).unlink()
        repo.git("add", "-A")
        fresh = checked(repo, "--no-cache")
        assert_hook_agrees(repo, before, fresh)
        assert checked(repo) == fresh
        repo.git("commit", "--allow-empty", "-qm", "change")
        before = fresh


@pytest.mark.parametrize(
    ("staged", "files"),
    [
        ({"models/new.sql": "{{ config(alias='fresh') }} SELECT 1 AS n"}, 1),
        ({"models/one.sql": "{{ config(materialized='table') }} SELECT 1 AS id"}, 2),
        ({"models/one.sql": "{{ config(schema='out') }} SELECT 1 AS id"}, 2),
    ],
)
def test_the_hook_leaves_alone_the_models_that_a_config_does_not_bear_on(repo, staged, files):
    models = {"one": "SELECT 1 AS id", "two": "SELECT id FROM {{ ref('one') }}", "a": "SELECT 1 AS k"}
    models["b"] = "SELECT k FROM {{ ref('a') }}"
    settings = {"sqlguard.toml": POSTGRES, "dbt_project.yml": "name: shop"}
    repo.commit(settings | {f"models/{name}.sql": sql for name, sql in models.items()})
    repo.write(staged)
    repo.git("add", "-A")
    assert repo.data("check", "--staged")["summary"]["files"] == files
