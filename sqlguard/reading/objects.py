"""Read the statements that hold no query: the objects that they define or call, and the privileges that they grant."""

from collections.abc import Iterator

from msgspec.structs import replace

from sqlguard.model.dialects import word_set
from sqlguard.model.expressions import STAR
from sqlguard.model.facts import Grant, ObjectName, Role
from sqlguard.model.names import TableName
from sqlguard.reading.context import Context
from sqlguard.reading.excerpt import HOLE
from sqlguard.reading.pieces import Piece
from sqlguard.reading.starters import ROUTINES, ddl_object, skip_if_exists
from sqlguard.reading.tokens import STRING, Tokens

_BEFORE_A_TABLE = word_set("TABLE VIEW MATERIALIZED COLUMN ONLY VERBOSE ANALYZE FULL OBJECT ::")
_NOT_A_TABLE = ROUTINES | word_set("ALL SCHEMA DATABASE SEQUENCE INDEX TYPE DOMAIN EXTENSION FUTURE ROLE CONSTRAINT")
_WRITES = ("insert", "update", "delete", "truncate")
# What each privilege lets its holder do. BigQuery's are roles.
_PRIVILEGES = {
    **{word: (word,) for word in (*_WRITES, "select", "alter", "drop", "execute")},
    **dict.fromkeys(("all", "control", "ownership", "own"), ("select", *_WRITES, "execute")),
    **dict.fromkeys(("modify", "write"), _WRITES),
    **dict.fromkeys(("roles/bigquery.dataeditor", "roles/bigquery.dataowner"), ("select", *_WRITES)),
    **dict.fromkeys(("read", "roles/bigquery.dataviewer"), ("select",)),
    "exec": ("execute",),
}
# The servers' own roles that may write every table.
_WRITING_ROLES = word_set("db_datawriter db_owner pg_write_all_data")
JOINS_A_ROLE = word_set("MEMBER SP_ADDROLEMEMBER") | {"sp_addrolemember"}
_ROUTINE_KINDS = word_set("FUNCTION FUNCTIONS PROCEDURE PROCEDURES ROUTINE ROUTINES")
_TABLES = word_set("TABLE TABLES VIEW VIEWS OBJECT")
_PLACES = word_set("SCHEMA DATABASE CATALOG")
_BEFORE_A_KIND = word_set("ALL FUTURE MATERIALIZED EXTERNAL DYNAMIC ICEBERG")
_KINDS_OF_GRANTEE = word_set("ROLE GROUP USER SHARE DATABASE APPLICATION")
# In these, a privilege on a schema or database says nothing of the tables in it.
_NO_INHERITANCE = ("postgres", "redshift", "snowflake")
_LOOK_BACK = 40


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


def grants_at(tokens: Tokens, start: int, context: Context) -> Iterator[Grant]:
    """One for each object of the GRANT, REVOKE or DENY at `start`."""
    words = tokens.words
    to = tokens.find(("TO", "FROM", ";"), start + 1, tokens.count)
    if words[to] not in ("TO", "FROM"):
        return
    on = tokens.find(("ON",), start + 1, to)
    first = start + 4 if words[start + 3] == "FOR" else start + 1
    listed = [(tokens.items[at].text.lower().partition(" ")[0], at, stop) for at, stop in tokens.split(first, on)]
    if on == to:
        # With no object, a privilege is on every table, unless it goes on to name something else.
        listed = [each for each in listed if each[2] == each[1] + 1 or words[each[2] - 1] in ("TABLE", "PROCEDURE")]
    privileges = [each for name, _, _ in listed for each in _PRIVILEGES.get(name, _WRITES * (name in _WRITING_ROLES))]
    is_hidden = on < to and any(HOLE in words[at] for _, at, _ in listed)
    privileges += _PRIVILEGES["all"] if is_hidden else ()
    objects = _objects(tokens, on + 1, to, start, context) if on < to else [(_everything(context), False)]
    grantees = tuple(_grantees(tokens, to + 1))
    for name, is_routine in objects:
        if held := tuple(dict.fromkeys(each for each in privileges if each == "execute" or not is_routine)):
            yield Grant(words[start].lower(), name, held, grantees, *tokens.span(start, to - 1), is_hidden)


