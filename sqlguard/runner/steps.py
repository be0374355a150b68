"""A script or task as the runner sees it: its commands, read from disk once, and their digest."""

from __future__ import annotations

import hashlib
from bisect import bisect_right
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sqlguard.errors import UsageError
from sqlguard.model.names import TableName, parse_name
from sqlguard.model.report import path_shower
from sqlguard.model.sqmake import Command, Text
from sqlguard.model.summary import Stage
from sqlguard.model.text import decode, line_starts
from sqlguard.pipeline.nodes import CONFIG_SCRIPT, Node
from sqlguard.pipeline.tasks import path_from
from sqlguard.reading.excerpt import Excerpt
from sqlguard.runner.failures import Failure
from sqlguard.runner.session import Name, Session

if TYPE_CHECKING:
    from sqlguard.runner.statements import Statement


class Sql:
    """It is cut into statements only if it is going to run."""

    def __init__(self, source: Excerpt, dialect: str, locate: Callable[[int], str]) -> None:
        self.text, self._dialect = source.text, dialect
        self._locate = lambda offset: locate(source.origin(offset))

    @cached_property
    def statements(self) -> list[Statement]:
        from sqlguard.runner.statements import statements_of

        return statements_of(self.text, self._dialect, self._locate)


class Shell(NamedTuple):
    text: str
    where: str
    uses_system_shell: bool


class Load(NamedTuple):
    """`text` is the table's name."""

    text: str
    where: str
    file: Path


class Files:
    """The project's text, and where in it an offset lies as seen from the working folder."""

    def __init__(self, root: Path, dialect: str = "") -> None:
        self.root, self._dialect, self.shown = root, dialect, path_shower(root, Path.cwd())
        self._texts: dict[str, str] = {}
        self._lines: dict[str, memoryview] = {}
        self._configs: dict[str, tuple[str, Sql] | None] = {}

    def text(self, path: str) -> str:
        if path not in self._texts:
            try:
                text = decode((self.root / path).read_bytes())
            except OSError as error:
                raise UsageError(f"{self.shown(path)}: {error.strerror}") from None
            if text is None:
                raise UsageError(f"{self.shown(path)}: not a text file")
            self._texts[path] = text
        return self._texts[path]

    def where(self, path: str, offset: int) -> str:
        if path not in self._lines:
            self._lines[path] = memoryview(line_starts(self.text(path))).cast("I")
        return f"{self.shown(path)}:{bisect_right(self._lines[path], offset)}"

    def sql(self, path: str, inline: Text | None = None) -> Sql:
        source = Excerpt(self.text(path))
        if inline:
            from sqlguard.reading.hosts.sqmake import excerpt_of

            source = excerpt_of(inline, source.text)
        return Sql(source, self._dialect, lambda offset: self.where(path, offset))

    def config_for(self, path: str) -> tuple[str, Sql] | None:
        """The nearest `.config.sql` at or above a file's folder."""
        folder = path.rpartition("/")[0]
        if folder not in self._configs:
            config = f"{folder}/{CONFIG_SCRIPT}".removeprefix("/")
            if (self.root / config).is_file():
                self._configs[folder] = config, self.sql(config)
            else:
                self._configs[folder] = self.config_for(folder) if folder else None
        return self._configs[folder]


class Step:
    """`folder` is where the pipeline runs: shell commands start there, and reports and file outputs are under it."""

    def __init__(self, node: Node, files: Files, folder: Path) -> None:
        self.node, self.folder, self._files = node, folder, files
        self.name = node.name if node.task else files.shown(node.path)
        self.where = f"{files.shown(node.path)}:{node.line}"
        config = files.config_for(node.path)
        self.config_path = config[0] if config else ""
        self.config = config[1] if config else None
        self.home = (files.root / (self.config_path or node.path)).parent
        self.commands: list[Sql | Shell | Load] = [] if node.task else [files.sql(node.path)]
        for command in node.task.commands if node.task else ():
            self.commands += self._commands(command)
        outputs = node.task.outputs if node.task else ()
        self.declared_files = [each.name.value for each in outputs if each.is_file]
        self.declared_tables: list[tuple[TableName, str]] = [
            (parse_name(each.name.value), each.column.value if each.column else "")
            for each in outputs
            if not each.is_file
        ]
        self.report: Path | None = None
        self.upstream: list[Step] = []
        # As mined, and so with those that a DO block or a call creates.
        self.written_tables: list[TableName] = []

    def _commands(self, command: Command) -> list[Sql | Shell | Load]:
        files, makefile = self._files, self.node.path
        where = files.where(makefile, command.start)
        path = path_from(makefile, command.file.value, files.root) if command.file else ""
        if command.type == "sh":
            return [Shell(command.code.value if command.code else files.text(path), where, command.system_shell)]
        if command.type == "sql":
            return [files.sql(makefile, command.code) if command.code else files.sql(path)]
        assert command.file
        assert command.table
        # SQMake looks for the file from the pipeline's folder, even for an included task.
        file = files.root / path if (files.root / path).exists() else self.folder / command.file.value
        before, after = ([files.sql(makefile, text)] if text else [] for text in (command.code, command.cleanup))
        return [*before, Load(command.table.value, where, file), *after]

    @cached_property
    def digest(self) -> str:
        """Of the text, so that a checkout with other line ends has the same. A data file counts by its name."""
        texts = [command.text for command in (self.config, *self.commands) if command]
        texts += [command.file.name for command in self.commands if isinstance(command, Load)]
        return hashlib.sha256("\0".join(texts).encode()).hexdigest() if self.commands else "no commands"

    @property
    def sql(self) -> list[Sql]:
        return [command for command in self.commands if isinstance(command, Sql)]

    @property
    def statements(self) -> list[Statement]:
        return [each for command in self.sql for each in command.statements]

    @cached_property
    def attachments(self) -> list[Statement]:
        with suppress(Failure):
            attaching = (command for command in self.sql if "attach" in command.text.lower())
            return [each for command in attaching for each in command.statements if each.verb == "ATTACH"]
        return []

    @property
    def only_reads(self) -> bool:
        """Whether the rows of its queries are all that it leaves."""
        is_sql = 0 < len(self.sql) == len(self.commands) and not self.declared_tables
        return is_sql and all(access.stage == Stage.READS for access in self.node.accesses)

    def spellings(self, session: Session, table: TableName) -> list[Name]:
        """A name may be in either case, and a bare one in the makefile's `schema` or where SQL would put it."""
        schema = self.node.pipeline.makefile.schema if self.node.pipeline else ""
        placed = TableName(table.name, table.schema or schema), table
        return [
            session.name(each, quotes) for each in placed for quotes in ("", session.quoted(each.schema, each.name))
        ]

    def find_declared(self, session: Session, table: TableName) -> Name:
        names = self.spellings(session, table)
        return next(filter(session.has, names), names[0])

    def declared(self, session: Session) -> list[tuple[Name, str]]:
        return [(self.find_declared(session, table), column) for table, column in self.declared_tables]

    def missing_output(self, session: Session, tables: Iterable[tuple[Name, str]]) -> str | None:
        missing = (
            f"{table}.{column}".rstrip(".") for table, column in dict.fromkeys(tables) if not session.has(table, column)
        )
        return next(missing, None) or next((n for n in self.declared_files if not (self.folder / n).exists()), None)
