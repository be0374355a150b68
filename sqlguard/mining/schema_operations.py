"""Read the statements that name no table: transactions, types, and those that may bring in tables unseen."""

import re
from collections.abc import Iterator
from itertools import pairwise

from sqlguard.mining.columns import listed_elements
from sqlguard.mining.ddl_phrases import span_since, take_type
from sqlguard.model import ddl
from sqlguard.model.ddl import SchemaOperation
from sqlguard.model.dialects import Family, word_set
from sqlguard.model.extensions import EXTENSION_RELATIONS
from sqlguard.model.names import TableName
from sqlguard.reading.context import Context
from sqlguard.reading.cursor import Cursor
from sqlguard.reading.excerpt import HOLE
from sqlguard.reading.reader import DataStatement
from sqlguard.reading.starters import empties_a_place
from sqlguard.reading.tokens import STRING, Tokens

_FIRST_WORDS = word_set("CREATE ALTER DROP IMPORT ATTACH RESTORE UNDROP BEGIN START COMMIT END ROLLBACK ABORT")
_BEFORE_A_STATEMENT = word_set("; BEGIN THEN ELSE LOOP") | {""}
_AFTER_BEGIN = word_set("TRANSACTION TRAN WORK ISOLATION IMMEDIATE EXCLUSIVE DEFERRED READ ;") | {""}
_PLACES = word_set("SCHEMA DATABASE CATALOG")
# After a new schema's or database's name, these give it another's tables.
_FILLS_A_PLACE = word_set("CLONE TEMPLATE FROM AS ATTACH SHARE")
_EMPTY_TEMPLATES = word_set("TEMPLATE0 TEMPLATE1 DEFAULT")
# What a file says, a word that it then has, and the whole pattern.
_DIRECTIVES: list[tuple[ddl.Claim, str, str]] = [
    ("has a version", "+goose", r"\+goose up"),
    ("has a version", "migrate:up", r"migrate:up"),
    ("is one transaction", "+goose", r"(?s)\A(?!.*\+goose no transaction).*?\+goose up"),
    ("is one transaction", "migrate", r"(?:\+migrate |migrate:)up\b(?!.*(?:notransaction|transaction:false))"),
    ("may be skipped", "changeset", r"--[ \t]*precondition|\b(?:failonerror|dbms|context\w*|labels):"),
    ("may be skipped", "\\if", r"(?m)^[ \t]*\\if\b"),
    ("may be skipped", "noexec", r"\bset\s+noexec\s+on"),
    ("may be skipped", "sqlerror", r"\bwhenever\s+sqlerror\s+continue"),
    ("leaves keys unchecked", "foreign_key_checks", r"foreign_key_checks\s*=\s*(?:0|off|false)"),
]


def schema_operations(tokens: Tokens) -> Iterator[SchemaOperation]:
    begins = (tokens.words[at + 1] for at in tokens.indexes({"BEGIN"})) if "BEGIN" in tokens.vocabulary else ()
    is_procedural = tokens.dialect.has_optional_semicolons or not _AFTER_BEGIN.issuperset(begins)
    if (is_procedural or "PREPARE" in tokens.vocabulary) and not tokens.vocabulary.isdisjoint(
        ("INDEX", "TYPE", "DOMAIN", "PREPARE", "EXECUTE")
    ):
        yield ddl.Directive(*tokens.span(0, tokens.count - 1), "is a block")
    for start in tokens.indexes(_FIRST_WORDS):
        cursor = Cursor(tokens, start, tokens.count)
        if cursor.peek(-1) in _BEFORE_A_STATEMENT or tokens.dialect.has_optional_semicolons:
            yield from _Statement(cursor.copy()).read()
            yield from _cascade(cursor) if cursor.peek() in ("DROP", "ALTER") else ()


def directives(text: str) -> Iterator[ddl.Directive]:
    lower = text.lower()
    for says, word, pattern in _DIRECTIVES:
        if word in lower and (found := re.search(pattern, lower)):
            yield ddl.Directive(*found.span(), says)


def _cascade(cursor: Cursor) -> Iterator[ddl.Cascade]:
    start, tokens = cursor.at, cursor.tokens
    if empties_a_place(tokens, start) or cursor.sees("DROP", "OWNED"):
        yield ddl.Cascade(*tokens.span(start, start))
    elif "CASCADE" in tokens.vocabulary and not tokens.dialect.has_optional_semicolons:
        cursor.take_until((";",))
        words = tokens.words[start : cursor.at]
        if any(word == "CASCADE" and before not in ("DELETE", "UPDATE") for before, word in pairwise(words)):
            names = (tokens.items[at].text.lower() for at in range(start, cursor.at) if tokens.is_name(at))
            yield ddl.Cascade(*span_since(cursor, start), tuple(names))


