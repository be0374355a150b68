"""Sum up what a script, or one stretch of it, does to each stored table."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from sqlguard.binding.binder import Binder
from sqlguard.lineage.writes import targets_of
from sqlguard.model.facts import FileFacts
from sqlguard.model.names import TableName
from sqlguard.model.queries import NO_QUERY
from sqlguard.model.routines import SCRIPT
from sqlguard.model.summary import Access, Stage

STAGES = {
    **dict.fromkeys(("truncate", "alter"), Stage.PREPARES),
    **dict.fromkeys(("insert", "load", "merge", "replace", "refresh", "swap"), Stage.FILLS),
    **dict.fromkeys(("update", "delete"), Stage.AMENDS),
}
# A script that does several things to a table is placed by the first of these.
_PRECEDENCE = (Stage.DROPS, Stage.CREATES, Stage.FILLS, Stage.AMENDS, Stage.PREPARES, Stage.READS)
# The part that writes what no table gives.
_CONSTANTS = 2**31


def single_accesses(binder: Binder) -> list[Access]:
    """Each use of a stored table, in file order. With a binder that has no project, names stay as written."""
    found = [
        access
        for access in _accesses(binder)
        if not (access.table.temporary or access.table.unknown_name or binder.facts.is_undo(access.start))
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
        yield replace(
            first,
            reads=any(access.reads for access in history),
            read_in=tuple({number: None for access in history for number in access.read_in}),
            written_in=tuple({number: None for access in history for number in access.written_in}),
        )


class _Parts:
    """Each routine is a part, and so is each statement outside them. SCRIPT is their temp tables and variables."""

    def __init__(self, facts: FileFacts) -> None:
        self._routines = {number: each.routine for number, each in enumerate(facts.statements) if each.routine}
        read = [(query.statement, each.table) for query in facts.queries for each in query.relations if each.table]
        self._readers = {number for number, _ in read} | {made.statement for made in facts.definitions if made.other}
        assigned = [name for each in facts.assignments if each.routine == SCRIPT for name in each.variables]
        # Where a name may be a variable the statement says so, but for those that a sigil marks.
        is_marked = any(name.startswith(("@", "$")) for name in assigned)
        with_variables = {
            at for at, each in enumerate(facts.statements) if assigned and (is_marked or each.has_variables)
        }
        self._taking = with_variables | {number for number, table in read if table.temporary}
        writes = {write.statement: facts.target_of(write) for write in facts.writes}
        # A macro may do anything with a model that it is handed.
        self._taking |= writes.keys() if facts.bare_reads else set()
        self._giving = with_variables - writes.keys()
        self._giving |= {number for number, table in writes.items() if not table or table.temporary}

    def reading(self, statement: int) -> tuple[int, ...]:
        if statement in self._routines:
            return (self._routines[statement],)
        return (~statement, SCRIPT) if statement in self._giving else (~statement,)

    def writing(self, statement: int) -> tuple[int, ...]:
        if statement in self._routines:
            return (self._routines[statement],)
        own = ~statement if statement in self._readers else _CONSTANTS
        return (own, SCRIPT) if statement in self._taking else (own,)


def _accesses(binder: Binder) -> Iterator[Access]:
    facts = binder.facts
    stored = {number for number, statement in enumerate(facts.statements) if statement.stored}

    parts = _Parts(facts)

    def access(table: TableName, stage: Stage, start: int, end: int, at_once: bool, own: tuple[int, ...]) -> Access:
        line, reads = binder.file.line_of(start), stage == Stage.READS
        return Access(table, stage, start, end, line, reads, at_once, read_in=own * reads, written_in=own * (not reads))

    defining = set()
    for made in (each for each in facts.definitions if each.kind != "object"):
        at_once = made.statement not in stored
        if made.kind != "alter":
            defining.add(made.statement)
            stage = Stage.DROPS if made.kind == "drop" else Stage.CREATES
            is_empty = made.kind == "drop" or (made.kind == "table" and made.query == NO_QUERY and not made.other)
            own = access(
                made.table, stage, made.start, made.end, at_once, () if is_empty else parts.writing(made.statement)
            )
            yield replace(own, is_view=made.kind in ("view", "synonym"))
        if made.other:
            is_now = at_once and made.kind != "synonym"
            yield access(made.other, Stage.READS, made.start, made.end, is_now, parts.reading(made.statement))
        if made.other and made.kind == "rename":
            yield access(made.other, Stage.DROPS, made.start, made.end, at_once, ())
        for key in made.constraints:
            if key.ref_table:
                yield access(key.ref_table, Stage.READS, key.start, key.start + 1, False, ())
    for write in facts.writes:
        if write.operation in STAGES and write.statement not in defining:
            writer = () if write.operation == "alter" else parts.writing(write.statement)
            for table in targets_of(binder, write):
                at_once = write.statement not in stored
                yield access(table, STAGES[write.operation], write.start, write.end, at_once, writer)
    altering = {made.statement for made in facts.definitions if made.kind == "alter"}
    created = {made.table for made in facts.definitions if made.kind == "table"}
    for query in facts.queries:
        for relation in query.relations:
            # An index on a table that the script makes needs no rows.
            is_index = query.statement in altering and relation.table in created
            if relation.table and relation.kind == "table" and not is_index:
                at_once, readers = query.statement not in stored, parts.reading(query.statement)
                yield access(relation.table, Stage.READS, relation.start, relation.end, at_once, readers)
    for relation in facts.bare_reads:
        if relation.table and relation.kind == "table":
            yield access(relation.table, Stage.READS, relation.start, relation.end, not stored, (SCRIPT,))
    routines = {each.start: number for number, each in enumerate(facts.routines) if number}
    routines |= {call.start: call.routine for call in facts.calls}
    for named in facts.objects:
        stage, is_table = Stage.CREATES if named.role == "defines" else Stage.READS, named.role == "needs"
        routine = () if is_table else (routines.get(named.start, SCRIPT if named.role == "calls" else _CONSTANTS),)
        yield replace(access(named.name, stage, named.start, named.end, not named.stored, routine), is_table=is_table)
