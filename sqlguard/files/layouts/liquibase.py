"""Liquibase runs the changes of its root changelog and of all that this includes, in the order in which they stand."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import Any

from yaml import YAMLError

from sqlguard.files.layouts.spelling import SERIAL, TOOLS, Call, Text, filled, quoted, type_of
from sqlguard.files.vote import folder_of
from sqlguard.model.sources import UNKNOWN, Checkout, Member, Order, SchemaSource, SqlStep, order_of
from sqlguard.reading.excerpt import Excerpt
from sqlguard.reading.hosts import markup
from sqlguard.reading.hosts.sqmake import composed

_LIQUIBASE = TOOLS["liquibase"]
_PROPERTY = re.compile(r"\$\{([^{}]*)\}")
_TYPE = re.compile(r"(?:java\.sql\.types\.)?([^(]*?)\s*(?:\((\d+)(?:,\s*(\d+))?\))?", re.I)
_REFERENCE = re.compile(r"\s*([\w.]+)\s*\((.*)\)\s*")
_CONDITIONS = {"dbms", "context", "contexts", "contextFilter", "labels", "failOnError", "preConditions"}


def members(checkout: Checkout, candidates: list[str]) -> Iterator[tuple[str, Member]]:
    logs = {path: _entries(path, text) for path in candidates if "databaseChangeLog" in (text := checkout.text(path))}
    runs = {path: [(each, _files(checkout, path, each, logs)) for each in logs[path]] for path in logs}
    for root in sorted(logs.keys() - {path for listed in runs.values() for _, paths in listed for path in paths}):
        places: dict[str, Order] = {}
        classes: dict[str, Order] = {}
        steps: dict[str, list[SqlStep]] = {path: [] for path in logs}
        properties: dict[str, str] = {}
        unread: tuple[str, Order] = ("", ())
        last = ""
        for at, (path, entry) in enumerate(_flattened(root, runs)):
            if entry and entry.name == "property":
                name, value = str(entry.named.get("name")), str(entry.named.get("value", UNKNOWN))
                # One that depends on the server or the context is known only if its definitions agree.
                if properties.setdefault(name, value) != value and _CONDITIONS & entry.named.keys():
                    properties[name] = UNKNOWN
            elif made := (list(_steps(entry, properties)) if entry else [None]):
                # A file has one place in the order, so its changes must not lie on both sides of another's.
                is_lost = (path in places and path != last) or path not in checkout.scripts
                unread = (path, order_of(str(at))) if entry and is_lost else unread
                steps.setdefault(path, []).extend(filter(None, made))
                places.setdefault(path, order_of(str(at)))
                last = path
                if entry and (ending := entry.named.get("class", "").replace(".", "/")):
                    classes |= {each: places[path] for each in checkout.scripts if each.endswith(f"{ending}.java")}
        source = SchemaSource("migrations", root, unread=unread[0], unread_order=unread[1], tool="liquibase")
        yield from ((path, Member(source, order, role="history")) for path, order in classes.items())
        yield from ((path, Member(source, order, steps=tuple(steps[path]) or None)) for path, order in places.items())


def _flattened(root: str, runs: Mapping[str, list[tuple[Call, list[str]]]]) -> Iterator[tuple[str, Call | None]]:
    """Yield each script, and each change or property with its changelog."""
    pending: list[tuple[str, Call | None]] = [(root, None)]
    seen = set()
    while pending:
        path, entry = pending.pop()
        if entry or path not in runs:
            yield path, entry
        elif path not in seen:
            seen.add(path)
            for each, paths in reversed(runs[path]):
                pending += [(other, None) for other in reversed(paths)] or [(path, each)]


def _files(checkout: Checkout, log: str, entry: Call, logs: Mapping[str, object]) -> list[str]:
    """Return the files that an entry runs. The class path may be any folder above its changelog."""
    given = re.sub(r"^classpath\*?:|^/", "", str(entry.named.get("file") or entry.named.get("path")))
    bases = [log[: each.end()] for each in re.finditer("^|/", log)][::-1]
    for base in bases[:1] if entry.named.get("relativeToChangelogFile") == "true" else bases:
        place = posixpath.normpath(base + given)
        if entry.name in ("include", "sqlFile") and (place in checkout.scripts or place in logs):
            return [place]
        inside = folder_of(log) if place == "." else f"{place}/"
        every = {*checkout.scripts, *logs} - {log} if entry.name == "includeAll" else ()
        if found := sorted(each for each in every if each.startswith(inside)):
            return found
    return []


def _steps(change: Call, properties: Mapping[str, str]) -> Iterator[SqlStep]:
    values = _values(change, properties)
    if change.name == "sql":
        yield from change.running(values.get("sql") or values.get("text"))
    elif change.name not in _LIQUIBASE["changes"]:
        yield from change.unread(filter(None, [values.get("tableName")]))
    else:
        children = (each for each in change.args if each.name == "column")
        columns = [_column(each, properties) for each in children]
        for each in columns if change.name in ("addColumn", "dropColumn") and columns else [None]:
            given = values | _listed([each] if each else columns) | (each or {})
            yield from change.steps(filled(_LIQUIBASE["changes"][change.name], given))


def _values(entry: Call, properties: Mapping[str, str]) -> dict[str, Any]:
    """Return an entry's attributes with their properties filled in, and its names as PostgreSQL would keep them."""
    values: dict[str, Any] = {}
    for key, text in entry.named.items():
        value = _PROPERTY.sub(lambda found: properties.get(found[1], UNKNOWN), text)
        value = value.lower() if value.isupper() and key.endswith(("name", "Name", "Names")) else value
        values[key] = [each.strip() for each in value.split(",")] if key.endswith("Names") else Text(value, text.at)
    default = next((key for key in values if key.startswith("defaultValue") and not key.endswith("Name")), "")
    values["expression" if default.endswith(("Numeric", "Boolean", "Computed")) else "default"] = values.get(default)
    return values | {key: _type(values[key]) for key in ("type", "newDataType") if key in values}


