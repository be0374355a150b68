"""List every use of a column in a file, and the tables that each may come from."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from sqlguard.binding.binder import Binder
from sqlguard.binding.bindings import Binding, Bound, Place, Unbound
from sqlguard.binding.headings import Passed
from sqlguard.binding.references import is_star
from sqlguard.catalogue.places import are_apart
from sqlguard.catalogue.tables import Table
from sqlguard.model.dialects import Family
from sqlguard.model.expressions import ColumnRef
from sqlguard.model.facts import WriteClause
from sqlguard.model.names import TableName
from sqlguard.model.queries import NO_QUERY
from sqlguard.model.routines import TRIGGER_ROWS

_MOST_TABLES = 50


class Use(NamedTuple):
    """A name in `query`. With `table`, it is one of that table's columns, which a write lists or a trigger sees."""

    reference: ColumnRef
    statement: int
    binding: Binding
    query: int = NO_QUERY
    table: TableName | None = None
    # It is in DDL, and sees the columns that its own statement adds.
    in_key: bool = False
    # `table` as it was written.
    written: TableName | None = None

    @property
    def seen_at(self) -> int:
        return self.statement + self.in_key

    @property
    def column(self) -> str:
        return self.binding.column if isinstance(self.binding, Bound) else self.reference.name

    @property
    def places(self) -> tuple[Place, ...]:
        """The relations that it is, or should be, a column of."""
        binding = self.binding
        if isinstance(binding, Bound):
            return (binding[:2], *binding.candidates)
        return binding.candidates if isinstance(binding, Unbound) and binding.reason != "maybe-field" else ()


class Behind(NamedTuple):
    """A table whose columns a relation has, or passes on with `*`."""

    name: TableName
    definition: Table | None


_OF_A_TABLE = Unbound("unplaced")


def uses_in(binder: Binder, wanted: Callable[[int], Iterable[ColumnRef]] | None = None) -> Iterator[Use]:
    """`wanted` chooses among a query's names."""
    facts = binder.facts
    for index, query in enumerate(binder.queries):
        trigger_table = facts.routines[facts.statements[query.statement].routine].table
        for reference in (wanted or binder.references)(index):
            if reference.unknown:
                continue
            binding = binder.bind(index, reference)
            if trigger_table and reference.qualifier.lower() in TRIGGER_ROWS and not isinstance(binding, Bound):
                yield Use(reference, query.statement, _OF_A_TABLE, table=binder.place(trigger_table))
            elif reference.qualifier or not is_star(reference):
                yield Use(reference, query.statement, binding, index)
    # A CREATE lists the columns that it makes.
    defining = {each.statement for each in facts.definitions}
    for write in (each for each in facts.writes if each.statement not in defining):
        for reference in dict.fromkeys([*write.columns, *(each for fill in write.fills for each in fill.columns)]):
            if reference.qualifier and binder.file.family is Family.POSTGRES and write.operation == "update":
                # `SET t.a` sets the field `a` of a column `t`, whatever the table's alias.
                column = reference.qualifier.partition(".")[0]
                reference = replace(reference, name=column, qualifier="", start=reference.qualifier_start)
            if write.table and not reference.unknown and not reference.qualifier:
                yield Use(reference, write.statement, _OF_A_TABLE, table=binder.place(write.table), written=write.table)
            elif not write.table and not reference.unknown:
                yield Use(reference, write.statement, _assigned(binder, write, reference), write.query)
    yield from _in_keys(binder)


def _in_keys(binder: Binder) -> Iterator[Use]:
    """The columns of constraints. An index is mined as a query."""
    for definition in binder.facts.definitions:
        if not definition.constraints or binder.file.queries_of(definition.statement):
            continue
        own = binder.file.place(definition.table)
        if definition.if_not_exists and binder.table(own, definition.statement):
            continue
        for key in definition.constraints:
            named = [(own, name) for name in key.columns]
            if key.ref_table:
                named += [(binder.place(key.ref_table), name) for name in key.ref_columns]
            for table, name in named:
                yield Use(
                    ColumnRef(name, key.start, key.start + 1),
                    definition.statement,
                    _OF_A_TABLE,
                    table=table,
                    in_key=True,
                )


def _assigned(binder: Binder, write: WriteClause, reference: ColumnRef) -> Binding:
    """MySQL's UPDATE may set a column of any table that it joins."""
    if reference.qualifier or (write.operation == "update" and binder.dialect.updates_joined_tables):
        return binder.bind(write.query, reference)
    return Bound(write.query, write.relation, reference.name)


def tables_behind(binder: Binder, use: Use) -> list[Behind]:
    if use.table:
        return _from_table(binder, use.table, use.seen_at)
    return [each for place in use.places for each in _behind(binder, place)]


def uses_by_table(binder: Binder, table: TableName) -> dict[str, list[Use]]:
    """The columns that a file looks for in a table, and that no DDL shows there, by their names in lower case."""
    found = defaultdict(list)
    for use, behind in binder.memo.ask({}, _placed_uses, binder).get(table.name.lower(), ()):
        if not are_apart(behind, table):
            found[use.column.lower()].append(use)
    return found


def _placed_uses(binder: Binder) -> dict[str, list[tuple[Use, TableName]]]:
    found = defaultdict(list)
    for use in uses_in(binder):
        if use.table or len(use.places) == 1:
            behind, name = tables_behind(binder, use), use.column.lower()
            # A query on the way may have made the column itself.
            if not (use.places and binder.relation_has(*use.places[0], name)):
                for table in behind:
                    found[table.name.name.lower()].append((use, table.name))
    return found


def target_definition(binder: Binder, name: TableName, statement: int) -> Table | None:
    """What is known of a placed name, through any synonyms."""
    return binder.table(binder.catalogue.real_name(name, binder.file, statement), statement)


def _behind(binder: Binder, place: Place) -> list[Behind]:
    return binder.memo.ask([], _from_relation, binder, place)


def _from_relation(binder: Binder, place: Place) -> list[Behind]:
    query = binder.queries[place[0]]
    relation = query.relations[place[1]]
    if relation.query != NO_QUERY:
        return _from_query(binder, relation.query)
    return _from_table(binder, binder.place(relation.table), query.statement) if relation.table else []


def _from_table(binder: Binder, name: TableName, statement: int) -> list[Behind]:
    table = target_definition(binder, name, statement)
    source = table.source if table and not (table.source and table.source.names) else None
    return [Behind(name, table), *(_from_query(binder.of(source.file), source.query) if source else ())]


def _from_query(binder: Binder, index: int) -> list[Behind]:
    return binder.memo.ask([], _starred_tables, binder, index)


def _starred_tables(binder: Binder, index: int) -> list[Behind]:
    if branches := binder.queries[index].branches:
        return _from_query(binder, branches[0])
    places = dict.fromkeys(field.place for field in binder.heading(index).fields if isinstance(field, Passed))
    return list({each.name: each for place in places for each in _behind(binder, place)}.values())[:_MOST_TABLES]
