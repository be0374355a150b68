"""Run a plan in batches. A batch's tables and the record that it ran take effect together, or not at all."""

from contextlib import closing, suppress
from itertools import groupby

from msgspec.structs import replace

from sqlguard.model.names import parse_name
from sqlguard.pipeline.walks import post_order
from sqlguard.runner import backups
from sqlguard.runner.console import Console
from sqlguard.runner.database import Database
from sqlguard.runner.effects import CREATING, READS, Action
from sqlguard.runner.guard import Guard
from sqlguard.runner.history import file_digest
from sqlguard.runner.loading import Load
from sqlguard.runner.plan import Plan
from sqlguard.runner.session import Failure, Name
from sqlguard.runner.shell import Shell
from sqlguard.runner.state import Artifact, Backup
from sqlguard.runner.statements import Statement
from sqlguard.runner.steps import RunStep


def execute(plan: Plan, database: Database, console: Console) -> None:
    database.is_running = True
    with closing(database.open()) as session:
        done = (plan.history.execution(step, 0) for step in plan.found_done)
        plan.state.open_for_writing(session, [*plan.history.news, *done])
    console.numbers = {step.name: f"[{at}/{len(plan.reasons)}]" for at, step in enumerate(plan.reasons, 1)}
    # For each step that will not be brought up to date, the one that failed.
    causes: dict[RunStep, RunStep] = {}
    for steps in plan.batches():
        cause = next((causes[step] for step in steps if step in causes), None)
        if not (cause or database.stop_reason):
            cause = Batch(steps, plan, database, console).attempt()
        for step in (step for step in steps if step.outcome.status == "planned"):
            tie = "depends on" if step in causes else "stands or falls with"
            console.report(step.outcome, "stopped", f"it {tie} {cause.name}" if cause else "the run was interrupted")
        if cause and not causes.keys() >= set(steps):
            causes = dict.fromkeys(post_order(steps, lambda step: step.downstream), cause) | causes


