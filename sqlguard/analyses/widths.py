"""Find the lists that are matched by position, and are not of one length."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

from sqlguard.analyses.renderings import in_every_rendering
from sqlguard.binding.binder import Binder
from sqlguard.binding.bindings import Bound
from sqlguard.binding.headings import Passed
from sqlguard.catalogue.columns import Columns
from sqlguard.catalogue.tables import Table
from sqlguard.joins.sources import Source
from sqlguard.lineage.fills import is_definition
from sqlguard.lineage.writes import targets_of
from sqlguard.model.dialects import Family
from sqlguard.model.expressions import Form
from sqlguard.model.facts import Fill, WriteClause
from sqlguard.model.findings import Doubt, Location
from sqlguard.model.names import TableName
from sqlguard.model.queries import NO_QUERY, Query, SemiJoin
from sqlguard.model.routines import RESULT, Assignment
from sqlguard.reading.excerpt import HOLE

Kind = Literal["listed", "table", "branch", "row", "names", "variables", "operands", "scalar", "assigned", "result"]
# SQL Server fills a column of these types itself.
_ROW_VERSIONS = ("rowversion", "timestamp")
_RETURN_BY_POSITION = (Family.POSTGRES, Family.SNOWFLAKE, Family.HIVE)
_CURSORS = 8
_SHOWN = 3


class Miscount(NamedTuple):
    """A query gives `given` columns where `wanted` are due. `kind` says what wants them:

    an INSERT's `listed` columns or its `table`, another `branch` or `row`, a list of `names` or `variables`, the
    `operands` of IN, the place of a `scalar`, the columns `assigned` in `SET (a, b) = ...`, or a function's `result`.
    """

    kind: Kind
    location: Location
    wanted: int
    given: int
    # What wants them, where it has a name; and the table that tells this place from others in a baseline.
    name: str
    identity: str
    # The tables whose columns were counted, and where the other list is.
    tables: tuple[Table, ...] = ()
    other: Location | None = None
    # The server runs it, and loses or makes up the odd values.
    is_silent: bool = False
    doubts: tuple[Doubt, ...] = ()


def miscounts(binder: Binder) -> list[Miscount]:
    faults = list(_Counts(binder).faults())
    # A list that is too long in one rendering and too short in another may fit in those that are run.
    return [
        each
        for is_long in (False, True)
        for each in in_every_rendering(binder.facts, (f for f in faults if (f[1].given > f[1].wanted) == is_long))
    ]


class _Counts:
    def __init__(self, binder: Binder) -> None:
        self._binder, self._queries, self._dialect = binder, binder.queries, binder.dialect
        # The rows of VALUES that a write's own finding speaks for.
        self._written: set[int] = set()

    def faults(self) -> Iterator[tuple[int, Miscount]]:
        facts = self._binder.facts
        for write in facts.writes:
            for fill in () if is_definition(write) else write.fills:
                # The query of `INSERT ... EXEC` is a statement of its own.
                yield from ((self._queries[fill.query].statement, each) for each in self._filled(write, fill))
        for made in facts.definitions:
            # A column that has a type is declared beside the query's, in MySQL.
            if made.columns and made.query != NO_QUERY and not any(column.type for column in made.columns):
                place = self._binder.locate(made.start, made.end)
                named = self._named(made.query, len(made.columns), str(made.table), place)
                yield from ((made.statement, each) for each in named)
        for index, query in enumerate(self._queries):
            yield from ((query.statement, each) for each in self._in_query(index))
        yield from self._intos()
        yield from self._results()

    def _width(self, index: int) -> int | None:
        """None also for a set operation whose branches disagree, which is that one's fault."""
        query = self._queries[index]
        if any(self._queries[each].is_packed for each in (index, *query.branches, *query.limiting)):
            return None
        # A Hive function that stands alone may make any number of columns.
        if self._dialect.partitions_are_columns and len(query.outputs) == 1 and query.outputs[0].value.calls:
            return None
        if not query.branches or query.by_name:
            return self._binder.heading(index).columns.width
        widths = {self._width(branch) for branch in (*query.branches, *query.limiting)} - {None}
        return widths.pop() if len(widths) == 1 else None

    def _place(self, index: int) -> Location:
        query = self._queries[index]
        return self._binder.locate(query.start, query.start + (len("SELECT") if query.is_select else 1))

    def _fault(
        self, kind: Kind, query: int, wanted: int, name: str = "", at: Location | None = None, other: int = NO_QUERY
    ) -> Iterator[Miscount]:
        given = self._width(query)
        if given is None or given == wanted:
            return
        tables = _starred_tables(self._binder, [query] if other == NO_QUERY else [other, query])
        if tables is not None:
            place = None if other == NO_QUERY else self._place(other)
            counted = (self._binder.heading(each).columns for each in (query, other) if each != NO_QUERY)
            doubts = tuple(doubt for columns in counted for doubt in columns.doubts)
            yield Miscount(
                kind, at or self._place(query), wanted, given, name, self._identity(query), tables, place, doubts=doubts
            )

    def _identity(self, index: int) -> str:
        while self._queries[index].branches:
            index = self._queries[index].branches[0]
        return Source(self._binder, index, 0).identity if self._queries[index].relations else "(rows)"

    def _filled(self, write: WriteClause, fill: Fill) -> Iterator[Miscount]:
        if fill.assigns:
            yield from self._assigned(fill)
            return
        binder, query = self._binder, self._queries[fill.query]
        # What is no plain name may be a placeholder for several, or the argument of a function that is the target.
        if fill.by_name or any(column.unknown for column in fill.columns) or not (targets := targets_of(binder, write)):
            return
        table = None
        if fill.columns:
            # Whether the list repeats the columns of PARTITION differs by server.
            fitting = range(len(fill.columns) - len(fill.fixed), len(fill.columns) + len(fill.last) + 1)
        else:
            table = binder.table(binder.catalogue.real_name(targets[0], binder.file, write.statement), write.statement)
            fitting = self._row_widths(table, fill) if table else range(0)
        is_values = bool(query.branches) and not any(self._queries[each].is_select for each in query.branches)
        rows = query.branches if is_values else (fill.query,)
        wrong = [row for row in rows if (width := self._width(row)) is not None and width not in fitting]
        if not fitting or not wrong:
            return
        behind = _settled(binder, table, write.statement) if table else ()
        if behind is None:
            return
        self._written.add(fill.query)
        # A MERGE may insert far below its head.
        is_head = wrong[0] == rows[0] and write.operation != "merge"
        at = binder.locate(write.start, write.end) if is_head else None
        if fill.columns and write.operation == "merge":
            at = binder.locate(fill.columns[0].start, fill.columns[0].end)
        kind: Kind = "table" if table else "listed"
        for found in self._fault(kind, wrong[0], len(fill.columns) or fitting[-1], str(targets[0]), at):
            doubts = (*table.known_columns().doubts, *binder.guesses(write.table or targets[0], table)) if table else ()
            yield found._replace(identity=targets[0].key, tables=(*behind, *found.tables), doubts=doubts + found.doubts)

    def _row_widths(self, table: Table, fill: Fill) -> range:
        """The numbers of values that an INSERT with no column list may give."""
        width, dialect = table.known_columns().width, self._dialect
        if width is None:
            return range(0)
        optional = len(fill.fixed) + sum(
            column.is_generated or (dialect.skips_generated_columns and column.type in _ROW_VERSIONS)
            for column in table.columns.values()
        )
        if dialect.skips_generated_columns and table.hides_keys:
            optional = width - 1
        elif dialect.skips_generated_columns and table.source:
            optional += _may_have_identity(table.source.file.facts.queries[table.source.query])
        return range(1 if dialect.has_short_rows or table.kind == "view" else width - optional, width + 1)

    def _assigned(self, fill: Fill) -> Iterator[Miscount]:
        values = (output.value for output in self._queries[fill.query].outputs)
        for subquery, count in Counter(v.subqueries[0] for v in values if v.position >= 0 and v.subqueries).items():
            yield from self._fault("assigned", subquery, count)

    def _named(self, query: int, count: int, name: str, at: Location | None = None) -> Iterator[Miscount]:
        found = self._fault("names", query, count, name, at)
        return (each for each in found if each.given < count or not self._dialect.has_short_name_lists)

    def _in_query(self, index: int) -> Iterator[Miscount]:
        query = self._queries[index]
        if len(query.branches) + len(query.limiting) > 1 and not query.by_name and index not in self._written:
            yield from self._branches(sorted((*query.branches, *query.limiting)))
        for relation in query.relations:
            if relation.column_aliases and relation.query != NO_QUERY:
                is_cte, count = relation.kind == "cte", len(relation.column_aliases)
                for found in self._named(relation.query, count, relation.name if is_cte else relation.alias):
                    if not (is_cte and found.given < count and self._dialect.has_long_cte_lists):
                        yield found
        for semi in query.semi_joins:
            if self._takes_a_row(index, semi):
                yield from self._fault("operands", semi.query, len(semi.operands))
        if query.is_scalar and not self._dialect.has_row_subqueries:
            yield from self._fault("scalar", index, 1)

    def _takes_a_row(self, index: int, semi: SemiJoin) -> bool:
        """Whether IN surely has an operand for each column. One alone may be a row, and so may one column."""
        if not semi.operands or self._dialect.has_row_subqueries:
            return False
        first = semi.operands[0]
        if len(semi.operands) > 1 or not self._dialect.has_row_values:
            return len(semi.operands) > 1 or first.expression.term.name not in ("row", "struct")
        return first.form == Form.COLUMN and isinstance(self._binder.bind(index, first.columns[0]), Bound)

    def _branches(self, branches: list[int]) -> Iterator[Miscount]:
        """The odd one out is at fault, even if it is the first."""
        widths = {branch: width for branch in branches if (width := self._width(branch)) is not None}
        if len(counts := Counter(widths.values())) > 1:
            usual = counts.most_common(1)[0][0]
            right, wrong = (next(at for at in widths if (widths[at] == usual) is fits) for fits in (True, False))
            is_row = not (self._queries[wrong].is_select or self._queries[wrong].branches)
            yield from self._fault("row" if is_row else "branch", wrong, usual, other=right)

    def _intos(self) -> Iterator[tuple[int, Miscount]]:
        cursors: dict[tuple[int, str], list[int]] = defaultdict(list)
        for each in self._binder.facts.assignments:
            if not each.is_into:
                cursors[each.routine, each.variables[0]] += each.value.subqueries or (NO_QUERY,)
            elif not self._may_be_a_record(each):
                # A cursor's name may be declared again, or in each branch of an IF.
                queries = each.value.subqueries or cursors[each.routine, each.value.variables[0]][-_CURSORS:]
                if queries and all(
                    at != NO_QUERY and self._width(at) not in (None, len(each.variables)) for at in queries
                ):
                    place = self._binder.locate(each.start, each.start + len("INTO") + (not each.value.subqueries))
                    other = None if each.value.subqueries else self._place(queries[-1])
                    for found in self._fault("variables", queries[-1], len(each.variables), at=place):
                        yield (
                            self._queries[queries[-1]].statement,
                            found._replace(other=other, is_silent=self._dialect.has_loose_into),
                        )

    def _results(self) -> Iterator[tuple[int, Miscount]]:
        binder, facts = self._binder, self._binder.facts
        for each in facts.assignments if self._dialect.family in _RETURN_BY_POSITION else ():
            if each.variables != (RESULT,) or len(each.value.subqueries) != 1:
                continue
            routine, query = facts.routines[each.routine], each.value.subqueries[0]
            number = self._queries[query].statement
            # PL/pgSQL returns each RETURN QUERY, and SQL its last statement, which may be a VALUES.
            is_last = number == binder.file.statements_of(each.routine)[-1] and "values" not in routine.variables
            is_result = "query" in routine.variables if routine.language == "plpgsql" else is_last
            if routine.kind != "function" or not is_result or facts.statements[number].start != each.start:
                continue
            table = binder.table(binder.place(routine.returns), number) if routine.returns else None
            declared = table.known_columns() if table else Columns(routine.columns)
            if (table and _settled(binder, table, number) is None) or HOLE in "".join(declared.names):
                continue
            # One column may be a whole row, on either side.
            if (declared.width or 0) > 1 and (routine.language == "plpgsql" or not self._may_be_a_row(query)):
                for found in self._fault("result", query, len(declared.names), str(routine.name)):
                    yield number, found._replace(doubts=declared.doubts + found.doubts)

    def _may_be_a_row(self, index: int) -> bool:
        """Whether a query has one column, which may be of a composite type."""
        outputs = self._queries[index].outputs
        if self._width(index) != 1 or self._dialect.family is not Family.POSTGRES:
            return False
        is_column = outputs and outputs[0].value.form == Form.COLUMN and outputs[0].value.columns
        bound = self._binder.bind(index, outputs[0].value.columns[0]) if is_column else None
        if not (isinstance(bound, Bound) and (table := self._binder.table_of(bound.query, bound.relation))):
            return True
        column = table.columns.get(bound.column.lower())
        return not column or not column.type or bool(self._binder.catalogue.index.creators(TableName(column.type)))

    def _may_be_a_record(self, into: Assignment) -> bool:
        if len(into.variables) > 1 or into.variables[0].startswith("@"):
            return False
        words = self._binder.facts.routines[into.routine].variables
        return self._dialect.has_row_values or "row" in words or "rowtype" in words


