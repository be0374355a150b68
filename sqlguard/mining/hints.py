"""Pick out of a file's raw text the names that may exist though no DDL that was read makes them."""

import re
from bisect import bisect_right
from collections.abc import Iterator

from sqlguard.mining.mined import Mined
from sqlguard.model.facts import ANY_COLUMN, Hints
from sqlguard.model.routines import Call

_NAME = r"""[\w#$\[\]"`.]{1,400}"""
_ALTER = re.compile(rf"alter\s+table\s+(?:(?:only|if\s+exists)\s+)*({_NAME})?[^;]{{0,200}}?\b(?:add|rename|change)\b")
_ADDED = re.compile(r"""(\s*(?:column\s*)?\[?['{$%&])?[^;']{0,600}""")
_KINDS = "table|view|proc|procedure|function|synonym|sequence|stream|alias"
_CREATE = re.compile(rf"create\s+(?:\w+\s+){{0,4}}?(?:{_KINDS})\s+(?:if\s+not\s+exists\s+)?({_NAME})")
# Oracle lets a query define a function for itself.
_WITH_FUNCTION = re.compile(rf"with\s+function\s+({_NAME})")
_INTO = re.compile(rf"into\s+({_NAME})\s+from\b")
# One pattern for each first word, which is found far faster than any of several.
_TESTS = [
    re.compile(rf"{test}[\s(]*(?:@\w+\s*\+\s*)?((?:n?'[^'\n]{{1,200}}'+[\s,)]*){{1,20}})")
    for test in ("object_id", "col(?:_length|umnproperty)", r"to_reg\w+", "exists", r"name\]?\s*(?:=|in\b|like\b)")
]
_CHANGES_SCHEMA = re.compile("add|creat|column|table|renam")
_QUOTED_WORD = re.compile(r"""['"]([\w.]+)['"]""")
_WORD = re.compile(r"[\w#$]+")
_COMMENT_OR_STRING = re.compile(r"--[^\n]*|/\*(?s:.*?)(?:\*/|\Z)|'[^']*'")


def hints_in(text: str, mined: Mined, calls: tuple[Call, ...]) -> Hints:
    lower = text.lower()
    # A few letters grow in lower case, and would move the offsets.
    lower = lower if len(lower) == len(text) else text.encode("ascii", "replace").decode().lower()
    made, commented = set[str](), set[str]()
    if found := list(_made(lower, mined)):
        edges = [edge for each in _COMMENT_OR_STRING.finditer(lower) if each[0][0] != "'" for edge in each.span()]
        for offset, name in found:
            (commented if bisect_right(edges, offset) % 2 else made).add(name)
    for call in calls:
        if call.arguments and _CHANGES_SCHEMA.search(call.name.name.lower()):
            for word in _QUOTED_WORD.findall(lower, call.end, call.arguments[-1].end):
                made.update(word.split("."))
    tested = {word for test in _TESTS for literals in test.findall(lower) for word in _WORD.findall(literals)}
    return Hints(*(tuple(sorted(names)) for names in (made, tested, commented)))


def _made(text: str, mined: Mined) -> Iterator[tuple[int, str]]:
    """Each name in DDL that was not read, with where that DDL starts."""
    numbers = {each.statement for each in mined.definitions if not (each.table.unknown_name or each.incomplete)}
    read = sorted((each.start, each.end) for at, each in enumerate(mined.statements) if at in numbers)

    def is_read(offset: int) -> bool:
        at = bisect_right(read, (offset, len(text)))
        return bool(at) and offset < read[at - 1][1]

    for alter in _ALTER.finditer(text):
        if not is_read(alter.start()) and (added := _ADDED.match(text, alter.end())):
            yield from ((alter.start(), word) for word in _WORD.findall(added[0]))
            if added[1] and alter[1]:
                yield alter.start(), _last_part(alter[1]) + ANY_COLUMN
    for pattern in (_CREATE, _WITH_FUNCTION, _INTO):
        for found in pattern.finditer(text):
            if not is_read(found.start()):
                yield found.start(), _last_part(found[1])


def _last_part(name: str) -> str:
    return name.rpartition(".")[2].strip('[]"`')
