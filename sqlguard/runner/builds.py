"""Hold all that the steps do to each table against what a build may do. A step that does more is refused."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from sqlguard.runner.effects import CREATING, READS, ROW_WRITES, Action, Effect
from sqlguard.runner.session import STATE_TABLE, Name
from sqlguard.runner.statements import Statement
from sqlguard.runner.steps import RunStep


class Event(NamedTuple):
    step: RunStep
    effect: Effect[Name]


def note_uses(steps: list[RunStep]) -> None:
    """Sum up each step's effects. A table that it creates and drops again ties it to no other step."""
    for step in steps:
        actions: dict[Name, list[Action]] = defaultdict(list)
        for effect in step.effects:
            actions[effect.table].append(effect.action)
        step.uses = {table: set(done) for table, done in actions.items() if not _is_scratch(done)}


def _is_scratch(actions: list[Action]) -> bool:
    first = next((action for action in actions if action != Action.DROP), None)
    return first in CREATING and actions[-1] == Action.DROP


def judge(steps: list[RunStep]) -> dict[Name, Effect[Name]]:
    """Return the effect that first creates each built table. The steps are in running order."""
    histories: dict[Name, list[Event]] = defaultdict(list)
    for step in steps:
        for effect in step.effects:
            histories[effect.table].append(Event(step, effect))
    built, clearing = {}, set[tuple[Statement | None, Name]]()
    for table, history in histories.items():
        writes = [effect for _, effect in history if effect.action not in READS]
        if writes and all(map(_only_declares, writes)):
            continue
        if created := next((effect for effect in writes if effect.action in CREATING), None):
            built[table] = created
        for (step, effect), problem in _problems(table, history, is_built=bool(created)):
            if problem:
                step.refuse(effect.statement, problem)
            elif _is_drop(effect):
                clearing.add((effect.statement, table))
    for step in steps:
        _skip_clearing(step, clearing)
    note_uses(steps)
    return built


def _is_drop(effect: Effect[Name]) -> bool:
    """Whether it is a DROP statement's, of the table or of what hangs on it."""
    return bool(effect.statement and effect.statement.verb == "DROP")


def _only_declares(effect: Effect[Name]) -> bool:
    """A table that is declared with IF NOT EXISTS, and that no step writes, is left to others to fill."""
    statement = effect.statement
    is_empty = bool(statement and statement.kind == "table" and not statement.has("AS", "SELECT"))
    return effect.action == Action.DECLARE and is_empty


def _problems(table: Name, history: list[Event], is_built: bool) -> Iterator[tuple[Event, str]]:
    """Yield what no build may do to a table, and with no words each DROP that only makes room for it."""
    # It may hold an earlier run's rows while it is only declared, and `is_read` once a step has seen those.
    is_there = is_cleared = is_declared = is_read = False
    lasting = next((step for step, _ in history if table in step.uses), None)
    for event in history:
        step, (action, _, _, columns) = event
        if table.name == STATE_TABLE and action not in READS:
            yield event, f"{action.value} {table}, which records the runs"
        elif lasting and table not in step.uses and action in CREATING:
            yield event, f"uses {table} for scratch, but {lasting.name} uses it too"
        elif action in CREATING:
            is_declared = is_declared if is_there else action == Action.DECLARE and not is_cleared
            is_there = True
        elif not is_there and is_built and (action == Action.DROP or _is_drop(event.effect)):
            is_cleared = is_cleared or action == Action.DROP
            yield event, ""
        elif not is_there and is_built and action != Action.REFER:
            yield event, f"{action.value} {table} before the pipeline creates it"
        elif not is_there and action not in READS and not (columns and columns <= step.own_columns(table)):
            yield event, f"{action.value} {table}, which the pipeline does not create"
        elif is_declared and action in ROW_WRITES and (is_read or action != Action.EMPTY):
            yield event, f"{action.value} {table}, whose rows would pile up over runs: it is created with IF NOT EXISTS"
        elif action in (Action.EMPTY, Action.DROP):
            is_there, is_cleared, is_declared = action == Action.EMPTY, True, False
        is_read = is_declared and (is_read or action == Action.READ)


def _skip_clearing(step: RunStep, clearing: set[tuple[Statement | None, Name]]) -> None:
    """The run itself removes a table before it is rebuilt, under its guards. So such a DROP is never sent."""
    drops = [each for each in step.effects if _is_drop(each) and each.action not in READS]
    real = {each.statement for each in drops if (each.statement, each.table) not in clearing}
    step.skipped |= {each.statement for each in drops if each.statement and each.statement not in real}
    step.effects = [each for each in step.effects if each.statement not in step.skipped]
    for statement in (each for each in step.statements if each.cascades and each not in step.skipped):
        step.refuse(statement, "with CASCADE could reach what others made")
