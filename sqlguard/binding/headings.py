"""Work out the columns of each query and relation: their names, their order, and the output that makes each."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from sqlguard.binding.bindings import Place
from sqlguard.binding.table_types import declared_type, of_table_type
from sqlguard.catalogue.catalogue import Catalogue, Defined
from sqlguard.catalogue.columns import UNKNOWN_COLUMNS, Columns
from sqlguard.catalogue.files import SqlFile
from sqlguard.catalogue.guesses import guesses
from sqlguard.catalogue.tables import Table
from sqlguard.model import limits
from sqlguard.model.dialects import DIALECTS, Family, word_set
from sqlguard.model.expressions import STAR, ColumnRef, Form, Value
from sqlguard.model.findings import Doubt
from sqlguard.model.names import TableName
from sqlguard.model.queries import NO_QUERY, JoinClause, Output, Relation, Star, unlisted
from sqlguard.model.routines import RESULT

# Servers give every table these.
_HIDDEN_COLUMNS = word_set(
    """rowid oid _rowid_ _rowid ctid xmin xmax cmin cmax tableoid ora_rowscn identitycol rowguidcol _partitiontime
    _partitiondate _table_suffix _file_name _metadata input__file__name block__offset__inside__file"""
)


class Passed(NamedTuple):
    """A column that a `*` takes from a relation, where it is `column`.

    One that is named STAR stands for those that the relation does not list, but for the ones `left_out`.
    """

    name: str
    place: Place
    column: str | int
    left_out: frozenset[str] = frozenset()


class Heading(NamedTuple):
    """A query's columns, each with what makes it. A set operation has no `fields`: its branches do."""

    columns: Columns
    fields: Sequence[Output | Passed] = ()


_UNKNOWN_HEADING = Heading(UNKNOWN_COLUMNS)


