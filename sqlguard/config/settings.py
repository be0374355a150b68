"""The config, checked and ready to use."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from sqlguard.model.findings import Location, Severity
from sqlguard.model.globs import path_matches
from sqlguard.model.names import TableName, parse_name
from sqlguard.model.report import relative_path
from sqlguard.model.rule import Options, Rule

EXTENSIONS = tuple(
    """.sql .ddl .dml .tsql .psql .pgsql .plsql .pls .pks .pkb .pck .prc .fnc .trg .vw .hql .bqsql .sqlx
    .sql.j2 .sql.jinja .sql.jinja2""".split()
)
PROTECTING_RULE = "protected-table-write"
BASELINE_FILE = ".sqlguard-baseline.json"

FailOn = Literal["error", "warning", "note", "never"]
ServerVersion = Annotated[str, Meta(pattern=r"^(\d{1,4}(\.\d{1,4}){0,3})?$")]
ConfiguredKey = tuple[TableName, tuple[str, ...], TableName, tuple[str, ...]]


class Override(Options, frozen=True):
    paths: tuple[str, ...]
    dialect: str = ""
    default_schema: str | None = None
    encoding: str = ""
    database: str | None = None
    server_version: ServerVersion = ""


class Suppressions(Options, frozen=True):
    require_reason: bool = False
    # Rules that no comment can silence.
    forbid: tuple[str, ...] = ()


class FileSettings(Options, frozen=True):
    """The keys of a config file, apart from its rules."""

    dialect: str = ""
    default_schema: str = ""
    server_version: ServerVersion = ""
    # Of files that are not Unicode.
    encoding: str = ""
    exclude: tuple[str, ...] = ()
    extensions: tuple[str, ...] = EXTENSIONS
    # Whether SQL inside other files is read: for all kinds, or by their names.
    embedded: bool | dict[str, bool] = True
    fail_on: FailOn = "error"
    baseline: str = BASELINE_FILE
    # Files and folders that list tables which no script makes.
    catalogue: tuple[str, ...] = ()
    # Scripts whose DDL is complete and current.
    trusted_ddl: tuple[str, ...] = ()
    foreign_keys: tuple[str, ...] = ()
    plugins: tuple[str, ...] = ()
    # For sqlcmd, Jinja and other placeholders.
    variables: dict[str, Any] = {}  # noqa: RUF012
    overrides: tuple[Override, ...] = ()
    suppressions: Suppressions = Suppressions()


class CommonRuleOptions(Options, frozen=True):
    severity: Literal["error", "warning", "note", "off"] | None = None
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()


class ActiveRule(Struct, frozen=True):
    """A rule with its settings. `severity`, if set, is that of all its findings."""

    rule: Rule
    severity: Severity | None
    include: tuple[str, ...]
    exclude: tuple[str, ...]
    options: dict[str, Any]

    def applies_to(self, path: str) -> bool:
        return (not self.include or path_matches(path, self.include)) and not path_matches(path, self.exclude)


class Config(Struct, frozen=True, dict=True):
    root: Path
    file: Path | None = None
    text: str = ""
    settings: FileSettings = FileSettings()
    rules: tuple[ActiveRule, ...] = ()
    known_rules: tuple[str, ...] = ()
    foreign_keys: dict[str, ConfiguredKey] = {}
    off_by_default: tuple[str, ...] = ()

    @cached_property
    def protected_names(self) -> list[TableName]:
        """The protected patterns as names, since each says that such tables exist."""
        entries = [
            e for each in self.rules if each.rule.name == PROTECTING_RULE for e in each.options.get("tables", ())
        ]
        return [parse_name(entry if isinstance(entry, str) else entry.name) for entry in entries]

    def reads(self, kind: str) -> bool:
        embedded = self.settings.embedded
        return embedded if isinstance(embedded, bool) else embedded.get(kind, True)

    def dialect_for(self, path: str) -> str:
        return next((each.dialect for each in self._overrides(path) if each.dialect), self.settings.dialect)

    def encoding_for(self, path: str) -> str:
        return next((each.encoding for each in self._overrides(path) if each.encoding), self.settings.encoding)

    def default_schema_for(self, path: str) -> str:
        given = (each.default_schema for each in self._overrides(path) if each.default_schema is not None)
        return next(given, self.settings.default_schema)

    def database_for(self, path: str) -> str | None:
        """None where no override speaks of it."""
        return next((each.database for each in self._overrides(path) if each.database is not None), None)

    def server_is_before(self, path: str, *version: int) -> bool:
        """Whether a script's server is set to be older than a version. "8" stands for the newest 8.x."""
        given = (each.server_version for each in self._overrides(path) if each.server_version)
        own = tuple(int(part) for part in next(given, self.settings.server_version).split(".") if part)
        return own < version[: len(own)]

    def _overrides(self, path: str) -> Iterator[Override]:
        """Those that match a path, from the last, which wins."""
        return (each for each in reversed(self.settings.overrides) if path_matches(path, each.paths))

    def locate(self, fragment: str, occurrence: int = 0) -> Location:
        """The line of the config file that holds some text."""
        lines = [(n, line) for n, line in enumerate(self.text.split("\n"), 1) for _ in range(line.count(fragment))]
        number, line = lines[min(occurrence, len(lines) - 1)] if lines else (1, "")
        column = max(line.find(fragment), 0) + 1
        path = relative_path(self.file or self.root / "sqlguard.toml", self.root)
        return Location(path, number, column, number, column + len(fragment))
