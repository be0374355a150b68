"""Run one step. Its SQL and the record that it ran are committed together, or not at all."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from itertools import groupby, takewhile

from msgspec.structs import replace

from sqlguard.model.facts import Definition
from sqlguard.model.names import TableName, parse_name
from sqlguard.runner.console import Console
from sqlguard.runner.database import Database
from sqlguard.runner.failures import Failure, located
from sqlguard.runner.files import Draft, stamp_of
from sqlguard.runner.loading import load_csv
from sqlguard.runner.ownership import Ledger
from sqlguard.runner.session import Name, Session
from sqlguard.runner.shell import run_shell
from sqlguard.runner.state import Changes, Key, State
from sqlguard.runner.statements import Statement, statements_of
from sqlguard.runner.steps import Load, Shell, Sql, Step

_PARTS = ("index", "trigger")


class Execution:
    def __init__(
        self, step: Step, session: Session, database: Database, state: State, console: Console, allowed: Sequence[str]
    ) -> None:
        self._step, self._session, self._database, self._state, self._console = step, session, database, state, console
        self._ledger = session.ledger = Ledger(session, state, step.node.name, allowed)
        self._serial = state.serial = state.serial + 1
        self._outputs: dict[tuple[Name, str], None] = {}
        self._report: Draft | None = None
        session.before_swap = lambda tables: self._save("", self._ledger.claims(tables))

    def run(self, emptied: list[Name]) -> None:
        """`emptied` are the tables whose rows the step is to replace, though its SQL only adds some."""
        step, statements = self._step, self._step.statements
        # SQLite ignores some pragmas inside a transaction.
        early = [*takewhile(lambda each: each.verb in ("PRAGMA", "ATTACH"), statements)]
        early += [each for each in statements[len(early) :] if each.verb == "ATTACH"]
        late = [each for each in statements if each.refuses_transactions]
        config = step.config.statements if step.config else []
        self._database.set_up(self._session, step, [*config, *early], self._send)
        declared = step.declared(self._session)
        for indirect in step.indirect_tables:
            self._ledger.watch(self._session.name(indirect))
        for table, _ in declared:
            self._ledger.watch(table)
        absent = [name for name, file in step.file_outputs().items() if not file.exists() or self._is_own_file(name)]
        self._report = Draft(step.report) if step.report and any(each.is_query for each in statements) else None
        try:
            self._commands([*map(self._emptying, emptied), *step.commands], {*early, *late}, declared)
            if late:
                self._commit("")
                self._session.end_transactions()
                for statement in late:
                    self._statement(statement, False)
                self._session.begin()
            self._check(declared)
            for name in absent:
                self._ledger.note_other("file", Name(self._state.pipeline, name), stamp_of(step.file_outputs()[name]))
            self._commit(step.digest)
            if self._report:
                self._report.publish()
        finally:
            if self._report:
                self._report.discard()

    def _is_own_file(self, name: str) -> bool:
        made = self._state.made(Key("file", self._state.pipeline, name))
        return bool(made and made.stamp == stamp_of(self._step.file_outputs()[name]))

    def _emptying(self, table: Name) -> Statement:
        sql = f"DELETE FROM {self._session.quoted(*table)}"
        return statements_of(sql, self._database.dialect, lambda _: self._step.where)[0]

    def _commands(
        self,
        commands: list[Statement | Sql | Shell | Load],
        elsewhere: set[Statement],
        declared: list[tuple[Name, str]],
    ) -> None:
        """A shell command has its own connection, so all that comes before one is committed."""
        self._session.begin()
        for _, group in groupby(commands, lambda each: isinstance(each, Shell)):
            actions = [one for each in group for one in (each.statements if isinstance(each, Sql) else [each])]
            last_ddl = max((at for at, a in enumerate(actions) if isinstance(a, Statement) and a.is_ddl), default=-1)
            for at, action in enumerate(actions):
                if isinstance(action, Shell):
                    self._shell(action, declared)
                elif isinstance(action, Load):
                    self._load(action, at < last_ddl)
                elif action not in elsewhere:
                    self._statement(action, at < last_ddl)

    def _shell(self, command: Shell, declared: list[tuple[Name, str]]) -> None:
        self._commit("")
        lacking = [(table, column) for table, column in declared if column and not self._session.has(table, column)]
        self._session.end_transactions()
        self._console.starting(command.where, command.text)
        try:
            with located(command.where):
                run_shell(command, self._step, self._database.url, self._console)
        finally:
            self._session.begin()
            for table, column in lacking:
                if self._session.has(table, column):
                    self._ledger.note_part(table, "column", column)
            self._commit("")
            self._session.begin()

    def _load(self, command: Load, ddl_follows: bool) -> None:
        self._console.starting(command.where, f"load {command.file.name} into {command.text}")
        with located(command.where):
            table = self._step.find_declared(self._session, parse_name(command.text))
            if ddl_follows:
                self._session.before_change(table)
            load_csv(self._session, table, command.file)

    def _send(self, statement: Statement) -> None:
        self._console.starting(statement.where(), statement.sql)
        with located(statement):
            self._session.execute(statement.sql)

    def _statement(self, statement: Statement, ddl_follows: bool) -> None:
        session = self._session
        self._console.starting(statement.where(), statement.sql)
        with located(statement):
            if self._report and statement.is_query:
                self._report.write(session.report_lines(statement))
                return
            for found in session.swept_away_by(statement):
                self._ledger.permit(found)
            tables = list(self._ledger.tables(statement))
            if statement.verb == "CREATE" and statement.kind not in ("table", "view") and statement.subject:
                self._create_other(statement)
            else:
                added = [part for made, table in tables for part in self._prepare(made, table, statement)]
                session.run(statement, [table for _, table in tables], ddl_follows)
                for table, column in added:
                    self._ledger.note_part(table, "column", column)
            if session.has_committed():
                self._save("", self._ledger.changes(self._serial))

    def _prepare(self, made: Definition, table: Name, statement: Statement) -> list[tuple[Name, str]]:
        """Clear the way for one definition. Returns the columns that it is going to add."""
        session, ledger = self._session, self._ledger
        found = ledger.in_the_way(made, table)
        if made.kind == "alter":
            return self._prepare_columns(made, table, statement) if statement.has("ADD") else []
        if made.kind in ("table", "view"):
            session.make_schema(table.schema)
            self._outputs[table, ""] = None
            if found:
                session.make_room(found, statement)
            if found or not ledger.watch(table):
                ledger.note_created(table)
        elif found and made.kind == "drop":
            session.before_drop(found)
        elif made.kind == "rename" and (old := found or session.find(session.working_name(table))):
            schema = TableName(made.table.name, made.table.schema or session.schema_after_rename(table))
            new = session.name(schema, f"{statement.sql} {session.quoted(table.schema)}", is_new=True)
            self._outputs[new, ""] = None
            ledger.note_renamed(old._replace(name=table), new)
        return []

    def _prepare_columns(self, made: Definition, table: Name, statement: Statement) -> list[tuple[Name, str]]:
        """As a table is replaced, so is a column that the step added last time."""
        session = self._session
        columns = [session.fold(column.name, statement.sql) for column in made.columns]
        earlier = self._ledger.earlier_parts(table)
        again = [part for part in earlier if part.kind == "column" and part.name in columns and not statement.has("IF")]
        for part in (*(part for part in earlier if part.kind == "index" and again), *again):
            session.drop_part(part.kind, table, part.name)
        added = [(table, column) for column in columns if not session.has(table, column)]
        self._outputs |= dict.fromkeys(added)
        return added

    def _create_other(self, statement: Statement) -> None:
        """An index, trigger, routine, type or the like. One that the step made last time is made again."""
        session, ledger, kind = self._session, self._ledger, statement.kind
        assert statement.subject
        written = TableName(statement.subject.parts[-1], "".join(statement.subject.parts[-2:-1]))
        is_sure_to_be_new = "REPLACE" not in statement.words[:3] and "EXISTS" not in statement.words
        on = next((each.name for each in statement.facts.objects if each.role == "needs"), None)
        if kind in ("schema", "database"):
            if not session.has_schema(session.fold(written.name, statement.sql)):
                session.run(statement)
        elif kind in _PARTS and on:
            table = session.name(TableName(on.name, on.schema or written.schema), statement.sql)
            name = session.fold(written.name, statement.sql)
            if ledger.watch(table) and is_sure_to_be_new:
                if (kind, name) in (part[:2] for part in ledger.earlier_parts(table)):
                    session.drop_part(kind, table, name)
                session.run(statement)
                ledger.note_part(table, kind, name)
            else:
                session.run(statement)
        else:
            place = session.name(written, statement.sql, is_new=True)
            session.make_schema(place.schema)
            stamp = hashlib.sha256(statement.sql.strip().encode()).hexdigest()[:16]
            if is_sure_to_be_new and (made := self._state.made(Key(kind, *place))):
                session.create_again(statement, place, made.stamp == stamp)
            else:
                session.run(statement)
            if is_sure_to_be_new:
                ledger.note_other(kind, place, stamp)

    def _check(self, declared: list[tuple[Name, str]]) -> None:
        step = self._step
        with located(step.where):
            self._outputs |= dict.fromkeys(step.declared(self._session) if declared else ())
            if missing := step.missing_output(self._session, step.declared(self._session)):
                raise Failure(f"the task ran, but did not make its output {missing}")

    def _commit(self, digest: str) -> None:
        """With no digest, the step is recorded as unfinished."""
        with located(self._step.where):
            self._session.before_commit()
            self._save(digest, self._ledger.changes(self._serial))

    def _save(self, digest: str, changes: Changes) -> None:
        session = self._session
        made = {**self._outputs, **{(table, ""): None for table in self._ledger.created}} if digest else {}
        outputs = tuple((*table, column) for table, column in made if session.has(table, column))
        report = self._report.digest if self._report and digest else ""
        ran = replace(self._state.run_of(self._step, digest, self._serial), outputs=outputs, report=report)
        self._state.save(session, changes | {ran.key: ran})
