"""Open a project: find its root, config, plugins and files, and get their facts."""

import os
import re
from copy import copy
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from sqlguard.catalogue.dbt import Dbt
from sqlguard.catalogue.placement import Placement
from sqlguard.config.files import CONFIG_NAMES, project_root, read_table
from sqlguard.config.loading import Request, build_config
from sqlguard.config.settings import EXTENSIONS, Config
from sqlguard.errors import UsageError, suggestion
from sqlguard.files import cache as caching
from sqlguard.files.discovery import Discovered, discover
from sqlguard.files.history import Change
from sqlguard.files.hosts import SUFFIXED, Scans
from sqlguard.files.roots import Roots
from sqlguard.files.roots import resolved as resolved
from sqlguard.files.store import Progress, Store
from sqlguard.files.trees import Tree
from sqlguard.model.globs import path_matches
from sqlguard.model.report import relative_path
from sqlguard.model.sqmake import FILE_NAMES
from sqlguard.plugins import Plugins
from sqlguard.project.project import Project
from sqlguard.reading.hosts.built_in import ENDINGS as HOST_ENDINGS


class Snapshot(Struct, dict=True):
    """A project's files and facts at one moment."""

    config: Config
    found: Discovered
    store: Store

    @cached_property
    def project(self) -> Project:
        found, store = self.found, self.store
        # In a dbt project, any file's config may rename a table in all others.
        placement, settings = Placement(self.config, Dbt({}, ())), caching.digest(self.config.text.encode())
        stored_index = None if found.dbt_folders else store.stored_index(placement, settings)
        return Project(
            self.config, store.summaries, store.facts, found.dbt_folders, found.makefiles, found.listings, stored_index
        )


