"""What some steps would replace or amend, and whether they may. It is checked before the run, and at their turn."""

from collections.abc import Iterable, Iterator
from functools import cache, cached_property

from msgspec.structs import replace

from sqlguard.pipeline.walks import post_order
from sqlguard.runner.effects import READS, Action
from sqlguard.runner.history import file_digest
from sqlguard.runner.plan import Plan
from sqlguard.runner.session import Failure, Found, Name, Part, Session
from sqlguard.runner.state import Artifact
from sqlguard.runner.steps import RunStep
from sqlguard.runner.upgrade import purged_since


class Guard:
    """Its methods about risks yield them in words."""

    def __init__(self, plan: Plan, session: Session, steps: list[RunStep]) -> None:
        self._plan, self._state, self._session, self._steps = plan, plan.state, session, steps
        self._find, self._dependants, self._others = cache(session.find), cache(session.dependants), cache(self._scan)
        self._written = dict.fromkeys(table for step in steps for table in step.written)
        # The tables that are made from nothing. Those with no builders are scratch.
        made = (table for table in self._written if table in plan.graph.built)
        self.rebuilt = {table for table in made if plan.graph.builders.get(table, steps)[0] in steps}
        # A write can reach the tables and views that depend on its own.
        reached = post_order(filter(None, map(self._find, self._written)), self._dependants)
        self._reached = {found.name: found for found in reached}
        own = (name for name, found in self._reached.items() if found.is_view or plan.state.owns(found))
        self.writable = {*self._written, *own}

    def _scan(self, found: Found) -> tuple[bool, set[Part]]:
        """Return whether others changed the rows or definition of what a run made, and what they hung on it."""
        made = self._state.artifact(found.name)
        is_same = made.contents and made.contents == self._session.contents(found)
        return not is_same, self._session.parts(found) - made.parts

    def start(self) -> None:
        """Note what others have done to the runs' tables so far, and keep them out from here on."""
        for found in filter(self._state.owns, self._reached.values()):
            if found.name in self._written or not found.is_view:
                self._session.keep_writers_out(found)
                self._others(found)

    @cached_property
    def doomed(self) -> dict[Name, Found]:
        """What must go before the steps run, each before what it depends on."""
        return {name: found for name, found in self._reached.items() if name in self.rebuilt and not self._stays(found)}

    def _stays(self, found: Found) -> bool:
        """Whether CREATE OR REPLACE can act in place, and so keep the grants and views that others gave it."""
        statement = self._plan.graph.built[found.name].statement
        if not (statement and statement.replaces and found.kind == statement.kind != "table"):
            return False
        bases = (each for each in self._reached.values() if each.name in self.rebuilt)
        goes_with_base = self._session.DROPS_VIEWS and any(found in self._dependants(each) for each in bases)
        return any(self.dropping_risks(found, self.rebuilt)) and not goes_with_base

    def losses(self) -> Iterator[tuple[RunStep, Failure]]:
        """Yield the first risk to each table, column and file."""
        seen = set[Name]()
        for step in self._steps:
            for action, table, statement, columns in step.effects:
                is_added = action == Action.ATTACH or (columns and columns <= step.added_to(table))
                is_at_stake = table in self.rebuilt or (table in self._plan.graph.built and not is_added)
                if is_at_stake and action not in READS and table not in seen:
                    seen.add(table)
                    if risk := next(self._table_risks(table), ""):
                        yield step, Failure(risk, step.place_of(statement))
            risks = [risk for path in step.outputs for risk in self.file_risks(path)]
            for table, column in self.columns_there(self._session, step):
                if not self._plan.options.may_replace(f"{table}.{column}"):
                    risks += self._unless_told(
                        f"{table.name}.{column}", [f"others may have written to {table}.{column}"]
                    )
            yield from ((step, Failure(risk, step.where)) for risk in risks)

    def _unless_told(self, name: Name | str, risks: Iterable[str]) -> Iterator[str]:
        if not self._plan.options.may_replace(name):
            yield from (f"{risk}, so it is kept; `--replace {name}` lets it be replaced" for risk in risks)

    def _table_risks(self, name: Name) -> Iterator[str]:
        found = self._find(name)
        if name in self.doomed:
            yield from self.dropping_risks(self.doomed[name], self.rebuilt)
        elif name in self.rebuilt:
            yield from self._unless_told(name, self._row_risks(name))
        elif found:
            # A write to a table that stays can reach its child tables, and set off its triggers.
            for table in (each.name for each in post_order([found], self._dependants) if not each.is_view):
                yield from self._unless_told(table, self._row_risks(table))
            triggers = sorted(part.name for part in self._others(found)[1] if part.kind == "trigger")
            yield from self._unless_told(name, (f"{found} has a trigger that no run gave it: {t}" for t in triggers))

    def _row_risks(self, name: Name) -> Iterator[str]:
        made, found = self._state.artifact(name), self._find(name)
        if found and not self._state.owns(found):
            yield f"no run created {found}" + " as it is now" * bool(made.stamp)
        elif found and self._others(found)[0]:
            what = "has rows that no run wrote, or lacks some" if found.kind == "table" else "was changed by others"
            yield f"{found} {what}"
        elif found or made.is_dropped:
            yield from purged_since(name, self._state, found or name)

    def dropping_risks(self, found: Found, going: set[Name]) -> Iterator[str]:
        """Those that are `going` too are checked on their own account."""
        yield from self._unless_told(found.name, self._row_risks(found.name))
        for other in post_order([found], lambda at: self._dependants(at) if at is found or not at.holds_data else ()):
            is_own = self._state.owns(other)
            if not (other.name in going or (is_own and other.is_view and not self._session.DROPS_VIEWS)):
                risk = f"{other}, which {'would not be made again' if is_own else 'no run created'}, depends on {found}"
                yield from [f"{risk}, so it is kept"] if other.holds_data else self._unless_told(found.name, [risk])
        yield from self._unless_told(found.name, self._others_work(found))

    def _others_work(self, found: Found) -> Iterator[str]:
        if added := sorted({f"{part.kind} {part.name}" for part in self._others(found)[1]}):
            yield f"{found} has what no run gave it: {', '.join(added)}"
        for ran in self._state.makers(found.name):
            if ran.id not in self._plan.step_of and ran.id not in self._plan.history.removed:
                yield f"{found} holds the work of {ran.step}, which would not run again"

    def file_risks(self, path: str) -> Iterator[str]:
        history, file = self._plan.history, self._plan.graph.targets.folder / path
        if file_digest(file) not in ("", history.file(path).contents, history.written_here.get(path)):
            yield from self._unless_told(path, [f"no run wrote {path} as it is now"])
        elif file.exists():
            yield from self._unless_told(path, purged_since(history.file(path).name, self._state, path))

    def columns_there(self, session: Session, step: RunStep) -> list[tuple[Name, str]]:
        """Return the output columns that a task adds to tables that it does not rebuild, and that are there."""
        added = {
            table: step.own_columns(table) for table in step.written if step.declared and table not in self.rebuilt
        }
        return [(table, name) for table in added for name in session.columns(table) if name.lower() in added[table]]

    def artifacts(self, session: Session, is_undone: bool = False) -> Iterator[Artifact]:
        """Yield the tables as the steps leave them. What others put in one never becomes the runs' own."""
        for table in self._written | {name: None for name, found in self._reached.items() if not found.is_view}:
            old, made = self._reached.get(table), self._state.artifact(table)
            is_new = table in self.rebuilt and (not old or table in self.doomed)
            ids = [step.id for step in self._steps if step.uses.get(table, READS) - READS]
            steps = tuple(dict.fromkeys((*(() if table in self.rebuilt else made.steps), *ids)))
            if is_new and is_undone:
                continue
            if not (is_new or (old and self._state.owns(old))):
                yield from [replace(made, steps=steps)] if made.steps and not is_undone else []
            elif found := session.find(table):
                has_others_rows, others_parts = self._others(old) if old and not is_new else (False, set())
                contents = "" if has_others_rows else session.contents(found)
                parts, count = frozenset(session.parts(found) - others_parts), None if is_new else made.old_count
                if not is_undone or (found.stamp, contents, parts) != (made.stamp, made.contents, made.parts):
                    yield Artifact(table, found.stamp, contents, parts, steps, count)
            else:
                yield Artifact(table, steps=steps)
