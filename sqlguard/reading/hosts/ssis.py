"""The SQL tasks and data flows of SSIS packages. A data flow is read as the statements that it amounts to."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

from sqlguard.reading.excerpt import Excerpt, concatenate
from sqlguard.reading.hosts import markup, shapes
from sqlguard.reading.hosts.host import Certainty, Found, HostFile, Sql
from sqlguard.reading.hosts.markup import Element, around

_TABLES = ("OpenRowset", "TableOrViewName", "BulkInsertTableName")
# An OLE DB component keeps the properties of every access mode that it has had.
_BY_COMMAND, _BY_VARIABLE, _FAST_LOAD = "2", ("1", "3", "4"), "3"
_CATALOG = re.compile(r"(?i)[\";>]\s*(?:initial catalog|database)\s*=\s*([\w .-]+)")
_OTHER_SERVER = re.compile(
    r"(?i)provider\s*=\s*(?!sqlncli|sqloledb|msoledbsql)\w|creationname(?:=\"|\">)(?!oledb|ado\.net:\S*sqlclient)"
)
_GIVES_ROWS = re.compile(r"(?i)[()]|\b(?P<joined>(?:union(?:\s+all)?|except|intersect)\s+)?(?:select|exec|execute)\b")


class _Source(NamedTuple):
    """The temp table that stands for a component's rows, and one of its columns."""

    table: str
    column: str


def read(file: HostFile) -> Iterator[Found]:
    return markup.read(file, lambda file, package: _Package(file, package).sql())


class _Package:
    def __init__(self, file: HostFile, package: Element) -> None:
        self._file, self._package = file, package
        self._managers = {key: each for each in package.find("ConnectionManager") for key in _ids(each)}
        # A task names a connection of the project by its id alone, and a component by its name too.
        self._shared = {
            each.attributes.get("connectionManagerID", "").partition(":")[0]: found[1]
            for each in package.find("connection")
            if (found := re.fullmatch(r"Project\.\w+\[(.+)\]", each.attributes.get("connectionManagerRefId", "")))
        }
        self._settings = cache(self._settings_of)
        self._names: Counter[str] = Counter()

    def sql(self) -> Iterator[Sql]:
        pending = [self._package]
        while pending:
            element = pending.pop()
            if _is_disabled(element):
                continue
            if components := [each for each in element.children if each.name == "component"]:
                yield from self._data_flow(components)
            pending += (each for each in reversed(element.children) if each.name != "component")
            if element.name == "SqlTaskData":
                is_inline = element.attributes.get("SqlStmtSourceType", "DirectInput") == "DirectInput"
                if is_inline and (sql := element.attribute("SqlStatementSource")):
                    is_call = element.attributes.get("IsStoredProc") == "True"
                    yield self._on(element.attributes.get("Connection", ""), sql, "piece" if is_call else "script")
            # The value that a variable was saved with may be only an example of what its expression gives.
            elif element.name == "VariableValue" and shapes.is_statement(shapes.code_of(element.text.text)):
                yield Sql(element.text, "piece")

    def _settings_of(self, connection: str) -> str:
        """Return the XML of a connection manager, or nothing if it is not found."""
        if manager := self._managers.get(connection):
            return self._file.text[manager.start : manager.end]
        name = self._shared.get(connection)
        shared = name and self._file.holes.library.ask("script", f"{name}.conmgr")
        return str(shared.text) if shared else ""

    def _on(self, connection: str, sql: Excerpt, certainty: Certainty) -> Sql:
        """Place SQL in its connection's database. That of another kind of server is not T-SQL, and proves nothing."""
        settings = self._settings(connection.removesuffix(":external"))
        if _OTHER_SERVER.search(settings):
            return Sql(around(f"USE {self._file.unknown('connection')};\n", sql, ""), "mixed")
        catalog = _CATALOG.search(settings)
        return Sql(around(f"USE [{catalog[1].strip()}];\n", sql, "") if catalog else sql, certainty)

    def _data_flow(self, components: list[Element]) -> Iterator[Sql]:
        """Each source fills a temp table, which the destinations then read."""
        sources: dict[str, _Source] = {}
        loads = []
        for component in components:
            command, table = _command_or_table(component)
            connections = (each.attributes.get("connectionManagerID", "") for each in component.find("connection"))
            on, temp = partial(self._on, next(connections, "")), self._temp_table(component)
            columns = dict(_outputs(component))
            if table and _is_destination(component):
                loads.append((on, component, table))
            elif table:
                yield on(around(f"SELECT * INTO {temp} FROM " if columns else "SELECT * FROM ", table, ""), "run")
            elif command:
                yield on(self._filling(temp, component, command) if columns else command, "script")
            if (command or table) and not (table and _is_destination(component)):
                sources |= {lineage: _Source(temp, column) for lineage, column in columns.items()}
        yield from (on(self._load(component, table, sources), "run") for on, component, table in loads)

    def _temp_table(self, component: Element) -> str:
        name = re.sub(r"\W", "_", component.attributes.get("name", "source"))
        self._names[name.lower()] += 1
        count = self._names[name.lower()]
        return f"#{name}_{count}" if count > 1 else f"#{name}"

    def _filling(self, temp: str, component: Element, command: Excerpt) -> Excerpt:
        """Put an INSERT before the last statement that gives rows. The server may give more columns than are listed."""
        start, depth = None, 0
        for found in _GIVES_ROWS.finditer(shapes.code_of(command.text)):
            depth += (found[0] == "(") - (found[0] == ")")
            if not depth and found[0] != ")" and not found["joined"]:
                start = found.start()
        listed = (each for output in component.find("output") for each in output.find("externalMetadataColumn"))
        names = [*(_quoted(each.attributes.get("name", "")) for each in listed), self._file.unknown()]
        insert = f"INSERT INTO {temp} ({', '.join(names)}) "
        return command if start is None else command.edit([(start, start, insert)])

    def _load(self, component: Element, table: Excerpt, sources: dict[str, _Source]) -> Excerpt:
        """Return the INSERT that a destination amounts to. A transformed column may come from any source."""
        mapped = {each.attributes.get("externalMetadataColumnId"): each for each in component.find("inputColumn")}
        columns = [
            (name, sources.get(given.attributes.get("lineageId", "")))
            for each in component.find("externalMetadataColumn")
            if (given := mapped.get(_id(each))) and (name := each.attribute("name"))
        ]
        unknown, quotes = self._file.unknown(), '""' if table.text.startswith('"') else "[]"
        temps = dict.fromkeys(each.table for each in sources.values())
        from_any = " + ".join(f"(SELECT {unknown} FROM {temp})" for temp in temps) or unknown
        listed = [around(f"{',' if at else '('}{quotes[0]}", name, quotes[1]) for at, (name, _) in enumerate(columns)]
        values = [
            name.stand_in(
                0,
                len(name.text),
                ", " * bool(at) + (f"(SELECT {_quoted(source.column)} FROM {source.table})" if source else from_any),
            )
            for at, (name, source) in enumerate(columns)
        ]
        whole = partial(table.stand_in, 0, len(table.text))
        rest = [whole(") VALUES ("), *values, whole(")")] if columns else [whole(f" VALUES ({unknown})")]
        return concatenate([around("INSERT INTO ", table, " "), *listed, *rest])


