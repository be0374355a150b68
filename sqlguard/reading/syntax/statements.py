"""Statements that run into one another, blocks that are never closed, and misspelt first words."""

import re
from collections.abc import Iterator
from difflib import get_close_matches

from sqlguard.model.dialects import Family, word_set
from sqlguard.reading.pieces import Piece
from sqlguard.reading.starters import ddl_object
from sqlguard.reading.syntax.shapes import Fault
from sqlguard.reading.tokens import Tokens

MISSING_SEMICOLON = "a semicolon is missing before this"

# Tools that cut a file at comments of their own send each part by itself.
_TOOL_COMMENT = re.compile(r"changeset|name\s*:|:name|breakpoint|\+goose|migrat|//|!downs|drop below|@\w", re.I)
_SURE_STARTS = re.compile(
    r"CREATE .*|INSERT INTO .*|DELETE FROM .*|(?:ALTER|DROP|TRUNCATE|RENAME) TABLE .*|DROP VIEW .*|EXECUTE IMMEDIATE .*"
    r"|COMMENT ON (?:TABLE|COLUMN|FUNCTION|VIEW)|CALL \w+ [(.]"
)
_MAY_START = word_set("CREATE INSERT DELETE UPDATE ALTER DROP TRUNCATE RENAME EXECUTE COMMENT CALL END DECLARE")
# No other statement can be a part of one of these.
_SIMPLE_STATEMENTS = word_set("DROP COMMENT USE CALL RAISE COMMIT SET RETURN END RENAME EXECUTE FETCH CLOSE")
_OPENS_A_BLOCK = word_set("BEGIN ELSE LOOP REPEAT EXCEPTION")
# Each with the words that may end its head.
_HEADS = {
    **dict.fromkeys(("IF", "ELSIF", "ELSEIF", "WHEN"), ("THEN",)),
    **dict.fromkeys(("WHILE", "FOR", "FOREACH"), ("LOOP", "DO")),
    "CREATE": ("BEGIN",),
}
_SIMPLE_OBJECTS = word_set("SEQUENCE TYPE DOMAIN EXTENSION DATABASE")
BEFORE_A_STATEMENT = word_set("BEGIN THEN ELSE LOOP DO REPEAT : > >>") | {";", ""}
_ENDS_ANOTHER_BLOCK = word_set("LOOP WHILE REPEAT FOR")
_NO_TSQL_BLOCK = word_set("TRAN TRANSACTION DISTRIBUTED DIALOG CONVERSATION")
_NO_BLOCK = word_set("TRAN TRANSACTION WORK ISOLATION READ NAME DEFERRED IMMEDIATE EXCLUSIVE BACKUP")
_LAST_WORDS = word_set("CASCADE COMMIT IF NEW INT INTEGER TEXT DATE BOOLEAN SQL")
_COMMON_STATEMENTS = ("SELECT", "INSERT", "UPDATE", "DELETE", "CREATE", "ALTER", "TRUNCATE")


def missing_semicolon(tokens: Tokens, shape: str, piece: Piece, procedural: bool) -> Iterator[Fault]:
    """After a data statement."""
    words, verb, stop = tokens.words, tokens.words[piece.verb], piece.stop
    if procedural and (end := _block_word(tokens, shape, piece)):
        yield Fault(end, MISSING_SEMICOLON)
    if shape[stop] in ";)+" or verb in ("WITH", "FROM") or not _starts_afresh(tokens, shape, stop):
        return
    is_plain = verb in ("SELECT", "UPDATE", "DELETE", "TRUNCATE", "DROP") or (
        verb == "INSERT"
        and words[piece.verb + 1] == "INTO"
        and shape[stop - 1] == ")"
        and "V" in shape[piece.verb : stop]
    )
    if _is_sure_start(tokens, stop) or (is_plain and words[stop] == "SELECT"):
        before = piece.start - 1
        while before >= 0 and words[before] != ";" and piece.start - before < 12:
            before -= 1
        # CREATE SCHEMA takes a list of statements.
        if "SCHEMA" not in words[before + 1 : piece.start] and words[piece.start - 1] in BEFORE_A_STATEMENT:
            yield Fault(stop, MISSING_SEMICOLON)


