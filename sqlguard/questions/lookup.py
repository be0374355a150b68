"""Find the tables and scripts that a question names, from the summaries alone."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple

from sqlguard.binding.binder import Binder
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

    def _spells(self, name: str) -> bool:
        """Matches what a pattern cannot: a name that holds a placeholder, a dot or a bracket."""
        return name.lower() in (self.pattern.lower(), ".".join(split_name(self.pattern.lower())))

    def fits(self, name: TableName) -> bool:
        if self.local:
            return name.temporary and self._spells(name.name)
        return name.matches(self.pattern) or (not name.temporary and self._spells(str(name)))

    def fits_text(self, name: str) -> bool:
        """For a stored table's name as answers spell it, which is without quotes."""
        return self._spells(name) or self.fits(parse_name(name))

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


def tables_in(binder: Binder, statement: int) -> list[TableName]:
    queries = [binder.queries[index] for index in binder.file.queries_of(statement)]
    return [binder.place(relation.table) for query in queries for relation in query.relations if relation.table]


class Lookup:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._stand_ins: dict[str, list[tuple[str, set[str]]]] = {}

    @cached_property
    def _mentions(self) -> dict[TableName, list[str]]:
        """The scripts that name each stored table."""
        mentions = defaultdict(list)
        place = self._project.catalogue.placement.place
        for path, summary in self._project.summaries.items():
            for name in (*summary.created, *summary.read, *summary.written):
                mentions[place(name, path) if name.dbt or not name.schema else name].append(path)
        return mentions

    def _placed(self, name: TableName) -> TableName:
        return self._project.catalogue.place(name)

    def _spellings(self, pattern: str) -> list[TableName]:
        """A bare name is placed differently where it is created and where it is read, so both are tried."""
        wanted, last = Wanted(pattern), split_name(pattern.lower())[-1].replace("[", "[[]")
        named = (name for name in self._mentions if fnmatchcase(name.name.lower(), last) or name.key == pattern.lower())
        return [name for name in named if wanted.fits(self._placed(name)) or (name.schema and wanted.fits(name))]

    def tables(self, pattern: str) -> list[TableName]:
        """The stored tables that a pattern fits."""
        return [self._placed(name) for name in self._spellings(pattern)]

    def wanted(self, pattern: str) -> Wanted:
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
        catalogue, found = self._project.catalogue, list[tuple[TableName, str]]()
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

    def scripts_naming(self, wanted: Wanted) -> set[str]:
        if wanted.local:
            return set(self._project.paths)
        return {path for name in self._spellings(wanted.pattern) for path in self._mentions[name]}

    def reach(self, wanted: Wanted) -> tuple[set[str], set[str]]:
        """The scripts that may use a table, and the last parts of the views' and synonyms' names on the way."""
        found, stand_ins = self.scripts_naming(wanted), set[str]()
        names = {name.name.lower() for name in self._spellings(wanted.pattern)}
        while names:
            defining = {path for path in found if self._project.summaries[path].created} | self._maybe_synonyms
            more = {view for path in defining for view, under in self._stand_ins_in(path) if under & names}
            names = more - stand_ins
            stand_ins |= names
            found |= {path for name, paths in self._mentions.items() if name.name.lower() in names for path in paths}
        return found, stand_ins

    def ways_into(self, table: TableName) -> list[TableName]:
        """The names by which a write may change a table, views aside: its own, its synonyms', and by cascades."""
        return list(post_order([self._placed(table)], self._nearest_ways))

    def _nearest_ways(self, name: TableName) -> Iterator[TableName]:
        yield from self._synonyms.get(name.name.lower(), ())
        if table := self._project.table(name):
            yield from (
                self._placed(key.ref_table) for key in table.foreign_keys if key.on_delete or key.follows_updates
            )
            yield from [self._placed(table.parent)] if table.parent else ()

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

    def synonyms_for(self, table: TableName) -> list[TableName]:
        """The synonyms that lead to a table of this name, at any depth."""
        return list(post_order([table], lambda name: self._synonyms.get(name.name.lower(), ())))[:-1]

    @cached_property
    def _synonyms(self) -> dict[str, list[TableName]]:
        found = defaultdict(list)
        for path in sorted(self._maybe_synonyms):
            if any(access.is_view for access in self._project.summaries[path].accesses):
                for made in self._project.binder(path).facts.definitions:
                    if made.kind == "synonym" and made.other:
                        found[made.other.name.lower()].append(made.table)
        return found

    @cached_property
    def _maybe_synonyms(self) -> set[str]:
        """A summary does not say what a synonym stands for, only that it is created and not written."""
        return {path for path, each in self._project.summaries.items() if not set(each.created) <= set(each.written)}

    def _stand_ins_in(self, path: str) -> list[tuple[str, set[str]]]:
        if path not in self._stand_ins:
            binder = self._project.binder(path)
            self._stand_ins[path] = [
                (binder.place(made.table).name.lower(), {name.name.lower() for name in under})
                for made in binder.facts.definitions
                if made.kind in ("view", "synonym")
                for under in [[made.other] if made.other else tables_in(binder, made.statement)]
            ]
        return self._stand_ins[path]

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
