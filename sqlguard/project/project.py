"""All of a repository's SQL, with each file's facts loaded only when something asks for them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date
from functools import cached_property
from pathlib import Path

from sqlguard.binding.binder import Binder, binder_of, open_catalogue
from sqlguard.catalogue.tables import Table
from sqlguard.config.settings import Config
from sqlguard.keys.keys import Keys
from sqlguard.lineage.flows import Flows
from sqlguard.model.dbt import DbtFolder
from sqlguard.model.facts import FileFacts
from sqlguard.model.names import TableName
from sqlguard.model.sqmake import Makefile
from sqlguard.model.summary import Summary
from sqlguard.pipeline.cycles import CycleLink, links_of
from sqlguard.pipeline.makers import Makers
from sqlguard.pipeline.nodes import Nodes
from sqlguard.project.script import Script


class Project:
    def __init__(
        self,
        config: Config,
        summaries: Mapping[str, Summary],
        load_facts: Callable[[str], FileFacts],
        dbt_folders: Iterable[DbtFolder] = (),
        makefiles: Mapping[str, Makefile] | None = None,
    ) -> None:
        self.config = config
        self.makefiles = {path: each for path, each in (makefiles or {}).items() if path in summaries}
        self.catalogue = open_catalogue(config, summaries, load_facts, dbt_folders)
        self.keys, self.flows = Keys(self.catalogue), Flows()
        self.today = date.today()

    @property
    def root(self) -> Path:
        return self.config.root

    @property
    def summaries(self) -> Mapping[str, Summary]:
        return self.catalogue.index.summaries

    @property
    def paths(self) -> list[str]:
        return list(self.summaries)

    @cached_property
    def nodes(self) -> Nodes:
        return Nodes(self.catalogue, self.makefiles, self.root)

    @cached_property
    def makers(self) -> Makers:
        return Makers(self.nodes)

    def cycles_at(self, path: str) -> list[list[CycleLink]]:
        """The cycles of scripts, or of tasks, whose first link stands in a file."""
        nodes = self.nodes.in_file(path) if self.summaries[path].written or self.makefiles else ()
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
