"""What names and types suggest about keys."""

import re
from functools import cache

from sqlguard.model.dialects import word_set

Words = tuple[str, ...]

KEY_WORDS = word_set("id key code cd no nr num number ref pk fk sk uuid guid uid oid identifier")
# Identifiers, periods and dimensions that tables are joined on without being called keys.
_JOINABLE = word_set(
    """account barcode category class date datetime day dt ean email grain hash hour hr iban idx index isbn level login
    minute month mrn ndc npi nhs offset ordinal period pid postcode quarter rank rn row rownum seq sequence
    serial sid sku slug ssn time timestamp token ts type upc username version vin week year yr zip"""
)
_CALENDARS = word_set("calendar date day hour month period quarter spine week year")
_TIMES = word_set("date datetime dt dttm time timestamp ts")
# Words for facts about a thing that two different things can share.
_DESCRIPTIVE = word_set(
    """address age amount balance body city color colour comment cost description desc firstname
    forename fullname height label lastname message name note phone price qty quantity salary score status street
    summary surname telephone text title total town weight"""
)
# The name of one of these is its identifier.
_NAMED_THINGS = word_set(
    """catalog column concept constraint counter database db event field file host index job measure metric model
    object param parameter partition proc procedure role routine schema server table tag test unit user
    variable view wait"""
)
_PACKAGES = word_set("api const constants dbms fnd pack package pck pkg util utils utl")
_GLUED_KEY = re.compile(
    r"(?<=[a-z]{2})(?<!pa)(?<!val)(?<!flu)(?<!ac)(?<!vo)(?<!gr)(?<!liqu)id$|(?<=[a-z]{2})(?:code|key|num|number|date|time|year|month)$"
)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")
_IRREGULAR = {"people": "person", "children": "child", "men": "man", "women": "woman"}

_FAMILIES = (
    (
        "number",
        r"(?:tiny|small|medium|big|u|huge)?(?:int(?:eger)?|serial)\d*|number|numeric|dec(?:imal)?|(?:small)?money",
    ),
    ("number", r"float\d*|double.*|real|bignumeric|long"),
    (
        "text",
        r"n?(?:var)?char(?:acter)?\d?(?: varying)?|(?:n|tiny|medium|long|ci)?text|string|n?clob|bpchar|sysname|enum",
    ),
    ("time", r"date|(?:small)?datetime.*|timestamp.*"),
    ("uuid", r"uuid|uniqueidentifier"),
    ("binary", r"(?:var)?binary|bytea|bytes|raw|(?:tiny|medium|long)?blob"),
)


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
        glued = None if word in KEY_WORDS or word in _JOINABLE else _GLUED_KEY.search(word)
        found += [word[: glued.start()], glued[0]] if glued else [word]
    return tuple(map(_singular, found))


def is_named_like_key(column: str) -> bool:
    """Whether a name reads as an identifier, a code or a period."""
    parts = words(column)
    is_abbreviated_id = len(column) <= 4 and column.lower().endswith("id")
    return is_abbreviated_id or not KEY_WORDS.isdisjoint(parts) or not _JOINABLE.isdisjoint(parts)


def is_named_like_time(column: str) -> bool:
    return not _TIMES.isdisjoint(words(column))


def is_named_like_calendar(table: str) -> bool:
    return not _CALENDARS.isdisjoint(words(table))


def is_named_like_package(name: str) -> bool:
    return not _PACKAGES.isdisjoint(words(name))


def is_descriptive(column: str) -> bool:
    """Whether a name reads as an attribute, such as a surname or a price."""
    parts = words(column)
    return not _DESCRIPTIVE.isdisjoint(parts) and _NAMED_THINGS.isdisjoint(parts)


def name_the_same_key(one: str, other: str) -> bool:
    """Whether two names are two ends of a key: `FK_Ward_ID` and `PK_Ward_ID`, `ndc_code` and `code`."""
    shorter, longer = sorted((words(one), words(other)), key=len)
    stems = [[word for word in name if word not in KEY_WORDS] for name in (shorter, longer)]
    return shorter != longer and ((bool(stems[0]) and stems[0] == stems[1]) or shorter == ("code",) == longer[-1:])


def is_named_after(column: str, table: str) -> bool:
    """Whether a column's name, less any key word, ends as a table's does: `home_country` and `countries`."""
    stem, owner = [word for word in words(column) if word not in KEY_WORDS], words(table)
    return bool(stem and owner) and stem[-1] == owner[-1]


@cache
def type_family(declared: str) -> str:
    """`number`, `text`, `time`, `uuid` or `binary`; empty for any other type."""
    return next((family for family, pattern in _FAMILIES if re.fullmatch(pattern, declared)), "")
