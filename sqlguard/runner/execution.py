"""Run a batch of steps. Their SQL and the record that they ran are committed together, or not at all."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress

from msgspec.structs import replace

from sqlguard.model.names import parse_name
from sqlguard.pipeline.walks import post_order
from sqlguard.runner import backups
from sqlguard.runner.console import Console
from sqlguard.runner.database import Database
from sqlguard.runner.effects import CREATING, READS, Action, Effect
from sqlguard.runner.failures import Failure, located
from sqlguard.runner.files import file_digest, writing
from sqlguard.runner.guard import Guard, Own, refusal
from sqlguard.runner.ledger import Ledger
from sqlguard.runner.loading import load_csv
from sqlguard.runner.mysql import Mysql
from sqlguard.runner.plan import Plan
from sqlguard.runner.session import Name
from sqlguard.runner.shell import run_shell
from sqlguard.runner.state import Artifact, Backup, Execution, Record
from sqlguard.runner.statements import Statement
from sqlguard.runner.steps import Load, RunStep, Shell


class Batch:
    """`step` is the one that is running. `aftermath` tells what a failure leaves that cannot be undone."""

    def __init__(self, steps: list[RunStep], plan: Plan, guard: Guard, database: Database, console: Console) -> None:
        self._steps, self._plan, self._guard, self._database, self._console = steps, plan, guard, database, console
        self._state, self._is_change = plan.state, steps[0] in plan.graph.changes
        self.step, self.aftermath = steps[0], ""
        self.seconds: dict[RunStep, float] = {}
        self._runs: dict[RunStep, Execution] = {}
        self._is_committed = self._has_reported = False
        # The tables that are gone before their scripts' own DROP.
        self._removed: set[Name] = set()

    def run(self) -> None:
        self._console.running(self.step.name, self.step.where)
        self._open()
        try:
            self._guard.start_check()
            self._ledger = Ledger(self._plan, self._guard, self._session, self._steps)
            for step, failure in self._guard.losses(self._session, self._steps):
                self.step = step
                raise failure
            for step in self._steps:
                self.step = step
                self._run_step(step)
                self.seconds[step] = time.monotonic() - self._console.started
            with located(self.step.where):
                self._commit(is_finished=True)
        except BaseException:
            if isinstance(self._session, Mysql) and self._runs:
                self._give_up(self._session.roll_back(self._outside))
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

    def _run_step(self, step: RunStep) -> None:
        self._console.running(step.name, step.where)
        if isinstance(self._session, Mysql) and self._runs:
            self._session.execute("COMMIT")
            self._session.close()
            self._open()
        for fault in step.faults:
            raise fault
        session, self._before = self._session, dict(self._ledger.steps)
        self._state.serial += 1
        self._runs[step] = self._plan.graph.execution(step, self._state.serial)
        if isinstance(session, Mysql):
            self._state.save(session, [self._unfinished(step)])
        self._remove_tables(step)
        self._ledger.start(step)
        self._has_reported = False
        for command in (*step.config, *step.commands):
            if isinstance(command, Shell):
                with self._outside_transaction(), located(command.where):
                    self._console.starting(command.where, command.text)
                    run_shell(command, step, self._database.url, self._console)
            elif isinstance(command, Load):
                self._console.starting(command.where, f"load {command.file.name} into {command.table}")
                with located(command.where), self._tracking("LOAD", command.where):
                    load_csv(session, step.effects.loaded[command.table], command)
            elif command not in step.setup and not command.refuses_transactions:
                self._statement(command)
        for statement in (each for each in step.statements if each.refuses_transactions):
            with self._outside_transaction():
                self._statement(statement)
        session.reset()
        if missing := next(step.missing_outputs(session), None):
            raise Failure(f"the task ran, but did not make its output {missing}", step.where)

    def _remove_tables(self, step: RunStep) -> None:
        """Remove what the step starts by replacing, with the dependants that are rebuilt after it."""
        session, guard, ledger, graph = self._session, self._guard, self._ledger, self._plan.graph

        def goes_first(table: Name, effect: Effect[Name]) -> bool:
            if self._is_change:
                return effect.action == Action.CREATE and not (effect.statement and effect.statement.replaces)
            found = session.find(table) if guard.can_stay(step, effect) else None
            return not (found and guard.risk(session, found, table, True, self._plan.rebuilt))

        def dependants(table: Name) -> Iterator[Name]:
            found = session.find(table)
            names = {each.name for each in session.dependants(found)} & self._plan.rebuilt if found else []
            return (name for name in sorted(names) if graph.position[graph.creator[name]] >= graph.position[step])

        effects = step.effects
        unused = effects.creates | {table for table, actions in effects.uses.items() if actions == {Action.DROP}}
        tables = [table for table, effect in effects.destroys.items() if table in unused and goes_first(table, effect)]
        for table in list(post_order(tables, dependants)):
            if found := session.find(table):
                self._removed.add(table)
                # A dependant whose own step is in a later batch has not been checked for this one.
                is_known = table in guard.checked or table in ledger.fresh
                if not is_known and (risk := guard.risk(session, found, table, False, self._plan.rebuilt)):
                    raise Failure(risk)
                backups.keep_if_only_counted(session, self._state, found, guard.allowed, self._console)
            if isinstance(session, Mysql) and not self._is_change and table not in ledger.fresh:
                backups.back_up(session, self._state, table, ledger.own[table] == Own())
            elif found:
                session.drop(found)
            ledger.note(Effect(Action.DROP, table))

    @contextmanager
    def _outside_transaction(self) -> Iterator[None]:
        self._commit(is_finished=False)
        try:
            yield
        finally:
            self._session.execute(self._session.BEGIN)
            self._commit(is_finished=False)
        self._session.execute(self._session.BEGIN)

    def _tracking(self, verb: str, where: str) -> AbstractContextManager[None]:
        return self._session.tracking(verb, where) if isinstance(self._session, Mysql) else nullcontext()

    def _send(self, statement: Statement) -> None:
        self._console.starting(statement.where(), statement.code)
        with located(statement.where):
            self._session.execute(statement.sql)

    def _statement(self, statement: Statement) -> None:
        step, session, effects = self.step, self._session, self.step.effects.of.get(statement, [])
        with located(statement.where):
            if self._is_done(statement, effects):
                return
            schemas = [effect.table.schema for effect in effects if effect.action in CREATING]
            if statement.verb == "CREATE" and not effects:
                schemas = [session.fold(parse_name(statement.subject).schema, statement.code)]
            for schema in set(schemas) - {"pg_temp"}:
                session.make_schema(schema)
            if step.report and statement.is_query and statement not in step.config:
                self._console.starting(statement.where(), statement.code)
                with writing(step.folder / step.report):
                    step.draft.parent.mkdir(parents=True, exist_ok=True)
                    with step.draft.open("ab" if self._has_reported else "wb") as out:
                        out.writelines(session.report_lines(statement.sql))
                self._has_reported = True
            elif statement.verb in ("SET", "USE", "SELECT") and all(effect.action in READS for effect in effects):
                self._send(statement)
            else:
                with self._tracking(statement.verb, statement.where()):
                    self._send(statement)
        for effect in effects:
            self._ledger.note(effect)
            self._removed.discard(effect.table)

    def _is_done(self, statement: Statement, effects: list[Effect[Name]]) -> bool:
        """Whether its schema is made, its tables are dropped, or its index or grant is still in place."""
        if statement.verb == "CREATE" and statement.kind in ("schema", "database") and not statement.replaces:
            return self._session.fold(parse_name(statement.subject).name, statement.code) in self._session.schemas()
        actions, tables = {each.action for each in effects}, {each.table for each in effects}
        if actions == {Action.DROP}:
            return statement.verb == "DROP" and tables <= self._removed
        if actions != {Action.ATTACH} or self._is_change or not tables <= self._plan.graph.builders.keys():
            return False
        step_id = self._plan.history.ids[self.step]
        return all(step_id in self._before[table] and table not in self._ledger.fresh for table in tables)

    def _unfinished(self, step: RunStep) -> Execution:
        """What it read last time is still in the tables that it has not replaced."""
        last = self._plan.history.last.get(step, self._runs[step])
        return replace(last, is_change=self._is_change, is_finished=False)

    def _commit(self, is_finished: bool) -> None:
        session, ledger, guard, files = self._session, self._ledger, self._guard, self._plan.files
        session.execute(session.RELEASE)
        for name in set(session.dropped_so_far(self._outside)) - guard.checked - ledger.fresh:
            if ledger.own.get(name) != Own() and not name.matches(guard.allowed):
                raise Failure(refusal(name, f"this would drop {name}, which is not as runs left it"))
        records: list[Record] = [*ledger.artifacts(session, {t for step in self._runs for t in step.effects.removes})]
        reports = [step for step in self._runs if step.report and is_finished]
        written = {path: (step, step.folder / path) for step in self._runs for path in step.files}
        written |= {step.report: (step, step.draft) for step in reports}
        for step, ran in self._runs.items():
            records.append(replace(ran, data=step.data) if is_finished else self._unfinished(step))
        for path, (step, file) in written.items():
            if digest := file_digest(file):
                records.append(Artifact(files.artifact(path).name, contents=digest, steps=(self._runs[step].id,)))
        stored = self._state.every(Backup)
        self._state.save(session, records, stored)
        self._is_committed = True
        for backup in stored:
            backups.discard(session, backup.name)
        for step in reports:
            with writing(step.folder / step.report):
                step.draft.replace(step.folder / step.report)
        for path in written:
            files.note(path)

    def _give_up(self, lasting: list[str]) -> None:
        """Put back the tables that MySQL was rebuilding, and record what it has made lasting."""
        self._session.close()
        with suppress(Failure), closing(self._database.open()) as self._session:
            self._session.execute(self._session.BEGIN)
            restored = backups.restore(self._session, self._state, self._console, was_killed=False)
            if self.step in self._runs and not (lasting or self._is_committed):
                earlier, ran = self._plan.history.last.get(self.step), self._runs.pop(self.step)
                self._state.save(self._session, [earlier] if earlier else [], [] if earlier else [ran])
                self._ledger.steps = self._before
            self._ledger.steps = {table: ids for table, ids in self._ledger.steps.items() if table not in restored}
            self._commit(is_finished=False)
            if lasting and (self._is_change or not restored.issuperset(self.step.effects.written)):
                told = lasting if len(lasting) <= 12 else [*lasting[:6], "all from there up to", *lasting[-5:]]
                self.aftermath = f"\nThe database cannot undo what took effect: {', '.join(told)}"
