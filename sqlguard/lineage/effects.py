"""Say how far a write goes, so that one which has been widened is not taken for the one that was accepted."""

import re
from bisect import bisect_left
from collections.abc import Iterator

from sqlguard.model.ddl import Definition
from sqlguard.model.expressions import Condition
from sqlguard.model.facts import FileFacts, WriteClause
from sqlguard.model.queries import NO_QUERY, Query

_ALWAYS_TRUE = re.compile(r"true|1|(\d+|'\w*') ?= ?\1", re.I)


def effects_of(facts: FileFacts, write: WriteClause) -> Iterator[str]:
    for action in write.actions:
        if action != write.operation:
            yield f"{action}s rows"
    if write.operation == "alter":
        for step in _definitions_in(facts, write.statement):
            yield from _alterations(step)
    if write.operation == "update" or "update" in write.actions:
        yield from (f"sets {column}" for column in write.column_names)
    if write.operation in ("update", "delete"):
        queries = list(_choosing_rows(facts, write))
        if not any(_narrows(query.where) for query in queries):
            yield "no WHERE"
            if not any(each.joins or len(each.relations) > 1 or each.one_row or each.thinned for each in queries):
                yield "every row"


def _definitions_in(facts: FileFacts, statement: int) -> Iterator[Definition]:
    at = bisect_left(facts.definitions, statement, key=lambda definition: definition.statement)
    while at < len(facts.definitions) and facts.definitions[at].statement == statement:
        yield facts.definitions[at]
        at += 1


def _alterations(step: Definition) -> Iterator[str]:
    yield from (f"defines {column.name.lower()}" for column in step.columns)
    yield from (f"drops {name.lower()}" for name in (*step.dropped_columns, *step.dropped_constraints))
    yield from (f"renames {old.lower()}" for old, _ in step.renamed_columns)
    yield from (f"adds a {key.kind} key on {', '.join(key.columns).lower()}" for key in step.constraints)


def _choosing_rows(facts: FileFacts, write: WriteClause) -> Iterator[Query]:
    """Yield the write's own query, and those of the CTEs or subqueries that it writes through."""
    index, at = write.query, write.relation
    seen = {NO_QUERY}
    while index not in seen:
        seen.add(index)
        query = facts.queries[index]
        yield query
        index, at = query.relations[at].query if 0 <= at < len(query.relations) else NO_QUERY, 0


def _narrows(condition: Condition | None) -> bool:
    """Whether a condition leaves some rows out. `1 = 1` and `id = 5 OR 1 = 1` do not."""
    if condition is None:
        return False
    if condition.operator == "not":
        return True
    if condition.parts:
        return (all if condition.operator == "or" else any)(map(_narrows, condition.parts))
    return not _ALWAYS_TRUE.fullmatch(condition.text)
