"""Parse repaired tokens with sqlglot, working round what it rejects where that loses no relationship."""

import logging
import re
import warnings
from collections.abc import Iterator
from operator import attrgetter

from msgspec import Struct
from sqlglot import exp
from sqlglot.errors import ParseError
from sqlglot.tokenizer_core import Token, TokenType

from sqlguard.mining.repairs import spell
from sqlguard.model import limits
from sqlguard.model.dialects import word_set
from sqlguard.reading.excerpt import HOLE
from sqlguard.reading.tokens import OPERATOR_CHARACTERS, Tokens

# sqlglot logs a warning for each statement that it cannot parse. Gaps report those.
logging.getLogger("sqlglot").addHandler(logging.NullHandler())
# It also compiles a query's regular expressions as Python's.
warnings.filterwarnings("ignore", category=FutureWarning, module="sqlglot")

TOO_DEEP = f"nested more than {limits.NESTING} deep"
# The function that stands for an expression which did not parse.
UNPARSED = "unparsed"

_MAX_RECOVERIES = 40
# All retries of one statement may together read this many tokens.
_RETRY_TOKENS = 1_500_000
# The parser backtracks, at worst exponentially. No ordinary statement builds this many nodes a token.
_NODES_PER_TOKEN = 60
# What unknown text may have to be for the SQL around it to make sense.
_HOLE_ROLES = ("", "? ,", ", ?", "AND ?", "SELECT ?", "? AS ( SELECT ? )", "? AS ( SELECT ? ) ,", "FROM ?")
# sqlglot reserves many more words than servers do. Any word but these may be someone's alias.
_RESERVED = word_set(
    """ALL AND APPLY AS BETWEEN BY CASE CROSS DELETE DISTINCT ELSE END EXCEPT EXISTS FROM FULL HAVING IN INNER
    INSERT INTERSECT INTO IS JOIN LEFT LIKE MERGE NOT NULL ON OR OUTER RIGHT SELECT SET TABLE THEN TRUE UNION
    UPDATE USING VALUES WHEN WHERE WITH"""
)
_NAMES = (TokenType.VAR, TokenType.IDENTIFIER)
_RELATIONAL = (TokenType.SELECT, TokenType.JOIN, TokenType.FROM, TokenType.APPLY, TokenType.ON)
_LATE_CLAUSES = (TokenType.WHERE, TokenType.GROUP_BY, TokenType.ORDER_BY)
_PREFIX_OPERATORS = {TokenType.NOT, TokenType.DASH, TokenType.PLUS, TokenType.TILDE}
_OPENS = {TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE, TokenType.CASE}
_CLOSES = {TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE, TokenType.END}
_DEEPENS = _OPENS | _PREFIX_OPERATORS
# Standard operators, their usual misspellings, a parameter after one, and the marks of a template's tag.
_STANDARD_MARKS = re.compile(r"(?:[-+*/%<>=]|<>|[<>!]=|=[<>!]|\|\|)?[-+?]?|<%[=-]?|-?%>")
_TYPE = attrgetter("token_type")


class Unparsed(Exception):
    def __init__(self, reason: str, token: Token | None = None) -> None:
        self.reason, self.token = reason, token


class Parsed(Struct):
    tree: exp.Expr
    # Some tokens were guessed at.
    recovered: bool = False
    # The first and last token of each stretch that was left out.
    skipped: list[tuple[Token, Token]] = []


def parse(tokens: Tokens, items: list[Token], may_cut: bool) -> Parsed:
    """Raises Unparsed. With `may_cut`, trailing words that hold no relationship can be left out."""
    if len(items) > limits.NESTING and _depth(items) > limits.NESTING:
        raise Unparsed(TOO_DEEP)
    items, outcome = _attempt_with_any_arguments(tokens, items)
    if isinstance(outcome, exp.Expr):
        return Parsed(outcome)
    first_fault = items[outcome]
    skipped: list[tuple[Token, Token]] = []
    budget = _RETRY_TOKENS
    for _ in range(_MAX_RECOVERIES):
        best: tuple[int, list[Token], int, tuple[Token, Token] | None] | None = None
        for candidate, lost in _recoveries(tokens, items, outcome, may_cut and not skipped):
            budget -= len(candidate)
            if budget < 0 or (best and lost):
                break
            result = _attempt(tokens, candidate)
            if isinstance(result, exp.Expr):
                return Parsed(result, True, [*skipped, lost] if lost else skipped)
            remaining = len(candidate) - result
            if remaining < (best[0] if best else len(items) - outcome):
                best = (remaining, candidate, result, lost)
        if not best:
            break
        _, items, outcome, lost = best
        skipped += [lost] if lost else []
    raise Unparsed("the statement does not parse", first_fault)


