"""Find the joins that repeat rows where it changes a result: under SUM or AVG, or in an UPDATE or MERGE."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from sqlguard.binding.binder import Binder
from sqlguard.binding.references import tested_references
from sqlguard.joins.joins import Join
from sqlguard.joins.scope import Scope
from sqlguard.joins.sources import Made, Source
from sqlguard.keys.grain import Cell, Grain, Many, Repeat, bound_value, cells_behind, cells_in, cells_of, inside
from sqlguard.model import limits
from sqlguard.model.expressions import Form
from sqlguard.model.facts import WriteClause
from sqlguard.model.findings import Location


class FanOut(NamedTuple):
    """`join` can match several rows of `source` to one of `repeated`, which changes a result at `use`.

    `location` is the join's or, if the join is in another file, that of the table read that leads there.
    `column` is the one that is summed.
    """

    join: Join
    location: Location
    repeated: Source
    source: Source
    many: Many
    effect: Literal["sum", "update", "merge"]
    use: Location
    column: str = ""


def fan_outs(binder: Binder) -> Iterator[FanOut]:
    for index, query in enumerate(binder.queries):
        if query.summed and query.relations:
            yield from _under_sums(Scope(binder, index))
    for write in binder.facts.writes:
        if not write.table and "update" in (write.operation, *write.actions) and binder.queries[write.query].joins:
            yield from _under_write(Scope(binder, write.query), write)


def _under_write(scope: Scope, write: WriteClause) -> Iterator[FanOut]:
    if scope.statement.incomplete:
        return
    # A second match fails a MERGE. It changes an UPDATE only if it brings another value.
    is_merge = write.operation == "merge"
    assigned = [output.value for output in scope.query.outputs if output.name.lower() in write.column_names]
    cells = cells_behind(scope, filter(None, (bound_value(scope, value) for value in assigned)))
    if not is_merge and all(at == write.relation for at, _ in cells):
        return
    grain, use = Grain(scope, [write.relation]), scope.binder.locate(write.start, write.end)
    for repeat in grain.repeats() if is_merge else grain.repeats_that_vary(cells):
        if join := _join_of(scope, repeat):
            sources = scope.source(write.relation), scope.source(repeat.relation)
            yield FanOut(join, join.location, *sources, repeat.many, "merge" if is_merge else "update", use)


def _under_sums(scope: Scope) -> Iterator[FanOut]:
    query, seen = scope.query, set()
    if scope.statement.incomplete or not (query.joins or scope.source(0).inner_query()):
        return
    top = _Level(scope, cells_in(scope, query.group_by or ()))
    for value in query.summed:
        sums_groups = value.form == Form.AGGREGATE or (value.form == Form.WINDOW and query.group_by is not None)
        made = None if sums_groups or not value.columns else bound_value(scope, value)
        if made and (cells := frozenset(cells_behind(scope, [made]))) not in seen:
            seen.add(cells)
            reference = value.columns[0]
            use = scope.binder.locate(reference.start, reference.end)
            yield from _under_sum(top, made, use)


def _under_sum(top: _Level, made: Made, use: Location) -> Iterator[FanOut]:
    """Follows what is summed down through the CTEs, temp tables and views that pass its rows on."""
    pending: list[tuple[_Level, list[Made], Location | None]] = [(top, [made], None)]
    for _ in range(limits.TRACE_STEPS):
        if not pending:
            return
        level, summed, exit_point = pending.pop()
        scope = level.scope
        if not (values := cells_of(scope, (bound for made in summed for bound in made.columns))):
            continue
        cells = cells_behind(scope, summed)
        pinned, source = frozenset(at for at, _ in cells), scope.source(values[0][0])
        for repeat in level.new_repeats(pinned):
            if join := _join_of(scope, repeat):
                repeater = scope.source(repeat.relation)
                yield FanOut(join, exit_point or join.location, source, repeater, repeat.many, "sum", use, values[0][1])
        if len(pinned) == 1 and (below := level.below(source)):
            pending += [
                (below[inner.index], made, exit_point or (source.location if inner.binder.path != use.path else None))
                for inner, made in inside(source, {column for _, column in cells})
                if inner.index in below
            ]


class _Level:
    """A query on the way down from an aggregation, with what all the sums that pass through it share."""

    def __init__(self, scope: Scope, grouped: list[Cell]) -> None:
        self.scope, self._grouped = scope, grouped
        self._judged: set[frozenset[int]] = set()
        self._below: dict[int, dict[int, _Level]] = {}

    def new_repeats(self, pinned: frozenset[int]) -> Iterator[Repeat]:
        if self.scope.query.joins and pinned not in self._judged:
            self._judged.add(pinned)
            yield from Grain(self.scope, pinned, grouped=self._grouped).repeats()

    def below(self, source: Source) -> dict[int, _Level]:
        """The queries whose rows a source passes on one for one, by their indexes."""
        if source.index not in self._below:
            selects = inside(source, self._narrowing(source)) if source.inner_query() else []
            self._below[source.index] = {
                inner.index: _Level(inner, cells_behind(inner, made))
                for inner, made in selects
                if inner.query.group_by is None and not inner.query.distinct
            }
        return self._below[source.index]

    def _narrowing(self, source: Source) -> set[str]:
        """The columns of a source that the query tests or groups by."""
        scope = self.scope
        tested = cells_of(scope, (scope.binder.bind(scope.index, ref) for ref in tested_references(scope.query)))
        using = {each.name.lower() for clause in scope.query.joins for each in clause.using}
        return using | {column for at, column in (*self._grouped, *tested) if at == source.index}


def _join_of(scope: Scope, repeat: Repeat) -> Join | None:
    """The join that has the two relations on its two sides."""
    earlier, later = sorted((repeat.relation, repeat.partner))
    clauses = [clause for clause in scope.query.joins if earlier < clause.first <= later <= clause.last]
    return Join(scope, min(clauses, key=lambda clause: clause.first)) if clauses and repeat.many.is_firm else None
