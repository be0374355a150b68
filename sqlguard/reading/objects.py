"""Read the names in statements that hold no query: routines and other objects, calls, and what a GRANT is on."""

from collections.abc import Iterator

from sqlguard.model.dialects import word_set
from sqlguard.model.facts import ObjectName, Role
from sqlguard.reading.context import Context
from sqlguard.reading.pieces import Piece
from sqlguard.reading.starters import ROUTINES, ddl_object, skip_if_exists
from sqlguard.reading.tokens import Tokens

_BEFORE_A_TABLE = word_set("TABLE VIEW MATERIALIZED COLUMN ONLY VERBOSE ANALYZE FULL OBJECT ::")
_NOT_A_TABLE = ROUTINES | word_set("ALL SCHEMA DATABASE SEQUENCE INDEX TYPE DOMAIN EXTENSION FUTURE ROLE CONSTRAINT")


def object_names(tokens: Tokens, piece: Piece, context: Context) -> Iterator[ObjectName]:
    words, start = tokens.words, piece.start

    def named(role: Role, kind: str, at: int, qualifier_only: bool = False) -> Iterator[ObjectName]:
        parts, after = tokens.dotted(at)
        parts = parts[:-1] if qualifier_only else parts
        if parts and parts[-1]:
            span = tokens.span(at, after - 1)
            place = context.created if role == "defines" else context.table
            yield ObjectName(role, kind, place(tokens, parts), *span, context.stored)

    def after_on(limit: tuple[str, ...]) -> int:
        on = tokens.find(("ON", ";", *limit), start + 1, min(start + 200, tokens.count))
        return on + 1 if words[on] == "ON" else tokens.count

    if words[start] in ("CREATE", "ALTER"):
        kind_at = ddl_object(tokens, start)
        kind = {"PROC": "procedure", "TABLE": "function"}.get(words[kind_at], words[kind_at].lower().rpartition(" ")[2])
        if (piece.kind != "data" or kind in ("schema", "database", "sequence", "type", "queue")) and (
            words[start] == "CREATE" or tokens.dialect.inline_routines
        ):
            yield from named("defines", kind, skip_if_exists(tokens, tokens.skip(kind_at + 1, ("BODY", "FUNCTION"))))
        if kind in ("index", "trigger"):
            yield from named("needs", kind, tokens.skip(after_on(("AS", "BEGIN")), ("ONLY", "TABLE")))
    elif words[start] in ("CALL", "EXEC", "EXECUTE"):
        at = start + 1 + (words[start + 1] in ("FUNCTION", "PROCEDURE")) + 2 * (words[start + 2] == "=")
        if words[at] not in ("IMMEDIATE", "AS") and not words[at].startswith("@"):
            yield from named("calls", "procedure", at)
    elif piece.kind == "object":
        first = start + 1 if words[start] in ("ANALYZE", "VACUUM") else after_on(("TO", "FROM"))
        at = tokens.skip(first, _BEFORE_A_TABLE)
        if words[at] not in _NOT_A_TABLE:
            yield from named("needs", words[start].lower(), at, qualifier_only=words[first] == "COLUMN")
