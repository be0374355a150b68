"""Run a batch of steps. Their tables and the record that they ran take effect together, or not at all."""

import time
from contextlib import closing, suppress
from itertools import groupby

from msgspec.structs import replace

from sqlguard.model.names import parse_name
from sqlguard.runner import backups
from sqlguard.runner.console import Console
from sqlguard.runner.database import Database
from sqlguard.runner.effects import CREATING, READS, Action
from sqlguard.runner.failures import Failure, located
from sqlguard.runner.files import file_digest, writing
from sqlguard.runner.guard import Guard
from sqlguard.runner.loading import load_csv
from sqlguard.runner.plan import Plan
from sqlguard.runner.session import Name
from sqlguard.runner.shell import run_shell
from sqlguard.runner.state import Artifact, Backup
from sqlguard.runner.statements import Statement
from sqlguard.runner.steps import Load, RunStep, Shell


class Batch:
    """`step` is the one that is running."""

    def __init__(self, steps: list[RunStep], plan: Plan, database: Database, console: Console) -> None:
        self._steps, self._plan, self._database, self._console = steps, plan, database, console
        self._state, self.step = plan.state, steps[0]
        self.seconds: dict[RunStep, float] = {}
        setups = {tuple((each.spelling, step.home) for each in step.setup) for step in steps}
        # Where one transaction cannot hold it all, the earlier tables wait under other names.
        self._is_atomic = database.dialect != "mysql" and len(setups) == 1 and not any(s.has_shell for s in steps)
        self._needs_undoing = False

    def run(self) -> None:
        self._console.running(self.step.name, self.step.where)
        self._open()
        try:
            with located(self.step.where):
                self._make_room()
            for step in self._steps:
                self.step = step
                self._run_step(step)
                self.seconds[step] = time.monotonic() - self._console.started
            with located(self.step.where):
                self._commit()
        except BaseException:
            self._session.abort(self._outside)
            if self._needs_undoing:
                self._undo()
            raise
        finally:
            self._session.close()
            for step in (step for step in self._steps if step.report):
                with suppress(OSError):
                    step.draft.unlink()

    def _open(self) -> None:
        self._outside, self._session = self._database.outside, self._database.open()
        self._database.set_up(self._session, self.step, self._send)
        self._session.execute(self._session.BEGIN)

    def _make_room(self) -> None:
        session, state, history = self._session, self._state, self._plan.history
        self._guard = guard = Guard(self._plan, session, self._steps)
        guard.start()
        if first := next(guard.losses(), None):
            self.step, loss = first
            raise loss
        doomed = guard.doomed()
        backups.keep_if_only_counted(session, state, doomed, self._plan.allowed, self._console)
        if self._is_atomic:
            session.drop_all(doomed)
        else:
            self._needs_undoing = True
            unfinished = [replace(history.execution(step, state.serial), is_finished=False) for step in self._steps]
            new = [Backup(table, (), is_new=True) for table in guard.rebuilt if not session.has(table)]
            state.save(session, [*unfinished, *new], commits=False)
            for found in doomed:
                backups.set_aside(session, state, found)
        self._drop_columns()

    def _drop_columns(self) -> None:
        session = self._session
        for step in self._steps:
            for table, column in self._guard.columns_there(session, step):
                session.execute(f"ALTER TABLE {session.quoted(*table)} DROP COLUMN {session.quoted(column)}")

    def _run_step(self, step: RunStep) -> None:
        self._console.running(step.name, step.where)
        if not self._is_atomic:
            self._session.execute("COMMIT")
            self._session.close()
            self._open()
        for fault in step.faults:
            raise fault
        session, self._has_reported = self._session, False
        self._written: dict[Statement | None, dict[Name, Action]] = {}
        for effect in (each for each in step.effects if each.action not in READS):
            self._written.setdefault(effect.statement, {}).setdefault(effect.table, effect.action)
        for is_shell, commands in groupby((*step.config, *step.commands), lambda each: isinstance(each, Shell)):
            if is_shell:
                session.execute("COMMIT")
                for command in commands:
                    self._perform(command)
                session.execute(session.BEGIN)
            else:
                with located(step.where), session.confined(self._guard.writable, self._outside):
                    for command in commands:
                        self._perform(command)
        session.reset()
        if missing := next(step.missing_outputs(session), None):
            raise Failure(f"the task ran, but did not make its output {missing}", step.where)

    def _perform(self, command: Statement | Shell | Load) -> None:
        step = self.step
        if isinstance(command, Shell):
            self._console.starting(command.where, "run a shell command")
            with located(command.where):
                run_shell(command, step, self._database.url, self._console)
        elif isinstance(command, Load):
            self._console.starting(command.where, f"load {command.file.name} into {command.table}")
            with located(command.where):
                load_csv(self._session, step.loaded[command.table], command, self._console)
        elif not (command in step.setup or command in step.skipped or command.runs_last):
            with located(command.where):
                self._statement(command)

    def _statement(self, statement: Statement) -> None:
        step, session, written = self.step, self._session, self._written.get(statement, {})
        if statement.verb == "CREATE" and statement.kind in ("schema", "database"):
            if session.fold(parse_name(statement.subject).name, statement.code) in session.schemas():
                return
        elif {*written.values()} == {Action.ATTACH} and all(map(self._is_in_place, written)):
            return
        for schema in {table.schema for table, action in written.items() if action in CREATING}:
            session.make_schema(schema)
        if not (step.report and statement.is_query and statement not in step.config):
            self._send(statement)
            return
        self._console.sending(statement, self._database.dialect)
        with writing(step.folder / step.report):
            step.draft.parent.mkdir(parents=True, exist_ok=True)
            with step.draft.open("ab" if self._has_reported else "wb") as out:
                out.writelines(session.report_lines(statement.sql))
        self._has_reported = True

    def _is_in_place(self, table: Name) -> bool:
        return table not in self._guard.rebuilt and self.step in self._plan.applied(table)

    def _send(self, statement: Statement) -> None:
        self._console.sending(statement, self._database.dialect)
        with located(statement.where):
            self._session.execute(statement.sql)

    def _files(self, with_reports: bool) -> dict[str, Artifact]:
        found = {}
        for step in self._steps:
            for path in step.outputs if with_reports else step.files:
                if digest := file_digest(step.draft if path == step.report else step.folder / path):
                    name, steps = self._plan.files.artifact(path).name, (self._plan.history.ids[step],)
                    found[path] = Artifact(name, contents=digest, steps=steps)
        return found

    def _commit(self) -> None:
        session, state, files = self._session, self._state, self._files(with_reports=True)
        runs = [self._plan.history.execution(step, state.serial + at) for at, step in enumerate(self._steps, 1)]
        state.save(session, [*self._guard.artifacts(session), *runs, *files.values()], commits=False)
        backups.discard(session, state)
        self._needs_undoing = False
        for step in (step for step in self._steps if step.report):
            with writing(step.folder / step.report):
                step.draft.replace(step.folder / step.report)
        for path in files:
            self._plan.files.note(path)
        for statement in (each for step in self._steps for each in step.statements if each.runs_last):
            self._send(statement)

    def _undo(self) -> None:
        """Put the earlier tables back, and record what cannot be taken back. Failing that, the next run does it."""
        with suppress(Failure), closing(self._database.open()) as self._session:
            session, state = self._session, self._state
            self._database.look_around(session, self._steps)
            state.load(session)
            backups.restore(session, state, self._console, was_killed=False)
            session.execute(session.BEGIN)
            self._drop_columns()
            files = self._files(with_reports=False)
            state.save(session, [*self._guard.artifacts(session, is_undone=True), *files.values()])
            for path in files:
                self._plan.files.note(path)
