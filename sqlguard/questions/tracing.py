"""Trace columns to every table that they may come from, where the rules' lineage keeps only what is proven."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from sqlguard.binding.bindings import Bound, Unbound
from sqlguard.binding.outputs import star_holders
from sqlguard.binding.resolver import Resolver
from sqlguard.joins.scope import Scope
from sqlguard.lineage.origins import Lineage, Origin, Origins, shaped
from sqlguard.model.facts import NO_QUERY, ColumnRef, Condition, Form, Query, Value
from sqlguard.model.names import TableName
from sqlguard.project.script import Script

# These clauses may use the select list's aliases.
_AFTER_SELECT = ("group by", "having", "qualify", "order by")


class Mention(NamedTuple):
    """A column's name in a clause, with what it is bound to."""

    query: int
    clause: str
    reference: ColumnRef
    bound: Bound | Unbound


class _Dependence(Lineage):
    """Also follows the columns that steer a value, and stops at a temp table whose rows have no known source."""

    def __init__(self, resolver: Resolver, guesses: bool) -> None:
        super().__init__(resolver)
        self._own, self._guesses = resolver, guesses

    def of_binding(self, query: int, name: str, bound: Bound | Unbound) -> Origins:
        if isinstance(bound, Bound):
            return self.of_column(*bound)
        is_open = self._guesses and bound.reason in ("unplaced", "ambiguous")
        return tuple(o for at in (bound.candidates if is_open else ()) for o in self.of_column(query, at, name))

    def of_value(self, query: int, value: Value) -> Origins:
        references = (*value.columns, *value.steering)
        found = super().of_value(query, Value(value.form, references, (), value.subqueries))
        unbound = [(ref, bound) for ref in references if isinstance(bound := self._own.bind(query, ref), Unbound)]
        return shaped([*found, *(o for ref, bound in unbound for o in self.of_binding(query, ref.name, bound))], value)

    def of_output(self, query: int, column: str | int) -> Origins:
        found, own = super().of_output(query, column), self._own
        if found or not self._guesses or isinstance(column, int) or column.lower() in own.output_positions(query):
            return found
        return own.memo.ask((), self._of_any_star, query, column)

    def _of_any_star(self, query: int, column: str) -> Origins:
        possible = star_holders(self._own, query, column)
        return tuple(dict.fromkeys(origin for at in possible for origin in self.of_column(query, at, column)))

    def of_table(self, name: TableName, column: str, statement: int, depth: int = 0) -> Origins:
        found = super().of_table(name, column, statement, depth)
        is_fed = name.temporary and any(fill.query != NO_QUERY for fill in self.fills(name, statement))
        return found or (() if is_fed else (Origin(name, column, name, column),))


