"""Read SQL Server database projects (`.sqlproj`): which database each is, and its sqlcmd variables."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from xml.etree import ElementTree

from sqlguard.files.vote import folder_of

# `Sales.Database.sqlproj` is the database Sales.
_KIND_SUFFIX = re.compile(r"(?<=.)\.(?:database|db|sql|ssdt|schema)$", re.I)
_NAME = re.compile(r"[\w.-]+")


@dataclass
class DatabaseProject:
    database: str
    dialect: str = "tsql"
    # Only those that name a database or a server, by their names in lower case.
    variables: dict[str, str] = field(default_factory=dict)
    # No package adds objects to its database.
    is_whole: bool = True


@dataclass
class _Reference:
    path: str
    variable: str
    # The database's name, where the reference gives it.
    database: str


def read_projects(files: Mapping[str, bytes], sizes: Mapping[str, int]) -> dict[str, DatabaseProject]:
    """Each folder's project. `sizes` counts the scripts of each folder."""
    projects: dict[str, DatabaseProject] = {}
    references: dict[str, list[_Reference]] = {}
    for path, data in sorted(files.items()):
        if folder_of(path) not in projects:
            projects[folder_of(path)], references[folder_of(path)] = _read(path, data)
    by_lower_case = {folder.lower(): folder for folder in projects}
    links = [
        (folder, reference, by_lower_case.get(folder_of(reference.path).lower()))
        for folder, listed in references.items()
        for reference in listed
    ]
    for _, reference, other in links:
        if other is not None and reference.database:
            projects[other].database = reference.database
    same = [(one, other) for one, each, other in links if other is not None and not (each.variable or each.database)]
    _join_parts(projects, same, sizes)
    for folder, reference, other in links:
        name = reference.database if other is None else projects[other].database
        if reference.variable and name:
            projects[folder].variables[reference.variable.lower()] = name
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
        return project, []
    if "DwUnified" in _text(root, "DSP"):
        project.dialect = "fabric"
    defaults = {each.get("Include"): _text(each, "DefaultValue") for each in root.iterfind(".//{*}SqlCmdVariable")}
    references = []
    for element in root.iterfind(".//{*}ItemGroup/*"):
        if element.tag.endswith("Reference"):
            variable = _text(element, "DatabaseSqlCmdVariable")
            name = _text(element, "DatabaseVariableLiteralValue") or defaults.get(variable, "")
            target = posixpath.normpath(folder_of(path) + element.get("Include", "").replace("\\", "/"))
            is_system = re.search(r"master|msdb|\.dll|Microsoft\.Build", element.get("Include", ""), re.I)
            is_package = element.tag.endswith(("ArtifactReference", "PackageReference")) and not is_system
            project.is_whole &= not is_package or bool(variable or name)
            references.append(
                _Reference(
                    path=target if target.lower().endswith(".sqlproj") else "/",
                    variable=variable,
                    database=name if _NAME.fullmatch(name) else "",
                )
            )
    return project, references


def _text(element: ElementTree.Element, name: str) -> str:
    """MSBuild takes an item's settings as attributes or as elements."""
    return (element.get(name) or element.findtext(f".//{{*}}{name}") or "").strip()
