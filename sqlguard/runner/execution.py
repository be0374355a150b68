"""Run a batch of steps. Their SQL and the record that they ran are committed together, or not at all."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from msgspec.structs import replace

from sqlguard.model.names import parse_name
from sqlguard.runner.console import Console
from sqlguard.runner.database import Database
from sqlguard.runner.effects import READS, Action, Effect
from sqlguard.runner.failures import Failure, located
from sqlguard.runner.files import draft_of, write_draft, writing
from sqlguard.runner.guard import Guard
from sqlguard.runner.ledger import Ledger
from sqlguard.runner.loading import load_csv
from sqlguard.runner.plan import Plan
from sqlguard.runner.room import Room
from sqlguard.runner.shell import run_shell
from sqlguard.runner.state import Aside, Ran, Record
from sqlguard.runner.statements import Statement
from sqlguard.runner.steps import Load, Shell, Step
from sqlguard.runner.undoing import Progress, discard_aside, restore


class Batch:
    """`step` is the one that is running."""

    def __init__(self, steps: list[Step], plan: Plan, guard: Guard, database: Database, console: Console) -> None:
        self._steps, self._plan, self._guard, self._database, self._console = steps, plan, guard, database, console
        self._state, self._effects, self._ledger = plan.state, plan.graph.effects, Ledger(plan)
        self._is_mysql, self._is_change = database.dialect == "mysql", steps[0] in plan.roles.changes
        self.step = steps[0]
        self._runs: dict[Step, Ran] = {}
        self._progress = Progress()
        self._room = Room(plan, guard, self._ledger, sets_aside=self._is_mysql and not self._is_change)
        self._has_committed = self._has_reported = False
        self.seconds: dict[Step, float] = {}
        # What a failure leaves that cannot be undone.
        self.aftermath = ""

    def run(self) -> None:
        self._console.running(self.step.name, self.step.where)
        self._open()
        try:
            self._start()
            for step in self._steps:
                self.step = step
                self._run_step(step)
                self.seconds[step] = time.monotonic() - self._console.started
            self._commit(is_finished=True)
        except BaseException:
            self._give_up()
            raise
        finally:
            self._session.close()
            for step in (step for step in self._steps if step.report):
                with suppress(OSError):
                    draft_of(step.folder / step.report).unlink()

    def _open(self) -> None:
        self._outside = self._database.outside
        self._session = self._database.open()
        self._database.set_up(self._session, self.step, self._send)
        self._session.begin()

    def _start(self) -> None:
        for step in self._steps:
            self._ledger.watch(self._session, step)
        for step, failure in self._guard.losses(self._session, self._steps):
            self.step = step
            raise failure
        self._room.make(self._session, self._steps, self._console)

    def _next(self, step: Step) -> None:
        """Go on from an earlier step of the batch, which may have created a table that this one creates again."""
        self._console.running(step.name, step.where)
        if self._is_mysql:
            self._session.execute("COMMIT")
            self._session.close()
            self._open()
        there = filter(self._session.has, self._effects[step].creates)
        self._room.remove(self._session, [table for table in there if table not in self._room.in_place])

    def _run_step(self, step: Step) -> None:
        self._progress, self._has_reported = Progress(), False
        for fault in step.faults:
            raise fault
        if self._runs:
            self._next(step)
        session, effects = self._session, self._effects[step]
        self._state.serial += 1
        self._runs[step] = self._plan.history.record(step, self._state.serial, self._is_change)
        if self._is_mysql:
            self._state.save(session, [replace(self._runs[step], is_finished=False)])
        for command in (*step.config, *step.commands):
            if isinstance(command, Shell):
                with self._outside_transaction(), located(command.where):
                    self._console.starting(command.where, command.text)
                    run_shell(command, step, self._database.url, self._console)
            elif isinstance(command, Load):
                self._console.starting(command.where, f"load {command.file.name} into {command.table}")
                with located(command.where), self._progress.of(session, command.where, "LOAD"):
                    load_csv(session, effects.loaded[command.table], command)
            elif command not in step.setup and not command.refuses_transactions:
                self._statement(command)
        if late := [each for each in step.statements if each.refuses_transactions]:
            with self._outside_transaction():
                for statement in late:
                    self._statement(statement)
        session.reset(is_done=True)
        if missing := next(self._plan.missing_outputs(step, session), None):
            raise Failure(f"the task ran, but did not make its output {missing}", step.where)
        self._ledger.finish(step, True, self._room.in_place)

    @contextmanager
    def _outside_transaction(self) -> Iterator[None]:
        self._commit(is_finished=False)
        yield
        self._session.begin()

    def _send(self, statement: Statement) -> None:
        self._console.starting(statement.where(), statement.code)
        with located(statement.where):
            self._session.execute(statement.sql)

    def _statement(self, statement: Statement) -> None:
        step, session, effects = self.step, self._session, self._effects[self.step].of.get(statement, [])
        with located(statement.where):
            if (effects and all(map(self._is_in_place, effects))) or self._is_schema_there(statement):
                return
            self._prepare(statement, effects)
            if step.report and statement.is_query and statement not in step.config:
                self._console.starting(statement.where(), statement.code)
                write_draft(step.folder / step.report, session.report_lines(statement.sql), not self._has_reported)
                self._has_reported = True
            elif statement.verb in ("SET", "USE", "SELECT") and all(effect.action in READS for effect in effects):
                self._send(statement)
            else:
                with self._progress.of(session, statement.where(), statement.verb):
                    self._send(statement)

    def _prepare(self, statement: Statement, effects: list[Effect]) -> None:
        session = self._session
        for effect in effects:
            if effect.action in (Action.CREATE, Action.KEEP):
                session.make_schema(effect.table.schema)
            elif effect.action == Action.DROP and effect.table in self._room.removed and not statement.has("FOREIGN"):
                # The script's DROP must find something, and not another table of that name down the search path.
                kind = "MATERIALIZED VIEW" if statement.has("MATERIALIZED") else statement.kind.rstrip("s")
                if kind:
                    session.execute(f"CREATE {kind} {session.quoted(*effect.table)} AS SELECT 1 AS n")
            self._room.removed.discard(effect.table)
        schema = parse_name(statement.subject).schema
        if statement.verb == "CREATE" and not effects and schema not in ("", "pg_temp"):
            session.make_schema(session.fold(schema, statement.code))

    def _is_schema_there(self, statement: Statement) -> bool:
        """Missing schemas are made as they are needed, so a script's own CREATE may come second."""
        if statement.verb != "CREATE" or statement.kind not in ("schema", "database") or statement.has("REPLACE"):
            return False
        return self._session.fold(parse_name(statement.subject).name, statement.code) in self._session.schemas()

    def _is_in_place(self, effect: Effect) -> bool:
        """Whether it is an index, grant or the like that a table which is not rebuilt has from this step."""
        if effect.action != Action.ATTACH or self._is_change or effect.table in self._ledger.fresh:
            return False
        steps = self._ledger.tables[effect.table].steps
        return effect.table in self._plan.roles.built and self._plan.history.ids[self.step] in steps

    def _commit(self, is_finished: bool) -> None:
        session = self._session
        with located(self.step.where):
            session.reset(is_done=False)
            self._room.check_drops(session, self._outside)
            self._save(is_finished)
        self._has_committed = True

    def _save(self, is_finished: bool) -> None:
        session, runs = self._session, list[Record]()
        for step, ran in self._runs.items():
            made = (
                table for table, actions in self._effects[step].uses.items() if actions & {Action.CREATE, Action.KEEP}
            )
            runs.append(replace(ran, is_finished=is_finished, data=step.data, outputs=tuple(filter(session.has, made))))
        tables, forgotten = self._ledger.records(session, list(self._runs))
        asides = self._state.every(Aside)
        self._state.save(session, [*runs, *tables], [*forgotten, *asides])
        discard_aside(session, asides)
        for step in self._runs:
            if step.report and is_finished:
                with writing(file := step.folder / step.report):
                    draft_of(file).replace(file)
            for path in step.outputs if is_finished else step.files:
                self._plan.written.note(path)

    def _give_up(self) -> None:
        """Undo what can be undone, and record what a shell command or MySQL has made lasting."""
        if not (self._is_mysql or self._has_committed):
            return
        lasting = self._progress.roll_back(self._session, self._outside)
        with suppress(Failure), closing(self._database.open()) as self._session:
            self._database.set_up(self._session, self.step, self._send)
            self._session.begin()
            restored = restore(self._session, self._state, self._console, keeps_rows=False)
            if self.step in self._runs and not (lasting or self._has_committed):
                earlier, ran = self._plan.history.last.get(self.step), self._runs.pop(self.step)
                self._state.save(self._session, [earlier] if earlier else [], [] if earlier else [ran])
            elif self.step in self._runs:
                self._ledger.finish(self.step, False, self._room.in_place)
            self._ledger.forget(restored)
            self._save(is_finished=False)
            if lasting and (self._is_change or not restored.issuperset(self._effects[self.step].written)):
                self.aftermath = f"\nThe database cannot undo what took effect: {lasting}"
