"""Respell a statement's tokens so that sqlglot accepts them, and mark the keywords that need positions.

sqlglot keeps no position for a JOIN, SELECT or `=`, but it moves a keyword's comments onto the node
that it builds. Masking removed the real comments, so each such keyword carries its token index in one.
"""

from sqlglot import exp
from sqlglot.tokenizer_core import Token

from sqlguard.mining.repairs import clauses, expressions, phrases, tables, writes
from sqlguard.mining.repairs.edits import Edits, Repaired, spell
from sqlguard.mining.repairs.joins import JOIN_MARKS, OpenJoins
from sqlguard.mining.repairs.writes import stand_in_for_write
from sqlguard.model.dialects import word_set
from sqlguard.reading.cursor import Cursor

__all__ = ["Repairs", "marked_index", "spell", "stand_in_for_write"]

_MARKED = word_set("SELECT WHERE HAVING AND OR = <> != < <= > >=")
_REPAIRS = clauses.REPAIRS | expressions.REPAIRS | tables.REPAIRS | writes.REPAIRS
_WATCHED = _MARKED | JOIN_MARKS | _REPAIRS.keys() | phrases.BY_FIRST_WORD.keys()


class Repairs(Repaired):
    def apply(self, start: int, stop: int) -> list[Token]:
        """Return the tokens of a part of the statement, as the parser should see them."""
        tokens, edits = self.tokens, Edits(self, start, stop)
        joins = OpenJoins(edits)
        if tokens.has_holes and tokens.dialect.has_colon_paths:
            expressions.spaced_paths(edits)
        for index in tokens.indexes(_WATCHED, start, stop):
            if edits.covers(index):
                continue
            word = tokens.words[index]
            if word in JOIN_MARKS:
                joins.meet(index)
            if word in _MARKED:
                tokens.items[index].comments = [str(index)]
            if word in phrases.BY_FIRST_WORD and phrases.rewrite(edits, index):
                continue
            if repair := _REPAIRS.get(word):
                repair(edits, Cursor(tokens, index, tokens.count))
        joins.close_up_to(stop)
        return edits.result()


def marked_index(node: exp.Expr) -> int | None:
    """Return the token index of the keyword that made a node."""
    return int(node.comments[0]) if node.comments else None
