"""A script's statements, and what the runner has to know of each."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

from sqlguard.mining.miner import mine
from sqlguard.model.dialects import DIALECTS, word_set
from sqlguard.model.facts import Definition, FileFacts, Settings
from sqlguard.model.names import TableName
from sqlguard.reading.extent import statement_extent
from sqlguard.reading.splitting import Cut, split
from sqlguard.reading.starters import DDL, ddl_object, skip_if_exists
from sqlguard.reading.tokens import STRING
from sqlguard.runner.failures import Failure

# These only print, or set up the client's own display.
_IGNORED_COMMAND = re.compile(
    r"\\(?:q?echo|warn|timing|g|G|;|(?:un)?restrict|set\s+(?:ON_ERROR_STOP|QUIET|VERBOSITY|ECHO))(?!\S)"
    r"|\.(?:print|echo|timer|bail|timeout)\b|(?:no)?warnings?\b"
)
_QUERIES = word_set("SELECT VALUES TABLE (")
_PLACING = word_set("SEARCH_PATH SCHEMA ROLE")


class Chain(NamedTuple):
    """A dotted name: its parts, its range in the statement, and the tokens before and after it."""

    parts: tuple[str, ...]
    start: int
    end: int
    before: str
    after: str


class Statement:
    """`locate` gives the file and line of an offset in the script."""

    def __init__(self, text: str, cut: Cut, locate: Callable[[int], str]) -> None:
        self.sql = text[cut.start : cut.end]
        self._cut, self._locate = cut, locate
        self.words = cut.tokens.words[cut.first : min(cut.first + 8, cut.stop)] + [""] * 3
        self.verb = self.words[0]

    @property
    def code(self) -> str:
        """Without the comments before it."""
        return self.sql[self.offset_of(self._cut.first) :]

    @property
    def is_ddl(self) -> bool:
        return (self.verb in DDL and "TEMPORARY" not in self.words[:2]) or self.verb == "RENAME"

    def where(self, offset: int | None = None) -> str:
        return self._locate(self._cut.start + (self.offset_of(self._cut.first) if offset is None else offset))

    def offset_of(self, token: int) -> int:
        return self._cut.tokens.span(token, token)[0] - self._cut.start

    def has(self, word: str) -> bool:
        """Whether a keyword stands outside all brackets."""
        return self._cut.tokens.find((word,), self._cut.first, self._cut.stop) < self._cut.stop

    @cached_property
    def facts(self) -> FileFacts:
        return mine(self.sql.encode(), Settings(self._cut.tokens.dialect.name))

    @cached_property
    def definitions(self) -> list[Definition]:
        """What it creates, alters, drops or renames itself, and not in a routine's body."""
        is_ddl = self.kind in ("table", "tables", "view") or self.verb == "RENAME"
        return list(self.facts.definitions) if is_ddl or (self.verb in ("SELECT", "WITH") and self.has("INTO")) else []

    @property
    def emptied(self) -> list[TableName]:
        empties = self.verb == "TRUNCATE" or (self.verb == "DELETE" and not self.has("WHERE"))
        return list(filter(None, map(self.facts.target_of, self.facts.writes))) if empties else []

    @cached_property
    def kind(self) -> str:
        """The kind of object that a CREATE, ALTER or DROP is about, in lower case."""
        tokens = self._cut.tokens
        at = tokens.skip(ddl_object(tokens, self._cut.first), ("FULLTEXT", "SPATIAL"))
        return tokens.words[at].lower() if self.verb in DDL else ""

    @property
    def subject(self) -> Chain | None:
        """The name after that kind."""
        tokens = self._cut.tokens
        after_kind = tokens.find((self.kind.upper(),), self._cut.first, self._cut.stop) + 1
        at = skip_if_exists(tokens, tokens.skip(after_kind, ("CONCURRENTLY",)))
        return self._chain(at) if at < self._cut.stop and tokens.is_name(at) and tokens.words[at] != "ON" else None

    @property
    def strings(self) -> list[str]:
        tokens = self._cut.tokens
        return [tokens.string(at).text for at in range(self._cut.first, self._cut.stop) if tokens.words[at] == STRING]

    def chains(self) -> Iterator[Chain]:
        tokens = self._cut.tokens
        for at in range(self._cut.first, self._cut.stop):
            if tokens.is_name(at) and tokens.words[at - 1] != ".":
                yield self._chain(at)

    def _chain(self, at: int) -> Chain:
        tokens = self._cut.tokens
        parts, after = tokens.dotted(at)
        start, end = (offset - self._cut.start for offset in tokens.span(at, after - 1))
        return Chain(tuple(parts), start, end, tokens.words[at - 1], tokens.words[after])

    @property
    def is_query(self) -> bool:
        tokens, first = self._cut.tokens, self._cut.first
        verb = tokens.words[statement_extent(tokens, first, self._cut.stop)[0]] if self.verb == "WITH" else self.verb
        return verb in _QUERIES | {"WITH"} and not self.has("INTO")

    @property
    def only_places_names(self) -> bool:
        """Whether it changes what names mean, and nothing that is stored."""
        return self.verb in ("USE", "ATTACH") or (self.verb == "SET" and not _PLACING.isdisjoint(self.words[1:3]))

    @property
    def marks_transaction(self) -> bool:
        first, second = self.words[:2]
        is_start = (first == "BEGIN" and second != "NOT") or (first, second) == ("START", "TRANSACTION")
        return is_start or first in ("COMMIT", "END") or (first == "SET" and "AUTOCOMMIT" in self.words[1:3])

    @property
    def refuses_transactions(self) -> bool:
        return self.verb in ("VACUUM", "DETACH") or ("CONCURRENTLY" in self.words[1:4] and self.verb != "REFRESH")


def statements_of(text: str, dialect: str, locate: Callable[[int], str]) -> list[Statement]:
    """A script is one transaction, so its own BEGIN and COMMIT are left out."""
    found = split(text, DIALECTS[dialect])
    for start, reason in found.faults:
        raise Failure(reason, locate(start))
    for start, end in found.client_commands:
        if not _IGNORED_COMMAND.match(command := text[start:end]):
            advice = "use a `sh` or `data` command in a sqmake.yml, or `exclude` the file"
            raise Failure(f"`{command.split()[0]}` needs the database's own client; {advice}", locate(start))
    statements = [Statement(found.text, cut, locate) for cut in found.statements]
    for statement in statements:
        if statement.verb in ("ROLLBACK", "ABORT") and "TO" not in statement.words:
            raise Failure(
                "a script is run as one transaction, and cannot roll back; use a SAVEPOINT", statement.where()
            )
    return [statement for statement in statements if not statement.marks_transaction]
