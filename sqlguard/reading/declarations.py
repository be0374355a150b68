"""Read the variables that procedural code declares, and the names that it takes for variables."""

from sqlguard.model.dialects import word_set
from sqlguard.model.expressions import ColumnRef
from sqlguard.model.routines import Declaration
from sqlguard.reading.calls import variable_name
from sqlguard.reading.context import Context
from sqlguard.reading.excerpt import HOLE
from sqlguard.reading.starters import STARTERS
from sqlguard.reading.tokens import Tokens

_BEFORE_A_DECLARATION = word_set("DECLARE IS AS ; , ( IN OUT INOUT")
_BEFORE_A_TYPE = word_set("AS CONSTANT IN OUT INOUT NOCOPY NO SCROLL")
_IN_A_TYPE = word_set("PRECISION VARYING WITH WITHOUT LOCAL TIME ZONE UNSIGNED ARRAY [ ] (")
_AFTER_A_TYPE = word_set("; , ) := = DEFAULT NOT COLLATE CHARACTER CHARSET FOR IS")
# These are statements or operators, though one name follows them.
_NO_VARIABLE = word_set("END RETURN CLOSE OPEN EXIT CONTINUE RAISE BEGIN NOT DECLARE LEAVE ITERATE GOTO")
_NO_TYPE = STARTERS | word_set("OUT OUTPUT WITH")


def type_end(tokens: Tokens, first: int) -> int:
    """Return the index after the type that starts at a token, which is that token if none does."""
    words, at = tokens.words, tokens.dotted(first)[1]
    while at > first and (words[at] in _IN_A_TYPE or (words[at - 1] == "[" and words[at].isdigit())):
        # T-SQL's options and MySQL's body may follow a type at once.
        if words[at] == "WITH" and words[at + 1] not in ("TIME", "LOCAL"):
            break
        at = tokens.after(at)
    return min(at + 2 * (words[at] == "%"), tokens.count)


def declaration_at(tokens: Tokens, name: int, context: Context) -> Declaration | None:
    """Return the declaration of the name at a token, if a type follows it."""
    words = tokens.words
    first = tokens.skip(name + 1, _BEFORE_A_TYPE)
    parts = tokens.dotted(first)[0]
    if not parts or not parts[-1]:
        return None
    stop = type_end(tokens, first)
    start, is_row_type = tokens.span(name, name)[0], words[stop - 1] == "ROWTYPE"
    written = tokens.text(first, stop)
    return Declaration(variable_name(tokens, name), context.table(tokens, parts), start, is_row_type, written)


def is_declared_at(tokens: Tokens, name: int) -> bool:
    """Whether a name that is outside data statements stands where one is declared."""
    words, first = tokens.words, tokens.skip(name + 1, _BEFORE_A_TYPE)
    if tokens.dialect.bare_variables:
        may_be = words[name - 1] in _BEFORE_A_DECLARATION and words[name] not in _NO_VARIABLE
        return may_be and words[type_end(tokens, first)] in _AFTER_A_TYPE
    is_listed = words[name - 1] == "," and tokens.enclosing_opener(name) < 0
    return is_listed and not (words[name + 1] in _NO_TYPE or words[first] in tokens.dialect.enders)


def field_at(tokens: Tokens, record: int) -> ColumnRef | None:
    """Return the name after a dot, unless it is called, or is the column of a %TYPE."""
    name = record + 2
    if not tokens.is_name(name) or tokens.words[name + 1] in ("(", "%") or HOLE in tokens.words[name]:
        return None
    qualifier, start = tokens.holes.restore(tokens.items[record].text), tokens.span(record, record)[0]
    return ColumnRef(tokens.items[name].text, *tokens.span(name, name), qualifier.removeprefix(":"), start)
