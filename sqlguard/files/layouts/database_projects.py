"""Read SQL Server database projects (`.sqlproj`): the scripts that each builds, its database and its variables."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from urllib.parse import unquote
from xml.etree import ElementTree

from sqlguard.files.vote import folder_of, folders_above
from sqlguard.model.globs import path_matches
from sqlguard.model.sources import Checkout, Member, SchemaSource

# `Sales.Database.sqlproj` is the database Sales.
_KIND_SUFFIX = re.compile(r"(?<=.)\.(?:database|db|sql|ssdt|schema)$", re.I)
_SYSTEM_DATABASE = re.compile(r"(?:^|[\\/])(?:master|msdb)\.dacpac$|^Microsoft\.SqlServer\.Dacpacs", re.I)
_NAME = re.compile(r"[\w.-]+")


@dataclass
class DatabaseProject:
    database: str
    dialect: str = "tsql"
    # Only those that name a database or a server, by their names in lower case.
    variables: dict[str, str] = field(default_factory=dict)
    # A package that adds objects to its database.
    imports: str = ""
    # Paths and patterns, in lower case, of the scripts that it builds and of those that it leaves out.
    built: set[str] = field(default_factory=set)
    left_out: set[str] = field(default_factory=set)
    # Those that it only keeps.
    aside: set[str] = field(default_factory=set)


@dataclass
class _Reference:
    path: str
    variable: str
    # The database's name, where the reference gives it.
    database: str


def members(checkout: Checkout, files: list[str]) -> Iterator[tuple[str, Member]]:
    projects = read_projects({path: checkout.read(path) or b"" for path in files}, checkout.scripts)
    scripts = {path.lower(): path for path, host in checkout.scripts.items() if not host}
    # The innermost comes first, since the first claim to a script holds.
    for folder, project in sorted(projects.items(), reverse=True):
        source = SchemaSource("project", folder, database=project.database, imports=project.imports)
        for path in _matching(project.built, scripts) - _matching(project.left_out, scripts):
            yield scripts[path], Member(source)
    for folder, project in projects.items():
        aside = Member(SchemaSource("ddl", folder, has_authority=False), role="aside")
        yield from ((scripts[path], aside) for path in _matching(project.aside, scripts))


def _matching(items: set[str], scripts: Mapping[str, str]) -> set[str]:
    patterns = [f"/{each}" for each in items if "*" in each or "?" in each]
    return {path for path in scripts if path in items or path_matches(path, patterns)}


def read_projects(files: Mapping[str, bytes], scripts: Iterable[str]) -> dict[str, DatabaseProject]:
    """Each folder's project."""
    projects: dict[str, DatabaseProject] = {}
    references: dict[str, list[_Reference]] = {}
    for path, data in sorted(files.items()):
        if folder_of(path) not in projects:
            projects[folder_of(path)], references[folder_of(path)] = _read(path, data)
    by_lower_case = {path.lower(): folder_of(path) for path in files}
    links = [
        (folder, reference, by_lower_case.get(reference.path.lower()))
        for folder, listed in references.items()
        for reference in listed
    ]
    for _, reference, other in links:
        if other is not None and reference.database:
            projects[other].database = reference.database
    same = [(one, other) for one, each, other in links if other is not None and not (each.variable or each.database)]
    if same:
        homes = (next((each for each in folders_above(folder_of(path)) if each in projects), "") for path in scripts)
        _join_parts(projects, same, Counter(homes))
    for folder, reference, other in links:
        name = reference.database if other is None else projects[other].database
        if reference.variable and name:
            projects[folder].variables[reference.variable.lower()] = name
        if other is None and not (reference.variable or reference.database):
            projects[folder].imports = reference.path
    return projects


def _join_parts(projects: dict[str, DatabaseProject], pairs: list[tuple[str, str]], sizes: Mapping[str, int]) -> None:
    """Projects that refer to each other with no database's name are parts of one, which the largest names.

    A library that several databases share is in no one of them.
    """
    largest_first = sorted(projects, key=lambda folder: (-sizes.get(folder, 0), folder))
    for rank, folder in enumerate(largest_first):
        linked = {one if other == folder else other for one, other in pairs if folder in (one, other)}
        if names := {projects[larger].database for larger in largest_first[:rank] if larger in linked}:
            projects[folder].database = names.pop() if len(names) == 1 else ""


def _read(path: str, data: bytes) -> tuple[DatabaseProject, list[_Reference]]:
    stem = posixpath.splitext(posixpath.basename(path))[0]
    project = DatabaseProject(_KIND_SUFFIX.sub("", stem))
    try:
        root = ElementTree.fromstring(data)
    except ElementTree.ParseError, ValueError, LookupError:
        project.built, project.imports = {f"{folder_of(path)}**".lower()}, path
        return project, []
    _read_items(project, root, folder_of(path))
    if "DwUnified" in _text(root, "DSP"):
        project.dialect = "fabric"
    defaults = {each.get("Include"): _text(each, "DefaultValue") for each in root.iterfind(".//{*}SqlCmdVariable")}
    references = []
    for element in root.iterfind(".//{*}ItemGroup/*"):
        if _is_database(element):
            variable = _text(element, "DatabaseSqlCmdVariable")
            name = _text(element, "DatabaseVariableLiteralValue") or defaults.get(variable, "")
            target = _path(folder_of(path), element.get("Include", ""))
            references.append(_Reference(target, variable, name if _NAME.fullmatch(name) else ""))
    return project, references


def _is_database(item: ElementTree.Element) -> bool:
    """Whether an item refers to a database other than the server's own. A package may be an analyser instead."""
    if not item.tag.endswith(("ProjectReference", "ArtifactReference", "PackageReference")):
        return False
    name, assets = item.get("Include", ""), _text(item, "IncludeAssets").lower()
    is_tool = "analyzers" in assets or _text(item, "PrivateAssets").lower() == "all" or name.endswith(".csproj")
    return not (is_tool or _SYSTEM_DATABASE.search(name))


def _read_items(project: DatabaseProject, root: ElementTree.Element, folder: str) -> None:
    """A classic project builds the scripts that it lists. One with an SDK builds all, but for those it sets aside."""
    has_sdk = root.get("Sdk") or root.find("{*}Sdk") is not None
    for item in root.iterfind(".//{*}ItemGroup/*"):
        kind = item.tag.rpartition("}")[2]
        included, removed = (
            {_path(folder, each).lower() for each in item.get(key, "").split(";") if each}
            for key in ("Include", "Remove")
        )
        project.aside |= included if kind == "None" else removed if kind == "Build" else set()
        if kind == "Build":
            project.built |= included
            project.left_out = (project.left_out - included) | removed
        elif kind in ("PreDeploy", "PostDeploy", "None") and has_sdk:
            project.left_out |= included
    if not project.built or (has_sdk and _text(root, "EnableDefaultSqlItems").lower() != "false"):
        project.built.add(f"{folder}**".lower())


def _path(folder: str, item: str) -> str:
    return posixpath.normpath(folder + unquote(item.strip()).replace("\\", "/"))


def _text(element: ElementTree.Element, name: str) -> str:
    """MSBuild takes an item's settings as attributes or as elements."""
    return (element.get(name) or element.findtext(f".//{{*}}{name}") or "").strip()
