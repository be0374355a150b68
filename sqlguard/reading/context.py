"""What earlier statements tell about the names in later ones."""

import re
from dataclasses import dataclass, field, replace

from sqlguard.model.names import TableName
from sqlguard.model.routines import SCRIPT
from sqlguard.reading.excerpt import HOLE
from sqlguard.reading.tokens import STRING, Tokens

# Placeholders that masking leaves alone: those inside quoted names, and those spelled like names.
_UNKNOWN = re.compile(rf"{HOLE}|\$\(|\{{\w*\}}|&&|^[&$@?]|^<\w+>$|^%\w+%$")
_FALLBACK_SCHEMAS = ("public", "$user", "pg_catalog", "pg_temp", "")


@dataclass(frozen=True, slots=True)
class Context:
    database: str = ""
    search_path: tuple[str, ...] = ()
    # Inside a routine or block.
    procedural: bool = False
    # Text that may be only part of a statement: a macro's body, or dynamic SQL.
    fragment: bool = False
    # Where the routine that holds the statement starts, or -1.
    routine: int = -1
    # The index of that routine, or of one whose body is in a string, among the file's.
    owner: int = SCRIPT
    # For dynamic SQL, where the statement that runs it starts.
    runs_at: int = -1
    # In a routine's body, which runs only when it is called.
    stored: bool = False
    trigger_table: TableName | None = None
    # Shared by the whole file.
    temporary_tables: set[str] = field(default_factory=set)

    def table(self, tokens: Tokens, parts: list[str]) -> TableName:
        """Place a dotted name."""
        holes = tokens.holes
        if len(parts) == 1 and parts[0] in holes.tables:
            return holes.tables[parts[0]]
        name, schema, database = parts[-1], "".join(parts[-2:-1]), ".".join(parts[:-2])
        prefixed = name[:1] == "#" or (name[:1] == "@" and not schema)
        if (
            (prefixed and name[0] in tokens.dialect.temp_prefixes)
            or schema.lower() in ("pg_temp", "_session", "global_temp")
            or (name.lower() in self.temporary_tables and schema.lower() in ("", "temp"))
        ):
            return TableName(holes.restore(name), temporary=True)
        if "@" in name[1:] and tokens.dialect.name == "oracle":
            name, database = name.split("@", 1)
        search_path: tuple[str, ...] = ()
        unknown_name = bool(_UNKNOWN.search(name))
        # A placeholder alone may hold a qualified name.
        if len(parts) == 1 and not unknown_name and self.search_path:
            likely = [entry for entry in self.search_path if entry.lower() not in _FALLBACK_SCHEMAS]
            schema = "".join(likely or self.search_path[-1:]) if len(likely) < 2 else ""
            search_path = self.search_path if len(self.search_path) > 1 else ()
        if len(parts) > 1 or not unknown_name:
            database = database or self.database
        return TableName(
            holes.restore(name),
            holes.restore(schema),
            holes.restore(database),
            False,
            unknown_name,
            bool(_UNKNOWN.search(schema)),
            bool(_UNKNOWN.search(database)),
            "",
            search_path,
        )

    def placed(self, tokens: Tokens, index: int) -> "Context":
        """The context after the USE or SET statement at `index`."""
        words = tokens.words
        if words[index] == "RESET":
            return replace(self, search_path=())
        at = tokens.skip(index + 1, ("LOCAL", "SESSION"))
        level: str = tokens.dialect.use_selects
        if words[at] in ("ROLE", "WAREHOUSE", "SECONDARY") and tokens.is_name(at + 1):
            return self
        if words[index] == "SET" or (words[at] in ("DATABASE", "SCHEMA", "CATALOG") and tokens.is_name(at + 1)):
            level = {"CATALOG": "database", "DATABASE": level}.get(words[at], "schema")
            at = tokens.skip(at + 1, ("TO", "="))
        if words[index] == "SET" and level == "schema":
            return replace(self, search_path=_search_path(tokens, at))
        parts = tokens.dotted(at)[0] or ([tokens.items[at].text] if words[at] == STRING else [])
        if not parts:
            return self
        if len(parts) > 1:
            return replace(self, database=parts[-2], search_path=(parts[-1],))
        if level == "database":
            return replace(self, database=parts[0], search_path=())
        return replace(self, search_path=(parts[0],))


def _search_path(tokens: Tokens, index: int) -> tuple[str, ...]:
    entries: list[str] = []
    while tokens.is_name(index) or tokens.words[index] == STRING:
        if tokens.words[index] not in ("DEFAULT", "FROM"):
            entries += [entry.strip() for entry in tokens.items[index].text.split(",")]
        if tokens.words[index + 1] != ",":
            break
        index += 2
    return tuple(entry for entry in entries if entry not in ("", "$user"))
