"""The hooks, installed and run by the real pre-commit and prek in a real repository."""

import json
import os
from pathlib import Path

import pytest
from support import BIN, CLEAN, FULL_JOIN, PROTECT, WARNING, run

B = "CREATE TABLE b (id int, x int)"
ALIASED_WRITE = "PRINT 'start'\nUPDATE p SET gp = 0 FROM dbo.patient p\n"


class Hooked:
    def __init__(self, repo, runner, published, home):
        self.repo, self.runner, self.published = repo, runner, published
        path = f"{BIN}{os.pathsep}{os.environ['PATH']}"
        self.env = {"PRE_COMMIT_HOME": str(home), "PREK_HOME": str(home), "PREK_UV_SOURCE": "pip", "PATH": path}

    def install(self, hook, files, at="", **options):
        config = {"repos": [{"repo": str(self.published), "rev": "v1", "hooks": [{"id": hook, **options}]}]}
        self.repo.commit({f"{at}.pre-commit-config.yaml": json.dumps(config), **files})
        run([BIN / self.runner, "install"], self.repo.root, self.env, check=True)

    def commit(self, *added):
        if added:
            self.repo.git("add", "--", *added)
        result = run(["git", "commit", "-m", "change"], self.repo.root, self.env)
        return result.code, result.out + result.err

    def run_on_all_files(self):
        return run([BIN / self.runner, "run", "--all-files"], self.repo.root, self.env)


@pytest.fixture(scope="module", params=["pre-commit", "prek"])
def runner(request, tmp_path_factory):
    return request.param, tmp_path_factory.mktemp(request.param)


@pytest.fixture
def hooked(repo, runner, published):
    return Hooked(repo, runner[0], published, runner[1])


def test_a_bad_commit_is_blocked_at_its_line_and_passes_once_baselined(hooked):
    name = "db/-März fix.SQL"
    hooked.install("sqlguard", {"db/sqlguard.toml": PROTECT, "db/old.sql": FULL_JOIN})
    hooked.repo.write({name: ALIASED_WRITE})
    code, said = hooked.commit(name)
    assert code == 1
    assert f"{name}:2:1: error[protected-table-write]" in said
    assert "old.sql" not in said
    assert "db/old.sql:1:23" in hooked.run_on_all_files().out
    hooked.repo.sqlguard("baseline")
    code, said = hooked.commit("db/.sqlguard-baseline.json")
    assert code == 0
    assert "finding" not in said
    assert hooked.repo.git("status", "--porcelain").out == ""


def test_it_knows_the_whole_project_but_only_what_is_tracked_and_staged(hooked):
    config = 'exclude = ["vendor"]\ntrusted-ddl = ["*.sql"]'
    hooked.install("sqlguard", {"ddl.sql": "CREATE TABLE a (id int)", "sqlguard.toml": config, "b.sql": B})
    hooked.repo.write({"untracked.sql": "ALTER TABLE a ADD x int", "q.sql": "SELECT 1 FROM a JOIN b ON b.x = a.x"})
    hooked.repo.git("add", "q.sql")
    hooked.repo.write({"q.sql": "SELECT id FROM a"})
    code, said = hooked.commit()
    assert (code, "a has no column x" in said) == (1, True)
    hooked.repo.git("add", "q.sql")
    hooked.repo.write({"q.sql": FULL_JOIN})
    assert hooked.commit()[0] == 0
    hooked.repo.write({"vendor/x.sql": FULL_JOIN})
    assert hooked.commit("vendor")[0] == 0


@pytest.mark.parametrize("hook", ["sqlguard", "sqlguard-project"])
def test_it_runs_once_for_a_commit_and_with_the_compiled_parser(hooked, hook):
    hooked.install(hook, {})
    for stage in ("prepare-commit-msg", "commit-msg", "post-commit"):
        run([BIN / hooked.runner, "install", "--hook-type", stage], hooked.repo.root, hooked.env, check=True)
    hooked.repo.write({"a.sql": CLEAN})
    code, said = hooked.commit("a.sql")
    assert (code, said.count("Passed")) == (0, 1)
    assert any(Path(hooked.env["PRE_COMMIT_HOME"]).rglob("sqlglotc-*.dist-info"))


def test_warnings_show_though_the_commit_passes(hooked):
    hooked.install("sqlguard", {})
    hooked.repo.write({"-a.sql": WARNING})
    code, said = hooked.commit("-a.sql")
    assert (code, "warning[unused-suppression]" in said) == (0, True)


