"""What one file's joins say of keys, for other files to learn from. It uses no other file."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import msgpack

from sqlguard.binding.binder import Binder
from sqlguard.joins.blocks import QueryBlock
from sqlguard.joins.joins import Join
from sqlguard.joins.links import Key, Operand
from sqlguard.joins.sources import Source
from sqlguard.model import naming
from sqlguard.model.expressions import Form
from sqlguard.model.names import TableName
from sqlguard.model.queries import Relation
from sqlguard.model.votes import Equality, KeyColumn, Vote

# A column that is filled from more columns than this is known by the first few.
_MOST_NAMES = 6


def joins_of(binder: Binder) -> list[Join]:
    blocks = (QueryBlock(binder, index) for index, query in enumerate(binder.queries) if query.joins)
    return [Join(block, clause) for block in blocks for clause in block.query.joins]


def votes(joins: list[Join]) -> tuple[Vote, ...]:
    found: dict[object, Vote] = {}
    for vote in (vote for join in joins for vote in _votes_of(join)):
        found.setdefault((vote.left, vote.right, vote.pairs), vote)
    return tuple(found.values())


def _votes_of(join: Join) -> Iterator[Vote]:
    pairs: dict[tuple[TableName, TableName], set[tuple[str, str]]] = defaultdict(set)
    for _, left, right in join.traced_keys:
        if left.exact and right.exact and left.table != right.table:
            pairs[left.table, right.table].add((left.column.lower(), right.column.lower()))
    for tables, columns in pairs.items():
        # Beside an identifier, two different dates being equal is this query's own condition.
        keyed = [(a, b) for a, b in columns if a == b or not naming.is_named_like_time(a)] or columns
        yield Vote(*tables, tuple(sorted(keyed)), join.clause.start, join.clause.end)


def equalities(joins: list[Join]) -> Iterator[tuple[Join, Key, KeyColumn, KeyColumn]]:
    """Each pair of columns that a join sets equal, both ways round."""
    for join in joins:
        for key in filter(compares_columns, join.keys):
            left, right = (key_column(side.source, side.columns[0]) for side in key)
            yield join, key, left, right
            yield join, Key(key.right, key.left), right, left


def packed_equalities(joins: list[Join]) -> bytes:
    """Encoded apart for each key name, and with no positions, so that few are decoded and few edits change them."""
    found: dict[str, dict[Equality, None]] = defaultdict(dict)
    seen = set()
    for _, _, own, partner in equalities(joins):
        for name in own.names:
            # Two columns of one name are one join, not two.
            if (name, partner, own) not in seen:
                seen.add((name, own, partner))
                found[name][Equality(own.table, own.column, partner)] = None
    return msgpack.encode({name: msgpack.encode(list(each)) for name, each in found.items()}) if found else b""


def compares_columns(key: Key) -> bool:
    """Whether both sides are columns, at most cast."""
    return all(
        len(side.columns) == 1 and side.value.form in (Form.COLUMN, Form.CAST) and _is_named(side) for side in key
    )


def _is_named(side: Operand) -> bool:
    reference = side.value.columns[0]
    return not reference.unknown and reference.name.lower() == side.columns[0].lower()


def table_label(relation: Relation) -> str:
    """As written, so that it is the same with and without the rest of the project."""
    return (relation.table.name if relation.table else relation.name or relation.alias).lower()


def key_column(source: Source, column: str) -> KeyColumn:
    table = table_label(source.relation)
    copied = [naming.key_name(each.surface_column, each.surface.name) for each in source.origins(column) if each.exact]
    # A subquery's alias says nothing of what its `id` identifies.
    is_nameless = copied and naming.is_generic(column) and not source.relation.table
    names = copied if is_nameless else [naming.key_name(column, table), *copied]
    return KeyColumn(table, column.lower(), tuple(dict.fromkeys(names))[:_MOST_NAMES])
