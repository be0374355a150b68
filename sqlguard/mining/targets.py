"""Read the targets of writes and unloads from their tokens. Their heads vary by dialect far more than queries do."""

import re

from msgspec.structs import replace

from sqlguard.model.dialects import word_set
from sqlguard.model.expressions import ColumnRef
from sqlguard.model.facts import Unload, WriteClause
from sqlguard.model.names import TableName, split_name
from sqlguard.model.queries import NO_QUERY, Relation
from sqlguard.model.search_paths import PUBLIC_SYNONYMS
from sqlguard.reading.excerpt import HOLE
from sqlguard.reading.reader import DataStatement
from sqlguard.reading.starters import opens_query, skip_if_exists
from sqlguard.reading.tokens import QUOTED, STRING, Tokens

_BEFORE_TARGET = word_set("LOW_PRIORITY HIGH_PRIORITY DELAYED QUICK IGNORE ONLY OVERWRITE INTO FROM TABLE VIEW PERCENT")
_NOT_AN_ALIAS = word_set("ON WHERE JOIN INNER LEFT RIGHT FULL CROSS WITH SET")
_STAGE = re.compile(r"""@((?:"[^"]*"|[\w$.~%])+)""")
UNLOAD_MARKS = frozenset(("COPY", "EXPORT", "UNLOAD", "OUTFILE", "DUMPFILE", "DIRECTORY"))


def table_at(statement: DataStatement, index: int, is_new: bool = False) -> tuple[TableName | None, int]:
    """The table named at `index`, and the index after its name."""
    tokens = statement.tokens
    parts, after = tokens.dotted(index) if index < statement.stop else ([], index)
    if not parts or not parts[-1]:
        return None, after
    if tokens.words[index - 2 : index] == ["PUBLIC", "SYNONYM"]:
        return TableName(tokens.holes.restore(parts[-1]), PUBLIC_SYNONYMS), after
    place = statement.context.created if is_new else statement.context.table
    return place(tokens, parts, tokens.is_quoted(after - 1)), after


def listed_columns(tokens: Tokens, opener: int) -> tuple[ColumnRef, ...]:
    """The first name of each item in brackets."""
    columns = []
    for start, _ in tokens.split(opener + 1, tokens.closers.get(opener, opener)):
        is_one = tokens.words[start] == QUOTED and tokens.words[start + 1] != "."
        parts, after = ([tokens.items[start].text], start + 1) if is_one else tokens.dotted(start)
        name, last = parts[-1] if parts else tokens.items[start].text, max(after - 1, start)
        # A dotted name is a field of a column, or a column after its table's name.
        is_unknown = HOLE in name or len(parts) != 1
        columns.append(ColumnRef(tokens.holes.restore(name), *tokens.span(last, last), unknown=is_unknown))
    return tuple(columns)


def column_list(tokens: Tokens, opener: int) -> tuple[str, ...]:
    return tuple(column.name for column in listed_columns(tokens, opener))


def target_index(tokens: Tokens, keyword: int) -> int:
    """Where the table's name starts, after a write's keyword and its modifiers."""
    words = tokens.words
    at = keyword + 1
    if words[at] == "TOP" and not tokens.is_name(at + 1):
        at = tokens.after(at + 1)
    elif words[at] == "OR":
        at += 2
    elif words[at : at + 3] == ["WITH", "SCHEMA", "EVOLUTION"]:
        at += 3
    return tokens.skip(at, _BEFORE_TARGET)


def keyword_span(tokens: Tokens, keyword: int) -> tuple[int, int]:
    """From a write's keyword to the end of its target."""
    start = target_index(tokens, keyword)
    return tokens.span(keyword, max(tokens.dotted(start)[1] - 1, keyword))


def write_at(statement: DataStatement, number: int, operation: str, keyword: int, name: int) -> list[WriteClause]:
    """The write to the table named at `name`, if one is, with the column list that may follow."""
    tokens = statement.tokens
    is_new = operation in ("create", "create-as") or tokens.words[keyword] == "CREATE"
    table, after = table_at(statement, name, is_new)
    if not table:
        return []
    span = tokens.span(keyword, max(after - 1, keyword))
    name_start = tokens.name_start(tokens.items[after - 1].end, table.name)
    if tokens.words[after] == "AS" and tokens.words[after + 2] == "(":
        after += 2
    elif tokens.is_plain_name(after) and tokens.words[after + 1] == "(" and tokens.dialect.has_packages:
        # Oracle's alias has no AS.
        after += 1
    while tokens.words[after] in ("WITH", "PARTITION") and tokens.words[after + 1] == "(":
        after = tokens.after(after + 1)
    listed = after in tokens.closers and not opens_query(tokens, after) and operation in ("insert", "replace", "load")
    columns = listed_columns(tokens, after) if listed else ()
    return [WriteClause(operation, *span, number, table, columns=columns, name_start=name_start)]