class Workspace:
    """One project, and the part of it that the request is about."""

    store_type: type[Store] = Store

    def __init__(
        self, root: Path, request: Request, roots: Roots, split_nested: bool = False, change: Change | None = None
    ) -> None:
        self.root, self.request, self._roots, self._split_nested = root, request, roots, split_nested
        self.change = change or Change("HEAD", {})
        self.tree = roots.tree(root)
        self._source: Tree = self.tree
        file = request.config.absolute() if request.config else roots.config(root)
        table, text = self._read_config(file) if file else ({}, "")
        listed = table.get("plugins")
        names = [name for name in listed if isinstance(name, str)] if isinstance(listed, list) else []
        self.plugin_files = {name: (file or root).parent / name for name in names}
        self.plugins = Plugins(self.plugin_files.values())
        self.config = build_config(root, file, table, text, self.plugins.rules, request)
        self._refuse_unknown_kinds()
        self.notices: list[str] = []
        # With `--staged`, the files on which `found` depends by more than their names.
        self.looked_at: set[str] = set()
        # Paths asked for, from the root. A folder ends with `/`, and the root itself is empty.
        self._asked = [
            (path.relative_to(root).as_posix() + "/" * path.is_dir()).removeprefix("./") for path in request.paths
        ]
        # A hook knows scripts by the usual endings, and not by those that a config adds.
        named = (*EXTENSIONS, *FILE_NAMES, *HOST_ENDINGS) if request.only_named else ()
        self._asked += [
            path for path, now in self.change.files.items() if now.after and not path.lower().endswith(named)
        ]

    def _refuse_unknown_kinds(self) -> None:
        given, known = self.config.settings.embedded, [*self.plugins.hosts, SUFFIXED]
        if unknown := [kind for kind in given if kind not in known] if isinstance(given, dict) else []:
            problems = (f"unknown key 'embedded.{kind}'{suggestion(kind, known)}" for kind in unknown)
            raise UsageError(f"{self.config.file}: {'; '.join(problems)}")

    def _read_config(self, file: Path) -> tuple[dict[str, Any], str]:
        path = relative_path(file, self.root)
        return read_table(file, data=self.tree.read(path) if self.tree.has_unstaged_edits(path) else None)

    def at(self, tree: Tree, config: Config, nested_roots: tuple[str, ...]) -> Workspace:
        """The project with other files, such as those of a commit."""
        then = copy(self)
        then._source, then.config, then.nested_roots, then.cache = tree, config, nested_roots, self.cache
        then.notices, then._scans = [], self._scans
        vars(then).pop("found", None)
        return then

    @property
    def is_nested(self) -> bool:
        """Whether a folder above has a config."""
        outer = self._roots.of(self.root.parent)
        return bool(outer and self._roots.config(outer))

    def note_untracked(self, file: Path) -> None:
        notice = f"{relative_path(file, Path.cwd())} is not tracked by git, so it has no effect; `git add` it"
        if notice not in self.notices:
            self.notices.append(notice)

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
        exclude = self.config.settings.exclude
        kept = [f for f in folders if not path_matches(f, exclude) and self._roots.config(self.root / f)]
        return tuple(f for f in kept if not any(f != outer and f.startswith(outer) for outer in kept))

    def covers(self, path: str) -> bool:
        """Whether the request is about a path, which need not exist."""
        return path in self.asked_files or path.startswith(self._asked_folders)

    @cached_property
    def asked_files(self) -> set[str]:
        return {path for path in self._asked if path and not path.endswith("/")}

    @cached_property
    def _asked_folders(self) -> tuple[str, ...]:
        return tuple(path for path in self._asked if path not in self.asked_files)

    def _candidates(self) -> list[str]:
        """The tree's files, those in linked folders, and those that were asked for by name though git ignores them."""
        paths, settings = list(self.tree.paths), self.config.settings
        for folder in () if self.request.tracked else self._asked_folders:
            if folder and not any(path.startswith(folder) and path != folder for path in paths):
                paths += self.tree.walk(folder)
        for link in self.tree.linked_folders():
            if path_matches(link, settings.exclude) or link.startswith(self.nested_roots):
                continue
            if not self.request.tracked:
                paths += self.tree.walk(link)
            elif any(path.lower().endswith(settings.extensions) for path in self.tree.walk(link)):
                self.notices.append(f"{link[:-1]} links to a folder whose SQL git does not track here; it was not read")
        for folder, reason in self.tree.unreadable.items():
            if self.covers(folder) and not path_matches(folder, settings.exclude):
                raise UsageError(f"{self.root / folder}: {reason}")
        return [*paths, *self.asked_files]

    @cached_property
    def _scans(self) -> Scans:
        return Scans(self.cache, self.plugins.readers)

    @cached_property
    def found(self) -> Discovered:
        paths = self._candidates() if self._source is self.tree else self._source.paths
        own = [path for path in paths if not path.startswith(self.nested_roots)] if self.nested_roots else paths
        makefiles = [
            relative_path(file, self.root) for file in self.request.makefiles if file.is_relative_to(self.root)
        ]
        found = discover(self._source, own, self.config, self.cache, makefiles, self._scans, self.plugins.sources)
        if self._source is self.tree:
            self._scans.save()
        if self.config.settings.catalogue:
            from sqlguard.files.catalogues import read_catalogues

            is_earlier = self._source is not self.tree
            found.listings = read_catalogues(self._source, self.config, self.cache, self.request.jobs, is_earlier)
        self.looked_at = set(self.tree.met)
        return found

    @property
    def unread(self) -> list[str]:
        """The language of each file that was asked for and seems to hold SQL, but is of a kind that is not read."""
        return [language for path, language in self.found.unread.items() if self.covers(path)]

    def refuse_broken_yaml(self) -> None:
        """Without dbt's names and keys, a check would pass what they forbid."""
        for folder in self.found.dbt_folders:
            for path, fault in folder.unreadable.items():
                if not path_matches(path, self.config.settings.exclude):
                    shown = relative_path(self.root / path, Path.cwd())
                    raise UsageError(f"{shown}: not valid YAML: {fault}; correct it, or add it to `exclude`")

    def load(self, progress: Progress | None = None) -> Snapshot:
        _refuse_mismatched_parser()
        store = self.store_type(self._source, self.found, self.config, self.cache)
        store.load(self.request.jobs, progress, remember=self._source is self.tree)
        for folder in self.found.dbt_folders:
            self.notices += [
                f"{path} cannot be read ({fault}), so the names and keys in it are unknown"
                for path, fault in folder.unreadable.items()
            ]
        return Snapshot(self.config, self.found, store)

    def load_commit(self, tree: Tree, progress: Progress | None = None) -> Snapshot:
        return self.at(tree, self.config, self.nested_roots).load(progress)

    def reported(self, snapshot: Snapshot) -> list[str]:
        return [path for path in snapshot.store.keys if self.covers(path)]

    @property
    def asks_for_excluded_sql(self) -> bool:
        """A hook passes every staged SQL file, those that the config leaves out included."""
        extensions = self.config.settings.extensions
        return any(self.request.tracked or path.lower().endswith(extensions) for path in self.asked_files)