def _quoted(name: str) -> str:
    return f"[{name.replace(']', ']]')}]"


def _id(element: Element) -> str:
    """Before SQL Server 2012, elements had numbers."""
    return element.attributes.get("refId") or element.attributes.get("id", "")


def _property(element: Element, name: str) -> str:
    """Before SQL Server 2012, attributes were `Property` elements."""
    old = (each.text.text for each in element.children if each.attributes.get("Name") == name)
    return element.attributes.get(name) or next(old, "")


def _ids(manager: Element) -> Iterator[str]:
    return filter(None, (_id(manager), _property(manager, "DTSID")))


def _is_disabled(element: Element) -> bool:
    return _property(element, "Disabled") in ("True", "-1")


def _is_destination(component: Element) -> bool:
    return any(component.find("input")) or "Destination" in component.attributes.get("componentClassID", "")


def _command_or_table(component: Element) -> tuple[Excerpt | None, Excerpt | None]:
    """Return whichever its access mode uses, and neither if a variable gives it."""
    listed = (each for group in component.children if group.name == "properties" for each in group.children)
    properties = {each.attributes.get("name"): each.text for each in listed if each.text.text.strip()}
    mode = properties["AccessMode"].text.strip() if "AccessMode" in properties else ""
    command, table = properties.get("SqlCommand"), next(filter(None, map(properties.get, _TABLES)), None)
    if mode in _BY_VARIABLE and "OpenRowset" in properties and not (_is_destination(component) and mode == _FAST_LOAD):
        return None, None
    if command and (mode in ("", _BY_COMMAND) or not table):
        return command, None
    is_sheet = not table or "$" in table.text or "Excel" in component.attributes.get("componentClassID", "")
    return None, None if is_sheet else table


def _outputs(component: Element) -> Iterator[tuple[str, str]]:
    """Yield each output column's lineage id, with the name of the server's column that it holds."""
    external = {_id(each): each.attributes.get("name") for each in component.find("externalMetadataColumn")}
    for column in component.find("outputColumn"):
        if name := external.get(column.attributes.get("externalMetadataColumnId", "?")):
            yield column.attributes.get("lineageId", ""), name
