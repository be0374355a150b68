"""Repair UPDATE, DELETE and MERGE, and a write inside another statement."""

from sqlglot.tokenizer_core import Token

from sqlguard.mining.clauses import is_output_clause, merge_condition, output_clause
from sqlguard.mining.repairs.edits import Edits, Repair, spell
from sqlguard.model.dialects import word_set
from sqlguard.reading.cursor import Cursor
from sqlguard.reading.excerpt import HOLE
from sqlguard.reading.starters import starts_statement
from sqlguard.reading.tokens import Tokens

_MODIFIERS = word_set("PERCENT LOW_PRIORITY QUICK IGNORE ONLY")


def stand_in_for_write(tokens: Tokens, keyword: int) -> list[Token]:
    """Return a SELECT that the parser takes in the place of a write, marked with the write's keyword."""
    items = spell(f"SELECT {HOLE}", tokens.items[keyword])
    items[0].comments = [str(keyword)]
    return items


def _nested_write(edits: Edits, word: Cursor) -> None:
    """A write in a CTE or a FROM clause is mined from its own tokens."""
    tokens, opener = edits.tokens, edits.tokens.enclosing_opener(word.at)
    is_first = opener == word.at - 1 or (word.follows(")") and tokens.words[opener + 1] == "WITH")
    if opener >= edits.start and opener in tokens.closers and is_first and starts_statement(tokens, word.at):
        edits.replace(word.at, tokens.closers[opener], stand_in_for_write(tokens, word.at))


def _change(edits: Edits, word: Cursor) -> None:
    """Drop what may stand between UPDATE, DELETE or MERGE and its target."""
    _nested_write(edits, word)
    if edits.covers(word.at):
        return
    tokens, target = edits.tokens, word.copy()
    verb = target.advance()
    if verb == "DELETE" and target.take("WHERE"):
        # Oracle's MERGE can delete the rows that it has just updated.
        edits.replace(word.at, target.at, "WHEN MATCHED AND")
        edits.insert(tokens.find(("WHEN", "LOG"), target.at, edits.stop), "THEN DELETE", word.at)
        return
    target.take("WITH", "SCHEMA", "EVOLUTION")
    if target.take("TOP"):
        target.advance()
    at = tokens.skip(target.at, _MODIFIERS)
    for dot in tokens.level(at, tokens.find(("FROM", "SET", "USING"), at, edits.stop)):
        if tokens.words[dot : dot + 2] == [".", "*"]:
            edits.replace(dot, dot + 2)
    if verb == "MERGE":
        _bracket_source(edits, at)
    if at in tokens.closers and tokens.words[after := tokens.after(at)] == "SET":
        edits.insert(after, "AS target", after)
    if tokens.words[at] == "FROM" and tokens.words[tokens.dotted(at + 1)[1]] == "FROM":
        at += 1
    if at > word.at + 1:
        edits.replace(word.at + 1, at)


def _bracket_source(edits: Edits, start: int) -> None:
    """The parser takes joined tables after USING only in brackets."""
    using = edits.tokens.find(("USING",), start, edits.stop)
    on = merge_condition(edits.tokens, using, edits.stop)
    if edits.tokens.find(("JOIN", "APPLY"), using, on) < on < edits.stop:
        edits.bracket(using + 1, on)


def _output(edits: Edits, word: Cursor) -> None:
    if is_output_clause(edits.tokens, word.at):
        edits.replace(word.at, output_clause(edits.tokens, word.at, edits.level_end(word.at))[1])


def _returning(edits: Edits, word: Cursor) -> None:
    if edits.level_end(word.at) == edits.stop:
        edits.replace(word.at, edits.stop)


REPAIRS: dict[str, Repair] = {
    **dict.fromkeys(("UPDATE", "DELETE", "MERGE"), _change),
    "INSERT": _nested_write,
    "OUTPUT": _output,
    "RETURNING": _returning,
}
