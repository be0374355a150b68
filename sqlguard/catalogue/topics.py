"""What one file's summary adds to each topic of the index."""

import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from sqlguard.catalogue.migrations import migration
from sqlguard.catalogue.placement import Placement
from sqlguard.catalogue.places import DEFAULT_SCHEMAS
from sqlguard.model.names import TableName
from sqlguard.model.summary import Summary
from sqlguard.model.votes import Vote

# It gives entries, each with its key.
Topic = Callable[[Placement, str, Summary], Iterable[tuple[str, Any]]]


def key_of(placement: Placement, name: TableName, path: str) -> str:
    """A name's last part, in lower case. Only dbt can change that."""
    return (placement.place(name, path) if name.dbt else name).name.lower()


def pair(one: TableName, other: TableName) -> str:
    return "\0".join(sorted((one.name.lower(), other.name.lower())))


def _creators(placement: Placement, path: str, summary: Summary) -> Iterator[tuple[str, tuple[TableName, str]]]:
    for written in summary.created:
        name = placement.place(written, path)
        yield name.name.lower(), (name, path)


def _naming(tables: Callable[[Summary], Iterable[TableName]]) -> Topic:
    def entries(placement: Placement, path: str, summary: Summary) -> list[tuple[str, str]]:
        return [(key_of(placement, name, path), path) for name in tables(summary)]

    return entries


def _votes(placement: Placement, path: str, summary: Summary) -> Iterator[tuple[str, tuple[str, Vote]]]:
    for vote in summary.votes:
        if vote.left.dbt or vote.right.dbt:
            vote = replace(vote, left=placement.place(vote.left, path), right=placement.place(vote.right, path))
        yield pair(vote.left, vote.right), (path, vote)


def _qualifiers(placement: Placement, path: str, summary: Summary) -> Iterator[tuple[str, str]]:
    """The schemas in which scripts name each table. Interned, so that a run of the same one is listed once."""
    for name in (*summary.read, *summary.written):
        if name.schema and not name.search_path:
            yield name.name.lower(), sys.intern(name.schema.lower())


def _places(placement: Placement, path: str, summary: Summary) -> Iterator[tuple[str, TableName]]:
    """The tables that scripts name, by schema, and by database with a dot after it."""
    for written in (*summary.created, *summary.read, *summary.written):
        name = placement.place(written, path)
        if not name.unknown_name and not name.unknown_schema:
            yield name.known_schema, name
            if name.known_database:
                yield f"{name.known_database}.", name


def _referrers(placement: Placement, path: str, summary: Summary) -> Iterator[tuple[str, str]]:
    """The files whose DDL may hang a foreign key or a partition on each table."""
    for access in summary.accesses if summary.created or summary.changed else ():
        if access.reads and access.is_table:
            yield access.table.name.lower(), path


def _schemas(placement: Placement, path: str, summary: Summary) -> Iterator[tuple[str, tuple[TableName, str, str]]]:
    roles = {"table": summary.created, "routine": summary.routine_names[0], "used": (*summary.read, *summary.written)}
    for role, names in roles.items():
        for name in (placement.place(each, path) for each in names if not each.dbt and not each.unknown_name):
            yield "" if name.schema.lower() in DEFAULT_SCHEMAS else name.schema.lower(), (name, path, role)


def _namers(placement: Placement, path: str, summary: Summary) -> list[tuple[str, str]]:
    """The files that name a table or routine in any way."""
    tables = (*summary.created, *summary.read, *summary.written, *(each.table for each in summary.accesses))
    others = (*summary.changed, *summary.routines, *summary.called, *summary.granted)
    return [(name, path) for name in (*(key_of(placement, each, path) for each in tables), *others)]


def _migrations(_: Placement, path: str, summary: Summary) -> Iterator[tuple[str, bool]]:
    """Whether all that each one may create is known."""
    if migration(path):
        is_hidden = summary.has_serious_gaps or summary.runs_scripts
        yield "", not is_hidden and not any(name.unknown_name for name in summary.created)


TOPICS: dict[str, Topic] = {
    "creators": _creators,
    "changers": lambda _, path, summary: [(name, path) for name in summary.changed],
    "readers": _naming(lambda summary: summary.read),
    "writers": _naming(lambda summary: summary.written),
    "definers": lambda _, path, summary: [(name, path) for name in summary.routines],
    "callers": lambda _, path, summary: [(name, path) for name in summary.called],
    "triggers": lambda _, path, summary: [(name, path) for name in summary.triggered],
    "namers": _namers,
    "votes": _votes,
    "qualifiers": _qualifiers,
    "places": _places,
    "referrers": _referrers,
    "hinted": lambda _, path, summary: [(name, path) for name in summary.hinted],
    "commented": lambda _, path, summary: [(name, True) for name in summary.commented],
    "schemas": _schemas,
    "migrations": _migrations,
    "equalities": lambda _, path, summary: [(name, (path, each)) for name, each in summary.equalities.items()],
    "types": lambda _, path, summary: [("", True)] * summary.has_types,
}
# The topics whose keys the config has no say in.
BY_NAME = frozenset(TOPICS.keys() - {"places", "schemas"})
