"""Work out from keys which of a query's relations can give several rows for one row of another.

Whatever is unknown is taken to give one row, so that only known keys lead to a claim.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sqlguard.binding.binder import Binder
from sqlguard.binding.bindings import Binding, Bound
from sqlguard.binding.references import tested_references
from sqlguard.catalogue.tables import Table, UniqueKey
from sqlguard.joins.blocks import QueryBlock
from sqlguard.joins.links import EQUALS, Test
from sqlguard.joins.sources import Made, Source, declared_type, made_of, output_value
from sqlguard.keys.keys import Keys
from sqlguard.lineage.nodes import Label, OfQuery, Wanted
from sqlguard.lineage.outputs import of_value
from sqlguard.lineage.step import step
from sqlguard.model import limits, naming
from sqlguard.model.dialects import word_set
from sqlguard.model.expressions import ColumnRef, Form, Value
from sqlguard.model.findings import Doubt
from sqlguard.model.names import TableName

# A relation's index, and one of its columns in lower case.
Cell = tuple[int, str]

_ONE_MATCH = word_set("SEMI ANTI ASOF ANY POSITIONAL")


class Cardinality(NamedTuple):
    """The evidence that rows can agree on some columns: they do not cover this key, or any other.

    A surrogate key alone shows little, since natural keys often go undeclared. It `is_firm` when one of
    the columns is part of a longer key, or refers to a parent. It `is_shown` only when they are all within a longer
    key, or a query's groups are finer than they are.
    """

    table: TableName
    key: UniqueKey
    is_firm: bool
    # One of the columns is named like the table's own code.
    may_be_natural: bool = False
    is_shown: bool = False
    # Those of `table`, in lower case.
    columns: frozenset[str] = frozenset()
    doubts: tuple[Doubt, ...] = ()


class Repeat(NamedTuple):
    """Several rows of `relation` can match one of `partner`, an index in the same query."""

    relation: int
    partner: int
    cardinality: Cardinality


class Grain:
    """Starts from one row of each `pinned` relation, and one value for each `given` and `grouped` column."""

    def __init__(
        self, block: QueryBlock, pinned: Iterable[int] = (), given: Iterable[Cell] = (), grouped: Iterable[Cell] = ()
    ) -> None:
        self._block = block
        self._settled = set(pinned)
        self._known: dict[int, set[str]] = defaultdict(set)
        # For each relation that the starting rows lead to, the one that it is reached from, or else itself.
        self._partners = {at: at for at in self._settled}
        # For each relation: the equalities that its columns are in, as (needed, then known).
        self._equalities: dict[int, list[tuple[list[Cell], list[Cell]]]] = defaultdict(list)
        # Relations that a range, a subquery or an anti-join may narrow to one row.
        self._narrowed: set[int] = set()
        self._pending = set(range(len(block.query.relations)))
        for cell in given:
            self._partners[cell[0]] = cell[0]
            self._learn([cell])
        self._learn(grouped)
        self._read_predicates()
        self._spread()
        self._settle_lookups()

    def knows(self, cell: Cell) -> bool:
        return cell[0] in self._settled or cell[1] in self._known[cell[0]]

    def repeats(self) -> Iterator[Repeat]:
        """Each relation that multiplies the rows. It is then pinned, to show what else does."""
        while loose := self._partners.keys() - self._settled:
            at = min(loose)
            cardinality = self._cardinality(at)
            self._settled.add(at)
            self._pending.add(at)
            self._spread()
            if cardinality:
                yield Repeat(at, self._partners[at], cardinality)

    def repeats_that_vary(self, cells: list[Cell]) -> Iterator[Repeat]:
        """Those that give one of these columns several values."""
        varying = [cell for cell in cells if not self.knows(cell)]
        if varying:
            for repeat in self.repeats():
                if any(map(self.knows, varying)):
                    varying = [cell for cell in varying if not self.knows(cell)]
                    yield repeat

    def _read_predicates(self) -> None:
        block = self._block
        padded: set[int] = set()
        for clause in block.query.joins:
            joined = range(clause.first, clause.last + 1)
            if not _ONE_MATCH.isdisjoint(clause.kind.split()):
                self._narrowed.update(joined)
            if not clause.kind.startswith(("INNER", "MERGE", "CROSS")):
                padded.update(joined if clause.kind.startswith("LEFT") else range(clause.left, clause.last + 1))
            if clause.style == "lateral" and block.query.relations[clause.first].kind == "subquery":
                self._partners.setdefault(clause.first, clause.first - 1)
            for key in block.using_keys(clause):
                self._equate(*([(side.source.index, side.columns[0].lower())] for side in key))
            for test in block.on(clause):
                self._read_test(test)
        for test in block.where:
            self._read_test(test)
            if test.condition.operator == "is null" and test.required:
                self._narrowed |= padded & {at for at, _ in self._cells(test.left)}

    def _read_test(self, test: Test) -> None:
        condition, left, right = test.condition, self._cells(test.left), self._cells(test.right)
        relations = {at for at, _ in (*left, *right)}
        is_correlated = any(query != self._block.index for query, _ in test.places())
        self._learn((at, column) for at, column in (*left, *right) if _picks_one(self._block.source(at), column))
        if any(side and side.subqueries for side in (condition.left, condition.right)):
            self._narrowed |= relations
        elif condition.operator in EQUALS and test.required:
            self._equate(left, right)
            self._partners |= {at: at for at in relations if is_correlated and at not in self._partners}
        elif len(relations) + is_correlated > 1 or (condition.operator == "between" and right):
            self._narrowed |= relations
        elif condition.operator in (*EQUALS, "in", "true", "is true", "is false", "is null"):
            self._learn((*left, *right))

    def _cells(self, side: list[tuple[ColumnRef, Binding]]) -> list[Cell]:
        return cells_of(self._block, (bound for _, bound in side))

    def _equate(self, left: list[Cell], right: list[Cell]) -> None:
        for needed, then in ((left, right), (right, left)):
            self._learn(() if needed else then)
            for at in {at for at, _ in needed}:
                self._equalities[at].append((needed, then))

    def _learn(self, cells: Iterable[Cell]) -> None:
        for at, column in cells:
            if not self.knows((at, column)):
                self._known[at].add(column)
                self._pending.add(at)

    def _spread(self) -> None:
        while self._pending:
            at = self._pending.pop()
            if at not in self._settled and self._is_single(at):
                self._settled.add(at)
            leads_on = at in self._partners and (at in self._settled or self._partners[at] == at)
            for needed, then in self._equalities[at]:
                if all(map(self.knows, needed)):
                    self._learn(then)
                    if leads_on:
                        for other, _ in then:
                            if other not in self._partners:
                                self._partners[other] = at
                                self._pending.add(other)

    def _is_single(self, at: int) -> bool:
        if not self._known[at] and at not in self._partners:
            return bool(self._block.source(at).is_unique_on(()))
        return at in self._narrowed or not self._cardinality(at)

    def _cardinality(self, at: int) -> Cardinality | None:
        cardinality = several_rows(self._block.source(at), self._known[at])
        # For given columns, only the query that gave them can tell what they refer to.
        if cardinality and cardinality.may_be_natural and at not in self._partners:
            return None
        if not cardinality or cardinality.is_firm or self._partners.get(at, at) == at:
            return cardinality
        return cardinality._replace(is_firm=True) if self._is_child(at, cardinality) else None

    def _is_child(self, at: int, cardinality: Cardinality) -> bool:
        """Whether a relation is joined to its partner's declared key, or on a column named for a parent."""
        partner, table = self._block.source(self._partners[at]), cardinality.table
        pairs = {
            (column, its_column)
            for needed, then in self._equalities[at]
            for (_, column), (other, its_column) in zip(needed, then, strict=False)
            if other == partner.index
        }
        if cardinality.may_be_natural and self._known[at] != {column for column, _ in pairs}:
            return False
        matched: dict[Table | None, set[str]] = defaultdict(set)
        for column, its_column in pairs:
            origins = [origin for origin in partner.origins(its_column) if origin.exact]
            # `order_item.order_id` has a parent, whatever it is joined to.
            parents = [origin.table.name for origin in origins]
            if len(pairs) == 1:
                parents += naming.words(table.name)[:-1]
            is_reference = naming.has_key_word(column) and not naming.is_named_after(column, table.name)
            has_parent = any(naming.is_named_after(column, parent) for parent in parents)
            if (
                is_reference
                and not cardinality.may_be_natural
                and (has_parent or (len(pairs) == 1 and _names_a_table(partner, column)))
            ):
                return True
            matched[partner.definition].add(its_column)
            for origin in (origin for origin in origins if not origin.table.may_be(table)):
                matched[partner.binder.table(origin.table, self._block.query.statement)].add(origin.column.lower())
        return any(key.column_set <= on for parent, on in matched.items() if parent for key in parent.unique_keys)

    def _settle_lookups(self) -> None:
        """A report by a lookup table's label has one of that table's rows in each group."""
        for at in [at for at, known in self._known.items() if known and at not in self._partners]:
            joined_on = {column for needed, _ in self._equalities[at] for _, column in needed}
            if self._block.source(at).is_unique_on(joined_on):
                self._settled.add(at)
                self._pending.add(at)
        self._spread()


