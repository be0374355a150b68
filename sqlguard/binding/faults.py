"""Say which names are wrong, and how surely."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal, NamedTuple

from msgspec.structs import replace

from sqlguard.binding.binder import Binder
from sqlguard.binding.bindings import Bound, Place, Unbound
from sqlguard.binding.references import filters_of, is_star
from sqlguard.binding.uses import Use, tables_behind, target_definition
from sqlguard.binding.vocabulary import column_names
from sqlguard.catalogue.columns import Columns
from sqlguard.catalogue.excuses import excuses
from sqlguard.model.built_ins import ARGUMENT_WORDS, PSEUDO_COLUMNS
from sqlguard.model.dialects import Family
from sqlguard.model.expressions import Form, Value
from sqlguard.model.facts import Statement
from sqlguard.model.findings import Doubt
from sqlguard.model.names import TableName
from sqlguard.model.naming import is_named_like_package
from sqlguard.model.queries import NO_QUERY
from sqlguard.model.slips import likelihood, near_miss
from sqlguard.model.spelling import is_one_edit

Reason = Literal["no-alias", "no-column", "ambiguous", "maybe-field"]
_REJECT_REPEATED_NAMES = (Family.POSTGRES, Family.TSQL, Family.MYSQL, Family.ORACLE, Family.BIGQUERY, Family.TRINO)
_MAY_BE_A_SUBQUERY = Doubt("statement", "the string is not seen to run, and may be a subquery", at_most="note")


class Fault(NamedTuple):
    """`searched` are the relations that lack a column, or that all have it.

    With `maybe-field` the qualifier is no alias, but may be a column with fields or a package.
    """

    reason: Reason
    name: str
    searched: tuple[Place, ...] = ()
    doubts: tuple[Doubt, ...] = ()

    @property
    def is_faint(self) -> bool:
        """Whether it is worth no more than a note."""
        return any(doubt.at_most == "note" for doubt in self.doubts)


def fault_of(binder: Binder, use: Use) -> Fault | None:
    binding, reference, statement = use.binding, use.reference, binder.facts.statements[use.statement]
    if use.table:
        table = target_definition(binder, use.table, use.seen_at)
        return _missing(binder, use) if table and binder.table_has(table, reference.name.lower()) is False else None
    if isinstance(binding, Bound):
        has_it = binder.relation_has(binding.query, binding.relation, binding.column.lower())
        if has_it and _is_named_twice(binder, use, binding):
            return _ambiguous(binder, use)
        return _missing(binder, use) if has_it is False else None
    if not isinstance(binding, Unbound) or binding.reason in ("unknown", "unplaced"):
        return None
    if _may_hide_names(statement):
        return None
    if binding.reason == "ambiguous":
        return None if _case_settles(binder, use) else _ambiguous(binder, use)
    if binding.reason != "no-column":
        return _unknown_qualifier(binder, use, may_be_field=binding.reason == "maybe-field")
    return None if _may_be_no_column(binder, use) else _missing(binder, use)


def repeated_names(columns: Columns) -> set[str]:
    """Return, in lower case, the names that a whole list of columns has twice. `"ID"` may not be `id`."""
    if len(columns.positions) == len(columns.names) or not (columns.is_listed and columns.is_whole):
        return set()
    return {name.lower() for name, count in Counter(columns.names).items() if name and count > 1}


def _is_named_twice(binder: Binder, use: Use, column: Bound) -> bool:
    """Whether a CTE or subquery has two columns of this name, on a server that neither renames nor merges them."""
    inner = binder.queries[column.query].relations[column.relation].query
    if inner == NO_QUERY or column.column.lower() not in repeated_names(binder.relation_columns(*column[:2])):
        return False
    site = binder.references(use.query).get(use.reference)
    is_query = binder.queries[inner].is_select or binder.queries[inner].branches
    return bool(is_query) and binder.file.family in _REJECT_REPEATED_NAMES and not (site and site.clause == "star")


def _ambiguous(binder: Binder, use: Use) -> Fault | None:
    """A table that a name may not mean at all need not have the column."""
    tables = [each.definition for each in tables_behind(binder, use) if each.definition]
    if any(doubt.piece == "names" for table in tables for doubt in table.doubts):
        return None
    return Fault("ambiguous", use.reference.name, use.places, tuple(_schema_doubts(binder, use)))


def _schema_doubts(binder: Binder, use: Use) -> Iterator[Doubt]:
    """What is in doubt about the DDL of the tables in which a name is looked for."""
    for place in use.places:
        yield from binder.relation_columns(*place).doubts
    if use.table and (table := target_definition(binder, use.table, use.seen_at)):
        yield from (*table.known_columns().doubts, *binder.guesses(use.written or use.table, table))


def _case_settles(binder: Binder, use: Use) -> bool:
    """Where quotes keep a name's case, `"ID"` is not the `id` of another table."""
    if not (use.reference.quoted and binder.dialect.folds_names):
        return False
    return sum(use.reference.name in binder.relation_columns(*place).names for place in use.places) == 1


