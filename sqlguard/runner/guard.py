"""What some steps would replace or amend, and whether they may. It is checked before the run, and at their turn."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cache
from itertools import starmap

from msgspec.structs import replace

from sqlguard.pipeline.walks import post_order
from sqlguard.runner.effects import READS, Action, Effect
from sqlguard.runner.failures import Failure
from sqlguard.runner.plan import Plan
from sqlguard.runner.session import Found, Name, Part, Session
from sqlguard.runner.state import Artifact
from sqlguard.runner.steps import RunStep
from sqlguard.runner.upgrade import purged_since


def _refusal(name: object, risk: str) -> str:
    return risk and f"{risk}, so it is kept; `--replace {name}` lets it be replaced"


def _only_adds_columns(step: RunStep, effect: Effect[Name]) -> bool:
    return bool(effect.columns) and effect.columns <= step.added_to(effect.table)


class Guard:
    """Each method about a risk returns it in words, or nothing."""

    def __init__(self, plan: Plan, session: Session, steps: list[RunStep]) -> None:
        self._plan, self._state, self._session, self._steps = plan, plan.state, session, steps
        self._find, self._dependants = cache(session.find), cache(session.dependants)
        self._others, self.doomed = cache(self._scan), cache(self._doomed)
        graph = plan.graph
        self.written = list(dict.fromkeys(table for step in steps for table in step.written))
        # The tables that are made from nothing. Those with no builders are scratch.
        made = (table for table in self.written if table in graph.built)
        self.rebuilt = {table for table in made if graph.builders.get(table, steps)[0] in steps}
        # The ids of the steps whose work is done again, or is no longer wanted.
        self._replayed = {*(plan.history.ids.get(step) for step in graph.steps), *plan.history.removed}
        # A write can reach the tables and views that depend on its own.
        self.reached = list(post_order(filter(None, map(self._find, self.written)), self._dependants))
        self.writable = {*self.written, *(each.name for each in self.reached if each.is_view or plan.state.owns(each))}

    def _scan(self, found: Found) -> tuple[bool, set[Part]]:
        """Return whether others changed the rows or definition of what a run made, and what they hung on it."""
        made = self._state.artifact(found.name)
        is_same = made.contents and made.contents == self._session.contents(found)
        return not is_same, self._session.parts(found) - made.parts

    def start(self) -> None:
        """Note what others have done to the runs' tables so far, and keep them out from here on."""
        for found in filter(self._state.owns, self.reached):
            if found.name in self.written or not found.is_view:
                self._session.keep_writers_out(found)
                self._others(found)

    def _doomed(self) -> list[Found]:
        """Return what must go before the steps run, each before what it depends on."""
        return [found for found in self.reached if found.name in self.rebuilt and not self._stays(found)]

    def _stays(self, found: Found) -> bool:
        """Whether CREATE OR REPLACE can act in place, and so keep the grants and views that others gave it."""
        statement = self._plan.graph.built[found.name].statement
        if not (statement and statement.replaces and found.kind == statement.kind != "table"):
            return False
        bases = (each for each in self.reached if each.name in self.rebuilt and found in self._dependants(each))
        return bool(self.risk(found, self.rebuilt)) and not (self._session.DROPS_VIEWS and any(bases))

    def losses(self) -> Iterator[tuple[RunStep, Failure]]:
        doomed, seen = set(self.doomed()), set[Name]()
        for step in self._steps:
            for effect in step.effects:
                table, found = effect.table, self._find(effect.table)
                if table in seen or table not in self._plan.graph.built or effect.action in READS:
                    continue
                if table in self.rebuilt:
                    risk = self.risk(found, self.rebuilt) if found and found in doomed else self._own_risk(found, table)
                elif found and effect.action != Action.ATTACH and not _only_adds_columns(step, effect):
                    risk = self._amendment_risk(found)
                else:
                    continue
                seen.add(table)
                if risk:
                    yield step, Failure(risk, step.place_of(effect.statement))
            risks = [
                *starmap(self._column_risk, self.columns_there(self._session, step)),
                *map(self.file_risk, step.outputs),
            ]
            yield from ((step, Failure(risk, step.where)) for risk in risks if risk)

    def _own_risk(self, found: Found | None, name: Name) -> str:
        if name.matches(self._plan.allowed):
            return ""
        if found and not self._state.owns(found):
            return _refusal(name, f"no run created {found}" + " as it is now" * bool(self._state.artifact(name).stamp))
        if found and self._others(found)[0]:
            what = "has rows that no run wrote, or lacks some" if found.kind == "table" else "was changed by others"
            return _refusal(name, f"{found} {what}")
        made = self._state.artifact(name)
        return _refusal(name, purged_since(made, self._state, found or name)) if found or made.is_dropped else ""

    def _amendment_risk(self, found: Found) -> str:
        """Of a new step's write to a table that is not rebuilt. That can reach its child tables."""
        tables = (each for each in post_order([found], self._dependants) if not each.is_view)
        if risk := next(filter(None, (self._own_risk(each, each.name) for each in tables)), ""):
            return risk
        triggers = sorted(part.name for part in self._others(found)[1] if part.kind == "trigger")
        return _refusal(found.name, f"{found} has a trigger that no run gave it: {triggers[0]}") if triggers else ""

    def risk(self, found: Found, going: set[Name]) -> str:
        """Of dropping it. Those that are `going` too are checked on their own account."""
        name, is_allowed = found.name, found.name.matches(self._plan.allowed)
        if risk := self._own_risk(found, name):
            return risk

        def going_along(each: Found) -> list[Found]:
            return self._dependants(each) if each is found or not each.holds_data else []

        for other in post_order([found], going_along):
            is_own = self._state.owns(other)
            is_unharmed = is_own and other.is_view and not self._session.DROPS_VIEWS
            if not (other.name in going or is_unharmed or (is_allowed and not other.holds_data)):
                risk = f"{other}, which {'would not be made again' if is_own else 'no run created'}, depends on {found}"
                return f"{risk}, so it is kept" if other.holds_data else _refusal(name, risk)
        if is_allowed:
            return ""
        if added := sorted({f"{part.kind} {part.name}" for part in self._others(found)[1]}):
            return _refusal(name, f"{found} has what no run gave it: {', '.join(added)}")
        for ran in self._state.executions(self._state.artifact(name)):
            if ran.id not in self._replayed:
                return _refusal(name, f"{found} holds the work of {ran.step}, which would not run again")
        return ""

    def columns_there(self, session: Session, step: RunStep) -> list[tuple[Name, str]]:
        """Return the output columns that a task adds to tables that it does not rebuild, and that are there."""
        declared = ((table, column.lower()) for names, column in step.declared for table in names)
        kept = ((table, column) for table, column in declared if table not in self.rebuilt)
        added = [(table, column) for table, column in kept if column in step.added_to(table)]
        return [(table, name) for table, column in added for name in session.columns(table) if name.lower() == column]

    def _column_risk(self, table: Name, column: str) -> str:
        if any(fnmatchcase(f"{name}.{column}", each) for name in (table, table.name) for each in self._plan.allowed):
            return ""
        return _refusal(f"{table.name}.{column}", f"others may have written to {table}.{column}")

    def file_risk(self, path: str) -> str:
        files = self._plan.files
        if (
            any(fnmatchcase(path, each) for each in self._plan.allowed)
            or not (self._plan.graph.targets.folder / path).exists()
        ):
            return ""
        if files.is_others(path):
            return _refusal(path, f"no run wrote {path} as it is now")
        return _refusal(path, purged_since(files.artifact(path), self._state, path))

    def artifacts(self, session: Session, is_undone: bool = False) -> Iterator[Artifact]:
        """Yield the tables as the steps leave them. What others put in one never becomes the runs' own."""
        doomed, before = set(self.doomed()), {found.name: found for found in self.reached}
        for table in dict.fromkeys((*self.written, *(each.name for each in self.reached if not each.is_view))):
            old, made = before.get(table), self._state.artifact(table)
            is_new = table in self.rebuilt and (not old or old in doomed)
            ids = [self._plan.history.ids[step] for step in self._steps if step.uses.get(table, READS) - READS]
            steps = tuple(dict.fromkeys((*(() if table in self.rebuilt else made.steps), *ids)))
            if is_new and is_undone:
                continue
            if not (is_new or (old and self._state.owns(old))):
                yield from [replace(made, steps=steps)] if made.steps and not is_undone else []
                continue
            has_others_rows, others_parts = self._others(old) if old and not is_new else (False, set())
            if not (found := session.find(table)):
                yield Artifact(table, steps=steps)
                continue
            contents = "" if has_others_rows else session.contents(found)
            parts, count = frozenset(session.parts(found) - others_parts), None if is_new else made.old_count
            if not is_undone or (found.stamp, contents, parts) != (made.stamp, made.contents, made.parts):
                yield Artifact(table, found.stamp, contents, parts, steps, count)
