"""Spell out the tables that are handed to a function, where the parser would take their names for columns."""

from sqlglot.tokenizer_core import Token, TokenType

from sqlguard.mining.repairs.edits import Edits, Repair, dotted, spell
from sqlguard.model.dialects import Family, word_set
from sqlguard.model.names import split_name
from sqlguard.reading.cursor import Cursor
from sqlguard.reading.tokens import QUOTED, STRING

# The first argument of each is a table.
_TAKES_A_TABLE = word_set(
    "CONTAINSTABLE FREETEXTTABLE SEMANTICKEYPHRASETABLE SEMANTICSIMILARITYTABLE CHANGETABLE TABLE_CHANGES QUERY_TABLE"
)
# Each gives the rows of the table that it names, or some of them.
_STANDS_FOR_A_TABLE = word_set("STREAM SEMANTIC_VIEW ONLY")


def _as_query(edits: Edits, start: int, stop: int, name: list[Token]) -> None:
    """Put a query of all of a table in the place of some tokens."""
    items = edits.tokens.items
    edits.replace(start, stop, [*spell("( SELECT * FROM", items[start]), *name, *spell(")", items[stop - 1])])


def _take_name(cursor: Cursor) -> list[Token]:
    start = cursor.at
    cursor.take_name()
    return cursor.tokens.items[start : cursor.at]


def _first_argument(function: Cursor) -> list[Token]:
    """Return the name that a call in a FROM clause is given first, if it is given one."""
    inside = function.ahead(1).take_brackets()
    if not inside or not function.follows("FROM", "JOIN", "APPLY", ",", "USING"):
        return []
    if inside.tokens.is_name(inside.at + 1):
        inside.take_any(("CHANGES", "VERSION", "TABLE"))
    name = _take_name(inside)
    return [] if inside.peek() in ("(", STRING) else name


def _table_argument(edits: Edits, word: Cursor) -> None:
    """`TABLE t` or `TABLE(t)` among a call's arguments."""
    tokens, rest = edits.tokens, word.ahead(1)
    function = tokens.enclosing_opener(word.at) - 1
    is_call = function >= 0 and tokens.is_name(function)
    is_call = is_call and tokens.words[function] not in ("FROM", "JOIN", "AS", "IN", "EXISTS")
    is_bracketed = rest.take("(")
    name = _take_name(rest) if is_call and word.follows("(", ",", "=>") else []
    # Oracle's `TABLE(x)` unnests a collection.
    if not name or (is_bracketed and (tokens.dialect.has_packages or not rest.take(")"))):
        _named_by_call(edits, word)
        return
    # The parser knows some of these functions, and would insist on the word TABLE.
    tokens.items[function].token_type = TokenType.IDENTIFIER
    _as_query(edits, word.at, rest.at, name)


def _model_argument(edits: Edits, word: Cursor) -> None:
    """BigQuery's `MODEL m` names no table and no column."""
    if word.follows("(") and word.peek(-3) == "." and word.peek(-4) in ("ML", "AI"):
        edits.tokens.items[word.at - 2].token_type = TokenType.IDENTIFIER
        edits.skip(word.at, edits.tokens.dotted(word.at + 1)[1], "TRUE")


def _takes_a_table(edits: Edits, word: Cursor) -> None:
    """Its other arguments name that table's columns, or are values."""
    tokens, first, name = edits.tokens, word.at + 2, _first_argument(word)
    if not name and word.follows("FROM", "JOIN") and word.peek(2) == STRING:
        name = dotted(list(split_name(tokens.items[first].text)), tokens.items[first])
    if name:
        closer = tokens.closers.get(word.at + 1, first + 1)
        edits.found.skipped.append((first, closer))
        _as_query(edits, first, closer, name)


def _stands_for_a_table(edits: Edits, word: Cursor) -> None:
    tokens = edits.tokens
    is_prefix = word.peek() == "STREAM" and word.follows("FROM", "JOIN") and tokens.is_plain_name(word.at + 1)
    if name := _first_argument(word):
        edits.skip(word.at, tokens.after(word.at + 1), name)
    elif is_prefix and tokens.dialect.family is Family.HIVE:
        edits.skip(word.at, word.at + 1)


def _in(edits: Edits, word: Cursor) -> None:
    """Spell out SQLite's `IN table`. Of a list, two literals say as much as a thousand."""
    tokens, rest = edits.tokens, word.ahead(1)
    if tokens.dialect.family is Family.SQLITE and (name := _take_name(rest)):
        if rest.peek() != "(" and tokens.words[tokens.enclosing_opener(word.at) - 1] != "POSITION":
            _as_query(edits, word.at + 1, rest.at, name)
    elif (listed := rest.take_brackets()) and listed.peek(3) == "," and word.peek(-2) != "FOR":
        are_literals = all(each in (STRING, ",") or each.isdigit() for each in tokens.words[listed.at : listed.stop])
        if are_literals:
            edits.replace(listed.at + 3, listed.stop)


def _named_by_call(edits: Edits, word: Cursor) -> None:
    """`IDENTIFIER('a.b')` is a name."""
    if name := edits.tokens.named_by_call(word.at):
        edits.replace(word.at, edits.tokens.after(word.at + 1), dotted(name, edits.tokens.items[word.at]))


def _quoted_path(edits: Edits, word: Cursor) -> None:
    """BigQuery's parser splits `a.b`.c and `a.b.c.d` itself, and loses the positions."""
    if edits.tokens.dialect.family is Family.BIGQUERY:
        item = edits.tokens.items[word.at]
        dots = item.text.strip(".").count(".")
        if dots > 2 or (dots and word.peek(1) == "."):
            edits.replace(word.at, word.at + 1, dotted(item.text.split("."), item))


def _legacy_name(edits: Edits, word: Cursor) -> None:
    """Legacy SQL's `FROM [dataset.table]`. After a comma it stays unread, since that comma means UNION ALL."""
    if edits.tokens.dialect.family is Family.BIGQUERY and word.follows("FROM", "JOIN"):
        closer = edits.tokens.find(("]",), word.at, edits.stop)
        name = "".join(item.text for item in edits.tokens.items[word.at + 1 : closer]).replace(":", ".")
        edits.skip(word.at, closer + 1, dotted(name.split("."), edits.tokens.items[word.at]))


REPAIRS: dict[str, Repair] = {
    **dict.fromkeys(("IDENTIFIER", "OPENQUERY", "OPENROWSET", "OPENDATASOURCE"), _named_by_call),
    **dict.fromkeys(_TAKES_A_TABLE, _takes_a_table),
    **dict.fromkeys(_STANDS_FOR_A_TABLE, _stands_for_a_table),
    "[": _legacy_name,
    "IN": _in,
    "MODEL": _model_argument,
    "TABLE": _table_argument,
    QUOTED: _quoted_path,
}
