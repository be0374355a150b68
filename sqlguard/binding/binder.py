"""Bind each name in one file's statements. Rules, questions and lineage all read this one answer."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property

from msgspec.structs import replace

from sqlguard.binding.bindings import Alias, Binding, Bound, Place, Row, Unbound, Variable
from sqlguard.binding.headings import Headings, Passed
from sqlguard.binding.references import Site, is_star, references_of
from sqlguard.catalogue.catalogue import Catalogue
from sqlguard.catalogue.columns import Columns
from sqlguard.catalogue.files import SqlFile
from sqlguard.catalogue.inverted_index import StoredIndex
from sqlguard.catalogue.listings import Listing
from sqlguard.config.settings import Config
from sqlguard.model.dbt import DbtFolder
from sqlguard.model.expressions import STAR, ColumnRef
from sqlguard.model.facts import FileFacts
from sqlguard.model.queries import NO_QUERY, JoinClause
from sqlguard.model.routines import TRIGGER_ROWS, Routine
from sqlguard.model.summary import Summary

_ANYWHERE = Site("where")
_UNKNOWN = Unbound("unknown")
# In these a column wins over an alias, and with no DDL a name is more likely the column.
_BEFORE_SELECT = ("where", "join", "from", "when", "connect by")
_AFTER_SELECT = ("order by", "having", "qualify")


def open_catalogue(
    config: Config | None,
    summaries: Mapping[str, Summary],
    load_facts: Callable[[str], FileFacts],
    dbt_folders: Iterable[DbtFolder] = (),
    listings: Iterable[Listing] = (),
    stored_index: StoredIndex | None = None,
) -> Catalogue:
    """A catalogue whose views get their columns from the binder."""

    def describe(catalogue: Catalogue, file: SqlFile, query: int) -> Columns:
        return binder_of(file, catalogue).heading(query).columns

    return Catalogue(config, summaries, load_facts, dbt_folders, describe, listings, stored_index)


def binder_of(file: SqlFile, catalogue: Catalogue) -> Binder:
    return file.memo.keep(Binder, file, catalogue)


def lone_binder(facts: FileFacts, path: str = "") -> Binder:
    """One that knows only what its own file says, and leaves names as they are written."""
    catalogue = open_catalogue(None, {}, lambda _: facts)
    return binder_of(catalogue.files[path], catalogue)


class Binder(Headings):
    def __init__(self, file: SqlFile, catalogue: Catalogue) -> None:
        super().__init__(file, catalogue)
        self._references: dict[int, dict[ColumnRef, Site]] = {}

    def of(self, file: SqlFile) -> Binder:
        """The binder of another file of the project."""
        return self if file is self.file else binder_of(file, self.catalogue)

    def at(self, path: str) -> Binder:
        return self.of(self.catalogue.files[path])

    def references(self, query: int) -> dict[ColumnRef, Site]:
        if query not in self._references:
            self._references[query] = references_of(self.queries[query])
        return self._references[query]

    def bind(self, query: int, reference: ColumnRef) -> Binding:
        if not reference.qualifier:
            return _UNKNOWN if reference.unknown else self.memo.ask(_UNKNOWN, self._bare, query, reference)
        qualifier, scope, visible = reference.qualifier.lower(), query, None
        head, _, path = reference.qualifier.partition(".")
        # Some servers let a subquery in FROM see the relations beside it, with no LATERAL.
        beside = None
        while scope != NO_QUERY:
            if (found := self.aliased(scope, qualifier)) is not None and (not visible or visible[0] <= found):
                if self.dialect.repeats_aliases and "." not in qualifier:
                    found = self.namesake_with(scope, found, reference.name.lower())
                binding = Row(scope, found) if is_star(reference) else Bound(scope, found, reference.name)
                if not visible or found < visible[1]:
                    return binding
                beside = beside or binding
            elif path and (found := self.aliased(scope, head.lower())) is not None:
                column, _, field = path.partition(".")
                return Bound(scope, found, column, field.partition(".")[0] or reference.name)
            scope, visible = self.queries[scope].outer, self.queries[scope].outer_visible
        if beside or reference.unknown:
            return beside or _UNKNOWN
        return self._field(query, reference, head, path.partition(".")[0] or reference.name)

    def _field(self, query: int, reference: ColumnRef, head: str, field: str) -> Binding:
        """A name whose qualifier is no alias."""
        if any(self.aliased(branch, head.lower()) is not None for branch in self._branches(query)):
            return Alias(query, reference.name)
        site = self.references(query).get(reference, _ANYWHERE)
        owner = self._named(query, replace(reference, name=head, qualifier=""), site)
        if isinstance(owner, Bound) and self.relation_has(owner.query, owner.relation, head.lower()):
            return owner._replace(field=field)
        if isinstance(owner, Variable) or head.lower() in TRIGGER_ROWS or self.may_be_variable(query, head.lower()):
            return Variable(head.lower(), field)
        if head.lower() == self._routine_of(query).name.name.lower():
            return Variable(field.lower())
        if isinstance(owner, Alias) and self.dialect.struct_fields:
            return owner
        places = (owner[:2],) if isinstance(owner, Bound) else owner.candidates
        if self.dialect.struct_fields and places and not (isinstance(owner, Unbound) and owner.reason == "no-column"):
            return Unbound("maybe-field", places)
        return Unbound("no-alias")

    def _branches(self, query: int) -> Iterator[int]:
        """Some servers let a set operation's ORDER BY spell a column as one of its branches does."""
        pending = list(self.queries[query].branches)
        while pending:
            yield (branch := pending.pop())
            pending += self.queries[branch].branches

    def _is_selected_by_branch(self, query: int, name: str) -> bool:
        if self.dialect.orders_by_result_only:
            return False
        outputs = (output for branch in self._branches(query) for output in self.queries[branch].outputs)
        return any(each.name.lower() == name for output in outputs for each in output.value.columns)

    def _bare(self, query: int, reference: ColumnRef) -> Binding:
        if is_star(reference):
            return _UNKNOWN
        return self._named(query, reference, self.references(query).get(reference, _ANYWHERE))

    def _named(self, query: int, reference: ColumnRef, site: Site) -> Binding:
        name = reference.name.lower()
        is_alias = self._is_alias(query, reference, site)
        if is_alias and (site.clause == "order by" or self.queries[query].branches):
            return Alias(query, reference.name)
        if self.queries[query].branches and (
            self.heading(query).columns.has(name) is None or self._is_selected_by_branch(query, name)
        ):
            return Alias(query, reference.name)
        certain, possible, beyond = self._holders(query, name, site.visible)
        if certain and not (is_alias and certain[0][0] != query):
            if len(certain) == 1 or self._is_shared(certain[0][0], name, True):
                return Bound(*certain[0], reference.name)
            return Alias(query, reference.name) if is_alias else self._one_of(query, reference, site, certain)
        if is_alias and not (possible and site.clause in _BEFORE_SELECT):
            return Alias(query, reference.name, possible if site.clause == "select" else ())
        if self._is_declared(query, name) or (not possible and self.may_be_variable(query, name)):
            return Variable(name, candidates=possible)
        if row := self._row(query, name, bool(possible)):
            return Row(*row, possible)
        if len(possible) == 1 or (possible and self._is_shared(possible[0][0], name, False)):
            return Bound(*possible[0], reference.name, candidates=beyond if site.clause == "where" else ())
        if possible:
            return Unbound("unplaced", possible)
        if self._is_outer_alias(query, name):
            return _UNKNOWN
        return Unbound(
            "no-column", tuple((scope, at) for scope, visible in self.scopes(query, site.visible) for at in visible)
        )

    def _one_of(self, query: int, reference: ColumnRef, site: Site, holders: tuple[Place, ...]) -> Binding:
        """Several relations have a bare name, which a few clauses and dialects allow."""
        name = reference.name.lower()
        if site.clause == "star":
            return Bound(*holders[0], reference.name)
        if self.dialect.using_settles_names and any(join.using for join in self.queries[holders[0][0]].joins):
            return Bound(*holders[0], reference.name)
        # In `UNNEST(tags) AS tags`, the alias hides the array.
        if self.dialect.struct_fields and (at := self.aliased(holders[0][0], name)) is not None:
            place = holders[0][0], at
            return Bound(*place, reference.name) if place in holders else Row(*place)
        if site.clause == "distinct on" or (site.clause in _AFTER_SELECT and self._allows_aliases(site)):
            passed = [each for each in self.heading(query).fields if isinstance(each, Passed)]
            selected = [each.place for each in passed if each.name.lower() == name]
            if len(selected) == 1:
                return Bound(*selected[0], reference.name)
            if not selected and STAR in self.heading(query).columns.positions:
                return Unbound("unplaced", holders)
        if self.dialect.variables_hide_columns and (
            self._is_declared(query, name) or self.may_be_variable(query, name)
        ):
            return Variable(name)
        return Unbound("ambiguous", holders)

    def _holders(
        self, query: int, name: str, visible: range | None
    ) -> tuple[tuple[Place, ...], tuple[Place, ...], tuple[Place, ...]]:
        """In the nearest query that may have a column: the relations that do, or else those that may; then the next."""
        possible: tuple[Place, ...] = ()
        for scope, looked in self.scopes(query, visible):
            relations = self.queries[scope].relations
            answers = [
                ((scope, at), self.relation_has(scope, at, name)) for at in looked if relations[at].kind != "excluded"
            ]
            certain = tuple(place for place, answer in answers if answer)
            found = certain or tuple(place for place, answer in answers if answer is None)
            if found and possible:
                return (), possible, found
            if certain:
                return certain, (), ()
            possible = possible or found
        return (), possible, ()

    def _is_alias(self, index: int, reference: ColumnRef, site: Site) -> bool:
        """Whether the dialect lets a name mean an item of the select list, and one that is not that very column."""
        query = self.queries[index]
        if not (query.is_select or query.branches) or site.clause == "star" or not self._allows_aliases(site):
            return False
        name = reference.name.lower()
        if query.branches:
            return bool(self.heading(index).columns.has(name))
        position = self.output_positions(index).get(name)
        if position is None or 0 <= site.output <= position:
            return False
        used = query.outputs[position].value.references
        return site.clause == "order by" or not any(not each.qualifier and each.name.lower() == name for each in used)

    def _allows_aliases(self, site: Site) -> bool:
        return not self.dialect.alias_clauses or site.clause in self.dialect.alias_clauses

    def output_positions(self, query: int) -> dict[str, int]:
        """The items of a select list, by their names in lower case."""
        return self.memo.keep(self._output_positions, query)

    def _output_positions(self, query: int) -> dict[str, int]:
        outputs = self.queries[query].outputs
        return {outputs[at].name.lower(): at for at in range(len(outputs) - 1, -1, -1)}

    def _is_outer_alias(self, query: int, name: str) -> bool:
        """Some servers let a subquery use the aliases of the query around it."""
        if "having" not in (self.dialect.alias_clauses or ("having",)):
            return False
        return any(name in self.output_positions(scope) for scope, _ in self.scopes(query) if scope != query)

    def _is_shared(self, query: int, name: str, certain: bool) -> bool:
        """USING and NATURAL make one column of two."""
        return any(join.merges(name) or (certain and join.style == "natural") for join in self.queries[query].joins)

    def _row(self, query: int, name: str, may_be_column: bool) -> Place | None:
        """With no DDL, a table's own name is more likely that of its column."""
        if self.dialect.has_row_values:
            for scope, _ in self.scopes(query):
                if (at := self.aliased(scope, name)) is not None:
                    relation = self.queries[scope].relations[at]
                    is_own_name = relation.alias == (relation.table.name if relation.table else relation.name)
                    return None if may_be_column and is_own_name else (scope, at)
        return None

    def _routine_of(self, query: int) -> Routine:
        return self.facts.routines[self.facts.statements[self.queries[query].statement].routine]

    def _is_declared(self, query: int, name: str) -> bool:
        statement = self.facts.statements[self.queries[query].statement]
        return statement.has_variables and (statement.routine, name) in self._declared

    @cached_property
    def _declared(self) -> set[tuple[int, str]]:
        """The parameters of each routine, and the variables that it assigns to."""
        routines = enumerate(self.facts.routines)
        parameters = {(number, each.name.lower()) for number, routine in routines for each in routine.parameters or ()}
        return parameters | {(each.routine, name) for each in self.facts.assignments for name in each.variables}

    def may_be_variable(self, query: int, name: str) -> bool:
        statement = self.facts.statements[self.queries[query].statement]
        if not statement.has_variables:
            return False
        routine = self.facts.routines[statement.routine]
        # A package's variables may be declared in another file, and a rule sees its table's columns.
        is_unseen = routine.parent or routine.kind == "package" or not routine.variables
        return bool(is_unseen) or name in self.memo.keep(self._words_of, statement.routine)

    def _words_of(self, routine: int) -> frozenset[str]:
        return frozenset(self.facts.routines[routine].variables)

    def using(self, query: int, join: JoinClause, name: str) -> list[Bound]:
        """The columns that USING means on each side of a join."""
        rank = {True: 0, None: 1, False: 2}
        sides = range(join.left, join.first), range(join.first, join.last + 1)
        return [
            Bound(query, min(side, key=lambda at: rank[self.relation_has(query, at, name.lower())]), name)
            for side in sides
            if sides[0]
        ]
