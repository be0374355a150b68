"""What a name can stand for, and where each such thing is declared."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from sqlguard.binding.bindings import Place
from sqlguard.binding.headings import Passed
from sqlguard.binding.uses import target_definition
from sqlguard.catalogue.files import Ddl
from sqlguard.catalogue.places import is_same
from sqlguard.catalogue.tables import Table
from sqlguard.editor.pages import Page, Span
from sqlguard.model.ddl import Definition
from sqlguard.model.expressions import STAR
from sqlguard.model.findings import Location
from sqlguard.model.names import TableName
from sqlguard.model.queries import NO_QUERY, Output

# Views and CTEs may be defined by one another.
_MOST_STEPS = 100
_BEFORE_COLUMN = r"[(,]|\b(?:add|column|to|exists)\b"


@dataclass(frozen=True)
class TableTarget:
    """A table, view, synonym or model, as one statement sees it. `written` is its name before it was placed."""

    page: Page
    name: TableName
    statement: int
    written: TableName | None = None

    @property
    def definition(self) -> Table | None:
        return self.page.binder.table(self.name, self.statement)

    def is_like(self, other: Target) -> bool:
        if not isinstance(other, TableTarget) or not is_same(self.name, other.name):
            return False
        if not self.name.temporary:
            return True
        # Two routines of a file may each make their own.
        made = {table.location for each in (self, other) if (table := each.definition)}
        return self.page is other.page and len(made) < 2

    def ddl(self) -> list[Ddl]:
        binder = self.page.binder
        return binder.file.ddl(self.name) if self.name.temporary else binder.catalogue.ddl(self.name)

    def declarations(self) -> list[Location]:
        """The one that is in force. Where they conflict or it has been dropped, all of them."""
        made = [each for each in self.ddl() if each.definition.kind not in ("alter", "drop")]
        table, pages = self.definition, self.page.pages
        made = [each for each in made if table and each.location == table.location] or made
        if self.written and self.written.dbt == "source" and (declared := _source(self.page, self.written)):
            return [declared]
        if made:
            return [pages[each.file.path].location(name_in(pages[each.file.path], each.definition)) for each in made]
        models = _files_named(self.page, self.written.name) if self.written and self.written.dbt == "ref" else []
        return models or ([table.location] if table else [])


@dataclass(frozen=True)
class ColumnTarget:
    """A column that DDL lists, or that a table with no DDL is taken to have."""

    table: TableTarget
    name: str

    def is_like(self, other: Target) -> bool:
        if not isinstance(other, ColumnTarget):
            return False
        return self.name.lower() == other.name.lower() and self.table.is_like(other.table)

    def declarations(self) -> list[Location]:
        table, pages, name = self.table.definition, self.table.page.pages, self.name.lower()
        listing = [each for each in self.table.ddl() if name in map(str.lower, columns_made(each.definition))]
        listing = [each for each in listing if table and each.location == table.location] or listing
        found = [(page := pages[each.file.path], column_in(page, each.definition, name)) for each in listing]
        places = [page.location(span) for page, span in found if span]
        return places or (self.table.declarations() if table and table.has_column(name) else [])


@dataclass(frozen=True)
class OutputTarget:
    """An item of a select list. It is a column of `table` if the query makes a view or table."""

    page: Page
    query: int
    output: Output
    table: TableTarget | None = None

    @property
    def name(self) -> str:
        return self.output.name

    def is_like(self, other: Target) -> bool:
        """By their places, since each rendering of a template has queries of its own."""
        if not isinstance(other, OutputTarget) or (self.page, self.name.lower()) != (other.page, other.name.lower()):
            return False
        return self.span() == other.span()

    @property
    def is_passed_on(self) -> bool:
        """Whether it is a plain column, under that column's own name."""
        value = self.output.value
        return not value.form and [each.name.lower() for each in value.references] == [self.name.lower()]

    def span(self) -> Span:
        page, query, references = self.page, self.page.binder.queries[self.query], self.output.value.references
        if self.is_passed_on:
            return page.span(references[0].start, references[0].end)
        start = page.span(query.start, query.start + 1)[0]
        last = max((page.span(each.start, each.end) for each in references), default=(start, start))
        stop = page.statement_end(query.statement)
        # T-SQL may put the name first, as in `total = a + b`.
        in_front = page.find(self.name, start, last[0], after=r",|\b(?:select|distinct)\b", before=r"""["\]]?\s*=""")
        return in_front or page.find(self.name, last[1], stop) or last

    def declarations(self) -> list[Location]:
        return [self.page.location(self.span())]


