import pytest
from support import Folder

pytest_plugins = ["pytester"]


@pytest.fixture
def folder(tmp_path, monkeypatch, capsys):
    root = tmp_path / "project"
    root.mkdir()
    monkeypatch.chdir(root)
    for name in ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE", "SQLGUARD_DEBUG"):
        monkeypatch.delenv(name, raising=False)
    return Folder(root, capsys)


@pytest.fixture
def repo(folder):
    folder.git("init", "-q", "-b", "main")
    return folder
