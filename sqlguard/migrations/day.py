"""The schema of a statement's own day. Each answer is proven, and what is not known is None or left out."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from sqlguard.binding.binder import Binder
from sqlguard.catalogue.catalogue import Catalogue
from sqlguard.catalogue.constraints import LONGEST_NAME, meant_by
from sqlguard.catalogue.files import Ddl, SqlFile
from sqlguard.catalogue.lookup import Absent, look_up
from sqlguard.catalogue.operations import Alteration
from sqlguard.catalogue.places import schema_key
from sqlguard.catalogue.tables import Table
from sqlguard.model import ddl
from sqlguard.model.ddl import Constraint, Definition, SchemaOperation
from sqlguard.model.findings import Location
from sqlguard.model.names import TableName


def steps_of(binder: Binder) -> Iterator[tuple[Day, Definition | SchemaOperation]]:
    """Yield the DDL that a script runs when it goes forward, each piece with the schema that it finds."""
    file, facts = binder.file, binder.facts
    for made in facts.definitions:
        if not (made.table.temporary or made.table.dbt or file.is_stored(made.statement) or facts.is_undo(made.start)):
            yield Day(binder, made.statement, made.start), made
    for each in facts.operations:
        if not facts.is_undo(each.start):
            yield Day(binder, file.statement_after(each.start), each.start), each


def unguarded_steps(binder: Binder) -> Iterator[tuple[Day, Definition | SchemaOperation]]:
    """Yield those that are sure to run in the order written, and whose failure nothing would catch."""
    file, facts = binder.file, binder.facts
    if not (facts.definitions or facts.operations) or file.is_in_project or facts.expansions or file.may_be_skipped:
        return
    if not file.has_version and binder.catalogue.index.summary(file.path).is_host:
        return
    for day, step in steps_of(binder):
        is_guarded = (step.is_guarded or step.is_conditional) if isinstance(step, Definition) else day.is_in_a_block
        if not is_guarded:
            yield day, step


class Day(NamedTuple):
    """A point in a script, just before what starts at `offset`."""

    binder: Binder
    statement: int
    offset: int

    @property
    def catalogue(self) -> Catalogue:
        return self.binder.catalogue

    @property
    def file(self) -> SqlFile:
        return self.binder.file

    @property
    def dialect(self) -> str:
        return self.binder.facts.dialect

    @property
    def definitions(self) -> list[Definition]:
        """All those of its statement."""
        every, number = self.binder.facts.definitions, attrgetter("statement")
        return list(
            every[bisect_left(every, self.statement, key=number) : bisect_right(every, self.statement, key=number)]
        )

    @property
    def next(self) -> Day:
        return self._replace(offset=self.offset + 1)

    @property
    def is_in_a_block(self) -> bool:
        return any(each.start <= self.offset < each.end for each in self.file.directives("is a block"))

    @property
    def checks_keys(self) -> bool:
        """Whether DDL minds foreign keys. SQLite does only when rows are written."""
        return self.dialect != "sqlite" and not self.file.directives("leaves keys unchecked")

    @property
    def transaction(self) -> ddl.Transaction | ddl.Directive | None:
        """What began the transaction that it is in."""
        marks = (each for each in self.binder.facts.operations if isinstance(each, ddl.Transaction))
        last = max((each for each in marks if each.start < self.offset), key=lambda each: each.start, default=None)
        if last:
            return last if last.action == "begin" else None
        return next(iter(self.file.directives("is one transaction")), None)

    def at(self, location: Location) -> Day:
        """Return the point just after the statement at a place."""
        other = self.binder.at(location.path)
        return Day(other, max(other.file.statements_at(location), default=0) + 1, -1)

    def standing(self, name: TableName) -> Table | None:
        """Return a table as the DDL so far leaves it, whether or not that is all of the DDL."""
        return self.catalogue.before(name, self.file, self.statement, self.offset).standing

    def table(self, name: TableName) -> Table | None:
        """Return a table or view that is proven to be there, and to be just so."""
        table = self.standing(name)
        if not table or table.incomplete or not table.is_certain or schema_key(table.name) != schema_key(name):
            return None
        if not all(self._is_after(each.file) for each in self.steps_on(name)):
            return None
        if self.catalogue.handed_over(name, self.file) or not all(
            self._has_stood(each, table) for each in table.parents
        ):
            return None
        words = self._built_on(table) if table.kind == "view" else [each.name.lower() for each in table.parents]
        return table if self.is_intact(table.location, words) else None

    def _has_stood(self, parent: TableName, child: Table) -> bool:
        """Whether a parent has been there since its child was made, and so no DROP of it took the child too."""
        then, now = self.at(child.location).standing(parent), self.standing(parent)
        if not (then and now and then.location == now.location != child.location):
            return False
        return all(self._has_stood(each, now) for each in now.parents if now.location < child.location)

    def _is_after(self, other: SqlFile) -> bool:
        """Whether a script is sure to have run. Two of one version may be alternatives."""
        is_later = self.file.has_authority and self.catalogue.runs_after(self.file.path, other.path) is not None
        return other is self.file or is_later

    def after_drops(self, table: Table, made: Definition) -> Table:
        """Return a table less what an ALTER drops, which a server does before it adds anything."""
        left = table.copy()
        Alteration(left, Ddl(table.name, made, self.file)).remove()
        return left

    def keeps(self, constraint: Constraint) -> bool:
        """Whether no CASCADE can have taken a constraint of a standing table away."""
        words = ["function", "extension"] if constraint.condition or constraint.expressions else []
        words += [each.name.lower() for each in self.names_of(constraint.ref_table)] if constraint.ref_table else []
        return self.is_intact(constraint.location, words) and not self._may_be_anothers(constraint)

    def _may_be_anothers(self, index: Constraint) -> bool:
        """Whether IF NOT EXISTS may have found its name on another table, or a routine is given that name."""
        key = index.name.lower()
        made = [
            each
            for file in self.files("indexes", key)
            for each in file.memo.keep(_by_constraint_name, file).get(key, ())
        ]
        may_skip = any(getattr(step, "if_not_exists", False) for each in made for step in each.operations)
        is_contested = may_skip and len({each.table.key for each in made}) > 1
        return is_contested or bool(self.catalogue.index.answer(("in calls", key)))

    def is_intact(self, made: Location, words: Collection[str] = ()) -> bool:
        """Whether nothing unseen has run since an object was made, and no CASCADE on any of some words."""
        index, since = self.catalogue.index, self.catalogue.files[made.path].place_in_series
        paths = (*index.answer(("unplaced", self.file.source)), *index.answer(("type changers", self.file.source)))
        for file in (self.catalogue.files[path] for path in (*paths, self.file.path)):
            if file is self.file or (
                self.file.has_version and since <= file.place_in_series < self.file.place_in_series
            ):
                summary = index.summary(file.path)
                if summary.hides_ddl or summary.alters_unnamed or self._cascades(file, made, words):
                    return False
        source = self.file.member and self.file.member.source
        return made.path == self.file.path or not (source and source.unread and source.unread_order >= since[0])

    def _cascades(self, file: SqlFile, made: Location, words: Collection[str]) -> bool:
        return any(
            (not each.words or not set(each.words).isdisjoint(words))
            and (file is not self.file or each.end <= self.offset)
            and (file.path != made.path or file.locate(each.start, each.end) > made)
            for each in file.cascades
        )

    def _built_on(self, view: Table) -> set[str]:
        """Return the words that a CASCADE would have to name to reach a view."""
        words, pending = {"function", "type", "domain", "extension", "constraint"}, [view]
        while pending:
            then = self.at(pending.pop().location)
            for name in tables_read(then.binder, then.statement - 1).values():
                if name.name.lower() not in words:
                    words |= {each.name.lower() for each in self.names_of(name)}
                    pending += [table] if (table := then.standing(name)) and table.kind == "view" else []
        return words

    def closed_schema(self, beside: TableName) -> Absent | None:
        """Return the proof that a migration's series shows all that is in a table's schema."""
        if not (self.file.has_version and self.file.has_authority):
            return None
        nothing = TableName("\0", beside.schema, beside.database, search_path=beside.search_path)
        answer = self.binder.memo.ask(None, look_up, self.catalogue, "table", nothing, self.file)
        return answer if isinstance(answer, Absent) and not beside.unknown_schema else None

    def steps_on(self, name: TableName) -> list[Ddl]:
        """Return the DDL so far about any table of this name."""
        now = self.file.place_in_series, self.statement, self.offset
        if not self.file.has_version:
            return [each for each in self.file.ddl(name) if each.position < now]
        own = (each for each in self.catalogue.ddl(name) if each.file.source == self.file.source)
        return [each for each in own if (each.file.is_step or each.file is self.file) and each.position < now]

    def names_of(self, table: TableName) -> list[TableName]:
        """Return each name that a table may have had or have now, by the renames so far."""
        names = [table]
        for name in names:
            for step in self.steps_on(name):
                if step.definition.kind == "rename" and step.definition.other:
                    names += {step.name, step.file.place(step.definition.other)}.difference(names)
        return names

    def files(self, topic: str, key: str) -> list[SqlFile]:
        """Return the scripts so far that the index lists under a key."""
        own, paths = self.file, self.catalogue.index.answer((topic, key))
        files = (self.catalogue.files[path] for path in paths if own.has_version or path == own.path)
        earlier = (each for each in files if each.source == own.source and (each.is_step or each is own))
        return [each for each in earlier if each.place_in_series <= own.place_in_series]

    def tables_with(self, index: TableName) -> list[TableName]:
        """Return each table that may have an index or constraint: it was given one so named, or is in its name."""
        key = index.name.lower()
        made = (
            file.place(each.table)
            for file in self.files("indexes", key)
            for each in file.memo.keep(_by_constraint_name, file).get(key, ())
        )
        prefixes = (replace(index, name=index.name[:at]) for at, letter in enumerate(key) if letter == "_")
        names = (each for name in (*made, *filter(self.steps_on, prefixes)) for each in self.names_of(name))
        return [each for each in dict.fromkeys(names) if schema_key(each) == schema_key(index)]

    def index_named(self, name: TableName) -> tuple[Table, Constraint] | None:
        """Return the index that has a name in a schema, with its table. A key has an index of its own name."""
        for table in filter(None, map(self.table, self.tables_with(name))):
            for found in meant_by(table, ddl.DropIndex(0, 0, name))[:1]:
                given = found.name.lower()[:LONGEST_NAME] or found.implied_name
                if given == name.name.lower()[:LONGEST_NAME] and self.keeps(found):
                    return table, found
        return None

    def type_steps(self, name: TableName) -> list[tuple[Day, ddl.TypeStep]]:
        """Return the DDL so far about any type of this name, since it was last made."""
        found: list[tuple[Day, ddl.TypeStep]] = []
        for file in sorted(self.files("indexes", name.name.lower()), key=attrgetter("place_in_series")):
            for each in file.memo.keep(_by_type_name, file).get(name.name.lower(), ()):
                if file is not self.file or each.start < self.offset:
                    found = [] if isinstance(each, ddl.CreateType) else found
                    found.append((Day(self.binder.of(file), 0, each.start), each))
        return found

    def type(self, name: TableName) -> tuple[set[str], Location] | None:
        """Return the members of a type that is proven to be there, and where it was made."""
        members, made = set[str](), None
        for day, step in self.type_steps(name):
            is_sure = self._is_after(day.file) and not (day.is_in_a_block or day.file.may_be_skipped)
            if not (is_sure and _is_one(step.name, name)):
                return None
            match step:
                case ddl.CreateType():
                    members, made = set(step.members or ()), day.binder.locate(step.start, step.end)
                case ddl.AddMember():
                    members = {*members, step.member} - {step.replaces}
                case _:
                    return None
        return (members, made) if made and self.is_intact(made, ["type", "domain", "extension"]) else None


def tables_read(binder: Binder, statement: int) -> dict[tuple[int, int], TableName]:
    """Return the stored tables in a statement's queries, by the indexes of the query and the relation."""
    return {
        (query, at): binder.place(relation.table)
        for query in binder.file.queries_of(statement)
        for at, relation in enumerate(binder.queries[query].relations)
        if relation.table and relation.kind == "table"
    }


def _by_constraint_name(file: SqlFile) -> dict[str, list[Definition]]:
    found: dict[str, list[Definition]] = {}
    for definition in file.facts.definitions:
        for name in definition.constraint_names:
            found.setdefault(name, []).append(definition)
    return found


def _is_one(one: TableName, other: TableName) -> bool:
    return one.name == other.name and schema_key(one) == schema_key(other)


def _by_type_name(file: SqlFile) -> dict[str, list[ddl.TypeStep]]:
    found: dict[str, list[ddl.TypeStep]] = {}
    for each in file.facts.operations:
        if isinstance(each, ddl.TypeStep) and not file.facts.is_undo(each.start):
            for name in ddl.names_given(each):
                found.setdefault(name, []).append(each)
    return found