def _may_have_identity(select: Query) -> bool:
    """SELECT INTO copies an identity column unless it joins, groups or unites. IDENTITY() makes one."""
    if select.branches:
        return False
    is_plain = not select.joins and select.group_by is None
    return is_plain or any(output.value.expression.term.name == "identity" for output in select.outputs)


def _starred_tables(binder: Binder, queries: list[int]) -> tuple[Table, ...] | None:
    """The tables whose columns the queries take by `*`. None if the number of those may differ when it runs."""
    found: dict[Table, None] = {}
    pending, seen = queries[::-1], set()
    while pending:
        if (index := pending.pop()) in seen:
            continue
        seen.add(index)
        query = binder.queries[index]
        pending += query.branches[::-1]
        for place in dict.fromkeys(each.place for each in binder.heading(index).fields if isinstance(each, Passed)):
            if (inner := binder.queries[place[0]].relations[place[1]].query) != NO_QUERY:
                pending.append(inner)
            elif table := binder.table_of(*place):
                if (behind := _settled(binder, table, query.statement)) is None:
                    return None
                found |= dict.fromkeys(behind)
    return tuple(found)


def _settled(binder: Binder, table: Table, statement: int) -> tuple[Table, ...] | None:
    """A table and those that it was made from, unless an ALTER at no known time changes its number of columns."""
    if any(column.is_hidden for column in table.columns.values()):
        return None
    is_migrated = (
        not table.is_listed
        and table.location.path in binder.catalogue.files
        and binder.catalogue.files[table.location.path].is_step
    )
    for ddl in () if table.name.temporary else binder.catalogue.ddl(table.name):
        step, is_own = ddl.definition, ddl.file is binder.file
        is_in_order = (
            not binder.facts.statements[statement].stored
            if is_own
            else is_migrated and (ddl.file.is_step or ddl.file.undoes)
        )
        if step.kind == "alter" and (step.columns or step.dropped_columns) and not is_in_order:
            return None
    if table.like and _settled(binder, table.like, statement) is None:
        return None
    if not table.source:
        return (table,)
    inner = binder.of(table.source.file)
    behind = inner.memo.ask(None, _made_from, inner, table.source.query)
    return None if behind is None else (table, *behind[:_SHOWN])


def _made_from(binder: Binder, query: int) -> tuple[Table, ...] | None:
    return _starred_tables(binder, [query])
