"""Read a statement that is still being typed, by putting a made-up name at the cursor and finishing it off."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from sqlguard.binding.binder import Binder
from sqlguard.binding.bindings import Place
from sqlguard.binding.uses import Use, uses_in
from sqlguard.editor.session import Session

MARK = "sqlguard_cursor"
# What may be missing after the name.
_ENDINGS = (",", " AND", ")", " = 1", " THEN 1 END", ") VALUES (1)")
# Each try reads the whole file. Those for one question may together read this much, after the first two.
_CHARACTERS = 400_000
_LINES_AHEAD = 200
_RELATION = re.compile(
    r"""\b(?:from|join|update)\s+((?:\{\{.*?\}\}|\[[^\]]*\]|"[^"]*"|`[^`]*`|[\w$#@.])+)"""
    r"(?:\s+(?:as\s+)?(?!(?:on|using|where|set|join|inner|left|right|full|cross|group|order|with)\b)(\w+))?",
    re.I,
)


class Draft(NamedTuple):
    """The made-up name is a column in `use`, or else a table: the relation at `place`, or a write's target."""

    binder: Binder
    use: Use | None = None
    place: Place | None = None


def draft(session: Session, path: str, head: str, tail: str) -> Draft | None:
    """None where the cursor is at neither a column nor a table, as in a comment."""
    for number, text in enumerate(_texts(head, tail)):
        if number > 1 and number * len(text) > _CHARACTERS:
            break
        binder = session.binder_if(path, text)
        if found := _marked(binder):
            return found
        if number == 0 and not _is_unread(binder, head):
            break
    return None


def _texts(head: str, tail: str) -> Iterator[str]:
    yield head + MARK + tail
    start, end = head.rfind(";") + 1, found.start() if (found := re.search(r";|\n\s*\n", tail)) else len(tail)
    # Where its tables come before the cursor, what follows can be left out.
    rest = "" if re.search(r"(?is)\bfrom\b(?!.*\bselect\b)", head[start:]) else tail[:end]
    statement = head[start:] + rest
    yield f"{head}{MARK}{rest}\n{')' * (statement.count('(') - statement.count(')'))};{tail[end:]}"
    yield from (head + MARK + ending + tail for ending in _ENDINGS)
    # All else in the statement is given up, but for its tables.
    relations = [" ".join(each).strip() for each in _RELATION.findall(f"{head[start:]} ; {tail[:end]}")]
    qualifier = named[0] if (named := re.search(r"\w+\.$", head[-200:])) else ""
    if relations:
        yield f"{head[:start]} SELECT {qualifier}{MARK} FROM {', '.join(relations)};{tail[end:]}"


def _marked(binder: Binder) -> Draft | None:
    for index, query in enumerate(binder.queries):
        for at, relation in enumerate(query.relations):
            if relation.table and relation.table.name.lower() == MARK:
                return Draft(binder, place=(index, at))
    if any(write.table and write.table.name.lower() == MARK for write in binder.facts.writes):
        return Draft(binder)
    uses = uses_in(binder, lambda query: [each for each in binder.references(query) if each.name.lower() == MARK])
    # A slip can cut a name off from its FROM clause.
    marked = (use for use in uses if use.reference.name.lower() == MARK and (use.table or use.places))
    return next((Draft(binder, use) for use in marked), None)


def _is_unread(binder: Binder, head: str) -> bool:
    """Whether a gap lies in or near the cursor's statement."""
    line, first = head.count("\n") + 1, head.count("\n", 0, head.rfind(";") + 1) + 1
    gaps = (binder.locate(gap.start, gap.end) for gap in binder.facts.gaps)
    return any(at.end_line >= first and at.line <= line + _LINES_AHEAD for at in gaps)
