"""What the miners of all writes share: the clauses that give back their rows, RETURNING and T-SQL's OUTPUT."""

from msgspec.structs import replace

from sqlguard.mining.clauses import is_output_clause, output_clause
from sqlguard.mining.from_clause import Ctes, Scope
from sqlguard.mining.queries import QueryBuilder
from sqlguard.mining.targets import write_at
from sqlguard.model.expressions import STAR, Form, Value
from sqlguard.model.facts import Fill
from sqlguard.model.queries import NO_QUERY, Relation, unlisted
from sqlguard.model.routines import Assignment
from sqlguard.reading.procedures import listed_variables
from sqlguard.reading.reader import DataStatement


class WriteMiner:
    def __init__(self, builder: QueryBuilder, write: DataStatement, outer: int, ctes: Ctes) -> None:
        self._builder, self._write, self._scope = builder, write, Scope(outer, ctes)
        self._mining, self._queries = builder.mining, builder.mining.mined.queries
        self._tokens, self._words = write.tokens, write.tokens.words

    def _returned_rows(self, target: Relation | None, visited: int) -> int:
        """The query whose rows the write returns, if any. `visited` is the query of the rows that it visits."""
        write, tokens, words, scope = self._write, self._tokens, self._words, Scope(visited, self._scope.ctes)
        returned = NO_QUERY
        for at in tokens.level(write.verb, write.stop) if "OUTPUT" in tokens.vocabulary else ():
            if words[at] == "OUTPUT" and is_output_clause(tokens, at):
                returned = max(returned, self._output(at, target, scope))
        keyword = tokens.find(("RETURNING",), write.verb, write.stop)
        if keyword == write.stop or not target:
            return returned
        into = tokens.find(("INTO",), keyword, write.stop)
        relation = _as_rows(target, words[write.verb] != "DELETE", target.alias)
        if words[keyword + 1] == "WITH" and (closer := tokens.closers.get(keyword + 2)):
            # PostgreSQL's `WITH (OLD AS o, NEW AS n)`. Like `old` and `new`, these are followed no further.
            self._mining.see(keyword, closer)
            self._mining.incomplete, keyword = True, closer
        index = self._builder.listed_over(keyword, tokens.find(("BULK",), keyword, into), (relation,), scope)
        if NO_QUERY not in (index, visited) and len(self._queries[visited].relations) > 1:
            # `*` also takes the columns of the other tables that the write visits.
            outputs = self._queries[index].outputs
            if any(each.star and not each.star.reference.qualifier and each.name == STAR for each in outputs):
                self._builder.amend(index, outputs=(*outputs, unlisted(self._queries[index].start)))
        if into == write.stop:
            return index
        self._mining.see(into, write.stop)
        assign_into(self._builder, into, index)
        return NO_QUERY

    def _output(self, at: int, target: Relation | None, scope: Scope) -> int:
        mining, write = self._mining, self._write
        into, end = output_clause(self._tokens, at, write.stop)
        index = NO_QUERY
        if target:
            new, old = _as_rows(target, True, "inserted"), _as_rows(target, False, "deleted")
            relations = {"INSERT": (new,), "DELETE": (old,)}.get(self._words[write.verb], (new, old))
            index = self._builder.listed_over(at, into or end, relations, scope)
        if into is None:
            return index
        mining.see(into, end)
        for each in write_at(write, mining.number, "insert", into, into + 1):
            mining.mined.writes.append(each if index == NO_QUERY else replace(each, fills=(Fill(index, each.columns),)))
        return NO_QUERY


def _as_rows(target: Relation, is_new: bool, alias: str) -> Relation:
    """A write's target as it is before or after the write."""
    return replace(target, kind=("new" if is_new else "old") if target.table else target.kind, alias=alias)


def assign_into(builder: QueryBuilder, into: int, query: int) -> None:
    """Note that a query's row goes to the variables after INTO."""
    mining = builder.mining
    if query != NO_QUERY and (names := listed_variables(mining.tokens, into + 1)):
        span = mining.offset(into), mining.tokens.span(into, mining.statement.stop - 1)[1]
        value = Value(Form.COMPUTED, subqueries=(query,))
        mining.mined.assignments.append(Assignment(tuple(names), *span, mining.context.owner, value, is_into=True))
