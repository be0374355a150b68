"""Liquibase runs what its root changelog includes, in the order in which that stands."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from xml.etree import ElementTree

from sqlguard.files.vote import folder_of
from sqlguard.model.sources import Checkout, Member, SchemaSource, order_of

# The parts of a changelog that change no table by themselves. Any other is a step that is not read.
_INERT = {"databaseChangeLog", "changeSet", "comment", "property", "tagDatabase", "validCheckSum"}
_SKIPPED = {"preConditions", "rollback"}
# An element's name, and its attributes.
_Entry = tuple[str, Mapping[str, str]]


def members(checkout: Checkout, candidates: list[str]) -> Iterator[tuple[str, Member]]:
    texts = {path: checkout.read(path) or b"" for path in candidates}
    logs = {path: data for path, data in texts.items() if b"databaseChangeLog" in data}
    # A changelog that names no other file runs no script.
    steps = {
        path: list(_steps(checkout, path, data, logs)) if re.search(b"include|sqlFile", data) else [""]
        for path, data in logs.items()
    }
    for root in sorted(steps.keys() - {each for listed in steps.values() for each in listed}):
        ordered = [(order_of(str(at)), path) for at, path in enumerate(_flattened(root, steps))]
        order, unread = max((each for each in ordered if each[1] not in checkout.scripts), default=((), ""))
        source = SchemaSource("migrations", root, unread=unread, unread_order=order)
        yield from ((path, Member(source, order)) for order, path in ordered)


def _flattened(root: str, steps: Mapping[str, list[str]]) -> Iterator[str]:
    """Each script, and a changelog wherever it has changes of its own."""
    pending, seen = [(root, root)], set()
    while pending:
        log, path = pending.pop()
        if path not in steps:
            yield path or log
        elif path not in seen:
            seen.add(path)
            pending += [(path, each) for each in reversed(steps[path])]


def _steps(checkout: Checkout, log: str, data: bytes, logs: Mapping[str, bytes]) -> Iterator[str]:
    """The files that a changelog runs. An empty path stands for a change that is written in the changelog."""
    for name, attributes in _entries(log, data):
        if name not in ("include", "includeAll", "sqlFile"):
            yield from [""] * (name not in _INERT)
            continue
        given = re.sub(r"^classpath\*?:|^/", "", attributes.get("file") or attributes.get("path") or "")
        # The class path may be any folder above the changelog.
        bases = [log[: each.end()] for each in re.finditer("^|/", log)][::-1]
        for base in bases[:1] if attributes.get("relativeToChangelogFile") == "true" else bases:
            place = posixpath.normpath(base + given)
            if name == "includeAll":
                inside = folder_of(log) if place == "." else f"{place}/"
                found = sorted(each for each in (*checkout.scripts, *logs) if each.startswith(inside) and each != log)
            else:
                found = [place] * (place in checkout.scripts or place in logs)
            if found:
                yield from found
                break
        else:
            yield ""


def _entries(path: str, data: bytes) -> list[_Entry]:
    if path.endswith(".xml"):
        try:
            return list(_in_xml(ElementTree.fromstring(data)))
        except ElementTree.ParseError, ValueError, LookupError, RecursionError:
            return [("unreadable", {})]
    import yaml

    try:
        return list(_in_yaml(yaml.load(data, yaml.BaseLoader)))
    except yaml.YAMLError, RecursionError:
        return [("unreadable", {})]


def _in_xml(element: ElementTree.Element) -> Iterator[_Entry]:
    name = element.tag.rpartition("}")[2]
    if name not in _SKIPPED:
        yield name, element.attrib
    for child in element if name in _INERT else ():
        yield from _in_xml(child)


def _in_yaml(node: object) -> Iterator[_Entry]:
    for item in node if isinstance(node, list) else [node]:
        for name, value in item.items() if isinstance(item, dict) else ():
            if name == "databaseChangeLog":
                yield from _in_yaml(value)
            elif name == "changeSet" and isinstance(value, dict):
                yield from _in_yaml(value.get("changes"))
            elif name not in _SKIPPED:
                yield name, {key: str(each) for key, each in value.items()} if isinstance(value, dict) else {}