class Tracer:
    def __init__(self, script: Script) -> None:
        self.script, self.resolver = script, script.resolver

    def _lineage(self, guesses: bool) -> _Dependence:
        # A resolver of its own, so that no rule ever sees a guess among the remembered answers.
        own = Resolver(self.script.path, self.resolver.facts, self.script.project)
        own.lineage = lineage = _Dependence(own, guesses)
        return lineage

    @cached_property
    def possible(self) -> _Dependence:
        return self._lineage(guesses=True)

    @cached_property
    def certain(self) -> _Dependence:
        return self._lineage(guesses=False)

    def line(self, offset: int) -> int:
        return self.resolver.line_of(offset)

    def origins(self, mention: Mention, certain: bool = False) -> Origins:
        lineage = self.certain if certain else self.possible
        if mention.reference.unknown:
            return ()
        if (position := self.alias_position(mention)) is not None:
            return lineage.of_output(mention.query, position)
        bindings = [(mention.query, mention.bound), *([] if certain else self._outer_bindings(mention))]
        return tuple(o for query, bound in bindings for o in lineage.of_binding(query, mention.reference.name, bound))

    def _outer_bindings(self, mention: Mention) -> Iterator[tuple[int, Bound | Unbound]]:
        """With no DDL for a subquery's table, a bare name in its WHERE may be of the query around it."""
        _, clause, reference, bound = mention
        if clause == "where" and not reference.qualifier and isinstance(bound, Bound):
            outer = self.resolver.queries[bound.query].outer
            if outer != NO_QUERY and not self.resolver.relation_has(bound.query, bound.relation, bound.column.lower()):
                yield outer, self.resolver.bind(outer, reference)

    def alias_position(self, mention: Mention) -> int | None:
        """The output that a name stands for, as `total` does in `HAVING total > 1`."""
        query, clause, reference, bound = mention
        name = reference.name.lower()
        position = None if reference.qualifier else self.resolver.output_positions(query).get(name)
        if position is None or reference in references_in(self.resolver.queries[query].outputs[position].value):
            return None
        if isinstance(bound, Bound) and self.resolver.relation_has(bound.query, bound.relation, name):
            return position if clause == "order by" else None
        is_lacking = isinstance(bound, Unbound) and bound.reason == "no-column"
        return position if clause in _AFTER_SELECT or is_lacking else None

    def mention(self, query: int, clause: str, reference: ColumnRef) -> Mention:
        return Mention(query, clause, reference, self.resolver.bind(query, reference))

    def mentions(self, names: set[str] | None = None) -> Iterator[Mention]:
        """Every column that the script refers to, or those with one of these names in lower case."""
        changes = {write.query for write in self.resolver.facts.writes if write.table is None}
        for index, query in enumerate(self.resolver.queries):
            for clause, reference in _references(query, "set" if index in changes else "select"):
                if names is None or reference.name.lower() in names:
                    yield self.mention(index, clause, reference)
            for each in self._in_joins(index) if query.joins else ():
                if names is None or each.reference.name.lower() in names:
                    yield each

    def _in_joins(self, index: int) -> Iterator[Mention]:
        scope = Scope(self.resolver, index)
        for clause in scope.query.joins:
            own = set(clause.condition.columns()) if clause.condition else set()
            for test in scope.on(clause):
                yield from (Mention(index, "join", *each) for each in (*test.left, *test.right) if each[0] in own)
            for operand in (operand for key in scope.using_keys(clause) for operand in key):
                name = operand.columns[0]
                reference = ColumnRef(name, clause.start, operand.source.alias)
                yield Mention(index, "join", reference, Bound(index, operand.source.index, name))


def references_in(value: Value | None) -> tuple[ColumnRef, ...]:
    return (*value.columns, *value.steering) if value and value.form != Form.STAR else ()


def filters_of(query: Query) -> list[tuple[str, Condition]]:
    clauses = (("where", query.where), ("having", query.having), ("qualify", query.qualify))
    return [(clause, condition) for clause, condition in clauses if condition]


def _references(query: Query, listing: str) -> Iterator[tuple[str, ColumnRef]]:
    for clause, values in (
        (listing, [output.value for output in query.outputs]),
        ("from", [relation.arguments for relation in query.relations]),
        ("group by", query.group_by or ()),
        ("order by", query.order_by),
    ):
        yield from ((clause, reference) for value in values for reference in references_in(value))
    for clause, condition in (*filters_of(query), *(("when", guard) for guard in query.guards)):
        yield from ((clause, reference) for reference in condition.columns())


def spelled(reference: ColumnRef) -> str:
    return f"{reference.qualifier}.{reference.name}" if reference.qualifier else reference.name


def tables_of(origins: Origins) -> tuple[str, ...]:
    """The stored tables and views that the script itself names."""
    return tuple(sorted({origin.surface.key: str(origin.surface) for origin in origins}.values(), key=str.lower))


def sources_of(origins: Origins) -> tuple[str, ...]:
    """Base columns, behind any views."""
    return tuple(sorted({str(origin).lower(): str(origin) for origin in origins}.values(), key=str.lower))
