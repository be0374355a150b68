"""What two versions of a project do differently, by names alone: tables, columns, routines, joins, writes, grants."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date
from typing import Literal, NamedTuple

from msgspec import Struct

from sqlguard.catalogue.tables import Table
from sqlguard.joins.joins import Join
from sqlguard.model import ddl
from sqlguard.model.expressions import STAR
from sqlguard.model.findings import WITHHELD, Location
from sqlguard.model.names import TableName
from sqlguard.project.project import Project, Script
from sqlguard.questions.identities import spelled
from sqlguard.questions.impact import Impact
from sqlguard.questions.rows import Row
from sqlguard.questions.schemas import columns_of, details, own_table
from sqlguard.questions.usage import GapRow

Change = Literal["added", "removed", "changed"]
Status = Literal["active", "expired", "refused", "unused"]
# A script's earlier path and today's. One is None for a script that is added or deleted.
Pair = tuple[str | None, str | None]
KINDS = ("table", "column", "constraint", "index", "routine", "write", "join", "grant")
# An enum's values are literals.
_MEMBERS = re.compile(r"""\(.*['"$].*\)""", re.S)
_TOKENS = re.compile(r"""('[^']*')|([^\s()\[\]"`])""")


class Difference(Row, frozen=True):
    """`kind` is one of KINDS. What is removed has the place that it had in the earlier commit."""

    change: Change
    kind: str
    name: str
    detail: str = ""


class FindingRow(Row, frozen=True):
    """A finding that is fixed has the place that it had in the earlier commit."""

    rule: str
    severity: str
    message: str


class LooseningRow(Row, frozen=True):
    """`kind` is the setting, `comment` or `baseline`. `rule` is empty where it bears on all rules."""

    kind: str
    rule: str
    message: str
    reason: str


class Exemption(Row, frozen=True):
    """`kind` is `comment`, `baseline` or the setting's name. `rule` is empty where it holds for all rules.

    It holds through the day on which it `expires`. One that is `refused` never had any effect, and one that is
    `unused` hides no finding today.
    """

    kind: str
    rule: str
    subject: str
    reason: str = ""
    expires: date | None = None
    status: Status = "active"
    # How many findings a baseline entry accepts.
    count: int = 1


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


class _Trait(NamedTuple):
    """`text` is shown. `hidden` may hold a literal, and is only compared."""

    text: str
    hidden: str = ""


class _Item(NamedTuple):
    """Two items are one if they have the same `key`, and that one has changed if their `traits` differ."""

    kind: str
    key: object
    at: Location
    name: str
    detail: str
    traits: tuple[_Trait, ...] = ()
    # The columns of its table that it bears on.
    columns: tuple[str, ...] = ()

    def row(self, change: Change, traits: Iterable[str] = ()) -> Difference:
        detail = ", ".join(filter(None, (self.detail, *(traits or (each.text for each in self.traits)))))
        return Difference(self.at.path, self.at.line, change, self.kind, self.name, detail)


def differences(then: Project, now: Project, pairs: list[Pair]) -> dict[Difference, list[tuple[TableName, str]]]:
    """Return what differs in some scripts, each with the columns that it bears on. STAR is a table that is gone.

    Layout, letter case, aliases and the order of statements make no difference.
    """
    found: dict[Difference, list[tuple[TableName, str]]] = {}
    names: dict[str, tuple[TableName, Pair]] = {}
    for pair in pairs:
        old, new = (project.script(path) if path else None for project, path in zip((then, now), pair, strict=True))
        found |= {row: [] for row, _ in _compared(_doings(old) if old else (), _doings(new) if new else ())}
        found |= {row: [] for row, _ in _compared(_routines(old, now), _routines(new, then))}
        names |= {name.key: (name, pair) for script in (old, new) if script for name in _defined(script, then)}
    for name, pair in names.values():
        found |= {row: [(name, each) for each in item.columns] for row, item in _of_table(then, now, name, pair)}
    return {
        row: found[row] for row in sorted(found, key=lambda row: (KINDS.index(row.kind), row.script_name, row.line))
    }


def _compared(old: Iterable[_Item], new: Iterable[_Item]) -> Iterator[tuple[Difference, _Item]]:
    spare: dict[object, dict[tuple[_Trait, ...], list[_Item]]] = defaultdict(lambda: defaultdict(list))
    for item in reversed(list(old)):
        spare[item.kind, item.key][item.traits].append(item)
    unmatched = [item for item in new if not ((same := spare[item.kind, item.key][item.traits]) and same.pop())]
    for item in unmatched:
        if not (was := next(filter(None, spare[item.kind, item.key].values()), None)):
            yield item.row("added"), item
            continue
        before = was.pop().traits
        gained, lost = (
            [e.text for e in item.traits if e not in before],
            [e.text for e in before if e not in item.traits],
        )
        traits = [f"{'another' if each in lost else 'now'} {each}" for each in gained]
        yield item.row("changed", traits + [f"no longer {each}" for each in lost if each not in gained]), item
    yield from ((item.row("removed"), item) for group in spare.values() for items in group.values() for item in items)


def _doings(script: Script) -> Iterator[_Item]:
    catalogue = script.binder.catalogue
    for join in script.joins:
        yield _Item("join", join.subject, join.location, _keys_of(join), "", (_Trait(join.kind),))
    # The rows of a dump are one write.
    for write in (each for each in script.writes if each.start == each.clause.start):
        if not write.table.temporary and write.operation not in ("create", "alter"):
            key, name = (write.operation, write.table.key), spelled(catalogue, write.table)
            yield _Item("write", key, write.location, name, write.operation, tuple(map(_Trait, sorted(write.effects))))
    for grant in script.grants:
        detail = f"{grant.action} {'from' if grant.action == 'revoke' else 'to'} {grant.grantee}"
        name, privileges = spelled(catalogue, grant.name), tuple(map(_Trait, sorted(grant.fact.privileges)))
        yield _Item("grant", (grant.name.key, detail.lower()), grant.location, name, detail, privileges)


def _keys_of(join: Join) -> str:
    catalogue = join.block.binder.catalogue
    sides = ((left, right) for _, left, right in join.traced_keys)
    pairs = (" = ".join(f"{spelled(catalogue, end.surface)}.{end.surface_column}" for end in ends) for ends in sides)
    is_traced = {key for key, _, _ in join.traced_keys} >= set(join.keys)
    return (is_traced and ", ".join(dict.fromkeys(pairs))) or join.subject


def _routines(script: Script | None, other: Project) -> Iterator[_Item]:
    """Yield those that the other version lacks, so a migration that defines one again has not added it."""
    if script:
        for routine in script.binder.facts.routines[1:]:
            if all(each.routine.name.key != routine.name.key for each in other.catalogue.routines(routine.name)):
                at, name = script.locate(routine.start, routine.end), spelled(script.binder.catalogue, routine.name)
                yield _Item("routine", routine.name.key, at, name, routine.kind)


def _defined(script: Script, then: Project) -> Iterator[TableName]:
    binder = script.binder
    for made in binder.facts.definitions:
        for name in (made.table, *([made.other] if made.kind == "rename" and made.other else [])):
            if not name.temporary and name.name != STAR:
                yield binder.place(name) if made.kind in ("alter", "drop") else binder.file.place(name)
    # DROP INDEX and the like need name no table.
    yield from then.catalogue.names() if script.project.summaries[script.path].changes_types else ()


def _shape(project: Project, name: TableName, path: str | None) -> Table | None:
    """Where the project's definitions disagree, the script's own counts."""
    if (table := project.table(name)) or not path or name not in project.catalogue.conflicts:
        return table
    return own_table(project.binder(path), name)


def _of_table(then: Project, now: Project, name: TableName, pair: Pair) -> Iterator[tuple[Difference, _Item]]:
    sides = list(zip((then, now), pair, strict=True))
    old, new = (_shape(project, name, path) for project, path in sides)
    steps = [project.binder(path).file.ddl(name) if path else [] for project, path in sides]
    at = next((own[-1].location for own in reversed(steps) if own), Location(pair[1] or pair[0] or "", 1, 1, 1, 2))
    text = spelled((now if new else then).catalogue, name)
    if old and new:
        yield from _compared(_parts(old, text, at), _parts(new, text, at))
    elif (table := old or new) and name not in (now if old else then).catalogue.conflicts:
        item = _Item("table", name, at, text, table.kind, columns=(STAR,) if old else ())
        yield item.row("removed" if old else "added"), item
    else:
        # The table is defined elsewhere, and only what an ALTER says of it is known.
        alters = ([e.definition for e in own if e.definition.kind == "alter"] for own in steps)
        before, after = ([each for made in own for each in _altered(made, text, at)] for own in alters)
        yield from ((item.row(change), item) for change, item in after if (change, item) not in before)


def _parts(table: Table, name: str, at: Location) -> Iterator[_Item]:
    yield from (_column(each, name, at) for each in columns_of(table))
    yield from (
        _constraint(each, name, each.location if each.location.path == at.path else at) for each in table.constraints
    )


def _column(column: ddl.ColumnDefinition, table: str, at: Location) -> _Item:
    kind = re.sub(r"\s+(?=[(,)])|(?<=[(,])\s+", "", _MEMBERS.sub(WITHHELD, column.full_type or column.type).lower())
    traits = (
        _Trait(kind, _plain(column.full_type)),
        _Trait("not null" * (column.nullable is False)),
        _Trait(f"default {details(column)[3]}".lower() * bool(column.default), _plain(column.default)),
        _Trait(column.generation),
        _Trait(column.collation and f"collate {column.collation.lower()}"),
    )
    shown = tuple(each for each in traits if each.text)
    return _Item("column", column.name.lower(), at, f"{table}.{column.name}", "", shown, (column.name,))


def _constraint(given: ddl.Constraint, table: str, at: Location) -> _Item:
    """One with no name is known by all that it says."""
    kind = {"primary": "primary key", "foreign": "foreign key"}.get(
        given.kind, "unique " * given.is_unique + given.kind
    )
    columns = tuple(filter(None, given.columns)) or tuple(sorted(given.uses))
    parent = given.ref_table and f"references {given.ref_table.key}" + _listed(given.ref_columns)
    traits = (
        _Trait(kind + _listed(columns), _plain(given.expressions)),
        _Trait(parent or ""),
        _Trait({"delete": "on delete cascade", "update": "on delete set"}.get(given.on_delete, "")),
        _Trait("on update cascade" * given.follows_updates),
        _Trait(given.condition and f"condition {WITHHELD}", _plain(given.condition)),
        _Trait("not validated" * (not given.is_valid)),
    )
    shown, name = tuple(each for each in traits if each.text), f"{given.name} on {table}" if given.name else table
    # A plain index changes no query's result.
    if given.kind == "index":
        return _Item("index", given.name.lower() or shown, at, name, "", shown, columns * given.is_unique)
    return _Item("constraint", given.name.lower() or shown, at, name, "", shown, columns)


def _listed(columns: tuple[str, ...]) -> str:
    return f" ({', '.join(columns).lower()})" if columns else ""


def _plain(sql: str) -> str:
    """Return an expression without its layout, brackets, quotes and letter case."""
    return "".join(literal or other.lower() for literal, other in _TOKENS.findall(sql))


def _altered(made: ddl.Definition, table: str, at: Location) -> Iterator[tuple[Change, _Item]]:
    def named(name: str, detail: str = "") -> _Item:
        return _Item("column", name.lower(), at, f"{table}.{name}", detail, columns=(name,))

    for step in made.operations:
        match step:
            case ddl.AddColumn() | ddl.AlterType() | ddl.RedefineColumn():
                yield "added" if isinstance(step, ddl.AddColumn) else "changed", _column(step.column, table, at)
            case ddl.DropColumn():
                yield "removed", named(step.name)
            case ddl.RenameColumn():
                yield "removed", named(step.name)
                yield "added", named(step.new_name)
            case ddl.SetNullable():
                yield "changed", named(step.name, "no longer not null" if step.nullable else "now not null")
            case ddl.SetDefault():
                yield "changed", named(step.name, f"now default {WITHHELD}" if step.default else "no default")
            case ddl.AddConstraint() | ddl.CreateIndex():
                yield "added", _constraint(step.constraint, table, at)
    for name in made.dropped_constraints:
        yield "removed", _Item("constraint", name, at, f"{name} on {table}", "")
