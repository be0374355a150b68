"""Respell the operators, calls and names in an expression that the parser rejects or misreads."""

from sqlglot.tokenizer_core import Token, TokenType

from sqlguard.mining.clauses import CLAUSES
from sqlguard.mining.repairs.edits import PLAIN_CALL, Edits, Repair, dotted, spell
from sqlguard.model.dialects import Family, word_set
from sqlguard.reading.calls import start_of_name
from sqlguard.reading.cursor import Cursor
from sqlguard.reading.excerpt import HOLE
from sqlguard.reading.starters import opens_query

_ENDS_A_VALUE = CLAUSES | word_set("WHEN THEN ELSE END AS ,")
_SPLIT_OPERATORS = {
    **dict.fromkeys((">=", "!<"), TokenType.GTE),
    **dict.fromkeys(("<=", "!>"), TokenType.LTE),
    **dict.fromkeys(("!=", "^=", "<>"), TokenType.NEQ),
}


def spaced_paths(edits: Edits) -> None:
    """Masking took the `:b` of `a :b` for a parameter, which cannot follow a value."""
    tokens = edits.tokens
    for index in range(edits.start + 1, edits.stop):
        before, item = tokens.words[index - 1], tokens.items[index]
        is_field = HOLE in item.text and (tokens.is_plain_name(index - 1) or before in (")", "]") or before.islower())
        if is_field and (label := tokens.holes.restore(item.text))[0] == ":":
            edits.replace(index, index + 1, [*spell(":", item), *dotted([label[1:].strip('"')], item)])


def _comparison(edits: Edits, word: Cursor) -> None:
    """Join `> =` into one operator, and turn `+=` and the old outer join `*=` into `=`."""
    at, pair = word.at, word.peek(-1) + word.peek()
    if kind := _SPLIT_OPERATORS.get(pair):
        item = edits.tokens.items[at]
        edits.replace(at - 1, at + 1, [Token(kind, pair, 0, 0, item.start, item.end)])
    elif pair in {"+=", "-=", "*=", "/=", "%=", "&=", "|="}:
        edits.replace(at - 1, at)
    elif (onward := word.peek() + word.peek(1)) in ("<<=", ">>="):
        # PostgreSQL's test of one network within another.
        edits.replace(at, at + 1)
    elif onward == "=*":
        edits.replace(at + 1, at + 2)


def _assignment(edits: Edits, word: Cursor) -> None:
    """The parser takes MySQL's `@a := value` only at the start of an item or of brackets."""
    if not word.peek(-1).startswith("@") or word.peek(-2) in ("SELECT", ",", "(", "DISTINCT"):
        return
    value, cases = Cursor(edits.tokens, word.at + 1, edits.level_end(word.at)), 0
    while not value.is_done and (cases or value.peek() not in _ENDS_A_VALUE):
        cases += {"CASE": 1, "END": -1}.get(value.advance(), 0)
    edits.bracket(word.at - 1, value.at)


def _type(edits: Edits, word: Cursor) -> None:
    """Unknown text where a type is due, and T-SQL's `type::method()` and `FROM ::f()`, and `a NOTNULL::int`."""
    tokens, at, is_cast = edits.tokens, word.at, word.peek() == "::"
    if is_cast and word.follows("FROM", "JOIN", "APPLY", ","):
        edits.replace(at, at + 1)
    elif is_cast and word.peek(2) == "(" and tokens.dialect.family is Family.TSQL:
        edits.skip(start_of_name(tokens, at - 1), at + 2, PLAIN_CALL)
    elif is_cast and word.follows("NOTNULL", "ISNULL") and tokens.is_name(at - 2):
        edits.bracket(start_of_name(tokens, at - 2), at)
    elif word.peek(1).startswith(HOLE):
        ends_a_cast = word.peek(2) == ")" and tokens.words[tokens.enclosing_opener(at) - 1].endswith("CAST")
        if is_cast or ends_a_cast:
            edits.replace(at + 1, at + 2, "UNKNOWN")


def _member(edits: Edits, closer: Cursor) -> None:
    """Drop the `.field` or `.method()` after a bracket. sqlglot would turn the columns before it into fields."""
    tokens, after = edits.tokens, closer.at + 1
    if tokens.dialect.has_packages and after in tokens.closers and tokens.touches_previous(after):
        _element(edits, closer)
    elif closer.peek(1) == "." and tokens.is_name(after + 1):
        is_whole_item = tokens.words[tokens.enclosing_opener(closer.at) - 1] in ("SELECT", "DISTINCT", ",")
        if is_whole_item and _ends_select_item(edits, after + 2):
            # The field names the output.
            edits.replace(after, after + 1, "AS")
        else:
            _drop_members(edits, closer.ahead(1))


def _drop_members(edits: Edits, members: Cursor) -> None:
    start, tokens = members.at, edits.tokens
    while members.peek() == "." and tokens.is_name(members.at + 1):
        members.at += 2
        if arguments := members.take_brackets():
            # They may hold columns, and the result is not of its receiver's type.
            edits.replace(start, arguments.at - 1, "+ method")
            return
    edits.replace(start, members.at)


def _ends_select_item(edits: Edits, index: int) -> bool:
    tokens, opener = edits.tokens, edits.tokens.enclosing_opener(index - 1)
    if tokens.words[index] not in (",", "FROM", ")") or (opener >= edits.start and not opens_query(tokens, opener)):
        return False
    start = max(opener + 1, edits.start)
    select = tokens.find(("SELECT",), start, index)
    return select < index and tokens.find(CLAUSES, select + 1, index) >= index


def _element(edits: Edits, closer: Cursor) -> None:
    """PL/SQL's `grid(i)(j)` is read as `grid(i, j)`."""
    tokens, before = edits.tokens, edits.tokens.enclosing_opener(closer.at) - 1
    is_indexed = tokens.is_plain_name(before) or tokens.words[before - 1] == "." or tokens.words[before] == ")"
    if is_indexed and closer.peek(2) not in ("+", ")") and not opens_query(tokens, closer.at + 1):
        edits.replace(closer.at, closer.at + 2, ",")


def _unreserved(edits: Edits, word: Cursor) -> None:
    """A reserved word straight after a dot is a name, as LIMIT and OFFSET are to many servers."""
    is_field = word.follows(".") and edits.tokens.touches_previous(word.at)
    if is_field or (word.peek() in ("LIMIT", "OFFSET") and word.peek(1) in (",", "FROM")):
        edits.tokens.items[word.at].token_type = TokenType.VAR


def _plain_call(edits: Edits, word: Cursor) -> None:
    """Oracle's EXTRACT of XML, pgTAP's `is` and Spark's `exists` of an array are ordinary functions."""
    inside = word.ahead(1).take_brackets()
    if not inside or (word.peek() == "IS" and not word.follows("SELECT", "THEN", "ELSE", ",")):
        return
    mark, name = ("->", "array_exists") if word.peek() == "EXISTS" else (",", PLAIN_CALL)
    if not opens_query(edits.tokens, inside.at) and inside.take_until((mark,)).stop < inside.stop:
        edits.replace(word.at, word.at + 1, name)


REPAIRS: dict[str, Repair] = {
    **dict.fromkeys(("=", ">", "<"), _comparison),
    **dict.fromkeys(("AS", "::"), _type),
    **dict.fromkeys(word_set("select from where having join on union with into when then else"), _unreserved),
    **dict.fromkeys(("LIMIT", "OFFSET"), _unreserved),
    **dict.fromkeys(("EXISTS", "EXTRACT", "IS"), _plain_call),
    ")": _member,
    ":=": _assignment,
}
