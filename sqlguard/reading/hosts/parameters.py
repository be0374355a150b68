"""Count the parameters of a statement, and the values that a driver's call gives for them."""

import re

from sqlguard.model.facts import Miscounted
from sqlguard.reading.hosts.code import Code, Node
from sqlguard.reading.hosts.shapes import code_of, is_statement

# The calls that take one list of values after the SQL, and those of Go's drivers, which take each by itself.
_WITH_A_LIST = ("execute", "query")
_WITH_EACH = re.compile(r"(?:Exec|Query|QueryRow)(?:Context)?")


def miscounted(code: Code, call: Node, at: int, sql: str) -> Miscounted | None:
    """`sql` is the whole of the call's argument at index `at`."""
    rest, source = call.children[at + 2 :], code.source
    if code.language == "go" and _WITH_EACH.fullmatch(call.name) and len(rest) > 1:
        given = rest
    elif call.name in _WITH_A_LIST and len(rest) == 1 and rest[0].kind == "list" and code.language != "go":
        given = rest[0].children
    else:
        return None
    # A list may be spread out, or be one of many rows.
    is_spread = "..." in source.text[rest[0].start : call.end]
    if is_spread or any(each.kind == "list" or source.text[each.start] in "*{" for each in given):
        return None
    wanted = _parameters(sql)
    # Some drivers take a list for the value of one parameter.
    if not wanted or wanted == len(given) or (wanted == 1 and "%s" not in sql and given is not rest):
        return None
    return Miscounted(*source.span(rest[0].start, rest[-1].end), wanted, len(given))


def _parameters(sql: str) -> int:
    """Return 0 unless they are all of one style, and go by position."""
    code = code_of(sql)
    numbers = [int(each) for each in re.findall(r"(?<![\w$])\$(\d{1,5})\b", code)]
    # `%s` is filled in before the server reads the text, so it counts in strings too.
    counts = [max(numbers, default=0), re.findall(r"%.", sql).count("%s"), code.count("?")]
    is_plain = is_statement(code, is_expected=True) and not re.search(r"\?[?\d|&]|%\(|%[bdt]\b|;\s*\w", code)
    return sum(counts) if is_plain and counts.count(0) == len(counts) - 1 else 0
