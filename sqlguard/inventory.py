"""The Python API: open SQL from paths or from a string, and ask it questions. The commands print these answers."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Unpack, get_args

from msgspec import Struct
from msgspec.structs import replace

from sqlguard.check.engine import loaded, no_sql_found
from sqlguard.check.exceptions import exceptions_of, in_comments, in_config
from sqlguard.check.reuse import Reuse
from sqlguard.check.since import base_commit
from sqlguard.check.withholding import Withholder
from sqlguard.config.loading import Request, build_config
from sqlguard.errors import UsageError as UsageError
from sqlguard.files.store import Progress
from sqlguard.files.trees import CommitTree
from sqlguard.model.report import relative_path
from sqlguard.model.runtime import process_count, tuned_for_analysis
from sqlguard.pipeline.cycles import CycleLink as CycleLink
from sqlguard.pipeline.dependencies import Asset, Dependencies
from sqlguard.pipeline.nodes import Node
from sqlguard.plugins import Plugins
from sqlguard.project.in_memory import project_of
from sqlguard.project.project import Project, Script
from sqlguard.project.survey import survey
from sqlguard.questions import column_trace, columns, edges, predicates, schemas, starts, usage
from sqlguard.questions.access import Access
from sqlguard.questions.changes import Diff as Diff
from sqlguard.questions.changes import Difference as Difference
from sqlguard.questions.changes import Exemption as Exemption
from sqlguard.questions.changes import FindingRow as FindingRow
from sqlguard.questions.changes import LooseningRow as LooseningRow
from sqlguard.questions.column_impact import ColumnImpact, ColumnUse, column_uses
from sqlguard.questions.column_trace import TraceStep as TraceStep
from sqlguard.questions.columns import AliasColumn as AliasColumn
from sqlguard.questions.columns import ColumnReference as ColumnReference
from sqlguard.questions.columns import OutputColumn as OutputColumn
from sqlguard.questions.edges import Edge as Edge
from sqlguard.questions.edges import KeyRow as KeyRow
from sqlguard.questions.impact import Downstream
from sqlguard.questions.impact import Impact as Impact
from sqlguard.questions.lookup import Lookup, Wanted, unknown
from sqlguard.questions.predicates import Comparison as Comparison
from sqlguard.questions.predicates import Filter as Filter
from sqlguard.questions.relationships import Count as Count
from sqlguard.questions.relationships import CountBy, Link, checked, counts, selector
from sqlguard.questions.relationships import Filters as Filters
from sqlguard.questions.relationships import KeyPair as KeyPair
from sqlguard.questions.relationships import Relationship as Relationship
from sqlguard.questions.rows import Rows as Rows
from sqlguard.questions.schemas import DeclaredColumn as DeclaredColumn
from sqlguard.questions.schemas import Definition as Definition
from sqlguard.questions.starts import Step as Step
from sqlguard.questions.usage import Dependency as Dependency
from sqlguard.questions.usage import GapRow as GapRow
from sqlguard.questions.usage import TableUse as TableUse
from sqlguard.questions.usage import Use as Use
from sqlguard.workspace import Snapshot, Workspace, open_workspace, open_workspaces

_PathLike = str | os.PathLike[str]
# One for all inventories, since an analysis changes the interpreter's recursion limit.
_LOCK = threading.RLock()


class Inventory:
    """The SQL of one project, as it was when read. Threads may share it; their questions are answered in turn.

    A question about an unknown table, column or script raises `UsageError`, which names the nearest.
    """

    def __init__(self, project: Project, paths: list[str], files: tuple[Workspace, Snapshot] | None = None) -> None:
        self._project, self._paths, self._files = project, paths, files
        self._withholder, self._lookup = Withholder(project), Lookup(project)
        # The folder that scripts' names are relative to.
        self.root, self.scripts = project.root, tuple(paths)
        # The scripts that questions have looked at.
        self._met: set[str] = set()

    def relationships(self, **filters: Unpack[Filters]) -> Rows[Relationship]:
        """Every join, and every write that has a source."""
        paths, links, _ = self._mining(filters)
        return self._rows(Relationship, lambda script: [link.row for link in links(script)], paths)

    def key_pairs(self, **filters: Unpack[Filters]) -> Rows[KeyPair]:
        """One row for each equality of each join."""
        paths, links, _ = self._mining(filters)
        return self._rows(KeyPair, lambda script: [row for link in links(script) for row in link.key_pairs()], paths)

    def counts(self, by: CountBy, **filters: Unpack[Filters]) -> Rows[Count]:
        """The number of relationships for each script, table, source, target or type, the largest first."""
        return Rows(Count, tuple(counts(self.relationships(**filters), by)))

    def mine(self, **filters: Unpack[Filters]) -> tuple[Rows[Relationship], Rows[TableUse]]:
        """The relationships, and the reads and writes, from one pass. Only `table` narrows the second."""
        paths, links, wanted = self._mining(filters)

        def both(script: Script) -> list[tuple[list[Relationship], list[TableUse]]]:
            return [([link.row for link in links(script)], usage.table_uses(script, wanted))]

        parts = self._each(tuple[list[Relationship], list[TableUse]], both, paths)
        found = self._shown(Relationship, (row for rows, _ in parts for row in rows))
        return found, self._shown(TableUse, (row for _, rows in parts for row in rows))

    def tables(self, script: _PathLike | None = None) -> Rows[TableUse]:
        """Every read and write of a stored or temp table."""
        return self._rows(TableUse, usage.table_uses, self._asked(script))

    def deps(self, script: _PathLike | None = None) -> Rows[Dependency]:
        """The stored tables that a script reads, writes and defines, and the routines that it calls or fires."""
        return self._rows(Dependency, usage.needs, self._asked(script))

    def columns(self, script: _PathLike | None = None) -> Rows[ColumnReference]:
        """Every column referred to, with the tables that it may come from."""
        return self._rows(ColumnReference, columns.references, self._asked(script))

    def outputs(self, script: _PathLike | None = None) -> Rows[OutputColumn]:
        """The lineage of each column that a statement returns or writes."""
        return self._rows(OutputColumn, columns.outputs, self._asked(script))

    def aliases(self, script: _PathLike | None = None, *, alias: str | None = None) -> Rows[AliasColumn]:
        """The lineage of the columns of each table, CTE and subquery in a FROM clause, or of one `alias`."""
        rows = self._rows(AliasColumn, columns.aliases, self._asked(script))
        chosen = rows.where(lambda row: alias is None or row.alias.lower() == alias.lower())
        if alias is not None and not chosen:
            raise unknown("alias", alias, (row.alias for row in rows))
        return chosen

    def comparisons(self, script: _PathLike | None = None) -> Rows[Comparison]:
        """Each test that links the two sides of a join."""
        return self._rows(Comparison, predicates.comparisons, self._asked(script))

    def filters(self, script: _PathLike | None = None) -> Rows[Filter]:
        """Each test in a WHERE, HAVING or QUALIFY clause."""
        return self._rows(Filter, predicates.filters, self._asked(script))

    def definitions(self, script: _PathLike | None = None) -> Rows[Definition]:
        """Where each stored table, view, synonym, routine, schema, type and sequence is created."""
        return self._rows(Definition, schemas.definitions, self._asked(script))

    def schema(self, script: _PathLike | None = None) -> Rows[DeclaredColumn]:
        """The columns of each table that a script creates, as the whole project leaves them."""
        return self._rows(DeclaredColumn, schemas.declared_columns, self._asked(script))

    def keys(self) -> Rows[KeyRow]:
        """The foreign keys: declared, configured, and inferred from usage or from names."""
        with self._answering():
            joining = [path for path, summary in self._project.summaries.items() if summary.read]
            joins = self._each(edges.Equated, edges.equated, joining, is_cached=True)
            self._met = set(self._paths)
            return self._shown(KeyRow, edges.key_rows(self._project, self._paths, joins))

    def uses(self, name: str) -> Rows[Use]:
        """Where a `table`, `table.column` or `routine` is used, and who else reaches it or is granted it."""
        with self._answering():
            wanted, column = self._lookup.table_and_column(name)
            access, own = Access(self._project, self._lookup), set(self._paths)
            if (wanted.local or column) and self._lookup.scripts_with_routine(Wanted(name)):
                found = access.to_routine(Wanted(name))
            else:
                found = self._direct_uses(name, wanted, column)
                found += [] if wanted.local or column else access.to_table(wanted, found)
            self._met |= own & access.paths
            return self._shown(Use, (use for use in dict.fromkeys(found) if use.script_name in own))

    def _direct_uses(self, name: str, wanted: Wanted, column: str | None) -> list[Use]:
        paths, summaries, own = self._lookup.scripts_using(wanted), self._project.summaries, set(self._paths)
        ways = () if column or wanted.script else self._lookup.ways_into(*self._lookup.tables(wanted.pattern))
        paths.update(path for way in ways for path in self._project.writers_of(way))
        # A script that was not asked about may hold a routine that one of the others calls.
        read = sorted(path for path in paths if path in own or summaries[path].routines or summaries[path].triggered)
        found = self._each(Use, partial(usage.uses, wanted=wanted, column=column), read)
        if not found and wanted.local:
            raise self._lookup.unknown_table(name, or_routine=True)
        if not found and column:
            known = [each for script in self._project.scripts(paths) for each in usage.column_names(script, wanted)]
            if column.lower() not in map(str.lower, known):
                raise unknown("column", column, known)
        return found

    def graph(self, kind: edges.Kind = "join", *, around: str | None = None, hops: int = 1) -> Rows[Edge]:
        """The joins or flows between stored tables: all, or those within some `hops` of a table."""
        checked("kind of graph", kind, get_args(edges.Kind))
        with self._answering():
            wanted = None if around is None else self._lookup.wanted(around)
            if wanted and wanted.local:
                raise self._lookup.unknown_table(wanted.pattern)
            paths = self._using([wanted] if wanted and hops <= 1 else [])
            ties = self._each(edges.Tie, edges.join_ties if kind == "join" else edges.flow_ties, paths, is_cached=True)
            found = edges.edges(kind, ties)
            ends = {name for edge in found for name in (edge.source, edge.target)}
            return self._shown(
                Edge, edges.around(found, set(filter(wanted.fits_text, ends)), hops) if wanted else found
            )

    def order(self) -> Rows[Step]:
        """The scripts and tasks, each after those that it depends on."""
        with self._answering():
            summaries = self._project.summaries
            return Rows(Step, tuple(starts.step_of(node) for node in self._nodes if not summaries[node.path].is_host))

    def cycles(self) -> list[list[CycleLink]]:
        """The needs that no order can meet."""
        with self._answering():
            cycles, shown = self._dependencies.cycles(set(self._nodes)), self._withholder.table
            return [[link._replace(table=link.table and shown(link.table)) for link in links] for links in cycles]

    def left_out(self) -> dict[str, str]:
        """The scripts that have no place in the order, each with the reason."""
        with self._answering():
            return {path: f"it {reason}" for path in self._paths if (reason := self._project.nodes.why_left_out(path))}

    def script_graph(self, *, sources: bool = False, around: str | None = None, hops: int = 1) -> Rows[Edge]:
        """The edges between scripts and tasks, and with `sources` those from the tables that none of them makes."""
        with self._answering():
            found = list(starts.script_edges(self._dependencies, self._nodes, sources))
            if around is not None:
                found = edges.around(found, starts.boxes(self._project, self._dependencies, around), hops)
            return self._shown(Edge, found)

    def trace(self, name: _PathLike | None = None, *, column: str | None = None) -> Rows[TraceStep]:
        """Each hop back to the sources, for the outputs of a script, or for a stored `table.column` or `table`."""
        with self._answering():
            if isinstance(name, str) and not self._lookup.is_script(name):
                catalogue, asked = self._project.catalogue, self._lookup.columns(name, column)
                rows = [row for each in asked for row in column_trace.of_column(catalogue, *each, set())]
                self._met.update(path for table, _ in asked for path in catalogue.index.writers(table))
            else:
                rows = self._each(TraceStep, partial(column_trace.of_script, column=column), self._asked(name))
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
            # A common key leads through most scripts, so each one's answer is cached.
            impact = ColumnImpact(self._project, partial(self._each, ColumnUse, column_uses, is_cached=True))
            found = impact.rows([each for name in of_columns for each in self._lookup.columns(name)], depth)
            for name in () if found else of_columns:
                # It names the nearest to a column that no script has.
                self.uses(name)
            return self._shown(Impact, sorted([*rows, *found], key=lambda row: row.depth))

    def _downstream(self, names: list[_PathLike], since: str | None, depth: int | None) -> list[Impact]:
        downstream, found = Downstream(self._dependencies, depth), list(map(self._start, names))
        changes = self._changes(since) if since else []
        downstream.start_at_nodes(given := [node for nodes, _ in found for node in nodes])
        downstream.start_at_changes(changes)
        for asset in (asset for _, assets in found for asset in assets):
            downstream.start_at_table(asset)
        self._met.update(self._project.summaries)
        hidden = {node.name for node in given} - {new.name for new, _ in changes if new}
        return [row for row in downstream.rows() if row.depth or row.name not in hidden]

    def exceptions(self) -> Rows[Exemption]:
        """What the config, ignore comments and the baseline excuse. The files are read again, as a check reads them."""
        with self._answering():
            if self._files:
                return Rows(Exemption, tuple(exceptions_of(loaded(open_workspaces(self._files[0].request)))))
            comments = in_comments(self._project, self._paths, Plugins())
            return Rows(Exemption, (*in_config(self._project.config), *comments))

    def diff(self, ref: str) -> Diff:
        """What has changed since HEAD left a git ref. The files are read again, as a check reads them."""
        from sqlguard.check.diff import diff_of

        if not self._files or not ref:
            raise UsageError("`diff` needs a ref, and files in a git repository")
        with _LOCK:
            return diff_of(open_workspaces(replace(self._files[0].request, since=ref)))

    def gaps(self, script: _PathLike | None = None) -> Rows[GapRow]:
        """The SQL that was not analysed, and so is missing from every other answer."""
        return self._gaps(self._asked(script), with_unread=script is None)

    def gaps_met(self) -> Rows[GapRow]:
        """The gaps in the scripts that the questions so far have looked at, and the files that are not read."""
        return self._gaps(sorted(self._met), with_unread=True)

    def _gaps(self, paths: list[str], with_unread: bool) -> Rows[GapRow]:
        rows = self._each(GapRow, usage.gap_rows, [path for path in paths if self._project.summaries[path].has_gaps])
        if self._files and with_unread:
            rows += usage.unread_rows(self._files[0].found.unread, self._files[0].covers)
        return self._shown(GapRow, rows)

    @contextmanager
    def _answering(self) -> Iterator[None]:
        with _LOCK, tuned_for_analysis():
            try:
                yield
            except UsageError as error:
                # It may suggest a name.
                error.args = self._withholder.value(error.args)
                raise

    def _shown[Row: Struct](self, kind: type[Row], rows: Iterable[Row]) -> Rows[Row]:
        with self._answering():
            return Rows(kind, tuple(map(self._withholder.row, rows)))

    def _rows[Row: Struct](self, kind: type[Row], ask: Callable[[Script], list[Row]], paths: list[str]) -> Rows[Row]:
        return self._shown(kind, self._each(kind, ask, paths))

    def _each[Row](
        self, kind: type[Row], ask: Callable[[Script], list[Row]], paths: list[str], is_cached: bool = False
    ) -> list[Row]:
        """Return the rows that a question gives for some scripts. The cache knows the question by its name."""
        answer_type: Any = list[kind]  # type: ignore[valid-type]
        surveyor = partial(survey, self._project)
        with self._answering():
            self._met.update(paths)
            if is_cached and self._files and self._files[0].request.cache:
                workspace, snapshot = self._files
                settings = repr((ask.__name__, workspace.config.text, snapshot.found.state))
                surveyor = partial(Reuse(self._project, snapshot.store.keys, workspace.cache, settings).answers)
            processes = process_count(self._files[0].request.jobs) if self._files else 1
            return [row for rows in surveyor(paths, ask, answer_type, processes) for row in rows]

    @cached_property
    def _dependencies(self) -> Dependencies:
        return Dependencies(self._project.makers, self._project.nodes.every)

    @cached_property
    def _nodes(self) -> list[Node]:
        self._met.update(own := set(self._paths))
        pipelines = {each for each in self._project.nodes.pipelines if each.path in own}
        return [each for each in self._dependencies.order if each.pipeline in pipelines or own.intersection(each.files)]

    def _start(self, name: _PathLike) -> tuple[list[Node], list[Asset]]:
        if not (path := Path(name)).is_absolute():
            return starts.named(self._project, self._dependencies, os.fspath(name))
        inside = relative_path(path.resolve() if path.is_dir() else path.parent.resolve() / path.name, self.root)
        return starts.nodes_under(self._dependencies, inside), []

    def _changes(self, ref: str) -> list[tuple[Node | None, Node | None]]:
        """Return the nodes that differ from those of the commit where HEAD left a ref."""
        if not self._files:
            raise UsageError("`since` needs files in a git repository")
        workspace, now = self._files
        then = workspace.load_commit(CommitTree(workspace.tree, base_commit(self.root, ref)))
        paths = {path for path, key in now.store.keys.items() if then.store.keys.get(path) != key}
        return list(starts.changed(self._project, then.project, paths))

    def _asked(self, script: _PathLike | None) -> list[str]:
        if script is None:
            return self._paths
        is_inside = (path := Path(script)).is_absolute() and path.is_relative_to(self.root)
        return [self._lookup.script(path.relative_to(self.root).as_posix() if is_inside else os.fspath(script))]

    def _using(self, tables: list[Wanted]) -> list[str]:
        """Return the scripts that may use some tables. With none, all."""
        using = {path for each in tables for path in self._lookup.scripts_using(each)}
        return [path for path in self._paths if path in using or not tables]

    def _mining(self, filters: Filters) -> tuple[list[str], Callable[[Script], list[Link]], list[Wanted]]:
        """Return the scripts that some filters bear on, what gives the links that pass, and the tables asked for."""
        with self._answering():
            given = filters.get("table", ())
            tables = list(map(self._lookup.wanted, [given] if isinstance(given, str) else given))
            for wanted in tables:
                if wanted.local and not any(map(wanted.is_local_to, self._project.scripts())):
                    raise self._lookup.unknown_table(wanted.pattern)
            return self._using(tables), selector(filters, tables), tables


def read_workspace(workspace: Workspace, progress: Progress | None = None) -> Inventory:
    with _LOCK, tuned_for_analysis():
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
    with _LOCK, tuned_for_analysis():
        rules = Plugins().rules if config else {}
        settings = build_config(Path.cwd(), None, dict(config or {}), "", rules, Request(dialect=dialect))
        return Inventory(project_of({**(files or {}), name: sql}, settings, Plugins().sources), [name])
