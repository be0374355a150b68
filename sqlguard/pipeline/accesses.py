"""Sum up what a script, or one stretch of it, does to each stored table."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from sqlguard.binding.binder import Binder
from sqlguard.lineage.writes import targets_of
from sqlguard.model.names import TableName
from sqlguard.model.summary import Access, Stage

STAGES = {
    **dict.fromkeys(("truncate", "alter"), Stage.PREPARES),
    **dict.fromkeys(("insert", "load", "merge", "replace", "refresh", "swap"), Stage.FILLS),
    **dict.fromkeys(("update", "delete"), Stage.AMENDS),
}
# A script that does several things to a table is placed by the first of these.
_PRECEDENCE = (Stage.DROPS, Stage.CREATES, Stage.FILLS, Stage.AMENDS, Stage.PREPARES, Stage.READS)


def single_accesses(binder: Binder) -> list[Access]:
    """Each use of a stored table, in file order. With a binder that has no project, names stay as written."""
    undo_start = binder.facts.undo_start
    found = [
        access
        for access in _accesses(binder)
        if not (access.table.temporary or access.table.unknown_name or 0 <= undo_start < access.start)
    ]
    return sorted(found, key=lambda access: access.start)


def combined(accesses: Iterable[Access]) -> list[Access]:
    """One access for each table, from several in running order. A table that is created and then dropped has none."""
    histories: dict[tuple[str, str, bool], list[Access]] = {}
    for access in accesses:
        histories.setdefault((access.table.key, access.table.dbt, access.is_table), []).append(access)
    return [each for history in histories.values() for each in (history if len(history) == 1 else _net(history))]


def _net(history: list[Access]) -> Iterator[Access]:
    ddl = [access.stage for access in history if access.stage in (Stage.CREATES, Stage.DROPS)]
    stages = {access.stage for access in history} - ({Stage.DROPS} if ddl[-1:] == [Stage.CREATES] else set())
    if not {Stage.CREATES, Stage.DROPS} <= stages:
        stage = next(stage for stage in _PRECEDENCE if stage in stages)
        first = min((access for access in history if access.stage == stage), key=lambda access: not access.at_once)
        yield replace(first, reads=any(access.reads for access in history))


def _accesses(binder: Binder) -> Iterator[Access]:
    facts = binder.facts
    stored = {number for number, statement in enumerate(facts.statements) if statement.stored}

    def access(table: TableName, stage: Stage, start: int, end: int, at_once: bool, is_table: bool = True) -> Access:
        return Access(table, stage, start, end, binder.file.line_of(start), stage == Stage.READS, at_once, is_table)

    defining = set()
    for made in facts.definitions:
        at_once = made.statement not in stored
        if made.kind != "alter":
            defining.add(made.statement)
            stage = Stage.DROPS if made.kind == "drop" else Stage.CREATES
            yield replace(
                access(made.table, stage, made.start, made.end, at_once), is_view=made.kind in ("view", "synonym")
            )
        if made.other:
            yield access(made.other, Stage.READS, made.start, made.end, at_once and made.kind != "synonym")
        if made.other and made.kind == "rename":
            yield access(made.other, Stage.DROPS, made.start, made.end, at_once)
        for key in made.constraints:
            if key.ref_table:
                yield access(key.ref_table, Stage.READS, key.start, key.start + 1, False)
    for write in facts.writes:
        if write.operation in STAGES and write.statement not in defining:
            for table in targets_of(binder, write):
                yield access(table, STAGES[write.operation], write.start, write.end, write.statement not in stored)
    relations = [(r, query.statement not in stored) for query in facts.queries for r in query.relations]
    for relation, at_once in (*relations, *((relation, not stored) for relation in facts.bare_reads)):
        if relation.table and relation.kind == "table":
            yield access(relation.table, Stage.READS, relation.start, relation.end, at_once)
    for named in facts.objects:
        stage = Stage.CREATES if named.role == "defines" else Stage.READS
        yield access(named.name, stage, named.start, named.end, not named.stored, named.role == "needs")
