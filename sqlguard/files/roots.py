"""Find the projects' roots, each with its config file and its tree."""

import os
from pathlib import Path

from sqlguard.config.files import CONFIG_NAMES, config_in, git_root, root_without_config
from sqlguard.config.loading import Request
from sqlguard.errors import UsageError
from sqlguard.files.history import Change, staged_change
from sqlguard.files.trees import WorkTree


def resolved(path: Path) -> Path:
    """Resolves links in a file's folder, but not the file: a link in the project belongs to the project."""
    if not os.path.lexists(path):
        raise UsageError(f"{path}: no such file or folder")
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


class Roots:
    """With `--tracked`, a config that git does not track is not there."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._trees: dict[Path, WorkTree] = {}
        self._roots: dict[Path, Path | None] = {}
        self.untracked: set[Path] = set()

    def tree(self, root: Path) -> WorkTree:
        if root not in self._trees:
            self._trees[root] = WorkTree(root, self._request.tracked, self._request.staged)
        return self._trees[root]

    def config(self, folder: Path) -> Path | None:
        return config_in(folder, self._counts)

    def of(self, folder: Path) -> Path | None:
        """The nearest folder with a config, or else the git root."""
        if folder not in self._roots:
            found = next((above for above in (folder, *folder.parents) if self.config(above)), None)
            self._roots[folder] = found or root_without_config(folder)
        return self._roots[folder]

    def group(self, paths: tuple[Path, ...]) -> dict[Path, list[Path]]:
        groups: dict[Path, list[Path]] = {}
        for path in map(resolved, paths):
            folder = path if path.is_dir() else path.parent
            root = self.of(folder) or next((known for known in groups if folder.is_relative_to(known)), folder)
            groups.setdefault(root, []).append(path)
        return groups

    def staged_changes(self) -> dict[Path, Change]:
        """The staged change, as each project in or below the working folder's sees it."""
        top = self.of(Path.cwd()) or Path.cwd()
        if not git_root(top):
            raise UsageError(f"--staged needs a git repository, and git finds none at {top}")
        whole = staged_change(top)
        changes = {top: Change(whole.base, {})}
        for path, change in whole.files.items():
            file = top / path
            owners = [self.of(file.parent) or top]
            # A config that comes or goes moves its folder's scripts out of the project around it, or into it.
            if file.name in CONFIG_NAMES and owners[0] == file.parent != top:
                owners.append(self.of(file.parent.parent) or top)
            for root in owners:
                changes.setdefault(root, Change(whole.base, {})).files[file.relative_to(root).as_posix()] = change
        return changes

    def _counts(self, file: Path) -> bool:
        if not self._request.tracked or (git_root(file.parent) and self.tree(file.parent).tracks(file.name)):
            return True
        if file.name == "sqlguard.toml" or b"tool.sqlguard" in file.read_bytes():
            self.untracked.add(file)
        return False
