"""Find the names that a script gives as strings: to test whether something exists, or to a routine that may make it."""

import re

from sqlguard.model.facts import Hints
from sqlguard.model.routines import SCRIPT, Call

_STRINGS = r"[\s(]*(?:@\w+\s*\+\s*)?((?:n?'[^'\n]{1,200}'+[\s,)]*){1,20})"
# One pattern for each first word, which is found far faster than any of several.
_TESTS = [re.compile(test + _STRINGS) for test in ("object_id", "col(?:_length|umnproperty)", r"to_reg\w+", "exists")]
_NAME_TEST = re.compile(rf"name\]?\s*(?:=|in\b|like\b){_STRINGS}")
# A `name` that is compared in a query of the server's own catalogue is an object's.
_CATALOGUE = re.compile(r"information_schema|\bsys\]?\.|\bsys(?:obj|col)|pg_|pragma_|sqlite_|\b(?:user|all|dba)_[otcv]")
_QUERY_LENGTH = 600
_QUOTED_NAME = re.compile(r"""['"]([\w.]+)['"]""")
_WORD = re.compile(r"[\w#$]+")
# Oracle lets a query define a function for itself.
_WITH_FUNCTION = re.compile(r"with\s+function\s+(\w+)")


def hints_in(text: str, calls: tuple[Call, ...]) -> Hints:
    lower = text.lower()
    # A few letters grow in lower case, and would move the offsets.
    lower = lower if len(lower) == len(text) else text.encode("ascii", "replace").decode().lower()
    tests = [found for test in _TESTS for found in test.finditer(lower)]
    tests += [each for each in _NAME_TEST.finditer(lower) if _is_in_catalogue_query(lower, each.start())]
    given = [(call, _names_given(lower, call)) for call in calls if call.arguments and call.routine == SCRIPT]
    return Hints(
        made=tuple(_WITH_FUNCTION.findall(lower)),
        tested=tuple(sorted({word for found in tests for word in _WORD.findall(found[1])})),
        given=tuple(dict.fromkeys((call.name, names) for call, names in given if names)),
    )


def _is_in_catalogue_query(text: str, offset: int) -> bool:
    return bool(_CATALOGUE.search(text, max(0, offset - _QUERY_LENGTH), offset))


def _names_given(text: str, call: Call) -> tuple[str, ...]:
    assert call.arguments
    strings = _QUOTED_NAME.findall(text, call.end, call.arguments[-1].end)
    return tuple(part for string in strings for part in string.split(".") if part.isidentifier())
