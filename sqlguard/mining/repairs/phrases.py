"""The repairs that only drop or respell a run of words.

In a phrase, `A|B` is either word, `_` is any token, `9` a number, `'` a string, `()` a pair of brackets with what they
hold, and `...` the rest of the statement or of the brackets around it.
"""

from collections import defaultdict
from typing import NamedTuple

from sqlguard.mining.repairs.edits import PLAIN_CALL, Edits
from sqlguard.reading.cursor import Cursor


class _Rewrite(NamedTuple):
    phrase: str
    becomes: str = ""
    # Longer phrases from the same first word, of which one must fit and the other must not.
    only: str = ""
    unless: str = ""


_REWRITES = (
    # Hints and options.
    _Rewrite("OPTION ()"),
    _Rewrite("USE|FORCE|IGNORE INDEX|KEY ()"),
    _Rewrite("USE|FORCE|IGNORE INDEX|KEY FOR _ ()"),
    _Rewrite("WITH ()", unless="WITH ( SELECT|WITH|FROM|VALUES|("),
    _Rewrite("WITH XMLNAMESPACES () ,", "WITH"),
    _Rewrite("WITH XMLNAMESPACES ()"),
    _Rewrite("WITH CHECK|CASCADED|LOCAL|NO|READ|UR|DATA ...", unless="WITH _ AS|("),
    _Rewrite("FOR XML|JSON|BROWSE|UPDATE|READ|SHARE|NO|KEY ...", unless="FOR _ IN"),
    _Rewrite("COLLATE _", unless="COLLATE ("),
    # The parser takes an alias after this for a part of its last value.
    _Rewrite("FOR SYSTEM_TIME BETWEEN _ AND _", unless="FOR _ _ _ _ _ (|."),
    # Parts of a write.
    _Rewrite("WHERE CURRENT OF _"),
    _Rewrite("LOG ERRORS ..."),
    _Rewrite("OVERRIDING _ value"),
    _Rewrite("REMOVE DUPLICATES", "WHEN MATCHED THEN UPDATE SET *"),
    # `DATE(seen) 'day'` is a call with an alias, and no literal of a type with a size.
    _Rewrite("BINARY|CHAR|DATE|NCHAR|TIME|TIMESTAMP|YEAR", PLAIN_CALL, only="_ () '", unless="_ ( 9"),
    _Rewrite("XMLPARSE ( DOCUMENT|CONTENT", f"{PLAIN_CALL} (", unless="XMLPARSE ( _ )"),
    # T-SQL's type `vector(4, float32)`, and its `%%physloc%%`.
    _Rewrite("VECTOR ()", "TEXT", only="VECTOR ( 9"),
    _Rewrite("% % PHYSLOC|LOCKRES % %", "TRUE"),
)
BY_FIRST_WORD: dict[str, list[_Rewrite]] = defaultdict(list)
for _rewrite in _REWRITES:
    for _word in _rewrite.phrase.split()[0].split("|"):
        BY_FIRST_WORD[_word].append(_rewrite)


def rewrite(edits: Edits, index: int) -> bool:
    """Apply the rewrite that fits at a token, and return whether there is one."""
    for phrase, becomes, only, unless in BY_FIRST_WORD[edits.tokens.words[index]]:
        end = _end_of(phrase, edits, index)
        if end and (not only or _end_of(only, edits, index)) and not (unless and _end_of(unless, edits, index)):
            edits.skip(index, end, becomes)
            return True
    return False


def _end_of(phrase: str, edits: Edits, index: int) -> int | None:
    """Return where a phrase that starts at a token ends, or None if it does not fit."""
    cursor = Cursor(edits.tokens, index, edits.tokens.count)
    for term in phrase.split():
        if term == "...":
            return edits.level_end(index)
        if term == "_" or (term == "9" and cursor.peek().isdigit()):
            cursor.at += 1
        elif not (cursor.take_brackets() if term == "()" else cursor.take_any(term.split("|"))):
            return None
    return cursor.at
