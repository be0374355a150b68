"""Respell what sqlglot misreads before version 30.35."""

from sqlglot import exp
from sqlglot._version import __version_tuple__
from sqlglot.tokenizer_core import Token, TokenType

IS_OLDER = __version_tuple__[:2] < (30, 35)

_BEFORE_ROW = (TokenType.VALUES, TokenType.COMMA, TokenType.EQ, TokenType.WHERE, TokenType.AND, TokenType.OR)
_OPENS = (TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.CASE)
_CLOSES = (TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.END)
_ENDS_VALUE = (TokenType.COMMA, TokenType.FROM, TokenType.WHERE, TokenType.WHEN, TokenType.ORDER_BY, TokenType.LIMIT)


def respelled(items: list[Token]) -> list[Token]:
    before: dict[int, list[Token]] = {}
    dropped: set[int] = set()
    for at, item in enumerate(items):
        if item.token_type == TokenType.UPDATE and _kind(items, at + 1) == TokenType.OR:
            dropped |= {at + 1, at + 2}
        elif item.token_type == TokenType.SELECT and (closer := _end_of_first_in_row(items, at)):
            before[at - 1] = [_token(TokenType.VAR, "COALESCE", item), _token(TokenType.L_PAREN, "(", item)]
            before[closer] = [_token(TokenType.R_PAREN, ")", items[closer])]
        elif item.token_type == TokenType.GROUPING_SETS and (closer := _closer(items, at + 2)):
            # Only HAVING and ORDER BY are known to end its list.
            if _kind(items, closer + 1) in (TokenType.WINDOW, TokenType.LIMIT, TokenType.OFFSET):
                before[closer + 1] = [_token(TokenType.HAVING, "HAVING", item), _token(TokenType.TRUE, "TRUE", item)]
        elif item.token_type == TokenType.SET and at > 1:
            if _follows_a_bare_comma_join(items, at):
                before[at] = [_token(TokenType.ALIAS, "AS", item), items[at - 1]]
            _bracket_values(items, at, before)
    result: list[Token] = []
    for at, item in enumerate(items):
        result += before.get(at, ())
        if at not in dropped:
            result.append(item)
    return result + before.get(len(items), [])


def mend(tree: exp.Expr) -> None:
    # T-SQL's ORDER BY after a union comes back as its last branch's.
    for union in tree.find_all(exp.SetOperation):
        if type(last := union.expression) is exp.Select and (order := last.args.get("order")):
            union.set("order", order.pop())
    # Snowflake's `* ILIKE 'a%'` comes back as a comparison.
    for test in list(tree.find_all(exp.ILike)):
        if isinstance(star := test.this.this if isinstance(test.this, exp.Column) else test.this, exp.Star):
            star.args["ilike"] = test.expression
            test.replace(test.this)


def _kind(items: list[Token], at: int) -> TokenType | None:
    return items[at].token_type if 0 <= at < len(items) else None


def _token(kind: TokenType, text: str, at: Token) -> Token:
    return Token(kind, text, 0, 0, at.start, at.end)


def _end_of_first_in_row(items: list[Token], select: int) -> int | None:
    """In `((SELECT a), b)`, all after the subquery is dropped with no error."""
    opens_twice = _kind(items, select - 1) == _kind(items, select - 2) == TokenType.L_PAREN
    if not opens_twice or _kind(items, select - 3) not in _BEFORE_ROW:
        return None
    closer = _closer(items, select)
    return closer if closer and _kind(items, closer + 1) == TokenType.COMMA else None


def _closer(items: list[Token], inside: int) -> int | None:
    depth = 0
    for at in range(inside, len(items)):
        depth += (items[at].token_type in _OPENS) - (items[at].token_type in _CLOSES)
        if depth < 0:
            return at
    return None


def _follows_a_bare_comma_join(items: list[Token], at: int) -> bool:
    """In `UPDATE a, b SET`, SET is taken for the alias of `b`."""
    at -= 2
    while _kind(items, at) == TokenType.DOT:
        at -= 2
    return _kind(items, at) == TokenType.COMMA


def _bracket_values(items: list[Token], start: int, before: dict[int, list[Token]]) -> None:
    """In `SET a = b AND c`, the value is taken to end at AND."""
    depth, value, is_logical = 0, 0, False
    for at in range(start + 1, len(items) + 1):
        kind = _kind(items, at)
        depth += (kind in _OPENS) - (kind in _CLOSES)
        if kind is None or depth < 0 or (depth == 0 and kind in _ENDS_VALUE):
            if value and is_logical:
                before[value] = [_token(TokenType.L_PAREN, "(", items[value])]
                before[at] = [_token(TokenType.R_PAREN, ")", items[at - 1])]
            if kind != TokenType.COMMA:
                return
            value, is_logical = 0, False
        elif depth == 0 and kind == TokenType.EQ and not value:
            value = at + 1
        elif depth == 0 and kind in (TokenType.AND, TokenType.OR):
            is_logical = True