def unterminated_statements(tokens: Tokens, shape: str) -> Iterator[Fault]:
    """Before a word that plainly starts a statement or ends a block, a simple statement that has not ended."""
    words, judged = tokens.words, -1
    for at in tokens.indexes(_MAY_START):
        if (
            shape[at - 1] == ";"
            or at < judged
            or not _starts_afresh(tokens, shape, at)
            or tokens.enclosing_opener(at) >= 0
        ):
            continue
        if words[at] == "END":
            is_start = shape[at + 1] == ";" or (shape[at + 1] in "nk" and shape[at + 2] == ";")
        else:
            is_start = words[at] == "DECLARE" or _is_sure_start(tokens, at)
        if not is_start:
            continue
        first, judged = _statement_start(tokens, shape.rfind(";", 0, at) + 1, at), shape.find(";", at)
        run = shape[first:at]
        if run and "h" not in run and "C" not in run and _is_simple(tokens, shape, first, at):
            yield Fault(at, MISSING_SEMICOLON)


def _statement_start(tokens: Tokens, at: int, stop: int) -> int:
    """Past the heads of the blocks that open at `at`."""
    words = tokens.words
    while at < stop:
        if words[at] in _OPENS_A_BLOCK:
            at += 1
        elif words[at] in _HEADS and (end := tokens.find((*_HEADS[words[at]], "CASE"), at, stop)) < stop:
            if words[end] == "CASE":
                break
            at = end + 1
        else:
            break
    return at


def _is_simple(tokens: Tokens, shape: str, first: int, stop: int) -> bool:
    words, word = tokens.words, tokens.words[first]
    if word == "CREATE":
        has_quoted_body = not tokens.dialect.inline_routines and "As" in shape[first:stop]
        return words[stop] != "END" and (has_quoted_body or words[ddl_object(tokens, first)] in _SIMPLE_OBJECTS)
    if word == "DECLARE":
        return tokens.dialect.client == "mysql" and "FOR" not in words[first:stop]
    if word == "ALTER":
        return words[first + 1] == "TABLE" and words[stop] not in ("DELETE", "UPDATE", "END")
    if word in _SIMPLE_STATEMENTS:
        return words[first + 1] not in ("STATEMENT", "QUERY") and words[first - 1] != "EXECUTE"
    after = tokens.dotted(first)[1]
    is_call = shape[first] == "n" and tokens.closers.get(after) == stop - 1 and tokens.dialect.has_packages
    return is_call or (shape[first] == "n" and words[after] == ":=")


def _is_sure_start(tokens: Tokens, at: int) -> bool:
    words = tokens.words
    if words[at] == "UPDATE":
        after = tokens.dotted(at + 1)[1]
        return after > at + 1 and "SET" in (words[after], tokens.is_plain_name(after) and words[after + 1])
    return bool(_SURE_STARTS.fullmatch(" ".join(words[at : at + 3])))


def _starts_afresh(tokens: Tokens, shape: str, at: int) -> bool:
    """Whether a token starts a line after what may be a statement's last word, and no tool cuts the file there."""
    space = tokens.between(at)
    is_last_word = shape[at - 1] in "nqdsvz)Er" or tokens.words[at - 1] in _LAST_WORDS
    return is_last_word and "\n" in space and not _TOOL_COMMENT.search(space)


