"""Tell the statements that send rows to a file or a stage."""

import re

from sqlguard.mining import targets
from sqlguard.model.facts import Unload
from sqlguard.model.names import TableName, split_name
from sqlguard.model.queries import NO_QUERY
from sqlguard.reading.reader import DataStatement
from sqlguard.reading.tokens import STRING

_STAGE = re.compile(r"""@((?:"[^"]*"|[\w$.~%])+)""")
MARKS = frozenset(("COPY", "EXPORT", "UNLOAD", "OUTFILE", "DUMPFILE", "DIRECTORY"))


def unload_of(statement: DataStatement, number: int, query: int) -> Unload | None:
    """For a statement that writes no table. `query` is its outermost."""
    tokens, words, verb, stop = statement.tokens, statement.tokens.words, statement.verb, statement.stop
    span = tokens.span(verb, verb)
    if words[verb] in ("COPY", "EXPORT"):
        stage = _stage(statement, verb + 2) if words[verb + 1] == "INTO" else None
        if query != NO_QUERY:
            return Unload(*span, stage, query)
        opener = tokens.dotted(verb + 1)[1]
        listed = tokens.split(opener + 1, tokens.closers.get(opener, opener))
        columns = tuple(tokens.items[at].text for at, _ in listed)
        return next(
            (Unload(*span, stage, table=each, columns=columns) for each in targets.load(statement, number)[1]), None
        )
    to_file = tokens.find(("OUTFILE", "DUMPFILE", "DIRECTORY"), verb, stop)
    is_unload = (
        statement.context.unloads
        or words[statement.start - 2 : statement.start] == ["UNLOAD", "("]
        or (words[statement.start - 1] == "UNLOAD")
        or (to_file < stop and words[to_file - 1] in ("INTO", "OVERWRITE", "LOCAL"))
    )
    return Unload(*span, query=query) if is_unload and query != NO_QUERY else None


def _stage(statement: DataStatement, at: int) -> TableName | None:
    """Without the path in it, which is a literal."""
    tokens = statement.tokens
    text = tokens.items[at].text if tokens.words[at] == STRING else tokens.text(at, statement.stop)
    return statement.context.table(tokens, list(split_name(found[1]))) if (found := _STAGE.match(text)) else None
