"""Infer foreign keys from the names and types of columns."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sqlguard.project.naming import KEY_WORDS, Words, type_family, words
from sqlguard.project.tables import ForeignKey, Table

# Words that mark what kind of table it is, not what it holds.
_TABLE_MARKS = frozenset("tbl tb t ref dim fact fct lu lkp lookup stg d master".split())
_GENERIC = KEY_WORDS | {"name", "row", "type", "date", "year", "title", "rank", "value"}


class _Parent(NamedTuple):
    table: Table
    column: str
    # How well the key's name fits the table's: 3 for `customer_id` in `customers`, 0 for not at all.
    ownership: int


def _subject(table: Table) -> Words:
    named = words(table.name.name)
    return tuple(word for word in named if word not in _TABLE_MARKS) or named


def _stem(column: str) -> Words:
    return tuple(word for word in words(column) if word not in KEY_WORDS)


def _ownership(table: Table, column: str) -> int:
    subject, stem = _subject(table), _stem(column)
    if not stem or "".join(stem) == "".join(subject):
        return 3
    if subject[-len(stem) :] == stem or stem[-len(subject) :] == subject:
        return 2
    initials = "".join(word[0] for word in subject)
    is_abbreviation = "".join(subject).startswith(stem[0].removesuffix("id")) or stem[0] in (initials, f"{initials}id")
    return 1 if set(stem) & set(subject) or is_abbreviation else 0


def _key_column(table: Table) -> str | None:
    if table.primary_key:
        return table.primary_key[0] if len(table.primary_key) == 1 else None
    named = (c.name for c in table.columns.values() if words(c.name)[-1:] == ("id",) and _ownership(table, c.name) == 3)
    return next(named, None)


class NameInference:
    def __init__(self, tables: Iterable[Table]) -> None:
        # The names by which a column could refer to each parent, with the weight of each.
        self._parents: dict[str, list[tuple[int, _Parent]]] = defaultdict(list)
        for table in tables:
            if column := _key_column(table):
                self._add(_Parent(table, column, _ownership(table, column)))

    def _add(self, parent: _Parent) -> None:
        subject, key = _subject(parent.table), words(parent.column)
        suffixes = {key[-1:], ("id",)}
        names = [(5, (*subject, *key)), *((4, (*subject, *suffix)) for suffix in suffixes), (1, subject)]
        if not _GENERIC.issuperset(key):
            names.append((3 + parent.ownership, key))
        if len(subject) > 1:
            names += [(2, (subject[-1], *suffix)) for suffix in suffixes] + [(0, subject[-1:])]
        for weight, name in names:
            self._parents["".join(name)].append((weight, parent))

    def keys_of(self, table: Table) -> Iterator[ForeignKey]:
        for column in table.columns.values():
            if parent := self._parent_of(table, column.name):
                yield ForeignKey(
                    table.name, (column.name,), parent.table.name, (parent.column,), "name", table.location
                )

    def _parent_of(self, table: Table, column: str) -> _Parent | None:
        named = words(column)
        own_claim = _ownership(table, column) if _key_column(table) == column else -1
        # A role may come first, as in `billing_address_id`.
        for skipped in range(len(named)):
            ranked = sorted(
                (
                    (weight, self._types_agree(table, column, parent), parent.table.name.schema == table.name.schema),
                    at,
                    parent,
                )
                for at, (weight, parent) in enumerate(self._parents.get("".join(named[skipped:]), ()))
                if (parent.table is not table or (skipped and weight > 3))
                and (own_claim < 2 or skipped)
                and (weight > 3 or self._types_agree(table, column, parent))
                and (weight > 0 or not skipped)
                and (own_claim < 0 or _ownership(parent.table, column) > own_claim)
            )
            if ranked:
                best = {id(parent.table): parent for score, _, parent in ranked if score == ranked[-1][0]}
                return next(iter(best.values())) if len(best) == 1 else None
        return None

    @staticmethod
    def _types_agree(table: Table, column: str, parent: _Parent) -> bool:
        declared = [owner.columns.get(name.lower()) for owner, name in ((table, column), (parent.table, parent.column))]
        return len({type_family(each.type) for each in declared if each} - {""}) < 2