def cells_of(block: QueryBlock, columns: Iterable[Binding]) -> list[Cell]:
    """The columns that belong to the query's own relations."""
    return [(b.relation, b.column.lower()) for b in columns if isinstance(b, Bound) and b.query == block.index]


def cells_in(block: QueryBlock, values: Iterable[Value]) -> list[Cell]:
    """The own columns of some values, seen through select-list aliases."""
    binder, index = block.binder, block.index
    found: list[Binding] = []
    for reference in (ref for value in values for ref in value.references):
        found.append(binder.bind(index, reference))
        if not reference.qualifier and reference.name.lower() in binder.output_positions(index):
            made = made_of(step(OfQuery(binder, Wanted(reference.name), index)))
            found += (*made.columns, *made.steering) if made else ()
    return cells_of(block, found)


def inside(source: Source, columns: Iterable[str]) -> list[tuple[QueryBlock, list[Made]]]:
    """Each SELECT whose rows a source holds untouched, and what these columns are made of there."""
    inner, names = source.inner_query(), sorted(columns)
    if not inner or source.is_rewritten(names):
        return []
    outputs = tuple(output for name in names if (output := source.inner_column(name)))
    # A view may be a union of hundreds, and be summed by as many scripts.
    return inner[0].memo.ask([], _selects_of, *inner, outputs) if len(outputs) == len(names) else []