class Batch:
    """Where one transaction cannot hold it all, the earlier tables wait under other names."""

    def __init__(self, steps: list[RunStep], plan: Plan, database: Database, console: Console) -> None:
        self._steps, self._plan, self._database, self._console = steps, plan, database, console
        self._state, self._step, self._needs_undoing = plan.state, steps[0], False
        setups = {tuple((each.spelling, step.home) for each in step.setup) for step in steps}
        self._is_atomic = database.dialect != "mysql" and len(setups) == 1 and not any(s.has_shell for s in steps)

    def attempt(self) -> RunStep | None:
        """Return the step that failed, if one did."""
        console = self._console
        try:
            console.running(self._step.outcome, self._step.where)
            with console.progress():
                self._run()
        except (Failure, OSError, KeyboardInterrupt) as error:
            told = f"cannot write {error.filename}: {error.strerror}" if isinstance(error, OSError) else error
            told = self._database.stop_reason or told
            console.report(
                self._step.outcome, "failed", f"{getattr(error, 'where', '') or console.where}: error: {told}"
            )
            return self._step
        finally:
            for step in (step for step in self._steps if step.report):
                with suppress(OSError):
                    step.draft.unlink()
        for step in self._steps:
            console.report(step.outcome, "ran")
        return None

    def _run(self) -> None:
        self._open()
        try:
            self._make_room()
            for step in self._steps:
                self._run_step(step)
            self._commit()
        except BaseException:
            self._session.abort(self._outside)
            if self._needs_undoing:
                self._undo()
            raise
        finally:
            self._session.close()

    def _open(self) -> None:
        self._outside, self._session = self._database.outside, self._database.open()
        self._database.set_up(self._session, [self._step], self._send)
        self._session.execute(self._session.BEGIN)

    def _make_room(self) -> None:
        session, state, history = self._session, self._state, self._plan.history
        self._guard = guard = Guard(self._plan, session, self._steps)
        guard.start()
        if first := next(guard.losses(), None):
            self._step, loss = first
            raise loss
        doomed = list(guard.doomed.values())
        backups.keep_if_only_counted(session, self._plan, doomed, self._console)
        if self._is_atomic:
            session.drop_all(doomed)
        else:
            self._needs_undoing = True
            unfinished = [replace(history.execution(step, state.serial), is_finished=False) for step in self._steps]
            new = [Backup(table, (), is_new=True) for table in guard.rebuilt if not session.has(table)]
            state.save(session, [*unfinished, *new])
            backups.set_aside(session, state, doomed)
        self._drop_columns()

    def _drop_columns(self) -> None:
        session = self._session
        for table, column in (each for step in self._steps for each in self._guard.columns_there(session, step)):
            session.execute(f"ALTER TABLE {session.quoted(*table)} DROP COLUMN {session.quoted(column)}")

    def _run_step(self, step: RunStep) -> None:
        self._step = step
        self._console.running(step.outcome, step.where)
        if not self._is_atomic:
            self._session.execute("COMMIT")
            self._session.close()
            self._open()
        for fault in step.faults:
            raise fault
        session, writes = self._session, dict[Statement | None, dict[Name, Action]]()
        for effect in (each for each in step.effects if each.action not in READS):
            writes.setdefault(effect.statement, {}).setdefault(effect.table, effect.action)
        if step.report:
            step.draft.parent.mkdir(parents=True, exist_ok=True)
            step.draft.write_bytes(b"")
        for is_shell, commands in groupby((*step.config, *step.commands), lambda each: isinstance(each, Shell)):
            with session.paused() if is_shell else session.confined(self._guard.writable, self._outside):
                for command in commands:
                    if isinstance(command, Shell):
                        command.run(step.folder, step.schema, self._database.url, self._console)
                    elif isinstance(command, Load):
                        command.run(session, step.loaded[command.table], self._console)
                    elif not (command in step.setup or command in step.skipped or command.runs_last):
                        self._statement(command, writes.get(command, {}))
                self._console.where = step.where
        session.reset()
        if missing := next(step.missing_outputs(session), None):
            raise Failure(f"the task ran, but did not make its output {missing}")

    def _statement(self, statement: Statement, written: dict[Name, Action]) -> None:
        step, session, self._console.where = self._step, self._session, statement.where()
        is_schema = statement.verb == "CREATE" and statement.kind in ("schema", "database")
        if is_schema and session.fold(parse_name(statement.subject).name, statement.code) in session.schemas():
            return
        is_in_place = all(table not in self._guard.rebuilt and step in self._plan.applied(table) for table in written)
        if is_in_place and {*written.values()} == {Action.ATTACH}:
            return
        for schema in {table.schema for table, action in written.items() if action in CREATING}:
            session.make_schema(schema)
        self._send(statement, is_reported=bool(step.report) and statement.is_query and statement not in step.config)

    def _send(self, statement: Statement, is_reported: bool = False) -> None:
        self._console.sending(statement, self._database.dialect)
        try:
            if is_reported:
                with self._step.draft.open("ab") as out:
                    out.writelines(self._session.report_lines(statement.sql))
            else:
                self._session.execute(statement.sql)
        except Failure as failure:
            failure.where = statement.where(failure.offset)
            raise

    def _files(self, with_reports: bool) -> dict[str, Artifact]:
        found = {}
        for step in self._steps:
            for path in step.outputs if with_reports else step.files:
                if digest := file_digest(step.draft if path == step.report else step.folder / path):
                    found[path] = Artifact(self._plan.history.file(path).name, contents=digest, steps=(step.id,))
        return found

    def _commit(self) -> None:
        session, state, files = self._session, self._state, self._files(with_reports=True)
        runs = [self._plan.history.execution(step, state.serial + at) for at, step in enumerate(self._steps, 1)]
        state.save(session, [*self._guard.artifacts(session), *runs, *files.values()])
        backups.discard(session, state)
        self._needs_undoing = False
        for step in (step for step in self._steps if step.report):
            step.draft.replace(step.folder / step.report)
        self._plan.history.note_files(files)
        for statement in (each for step in self._steps for each in step.statements if each.runs_last):
            self._send(statement)

    def _undo(self) -> None:
        """Put the earlier tables back, and record what cannot be taken back. Failing that, the next run does it."""
        with suppress(Failure), closing(self._database.open()) as self._session:
            session, state, files = self._session, self._state, self._files(with_reports=False)
            self._database.set_up(session, self._steps)
            state.load(session)
            backups.restore(session, state, self._console, was_killed=False)
            session.execute(session.BEGIN)
            self._drop_columns()
            state.save(session, [*self._guard.artifacts(session, is_undone=True), *files.values()])
            session.execute("COMMIT")
            self._plan.history.note_files(files)
