"""The Python API: open SQL from paths or from a string, and ask it questions. The commands print these answers."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypedDict, Unpack, get_args

from msgspec import Struct
from msgspec.structs import replace

from sqlguard.check.engine import loaded, no_sql_found
from sqlguard.check.exceptions import Exemption, exceptions_of, in_comments, in_config
from sqlguard.check.reuse import Reuse
from sqlguard.check.since import base_commit
from sqlguard.check.withholding import Withholder
from sqlguard.config.loading import Request, build_config
from sqlguard.errors import UsageError
from sqlguard.files.cache import digest
from sqlguard.files.store import Progress
from sqlguard.files.trees import CommitTree
from sqlguard.model.report import relative_path
from sqlguard.model.runtime import process_count, tuned_for_analysis
from sqlguard.pipeline.cycles import CycleLink
from sqlguard.pipeline.dependencies import Asset, Dependencies
from sqlguard.pipeline.nodes import Node
from sqlguard.plugins import Plugins
from sqlguard.project.in_memory import project_of
from sqlguard.project.project import Project, Script
from sqlguard.project.survey import survey
from sqlguard.questions import column_trace, columns, predicates, starts
from sqlguard.questions.access import Access
from sqlguard.questions.changes import Diff, Difference, FindingRow, LooseningRow
from sqlguard.questions.column_impact import ColumnImpact, ColumnUse, column_uses
from sqlguard.questions.column_trace import TraceStep
from sqlguard.questions.columns import AliasColumn, ColumnReference, OutputColumn
from sqlguard.questions.edges import Edge, Kind, Tie, edges, flow_ties, join_ties
from sqlguard.questions.edges import around as edges_around
from sqlguard.questions.identities import spelled
from sqlguard.questions.impact import Downstream, Impact
from sqlguard.questions.lookup import Lookup, Wanted, unknown
from sqlguard.questions.predicates import Comparison, Filter
from sqlguard.questions.relationships import (
    JOIN_TYPES,
    TYPES,
    Count,
    CountBy,
    GapRow,
    KeyPair,
    Mined,
    Relationship,
    Selection,
    TableUse,
    checked,
    counts,
    gap_rows,
    table_uses,
)
from sqlguard.questions.rows import Rows
from sqlguard.questions.schemas import DeclaredColumn, Definition, declared_columns, definitions
from sqlguard.questions.starts import Step, script_edges, step_of
from sqlguard.questions.usage import Dependency, Use, UseFinder, dependencies
from sqlguard.workspace import Snapshot, Workspace, open_workspace, open_workspaces

__all__ = [
    "AliasColumn",
    "ColumnReference",
    "Comparison",
    "Count",
    "CycleLink",
    "DeclaredColumn",
    "Definition",
    "Dependency",
    "Diff",
    "Difference",
    "Edge",
    "Exemption",
    "Filter",
    "Filters",
    "FindingRow",
    "GapRow",
    "Impact",
    "Inventory",
    "KeyPair",
    "LooseningRow",
    "OutputColumn",
    "Relationship",
    "Rows",
    "Step",
    "TableUse",
    "TraceStep",
    "UsageError",
    "Use",
    "read_paths",
    "read_sql",
]

_PathLike = str | os.PathLike[str]
# One for all inventories, since an analysis changes the interpreter's recursion limit.
_LOCK = threading.RLock()


@contextmanager
def _analysing() -> Iterator[None]:
    with _LOCK, tuned_for_analysis():
        yield


class Filters(TypedDict, total=False):
    """What narrows the relationships. A filter that is given several values passes any of them."""

    type: str | Iterable[str]
    join_type: str | Iterable[str]
    table: str | Iterable[str]
    min_depth: int
    max_depth: int | None
    cross_schema: bool


class Inventory:
    """The SQL of one project, as it was when read. Threads may share it; their questions are answered in turn.

    A question about an unknown table, column or script raises `UsageError`, which names the nearest.
    """

    def __init__(self, project: Project, paths: list[str], files: tuple[Workspace, Snapshot] | None = None) -> None:
        self._project, self._paths, self._files = project, paths, files
        self._processes = process_count(files[0].request.jobs) if files else 1
        self._withholder = Withholder(project)
        self._lookup = Lookup(project)
        # The scripts that questions have looked at.
        self._met: set[str] = set()

    @property
    def root(self) -> Path:
        """The folder that scripts' names are relative to."""
        return self._project.root

    @property
    def scripts(self) -> tuple[str, ...]:
        return tuple(self._paths)

    def relationships(self, **filters: Unpack[Filters]) -> Rows[Relationship]:
        """Every join, and every write that has a source."""
        return self._shown(Relationship, self._mine(filters).relationships)

    def key_pairs(self, **filters: Unpack[Filters]) -> Rows[KeyPair]:
        """One row for each equality of each join."""
        return self._shown(KeyPair, self._mine(filters, pairs=True).key_pairs)

    def counts(self, by: CountBy, **filters: Unpack[Filters]) -> Rows[Count]:
        """The number of relationships for each script, table, source, target or type, the largest first."""
        return self._shown(Count, counts(self._mine(filters).relationships, by))

    def mine(self, **filters: Unpack[Filters]) -> tuple[Rows[Relationship], Rows[TableUse]]:
        """The relationships, and the reads and writes, from one pass. Only `table` narrows the second."""
        mined = self._mine(filters, tables=True)
        return self._shown(Relationship, mined.relationships), self._shown(TableUse, mined.tables)

    def tables(self, script: _PathLike | None = None) -> Rows[TableUse]:
        """Every read and write of a stored or temp table."""
        return self._rows(TableUse, table_uses, script)

    def deps(self, script: _PathLike | None = None) -> Rows[Dependency]:
        """The stored tables that a script reads, writes and defines, and the routines that it calls or fires."""
        return self._rows(Dependency, dependencies, script)

    def columns(self, script: _PathLike | None = None) -> Rows[ColumnReference]:
        """Every column referred to, with the tables that it may come from."""
        return self._rows(ColumnReference, columns.references, script)

    def outputs(self, script: _PathLike | None = None) -> Rows[OutputColumn]:
        """The lineage of each column that a statement returns or writes."""
        return self._rows(OutputColumn, columns.outputs, script)

    def aliases(self, script: _PathLike | None = None, *, alias: str | None = None) -> Rows[AliasColumn]:
        """The lineage of the columns of each table, CTE and subquery in a FROM clause, or of one `alias`."""
        rows = self._rows(AliasColumn, columns.aliases, script)
        chosen = [row for row in rows if alias is None or row.alias.lower() == alias.lower()]
        if alias is not None and not chosen:
            raise unknown("alias", alias, (row.alias for row in rows))
        return self._shown(AliasColumn, chosen)

    def comparisons(self, script: _PathLike | None = None) -> Rows[Comparison]:
        """Each test that links the two sides of a join."""
        return self._rows(Comparison, predicates.comparisons, script)

    def filters(self, script: _PathLike | None = None) -> Rows[Filter]:
        """Each test in a WHERE, HAVING or QUALIFY clause."""
        return self._rows(Filter, predicates.filters, script)

    def uses(self, name: str) -> Rows[Use]:
        """Where a `table`, `table.column` or `routine` is used, and who else reaches it or is granted it."""
        with self._answering():
            wanted, column = self._lookup.table_and_column(name)
            access = Access(self._project, self._lookup)
            if (wanted.local or column) and self._lookup.scripts_with_routine(Wanted(name)):
                found = access.to_routine(Wanted(name))
            elif column is not None:
                found = self._uses_of_column(wanted, column)
            else:
                found = self._uses_of_table(wanted)
                found += [] if wanted.local else access.to_table(wanted, found)
            self._met.update(self._among(access.paths))
            own = set(self._paths)
            return self._shown(Use, (use for use in dict.fromkeys(found) if use.script_name in own))

    def _uses_of_table(self, wanted: Wanted) -> list[Use]:
        paths, stand_ins = self._lookup.reach(wanted)
        ways = {way for table in self._lookup.tables(wanted.pattern) for way in self._lookup.ways_into(table)}
        paths.update(path for way in ways for path in self._project.writers_of(way))
        # A script that was not asked about may hold a routine that one of the others calls.
        summaries, own = self._project.summaries, set(self._paths)
        paths = {path for path in paths if path in own or summaries[path].routines or summaries[path].triggered}
        found = self._each(sorted(paths), UseFinder(self._project.catalogue, wanted, stand_ins).of_table, Use)
        if not found and wanted.local:
            raise self._lookup.unknown_table(wanted.pattern, or_routine=True)
        return found

    def _uses_of_column(self, wanted: Wanted, column: str) -> list[Use]:
        paths, stand_ins = self._lookup.reach(wanted)
        finder = UseFinder(self._project.catalogue, wanted, stand_ins)
        found = self._each(self._among(paths), partial(finder.of_column, column=column), Use)
        if not found and wanted.local:
            raise self._lookup.unknown_table(f"{wanted.pattern}.{column}".replace('"', ""))
        if not found:
            known = {each for script in self._project.scripts(sorted(paths)) for each in finder.column_names(script)}
            if column.lower() not in map(str.lower, known):
                raise unknown("column", column, known)
        return found

    def graph(self, kind: Kind = "join", *, around: str | None = None, hops: int = 1) -> Rows[Edge]:
        """The joins or flows between stored tables: all, or those within some `hops` of a table."""
        checked("kind of graph", kind, get_args(Kind))
        with self._answering():
            if around is None:
                return self._shown(Edge, self._whole_graph(kind))
            wanted = self._lookup.wanted(around)
            if wanted.local:
                raise self._lookup.unknown_table(around)
            near = self._among(self._lookup.scripts_naming(wanted))
            found = self._graph(kind, near) if hops <= 1 else self._whole_graph(kind)
            ends = {name for edge in found for name in (edge.source, edge.target)}
            return self._shown(Edge, edges_around(found, set(filter(wanted.fits_text, ends)), hops))

    def definitions(self, script: _PathLike | None = None) -> Rows[Definition]:
        """Where each stored table, view, synonym, routine, schema, type and sequence is created."""
        return self._rows(Definition, definitions, script)

    def schema(self, script: _PathLike | None = None) -> Rows[DeclaredColumn]:
        """The columns of each table that a script creates, as the whole project leaves them."""
        return self._rows(DeclaredColumn, declared_columns, script)

    def order(self) -> Rows[Step]:
        """The scripts and tasks, each after those that it depends on."""
        with self._answering():
            summaries = self._project.summaries
            return Rows.of(Step, (step_of(node) for node in self._own_nodes if not summaries[node.path].is_host))

    def cycles(self) -> list[list[CycleLink]]:
        """The needs that no order can meet."""
        with self._answering():
            cycles, shown = self._dependencies.cycles(set(self._own_nodes)), self._withholder.table
            return [[link._replace(table=link.table and shown(link.table)) for link in links] for links in cycles]

    def left_out(self) -> dict[str, str]:
        """The scripts that have no place in the order, each with the reason."""
        with self._answering():
            return {path: f"it {reason}" for path in self._paths if (reason := self._project.nodes.why_left_out(path))}

    def script_graph(self, *, sources: bool = False, around: str | None = None, hops: int = 1) -> Rows[Edge]:
        """The edges between scripts and tasks, and with `sources` those from the tables that none of them makes."""
        with self._answering():
            graph = self._dependencies
            found = list(script_edges(graph, self._own_nodes, sources))
            if around is not None:
                nodes, assets = starts.named(self._project, graph, around)
                nodes += [
                    node for asset in assets for node, _ in asset.stages[min(asset.stages)] if not asset.is_source
                ]
                centre = {*(node.name for node in nodes), *(spelled(graph.catalogue, asset.name) for asset in assets)}
                found = edges_around(found, centre, hops)
            return self._shown(Edge, found)

    def trace(self, name: _PathLike | None = None, *, column: str | None = None) -> Rows[TraceStep]:
        """Each hop back to the sources, for the outputs of a script, or for a stored `table.column` or `table`."""
        with self._answering():
            if isinstance(name, str) and not self._lookup.is_script(name):
                catalogue, asked = self._project.catalogue, self._lookup.columns(name, column)
                rows = [row for table, each in asked for row in column_trace.of_column(catalogue, table, each)]
                self._met.update(path for table, _ in asked for path in catalogue.index.writers(table))
            else:
                rows = list(self._rows(TraceStep, partial(column_trace.of_script, column=column), name))
                if column is not None and not rows:
                    raise unknown("column", column, (row.name for row in self.outputs(name)))
            self._met.update(row.script_name for row in rows)
            return self._shown(TraceStep, rows)

    def impact(self, *names: _PathLike, since: str | None = None, depth: int | None = None) -> Rows[Impact]:
        """All that is downstream of scripts, tasks, tables and columns, and of what has changed `since` a git ref."""
        with self._answering():
            of_columns = [name for name in names if isinstance(name, str) and self._lookup.is_column(name)]
            others = [name for name in names if name not in of_columns]
            rows = self._downstream(others, since, depth) if others or since else []
            if of_columns:
                asked = [each for name in of_columns for each in self._lookup.columns(name)]
                found = ColumnImpact(self._project, self._lookup, self._column_uses).rows(asked, depth)
                if not found:
                    # It names the nearest to a column that no script has.
                    for name in of_columns:
                        self.uses(name)
                rows = sorted([*rows, *found], key=lambda row: row.depth)
            return self._shown(Impact, rows)

    def _column_uses(self, paths: list[str]) -> list[list[ColumnUse]]:
        """A common key leads through most scripts, so each one's answer is cached."""
        self._met.update(paths)
        if reuse := self._column_cache:
            return reuse.answers(paths, column_uses, list[ColumnUse], self._processes)
        return self._survey(paths, column_uses, list[ColumnUse])

    @cached_property
    def _column_cache(self) -> Reuse | None:
        if not self._files or not self._files[0].request.cache:
            return None
        workspace, snapshot = self._files
        settings = repr(("column uses", workspace.config.text, snapshot.found.state))
        return Reuse(self._project, snapshot.store.keys, workspace.cache, settings)

    def _downstream(self, names: list[_PathLike], since: str | None, depth: int | None) -> list[Impact]:
        downstream = Downstream(self._dependencies, depth)
        changes = list(starts.changed(self._project, *self._at_commit(since))) if since else []
        downstream.start_at_nodes(new for new, _ in changes if new)
        found = [self._start(name) for name in names]
        given = [node for nodes, _ in found for node in nodes]
        downstream.start_at_nodes(given)
        for asset in (asset for _, assets in found for asset in assets):
            downstream.start_at_table(asset)
        for old in (old for _, old in changes if old):
            downstream.start_at_former(old)
        self._met.update(self._project.summaries)
        hidden = {node.name for node in given} - {new.name for new, _ in changes if new}
        return [row for row in downstream.rows() if row.depth or row.name not in hidden]

    def exceptions(self) -> Rows[Exemption]:
        """What the config, ignore comments and the baseline excuse. The files are read again, as a check reads them."""
        with self._answering():
            if self._files:
                return Rows.of(Exemption, exceptions_of(loaded(open_workspaces(self._files[0].request))))
            return Rows.of(Exemption, [*in_config(self._project.config), *in_comments(self._project, self._paths)])

    def diff(self, ref: str) -> Diff:
        """What has changed since HEAD left a git ref. The files are read again, as a check reads them."""
        from sqlguard.check.diff import diff_of

        if not self._files or not ref:
            raise UsageError("`diff` needs a ref, and files in a git repository")
        with _LOCK:
            return diff_of(open_workspaces(replace(self._files[0].request, since=ref)))

    def gaps(self, script: _PathLike | None = None) -> Rows[GapRow]:
        """The SQL that was not analysed, and so is missing from every other answer."""
        return self._rows(GapRow, gap_rows, script)

    def gaps_met(self) -> Rows[GapRow]:
        """The gaps in the scripts that the questions so far have looked at."""
        with self._answering():
            paths = sorted(path for path in self._met if self._project.summaries[path].has_gaps)
            return self._shown(GapRow, self._each(paths, gap_rows, GapRow))

    @contextmanager
    def _answering(self) -> Iterator[None]:
        with _analysing():
            try:
                yield
            except UsageError as error:
                # It may suggest a name.
                error.args = self._withholder.value(error.args)
                raise

    def _shown[Row: Struct](self, kind: type[Row], rows: Iterable[Row]) -> Rows[Row]:
        with self._answering():
            return Rows.of(kind, map(self._withholder.row, rows))

    @cached_property
    def _dependencies(self) -> Dependencies:
        return Dependencies(self._project.makers, self._project.nodes.every)

    @cached_property
    def _own_nodes(self) -> list[Node]:
        self._met.update(self._paths)
        own = set(self._paths)
        pipelines = {each for each in self._project.nodes.pipelines if each.path in own}
        return [
            node for node in self._dependencies.order if node.pipeline in pipelines or not own.isdisjoint(node.files)
        ]

    def _start(self, name: _PathLike) -> tuple[list[Node], list[Asset]]:
        if not Path(name).is_absolute():
            return starts.named(self._project, self._dependencies, os.fspath(name))
        path = Path(name)
        inside = relative_path(path.resolve() if path.is_dir() else path.parent.resolve() / path.name, self.root)
        return starts.nodes_under(self._dependencies, inside), []

    def _at_commit(self, ref: str) -> tuple[Project, set[str]]:
        """The project where HEAD left a ref, and the files that differ now."""
        if not self._files:
            raise UsageError("`since` needs files in a git repository")
        workspace, now = self._files
        then = workspace.load_commit(CommitTree(workspace.tree, base_commit(self.root, ref)))
        return then.project, {path for path, key in now.store.keys.items() if then.store.keys.get(path) != key}

    def _among(self, paths: set[str]) -> list[str]:
        return [path for path in self._paths if path in paths]

    def _survey[Answer](self, paths: list[str], ask: Callable[[Script], Answer], kind: type[Answer]) -> list[Answer]:
        self._met.update(paths)
        return survey(self._project, paths, ask, kind, self._processes)

    def _each[Row: Struct](self, paths: list[str], ask: Callable[[Script], list[Row]], kind: type[Row]) -> list[Row]:
        return [row for rows in self._survey(paths, ask, list[kind]) for row in rows]  # type: ignore[valid-type]

    def _rows[Row: Struct](
        self, kind: type[Row], ask: Callable[[Script], list[Row]], script: _PathLike | None
    ) -> Rows[Row]:
        with self._answering():
            return self._shown(kind, self._each(self._paths if script is None else [self._script(script)], ask, kind))

    def _script(self, given: _PathLike) -> str:
        path = Path(given)
        is_inside = path.is_absolute() and path.is_relative_to(self.root)
        return self._lookup.script(path.relative_to(self.root).as_posix() if is_inside else os.fspath(given))

    def _mine(self, filters: Filters, pairs: bool = False, tables: bool = False) -> Mined:
        if wrong := sorted(filters.keys() - Filters.__optional_keys__):
            raise unknown("filter", wrong[0], Filters.__optional_keys__)
        with self._answering():
            given = filters.get("table", ())
            wanted = tuple(map(self._lookup.wanted, [given] if isinstance(given, str) else given))
            selection = Selection(
                checked("type", filters.get("type", ()), TYPES),
                checked("join type", filters.get("join_type", ()), JOIN_TYPES),
                wanted,
                filters.get("min_depth", 0),
                filters.get("max_depth"),
                filters.get("cross_schema", False),
            )
            for each in wanted:
                self._require(each)
            paths = self._among({p for each in wanted for p in self._lookup.reach(each)[0]}) if wanted else self._paths
            parts = self._survey(paths, partial(selection.mine, pairs=pairs, tables=tables), Mined)
            return Mined(
                [row for part in parts for row in part.relationships],
                [row for part in parts for row in part.key_pairs],
                [row for part in parts for row in part.tables],
            )

    def _require(self, wanted: Wanted) -> None:
        if wanted.local and not any(map(wanted.is_local_to, self._project.scripts())):
            raise self._lookup.unknown_table(wanted.pattern)

    def _graph(self, kind: Kind, paths: list[str]) -> list[Edge]:
        return edges(kind, self._each(paths, join_ties if kind == "join" else flow_ties, Tie), self._project.catalogue)

    def _whole_graph(self, kind: Kind) -> list[Edge]:
        """It takes every script to make and is small, so it is cached."""
        if not self._files:
            return self._graph(kind, self._paths)
        self._met.update(self._paths)
        workspace, snapshot = self._files
        state = (f"graph {kind}", workspace.config.text, snapshot.found.state, repr(snapshot.store.keys))
        key = digest(*(each.encode(errors="backslashreplace") for each in (*state, *self._paths)))
        return workspace.cache.memo(key, list[Edge], lambda: self._graph(kind, self._paths))


