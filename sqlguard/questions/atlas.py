"""What `uses`, `mine`, `graph`, `keys` and `columns` say of every stored table, in one pass. It holds no SQL."""

from collections import defaultdict
from functools import partial

from msgspec import Struct

from sqlguard.catalogue.tables import ForeignKey, Table
from sqlguard.joins.sources import Source
from sqlguard.lineage.nodes import Certainty
from sqlguard.model.names import UNSEEN, TableName
from sqlguard.project.project import Project, Script
from sqlguard.project.survey import survey
from sqlguard.questions.column_impact import ColumnUse, column_uses
from sqlguard.questions.edges import Edge, Tie, edges, flow_ties, ties_of
from sqlguard.questions.identities import identity, spelled
from sqlguard.questions.relationships import GapRow, Link, crosses_schemas, gap_rows, links, tables_of
from sqlguard.questions.usage import behind, touches


class NamedTable(Struct, frozen=True, array_like=True, gc=False):
    """A use of a table. `via` is the view or synonym that the script names instead."""

    table: TableName
    role: str
    line: int
    operation: str
    via: TableName | None = None


class JoinRow(Struct, frozen=True, array_like=True, gc=False):
    """A join as `mine` lists it. `tables` are those for which `mine --table` does."""

    path: str
    line: int
    kind: str
    source: str
    target: str
    is_across: bool
    tables: tuple[TableName, ...]
    ties: tuple[Tie, ...]


class Entry(Struct):
    """`uses` is by role, and then by script."""

    name: TableName
    definition: Table | None = None
    kind: str = ""
    uses: dict[str, dict[str, list[NamedTable]]] = {}


class Atlas(Struct):
    """`tables` is sorted, and keyed by the names that answers use. `spellings` gives that key for any other name."""

    tables: dict[str, Entry]
    spellings: dict[TableName, str]
    # The tables that each script names or traces a key to.
    named: dict[str, set[TableName]]
    joins: list[JoinRow]
    pairs: list[Edge]
    flows: list[Edge]
    # Where each flow is, by its two ends.
    flow_places: dict[tuple[str, str], list[tuple[str, int]]]
    # By script, each stored column that it makes another of.
    fills: dict[str, list[ColumnUse]]
    keys: list[ForeignKey]
    gaps: list[GapRow]


class _Part(Struct, array_like=True):
    uses: list[NamedTable]
    joins: list[JoinRow]
    flows: list[Tie]
    fills: list[ColumnUse]
    gaps: list[GapRow]

    def names(self) -> set[TableName]:
        return {
            *(use.table for use in self.uses),
            *(name for join in self.joins for name in join.tables),
            *(name for tie in self.flows for name in (tie.source, tie.target)),
            *(name for fill in self.fills for name in (fill.table, fill.target) if name),
        }


def _part_of(script: Script, under: dict[TableName, list[TableName]]) -> _Part:
    uses = []
    for touch in touches(script):
        if touch.table.temporary:
            continue
        if touch.table not in under:
            under[touch.table] = [each for each in behind(script, touch.table) if not each.temporary]
        what = touch.role, touch.location.line, touch.operation
        uses.append(NamedTable(touch.table, *what))
        uses += [NamedTable(table, *what, touch.table) for table in under[touch.table] if touch.is_passed_to(table)]
    joins = [_join_row(link) for link in links(script) if link.row.relationship_type == "JOIN"]
    made = column_uses(script) if any(use.role != "reads" for use in uses) else []
    fills = [use for use in made if use.target and use.certainty < Certainty.ASSUMED]
    return _Part(list(dict.fromkeys(uses)), joins, flow_ties(script), fills, gap_rows(script))


def _join_row(link: Link) -> JoinRow:
    row = link.row
    ends = link.source.table, link.target.table if isinstance(link.target, Source) else link.target
    return JoinRow(
        path=row.script_name,
        line=row.line,
        kind=row.join_type or "",
        source=row.source_table,
        target=row.target_table,
        is_across=crosses_schemas(link),
        tables=tuple(dict.fromkeys(name for name in tables_of(link) if not name.temporary and name.name != UNSEEN)),
        ties=tuple(ties_of(link.traced, ends, row.script_name, row.line)),
    )


def atlas_of(project: Project, paths: list[str], processes: int) -> Atlas:
    catalogue = project.catalogue
    parts = dict(zip(paths, survey(project, paths, partial(_part_of, under={}), _Part, processes), strict=True))
    named = {path: part.names() for path, part in parts.items()}
    names = set[TableName]().union(*named.values())
    last_parts = {name.name.lower() for name in names}
    keys = [
        key for key in project.keys.all() if len(paths) == len(project.paths) or key.table.name.lower() in last_parts
    ]
    names.update(name for key in keys for name in (key.table, key.ref_table))
    spellings = {name: spelled(catalogue, name) for name in sorted(names, key=lambda n: (bool(n.database), repr(n)))}
    entries: dict[str, Entry] = {}
    for name, text in spellings.items():
        entry = entries.setdefault(text, Entry(identity(catalogue, name)))
        if not entry.definition and (table := project.table(name)):
            entry.definition, entry.kind = table, _kind_of(project, table)
    for path, part in parts.items():
        for use in part.uses:
            entries[spellings[use.table]].uses.setdefault(use.role, {}).setdefault(path, []).append(use)
    joins = [join for part in parts.values() for join in part.joins]
    flows = [tie for part in parts.values() for tie in part.flows]
    flow_places = defaultdict(list)
    for tie in flows:
        flow_places[spellings[tie.source], spellings[tie.target]].append((tie.path, tie.line))
    return Atlas(
        tables={text: entries[text] for text in sorted(entries, key=lambda text: (text.lower(), text))},
        spellings=spellings,
        named=named,
        joins=joins,
        pairs=edges("join", [tie for join in joins for tie in join.ties], catalogue),
        flows=edges("flow", flows, catalogue),
        flow_places=flow_places,
        fills={path: part.fills for path, part in parts.items()},
        keys=keys,
        gaps=[gap for part in parts.values() for gap in part.gaps],
    )


def _kind_of(project: Project, table: Table) -> str:
    """The catalogue takes all that dbt knows for tables, whatever dbt makes of them."""
    path, dbt = table.location.path, project.catalogue.dbt
    folder = dbt.folder_of(path)
    if not folder or not folder.file.endswith("dbt_project.yml"):
        return table.kind
    if table.name in dbt.seeds:
        return "dbt seed"
    if not folder.is_model(path):
        return table.kind
    if folder.roots[folder.root_of(path)] == "snapshot":
        return "dbt snapshot"
    made_as = dict(project.summaries[path].model_config).get("materialized", "view")
    is_noun = made_as in ("view", "table", "snapshot", "materialized_view", "dynamic_table")
    return f"dbt {made_as.replace('_', ' ')}" if is_noun else f"dbt {made_as} model".replace("  ", " ")
