"""The flow of a run: targets, lock, plan, guard, steps."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

from sqlguard.errors import UsageError
from sqlguard.pipeline.walks import post_order
from sqlguard.runner.adoption import adopt, old_changes
from sqlguard.runner.backups import restore
from sqlguard.runner.cleaning import clean
from sqlguard.runner.console import Console, duration
from sqlguard.runner.database import Database
from sqlguard.runner.execution import Batch
from sqlguard.runner.failures import Failure
from sqlguard.runner.graph import Graph
from sqlguard.runner.guard import Guard
from sqlguard.runner.history import History
from sqlguard.runner.placing import Placer
from sqlguard.runner.plan import Options, Plan
from sqlguard.runner.refusals import refusals
from sqlguard.runner.results import Outcome, Result
from sqlguard.runner.session import Session
from sqlguard.runner.state import Backup, Record, State
from sqlguard.runner.steps import RunStep, name_reports
from sqlguard.runner.targets import Targets
from sqlguard.runner.upgrade import convert
from sqlguard.runner.urls import parse_url, passwords_in


class Run:
    def __init__(self, targets: Targets, options: Options, console: Console) -> None:
        self._targets, self._options, self._console = targets, options, console
        self._is_interrupted = False
        console.hide(password for text in (options.url, targets.url) for password in passwords_in(text))
        targets.refuse_faults()
        if not (url := options.url or targets.url):
            raise UsageError("name the database with --db URL, SQLGUARD_DB, or `db` in a sqmake.yml")
        self._database = Database(parse_url(url, Path.cwd() if options.url else targets.folder), options.state_schema)
        self._steps = [RunStep(node, targets.sources, self._database.dialect, targets.folder) for node in targets.nodes]
        self._database.note_schemas(self._steps)
        for path, reason in () if targets.names else targets.left_out.items():
            console.say(f"notice: {targets.sources.shown(path)} is left out, since it {reason}")
        # The steps that earlier releases ran as changes, and what the state should learn even if no step runs.
        self._changes: list[RunStep] = []
        self._news: list[Record] = []

    def run(self) -> Result:
        database, options, console = self._database, self._options, self._console
        waiting = "Waiting for another run on this database to finish"
        with self._stopping(), nullcontext() if options.is_dry else database.locked(lambda: console.say(waiting)):
            with closing(database.open()) as session:
                plan = self._plan(session)
                if options.is_cleaning:
                    result = clean(plan, session, options.is_dry, console)
                else:
                    result = self._check(plan, session)
            for thing in result.dropped:
                console.tell(f"{'would drop' if options.is_dry else 'dropped'} {thing}")
            if result.refused:
                result.refused = list(map(console.safe, result.refused))
                console.say("\n".join([*result.refused, "Nothing was run."]))
            elif not options.is_cleaning:
                if not options.is_dry and (plan.reasons or plan.found_done or self._news):
                    self._execute(plan, dict(zip(plan.chosen, result.steps, strict=False)))
                console.say(result.summary("task" if self._targets.pipeline else "script"))
            elif not result.dropped:
                console.say("Nothing to drop")
        return result

    def _plan(self, session: Session) -> Plan:
        database, targets, steps = self._database, self._targets, self._steps
        state = State(session, database.state_schema, convert)
        database.look_around(session, steps)
        if not self._options.is_dry:
            restore(session, state, self._console, was_killed=True)
        elif state.every(Backup):
            self._console.say("notice: a run is under way or was killed, so some tables are not yet put back")
        Placer(steps, session, database.dialect).fill_in_effects()
        history, graph = History(steps, targets, state), Graph(targets, steps)
        while more := [step for step in old_changes(graph.steps, history) if not targets.is_named(step.node)]:
            self._changes += more
            graph = Graph(targets, [step for step in steps if step not in self._changes])
        name_reports(graph.steps, targets.root)
        self._news = [*adopt(graph, self._changes, history, state, session), *history.moves()]
        return Plan(graph, history, state, session, self._options)

    def _check(self, plan: Plan, session: Session) -> Result:
        result, console = Result(), self._console
        for step in plan.chosen:
            reason = plan.reasons.get(step, "")
            result.steps.append(Outcome(step.name, "planned" if reason else "fresh", reason))
            if reason and self._options.is_dry:
                console.tell(f"would run {step.name}: {reason}")
        for step in () if self._targets.names else self._changes:
            result.steps.append(Outcome(step.name, "fresh", kind="change"))
            console.say(f"notice: {step.name} is left alone, since an earlier sqlguard ran it as a change")
        for step in plan.found_done:
            console.say(f"notice: task {step.name} is taken as done, since its outputs are all there")
        result.refused = refusals(plan, Guard(plan, session, list(plan.reasons)))
        return result

    def _execute(self, plan: Plan, outcomes: dict[RunStep, Outcome]) -> None:
        database, console, graph = self._database, self._console, plan.graph
        database.is_running = True
        with closing(database.open()) as session:
            plan.state.create(session, database.dialect)
            session.execute(session.BEGIN)
            plan.state.save(session, [*self._news, *(plan.history.execution(step, 0) for step in plan.found_done)])
        console.numbers = {step.name: f"[{at}/{len(plan.reasons)}]" for at, step in enumerate(plan.reasons, 1)}
        # For each step that will not be brought up to date, the one that failed.
        causes: dict[RunStep, RunStep] = {}
        for steps in plan.batches():
            cause = next((causes[step] for step in steps if step in causes), None)
            if not cause and database.is_running and not self._is_interrupted:
                cause = self._execute_batch(Batch(steps, plan, database, console), outcomes)
            for step in (step for step in steps if outcomes[step].status == "planned"):
                outcomes[step].status, outcomes[step].error = "stopped", "the run was interrupted"
                if cause:
                    tie = "depends on" if step in causes else "stands or falls with"
                    outcomes[step].error = f"it {tie} {cause.name}"
                    console.say(f"{console.numbers[step.name]} not run: {step.name}, since {outcomes[step].error}")
            if cause and not causes.keys() >= set(steps):
                causes = dict.fromkeys(post_order(steps, graph.downstream.__getitem__), cause) | causes

    def _execute_batch(self, batch: Batch, outcomes: dict[RunStep, Outcome]) -> RunStep | None:
        """Returns the step that failed."""
        console = self._console
        try:
            with console.progress():
                batch.run()
        except (Failure, KeyboardInterrupt) as error:
            told = f"{console.where}: error: interrupted"
            if isinstance(error, Failure) and not self._is_interrupted:
                told = f"{error.where or batch.step.where}: error: {error.message}"
            outcome = outcomes[batch.step]
            outcome.status, outcome.seconds = "failed", round(time.monotonic() - console.started, 3)
            outcome.error = console.safe(told)
            console.say(f"{console.numbers[outcome.name]} failed: {outcome.name}\n{outcome.error}")
            return batch.step
        for step, seconds in batch.seconds.items():
            outcome = outcomes[step]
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