def read_workspace(workspace: Workspace, progress: Progress | None = None) -> Inventory:
    with _analysing():
        snapshot = workspace.load(progress)
        if not (paths := workspace.reported(snapshot)):
            raise no_sql_found(workspace.request)
        return Inventory(snapshot.project, paths, (workspace, snapshot))


def read_paths(
    *paths: _PathLike, dialect: str = "", config: _PathLike | None = None, cache: bool = True, jobs: int = 1
) -> Inventory:
    """The SQL in files and folders (default: this folder). The rest of their project is read for its DDL."""
    if jobs < 0:
        raise UsageError(f"jobs is {jobs}, and must be a number of processes, or 0 for one on each core")
    request = Request(
        tuple(map(Path, paths)), None if config is None else Path(config), dialect, cache=cache, jobs=jobs
    )
    return read_workspace(open_workspace(request))


def read_sql(
    sql: str,
    *,
    dialect: str = "",
    name: str = "query.sql",
    files: Mapping[str, str] | None = None,
    config: Mapping[str, Any] | None = None,
) -> Inventory:
    """The SQL in a string. `files` are the rest of its project, such as DDL; `config` is as in `sqlguard.toml`."""
    with _analysing():
        rules = Plugins().rules if config else {}
        settings = build_config(Path.cwd(), None, dict(config or {}), "", rules, Request(dialect=dialect))
        return Inventory(project_of({**(files or {}), name: sql}, settings, Plugins().sources), [name])
