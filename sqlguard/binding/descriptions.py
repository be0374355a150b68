"""Gather what a finding says of a wrong name: where it was looked for, the evidence, and the nearest valid name."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sqlguard.binding.binder import Binder
from sqlguard.binding.bindings import Place
from sqlguard.binding.faults import Fault, aliases_in_scope
from sqlguard.binding.uses import Behind, Use, tables_behind, target_definition
from sqlguard.catalogue.columns import UNKNOWN_COLUMNS, Columns
from sqlguard.catalogue.tables import Table
from sqlguard.model.bad_names import BadName
from sqlguard.model.expressions import STAR
from sqlguard.model.findings import Location, Related
from sqlguard.model.names import TableName
from sqlguard.model.queries import NO_QUERY
from sqlguard.model.spelling import is_one_edit, nearest_name, respelling


class Owner(NamedTuple):
    """A relation, or a write's target, in which a column is looked for."""

    label: str
    columns: Columns
    definition: Related | None


def owners_of(binder: Binder, use: Use) -> list[Owner]:
    if not use.table:
        return [_owner(binder, place) for place in use.places]
    return [owner_of_table(use.table, target_definition(binder, use.table, use.seen_at))]


def owner_of_table(name: TableName, table: Table | None) -> Owner:
    return Owner(str(name), table.known_columns() if table else UNKNOWN_COLUMNS, _definition(table))


def listed_columns(owners: Iterable[Owner]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for owner in owners for name in owner.columns.names if name not in ("", STAR)))


def identity_of(behind: list[Behind]) -> str:
    return behind[0].name.key if behind else "(rows)"


def column_location(binder: Binder, use: Use) -> Location:
    """In `a.b.c`, the column may be `b`."""
    reference = use.reference
    is_last = use.column == reference.name
    return binder.locate(reference.start if is_last else min(reference.qualifier_start, reference.start), reference.end)


def described(binder: Binder, use: Use, fault: Fault) -> BadName:
    if fault.reason in ("no-alias", "maybe-field"):
        return _unknown_alias(binder, use, fault)
    owners, behind, location = owners_of(binder, use), tables_behind(binder, use), column_location(binder, use)
    evidence = [owner.definition for owner in owners if owner.definition]
    nearest = None
    if fault.reason == "ambiguous":
        aliases = (binder.queries[query].relations[at].alias for query, at in fault.searched)
        choices = tuple(f"{alias}.{fault.name}" for alias in aliases if alias and len(fault.searched) > 1)
    else:
        choices = listed_columns(owners)
        change, new_name = next(_removals(binder, behind, fault.name), (None, ""))
        evidence += [change] if change else []
        nearest = new_name if new_name in choices else None if change else nearest_name(fault.name, choices)
    return BadName(
        fault.reason,
        fault.name,
        location,
        fault.doubts,
        qualifier=use.reference.qualifier,
        owners=tuple(dict.fromkeys(owner.label for owner in owners)),
        identity=identity_of(behind),
        choices=choices,
        nearest=nearest,
        replacement=respelling(location, fault.name, nearest) if fault.name == use.reference.name else None,
        evidence=tuple(dict.fromkeys(evidence)),
    )


def _definition(table: Table | None) -> Related | None:
    return Related(table.location, f"{table.name} is defined") if table else None


def _owner(binder: Binder, place: Place) -> Owner:
    relation, columns = binder.queries[place[0]].relations[place[1]], binder.relation_columns(*place)
    if relation.table:
        return Owner(str(binder.place(relation.table)), columns, _definition(binder.table_of(*place)))
    label = relation.name.strip("_") if relation.kind != "rows" else ""
    label = label or relation.alias or "the subquery"
    start = relation.start if relation.query == NO_QUERY else binder.queries[relation.query].start
    return Owner(label, columns, Related(binder.locate(start, start + 1), f"{label} is defined"))


def _removals(binder: Binder, behind: list[Behind], column: str) -> Iterator[tuple[Related, str]]:
    """The DDL that drops or renames a column, with its new name."""
    for table, _ in behind:
        for step in binder.file.ddl(table) if table.temporary else binder.catalogue.ddl(table):
            renamed = {old.lower(): new for old, new in step.definition.renamed_columns}
            if new := renamed.get(column.lower()):
                yield Related(step.location, f"{column} is renamed to {new}"), new
            elif column.lower() in map(str.lower, step.definition.dropped_columns):
                yield Related(step.location, f"{column} is dropped"), ""


def _unknown_alias(binder: Binder, use: Use, fault: Fault) -> BadName:
    reference = use.reference
    scope = dict(reversed(list(aliases_in_scope(binder, use.query))))
    name, qualifier = reference.name.lower(), reference.qualifier
    has_it = {alias: binder.relation_has(*place, name) for alias, place in scope.items()}
    fitting = [alias for alias in scope if has_it[alias] is not False and alias.lower() != qualifier.lower()]
    # The table's own name, where an alias hides it, is the surest sign of what was meant.
    rankings = (
        [alias for alias in fitting if _owner(binder, scope[alias]).label.lower().endswith(qualifier.lower())]
        * (len(qualifier) > 2),
        [alias for alias in fitting if is_one_edit(qualifier.lower(), alias.lower())],
        [alias for alias in fitting if has_it[alias]],
        fitting,
    )
    nearest = next((found[0] for found in rankings if len(found) == 1), None) or nearest_name(qualifier, fitting)
    start = min(reference.qualifier_start, reference.start)
    is_plain = reference.start - reference.qualifier_start - len(qualifier) in (1, 3) and "." not in qualifier
    relation = binder.queries[scope[nearest][0]].relations[scope[nearest][1]] if nearest else None
    return BadName(
        fault.reason,
        fault.name,
        binder.locate(start, reference.end),
        fault.doubts,
        qualifier=qualifier,
        choices=tuple(reversed(scope)),
        nearest=nearest,
        replacement=respelling(binder.locate(start, reference.start - 1), qualifier, nearest) if is_plain else None,
        evidence=(Related(binder.locate(relation.start, relation.end), f"{nearest} is named"),) if relation else (),
    )
