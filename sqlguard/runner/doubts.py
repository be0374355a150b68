"""Find the steps whose order would change what becomes of a table, and that nothing puts in order."""

from collections import defaultdict
from collections.abc import Iterator

from sqlguard.pipeline.numbering import numbered_before
from sqlguard.runner.effects import DESTRUCTIVE, ROW_WRITES, Action, Effect
from sqlguard.runner.graph import Graph
from sqlguard.runner.session import Name
from sqlguard.runner.steps import RunStep

_SELF_COMMUTING = ({Action.READ}, {Action.INSERT}, {Action.DELETE}, {Action.DROP})


def doubts(graph: Graph) -> Iterator[tuple[RunStep, RunStep, Name]]:
    # Sets of steps are bits by position, so that a long series stays quick.
    ancestors: dict[RunStep, int] = {}
    earlier: dict[Name, dict[frozenset[Action], int]] = defaultdict(dict)
    for at, step in enumerate(graph.steps):
        known, unsettled = 1 << at, []
        for other in graph.prerequisites(step):
            known |= ancestors.get(other, 0)
        for table in step.effects.shared:
            actions = _actions(step, table)
            rivals = sum(steps for theirs, steps in earlier[table].items() if not _commute(theirs, actions))
            while rivals := rivals & ~known:
                other = graph.steps[rivals.bit_length() - 1]
                rivals ^= 1 << graph.position[other]
                if _is_given(graph, other, step, table):
                    known |= ancestors[other]
                elif not (_stays_clear(other, step, table) and _stays_clear(step, other, table)):
                    unsettled.append((other, table))
            earlier[table][actions] = earlier[table].get(actions, 0) | 1 << at
        ancestors[step] = known
        yield from ((other, step, table) for other, table in unsettled if not known >> graph.position[other] & 1)


def _on(step: RunStep, table: Name) -> list[Effect[Name]]:
    return [effect for effect in step.effects.every if effect.table == table]


def _actions(step: RunStep, table: Name) -> frozenset[Action]:
    """Of all that hangs on a table, only a trigger minds whether it comes before the rows."""
    actions = step.effects.uses[table] - {Action.REFER, Action.ATTACH, Action.KEEP}
    if any(each.statement and each.statement.kind == "trigger" for each in _on(step, table)):
        actions.add(Action.ATTACH)
    return frozenset(actions)


def _commute(one: frozenset[Action], two: frozenset[Action]) -> bool:
    if Action.ATTACH in one | two and (one | two).isdisjoint((*ROW_WRITES, Action.CREATE)):
        return True
    return not one or not two or (one == two and one in _SELF_COMMUTING)


def _is_given(graph: Graph, first: RunStep, second: RunStep, table: Name) -> bool:
    """Whether numbers give this order, or the table's creation does: it is made and filled before it is read."""
    one, two = _actions(first, table), _actions(second, table)
    if not first.node.task and numbered_before(first.node.path, second.node.path):
        return True
    if graph.creator.get(table) is first and Action.CREATE not in two:
        return True
    if one == {Action.DROP} or table in second.effects.removes:
        return Action.CREATE in two or Action.DROP in two or Action.RENAME in two
    is_kept = any(Action.KEEP in each for each in graph.users[table].values())
    # What a purge takes away, a step that stores rows may have been meant to copy first.
    is_purge = Action.DELETE in one and Action.INSERT not in one and bool(second.effects.written)
    if first.is_migration and not second.is_migration:
        return not is_purge or is_kept or table in graph.creator
    if two != {Action.READ}:
        return one == {Action.ALTER}
    is_filled = not one & DESTRUCTIVE or (is_kept and Action.INSERT in one)
    return is_filled or (table in graph.builders and not is_purge) or _overwritten(first, table) == set()


def _overwritten(step: RunStep, table: Name) -> set[str] | None:
    """The columns that a step's UPDATEs set, unless it adds them itself. None if it changes rows in another way."""
    effects = _on(step, table)
    added = {column for each in effects if each.action == Action.ALTER for column in each.columns}
    updates = [each.columns for each in effects if each.action == Action.UPDATE]
    is_plain = all(updates) and _actions(step, table) <= {Action.READ, Action.ALTER, Action.UPDATE}
    return {column for columns in updates for column in columns} - added if is_plain else None


def _stays_clear(step: RunStep, other: RunStep, table: Name) -> bool:
    """Whether a step only alters or updates a table, in columns that the other does not name."""
    columns = {column for each in _on(step, table) for column in each.columns}
    is_writer = _actions(step, table) != {Action.READ}
    return is_writer and _overwritten(step, table) is not None and columns.isdisjoint(other.effects.words)
