"""The gaps that a failure of the parser leaves."""

from sqlglot.tokenizer_core import Token

from sqlguard.mining.parsing import TOO_DEEP, Unparsed
from sqlguard.model.gaps import Gap, GapKind
from sqlguard.reading.causes import cause_of
from sqlguard.reading.reader import DataStatement


def gap_of(failure: Unparsed, statement: DataStatement, part: list[Token]) -> Gap:
    """Return a gap over the whole statement, or only over `part` if that has tokens."""
    tokens, token = statement.tokens, failure.token
    kind, reason = GapKind.OVER_LIMIT if failure.reason == TOO_DEEP else GapKind.UNPARSED, failure.reason
    if token and token.line:
        kind, detail = cause_of(tokens, token, statement.start, statement.stop)
        reason += f" as {tokens.dialect.name}{detail}"
    span = tokens.span(statement.start, statement.stop - 1)
    if part:
        reason, span = reason.replace("the", "part of the", 1), tokens.source.span(part[0].start, part[-1].end + 1)
    return Gap(*span, reason, False, kind, fault=tokens.source.origin(token.start) if token else -1)
