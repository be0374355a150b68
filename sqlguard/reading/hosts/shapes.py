"""Tell SQL from prose, and how much of a statement a string shows."""

import re
from collections.abc import Iterator

from sqlguard.reading.excerpt import HOLE, Edit, Excerpt, Holes

_NAME = r"""(?>(?:[\w$#@.{}%:-]|"[^"\n]*"|`[^`\n]*`|\[[^\]\n]*\])+)"""
_END = rf"\s*(?:;|\Z|{HOLE})"
_ALIAS = r"(?:\s+(?:as\s+)?\w+)??"
_AFTER_A_TABLE = rf"(?:{_END}|{_ALIAS}\s+(?:where|using|returning|output|from|with|limit|order|inner|left|join)\b)"
_SHAPES = rf"""
      select(?:[\s*("`][^;]{{0,20000}}?\bfrom\b|\s+{_NAME}\()
    | with\s+(?:recursive\s+)?{_NAME}\s*(?:\([^()]*\)\s*)?as\s*(?:(?:not\s+)?materialized\s*)?\(
    | (?:insert(?:\s+(?:ignore|or\s+\w+))?|replace|upsert)\s+(?:into|overwrite)\s+(?:table\s+)?{_NAME}
        (?:\s+as\s+\w+)?\s*(?:\(|{HOLE}|(?:values?|select|with|default|set|partition|exec|execute|output|by)\b)
    | update\s+(?:only\s+|or\s+\w+\s+)?{_NAME}{_ALIAS}(?:\s*(?:,|\b(?:join|with|inner|left)\b).{{0,2000}}?)?
        \s+set\s+(?:{_NAME}\s*[-+]?=|{HOLE}|\(|\Z)
    | delete\s+(?:(?:top\s*\(\w+\)\s*|{_NAME}\s+)?from\s+(?:only\s+)?{_NAME}{_AFTER_A_TABLE}|{_NAME}\s+where\b)
    | merge\s+(?:into\s+)?{_NAME}(?:\s+with\s*\(\w+\))?{_ALIAS}\s+using\b
    | truncate\s+(?:table\s+)?(?:only\s+)?{_NAME}(?:\s*,\s*{_NAME})*(?:\s+(?:cascade|restart)\b|{_END})
    | create\s+(?:\w+\s+){{0,4}}?(?:table|view)\s+(?:if\s+not\s+exists\s+)?{_NAME}
        \s*(?:\(|{HOLE}|(?:as|like|partition|using|clone|with)\b)
    | create\s+(?:\w+\s+){{0,2}}?index\s.{{0,200}}?\bon\s+(?:only\s+)?{_NAME}\s*(?:\(|using\b)
    | create\s+(?:or\s+\w+\s+)?(?:function|proc|procedure|trigger)\s.{{0,2000}}?\b(?:returns|begin|execute|as)\b
    | alter\s+table\s+(?:(?:if\s+exists|only)\s+)*{_NAME}\s+(?:add|drop|alter|rename|modify|change|attach|detach|set)\s
    | drop\s+(?:materialized\s+)?(?:table|view)\s+(?:if\s+exists\s+)?{_NAME}(?:\s*,\s*{_NAME})*(?:\s+cascade\b|{_END})
    | refresh\s+materialized\s+view\s+(?:concurrently\s+)?{_NAME}{_END}
    | copy\s*(?:\(\s*(?:select|with)\b|\s(?:into\s+)?{_NAME}\s*(?:\([^()]*\)\s*)?(?:from|to)\s+(?:std|'|@))
    | exec(?:ute)?\s+{_NAME}(?:\s+[@'{HOLE}]|{_END}) | call\s+{_NAME}\s*\(
    | grant\s[\w\s,]+\son\s.{{0,200}}?\sto\s
"""
_FLAGS = re.I | re.S | re.X
_STATEMENT = re.compile(rf"[\s(;]*+(?P<shape>{_SHAPES})", _FLAGS)
_LATER_STATEMENT = re.compile(rf"(?<![\w.])(?P<shape>{_SHAPES})", _FLAGS)
# Statements that hold no table, and may come before one that does.
_PREAMBLE = re.compile(
    r"\s*(?:(?:begin|start|set|use|pragma|lock|create|drop|alter|savepoint|select)\b[^;]{0,2000};"
    r"|declare\s+[@\w]|do\s+\$|if\s*\(?\s*(?:not\s+)?(?:exists|object_id)\s*\(|(?-i:BEGIN|SET|USE)\s)",
    re.I,
)
_JOIN = rf"(?:(?:left|right|full|inner|cross|outer)\s+)*join\s+(?:lateral\s+)?(?:{_NAME}{_ALIAS}\s+(?:on|using)\b|\()"
_PIECE = re.compile(rf"(?<![\w.])(?P<shape>{_SHAPES}|{_JOIN})", _FLAGS)
# What a sentence does not have.
_PUNCTUATION = re.compile(
    rf"""\bselect\s+(?:distinct\s+|top\s+\d+\s+)?(?:\*|1\s+from|\w+\(|\w+[._]\w+\s*(?:,|from\b)|\w+\s*,\s*\w+[._]\w)
    | \b(?:where|on|set|and)\s+\(*{_NAME}\)?\s*
        (?:[=<>]|!=|(?:not\s+)?(?:in\s*[({HOLE}]|like\s+['{HOLE}])|is\s+(?:not\s+)?null)
    | \b(?:values|using)\s*\( | \bas\s*\(\s*select\b | \b(?:group|order)\s+by\s+{_NAME}\s*(?:,|;|\Z|asc|desc|limit)
    | \bif\s+(?:not\s+)?exists\s+\w | \b(?:add|drop|rename|alter)\s+(?:column|constraint)\b | \bfrom\s+stdin\b
    | \b(?:table|into)\s+{_NAME}\s*\(\s*{_NAME}(?:\s*,|\s+(?:\w*int|\w*char|text|\w*serial|uuid|num|date|time))
    | \b(?:from|into|table)\s+\w+[._]\w[\w.]*\s*(?:;|\Z|select\b|limit\s+\d)
    """,
    _FLAGS,
)
# What a statement does not have, outside its strings, quoted names and comments.
_PROSE = re.compile(
    r"\s(?:the|your|please|cannot|should|must|was|were|does)\s+[a-z]|[a-z]'[st]\s|[a-z][.!]\s*\Z|[a-z][.:]\s+[A-Z][a-z]+\s"
    r"|\.\.\.|</\w|\\[sdwb][+*]|\.[*+]\??\)?\\"
)
# JPQL, HQL and the like name classes and their fields, which are no tables and columns.
_OBJECT_QUERY = re.compile(
    r"\bjoin\s+fetch\b|\bselect\s+new\s+\w|__[cr]\b|\bfrom\s+win32_"
    r"|\bselect\s+(?:distinct\s+|count\s*\(\s*)?(\w+)\)?\s+from\s+(?-i:[A-Z][a-z])\w*\s+(?:as\s+)?\1\b",
    re.I,
)
_NOT_CODE = re.compile(r"--[^\n]*|/\*(?s:.*?)\*/|\{#(?s:.*?)#\}|'[^']*'")
_QUOTED_NAME = re.compile(r'"[^"\n]*"|\[[^\]\n]*\]|`[^`\n]*`')
_PARAMETER = re.compile(
    r"(?P<escape>\\+[^\s'\\]?)|(?P<expression>[:?]#\{[^{}\n]*\})"
    r"|(?P<percent>%%\w+%%|%%)|(?<![\w)%])%(?:\(\w+\)|\d+\$|\[\d+\])?[sdfvq]\b|\?\d*|(?<![\w$])\$\w+\b(?!\$)"
)
_BEFORE_A_VALUE = re.compile(
    r"(?:[=<>(,+*/|-]|\b(?:like|ilike|limit|offset|between|then|else|when|in|is|interval|match|zone|top|next|first))\Z",
    re.I,
)
_BEFORE_AN_OPERAND = re.compile(r"\b(?:select|where|and|or|not|on|by|values|from|join|into|update|table)\Z", re.I)
_BEFORE_A_QUERY = re.compile(rf"(?i)(?:[();{HOLE}]|\b(?:union|all|explain|analyze))\Z")
# Unknown text that follows a value, or that a clause follows, most likely has a space there.
_GLUED = re.compile(
    rf"(?:(?<=[)'?])|(?<=\s\d|%s|\$\d))(?={HOLE}\d)|(?<=\d{HOLE})(?=(?i:from|where|join|left|inner|order)\s)"
)
_OPENS_TABLES = re.compile(r"\b(?:from|join|update|into|using)\b", re.I)
_CLOSES_TABLES = re.compile(r"\b(?:where|group\s+by|order\s+by|limit|returning|values)\b|;\s*\Z", re.I)
_QUALIFIER = re.compile(r"(?<![\w.])(\w+)\.(?=\w)")
# An alias takes the place of its table's name.
_BARE_WORD = re.compile(
    r"\b(?:from|join|update|into|using)\s+[\w.]+"
    r"(?:\s+(?!(?:where|join|left|right|full|inner|cross|on|using|set|group|order|limit|union)\b)(?:as\s+)?\w+)?"
    r"|\w+\b(?!\.)"
)


