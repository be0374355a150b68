"""A script or task as the runner sees it: its commands, read from disk once, and their digests."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from hashlib import sha256
from itertools import dropwhile, takewhile
from pathlib import Path, PurePosixPath
from secrets import token_hex

from sqlguard.config.settings import Config
from sqlguard.errors import UsageError
from sqlguard.model.names import parse_name
from sqlguard.model.report import path_shower, relative_path
from sqlguard.model.sqmake import Command, Text
from sqlguard.model.text import decode, decode_unicode, line_starts
from sqlguard.pipeline.nodes import CONFIG_SCRIPT, Node
from sqlguard.pipeline.tasks import path_from
from sqlguard.reading.excerpt import Excerpt
from sqlguard.reading.undo import has_migration_marks
from sqlguard.runner.console import Outcome
from sqlguard.runner.effects import READS, Action, Effect
from sqlguard.runner.loading import Load
from sqlguard.runner.session import Failure, Name, Session, digest_of
from sqlguard.runner.shell import Shell
from sqlguard.runner.state import Execution
from sqlguard.runner.statements import ONE_TRANSACTION, Statement, statements_of

_NO_BUILD = "`run` only builds: `exclude` this script, or give it to a migration tool"


class Sources:
    """The project's text, and where in it an offset lies as seen from the working folder."""

    def __init__(self, config: Config) -> None:
        self.config, self.root, self.shown = config, config.root, path_shower(config.root, Path.cwd())
        self._texts: dict[str, str] = {}
        self._lines: dict[str, memoryview] = {}
        # The files that are not Unicode, and have no `encoding`.
        self.guessed: set[str] = set()

    def text(self, path: str) -> str:
        if path not in self._texts:
            try:
                data = (self.root / path).read_bytes()
            except OSError as error:
                raise UsageError(f"{self.shown(path)}: {error.strerror}") from None
            encoding = self.config.encoding_for(path)
            if (text := decode(data, encoding)) is None:
                raise UsageError(f"{self.shown(path)}: not a text file{encoding and f' in {encoding}'}")
            if not (encoding or text.isascii() or decode_unicode(data)):
                self.guessed.add(path)
            self._texts[path] = text
        return self._texts[path]

    def where(self, path: str, offset: int) -> str:
        if path not in self._lines:
            self._lines[path] = memoryview(line_starts(self.text(path))).cast("I")
        return f"{self.shown(path)}:{bisect_right(self._lines[path], offset)}"

    def config_for(self, path: str) -> str:
        """The nearest `.config.sql` at or above a file's folder."""
        nearest_first = ((folder / CONFIG_SCRIPT).as_posix() for folder in Path(path).parents)
        return next((each for each in nearest_first if (self.root / each).is_file()), "")


