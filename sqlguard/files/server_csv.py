"""Read the result of `schema --query`, or a dump of `information_schema.columns`, as any client saves it."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from math import inf
from operator import itemgetter
from typing import Literal, NamedTuple

from sqlguard.catalogue.listings import Listed, Listing, listing_of
from sqlguard.catalogue.places import is_system
from sqlguard.catalogue.tables import ForeignKey, UniqueKey
from sqlguard.errors import UsageError
from sqlguard.model.ddl import ColumnDefinition
from sqlguard.model.findings import Location
from sqlguard.model.listing_rows import BEGIN, END, Row
from sqlguard.model.names import TableName

_RELATIONS = ("table", "view", "synonym")
_KEYS = ("primary key", "unique", "foreign key")
_KINDS = frozenset((BEGIN, END, *_RELATIONS, *_KEYS))
# What Oracle's dictionary and some consoles call them.
_OTHER_NAMES = {"owner": "table_schema", "column_id": "ordinal_position"}
_UNFIT = "this row lacks a table's name, a column's name or a position; save the result as CSV, with quotes"
_SEPARATORS = ",;\t|"
_LINES_BEFORE_THE_HEADER = 30
# What psql, sqlcmd, mysql and SQL*Plus print around the rows, the header of each page included.
_DECORATION = re.compile(r"(?i)[-+=|,;\s]*|\(?\d[\d,]* rows?\b.*|completion time:.*|.*\bcolumn_name\b.*")
_NOTHING = dict.fromkeys(("NULL", "null", "(null)", "[NULL]", "\\N"), "")
_ACTIONS: dict[str, Literal["", "delete", "update"]] = {
    "cascade": "delete",
    "set null": "update",
    "set default": "update",
}

# Where each field of a `Row` is in a line's cells. It may have to look at them.
_Layout = Callable[[list[str]], tuple[str, ...]]


class _Form(NamedTuple):
    separator: str
    # How many lines come before the first row.
    skipped: int
    layout: _Layout
    # The cells that every row has.
    width: int
    has_keys: bool


def read_csv(path: str, text: str, is_encoding_known: bool) -> Listing:
    lines = io.StringIO(text, newline="").readlines()
    form = next(_forms(lines), None)
    if not form:
        raise UsageError(
            f"{path}: no header with table_name and column_name is found; "
            "save the result of `sqlguard schema --query`, or of SELECT * FROM information_schema.columns"
        )
    parts: dict[tuple[str, str, str], list[tuple[int, Row]]] = defaultdict(list)
    marks = set()
    for line, row in _rows(path, lines, form):
        if row.kind in (BEGIN, END):
            marks.add(row.kind)
        elif not (is_encoding_known or (row.table_schema + row.table_name + row.column_name).isascii()):
            raise UsageError(f"{path}:{line}: the file is not Unicode; save it as UTF-8, or set `encoding`")
        else:
            parts[row.table_catalog.lower(), row.table_schema.lower(), row.table_name].append((line, row))
    if BEGIN in marks and END not in marks:
        raise UsageError(f"{path}: its last row, `{END}`, is missing, so it was cut short; save all of the result")
    named = ((_name(*rows[0][1][1:4]), rows) for rows in parts.values())
    tables = [_table(path, name, rows) for name, rows in named if not _is_servers_own(name)]
    if not tables:
        raise UsageError(f"{path}: it lists no table; run the query in the right database, as a user who can see them")
    return listing_of(path, tables, has_keys=form.has_keys)


def _forms(lines: list[str]) -> Iterator[_Form]:
    """The ways to read a file, by its header or else by its first row. SSMS saves no header unless it is told to."""
    for at, line in enumerate(lines[:_LINES_BEFORE_THE_HEADER]):
        for separator in _SEPARATORS:
            try:
                cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator), [])]
            except csv.Error:
                continue
            names = [_OTHER_NAMES.get(name := cell.lower().replace(" ", "_"), name) for cell in cells]
            if names[:5] == list(Row._fields[1:6]) and "is_nullable" in names[5:7]:
                yield _Form(separator, at + 1, _standard_row, 5, False)
            elif {"table_name", "column_name"} <= set(names):
                places = [names.index(field) if field in names else -1 for field in Row._fields]
                yield _Form(separator, at + 1, itemgetter(*places), max(places) + 1, "key_name" in names)
            elif len(cells) >= len(Row._fields) and cells[0] in _KINDS and cells[5].isdecimal():
                yield _Form(separator, at, itemgetter(*range(len(Row._fields))), len(Row._fields), True)
            elif len(cells) > 7 and cells[4].isdecimal() and _type_in(cells):
                yield _Form(separator, at, _standard_row, 5, False)


def _standard_row(cells: list[str]) -> tuple[str, ...]:
    """In the order that the standard gives `information_schema.columns`."""
    return "", *cells[:5], _type_in(cells), *[""] * (len(Row._fields) - 7)


def _type_in(cells: list[str]) -> str:
    """It follows `is_nullable`. SSMS leaves the commas of a default before that unquoted."""
    return next((cells[at + 1] for at in range(5, len(cells) - 1) if cells[at].strip() in ("YES", "NO")), "")


def _rows(path: str, lines: list[str], form: _Form) -> Iterator[tuple[int, Row]]:
    reader = csv.reader(islice(lines, form.skipped, None), delimiter=form.separator)
    try:
        for cells in reader:
            line = form.skipped + reader.line_num
            if row := _row(cells, form):
                yield line, row
            elif not _DECORATION.fullmatch(form.separator.join(cells).strip()):
                raise UsageError(f"{path}:{line}: {_UNFIT}")
    except csv.Error as error:
        raise UsageError(f"{path}:{form.skipped + reader.line_num}: {error}") from None


def _row(cells: list[str], form: _Form) -> Row | None:
    if len(cells) < form.width:
        return None
    # A field that the file lacks is read from the end.
    row = Row._make(map(str.strip, form.layout([*cells, ""])))
    if row.kind in (BEGIN, END):
        return row
    if not row.table_name.strip("-") or _position(row.ordinal_position) is None:
        return None
    if form.has_keys:
        return row if row.kind in _KINDS else None
    return Row("table", *row[1:]) if row.column_name else None


@cache
def _position(cell: str) -> float | None:
    """A spreadsheet may write `1.0`. A pseudo-column has none, and goes last."""
    if not _NOTHING.get(cell, cell):
        return inf
    return float(cell) if re.fullmatch(r"[0-9]+(?:\.0*)?", cell) else None


def _name(database: str, schema: str, table: str) -> TableName:
    # MySQL calls its one catalogue `def`.
    database, schema = _NOTHING.get(database, database * (database != "def")), _NOTHING.get(schema, schema)
    return TableName(table, schema, database if schema else "")


def _is_servers_own(name: TableName) -> bool:
    return is_system(TableName("", name.schema)) or name.known_schema.startswith(("pg_temp", "pg_toast"))


def _table(path: str, name: TableName, rows: list[tuple[int, Row]]) -> Listed:
    line, first = next((each for each in rows if each[1].kind in _RELATIONS), rows[0])
    table = Listed(name, first.kind if first.kind in _RELATIONS else "table", _at(path, line))
    has_positions = any(_position(row.ordinal_position) != inf for _, row in rows)
    columns: dict[str, ColumnDefinition] = {}
    keys: dict[tuple[str, str], list[tuple[int, Row]]] = defaultdict(list)
    for line, row in sorted(rows, key=lambda each: _position(each[1].ordinal_position) or 0):
        if row.kind == "synonym":
            table.synonym_for = _name(row.ref_catalog, row.ref_schema, row.ref_table)
        elif row.kind in _KEYS:
            keys[row.kind, row.key_name].append((line, row))
        elif row.column_name:
            is_pseudo = has_positions and _position(row.ordinal_position) == inf
            columns[row.column_name] = ColumnDefinition(
                row.column_name,
                type_name(row.data_type),
                _NOTHING.get(row.data_type, row.data_type),
                generation="generated" if row.remark == "generated" else "",
                is_hidden=row.remark == "hidden" or is_pseudo,
            )
    table.columns, table.incomplete = list(columns.values()), not columns
    for (kind, key_name), parts in keys.items():
        (line, row), own = parts[0], tuple(dict.fromkeys(each.column_name for _, each in parts))
        # An index on an expression is no key of the columns.
        if not columns.keys() >= set(own):
            continue
        if kind != "foreign key":
            table.unique_keys.append(UniqueKey(own, kind == "primary key", _at(path, line), key_name))
            continue
        referenced = tuple(dict.fromkeys(_NOTHING.get(each.ref_column, each.ref_column) for _, each in parts))
        key = ForeignKey(
            name,
            own,
            _name(row.ref_catalog or row.table_catalog, row.ref_schema, row.ref_table),
            referenced if all(referenced) else (),
            "declared",
            _at(path, line),
            name=key_name,
            on_delete=_ACTIONS.get(row.on_delete.lower(), ""),
            follows_updates=row.on_update.lower() in _ACTIONS,
        )
        table.foreign_keys.append(key)
    return table


def _at(path: str, line: int) -> Location:
    return Location(path, line, 1, line, 2)


@cache
def type_name(declared: str) -> str:
    """As DDL would give it: in lower case, without its width or its members."""
    name = re.sub(r"\([^()]*\)", "", _NOTHING.get(declared, declared).partition("<")[0]).partition("(")[0]
    return " ".join(name.lower().removesuffix(" unsigned").split())