def _attempt_with_any_arguments(tokens: Tokens, items: list[Token]) -> tuple[list[Token], exp.Expr | int]:
    """sqlglot counts the arguments of the functions that it knows. Such a call is read as any other, with no guess."""
    outcome = _attempt(tokens, items)
    for _ in range(min(_MAX_RECOVERIES, _RETRY_TOKENS // len(items))):
        if isinstance(outcome, exp.Expr):
            break
        opener, closer = next(_brackets_around(items, outcome), (0, 0))
        name = items[opener - 1]
        if not opener or outcome < closer - 1 or name.text.upper() not in tokens.parser.FUNCTIONS:
            break
        unknown = Token(TokenType.VAR, "call", name.line, name.col, name.start, name.end)
        plain = [*items[: opener - 1], unknown, *items[opener:]]
        result = _attempt(tokens, plain)
        if isinstance(result, int) and result <= outcome:
            break
        items, outcome = plain, result
    return items, outcome


def _attempt(tokens: Tokens, items: list[Token]) -> exp.Expr | int:
    """The tree, or the index of the token at fault."""
    parser = tokens.parser
    parser.max_nodes = _NODES_PER_TOKEN * len(items) + 1000
    try:
        trees = parser.parse(items, tokens.code)
    except ParseError as error:
        place = (error.errors[0].get("line"), error.errors[0].get("col")) if error.errors else None
        return next((i for i, item in enumerate(items) if (item.line, item.col) == place), 0)
    except Exception:  # sqlglot's function builders raise anything at all on odd arguments.
        return min(parser._index, len(items)) - 1
    return trees[0] if len(trees) == 1 and trees[0] and not isinstance(trees[0], exp.Command) else 0


def _depth(items: list[Token]) -> int:
    """Exact only where it may be past the limit."""
    kinds = list(map(_TYPE, items))
    if (most := sum(map(_DEEPENS.__contains__, kinds))) <= limits.NESTING:
        return most
    deepest = depth = prefixes = 0
    for kind in kinds:
        if kind in _OPENS:
            depth += 1
        elif kind in _CLOSES:
            depth -= depth > 0
        prefixes = prefixes + 1 if kind in _PREFIX_OPERATORS else 0
        if depth + prefixes > deepest:
            deepest = depth + prefixes
    return deepest


def _recoveries(
    tokens: Tokens, items: list[Token], fault: int, may_cut: bool
) -> Iterator[tuple[list[Token], tuple[Token, Token] | None]]:
    """Other spellings to try, each with the stretch that it gives up on."""
    for at in range(min(fault + 1, len(items) - 1), max(fault - 4, -1), -1):
        if items[at].text.startswith(HOLE) and items[at].line:
            for role in _HOLE_ROLES:
                yield ([*items[:at], *spell(role.replace("?", items[at].text), items[at]), *items[at + 1 :]], None)
    for first, stop in _user_operators(items, fault) if tokens.dialect.has_user_operators else ():
        operator = Token(TokenType.AT_GT, "@>", 0, 0, items[first].start, items[stop - 1].end)
        yield [*items[:first], operator, *items[stop:]], None
        if items[first - 1].token_type not in (TokenType.FROM, TokenType.JOIN):
            yield [*items[:first], *items[stop:]], None
    for at in range(min(fault + 1, len(items) - 1), max(fault - 3, 0), -1):
        item = items[at]
        if (
            item.token_type not in (*_NAMES, TokenType.STRING)
            and item.text.isidentifier()
            and item.text.upper() not in _RESERVED
        ):
            name = Token(TokenType.IDENTIFIER, item.text, item.line, item.col, item.start, item.end)
            yield [*items[:at], name, *items[at + 1 :]], None
    for at in range(max(fault - 3, 1), fault + 1):
        # T-SQL's `db..table.column`.
        if [item.token_type == TokenType.DOT for item in items[at : at + 4]] == [True, True, False, True]:
            yield [*items[: at - 1], *items[at + 2 :]], None
    for opener, closer in _brackets_around(items, fault):
        if opener and items[opener - 1].text.isidentifier() and _is_call(items, opener):
            yield (
                [*items[: opener - 1], *_columns_only(items[opener + 1 : closer], items[opener]), *items[closer + 1 :]],
                None,
            )
    if listed := _select_item(items, fault):
        first, stop = listed
        alias = stop - 2 if stop - first > 2 and items[stop - 2].token_type == TokenType.ALIAS else stop
        has_hole = any(HOLE in token.text for token in items[first:stop])
        simplified = [*items[:first], *_columns_only(items[first:alias], items[first]), *items[alias:]]
        yield simplified, None if has_hole else (items[first], items[stop - 1])
    if may_cut and fault and _is_tail(items, fault):
        yield items[:fault], (items[fault], items[-1])


def _user_operators(items: list[Token], fault: int) -> Iterator[tuple[int, int]]:
    """Yield the ranges of tokens near a fault that spell one operator which standard SQL does not have."""
    runs: list[list[int]] = []
    for at in range(max(fault - 4, 0), min(fault + 5, len(items))):
        if items[at].token_type not in (*_NAMES, TokenType.STRING) and not items[at].text.strip(OPERATOR_CHARACTERS):
            if not runs or items[runs[-1][-1]].end + 1 != items[at].start:
                runs.append([])
            runs[-1].append(at)
    for run in runs:
        if not _STANDARD_MARKS.fullmatch("".join(items[at].text for at in run)):
            yield run[0], run[-1] + 1


def _is_tail(items: list[Token], fault: int) -> bool:
    """Whether the words from the fault on hold no table, and are not part of a join's condition."""
    clauses = [item.token_type for item in items[:fault] if item.token_type in _RELATIONAL + _LATE_CLAUSES]
    is_past_joins = bool(clauses) and clauses[-1] in (TokenType.FROM, *_LATE_CLAUSES)
    return is_past_joins and not any(item.token_type in _RELATIONAL for item in items[fault:])


def _brackets_around(items: list[Token], index: int) -> Iterator[tuple[int, int]]:
    """Pairs of brackets, from the inside out. A call's builder fails just after its closing bracket."""
    opened: list[int] = []
    for at, item in enumerate(items):
        if item.token_type == TokenType.L_PAREN:
            opened.append(at)
        elif item.token_type == TokenType.R_PAREN and opened:
            opener = opened.pop()
            if opener <= index <= at + 1:
                yield opener, at


def _is_call(items: list[Token], opener: int) -> bool:
    keywords = ("AS", "FROM", "JOIN", "IN", "EXISTS", "ON", "AND", "OR", "NOT", "WHERE", "USING", "APPLY", "OVER")
    return (
        items[opener - 1].text.upper() not in (*keywords, "SELECT", "UNION", "ALL", "VALUES", "LATERAL")
        and items[opener + 1].token_type not in (TokenType.SELECT, TokenType.WITH)
        and (
            items[opener - 2].token_type not in (TokenType.FROM, TokenType.JOIN, TokenType.DOT)
            or items[opener - 1].text.upper().endswith(("TABLE", "ROWSET", "OPENXML"))
        )
    )


def _select_item(items: list[Token], index: int) -> tuple[int, int] | None:
    """The range of the innermost select-list item around a token, if a FROM follows its list."""
    # For each open bracket: where the current item starts, or -1 outside a select list.
    starts, found, found_depth = [-1], None, 0
    for at, item in enumerate(items):
        kind = item.token_type
        if kind == TokenType.L_PAREN:
            starts.append(-1)
        elif kind == TokenType.R_PAREN and len(starts) > 1:
            starts.pop()
        elif kind == TokenType.SELECT or (kind == TokenType.DISTINCT and starts[-1] == at):
            starts[-1] = at + 1
        elif kind in (TokenType.COMMA, TokenType.FROM) and starts[-1] >= 0:
            if not found and starts[-1] <= index <= at and starts[-1] < at:
                found, found_depth = (starts[-1], at), len(starts)
            if kind == TokenType.FROM and found and len(starts) == found_depth:
                return found
            starts[-1] = at + 1 if kind == TokenType.COMMA else -1
    return None


def _columns_only(items: list[Token], at: Token) -> list[Token]:
    """A call of an unknown function on the columns and subqueries of an expression."""
    arguments: list[list[Token]] = []
    index = 0
    while index < len(items):
        kinds = [item.token_type for item in items[index : index + 4]]
        end = index + 1
        if kinds[:2] == [TokenType.L_PAREN, TokenType.SELECT]:
            end = next((closer + 1 for opener, closer in _brackets_around(items, index) if opener == index), end)
            arguments.append(items[index:end])
        elif kinds[0] in _NAMES and kinds[1:2] == [TokenType.DOT] and len(kinds) > 2:
            end = index + 3
            arguments += [items[index:end]] if kinds[3:] not in ([TokenType.L_PAREN], [TokenType.DOT]) else []
        elif kinds[0] in _NAMES and kinds[1:2] != [TokenType.L_PAREN]:
            arguments.append(items[index:end])
        index = end
    listed = [token for argument in arguments for token in (*spell(",", at), *argument)][1:]
    return [*spell(f"{UNPARSED} (", at), *listed, *spell(")", at)]