def memberships(tokens: Tokens, context: Context) -> Iterator[Grant]:
    """T-SQL's two ways to join a role such as `db_datawriter`, which may write every table."""
    words = tokens.words
    for at in tokens.indexes(JOINS_A_ROLE):
        first, role, member = at - 4, at - 2, at + 1
        if words[at] != "MEMBER":
            first, role = at, at + 1 + 2 * (words[at + 2] == "=")
            member = role + 2 + 2 * (words[role + 3] == "=")
        if first >= 0 and member < tokens.count and tokens.items[role].text.lower() in _WRITING_ROLES:
            action = "revoke" if words[at - 1] == "DROP" else "grant"
            grantees = tuple(_grantees(tokens, member))
            yield Grant(action, _everything(context), _WRITES, grantees, *tokens.span(first, role))


def _everything(context: Context) -> TableName:
    return TableName(STAR, database=context.database)


def _objects(tokens: Tokens, at: int, stop: int, start: int, context: Context) -> Iterator[tuple[TableName, bool]]:
    """Each name, and whether it is that of routines only."""
    words = tokens.words
    at = tokens.skip(at, _BEFORE_A_KIND) if at + 1 < stop and words[at + 1] not in (".", ",") else at
    is_plural = words[at] in _ROUTINE_KINDS | _TABLES and words[at].endswith("S")
    has_kind = is_plural or words[at + 1] == "::" or (at + 1 < stop and tokens.is_name(at + 1))
    kind = words[at] if has_kind and words[at + 1] != "." else ""
    at = tokens.skip(at + bool(kind), ("::",))
    if is_plural and at == stop:
        at, stop = _default_schemas(tokens, start)
        if at == stop:
            yield _everything(context), kind in _ROUTINE_KINDS
    if is_plural and words[at] == "IN":
        place, at = words[at + 1], at + 2
    elif kind in _PLACES and (tokens.dialect.name not in _NO_INHERITANCE or words[at - 1] == "::"):
        place = kind
    elif not kind or kind in _TABLES | _ROUTINE_KINDS:
        place = ""
    else:
        return
    for first, _ in tokens.split(at, stop):
        if name := _name(tokens, first, place, context):
            yield name, kind in _ROUTINE_KINDS


def _name(tokens: Tokens, at: int, place: str, context: Context) -> TableName | None:
    if tokens.words[at] == STAR:
        return _everything(context)
    parts, after = tokens.dotted(at)
    parts = parts[:-1] if parts and parts[-1] in ("", STAR) else parts
    if not parts:
        return None
    if place in ("DATABASE", "CATALOG") and not tokens.dialect.databases_are_schemas:
        return TableName(STAR, database=context.table(tokens, parts).name)
    if place or STAR in tokens.words[after - 1 : after + 2]:
        return replace(context.table(tokens, [*parts, "table"]), name=STAR)
    return context.table(tokens, parts)


def _default_schemas(tokens: Tokens, grant: int) -> tuple[int, int]:
    """Where `IN SCHEMA a, b` lies in the ALTER DEFAULT PRIVILEGES before a GRANT."""
    for at in range(grant - 1, max(grant - _LOOK_BACK, 0), -1):
        if tokens.words[at] == ";":
            break
        if tokens.words[at : at + 2] == ["IN", "SCHEMA"]:
            return at, grant
    return grant, grant


def _grantees(tokens: Tokens, at: int) -> Iterator[str]:
    """Without MySQL's host."""
    words = tokens.words
    while True:
        while words[at] in _KINDS_OF_GRANTEE and tokens.is_name(at + 1) and not tokens.dialect.has_optional_semicolons:
            at += 1
        if not (tokens.is_name(at) or words[at] == STRING):
            return
        parts, after = ([tokens.items[at].text], at + 1) if words[at] == STRING else tokens.dotted(at)
        name = tokens.holes.restore(".".join(parts))
        yield name.partition("@")[0] or name if tokens.dialect.client == "mysql" else name
        at = max(after, at + 1)
        while tokens.touches_previous(at) and words[at] not in (",", ";"):
            at += 1
        if words[at] != ",":
            return
        at += 1
