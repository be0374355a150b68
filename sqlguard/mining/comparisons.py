"""Note the comparisons that may decide nothing, wherever in a statement they stand."""

import re
from collections.abc import Callable

from sqlglot import exp

from sqlguard.mining.mined import Mining
from sqlguard.mining.repairs import marked_index
from sqlguard.model.expressions import ColumnRef
from sqlguard.model.queries import Comparison
from sqlguard.reading.procedures import is_as_written

OPERATORS: dict[type, str] = {
    exp.EQ: "=",
    exp.NullSafeEQ: "<=>",
    exp.NullSafeNEQ: "is distinct from",
    exp.NEQ: "<>",
    exp.GT: ">",
    exp.GTE: ">=",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.Like: "like",
    exp.ILike: "ilike",
}
_NULLS_ARE_VALUES = r"(?i)\bansi_nulls(?:\s*,\s*\w+)*\s+off\b|\btransform_null_equals\b"

Namer = Callable[[exp.Expr], ColumnRef]


def note_comparison(mining: Mining, query: int, node: exp.Expr, name: Namer) -> None:
    """`node` is one of OPERATORS, or a CASE."""
    left, right = node.args.get("this"), node.args.get("expression")
    if type(left) is exp.Column and type(right) is exp.Column:
        if left.name.lower() == right.name.lower() and _may_be_one(left.table.lower(), right.table.lower()):
            first, last = (mining.tokens.index_at(each.meta.get("start", 0)) for each in (left.parts[0], right.this))
            _note(mining, query, node, first, last, name(left), name(right))
    elif type(left) is exp.Null or type(right) is exp.Null:
        other, sign = right if type(left) is exp.Null else left, marked_index(node)
        if other and sign is not None and type(other) not in (exp.Null, exp.Literal) and not _is_a_result(node):
            first = sign - (type(left) is exp.Null)
            _note(mining, query, node, first, first + 1, name(other) if type(other) is exp.Column else None)
    elif type(left) is exp.Column and any(type(each.this) is exp.Null for each in node.args.get("ifs") or ()):
        at = mining.tokens.index_at(left.this.meta.get("start", 0))
        if mining.tokens.words[at + 1] == "WHEN":
            _note(mining, query, node, at, at, name(left))


def _is_a_result(test: exp.Expr) -> bool:
    """`ELSE @a = NULL` decides nothing, and gives the NULL that was wanted."""
    return type(test.parent) in (exp.Case, exp.If) and test.arg_key != "this"


def _may_be_one(qualifier: str, other: str) -> bool:
    return qualifier == other or not qualifier or not other


def _note(
    mining: Mining,
    query: int,
    node: exp.Expr,
    first: int,
    last: int,
    left: ColumnRef | None,
    right: ColumnRef | None = None,
) -> None:
    # Some functions take `name = value` as a named argument, and a pattern's `x > start.x` is about two rows.
    is_other = type(node.parent) is exp.Anonymous or (right and node.find_ancestor(exp.MatchRecognize))
    # Where each branch adds a test to dynamic SQL, one of them may add an idle one.
    if is_as_written(mining.tokens, first, last) and not is_other and not (right and mining.context.assembled):
        operator = OPERATORS.get(type(node), "when")
        mining.mined.comparisons.append(Comparison(query, operator, *mining.tokens.span(first, last), left, right))


def kept_comparisons(found: list[Comparison], text: str) -> tuple[Comparison, ...]:
    """A script can tell its server to take `= NULL` for IS NULL."""
    if any(not each.right for each in found) and re.search(_NULLS_ARE_VALUES, text):
        found = [each for each in found if each.right]
    return tuple(dict.fromkeys(found))
