"""Plugins in local files, and the helpers for their authors."""

import os
import sys

import pytest
from support import CHECKOUT, CLEAN

from sqlguard.testing import assert_clean, assert_flags

EXAMPLE = (CHECKOUT / "examples/plugin/house_rules.py").read_text()
CONFIG = 'plugins = ["lint/house.py"]\n'


def test_a_local_rule_has_options_a_manual_comments_and_a_baseline(folder):
    folder.write(
        {
            "lint/house.py": EXAMPLE,
            "sqlguard.toml": CONFIG + '[rules.retired-table]\ntables = ["old.*"]',
            "a.sql": "SELECT 1 FROM old.a\nSELECT 1 FROM old.b -- sqlguard: ignore[retired-table]\nSELECT 1 FROM legacy.c",
        }
    )
    assert folder.findings() == [("a.sql", 1, "retired-table")]
    assert "being retired" in folder.sqlguard("explain", "retired-table").out
    assert "retired-table" in folder.sqlguard("rules", "--config-schema").out
    folder.sqlguard("baseline")
    assert folder.sqlguard("check", "--format", "count").out == "0\n"


def test_an_edit_to_a_plugin_is_seen_on_the_next_run(folder):
    folder.write({"lint/house.py": EXAMPLE, "sqlguard.toml": CONFIG, "a.sql": "SELECT 1 FROM legacy.c"})
    assert len(folder.findings()) == 1
    assert folder.write({"lint/house.py": EXAMPLE.replace('"legacy.*"', '"other.*"')}).findings() == []


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("import TextIO", "import Nothing", "failed to load: ImportError"),
        ("def write_count", "def", "failed to load: SyntaxError"),
        ("def write_count", "raise SystemExit(0)\ndef write_count", "failed to load: SystemExit"),
        ("def sqlguard_rules", "def sqlguard_rulez", "unknown hook"),
        ("@hookimpl", "", "no @hookimpl"),
        ("[retired_table]", "[print]", "not a Rule"),
        ('"retired-table"', '"full-outer-join"', "already has the name"),
        ("script.reads", "script.nothing", "crashed on a.sql: AttributeError"),
        ("for read in", "yield 'text'\n    for read in", "crashed on a.sql"),
        ("report.findings", "report.nothing", "format 'count'"),
    ],
)
def test_a_broken_plugin_exits_3_and_is_named(folder, old, new, cause):
    folder.write({"lint/house.py": EXAMPLE.replace(old, new), "sqlguard.toml": CONFIG, "a.sql": CLEAN})
    result = folder.sqlguard("check", "--format", "count")
    assert (result.code, result.err.count("\n")) == (3, 1)
    assert "house.py" in result.err
    assert cause in result.err


def test_the_helpers_fail_with_line_numbers_and_on_sql_that_was_not_read():
    with pytest.raises(AssertionError, match=r"expected findings on lines \[1\], and got:\n  test.sql:2:1"):
        assert_flags("full-outer-join", "SELECT 1 FROM a\nFULL JOIN b ON b.i = a.i", [1])
    with pytest.raises(AssertionError, match="not analysed"):
        assert_clean("full-outer-join", "SELECT 1 FROM a FULL JOIN")


# Each rule breaks its promise, and logs the process that it ran in.
LOGGING = """
import os
from house_words import WORD
from sqlguard.api import Finding, hookimpl, rule

def logged(name, pure):
    @rule(name, pure=pure)
    def check(script):
        with open(f"{name}.log", "a") as log:
            print(os.getppid(), file=log)
        return [Finding(read.location, WORD, "read") for read in script.reads if read.table.name == name]
    return check

@hookimpl
def sqlguard_rules():
    return [logged("pure", True), logged("impure", False)]
"""


@pytest.fixture
def logging(folder):
    folder.write({"lint/house.py": LOGGING, "lint/house_words.py": "WORD = 'first'", "sqlguard.toml": CONFIG})
    return lambda *options: folder.spawn("check", "--format", "json", *options, env={"PYTHONPATH": "lint"}).json


def runs(folder, rule):
    return (folder.root / f"{rule}.log").read_text().split()


def test_a_pure_rule_is_cached_beside_an_impure_one_until_its_code_changes(folder, logging):
    folder.write({"a.sql": "SELECT 1 FROM pure; SELECT 1 FROM impure"})
    assert logging() == logging()
    assert (len(runs(folder, "pure")), len(runs(folder, "impure"))) == (1, 2)
    folder.write({"lint/house_words.py": "WORD = 'the second'"})
    assert [finding["message"] for finding in logging()["findings"]] == ["the second"] * 2
    folder.write({"lint/house.py": LOGGING.replace("== name", "is None")})
    assert logging()["findings"] == []


@pytest.mark.skipif(sys.platform != "linux", reason="rules run in workers only where they can be forked")
def test_only_a_pure_rule_runs_in_workers(folder, logging):
    folder.write({f"{n}.sql": "SELECT 1 FROM pure;\n" * 300 for n in range(4)})
    assert len(logging("--jobs", "2")["findings"]) == 1200
    assert set(runs(folder, "impure")) == {str(os.getpid())}
    assert str(os.getpid()) not in runs(folder, "pure")


def test_comments_and_counts_are_right_across_pure_and_impure_rules(folder, logging):
    sql = """SELECT 1 FROM pure; -- sqlguard: ignore[pure, impure]
SELECT 1 FROM impure; -- sqlguard: ignore[pure, impure]
SELECT 1 FROM other; -- sqlguard: ignore[neither]"""
    folder.write({"a.sql": sql})
    report = logging()
    assert [finding["message"].split()[3:5] for finding in report["findings"]] == [
        ["impure,", "which"],
        ["pure,", "which"],
        ["an", "unknown"],
    ]
    assert (report["summary"]["statements"], report["summary"]["suppressed"]) == (3, 2)
