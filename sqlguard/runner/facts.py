"""The runner's one use of mining: what some SQL does to tables, under the names that it gives them."""

from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from sqlguard.mining.miner import mine
from sqlguard.model.facts import Definition, FileFacts, Settings
from sqlguard.model.names import TableName
from sqlguard.runner.effects import Action

_ACTIONS = dict.fromkeys(("insert", "load"), Action.INSERT) | dict.fromkeys(("delete", "truncate"), Action.DELETE)
# Stands for the tables of SQL that cannot be read.
UNSEEN = TableName("", unknown_name=True)


class Use(NamedTuple):
    """An effect whose names are not yet placed."""

    action: Action
    table: TableName
    is_view: bool = False
    columns: frozenset[str] = frozenset()
    renamed_to: TableName | None = None


def uses_in(sql: str, dialect: str) -> list[tuple[int, Use]]:
    """Each with its offset, in running order: a statement reads before it writes."""
    facts = mine(sql.encode(), Settings(dialect))
    found = [*_reads(facts), *_writes(facts), *((made.start, use) for made in facts.definitions for use in _of(made))]
    for gap in facts.gaps:
        found.append((gap.start, Use(Action.UPDATE if gap.reason.startswith("dynamic") else Action.READ, UNSEEN)))
    ends = sorted(each.end for each in facts.statements)
    return sorted(found, key=lambda each: (bisect_right(ends, each[0]), each[1].action != Action.READ, each[0]))


def _reads(facts: FileFacts) -> Iterator[tuple[int, Use]]:
    targets = {facts.queries[write.query].relations[write.relation].start for write in facts.writes if not write.table}
    relations = (each for query in facts.queries for each in query.relations if each.kind == "table")
    for relation in (*facts.bare_reads, *relations):
        if relation.table and relation.start not in targets:
            yield relation.start, Use(Action.READ, relation.table)


def _writes(facts: FileFacts) -> Iterator[tuple[int, Use]]:
    defined = {
        (made.statement, table)
        for made in facts.definitions
        if made.kind != "alter"
        for table in (made.table, made.other)
    }
    for write in facts.writes:
        if (table := facts.target_of(write)) and (write.statement, table) not in defined:
            action = Action.ALTER if write.operation == "alter" else _ACTIONS.get(write.operation, Action.UPDATE)
            uses = [Use(action, table, columns=frozenset(write.column_names))]
            uses += [Use(_ACTIONS.get(each, Action.UPDATE), table) for each in write.actions]
            yield from ((start, use) for start in (write.start, *write.repeats) for use in uses)


def _of(made: Definition) -> Iterator[Use]:
    if made.kind == "rename" and made.other:
        yield Use(Action.RENAME, made.other, renamed_to=made.table)
    elif made.kind == "alter":
        added = frozenset(column.name.lower() for column in made.columns)
        yield Use(Action.DELETE if made.dropped_columns else Action.ALTER, made.table, columns=added)
    elif made.kind == "drop":
        yield Use(Action.DROP, made.table)
    else:
        yield Use(Action.KEEP if made.keeps_rows else Action.CREATE, made.table, is_view=made.kind == "view")
        if made.other:
            yield Use(Action.REFER, made.other)
    yield from (Use(Action.REFER, key.ref_table) for key in made.constraints if key.ref_table)
