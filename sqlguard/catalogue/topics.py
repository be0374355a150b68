"""What one file's summary adds to each topic of the index."""

import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from sqlguard.catalogue.placement import Placement
from sqlguard.catalogue.places import schema_key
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


def _schemas(placement: Placement, path: str, summary: Summary) -> Iterator[tuple[str, tuple[TableName, str, bool]]]:
    """What the sources with authority define in each schema, and whether it is a table. The default one is empty."""
    if summary.member and summary.member.source.has_authority and summary.member.source.kind != "models":
        for is_table, names in ((True, summary.created), (False, summary.routine_names[0])):
            for name in (placement.place(each, path) for each in names if not each.dbt):
                yield schema_key(name), (name, path, is_table)


def _sources(_: Placement, path: str, summary: Summary) -> Iterator[tuple[str, str]]:
    """The files of each source."""
    if summary.member and summary.member.source.kind != "models":
        yield summary.member.source.key, path


def _versions(_: Placement, path: str, summary: Summary) -> Iterator[tuple[str, str]]:
    """The migrations of each series, by the first piece of their versions."""
    if summary.member and summary.member.is_step:
        yield f"{summary.member.source.key} {summary.member.order[0]}", path


def _type_changers(_: Placement, path: str, summary: Summary) -> Iterator[tuple[str, str]]:
    if summary.changes_types and summary.member and summary.member.is_step:
        yield summary.member.source.key, path


def _unplaced(_: Placement, path: str, summary: Summary) -> Iterator[tuple[str, str]]:
    """The files that may alter tables which they do not name, by their series of migrations or else their paths."""
    if summary.member and summary.member.is_step:
        if summary.alters_unnamed or summary.hides_ddl:
            yield summary.member.source.key, path
    elif summary.alters_unnamed:
        yield path, path


TOPICS: dict[str, Topic] = {
    "creators": _creators,
    "changers": lambda _, path, summary: [(name, path) for name in summary.changed],
    "readers": _naming(lambda summary: summary.read),
    "writers": _naming(lambda summary: summary.written),
    "definers": lambda _, path, summary: [(name, path) for name in summary.routines],
    "callers": lambda _, path, summary: [(name, path) for name in summary.called],
    "triggers": lambda _, path, summary: [(name, path) for name in summary.triggered],
    "loosened": lambda _, path, summary: [(name, path) for name in summary.loosened],
    "indexes": lambda _, path, summary: [(name, path) for name in summary.indexes],
    "votes": _votes,
    "qualifiers": _qualifiers,
    "places": _places,
    "referrers": _referrers,
    "other names": lambda _, path, summary: [(name, path) for name in summary.other_names],
    "in calls": lambda _, path, summary: [(name, path) for name in summary.in_calls],
    "schemas": _schemas,
    "members": lambda _, path, summary: [(path, summary.member)] if summary.member else [],
    "sources": _sources,
    "versions": _versions,
    "unplaced": _unplaced,
    "type changers": _type_changers,
    "unnamed": lambda _, path, summary: [("", path)] * any(name.unknown_name for name in summary.created),
    "equalities": lambda _, path, summary: [(name, (path, each)) for name, each in summary.equalities.items()],
}