def _may_hide_names(statement: Statement) -> bool:
    """A macro's body may be pasted into a query whose tables it uses."""
    if statement.is_fragment and statement.runs_at < 0:
        return True
    return statement.incomplete and not statement.hides_only_values


def _missing(binder: Binder, use: Use) -> Fault | None:
    name, behind, catalogue = use.column.lower(), tables_behind(binder, use), binder.catalogue
    if is_star(use.reference) or name == "row":
        return None
    # PostgreSQL's `t.f` is `f(t)`, and Oracle calls a function with no brackets.
    may_be_call = binder.dialect.has_functional_columns if use.reference.qualifier else binder.dialect.has_packages
    if may_be_call and (catalogue.index.definers(TableName(name)) or name in binder.facts.hints.made):
        return None
    names = tuple(each.name for each in behind)
    doubts = list(_schema_doubts(binder, use))
    if near_miss(name, (each for place in use.places for each in binder.relation_columns(*place).names)):
        # Having a name so like it shows that the table is the one that was meant.
        doubts = [replace(doubt, at_most="warning") for doubt in doubts]
    doubts += excuses(catalogue, binder.file, use.column, names) if names else ()
    return Fault("no-column", use.column, use.places, tuple(doubts))


def _may_be_no_column(binder: Binder, use: Use) -> bool:
    """Whether a bare name may be a keyword or a string, or be right in a dialect that was not the one guessed."""
    reference, name = use.reference, use.reference.name.lower()
    if not reference.quoted and (name in PSEUDO_COLUMNS or "$" in name):
        return True
    if not reference.quoted and _may_be_keyword(binder, use):
        return True
    if reference.quoted and (binder.dialect.quoted_names_may_be_strings or not any(map(str.isalnum, name))):
        return True
    if _may_be_made_up(binder, use) or _may_be_setting(binder, use):
        return True
    # A trigger's own variables.
    if name.startswith(("tg_", "ora_")) and binder.facts.statements[use.statement].has_variables:
        return True
    if not binder.facts.is_dialect_in_doubt and binder.dialect.name != "ansi":
        return False
    position = binder.output_positions(use.query).get(name)
    is_alias = position is not None and not any(
        each.name.lower() == name for each in binder.queries[use.query].outputs[position].value.references
    )
    is_sigil_only = not binder.dialect.bare_variables and binder.dialect.name != "tsql"
    is_variable = is_sigil_only and binder.facts.statements[use.statement].stored
    return is_alias or is_variable or (reference.quoted and binder.dialect.name != "tsql")


def _may_be_keyword(binder: Binder, use: Use) -> bool:
    """Functions take words that are no columns, and each release of a server has more of them."""
    query, reference = binder.queries[use.query], use.reference
    values: list[Value | None] = [*(each.value for each in query.outputs), *(query.group_by or ())]
    values += [side for _, clause in filters_of(query) for test in clause.tests() for side in (test.left, test.right)]
    own = next((value for value in values if value and reference in value.references), None)
    if own and own.form == Form.COLUMN:
        return False
    if reference.name.lower() in ARGUMENT_WORDS:
        return True
    if own and any(not binder.catalogue.index.definers(call) for call in own.calls):
        return not any(
            likelihood(reference.name, each) for p in use.places for each in binder.relation_columns(*p).names
        )
    return bool(own and not use.places and not binder.facts.statements[use.statement].stored)


