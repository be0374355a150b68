"""An entry of a FROM clause, with what is known of its rows."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from msgspec import Struct

from sqlguard.binding.binder import Binder
from sqlguard.binding.bindings import Bound, Unbound
from sqlguard.catalogue.tables import Table
from sqlguard.datatypes.inference import node_type
from sqlguard.datatypes.values import DeclaredType
from sqlguard.lineage.nodes import Edge, Label, OfQuery, OfRelation, Wanted
from sqlguard.lineage.origins import Origins, origins
from sqlguard.lineage.step import defined_by, step, written
from sqlguard.lineage.writes import Write, fills_of, writes_to
from sqlguard.model.expressions import Condition, Form, TermKind, Value
from sqlguard.model.findings import Location
from sqlguard.model.names import TableName
from sqlguard.model.naming import has_key_word
from sqlguard.model.queries import NO_QUERY, Relation

_MAX_DEPTH = 50
_FLAGS = ("0", "1", "y", "n", "t", "f")


class Source(Struct, frozen=True):
    binder: Binder
    query: int
    index: int

    @property
    def relation(self) -> Relation:
        return self.binder.queries[self.query].relations[self.index]

    @property
    def table(self) -> TableName | None:
        """None for a CTE, subquery or function."""
        table = self.relation.table
        return table and self.binder.place(table)

    @property
    def real_table(self) -> TableName | None:
        """The table, or the one that it is a synonym for."""
        table = self.table
        return table and self.binder.catalogue.real_name(table, self.binder.file, self.statement)

    @property
    def statement(self) -> int:
        return self.binder.queries[self.query].statement

    @property
    def definition(self) -> Table | None:
        return self.binder.table_of(self.query, self.index)

    @property
    def name(self) -> str:
        return str(self.table or self.relation.name or "__subquery__")

    @property
    def alias(self) -> str:
        return self.relation.alias

    @property
    def label(self) -> str:
        """What to call it in a message."""
        return str(self.table or self.relation.name or self.alias or "a subquery")

    @property
    def is_cte(self) -> bool:
        return self.relation.kind == "cte"

    @property
    def is_function(self) -> bool:
        return self.relation.kind == "rows"

    @property
    def location(self) -> Location:
        return self.binder.locate(self.relation.start, self.relation.end)

    @property
    def identity(self) -> str:
        """A name that does not change when a CTE or alias is renamed: the table's, or the first one inside."""
        source, queries = self, self.binder.queries
        for _ in range(_MAX_DEPTH):
            inner = source.relation.query
            while inner != NO_QUERY and queries[inner].branches:
                inner = queries[inner].branches[0]
            if inner == NO_QUERY or not queries[inner].relations:
                break
            source = Source(self.binder, inner, 0)
        return source.table.key if source.table else "(rows)"

    def node(self, column: str) -> OfRelation:
        return OfRelation(self.binder, Wanted(column), self.query, self.index)

    def origins(self, column: str) -> Origins:
        return origins(self.node(column))

    def has_column(self, column: str) -> bool | None:
        return self.binder.relation_has(self.query, self.index, column.lower())

    def is_in_declared_key(self, column: str) -> bool:
        """Whether a column, or one that it is a copy of, is part of a unique or foreign key."""
        places = [(self.definition, column)]
        places += [(self.binder.table(o.table, self.statement), o.column) for o in self.origins(column) if o.exact]
        return any(
            name.lower() in map(str.lower, columns)
            for table, name in places
            if table
            for columns in [key.columns for key in table.unique_keys] + [key.columns for key in table.foreign_keys]
        )

    def inner_query(self) -> tuple[Binder, int] | None:
        """The one query that makes all its rows: a CTE's, a view's or CREATE AS's, or a temp table's only fill."""
        relation, table = self.relation, self.table
        if relation.query != NO_QUERY:
            return self.binder, relation.query
        if table and table.temporary:
            fill = self._only_fill(table)
            return (self.binder, fill.clause.query) if fill else None
        made = definition.source if (definition := self.definition) else None
        return (self.binder.of(made.file), made.query) if made else None

    @property
    def is_returned(self) -> bool:
        """Whether its rows are those that a write in the same statement gives back."""
        queries, index = self.binder.queries, self.relation.query
        parts = queries[index].branches if index != NO_QUERY else ()
        return len(parts) == 1 and not queries[parts[0]].is_select and bool(queries[parts[0]].relations)

    @property
    def is_constant(self) -> bool:
        """Whether its rows are spelt out in the statement, and come from no table."""
        queries, seen, pending = self.binder.queries, set[int](), [self.relation.query]
        while pending:
            if (index := pending.pop()) == NO_QUERY:
                return False
            if index not in seen:
                seen.add(index)
                query = queries[index]
                if any(each.value.subqueries for each in query.outputs):
                    return False
                pending += [*query.branches, *(each.query for each in query.relations)]
        return True

    @property
    def is_built(self) -> bool:
        """Whether the project's own queries make its rows, as they do a CTE's, a view's or a temp table's."""
        return not self.table or self.table.temporary or self.inner_query() is not None

    @property
    def looked_up_by(self) -> set[str]:
        """The columns, in lower case, that are set equal to a value which may pick one row. A flag picks many."""
        places = [(self.query, self.index)]
        if (inner := self.relation.query) != NO_QUERY and len(self.binder.queries[inner].relations) == 1:
            places.append((inner, 0))
        return {
            column
            for query, index in places
            for relation, column, value in fixed_values(self.binder, query)
            if relation == index and (has_key_word(column) or not _is_flag(value))
        }

    def _only_fill(self, table: TableName) -> Write | None:
        return self.binder.memo.ask(None, _only_fill, self.binder, table, self.statement)

    def inner_column(self, column: str) -> OfQuery | None:
        """The output of the inner query that gives a column, if one surely does."""
        table, definition, wanted = self.table, self.definition, Wanted(column)
        edges: list[Edge] = []
        if not table:
            edges = step(self.node(column))
        elif self.relation.column_aliases:
            return None
        elif table.temporary and (fill := self._only_fill(table)):
            edges = written(fill, wanted)
        elif definition and not table.temporary:
            edges = defined_by(self.binder, definition, wanted)
        return next((edge.node for edge in edges if not edge.certainty and isinstance(edge.node, OfQuery)), None)

    def is_rewritten(self, columns: Iterable[str]) -> bool:
        """Whether a table may have lost rows that its inner query made, or got other values in these columns."""
        table, binder, names = self.table, self.binder, set(map(str.lower, columns))
        if not table:
            return False
        writers = [binder] if table.temporary else map(binder.at, binder.catalogue.index.writers(table))
        return any(
            write.operation in ("delete", "merge")
            or (write.operation == "update" and not names.isdisjoint(write.clause.column_names))
            for writer in writers
            for write in writes_to(writer, table)
            if not table.temporary or write.clause.statement < self.statement
        )

    def is_unique_on(self, columns: Iterable[str], depth: int = 0) -> bool | None:
        """Whether no two rows agree on these columns; with none, whether there is at most one row.

        False only when known keys show that rows can agree. None when nothing shows either way.
        """
        wanted = {column.lower() for column in columns}
        if self.relation.one_row:
            return True
        if depth > _MAX_DEPTH:
            return None
        definition = self.definition
        keys = definition.unique_keys if definition else []
        if any(key.column_set <= wanted for key in keys):
            return True
        if not (inner := self.inner_query()):
            return False if keys else None
        outputs = [output for name in wanted if (output := self.inner_column(name))]
        return _query_is_unique_on(*inner, outputs, depth + 1)