@dataclass(frozen=True)
class RoutineTarget:
    page: Page
    name: TableName

    def is_like(self, other: Target) -> bool:
        return isinstance(other, RoutineTarget) and is_same(self.name, other.name)

    def declarations(self) -> list[Location]:
        places = []
        for defined in self.page.binder.catalogue.routines(self.name):
            page, routine = self.page.pages[defined.file.path], defined.routine
            places.append(page.location(last_part(page, routine.name.name, page.span(routine.start, routine.end))))
        return places


@dataclass(frozen=True)
class LocalTarget:
    """A CTE or an alias. `place` is a relation that it names."""

    page: Page
    span: Span
    place: Place

    def is_like(self, other: Target) -> bool:
        return isinstance(other, LocalTarget) and (self.page, self.span) == (other.page, other.span)

    def declarations(self) -> list[Location]:
        return [self.page.location(self.span)]


Column = ColumnTarget | OutputTarget
Target = TableTarget | Column | RoutineTarget | LocalTarget


def last_part(page: Page, name: str, span: Span) -> Span:
    """Of a qualified name that ends a span. The whole span, if a template or a variable gives the name."""
    return next(reversed(page.find_all(name, *span)), span)


def name_in(page: Page, definition: Definition) -> Span:
    return last_part(page, definition.table.name, page.span(definition.start, definition.end))


def columns_made(definition: Definition) -> list[str]:
    return [*(each.name for each in definition.columns), *(new for _, new in definition.renamed_columns)]


def column_in(page: Page, definition: Definition, name: str) -> Span | None:
    start, stop = page.span(definition.start, definition.end)[1], page.statement_end(definition.statement)
    return page.find(name, start, stop, after=_BEFORE_COLUMN) or page.find(name, start, stop)


def of_relation(page: Page, place: Place, name: str, steps: int = 0) -> list[Column]:
    """The column that a relation has by a name, behind any `*`."""
    query = page.binder.queries[place[0]]
    relation = query.relations[place[1]]
    if steps > _MOST_STEPS:
        return []
    if name.lower() in (aliases := [each.lower() for each in relation.column_aliases]):
        at, own = aliases.index(name.lower()), page.binder.own_columns(*place)
        if at >= own.lead:
            return []
        name = own.names[at]
    if relation.query != NO_QUERY:
        return of_query(page, relation.query, name, steps + 1)
    return of_table(page, page.binder.place(relation.table), query.statement, name, steps + 1) if relation.table else []


def of_table(page: Page, table: TableName, statement: int, name: str, steps: int = 0) -> list[Column]:
    binder = page.binder
    owner = TableTarget(page, binder.catalogue.real_name(table, binder.file, statement), statement)
    definition = target_definition(binder, table, statement)
    if definition and definition.source and name.lower() not in definition.columns:
        source = definition.source
        if found := of_query(page.pages[source.file.path], source.query, name, steps + 1, owner):
            return found
    return [ColumnTarget(owner, name)]


def of_query(page: Page, query: int, name: str, steps: int = 0, makes: TableTarget | None = None) -> list[Column]:
    binder = page.binder
    while branches := binder.queries[query].branches:
        query = branches[0]
    fields = binder.heading(query).fields
    named = [field for field in fields if field.name.lower() == name.lower()][:1]
    found: list[Column] = []
    for field in named or [field for field in fields if field.name == STAR]:
        if isinstance(field, Passed):
            column = field.column if named and isinstance(field.column, str) else name
            found += of_relation(page, field.place, column, steps)
        elif named:
            found.append(OutputTarget(page, query, field, makes))
    return found


def _source(page: Page, name: TableName) -> Location | None:
    """The entry of a dbt source's table in its YAML."""
    for path in _dbt_files(page, (".yml", ".yaml")):
        yaml, key = page.pages[path], r"\bname:\s*['\"]?"
        sources = re.search(r"(?m)^sources\s*:", yaml.lines.text)
        source = sources and yaml.find(name.schema, sources.end(), len(yaml.code), after=key)
        if source and (table := yaml.find(name.name, source[1], len(yaml.code), after=key)):
            return yaml.location(table)
    return None


def _files_named(page: Page, node: str) -> list[Location]:
    """A dbt node that no SQL defines."""
    return [Location(path, 1, 1, 1, 1) for path in _dbt_files(page, (f"/{node}.py", f"/{node}.csv", f"/{node}.sql"))]


def _dbt_files(page: Page, endings: tuple[str, ...]) -> Iterator[str]:
    roots = tuple(root for folder in page.binder.catalogue.dbt.folders for root in folder.roots)
    return (
        path for path in page.pages.session.workspace.tree.paths if path.endswith(endings) and path.startswith(roots)
    )