class Headings:
    """The relations of one file's queries, as the catalogue knows them."""

    def __init__(self, file: SqlFile, catalogue: Catalogue) -> None:
        self.file, self.catalogue = file, catalogue
        self.path, self.facts, self.queries, self.memo = file.path, file.facts, file.facts.queries, file.memo
        self.dialect = DIALECTS[file.facts.dialect or "ansi"]
        self.locate = file.locate
        self._aliases: dict[int, dict[str, int]] = {}

    def place(self, name: TableName) -> TableName:
        if name.temporary:
            return name
        return self.memo.ask(name, self.catalogue.place_in, name, self.file)

    def table(self, name: TableName, statement: int) -> Table | None:
        """What is known of a placed name when a statement runs."""
        table = self.catalogue.seen_from(name, self.file, statement)
        if name.temporary and (declared := declared_type(self.file, name, statement)):
            # The name may be declared both ways, in two batches.
            return None if table else self.memo.ask(None, of_table_type, self.catalogue, self.file, name, declared)
        return table

    def table_of(self, query: int, index: int) -> Table | None:
        """The definition behind a relation, through any synonyms."""
        return self.memo.ask(None, self._table_of, query, index) if self.queries[query].relations[index].table else None

    def _table_of(self, query: int, index: int) -> Table | None:
        name, statement = self.queries[query].relations[index].table, self.queries[query].statement
        assert name
        table = self.table(self.place(name), statement)
        if table and table.synonym_for:
            return self.table(self.catalogue.real_name(table.synonym_for, self.file, statement), statement)
        return table

    def guesses(self, name: TableName, table: Table) -> list[Doubt]:
        """Say why a name, as it was written, may not mean the table that was found for it."""
        if name.temporary or not self.catalogue.config:
            return []
        return self.memo.ask([], guesses, self.catalogue, self.file, name, table)

    def scopes(self, index: int, visible: range | None = None) -> Iterator[tuple[int, range]]:
        """A query and those around it, each with the relations that a name in the first can see."""
        while index != NO_QUERY:
            query = self.queries[index]
            yield index, range(len(query.relations)) if visible is None else visible
            index, visible = query.outer, range(*query.outer_visible) if query.outer_visible else None

    def aliased(self, query: int, qualifier: str) -> int | None:
        """The relation of one query that a qualifier, in lower case, names."""
        relations = self.queries[query].relations
        if query not in self._aliases:
            self._aliases[query] = {relations[at].alias.lower(): at for at in range(len(relations) - 1, -1, -1)}
            # ClickHouse knows a table by its own name too.
            for at, each in enumerate(relations) if self.dialect.has_free_aliases else ():
                self._aliases[query].setdefault(each.table.name.lower() if each.table else "", at)
        found = self._aliases[query].get(qualifier)
        if found is not None or "." not in qualifier:
            return found
        *places, name = qualifier.split(".")
        # Only a table's own name can be qualified. With an alias, this is a path into a struct.
        named = [at for at, r in enumerate(relations) if r.table and r.alias.lower() == r.table.name.lower() == name]
        exact = [at for at in named if self._is_in_schema(query, at, places[-1])]
        around = ((scope, at) for scope, visible in self.scopes(query) if scope != query for at in visible)
        if not exact and any(self._is_in_schema(*place, places[-1], name) for place in around):
            return None
        return next(iter(exact or named), None)

    def _is_in_schema(self, query: int, index: int, schema: str, name: str = "") -> bool:
        relation = self.queries[query].relations[index]
        return bool(relation.table and relation.table.schema.lower() == schema and name in ("", relation.alias.lower()))

    def namesake_with(self, query: int, index: int, name: str) -> int:
        """Of the relations that have this one's alias, the first that may have a column."""
        relations = self.queries[query].relations
        if len(self._aliases[query]) == len(relations):
            return index
        same = [at for at, each in enumerate(relations) if each.alias.lower() == relations[index].alias.lower()]
        return next((at for at in same if not same[1:] or self.relation_has(query, at, name) is not False), index)

    def relation_has(self, query: int, index: int, name: str) -> bool | None:
        """Whether a relation has a column, named in lower case. None if that is not known."""
        found, is_table = self.relation_columns(query, index).has(name), self.queries[query].relations[index].table
        return None if found is False and (may_be_hidden(name) if is_table else "$" in name) else found

    def table_has(self, table: Table, name: str) -> bool | None:
        found = table.has_column(name)
        return None if found is False and may_be_hidden(name) else found

    def relation_columns(self, query: int, index: int) -> Columns:
        return self.memo.ask(UNKNOWN_COLUMNS, self._relation_columns, query, index)

    def _relation_columns(self, query: int, index: int) -> Columns:
        relation = self.queries[query].relations[index]
        if relation.by_argument:
            return Columns(relation.column_aliases, is_whole=False)
        columns = self.own_columns(query, index)
        return columns.renamed(relation.column_aliases) if relation.column_aliases else columns

    def own_columns(self, query: int, index: int) -> Columns:
        """A relation's columns before its alias renames any."""
        relation = self.queries[query].relations[index]
        if relation.query != NO_QUERY:
            return self.heading(relation.query).columns
        if table := self.table_of(query, index):
            assert relation.table
            return table.known_columns().doubted(self.guesses(relation.table, table))
        if len(called := self.called(relation)) != 1:
            return UNKNOWN_COLUMNS
        return self._returned_columns(called[0], relation).doubted(called[0].doubts_for(self.file))

    def called(self, relation: Relation) -> list[Defined]:
        """The project's routines that a function in FROM may be."""
        return self.catalogue.routines(relation.call) if relation.call else []

    def _returned_columns(self, defined: Defined, relation: Relation) -> Columns:
        routine, file = defined.routine, defined.file
        if routine.columns:
            if not self.dialect.has_functional_columns:
                return Columns(routine.columns)
            # The only column also answers to the function's alias, and WITH ORDINALITY adds one.
            others = (relation.alias,) * (len(routine.columns) == 1) + ("ordinality",)
            return Columns(routine.columns, is_whole=False, others=others)
        if routine.returns:
            name = self.catalogue.place_in(routine.returns, file)
            table = self.catalogue.seen_from(
                name, file, file.statements_of(defined.number).stop - 1 + (not name.temporary)
            )
            return table.known_columns() if table and name.temporary else _loosely(table)
        results = [
            each for each in file.facts.assignments if each.routine == defined.number and RESULT in each.variables
        ]
        if routine.kind not in ("function", "macro") or len(results) != 1 or len(results[0].value.subqueries) != 1:
            return UNKNOWN_COLUMNS
        return self.catalogue.describe(file, results[0].value.subqueries[0])

    def heading(self, index: int) -> Heading:
        return self.memo.ask(_UNKNOWN_HEADING, self._heading, index)

    def _heading(self, index: int) -> Heading:
        query = self.queries[index]
        statement = self.facts.statements[query.statement]
        is_whole = not statement.incomplete or statement.hides_only_values
        if query.by_name:
            branches = [self.heading(branch).columns for branch in query.branches]
            names = {name.lower(): name for each in branches for name in each.names}
            doubts = [doubt for each in branches for doubt in each.doubts]
            return Heading(Columns(list(names.values()), is_whole, doubts=doubts))
        if query.branches:
            return Heading(self.heading(query.branches[0]).columns)
        if not any(output.star for output in query.outputs):
            return Heading(Columns([output.name for output in query.outputs], is_whole), query.outputs)
        fields: list[Output | Passed] = []
        is_ordered, doubts = True, []
        for output in query.outputs:
            places = self.starred(index, output.star) if output.star else None
            if not output.star:
                fields.append(output)
            elif not places or len(fields) + sum(len(self.relation_columns(*p).names) for p in places) > limits.COLUMNS:
                fields.append(unlisted(output.star.reference.start) if places else _fields_of(output.star.reference))
            else:
                fields += _modified(self._starred_fields(places, output.star), output.star)
                listed = [self.relation_columns(*place) for place in places]
                doubts += [doubt for each in listed for doubt in each.doubts]
                is_whole &= all(each.is_exact or STAR in each.positions for each in listed)
                is_ordered &= all(each.lead or each.names[:1] == (STAR,) for each in listed)
                is_ordered &= all(each.is_listed for each in listed) or not any(
                    j.style == "natural" for j in query.joins
                )
        return Heading(Columns([field.name for field in fields], is_whole, is_ordered, doubts=doubts), fields)

    def starred(self, index: int, star: Star) -> list[Place] | None:
        """The relations whose columns a `*` stands for; None if that is not known."""
        qualifier = star.reference.qualifier.lower()
        for scope, visible in self.scopes(index):
            query = self.queries[scope]
            if qualifier and (found := self.aliased(scope, qualifier)) is not None:
                return [(scope, found)]
            if not qualifier and visible:
                hidden = {j.first for j in query.joins if "SEMI" in j.kind or "ANTI" in j.kind}
                return [(scope, at) for at in visible if at not in hidden and query.relations[at].kind != "excluded"]
        return None

    def starred_with(self, index: int, column: str) -> list[Place] | None:
        """The relations from which a query's `*` would take a column, named in lower case, if they had it."""
        places: list[Place] = []
        for output in self.queries[index].outputs:
            if output.name == STAR and not (
                output.star and column in (each.name.lower() for each in output.star.excluded)
            ):
                found = self.starred(index, output.star) if output.star else None
                if found is None:
                    return None
                places += found
        return places

    def _starred_fields(self, places: list[Place], star: Star) -> list[Passed]:
        fields = self._passed(places)
        if not (star.reference.qualifier and self.dialect.using_takes_columns):
            return fields
        query, at = places[0]
        joins = (join for join in self.queries[query].joins if join.left <= at <= join.last)
        taken = frozenset(each.name.lower() for join in joins for each in join.using)
        return [_without(each, taken) for each in fields if each.name.lower() not in taken]

    def _passed(self, places: list[Place]) -> list[Passed]:
        """USING and NATURAL make one column of two, and put it first."""
        merging = {join.first: join for join in self.queries[places[0][0]].joins if join.style in ("using", "natural")}
        commas = {join.first for join in self.queries[places[0][0]].joins if join.style == "implicit"}
        before: list[Passed] = []
        fields: list[Passed] = []
        for place in places:
            # A comma binds less tightly than JOIN, but in SQLite.
            if place[1] in commas and self.dialect.family is not Family.SQLITE:
                before, fields = before + fields, []
            columns = self.relation_columns(*place)
            own = [
                Passed(name, place, name if name == STAR or (name and columns.positions[name.lower()] == at) else at)
                for at, name in enumerate(columns.names or (STAR,))
                if not (at and name == STAR == columns.names[at - 1])
            ]
            join = merging.get(place[1]) if fields else None
            if join:
                fields = _merged(fields, own, join)
            else:
                fields += own
        return before + fields


