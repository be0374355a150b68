"""SSIS packages: their SQL tasks, and the sources, lookups, commands and destinations of their data flows."""

from collections.abc import Iterator

from sqlguard.reading.excerpt import Excerpt, concatenate
from sqlguard.reading.hosts import markup, shapes
from sqlguard.reading.hosts.host import Found, HostFile, Sql
from sqlguard.reading.hosts.markup import Element, around

_TABLES = ("OpenRowset", "TableOrViewName", "BulkInsertTableName")
# An OLE DB component keeps the properties of every access mode that it has had.
_BY_COMMAND, _BY_VARIABLE, _FAST_LOAD = "2", ("1", "3", "4"), "3"


def read(file: HostFile) -> Iterator[Found]:
    return markup.read(file, _package)


def _package(file: HostFile, package: Element) -> Iterator[Found]:
    pending = [package]
    while pending:
        element = pending.pop()
        if _is_disabled(element):
            continue
        pending += reversed(element.children)
        if element.name == "SqlTaskData":
            is_inline = element.attributes.get("SqlStmtSourceType", "DirectInput") == "DirectInput"
            if is_inline and (sql := element.attribute("SqlStatementSource")):
                yield Sql(sql, "piece" if element.attributes.get("IsStoredProc") == "True" else "script")
        elif element.name == "component":
            yield from _component(file, element)
        # The value that a variable was saved with may be only an example of what its expression gives.
        elif element.name == "VariableValue" and shapes.is_statement(shapes.code_of(element.text.text)):
            yield Sql(element.text, "piece")


def _is_disabled(element: Element) -> bool:
    """Before SQL Server 2012, attributes were `Property` elements."""
    old = (each.text.text for each in element.children if each.attributes.get("Name") == "Disabled")
    return element.attributes.get("Disabled", next(old, "0")) in ("True", "-1")


def _component(file: HostFile, component: Element) -> Iterator[Sql]:
    listed = (each for group in component.children if group.name == "properties" for each in group.children)
    properties = {each.attributes.get("name"): each.text for each in listed if each.text.text.strip()}
    mode = properties["AccessMode"].text.strip() if "AccessMode" in properties else ""
    command, table = properties.get("SqlCommand"), next(filter(None, map(properties.get, _TABLES)), None)
    is_destination = any(component.find("input")) or "Destination" in component.attributes.get("componentClassID", "")
    if mode in _BY_VARIABLE and "OpenRowset" in properties and not (is_destination and mode == _FAST_LOAD):
        return
    if command and (mode in ("", _BY_COMMAND) or not table):
        yield Sql(command)
    # A workbook's sheet is no table.
    elif table and "$" not in table.text and "Excel" not in component.attributes.get("componentClassID", ""):
        yield Sql(_load(file, component, table) if is_destination else around("SELECT * FROM ", table, ""), "run")


def _load(file: HostFile, component: Element, table: Excerpt) -> Excerpt:
    """The INSERT that a destination amounts to, with the columns that are mapped."""
    mapped = {each.attributes.get("externalMetadataColumnId") for each in component.find("inputColumn")} - {None}
    columns = [
        name
        for each in component.find("externalMetadataColumn")
        if each.attributes.get("refId", each.attributes.get("id")) in mapped and (name := each.attribute("name"))
    ]
    quotes = '""' if table.text.startswith('"') else "[]"
    listed = [around(f"{',' if at else '('}{quotes[0]}", name, quotes[1]) for at, name in enumerate(columns)]
    values = f"{')' * bool(columns)} VALUES ({file.unknown()})"
    return concatenate([around("INSERT INTO ", table, " "), *listed, table.stand_in(0, len(table.text), values)])