def code_of(text: str) -> str:
    """Return the text with its comments and the insides of its strings turned to spaces."""
    return _NOT_CODE.sub(_blanked, text)


def _blanked(found: re.Match[str]) -> str:
    return "'".ljust(len(found[0]) - 1) + "'" if found[0][0] == "'" else " " * len(found[0])


def is_statement(code: str, is_expected: bool = False) -> bool:
    """Whether a string is SQL. `is_expected` says that it is in a place where only SQL would be."""
    found = _STATEMENT.match(code) or (_PREAMBLE.match(code) and _LATER_STATEMENT.search(code))
    return _is_sql(code, found, is_expected) if found else False


def _is_sql(code: str, found: re.Match[str], is_expected: bool) -> bool:
    if _OBJECT_QUERY.search(code):
        return False
    if is_expected:
        return True
    is_shouted = found["shape"][:4].isupper() and not re.search(r"\b(?:from|From|table|into)\b", found["shape"])
    return bool(is_shouted or _PUNCTUATION.search(code)) and not _PROSE.search(_QUOTED_NAME.sub("x", code))


def pieces_in(code: str, is_expected: bool) -> Iterator[tuple[int, int]]:
    """Yield the subqueries and runs of joins in a string that is no statement.

    Each ends with the brackets that it is in.
    """
    at = 0
    while found := _PIECE.search(code, at):
        before, at = code[max(found.start() - 200, 0) : found.start()].rstrip(), _bracket_end(code, found.start())
        is_join = bool(re.match(_JOIN, found[0], _FLAGS))
        is_placed = is_join or _BEFORE_A_QUERY.search(before)
        if (
            is_placed
            and _is_sql(code[found.start() : at], found, is_expected and not is_join)
            and not _PROSE.search(before)
        ):
            yield found.start(), at


