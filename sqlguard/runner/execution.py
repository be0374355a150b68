"""Run one step. Its SQL and the record that it ran are committed together, or not at all."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby, takewhile

from msgspec.structs import replace

from sqlguard.model.names import parse_name
from sqlguard.runner.console import Console
from sqlguard.runner.database import Database
from sqlguard.runner.failures import Failure, located
from sqlguard.runner.files import Draft, stamp_of
from sqlguard.runner.loading import load_csv
from sqlguard.runner.ownership import Ledger
from sqlguard.runner.replacing import Replacer
from sqlguard.runner.session import Name, Session
from sqlguard.runner.shell import run_shell
from sqlguard.runner.state import UNFINISHED, Changes, State
from sqlguard.runner.statements import Statement, statements_of
from sqlguard.runner.steps import Load, Shell, Sql, Step
from sqlguard.runner.tally import Tally


class Execution:
    def __init__(
        self, step: Step, session: Session, database: Database, state: State, console: Console, allowed: Sequence[str]
    ) -> None:
        self._step, self._session, self._database, self._state, self._console = step, session, database, state, console
        self._ledger = session.ledger = Ledger(session, state, step.node.name, allowed)
        self._tally = Tally(session, state, step.node.name)
        self._replacer = Replacer(session, self._ledger, self._tally)
        self._serial = state.serial = state.serial + 1
        self._report = Draft(step.report) if step.report and any(each.is_query for each in step.statements) else None
        session.before_swap = lambda tables: self._save(UNFINISHED, self._ledger.claims(tables))

    def run(self, emptied: list[Name]) -> None:
        """`emptied` are the tables whose rows the step is to replace, though its SQL only adds some."""
        step, session, statements = self._step, self._session, self._step.statements
        # SQLite ignores some pragmas inside a transaction.
        early = [*takewhile(lambda each: each.verb in ("PRAGMA", "ATTACH"), statements)]
        early += [each for each in statements[len(early) :] if each.verb == "ATTACH"]
        late = [each for each in statements if each.refuses_transactions]
        self._database.set_up(session, step, [*(step.config.statements if step.config else ()), *early], self._send)
        written = self._written()
        for table in written:
            self._ledger.watch(table)
        self._tally.start(written)
        own_files = list(filter(self._is_own_file, step.declared_files))
        try:
            session.begin()
            self._commands([*map(self._emptying, emptied), *step.commands], {*early, *late})
            if late:
                self._leave_transaction()
                for statement in late:
                    self._statement(statement)
                session.begin()
            self._finish(own_files)
        finally:
            if self._report:
                self._report.discard()

    def _written(self) -> list[Name]:
        declared = [table for table, _ in self._step.declared(self._session)]
        mined = map(self._session.name, self._step.written_tables)
        return list(dict.fromkeys([*mined, *declared, *self._ledger.created]))

    def _is_own_file(self, name: str) -> bool:
        file, made = self._step.folder / name, self._ledger.earlier_other("file", Name(self._state.pipeline, name))
        return not file.exists() or bool(made and made.stamp == stamp_of(file))

    def _emptying(self, table: Name) -> Statement:
        sql = f"DELETE FROM {self._session.quoted(*table)}"
        return statements_of(sql, self._database.dialect, lambda _: self._step.where)[0]

    def _commands(self, commands: list[Statement | Sql | Shell | Load], elsewhere: set[Statement]) -> None:
        for _, group in groupby(commands, lambda each: isinstance(each, Shell)):
            actions = [one for each in group for one in (each.statements if isinstance(each, Sql) else [each])]
            last_ddl = max((at for at, a in enumerate(actions) if isinstance(a, Statement) and a.is_ddl), default=-1)
            for at, action in enumerate(actions):
                if isinstance(action, Shell):
                    self._shell(action)
                elif isinstance(action, Load):
                    self._load(action, at < last_ddl)
                elif action not in elsewhere:
                    self._statement(action, at < last_ddl)

    def _shell(self, command: Shell) -> None:
        """It has a connection of its own, so all that comes before it is committed."""
        session = self._session
        lacking = [each for each in self._step.declared(session) if each[1] and not session.has(*each)]
        self._leave_transaction()
        self._console.starting(command.where, command.text)
        try:
            with located(command.where):
                run_shell(command, self._step, self._database.url, self._console)
        finally:
            session.begin()
            for table, column in (each for each in lacking if session.has(*each)):
                self._ledger.note_part(table, "column", column)
            self._commit(UNFINISHED)
        session.begin()

    def _load(self, command: Load, ddl_follows: bool) -> None:
        self._console.starting(command.where, f"load {command.file.name} into {command.text}")
        with located(command.where):
            table = self._step.find_declared(self._session, parse_name(command.text))
            if ddl_follows:
                self._session.before_change(table)
            load_csv(self._session, table, command.file)

    def _send(self, statement: Statement) -> None:
        self._console.starting(statement.where(), statement.code)
        with located(statement.where):
            self._session.execute(statement.sql)

    def _statement(self, statement: Statement, ddl_follows: bool = False) -> None:
        self._console.starting(statement.where(), statement.code)
        with located(statement.where):
            if self._report and statement.is_query:
                self._report.write(self._session.report_lines(statement))
            else:
                self._replacer.run(statement, ddl_follows)
            if self._session.has_committed():
                self._save(UNFINISHED, self._changes())

    def _leave_transaction(self) -> None:
        self._commit(UNFINISHED)
        self._session.end_transactions()

    def _finish(self, own_files: list[str]) -> None:
        step, declared = self._step, self._step.declared(self._session)
        if missing := step.missing_output(self._session, declared):
            raise Failure(f"the task ran, but did not make its output {missing}", step.where)
        for name in own_files:
            self._ledger.note_other("file", Name(self._state.pipeline, name), stamp_of(step.folder / name))
        self._commit(step.digest)
        if self._report:
            self._report.publish()

    def _commit(self, digest: str) -> None:
        with located(self._step.where):
            self._session.before_commit()
            self._save(digest, self._changes())

    def _changes(self) -> Changes:
        return self._tally.with_counts(self._ledger.changes(), self._ledger.created)

    def _save(self, digest: str, changes: Changes) -> None:
        ran = self._state.run_of(self._step, digest, self._serial)
        if digest != UNFINISHED:
            made = self._replacer.outputs | {(table, ""): None for table in self._ledger.created}
            outputs = tuple((*table, column) for table, column in made if self._session.has(table, column))
            ran = replace(ran, outputs=outputs, wrote=tuple(self._written()))
            if self._report and self._step.report:
                path = self._step.report.relative_to(self._step.folder).as_posix()
                ran = replace(ran, report=self._report.digest, report_path=path)
        self._state.save(self._session, changes | {ran.key: ran})
