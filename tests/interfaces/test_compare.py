"""`python -m benchmarks.compare`, with one build under two configs standing for two builds."""

import shlex
import sys

import pytest
from support import BIN, CHECKOUT, FULL_JOIN, run

WITH_CONFIG = (
    "import sys; from sqlguard.cli import main; sys.exit(main([sys.argv[2], '--config', sys.argv[1], *sys.argv[3:]]))"
)


@pytest.fixture
def compare(folder, tmp_path):
    folder.write({"sql/a.sql": FULL_JOIN + "TRUNCATE TABLE old.t\nTRUNCATE TABLE new.t\nTRUNCATE TABLE new.t"})
    builds = []
    for name, more in (("old", ""), ("new", '[rules.full-outer-join]\nseverity = "note"')):
        config = tmp_path / f"{name}.toml"
        config.write_text(f'[rules.protected-table-write]\ntables = ["{name}.t"]\n{more}')
        builds.append(shlex.join([sys.executable, "-c", WITH_CONFIG, str(config)]))
    command = [sys.executable, "-m", "benchmarks.compare", *builds, folder.root / "sql", "--dialect", "tsql"]
    return lambda *options: run([*command, *options], CHECKOUT)


def test_it_groups_differences_by_rule_and_leaves_nothing_behind(folder, compare):
    lines = compare().out.splitlines()
    assert [line.split(": ")[:2] for line in lines] == [
        ["full-outer-join", "0 lost, 0 gained, 1 changed"],
        ["  changed a.sql:1", "note"],
        ["    was error", lines[1].split(": ")[2]],
        ["protected-table-write", "1 lost, 2 gained, 0 changed"],
        ["  lost    a.sql:2", "error"],
        ["  gained  a.sql:3", "error"],
        ["  gained  a.sql:4", "error"],
        ["total", "1 lost, 2 gained, 1 changed; 2 findings before, 3 after"],
    ]
    assert sorted(path.name for path in folder.root.rglob("*")) == ["a.sql", "sql"]


def test_the_old_output_is_reused_until_a_file_changes(folder, compare, tmp_path):
    first = compare("--keep-old", tmp_path / "kept")
    (tmp_path / "old.toml").write_text("not TOML")
    assert compare("--keep-old", tmp_path / "kept") == first
    folder.write({"sql/b.sql": FULL_JOIN})
    failed = compare("--keep-old", tmp_path / "kept")
    assert (failed.code, "exited 2" in failed.err, "not valid TOML" in failed.err) == (1, True, True)


def test_a_missing_build_is_named(folder):
    result = run([sys.executable, "-m", "benchmarks.compare", "no-such-build", BIN / "sqlguard", folder.root], CHECKOUT)
    assert (result.code, result.err) == (1, "no-such-build: No such file or directory\n")
