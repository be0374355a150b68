"""Find where scripts provably use a table or one of its columns, whether or not it still exists."""

from collections import defaultdict
from collections.abc import Iterator

from sqlguard.binding.binder import Binder, binder_of
from sqlguard.binding.bindings import Bound, Place, Unbound
from sqlguard.catalogue.catalogue import Catalogue
from sqlguard.catalogue.places import is_same
from sqlguard.lineage.fills import is_definition
from sqlguard.lineage.writes import fills_of, writes_to
from sqlguard.model.dialects import Family
from sqlguard.model.expressions import ColumnRef
from sqlguard.model.findings import Location
from sqlguard.model.names import TableName
from sqlguard.model.queries import NO_QUERY

_USES_ROWS = ("insert", "update", "delete", "merge", "load", "truncate", "replace", "refresh")
_Span = tuple[int, int]


class Mentions:
    """`column` is in lower case, and empty for the table itself."""

    def __init__(self, catalogue: Catalogue, table: TableName, column: str, is_renamed: bool = False) -> None:
        self._catalogue, self._table, self._column, self._is_renamed = catalogue, table, column, is_renamed

    def paths(self) -> list[str]:
        """Return the scripts that may use it."""
        if not self._column:
            return _users(self._catalogue, self._table)
        return self._catalogue.memo.ask({}, _users_by_column, self._catalogue, self._table).get(self._column, [])

    def first_in(self, binder: Binder, after: int) -> Location | None:
        return next(iter(self.all_in(binder, after)), None)

    def all_in(self, binder: Binder, after: int) -> list[Location]:
        spans = self._column_spans(binder) if self._column else self._table_spans(binder)
        kept = {span for span in spans if span[0] >= after and not binder.facts.is_undo(span[0])}
        return [binder.locate(*span) for span in sorted(kept)]

    def _is_table(self, used: TableName | None) -> bool:
        """Whether a name means the table. One that may as well be another schema's or database's does not."""
        table = self._table
        if not used or not is_same(used, table) or (used.known_database and not table.known_database):
            return False
        schemas = self._catalogue.schemas_of(TableName(table.name)).keys()
        is_placed = used.known_schema and table.known_schema
        return bool(is_placed) or len({*schemas, used.known_schema, table.known_schema} - {""}) < 2

    def _table_spans(self, binder: Binder) -> Iterator[_Span]:
        for relation in (*binder.facts.bare_reads, *(r for query in binder.queries for r in query.relations)):
            if relation.kind == "table" and relation.table and self._is_table(binder.place(relation.table)):
                yield relation.start, relation.end
        yield from self._write_spans(binder)

    def _write_spans(self, binder: Binder) -> Iterator[_Span]:
        for write in writes_to(binder, self._table):
            is_named = not self._column or self._column in write.clause.column_names
            if is_named and write.operation in _USES_ROWS and self._is_table(write.table):
                yield write.clause.start, write.clause.end

    def _column_spans(self, binder: Binder) -> Iterator[_Span]:
        yield from self._write_spans(binder)
        for index, reference in binder.memo.keep(_references_by_name, binder).get(self._column, ()):
            if self._means_column(binder, index, reference):
                yield reference.start, reference.end
        for index, query in enumerate(binder.queries):
            for join in (join for join in query.joins if join.merges(self._column)):
                sides = range(join.left, join.first), range(join.first, join.last + 1)
                if any(self._is_only_holder(binder, [(index, at) for at in side]) for side in sides):
                    yield join.start, join.end

    def _means_column(self, binder: Binder, index: int, reference: ColumnRef) -> bool:
        bound = binder.bind(index, reference)
        if not reference.qualifier and binder.facts.statements[binder.queries[index].statement].incomplete:
            return False
        if isinstance(bound, Bound):
            return self._holds(binder, bound[:2])
        return isinstance(bound, Unbound) and self._is_only_holder(binder, list(bound.candidates))

    def _is_only_holder(self, binder: Binder, places: list[Place]) -> bool:
        others = [place for place in places if not self._holds(binder, place)]
        return len(others) < len(places) and all(binder.relation_has(*each, self._column) is False for each in others)

    def _holds(self, binder: Binder, place: Place) -> bool:
        """Whether a relation is the table, or would get the column from it through `*`."""
        query = binder.queries[place[0]]
        relation = query.relations[place[1]]
        if relation.column_aliases:
            return False
        if relation.query != NO_QUERY:
            return self._stars(binder, relation.query)
        if not relation.table:
            return False
        name = binder.place(relation.table)
        if self._is_table(self._catalogue.real_name(name, binder.file, query.statement)):
            return True
        table = binder.table_of(*place)
        # A stored copy keeps the column.
        if (
            not table
            or not table.source
            or self._column in table.columns
            or not (name.temporary or table.kind == "view")
        ):
            return False
        # PostgreSQL's view follows a rename, and goes on calling the column by the name that it had.
        if self._is_renamed and table.source.file.family is Family.POSTGRES and table.has_column(self._column):
            return False
        is_copy = table.kind == "view" or all(
            is_definition(each.clause) or each.operation == "update" for each in fills_of(binder, name, query.statement)
        )
        return is_copy and self._stars(binder.of(table.source.file), table.source.query)

    def _stars(self, binder: Binder, index: int) -> bool:
        return binder.memo.ask(False, self._passes_on, binder, index)

    def _passes_on(self, binder: Binder, index: int) -> bool:
        query = binder.queries[index]
        if query.branches:
            return self._stars(binder, query.branches[0])
        if self._column in binder.output_positions(index):
            return False
        places = binder.starred_with(index, self._column)
        return places is not None and self._is_only_holder(binder, places)


def _users(catalogue: Catalogue, table: TableName) -> list[str]:
    return sorted({*catalogue.index.readers(table), *catalogue.index.writers(table)})


def _users_by_column(catalogue: Catalogue, table: TableName) -> dict[str, list[str]]:
    """Return, for each name, the scripts that have it and use the table or a view of it with `*`."""
    found = defaultdict(list)
    pending, seen = [table], set()
    while pending:
        for path in _users(catalogue, pending.pop()):
            if path in seen:
                continue
            seen.add(path)
            binder = binder_of(catalogue.files[path], catalogue)
            facts = binder.facts
            names = {*binder.memo.keep(_references_by_name, binder), *(n for w in facts.writes for n in w.column_names)}
            for name in names | {each.name.lower() for q in facts.queries for join in q.joins for each in join.using}:
                found[name].append(path)
            for view in (made for made in facts.definitions if made.kind == "view"):
                if any(
                    each.star for at in binder.file.queries_of(view.statement) for each in facts.queries[at].outputs
                ):
                    pending.append(binder.place(view.table))
    return found


def _references_by_name(binder: Binder) -> dict[str, list[tuple[int, ColumnRef]]]:
    found = defaultdict(list)
    for index in range(len(binder.queries)):
        for reference in binder.references(index):
            found[reference.name.lower()].append((index, reference))
    return found
