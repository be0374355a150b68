"""All that the project knows of each stored table, gathered in one pass. It holds names and places, and no SQL."""

from __future__ import annotations

from msgspec import Struct

from sqlguard.catalogue.tables import ForeignKey, Table
from sqlguard.model.names import TableName
from sqlguard.project.project import Project, Script
from sqlguard.project.survey import survey
from sqlguard.questions.edges import Edge, Tie, edges, flow_ties, join_ties
from sqlguard.questions.identities import identity, spelled
from sqlguard.questions.relationships import GapRow, gap_rows
from sqlguard.questions.usage import touches


class Entry(Struct):
    """`uses` holds, by role and then by script, the line and operation of each."""

    name: TableName
    definition: Table | None
    uses: dict[str, dict[str, list[tuple[int, str]]]] = {}


class Atlas(Struct):
    """`tables` is sorted, and keyed by the names that edges use. Each key comes with its child's and parent's."""

    tables: dict[str, Entry]
    joins: list[Edge]
    flows: list[Edge]
    keys: list[tuple[str, str, ForeignKey]]
    gaps: list[GapRow]


class _Part(Struct, array_like=True):
    uses: list[tuple[TableName, str, int, str]]
    joins: list[Tie]
    flows: list[Tie]
    gaps: list[GapRow]


def _part_of(script: Script) -> _Part:
    stored = (touch for touch in touches(script) if not touch.table.temporary)
    uses = dict.fromkeys((touch.table, touch.role, touch.location.line, touch.operation) for touch in stored)
    return _Part(list(uses), join_ties(script), flow_ties(script), gap_rows(script))


def atlas_of(project: Project, paths: list[str], processes: int) -> Atlas:
    parts = survey(project, paths, _part_of, _Part, processes)
    joins = [tie for part in parts for tie in part.joins]
    flows = [tie for part in parts for tie in part.flows]
    names = {use[0] for part in parts for use in part.uses}
    names.update(name for tie in (*joins, *flows) for name in (tie.source, tie.target))
    last_parts = {name.name.lower() for name in names}
    keys = [key for key in project.keys.all() if key.table.name.lower() in last_parts]
    names.update(name for key in keys for name in (key.table, key.ref_table))
    catalogue, entries = project.catalogue, dict[str, Entry]()
    for name in sorted(names, key=lambda name: (bool(name.database), repr(name))):
        entry = entries.setdefault(spelled(catalogue, name), Entry(identity(catalogue, name), None))
        entry.definition = entry.definition or project.table(name)
    for path, part in zip(paths, parts, strict=True):
        for name, role, line, operation in part.uses:
            entries[spelled(catalogue, name)].uses.setdefault(role, {}).setdefault(path, []).append((line, operation))
    return Atlas(
        {text: entries[text] for text in sorted(entries, key=lambda text: (text.lower(), text))},
        edges("join", joins, catalogue),
        edges("flow", flows, catalogue),
        [(spelled(catalogue, key.table), spelled(catalogue, key.ref_table), key) for key in keys],
        [gap for part in parts for gap in part.gaps],
    )
