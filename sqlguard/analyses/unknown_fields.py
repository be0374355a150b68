"""Find the fields that are taken from a record, and that none of the rows which it may hold has."""

from collections.abc import Iterator

from msgspec.structs import replace

from sqlguard.analyses.reading_doubts import statement_doubts
from sqlguard.binding.binder import Binder
from sqlguard.binding.bindings import Variable
from sqlguard.binding.descriptions import listed_columns
from sqlguard.binding.headings import may_be_hidden
from sqlguard.binding.records import rows_held
from sqlguard.binding.references import is_star
from sqlguard.catalogue.excuses import excuses
from sqlguard.model.bad_names import BadName
from sqlguard.model.expressions import ColumnRef, TermKind
from sqlguard.model.findings import Doubt
from sqlguard.model.queries import Query
from sqlguard.model.routines import TRIGGER_ROWS
from sqlguard.model.slips import near_miss
from sqlguard.model.spelling import nearest_name, respelling


def unknown_fields(binder: Binder) -> Iterator[BadName]:
    """A field of a template must be wrong in each rendering."""
    found: dict[ColumnRef, BadName | None] = {}
    for routine, field, doubts in _fields(binder):
        if found.get(field, True) and not binder.facts.is_undo(field.start):
            found[field] = _unknown(binder, routine, field, doubts)
    return filter(None, found.values())


def _fields(binder: Binder) -> Iterator[tuple[int, ColumnRef, list[Doubt]]]:
    """Yield each with its routine, and the doubts about its statement."""
    facts = binder.facts
    for number, routine in enumerate(facts.routines):
        yield from ((number, field, []) for field in routine.fields)
    for index, query in enumerate(binder.queries):
        statement = facts.statements[query.statement]
        if not statement.has_variables or statement.is_fragment:
            continue
        # A trigger's `NEW.x` is bound as any table's column is. Oracle's `:NEW.x` is a parameter.
        is_trigger = bool(facts.routines[statement.routine].table)
        fields = [
            each
            for each in binder.references(index)
            if each.qualifier and binder.aliased(index, record := each.qualifier.lower()) is None
            if not (is_trigger and record in TRIGGER_ROWS) and binder.bind(index, each) == Variable(record, each.name)
        ]
        for field in (*fields, *(_dotted_parameters(query) if is_trigger else ())):
            if not is_star(field):
                yield statement.routine, field, list(statement_doubts(statement))


def _dotted_parameters(query: Query) -> Iterator[ColumnRef]:
    for term in (term for value in query.values() for term in value.terms if term.kind is TermKind.PARAMETER):
        record, _, name = term.name.partition(".")
        if name.isidentifier():
            yield ColumnRef(name, term.start, term.end, record)


def _unknown(binder: Binder, routine: int, field: ColumnRef, doubts: list[Doubt]) -> BadName | None:
    name, rows = field.name, rows_held(binder, routine, field.qualifier.lower(), field.start)
    if not rows or may_be_hidden(name.lower()) or any(row.columns.has(name.lower()) is not False for row in rows):
        return None
    choices, location = listed_columns(rows), binder.locate(field.start, field.end)
    nearest, of_rows = nearest_name(name, choices), [doubt for row in rows for doubt in row.columns.doubts]
    if near_miss(name, choices):
        of_rows = [replace(doubt, at_most="warning") for doubt in of_rows]
    return BadName(
        "no-column",
        name,
        location,
        tuple(dict.fromkeys((*of_rows, *doubts, *excuses(binder.catalogue, binder.file, name)))),
        qualifier=field.qualifier,
        owners=tuple(dict.fromkeys(row.label for row in rows)),
        identity=field.qualifier.lower(),
        choices=choices,
        nearest=nearest,
        replacement=respelling(location, name, nearest),
        evidence=tuple(dict.fromkeys(row.definition for row in rows if row.definition)),
    )
