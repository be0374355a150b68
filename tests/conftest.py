import os
import shutil
import sqlite3  # noqa: F401  A conda Python's needs its own C++ library, so it loads before pyarrow brings the system's.

import pytest
import servers
from support import CHECKOUT, Folder, run

pytest_plugins = ["pytester"]


@pytest.fixture
def folder(tmp_path, monkeypatch, capsys):
    root = tmp_path / "project"
    root.mkdir()
    monkeypatch.chdir(root)
    for name in ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE", "SQLGUARD_DEBUG", "SQLGUARD_DB"):
        monkeypatch.delenv(name, raising=False)
    return Folder(root, capsys)


@pytest.fixture
def repo(folder):
    folder.git("init", "-q", "-b", "main")
    return folder


@pytest.fixture(scope="session")
def published(tmp_path_factory):
    """A git repository that holds the checkout as it is now, for installers to clone."""
    folder = tmp_path_factory.mktemp("published")
    for name in ("sqlguard", "rules"):
        shutil.copytree(CHECKOUT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".pre-commit-hooks.yaml"):
        shutil.copy(CHECKOUT / name, folder)
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "release"], ["tag", "v1"]):
        run(["git", *command], folder, check=True)
    return folder


@pytest.fixture(scope="session")
def need():
    """Skip without a program, except in CI, which installs them all."""

    def check(found, what):
        if not found:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
        return found

    return check


@pytest.fixture(scope="session")
def postgres_server(need):
    yield from servers.postgres(need)


@pytest.fixture(scope="session")
def mariadb_server(need):
    yield from servers.mariadb(need)


@pytest.fixture
def sqlite(folder):
    return servers.Db(folder, "sqlite", f"sqlite:///{folder.root}/data.db")


@pytest.fixture
def postgres(folder, postgres_server):
    return servers.Db(folder, "postgres", postgres_server.shared.url).emptied()


@pytest.fixture
def mariadb(folder, mariadb_server):
    return servers.Db(folder, "mariadb", mariadb_server.shared.url).emptied()


@pytest.fixture(params=["sqlite", "postgres", "mariadb"])
def db(request):
    """An empty database of each kind, for the scripts in `folder`."""
    return request.getfixturevalue(request.param)
