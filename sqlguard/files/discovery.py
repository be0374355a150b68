"""Decide which files of a tree are SQL, and with what settings each is mined."""

import os
import re
from functools import partial

from msgspec import Struct

from sqlguard.config.settings import Config
from sqlguard.errors import UsageError
from sqlguard.files.cache import Cache, digest
from sqlguard.files.makefiles import find_makefiles
from sqlguard.files.surroundings import add_surroundings
from sqlguard.files.trees import Tree, WorkTree
from sqlguard.model.dbt import DbtFolder
from sqlguard.model.facts import DbtRole, Settings
from sqlguard.model.globs import path_matches
from sqlguard.model.sqmake import Makefile, makefiles_among

_NODE_FILES = (".sql", ".py", ".csv")
_PACKAGE_FILES = ("packages.yml", "dependencies.yml")
_PACKAGE = rb"(?m)^[^#\n]*\b(?:package|git|local|tarball|private|projects)\W?:.*"
_ONLY_MACROS = rb"dbt.(?:utils|expectations|date|external.tables)\b|codegen|audit.helper|spark.utils"


class Discovered(Struct):
    files: dict[str, Settings] = {}
    dbt_folders: list[DbtFolder] = []
    # Changes when any of dbt's files does.
    dbt_state: str = ""
    makefiles: dict[str, Makefile] = {}


def discover(tree: Tree, paths: list[str], config: Config, cache: Cache, makefiles: list[str]) -> Discovered:
    found = Discovered()
    extensions, exclude = config.settings.extensions, config.settings.exclude
    ignored: tuple[str, ...] = ()
    for path in sorted((path for path in paths if path.endswith("dbt_project.yml")), key=len):
        is_project = path.rpartition("/")[2] == "dbt_project.yml" and tree.signature(path) is not None
        if is_project and not path.startswith(ignored) and not path_matches(path, exclude):
            folder, state = _dbt_folder(tree, path, paths, config, cache)
            found.dbt_folders.append(folder)
            found.dbt_state += state
            ignored += folder.ignored_paths
    innermost_first = found.dbt_folders[::-1]
    for path in sorted({path for path in paths if path.lower().endswith(extensions)}):
        if not path.startswith(ignored) and not (exclude and path_matches(path, exclude)):
            found.files[path] = Settings(
                config.dialect_for(path), _dbt_role(path, innermost_first), encoding=config.encoding_for(path)
            )
    own = [*makefiles, *(path for path in makefiles_among(paths) if not path.startswith(ignored))]
    found.makefiles, run = find_makefiles(own, config, partial(_read_if_there, tree))
    if run:
        found.files = dict(sorted((found.files | run).items()))
    add_surroundings(found.files, paths, config, partial(_read_if_there, tree))
    return found


def _read_if_there(tree: Tree, path: str) -> bytes | None:
    """The store reports a file that cannot be read."""
    try:
        return None if tree.signature(path) is None else tree.read(path)
    except OSError:
        return b""


def _dbt_role(path: str, folders: list[DbtFolder]) -> DbtRole:
    for folder in folders:
        if path.startswith(folder.path):
            return "model" if folder.is_model(path) else "other"
    return ""


def _read(tree: Tree, path: str) -> bytes:
    try:
        return tree.read(path)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None


def _dbt_folder(tree: Tree, project_file: str, paths: list[str], config: Config, cache: Cache) -> tuple[DbtFolder, str]:
    def read_project() -> DbtFolder:
        from sqlguard.files import dbt_files

        return dbt_files.read_project(project_file, data)

    data = _read(tree, project_file)
    project_state = digest(os.fsencode(project_file), data)
    folder = cache.memo(project_state, DbtFolder, read_project)
    disk = WorkTree(config.root, tracked=False)
    inputs = [
        (tree, path)
        for path in sorted(paths)
        if path.endswith((".yml", ".yaml"))
        and path.startswith((*folder.model_paths, f"{folder.path}seeds/"))
        and not path.startswith(folder.ignored_paths)
    ]
    signed = [(each, path, each.signature(path)) for each, path in (*inputs, (disk, folder.manifest_path))]
    present = [(each, path) for each, path, signature in signed if signature is not None]
    marks = [os.fsencode(f"{path} {s or digest(_read(each, path))}") for each, path, s in signed if s is not None]

    def read_rest() -> DbtFolder:
        from yaml import YAMLError

        from sqlguard.files import dbt_files

        for each, path in present:
            try:
                if path == folder.manifest_path:
                    dbt_files.read_manifest(folder, _read(each, path))
                else:
                    dbt_files.read_properties(folder, path, _read(each, path))
            except (YAMLError, ValueError, RecursionError) as error:
                folder.unreadable[path] = dbt_files.fault_in(error)
        return folder

    state = digest(project_state.encode(), *marks)
    folder = cache.memo(state, DbtFolder, read_rest)
    own = (path for path in paths if path.startswith(folder.path) and not path.startswith(folder.ignored_paths))
    files = (path for path in own if path.endswith(".csv") or folder.is_model(path))
    folder.nodes = sorted({path.rpartition("/")[2].rpartition(".")[0] for path in files if path.endswith(_NODE_FILES)})
    listed = b"\n".join(_read_if_there(tree, folder.path + name) or b"" for name in _PACKAGE_FILES)
    folder.has_packages = not all(re.search(_ONLY_MACROS, line) for line in re.findall(_PACKAGE, listed))
    return folder, digest(state.encode(), listed, os.fsencode("\0".join(folder.nodes)))
