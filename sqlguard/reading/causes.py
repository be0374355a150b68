"""Say what reading stopped at, in words that hold no name or literal."""

import re

from sqlglot.tokenizer_core import Token, TokenType

from sqlguard.model.gaps import Cause, GapKind
from sqlguard.reading.excerpt import HOLE
from sqlguard.reading.tokens import Tokens

_TEMPLATE_TAG = re.compile(r"\[%\s|<%|<#|\{\w+:")


def cause_of(tokens: Tokens, token: Token, start: int, stop: int) -> Cause:
    """Return a gap's kind and the end of its reason. The statement went wrong at `token`."""
    if any(_TEMPLATE_TAG.match(tokens.code, item.start) for item in tokens.items[start:stop]):
        return Cause(GapKind.FOREIGN_TAG, ": it holds a template tag that is not rendered")
    return Cause(GapKind.UNPARSED, _near(tokens, token))


def _near(tokens: Tokens, token: Token) -> str:
    written = tokens.code[token.start : token.end + 1]
    if HOLE in written:
        return ", near a placeholder"
    if token.token_type == TokenType.NUMBER:
        return ", near a number"
    if token.token_type in (TokenType.VAR, TokenType.IDENTIFIER):
        return ", near a name"
    if written.upper() in tokens.parser.dialect.tokenizer_class.KEYWORDS or re.fullmatch(r"[^\w\s'\"]{1,3}", written):
        return f", near '{written.upper()}'"
    return ", near a string" if "'" in written or '"' in written else ""
