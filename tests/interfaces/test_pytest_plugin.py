"""`pytest --sqlguard` and the `sqlguard_lint` fixture."""

import pytest
from support import BIN, CLEAN, FULL_JOIN, PROTECT, WARNING, run


@pytest.fixture
def project(folder):
    return folder.write(
        {
            "sqlguard.toml": PROTECT,
            "pytest.ini": "[pytest]\ntestpaths = tests",
            "tests/test_own.py": "def test_own(): assert True",
            "good.sql": CLEAN,
            "warn.sql": WARNING,
            "build/bad.sql": "\nDELETE FROM dbo.patient",
        }
    )


def pytest_in(folder, *arguments):
    return run([BIN / "pytest", *arguments], folder.root)


@pytest.mark.parametrize("arguments", [[], ["-n", "2"], ["."]], ids=["plain", "xdist", "folder"])
def test_one_item_for_each_file(project, arguments):
    result = pytest_in(project, "--sqlguard", *arguments)
    assert "1 failed, 3 passed" in result.out
    assert "build/bad.sql:2:1: error[protected-table-write]" in result.out
    assert "warn.sql:1:10: warning[unused-suppression]" in result.out


def test_items_can_be_chosen_and_the_baseline_holds(project):
    assert "1 passed in" in pytest_in(project, "--sqlguard", "good.sql::sqlguard").out
    assert "1 failed, 3 deselected" in pytest_in(project, "--sqlguard", "-m", "sqlguard", "-k", "bad").out
    assert "1 passed in" in pytest_in(project, "--sqlguard", "tests/test_own.py").out
    project.sqlguard("baseline")
    assert "4 passed" in pytest_in(project, "--sqlguard").out


def test_a_bad_config_or_no_sql_is_a_usage_error(folder):
    assert "no SQL files found" in pytest_in(folder, "--sqlguard").err
    result = pytest_in(folder.write({"a.sql": CLEAN, "sqlguard.toml": "dialekt = 1"}), "--sqlguard")
    assert (result.code, "did you mean 'dialect'" in result.err) == (4, True)


def test_without_the_flag_it_loads_nothing(project):
    check = "import sys\ndef test(): assert {m for m in sys.modules if m.startswith(('sqlg', 'msgspec'))} == {'sqlguard', 'sqlguard.pytest_plugin'}"
    assert "1 passed" in pytest_in(project.write({"tests/test_own.py": check})).out


def test_the_fixture(project):
    check = """
def test(sqlguard_lint):
    assert [f.rule for f in sqlguard_lint.findings if sqlguard_lint.fails(f)] == ["protected-table-write", "full-outer-join"]
    assert [r.join_type for r in sqlguard_lint.relationships] == ["FULL OUTER JOIN", "LEFT JOIN"]
    assert [t.table for t in sqlguard_lint.tables if t.role == "writes"] == ["dbo.patient"]
"""
    assert "1 passed" in pytest_in(project.write({"tests/test_own.py": check, "full.sql": FULL_JOIN})).out
