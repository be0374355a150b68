"""Mine the clauses that give back a write's rows: RETURNING, and T-SQL's OUTPUT."""

from msgspec.structs import replace

from sqlguard.mining.clauses import is_output_clause, output_clause
from sqlguard.mining.from_clause import Ctes
from sqlguard.mining.queries import QueryBuilder
from sqlguard.mining.repairs import spell
from sqlguard.mining.targets import write_at
from sqlguard.model.expressions import STAR, Form, Value
from sqlguard.model.facts import Fill
from sqlguard.model.queries import NO_QUERY, Relation, unlisted
from sqlguard.model.routines import Assignment
from sqlguard.reading.procedures import listed_variables
from sqlguard.reading.reader import DataStatement


def listed_over(
    builder: QueryBuilder, keyword: int, stop: int, relations: tuple[Relation, ...], outer: int, ctes: Ctes
) -> int:
    """The query for the expressions between a keyword and `stop`, whose columns are those of some relations."""
    mining = builder.mining
    items = [*spell("SELECT", mining.tokens.items[keyword]), *mining.repairs.apply(keyword + 1, stop)]
    index = builder.query(items, outer, ctes, is_part=True)
    if index != NO_QUERY:
        queries, start = mining.mined.queries, mining.offset(keyword)
        queries[index] = replace(queries[index], start=start, relations=relations, one_row=False, is_select=False)
    return index


def as_rows(target: Relation, is_new: bool, alias: str) -> Relation:
    """A write's target as it is before or after the write."""
    if not target.table:
        return replace(target, alias=alias)
    return replace(target, kind="new" if is_new else "old", alias=alias)


def assign_into(builder: QueryBuilder, into: int, query: int) -> None:
    """Note that a query's row goes to the variables after INTO."""
    mining = builder.mining
    if query != NO_QUERY and (names := listed_variables(mining.tokens, into + 1)):
        span = mining.offset(into), mining.tokens.span(into, mining.statement.stop - 1)[1]
        value = Value(Form.COMPUTED, subqueries=(query,))
        mining.mined.assignments.append(Assignment(tuple(names), *span, mining.context.owner, value, is_into=True))


def returned_rows(builder: QueryBuilder, write: DataStatement, target: Relation | None, outer: int, ctes: Ctes) -> int:
    """The query whose rows a write returns, if any. `outer` is the query of the rows that it visits."""
    tokens, words = write.tokens, write.tokens.words
    returned = NO_QUERY
    if "OUTPUT" in words[write.verb : write.stop]:
        for at in tokens.level(write.verb, write.stop):
            if words[at] == "OUTPUT" and is_output_clause(tokens, at):
                returned = max(returned, _output(builder, write, at, target, outer, ctes))
    keyword = tokens.find(("RETURNING",), write.verb, write.stop)
    if keyword == write.stop or not target:
        return returned
    into = tokens.find(("INTO",), keyword, write.stop)
    relation = as_rows(target, words[write.verb] != "DELETE", target.alias)
    index = listed_over(builder, keyword, tokens.find(("BULK",), keyword, into), (relation,), outer, ctes)
    queries = builder.mining.mined.queries
    if index != NO_QUERY and outer != NO_QUERY and len(queries[outer].relations) > 1:
        # `*` also takes the columns of the other tables that the write visits.
        outputs = queries[index].outputs
        if any(each.star and not each.star.reference.qualifier and each.name == STAR for each in outputs):
            queries[index] = replace(queries[index], outputs=(*outputs, unlisted(queries[index].start)))
    if into == write.stop:
        return index
    builder.mining.see(into, write.stop)
    assign_into(builder, into, index)
    return NO_QUERY


def _output(
    builder: QueryBuilder, write: DataStatement, at: int, target: Relation | None, outer: int, ctes: Ctes
) -> int:
    mining, verb = builder.mining, write.tokens.words[write.verb]
    into, end = output_clause(write.tokens, at, write.stop)
    index = NO_QUERY
    if target:
        new, old = as_rows(target, True, "inserted"), as_rows(target, False, "deleted")
        relations = {"INSERT": (new,), "DELETE": (old,)}.get(verb, (new, old))
        index = listed_over(builder, at, into or end, relations, outer, ctes)
    if into is None:
        return index
    mining.see(into, end)
    for each in write_at(write, mining.number, "insert", into, into + 1):
        mining.mined.writes.append(each if index == NO_QUERY else replace(each, fills=(Fill(index, each.columns),)))
    return NO_QUERY
