"""What earlier statements tell about the names in later ones."""

import re
from dataclasses import dataclass, field, replace
from functools import lru_cache

from msgspec import structs

from sqlguard.model.dialects import Family
from sqlguard.model.names import TableName
from sqlguard.model.routines import SCRIPT
from sqlguard.model.search_paths import DEFAULT, PUBLIC_SYNONYMS
from sqlguard.reading.excerpt import HOLE
from sqlguard.reading.tokens import Tokens

# Placeholders that masking leaves alone: those inside quoted names, and those spelled like names.
_UNKNOWN = re.compile(rf"{HOLE}|\$\(|\{{\w*\}}|&&|^[&$@?]|^<\w+>$|^%\w+%$")
# In Spark, these before a quoted path name a format and no schema.
_FILE_FORMATS = ("avro", "binaryfile", "csv", "delta", "json", "orc", "parquet", "text", "xml")


@dataclass(frozen=True, slots=True)
class Context:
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
    temporary_tables: set[str] = field(default_factory=set)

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
        return structs.replace(name, search_path=()) if PUBLIC_SYNONYMS in name.search_path else name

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


@lru_cache(4096)
def _is_unknown(part: str) -> bool:
    return bool(_UNKNOWN.search(part))