def _may_be_made_up(binder: Binder, use: Use) -> bool:
    """PostgreSQL names an item with no alias after its function, as in `SELECT count(*) ... ORDER BY count`."""
    clause = binder.references(use.query).get(use.reference)
    return (
        binder.dialect.has_functional_columns
        and bool(clause and clause.clause in ("order by", "group by"))
        and "" in binder.output_positions(use.query)
    )


def _may_be_setting(binder: Binder, use: Use) -> bool:
    """A built-in function in FROM takes names of formats, options and the like."""
    site = binder.references(use.query).get(use.reference)
    return bool(site and site.clause == "from" and not use.reference.quoted)


def aliases_in_scope(binder: Binder, query: int) -> Iterator[tuple[str, Place]]:
    for scope, visible in binder.scopes(query):
        relations = binder.queries[scope].relations
        yield from ((relations[at].alias, (scope, at)) for at in visible if relations[at].alias)


def _unknown_qualifier(binder: Binder, use: Use, may_be_field: bool) -> Fault | None:
    reference, qualifier = use.reference, use.reference.qualifier.lower()
    scope = list(aliases_in_scope(binder, use.query))
    for _, (query, at) in scope:
        relation = binder.queries[query].relations[at]
        # A placeholder may stand for a table of that name.
        if (
            relation.table
            and (relation.table.unknown_name or relation.table.dbt)
            and relation.alias == relation.table.name
        ):
            return None
    if _may_be_outer_table(binder, use):
        return Fault("no-alias", reference.name, (), (_MAY_BE_A_SUBQUERY,))
    may_be_package = binder.dialect.has_packages or binder.dialect.name == "ansi"
    if not may_be_field and not may_be_package:
        return Fault("no-alias", reference.name)
    if "." in qualifier or qualifier in binder.memo.keep(_packages, binder):
        return None
    is_alias_elsewhere = qualifier in binder.memo.keep(_relation_names, binder)
    is_slip = any(is_one_edit(qualifier, alias.lower()) for alias, _ in scope)
    has_it = any(binder.relation_has(*place, reference.name.lower()) for _, place in scope)
    if not may_be_field and (is_alias_elsewhere or (is_slip and has_it)):
        return Fault("no-alias", reference.name)
    if not may_be_field and is_named_like_package(reference.qualifier):
        return None
    is_suspect = qualifier not in binder.memo.keep(_column_names, binder) and (is_alias_elsewhere or is_slip)
    what = f"{reference.qualifier} may be {'a column with fields' if may_be_field else 'a package'}"
    return Fault("maybe-field", reference.name, (), (Doubt("names", what, "", "warning" if is_suspect else "note"),))


def _may_be_outer_table(binder: Binder, use: Use) -> bool:
    """An ORM pastes a query that tests a table by its full name into its own query of that table."""
    site, query = binder.references(use.query).get(use.reference), binder.queries[use.query]
    if not (site and site.clause == "where" and query.is_select and binder.facts.statements[use.statement].incomplete):
        return False
    index, name = binder.catalogue.index, TableName(use.reference.qualifier)
    return index.summary(binder.path).is_host and bool(index.creators(name) or index.readers(name))


def _column_names(binder: Binder) -> set[str]:
    outputs = (output.name for query in binder.queries for output in query.outputs)
    return set(map(str.lower, (*column_names(binder.facts).values(), *outputs)))


def _relation_names(binder: Binder) -> set[str]:
    relations = (relation for query in binder.queries for relation in query.relations)
    return {name.lower() for each in relations for name in (each.alias, each.table.name if each.table else each.name)}


def _packages(binder: Binder) -> set[str]:
    defined = (routine.name.name for routine in binder.facts.routines)
    return {name.lower() for name in (*defined, *(call.name.schema for call in binder.facts.calls))}
