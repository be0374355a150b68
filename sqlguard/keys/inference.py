"""Infer foreign keys from the names and types of columns."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import NamedTuple

from sqlguard.catalogue.tables import ForeignKey, Table
from sqlguard.model import naming
from sqlguard.model.naming import is_descriptive, type_family, words

_LONGEST_ABBREVIATION = 5
# The weight of a name that is just the parent's, and of one that holds even if the types differ.
_BARE_TABLE_NAME, _STRONG = 1, 4


class _Parent(NamedTuple):
    table: Table
    column: str
    # How well the key's name fits the table's: 3 for `customer_id` in `customers`, 0 for not at all.
    ownership: int


def _ownership(table: Table, column: str) -> int:
    subject, stem = naming.subject(table.name.name), naming.stem(column)
    if not subject:
        return 0
    if not stem or "".join(stem) == "".join(subject):
        return 3
    if subject[-len(stem) :] == stem or stem[-len(subject) :] == subject:
        return 2
    short = stem[0].removesuffix("id") or stem[0]
    # `apt` for `apartment`: some of its letters, in order, from the first.
    abbreviates = len(short) <= _LONGEST_ABBREVIATION and re.match(".*".join(map(re.escape, short)), subject[0])
    if abbreviates and len(subject) == len(stem) == 1:
        return 2
    return 1 if abbreviates or set(stem) & set(subject) or short == "".join(word[0] for word in subject) else 0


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
        subject, key = naming.subject(parent.table.name.name), words(parent.column)
        suffixes = {key[-1:], ("id",)}
        names = [(5, (*subject, *key)), *((4, (*subject, *suffix)) for suffix in suffixes), (_BARE_TABLE_NAME, subject)]
        if not naming.is_generic(parent.column):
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
        # `club_id_2` is a second `club_id`.
        named = named[:-1] if len(named) > 2 and named[-1].isdigit() else named
        # A role may come first, as in `billing_address_id`.
        for role_words in range(len(named)):
            scores = {
                parent: (
                    weight,
                    self._types_agree(table, column, parent),
                    parent.table.name.schema == table.name.schema,
                )
                for weight, parent in sorted(self._parents.get("".join(named[role_words:]), ()), key=itemgetter(0))
                if self._is_plausible(table, column, parent, weight, bool(role_words))
            }
            if scores:
                top = max(scores.values())
                best = [parent for parent, score in scores.items() if score == top]
                return best[0] if len(best) == 1 else None
        return None

    def _is_plausible(self, table: Table, column: str, parent: _Parent, weight: int, has_role: bool) -> bool:
        if parent.table is table and not (has_role and weight >= _STRONG):
            return False
        # A table's own key refers to another table only if that one has the better claim to the name.
        if _key_column(table) == column and _ownership(parent.table, column) <= _ownership(table, column):
            return False
        if has_role and weight <= _BARE_TABLE_NAME and (weight < _BARE_TABLE_NAME or is_descriptive(column)):
            return False
        return weight >= _STRONG or self._types_agree(table, column, parent)

    @staticmethod
    def _types_agree(table: Table, column: str, parent: _Parent) -> bool:
        declared = [owner.columns.get(name.lower()) for owner, name in ((table, column), (parent.table, parent.column))]
        return len({type_family(each.type) for each in declared if each} - {""}) < 2
