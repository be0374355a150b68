"""What the server changes along with a table: rows that refer to it, its partitions, and what it is a part of."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from sqlguard.binding.binder import Binder
from sqlguard.catalogue.catalogue import Catalogue
from sqlguard.catalogue.files import SqlFile
from sqlguard.catalogue.operations import Alteration
from sqlguard.catalogue.places import is_same
from sqlguard.catalogue.tables import ForeignKey, Table
from sqlguard.model.findings import Related
from sqlguard.model.names import TableName

_CHANGE_ROWS = frozenset(("insert", "update", "delete", "merge", "truncate", "drop"))
_REACH_HEIRS = frozenset(("update", "delete", "truncate"))


class Change(NamedTuple):
    """`reach` is as in `WriteClause`. A change that came up from a partition has `up`, and goes to no other."""

    table: TableName
    actions: frozenset[str]
    columns: tuple[str, ...]
    reach: str


def knock_on(binder: Binder, change: Change, table: Table | None, statement: int) -> Iterator[tuple[Change, Related]]:
    """Yield the changes that follow at once from one to `table`, each with its evidence."""
    if change.actions.isdisjoint(_CHANGE_ROWS):
        return
    catalogue = binder.catalogue
    if table and table.parent and table.is_partition:
        parent = catalogue.place(table.parent)
        hop = Related(table.location, f"{table.name} is a partition of {parent}")
        yield change._replace(table=parent, reach="up"), hop
    for name in catalogue.memo.ask([], _dependants, catalogue, change.table, change.actions != {"insert"}):
        if not (child := binder.table(name, statement) or catalogue.memo.ask(None, _undecided, catalogue, name)):
            continue
        is_part = child.parent and is_same(catalogue.place(child.parent), change.table)
        if is_part and change.reach not in ("only", "up") and (child.is_partition or change.actions & _REACH_HEIRS):
            relation = "is a partition of" if child.is_partition else "inherits from"
            yield change._replace(table=name), Related(child.location, f"{name} {relation} {change.table}")
        for key in child.foreign_keys:
            if is_same(catalogue.place(key.ref_table), change.table) and (action := _action(change, key, table)):
                step = Change(
                    name, frozenset([action]), tuple(map(str.lower, key.columns)), "cascade" * (action == "truncate")
                )
                yield step, Related(key.location, f"a foreign key carries the change from {change.table} to {name}")


def _action(change: Change, key: ForeignKey, parent: Table | None) -> str:
    """Return what a key does to the rows that refer to those that are changed."""
    if "truncate" in change.actions and change.reach == "cascade":
        return "truncate"
    if "delete" in change.actions and key.on_delete:
        return key.on_delete
    referenced = key.ref_columns or (parent.primary_key if parent else ())
    sets_key = "update" in change.actions and any(column.lower() in change.columns for column in referenced)
    return "update" if sets_key and key.follows_updates else ""


def _dependants(catalogue: Catalogue, name: TableName, with_keys: bool) -> list[TableName]:
    """Return the tables that some DDL has at some time made a part of one of this name, or given a key to it."""
    found = catalogue.listings.referrers(name) if with_keys else []
    for path in catalogue.index.answer(("referrers", name.name.lower())):
        file = catalogue.files[path]
        found += file.memo.keep(_hung_on, file, with_keys).get(name.name.lower(), [])
    return list(dict.fromkeys(catalogue.renamed_to(catalogue.place(each)) for each in found))


def _hung_on(file: SqlFile, with_keys: bool) -> dict[str, list[TableName]]:
    found = defaultdict(list)
    for made in file.facts.definitions:
        for parent in (made.link and made.other, *(key.ref_table for key in made.constraints if with_keys)):
            if parent and not made.table.temporary:
                found[parent.name.lower()].append(file.place(made.table))
    return found


def _undecided(catalogue: Catalogue, name: TableName) -> Table | None:
    """Return the keys of a table whose definitions are missing or disagree. Any of them may be in force."""
    steps = catalogue.ddl(name)
    if not steps or catalogue.table(name) or any(step.file.is_step for step in steps):
        return None
    table = Table(name, "table", steps[0].location)
    for step in steps:
        Alteration(table, step, in_order=False).apply()
    return table
