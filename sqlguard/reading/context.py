"""What earlier statements tell about the names in later ones: USE, `search_path` and a routine's header."""

import re
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from sqlguard.model.dialects import Family
from sqlguard.model.names import TableName
from sqlguard.model.routines import SCRIPT
from sqlguard.model.search_paths import DEFAULT, PUBLIC_SYNONYMS
from sqlguard.reading.excerpt import HOLE
from sqlguard.reading.starters import ddl_object
from sqlguard.reading.tokens import STRING, Tokens

# Placeholders that masking leaves alone: those inside quoted names, and those spelled like names.
_UNKNOWN = re.compile(rf"{HOLE}|\$\(|\{{\w*\}}|&&|^[&$@?]|^<\w+>$|^%\w+%$")
# In Spark, these before a quoted path name a format and no schema.
_FILE_FORMATS = ("avro", "binaryfile", "csv", "delta", "json", "orc", "parquet", "text", "xml")
# A path may list these, but no table of a project is in them.
_NO_PLACE = ("", "$user", "pg_catalog", "pg_temp")
_ENDS_A_TRANSACTION = ("COMMIT", "ROLLBACK", "END", "ABORT")


class Context(Struct, frozen=True):
    database: str = ""
    search_path: tuple[str, ...] = ()
    # The path that comes back when the transaction ends, after SET LOCAL.
    session_path: tuple[str, ...] | None = None
    # The schema of the routine or view, where that is searched before the default one.
    own_schema: str = ""
    # Inside a routine or block.
    procedural: bool = False
    # Text that may be only part of a statement: a macro's body, or dynamic SQL.
    fragment: bool = False
    # Dynamic SQL that is pieced together from several assignments or choices.
    assembled: bool = False
    # Where the routine that holds the statement starts, or -1.
    routine: int = -1
    # The index of that routine, or of one whose body is in a string, among the file's.
    owner: int = SCRIPT
    # For dynamic SQL, where the statement that runs it starts.
    runs_at: int = -1
    # In a routine's body, which runs only when it is called.
    stored: bool = False
    # In the text of an UNLOAD.
    unloads: bool = False
    trigger_table: TableName | None = None
    # Shared by the whole file.
    temporary_tables: set[str] = set()

    def table(self, tokens: Tokens, parts: list[str], is_quoted: bool | None = None) -> TableName:
        """Place a dotted name. `is_quoted` tells of its last part, if that is known."""
        holes = tokens.holes
        if len(parts) == 1 and parts[0] in holes.tables:
            return holes.tables[parts[0]]
        name, schema, database = parts[-1], "".join(parts[-2:-1]).strip(), ".".join(parts[:-2])
        prefixed = name[:1] == "#" or (name[:1] == "@" and not schema)
        if (
            (prefixed and name[0] in tokens.dialect.temp_prefixes)
            or schema.lower() in ("pg_temp", "_session", "global_temp")
            or (name.lower() in self.temporary_tables and schema.lower() in ("", "temp"))
        ):
            return TableName(holes.restore(name), temporary=True)
        if "@" in name[1:] and tokens.dialect.family is Family.ORACLE:
            name, database = name.split("@", 1)
        search_path: tuple[str, ...] = ()
        unknown_name = _is_unknown(name)
        # A placeholder alone may hold a qualified name.
        if len(parts) == 1 and not unknown_name and not database:
            search_path = (self.own_schema, DEFAULT) if self.own_schema else self.search_path
            if len(search_path) == 1:
                schema = search_path[0]
                search_path = (schema, PUBLIC_SYNONYMS) if tokens.dialect.has_public_synonyms else ()
        elif len(parts) > 2 and not parts[-2] and tokens.dialect.default_schema:
            schema, search_path = tokens.dialect.default_schema, (DEFAULT,)
        if len(parts) > 1 or not unknown_name:
            database = database or self.database
        is_file = schema.lower() in _FILE_FORMATS and ("/" in name or name.startswith("{file"))
        return TableName(
            holes.restore(name),
            holes.restore(schema),
            holes.restore(database),
            unknown_name=unknown_name,
            unknown_schema=is_file or _is_unknown(schema),
            unknown_database=_is_unknown(database),
            search_path=tuple(map(holes.restore, search_path)) if search_path else (),
            letter_case="" if is_quoted is None or unknown_name else tokens.dialect.letter_case(name, is_quoted),
        )

    def created(self, tokens: Tokens, parts: list[str], is_quoted: bool | None = None) -> TableName:
        """Place the name of something new, which goes in the first schema of the search path."""
        if self.own_schema or len(self.search_path) > 1:
            return replace(self, own_schema="", search_path=self.search_path[:1]).created(tokens, parts, is_quoted)
        name = self.table(tokens, parts, is_quoted)
        return replace(name, search_path=()) if PUBLIC_SYNONYMS in name.search_path else name

    def at_place_of(self, other: Context) -> Context:
        """This context, with names placed as in another."""
        if other is self:
            return self
        return replace(
            self,
            database=other.database,
            search_path=other.search_path,
            session_path=other.session_path,
            own_schema=other.own_schema,
        )


