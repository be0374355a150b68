"""Bind the names in one script to its relations, CTEs and the catalogue."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING

from sqlguard.binding.bindings import Bound, Unbound
from sqlguard.catalogue.catalogue import Step, fold, is_same, same_table
from sqlguard.catalogue.memo import Depth, Memo
from sqlguard.catalogue.migrations import migration
from sqlguard.catalogue.tables import Table
from sqlguard.lineage.origins import Lineage
from sqlguard.lineage.writes import Write, resolve_writes
from sqlguard.model.dialects import word_set
from sqlguard.model.facts import NO_QUERY, ColumnRef, FileFacts, Form, Output, Relation
from sqlguard.model.findings import Location
from sqlguard.model.names import TableName

if TYPE_CHECKING:
    from sqlguard.project.project import Project

# Servers give every table these.
_HIDDEN_COLUMNS = word_set(
    """rowid oid _rowid_ ctid xmin xmax tableoid ora_rowscn identitycol rowguidcol _partitiontime _partitiondate
    _table_suffix _metadata"""
)
_SYNONYM_CHAIN = 8


class Resolver:
    """With no project, it knows only what its own file says."""

    def __init__(self, path: str, facts: FileFacts, project: Project | None) -> None:
        self.path, self.facts, self.project = path, facts, project
        self.queries = facts.queries
        self.memo = Memo(project.depth if project else Depth())
        self.lineage = Lineage(self)
        self._placed: dict[TableName, TableName] = {}
        self._tables: dict[tuple[TableName, int], Table | None] = {}
        self._behind: dict[int, Table | None] = {}
        self._writes_to: dict[TableName, list[Write]] = {}
        self._outputs: dict[int, dict[str, int]] = {}

    @cached_property
    def _line_starts(self) -> memoryview:
        return memoryview(self.facts.line_starts).cast("I")

    def line_of(self, offset: int) -> int:
        return bisect_right(self._line_starts, offset, hi=len(self._line_starts) - 1)

    def locate(self, start: int, end: int) -> Location:
        starts, line, end_line = self._line_starts, self.line_of(start), self.line_of(max(start, end - 1))
        return Location(self.path, line, start - starts[line - 1] + 1, end_line, end - starts[end_line - 1] + 1)

    def place(self, name: TableName, by_catalogue: bool = True) -> TableName:
        if not self.project or name.temporary:
            return name
        if not by_catalogue:
            return self.project.placement.place(name, self.path)
        if name not in self._placed:
            placed = self.project.placement.place(name, self.path)
            self._placed[name] = placed if name.dbt else self.project.placement.place_by_catalogue(placed)
        return self._placed[name]

    @cached_property
    def _steps(self) -> dict[str, list[Step]]:
        steps = defaultdict(list)
        undo_start = self.facts.undo_start if migration(self.path) else -1
        for definition in self.facts.definitions:
            if not 0 <= undo_start < definition.start:
                step = Step(self.place(definition.table, by_catalogue=False), definition, self)
                old = definition.other if definition.kind == "rename" else None
                for last_part in {step.name.name.lower(), (old or step.name).name.lower()}:
                    steps[last_part].append(step)
        return steps

    @cached_property
    def _writes(self) -> dict[str, list[Write]]:
        writes = defaultdict(list)
        for write in resolve_writes(self):
            if write.start == write.clause.start:
                writes[write.table.name.lower()].append(write)
        return writes

    def writes_to(self, name: TableName) -> list[Write]:
        """This file's writes to a placed table, in order."""
        if name not in self._writes_to:
            self._writes_to[name] = [w for w in self._writes.get(name.name.lower(), ()) if is_same(name, w.table)]
        return self._writes_to[name]

    @cached_property
    def view_statements(self) -> set[int]:
        return {definition.statement for definition in self.facts.definitions if definition.kind == "view"}

    def steps(self, name: TableName) -> Iterator[Step]:
        """This file's DDL about a table, in order."""
        for step in self._steps.get(name.name.lower(), ()):
            old = step.definition.other if step.definition.kind == "rename" else None
            is_change = step.definition.kind in ("alter", "drop")
            if same_table(name, step.name) or (is_change and same_table(step.name, name)) or (old and old.may_be(name)):
                yield step

    def table(self, name: TableName, statement: int) -> Table | None:
        """What is known of a placed name when a statement runs."""
        own = self._steps.get(name.name.lower())
        key = name, bisect_left(own, statement, key=lambda step: step.definition.statement) if own else 0
        if key not in self._tables:
            self._tables[key] = None
            if self.project:
                self._tables[key] = self.project.catalogue.seen_from(name, self, statement)
            elif name.temporary:
                self._tables[key] = fold((s for s in self.steps(name) if s.definition.statement < statement), name)
        return self._tables[key]

    def real_name(self, name: TableName, statement: int) -> TableName:
        """What a placed name stands for, through any synonyms."""
        for _ in range(_SYNONYM_CHAIN):
            table = self.table(name, statement)
            if not table or not table.synonym_for:
                break
            name = table.synonym_for
        return name

    def table_of(self, query: int, relation: Relation) -> Table | None:
        """The definition behind a relation, through any synonyms."""
        if relation.table and id(relation) not in self._behind:
            statement = self.queries[query].statement
            self._behind[id(relation)] = self.table(self.real_name(self.place(relation.table), statement), statement)
        return self._behind.get(id(relation))

    def queries_of(self, statement: int) -> range:
        number = attrgetter("statement")
        return range(
            bisect_left(self.queries, statement, key=number), bisect_right(self.queries, statement, key=number)
        )

    def outline(self, query: int) -> object:
        """What two copies of one view or CREATE AS have in common."""
        related = [self.queries[index] for index in self.queries_of(self.queries[query].statement)]
        return (
            [output.name.lower() for other in related for output in other.outputs],
            [relation.table.key for other in related for relation in other.relations if relation.table],
        )

    def output_positions(self, query: int) -> dict[str, int]:
        if query not in self._outputs:
            outputs = self.queries[query].outputs
            self._outputs[query] = {outputs[at].name.lower(): at for at in range(len(outputs) - 1, -1, -1)}
        return self._outputs[query]

    def starred(self, query: int, star: Output) -> list[int] | None:
        """The relations whose columns a `*` stands for; None if that is not known."""
        relations, reference = self.queries[query].relations, star.value.columns[0]
        if reference.unknown:
            return None
        if not reference.qualifier:
            return list(range(len(relations)))
        found = self._aliased(relations, reference.qualifier.lower())
        return None if found is None else [found]

    def relation_has(self, query: int, index: int, name: str) -> bool | None:
        """Whether a relation has a column, named in lower case. None if that is not known."""
        relation = self.queries[query].relations[index]
        if relation.pivot_columns is not None:
            return None
        if relation.column_aliases:
            return name in map(str.lower, relation.column_aliases) or None
        if relation.query != NO_QUERY:
            return self.query_has(relation.query, name)
        table = self.table_of(query, relation)
        found = table.has_column(name) if table else None
        return None if found is False and (name in _HIDDEN_COLUMNS or "$" in name) else found

    def query_has(self, index: int, name: str) -> bool | None:
        return self.memo.ask(None, self._query_has, index, name)

    def _query_has(self, index: int, name: str) -> bool | None:
        query = self.queries[index]
        if query.branches:
            found = self.query_has(query.branches[0], name)
            # These dialects can match a union's columns by name, and then it has those of every branch.
            by_name = self.facts.dialect in ("duckdb", "snowflake", "bigquery")
            return None if found is False and by_name else found
        positions = self.output_positions(index)
        if name in positions:
            return True
        # Servers make up names for unnamed expressions.
        unsure = "" in positions or not positions or self.facts.statements[query.statement].incomplete
        for star in self.stars(index, name):
            relations = self.starred(index, star)
            answers = [None] if relations is None else [self.relation_has(index, at, name) for at in relations]
            if True in answers:
                return True
            unsure |= None in answers
        return None if unsure else False

    def stars(self, query: int, column: str) -> list[Output]:
        """A query's `*` outputs that do not leave out a column."""
        if "*" not in self.output_positions(query):
            return []
        return [
            output
            for output in self.queries[query].outputs
            if output.value.form == Form.STAR and all(column != ref.name.lower() for ref in output.value.steering)
        ]

    def output_names(self, index: int) -> list[str] | None:
        """A query's columns in order, with `*` expanded; None if some are not known."""
        return self.memo.ask(None, self._output_names, index)

    def _output_names(self, index: int) -> list[str] | None:
        query = self.queries[index]
        if query.branches:
            return self.output_names(query.branches[0])
        names: list[str] = []
        for output in query.outputs:
            if output.value.form != Form.STAR:
                names.append(output.name)
                continue
            relations = self.starred(index, output)
            if relations is None or (len(relations) > 1 and any(j.style in ("using", "natural") for j in query.joins)):
                return None
            left_out = {ref.name.lower() for ref in output.value.steering}
            for at in relations:
                columns = self.relation_names(index, at)
                if columns is None or len(names) > 4096:
                    return None
                names += [column for column in columns if column.lower() not in left_out]
        return names

    def relation_names(self, query: int, index: int) -> list[str] | None:
        relation = self.queries[query].relations[index]
        if relation.pivot_columns is not None:
            return None
        if relation.column_aliases:
            return list(relation.column_aliases)
        if relation.query != NO_QUERY:
            return self.output_names(relation.query)
        table = self.table_of(query, relation)
        return table.column_names() if table else None

    def bind(self, query: int, reference: ColumnRef, visible: range | None = None) -> Bound | Unbound:
        """`visible` narrows the relations that a bare name is looked for in, as an ON clause does."""
        if reference.qualifier:
            return self._bind_qualified(query, reference)
        if reference.unknown:
            return Unbound("unknown")
        name, scope = reference.name.lower(), query
        while scope != NO_QUERY:
            relations = self.queries[scope].relations
            looked = visible if visible and scope == query else range(len(relations))
            answers = [(at, self.relation_has(scope, at, name)) for at in looked]
            certain = [at for at, answer in answers if answer]
            possible = certain or [at for at, answer in answers if answer is None]
            if len(possible) == 1 or (possible and self._is_shared(scope, name, bool(certain))):
                return Bound(scope, possible[0], reference.name)
            if possible:
                return Unbound("ambiguous" if certain else "unplaced", tuple(possible) if scope == query else ())
            scope = self.queries[scope].outer
        return Unbound("no-column", tuple(visible or ()))

    def _is_shared(self, query: int, name: str, certain: bool) -> bool:
        """USING and NATURAL make one column of two."""
        joins = self.queries[query].joins
        return any(name in map(str.lower, join.using) or (certain and join.style == "natural") for join in joins)

    def _bind_qualified(self, query: int, reference: ColumnRef) -> Bound | Unbound:
        qualifier = reference.qualifier.lower()
        head, _, field = reference.qualifier.partition(".")
        scope = query
        while scope != NO_QUERY:
            relations = self.queries[scope].relations
            if (found := self._aliased(relations, qualifier)) is not None:
                return Bound(scope, found, reference.name)
            if field and (found := self._aliased(relations, head.lower())) is not None:
                return Bound(scope, found, field.partition(".")[0])
            scope = self.queries[scope].outer
        as_struct = self.bind(query, ColumnRef(head, reference.start))
        if isinstance(as_struct, Bound) and self.relation_has(as_struct.query, as_struct.relation, head.lower()):
            return as_struct
        return Unbound("unknown" if reference.unknown else "no-alias")

    @staticmethod
    def _aliased(relations: tuple[Relation, ...], qualifier: str) -> int | None:
        for at, relation in enumerate(relations):
            if relation.alias.lower() == qualifier:
                return at
        if "." not in qualifier:
            return None
        *places, name = qualifier.split(".")
        # Only a table's own name can be qualified. With an alias, this is a path into a struct.
        named = [at for at, r in enumerate(relations) if r.table and r.alias.lower() == r.table.name.lower() == name]
        exact = [at for at in named if (table := relations[at].table) and table.schema.lower() == places[-1]]
        return next(iter(exact or named), None)
