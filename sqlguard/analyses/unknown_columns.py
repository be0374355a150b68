"""Find the columns and aliases in a file that are provably wrong, or that read as slips."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlguard.binding.binder import Binder
from sqlguard.binding.bindings import Bound, Unbound
from sqlguard.binding.descriptions import column_location, described, identity_of, listed_columns, owners_of
from sqlguard.binding.faults import Fault, fault_of
from sqlguard.binding.uses import Behind, Use, tables_behind, uses_in
from sqlguard.binding.vocabulary import vocabulary_of
from sqlguard.catalogue.learned import used_columns
from sqlguard.model.bad_names import BadName
from sqlguard.model.expressions import Form
from sqlguard.model.findings import Related
from sqlguard.model.slips import Likelihood, likelihood
from sqlguard.model.spelling import respelling

# A name, and where it starts.
_Spot = tuple[int, str]


class _Meaning(NamedTuple):
    """A name that another may be a slip for, and its definition or a script that has it."""

    name: str
    where: Related | str | None
    is_of_same_table: bool


def unknown_columns(binder: Binder) -> Iterator[BadName]:
    """A template or dynamic SQL is read in several ways, not all of which may run. A name must be wrong in each."""
    faults: dict[_Spot, tuple[Use, Fault]] = {}
    unproven: dict[_Spot, Use] = {}
    passed: set[_Spot] = set()
    for use in uses_in(binder):
        spot = use.reference.start, use.reference.name
        if not _is_undo(binder, use.reference.start) and (fault := fault_of(binder, use)):
            faults.setdefault(spot, (use, fault))
        else:
            passed.add(spot)
            if _is_unproven(binder, use):
                unproven[spot] = use
    for spot, (use, fault) in faults.items():
        if spot not in passed and (fault.reason, fault.severity) != ("maybe-field", "note"):
            yield described(binder, use, fault)
    counts = vocabulary_of(binder).counts if unproven else {}
    for use in unproven.values():
        if counts.get(use.column.lower()) == 1 and (slip := _slip(binder, use)):
            yield slip


def _is_undo(binder: Binder, offset: int) -> bool:
    """The part of a migration that takes it back sees the tables as they were."""
    return 0 <= binder.facts.undo_start < offset


def _is_unproven(binder: Binder, use: Use) -> bool:
    """Whether it stands as a column, and no relation is known to have it."""
    binding = use.binding
    if isinstance(binding, Bound):
        return not binder.relation_has(binding.query, binding.relation, binding.column.lower())
    return isinstance(binding, Unbound) and binding.reason in ("unplaced", "no-column")


def _slip(binder: Binder, use: Use) -> BadName | None:
    """For a name that its file has only once."""
    name, behind = use.column, tables_behind(binder, use)
    is_defined = any(table.definition and table.definition.has_column(name.lower()) for table in behind)
    if is_defined or name.lower() in binder.facts.hints.tested:
        return None
    for right, where, is_close in _meanings(binder, use, behind):
        if _stand_side_by_side(binder, use, right):
            return None
        if (copies := vocabulary_of(binder).copies_of_slip(name, right, is_close)) is not None:
            evidence = _first_use(binder.at(where), right) if isinstance(where, str) else where
            location = column_location(binder, use)
            return BadName(
                "slip",
                name,
                location,
                "warning",
                qualifier=use.reference.qualifier,
                identity=identity_of(behind),
                nearest=right,
                replacement=respelling(location, name, right) if name == use.reference.name else None,
                evidence=(evidence,) if evidence else (),
                copies=copies,
            )
    return None


def _meanings(binder: Binder, use: Use, behind: list[Behind]) -> Iterator[_Meaning]:
    """The names that one may be a slip for: those of its own table, then of its own file."""
    name = use.column
    for owner in owners_of(binder, use):
        for right in listed_columns([owner]):
            if abs(len(right) - len(name)) < 3 and right[0].lower() == name[0].lower() and likelihood(name, right):
                yield _Meaning(right, owner.definition, True)
    for table in (each.name for each in behind if not each.name.temporary):
        used = used_columns(binder.catalogue, table)
        for right in used.speller.slips_for(name, Likelihood.POSSIBLE):
            paths = used.paths[right.lower()]
            # Of two rare names that are only somewhat alike, neither is the slip.
            is_rare = len(paths) == 1 and not binder.catalogue.index.is_settled(right.lower())
            if not is_rare or likelihood(name, right) == Likelihood.LIKELY:
                yield _Meaning(right, paths[0], True)
    for right in vocabulary_of(binder).speller.slips_for(name, Likelihood.LIKELY):
        if not _is_corrected(binder, use, right):
            yield _Meaning(right, binder.path, False)


def _is_corrected(binder: Binder, use: Use, right: str) -> bool:
    """`recieved AS received` is how a query puts right the spelling of someone else's table."""
    return not use.table and any(
        output.name.lower() == right.lower() and use.reference in output.value.references
        for output in binder.queries[use.query].outputs
    )


def _stand_side_by_side(binder: Binder, use: Use, right: str) -> bool:
    """Two spellings that one COALESCE merges, or that one select list has as two items, are two columns."""
    if use.table:
        return False
    values = [output.value for output in binder.queries[use.query].outputs]
    own = next((value for value in values if use.reference in value.references), None)
    if not own or own.form == Form.COMPUTED or (own.columns and own.steering):
        return False
    beside = list(own.references)
    if own.form == Form.COLUMN:
        beside = [value.columns[0] for value in values if value.form == Form.COLUMN and value.columns]
        beside = [each for each in beside if each.qualifier == use.reference.qualifier]
    return any(each.name.lower() == right.lower() for each in beside)


def _first_use(binder: Binder, name: str) -> Related | None:
    starts = [start for start, each in vocabulary_of(binder).columns.items() if each.lower() == name.lower()]
    if starts:
        return Related(binder.locate(min(starts), min(starts) + len(name)), f"{name} is used")
    for definition in binder.facts.definitions:
        if any(column.name.lower() == name.lower() for column in definition.columns):
            return Related(binder.locate(definition.start, definition.end), f"{name} is defined")
    return None