def _selects_of(binder: Binder, index: int, outputs: tuple[OfQuery, ...]) -> list[tuple[QueryBlock, list[Made]]]:
    return list(_selects(QueryBlock(binder, index), list(outputs)))


def _selects(block: QueryBlock, outputs: list[OfQuery]) -> Iterator[tuple[QueryBlock, list[Made]]]:
    query = block.query
    if query.thinned or query.one_row or block.statement.incomplete or (query.branches and query.distinct):
        return
    if query.branches:
        by_branch = [
            {node.query: node for node, _, certainty, *_ in step(output) if isinstance(node, OfQuery) and not certainty}
            for output in outputs
        ]
        for branch in query.branches:
            if all(branch in each for each in by_branch):
                yield from _selects(QueryBlock(block.binder, branch), [each[branch] for each in by_branch])
        return
    # A predicate on a rank or a total may keep one row of each group.
    if any((value := output_value(output)) and value.form >= Form.AGGREGATE for output in outputs):
        return
    plain = [made for output in outputs if (made := made_of(step(output))) and made.label < Label.AGGREGATED]
    if len(plain) == len(outputs):
        yield block, plain


def bound_value(block: QueryBlock, value: Value) -> Made | None:
    return made_of(of_value(block.binder, block.index, value, Wanted()))


def cells_behind(block: QueryBlock, values: Iterable[Made]) -> list[Cell]:
    return cells_of(block, (bound for made in values for bound in (*made.columns, *made.steering)))


def several_rows(source: Source, columns: Iterable[str]) -> Cardinality | None:
    """Known keys that show that several of a source's rows can agree on these columns."""
    return source.binder.memo.ask(None, _several_rows, source, frozenset(map(str.lower, columns)))


def _several_rows(source: Source, columns: frozenset[str]) -> Cardinality | None:
    if any(_picks_one(source, column) for column in columns) or source.is_unique_on(columns):
        return None
    table = source.definition
    if table and table.unique_keys:
        found = None if source.relation.column_aliases else _by_declared_keys(source, table, columns)
        return found if found and (found.is_shown or not _is_thinned(source, columns)) else None
    selects = inside(source, columns)
    # A predicate on a constant may pick another branch of a union.
    plain = [each for each in selects if len(selects) == 1 or all(made.columns for made in each[1])]
    return next(filter(None, (_several_selected(*select) for select in plain)), None)


