"""Read, outside data statements, the variables that may hold rows and the fields that are taken from them."""

from sqlguard.model.dialects import word_set
from sqlguard.model.expressions import ColumnRef
from sqlguard.model.routines import Declaration
from sqlguard.reading.calls import variable_name
from sqlguard.reading.context import Context
from sqlguard.reading.excerpt import HOLE
from sqlguard.reading.tokens import Tokens

_BEFORE_A_DECLARATION = word_set("DECLARE IS AS ; , ( IN OUT INOUT")
_BEFORE_A_TYPE = word_set("AS CONSTANT IN OUT INOUT NOCOPY")
_AFTER_A_TYPE = word_set("; , ) := = DEFAULT NOT %")
# These are statements or operators, though one name follows them.
_NO_VARIABLE = word_set("END RETURN CLOSE OPEN EXIT CONTINUE RAISE BEGIN NOT DECLARE LEAVE ITERATE GOTO")


def declaration_at(tokens: Tokens, name: int, context: Context) -> Declaration | None:
    words, has_sigil = tokens.words, not tokens.dialect.bare_variables
    if not has_sigil and (words[name - 1] not in _BEFORE_A_DECLARATION or words[name] in _NO_VARIABLE):
        return None
    first = tokens.skip(name + 1, _BEFORE_A_TYPE)
    parts, after = tokens.dotted(first)
    if not parts or not parts[-1]:
        return None
    if has_sigil:
        is_declared = words[after] == "READONLY" or words[name - 1] in ("DECLARE", ",")
        # The server's own types are keywords, or are in no script.
        is_declared &= tokens.is_plain_name(after - 1)
    else:
        is_declared = words[after] in _AFTER_A_TYPE
    if not is_declared:
        return None
    start, is_row_type = tokens.span(name, name)[0], words[after : after + 2] == ["%", "ROWTYPE"]
    return Declaration(variable_name(tokens, name), context.table(tokens, parts), start, is_row_type)


def field_at(tokens: Tokens, record: int) -> ColumnRef | None:
    """Return the name after a dot, unless it is called, or is the column of a %TYPE."""
    name = record + 2
    if not tokens.is_name(name) or tokens.words[name + 1] in ("(", "%") or HOLE in tokens.words[name]:
        return None
    qualifier, start = tokens.holes.restore(tokens.items[record].text), tokens.span(record, record)[0]
    return ColumnRef(tokens.items[name].text, *tokens.span(name, name), qualifier.removeprefix(":"), start)