class _Statement:
    def __init__(self, cursor: Cursor) -> None:
        self._cursor, self._start = cursor, cursor.at

    def _span(self) -> tuple[int, int]:
        return span_since(self._cursor, self._start)

    def read(self) -> Iterator[SchemaOperation]:
        cursor = self._cursor
        verb = cursor.advance()
        match verb, cursor.peek():
            case ("BEGIN", word) | ("START", "TRANSACTION" as word) if word in _AFTER_BEGIN:
                yield ddl.Transaction(*self._span(), "begin")
            case ("COMMIT", _) | ("END", "TRANSACTION" | "WORK"):
                yield ddl.Transaction(*self._span(), "commit")
            case "ROLLBACK" | "ABORT", _ if "TO" not in (cursor.peek(), cursor.peek(1)):
                yield ddl.Transaction(*self._span(), "rollback")
            case ("IMPORT", "FOREIGN" | "DATABASE") | ("RESTORE" | "UNDROP", "DATABASE" | "SCHEMA"):
                yield self._opens(f"{verb} {cursor.advance()}")
            case "ATTACH", word if word != "PARTITION":
                yield self._opens(verb)
            case "CREATE", _:
                cursor.take("OR", "REPLACE")
                cursor.take_any(("TRANSIENT", "EXTERNAL", "FOREIGN"))
                yield from self._create(cursor.advance())
            case "ALTER", _:
                yield from self._alter(cursor.advance())
            case "DROP", "TYPE" | "DOMAIN" | "INDEX":
                yield from self._drop(cursor.advance())

    def _opens(self, what: str) -> ddl.Opaque:
        return ddl.Opaque(*self._span(), f"{what} may bring in tables that no script lists")

    def _take_name(self) -> TableName:
        cursor = self._cursor
        _ = cursor.take("IF", "EXISTS") or cursor.take("IF", "NOT", "EXISTS")
        *qualifiers, name = map(cursor.tokens.holes.restore, cursor.take_name() or [""])
        return TableName(name, "".join(qualifiers[-1:]))

    def _take_string(self) -> str:
        cursor = self._cursor
        return cursor.tokens.string(cursor.at - 1).text if cursor.take(STRING) else ""

    def _create(self, kind: str) -> Iterator[SchemaOperation]:
        cursor, is_external = self._cursor, self._cursor.peek(-2) in ("EXTERNAL", "FOREIGN")
        if kind not in ("EXTENSION", "TYPE", "DOMAIN", *_PLACES):
            return
        name = self._take_name()
        if kind == "EXTENSION":
            relations = EXTENSION_RELATIONS.get(name.name.lower())
            yield ddl.CreateExtension(*self._span(), name.name, relations or ())
            if relations is None:
                yield self._opens(f"the extension {name.name}")
        elif kind in _PLACES:
            cursor.take_any(("WITH", "FOR"))
            if is_external or self._is_filled():
                yield self._opens(f"the copy or link {name.name}")
        elif cursor.take("AS", "ENUM") and (inside := cursor.take_brackets()):
            members = [item.tokens.string(item.at).text if item.sees(STRING) else HOLE for item in inside.items()]
            is_known = not any(HOLE in each or "{" in each for each in members)
            yield ddl.CreateType(*self._span(), name, members=tuple(members) if is_known else None)
        elif cursor.take("AS", "TABLE") and (inside := cursor.take_brackets()):
            statement = DataStatement(cursor.tokens, self._start, self._start, cursor.at, Context())
            listed = list(listed_elements(statement, inside))
            columns = tuple(each.column for each in listed if isinstance(each, ddl.AddColumn))
            is_whole = not any(isinstance(each, ddl.Opaque) for each in listed)
            yield ddl.CreateType(*self._span(), name, columns=columns if is_whole else ())
        elif kind == "DOMAIN" or cursor.take("FROM"):
            cursor.take("AS")
            base = take_type(cursor)
            yield ddl.CreateType(*self._span(), name, base=base)
        else:
            yield ddl.CreateType(*self._span(), name)

    def _is_filled(self) -> bool:
        cursor = self._cursor
        if cursor.tokens.dialect.family is Family.POSTGRES:
            cursor.take_until(("TEMPLATE", ";"))
        if not cursor.take_any(_FILLS_A_PLACE):
            return False
        cursor.take("=")
        return cursor.peek() not in _EMPTY_TEMPLATES

    def _alter(self, kind: str) -> Iterator[SchemaOperation]:
        cursor = self._cursor
        if kind not in ("TYPE", "DOMAIN", "INDEX", *_PLACES):
            return
        is_guarded, name = cursor.sees("IF"), self._take_name()
        if kind in _PLACES:
            if cursor.take_any(("RENAME", "SWAP")):
                yield ddl.Opaque(*self._span(), f"the tables of {name.name} go by another name from here on")
        elif cursor.take("RENAME", "TO"):
            new_name = self._take_name().name
            span = self._span()
            yield (
                ddl.RenameConstraint(*span, name.name, new_name, not (is_guarded or name.schema or name.unknown_name))
                if kind == "INDEX"
                else ddl.RenameType(*span, name, new_name)
            )
        elif cursor.take("ADD", "VALUE"):
            if_not_exists, member = cursor.take("IF", "NOT", "EXISTS"), self._take_string()
            yield ddl.AddMember(*self._span(), name, member, if_not_exists=if_not_exists)
        elif cursor.take("RENAME", "VALUE"):
            old, _, new = self._take_string(), cursor.take("TO"), self._take_string()
            yield ddl.AddMember(*self._span(), name, new, replaces=old)

    def _drop(self, kind: str) -> Iterator[SchemaOperation]:
        cursor = self._cursor
        is_concurrent, if_exists = cursor.take("CONCURRENTLY"), cursor.sees("IF", "EXISTS")
        dropped: list[tuple[TableName, TableName | None]] = []
        while not dropped or cursor.take(","):
            name = self._take_name()
            # With no ON, T-SQL puts the table before the index.
            owner = TableName(name.schema) if name.schema and cursor.tokens.dialect.family is Family.TSQL else None
            dropped.append((name, self._take_name() if cursor.take("ON") else owner))
        cascades = cursor.take("CASCADE")
        for name, table in dropped:
            if kind == "INDEX":
                yield ddl.DropIndex(*self._span(), name, if_exists, is_concurrent, table)
            else:
                yield ddl.DropType(*self._span(), name, if_exists, cascades)
