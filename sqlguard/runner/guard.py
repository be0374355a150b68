"""What steps would destroy, and may not. It is checked before the run, and again when their turn comes."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from sqlguard.runner.effects import Action, Effect
from sqlguard.runner.failures import Failure
from sqlguard.runner.plan import Plan
from sqlguard.runner.session import Found, Name, Part, Session
from sqlguard.runner.state import Made
from sqlguard.runner.steps import Step


def refusal(name: object, risk: str) -> str:
    return f"{risk}, so it is kept; `--replace {name}` lets it be replaced"


class Guard:
    """`allowed` are the patterns of `--replace`. `going` are the tables that are checked on their own account."""

    def __init__(self, plan: Plan, allowed: Sequence[str], going: set[Name]) -> None:
        self._plan, self._state, self._graph, self.allowed, self._going = plan, plan.state, plan.graph, allowed, going
        history, changes = plan.history, plan.roles.changes
        # The steps whose work on a table is done again, or is no longer wanted.
        self._replayed = {history.ids[step] for step in plan.graph.steps if step not in changes or step in plan.reasons}
        self._replayed |= {ran.id for ran in history.others if ran.id in history.removed and not ran.is_change}
        self._purges = {table: ran for ran in history.others for table in ran.purged}

    def losses(self, session: Session, steps: list[Step], is_preview: bool = False) -> Iterator[tuple[Step, Failure]]:
        # For each name that the steps so far gave a table or took from one, the name that this table has now, if any.
        origins: dict[Name, Name | None] = {}
        for step in steps:
            effects = self._graph.effects[step]
            if is_preview:
                session.preview([each.sql for each in step.setup if "FOREIGN_KEYS" in each.words])
            swept = [name for schema in effects.dropped_schemas for name in session.tables_in(schema)]
            doomed = {name: Effect(Action.DROP, name) for name in swept} | effects.destroys
            gone = {*doomed, *(name for name, now in origins.items() if now is None)}
            amended = {each.table: each for each in effects.every if self._needs_own_table(step, each)}
            for name, effect in (amended | doomed).items():
                where = effect.statement.where() if effect.statement else step.where
                if found := (origin := origins.get(name, name)) and session.find(origin):
                    for loss in self._table_losses(session, step, effect, found, name, gone):
                        yield step, Failure(loss, where)
            for path in step.outputs:
                risk = self._plan.written.risk(path) or ((step.folder / path).exists() and self._purge_risk(step, path))
                if risk and not any(fnmatchcase(path, each) for each in self.allowed):
                    yield step, Failure(refusal(path, risk), step.where)
            origins |= {name: origin and origins.get(origin, origin) for name, origin in effects.origins.items()}

    def _needs_own_table(self, step: Step, effect: Effect) -> bool:
        if effect.table in self._graph.effects[step].creates:
            return False
        is_build = step not in self._plan.roles.changes
        return effect.action == Action.RENAME or (is_build and effect.action in (Action.UPDATE, Action.DELETE))

    def _table_losses(
        self, session: Session, step: Step, effect: Effect, found: Found, name: Name, gone: set[Name]
    ) -> Iterator[str]:
        """`name` is the table's by the time that the step runs."""
        if name == self._state.name:
            yield f"this would drop {name}, which records the runs; move that with --state-schema"
        elif effect.action in (Action.CREATE, Action.DROP) and not self.can_stay(step, name):
            is_rebuild = self._is_rebuild(step, effect)
            yield from (refusal(*each) for each in self.risks(session, found, is_rebuild, gone, name))
        elif name.matches(self.allowed) or (effect.action == Action.RENAME and self._state.made(found.name)):
            return
        elif effect.action in (Action.CREATE, Action.RENAME) and (risk := self._own_risk(session, found)):
            yield refusal(name, risk)
        elif (
            effect.action != Action.CREATE and self._state.made(found.name) and (risk := self._own_risk(session, found))
        ):
            yield f"{risk}, and this build could lose them; `--replace {name}` lets it run"

    def can_stay(self, step: Step, view: Name) -> bool:
        """Whether CREATE OR REPLACE VIEW can act in place, and so keep its grants and dependants."""
        effects = self._graph.effects[step]
        effect = effects.destroys.get(view)
        if not (effect and effect.is_view and _replaces_as_written(effect)):
            return False
        under = (each.table for each in effects.of[effect.statement] if each.table != view)
        return self._plan.rebuilt.isdisjoint(under)

    def _is_rebuild(self, step: Step, effect: Effect) -> bool:
        """Whether the table would go as part of a rerun, and not because a script says so for the first time."""
        if step in self._plan.roles.changes:
            return step in self._plan.history.last or not (effect.action == Action.DROP or _replaces_as_written(effect))
        return self._graph.position[step] <= self._graph.position[self._graph.creator.get(effect.table, step)]

    def risks(
        self, session: Session, found: Found, is_rebuild: bool, gone: set[Name], name: Name
    ) -> Iterator[tuple[Name, str]]:
        """What would be lost with a table. Each risk comes with the name for `--replace`."""
        dependants = [each for each in session.dependants(found) if each not in gone and each not in self._going]
        others = list(filter(None, map(session.find, dependants)))
        is_allowed = name.matches(self.allowed)
        if not is_allowed and (
            risk := self._own_risk(session, found) or self._risk(session, found, others, is_rebuild)
        ):
            yield name, risk
            return
        for other in filter(session.drops_along, others):
            if not (other.is_view and is_allowed):
                yield from self.risks(session, other, False, {*gone, found.name, *dependants}, other.name)

    def _own_risk(self, session: Session, found: Found) -> str:
        made = self._state.made(found.name)
        if not made or made.stamp != found.stamp:
            return f"no run created {found}" + (" as it is now" if made and made.stamp else "")
        if made.contents and made.contents == session.contents(found):
            return ""
        return f"{found} {'was edited by others' if found.is_view else 'has rows that no run wrote, or lacks some'}"

    def _risk(self, session: Session, found: Found, dependants: list[Found], is_rebuild: bool) -> str:
        """Of losing more than the rows of a table that is as runs left it."""
        made = self._state.made(found.name) or Made(found.name)
        if added := sorted({f"{part.kind} {part.name}" for part in session.parts(found) - made.parts}):
            return f"{found} has what no run gave it: {', '.join(added)}"
        for other in dependants:
            is_own, lives_on = self._state.owns(other), other.is_view and not session.drops_along(other)
            if lives_on and (is_own or Part("view", str(other.name)) in made.parts):
                continue
            if is_rebuild or not is_own:
                return f"{other}, which {'would not be made again' if is_own else 'no run created'}, depends on {found}"
        if not is_rebuild:
            return ""
        for ran in filter(None, (self._state.ran(each) for each in made.steps if each not in self._replayed)):
            return f"{found} holds the work of {ran.step}, which would not run again"
        if made.lost_source:
            return f"{found} may be the only copy of its rows, since {made.lost_source}"
        builders = () if found.is_view else self._plan.roles.builders.get(found.name, ())
        return next(filter(None, (self._purge_risk(step, found) for step in builders)), "")

    def _purge_risk(self, step: Step, output: object) -> str:
        """A change in this pipeline marks the copies of what it removes. One in another cannot know of them."""
        last = self._plan.history.last.get(step)
        for table, actions in self._graph.effects[step].uses.items():
            if last and Action.READ in actions and (purge := self._purges.get(table)) and purge.serial > last.serial:
                return (
                    f"{output} may be the only copy of its rows, since {purge.step} changed {table} after it was read"
                )
        return ""


def _replaces_as_written(effect: Effect) -> bool:
    return bool(effect.statement and effect.statement.words[:3] == ["CREATE", "OR", "REPLACE"])
