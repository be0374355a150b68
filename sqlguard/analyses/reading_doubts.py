"""What is in doubt about how a statement was read, whatever a rule finds in it."""

from collections.abc import Iterator

from sqlguard.model.facts import FileFacts
from sqlguard.model.findings import Doubt

_ASSEMBLED = Doubt("statement", "the statement is pieced together from parts that may never meet", at_most="note")


def reading_doubts(facts: FileFacts, statements: list[int]) -> Iterator[Doubt]:
    """`statements` are the renderings of one. There are none at a place outside the data statements."""
    if statements and all(facts.statements[number].is_assembled for number in statements):
        yield _ASSEMBLED
