"""Infer foreign keys from the names and types of columns."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from sqlguard.catalogue.places import in_two_databases
from sqlguard.catalogue.tables import ForeignKey, Table
from sqlguard.datatypes.systems import system_of, type_family
from sqlguard.model import naming
from sqlguard.model.naming import Words, words

_LONGEST_ABBREVIATION = 5
_SHORTEST_START = 4
_OWNS = 3
# What this many tables do, if they are this share of all, is the schema's habit.
_HABIT, _HABIT_SHARE = 8, 0.15


class _Parent(NamedTuple):
    table: Table
    column: str
    # How well the key's name fits the table's: 3 for `customer_id` in `customers`, 0 for not at all.
    ownership: int


_Shelves = dict[str, list[_Parent]]


def _common_prefixes(tables: list[Table]) -> set[str]:
    """First words, such as `app` in `app_user`, that so many tables have that they tell none apart."""
    names = {naming.subject(table.name.name) for table in tables}
    counts = Counter(name[0] for name in names if len(name) > 1)
    least = max(_HABIT, _HABIT_SHARE * len(names))
    return {word for word, count in counts.items() if count >= least and (word,) not in names}


def _ownership(subject: Words, stem: Words) -> int:
    if not subject:
        return 0
    if not stem or "".join(stem) == "".join(subject):
        return _OWNS
    if subject[-len(stem) :] == stem or stem[-len(subject) :] == subject:
        return 2
    short = stem[0].removesuffix("id") or stem[0]
    # `apt` for `apartment`: some of its letters, in order, from the first.
    abbreviates = len(short) <= _LONGEST_ABBREVIATION and re.match(".*".join(map(re.escape, short)), subject[0])
    if abbreviates and len(subject) == len(stem) == 1:
        return 2
    return 1 if abbreviates or set(stem) & set(subject) or short == _initials(subject) else 0


def _unnumbered(name: Words) -> Words:
    """`club_id_2` and `club2_id` are a second `club_id`. The number in `k12_school_id` is part of its name."""
    return tuple(
        word for at, word in enumerate(name) if not (word.isdigit() and naming.KEY_WORDS.issuperset(name[at + 1 :]))
    )


def _initials(name: Words) -> str:
    return "".join(word[0] for word in name)


class NameInference:
    """Each way of naming a parent is tried in turn, the surest first. Two parents with one claim cancel out."""

    def __init__(self, tables: list[Table]) -> None:
        self._prefixes = _common_prefixes(tables)
        self._by_subject: _Shelves = defaultdict(list)
        self._by_key: _Shelves = defaultdict(list)
        self._by_short_name: _Shelves = defaultdict(list)
        self._by_last_word: _Shelves = defaultdict(list)
        self._by_first_word: _Shelves = defaultdict(list)
        self._subjects = {"".join(self._subject(table)) for table in tables}
        keys = [columns[-1] for columns in map(self._key_columns, tables) if columns]
        self._keys_are_plain = 2 * sum(not naming.stem(key) for key in keys) > len(keys) >= _HABIT
        for table in tables:
            for column in self._key_columns(table):
                self._add(_Parent(table, column, self._ownership(table, column)))

    def _unmarked(self, name: Words) -> Words:
        name = naming.without_marks(name)
        return name[1:] if name[1:] and name[0] in self._prefixes and name[1] not in naming.KEY_WORDS else name

    def _subject(self, table: Table) -> Words:
        return self._unmarked(words(table.name.name))

    def _ownership(self, table: Table, column: str) -> int:
        name = words(table.name.name)
        # The two are spelt alike but for a plural that `words` cannot see, as in `DimIeus.DimIeuId`.
        if naming.stem(column) and "".join(name).removesuffix("s") == "".join(naming.stem(column)):
            return _OWNS
        return _ownership(self._subject(table), self._unmarked(naming.stem(column)))

    def _key_columns(self, table: Table) -> list[str]:
        """Its primary key, and any `id` of its own beside that."""
        primary = list(table.primary_key)
        names = (column.name for column in table.columns.values() if column.name not in primary)
        own = [name for name in names if words(name)[-1:] == ("id",) and self._ownership(table, name) == _OWNS]
        return primary * (len(primary) == 1) + own[:1]

    def _add(self, parent: _Parent) -> None:
        subject, column = self._subject(parent.table), parent.column
        for name in {subject, naming.subject(parent.table.name.name)}:
            self._by_subject["".join(name)].append(parent)
        # Where nearly every key is a plain `id`, one such as `batch_id` refers to another table.
        if self._keys_are_plain and parent.ownership < _OWNS and words(column)[-1] == "id":
            return
        is_anyones = naming.is_descriptive(column) or naming.is_named_like_period(column)
        is_telling = parent.ownership > 0 or naming.is_named_like_key(column) or len(column) <= _LONGEST_ABBREVIATION
        is_telling = is_telling or naming.is_named_like_label(column)
        if not naming.is_generic(column) and (naming.has_key_word(column) or (is_telling and not is_anyones)):
            for name in {words(column), self._unmarked(words(column))}:
                self._by_key["".join(name)].append(parent)
        if len(subject) > 1:
            self._by_last_word[subject[-1]].append(parent)
            self._by_first_word[subject[0]].append(parent)
            self._by_short_name[_initials(subject)].append(parent)
        elif subject:
            for length in range(_SHORTEST_START, len(subject[0]) - 1):
                self._by_short_name[subject[0][:length]].append(parent)

    def _is_a_copy(self, table: Table) -> bool:
        """`order_archive` with the columns of `order` keeps past rows, whose parents may be gone."""
        originals = self._by_subject.get("".join(self._subject(table)[:-1]), ())
        return not table.primary_key and any(each.table.columns.keys() == table.columns.keys() for each in originals)

    def keys_of(self, table: Table) -> Iterator[ForeignKey]:
        if self._is_a_copy(table):
            return
        for column in (each.name for each in table.columns.values()):
            if not naming.is_named_like_measure(column) and (parent := self._parent_of(table, column)):
                yield ForeignKey(table.name, (column,), parent.table.name, (parent.column,), "name", table.location)

    def _parent_of(self, table: Table, column: str) -> _Parent | None:
        for parents, is_sure in self._claims(table, column):
            scores = {
                parent: _fit(table, column, parent)
                for parent in parents
                if self._may_refer(table, column, parent) and _may_hold(table, column, parent, is_sure)
            }
            if scores:
                best = [parent for parent, score in scores.items() if score == max(scores.values())]
                return best[0] if len(best) == 1 else None
        return None

    def _claims(self, table: Table, column: str) -> Iterator[tuple[list[_Parent], bool]]:
        """Groups of parents, each with whether the name is enough where the types differ."""
        named = _unnumbered(words(column))
        is_key = naming.has_key_word(column)
        own = self._subject(table)
        for role in range(len(named)):
            # A role may come first, as in `billing_address_id`.
            rest = named[role:]
            stem = rest[:-1] if rest[-1] in naming.KEY_WORDS else rest
            if not stem or (role and not is_key and naming.is_descriptive(column)):
                break
            for parents, is_sure in self._claims_to(rest, stem, table, bool(role)):
                yield [parent for parent in parents if parent.table is not table or (role and is_key)], is_sure
        # A role may also come last, as in `language_spoken_id`.
        if named[-1:] == ("id",):
            for length in range(len(named) - 2, 0, -1):
                keyed = self._by_key.get("".join((*named[:length], "id")), ())
                yield [parent for parent in keyed if parent.ownership == _OWNS and parent.table is not table], False
        if naming.is_named_like_parent(column):
            yield [parent for parent in self._by_subject.get("".join(own), ()) if parent.table is table], False
        if naming.is_named_like_actor(column):
            yield next(filter(None, map(self._by_subject.get, naming.ACTORS)), []), False

    def _claims_to(
        self, name: Words, stem: Words, table: Table, has_role: bool
    ) -> Iterator[tuple[list[_Parent], bool]]:
        is_key, glued, own = stem != name, "".join(stem), self._subject(table)
        keyed = self._by_key.get("".join(name), [])
        yield [parent for parent in keyed if parent.ownership == _OWNS], True
        # `order.status_id` is for `order_status` before `status`.
        if not has_role and (is_key or not naming.is_descriptive(glued)):
            yield self._by_subject.get("".join(own) + glued, []), False
        if is_key or not naming.is_generic(glued):
            yield self._by_subject.get(glued, []), is_key
        # `country_name`, where the key of `country` is `name`.
        yield [p for p in self._by_subject.get("".join(name[:-1]), ()) if words(p.column) == name[-1:]], True
        yield [parent for parent in keyed if parent.ownership], True
        # `order_line.status_id` may be for `order_status`.
        if is_key or not (has_role or naming.is_descriptive(glued)):
            for length in range(len(own), 0, -1):
                yield self._by_subject.get("".join(own[:length]) + glued, []), False
        yield keyed, False
        # The table of that very name is meant, though it has no key to refer to.
        if glued in self._subjects:
            return
        if is_key and len(stem) == 1:
            yield self._by_short_name.get(glued, []), False
        # With no word for a key, one word of a name is too little to reach into another schema.
        ending = [p for p in self._by_last_word.get(glued, ()) if is_key or p.table.name.schema == table.name.schema]
        if is_key or not (has_role or naming.is_descriptive(glued)):
            yield [p for p in ending if not set(own).isdisjoint(self._subject(p.table)[:-1])], False
        if not has_role and not naming.is_generic(glued) and not naming.is_descriptive(glued):
            yield ending, False
            yield [p for p in self._by_first_word.get(glued, ()) if p.ownership > 1 and is_key], False

    def _may_refer(self, table: Table, column: str, parent: _Parent) -> bool:
        """A table's own key refers to another table only if that one has the better claim to the name."""
        if in_two_databases(table.name, parent.table.name):
            return False
        if _has_fraction(table, column) != _has_fraction(parent.table, parent.column):
            return False
        if column not in self._key_columns(table):
            return True
        return self._ownership(parent.table, column) > self._ownership(table, column)


def _has_fraction(table: Table, column: str) -> bool:
    declared = table.columns.get(column.lower())
    return bool(declared and system_of("ansi").of_column(declared).scale)


def _families(table: Table, column: str, parent: _Parent) -> set[str]:
    declared = [owner.columns.get(name.lower()) for owner, name in ((table, column), (parent.table, parent.column))]
    return {type_family(each.type) for each in declared if each} - {""}


def _may_hold(table: Table, column: str, parent: _Parent, is_sure: bool) -> bool:
    """Numbers are often kept as text. But `visit_no` is not the `id` of a visit."""
    families = _families(table, column, parent)
    is_other_key = naming.is_named_like_code(column) and naming.is_named_like_surrogate(parent.column)
    return not is_other_key and (len(families) < 2 or (is_sure and families == {"number", "text"}))


def _fit(table: Table, column: str, parent: _Parent) -> tuple[int, ...]:
    return (
        len(_families(table, column, parent)) < 2,
        parent.table.name.schema == table.name.schema,
        words(column)[-1:] == words(parent.column)[-1:],
        parent.ownership,
        parent.column in parent.table.primary_key,
    )
