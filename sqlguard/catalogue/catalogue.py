"""Find what the project's DDL says of a table, as one script at one point would see it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from sqlguard.catalogue.migrations import migration
from sqlguard.catalogue.tables import Table
from sqlguard.model.facts import NO_QUERY, Definition
from sqlguard.model.names import TableName

if TYPE_CHECKING:
    from sqlguard.binding.resolver import Resolver
    from sqlguard.project.project import Project

# What a bare name in DDL most likely means.
DEFAULT_SCHEMAS = ("", "dbo", "public", "main")
_CREATES = ("table", "view", "synonym", "rename")


class Step(NamedTuple):
    """A definition, with its name placed."""

    name: TableName
    definition: Definition
    resolver: Resolver


def same_table(used: TableName, defined: TableName) -> bool:
    """Whether a name in a statement can be taken to mean a name in DDL."""
    if used.unknown_schema or defined.unknown_schema or used.unknown_name or defined.unknown_name:
        return used.name.lower() == defined.name.lower() and used.schema.lower() in ("", defined.schema.lower())
    return used.may_be(defined) and (bool(defined.schema) or used.schema.lower() in DEFAULT_SCHEMAS)


def fold(steps: Iterable[Step], name: TableName, keep_dropped: bool = False) -> Table | None:
    """The table after some steps that are known to run in order."""
    table: Table | None = None
    dropped = False
    steps = list(steps)
    # Nothing before the last drop that is followed by a CREATE can matter.
    fresh = [
        at
        for at in range(1, len(steps))
        if (steps[at - 1].definition.kind, steps[at].definition.kind) == ("drop", "table")
    ]
    for step in steps[max(fresh, default=0) :]:
        definition, resolver = step.definition, step.resolver
        if definition.kind == "drop":
            dropped = True
        elif definition.kind == "rename" and not is_same(name, step.name):
            table = None
        elif definition.kind == "alter":
            if table:
                table.apply(definition, resolver)
        else:
            # A second CREATE with no DROP between may be in another branch, or be IF NOT EXISTS.
            rival = table if table and not dropped and definition.kind == "table" else None
            table, dropped = _created(step), False
            if rival and (rival.source or rival.columns.keys() != table.columns.keys()):
                table.incomplete = True
            if rival and not name.temporary:
                _forget_disputed_types(table, rival)
    return None if dropped and not keep_dropped else table


def is_same(one: TableName, other: TableName) -> bool:
    """Whether either name can be taken to mean the other."""
    return same_table(one, other) or same_table(other, one)


def _created(step: Step) -> Table:
    definition, resolver = step.definition, step.resolver
    table = Table(step.name, definition.kind, resolver.locate(definition.start, definition.end))
    if definition.other and definition.kind == "synonym":
        table.synonym_for, table.incomplete = resolver.place(definition.other), True
    elif definition.other:
        original = resolver.table(resolver.place(definition.other), definition.statement)
        if original and definition.kind == "rename":
            table = original.copy()
            table.name = step.name
            table.foreign_keys = [replace(key, table=step.name) for key in table.foreign_keys]
        elif original:
            table.columns, table.source = dict(original.columns), original.source
            table.incomplete = original.incomplete
        else:
            table.kind, table.incomplete = "table", True
    table.apply(definition, resolver)
    return table


class Catalogue:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._tables: dict[TableName, Table | None] = {}
        # The names looked up so far whose definitions disagree.
        self.conflicts: set[TableName] = set()

    @cached_property
    def _index(self) -> tuple[dict[str, list[tuple[TableName, str]]], dict[str, list[str]]]:
        """By a table's own name: the names created and where, and the files that change it."""
        created: dict[str, list[tuple[TableName, str]]] = defaultdict(list)
        changed: dict[str, list[str]] = defaultdict(list)
        for path, summary in self._project.summaries.items():
            for written in summary.created:
                name = self._project.placement.place(written, path) if written.dbt or not written.schema else written
                created[name.name.lower()].append((name, path))
            for last_part in summary.changed:
                changed[last_part].append(path)
        return created, changed

    def names(self) -> list[TableName]:
        """Each distinct name that DDL creates."""
        found = {name.key: name for entries in self._index[0].values() for name, _ in entries}
        return [found[key] for key in sorted(found)]

    def schemas_of(self, name: TableName) -> dict[str, str]:
        """The schemas that hold a table of this name, by their lower case."""
        entries = self._index[0].get(name.name.lower(), ())
        return {found.known_schema: found.schema for found, _ in entries if name.may_be(found)}

    def table(self, name: TableName) -> Table | None:
        """Today's table. None if nothing defines it, or definitions conflict."""
        if name not in self._tables:
            self._tables[name] = None
            self._tables[name] = self._today(name)
        return self._tables[name]

    def seen_from(self, name: TableName, resolver: Resolver, statement: int) -> Table | None:
        """A script's own definition comes first, and a migration sees only those before it."""
        own = [step for step in resolver.steps(name) if step.definition.statement < statement]
        if name.temporary:
            return fold(own, name)
        if here := migration(resolver.path):
            earlier = [
                path
                for path in self.paths(name)
                if (other := migration(path)) and other.folder == here.folder and other.order < here.order
            ]
            table = None if here.undoes else fold([*self._history(name, earlier), *own], name)
            # With a schema file beside them, the migrations need not tell the whole story.
            if table and not all(migration(path) for _, path in self._creators(name)):
                table.incomplete = True
            return table
        if own and (table := fold(own, name)):
            self._alter_from(table, name, [path for path in self._changers(name) if path != resolver.path])
            return table
        return self.table(name)

    def renamed_to(self, name: TableName) -> TableName:
        """What a table that no longer has this name is called now."""
        for path in self._changers(name) if self.table(name) is None else ():
            for step in self._project.resolver(path).steps(name):
                if step.definition.kind == "rename" and not is_same(name, step.name):
                    return step.name
        return name

    def is_written(self, table: Table, column: str) -> bool:
        """Whether some script fills a column that the DDL lacks, which shows that the DDL is out of date."""
        if table.name.temporary or column in table.dropped:
            return False
        for path in self._project.writers_of(table.name):
            resolver = self._project.resolver(path)
            for write in resolver.facts.writes:
                target = resolver.facts.target_of(write)
                if (
                    target
                    and write.operation in ("insert", "update", "merge")
                    and resolver.place(target).may_be(table.name)
                ):
                    given = (
                        write.columns or (resolver.output_names(write.query) if write.query != NO_QUERY else None) or ()
                    )
                    if column in map(str.lower, given) and (write.columns or len(given) != len(table.columns)):
                        return True
        return False

    def _creators(self, name: TableName) -> list[tuple[TableName, str]]:
        entries = [entry for entry in self._index[0].get(name.name.lower(), ()) if same_table(name, entry[0])]
        return [entry for entry in entries if name.schema and entry[0].schema] or entries

    def _changers(self, name: TableName) -> list[str]:
        return self._index[1].get(name.name.lower(), [])

    def paths(self, name: TableName) -> list[str]:
        """The files whose DDL may be about a table."""
        return sorted({*(path for _, path in self._creators(name)), *self._changers(name)})

    def _history(self, name: TableName, paths: Iterable[str]) -> Iterator[Step]:
        ordered = sorted((step.order, path) for path in paths if (step := migration(path)) and not step.undoes)
        for _, path in ordered:
            yield from self._project.resolver(path).steps(name)

    def _today(self, name: TableName) -> Table | None:
        creators = self._creators(name)
        if len({found.known_schema for found, _ in creators} - {""}) > 1:
            return None
        table: Table | None = None
        folded: set[str] = set()
        for _, path in creators:
            if path in folded:
                continue
            if step := migration(path):
                paths = [p for p in self.paths(name) if (other := migration(p)) and other.folder == step.folder]
                version = fold(self._history(name, paths), name)
            else:
                paths = [path]
                version = fold(self._project.resolver(path).steps(name), name, keep_dropped=True)
            folded.update(paths)
            if table and version and not _merge(table, version):
                self.conflicts.add(name)
                return None
            table = table or version
        if table:
            self._alter_from(table, name, [path for path in self._changers(name) if path not in folded])
            # The DDL may be for another database than this name's, or a placeholder may have another value.
            table.incomplete |= (
                name.unknown_schema or name.unknown_name or bool(name.database and not table.name.database)
            )
        return self._project.dbt.with_declared_keys(name, table)

    def _alter_from(self, table: Table, name: TableName, paths: Iterable[str]) -> None:
        for path in paths:
            steps = list(self._project.resolver(path).steps(name))
            # A file that makes its own table of this name alters that one.
            if not any(step.definition.kind in _CREATES and is_same(name, step.name) for step in steps):
                for step in steps:
                    if step.definition.kind == "alter" and is_same(table.name, step.name):
                        table.apply(step.definition, step.resolver, in_order=False)


def _merge(table: Table, other: Table) -> bool:
    """Add another definition's keys to a table's, if the two are of the same table."""
    primary_keys = {frozenset(map(str.lower, each.primary_key)) for each in (table, other)} - {frozenset()}
    if _outline(table) != _outline(other) or len(primary_keys) > 1:
        return False
    table.incomplete |= other.incomplete
    for unique in other.unique_keys:
        table.add_unique_key(unique)
    for foreign in other.foreign_keys:
        table.add_foreign_key(foreign)
    _forget_disputed_types(table, other)
    return True


def _forget_disputed_types(table: Table, other: Table) -> None:
    for name in table.columns.keys() & other.columns.keys():
        if table.columns[name].type != other.columns[name].type:
            table.columns[name] = replace(table.columns[name], type="")


def _outline(table: Table) -> object:
    made = table.source and table.source[0].outline(table.source[1])
    return table.kind, table.synonym_for, table.columns.keys(), made
