"""Find the columns and aliases in a file that are provably wrong, or that read as slips."""

from collections.abc import Container, Iterator
from functools import partial

from sqlguard.analyses.dbt_claims import missing_columns
from sqlguard.analyses.reading_doubts import statement_doubts
from sqlguard.analyses.unknown_fields import unknown_fields
from sqlguard.binding.binder import Binder
from sqlguard.binding.bindings import Bound, Unbound
from sqlguard.binding.descriptions import column_location, described, identity_of, owners_of
from sqlguard.binding.faults import Fault, fault_of, repeated_names
from sqlguard.binding.references import references_in
from sqlguard.binding.uses import Behind, Use, tables_behind, uses_by_table, uses_in
from sqlguard.binding.vocabulary import column_names
from sqlguard.catalogue.learned import copies_of_slip
from sqlguard.catalogue.places import may_be_provided
from sqlguard.migrations.missing import columns_not_there
from sqlguard.model.bad_names import BadName
from sqlguard.model.ddl import CreateIndex
from sqlguard.model.expressions import ColumnRef, Form, TermKind
from sqlguard.model.findings import Doubt, Related
from sqlguard.model.queries import Output
from sqlguard.model.slips import Likelihood, likelihood
from sqlguard.model.spelling import respelling

_SCRIPTS_SAMPLED = 10
_UNSEEN = Doubt("schema", "no DDL shows all the columns of its table", "add that DDL, or a `catalogue`")
# A name, and where it starts.
_Spot = tuple[int, str]


def unknown_columns(binder: Binder) -> Iterator[BadName]:
    suspects = binder.catalogue.index.suspects(binder.path)
    faults: dict[_Spot, tuple[Use, Fault]] = {}
    unproven: dict[_Spot, Use] = {}
    for use in uses_in(binder, partial(_doubtful, binder, suspects)):
        if not binder.facts.is_undo(use.reference.start) and (fault := fault_of(binder, use)):
            if not (fault.reason == "maybe-field" and fault.is_faint):
                faults.setdefault(_spot(use.reference), (use, fault))
        elif use.column.lower() in suspects and _is_unproven(binder, use):
            unproven[_spot(use.reference)] = use
    if faults:
        # A template or dynamic SQL is read in several ways, not all of which may run. A name must be wrong in each.
        again = uses_in(binder, lambda query: [each for each in binder.references(query) if _spot(each) in faults])
        passed = {_spot(use.reference) for use in again if not fault_of(binder, use)}
        skipped = _skipped_indexes(binder)
        for use, fault in (each for spot, each in faults.items() if spot not in passed):
            if use.statement in skipped:
                continue
            doubts = (*fault.doubts, *statement_doubts(binder.facts.statements[use.statement]))
            yield described(binder, use, fault._replace(doubts=doubts))
    for use in unproven.values():
        if slip := _slip(binder, use, suspects[use.column.lower()]):
            yield slip
    yield from unknown_fields(binder)
    yield from missing_columns(binder)
    yield from columns_not_there(binder)


def _skipped_indexes(binder: Binder) -> set[int]:
    """Return each CREATE INDEX IF NOT EXISTS whose name another script gives too, so that it may do nothing."""
    return {
        made.statement
        for made in binder.facts.definitions
        for each in made.operations
        if isinstance(each, CreateIndex) and each.if_not_exists
        if len(binder.catalogue.index.answer(("indexes", each.name.lower()))) > 1
    }


def _spot(reference: ColumnRef) -> _Spot:
    return reference.start, reference.name


def _doubtful(binder: Binder, suspects: Container[str], query: int) -> Iterator[ColumnRef]:
    """Most names are plainly a column of the query's own relations, or may be, and need no binding."""
    relations = [binder.relation_columns(query, at) for at in range(len(binder.queries[query].relations))]
    is_open = not all(columns.is_exact or columns.others for columns in relations)
    repeated = {name for columns in relations for name in repeated_names(columns)}
    for site, references in references_in(binder.queries[query]):
        for reference in references:
            name = reference.name.lower()
            if reference.qualifier:
                at = binder.aliased(query, reference.qualifier.lower())
                is_plain = at is not None and relations[at].has(name) is not False
            else:
                holders = [columns for columns in relations if name in columns.positions]
                is_plain = site.visible is None and (len(holders) == 1 or (is_open and not holders))
            if not is_plain or name in suspects or name in repeated:
                yield reference


