"""Find the joins that repeat rows where it changes a result: under SUM or AVG, or in an UPDATE or MERGE."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

from sqlguard.binding.binder import Binder, binder_of
from sqlguard.binding.references import tested_references
from sqlguard.catalogue.catalogue import Catalogue
from sqlguard.joins.blocks import QueryBlock
from sqlguard.joins.joins import Join
from sqlguard.joins.sources import Made, Source
from sqlguard.keys.grain import Cardinality, Cell, Grain, Repeat, bound_value, cells_behind, cells_in, cells_of, inside
from sqlguard.model import limits
from sqlguard.model.expressions import ColumnRef, Expression, Form, TermKind, Value
from sqlguard.model.facts import WriteClause
from sqlguard.model.findings import Doubt, Location
from sqlguard.model.names import TableName
from sqlguard.model.queries import Query

_SUMS = ("sum", "avg")


class FanOut(NamedTuple):
    """`join` can match several rows of `source` to one of `repeated`, which changes a result at `use`.

    `location` is the join's or, if the join is in another file, that of the table read that leads there.
    `column` is the one that is summed. `doubts` say what it lacks to be sure of harm.
    """

    join: Join
    location: Location
    repeated: Source
    source: Source
    cardinality: Cardinality
    effect: Literal["sum", "update", "merge"]
    use: Location
    column: str = ""
    doubts: tuple[Doubt, ...] = ()


def fan_outs(binder: Binder) -> Iterator[FanOut]:
    for index, query in enumerate(binder.queries):
        if query.relations and (sums := list(_sums(query))):
            yield from _under_sums(QueryBlock(binder, index), sums)
    for write in binder.facts.writes:
        if not write.table and "update" in (write.operation, *write.actions) and binder.queries[write.query].joins:
            yield from _under_write(QueryBlock(binder, write.query), write)


def _under_write(block: QueryBlock, write: WriteClause) -> Iterator[FanOut]:
    if block.statement.incomplete:
        return
    # A second match fails a MERGE. It changes an UPDATE only if it brings another value.
    is_merge = write.operation == "merge"
    assigned = [output.value for output in block.query.outputs if output.name.lower() in write.column_names]
    cells = cells_behind(block, filter(None, (bound_value(block, value) for value in assigned)))
    if not is_merge and all(at == write.relation for at, _ in cells):
        return
    grain, use = Grain(block, [write.relation]), block.binder.locate(write.start, write.end)
    for repeat in grain.repeats() if is_merge else grain.repeats_that_vary(cells):
        if join := _join_of(block, repeat):
            sources = block.source(write.relation), block.source(repeat.relation)
            cardinality = repeat.cardinality
            # With part of its key and more, the join may be on another key.
            adds_up = cardinality.columns.isdisjoint(cardinality.key.column_set) and _adds_up(block, write, repeat)
            doubts = _doubts_of_repeats(block.binder, cardinality, adds_up)
            yield FanOut(join, join.location, *sources, cardinality, "merge" if is_merge else "update", use, "", doubts)


def _adds_up(block: QueryBlock, write: WriteClause, repeat: Repeat) -> bool:
    """Whether a write adds the matched row's value to a total, as is done for each of many rows."""
    for output in block.query.outputs:
        if output.value.expression.is_operator("+", "-"):
            cells = cells_in(block, [output.value])
            if (write.relation, output.name.lower()) in cells and any(at == repeat.relation for at, _ in cells):
                return True
    return False


def _doubts_of_repeats(binder: Binder, cardinality: Cardinality, is_added_up: bool) -> tuple[Doubt, ...]:
    """That no key makes some columns unique does not show that rows repeat. A longer key does, and so do totals."""
    table, columns = cardinality.table, cardinality.columns
    if (
        cardinality.is_shown
        or is_added_up
        or binder.catalogue.memo.ask(False, _is_totalled, binder.catalogue, table, columns)
    ):
        return cardinality.doubts
    listed = ", ".join(sorted(columns))
    what = f"nothing shows that {table} has several rows for one ({listed})"
    return *cardinality.doubts, Doubt("fault", what, "if it has not, declare that key", "note")


