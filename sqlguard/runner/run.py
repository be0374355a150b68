"""The flow of a run: targets, lock, plan, guard, steps."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

from msgspec import Struct

from sqlguard.errors import UsageError
from sqlguard.runner.cleaning import clean
from sqlguard.runner.console import Console, duration
from sqlguard.runner.database import Database
from sqlguard.runner.execution import Batch
from sqlguard.runner.failures import Failure
from sqlguard.runner.graph import Graph
from sqlguard.runner.guard import Guard
from sqlguard.runner.placing import Placer
from sqlguard.runner.plan import Plan
from sqlguard.runner.refusals import refusals
from sqlguard.runner.results import Outcome, Result
from sqlguard.runner.scope import Scope
from sqlguard.runner.session import Session
from sqlguard.runner.state import Aside, State
from sqlguard.runner.steps import Sources, Step
from sqlguard.runner.undoing import restore
from sqlguard.runner.upgrade import convert
from sqlguard.runner.urls import parse_url, passwords_in


class Options(Struct, frozen=True):
    url: str = ""
    is_dry: bool = False
    is_forced: bool = False
    is_cleaning: bool = False
    # Patterns for the tables and files that may be replaced, whatever is lost with them.
    replaceable: tuple[str, ...] = ()
    state_schema: str = ""


class Run:
    def __init__(self, scope: Scope, options: Options, console: Console) -> None:
        self._scope, self._options, self._console = scope, options, console
        self._is_interrupted = False
        console.hide(password for text in (options.url, scope.url) for password in passwords_in(text))
        sources = Sources(scope.project.config)
        scope.refuse_faults(sources)
        if not (url := options.url or scope.url):
            raise UsageError("name the database with --db URL, SQLGUARD_DB, or `db` in a sqmake.yml")
        self._database = Database(parse_url(url, Path.cwd() if options.url else scope.folder), options.state_schema)
        self._steps = [Step(node, sources, self._database.dialect, scope.folder) for node in scope.nodes]
        self._database.note_schemas(self._steps)
        for path, reason in () if scope.names else scope.left_out.items():
            console.say(f"notice: {sources.shown(path)} is left out, since it {reason}")

    def run(self) -> Result:
        database, options, console = self._database, self._options, self._console
        waiting = "Waiting for another run on this database to finish"
        with self._stopping(), nullcontext() if options.is_dry else database.locked(lambda: console.say(waiting)):
            with closing(database.open()) as session:
                plan = self._plan(session)
                guard = Guard(plan, options.replaceable, plan.rebuilt)
                result = self._clean(plan, session) if options.is_cleaning else self._check(plan, guard, session)
            if result.refused:
                console.say("\n".join([*result.refused, "Nothing was run."]))
            elif not options.is_cleaning:
                if not options.is_dry and (plan.reasons or plan.found_done or plan.news):
                    self._execute(plan, guard, {outcome.name: outcome for outcome in result.steps})
                console.say(result.summary("task" if self._scope.pipeline else "script"))
        return result

    def _plan(self, session: Session) -> Plan:
        database = self._database
        state = State(session, database.state_schema)
        state.remember(convert(state))
        if state.every(Aside) and self._options.is_dry:
            self._console.say("notice: a run is under way or was killed, so some tables are not yet put back")
        elif state.every(Aside):
            restore(session, state, self._console, keeps_rows=True)
        database.look_around(session, self._steps)
        graph = Graph(self._scope, self._steps, Placer(self._steps, session, database.dialect))
        return Plan(graph, state, session, self._options.is_forced)

    def _clean(self, plan: Plan, session: Session) -> Result:
        is_dry = self._options.is_dry
        result = clean(plan, session, self._options.replaceable, is_dry, self._console)
        for thing in result.dropped:
            self._console.tell(f"{'would drop' if is_dry else 'dropped'} {thing}")
        if not result.dropped and not result.refused:
            self._console.say("Nothing to drop")
        return result

    def _check(self, plan: Plan, guard: Guard, session: Session) -> Result:
        if cycles := list(plan.graph.cycles(set(plan.chosen))):
            return Result(refused=cycles)
        result, console = Result(), self._console
        for step in (step for step in plan.chosen if not step.is_group):
            reason, why = plan.reasons.get(step, ""), plan.roles.changes.get(step)
            outcome = Outcome(step.name, "planned" if reason else "fresh", reason, kind="change" if why else "build")
            result.steps.append(outcome)
            running = [each.name for each in plan.roles.upstream[step] if each in plan.reasons]
            if reason and self._options.is_dry:
                console.tell(f"would run {step.name}: {reason}" + (f" (a change, since it {why})" if why else ""))
            elif why and running and not reason:
                console.say(f"notice: {running[0]} runs, but {step.name} does not follow: it {why}, and so runs once")
        for step in plan.found_done:
            console.say(f"notice: task {step.name} is taken as done, since its outputs are all there")
        result.refused = list(dict.fromkeys(refusals(plan, guard, session, self._database.dialect)))
        return result

    def _execute(self, plan: Plan, guard: Guard, outcomes: dict[str, Outcome]) -> None:
        database, console = self._database, self._console
        database.is_running = True
        with closing(database.open()) as session:
            plan.state.create(session, database.dialect)
            session.begin()
            found_done = [plan.history.record(step, 0, step in plan.roles.changes) for step in plan.found_done]
            plan.state.save(session, [*plan.news, *found_done])
        batches = list(plan.batches())
        steps = [step for batch in batches for step in batch]
        console.numbers = {step.name: f"[{at}/{len(steps)}]" for at, step in enumerate(steps, 1)}
        # For each step that will not be brought up to date, the one that failed.
        causes: dict[Step, Step] = {}
        for batch in batches:
            cause = next((causes[step] for step in batch if step in causes), None)
            if not cause and database.is_running and not self._is_interrupted:
                cause = self._execute_batch(Batch(batch, plan, guard, database, console), outcomes)
            for step in batch:
                outcome = outcomes[step.name]
                if outcome.status == "planned" and not cause:
                    outcome.status, outcome.error = "stopped", "the run was interrupted"
                elif outcome.status == "planned" and cause:
                    tie = "depends on" if step in causes else "stands or falls with"
                    outcome.status, outcome.error = "stopped", f"it {tie} {cause.name}"
                    console.say(f"{console.numbers[step.name]} not run: {step.name}, since {outcome.error}")
                if cause and step not in causes:
                    causes |= plan.held_up_by(step, cause, causes)

    def _execute_batch(self, batch: Batch, outcomes: dict[str, Outcome]) -> Step | None:
        """Returns the step that failed."""
        console = self._console
        try:
            with console.progress():
                batch.run()
        except (Failure, KeyboardInterrupt) as error:
            outcome = outcomes[batch.step.name]
            outcome.status, outcome.seconds = "failed", round(time.monotonic() - console.started, 3)
            if isinstance(error, Failure) and not self._is_interrupted:
                outcome.error = f"{error.where or batch.step.where}: error: {error.message}"
            else:
                outcome.error = f"{console.where}: error: interrupted"
            outcome.error += batch.aftermath
            console.say(f"{console.numbers[outcome.name]} failed: {outcome.name}\n{outcome.error}")
            return batch.step
        for step, seconds in batch.seconds.items():
            outcome = outcomes[step.name]
            outcome.status, outcome.seconds = "ran", round(seconds, 3)
            console.tell(f"{console.numbers[step.name]} ran {step.name} in {duration(seconds)}: {outcome.reason}")
        return None

    @contextmanager
    def _stopping(self) -> Iterator[None]:
        """Ctrl-C and `kill` both fail the step that is running, and start no other."""

        def stop(*_: object) -> None:
            self._is_interrupted = True
            raise KeyboardInterrupt

        is_main = threading.current_thread() is threading.main_thread()
        earlier = {each: signal.signal(each, stop) for each in (signal.SIGINT, signal.SIGTERM) if is_main}
        try:
            yield
        finally:
            for each, handler in earlier.items():
                signal.signal(each, handler)
