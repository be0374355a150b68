"""The flow of a run: targets, lock, plan, guard, steps."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from sqlguard.errors import UsageError
from sqlguard.model.runtime import tuned_for_analysis
from sqlguard.project.cycles import cycle_text, links_of
from sqlguard.reporters.plain import plural
from sqlguard.runner.console import Console, duration
from sqlguard.runner.database import Database, parse_url, passwords_in
from sqlguard.runner.failures import Failure
from sqlguard.runner.plan import Look, Plan
from sqlguard.runner.rebuilds import rebuilds
from sqlguard.runner.session import Session
from sqlguard.runner.state import State
from sqlguard.runner.steps import Files, Step
from sqlguard.runner.targets import Scope, Steps


class Options(Struct, frozen=True):
    url: str = ""
    is_dry: bool = False
    is_forced: bool = False
    is_cleaning: bool = False
    # Patterns for the tables that may be replaced though no run created them.
    replaceable: tuple[str, ...] = ()
    state_schema: str = ""
    prints_steps: bool = True


class Outcome(Struct):
    name: str
    status: Literal["planned", "ran", "failed", "stopped", "fresh"]
    reason: str = ""
    seconds: float = 0.0
    error: str = ""


class Result(Struct):
    steps: list[Outcome] = []
    dropped: list[str] = []
    # Why nothing was run.
    refused: list[str] = []

    @property
    def passed(self) -> bool:
        return not self.refused and all(step.status not in ("failed", "stopped") for step in self.steps)

    def made_safe(self, console: Console) -> Result:
        steps = [replace(step, error=console.safe(step.error)) for step in self.steps]
        return replace(self, steps=steps, refused=list(map(console.safe, self.refused)))


class Run:
    def __init__(self, scope: Scope, options: Options, console: Console) -> None:
        self._scope, self._options, self._console = scope, options, console
        self.result = Result()
        self._is_interrupted = False
        console.hide(password for text in (options.url, scope.url) for password in passwords_in(text))
        if not (options.url or scope.url):
            scope.refuse_faults(Files(scope.root, ""))
            raise UsageError("name the database with --db URL, SQLGUARD_DB, or `db` in a sqmake.yml")
        start = Path.cwd() if options.url else scope.folder
        self._database = Database(parse_url(options.url or scope.url), start, options.state_schema)
        files = Files(scope.root, self._database.dialect)
        scope.refuse_faults(files)
        self._steps = Steps(scope, files)
        self._rebuilds = list(rebuilds(scope.project, self._steps))
        self._database.attach_for(self._steps.every)
        for path in scope.left_out if not scope.names else ():
            cause = (
                "is a pipeline of its own" if path in scope.project.makefiles else "undoes the work of other scripts"
            )
            console.say(f"notice: {files.shown(path)} is left out, since it {cause}")

    def run(self) -> Result:
        database, options, steps = self._database, self._options, self._steps
        if not options.is_cleaning:
            chosen = {step.node for step in steps.chosen}
            knots = (knot for knot in steps.graph.knots() if any(need.node in chosen for need in knot))
            if cycles := [
                f"no order satisfies this cycle: {cycle_text(links_of(self._scope.project, k))}" for k in knots
            ]:
                return self._refuse(cycles)
            steps.refuse_rivals()
        waiting = "Waiting for another run on this database to finish"
        with self._stopping(), nullcontext() if options.is_dry else database.locked(lambda: self._console.say(waiting)):
            with self._looks() as look:
                with look(None) as session:
                    state = State(session, database.state_schema, steps.every, self._scope.home)
                if options.is_cleaning:
                    return self._clean(state)
                plan = Plan(steps, self._rebuilds, state, look, options.is_forced)
                refused = self._guard(plan, look, state)
            outcomes = {
                s: Outcome(s.name, "planned", plan.reasons[s]) if s in plan.reasons else Outcome(s.name, "fresh")
                for s in steps.chosen
                if s.commands
            }
            self.result.steps = list(outcomes.values())
            for step in plan.to_run if options.is_dry else ():
                self._tell(f"would run {step.name}: {plan.reasons[step]}")
            if refused:
                return self._refuse(refused)
            if not options.is_dry:
                self._execute(plan, state, outcomes)
        self._summarise()
        return self.result

    def _tell(self, line: str) -> None:
        self._console.say(line, is_data=self._options.prints_steps)

    def _refuse(self, reasons: list[str]) -> Result:
        self.result.refused = reasons
        self._console.say("\n".join([*reasons, "Nothing was run."]))
        return self.result

    @contextmanager
    def _looks(self) -> Iterator[Look]:
        """Steps with one `.config.sql` share a session, unless they attach files of their own."""
        shared: dict[str, Session] = {}
        with ExitStack() as stack:

            @contextmanager
            def look(step: Step | None) -> Iterator[Session]:
                key = step.config_path if step else ""
                if step and step.attachments:
                    with self._database.looking(step) as session:
                        yield session
                else:
                    shared[key] = shared.get(key) or stack.enter_context(self._database.looking(step))
                    yield shared[key]

            yield look

    def _guard(self, plan: Plan, look: Look, state: State) -> list[str]:
        if not plan.to_run:
            return []
        from sqlguard.runner.guard import blocking_findings, refusals

        with tuned_for_analysis():
            findings = list(blocking_findings(self._scope, plan.to_run))
            advice = "Correct these findings, or accept them with `sqlguard baseline`."
            return (
                [*findings, advice]
                if findings
                else list(refusals(plan.to_run, self._database, look, state, self._options.replaceable))
            )

    def _execute(self, plan: Plan, state: State, outcomes: dict[Step, Outcome]) -> None:
        if plan.to_run or plan.found_done:
            self._database.may_create = True
            with self._database.session() as session:
                state.create(session)
                session.begin()
                state.save(session, {ran.key: ran for ran in plan.found_done})
        for ran in plan.found_done:
            self._console.say(f"notice: task {ran.step} is taken as done, since its outputs are all there")
        causes: dict[Step, Step] = {}
        numbers = {step: f"[{at}/{len(plan.to_run)}]" for at, step in enumerate(plan.to_run, 1)}
        for step in plan.reasons:
            if cause := next((causes[other] for other in step.upstream if other in causes), None):
                causes[step] = cause
            if step.commands and (cause or self._is_interrupted):
                outcomes[step].status = "stopped"
                outcomes[step].error = f"it depends on {cause.name}" if cause else "the run was interrupted"
                self._console.say(
                    f"{numbers[step]} not run, as {outcomes[step].error}: {step.name}"
                ) if not self._is_interrupted else None
            elif step.commands and not self._execute_step(step, plan, state, outcomes[step], numbers[step]):
                causes[step] = step

    def _execute_step(self, step: Step, plan: Plan, state: State, outcome: Outcome, number: str) -> bool:
        from sqlguard.runner.execution import Execution

        started, console = time.monotonic(), self._console
        try:
            with console.progress(f"{number} {step.name}", step.where), tuned_for_analysis():
                self._database.check_lock()
                with self._database.session() as session:
                    Execution(step, session, self._database, state, console, self._options.replaceable).run(
                        plan.emptied_by(step)
                    )
        except (Failure, KeyboardInterrupt) as error:
            failure = (
                error
                if isinstance(error, Failure) and not self._is_interrupted
                else Failure("interrupted", console.where)
            )
            outcome.error = f"{failure.where or step.where}: error: {failure.message}"
        outcome.status, outcome.seconds = "failed" if outcome.error else "ran", round(time.monotonic() - started, 3)
        if outcome.error:
            console.say(f"{number} failed: {step.name}\n{outcome.error}")
        else:
            self._tell(f"{number} ran {step.name} in {duration(outcome.seconds)}: {outcome.reason}")
        return not outcome.error

    def _clean(self, state: State) -> Result:
        from sqlguard.runner.cleaning import clean

        verb = "would drop" if self._options.is_dry else "dropped"
        for thing in clean(self._steps, self._database, state, self._options.is_dry):
            self.result.dropped.append(thing)
            self._tell(f"{verb} {thing}")
        if not self.result.dropped:
            self._console.say("Nothing to drop")
        return self.result

    def _summarise(self) -> None:
        labels = {"planned": "to run", "ran": "ran", "failed": "failed", "stopped": "not run", "fresh": "up to date"}
        statuses = [step.status for step in self.result.steps]
        counts = [f"{statuses.count(status):,} {label}" for status, label in labels.items() if status in statuses]
        noun = "task" if self._scope.pipeline else "script"
        self._console.say(f"{plural(len(statuses), noun)}: {', '.join(counts) or 'nothing to do'}")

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
