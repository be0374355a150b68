"""Read the simplest expressions of procedural code from its tokens. The parser is given only data statements."""

from sqlguard.model.expressions import Term, TermKind, literal
from sqlguard.reading.excerpt import HOLE
from sqlguard.reading.tokens import STRING, Tokens

COMPARISONS = {"=": "=", "<>": "<>", "!=": "<>", "<": "<", "<=": "<=", ">": ">", ">=": ">="}


def plain_term(tokens: Tokens, at: int) -> Term | None:
    """Return a string, a whole number or a T-SQL variable."""
    word, span = tokens.words[at], tokens.span(at, at)
    if word == STRING or word.isdecimal():
        return literal("string" if word == STRING else "number", tokens.items[at].text, *span)
    is_variable = word[0] == "@" != word[1:2] and HOLE not in word
    return Term(TermKind.PARAMETER, tokens.items[at].text, 1, *span) if is_variable else None


def plain_terms(tokens: Tokens, start: int, stop: int) -> tuple[Term, ...]:
    """Return one such term, a sum of them or a comparison of two. Empty for any other expression."""
    signs = tokens.words[start + 1 : stop : 2]
    is_plain = set(signs) <= {"+"} or (len(signs) == 1 and signs[0] in COMPARISONS)
    if not (is_plain and (stop - start) % 2 and start < stop):
        return ()
    terms: list[Term] = []
    for at in range(start, stop, 2):
        if not (term := plain_term(tokens, at)):
            return ()
        terms.append(term)
        if at > start:
            terms.append(Term(TermKind.OPERATOR, COMPARISONS.get(signs[0], "+"), len(terms) + 1))
    return tuple(terms)
