"""The joins, keys and flows of data between stored tables. CTEs, subqueries and temp tables are traced through."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import product
from typing import Literal

from msgspec import Struct

from sqlguard.binding.binder import Binder
from sqlguard.catalogue.places import are_apart
from sqlguard.lineage.origins import Origin
from sqlguard.lineage.writes import fills_of
from sqlguard.model.names import UNSEEN, TableName
from sqlguard.pipeline.walks import post_order
from sqlguard.project.project import Project, Script
from sqlguard.questions.identities import spelled
from sqlguard.questions.relationships import Link, links
from sqlguard.questions.rows import Row

Kind = Literal["join", "flow"]


class Tie(Row, frozen=True):
    """One join or flow. Its `label` is the keys or the operation, and `label_back` that as the target sees it."""

    source: str
    target: str
    label: str
    label_back: str = ""
    is_across: bool = False


class Edge(Struct, frozen=True):
    """All the joins of two tables, or all the flows from one to another, and where the first of them is.

    `labels` are the keys or the operations, the commonest first.
    """

    kind: str
    source: str
    target: str
    labels: tuple[str, ...]
    count: int
    scripts: int
    script_name: str
    line: int


class KeyRow(Struct, frozen=True):
    """A foreign key. `files` counts the scripts that join on it."""

    table: str
    columns: tuple[str, ...]
    ref_table: str
    ref_columns: tuple[str, ...]
    evidence: str
    files: int
    path: str
    line: int

    @property
    def script_name(self) -> str:
        return self.path


class Equated(Struct, frozen=True):
    """The pairs of stored columns that one join sets equal. Each pair is sorted, and in lower case."""

    script_name: str
    pairs: frozenset[tuple[str, ...]]


def is_stored(name: TableName) -> bool:
    return not name.temporary and name.name != UNSEEN


def join_ties(script: Script) -> list[Tie]:
    return [tie for link in links(script) if link.row.join_type for tie in ties_of(script, link)]


def ties_of(script: Script, link: Link) -> Iterator[Tie]:
    for pair, keys in link.pairs.items():
        if all(map(is_stored, pair)):
            one, other = (spelled(script.binder.catalogue, each, script.path) for each in pair)
            labels = _label(keys), _label((b, a) for a, b in keys)
            yield Tie(script.path, link.row.line, one, other, *labels, are_apart(*pair))


def _label(keys: Iterable[tuple[str, str]]) -> str:
    return ", ".join(a if a.lower() == b.lower() else f"{a} = {b}" for a, b in sorted(keys))


def flow_ties(script: Script) -> list[Tie]:
    binder, reads = script.binder, _reads(script.binder)

    @cache
    def fed_by(statement: int) -> list[int]:
        temporary = (table for table in reads[statement] if table.temporary)
        return [fill.clause.statement for table in temporary for fill in fills_of(binder, table, statement)]

    flows = []
    for write in script.writes:
        if write.operation not in ("delete", "drop", "truncate", "alter") and is_stored(write.table):
            operation = "view" if write.clause.statement in binder.file.view_statements else write.operation
            sources = (table for each in post_order([write.clause.statement], fed_by) for table in reads[each])
            flows += [(write.location.line, source, write.table, operation) for source in sources]
    for made in binder.facts.definitions:
        if made.other and made.kind in ("synonym", "rename"):
            ends = binder.place(made.other), binder.file.place(made.table)
            flows.append((binder.file.line_of(made.start), *ends, made.kind))
    spell = partial(spelled, binder.catalogue, path=script.path)
    ties = (Tie(script.path, at, spell(a), spell(b), how) for at, a, b, how in flows if is_stored(a) and is_stored(b))
    return [tie for tie in dict.fromkeys(ties) if tie.source != tie.target]


def _reads(binder: Binder) -> dict[int, list[TableName]]:
    """Return the tables that each statement reads. A model reads all that its macros are given."""
    facts, reads = binder.facts, defaultdict[int, list[TableName]](list)
    for query in facts.queries:
        reads[query.statement] += [binder.place(r.table) for r in query.relations if r.table and r.kind == "table"]
    models = [write.statement for write in facts.writes if write.table and write.table.dbt == "this"]
    for read in facts.bare_reads:
        around = models or [at for at, each in enumerate(facts.statements) if each.start <= read.start < each.end]
        for statement in around:
            reads[statement] += [binder.place(read.table)] if read.table else []
    return reads


def edges(kind: Kind, ties: list[Tie]) -> list[Edge]:
    """A join has no direction of its own, so its edge runs the way in which it was first written."""
    groups: dict[tuple[str, str], list[Tie]] = {}
    for tie in ties:
        is_backward = kind == "join" and (tie.target, tie.source) in groups
        groups.setdefault((tie.target, tie.source) if is_backward else (tie.source, tie.target), []).append(tie)
    found = []
    for ends, group in sorted(groups.items(), key=lambda item: (item[0][0].lower(), item[0][1].lower())):
        labels = [tie.label if tie.source == ends[0] else tie.label_back for tie in group]
        cased = {label.lower(): label for label in reversed(labels)}
        common = tuple(cased[key] for key, _ in Counter(map(str.lower, labels)).most_common() if key)
        scripts = len({tie.script_name for tie in group})
        found.append(Edge(kind, *ends, common, len(group), scripts, group[0].script_name, group[0].line))
    return found


def around(found: list[Edge], tables: set[str], hops: int) -> list[Edge]:
    """Joins are followed either way. Flows are followed upstream and downstream, and never turn round."""
    kept: set[Edge] = set()
    directions = [(True, True)] if found and found[0].kind == "join" else [(True, False), (False, True)]
    for forward, backward in directions:
        reached = set(tables)
        for _ in range(min(hops, len(found))):
            steps = [e for e in found if (forward and e.source in reached) or (backward and e.target in reached)]
            kept.update(steps)
            if not (new := {name for edge in steps for name in (edge.source, edge.target)} - reached):
                break
            reached |= new
    return [edge for edge in found if edge in kept]


def equated(script: Script) -> list[Equated]:
    def names(end: Origin) -> set[str]:
        own = ((end.table, end.column), (end.surface, end.surface_column))
        return {f"{spelled(script.binder.catalogue, table)}.{column}" for table, column in own}

    pairs = ((_pair(*each) for _, a, b in j.traced_keys for each in product(names(a), names(b))) for j in script.joins)
    return [Equated(script.path, frozenset(each)) for each in pairs]


def _pair(*columns: str) -> tuple[str, ...]:
    return tuple(sorted(map(str.lower, columns)))


def key_rows(project: Project, paths: list[str], joins: list[Equated]) -> Iterator[KeyRow]:
    """Yield the keys of the tables that some scripts name. `joins` has those of every script."""
    joining = defaultdict(list)
    for join in joins:
        for pair in join.pairs:
            joining[pair].append(join)
    named = {name.name.lower() for name in project.table_names(paths)}
    for key in project.keys.all():
        if len(paths) == len(project.paths) or key.table.name.lower() in named:
            child, parent = spelled(project.catalogue, key.table), spelled(project.catalogue, key.ref_table)
            pairs = {_pair(f"{child}.{a}", f"{parent}.{b}") for a, b in key.pairs}
            files = len({join.script_name for pair in pairs for join in joining[pair] if pairs <= join.pairs})
            at = key.location
            yield KeyRow(child, key.columns, parent, key.ref_columns, key.evidence, files, at.path, at.line)
