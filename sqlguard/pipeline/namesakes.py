"""Among the nodes that access tables of one name, find those that a use of the name means."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from sqlguard.catalogue.places import DEFAULT_SCHEMAS, is_same
from sqlguard.model.names import TableName
from sqlguard.model.summary import Access
from sqlguard.pipeline.nodes import Node

SURELY, MAYBE = 2, 1
_Place = tuple[str, ...]


class NodeAccess(NamedTuple):
    """A node, and what it does to one table."""

    node: Node
    access: Access


def _schema(name: TableName) -> str:
    return "" if name.schema.lower() in DEFAULT_SCHEMAS else name.schema.lower()


def likeness(used: TableName, made: TableName) -> int:
    """How sure it is that two names mean one table. 0 where they cannot."""
    if not is_same(used, made) or {used.dbt, made.dbt} == {"source", "ref"}:
        return 0
    return SURELY if _schema(used) == _schema(made) else MAYBE


class Namesakes:
    """Indexed by schema and folder, since a repository may hold hundreds of versions of one pipeline."""

    def __init__(self, users: Iterable[NodeAccess]) -> None:
        self._by_schema: dict[str, dict[TableName, list[NodeAccess]]] = defaultdict(dict)
        for user in users:
            table = user.access.table
            self._by_schema[_schema(table)].setdefault(table, []).append(user)
        self._alike: dict[TableName, list[tuple[int, NodeAccess]]] = {}
        self._best: dict[TableName, dict[_Place, list[NodeAccess]]] = {}

    def alike(self, table: TableName) -> list[tuple[int, NodeAccess]]:
        """Each that the name may mean, with its likeness."""
        if table not in self._alike:
            schemas = (_schema(table), "") if _schema(table) else list(self._by_schema)
            spellings = (each for schema in schemas for each in self._by_schema.get(schema, {}).items())
            self._alike[table] = [
                (like, each) for name, users in spellings if (like := likeness(table, name)) for each in users
            ]
        return self._alike[table]

    def nearest(self, table: TableName, place: _Place) -> list[NodeAccess]:
        """The best matches in the closest folder that has any."""
        if table not in self._best:
            self._best[table] = {}
            best = max((like for like, _ in self.alike(table)), default=0)
            for each in (each for like, each in self.alike(table) if like == best):
                for depth in range(len(each.node.place)):
                    self._best[table].setdefault(each.node.place[:depth], []).append(each)
        under = self._best[table]
        return next((under[place[:depth]] for depth in range(len(place), -1, -1) if place[:depth] in under), [])
