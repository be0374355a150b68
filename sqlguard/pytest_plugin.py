"""The pytest plugin. Without `--sqlguard` or the `sqlguard_lint` fixture it imports nothing more."""

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from sqlguard.testing import Lint


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("sqlguard")
    group.addoption("--sqlguard", action="store_true", help="check each SQL file, as one test")
    group.addoption("--sqlguard-config", metavar="FILE", help="the config file to use")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "sqlguard: the check of one SQL file")
    if config.getoption("sqlguard"):
        from sqlguard.pytest_items import SqlCollection

        config.pluginmanager.register(SqlCollection(config), "sqlguard-collection")


@pytest.fixture(scope="session")
def sqlguard_lint(pytestconfig: pytest.Config) -> Lint:
    """The project's findings, relationships and table uses."""
    from sqlguard.pytest_items import lint_of

    return lint_of(pytestconfig, (pytestconfig.rootpath,))