def query_start(tokens: Tokens, start: int, stop: int) -> int:
    """Where the query that feeds a write starts, or `stop`."""
    words = tokens.words
    for at in tokens.level(start, stop):
        if words[at] in ("VALUES", "VALUE", "SET") and words[at - 1] not in ("CHARACTER", "SYSTEM", "USER"):
            break
        if opens_query(tokens, at) or (words[at] == "FROM" and tokens.dialect.struct_fields):
            return at
    return stop


def insert_writes(statement: DataStatement, keyword: int, stop: int, number: int) -> tuple[list[WriteClause], int]:
    """The writes of the INSERT or REPLACE at `keyword`, and where its query starts (`stop` if it has none)."""
    tokens, words = statement.tokens, statement.tokens.words
    name = target_index(tokens, keyword)
    if words[name] in ("ALL", "FIRST") and words[name + 1] in ("INTO", "WHEN"):
        intos = [at for at in tokens.level(name, stop) if words[at] == "INTO"]
        writes = [write for at in intos for write in write_at(statement, number, "insert", at, at + 1)]
        body = next((at for at in tokens.level(intos[-1] if intos else name, stop) if opens_query(tokens, at)), stop)
        return writes, body
    body = query_start(tokens, name, stop)
    if words[tokens.skip(name, ("LOCAL",))] == "DIRECTORY" and STRING in words[name + 1 : name + 3]:
        return [], body
    head = words[keyword:name]
    actions: tuple[str, ...] = ()
    if "REPLACE" in head or "OVERWRITE" in head or words[tokens.dotted(name)[1]] == "REPLACE":
        actions = ("delete", "insert")
    elif head[0] == "UPSERT" or any(
        words[at] == "UPDATE" and words[at - 1] in ("DO", "KEY") for at in tokens.level(name, stop)
    ):
        actions = ("insert", "update")
    writes = write_at(statement, number, "replace" if "REPLACE" in head else "insert", keyword, name)
    return [replace(write, actions=actions) if actions else write for write in writes], body


def unparsed_change(statement: DataStatement, number: int) -> list[WriteClause]:
    """The target of an UPDATE, DELETE or MERGE that the parser rejected."""
    tokens, words = statement.tokens, statement.tokens.words
    name = target_index(tokens, statement.verb)
    writes = write_at(statement, number, words[statement.verb].lower(), statement.verb, name)
    parts = tokens.dotted(name)[0]
    if len(parts) != 1 or not writes:
        return writes
    for at in tokens.level(name, statement.stop):
        if words[at] in ("FROM", "JOIN", ","):
            table, after = table_at(statement, at + 1)
            alias = tokens.skip(after, ("AS",))
            if (
                table
                and words[alias] not in _NOT_AN_ALIAS
                and tokens.dotted(alias)[0][:1] in ([parts[0]], [parts[0].lower()], [parts[0].upper()])
            ):
                return [replace(writes[0], table=table)]
    return writes


def truncate_writes(statement: DataStatement, number: int) -> list[WriteClause]:
    tokens, words = statement.tokens, statement.tokens.words
    first = skip_if_exists(tokens, tokens.skip(statement.verb + 1, ("TABLE", "MATERIALIZED", "VIEW")))
    names = [tokens.skip(start, ("ONLY",)) for start, _ in tokens.split(first, statement.stop)]
    operation = words[statement.verb].lower()
    cascades = tokens.find(("CASCADE",), first, statement.stop) < statement.stop
    return [
        replace(write, reach="cascade" if cascades else "only" if words[name - 1] == "ONLY" else "")
        for name in names
        for write in write_at(statement, number, operation, statement.verb, name)
    ]


