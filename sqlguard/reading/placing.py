"""Follow the statements that say where bare names are: USE, `search_path` in all its forms, and a routine's header."""

from dataclasses import replace

from sqlguard.model.names import TableName
from sqlguard.reading.context import Context
from sqlguard.reading.starters import ddl_object
from sqlguard.reading.tokens import STRING, Tokens

# A path may list these, but no table of a project is in them.
_NO_PLACE = ("", "$user", "pg_catalog", "pg_temp")
_ENDS_A_TRANSACTION = ("COMMIT", "ROLLBACK", "END", "ABORT")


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