def declared_type(source: Source, column: str) -> DeclaredType | None:
    """None if no DDL gives one, or the column is cast or computed on the way."""
    return node_type(source.node(column)).declared


def _only_fill(binder: Binder, table: TableName, statement: int) -> Write | None:
    fills = list(islice((each for each in fills_of(binder, table, statement) if each.operation != "update"), 2))
    return fills[0] if len(fills) == 1 and fills[0].clause.table and fills[0].clause.query != NO_QUERY else None


class Made(NamedTuple):
    """An output, by the columns that make it. `label` is the strongest change that any of them undergoes."""

    label: Label
    columns: tuple[Bound, ...]
    steering: tuple[Bound, ...] = ()


def made_of(edges: list[Edge]) -> Made | None:
    """None if some column cannot be placed."""
    label = max((edge.label for edge in edges if edge.label != Label.STEERING), default=Label.COMPUTED)
    columns: list[Bound] = []
    steering: list[Bound] = []
    is_unplaced = bool(edges) and any(edge.certainty and not edge.node.wanted.sure for edge in edges)
    for node, own_label, certainty, *_ in edges:
        if isinstance(node, OfRelation) and not certainty:
            name = node.wanted.column
            name = (
                node.binder.relation_columns(node.query, node.relation).names[name] if isinstance(name, int) else name
            )
            (steering if own_label == Label.STEERING else columns).append(Bound(node.query, node.relation, name))
    return None if is_unplaced else Made(label, tuple(columns), tuple(steering))


