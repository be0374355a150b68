"""Gather a dbt project: its YAML, seeds, macros and packages. Nothing that dbt has generated is read."""

import os
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from msgspec import msgpack
from msgspec.structs import replace

from sqlguard.config.settings import Config
from sqlguard.errors import UsageError
from sqlguard.files.cache import Cache, digest
from sqlguard.files.dbt_files import read_dataform, read_project, read_properties, read_sqlmesh, read_variables
from sqlguard.files.trees import Tree, WorkTree, is_inside
from sqlguard.files.vote import folder_of
from sqlguard.model.dbt import SWITCHED_ON, DbtFolder, NodeSettings, Properties, Seed, stem_of
from sqlguard.model.globs import path_matches
from sqlguard.model.templates import Library, Question, Source
from sqlguard.model.text import decode

PROJECT_FILE = "dbt_project.yml"
_DATAFORM_FILES = ("workflow_settings.yaml", "dataform.json")
_SQLMESH_FILES = ("config.yaml", "config.yml", "config.py")
_OTHER_FILES = (*_DATAFORM_FILES, *_SQLMESH_FILES)
_NODE_FILES = (".sql", ".py", ".csv")
_PACKAGE_FILES = ("packages.yml", "dependencies.yml")
_PACKAGE = rb"(?m)^[^#\n]*\b(?:package|git|local|tarball|private|projects)\W?:.*"
_LOCAL = rb"""(?m)^[^#\n]*\blocal\W?:[ \t]*['"]?([^\s'"#,}]+)"""
_ONLY_MACROS = rb"dbt.(?:utils|expectations|date|external.tables)\b|codegen|audit.helper|spark.utils"
_MACRO_EDGE = r"(?s)\{#.*?(?:#\}|\Z)|\{%[-+]?\s*(?:raw\b.*?(?:endraw|\Z)|macro\s+(\w+)|(endmacro)\s*[-+]?%\})"


