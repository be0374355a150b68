"""Find the tables and scripts that a question names, from the summaries alone."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from functools import cache, cached_property
from typing import NamedTuple

from sqlguard.binding.binder import binder_of
from sqlguard.catalogue.catalogue import Catalogue
from sqlguard.errors import UsageError, suggestion
from sqlguard.model.expressions import STAR
from sqlguard.model.findings import first_few
from sqlguard.model.names import TableName, parse_name, split_name
from sqlguard.pipeline.walks import post_order
from sqlguard.project.project import Project, Script
from sqlguard.questions.identities import identity


class Wanted(NamedTuple):
    """A table pattern. It is `local` if no stored table fits it, and so may mean a temp table or a CTE."""

    pattern: str
    local: bool = False
    # The one script whose placeholder is meant.
    script: str = ""

    def _spells(self, name: str) -> bool:
        """Matches what a pattern cannot: a name that holds a placeholder, a dot or a bracket."""
        return name.lower() in (self.pattern.lower(), ".".join(split_name(self.pattern.lower())))

    def fits(self, name: TableName) -> bool:
        if self.local:
            return name.temporary and self._spells(name.name)
        return name.matches(self.pattern) or (not name.temporary and self._spells(str(name)))

    def fits_text(self, name: str) -> bool:
        """For a stored table's name as answers spell it, which is without quotes."""
        return self._spells(name.removesuffix(f" in {self.script}")) or self.fits(parse_name(name))

    def is_local_to(self, script: Script) -> bool:
        facts = script.binder.facts
        read = [each.table or TableName(each.name, temporary=True) for q in facts.queries for each in q.relations]
        return any(map(self.fits, [*read, *(write.table for write in facts.writes if write.table)]))


def unknown(noun: str, wrong: str, known: Iterable[str]) -> UsageError:
    """Suggests the nearest name by its last part too, so that a long qualifier does not hide it."""
    from difflib import get_close_matches

    names = sorted(set(known), reverse=True)
    separator = "/" if noun == "script" else "."
    spellings = {name.rpartition(separator)[2].lower(): name for name in names} | {name.lower(): name for name in names}
    nearest = get_close_matches(wrong.lower(), spellings, n=1)
    hint = f" (did you mean '{spellings[nearest[0]]}'?)" if nearest else suggestion(wrong, names)
    return UsageError(f"unknown {noun} '{wrong}'{hint}")


def under(catalogue: Catalogue, name: TableName) -> list[TableName]:
    """Return the tables that a view reads, or the one that a synonym stands for."""
    table = None if name.temporary else catalogue.table(name)
    if not (table and table.kind == "view" and table.source):
        return [table.synonym_for] if table and table.synonym_for else []
    binder = binder_of(table.source.file, catalogue)
    queries = binder.file.queries_of(binder.queries[table.source.query].statement)
    return [binder.place(each.table) for index in queries for each in binder.queries[index].relations if each.table]


