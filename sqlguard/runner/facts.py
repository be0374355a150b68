"""The runner's one use of mining: what some SQL does to tables, under the names that it gives them."""

from bisect import bisect_right
from collections.abc import Iterator

from sqlguard.mining.miner import mine
from sqlguard.model.ddl import Definition
from sqlguard.model.facts import FileFacts, Settings
from sqlguard.model.names import TableName
from sqlguard.runner.effects import Action, Effect

Use = Effect[TableName]
_ACTIONS = dict.fromkeys(("insert", "load"), Action.INSERT) | dict.fromkeys(("delete", "truncate"), Action.DELETE)
_ACTIONS |= {"alter": Action.ALTER, "drop": Action.DROP}
# Stands for the tables of SQL that cannot be read.
UNSEEN = TableName("", unknown_name=True)


def uses_in(sql: str, dialect: str) -> list[tuple[int, Use]]:
    """Each with its offset, in running order: a statement reads before it writes."""
    facts = mine(sql.encode(), Settings(dialect))
    found = [*_reads(facts), *_writes(facts), *((made.start, use) for made in facts.definitions for use in _of(made))]
    for gap in facts.gaps:
        found.append((gap.start, Effect(Action.UPDATE if gap.reason.startswith("dynamic") else Action.READ, UNSEEN)))
    ends = sorted(each.end for each in facts.statements)
    return sorted(found, key=lambda each: (bisect_right(ends, each[0]), each[1].action != Action.READ, each[0]))


def _reads(facts: FileFacts) -> Iterator[tuple[int, Use]]:
    targets = {facts.queries[write.query].relations[write.relation].start for write in facts.writes if not write.table}
    relations = (each for query in facts.queries for each in query.relations if each.kind == "table")
    for relation in (*facts.bare_reads, *relations):
        if relation.table and relation.start not in targets:
            yield relation.start, Effect(Action.READ, relation.table)


def _writes(facts: FileFacts) -> Iterator[tuple[int, Use]]:
    definitions = (made for made in facts.definitions if made.kind != "alter")
    defined = {(made.statement, table) for made in definitions for table in (made.table, made.other)}
    for write in facts.writes:
        if (table := facts.target_of(write)) and (write.statement, table) not in defined:
            uses = [Effect(_ACTIONS.get(write.operation, Action.UPDATE), table, columns=frozenset(write.column_names))]
            uses += [Effect(_ACTIONS.get(each, Action.UPDATE), table) for each in write.actions]
            yield from ((start, use) for start in (write.start, *write.repeats) for use in uses)


def _of(made: Definition) -> Iterator[Use]:
    if made.kind == "rename" and made.other:
        yield Effect(Action.RENAME, made.other, renamed_to=made.table)
    elif made.kind == "alter":
        added = frozenset(column.name.lower() for column in made.columns)
        yield Effect(Action.DELETE if made.dropped_columns else Action.ALTER, made.table, columns=added)
    elif made.kind == "drop":
        yield Effect(Action.DROP, made.table)
    else:
        yield Effect(Action.KEEP if made.keeps_rows else Action.CREATE, made.table)
        if made.other:
            yield Effect(Action.REFER, made.other)
    yield from (Effect(Action.REFER, key.ref_table) for key in made.constraints if key.ref_table)