def _is_totalled(catalogue: Catalogue, table: TableName, columns: frozenset[str]) -> bool:
    """Whether any script groups a table's rows by just these columns."""
    for binder in (binder_of(catalogue.files[path], catalogue) for path in catalogue.index.readers(table)):
        for index, query in enumerate(binder.queries):
            # One with HAVING may be there to check that no row repeats.
            if query.group_by and not query.having and any(each.value.form == Form.AGGREGATE for each in query.outputs):
                block = QueryBlock(binder, index)
                cells = cells_in(block, query.group_by)
                origins = (origin for at, column in cells for origin in block.source(at).origins(column))
                if {each.surface_column.lower() for each in origins if each.surface.may_be(table)} == columns:
                    return True
    return False


def _sums(query: Query) -> Iterator[Value]:
    """What each SUM and AVG takes from every row. The columns of its FILTER and PARTITION BY count as steering."""
    tested = (value for condition in (query.having, query.qualify) if condition for value in condition.values())
    values = (*(output.value for output in query.outputs), *tested, *(value for _, value in query.clauses))
    for terms in [value.terms for value in values if value.form >= Form.AGGREGATE]:
        for call in (Expression(terms, at) for at, term in enumerate(terms) if term.name in _SUMS and term.aggregates):
            if any(term.aggregates or term.kind == TermKind.SUBQUERY for term in call.all_terms[:-1]):
                continue
            taken, steering = _taken(call), call.columns
            while (around := call.parent) and around.is_operator("filter", "over") and around.operands[0] == call:
                steering += [
                    each for part in around.operands[1:] if not part.is_operator("order by") for each in part.columns
                ]
                call = around
            # Over a window of a grouped query, it sums groups.
            if taken and not (call.is_operator("over") and query.group_by is not None):
                others = set(steering).difference(taken)
                yield Value(Form.COMPUTED, tuple(taken), steering=tuple(each for each in steering if each in others))


def _taken(call: Expression) -> list[ColumnRef]:
    """The columns whose values reach an aggregate. With DISTINCT, their repeats do not."""
    found: list[ColumnRef] = []
    pending = [each for each in call.operands[:1] if not each.is_operator("distinct")]
    while pending:
        expression = pending.pop()
        found += filter(None, [expression.term.column])
        pending += reversed(expression.inputs)
    return found


def _under_sums(block: QueryBlock, sums: list[Value]) -> Iterator[FanOut]:
    query, seen = block.query, set()
    if block.statement.incomplete or not (query.joins or block.source(0).inner_query()):
        return
    top = _Level(block, cells_in(block, query.group_by or ()), [])
    cells = cells_of(block, (block.binder.bind(block.index, each) for value in sums for each in value.columns))
    totalled = {origin.table.key for at, column in set(cells) for origin in block.source(at).origins(column)}
    for value in sums:
        if (made := bound_value(block, value)) and (behind := frozenset(cells_behind(block, [made]))) not in seen:
            seen.add(behind)
            reference = value.columns[0]
            use = block.binder.locate(reference.start, reference.end)
            yield from _under_sum(top, made, use, totalled)


