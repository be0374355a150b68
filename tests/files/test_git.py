"""What git tracks, from wherever a hook runs; linked folders; and a repository that git refuses."""

import pytest
from support import BIN, CLEAN, FULL_JOIN, PROTECT, run

BASELINE = ".sqlguard-baseline.json"
DDL = "CREATE TABLE a (id int)"
QUERY = "SELECT 1 FROM a JOIN b ON b.x = a.x"
WRITE = "DELETE FROM dbo.patient WHERE id = 1"


@pytest.mark.parametrize("arguments", ["--staged", "--tracked q.sql"])
@pytest.mark.parametrize("commit", [[], ["-a"], ["db/q.sql"]], ids=["index", "all", "named"])
@pytest.mark.parametrize("is_linked", [False, True], ids=["main tree", "linked worktree"])
def test_a_hook_that_moves_to_a_subfolder_sees_the_tracked_ddl(repo, tmp_path, arguments, commit, is_linked):
    repo.commit({"migrations/001_a.sql": DDL, "db/q.sql": CLEAN})
    repo.write({".git/hooks/pre-commit": f"#!/bin/sh\ncd db && exec '{BIN}/sqlguard' check {arguments}"})
    (repo.root / ".git/hooks/pre-commit").chmod(0o755)
    if is_linked:
        repo.git("worktree", "add", tmp_path / "linked")
        repo.root = tmp_path / "linked"
    repo.write({"db/q.sql": QUERY})
    if not commit:
        repo.git("add", "db/q.sql")
    result = repo.git("commit", "-m", "change", *commit, check=False)
    assert (result.code, "a has no column x" in result.err) == (1, True)


def test_tracked_does_not_obey_an_untracked_baseline(repo):
    repo.commit({"a.sql": FULL_JOIN})
    repo.sqlguard("baseline")
    result = repo.sqlguard("check", "--tracked")
    assert (result.code, f"notice: {BASELINE} is not tracked by git" in result.err) == (1, True)
    assert repo.sqlguard("check").code == 0
    repo.git("add", BASELINE)
    assert repo.sqlguard("check", "--tracked").code == 0


@pytest.mark.parametrize("paths", [[], ["db"], ["db/a.sql"]])
@pytest.mark.parametrize(
    ("config", "text"),
    [("db/sqlguard.toml", ""), ("db/pyproject.toml", "[tool.sqlguard]"), ("db/sqlguard.toml", "not TOML"), ("sqlguard.toml", "")],
)  # fmt: skip
def test_tracked_does_not_obey_an_untracked_config(repo, config, text, paths):
    repo.commit({"pyproject.toml": PROTECT.replace("[rules", "[tool.sqlguard.rules"), "db/a.sql": WRITE})
    repo.write({config: text})
    assert repo.findings("--tracked", *paths) == [("db/a.sql", 1, "protected-table-write")]


def test_an_untracked_config_gets_a_notice_and_is_obeyed_when_named(repo):
    repo.commit({"a.sql": WRITE})
    repo.write({"sqlguard.toml": PROTECT})
    assert "notice: sqlguard.toml is not tracked by git" in repo.sqlguard("check", "--tracked").err
    assert repo.sqlguard("check", "--tracked", "--config", "sqlguard.toml").code == 1


@pytest.fixture(params=["no git", "untracked", "committed"])
def linked(request, folder, tmp_path):
    """Links to a folder outside, to one inside, and three that go round in circles."""
    folder.write({"own/a.sql": FULL_JOIN, "../outside/deep/b.sql": FULL_JOIN, "../empty/readme.md": ""})
    links = {"shared": "../outside", "again": "own", "own/up": "..", "docs": "../empty", "shared/self": "."}
    for link, target in {**links, "shared/deep/back": folder.root}.items():
        (folder.root / link).symlink_to(target)
    if request.param != "no git":
        folder.git("init", "-q")
    if request.param == "committed":
        folder.commit()
    return folder


def test_a_linked_folder_is_read_once_unless_it_is_excluded(linked):
    assert [path for path, _, _ in linked.findings()] == ["own/a.sql", "shared/deep/b.sql"]
    linked.write({"sqlguard.toml": 'exclude = ["shared"]'})
    assert [path for path, _, _ in linked.findings()] == ["own/a.sql"]


@pytest.mark.parametrize("linked", ["committed"], indirect=True)
def test_tracked_names_a_linked_folder_that_holds_sql(linked):
    notices = [line for line in linked.sqlguard("check", "--tracked").err.splitlines() if "notice" in line]
    assert notices == ["notice: shared links to a folder whose SQL git does not track here; it was not read"]


@pytest.mark.parametrize("options", [[], ["--tracked"], ["--staged"], ["--since", "HEAD"]])
def test_a_repository_that_git_refuses_is_named_with_the_fix(repo, options):
    repo.commit({"a.sql": CLEAN})
    # Git's own switch for testing this, with no config that trusts every folder.
    foreign = {"GIT_TEST_ASSUME_DIFFERENT_OWNER": "1", "GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}
    result = run([BIN / "sqlguard", "check", *options], repo.root, foreign)
    assert (result.code, f'--add safe.directory "{repo.root}"' in result.err) == (2, True)
