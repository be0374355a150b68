"""A project and its scripts as rules see them. Each leads to the other, and facts load only when asked for."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from sqlguard.analyses.call_graph import IndirectWrite, indirect_writes
from sqlguard.analyses.calls import RoutineCall, routine_calls
from sqlguard.analyses.fan_outs import FanOut, fan_outs
from sqlguard.analyses.gaps import Unanalysed, unanalysed
from sqlguard.analyses.grants import Granted, grants_of
from sqlguard.analyses.outlets import Outlet, outlets
from sqlguard.analyses.reading_doubts import reading_doubts
from sqlguard.analyses.removals import Removal, removals
from sqlguard.analyses.roles import role_doubts
from sqlguard.analyses.unknown_columns import unknown_columns
from sqlguard.analyses.unknown_objects import unknown_objects
from sqlguard.analyses.widths import Miscount, miscounts
from sqlguard.binding.binder import Binder, binder_of, open_catalogue
from sqlguard.catalogue.inverted_index import StoredIndex
from sqlguard.catalogue.listings import Listing
from sqlguard.catalogue.memo import EVERYTHING, TODAY
from sqlguard.catalogue.patterns import is_selected
from sqlguard.catalogue.tables import Table
from sqlguard.config.settings import Config
from sqlguard.joins.blocks import QueryBlock
from sqlguard.joins.correlated import correlated_subqueries
from sqlguard.joins.joins import Join
from sqlguard.joins.sources import Source
from sqlguard.joins.subquery_joins import SubqueryJoin
from sqlguard.keys.keys import Keys
from sqlguard.keys.pairings import Pairing, pairings
from sqlguard.lineage.filters import Filters
from sqlguard.lineage.flows import Flows
from sqlguard.lineage.writes import Write, writes_of
from sqlguard.model.bad_names import BadName
from sqlguard.model.dbt import DbtFolder
from sqlguard.model.facts import FileFacts
from sqlguard.model.findings import Doubt, Location
from sqlguard.model.globs import path_matches
from sqlguard.model.names import UNSEEN, TableName
from sqlguard.model.sqmake import Makefile
from sqlguard.model.summary import Summary
from sqlguard.pipeline.cycles import CycleLink, links_of
from sqlguard.pipeline.makers import Makers
from sqlguard.pipeline.nodes import Nodes

if TYPE_CHECKING:
    from sqlguard.pipeline.mismatches import Mismatches

# The topic of an input that stands for the cycles at one file.
CYCLES = "cycles"


class Read(NamedTuple):
    """A read of a real or temp table. `source` is None where no query surrounds it, as in an unload."""

    table: TableName
    location: Location
    source: Source | None


class Project:
    def __init__(
        self,
        config: Config,
        summaries: Mapping[str, Summary],
        load_facts: Callable[[str], FileFacts],
        dbt_folders: Iterable[DbtFolder] = (),
        makefiles: Mapping[str, Makefile] | None = None,
        listings: Iterable[Listing] = (),
        stored_index: StoredIndex | None = None,
    ) -> None:
        self.config = config
        self.makefiles = {path: each for path, each in (makefiles or {}).items() if path in summaries}
        self.catalogue = open_catalogue(config, summaries, load_facts, dbt_folders, listings, stored_index)
        self.keys, self.flows = Keys(self.catalogue), Flows()
        self._today = date.today()

    @property
    def root(self) -> Path:
        return self.config.root

    @property
    def summaries(self) -> Mapping[str, Summary]:
        return self.catalogue.index.summaries

    @property
    def paths(self) -> list[str]:
        return list(self.summaries)

    @property
    def today(self) -> date:
        self.catalogue.tracker.note(TODAY)
        return self._today

    @property
    def nodes(self) -> Nodes:
        return self.makers.nodes

    @property
    def makers(self) -> Makers:
        return self.catalogue.memo.ask(None, self._makers)

    def _makers(self) -> Makers:
        # A task may run any script.
        if self.makefiles:
            self.catalogue.tracker.note(EVERYTHING)
        return Makers(Nodes(self.catalogue, self.makefiles, self.root))

    def cycles_at(self, path: str) -> list[list[CycleLink]]:
        """The cycles of scripts, or of tasks, whose first link stands in a file."""
        nodes = self.nodes.in_file(path) if self.catalogue.index.summary(path).written or self.makefiles else ()
        cycles = (links_of(self.nodes, cycle) for node in nodes if (cycle := self.makers.cycle(node)))
        return [links for links in cycles if links[0].location.path == path]

    def binder(self, path: str) -> Binder:
        return binder_of(self.catalogue.files[path], self.catalogue)

    def script(self, path: str) -> Script:
        return Script(self.binder(path), self)

    def scripts(self, paths: Iterable[str] | None = None) -> Iterator[Script]:
        return map(self.script, self.paths if paths is None else paths)

    def table(self, name: TableName) -> Table | None:
        """What the DDL says of a table today. None if it says nothing, or contradicts itself."""
        return self.catalogue.table(name)

    def readers_of(self, table: TableName) -> list[str]:
        """The scripts that read a table of this name, in whatever schema."""
        return list(self.catalogue.index.readers(table))

    def writers_of(self, table: TableName) -> list[str]:
        """The scripts that write to a table of this name, in whatever schema."""
        return list(self.catalogue.index.writers(table))

    def table_names(self, paths: Iterable[str] | None = None) -> set[TableName]:
        """Every stored table that the scripts define, read or write."""
        return {
            self.catalogue.placement.place(name, path)
            for path in (self.summaries if paths is None else paths)
            for summary in [self.catalogue.index.summary(path)]
            for name in (*summary.created, *summary.read, *summary.written)
        }


class Script:
    def __init__(self, binder: Binder, project: Project) -> None:
        self.binder, self.project = binder, project
        self.path = binder.path
        self.dialect, self.is_dialect_in_doubt = binder.facts.dialect, binder.facts.is_dialect_in_doubt
        self.locate = binder.locate

    @property
    def is_migration(self) -> bool:
        return self.binder.file.has_version

    @property
    def is_in_host(self) -> bool:
        """Whether it is application code or the like, with SQL inside."""
        return self.binder.catalogue.index.summary(self.path).is_host

    def doubts_at(self, location: Location) -> list[Doubt]:
        """What is in doubt about the statement at a place: how it was read, and whether it runs."""
        statements = self.binder.file.statements_at(location)
        return [*reading_doubts(self.binder.facts, statements), *role_doubts(self.binder, statements)]

    def is_in(self, patterns: Iterable[str]) -> bool:
        """Whether the script's path matches one of these globs."""
        return path_matches(self.path, patterns)

    def pairings(self, join: Join) -> list[Pairing]:
        """A join's keys, grouped by the base tables that they are between."""
        return pairings(self.project.keys, join)

    @cached_property
    def joins(self) -> list[Join]:
        """In file order. A join that several renderings of a template share is listed once."""
        joins: list[Join] = []
        for index, query in enumerate(self.binder.queries):
            if query.joins or query.semi_joins:
                block = QueryBlock(self.binder, index)
                joins += [Join(block, clause) for clause in query.joins]
                joins += [join for semi in query.semi_joins if (join := SubqueryJoin(block, semi)).is_join]
        joins.sort(key=lambda join: join.clause.start)
        starts = [join.clause.start for join in joins]
        if len(set(starts)) == len(starts):
            return joins
        distinct = {(join.clause.start, join.target.name, join.subject): join for join in reversed(joins)}
        return list(reversed(distinct.values()))

    @property
    def correlated_subqueries(self) -> list[Join]:
        """The subqueries that stand for a value and are tied to their query by keys. `joins` leaves them out."""
        return list({join.clause.start: join for join in correlated_subqueries(self.binder)}.values())

    def matches(self, table: TableName, pattern: str) -> bool:
        """Whether a table pattern selects a table, by its name or by the folder of the script that makes it."""
        return is_selected(self.binder.catalogue, table, pattern)

    @cached_property
    def writes(self) -> list[Write]:
        own = writes_of(self.binder)
        repeated = (Write(self.binder, each.clause, each.table, start) for each in own for start in each.clause.repeats)
        distinct = {(write.start, write.operation, write.table.key): write for write in (*own, *repeated)}
        return [distinct[key] for key in sorted(distinct)]

    @cached_property
    def reads(self) -> list[Read]:
        binder = self.binder
        targets = {(write.query, write.relation) for write in binder.facts.writes}
        found = [
            (relation, Source(binder, index, at))
            for index, query in enumerate(binder.queries)
            for at, relation in enumerate(query.relations)
            if relation.kind == "table" and (index, at) not in targets
        ]
        distinct = {
            (relation.start, relation.table.key): Read(
                binder.place(relation.table), binder.locate(relation.start, relation.end), source
            )
            for relation, source in [*((relation, None) for relation in binder.facts.bare_reads), *found]
            if relation.table and relation.table.name != UNSEEN
        }
        return [distinct[key] for key in sorted(distinct)]

    def names_of(self, read: Read) -> list[TableName]:
        """The name that is read, what it is a synonym for, and where the server puts either if nothing has."""
        binder, default = self.binder, self.binder.dialect.default_schema
        statement = binder.queries[read.source.query].statement if read.source else len(binder.facts.statements)
        names = [read.table, binder.catalogue.real_name(read.table, binder.file, statement)]
        bare = (each for each in names if default and not (each.schema or each.temporary or each.unknown_name))
        return list(dict.fromkeys([*names, *(replace(each, schema=default) for each in bare)]))

    @cached_property
    def own_model(self) -> TableName | None:
        """The table that it is the dbt model of."""
        named = (write.table for write in self.binder.facts.writes if write.table and write.table.dbt == "this")
        return next(map(self.binder.place, named), None)

    def indirect_writes(self, is_wanted: Callable[[Write], object]) -> list[IndirectWrite]:
        """Each call, and each write that fires a trigger, that leads to a wanted write at any remove."""
        return list(indirect_writes(self.binder, is_wanted))

    @property
    def outlets(self) -> list[Outlet]:
        """Its routines' results, and its unloads to files and stages."""
        return list(outlets(self.binder))

    @property
    def grants(self) -> list[Granted]:
        """Its GRANTs, REVOKEs and DENYs of tables and routines."""
        return grants_of(self.binder)

    @cached_property
    def fan_outs(self) -> list[FanOut]:
        """The joins that repeat rows under SUM or AVG, or in an UPDATE or MERGE. Each is listed once."""
        distinct: dict[Location, FanOut] = {}
        for fan_out in fan_outs(self.binder):
            distinct.setdefault(fan_out.location, fan_out)
        return list(distinct.values())

    @property
    def miscounts(self) -> list[Miscount]:
        """The lists that are matched by position, and whose lengths the dialect does not let differ."""
        return miscounts(self.binder)

    @property
    def routine_calls(self) -> list[RoutineCall]:
        """Its calls of the project's procedures and functions."""
        return list(routine_calls(self.binder))

    @cached_property
    def removals(self) -> list[Removal]:
        """The stored tables and columns that it drops or renames, and that nothing creates again."""
        return list(removals(self.binder))

    @cached_property
    def unknown_columns(self) -> list[BadName]:
        """The wrong columns and aliases, but for those among a join's `bad_columns`."""
        found = list(unknown_columns(self.binder))
        joins = [join for join in self.joins if join.style != "semi"] if found else []
        in_joins = {bad.details.location for join in joins for bad in join.bad_columns}
        return [each for each in found if each.location not in in_joins]

    @cached_property
    def unknown_objects(self) -> list[BadName]:
        """The tables, routines and dbt nodes that it names, and that do not exist or read as slips."""
        return list(unknown_objects(self.binder))

    @property
    def cycles(self) -> list[list[CycleLink]]:
        """The cycles of scripts, or of tasks, whose first link stands in this file."""
        return self.binder.catalogue.tracker.derived((CYCLES, self.path), self.project.cycles_at, self.path)

    @property
    def mismatches(self) -> Mismatches | None:
        """For a `sqmake.yml` or a file that one includes: where its tasks disagree with their SQL."""
        if self.path not in self.project.makefiles:
            return None
        from sqlguard.pipeline.mismatches import Mismatches

        self.binder.catalogue.tracker.note(EVERYTHING)
        return Mismatches(self.project.makers, self.path)

    @cached_property
    def _filters(self) -> Filters:
        return Filters(self.binder)

    def may_filter(self, read: Read, column: str) -> bool:
        """Whether a predicate may test a column of the rows read: there, in the view read, or in every later use."""
        if read.source:
            return self._filters.may_test((read.source.query, read.source.index), column)
        # A macro may do anything with a model that it is handed.
        return any(r.table and r.table.dbt for r in self.binder.facts.bare_reads)

    @cached_property
    def gaps(self) -> list[Unanalysed]:
        return list(unanalysed(self.binder.file, self.project.config))
