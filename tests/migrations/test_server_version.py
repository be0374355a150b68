"""The settings that rules on migrations and functions rest on."""

import pytest

PLUGIN = '''
from sqlguard.api import Finding, hookimpl, rule

@rule("old-server", on_by_default=False)
def old_server(script):
    """The server is too old."""
    if script.project.config.server_is_before(script.path, 8, 0, 12):
        yield Finding(script.locate(0, 1), "old", "server")

@hookimpl
def sqlguard_rules():
    return [old_server]
'''


def write(folder, config):
    files = {"a.sql": "SELECT 1", "old/b.sql": "SELECT 1", "local.py": PLUGIN}
    return folder.write({**files, "sqlguard.toml": f'plugins = ["local.py"]\n{config}'})


@pytest.mark.parametrize(
    ("version", "is_old"), [("", False), ("8", False), ("8.0", False), ("8.0.12", False), ("8.0.9", True), ("5", True)]
)
def test_a_version_stands_for_its_newest_release(folder, version, is_old):
    assert bool(write(folder, f'server-version = "{version}"\n[rules.old-server]').findings()) == is_old


def test_an_override_sets_the_version_of_some_paths(folder):
    write(folder, '[[overrides]]\npaths = ["old/**"]\nserver-version = "5.7"\n[rules.old-server]')
    assert folder.findings() == [("old/b.sql", 1, "old-server")]


@pytest.mark.parametrize("value", ["16", '"latest"', '"8."'])
def test_a_bad_version_is_explained(folder, value):
    result = write(folder, f"server-version = {value}").sqlguard("check")
    assert result.code == 2
    assert "'server-version' must be a version in quotes" in result.err


def test_a_rule_that_is_off_by_default_runs_when_it_is_selected(folder):
    assert write(folder, 'server-version = "5"').findings() == []
    assert len(folder.findings("--select", "old-server")) == 2
