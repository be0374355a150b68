"""All of a repository's SQL, with each file's facts loaded only when something asks for them."""

from __future__ import annotations

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date
from functools import cached_property
from pathlib import Path

from sqlguard.binding.resolver import Resolver
from sqlguard.catalogue.catalogue import Catalogue
from sqlguard.catalogue.dbt import Dbt
from sqlguard.catalogue.memo import Depth
from sqlguard.catalogue.placement import Placement
from sqlguard.catalogue.tables import Table
from sqlguard.config.settings import Config
from sqlguard.keys.keys import Keys
from sqlguard.lineage.flows import Flows
from sqlguard.model.dbt import DbtFolder
from sqlguard.model.facts import FileFacts
from sqlguard.model.names import TableName
from sqlguard.model.sqmake import Makefile
from sqlguard.model.summary import Summary
from sqlguard.pipeline.makers import Makers
from sqlguard.pipeline.nodes import Nodes
from sqlguard.project.script import Script

# Files that define tables stay loaded for as long as the catalogue refers to them.
_LOADED_FILES = 256


class Project:
    def __init__(
        self,
        config: Config,
        summaries: Mapping[str, Summary],
        load_facts: Callable[[str], FileFacts],
        dbt_folders: Iterable[DbtFolder] = (),
        makefiles: Mapping[str, Makefile] | None = None,
    ) -> None:
        self.config, self.summaries = config, summaries
        self.makefiles = {path: each for path, each in (makefiles or {}).items() if path in summaries}
        self._load_facts = load_facts
        self._resolvers: OrderedDict[str, Resolver] = OrderedDict()
        self.depth = Depth()
        self.catalogue = Catalogue(self)
        self.placement = Placement(self)
        self.dbt = Dbt(self, dbt_folders)
        self.today = date.today()

    @property
    def root(self) -> Path:
        return self.config.root

    @property
    def paths(self) -> list[str]:
        return list(self.summaries)

    @cached_property
    def keys(self) -> Keys:
        return Keys(self)

    @cached_property
    def has_types(self) -> bool:
        return any(summary.has_types for summary in self.summaries.values())

    @cached_property
    def flows(self) -> Flows:
        return Flows(self)

    @cached_property
    def nodes(self) -> Nodes:
        return Nodes(self)

    @cached_property
    def makers(self) -> Makers:
        return Makers(self)

    def resolver(self, path: str) -> Resolver:
        if path in self._resolvers:
            self._resolvers.move_to_end(path)
        else:
            self._resolvers[path] = Resolver(path, self._load_facts(path), self)
            if len(self._resolvers) > _LOADED_FILES:
                self._resolvers.popitem(last=False)
        return self._resolvers[path]

    def script(self, path: str) -> Script:
        return Script(self.resolver(path))

    def scripts(self, paths: Iterable[str] | None = None) -> Iterator[Script]:
        return map(self.script, self.paths if paths is None else paths)

    def table(self, name: TableName) -> Table | None:
        """What the DDL says of a table today. None if it says nothing, or contradicts itself."""
        return self.catalogue.table(name)

    def _paths_by_table(self, tables: Callable[[Summary], Iterable[TableName]]) -> dict[str, list[str]]:
        paths: dict[str, list[str]] = defaultdict(list)
        for path, summary in self.summaries.items():
            for name in tables(summary):
                listed = paths[(self.placement.place(name, path) if name.dbt else name).name.lower()]
                if not listed or listed[-1] != path:
                    listed.append(path)
        return paths

    @cached_property
    def _writers(self) -> dict[str, list[str]]:
        return self._paths_by_table(lambda summary: summary.written)

    @cached_property
    def _readers(self) -> dict[str, list[str]]:
        return self._paths_by_table(lambda summary: summary.read)

    def readers_of(self, table: TableName) -> list[str]:
        """The scripts that read a table of this name, in whatever schema."""
        return self._readers.get(table.name.lower(), [])

    def writers_of(self, table: TableName) -> list[str]:
        """The scripts that write to a table of this name, in whatever schema."""
        return self._writers.get(table.name.lower(), [])

    def table_names(self, paths: Iterable[str] | None = None) -> set[TableName]:
        """Every stored table that the scripts define, read or write."""
        return {
            self.placement.place(name, path)
            for path in (self.summaries if paths is None else paths)
            for summary in [self.summaries[path]]
            for name in (*summary.created, *summary.read, *summary.written)
        }