def _is_unproven(binder: Binder, use: Use) -> bool:
    """Whether it stands as a column, and no relation is known to have it."""
    binding = use.binding
    if isinstance(binding, Bound):
        return not binder.relation_has(binding.query, binding.relation, binding.column.lower())
    return isinstance(binding, Unbound) and binding.reason in ("unplaced", "no-column")


def _slip(binder: Binder, use: Use, close: list[str]) -> BadName | None:
    name, behind = use.column, tables_behind(binder, use)
    is_defined = any(table.definition and table.definition.has_column(name.lower()) for table in behind)
    if is_defined or any(may_be_provided(table.name) for table in behind):
        return None
    if name.lower() in binder.facts.hints.tested or not (use.table or use.places):
        return None
    for right in (each for each in close if likelihood(name, each)):
        if _stand_side_by_side(binder, use, right) or _is_corrected(binder, use, right):
            return None
        if copies_of_slip(binder.catalogue, name, right, binder.path, is_close=True) is None:
            continue
        in_table = _in_same_table(binder, use, behind, right.lower())
        meant = in_table or (likelihood(name, right) == Likelihood.LIKELY and _first_use(binder, right.lower()))
        if meant and (copies := copies_of_slip(binder.catalogue, name, right, binder.path, bool(in_table))) is not None:
            location, (spelling, evidence) = column_location(binder, use), meant
            return BadName(
                "slip",
                name,
                location,
                (_UNSEEN,),
                qualifier=use.reference.qualifier,
                identity=identity_of(behind),
                nearest=spelling,
                replacement=respelling(location, name, spelling) if name == use.reference.name else None,
                evidence=(evidence,),
                copies=copies,
            )
    return None


def _in_same_table(binder: Binder, use: Use, behind: list[Behind], column: str) -> tuple[str, Related] | None:
    """A column's spelling and evidence, if DDL or some script shows it in the table that a name is looked for in."""
    for owner in owners_of(binder, use):
        if column in owner.columns.positions and owner.definition:
            return owner.columns.names[owner.columns.positions[column]], owner.definition
    index = binder.catalogue.index
    for table in (each.name for each in behind):
        users = {*index.readers(table), *index.writers(table)}.intersection(index.scripts_with(column))
        for other in (binder, *map(binder.at, sorted(users)[:_SCRIPTS_SAMPLED])):
            if uses := uses_by_table(other, table).get(column):
                return uses[0].column, Related(column_location(other, uses[0]), f"{uses[0].column} is used")
    return None


def _is_corrected(binder: Binder, use: Use, right: str) -> bool:
    """`recieved AS received` is how a query puts right the spelling of someone else's table."""
    outputs = binder.memo.keep(_outputs_by_reference, binder, use.query).get(use.reference, ())
    return not use.table and any(output.name.lower() == right.lower() for output in outputs)


def _stand_side_by_side(binder: Binder, use: Use, right: str) -> bool:
    """Two spellings that one COALESCE merges, or that one select list has as two items, are two columns."""
    if use.table:
        return False
    outputs = binder.memo.keep(_outputs_by_reference, binder, use.query).get(use.reference)
    own = outputs[0].value if outputs else None
    if not own or own.expression.term.kind == TermKind.OPERATOR or (own.columns and own.steering):
        return False
    if own.form == Form.COLUMN:
        return (use.reference.qualifier, right.lower()) in binder.memo.keep(_plain_items, binder, use.query)
    return any(each.name.lower() == right.lower() for each in own.references)


def _outputs_by_reference(binder: Binder, query: int) -> dict[ColumnRef, list[Output]]:
    found: dict[ColumnRef, list[Output]] = {}
    for output in binder.queries[query].outputs:
        for reference in output.value.references:
            found.setdefault(reference, []).append(output)
    return found


def _plain_items(binder: Binder, query: int) -> set[tuple[str, str]]:
    """Return the qualifier and the name, in lower case, of each item that is a plain column."""
    values = (output.value for output in binder.queries[query].outputs if output.value.form == Form.COLUMN)
    return {(each.qualifier, each.name.lower()) for value in values for each in value.columns[:1]}


def _first_use(binder: Binder, column: str) -> tuple[str, Related] | None:
    named = binder.memo.keep(_first_uses, binder).get(column)
    if not named:
        return None
    start, name = named
    return name, Related(binder.locate(start, start + len(name)), f"{name} is used")


def _first_uses(binder: Binder) -> dict[str, tuple[int, str]]:
    return {name.lower(): (start, name) for start, name in sorted(column_names(binder.facts).items(), reverse=True)}