class DbtProjects:
    """`answers` holds, by each project's folder, what all of its templates may ask."""

    def __init__(self, tree: Tree, paths: list[str], config: Config, cache: Cache) -> None:
        self._tree, self._paths, self._config, self._cache = tree, paths, config, cache
        self.folders: list[DbtFolder] = []
        self.answers: dict[str, dict[Question, Any]] = {}
        self.ignored: tuple[str, ...] = ()
        for path in sorted((path for path in paths if path.endswith(PROJECT_FILE)), key=len):
            is_project = path.rpartition("/")[2] == PROJECT_FILE and tree.signature(path) is not None
            if is_project and not path.startswith(self.ignored) and not path_matches(path, config.settings.exclude):
                self.folders.append(self._own_project(path))
                self.ignored += self.folders[-1].ignored_paths
        for folder in self.folders:
            for key in (key for other in self.folders for key in other.switches.get(folder.package.name, ())):
                folder.folder_settings.setdefault(key, {})[SWITCHED_ON] = "yes"
            self._complete(folder)
        # These have macros and variables, but name their tables in plain SQL.
        self.sqlmesh: list[DbtFolder] = []
        for path in sorted(path for path in paths if path.endswith(_OTHER_FILES) and not path.startswith(self.ignored)):
            if not path_matches(path, config.settings.exclude) and folder_of(path) not in self.answers:
                self._add_other_tool(path)
        # Changes when anything that is known of the projects does, except which scripts they have.
        self.state = digest(*map(self._state_of, self.folders)) if self.folders else ""

    def _state_of(self, folder: DbtFolder) -> bytes:
        settings, roots = self._config.settings, tuple(folder.roots)
        nodes = (path for path in self._paths if path.startswith(roots))
        endings, exclude = settings.extensions, settings.exclude
        unchecked = (path for path in nodes if not path.lower().endswith(endings) or path_matches(path, exclude))
        return _encoded(replace(folder, nodes=sorted({*map(stem_of, unchecked)}.intersection(folder.nodes))))

    def _add_other_tool(self, path: str) -> None:
        name = path.rpartition("/")[2]
        if name in _DATAFORM_FILES:
            for folder in self._each(self._tree, [path], DbtFolder, read_dataform):
                own = [each for each in self._paths if each.startswith(tuple(folder.roots))]
                folder.nodes = sorted(stem_of(each) for each in own if each.endswith((".sqlx", ".sql")))
                # JavaScript may declare or publish any table.
                folder.has_unseen_nodes = any(each.endswith(".js") for each in own)
                self.folders.append(folder)
                self.answers[folder.path] = self._answers_for(folder)
        elif name in _SQLMESH_FILES and any(each.startswith(f"{folder_of(path)}models/") for each in self._paths):
            for folder in filter(None, self._each(self._tree, [path], DbtFolder | None, read_sqlmesh)):
                self.sqlmesh.append(folder)
                self.answers[folder.path] = self._answers_for(folder)

    def _own_project(self, path: str) -> DbtFolder:
        """Read a project's file, and the `vars.yml` and `.dbtignore` beside it."""
        tree, folder = self._tree, self._project_at(self._tree, path)
        if tree.signature(variables := f"{folder.path}vars.yml") is not None:
            folder.variables |= read_variables(variables, _read(tree, variables), folder.package.name)
        if tree.signature(listed := f"{folder.path}.dbtignore") is not None:
            lines = (decode(_read(tree, listed)) or "").splitlines()
            resources = (each for each in self._paths if each.startswith((*folder.roots, *folder.macro_paths)))
            folder.ignored_paths += tuple(
                each for each in resources if _is_ignored(each.removeprefix(folder.path), lines)
            )
        return folder

    def _project_at(self, tree: Tree, path: str) -> DbtFolder:
        return self._each(tree, [path], DbtFolder, read_project)[0]

    def _each[T](self, tree: Tree, paths: list[str], kind: Any, read: Callable[[str, bytes], T]) -> list[T]:
        """What each file gives, worked out again only for those that have changed."""
        signed = {path: sign for path in paths if (sign := tree.signature(path)) is not None}
        keys = {
            path: digest(os.fsencode(f"{read.__qualname__} {path} {sign or digest(_read(tree, path))}"))
            for path, sign in signed.items()
        }
        stored, decoder = self._cache.answers(list(keys.values())), msgpack.Decoder(kind)
        made = {key: _encoded(read(path, _read(tree, path))) for path, key in keys.items() if key not in stored}
        if made:
            self._cache.store_answers(made, len(self._paths))
        return [decoder.decode(stored.get(key) or made[key]) for key in keys.values()]

    def _complete(self, folder: DbtFolder) -> None:
        # Projects may share a folder of sources that lies outside them all.
        places = (folder.path, *folder.roots)
        own = sorted(p for p in self._paths if p.startswith(places) and not p.startswith(folder.ignored_paths))
        nodes = [path for path in own if path.startswith(tuple(folder.roots))]
        described = [path for path in nodes if path.endswith((".yml", ".yaml"))]
        for each in self._each(self._tree, described, Properties, read_properties):
            folder.add(each)
        seeds = [path for path in nodes if path.endswith(".csv") and folder.kind_of(path) == "seed"]
        folder.seeds = {stem_of(seed.path): seed for seed in self._each(self._tree, seeds, Seed, _seed)}
        nodes = [path for path in nodes if folder.kind_of(path) != "function"]
        stems = {stem_of(path) for path in nodes if path.endswith(_NODE_FILES)}
        for name, stem in list(folder.versions.items()):
            # The latest version's file may have the model's bare name.
            if stem not in stems and name in stems:
                folder.declared[name] = folder.declared[stem]
                folder.versions |= {each: name for each, file in folder.versions.items() if file == stem}
        folder.nodes = sorted({*stems, *folder.versions})
        listed = b"\n".join(_read(self._tree, p) for name in _PACKAGE_FILES if (p := folder.path + name) in own)
        brings_nodes = not all(re.search(_ONLY_MACROS, line) for line in re.findall(_PACKAGE, listed))
        folder.has_unseen_nodes = brings_nodes or any(root.startswith(("../", "/")) for root in folder.roots)
        linked = {posixpath.normpath(folder.path + os.fsdecode(path)) for path in re.findall(_LOCAL, listed)}
        folder.local_packages = [each.path for each in self.folders if (each.path[:-1] or ".") in linked]
        answers = self.answers[folder.path] = self._answers_for(folder)
        others = {stem_of(path): path for path in nodes if path.endswith((".csv", ".py"))}
        folder.named = self._named(folder, others, answers)
        answers |= {("source", key): settings for key, settings in folder.named.items() if "." in key}

    def _answers_for(self, folder: DbtFolder) -> dict[Question, Any]:
        packages = [(self._tree, self._paths, each) for each in self.folders if each.path in folder.local_packages]
        answers: dict[Question, Any] = {("project", ""): folder.package}
        for tree, paths, package in (*self._installed(folder), *packages, (self._tree, self._paths, folder)):
            files = sorted(path for path in paths if path.startswith(package.macro_paths) and path.endswith(".sql"))
            files = [path for path in files if is_inside(self._config.root, path)]
            name = package.package.name
            for macros in self._each(tree, files, dict[str, Source], _macros):
                answers |= {("macro", f"{name}.{key}"): source for key, source in macros.items()}
        for name, value in (folder.variables | self._config.settings.variables).items():
            answers["var", name] = [value]
        return answers

    def _installed(self, folder: DbtFolder) -> Iterator[tuple[Tree, list[str], DbtFolder]]:
        """What `dbt deps` has put on disk, which git most often ignores."""
        disk, root, home = WorkTree(self._config.root, tracked=False), self._config.root, folder.packages_path
        if not (home and is_inside(root, home) and (root / home).is_dir()):
            return
        for name in sorted(os.listdir(root / home)):
            path = f"{home}{name}/{PROJECT_FILE}"
            # A link leads to a local package, which is read where it is.
            if not (root / home / name).is_symlink() and disk.signature(path) is not None:
                package = self._project_at(disk, path)
                inside = [each for each in package.macro_paths if is_inside(root, each) and (root / each).is_dir()]
                yield disk, [file for each in inside for file in disk.walk(each)], package

    def _named(
        self, folder: DbtFolder, files: Mapping[str, str], answers: dict[Question, Any]
    ) -> dict[str, NodeSettings]:
        """Where the nodes are that have no SQL file to say so."""
        given = {name: folder.settings_of(path) for name, path in files.items()}
        for key, settings in folder.declared.items():
            source, dot, _ = key.partition(".")
            if dot:
                given[key] = {"schema": source, **folder.declared.get(f"{source}.", {}), **settings}
        dialect = self._config.dialect_for(folder.path + PROJECT_FILE)

        def rendered() -> dict[str, NodeSettings]:
            from sqlguard.reading.templates.dbt_names import named

            return {key: named(Library(answers), dialect, each, "." in key) for key, each in given.items()}

        has_tags = any("{" in value for each in given.values() for value in each.values())
        if not has_tags and not (files and any("generate_" in key for _, key in answers)):
            return given
        return self._cache.memo(
            digest(_encoded((given, list(answers.items()), dialect))), dict[str, NodeSettings], rendered
        )


