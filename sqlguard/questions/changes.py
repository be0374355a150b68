"""What two versions of a project do differently, by names alone: tables, columns, routines, joins, writes, grants."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from msgspec import Struct

from sqlguard.catalogue.files import Ddl
from sqlguard.catalogue.tables import Table
from sqlguard.joins.joins import Join
from sqlguard.model.expressions import STAR
from sqlguard.model.findings import Location
from sqlguard.model.names import TableName
from sqlguard.project.project import Project, Script
from sqlguard.questions.identities import spelled
from sqlguard.questions.impact import Impact
from sqlguard.questions.relationships import GapRow

Change = Literal["added", "removed", "changed"]
# A script's earlier path and today's. One is None for a script that is added or deleted.
Pair = tuple[str | None, str | None]
KINDS = ("table", "column", "routine", "write", "join", "grant")
# An enum's values are literals.
_NOT_A_WIDTH = re.compile(r"\((?![\d\s,]*\)|max\)).*", re.S | re.I)


class Difference(Struct, frozen=True):
    """`kind` is one of KINDS. What is removed has the place that it had in the earlier commit."""

    script_name: str
    line: int
    change: Change
    kind: str
    name: str
    detail: str = ""


class FindingRow(Struct, frozen=True):
    """A finding that is fixed has the place that it had in the earlier commit."""

    script_name: str
    line: int
    rule: str
    severity: str
    message: str


class LooseningRow(Struct, frozen=True):
    """`kind` is the setting, `comment` or `baseline`. `rule` is empty where it bears on all rules."""

    script_name: str
    line: int
    kind: str
    rule: str
    message: str
    reason: str


class Diff(Struct, frozen=True):
    """`base` is the earlier commit. `edited` are the scripts that differ by more than their place or layout."""

    base: str
    edited: tuple[str, ...]
    loosenings: tuple[LooseningRow, ...]
    new_findings: tuple[FindingRow, ...]
    fixed_findings: tuple[FindingRow, ...]
    changes: tuple[Difference, ...]
    downstream: tuple[Impact, ...]
    # In the edited scripts.
    gaps: tuple[GapRow, ...]


class _Item(NamedTuple):
    """Two items are one if they have the same `key`, and that one has changed if their `traits` differ."""

    kind: str
    key: object
    at: Location
    name: str
    detail: str
    traits: tuple[str, ...] = ()

    def row(self, change: Change, detail: str | None = None) -> Difference:
        detail = ", ".join(filter(None, (self.detail, *self.traits))) if detail is None else detail
        return Difference(self.at.path, self.at.line, change, self.kind, self.name, detail)


def differences(then: Project, now: Project, pairs: list[Pair]) -> list[Difference]:
    """For the scripts that differ. Layout, letter case, aliases and the order of statements make no difference."""
    rows: list[Difference] = []
    routines: tuple[list[_Item], list[_Item]] = [], []
    names: dict[str, tuple[TableName, Pair]] = {}
    for pair in pairs:
        old, new = (project.script(path) if path else None for project, path in zip((then, now), pair, strict=True))
        rows += _compared(_doings(old) if old else (), _doings(new) if new else ())
        for script, listed in zip((old, new), routines, strict=True):
            if script:
                listed += _routines(script)
                names |= {name.key: (name, pair) for name in _defined(script)}
    rows += _compared(*({each.key: each for each in side}.values() for side in _only_here(then, now, routines)))
    for name, pair in names.values():
        rows += _of_table(then, now, name, pair)
    return sorted(dict.fromkeys(rows), key=lambda row: (KINDS.index(row.kind), row.script_name, row.line))


def _compared(old: Iterable[_Item], new: Iterable[_Item]) -> Iterator[Difference]:
    spare: dict[object, dict[tuple[str, ...], list[_Item]]] = defaultdict(lambda: defaultdict(list))
    for item in reversed(list(old)):
        spare[item.kind, item.key][item.traits].append(item)
    unmatched = [item for item in new if not ((same := spare[item.kind, item.key][item.traits]) and same.pop())]
    for item in unmatched:
        if not (was := next(filter(None, spare[item.kind, item.key].values()), None)):
            yield item.row("added")
            continue
        before = was.pop().traits
        gained = [f"now {each}" for each in item.traits if each not in before]
        lost = [f"no longer {each}" for each in before if each not in item.traits]
        yield item.row("changed", ", ".join(filter(None, (item.detail, *gained, *lost))))
    yield from (item.row("removed") for group in spare.values() for items in group.values() for item in items)


def _doings(script: Script) -> Iterator[_Item]:
    catalogue = script.binder.catalogue
    for join in script.joins:
        yield _Item("join", join.subject, join.location, _keys_of(join), "", (join.kind,))
    # The rows of a dump are one write.
    for write in (each for each in script.writes if each.start == each.clause.start):
        if not write.table.temporary and write.operation not in ("create", "alter"):
            key, name = (write.operation, write.table.key), spelled(catalogue, write.table)
            yield _Item("write", key, write.location, name, write.operation, tuple(sorted(write.effects)))
    for grant in script.grants:
        detail = f"{grant.action} {'from' if grant.action == 'revoke' else 'to'} {grant.grantee}"
        name, privileges = spelled(catalogue, grant.name), tuple(sorted(grant.fact.privileges))
        yield _Item("grant", (grant.name.key, detail.lower()), grant.location, name, detail, privileges)


def _keys_of(join: Join) -> str:
    catalogue = join.block.binder.catalogue
    sides = ((left, right) for _, left, right in join.traced_keys)
    pairs = (" = ".join(f"{spelled(catalogue, end.surface)}.{end.surface_column}" for end in ends) for ends in sides)
    is_traced = {key for key, _, _ in join.traced_keys} >= set(join.keys)
    return (is_traced and ", ".join(dict.fromkeys(pairs))) or join.subject


def _routines(script: Script) -> Iterator[_Item]:
    for routine in script.binder.facts.routines[1:]:
        at, name = script.locate(routine.start, routine.end), spelled(script.binder.catalogue, routine.name)
        yield _Item("routine", routine.name.name.lower() + "\0" + routine.name.key, at, name, routine.kind)


def _only_here(then: Project, now: Project, routines: tuple[list[_Item], list[_Item]]) -> Iterator[list[_Item]]:
    """A migration that defines a routine again has not added it, and deleting a second copy removes none."""
    for other, items in zip((now, then), routines, strict=True):
        yield [each for each in items if not _has_routine(other, str(each.key))]


def _has_routine(project: Project, key: str) -> bool:
    last, _, whole = key.partition("\0")
    return any(each.routine.name.key == whole for each in project.catalogue.routines(TableName(last)))


def _defined(script: Script) -> Iterator[TableName]:
    binder = script.binder
    for made in binder.facts.definitions:
        for name in (made.table, *([made.other] if made.kind == "rename" and made.other else [])):
            if not name.temporary and name.name != STAR:
                yield binder.place(name) if made.kind in ("alter", "drop") else binder.file.place(name)


def _shape(project: Project, name: TableName, path: str | None) -> Table | None:
    """Where the project's definitions disagree, the script's own counts."""
    catalogue = project.catalogue
    if (table := catalogue.table(name)) or not path or name not in catalogue.conflicts:
        return table
    return project.binder(path).table(name, len(project.binder(path).facts.statements))


def _of_table(then: Project, now: Project, name: TableName, pair: Pair) -> Iterator[Difference]:
    sides = list(zip((then, now), pair, strict=True))
    old, new = (_shape(project, name, path) for project, path in sides)
    steps = [project.binder(path).file.ddl(name) if path else [] for project, path in sides]
    if not (at := next((own[-1].location for own in reversed(steps) if own), None)):
        return
    text = spelled((now if new else then).catalogue, name)
    if old and new:
        yield from _compared(*(_columns(table, text, at) for table in (old, new)))
    elif (table := old or new) and name not in (now if old else then).catalogue.conflicts:
        yield Difference(at.path, at.line, "removed" if old else "added", "table", text, table.kind)
    else:
        # The table is defined elsewhere, and only what an ALTER says of it is known.
        before, after = ({row for step in own for row in _altered(step, text)} for own in steps)
        yield from (Difference(at.path, at.line, change, "column", column) for change, column in sorted(after - before))


def _columns(table: Table, name: str, at: Location) -> Iterator[_Item]:
    for column in filter(None, table.known_columns().names):
        declared = table.columns.get(column.lower())
        kind = "".join(_NOT_A_WIDTH.sub("", declared.type).lower().split()) if declared else ""
        yield _Item("column", column.lower(), at, f"{name}.{column}", "", (kind,) if kind else ())


def _altered(step: Ddl, name: str) -> Iterator[tuple[Change, str]]:
    made = step.definition
    if made.kind == "alter":
        for column in (*(each.name for each in made.columns), *(new for _, new in made.renamed_columns)):
            yield "added", f"{name}.{column.lower()}"
        for column in (*made.dropped_columns, *(old for old, _ in made.renamed_columns)):
            yield "removed", f"{name}.{column.lower()}"