def output_value(node: OfQuery) -> Value | None:
    """The expression of an output of a SELECT, unless it comes through a `*`."""
    (columns, fields), column = node.binder.heading(node.query), node.wanted.column
    position = column if isinstance(column, int) else columns.positions.get(column.lower(), len(fields))
    return getattr(fields[position], "value", None) if position < len(fields) else None


def _query_is_unique_on(binder: Binder, index: int, outputs: list[OfQuery], depth: int) -> bool | None:
    query = binder.queries[index]
    if query.one_row:
        return True
    if query.branches or query.thinned or binder.facts.statements[query.statement].incomplete:
        return None
    fixed = fixed_columns(binder, index)
    made = [each for output in outputs if (each := made_of(step(output)))]
    passed = {
        (each.columns[0].relation, each.columns[0].column.lower())
        for each in made
        if each.label <= Label.CAST and each.columns
    }
    if query.group_by is not None or query.distinct:
        given = [value for output in outputs if (value := output_value(output))]
        grouping = [output.value for output in query.outputs] if query.group_by is None else query.group_by
        if query.group_by is None and any(output.star for output in query.outputs):
            return None
        return all(_is_given(binder, index, value, given, fixed | passed) for value in grouping) or None
    if len(query.relations) != 1:
        singles = (Source(binder, index, at).is_unique_on((), depth + 8) for at in range(len(query.relations)))
        return all(singles) or None
    unique = Source(binder, index, 0).is_unique_on({column for _, column in passed | fixed}, depth)
    is_filtered = query.where or any(output.value.form == Form.WINDOW for output in query.outputs)
    return None if unique is False and is_filtered else unique


def _is_given(binder: Binder, index: int, value: Value, given: list[Value], cells: set[tuple[int, str]]) -> bool:
    """Whether one of a query's grouping values is among some of its outputs, or some of its relations' columns."""

    def identity(value: Value) -> object:
        return value.form, [(ref.name.lower(), binder.bind(index, ref)[:2]) for ref in value.columns]

    if value.form == Form.CONSTANT or identity(value) in map(identity, given):
        return True
    if value.form != Form.COLUMN:
        return False
    reference = value.columns[0]
    bound = binder.bind(index, reference)
    if isinstance(bound, Bound) and (bound.relation, bound.column.lower()) in cells:
        return True
    position = None if reference.qualifier else binder.output_positions(index).get(reference.name.lower())
    return position is not None and binder.queries[index].outputs[position].value in given


def equalities(condition: Condition | None) -> Iterator[tuple[Value, Value]]:
    """The two sides of each `=` that must hold."""
    if condition:
        for part in condition.conjuncts():
            if part.operator in ("=", "<=>") and part.left and part.right:
                yield part.left, part.right


def fixed_columns(binder: Binder, index: int) -> set[tuple[int, str]]:
    """The relations' columns that a query's WHERE and ON clauses set equal to one value."""
    return {(relation, column) for relation, column, _ in fixed_values(binder, index)}


def fixed_values(binder: Binder, index: int) -> Iterator[tuple[int, str, Value]]:
    query = binder.queries[index]
    for condition in (query.where, *(join.condition for join in query.joins)):
        for sides in equalities(condition):
            for column, other in (sides, sides[::-1]):
                if len(column.columns) != 1:
                    continue
                bound = binder.bind(index, column.columns[0])
                others = [binder.bind(index, reference) for reference in other.columns]
                varies = any(
                    each.reason in ("ambiguous", "unplaced") if isinstance(each, Unbound) else each[0] == index
                    for each in others
                )
                if isinstance(bound, Bound) and bound.query == index and not varies:
                    yield bound.relation, bound.column.lower(), other


def _is_flag(value: Value) -> bool:
    literals = [term for term in value.terms if term.kind == TermKind.LITERAL]
    return len(value.terms) == 1 and any(each.name == "boolean" or each.text.lower() in _FLAGS for each in literals)
