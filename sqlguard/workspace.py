"""Open a project: find its root, config, plugins and files, and get their facts."""

from __future__ import annotations

import os
from functools import cached_property
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from sqlguard.config.files import CONFIG_NAMES, config_in, project_root, read_table
from sqlguard.config.loading import Request, build_config
from sqlguard.config.settings import Config
from sqlguard.errors import UsageError
from sqlguard.files import cache as caching
from sqlguard.files.discovery import Discovered, discover
from sqlguard.files.store import Progress, Store
from sqlguard.files.trees import CommitTree, Tree, WorkTree
from sqlguard.model.globs import path_matches
from sqlguard.model.report import relative_path
from sqlguard.plugins import Plugins
from sqlguard.project.project import Project


class Snapshot(Struct, dict=True):
    """A project's files and facts at one moment."""

    config: Config
    found: Discovered
    store: Store

    @cached_property
    def project(self) -> Project:
        return Project(
            self.config, self.store.summaries, self.store.facts, self.found.dbt_folders, self.found.makefiles
        )


class Workspace:
    """One project, and the part of it that the request is about."""

    def __init__(self, root: Path, request: Request, split_nested: bool = False) -> None:
        self.root, self.request, self._split_nested = root, request, split_nested
        file = request.config.absolute() if request.config else config_in(root)
        table, text = read_table(file) if file else ({}, "")
        listed = table.get("plugins")
        local = (
            [(file or root).parent / name for name in listed if isinstance(name, str)]
            if isinstance(listed, list)
            else []
        )
        self.plugins = Plugins(local)
        self.config = build_config(root, file, table, text, self.plugins.rules, request)
        self.tree = WorkTree(root, request.tracked)
        self.notices: list[str] = []
        # Paths asked for, from the root. A folder ends with `/`, and the root itself is empty.
        self._asked = [
            (path.relative_to(root).as_posix() + "/" * path.is_dir()).removeprefix("./") for path in request.paths
        ]

    @property
    def baseline_file(self) -> Path:
        return self.root / self.config.settings.baseline

    @cached_property
    def cache(self) -> caching.Cache:
        # A cache that came with the repository could say anything about its files.
        is_shipped = any(
            path.startswith(f"{caching.FOLDER}/") and path.endswith(".sqlite") for path in self.tree.listed_by_git or ()
        )
        return caching.Cache(self.root if self.request.cache and not is_shipped else None)

    @cached_property
    def nested_roots(self) -> tuple[str, ...]:
        """The folders below the root that have a config of their own, and so are other projects."""
        named = [path for path in self.tree.paths if path.endswith(CONFIG_NAMES)] if self._split_nested else []
        folders = sorted({path.rpartition("/")[0] + "/" for path in named if "/" in path})
        kept = [f for f in folders if not path_matches(f, self.config.settings.exclude) and config_in(self.root / f)]
        return tuple(f for f in kept if not any(f != outer and f.startswith(outer) for outer in kept))

    def covers(self, path: str) -> bool:
        """Whether the request is about a path, which need not exist."""
        return path in self._asked_files or path.startswith(self._asked_folders)

    @cached_property
    def _asked_files(self) -> set[str]:
        return {path for path in self._asked if path and not path.endswith("/")}

    @cached_property
    def _asked_folders(self) -> tuple[str, ...]:
        return tuple(path for path in self._asked if path not in self._asked_files)

    def _candidates(self) -> list[str]:
        """The tree's files, and those that were asked for by name though git ignores them."""
        paths = self.tree.paths
        for folder in () if self.request.tracked else self._asked_folders:
            if folder and not any(path.startswith(folder) and path != folder for path in paths):
                paths = paths + self.tree.walk(folder)
        for folder, reason in self.tree.unreadable.items():
            if self.covers(folder) and not path_matches(folder, self.config.settings.exclude):
                raise UsageError(f"{self.root / folder}: {reason}")
        return [*paths, *self._asked_files]

    def _snapshot(self, tree: Tree, paths: list[str], progress: Progress | None) -> Snapshot:
        own = [path for path in paths if not path.startswith(self.nested_roots)] if self.nested_roots else paths
        makefiles = [
            relative_path(file, self.root) for file in self.request.makefiles if file.is_relative_to(self.root)
        ]
        found = discover(tree, own, self.config, self.cache, makefiles)
        store = Store(tree, found.files, self.cache)
        store.load(self.request.jobs, progress, remember=tree is self.tree)
        return Snapshot(self.config, found, store)

    def load(self, progress: Progress | None = None) -> Snapshot:
        snapshot = self._snapshot(self.tree, self._candidates(), progress)
        for folder in snapshot.found.dbt_folders:
            self.notices += [
                f"{path} cannot be read, so the names and keys in it are unknown" for path in folder.unreadable
            ]
        return snapshot

    def load_commit(self, commit: str, progress: Progress | None = None) -> Snapshot:
        tree = CommitTree(self.tree, commit)
        return self._snapshot(tree, tree.paths, progress)

    def reported(self, snapshot: Snapshot) -> list[str]:
        return [path for path in snapshot.store.keys if self.covers(path)]

    @property
    def asks_for_excluded_sql(self) -> bool:
        """A hook passes every staged SQL file, those that the config leaves out included."""
        extensions = self.config.settings.extensions
        return any(self.request.tracked or path.lower().endswith(extensions) for path in self._asked_files)


