"""Plugins in local files, and the helpers for their authors."""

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
