"""What several sources say of one name. A column is missing only if every version lacks it."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from sqlguard.catalogue.files import SqlFile
from sqlguard.catalogue.tables import Table, forget_disputed_types
from sqlguard.model.ddl import NOWHERE, Constraint
from sqlguard.model.findings import Doubt, first_few
from sqlguard.model.sources import is_in_tests


class Version(NamedTuple):
    """A table as one source, or one file of loose DDL, has it. `file` is the one that creates it."""

    table: Table
    file: SqlFile


class Combined(NamedTuple):
    """Where versions conflict, `table` has only what they share, and is None if that cannot be told."""

    table: Table | None
    is_conflict: bool = False


def loose_ddl(paths: Sequence[str]) -> Doubt:
    return Doubt(
        "schema",
        f"the DDL in {first_few(paths, 1)} may be out of date",
        "if it is current, list it in `trusted-ddl`",
        ddl=tuple(paths),
    )


def combined(versions: Sequence[Version]) -> Combined:
    declared = [each for each in versions if not _is_stand_in(each)] or versions
    history_of = next((each.table.history_of for each in versions if each.table.history_of), None)
    table, is_conflict = _combined(declared)
    return Combined(replace(table, history_of=history_of) if table and history_of else table, is_conflict)


def _is_stand_in(version: Version) -> bool:
    """Whether any other version outranks one: a test's, a history table's by implication, or a project routine's."""
    table, file = version
    made = [each.definition for each in file.ddl(table.name) if each.definition.kind == "table"]
    is_implied = (each.is_history or (file.is_in_project and file.is_stored(each.statement)) for each in made)
    return is_in_tests(file.path) or (bool(made) and all(is_implied))


def _combined(versions: Sequence[Version]) -> Combined:
    lead, *others = sorted(versions, key=_rank)
    table, is_conflict = lead.table, False
    for other in others:
        if _are_copies(table, other.table):
            table = _with_keys_of(table, other.table)
        elif table.source or other.table.source or table.synonym_for or other.table.synonym_for:
            return Combined(None, is_conflict=True)
        elif lead.file.is_step and lead.file.source == other.file.source:
            table = _allowing(table, other.table)
        elif _rank(lead) < _rank(other) and _is_much_like(table, other.table):
            is_superseded = other.file.runs_once and not other.file.has_authority
            table = table if is_superseded else _allowing(table, other.table)
        else:
            table, is_conflict = _allowing(_shared(table, other.table), other.table), True
    loose = [each.file.path for each in versions if not each.file.has_authority and not _is_outranked(each, lead)]
    return Combined(replace(table, doubts=(*table.doubts, loose_ddl(loose))) if loose else table, is_conflict)


def _rank(version: Version) -> tuple[bool, bool]:
    """A schema file beside upgrade scripts was written later than they were."""
    file = version.file
    return not file.has_authority, not file.has_authority and file.runs_once


def _is_outranked(loose: Version, lead: Version) -> bool:
    """Loose DDL casts doubt on a source with authority only by having columns which that lacks."""
    return lead.file.has_authority and loose.table.columns.keys() <= lead.table.columns.keys()


def _is_much_like(one: Table, other: Table) -> bool:
    return 2 * len(one.columns.keys() & other.columns.keys()) > min(len(one.columns), len(other.columns))


def _are_copies(one: Table, other: Table) -> bool:
    primary_keys = {frozenset(map(str.lower, each.primary_key)) for each in (one, other)} - {frozenset()}
    return _outline(one) == _outline(other) and len(primary_keys) < 2


def _outline(table: Table) -> object:
    """What two copies of one definition have in common."""
    made = None
    if table.source:
        file = table.source.file
        queries = [file.facts.queries[at] for at in file.queries_of(file.facts.queries[table.source.query].statement)]
        made = (
            [output.name.lower() for query in queries for output in query.outputs],
            [relation.table.key for query in queries for relation in query.relations if relation.table],
        )
    return table.kind, table.synonym_for, table.columns.keys(), made


def _with_keys_of(table: Table, copy: Table) -> Table:
    table = _allowing(table, copy)
    if copy.parents:
        table.parents, table.is_partition = copy.parents, copy.is_partition
    known = {_meaning(each) for each in table.constraints}
    table.constraints += tuple(each for each in copy.constraints if _meaning(each) not in known)
    forget_disputed_types(table, copy)
    return table


def _meaning(constraint: Constraint) -> Constraint:
    return replace(constraint, start=0, location=NOWHERE)


def _allowing(table: Table, other: Table) -> Table:
    """Return a table that may also have the columns of another."""
    table = table.copy()
    table.incomplete |= other.incomplete
    table.doubtful |= other.doubtful
    table.others = tuple(sorted({*table.others, *other.others, *other.columns} - table.columns.keys()))
    return table


def _shared(table: Table, other: Table) -> Table:
    """Return the columns that two unrelated tables both have, with no keys."""
    columns = {name: column for name, column in table.columns.items() if name in other.columns}
    others = (*table.others, *table.columns)
    table = replace(table, columns=columns, others=others, constraints=(), hides_keys=True)
    forget_disputed_types(table, other)
    return table