class Lookup:
    def __init__(self, project: Project) -> None:
        self._project, self._catalogue = project, project.catalogue
        self._placed, self._stand_ins_in = self._catalogue.place, cache(self._find_stand_ins)

    @cached_property
    def _mentions(self) -> dict[TableName, list[str]]:
        """The scripts that name each stored table."""
        mentions = defaultdict(list)
        place = self._catalogue.placement.place
        for path, summary in self._project.summaries.items():
            for name in (*summary.created, *summary.read, *summary.written):
                mentions[place(name, path) if name.dbt or not name.schema else name].append(path)
        return mentions

    def _spellings(self, pattern: str) -> list[TableName]:
        """A bare name is placed differently where it is created and where it is read, so both are tried."""
        wanted, last = Wanted(pattern), split_name(pattern.lower())[-1].replace("[", "[[]")
        named = (name for name in self._mentions if fnmatchcase(name.name.lower(), last) or name.key == pattern.lower())
        return [name for name in named if wanted.fits(self._placed(name)) or (name.schema and wanted.fits(name))]

    def tables(self, pattern: str) -> list[TableName]:
        """The stored tables that a pattern fits."""
        return [self._placed(name) for name in self._spellings(pattern)]

    def wanted(self, pattern: str) -> Wanted:
        name, _, script = pattern.partition(" in ")
        if script in self._project.summaries:
            return Wanted(name, script=script)
        return Wanted(pattern, local=not self._spellings(pattern))

    def table_and_column(self, text: str) -> tuple[Wanted, str | None]:
        """`a.b` is a table if one has that schema and name, and else a column of table `a`."""
        *qualifiers, last = split_name(text)
        owner = ".".join(f'"{part}"' for part in qualifiers)
        if qualifiers and not any(name.schema or name.key == text.lower() for name in self.tables(text)):
            if self.tables(owner):
                return Wanted(owner), last
            if qualifiers[0].startswith(("#", "@")) and len(qualifiers) == 1 and not self.tables(text):
                return Wanted(owner, local=True), last
        return self.wanted(text), None

    def is_script(self, text: str) -> bool:
        """Whether a name is written as a script's, and so is no table's."""
        is_path = "/" in text or text.lower().endswith(self._project.config.settings.extensions)
        return is_path or text in self._project.summaries

    def is_column(self, text: str) -> bool:
        if self.is_script(text):
            return False
        wanted, column = self.table_and_column(text)
        return column is not None and not wanted.local

    def columns(self, text: str, column: str | None = None) -> list[tuple[TableName, str]]:
        """The stored columns that a `table.column` means, or all those of a `table`."""
        wanted, column = (self.wanted(text), column) if column else self.table_and_column(text)
        if wanted.local:
            raise self.unknown_table(text)
        catalogue, found = self._catalogue, list[tuple[TableName, str]]()
        tables = self.tables(wanted.pattern)
        # `stage.visit` does not mean a bare `visit` as well.
        tables = [each for each in tables if each.schema and len(split_name(wanted.pattern)) > 1] or tables
        listed: list[str] = []
        for name in {identity(catalogue, each).key: each for each in tables}.values():
            table = catalogue.table(name)
            known = table.known_columns().names if table else (STAR,)
            listed += known
            own = [each for each in known if each and (column or each).lower() == each.lower()]
            found += [(name, each) for each in own or ([column] if column and (STAR in known or "" in known) else [])]
        if column and not found:
            raise unknown("column", column, listed)
        return found

    def scripts_using(self, wanted: Wanted) -> set[str]:
        """Return the scripts that name a table, or a view or synonym of it."""
        if wanted.local or wanted.script:
            return {wanted.script} if wanted.script else set(self._project.paths)
        naming = {path for name in self._spellings(wanted.pattern) for path in self._mentions[name]}
        stand_ins, index = self.stand_ins(*self.tables(wanted.pattern)), self._catalogue.index
        return naming.union(*([*index.readers(each), *index.writers(each)] for each in stand_ins))

    def stand_ins(self, *tables: TableName) -> list[TableName]:
        """Return the views and synonyms that may lead to some tables, at any depth."""
        return list(post_order((each for table in tables for each in self._over(table)), self._over))

    def ways_into(self, *tables: TableName) -> list[TableName]:
        """Return the names by which a write may change some tables: by views, synonyms, cascades and parents."""
        return list(post_order(map(self._placed, tables), self._nearest_ways))

    def _nearest_ways(self, name: TableName) -> Iterator[TableName]:
        yield from self._over(name)
        if table := self._project.table(name):
            cascading = (key.ref_table for key in table.foreign_keys if key.on_delete or key.follows_updates)
            yield from map(self._placed, (*cascading, *table.parents))

    def _over(self, name: TableName) -> list[TableName]:
        """Return the views and synonyms that lead straight to a table of this name, in whatever schema."""
        paths = dict.fromkeys((*self._catalogue.index.readers(name), *self._with_synonyms))
        return [each for path in paths for each in self._stand_ins_in(path).get(name.name.lower(), ())]

    @cached_property
    def _with_synonyms(self) -> list[str]:
        """A summary does not say what a synonym stands for, only that it is created and not written."""
        return [path for path, each in self._project.summaries.items() if not set(each.created) <= set(each.written)]

    def _find_stand_ins(self, path: str) -> dict[str, list[TableName]]:
        found = defaultdict(list)
        for access in (each for each in self._project.summaries[path].accesses if each.is_view):
            view = self._catalogue.placement.place(access.table, path)
            for table in under(self._catalogue, view):
                found[table.name.lower()].append(view)
        return found

    def scripts_with_routine(self, wanted: Wanted) -> list[str]:
        """Those that define or call a routine that fits, or that define a trigger which may."""
        last = split_name(wanted.pattern.lower())[-1].replace("[", "[[]")
        found = []
        for path, summary in self._project.summaries.items():
            if summary.triggered or any(fnmatchcase(name, last) for name in (*summary.routines, *summary.called)):
                defined, called = summary.routine_names
                triggers = [each.table for each in summary.accesses if not each.is_table] if summary.triggered else []
                if any(map(wanted.fits, (*defined, *called, *triggers))):
                    found.append(path)
        return found

    def unknown_table(self, text: str, or_routine: bool = False) -> UsageError:
        summaries = self._project.summaries.values() if or_routine else ()
        routines = (name for summary in summaries for name in summary.routine_names[0])
        return unknown("table", text, map(str, (*map(self._placed, self._mentions), *routines)))

    def script(self, name: str) -> str:
        """A script's path, given whole or by its last parts."""
        name = name.replace("\\", "/").removeprefix("./")
        if name in self._project.summaries:
            return name
        ending = [path for path in self._project.paths if path.endswith(f"/{name}")]
        if len(ending) > 1:
            raise UsageError(f"'{name}' may be any of {first_few(ending, 3)}")
        if not ending:
            raise unknown("script", name, self._project.paths)
        return ending[0]