def _under_sum(top: _Level, made: Made, use: Location, totalled: set[str]) -> Iterator[FanOut]:
    """Follows what is summed down through the CTEs, temp tables and views that pass its rows on.

    `totalled` has the keys of all the tables whose values the query sums.
    """
    pending: list[tuple[_Level, list[Made], Location | None]] = [(top, [made], None)]
    for _ in range(limits.TRACE_STEPS):
        if not pending:
            return
        level, summed, exit_point = pending.pop()
        block = level.block
        if not (values := cells_of(block, (bound for made in summed for bound in made.columns))):
            continue
        cells = cells_behind(block, summed)
        pinned, source = frozenset(at for at, _ in cells), block.source(values[0][0])
        for repeat in level.new_repeats(pinned):
            if join := _join_of(block, repeat):
                repeater = block.source(repeat.relation)
                is_added_up = repeat.cardinality.table.key in totalled
                doubts = _doubts_of_repeats(block.binder, repeat.cardinality, is_added_up)
                if not (exit_point or is_added_up) and repeat.relation == 0:
                    what = f"the query starts from {repeater.label}, so a value for each of its rows may be meant"
                    doubts += (Doubt("fault", what, at_most="note"),)
                location = exit_point or join.location
                yield FanOut(join, location, source, repeater, repeat.cardinality, "sum", use, values[0][1], doubts)
        if len(pinned) == 1 and (below := level.below(source)):
            pending += [
                (below[inner.index], made, exit_point or (source.location if inner.binder.path != use.path else None))
                for inner, made in inside(source, {column for _, column in cells})
                if inner.index in below
            ]


class _Level:
    """A query on the way down from an aggregation, with what all the sums that pass through it share.

    `keys` are what the declared keys of the tables on the way are made of here.
    """

    def __init__(self, block: QueryBlock, grouped: list[Cell], keys: list[list[Cell]]) -> None:
        self.block, self._grouped, self._keys = block, grouped, keys
        self._judged: set[frozenset[int]] = set()
        self._below: dict[int, dict[int, _Level]] = {}

    def new_repeats(self, pinned: frozenset[int]) -> Iterator[Repeat]:
        if not self.block.query.joins or pinned in self._judged:
            return
        self._judged.add(pinned)
        grain = Grain(self.block, pinned, grouped=self._grouped)
        # A key says what a row of the result is: one of the summed rows, or one of those that repeat them.
        if not any(all(map(grain.knows, key)) for key in self._keys):
            in_keys = {at for key in self._keys for at, column in key if not grain.knows((at, column))}
            for repeat in grain.repeats():
                is_shown = repeat.cardinality.is_shown or repeat.relation in in_keys
                yield repeat._replace(cardinality=repeat.cardinality._replace(is_shown=is_shown))

    def below(self, source: Source) -> dict[int, _Level]:
        """The queries whose rows a source passes on one for one, by their indexes."""
        if source.index not in self._below:
            selects = inside(source, self._narrowing(source)) if source.inner_query() else []
            keys = self._keys_inside(source) if selects else {}
            self._below[source.index] = {
                inner.index: _Level(inner, cells_behind(inner, made), keys.get(inner.index, []))
                for inner, made in selects
                if inner.query.group_by is None and not inner.query.distinct
            }
        return self._below[source.index]

    def _keys_inside(self, source: Source) -> dict[int, list[list[Cell]]]:
        declared = [key.column_set for key in source.definition.unique_keys] if source.definition else []
        passed = [{column for _, column in key} for key in self._keys if all(at == source.index for at, _ in key)]
        found = defaultdict(list)
        for key in (*declared, *passed):
            for inner, made in inside(source, key):
                if cells := cells_behind(inner, made):
                    found[inner.index].append(cells)
        return found

    def _narrowing(self, source: Source) -> set[str]:
        """The columns of a source that the query tests or groups by."""
        block = self.block
        tested = cells_of(block, (block.binder.bind(block.index, ref) for ref in tested_references(block.query)))
        using = {each.name.lower() for clause in block.query.joins for each in clause.using}
        return using | {column for at, column in (*self._grouped, *tested) if at == source.index}


def _join_of(block: QueryBlock, repeat: Repeat) -> Join | None:
    """The join that has the two relations on its two sides."""
    earlier, later = sorted((repeat.relation, repeat.partner))
    clauses = [clause for clause in block.query.joins if earlier < clause.first <= later <= clause.last]
    return (
        Join(block, min(clauses, key=lambda clause: clause.first)) if clauses and repeat.cardinality.is_firm else None
    )
