"""Say which names are provably wrong."""

from typing import Literal, NamedTuple

from sqlguard.binding.binder import Binder
from sqlguard.binding.bindings import Bound, Place, Unbound
from sqlguard.model.dialects import word_set
from sqlguard.model.expressions import ColumnRef
from sqlguard.model.naming import is_named_like_package

# Words that a function may take as a keyword, or that a server provides, and that the parser takes for columns.
_KEYWORDS = word_set(
    """year years yy yyyy quarter qq q month months mm m mon dayofyear dy y day days dd d week weeks wk ww weekday dw
    w hour hours hh minute minutes mi n second seconds ss s millisecond ms microsecond mcs nanosecond ns epoch dow doy
    isoweek isoyear iso_week isowk isoww dayofweek date datetime time timestamp tzoffset tz decade century millennium
    uid localtimestamp localtime dbtimezone sessiontimezone current_catalog current_path current_database
    connect_by_isleaf connect_by_iscycle column_value object_id object_value sqlerrm sqlstate found"""
)


class Fault(NamedTuple):
    """`searched` are the relations that lack a column, or that all have it."""

    reason: Literal["no-alias", "no-column", "ambiguous", "maybe-field"]
    name: str
    searched: tuple[Place, ...] = ()


def fault_in(binder: Binder, query: int, reference: ColumnRef) -> Fault | None:
    """`maybe-field` is only a doubt: the qualifier is no alias, though it may be a column with fields."""
    if reference.unknown or binder.facts.statements[binder.queries[query].statement].incomplete:
        return None
    bound = binder.bind(query, reference)
    if isinstance(bound, Bound):
        is_missing = binder.relation_has(bound.query, bound.relation, bound.column.lower()) is False
        return Fault("no-column", bound.column, (bound[:2],)) if is_missing else None
    if not isinstance(bound, Unbound) or bound.reason in ("unknown", "unplaced"):
        return None
    if bound.reason == "ambiguous":
        return Fault("ambiguous", reference.name, bound.candidates)
    if bound.reason == "maybe-field":
        return None if "." in reference.qualifier else Fault("maybe-field", reference.name)
    if bound.reason == "no-alias":
        return None if _may_be_package(binder, query, reference) else Fault("no-alias", reference.name)
    if reference.quoted and binder.dialect.quoted_names_may_be_strings:
        return None
    is_keyword = not reference.quoted and (reference.name.lower() in _KEYWORDS or "$" in reference.name)
    return None if is_keyword else Fault("no-column", reference.name, bound.candidates)


def _may_be_package(binder: Binder, query: int, reference: ColumnRef) -> bool:
    if not binder.dialect.has_packages:
        return False
    tables = {relation.table.name.lower() for relation in binder.queries[query].relations if relation.table}
    return reference.qualifier.lower() not in tables and is_named_like_package(reference.qualifier)