def _several_selected(block: QueryBlock, made: list[Made]) -> Cardinality | None:
    grain, query = Grain(block, given=cells_behind(block, made)), block.query
    if query.group_by is None and not query.distinct:
        return next((repeat.cardinality for repeat in grain.repeats()), None)
    grouping = [output.value for output in query.outputs] if query.group_by is None else query.group_by
    plain = [each for value in grouping if (each := bound_value(block, value))]
    # A name or an amount beside the key is likely to depend on it.
    finer = [
        (at, column)
        for at, column in cells_behind(block, plain)
        if naming.is_named_like_key(column) or block.source(at).is_in_declared_key(column)
    ]
    return next((repeat.cardinality._replace(is_shown=True) for repeat in grain.repeats_that_vary(finer)), None)


def _is_thinned(source: Source, columns: frozenset[str]) -> bool:
    """Whether DISTINCT ON, QUALIFY or a test of a rank keeps one row for these columns, here or in an inner query."""
    return source.binder.memo.ask(False, _thinned, source, columns)


def _thinned(source: Source, columns: frozenset[str]) -> bool:
    if not (inner := source.inner_query()):
        return False
    block = QueryBlock(*inner)
    query, outputs = block.query, [output for name in columns if (output := source.inner_column(name))]
    tested = list(tested_references(query))
    # What makes a rank is not known because the rank is.
    known = {cell for each in outputs if (made := made_of(step(each))) for cell in cells_of(block, made.columns)}
    known |= block.fixed
    named = {each.name.lower() for each in tested if not each.qualifier}
    ranks = [
        *filter(None, map(output_value, outputs)),
        *(each.value for each in query.outputs if each.name.lower() in named),
    ]
    groups = [value.references for clause, value in query.clauses if clause == "distinct on"]
    groups += [
        each for value in (*ranks, *(query.qualify.values() if query.qualify else ())) for each in _partitions(value)
    ]
    if any(known.issuperset(cells_of(block, (block.binder.bind(block.index, ref) for ref in each))) for each in groups):
        return True
    cells = cells_of(block, (block.binder.bind(block.index, each) for each in tested))
    below = known | {(at, column) for at, column in cells if _is_rank(block.source(at), column)}
    return any(
        _is_thinned(block.source(relation), frozenset(column for at, column in below if at == relation))
        for relation in {at for at, _ in known}
    )


def _partitions(value: Value) -> list[tuple[ColumnRef, ...]]:
    """The columns that a rank is counted within, if a value is one."""
    if not value.expression.is_operator("over") or value.columns:
        return []
    parts = value.expression.operands[1:]
    return [tuple(column for part in parts if not part.is_operator("order by") for column in part.columns)]


def _is_rank(source: Source, column: str) -> bool:
    """Whether a column is a window function's value, or a copy of one."""
    for _ in range(limits.TRACE_STEPS):
        output = source.inner_column(column) if source.inner_query() else None
        made = made_of(step(output)) if output else None
        if output and (value := output_value(output)) and value.form == Form.WINDOW:
            return True
        if not (output and made and made.label == Label.COPIED and len(made.columns) == 1):
            break
        source, column = Source(output.binder, *made.columns[0][:2]), made.columns[0].column
    return False


def _by_declared_keys(source: Source, table: Table, columns: frozenset[str]) -> Cardinality | None:
    key = max(table.unique_keys, key=lambda key: (len(key.column_set & columns), key.primary))
    if not table.doubtful.isdisjoint(key.column_set | columns):
        return None
    foreign_keys = Keys(source.binder.catalogue).stated(table.name, table)
    keyed = key.column_set.union(*(map(str.lower, each.columns) for each in (*table.foreign_keys, *foreign_keys)))
    may_be_natural = any(naming.is_named_like_natural_key(column, table.name.name) for column in columns - keyed)
    # A key that holds a shorter one says nothing of its other columns.
    is_shown = columns < key.column_set and not any(each.column_set < key.column_set for each in table.unique_keys)
    is_firm = not may_be_natural and not keyed.isdisjoint(columns)
    return Cardinality(table.name, key, is_firm, may_be_natural, is_shown, columns, table.doubts)


def _names_a_table(source: Source, column: str) -> bool:
    """Whether the project defines the `orders` that `order_id` speaks of."""
    named = naming.stem(column)
    names = {glue.join(named) + plural for glue in ("", "_") for plural in ("", "s", "es")}
    return bool(named and any(source.binder.catalogue.schemas_of(TableName(name)) for name in names))


def _picks_one(source: Source, column: str) -> bool:
    """A key's column is judged by its key, whatever its name. But one instant can pick one version of a row."""
    if not naming.is_named_like_selector(column):
        return source.binder.memo.ask(False, _is_rank, source, column)
    declared = declared_type(source, column)
    return bool(declared and declared.family == "time") or not source.is_in_declared_key(column)
