"""What a change to one column touches: the scripts that use it, and those that use what is made of it."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from sqlguard.binding.binder import Binder
from sqlguard.binding.bindings import Bound
from sqlguard.lineage.nearest import nearest
from sqlguard.lineage.nodes import Certainty, Edge, Wanted
from sqlguard.lineage.step import written
from sqlguard.lineage.writes import Write, are_one, is_ambiguous, writes_of
from sqlguard.model.expressions import STAR
from sqlguard.model.names import TableName
from sqlguard.model.queries import NO_QUERY
from sqlguard.project.project import Project, Script
from sqlguard.questions.columns import edges_of, made_columns, mentions
from sqlguard.questions.identities import is_placeholder, spelled
from sqlguard.questions.impact import Impact, extended, with_yaml
from sqlguard.questions.lookup import Lookup
from sqlguard.questions.rows import Row

_FILLS = "target of "


class ColumnUse(Row, frozen=True, array_like=True):
    """A script uses a stored column in a clause, or makes of it a column of `target`. STAR is all but `left_out`."""

    table: TableName
    column: str
    clause: str
    certainty: Certainty = Certainty.SURE
    left_out: frozenset[str] = frozenset()
    target: TableName | None = None
    target_column: str = ""


def column_uses(script: Script) -> list[ColumnUse]:
    binder, found = script.binder, list[ColumnUse]()

    def add(edges: list[Edge], offset: int, clause: str, target: TableName | None = None, name: str = "") -> None:
        for node, _, certainty, named in nearest(edges, binder):
            if not node.table.temporary:
                line = binder.file.line_of(named[1].start if named and named[0] is binder else offset)
                column = str(node.wanted.column)
                if is_ambiguous(binder.catalogue, node.table):
                    certainty = max(certainty, Certainty.POSSIBLE)
                # A copy of a whole table keeps its columns' names.
                own = column if name == STAR else name
                used = node.table, column, clause, certainty, node.wanted.left_out
                found.append(ColumnUse(script.path, line, *used, target, own))

    for named in mentions(binder):
        # A select list's use of a CTE or subquery was met where that named the column.
        is_passed_on = named.clause == "select" and isinstance(named.bound, Bound) and _lists(binder, named.bound)
        if not is_passed_on:
            add(edges_of(binder, named), named.reference.start, named.clause)
    for made in made_columns(binder):
        if not (made.target and made.target.temporary):
            add(made.edges, made.offset, "", made.target, made.name)
    for write in writes_of(binder):
        if not write.table.temporary:
            if not write.clause.fills:
                add(written(write, Wanted()), write.start, "", write.table, STAR)
            found += _listed(write)
    return list(dict.fromkeys(found))


def _lists(binder: Binder, bound: Bound) -> bool:
    query = binder.queries[bound.query].relations[bound.relation].query
    return query != NO_QUERY and bound.column.lower() in binder.output_positions(query)


def _listed(write: Write) -> Iterator[ColumnUse]:
    """An INSERT that lists no columns fills them all."""
    binder, listed = write.binder, [(each.start, each.name) for each in write.clause.columns]
    for start, name in listed or [(write.start, STAR)] * (write.operation == "insert"):
        yield ColumnUse(binder.path, binder.file.line_of(start), write.table, name, _FILLS + write.operation)


class _Reached(NamedTuple):
    table: TableName
    column: str
    path: tuple[str, ...]
    certain: bool = True
    # The script that made it.
    maker: str = ""


class ColumnImpact:
    """`survey` is a faster way to the `column_uses` of some scripts."""

    def __init__(self, project: Project, survey: Callable[[list[str]], list[ColumnUse]] | None = None) -> None:
        self._project, self._lookup = project, Lookup(project)
        self._survey = survey or (lambda paths: [use for each in project.scripts(paths) for use in column_uses(each)])
        self._surveyed: set[str] = set()
        # By the last part of the table's name and by the column's, in lower case.
        self._uses: dict[tuple[str, str], list[ColumnUse]] = defaultdict(list)

    def rows(self, starts: list[tuple[TableName, str]], limit: int | None) -> list[Impact]:
        """One for each script and each column that it uses, the nearest first."""
        wave = [_Reached(table, column, (self._name(table, column),)) for table, column in starts]
        seen, rows, depth = {each.path[0].lower() for each in wave}, [], 1
        while wave and (limit is None or depth <= limit):
            self._look_at({each.table for each in wave})
            found = [pair for each in wave for pair in self._users(each, depth)]
            rows += sorted((row for row, _ in found), key=lambda row: (row.script_name, row.line))
            wave = []
            for made in sorted((each for _, columns in found for each in columns), key=lambda each: not each.certain):
                if (key := made.path[-1].lower()) not in seen and not is_placeholder(made.table):
                    seen.add(key)
                    wave.append(made)
            depth += 1
        names = [self._name(*each) for each in starts]
        return with_yaml(self._project.catalogue, names, list(dict.fromkeys(rows)), limit, of_columns=True)

    def _name(self, table: TableName, column: str) -> str:
        return f"{spelled(self._project.catalogue, table)}.{column}"

    def _look_at(self, tables: set[TableName]) -> None:
        """The scripts that name these tables, and those that a routine's result or arguments may take a value to."""
        index, summaries = self._project.catalogue.index, self._project.summaries
        names = {each for table in tables for each in (table, *self._lookup.stand_ins(table))}
        paths = {path for name in names for path in (*index.readers(name), *index.writers(name), *index.triggers(name))}
        last_parts = {table.name.lower() for table in tables}
        while paths := paths - self._surveyed:
            self._surveyed |= paths
            for use in (uses := self._survey(sorted(paths))):
                self._uses[use.table.name.lower(), use.column.lower()].append(use)
            using = [summaries[path] for path in {u.script_name for u in uses if u.table.name.lower() in last_parts}]
            paths = {path for each in using for name in each.routines for path in index.callers(TableName(name))}
            paths |= {path for each in using for name in each.called for path in index.definers(TableName(name))}

    def _users(self, reached: _Reached, depth: int) -> Iterator[tuple[Impact, list[_Reached]]]:
        catalogue, table, column = self._project.catalogue, reached.table.name.lower(), reached.column.lower()
        by_script: dict[str, list[ColumnUse]] = defaultdict(list)
        for use in (*self._uses[table, column], *self._uses[table, STAR]):
            is_in_time = not reached.maker or catalogue.runs_after(use.script_name, reached.maker) is not False
            # Those who fill a column feel a change to it, and not one to what it is made of.
            is_felt = depth == 1 or not use.clause.startswith(_FILLS)
            if is_felt and is_in_time and column not in use.left_out and are_one(catalogue, use.table, reached.table):
                by_script[use.script_name].append(use)
        for path, uses in by_script.items():
            way = extended(reached.path, path)
            made = {
                name: _Reached(use.target, own, (*way, name), reached.certain and not use.certainty, path)
                for use in sorted(uses, key=lambda use: -use.certainty)
                if use.target and use.certainty < Certainty.ASSUMED
                for own in [reached.column if use.target_column == STAR else use.target_column]
                for name in [self._name(use.target, own)]
            }
            row = Impact(
                name=path,
                script_name=path,
                line=min(uses, key=lambda use: (use.certainty, use.line)).line,
                depth=depth,
                table=spelled(catalogue, reached.table),
                writes=tuple(made),
                path=way,
                column_name=reached.column,
                clauses=tuple(dict.fromkeys(use.clause for use in uses if use.clause)) or ("select *",),
                certain=reached.certain and not all(use.certainty for use in uses),
            )
            yield row, list(made.values())
