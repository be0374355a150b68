"""What steps would destroy, and may not. It is checked before the run, and again when their turn comes."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import product
from typing import NamedTuple

from sqlguard.pipeline.walks import post_order
from sqlguard.runner.effects import Action, Effect
from sqlguard.runner.failures import Failure
from sqlguard.runner.plan import Plan
from sqlguard.runner.session import Found, Name, Part, Session
from sqlguard.runner.state import Artifact, Execution
from sqlguard.runner.steps import RunStep


class Own(NamedTuple):
    """A table that runs created, or a name that is free. What others have put in it never becomes the runs' own."""

    has_others_rows: bool = False
    others_parts: frozenset[Part] = frozenset()


def refusal(name: object, risk: str) -> str:
    return risk and f"{risk}, so it is kept; `--replace {name}` lets it be replaced"


class Guard:
    """`allowed` are the patterns of `--replace`. Each method about a risk returns it in words, or nothing."""

    def __init__(self, plan: Plan, allowed: Sequence[str]) -> None:
        self._plan, self._state, self._graph, self.allowed = plan, plan.state, plan.graph, allowed
        history, changes = plan.history, plan.graph.changes
        # The steps whose work on a table is done again, or is no longer wanted.
        self._replayed = {history.ids[step] for step in history.ids if step not in changes or step in plan.reasons}
        self._replayed |= {ran.id for ran in history.others if ran.id in history.removed and not ran.is_change}
        self._purges = [ran for ran in plan.state.every(Execution) if ran.purged]
        self.start_check()

    def start_check(self) -> None:
        # The tables whose loss it has weighed, and those that it has scanned.
        self.checked: set[Name] = set()
        self._scanned: dict[Name, Own] = {}

    def ownership(self, session: Session, found: Found) -> Own | None:
        """As of the check's start. None for a table that no run created."""
        if found.name not in self._scanned and self._state.owns(found):
            made = self._state.artifact(found.name)
            is_same = made.contents and made.contents == session.contents(found)
            self._scanned[found.name] = Own(not is_same, frozenset(session.parts(found) - made.parts))
        return self._scanned.get(found.name)

    def losses(self, session: Session, steps: list[RunStep]) -> Iterator[tuple[RunStep, Failure]]:
        # For each name that the steps so far gave a table or took from one, the name that this table has now, if any.
        origins: dict[Name, Name | None] = {}
        for step in steps:
            effects, is_build = step.effects, step not in self._graph.changes
            swept = (name for schema in effects.dropped_schemas for name in session.tables_in(schema))
            doomed = {name: Effect(Action.DROP, name) for name in swept} | effects.destroys
            gone = {*self._plan.rebuilt, *doomed, *(name for name, now in origins.items() if now is None)}
            risky = (Action.RENAME, Action.UPDATE, Action.DELETE) if is_build else (Action.RENAME,)
            amended = {each.table: each for each in effects.every if each.action in risky}
            for name, effect in ({t: amended[t] for t in amended if t not in effects.creates} | doomed).items():
                origin = origins.get(name, name)
                if origin and (loss := self._loss(session, step, effect._replace(table=name), origin, gone)):
                    yield step, Failure(loss, effect.statement.where() if effect.statement else step.where)
            yield from ((step, Failure(risk, step.where)) for risk in map(self.file_risk, step.outputs) if risk)
            origins |= {name: origin and origins.get(origin, origin) for name, origin in effects.origins.items()}

    def _loss(self, session: Session, step: RunStep, effect: Effect[Name], origin: Name, gone: set[Name]) -> str:
        """`origin` is the name that the effect's table has now."""
        name, found, made = effect.table, session.find(origin), self._state.artifact(origin)
        if name == self._state.name:
            return f"this would drop {name}, which records the runs; move that with --state-schema"
        if found and effect.action in (Action.CREATE, Action.DROP) and not self.can_stay(step, effect):
            return self.risk(session, found, name, self._is_rebuild(step, effect), gone)
        if name.matches(self.allowed):
            return ""
        if not found:
            # What was made from a staging table would be made again with it.
            is_staged = made.is_dropped and name in self._plan.rebuilt
            return refusal(name, self._purge_risk(made, name)) if is_staged else ""
        if effect.action == Action.CREATE or (effect.action == Action.RENAME and not made.steps):
            return refusal(name, self._own_risk(session, found))
        risk = self._own_risk(session, found) if made.steps and effect.action != Action.RENAME else ""
        return risk and f"{risk}, and this build could lose them; `--replace {name}` lets it run"

    def can_stay(self, step: RunStep, effect: Effect[Name]) -> bool:
        """Whether CREATE OR REPLACE VIEW can act in place, and so keep its grants and dependants."""
        if not (effect.statement and effect.statement.kind == "view" and effect.statement.replaces):
            return False
        return self._plan.rebuilt.isdisjoint(
            {each.table for each in step.effects.of[effect.statement]} - {effect.table}
        )

    def _is_rebuild(self, step: RunStep, effect: Effect[Name]) -> bool:
        """Whether the table would go as part of a rerun, and not because a script says so for the first time."""
        if step in self._graph.changes:
            is_said = effect.action == Action.DROP or (effect.statement and effect.statement.replaces)
            return step in self._plan.history.last or not is_said
        return self._graph.position[step] <= self._graph.position[self._graph.creator.get(effect.table, step)]

    def risk(self, session: Session, found: Found, name: Name, is_rebuild: bool, gone: set[Name]) -> str:
        """Of dropping a table, with all that goes along. Those that are `gone` are checked on their own account."""
        dependants: dict[Found, list[Found]] = {}

        def going_along(table: Found) -> Iterator[Found]:
            dependants[table] = [each for each in session.dependants(table) if each.name not in gone]
            return filter(session.drops_along, dependants[table])

        for table in reversed(list(post_order([found], going_along))):
            self.checked.add(table.name)
            shown = name if table is found else table.name
            if not (shown.matches(self.allowed) or (table.is_view and name.matches(self.allowed))):
                risks = self._risks(session, table, dependants[table], is_rebuild and table is found)
                if risk := next(filter(None, risks), ""):
                    return refusal(shown, risk)
        return ""

    def _own_risk(self, session: Session, found: Found) -> str:
        if not (own := self.ownership(session, found)):
            return f"no run created {found}" + (" as it is now" if self._state.artifact(found.name).stamp else "")
        what = "was edited by others" if found.is_view else "has rows that no run wrote, or lacks some"
        return f"{found} {what}" if own.has_others_rows else ""

    def _risks(self, session: Session, found: Found, dependants: list[Found], is_rebuild: bool) -> Iterator[str]:
        yield self._own_risk(session, found)
        made, own = self._state.artifact(found.name), self.ownership(session, found) or Own()
        if added := sorted({f"{part.kind} {part.name}" for part in own.others_parts}):
            yield f"{found} has what no run gave it: {', '.join(added)}"
        for other in dependants:
            if not self._state.owns(other):
                yield f"{other}, which no run created, depends on {found}"
            elif is_rebuild and (not other.is_view or session.drops_along(other)):
                yield f"{other}, which would not be made again, depends on {found}"
        if is_rebuild:
            for ran in (ran for ran in self._state.executions(made) if ran.id not in self._replayed):
                yield f"{found} holds the work of {ran.step}, which would not run again"
            yield self._purge_risk(made, found)

    def file_risk(self, path: str) -> str:
        files = self._plan.files
        if any(fnmatchcase(path, each) for each in self.allowed) or not (self._graph.targets.folder / path).exists():
            return ""
        if files.is_others(path):
            return refusal(path, f"no run wrote {path} as it is now")
        return refusal(path, self._purge_risk(files.artifact(path), path))

    def _purge_risk(self, made: Artifact, shown: object) -> str:
        """A change that comes before the copy in this pipeline is meant to reach it."""
        position, steps = self._graph.position, self._plan.steps_by_id
        for ran, purge in product(self._state.executions(made), self._purges):
            is_before = {ran.id, purge.id} <= steps.keys() and position[steps[purge.id]] < position[steps[ran.id]]
            if purge.serial >= ran.serial and not is_before and (tables := {*ran.read} & {*purge.purged} - {made.name}):
                since = f"{purge.step} changed {min(tables)} after it was read"
                return f"{shown} may be the only copy of its rows, since {since}"
        return ""
