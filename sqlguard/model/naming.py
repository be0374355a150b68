"""What names and types suggest about keys. Every list of words that guesses at a name's meaning is here.

A guess may raise or withhold a warning. It yields to a declared key, and never raises an error.
"""

import re
from functools import cache

from sqlguard.model.dialects import word_set

Words = tuple[str, ...]

KEY_WORDS = word_set("id key code cd no nr num number ref pk fk sk uuid guid uid oid identifier")
# Periods and positions, which tables are joined on without being called keys.
_ORDINALS = word_set(
    """date datetime day dt hour hr idx index minute month offset ordinal period quarter rank rn row rownum seq sequence
    time timestamp ts version week year yr"""
)
_CALENDARS = word_set("calendar date day hour month period quarter spine week year")
_TIMES = word_set("date datetime dt dttm time timestamp ts")
# Words for facts about a thing that two different things can share.
_DESCRIPTIVE = word_set(
    """address age amount balance body city color colour comment cost description desc firstname
    forename fullname height label lastname message name note phone price qty quantity salary score status street
    summary surname telephone text title total town weight"""
)
# Two people can have one name. The name of anything else tends to identify it.
_PARTS_OF_A_NAME = word_set("family first full given last middle")
_PACKAGES = word_set("api const constants dbms fnd pack package pck pkg util utils utl")
# A predicate on such a column usually picks one row of several, which no key can declare.
_PICKS_ONE = word_set(
    """active current default effective end expiry first last latest main newest preferred primary rank rn rownum
    until valid"""
)
# Words that mark what kind of table it is, not what it holds.
_TABLE_MARKS = word_set("tbl tb t ref dim fact fct lu lkp lookup stg d master")
# Names that a key of any table may have.
_GENERIC = KEY_WORDS | word_set("name reference row type title rank value")
_ROLES = word_set("by from to parent child prev previous next old new original source target")
# The tables that `created_by` may refer to, the likeliest first.
ACTORS = ("user", "usr", "appuser", "editor", "employee", "staff", "person")
_ACTS = word_set("by assignee author creator editor owner reporter")
# What the name of a flag starts with. `has` loses its last letter, as a plural does.
_ASKS = word_set("allow apply can enable ha hide is show")
_NATURAL_KEYS = word_set("email sku slug username")
_LABELS = word_set("name label")
_ENDS_IN_ID_BY_CHANCE = re.compile(
    r".*(?:paid|valid|fluid|void|liquid|[ir]oid)|(?:ac|b|cov|gr|hybr|lip|medica|rap|sol)id"
)
_GLUED_KEY = re.compile(r"(?<=[a-z]{2})(?:id|code|key|num|number|date|time|year|month)$")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")
_IRREGULAR = {"people": "person", "children": "child", "men": "man", "women": "woman"}


def _singular(word: str) -> str:
    if word.endswith("ies") and len(word) > 4:
        return word[:-3] + "y"
    if word.endswith(("sses", "xes", "ches", "shes", "uses")):
        return word[:-2]
    plural = word.endswith("s") and not word.endswith(("ss", "us", "is")) and len(word) > 2
    # `movie` and `movies` must come out the same.
    word = _IRREGULAR.get(word, word[:-1] if plural else word)
    return word[:-2] + "y" if word.endswith("ie") else word.removesuffix("e") if word.endswith("use") else word


@cache
def words(name: str) -> Words:
    """`OrderItems_ID` is (order, item, id), as is `order_itemid`."""
    found: list[str] = []
    for word in map(str.lower, _WORD.findall(name)):
        is_whole = word in KEY_WORDS or word in _ORDINALS or _ENDS_IN_ID_BY_CHANCE.fullmatch(word)
        glued = None if is_whole else _GLUED_KEY.search(word)
        found += [word[: glued.start()], glued[0]] if glued else [word]
    return tuple(map(_singular, found))


def stem(column: str) -> Words:
    """A name's words, less those that only say that it is a key."""
    return tuple(word for word in words(column) if word not in KEY_WORDS)


def subject(table: str) -> Words:
    """What a table holds: `dim_customers` is (customer,)."""
    return without_marks(words(table))


def without_marks(name: Words) -> Words:
    kept = tuple(word for word in name if word not in _TABLE_MARKS)
    return name if KEY_WORDS.issuperset(kept) else kept


@cache
def key_name(column: str, table: str) -> str:
    """One spelling for a key in every table: `FK_Ward_ID`, `ward_id` and `wards.id` are all `ward id`."""
    named = tuple(word for word in words(column) if word not in ("pk", "fk")) or words(column)
    return " ".join((*subject(table), *named) if is_generic(column) else named)


def has_key_word(column: str) -> bool:
    return not KEY_WORDS.isdisjoint(words(column))


def is_generic(column: str) -> bool:
    """Whether a name, such as `id` or `type_code`, says nothing of what it identifies."""
    return _GENERIC.issuperset(words(column))


def is_only_a_role(column: str) -> bool:
    """Whether a name, such as `old_id` or `source_key`, may be for a key of any kind."""
    return bool(stem(column)) and _ROLES.issuperset(stem(column))


def is_named_like_selector(column: str) -> bool:
    """Whether a test of it is likely to pick one row of several, as one of `is_current` does."""
    return not _PICKS_ONE.isdisjoint(words(column))


