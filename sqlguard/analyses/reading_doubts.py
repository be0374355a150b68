"""What is in doubt about how a statement was read, whatever a rule finds in it."""

from collections.abc import Iterator

from sqlguard.model.facts import FileFacts, Statement, Weakness
from sqlguard.model.findings import Doubt

_ASSEMBLED = Doubt("statement", "the statement is pieced together from parts that may never meet", at_most="note")
_FRAGMENT = Doubt("statement", "this may be only part of a statement", at_most="note")
_INCOMPLETE = Doubt("statement", "text that is not known until it runs may add to the statement")
_WEAKNESSES = {
    Weakness.GUESSED: Doubt("statement", "the parser had to guess at part of the statement"),
    Weakness.HAS_GAP: Doubt("statement", "part of the statement could not be read"),
    Weakness.CUT: Doubt("statement", "the statement may go on past where it was cut", "end it with a semicolon"),
    Weakness.DIALECT: Doubt("statement", "the dialect is a guess, and others read this differently", "set `dialect`"),
    Weakness.FALLBACK: Doubt("statement", "the likeliest dialect does not read this", "set `dialect`", "note"),
    Weakness.FOREIGN_TAGS: Doubt("statement", "the file is a template that is not rendered", "check the rendered SQL"),
    Weakness.OTHER_VARIABLES: Doubt("runs", "the template gives this only if a variable is not at its default"),
    Weakness.OTHER_ENVIRONMENT: Doubt("runs", "the template gives this only in another environment", at_most="note"),
}


def reading_doubts(facts: FileFacts, statements: list[int]) -> Iterator[Doubt]:
    """Yield the doubts of the best-read of `statements`, which are the renderings of one.

    There are none at a place outside the data statements.
    """
    doubts = (list(statement_doubts(facts.statements[number])) for number in statements)
    yield from min(doubts, key=lambda each: (any(doubt.at_most == "note" for doubt in each), len(each)), default=())


def statement_doubts(statement: Statement) -> Iterator[Doubt]:
    """Yield the doubts of one rendering, for a fault that is known to be in that one."""
    if statement.is_assembled:
        yield _ASSEMBLED
    elif statement.is_fragment and statement.runs_at < 0:
        yield _FRAGMENT
    elif statement.incomplete and not (statement.hides_only_values or statement.weaknesses):
        yield _INCOMPLETE
    yield from (_WEAKNESSES[weakness] for weakness in statement.weaknesses)
