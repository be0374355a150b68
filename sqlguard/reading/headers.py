"""Read a routine's header: its name, its parameters and what it returns."""

from typing import Literal

from msgspec.structs import replace

from sqlguard.model.dialects import word_set
from sqlguard.model.names import TableName
from sqlguard.model.routines import Parameter, Routine
from sqlguard.reading.calls import listed_items
from sqlguard.reading.context import Context
from sqlguard.reading.declarations import declaration_at, type_end
from sqlguard.reading.excerpt import HOLE
from sqlguard.reading.starters import skip_if_exists
from sqlguard.reading.tokens import Tokens

# A type's body is like a package's: its methods see names that another statement declares.
_KINDS = {"PROC": "procedure", "TABLE": "function", "TYPE": "package"}
_EVENTS = word_set("INSERT UPDATE DELETE TRUNCATE")
_MODES = word_set("IN OUT INOUT VARIADIC")
# A table-valued parameter that is left out is empty.
_OPTIONAL = word_set("DEFAULT = := READONLY")
_ENDS_HEADER = word_set("AS IS BEGIN DECLARE ;")
# After one of these, a parameter's first word was the start of its type.
_CONTINUES_TYPE = word_set("PRECISION VARYING WITH WITHOUT DEFAULT ARRAY")


def read_header(tokens: Tokens, kind_at: int, context: Context, package: Routine | None = None) -> Routine | None:
    """The routine whose kind is named at `kind_at`."""
    words = tokens.words
    name_at = skip_if_exists(tokens, tokens.skip(kind_at + 1, ("BODY", "FUNCTION")))
    parts, after = tokens.dotted(name_at)
    if not parts or not parts[-1]:
        return None
    name = context.created(tokens, parts)
    if package:
        name = TableName(name.name, package.name.name, package.name.schema)
    routine = Routine(_KINDS.get(words[kind_at], words[kind_at].lower()), name, *tokens.span(name_at, after - 1))
    if routine.kind == "trigger":
        parts = tokens.dotted(tokens.find(("ON", "AS"), after, tokens.count) + 1)[0]
        return _with_events(tokens, replace(routine, table=context.table(tokens, parts) if parts else None), after)
    first, stop = _parameter_list(tokens, after)
    items = list(listed_items(tokens, first, stop))
    parameters = tuple(_parameter(tokens, *item) for item in items)
    # A function that only names its class or library has whatever parameters that has.
    is_foreign = routine.kind != "procedure" and words[after] != "(" and not tokens.dialect.has_packages
    is_hidden = HOLE in words[after] or any(HOLE in words[start] or HOLE in words[stop - 1] for start, stop in items)
    if not (is_foreign or is_hidden or _is_overloaded_macro(tokens, routine, stop) or context.assembled):
        routine = replace(routine, parameters=parameters)
    if not tokens.dialect.bare_variables:
        declared = (declaration_at(tokens, start, context) for start, _ in items)
        routine = replace(routine, declarations=tuple(filter(None, declared)))
    if routine.kind == "function":
        routine = _with_columns(routine, [each for each in parameters if each.mode in ("out", "inout")])
    return _with_returns(tokens, replace(routine, language=_language(tokens, stop)), stop, context)


def _with_columns(routine: Routine, columns: list[Parameter]) -> Routine:
    names, types = tuple(each.name for each in columns), tuple(each.type for each in columns)
    return replace(routine, columns=names, column_types=types)


def _language(tokens: Tokens, start: int) -> str:
    at = tokens.find(("LANGUAGE", "BEGIN", ";"), start, tokens.count)
    return tokens.items[at + 1].text.lower() if tokens.words[at] == "LANGUAGE" and at + 1 < tokens.count else ""


