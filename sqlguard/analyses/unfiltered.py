"""Find the UPDATEs and DELETEs that reach every row of their table."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sqlguard.analyses.renderings import in_every_rendering
from sqlguard.binding.binder import Binder
from sqlguard.binding.bindings import Bound, Variable
from sqlguard.catalogue.migrations import is_undo
from sqlguard.lineage.effects import reaches_every_row
from sqlguard.lineage.writes import Write, writes_of
from sqlguard.model.dialects import word_set
from sqlguard.model.expressions import ColumnRef, Value
from sqlguard.model.facts import WriteClause
from sqlguard.model.naming import words
from sqlguard.model.queries import NO_QUERY, Output

_SCRATCH_WORDS = word_set("buffer cache import queue scratch stage staging stg temp tmp wrk")
_ONE_ROW_WORDS = word_set("config configuration control counter seq sequence setting version watermark")
_CLEARING_WORDS = word_set("all clear empty reset teardown truncate wipe")
_SAMPLE_FOLDERS = word_set("demo example fixture sample seed test")
# A script that changes every row of this many tables has not forgotten each WHERE.
_TABLES_OF_A_HABIT = 3


class UnfilteredWrite(NamedTuple):
    """`sign_of_intent` says what suggests that every row is meant, if anything does.

    One that `stands_alone` is an application's UPDATE with a parameter, which the rest of its file does not explain.
    """

    write: Write
    sign_of_intent: str
    stands_alone: bool = False


def whole_table_writes(binder: Binder) -> list[UnfilteredWrite]:
    found = in_every_rendering(binder.facts, _unfiltered(binder))
    if not found:
        return []
    intent = _Intent(binder, found)
    return [UnfilteredWrite(write, intent.sign(write), _stands_alone(binder, write)) for write in found]


def _stands_alone(binder: Binder, write: Write) -> bool:
    clause = write.clause
    is_string = binder.facts.statements[clause.statement].stored and binder.catalogue.index.summary(binder.path).is_host
    return is_string and any(output.value.variables for output in binder.queries[clause.query].outputs)


def _unfiltered(binder: Binder) -> Iterator[tuple[int, Write]]:
    if not any(clause.operation in ("update", "delete") for clause in binder.facts.writes):
        return
    for write in writes_of(binder):
        clause, name = write.clause, write.table
        # Oracle's `UPDATE INDEXES` sets nothing, and its `plan_table` is a temp table.
        is_change = clause.operation == "delete" or (clause.operation == "update" and clause.columns)
        is_stored = not (name.temporary or name.unknown_name or name.name.lower() == "plan_table")
        if is_change and is_stored and clause.query != NO_QUERY and _is_unfiltered(binder, clause):
            table = binder.table(name, clause.statement)
            # A view has its own WHERE.
            if not table or table.kind != "view":
                yield clause.statement, write


def _is_unfiltered(binder: Binder, clause: WriteClause) -> bool:
    is_explicit = binder.dialect.requires_where and binder.queries[clause.query].where
    is_whole = not binder.facts.statements[clause.statement].incomplete
    return is_whole and not is_explicit and reaches_every_row(binder.facts, clause)


class _Intent:
    def __init__(self, binder: Binder, unfiltered: list[Write]) -> None:
        self._binder = binder
        writes = writes_of(binder)
        truncated = (each for each in writes if each.operation == "truncate" and not each.table.temporary)
        self._swept = {each.table.key for each in (*unfiltered, *truncated)}
        self._altered = {each.table.key for each in writes if each.operation == "alter"}
        # Where each column is last set, by its table's name and its own.
        self._last_set = {
            (each.table.name.lower(), column): each.start
            for each in writes
            if "update" in each.actions
            for column in each.clause.column_names
        }

    def sign(self, write: Write) -> str:
        binder, clause = self._binder, write.clause
        if not _SCRATCH_WORDS.isdisjoint(words(write.table.name)):
            return "it is named like a work table"
        routine = binder.facts.routines[binder.facts.statements[clause.statement].routine]
        is_clearing = not _CLEARING_WORDS.isdisjoint(words(routine.name.name))
        if is_clearing or is_undo(binder.path):
            return "the script is there to reset tables"
        if len(self._swept) >= _TABLES_OF_A_HABIT:
            return "the script does so to several tables"
        if not _SAMPLE_FOLDERS.isdisjoint(words(binder.path.rpartition("/")[0])):
            return "the script is among tests or samples"
        if write.operation == "update":
            return self._of_update(write)
        if write.table.key in self._altered:
            return "the script also alters it"
        relations = (each for at in binder.file.queries_of(clause.statement) for each in binder.queries[at].relations)
        return "it returns the rows" if any(each.kind == "old" for each in relations) else ""

    def _of_update(self, write: Write) -> str:
        binder, clause = self._binder, write.clause
        set_last = (self._last_set[write.table.name.lower(), column] for column in clause.column_names)
        if all(start > write.start for start in set_last) and not _stands_alone(binder, write):
            return "the script sets the same columns again"
        if not _ONE_ROW_WORDS.isdisjoint(words(write.table.name)[-1:]):
            table = binder.table(write.table, clause.statement)
            if not (table and table.unique_keys):
                return "it is named like a table of one row"
        outputs = binder.queries[clause.query].outputs
        if any(self._has_variable(clause.query, output.value) for output in outputs):
            return ""
        inner = (at for at in binder.file.queries_of(clause.statement) if at > clause.query)
        is_correlated = any(self._own_columns(clause, at, binder.references(at)) for at in inner)
        is_worked_out = is_correlated or any(self._is_from_row(clause, output) for output in outputs)
        return "it works out each row's values from that row" if is_worked_out else ""

    def _has_variable(self, query: int, value: Value) -> bool:
        """A variable holds the value for one row."""
        bindings = (self._binder.bind(query, reference) for reference in value.columns)
        return bool(value.variables) or any(isinstance(each, Variable) for each in bindings)

    def _is_from_row(self, clause: WriteClause, output: Output) -> bool:
        """A backfill or a cleaning. `n = n + 1` is neither: it does harm each time that it runs."""
        own = self._own_columns(clause, clause.query, output.value.references)
        return bool(own) and not (
            output.value.expression.is_operator("+", "-", "*", "/") and own == {output.name.lower()}
        )

    def _own_columns(self, clause: WriteClause, query: int, references: Iterable[ColumnRef]) -> set[str]:
        bindings = (self._binder.bind(query, reference) for reference in references)
        return {each.column.lower() for each in bindings if isinstance(each, Bound) and each.query == clause.query}