def _column(entry: Call, properties: Mapping[str, str]) -> dict[str, Any]:
    constraints = next((each for each in entry.args if each.name == "constraints"), Call())
    values = _values(constraints, properties) | _values(entry, properties)
    if found := _REFERENCE.fullmatch(values.get("references", "")):
        values |= {"parent": ".".join(map(quoted, found[1].lower().split("."))), "keys": found[2].lower().split()}
    serial = SERIAL if values.get("autoIncrement") == "true" else None
    return {"type": UNKNOWN, "columnName": values.get("name")} | values | {"serial": serial}


def _listed(columns: list[dict[str, Any]]) -> dict[str, Any]:
    """Return the values that stand for a change's list of columns."""
    keyed = [each for each in columns if each.get("primaryKey") == "true"]
    key = keyed[0] | {"key": [each.get("name") for each in keyed]} if keyed else {}
    elements = [sql for each in columns for sql in filled([_LIQUIBASE["column"]], each)]
    elements += filled([_LIQUIBASE["key"]], key)
    names = [None if each.get("computed") else each.get("name") for each in columns] or None
    return {"elements": ", ".join(elements), "names": names, "added": ", ADD ".join(elements)}


def _type(written: str) -> str:
    """A type that Liquibase has no name for is the server's own."""
    found = _TYPE.fullmatch(written)
    if found and (template := _LIQUIBASE["types"].get(found[1].lower())) is not None:
        return type_of(template, Call(args=[int(each[:9]) for each in found.groups()[1:] if each]))
    return UNKNOWN if UNKNOWN in written else written


def _entries(path: str, text: str) -> list[Call]:
    """Return a changelog's properties, includes and changes. One that is not valid is a change that is not known."""
    try:
        roots = _in_xml(markup.parse(Excerpt(text))[0], 5).args if path.endswith(".xml") else _in_yaml(text)
    except ValueError, YAMLError:
        return [Call()]
    found = []
    for entry in (each for root in roots if root.name == "databaseChangeLog" for each in root.args):
        is_guarded = not _CONDITIONS.isdisjoint([*entry.named, *(each.name for each in entry.args)])
        for each in [entry] if entry.name != "changeSet" else entry.args * (entry.named.get("ignore") != "true"):
            each.is_guarded = is_guarded or "dbms" in each.named
            found.append(each)
    return found


def _in_xml(element: markup.Element, depth: int) -> Call:
    at = element.start, element.tag_end
    named = {key: Text(value, at) for key, value in element.attributes.items()}
    if element.name in ("sql", "createView"):
        start = max((each.end for each in element.children), default=0)
        text = re.sub(r"(?s)<comment>.*?</comment>", "", element.text.text) if start else element.text.text
        named["text"] = Text(text, (element.tag_end, max(element.end, element.tag_end)))
    return Call(element.name, [_in_xml(each, depth - 1) for each in element.children if depth], named, at)


def _in_yaml(text: str) -> list[Call]:
    # An alias can make a few lines into millions.
    left = iter(range(len(text)))

    def entry(name: str, at: tuple[int, int], nodes: list[Any], depth: int) -> Call:
        call = Call(name, at=at)
        for key, value in (pair for node in nodes if node.id == "mapping" and depth for pair in node.value):
            span, items = (key.start_mark.index, key.end_mark.index), value.value if value.id == "sequence" else [value]
            if next(left, None) is None:
                raise ValueError("it has too many aliases")
            if value.id == "scalar":
                call.named[str(key.value)] = Text(value.value, (value.start_mark.index, value.end_mark.index))
            elif key.value in ("changes", "columns"):
                call.args += entry("", span, items, depth).args
            else:
                call.args.append(entry(str(key.value), span, items, depth - 1))
            if value.id == "scalar" and (name, key.value) == ("", "sql"):
                call.args.append(Call("sql", named={"sql": call.named["sql"]}, at=span))
        return call

    return entry("root", (0, 1), list(filter(None, [composed(text)])), 6).args
