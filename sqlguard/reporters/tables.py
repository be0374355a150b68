"""How each kind of row is shown in a table, after its place: by heading, a field's name or what gives the cell."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Any

from sqlguard.questions.changes import Exemption
from sqlguard.questions.column_trace import TraceStep
from sqlguard.questions.columns import AliasColumn, ColumnReference, OutputColumn
from sqlguard.questions.edges import KeyRow
from sqlguard.questions.impact import Impact
from sqlguard.questions.predicates import Comparison, Filter
from sqlguard.questions.relationships import Count, KeyPair, Relationship
from sqlguard.questions.rows import Rows
from sqlguard.questions.usage import Dependency, TableUse, Use

type _Columns = dict[str, str | Callable[[Any], object]]
_DEEPEST_INDENT = 20


def listed(value: object) -> object:
    return ", ".join(map(str, value)) if isinstance(value, tuple) else "" if value is None else value


def flat(value: object) -> object:
    """Return a list as one cell of a CSV file. A list within a list is a traced key pair."""
    if not isinstance(value, tuple):
        return value
    return "; ".join(["{}.{} = {}.{}".format(*each) if isinstance(each, tuple) else str(each) for each in value])


def _dotted(*parts: str | None) -> str:
    return ".".join(filter(None, parts))


def _keys(row: Relationship) -> object:
    written = zip(row.left_keys or (), row.right_keys or (), strict=True)
    return flat(row.key_pairs) or "; ".join(f"{left} = {right}" for left, right in written) or row.on_condition


def _notes(use: Use) -> tuple[str, ...]:
    notes = {"to": use.grantee, "in": use.routine, "by": " -> ".join(use.chain), "as": use.side, "through": use.via}
    return *(f"{word} {text}" for word, text in notes.items() if text), *["not certain"] * (not use.certain)


def _type(row: ColumnReference) -> str:
    return f"{row.type or ''} { {True: 'null', False: 'not null', None: ''}[row.nullable] }".strip()


def _expiry(row: Exemption) -> object:
    return row.expires or "never" if row.status == "active" else f"{row.expires or ''} ({row.status})".strip()


_ENDS: _Columns = {"SOURCE": "source_table", "TARGET": "target_table"}
_TRACED: _Columns = {"COLUMN": "name", "SOURCES": "sources", "TYPE": _type}
_OF_A_COLUMN: _Columns = {
    "DEPTH": "depth",
    "USES": lambda row: _dotted(row.table, row.column_name) + " (not certain)" * (not row.certain),
    "IN": "clauses",
    "WRITES": "writes",
}
_COLUMNS: dict[type, _Columns] = {
    Relationship: {
        "RELATIONSHIP": lambda row: row.join_type or row.relationship_type,
        **_ENDS,
        "DEPTH": "depth",
        "KEYS": _keys,
    },
    KeyPair: {"JOIN": "join_type", **_ENDS, "LEFT KEY": "left_key", "RIGHT KEY": "right_key"},
    Count: {"COUNT": "count", "NAME": "name"},
    TableUse: {"ROLE": "role", "OPERATION": "operation", "TABLE": "table"},
    Use: {"ROLE": "role", "OPERATION": "operation", "NAME": lambda u: _dotted(u.table, u.column_name), "NOTE": _notes},
    Dependency: {"ROLE": "role", "NAME": "table", "OPERATIONS": "operations", "LINES": "lines"},
    ColumnReference: {
        "CLAUSE": "clause",
        "COLUMN": lambda row: _dotted(row.qualifier, row.name),
        "TABLES": lambda row: row.tables if row.certain else " or ".join(row.tables) or "(unknown)",
        "TYPE": _type,
    },
    OutputColumn: {"TARGET": lambda row: row.target or "(result)", **_TRACED},
    AliasColumn: {"ALIAS": "alias", **_TRACED},
    Comparison: {
        "JOIN": "join_type",
        "LEFT": lambda row: row.left_expression or row.left_columns,
        "OPERATOR": "operator",
        "RIGHT": lambda row: row.right_expression or row.right_columns,
        "SOURCES": lambda row: row.left_sources + row.right_sources,
    },
    Filter: {"CLAUSE": "clause", "OPERATOR": "operator", "TEST": "text", "SOURCES": "sources"},
    Impact: {"DEPTH": "depth", "WRITES": "writes", "PATH": lambda row: " -> ".join(row.path)},
    KeyRow: {
        "KEY": lambda row: f"{row.table}({listed(row.columns)})",
        "REFERENCES": lambda row: f"{row.ref_table}({listed(row.ref_columns)})",
        "EVIDENCE": "evidence",
        "FILES": "files",
    },
    Exemption: {
        "KIND": "kind",
        "RULE": lambda row: row.rule or "(all)" * (row.kind != "comment"),
        "COVERS": lambda row: row.subject + f" (x{row.count})" * (row.count > 1),
        "EXPIRES": _expiry,
        "REASON": lambda row: row.reason or "(none)",
    },
}


def table_of(rows: Rows[Any], show_path: Callable[[str], str]) -> tuple[list[str], Iterable[list[object]]]:
    """Return the headings and the cells."""
    if rows.row_type is TraceStep:
        return ["COLUMN", "HOW", "WHERE"], _tree(rows, show_path)
    is_of_column = rows.row_type is Impact and any(row.column_name for row in rows)
    columns = _OF_A_COLUMN if is_of_column else _COLUMNS[rows.row_type]

    def cells(row: Any) -> list[object]:
        values = (getattr(row, each) if isinstance(each, str) else each(row) for each in columns.values())
        return [f"{show_path(row.script_name)}:{row.line}", *map(listed, values)]

    return ["WHERE", *columns], map(cells, rows)


def _tree(steps: Iterable[TraceStep], show_path: Callable[[str], str]) -> Iterator[list[object]]:
    """Yield each output, and under each column those that it comes from."""
    for output, rows in groupby(steps, lambda row: row.output):
        yield [output, "", ""]
        for row in rows:
            source = _dotted(row.source_table, row.source_column) + " (source)" * row.is_origin
            branch = f"{'  ' * min(row.depth, _DEEPEST_INDENT)}<- {source or '(no table)'}"
            yield [branch, row.how + " (not certain)" * (not row.certain), f"{show_path(row.script_name)}:{row.line}"]
