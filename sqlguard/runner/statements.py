"""A script's statements, as the database's own client would send them."""

import re
from collections.abc import Callable
from functools import cached_property
from itertools import pairwise

from sqlguard.model.dialects import DIALECTS, word_set
from sqlguard.model.names import parse_name
from sqlguard.reading.extent import statement_extent
from sqlguard.reading.splitting import Cut, split
from sqlguard.reading.starters import DDL, ddl_object, skip_if_exists
from sqlguard.runner.session import Failure

# These only print, or set up the client's own display.
_IGNORED_COMMAND = re.compile(
    r"\\(?:q?echo|warn|timing|g|G|;|(?:un)?restrict|set\s+(?:ON_ERROR_STOP|QUIET|VERBOSITY|ECHO))(?!\S)"
    r"|\.(?:print|echo|timer|bail|timeout)\b|(?:no)?warnings?\b"
)
_QUERIES = word_set("SELECT VALUES TABLE WITH (")
ONE_TRANSACTION = "a script is run as one transaction"
_CLIENT_ONLY = "needs the database's own client; use a `sh` or `data` command in a sqmake.yml, or `exclude` the file"


class Statement:
    """`locate` gives the file and line of an offset in the script. `code` is `sql` without the comments before it."""

    def __init__(self, text: str, cut: Cut, locate: Callable[[int], str]) -> None:
        self._text, self._cut, self._locate = text, cut, locate
        self._start = cut.tokens.span(cut.first, cut.first)[0]
        self.sql, self.code = text[cut.start : cut.end], text[self._start : cut.end]
        self.words = cut.tokens.words[cut.first : cut.stop] + [""] * 3
        self.verb = self.words[0]
        self.replaces = self.starts("CREATE", "OR", "REPLACE")
        self.spelling = " ".join(cut.spelling(text))
        # These cannot be inside a transaction.
        self.runs_last = self.verb in ("VACUUM", "DETACH")
        if self.has("CONCURRENTLY"):
            # Nor can this, and a table that is being built has no other writers to spare.
            start, end = cut.tokens.span(*[self.words.index("CONCURRENTLY") + cut.first] * 2)
            self.sql = text[cut.start : start] + " " * (end - start) + text[end : cut.end]

    def starts(self, *words: str) -> bool:
        return self.words[: len(words)] == list(words)

    def where(self, offset: int | None = None) -> str:
        return self._locate(self._start if offset is None else self._cut.start + offset)

    def has(self, *words: str) -> bool:
        """Whether one of these keywords stands outside all brackets."""
        return self._cut.tokens.find(words, self._cut.first, self._cut.stop) < self._cut.stop

    @cached_property
    def kind(self) -> str:
        """The kind of object that a CREATE, ALTER or DROP is about, in lower case."""
        tokens = self._cut.tokens
        at = tokens.skip(ddl_object(tokens, self._cut.first), ("FULLTEXT", "SPATIAL"))
        return tokens.words[at].lower() if self.verb in DDL else ""

    def names_after(self, word: str, *skipped: str) -> list[str]:
        """The list of dotted names after a keyword, each as it is written."""
        tokens, stop, names = self._cut.tokens, self._cut.stop, []
        at = skip_if_exists(tokens, tokens.skip(tokens.find((word,), self._cut.first, stop) + 1, skipped))
        while at < stop and tokens.is_name(at) and tokens.words[at] != "ON":
            after = tokens.dotted(at)[1]
            names.append(self._text[slice(*tokens.span(at, after - 1))])
            after = tokens.after(after) if tokens.words[after] == "(" else after
            at = after + 1 if tokens.words[after] == "," else stop
        return names

    @property
    def subject(self) -> str:
        """What a CREATE, ALTER or DROP names."""
        return "".join(self.names_after(self.kind.upper(), "CONCURRENTLY")[:1]) if self.kind else ""

    @cached_property
    def name(self) -> str:
        return parse_name(self.subject).name.lower()

    @property
    def vocabulary(self) -> set[str]:
        """Its words in lower case, with those in strings."""
        return set(re.findall(r"\w+", self.spelling.lower()))

    @property
    def is_query(self) -> bool:
        tokens, first = self._cut.tokens, self._cut.first
        verb = tokens.words[statement_extent(tokens, first, self._cut.stop)[0]] if self.verb == "WITH" else self.verb
        return verb in _QUERIES and not self.has("INTO")

    @property
    def cascades(self) -> bool:
        """Whether it drops or empties all that depends on something. A key's ON DELETE CASCADE does not count."""
        pairs = pairwise(self.words) if self.verb in ("DROP", "ALTER", "TRUNCATE", "REVOKE") else ()
        return any(word == "CASCADE" and before not in ("DELETE", "UPDATE") for before, word in pairs)

    @property
    def makes_window(self) -> bool:
        """Whether it creates a view, or a table whose rows lie in other tables."""
        is_linked = self.has("ENGINE") and self.has("MERGE", "MRG_MYISAM", "FEDERATED", "CONNECT", "SPIDER")
        return self.kind == "view" or is_linked or self.starts("CREATE", "FOREIGN")

    @property
    def granted_schemas(self) -> list[str]:
        return self.names_after("SCHEMA") if self.verb in ("GRANT", "REVOKE") and self.has("TABLES") else []

    @property
    def marks_transaction(self) -> bool:
        is_start = (self.verb == "BEGIN" and not self.starts("BEGIN", "NOT")) or self.starts("START", "TRANSACTION")
        return is_start or self.verb in ("COMMIT", "END") or (self.verb == "SET" and self.has("AUTOCOMMIT"))


def statements_of(text: str, dialect: str, locate: Callable[[int], str]) -> tuple[list[Statement], list[Failure]]:
    """With what keeps the script from running. It is one transaction, so its own BEGIN and COMMIT are left out."""
    found = split(text, DIALECTS[dialect])
    faults = [Failure(reason, locate(start)) for start, reason in found.faults]
    for start, end in found.client_commands:
        if not _IGNORED_COMMAND.match(command := text[start:end]):
            faults.append(Failure(f"`{command.split()[0]}` {_CLIENT_ONLY}", locate(start)))
    statements = [Statement(found.text, cut, locate) for cut in found.statements]
    for statement in statements:
        if statement.verb in ("ROLLBACK", "ABORT") and "TO" not in statement.words:
            faults.append(Failure(f"{ONE_TRANSACTION}, and cannot roll back; use a SAVEPOINT", statement.where()))
        elif statement.verb == "COPY" and statement.has("STDIN", "STDOUT"):
            faults.append(Failure(f"COPY with STDIN or STDOUT {_CLIENT_ONLY}", statement.where()))
    return [statement for statement in statements if not statement.marks_transaction], faults