def may_be_hidden(name: str) -> bool:
    """Whether a server may give a table a column of this name, in lower case, that no DDL shows."""
    return "$" in name or name in _HIDDEN_COLUMNS


def _fields_of(star: ColumnRef) -> Output:
    """`x.*`, where `x` is no relation, spreads a record or a struct."""
    if star.unknown or not star.qualifier:
        return unlisted(star.start)
    qualifier, _, name = star.qualifier.rpartition(".")
    return Output(STAR, Value(Form.COMPUTED, (ColumnRef(name, star.qualifier_start, star.start, qualifier),)))


def _loosely(table: Table | None) -> Columns:
    """A function's rows of a table's type."""
    names = table and table.column_names()
    return Columns(names, is_whole=False) if names else UNKNOWN_COLUMNS


def _merged(left: list[Passed], right: list[Passed], join: JoinClause) -> list[Passed]:
    on_left, on_right = ({each.name.lower(): each for each in reversed(side)} for side in (left, right))
    names = [each.name for each in join.using] or [each.name for each in left if each.name.lower() in on_right]
    shared = {name.lower(): name for name in names if name not in ("", STAR)}
    first = [on_left.get(key) or Passed(name, on_left.get(STAR, left[0]).place, name) for key, name in shared.items()]
    return first + [_without(each, frozenset(shared)) for each in (*left, *right) if each.name.lower() not in shared]


