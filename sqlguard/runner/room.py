"""Clear the way for a batch: drop what its steps create, with the dependants that are rebuilt."""

from collections.abc import Iterable

from sqlguard.pipeline.walks import post_order
from sqlguard.runner.console import Console
from sqlguard.runner.effects import Action
from sqlguard.runner.failures import Failure
from sqlguard.runner.guard import Guard, refusal
from sqlguard.runner.ledger import Ledger
from sqlguard.runner.plan import Plan
from sqlguard.runner.session import Name, Session
from sqlguard.runner.steps import Step
from sqlguard.runner.undoing import keep_copy, set_aside


class Room:
    """With `sets_aside`, a table is moved and not dropped, since no rollback would bring it back."""

    def __init__(self, plan: Plan, guard: Guard, ledger: Ledger, sets_aside: bool) -> None:
        self._plan, self._guard, self._ledger, self._sets_aside = plan, guard, ledger, sets_aside
        self.removed: set[Name] = set()
        # The views that their scripts replace as they stand.
        self.in_place: set[Name] = set()
        self._rebuilt: set[Name] = set()
        self._permitted: set[Name] = set()

    def make(self, session: Session, steps: list[Step], console: Console) -> None:
        graph, replaced = self._plan.graph, []
        self._rebuilt = {t for t in self._plan.rebuilt if graph.position[graph.creator[t]] >= graph.position[steps[0]]}
        for step in steps:
            effects, is_change = graph.effects[step], step in self._plan.roles.changes
            self._permitted.update(effects.destroys, *map(session.tables_in, effects.dropped_schemas))
            for table, effect in effects.destroys.items():
                found = session.find(table)
                if found and not table.matches(self._guard.allowed):
                    keep_copy(session, found, self._plan.state.made(table), console)
                can_stay = self._guard.can_stay(step, table)
                if found and can_stay and (is_change or any(self._guard.risks(session, found, True, set(), table))):
                    self.in_place.add(table)
                # A later creator's turn comes once the steps before it have used the table.
                elif (
                    step in (steps[0], graph.creator.get(table))
                    and table in effects.creates
                    and (effect.action == Action.CREATE or not is_change)
                ):
                    replaced.append(table)
        self._permitted = set(post_order(self._permitted, lambda table: _dependants(session, table, only_doomed=True)))
        self.remove(session, replaced)

    def remove(self, session: Session, tables: Iterable[Name]) -> None:
        rebuilt = self._rebuilt - self._ledger.fresh - self.in_place
        for table in list(post_order(tables, lambda each: filter(rebuilt.__contains__, _dependants(session, each)))):
            found = session.find(table)
            if self._sets_aside and table not in self._ledger.fresh:
                set_aside(session, self._plan.state, table, self._ledger.is_intact(table))
            elif found:
                session.drop(found)
            if found:
                self.removed.add(table)
                self._permitted.add(table)
            self._ledger.renew(table)

    def check_drops(self, session: Session, outside: Session) -> None:
        for found in session.dropped_so_far(outside):
            name = found.name
            if not (name in self._permitted or self._ledger.is_intact(name) or name.matches(self._guard.allowed)):
                raise Failure(refusal(name, f"this would drop {found}, which is not as runs left it"))


def _dependants(session: Session, table: Name, only_doomed: bool = False) -> list[Name]:
    every = session.dependants(found) if (found := session.find(table)) else []
    return [name for name in every if not only_doomed or ((other := session.find(name)) and session.drops_along(other))]
