"""What the files around a script say of it: its database project, its `.config.sql`, and other tools' settings."""

import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import TYPE_CHECKING

from msgspec.structs import replace

from sqlguard.config.settings import Config
from sqlguard.files.vote import folder_of, folders_above
from sqlguard.model.dialects import DIALECT_ALIASES, DIALECTS
from sqlguard.model.facts import Settings
from sqlguard.model.globs import path_matches
from sqlguard.model.text import decode

if TYPE_CHECKING:
    from sqlguard.files.layouts.database_projects import DatabaseProject


_PREAMBLE = ".config.sql"
# Files in which other tools are told the dialect, the most telling last.
_DECLARATIONS = {
    "requirements.txt": r"^dbt-(\w+)",
    "profiles.yml": r"""^\s+type:\s*['"]?(\w+)""",
    "config.yaml": r"""^model_defaults:(?:\n[ \t].*)*?\s+dialect:\s*['"]?(\w+)""",
    "migration_lock.toml": r"""^provider\s*=\s*['"](\w+)""",
    "sqitch.conf": r"^\s*engine\s*=\s*(\w+)",
    ".sqruff": r"^dialect\s*=\s*([\w-]+)",
    ".sqlfluff": r"^dialect\s*=\s*([\w-]+)",
}
_OTHER_NAMES = {**DIALECT_ALIASES, "pg": "postgres", "synapse": "tsql"}
_PLACES_NAMES = r"(?i)\buse\b|search_path|schema|catalog|dataset_id"
_ENDINGS = (_PREAMBLE, ".sqlproj", *_DECLARATIONS)


def add_surroundings(
    files: dict[str, Settings], paths: list[str], config: Config, read: Callable[[str], bytes | None]
) -> None:
    """Complete the settings of `files`. `read` gives None for a missing file."""
    listed = [path for path in paths if path.endswith(_ENDINGS) and not path_matches(path, config.settings.exclude)]
    found = {path: data for path in sorted(listed) if (data := read(path)) is not None}
    has_databases = any(override.database is not None for override in config.settings.overrides)
    given = config.settings.variables.items()
    variables = {name.lower(): str(value) for name, value in given if not isinstance(value, (list, dict))}
    if not found and not has_databases and not variables:
        return
    projects = _projects(found, files)
    dialects = _declared_dialects(found) | {folder: project.dialect for folder, project in projects.items()}
    preambles = {
        folder_of(path): decode(data, config.encoding_for(path)) or ""
        for path, data in found.items()
        if path == folder_of(path) + _PREAMBLE
    }

    @cache
    def completed(settings: Settings, folder: str, database: str | None) -> Settings:
        project, preamble = _nearest(projects, folder), _nearest(preambles, folder) or ""
        return replace(
            settings,
            likely_dialect="" if settings.dialect else _nearest(dialects, folder) or "",
            database=project.database if project and database is None else database or "",
            variables=tuple(sorted(((project.variables if project else {}) | variables).items())),
            preamble=preamble if preamble and re.search(_PLACES_NAMES, preamble) else "",
        )

    for path, settings in files.items():
        files[path] = completed(settings, folder_of(path), config.database_for(path) if has_databases else None)


def _nearest[T](by_folder: Mapping[str, T], folder: str) -> T | None:
    return next((by_folder[above] for above in folders_above(folder) if above in by_folder), None)


def _declared_dialects(found: Mapping[str, bytes]) -> dict[str, str]:
    """By folder. A file that names several dialects, as a package's profiles do, declares none."""
    declared = {}
    for name, pattern in _DECLARATIONS.items():
        for path in (path for path in found if path == folder_of(path) + name):
            words = re.findall(pattern, found[path].replace(b"\0", b"").decode("ascii", "ignore").lower(), re.M)
            named = {_OTHER_NAMES.get(word, word) for word in words} & (DIALECTS.keys() - {"ansi"})
            if len(named) == 1:
                declared[folder_of(path)] = named.pop()
    return declared


def _projects(found: Mapping[str, bytes], files: Mapping[str, Settings]) -> dict[str, DatabaseProject]:
    own = {path: data for path, data in found.items() if path.endswith(".sqlproj")}
    if not own:
        return {}
    from sqlguard.files.layouts.database_projects import read_projects

    projects = read_projects(own, files)
    # A project's name serves to tell it from others. It may be deployed under any, so a lone one goes without.
    if len({project.database.lower() for project in projects.values()}) == 1:
        for project in projects.values():
            project.database = ""
    return projects