def _block_word(tokens: Tokens, shape: str, piece: Piece) -> int | None:
    """A word of the block around a statement, which has been taken for a part of it."""
    words, cases = tokens.words, 0
    if "E" not in shape[piece.start : piece.stop] and "N" not in shape[piece.start : piece.stop]:
        return None
    # A multi-table INSERT has an ELSE of its own.
    enders = ("END", "ELSIF") if "WHEN" in words[piece.verb : piece.verb + 3] else ("END", "ELSIF", "ELSE")
    for at in tokens.level(piece.start + 1, piece.stop):
        if shape[at] == "E" and words[at + 1] in ("IF", "LOOP", "WHILE") and shape[at + 2] == ";":
            return at
        if words[at] in enders and not cases:
            return at if _starts_afresh(tokens, shape, at) and (shape[at + 1] == ";" or shape[at] != "E") else None
        cases += (shape[at] == "C") - (shape[at] == "E")
    return None


def block_faults(tokens: Tokens, shape: str, start: int, stop: int, openers: set[str]) -> Iterator[Fault]:
    """Yield the first block that one of `openers` opens and no END closes. In T-SQL, also each END too many.

    Elsewhere that proves nothing, since a package's END has no BEGIN and the word may be a name.
    """
    words, is_tsql = tokens.words, tokens.dialect.family is Family.TSQL
    blocks: list[int] = []
    ifs: list[int] = []
    for at in tokens.indexes(openers | {"END"}, start, stop):
        word, before, after = words[at], words[at - 1], words[at + 1]
        in_case = bool(blocks) and words[blocks[-1]] == "CASE"
        # A column may be `GENERATED ALWAYS AS ROW END`.
        if words[at - 3 : at - 1] == ["ALWAYS", "AS"] or (before == "END" and word != "END" and not is_tsql):
            continue
        if word == "END" and after == "IF" and not is_tsql:
            del ifs[-1:]
            if shape[at + 2] not in ";h" and words[at + 2] != "(" and "\n" in tokens.between(at + 2):
                yield Fault(at + 2, MISSING_SEMICOLON)
        elif word == "END":
            if in_case or after not in (("CONVERSATION",) if is_tsql else _ENDS_ANOTHER_BLOCK):
                if is_tsql and not blocks:
                    yield Fault(at, "this END closes no BEGIN or CASE")
                del blocks[-1:]
        elif word != "IF":
            blocks += [at] if _opens_a_block(tokens, shape, at) else []
        elif not is_tsql and before in BEFORE_A_STATEMENT and _is_if_statement(tokens, at, in_case):
            ifs.append(at)
            if words[tokens.find(("THEN", ";"), at, tokens.count)] != "THEN":
                yield Fault(at, "this IF has no THEN")
    if ifs:
        yield Fault(ifs[0], "an IF here has no END IF")
    elif blocks:
        yield Fault(blocks[0], f"a {words[blocks[0]]} here has no END")


def _opens_a_block(tokens: Tokens, shape: str, at: int) -> bool:
    """Whether a BEGIN or CASE does, and is no name or transaction."""
    before, word, after = tokens.words[at - 1], tokens.words[at], tokens.words[at + 1]
    if word == "CASE":
        return shape[at + 1] not in ",)F=;"
    if tokens.dialect.family is Family.TSQL:
        return after not in _NO_TSQL_BLOCK
    is_due = before in BEFORE_A_STATEMENT or before in (")", "AS", "IS", "ROW")
    return is_due and after not in _NO_BLOCK and shape[at + 1] not in ";,=)"


def _is_if_statement(tokens: Tokens, at: int, in_case: bool) -> bool:
    """Unlike the function of that name."""
    words = tokens.words
    if in_case:
        return words[tokens.find(("THEN", "WHEN", "ELSE", "END", ";"), at, tokens.count)] == "THEN"
    return words[at + 1] != "(" or words[tokens.after(at + 1)] not in (",", ")", "AS")


def misspelt_start(tokens: Tokens, shape: str, piece: Piece) -> Iterator[Fault]:
    """A statement that the splitter does not know, whose first word is nearly that of a common one."""
    word = tokens.words[piece.start]
    if shape[piece.start] == "n" and word.isalpha() and piece.stop > piece.start + 2:
        for meant in get_close_matches(word, _COMMON_STATEMENTS, n=1, cutoff=0.8):
            yield Fault(piece.start, f"no statement starts with this word; is it {meant}?")
