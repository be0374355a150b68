"""A broken file, an odd locale or a folder without permissions fails with its cause, or makes no difference."""

import os
import shutil

import pytest
from support import BIN, CLEAN, FULL_JOIN, run

DBT = {"dbt_project.yml": "name: shop", "models/a.sql": CLEAN}
BROKEN_YAML = {
    "indentation": ("models:\n  - name: a\n columns: []", "line 3"),
    "unquoted Jinja": ("models:\n  - name: a\n    description: {{ doc('a') }} b", "line 3"),
    "encoding": ("models:\n  - name: caf\xe9 x".encode("cp1252"), "#x"),
}


@pytest.mark.parametrize(("text", "cause"), BROKEN_YAML.values(), ids=BROKEN_YAML)
def test_broken_dbt_yaml_fails_a_check_until_it_is_excluded(repo, text, cause):
    repo.commit(DBT)
    repo.write({"models/schema.yml": text}).git("add", "models")
    for command in (["check"], ["check", "--staged"], ["check", "models/a.sql"], ["baseline"]):
        result = repo.sqlguard(*command)
        assert (result.code, "models/schema.yml: not valid YAML" in result.err, cause in result.err) == (2, True, True)
    assert repo.sqlguard("mine").code == 0
    assert repo.write({"sqlguard.toml": 'exclude = ["schema.yml"]'}).sqlguard("check").code == 0


def test_a_commit_that_mends_dbt_yaml_passes(repo):
    repo.commit({**DBT, "models/schema.yml": "models: ["})
    repo.write({"models/schema.yml": "models: []"}).git("add", "models")
    assert [repo.sqlguard("check", *options).code for options in (["--staged"], ["--since", "HEAD"])] == [0, 0]


WRITE = "DELETE FROM dbo.patient"
PAST_LIMIT = {
    "literal": f"EXEC ('{WRITE} /*{' ' * 2**20}*/')",
    "doubled": f"SET @s = '{WRITE} '\n" + "SET @s = @s + @s\n" * 20 + "EXEC (@s)",
    "then added to": f"SET @s = '{WRITE} '\n" + "SET @s = @s + @s\n" * 20 + "EXEC ('SELECT 1; ' + @s + '; SELECT 2')",
    "nested": "EXEC (" + "LTRIM(" * 300 + f"'{WRITE}'" + ")" * 301,
}


@pytest.mark.parametrize("name", PAST_LIMIT)
def test_dynamic_sql_past_its_limit_fails_and_names_it(folder, name):
    result = folder.write({"a.sql": PAST_LIMIT[name]}).sqlguard("check", "--dialect", "tsql", "--protect", "ledger")
    assert (result.code, "error[unanalysed-sql]" in result.out, "over the limit of 1 MB" in result.out) == (
        1,
        True,
        True,
    )


@pytest.fixture(scope="module", params=["Latin-1", "ASCII"])
def locale(request, tmp_path_factory, need):
    if request.param == "ASCII":
        return {"LC_ALL": "C", "PYTHONUTF8": "0"}
    home = tmp_path_factory.mktemp("locales")
    command = [need(shutil.which("localedef"), "localedef"), "-i", "de_DE", "-f", "ISO-8859-1", home / "latin"]
    need(run(command, home).code == 0, "locales")
    return {"LOCPATH": str(home), "LC_ALL": "latin"}


def test_the_locale_changes_no_verdict(repo, locale):
    config = '# Пациенты\nexclude = ["März"]\n[rules.protected-table-write]\ntables = ["пациент"]'
    repo.write({"sqlguard.toml": config, "März/a.sql": FULL_JOIN, "é.sql": FULL_JOIN}).sqlguard("baseline")
    repo.commit({"ü.sql": "DELETE FROM пациент"})
    for arguments in (["check"], ["check", "--tracked", "é.sql", "ü.sql"], ["graph"]):
        assert repo.spawn(*arguments, env=locale) == repo.spawn(*arguments)
    assert repo.spawn("check", env=locale).out.startswith("ü.sql:1:1: error[protected-table-write]")


@pytest.fixture
def unprivileged(repo, need):
    """Runs sqlguard as one who has to obey permissions, which root does not."""
    lowered = [] if os.geteuid() else [need(shutil.which("setpriv"), "setpriv"), "--bounding-set=-all"]
    repo.commit({"a.sql": FULL_JOIN, "sub/b.sql": CLEAN})
    yield lambda *arguments: run([*lowered, BIN / "sqlguard", *arguments], repo.root)
    run(["chmod", "-R", "u+rwX", "."], repo.root)


def test_a_read_only_folder_is_checked_and_a_write_to_it_is_named(repo, unprivileged):
    run(["chmod", "-R", "a-w", "."], repo.root, check=True)
    assert [unprivileged("check", *options).code for options in ([], ["--staged", "a.sql"])] == [1, 1]
    for command in (["baseline"], ["init"], ["report", "--output", "out/a.html"]):
        result = unprivileged(*command)
        assert (result.code, "Permission denied" in result.err) == (2, True)


def test_a_cache_that_belongs_to_another_user_is_left_alone(repo, unprivileged):
    (repo.root / ".sqlguard_cache").mkdir(mode=0)
    repo.write({".gitignore": ".sqlguard_cache"})
    assert unprivileged("check").code == 1


@pytest.mark.parametrize("path", ["sub", "new", "pyproject.toml"])
def test_what_cannot_be_read_is_named(repo, unprivileged, path):
    repo.write({"a.sql": CLEAN, "new/c.sql": FULL_JOIN, "pyproject.toml": ""})
    (repo.root / path).chmod(0)
    result = unprivileged("check")
    assert (result.code, f"{path}: Permission denied" in result.err) == (2, True)
