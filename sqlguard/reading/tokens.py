"""One batch as sqlglot tokens, with a parallel list of plain words for matching."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Set
from functools import cache, cached_property
from itertools import compress, count
from operator import attrgetter

from sqlglot.dialects.dialect import Dialect as SqlglotDialect
from sqlglot.parser import Parser
from sqlglot.tokenizer_core import Token, TokenType
from sqlglot.tokens import Tokenizer

from sqlguard.model.dialects import DIALECTS, Dialect, Family, word_set
from sqlguard.model.names import split_name
from sqlguard.reading.excerpt import HOLE, Excerpt, Holes
from sqlguard.reading.masking import Batch

STRING, QUOTED = "'", '"'
_KINDS = {
    **dict.fromkeys((TokenType.STRING, TokenType.NATIONAL_STRING, TokenType.BYTE_STRING), STRING),
    TokenType.IDENTIFIER: QUOTED,
    # Teradata abbreviates these.
    **{TokenType[word]: word for word in ("SELECT", "INSERT", "UPDATE", "DELETE")},
}
_STRUCTURE = frozenset("().;")
_OPENER = re.compile(r"""(?P<prefix>\w*?)(?P<quote>(?<=[qQ])'.|\$\w*\$|'''(?!')|\"\"\"|['"])""", re.S)
# Keywords to sqlglot, or in some dialect. One that qualifies a column is this batch's alias.
_KEYWORDS_ELSEWHERE = word_set(
    """ANTI ANY ARRAY ASOF DESCRIBE FINAL GLOBAL GO IGNORE LATERAL LOCK LOOP MATCH OFFSET OUTPUT PIVOT POSITIONAL
    QUALIFY QUICK SAMPLE SEMI THROW WINDOW"""
)
# These start or end a statement somewhere. One that touches a dot is a schema or an alias.
_STATEMENT_WORDS = word_set(
    """APPLY AUDIT BACKUP BULK CACHE CALL CLOSE COMMENT COPY DENY DISABLE DO ENABLE EXCEPTION EXPORT FLASHBACK IMPORT
    LOAD MERGE NOAUDIT OPEN PERFORM PREPARE PRINT REFRESH RENAME REPLACE RESET RESTORE REVERT REVOKE SAVE SHOW
    TRUNCATE UNDROP UNLOAD UPSERT USE EVENT MACRO PACKAGE PROC ALTER BEGIN DELETE DROP EXECUTE
    IF INSERT SET UPDATE VALUES"""
)
_AFTER_AN_ALIAS = word_set("ON USING WHERE JOIN INNER LEFT RIGHT FULL CROSS NATURAL SET UNION LIMIT , ) ;")
_AFTER_AN_ALIAS |= {"", "GROUP BY", "ORDER BY"}
# The keywords that are not read as an alias after AS without help.
_MISREAD_ALIASES = word_set("AS INTO NOT")
OPERATOR_CHARACTERS = "+-*/<>=~!@#%^&|?"
_NAMING_CALLS = word_set("IDENTIFIER TABLE OPENQUERY OPENROWSET OPENDATASOURCE")
_FIRST_TABLE = re.compile(r"""\bfrom\s+([\w.\[\]"]+)""", re.I)
# Such as `2nd_day`, but not `1e5`, `0x1F` or Hive's `1L`.
_DIGITS_THEN_LETTERS = re.compile(r"\d(?<![\w.$@]\d)\d*+(?!(?:[ex][\da-f]*|b[01]+|[lsydf]|bd)\b)[a-z_]\w*", re.I)
_START, _TEXT, _TYPE = attrgetter("start"), attrgetter("text"), attrgetter("token_type")
_ESCAPED = {"n": "\n", "r": "\n", "t": " "}
# Room to look past the last word, and at index -1, without a bounds check.
_PADDING = [""] * 12


@cache
def sqlglot_dialect(dialect: Dialect) -> SqlglotDialect:
    return SqlglotDialect.get_or_raise(None if dialect.name == "ansi" else dialect.name)


@cache
def _tokenizer_class(dialect: Dialect) -> type[Tokenizer]:
    """Masking has removed comments and respelled strings, so only plain SQL is left to read."""
    base = sqlglot_dialect(dialect).tokenizer_class
    in_names = "$" + dialect.name_characters
    return type(
        "MaskedTokenizer",
        (Tokenizer,),
        {
            "BYTE_STRINGS": [(f"{prefix}'", "'") for prefix in "bBxX"],
            "COMMANDS": set(),
            "COMMENTS": [],
            "HEX_STRINGS": [("0x", ""), ("0X", "")],
            "IDENTIFIERS": [("[", "]") if quote == "[" else quote for quote in dialect.name_quotes],
            "NUMERIC_LITERALS": base.NUMERIC_LITERALS,
            "SINGLE_TOKENS": {k: v for k, v in base.SINGLE_TOKENS.items() if k not in in_names},
            "KEYWORDS": {
                word: kind
                for word, kind in base.KEYWORDS.items()
                if kind != TokenType.COMMAND
                and word[0] not in in_names
                and not word.startswith(("/*", "FILE:", "BEGIN ", "BULK ", "{", "-}", "+}", "%}"))
            },
        },
    )


def _with_whole_names(items: list[Token], code: str) -> list[Token]:
    """sqlglot cuts a name after its leading digits, or takes the rest for a type."""
    whole: list[Token] = []
    end = 0
    for item in items:
        if item.start >= end and (name := _DIGITS_THEN_LETTERS.match(code, item.start)):
            end = name.end()
            whole.append(Token(TokenType.IDENTIFIER, name[0], item.line, item.col, item.start, end - 1))
        elif item.start >= end:
            whole.append(item)
    return whole


class Tokens:
    """`words[i]` is token i in upper case, STRING or QUOTED. A word after a dot is in lower case, so
    that it is never taken for a keyword. `closers` pairs each opening bracket with its closing one.
    """

    def __init__(self, batch: Batch, dialect: Dialect, holes: Holes, is_assembled: bool = False) -> None:
        self.is_assembled = is_assembled
        self.code, self.source, self.dialect, self.holes = batch.code, batch.source, dialect, holes
        self.items: list[Token] = _tokenizer_class(dialect)(sqlglot_dialect(dialect)).tokenize(batch.code)
        if dialect.names_start_with_digits and _DIGITS_THEN_LETTERS.search(batch.code):
            self.items = _with_whole_names(self.items, batch.code)
        self.words = words = list(
            map(_KINDS.get, map(_TYPE, self.items), map(str.upper, map(_TEXT, self.items)), strict=False)
        )
        self.count, self.vocabulary = len(words), set[str]()
        words += _PADDING
        # Databricks has two names for one statement.
        if dialect.client == "notebook":
            for index in [i for i in self.indexes({"CDC"}) if words[i - 1] == "AUTO"]:
                words[index - 1 : index + 1] = "APPLY", "CHANGES"
        self.closers: dict[int, int] = {}
        # Each bracket's index, and the opening bracket that is in force after it.
        self._brackets, self._inside = [-1], [-1]
        opened: list[int] = []
        qualifiers: set[str] = set()
        for index in self.indexes(_STRUCTURE):
            word = words[index]
            if word == ".":
                words[index + 1] = words[index + 1].lower()
                before = words[index - 1]
                if before in _KEYWORDS_ELSEWHERE:
                    qualifiers.add(before)
                elif before in _STATEMENT_WORDS and self.touches_previous(index):
                    qualifiers.add(before)
                    self._make_name(index - 1)
                continue
            if word == "(":
                opened.append(index)
            elif word == ";":
                opened.clear()
            elif opened:
                self.closers[opened.pop()] = index
            self._brackets.append(index)
            self._inside.append(opened[-1] if opened else -1)
        if qualifiers:
            self._name_aliases(qualifiers)
        for index in self.indexes({"AS"}) if dialect.has_keyword_aliases else ():
            if words[index + 1] in _MISREAD_ALIASES and words[index + 2] in (",", "FROM"):
                self._make_name(index + 1)
        self.vocabulary, self.has_holes = set(words), HOLE in batch.code
        for index in self.indexes({"OVERRIDING"}):
            # Its VALUE starts no rows, as MySQL's does.
            if words[index + 2] == "VALUE":
                words[index + 2] = "value"
                self.vocabulary.add("value")
        self.seems_foreign = not dialect.foreign_words.isdisjoint(self.vocabulary)

    def _make_name(self, index: int) -> None:
        self.words[index], self.items[index].token_type = self.words[index].lower(), TokenType.VAR

    def _name_aliases(self, keywords: set[str]) -> None:
        """These keywords qualify a column somewhere in the batch, so they are names where they are declared too."""
        words = self.words
        for index in self.indexes(keywords):
            if words[index] in _KEYWORDS_ELSEWHERE:
                if words[index + 1] != "(":
                    words[index], self.items[index].token_type = QUOTED, TokenType.IDENTIFIER
            elif words[index + 1] in _AFTER_AN_ALIAS and self._ends_a_table(index - 1):
                self._make_name(index)

    def _ends_a_table(self, index: int) -> bool:
        index -= self.words[index] == "AS"
        if self.words[index] == ")":
            index = self.enclosing_opener(index)
        while self.words[index - 1] == ".":
            index -= 2
        return self.words[index - 1] in ("FROM", "JOIN", "UPDATE", "USING", "LATERAL", ",")

    @cached_property
    def parser(self) -> Parser:
        # Athena's parser hands queries to another, which would not get this one's `max_nodes`.
        return sqlglot_dialect(DIALECTS["trino"] if self.dialect.name == "athena" else self.dialect).parser()

    def indexes(self, wanted: Set[str], start: int = 0, stop: int | None = None) -> list[int]:
        """Where these words are, at any depth."""
        if stop is None and self.vocabulary and self.vocabulary.isdisjoint(wanted):
            return []
        return list(compress(count(start), map(wanted.__contains__, self.words[start:stop])))

    def enclosing_opener(self, index: int) -> int:
        """The opening bracket around a token, or -1."""
        return self._inside[bisect_left(self._brackets, index) - 1]

    def enclosing_closer(self, index: int) -> int:
        """The closing bracket around a token, or the batch's end."""
        return self.closers.get(self.enclosing_opener(index), self.count)

    def index_at(self, offset: int) -> int:
        """The token that covers an offset of the batch's code."""
        return bisect_right(self._starts, offset) - 1

    @cached_property
    def _starts(self) -> list[int]:
        return list(map(_START, self.items))

    def is_name(self, index: int) -> bool:
        word = self.words[index]
        first = word[:1]
        if first in ("#", "@"):
            return first in self.dialect.name_characters or word == "@"
        return first.isalpha() or first in ('"', "_", "$")

    def is_plain_name(self, index: int) -> bool:
        """A name that is no keyword to the tokenizer."""
        return self.is_name(index) and self.items[index].token_type in (TokenType.VAR, TokenType.IDENTIFIER)

    def after(self, index: int) -> int:
        """The next token at the same depth."""
        return self.closers.get(index, index) + 1

    def level(self, start: int, stop: int) -> Iterator[int]:
        """The tokens that lie in no brackets, opening brackets included."""
        closers = self.closers
        while start < stop:
            yield start
            start = closers.get(start, start) + 1

    def find(self, wanted: frozenset[str] | tuple[str, ...], start: int, stop: int) -> int:
        """The first of these words outside brackets, or `stop`."""
        words, closers = self.words, self.closers
        while start < stop:
            if words[start] in wanted:
                return start
            start = closers.get(start, start) + 1
        return stop

    def split(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        """The ranges between commas."""
        while start < stop:
            comma = self.find((",",), start, stop)
            if comma > start:
                yield start, comma
            start = comma + 1

    def skip(self, index: int, words: frozenset[str] | tuple[str, ...]) -> int:
        while self.words[index] in words:
            index += 1
        return index

    def dotted(self, index: int) -> tuple[list[str], int]:
        """The parts of the dotted name at `index`, and the index after it."""
        parts: list[str] = []
        words, items = self.words, self.items
        has_paths = self.dialect.family is Family.BIGQUERY
        if words[index] in _NAMING_CALLS and (called := self.named_by_call(index)):
            index = self.after(index + 1)
            if words[index] != "." or not self.is_name(index + 1):
                return called, index
            parts, index = called, index + 1
        while self.is_name(index) or (parts and words[index] == "."):
            if words[index] == ".":
                parts.append("")
            else:
                text = items[index].text
                index += 1
                while has_paths and self._continues_name(index):
                    text += items[index].text
                    index += 1
                if text[-1:] == ".":
                    parts += text.rstrip(".").split(".")
                    continue
                parts += text.split(".") if has_paths else [text]
            if words[index] != ".":
                break
            index += 1
        return parts, index

    def is_quoted(self, index: int) -> bool | None:
        """Whether the name that ends at a token is in quotes. None where a call or a string stands for it."""
        return self.code[self.items[index].end] in '"`]' if self.is_name(index) else None

    def named_by_call(self, index: int) -> list[str]:
        """The parts of the name that a call stands for, as `IDENTIFIER('a.b')` does; none for other calls."""
        words, items = self.words, self.items
        if index + 1 not in self.closers:
            return []
        if words[index] in ("IDENTIFIER", "TABLE") and words[index + 2 : index + 4] == [STRING, ")"]:
            return list(split_name(items[index + 2].text))
        if words[index] == "OPENDATASOURCE":
            return [self.holes.marker("OPENDATASOURCE(...)")]
        if (remote := self.remote_query(index)) and self._is_write_target(index):
            server, text = remote
            first = _FIRST_TABLE.search(items[text].text)
            parts = list(split_name(first[1])) if first else self.dotted(text)[0]
            parts = parts or [self.holes.marker(f"{words[index]}(...)")]
            # The space stands for a schema that is left to the other server.
            return [server, *[" "] * (2 - len(parts)), *parts]
        if words[index] != "IDENTIFIER":
            return []
        value = self._session_value(index + 2) if words[index + 3] == ")" else ""
        return list(split_name(value)) if value else self._computed_name(index + 2, self.closers[index + 1])

    def remote_query(self, index: int) -> tuple[str, int] | None:
        """For OPENQUERY or OPENROWSET: what to call the other server, and where the query or table is given."""
        words = self.words
        if words[index] == "OPENQUERY" and words[index + 4] == STRING:
            return self.items[index + 2].text, index + 4
        if words[index] == "OPENROWSET" and words[index + 2 : index + 6] == [STRING, ",", STRING, ","]:
            return self.holes.marker("OPENROWSET(...)"), index + 6
        return None

    def _session_value(self, index: int) -> str:
        """The string that Snowflake's `SET name = '...'` last gave the `$name` at `index`."""
        settings = self._settings.get(self.words[index][1:], []) if self.words[index][0] == "$" else []
        before = bisect_left(settings, index)
        at = settings[before - 1] if before else index
        return self.items[at + 2].text if before and self.words[at + 1 : at + 4] == ["=", STRING, ";"] else ""

    @cached_property
    def _settings(self) -> dict[str, list[int]]:
        """Where each name follows a SET that starts a statement, or stands in its brackets."""
        found: dict[str, list[int]] = {}
        for at in self.indexes({"SET"}):
            if self.words[at - 1] in ("", ";"):
                for name in range(at + 1, self.after(at + 1)):
                    found.setdefault(self.words[name], []).append(name)
        return found

    def _computed_name(self, start: int, stop: int) -> list[str]:
        """What is known of a name that is put together, as `:db || '.customer'` is."""
        words, items, holes = self.words, self.items, self.holes
        if stop - start > 2 and all(words[at] == "||" for at in range(start + 1, stop, 2)):
            pieces = (
                items[at].text
                if words[at] == STRING
                else holes.marker(f"{{{holes.restore(items[at].text).lstrip(':$')}}}")
                for at in range(start, stop, 2)
            )
            return list(split_name("".join(pieces)))
        names = [holes.restore(items[at].text) for at in range(start, stop) if self.is_name(at)]
        return [holes.marker(f"IDENTIFIER({names[0] if stop - start == 1 and names else '...'})")]

    def _is_write_target(self, index: int) -> bool:
        before = self.words[index - 2] if self.words[index - 1] in ("FROM", "INTO") else self.words[index - 1]
        return before in ("INSERT", "UPDATE", "DELETE")

    def _continues_name(self, index: int) -> bool:
        """BigQuery project names hold dashes, unquoted."""
        return "-" in (self.words[index], self.words[index - 1]) and self.touches_previous(index)

    def between(self, index: int) -> str:
        """The spaces and comments before a token."""
        return self.source.text[self.items[index - 1].end + 1 : self.items[index].start] if index < self.count else ""

    def touches_previous(self, index: int) -> bool:
        """Whether there is no space between a token and the one before."""
        return 0 < index < self.count and self.items[index].start == self.items[index - 1].end + 1

    def span(self, first: int, last: int) -> tuple[int, int]:
        """The file range from one token to another."""
        return self.source.span(self.items[first].start, self.items[last if last < self.count else -1].end + 1)

    def name_start(self, last: int, name: str) -> int:
        """Where in the file a name starts, inside any quotes, given the offset in the code of its last character."""
        return self.source.origin(max(last + 1 - len(name) - (self.code[last : last + 1] in ']"`'), 0))

    def text(self, start: int, stop: int) -> str:
        """The code of some tokens, on one line."""
        code = self.code[self.items[start].start : self.items[stop - 1].end + 1] if start < stop else ""
        return self.holes.restore(" ".join(code.split()))

    def string(self, index: int) -> Excerpt:
        """What a string literal holds, with its escapes undone."""
        literal = self.source.slice(self.items[index].start, self.items[index].end + 1)
        opener = _OPENER.match(literal.text)
        if not opener:
            return literal.slice(0, 0)
        prefix, quote = opener["prefix"].lower(), opener["quote"]
        if quote == "'''" and self.dialect.family is not Family.BIGQUERY:
            quote = "'"
        inside = literal.slice(len(prefix) + len(quote), len(literal.text) - len(quote))
        if quote[0] == "$" or "q" in prefix or "r" in prefix:
            return inside
        escapes = quote[0] * 2 if len(quote) == 1 else "(?!)"
        if self.dialect.backslash_escapes or prefix == "e":
            escapes += r"|\\."
        return inside.edit(
            (*escape.span(), _ESCAPED.get(escape[0][1], escape[0][1]))
            for escape in re.finditer(escapes, inside.text, re.S)
        )

    def stand_in(self, start: int, stop: int, text: str) -> Excerpt:
        """Text that takes the place of some tokens."""
        last = self.items[min(max(start, stop - 1), self.count - 1)]
        first = self.items[min(start, self.count - 1)]
        return self.source.stand_in(first.start, last.end + 1, text)