def is_named_like_natural_key(column: str, table: str) -> bool:
    """`country.code` and `product.product_no` are unique in practice, though a surrogate is the declared key."""
    named = [word for word in stem(column) if word not in _LABELS]
    return not named or named[-1] in _NATURAL_KEYS or is_named_after(named[-1], table)


def is_named_like_surrogate(column: str) -> bool:
    """Whether a name reads as a table's own key, and not as a reference to another's."""
    return words(column) in (("id",), ("uuid",)) or words(column)[:1] == ("pk",)


def is_named_like_key(column: str) -> bool:
    """Whether a name reads as an identifier, a code or a period."""
    parts = words(column)
    is_abbreviated_id = len(column) <= 4 and column.lower().endswith("id")
    is_abbreviated_id = is_abbreviated_id and not _ENDS_IN_ID_BY_CHANCE.fullmatch(column.lower())
    return is_abbreviated_id or not KEY_WORDS.isdisjoint(parts) or not _ORDINALS.isdisjoint(parts)


def is_named_like_time(column: str) -> bool:
    return not _TIMES.isdisjoint(words(column))


def is_named_like_instant(column: str) -> bool:
    """`admit_date`, `intime` and `sent_at` are, and `date_key` and `time_zone` are not."""
    last = words(column)[-1:]
    return (last == ("at",) or not _TIMES.isdisjoint(last) or words(column)[:1] == ("date",)) and not has_key_word(
        column
    )


def is_named_like_period(column: str) -> bool:
    return is_named_like_time(column) or is_named_like_calendar(column)


def is_named_like_role(column: str) -> bool:
    """Whether a name says what part a row plays, as `manager_id`, `parent` and `approved_by` do."""
    return any(word in _ROLES or word.endswith(("er", "or", "ee", "ing", "ed")) for word in stem(column))


def is_named_like_flag(column: str) -> bool:
    return not _ASKS.isdisjoint(words(column)[:1]) or words(column)[-1:] == ("flag",)


def is_named_like_measure(column: str) -> bool:
    """Whether it tells of or counts the things that it names, as `is_member` and `number_of_files` do."""
    is_count = "of" in words(column)[1:2] or words(column)[:1] in (("min",), ("max",))
    return (is_count or is_named_like_flag(column)) and words(column)[-1:] != ("id",)


def is_named_like_code(column: str) -> bool:
    return words(column)[-1:] in (("code",), ("cd",), ("no",), ("num",), ("number",))


def is_named_like_parent(column: str) -> bool:
    return stem(column) == ("parent",)


def is_named_like_actor(column: str) -> bool:
    """Whether it says who did something, as `approved_by` and `author_id` do."""
    last = "".join(stem(column)[-1:])
    return last in _ACTS or last.endswith("edby")


def is_named_like_attribute(column: str, table: str) -> bool:
    """Whether it is a fact that rows can share, as `surname` is. What a row is called, as by `book.title`, is not."""
    own = [word for word in words(column) if word not in words(table)]
    return is_descriptive(column) and not has_key_word(column) and not _GENERIC.issuperset(own)


def is_named_like_own_key(column: str, table: str) -> bool:
    """`labs.lab_id` is."""
    return has_key_word(column) and stem(column) == subject(table)


def are_akin(one: str, other: str) -> bool:
    """Whether two key names may well be for one thing: `home_ward_id` and `ward_no`, `org_code` and `organisation`."""
    shorter, longer = sorted((stem(one), stem(other)), key=lambda named: len("".join(named)))
    is_abbreviation = len(longer) == len(shorter) and all(map(str.startswith, longer, shorter, strict=False))
    return is_abbreviation or "".join(longer).endswith("".join(shorter)) or shorter[-1:] == longer[-1:]


def share_a_word(one: str, other: str) -> bool:
    """Whether some word of one name starts a word of the other, key words aside."""
    return any(a.startswith(b) or b.startswith(a) for a in stem(one) for b in stem(other))


def is_named_like_calendar(table: str) -> bool:
    return not _CALENDARS.isdisjoint(words(table))


def is_named_like_package(name: str) -> bool:
    return not _PACKAGES.isdisjoint(words(name))


def is_named_like_label(column: str) -> bool:
    """Whether it is the name of a thing, as `site_name` is and `last_name` is not."""
    *owner, last = words(column) or ("",)
    return last == "name" and bool(owner) and _PARTS_OF_A_NAME.isdisjoint(owner)


def is_descriptive(column: str) -> bool:
    """Whether a name reads as an attribute, such as a surname or a price."""
    return not _DESCRIPTIVE.isdisjoint(words(column)[-1:]) and not is_named_like_label(column)


def name_one_key(one: tuple[str, str], other: tuple[str, str]) -> bool:
    """Whether two columns, each with its table, are named as the ends of one key: `home_ward_id` and `wards.id`."""
    if is_named_like_instant(one[0]) or is_named_like_instant(other[0]):
        return all(is_named_like_period(column) for column, _ in (one, other))
    for (column, _), (key, table) in ((one, other), (other, one)):
        if is_named_after(column, table) and (is_generic(key) or is_named_like_own_key(key, table)):
            return True
    return are_akin(key_name(*one), key_name(*other))


def is_named_after(column: str, table: str) -> bool:
    """Whether a column's name, less any key word, ends as a table's does: `home_country` and `countries`."""
    return () != stem(column)[-1:] == words(table)[-1:]
