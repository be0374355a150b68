"""Decide which files of a tree are SQL, and with what settings each is mined."""

from collections.abc import Iterable
from functools import lru_cache, partial
from typing import Any

from msgspec import Struct

from sqlguard.catalogue.listings import Listing
from sqlguard.config.settings import Config
from sqlguard.files.cache import Cache
from sqlguard.files.dbt_projects import PROJECT_FILE, DbtProjects
from sqlguard.files.hosts import Scans, find_host_files
from sqlguard.files.makefiles import find_makefiles
from sqlguard.files.sources import add_sources
from sqlguard.files.surroundings import add_surroundings
from sqlguard.files.trees import Tree, content_if_there
from sqlguard.files.vote import folder_of
from sqlguard.model.dbt import DbtFolder
from sqlguard.model.facts import DbtRole, Settings
from sqlguard.model.globs import path_matches
from sqlguard.model.sources import UNREAD_STEPS, Layout, is_in_tests
from sqlguard.model.sqmake import Makefile, makefiles_among
from sqlguard.model.templates import Question
from sqlguard.reading.hosts.host import Host

# Besides scripts, only files with these endings can be included.
PARTIALS = (".j2", ".jinja", ".jinja2", ".inc", ".tpl", ".tmpl", ".macro", ".macros", ".conmgr")


class Discovered(Struct):
    files: dict[str, Settings] = {}
    dbt_folders: list[DbtFolder] = []
    # Changes when anything in `dbt_folders` does.
    dbt_state: str = ""
    makefiles: dict[str, Makefile] = {}
    # By a dbt project's folder: its macros and variables.
    answers: dict[str, dict[Question, Any]] = {}
    # SQLMesh's projects.
    other_folders: list[DbtFolder] = []
    # What can be included, and is not checked on its own.
    partials: list[str] = []
    # The readers that some of `files` need, by their names.
    hosts: dict[str, Host] = {}
    # The language of each file that seems to hold SQL, and that nothing reads.
    unread: dict[str, str] = {}
    # What the config's `catalogue` lists.
    listings: list[Listing] = []

    @property
    def state(self) -> str:
        """Changes when anything that is known apart from the scripts does."""
        return " ".join([self.dbt_state, *(listing.state for listing in self.listings)])


def discover(
    tree: Tree,
    paths: list[str],
    config: Config,
    cache: Cache,
    makefiles: list[str],
    scans: Scans,
    layouts: Iterable[Layout],
) -> Discovered:
    dbt = DbtProjects(tree, paths, config, cache)
    found = Discovered(dbt_folders=dbt.folders, dbt_state=dbt.state, answers=dbt.answers, other_folders=dbt.sqlmesh)
    extensions, exclude, ignored = config.settings.extensions, config.settings.exclude, dbt.ignored
    innermost_first = sorted([*dbt.folders, *dbt.sqlmesh], key=lambda folder: -len(folder.path))
    with_hooks = {path for folder in dbt.folders for path in folder.scripts}
    holds_tests = lru_cache(is_in_tests)
    endings = (*extensions, *PARTIALS)
    # Git lists paths nearly in order, which a set would lose and the sort would pay for.
    for path in sorted(dict.fromkeys([*with_hooks, *(path for path in paths if path.lower().endswith(endings))])):
        if path.startswith(ignored):
            continue
        is_script = path in with_hooks or path.lower().endswith(extensions)
        if is_script and not (exclude and path_matches(path, exclude)):
            role = "yaml" if path in with_hooks else _dbt_role(path, innermost_first)
            dialect = config.dialect_for(path) or "bigquery" * (role == "dataform")
            # dbt runs its tests against the models, and each must compile.
            is_test = not role and holds_tests(folder_of(path))
            found.files[path] = Settings(dialect, role, encoding=config.encoding_for(path), is_test=is_test)
        elif path not in with_hooks:
            found.partials.append(path)
    own = [*makefiles, *(path for path in makefiles_among(paths) if not path.startswith(ignored))]
    found.makefiles, run = find_makefiles(own, config, partial(content_if_there, tree))
    others = [path for path in paths if not path.startswith(ignored)] if ignored else paths
    hosted, found.unread = find_host_files(tree, (path for path in others if path not in found.files), config, scans)
    kinds = {settings.host for settings in hosted.values()}
    found.hosts = {name: host for name, host in scans.readers.hosts.items() if name in kinds}
    if run or hosted:
        found.files = dict(sorted((found.files | hosted | run).items()))
    add_surroundings(found.files, paths, config, partial(content_if_there, tree))
    steps = add_sources(found.files, others, config, partial(content_if_there, tree), layouts, innermost_first, cache)
    found.unread |= dict.fromkeys(steps, UNREAD_STEPS)
    return found


def _dbt_role(path: str, folders: list[DbtFolder]) -> DbtRole:
    if path.lower().endswith(".sqlx"):
        return "dataform"
    if not folders:
        return ""
    folder = next((folder for folder in folders if path.startswith(folder.path)), None)
    # Projects may share a folder of macros that lies outside them all.
    if any(path.startswith(each.macro_paths) for each in ([folder] if folder else folders)):
        return "macros"
    if folder and folder.file.endswith(PROJECT_FILE):
        return "model" if folder.is_model(path) else "other"
    return ""
