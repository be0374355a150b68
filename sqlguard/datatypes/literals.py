"""Give a literal its type, and tell a string that can be no value of another type."""

import re
from calendar import monthrange

from sqlguard.datatypes.systems import TypeSystem
from sqlguard.datatypes.values import NO_TYPE, SqlType, Typed, TypeKind
from sqlguard.model.expressions import Term

# A program may fill such a string in before the server sees it.
_PLACEHOLDER = re.compile(r"[{}$%<>@&#?\[\\]|^:|__")
# Each allows what any server does.
_NUMBER = re.compile(r"[-+]? *(?:[\d_,]*\.?[\d_]*(?:[de][-+]?\d+)?|0[box]\w+|nan|inf(?:inity)?|[^\w\s][\d,.]+)")
_BOOLEAN = re.compile(r"t(?:r|ru|rue)?|f(?:a|al|als|alse)?|y(?:e|es)?|no?|on|off?|[-+]?[\d.]*")
_UUID = re.compile(r"(?:[-\s]*[\da-f]){32}.*")
_NAMED_TIME = re.compile(r"now|today|tomorrow|yesterday|epoch|[-+]?inf|allballs")
_YEAR_FIRST = re.compile(r"(\d{4})([-/]?)(\d\d)\2(\d\d)(?:[ t]\d\d?:.*)?")
_LEAP_YEAR = 2000


def literal_type(system: TypeSystem, term: Term) -> Typed:
    form, text = term.name, term.text.lower()
    # The parser respells some strings, such as formats, and makes up others.
    if form == "string" and term.end - term.start in (0, term.length):
        return Typed(nullable=False)
    if form == "number":
        form = "integer" if text.isdecimal() else "float" if "e" in text else "decimal"
    types = system.literals(form)
    fitting = (each for each in types if not each.bounds or form != "integer" or int(text) <= each.bounds[1])
    return Typed(next(fitting, NO_TYPE), None if text == "default" else form == "null", term=term)


def is_plain_text(term: Term) -> bool:
    """Whether a string reaches the server as it is written: it has no escape, and nothing that may be filled in."""
    return 0 < term.end - term.start - term.length <= len("N''") and not _PLACEHOLDER.search(term.text)


def fault_of(system: TypeSystem, term: Term, target: SqlType) -> str:
    """Return what a string should be and is not, such as `a number`. Empty if it may be a value of the type."""
    text = term.text.strip().lower()
    if not is_plain_text(term) or term.length != len(term.text) or not text.isascii():
        return ""
    if not text and system.allows("blank", target):
        return ""
    match target.kind:
        case TypeKind.INTEGER | TypeKind.DECIMAL | TypeKind.FLOAT if not (text and _NUMBER.fullmatch(text)):
            return "a number"
        case TypeKind.INTEGER if "." in text and not system.allows("fraction", target):
            return "a whole number"
        case TypeKind.BOOLEAN if not (text and _BOOLEAN.fullmatch(text)):
            return "true or false"
        case TypeKind.UUID if not _UUID.fullmatch(text):
            return "a UUID"
        case TypeKind.ARRAY if system.has_untyped_strings:
            return "an array"
        case TypeKind.ENUM if target.members is not None and not _is_member(system, term.text, target):
            return "one of its members"
        case TypeKind.DATE | TypeKind.TIMESTAMP if not _may_be_time(text) or _is_no_day(system, text, target):
            return "a date"
        case TypeKind.TIME | TypeKind.INTERVAL if not _may_be_time(text):
            return "a time"
    return ""


def _is_member(system: TypeSystem, text: str, target: SqlType) -> bool:
    members = target.members or ()
    if not system.allows("any case", target):
        return text in members
    # A number is then a member's position.
    return text.isdecimal() or text.rstrip().lower() in (each.rstrip().lower() for each in members)


def _may_be_time(text: str) -> bool:
    return any(map(str.isdigit, text)) or bool(_NAMED_TIME.search(text))


def _is_no_day(system: TypeSystem, text: str, target: SqlType) -> bool:
    """Only a date that starts with its year reads the same under every setting."""
    found = _YEAR_FIRST.fullmatch(text)
    if not found or ("00" in found.group(3, 4) and system.allows("zero date", target)):
        return False
    year, month, day = map(int, found.group(1, 3, 4))
    readings = [(month, day), *[(day, month)] * system.allows("day first", target)]
    return not any(1 <= m <= 12 and 1 <= d <= monthrange(year or _LEAP_YEAR, m)[1] for m, d in readings)
