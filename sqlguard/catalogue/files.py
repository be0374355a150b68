"""One file's facts, with their places and their DDL in order. Files are loaded only when something asks for them."""

from bisect import bisect_left, bisect_right
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from itertools import accumulate
from operator import attrgetter
from typing import NamedTuple
from weakref import WeakValueDictionary

from sqlguard.catalogue.memo import Memo, Tracker
from sqlguard.catalogue.placement import Placement
from sqlguard.catalogue.places import same_table
from sqlguard.model.ddl import Cascade, Claim, Definition, Directive, Transaction, Unplaced
from sqlguard.model.dialects import DIALECTS, Family
from sqlguard.model.expansions import expansion_at, in_file
from sqlguard.model.facts import FileFacts
from sqlguard.model.findings import Location, Related
from sqlguard.model.names import TableName
from sqlguard.model.routines import CALLABLE
from sqlguard.model.sources import Member, Order
from sqlguard.model.summary import Summary

# Files that define tables stay loaded for as long as the catalogue refers to them.
_LOADED_FILES = 256


class Ddl(NamedTuple):
    """A definition, with its name placed."""

    name: TableName
    definition: Definition
    file: SqlFile

    @property
    def location(self) -> Location:
        return self.file.locate(self.definition.start, self.definition.end)

    @property
    def position(self) -> tuple[tuple[Order, str], int, int]:
        return self.file.place_in_series, self.definition.statement, self.definition.start


class SqlFile:
    def __init__(
        self, path: str, facts: FileFacts, member: Member | None, placement: Placement, tracker: Tracker
    ) -> None:
        self.path, self.facts, self.member, self._placement = path, facts, member, placement
        # The key of its schema source, which is empty for a loose script.
        self.source = member.source.key if member else ""
        self.is_step, self.undoes = bool(member and member.is_step), bool(member and member.undoes)
        self.has_version = bool(member and member.order)
        self.place_in_series = member.order if member else (), path
        self.has_authority = bool(member and member.source.has_authority)
        # The answers about this file, of every layer.
        self.memo = Memo(tracker)
        self._ddl_about: dict[TableName, list[Ddl]] = {}
        # By identity, since all that one call of a macro makes has equal locations.
        self._expanded: dict[int, tuple[Location, int]] = {}

    @property
    def runs_once(self) -> bool:
        """Whether it is a migration, with a version or not yet given one."""
        return self.source.startswith("migrations:")

    @property
    def is_in_project(self) -> bool:
        return self.source.startswith("project:")

    @property
    def is_vouched_for(self) -> bool:
        """Whether a config says that its DDL is complete and current."""
        return self.has_authority and self.source.startswith("ddl:")

    @property
    def family(self) -> Family | None:
        """Its kind of server, if that is beyond doubt."""
        is_known = self.facts.dialect not in ("", "ansi") and not self.facts.is_dialect_in_doubt
        return DIALECTS[self.facts.dialect].family if is_known else None

    def is_stored(self, statement: int) -> bool:
        """Whether a statement is in a routine's body, and so runs only when that is called."""
        return statement < len(self.facts.statements) and self.facts.statements[statement].stored

    def is_bound_later(self, statement: int) -> bool:
        """Whether a statement sees tables as they are when it is used, as a view may once it is refreshed."""
        is_refreshed = DIALECTS[self.facts.dialect or "ansi"].family in (Family.TSQL, Family.SQLITE)
        return self.is_stored(statement) or (is_refreshed and statement in self.view_statements)

    @cached_property
    def _line_starts(self) -> memoryview:
        return memoryview(self.facts.line_starts).cast("I")

    def line_of(self, offset: int) -> int:
        return self._line(in_file(self.facts.expansions, offset, offset)[0] if self.facts.expansions else offset)

    def _line(self, offset: int) -> int:
        return bisect_right(self._line_starts, offset, hi=len(self._line_starts) - 1)

    def locate(self, start: int, end: int) -> Location:
        expansions, offset = self.facts.expansions, start
        if expansions:
            start, end = in_file(expansions, start, end)
        starts, line, end_line = self._line_starts, self._line(start), self._line(max(start, end - 1))
        location = Location(self.path, line, start - starts[line - 1] + 1, end_line, end - starts[end_line - 1] + 1)
        if expansions:
            self._expanded[id(location)] = location, offset
        return location

    def written_at(self, location: Location) -> Related | None:
        """The line of the macro or included file that made the SQL at a location which `locate` gave."""
        if id(location) not in self._expanded:
            return None
        made = expansion_at(self.facts.expansions, self._expanded[id(location)][1])
        return Related(Location(made.path, made.line, 1, made.line, 2), "this SQL is written") if made.path else None

    def statements_at(self, location: Location) -> list[int]:
        """The innermost statement at a location, in each rendering that has it."""
        if location.path != self.path:
            return []
        expanded = self._expanded.get(id(location))
        offset = expanded[1] if expanded else self._line_starts[location.line - 1] + location.column - 1
        statements, (order, reach) = self.facts.statements, self._statement_spans
        found: list[int] = []
        at = bisect_right(order, offset, key=lambda number: statements[number].start) - 1
        while at >= 0 and reach[at] > offset:
            statement = statements[order[at]]
            if found and statement.start != statements[found[0]].start:
                break
            found += [order[at]] * (statement.end > offset)
            at -= 1
        return found[::-1]

    @cached_property
    def _statement_spans(self) -> tuple[list[int], list[int]]:
        """The statements in the order of their starts, and the furthest end up to each."""
        statements = self.facts.statements
        order = sorted(range(len(statements)), key=lambda number: statements[number].start)
        return order, list(accumulate((statements[number].end for number in order), max))

    def place(self, name: TableName) -> TableName:
        """Where the config and dbt put a name, which is where a CREATE makes it."""
        return self._placement.place(name, self.path)

    @cached_property
    def has_public_synonyms(self) -> bool:
        return self.facts.dialect in DIALECTS and DIALECTS[self.facts.dialect].has_public_synonyms

    def queries_of(self, statement: int) -> range:
        queries, number = self.facts.queries, attrgetter("statement")
        return range(bisect_left(queries, statement, key=number), bisect_right(queries, statement, key=number))

    def statements_of(self, routine: int) -> range:
        """From the first to the last statement of a routine."""
        return self._statements_by_routine.get(routine, range(0))

    @cached_property
    def _statements_by_routine(self) -> dict[int, range]:
        found: dict[int, range] = {}
        for at, statement in enumerate(self.facts.statements):
            found[statement.routine] = range(
                found[statement.routine].start if statement.routine in found else at, at + 1
            )
        return found

    @cached_property
    def routine_numbers(self) -> dict[str, list[int]]:
        """The indexes of its procedures and functions, by the last parts of their names in lower case."""
        found = defaultdict(list)
        for number, routine in enumerate(self.facts.routines):
            if routine.kind in CALLABLE:
                found[routine.name.name.lower()].append(number)
        return found

    @cached_property
    def view_statements(self) -> set[int]:
        return {definition.statement for definition in self.facts.definitions if definition.kind == "view"}

    @cached_property
    def _ddl(self) -> dict[str, list[Ddl]]:
        found = defaultdict(list)
        for definition in self.facts.definitions:
            if not (self.runs_once and self.facts.is_undo(definition.start)):
                ddl = Ddl(self.place(definition.table), definition, self)
                old = definition.other if definition.kind == "rename" else None
                for last_part in {ddl.name.name.lower(), (old or ddl.name).name.lower()}:
                    found[last_part].append(ddl)
        return found

    def ddl(self, name: TableName) -> list[Ddl]:
        """This file's DDL about a table, in order."""
        if name not in self._ddl_about:
            self._ddl_about[name] = [each for each in self._ddl.get(name.name.lower(), ()) if _is_about(each, name)]
        return self._ddl_about[name]

    @cached_property
    def unplaced(self) -> list[Unplaced]:
        facts = self.facts
        return [each for each in facts.operations if isinstance(each, Unplaced) and not facts.is_undo(each.start)]

    @cached_property
    def cascades(self) -> list[Cascade]:
        return [
            each for each in self.facts.operations if isinstance(each, Cascade) and not self.facts.is_undo(each.start)
        ]

    def directives(self, says: Claim) -> list[Directive]:
        return self.memo.keep(self._directives, says)

    def _directives(self, says: Claim) -> list[Directive]:
        return [each for each in self.facts.operations if isinstance(each, Directive) and each.says == says]

    @cached_property
    def may_be_skipped(self) -> bool:
        """Whether its tool or client may skip some of it, or it takes some back."""
        rollbacks = (isinstance(each, Transaction) and each.action == "rollback" for each in self.facts.operations)
        return bool(self.directives("may be skipped")) or any(rollbacks)

    def statement_after(self, offset: int) -> int:
        return bisect_left(self.facts.statements, offset, key=attrgetter("start"))

    def ddl_before(self, name: TableName, statement: int) -> int:
        """How many of those come before a statement."""
        own = self.ddl(name)
        return bisect_left(own, statement, key=lambda each: each.definition.statement) if own else 0