def _encoded(value: object) -> bytes:
    try:
        return msgpack.encode(value)
    except UnicodeEncodeError as error:
        raise UsageError(f"a file of a dbt project has a name that is not valid Unicode: {error.object!a}") from None


def _is_ignored(path: str, lines: list[str]) -> bool:
    """As in `.gitignore`, the last line that matches decides."""
    patterns = [line.strip() for line in reversed(lines) if line.strip() and not line.startswith("#")]
    return not next((each for each in patterns if path_matches(path, [each.removeprefix("!")])), "!").startswith("!")


def _read(tree: Tree, path: str) -> bytes:
    """The store reports a script that cannot be read, and a seed then has unknown columns."""
    try:
        return tree.read(path)
    except OSError as error:
        if path.endswith((".sql", ".csv")):
            return b""
        raise UsageError(f"{path}: {error.strerror}") from None


def _seed(path: str, data: bytes) -> Seed:
    """A header of anything but plain names may have another delimiter, or point to a file that is elsewhere."""
    header = (decode(data[: data.find(b"\n") + 1 or len(data)]) or "").strip()
    names = tuple(name.strip().strip('"') for name in header.split(","))
    return Seed(path, names if all(re.fullmatch(r"[\w $#%()-]+", name) for name in names) else ())


def _macros(path: str, data: bytes) -> dict[str, Source]:
    """Each macro's own text, by its name."""
    text, found = decode(data) or "", {}
    opened: list[re.Match[str]] = []
    line, counted = 1, 0
    for edge in re.finditer(_MACRO_EDGE, text):
        if edge[1]:
            opened.append(edge)
        elif edge[2] and opened and (start := opened.pop()) and not opened:
            line, counted = line + text.count("\n", counted, start.start()), start.start()
            found[start[1]] = Source(text[start.start() : edge.end()], path, line)
    return found