@pytest.mark.parametrize("hook", ["sqlguard", "sqlguard-project"])
def test_a_deletion_is_seen(hooked, hook):
    files = {
        "ddl.sql": "CREATE TABLE a (id int)",
        "b.sql": B,
        "add.sql": "ALTER TABLE a ADD x int",
        "q.sql": "SELECT 1 FROM a JOIN b ON b.x = a.x",
    }
    # A check of the whole project sees no edit, so only the config can vouch for its DDL.
    config = 'trusted-ddl = ["*.sql"]' if hook == "sqlguard-project" else ""
    hooked.install(hook, {"db/sqlguard.toml": config, **{f"db/{name}": sql for name, sql in files.items()}})
    assert hooked.run_on_all_files().code == 0
    hooked.repo.git("rm", "db/add.sql")
    code, said = hooked.commit()
    assert (code, "db/q.sql:1:17: error[unresolved-join-key]" in said) == (1, True)


TABLE = "CREATE TABLE a (id int, x int)"
BROKEN = "CREATE TABLE a (id int)"
QUERY = "SELECT 1 FROM a JOIN b ON b.x = a.x"
CAUSED = "q.sql:1:17: error[unresolved-join-key]"


def test_a_ddl_edit_is_blocked_for_what_it_breaks_and_not_for_what_was_wrong_before(hooked):
    hooked.install("sqlguard", {"ddl.sql": TABLE, "q.sql": f"{QUERY};\n{FULL_JOIN}"})
    hooked.repo.write({"ddl.sql": BROKEN})
    code, said = hooked.commit("ddl.sql")
    assert (code, CAUSED in said, "full-outer-join" in said) == (1, True, False)
    hooked.repo.write({"ddl.sql": TABLE.replace("x int", "x int, y int")})
    assert hooked.commit("ddl.sql")[0] == 0


def test_a_commit_with_no_sql_is_blocked_only_for_what_it_causes(hooked):
    files = {
        "dbt_project.yml": "name: shop",
        "models/q.sql": "SELECT 1 FROM {{ source('a', 't') }} t JOIN {{ source('b', 'u') }} u ON u.i = t.i",
        "models/sources.yml": "sources: [{name: a}, {name: b, schema: a}]",
        "w.sql": ALIASED_WRITE,
        "old.sql": FULL_JOIN,
    }
    hooked.install("sqlguard", files)
    for path, text, rule in (
        ("sqlguard.toml", PROTECT, "protected-table-write"),
        ("models/sources.yml", "sources: [{name: a}, {name: b}]", "cross-schema-join"),
    ):
        hooked.repo.write({path: text})
        code, said = hooked.commit(path)
        assert (code, rule in said, "old.sql" in said) == (1, True, False)
        hooked.repo.git("reset", "-q", "--hard")
    hooked.repo.write({"notes.md": "x"})
    assert hooked.commit("notes.md")[0] == 0


def test_the_configs_extensions_are_checked_and_the_hooks_exclude_is_obeyed(hooked):
    hooked.install("sqlguard", {"sqlguard.toml": 'extensions = [".sql", ".txt"]'}, exclude="^vendor/")
    hooked.repo.write({"vendor/a.sql": FULL_JOIN, "b.txt": FULL_JOIN})
    assert hooked.commit("vendor")[0] == 0
    code, said = hooked.commit("b.txt")
    assert (code, "b.txt:1:23" in said) == (1, True)


def test_a_range_of_commits_is_a_change_too(hooked):
    hooked.install("sqlguard", {"ddl.sql": TABLE, "q.sql": QUERY})
    hooked.repo.write({"ddl.sql": BROKEN}).git("commit", "-qam", "unchecked", "--no-verify")
    result = run([BIN / hooked.runner, "run", "--from-ref", "HEAD~1", "--to-ref", "HEAD"], hooked.repo.root, hooked.env)
    assert (result.code, CAUSED in result.out) == (1, True)


def test_a_prek_workspace_in_a_subfolder_sees_the_tracked_ddl(hooked):
    if hooked.runner != "prek":
        pytest.skip("only prek has workspaces")
    files = {".pre-commit-config.yaml": '{"repos": []}', "db/migrations/001_a.sql": BROKEN}
    hooked.install("sqlguard", files, at="db/")
    hooked.repo.write({"db/q.sql": QUERY})
    code, said = hooked.commit("db/q.sql")
    assert (code, CAUSED in said) == (1, True)