def _is_about(ddl: Ddl, name: TableName) -> bool:
    kind, old = ddl.definition.kind, ddl.definition.other
    if same_table(name, ddl.name) or (kind in ("alter", "drop") and same_table(ddl.name, name)):
        return True
    return kind == "rename" and old is not None and old.may_be(name)


class Files:
    def __init__(
        self, load: Callable[[str], FileFacts], summaries: Mapping[str, Summary], placement: Placement, tracker: Tracker
    ) -> None:
        self._load, self._summaries, self._placement, self._tracker = load, summaries, placement, tracker
        self._alive: WeakValueDictionary[str, SqlFile] = WeakValueDictionary()
        self._recent: OrderedDict[str, SqlFile] = OrderedDict()

    def __contains__(self, path: str) -> bool:
        self._tracker.note(("file", path))
        return path in self._summaries

    def forget(self, paths: Iterable[str]) -> None:
        """Have these files loaded anew, with none of their answers."""
        for path in paths:
            self._alive.pop(path, None)
            self._recent.pop(path, None)

    def _opened(self, path: str) -> SqlFile:
        member = self._summaries[path].member if path in self else None
        return SqlFile(path, self._load(path), member, self._placement, self._tracker)

    def __getitem__(self, path: str) -> SqlFile:
        self._tracker.note(("file", path))
        if path in self._recent:
            self._recent.move_to_end(path)
        else:
            file = self._alive.get(path) or self._opened(path)
            self._alive[path] = self._recent[path] = file
            if len(self._recent) > _LOADED_FILES:
                self._recent.popitem(last=False)
        return self._recent[path]