def _with_events(tokens: Tokens, trigger: Routine, start: int) -> Routine:
    """T-SQL lists them after the table, and others before it."""
    words = tokens.words
    on = tokens.find(("ON", "AS"), start, tokens.count)
    stop = on
    if _EVENTS.isdisjoint(words[start:on]):
        start = tokens.find(("FOR", "AFTER", "INSTEAD"), on, tokens.count)
        stop = tokens.find(("AS",), start, tokens.count)
    events = tuple(word.lower() for word in words[start:stop] if word in _EVENTS)
    first = next((at + 2 for at in range(start, stop) if words[at : at + 2] == ["UPDATE", "OF"]), stop)
    listed = tokens.split(first, tokens.find(("OR",), first, stop))
    columns = tuple(tokens.items[at].text.lower() for at, _ in listed)
    is_after = "AFTER" in words[start:stop] or (words[start] == "FOR" and start > on)
    return replace(trigger, events=events, event_columns=columns, is_after=is_after)


def _is_overloaded_macro(tokens: Tokens, routine: Routine, closer: int) -> bool:
    """DuckDB defines all overloads at once: `m(a) AS a, (a, b) AS a + b`."""
    if routine.kind == "procedure" or tokens.words[closer + 1] != "AS" or not tokens.dialect.struct_fields:
        return False
    words = tokens.words
    body = tokens.level(closer + 2, tokens.find((";",), closer + 2, tokens.count))
    return any(words[at : at + 2] == [",", "("] and words[tokens.after(at + 1)] == "AS" for at in body)


def _parameter_list(tokens: Tokens, after: int) -> tuple[int, int]:
    """T-SQL needs no brackets around it, and may have AS before a type."""
    words = tokens.words
    # T-SQL numbers the members of a group of procedures, as in `p;1`.
    after += 2 * (words[after] == ";" and words[after + 1].isdigit())
    if after in tokens.closers:
        return after + 1, tokens.closers[after]
    if words[after].startswith("@"):
        for at in tokens.level(after, tokens.count):
            is_before_type = words[at - 1].startswith("@") and words[at - 2] != "="
            if words[at] in ("WITH", "FOR") or (words[at] == "AS" and not is_before_type):
                return after, at
    return after, after


def _parameter(tokens: Tokens, start: int, stop: int) -> Parameter:
    words = tokens.words
    spelled = {words[at] for at in tokens.level(start, stop)}
    mode: Literal["in", "out", "inout", "variadic"] = "in"
    if "VARIADIC" in spelled:
        mode = "variadic"
    elif "INOUT" in spelled or {"IN", "OUT"} <= spelled:
        mode = "inout"
    elif "OUT" in spelled or "OUTPUT" in words[start + 1 : stop]:
        mode = "inout" if words[start].startswith("@") else "out"
    at = min(tokens.skip(start, _MODES), stop - 1)
    has_type = at + 1 < stop and tokens.is_name(at + 1) and words[at + 1] not in _CONTINUES_TYPE
    is_named = has_type or tokens.dialect.inline_routines
    first = tokens.skip(at + is_named, _MODES | {"AS", "NOCOPY"})
    written = tokens.text(first, min(type_end(tokens, first), stop))
    return Parameter(tokens.items[at].text if is_named else "", mode, not spelled.isdisjoint(_OPTIONAL), written)


def _with_returns(tokens: Tokens, routine: Routine, start: int, context: Context) -> Routine:
    words = tokens.words
    stop = tokens.find(_ENDS_HEADER, start, tokens.count)
    keyword = tokens.find(("RETURNS",), start, stop)
    if keyword == stop:
        return routine
    at = tokens.skip(keyword + 1, ("SETOF",))
    if words[at] != "TABLE":
        parts = tokens.dotted(at)[0]
        result = tokens.text(at, type_end(tokens, at))
        return replace(routine, returns=context.table(tokens, parts) if parts else None, result=result)
    if at + 1 not in tokens.closers:
        return routine
    listed = listed_items(tokens, at + 2, tokens.closers[at + 1])
    named = ((tokens.items[name].text, tokens.text(name + 1, type_end(tokens, name + 1))) for name, _ in listed)
    return _with_columns(routine, [Parameter(name, type=written) for name, written in named])