def _without(field: Passed, names: frozenset[str]) -> Passed:
    return field._replace(left_out=field.left_out | names) if field.name == STAR else field


def _modified(fields: list[Passed], star: Star) -> Sequence[Output | Passed]:
    """Apply ILIKE, EXCLUDE, REPLACE and RENAME. What they name among unlisted columns follows those."""
    if not (star.pattern or star.excluded or star.replaced or star.renamed):
        return fields
    glob = star.pattern.lower().translate({ord("%"): "*", ord("_"): "?", ord("["): "[[]"}) or "*"
    excluded = {each.name.lower() for each in star.excluded}
    replaced = {each.name.lower(): Output(each.name, value) for each, value in star.replaced}
    renamed = {each.name.lower(): (each.name, new) for each, new in star.renamed}
    named = frozenset((*excluded, *replaced, *renamed))
    listed = {each.name.lower() for each in fields}
    kept: list[Output | Passed] = []
    for field in fields:
        key = field.name.lower()
        if key == STAR:
            kept.append(_without(field, named))
            kept += [Passed(new, field.place, old) for name, (old, new) in renamed.items() if name not in listed]
        elif key not in excluded and fnmatchcase(key, glob):
            name = renamed[key][1] if key in renamed else field.name
            kept.append(Output(name, replaced[key].value) if key in replaced else field._replace(name=name))
    late = [output for key, output in replaced.items() if key not in listed]
    # They keep their own places, which are not known.
    return [*kept, *late, *kept[:1]] if late else kept