class RunStep:
    """`folder` is where the pipeline runs: shell commands start there, and reports and file outputs are under it."""

    def __init__(self, node: Node, sources: Sources, dialect: str, folder: Path) -> None:
        self.node, self.folder, self._sources, self._dialect = node, folder, sources, dialect
        self.name = node.name if node.task else sources.shown(node.path)
        self.where = f"{sources.shown(node.path)}:{node.line}"
        # What fails it when its turn comes, why it is no build, and the files whose characters could be misread.
        self.faults: list[Failure] = []
        self.refusals: list[str] = []
        self.undecoded: list[str] = []
        self.texts: list[str] = []
        self.encoding = sources.config.encoding_for(node.path)
        self.config_path = sources.config_for(node.path)
        self.home = (sources.root / (self.config_path or node.path)).parent
        self.config = self._sql(self.config_path) if self.config_path else []
        parts = map(self._commands, node.task.commands) if node.task else [self._sql(node.path)]
        self.commands: list[Statement | Shell | Load] = [each for part in parts for each in part]
        self.statements = [each for each in self.commands if isinstance(each, Statement)]
        self.loads = [each for each in self.commands if isinstance(each, Load)]
        self.has_shell = any(isinstance(each, Shell) for each in self.commands)
        # A task with no commands only stands for those that it depends on.
        self.is_group = bool(node.task and not node.task.commands)
        outputs = node.task.outputs if node.task else ()
        self.files = [each.name.value for each in outputs if each.is_file]
        tables = [each for each in outputs if not each.is_file]
        self.named = [(parse_name(each.name.value), each.column.value if each.column else "") for each in tables]
        self.setup = self._setup()
        self.digest = digest_of(*(each.spelling for each in (*self.config, *self.commands)))
        self.schema, self.outcome = node.pipeline.makefile.schema if node.pipeline else "", Outcome(self.name)
        # The rest is filled in once the database is known.
        self.report, self.id, self.is_unedited = "", token_hex(8), False
        self.last: Execution | None = None
        self.upstream, self.downstream = list[RunStep](), list[RunStep]()
        self.effects: list[Effect[Name]] = []
        # The table of each load, and the names that each declared output may have, with its column.
        self.loaded: dict[str, Name] = {}
        self.declared: list[tuple[list[Name], str]] = []
        # What it does to each table but those that it creates and drops again, and the statements that are not sent.
        self.uses: dict[Name, set[Action]] = {}
        self.skipped: set[Statement] = set()

    def place_of(self, statement: Statement | None) -> str:
        return statement.where() if statement else self.where

    def refuse(self, statement: Statement | None, problem: str) -> None:
        """Only a statement's keywords are quoted, since the rest may hold a secret."""
        what = f"{statement.verb} {statement.kind.upper()}".strip() if statement else "this task"
        self.refusals.append(f"{self.place_of(statement)}: {what} {problem}; {_NO_BUILD}")

    @property
    def written(self) -> list[Name]:
        return list(dict.fromkeys(each.table for each in self.effects if each.action not in READS))

    def own_columns(self, table: Name) -> set[str]:
        """Return the output columns that this task adds to a table."""
        return {column.lower() for names, column in self.declared if table in names} & self.added_to(table)

    def added_to(self, table: Name) -> set[str]:
        alters = (each for each in self.effects if (each.action, each.table) == (Action.ALTER, table))
        return {column for each in alters for column in each.columns}

    @property
    def outputs(self) -> list[str]:
        """The files that it writes, by their paths from its folder."""
        return [*self.files, self.report] if self.report else self.files

    @property
    def draft(self) -> Path:
        """A report takes the earlier one's place only once its step is done."""
        return (file := self.folder / self.report).with_name(f".{file.name}.tmp")

    def missing_outputs(self, session: Session) -> Iterator[Name | str]:
        for names, column in self.declared:
            if not any(session.has(table, column) for table in names):
                yield f"{names[0]}.{column}" if column else names[0]
        yield from (name for name in self.files if not (self.folder / name).exists())

    @property
    def data(self) -> str:
        """A digest of the files that it loads. Empty while one is not there."""
        files = [load.data for load in self.loads]
        stamps = [sha256(data.replace(b"\r\n", b"\n")).hexdigest() for data in files if data is not None]
        return digest_of(*stamps) if stamps and len(stamps) == len(files) else ""

    def _setup(self) -> list[Statement]:
        """What SQLite must be told before a transaction starts."""
        head = [*self.config, *takewhile(lambda each: each.verb in ("PRAGMA", "ATTACH"), self.statements)]
        setup = [each for each in head if each.verb == "PRAGMA"]
        for late in list(dropwhile(lambda each: each.verb in ("PRAGMA", "VACUUM", "SELECT"), self.statements[::-1])):
            if late.verb == "PRAGMA" and "foreign_keys =" in late.spelling.lower() and late not in setup:
                self.faults.append(Failure(f"{ONE_TRANSACTION}, so this must be at its top", late.where()))
        return [each for each in (*self.config, *self.statements) if each in setup or each.verb == "ATTACH"]

    def _note(self, path: str, text: str, significant: str) -> None:
        self.texts.append(text)
        if path in self._sources.guessed and not significant.isascii():
            self.undecoded.append(self._sources.shown(path))

    def _sql(self, path: str, inline: Text | None = None) -> list[Statement]:
        source = Excerpt(self._sources.text(path))
        if inline:
            from sqlguard.reading.hosts.sqmake import excerpt_of

            source = excerpt_of(inline, source.text)
        statements, faults = statements_of(
            source.text, self._dialect, lambda at: self._sources.where(path, source.origin(at))
        )
        self._note(path, source.text, "".join(each.spelling for each in statements))
        self.faults += faults
        if statements and has_migration_marks(source.text):
            self.refuse(statements[0], "is part of a migration")
        return statements

    def _commands(self, command: Command) -> list[Statement | Shell | Load]:
        sources, makefile = self._sources, self.node.path
        where = sources.where(makefile, command.start)
        path = path_from(makefile, command.file.value, sources.root) if command.file else makefile
        if command.type == "sh":
            text = command.code.value if command.code else sources.text(path)
            self._note(path, text, text)
            return [Shell(text, where, command.system_shell)]
        if command.type == "sql":
            return [*self._sql(makefile if command.code else path, command.code)]
        assert command.file
        assert command.table
        # SQMake looks for the file from the pipeline's folder, even for an included task.
        file = sources.root / path if (sources.root / path).exists() else self.folder / command.file.value
        before = self._sql(makefile, command.code) if command.code else []
        self._note(makefile, command.table.value, command.table.value)
        after = self._sql(makefile, command.cleanup) if command.cleanup else []
        return [*before, Load(command.table.value, where, file, sources.config.encoding_for(path)), *after]


def name_reports(steps: list[RunStep], root: Path) -> None:
    """A step that only queries has one. Reports of one name keep their folders, or their namespaces."""
    paths = {}
    for step in steps:
        if not (step.written or step.declared or step.has_shell) and any(each.is_query for each in step.statements):
            name = f"{step.node.name}.sql" if step.node.task else relative_path(root / step.node.path, step.folder)
            paths[step] = PurePosixPath(*(part for part in name.split("/") if part != "..")).with_suffix(".txt")
    copies = Counter(path.name.lower() for path in paths.values())
    for step, path in paths.items():
        step.report = f"reports/{path if copies[path.name.lower()] > 1 else path.name}"