def resolved(path: Path) -> Path:
    """Resolves links in a file's folder, but not the file: a link in the project belongs to the project."""
    if not os.path.lexists(path):
        raise UsageError(f"{path}: no such file or folder")
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def surroundings(path: Path) -> Path:
    """The folder of a script's neighbours: the working folder if it lies under that, in the same project."""
    here, found = Path.cwd(), resolved(path)
    folder = found if found.is_dir() else found.parent
    return (
        here
        if folder.is_relative_to(here) and project_root(folder) == project_root(here)
        else project_root(folder) or folder
    )


def _by_root(request: Request) -> dict[Path, list[Path]]:
    groups: dict[Path, list[Path]] = {}
    roots: dict[Path, Path | None] = {}
    for path in map(resolved, request.paths or (Path(),)):
        folder = path if path.is_dir() else path.parent
        if folder not in roots:
            roots[folder] = project_root(folder)
        root = roots[folder] or next((known for known in groups if folder.is_relative_to(known)), folder)
        groups.setdefault(root, []).append(path)
    return groups


def open_workspace(request: Request) -> Workspace:
    """The one project that holds all the request's paths."""
    (root, paths), *others = _by_root(request).items()
    paths += [path for _, more in others for path in more]
    if not all(path.is_relative_to(root) for path in paths):
        if any(project_root(other) for other in (root, *dict(others))):
            raise UsageError(f"the paths lie in more than one project; the first is in {root}")
        root = Path(os.path.commonpath([root, *dict(others)]))
    return Workspace(root, replace(request, paths=tuple(paths)))


def open_workspaces(request: Request) -> list[Workspace]:
    """Every project that the request's paths lie in or hold, each under its own config."""
    groups = _by_root(request)
    if len(groups) > 1 and not any(map(project_root, groups)):
        groups = {Path(os.path.commonpath(list(groups))): [path for paths in groups.values() for path in paths]}
    opened: list[Workspace] = []
    while groups:
        root = min(groups, key=lambda folder: len(folder.parts)) if opened else next(iter(groups))
        workspace = Workspace(root, replace(request, paths=tuple(groups.pop(root))), split_nested=True)
        for nested in filter(workspace.covers, workspace.nested_roots):
            groups.setdefault(root / nested, []).append(root / nested)
        opened = [other for other in opened if other.root != root] + [workspace]
    return opened