def _bracket_end(code: str, start: int) -> int:
    depth = 0
    for bracket in re.compile("[()]").finditer(code, start):
        depth += 1 if bracket[0] == "(" else -1
        if depth < 0:
            return bracket.start()
    return len(code)


def tables_end(code: str) -> int | None:
    """Return where the last clause that names tables is closed by another. None if more could follow, as a join can."""
    last = max((each.end() for each in _OPENS_TABLES.finditer(code)), default=0)
    closer = _CLOSES_TABLES.search(code, last)
    return closer.start() if closer else None


def has_outer_names(code: str) -> bool:
    """Whether some qualifier is not among its own tables and aliases, as in a subquery."""
    code = re.sub(r'["`\[\]]', "", code.lower())
    own = {part for word in _BARE_WORD.findall(code) for part in word.split()[-1].split(".")}
    return not own.issuperset(_QUALIFIER.findall(code))


def with_parameters(sql: Excerpt, holes: Holes, is_string: bool, spreads_lists: bool) -> Excerpt:
    """Spell every driver's parameters as placeholders, whatever the dialect would make of them.

    With `spreads_lists`, the driver may put a whole list in the place of a `?`, as JavaScript's MySQL drivers do.
    """
    sql = sql.edit((*glued.span(), " ") for glued in _GLUED.finditer(sql.text))
    return sql.edit(_parameters(code_of(sql.text), holes, is_string, "%?" if spreads_lists else "%"))


def _parameters(code: str, holes: Holes, is_string: bool, fields: str) -> Iterator[Edit]:
    for found in _PARAMETER.finditer(_QUOTED_NAME.sub(lambda name: "x" * len(name[0]), code)):
        before = code[max(found.start() - 200, 0) : found.start()].rstrip()[-12:]
        # No client reads a program's string, so a backslash starts no command that would end the statement.
        if found["escape"]:
            yield *found.span(), f" {holes.marker('{...}')} " if is_string else found[0]
        elif found["expression"]:
            yield *found.span(), holes.marker(":value")
        elif found["percent"]:
            yield *found.span(), "%" if found[0] == "%%" else found[0]
        elif _BEFORE_A_VALUE.search(before):
            # A name that starts with a colon is taken for one value. A format's field may be a whole list.
            is_field = found[0][0] in fields and before.endswith("(") and code[found.end() : found.end() + 1] == ")"
            yield *found.span(), holes.marker("{...}" if is_field else f":{found[0].strip('%()s$?') or 'value'}")
        # After an operand, a question mark is PostgreSQL's test for a key.
        elif found[0][0] != "?" or _BEFORE_AN_OPERAND.search(before):
            yield *found.span(), holes.marker("{...}")


def starts_with_verb(text: str) -> bool:
    return bool(re.match(r"(?i)\s*(?:select|with|insert|update|delete|merge|truncate|create|alter|drop)\b", text))
