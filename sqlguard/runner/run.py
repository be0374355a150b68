"""The flow of a run: targets, lock, plan, guard, steps."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from msgspec import Struct

from sqlguard.errors import UsageError
from sqlguard.pipeline.cycles import cycle_text
from sqlguard.runner.cleaning import Cleaning
from sqlguard.runner.console import Console, duration
from sqlguard.runner.database import Database, Look, parse_url, passwords_in
from sqlguard.runner.failures import Failure
from sqlguard.runner.guard import blocking_findings, refusals, rows_at_risk
from sqlguard.runner.plan import Plan
from sqlguard.runner.rebuilds import rebuilds
from sqlguard.runner.results import Outcome, Result
from sqlguard.runner.scope import Scope
from sqlguard.runner.state import State
from sqlguard.runner.steps import Files, Step
from sqlguard.runner.targets import Steps


class Options(Struct, frozen=True):
    url: str = ""
    is_dry: bool = False
    is_forced: bool = False
    is_cleaning: bool = False
    # Patterns for the tables that may be replaced though no run created them.
    replaceable: tuple[str, ...] = ()
    state_schema: str = ""


class Run:
    def __init__(self, scope: Scope, options: Options, console: Console) -> None:
        self._scope, self._options, self._console = scope, options, console
        self._is_interrupted = False
        console.hide(password for text in (options.url, scope.url) for password in passwords_in(text))
        scope.refuse_faults()
        if not (url := options.url or scope.url):
            raise UsageError("name the database with --db URL, SQLGUARD_DB, or `db` in a sqmake.yml")
        self._database = Database(parse_url(url), Path.cwd() if options.url else scope.folder, options.state_schema)
        files = Files(scope.root, self._database.dialect)
        self._steps = Steps(scope, files)
        self._rebuilds = list(rebuilds(scope.project, self._steps))
        self._database.attach_for(self._steps.every)
        for path, reason in () if scope.names else scope.left_out.items():
            console.say(f"notice: {files.shown(path)} is left out, since it {reason}")

    def run(self) -> Result:
        database, options = self._database, self._options
        if not options.is_cleaning and (cycles := self._cycles()):
            return self._refuse(Result(), cycles)
        waiting = "Waiting for another run on this database to finish"
        with self._stopping(), nullcontext() if options.is_dry else database.locked(lambda: self._console.say(waiting)):
            with database.session() as session:
                state = State(session, database.state_schema, self._steps.every, self._scope.home)
            return self._clean(state) if options.is_cleaning else self._build(state)

    def _cycles(self) -> list[str]:
        cycles = self._steps.graph.cycles({step.node for step in self._steps.chosen})
        return [f"no order satisfies this cycle: {cycle_text(links)}" for links in cycles]

    def _refuse(self, result: Result, reasons: list[str]) -> Result:
        result.refused = reasons
        self._console.say("\n".join([*reasons, "Nothing was run."]))
        return result

    def _clean(self, state: State) -> Result:
        result, is_dry = Result(), self._options.is_dry
        for thing in Cleaning(self._steps, self._database, state, is_dry).run():
            result.dropped.append(thing)
            self._console.tell(f"{'would drop' if is_dry else 'dropped'} {thing}")
        if not result.dropped:
            self._console.say("Nothing to drop")
        return result

    def _build(self, state: State) -> Result:
        self._steps.refuse_rivals()
        with self._database.looks() as look:
            plan = Plan(self._steps, self._rebuilds, state, look, self._options.is_forced)
            refused = self._guard(plan, look, state)
        outcomes = {step: Outcome(step.name, "fresh") for step in self._steps.chosen if step.commands}
        for step in plan.to_run:
            outcomes[step] = Outcome(step.name, "planned", plan.reasons[step])
            if self._options.is_dry:
                self._console.tell(f"would run {step.name}: {plan.reasons[step]}")
        result = Result(list(outcomes.values()))
        if refused:
            return self._refuse(result, refused)
        for ran in plan.found_done:
            self._console.say(f"notice: task {ran.step} is taken as done, since its outputs are all there")
        if not self._options.is_dry and (plan.to_run or plan.found_done):
            self._execute(plan, state, outcomes)
        self._console.say(result.summary("task" if self._scope.pipeline else "script"))
        return result

    def _guard(self, plan: Plan, look: Look, state: State) -> list[str]:
        steps, allowed = plan.to_run, self._options.replaceable
        if steps and (findings := list(blocking_findings(self._scope, steps))):
            return [*findings, "Correct these findings, or accept them with `sqlguard baseline`."]
        refused = *refusals(steps, self._database, look, state, allowed), *rows_at_risk(plan, look, state, allowed)
        return list(dict.fromkeys(refused))

    def _execute(self, plan: Plan, state: State, outcomes: dict[Step, Outcome]) -> None:
        self._database.may_create = True
        with self._database.session() as session:
            state.create(session)
            session.begin()
            state.save(session, {ran.key: ran for ran in plan.found_done})
        numbers = {step: f"[{at}/{len(plan.to_run)}]" for at, step in enumerate(plan.to_run, 1)}
        # For each step that has not been brought up to date, the one that failed.
        causes: dict[Step, Step] = {}
        for step in plan.reasons:
            if cause := next((causes[other] for other in step.upstream if other in causes), None):
                causes[step] = cause
            if not (outcome := outcomes.get(step)):
                continue
            if self._is_interrupted or self._database.has_lost_lock:
                outcome.status, outcome.error = "stopped", "the run was interrupted"
            elif cause:
                outcome.status, outcome.error = "stopped", f"it depends on {cause.name}"
                self._console.say(f"{numbers[step]} not run: {step.name}, since {outcome.error}")
            else:
                self._execute_step(step, plan, state, outcome, numbers[step])
                causes |= {step: step} if outcome.error else {}

    def _execute_step(self, step: Step, plan: Plan, state: State, outcome: Outcome, number: str) -> None:
        # It imports the parser, which a run with nothing to do has no need of.
        from sqlguard.runner.execution import Execution

        started, database, console = time.monotonic(), self._database, self._console
        try:
            with console.progress(f"{number} {step.name}", step.where):
                database.check_lock()
                with database.session() as session:
                    execution = Execution(step, session, database, state, console, self._options.replaceable)
                    execution.run(plan.emptied_by(step))
        except (Failure, KeyboardInterrupt) as error:
            if isinstance(error, Failure) and not self._is_interrupted:
                outcome.error = f"{error.where or step.where}: error: {error.message}"
            else:
                outcome.error = f"{console.where}: error: interrupted"
        outcome.status, outcome.seconds = "failed" if outcome.error else "ran", round(time.monotonic() - started, 3)
        if outcome.error:
            console.say(f"{number} failed: {step.name}\n{outcome.error}")
        else:
            console.tell(f"{number} ran {step.name} in {duration(outcome.seconds)}: {outcome.reason}")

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