def bare_read(statement: DataStatement, name: int) -> list[Relation]:
    table, after = table_at(statement, name)
    return [Relation("table", table.name, *statement.tokens.span(name, after - 1), table)] if table else []


def load(statement: DataStatement, number: int) -> tuple[list[WriteClause], list[Relation]]:
    """The writes and reads of a statement that moves rows between a table and files."""
    tokens, words = statement.tokens, statement.tokens.words
    verb, stop = statement.verb, statement.stop
    operation, name = "load", stop
    if words[verb] == "BULK":
        name = verb + 2
    elif words[verb] in ("LOAD", "IMPORT"):
        keyword = tokens.find(("INTO", "OVERWRITE", "TABLE"), verb, stop)
        name = tokens.skip(keyword, ("OVERWRITE", "INTO", "TEMP", "TABLE"))
    elif words[verb] == "APPLY":
        source = tokens.skip(tokens.find(("FROM",), verb, stop) + 1, ("STREAM", "("))
        return write_at(statement, number, "merge", verb, verb + 3), bare_read(statement, source)
    elif words[verb] == "EXCHANGE":
        names = verb + 2, tokens.find(("AND",), verb, stop) + 1
        return [write for at in names for write in write_at(statement, number, "swap", verb, at)], []
    elif words[verb] in ("UPDATETEXT", "WRITETEXT"):
        parts, after = tokens.dotted(tokens.skip(verb + 1, ("BULK",)))
        tables = [statement.context.table(tokens, parts[:-1])] if len(parts) > 1 else []
        return [WriteClause("update", *tokens.span(verb, after - 1), number, table) for table in tables], []
    elif words[verb] in ("REFRESH", "RESTORE", "UNDROP", "FLASHBACK"):
        operation = "refresh" if words[verb] == "REFRESH" else "replace"
        name = tokens.skip(verb + 1, ("MATERIALIZED", "VIEW", "CONCURRENTLY", "TABLE"))
    elif words[verb] in ("EXPORT", "TABLE", "CACHE"):
        table = tokens.find(("TABLE",), verb, min(verb + 3, stop))
        return [], bare_read(statement, table + 1) if words[table] == "TABLE" else []
    elif words[verb + 1] == "INTO":
        name = verb + 2
        if words[name] == STRING or tokens.text(name, min(name + 1, stop)).startswith("@"):
            return [], bare_read(statement, tokens.find(("FROM",), name, stop) + 1)
    else:
        name = tokens.skip(verb + 1, ("BINARY",))
        direction = tokens.find(("FROM", "TO"), name, stop)
        if words[direction] == "TO":
            return [], bare_read(statement, name)
        name = name if words[direction] == "FROM" else stop
    return write_at(statement, number, operation, verb, name), []


def unload_of(statement: DataStatement, number: int, query: int) -> Unload | None:
    """For a statement that writes no table. `query` is its outermost."""
    tokens, words, verb, stop = statement.tokens, statement.tokens.words, statement.verb, statement.stop
    span = tokens.span(verb, verb)
    if words[verb] in ("COPY", "EXPORT"):
        stage = _stage(statement, verb + 2) if words[verb + 1] == "INTO" else None
        if query != NO_QUERY:
            return Unload(*span, stage, query)
        opener = tokens.dotted(verb + 1)[1]
        listed = tokens.split(opener + 1, tokens.closers.get(opener, opener))
        columns = tuple(tokens.items[at].text for at, _ in listed)
        return next((Unload(*span, stage, table=each, columns=columns) for each in load(statement, number)[1]), None)
    to_file = tokens.find(("OUTFILE", "DUMPFILE", "DIRECTORY"), verb, stop)
    is_unload = (
        statement.context.unloads
        or words[statement.start - 2 : statement.start] == ["UNLOAD", "("]
        or (words[statement.start - 1] == "UNLOAD")
        or (to_file < stop and words[to_file - 1] in ("INTO", "OVERWRITE", "LOCAL"))
    )
    return Unload(*span, query=query) if is_unload and query != NO_QUERY else None


def _stage(statement: DataStatement, at: int) -> TableName | None:
    """Without the path in it, which is a literal."""
    tokens = statement.tokens
    text = tokens.items[at].text if tokens.words[at] == STRING else tokens.text(at, statement.stop)
    return statement.context.table(tokens, list(split_name(found[1]))) if (found := _STAGE.match(text)) else None
