"""Walk from a column that is passed on unchanged to the type that DDL gives it."""

from typing import NamedTuple

from sqlguard.lineage.nodes import Label, Node, OfQuery, OfRelation, OfTable
from sqlguard.lineage.step import defined_by, step
from sqlguard.model.findings import Location
from sqlguard.model.names import TableName
from sqlguard.model.naming import type_family

# Types that are not what their names suggest.
_MISLEADING = {("tsql", "timestamp"), ("fabric", "timestamp"), ("oracle", "long")}


class DeclaredType(NamedTuple):
    """`name` is in lower case and has no width. `family` is empty if the type belongs to none."""

    table: TableName
    column: str
    name: str
    family: str
    location: Location
    # As it is written. No output may show it whole, since an enum's members are literals.
    full_name: str = ""


def type_of(node: Node) -> DeclaredType | None:
    """Return the declared type, or None if no DDL gives one or the column is cast or computed on the way."""
    return node.memo.ask(None, _type_of, node)


def _type_of(node: Node) -> DeclaredType | None:
    if isinstance(node, OfTable):
        table, name = node.binder.table(node.table, node.statement), str(node.wanted.column).lower()
        if not table or name in table.doubtful:
            return None
        if (declared := table.columns.get(name)) and declared.type:
            dialect, family = node.binder.dialect.name, type_family(declared.type)
            # SQLite keeps times as text or as numbers.
            is_misleading = (dialect, declared.type) in _MISLEADING or (dialect, family) == ("sqlite", "time")
            family = "" if is_misleading or declared.type.endswith("]") else family
            return DeclaredType(table.name, declared.name, declared.type, family, table.location, declared.full_type)
        # What an INSERT gives a column says nothing of its type.
        edges = step(node) if table.synonym_for else defined_by(node.binder, table, node.wanted)
    elif isinstance(node, OfQuery | OfRelation):
        edges = step(node)
    else:
        return None
    found = None
    for behind, label, certainty, *_ in edges:
        if not certainty:
            each = type_of(behind) if label == Label.COPIED else None
            if not each or (found and found.family != each.family):
                return None
            found = found or each
    return found
