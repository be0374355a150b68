"""Find the UPDATEs and DELETEs that reach every row of their table."""

from collections.abc import Iterator

from sqlguard.analyses.renderings import in_every_rendering
from sqlguard.binding.binder import Binder
from sqlguard.lineage.effects import reaches_every_row
from sqlguard.lineage.writes import Write, writes_of
from sqlguard.model.facts import NO_QUERY


def unfiltered_writes(binder: Binder) -> list[Write]:
    return in_every_rendering(binder.facts, _unfiltered(binder))


def _unfiltered(binder: Binder) -> Iterator[tuple[int, Write]]:
    for write in writes_of(binder):
        clause = write.clause
        if clause.operation not in ("update", "delete") or clause.query == NO_QUERY:
            continue
        is_explicit = binder.dialect.requires_where and binder.queries[clause.query].where
        if reaches_every_row(binder.facts, clause) and not is_explicit:
            table = binder.table(write.table, clause.statement)
            # A view has its own WHERE.
            if not table or table.kind != "view":
                yield clause.statement, write
