"""What the page's script draws from. Scripts and tables are referred to by number, to keep the page small."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from itertools import count

from sqlguard.catalogue.tables import Table
from sqlguard.model.findings import Finding
from sqlguard.model.report import Report
from sqlguard.model.version import __version__
from sqlguard.questions.atlas import Atlas, Entry
from sqlguard.questions.edges import Edge
from sqlguard.reporters.page.drawing import Arc, Neighbourhoods

_LABELS = 4
Paths = defaultdict[str, int]


def page_data(report: Report, atlas: Atlas, shown: Callable[[str], str]) -> dict[str, object]:
    paths: Paths = defaultdict(count().__next__)
    numbers = {name: number for number, name in enumerate(atlas.tables)}

    def arcs(edges: list[Edge]) -> list[Arc]:
        return [Arc(numbers[edge.source], numbers[edge.target], edge.count) for edge in edges]

    def rows(edges: list[Edge]) -> list[tuple[object, ...]]:
        return [
            (*arc, list(map(shown, edge.labels[:_LABELS])), len(edge.labels), paths[edge.script_name], edge.line)
            for arc, edge in zip(arcs(edges), edges, strict=True)
        ]

    joins, flows = Neighbourhoods(arcs(atlas.joins), steps=1), Neighbourhoods(arcs(atlas.flows), steps=2)
    return {
        "title": report.root.name,
        "version": __version__,
        "counts": report.counts,
        "findings": [_finding(finding, paths) for finding in report.findings],
        "tables": [
            {**_table(entry, paths, shown), "joinDrawing": joins.of(number), "flowDrawing": flows.of(number)}
            for number, entry in enumerate(atlas.tables.values())
        ],
        "joins": rows(atlas.joins),
        "flows": rows(atlas.flows),
        "keys": [
            {
                "child": numbers[child],
                "columns": key.columns,
                "parent": numbers[parent],
                "refColumns": key.ref_columns,
                "evidence": key.evidence,
                "files": key.files,
                "at": (paths[key.location.path], key.location.line),
            }
            for child, parent, key in atlas.keys
        ],
        "gaps": [(paths[gap.script_name], gap.line, gap.end_line, gap.reason) for gap in atlas.gaps],
        "paths": list(paths),
    }


def _finding(finding: Finding, paths: Paths) -> dict[str, object]:
    return {
        "at": (paths[finding.location.path], finding.location.line),
        "rule": finding.rule,
        "severity": finding.severity,
        "message": finding.message,
        "help": finding.help,
        "related": [(paths[each.location.path], each.location.line, each.message) for each in finding.related],
    }


def _table(entry: Entry, paths: Paths, shown: Callable[[str], str]) -> dict[str, object]:
    name = shown(str(entry.name))
    return {
        "name": name,
        "schema": name.removesuffix(entry.name.name).rstrip(".") if name == str(entry.name) else "",
        "uses": {role: [(paths[path], sorted(at)) for path, at in uses.items()] for role, uses in entry.uses.items()},
        "definition": entry.definition and _definition(entry.definition, paths),
    }


def _definition(table: Table, paths: Paths) -> dict[str, object]:
    names = table.column_names() or [column.name for column in table.columns.values()]
    return {
        "kind": table.kind,
        "at": (paths[table.location.path], table.location.line),
        "columns": [(name, known.type if (known := table.columns.get(name.lower())) else "") for name in names if name],
        "unique": [
            (key.columns, key.primary, paths[key.location.path], key.location.line) for key in table.unique_keys
        ],
    }