def surroundings(path: Path) -> Path:
    """The folder of a script's neighbours: the working folder if it lies under that, in the same project."""
    here, found = Path.cwd(), resolved(path)
    folder = found if found.is_dir() else found.parent
    return (
        here
        if folder.is_relative_to(here) and project_root(folder) == project_root(here)
        else project_root(folder) or folder
    )


def open_workspace(request: Request) -> Workspace:
    """The one project that holds all the request's paths."""
    roots = Roots(request)
    (root, paths), *others = roots.group(request.paths or (Path(),)).items()
    paths += [path for _, more in others for path in more]
    if not all(path.is_relative_to(root) for path in paths):
        if any(roots.of(other) for other in (root, *dict(others))):
            raise UsageError(f"the paths lie in more than one project; the first is in {root}")
        root = Path(os.path.commonpath([root, *dict(others)]))
    workspace = Workspace(root, replace(request, paths=tuple(paths)), roots)
    for file in sorted(roots.untracked):
        workspace.note_untracked(file)
    return workspace


def open_workspaces(request: Request) -> list[Workspace]:
    """Every project that the request's paths lie in or hold, or that a staged change touches, each under its config."""
    roots = Roots(request)
    changes = roots.staged_changes() if request.staged else {}
    groups = roots.group(request.paths or (() if request.staged else (Path(),)))
    if len(groups) > 1 and not any(map(roots.of, groups)):
        groups = {Path(os.path.commonpath(list(groups))): [path for paths in groups.values() for path in paths]}
    for root in [root for root, change in changes.items() if change.files] or ([] if groups else changes):
        groups.setdefault(root, [])
    opened: list[Workspace] = []
    while groups:
        root = min(groups, key=lambda folder: len(folder.parts)) if opened else next(iter(groups))
        own = replace(request, paths=tuple(groups.pop(root)))
        workspace = Workspace(root, own, roots, split_nested=True, change=changes.get(root))
        for nested in filter(workspace.covers, workspace.nested_roots):
            groups.setdefault(root / nested, []).append(root / nested)
        opened = [other for other in opened if other.root != root] + [workspace]
    for file in sorted(roots.untracked):
        opened[0].note_untracked(file)
    return opened


@cache
def _refuse_mismatched_parser() -> None:
    """Refuse a compiled sqlglot of another version than the rest. It gives wrong trees, or does not even import."""
    spec = find_spec("sqlglot")
    home = os.path.dirname(os.path.dirname(spec.origin)) if spec and spec.origin else ""
    names = " ".join(os.listdir(home)) if os.path.isdir(home) else ""
    versions = dict(re.findall(r"\b(sqlglotc?)-(\S+)\.dist-info", names))
    if len(set(versions.values())) > 1:
        raise UsageError(
            f"sqlglotc {versions['sqlglotc']} does not match sqlglot {versions['sqlglot']}; "
            "install sqlguard in an environment of its own, such as with pipx"
        )