def placed(context: Context, tokens: Tokens, index: int) -> Context:
    """The context after the statement at `index`, which the splitter has taken to place names."""
    words = tokens.words
    word, at = words[index], tokens.skip(index + 1, ("LOCAL", "SESSION"))
    if word in _ENDS_A_TRANSACTION:
        is_over = context.session_path is not None and not context.procedural
        return _with_path(context, context.session_path or ()) if is_over else context
    if word in ("RESET", "DISCARD"):
        return _with_path(context, ())
    if word in ("USE", "DATABASE"):
        return _used(context, tokens, at)
    value = tokens.skip(at + 1, ("TO", "="))
    if words[value] == "FROM":
        return context
    if words[at] == "@@DATASET_PROJECT_ID":
        return replace(context, database="".join(_entries(tokens, value)))
    if words[at] in ("CATALOG", "DATABASE"):
        return _used(context, tokens, at)
    return _with_path(context, _entries(tokens, value), is_local=words[at - 1] == "LOCAL")


def configured(context: Context, tokens: Tokens, start: int, stop: int) -> Context:
    """The context after a statement that may call `set_config('search_path', ...)`."""
    words, items = tokens.words, tokens.items
    for at in range(start, stop - 4):
        if words[at].upper() == "SET_CONFIG" and items[at + 2].text.lower() == "search_path":
            is_literal = words[at + 4 : at + 6] == [STRING, ","]
            path = _split(items[at + 4].text) if is_literal else ()
            is_local = is_literal and at + 6 < stop and items[at + 6].text.lower() in ("true", "t")
            context = _with_path(context, path, is_local)
    return context


def after_creating(context: Context, tokens: Tokens, index: int) -> Context:
    """Snowflake goes into a schema or database that it has just made."""
    kind = ddl_object(tokens, index)
    is_new_place = tokens.words[kind] in ("SCHEMA", "DATABASE") and tokens.words[kind + 1] not in ("IF", "ROLE")
    return _used(context, tokens, kind) if is_new_place and tokens.dialect.enters_new_places else context


def inside(context: Context, tokens: Tokens, owner: TableName, header: list[str]) -> Context:
    """The context in the body of a routine, trigger or view, whose header has these words."""
    lookup = tokens.dialect.routine_schema
    if not lookup or not owner.schema or owner.unknown_schema or owner.temporary:
        return context
    if lookup == "first":
        is_default = owner.schema.lower() == tokens.dialect.default_schema
        return context if is_default else replace(context, own_schema=owner.schema)
    if "CURRENT_USER" in header[header.index("AUTHID") :] if "AUTHID" in header else "CALLER" in header:
        return context
    return replace(context, database=owner.database or context.database, search_path=(owner.schema,))


def _with_path(context: Context, path: tuple[str, ...], is_local: bool = False) -> Context:
    session = context.search_path if context.session_path is None else context.session_path
    return replace(context, search_path=path, session_path=session if is_local else None)


def _used(context: Context, tokens: Tokens, at: int) -> Context:
    words, dialect = tokens.words, tokens.dialect
    level: str = dialect.use_selects
    has_name = tokens.is_name(at + 1) or words[at + 1] in (STRING, "=")
    if words[at] in ("ROLE", "WAREHOUSE", "SECONDARY") and has_name and not dialect.has_optional_semicolons:
        return context
    if words[at] in ("DATABASE", "SCHEMA", "CATALOG", "NAMESPACE") and has_name:
        level = {"CATALOG": "database", "DATABASE": level}.get(words[at], "schema")
        at = tokens.skip(at + 1, ("=",))
    parts = tokens.dotted(at)[0] or ([tokens.items[at].text] if words[at] == STRING else [])
    if not parts:
        return context
    if len(parts) > 1:
        return replace(context, database=parts[-2], search_path=(parts[-1],))
    if level == "schema":
        return replace(context, search_path=(parts[0],))
    return replace(
        context, database=parts[0], search_path=(dialect.default_schema,) if dialect.enters_new_places else ()
    )


def _entries(tokens: Tokens, index: int) -> tuple[str, ...]:
    entries: list[str] = []
    while (tokens.is_name(index) or tokens.words[index] == STRING) and tokens.words[index] != "DEFAULT":
        entries += _split(tokens.items[index].text)
        if tokens.words[index + 1] != ",":
            break
        index += 2
    return tuple(dict.fromkeys(entries))


def _split(text: str) -> tuple[str, ...]:
    entries = (entry.strip().strip('"') for entry in text.split(","))
    return tuple(entry for entry in entries if entry.lower() not in _NO_PLACE)


@lru_cache(4096)
def _is_unknown(part: str) -> bool:
    return bool(_UNKNOWN.search(part))
