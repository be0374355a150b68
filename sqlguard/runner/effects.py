"""What SQL does to tables. This is the runner's one use of mining."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from sqlguard.mining.miner import mine
from sqlguard.model.ddl import AddColumn, AddConstraint, Definition
from sqlguard.model.facts import FileFacts, Settings
from sqlguard.model.names import TableName
from sqlguard.runner.statements import Statement


class Action(Enum):
    READ = "reads"
    # It needs the table and not its rows, as a view or a foreign key does.
    REFER = "refers to"
    CREATE = "creates"
    # With IF NOT EXISTS.
    DECLARE = "declares"
    # An index, grant, policy or comment.
    ATTACH = "changes what hangs on"
    ALTER = "changes"
    INSERT = "adds rows to"
    UPDATE = "writes to"
    # MySQL lets `SET n = 1` mean any of the tables that an UPDATE joins.
    UPDATE_IF_ITS = "may write to"
    DELETE = "removes rows from"
    EMPTY = "empties"
    DROP = "removes"


READS = frozenset((Action.READ, Action.REFER))
CREATING = frozenset((Action.CREATE, Action.DECLARE))
ROW_WRITES = frozenset((Action.INSERT, Action.UPDATE, Action.DELETE, Action.EMPTY))
DESTRUCTIVE = frozenset((Action.UPDATE, Action.DELETE, Action.EMPTY, Action.DROP))
_OPERATIONS = {
    "insert": Action.INSERT,
    "load": Action.INSERT,
    "delete": Action.DELETE,
    "truncate": Action.EMPTY,
    "alter": Action.ALTER,
    "drop": Action.DROP,
}
# Where a statement starts, in text that did not parse.
_WRITE_WORD = re.compile(
    r"(?i)(?:^|[(;]|\b(?:begin|else|loop)\b)\s*(?:insert|update|delete|merge|truncate|drop|alter)\s"
)
# Stands for the tables of SQL that cannot be read.
UNSEEN = TableName("", unknown_name=True)


class Effect[Table](NamedTuple):
    """Its table may be a routine, type or sequence. That is named as the SQL has it, and later as the database does."""

    action: Action
    table: Table
    # None for a shell command or a load.
    statement: Statement | None = None
    # In lower case: those that an UPDATE sets, or that an ALTER adds if it does nothing else.
    columns: frozenset[str] = frozenset()


type Use = Effect[TableName]


def uses_in(sql: str, dialect: str) -> list[tuple[int, Use]]:
    """Return each use with its offset, in running order: a statement reads before it writes."""
    facts = mine(sql.encode(), Settings(dialect))
    found = [*_reads(facts), *_writes(facts), *((made.start, use) for made in facts.definitions for use in _of(made))]
    writes = sorted(start for start, use in found if use.action not in READS | CREATING)
    for gap in facts.gaps:
        seen = bisect_left(writes, gap.end) - bisect_left(writes, gap.start)
        may_write = gap.kind.is_dynamic or len(_WRITE_WORD.findall(sql[gap.start : gap.end])) > seen
        found.append((gap.start, Effect(Action.UPDATE if may_write else Action.READ, UNSEEN)))
    ends = sorted(each.end for each in facts.statements)
    return sorted(found, key=lambda each: (bisect_right(ends, each[0]), each[1].action != Action.READ, each[0]))


def _reads(facts: FileFacts) -> Iterator[tuple[int, Use]]:
    targets = {facts.queries[write.query].relations[write.relation].start for write in facts.writes if not write.table}
    relations = (each for query in facts.queries for each in query.relations if each.kind == "table")
    for relation in (*facts.bare_reads, *relations):
        if relation.table and relation.start not in targets:
            yield relation.start, Effect(Action.READ, relation.table)


def _writes(facts: FileFacts) -> Iterator[tuple[int, Use]]:
    defined = {(made.statement, table) for made in facts.definitions for table in (made.table, made.other)}
    altering = {made.statement for made in facts.definitions if made.kind == "alter"}
    for write in facts.writes:
        table = facts.target_of(write) or UNSEEN
        if (write.statement, table) not in defined or (write.operation != "alter" and write.statement in altering):
            columns = frozenset(write.column_names if write.operation == "update" else ())
            for operation in (write.operation, *write.actions):
                use = Effect(_OPERATIONS.get(operation, Action.UPDATE), table, columns=columns)
                yield from ((start, use) for start in (write.start, *write.repeats))
        bare = frozenset(each.name.lower() for each in write.columns if not each.qualifier)
        if bare and write.operation == "update" and not write.table:
            joined = (each.table for each in facts.queries[write.query].relations if each.table and each.table != table)
            yield from ((write.start, Effect(Action.UPDATE_IF_ITS, each, columns=bare)) for each in joined)


def _only_added(made: Definition) -> frozenset[str]:
    added = frozenset(each.column.name.lower() for each in made.operations if isinstance(each, AddColumn))
    is_all = all(isinstance(each, AddColumn | AddConstraint) for each in made.operations)
    keys = (each.constraint for each in made.operations if isinstance(each, AddConstraint))
    return added if is_all and all({*map(str.lower, key.columns)} <= added for key in keys) else frozenset()


def _of(made: Definition) -> Iterator[Use]:
    if made.kind == "rename" and made.other:
        yield from (Effect(Action.UPDATE, made.other), Effect(Action.DROP, made.other))
        yield Effect(Action.CREATE, made.table)
    elif made.kind in ("alter", "drop"):
        yield Effect(_OPERATIONS[made.kind], made.table, columns=_only_added(made))
        if made.other:
            yield Effect(Action.ALTER, made.other)
    elif made.kind != "object":
        yield Effect(Action.DECLARE if made.if_not_exists else Action.CREATE, made.table)
        if made.other:
            yield Effect(Action.REFER, made.other)
    yield from (Effect(Action.REFER, key.ref_table) for key in made.constraints if key.ref_table)
