"""Say what reading stopped at, in words that hold no name or literal."""

import re

from sqlglot.tokenizer_core import Token, TokenType

from sqlguard.reading.excerpt import HOLE
from sqlguard.reading.tokens import Tokens

_TEMPLATE_TAG = re.compile(r"\[%\s|<%|<#|\{\w+:")


def cause_at(tokens: Tokens, token: Token, start: int, stop: int) -> str:
    """The end of a gap's reason. `token` is where the statement of tokens `start` to `stop` went wrong."""
    code = tokens.code
    for item in tokens.items[start:stop]:
        if _TEMPLATE_TAG.match(code, item.start):
            return ": it holds a template tag that is not rendered"
    written = code[token.start : token.end + 1]
    if HOLE in written:
        return ", near a placeholder"
    if token.token_type == TokenType.NUMBER:
        return ", near a number"
    if token.token_type in (TokenType.VAR, TokenType.IDENTIFIER):
        return ", near a name"
    if written.upper() in tokens.parser.dialect.tokenizer_class.KEYWORDS or re.fullmatch(r"[^\w\s'\"]{1,3}", written):
        return f", near '{written.upper()}'"
    return ", near a string" if "'" in written or '"' in written else ""
