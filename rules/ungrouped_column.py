from collections.abc import Iterator
from typing import NamedTuple

from sqlguard.api import (
    KEYWORDS,
    STAR,
    Binder,
    Bound,
    ColumnRef,
    Doubt,
    Expression,
    Finding,
    Form,
    Passed,
    Query,
    Related,
    Row,
    Script,
    Source,
    TableName,
    TermKind,
    Unbound,
    first_few,
    in_every_rendering,
    is_named_like_key,
    rule,
)

_NAMES_SHOWN = 4
# Any one of these groups a query that has no GROUP BY. A project's own `first` or `median` need not.
_SURE_AGGREGATES = frozenset(
    """array_agg avg bool_and bool_or count count_big count_if countif group_concat listagg logical_and logical_or max
    min stddev stdev string_agg sum var_samp variance""".split()
)
_LISTS = ("rollup", "cube", "grouping sets", "row")
_AROUND_A_CALL = ("ignore nulls", "respect nulls", "filter", "within group")
# In a set of leaves: one that no grouped expression has.
_FOREIGN = 1
_DIALECT = Doubt("statement", "the dialect is a guess, and MySQL and SQLite allow this", "set `dialect`")


@rule("ungrouped-column", weighed=True)
def ungrouped_column(script: Script) -> Iterator[Finding]:
    """A grouped query uses a column that is neither grouped nor aggregated.

    The server rejects the query. The select list, HAVING, ORDER BY, windows and correlated subqueries count, and so
    does a query that aggregates with no GROUP BY. A query gets one finding, at the first such column.

    These are left alone: MySQL and SQLite, which allow it; in PostgreSQL, the columns of a table that is grouped by
    its primary key, or may be; the arguments of a function that is not built in, since it may be an aggregate; and an
    expression that has the same columns and literals as a grouped one. In PostgreSQL, it is no surer than the DDL that
    gives the table's key.

    ## Bad

    ```sql
    SELECT TOP 10 ward_id, nights, SUM(cost) FROM dbo.stay GROUP BY ward_id
    ```

    ## Good

    ```sql
    SELECT TOP 10 ward_id, MAX(nights), SUM(cost) FROM dbo.stay GROUP BY ward_id
    ```
    """
    binder = script.binder
    if binder.dialect.ungrouped_columns != "any":
        found = (
            (query.statement, finding)
            for index, query in enumerate(binder.queries)
            if query.is_select and _is_grouped(binder, query) and (finding := _finding(binder, index))
        )
        yield from in_every_rendering(binder.facts, found)


class _Loose(NamedTuple):
    """A column that has no one value in a group. `source` is None where several relations may have it."""

    reference: ColumnRef
    column: str
    source: Source | None
    doubts: tuple[Doubt, ...]


def _finding(binder: Binder, index: int) -> Finding | None:
    query = binder.queries[index]
    keys = _keys(query)
    found = [] if keys is None else sorted(_Groups(binder, index, keys).loose(), key=lambda each: each.reference.start)
    if not found:
        return None
    (reference, column, source, _), names = found[0], {each.column.lower(): each.column for each in reversed(found)}
    listed = [names[name] for name in dict.fromkeys(each.column.lower() for each in found)]
    has_group_by = query.group_by is not None
    fault = "neither in GROUP BY nor aggregated" if has_group_by else "not aggregated, and there is no GROUP BY"
    table = source and source.definition
    return Finding(
        binder.locate(reference.start, reference.end),
        f"{first_few(listed, _NAMES_SHOWN)} {'are' if len(listed) > 1 else 'is'} {fault}",
        f"{source.identity if source else '(rows)'}.{column.lower()}",
        "group by each, or put it in an aggregate such as MAX",
        related=(Related(table.location, f"{table.name} is defined"),) if table else (),
        doubts=min((each.doubts for each in found), key=len) + (_DIALECT,) * binder.facts.is_dialect_in_doubt,
    )


def _is_grouped(binder: Binder, query: Query) -> bool:
    if query.group_by is not None:
        return not query.groups_all
    # A placeholder at the end of WHERE may go on to a GROUP BY.
    if not (query.one_row or query.having) or binder.facts.statements[query.statement].incomplete:
        return False
    values = [*(output.value for output in query.outputs), *(query.having.values() if query.having else ())]
    pending = [value.expression for value in values if value.form >= Form.AGGREGATE]
    while pending:
        expression = pending.pop()
        if expression.term.aggregates and expression.term.name in _SURE_AGGREGATES:
            return True
        pending += [] if expression.is_operator("over", "keep") else expression.operands
    return False


def _keys(query: Query) -> list[Expression] | None:
    """Each grouped expression, with what an ordinal or an alias stands for. None if that is not known."""
    items = [output.value for output in query.outputs]
    counted = next((at for at, output in enumerate(query.outputs) if output.name == STAR), len(items))
    if counted < len(items) and not set(items[counted:]).isdisjoint(query.group_by or ()):
        return None
    aliases = {output.name.lower(): output.value for output in query.outputs}
    # An ordinal that stands alone has been replaced by its item, which may be a number too.
    pending = [value.expression for value in query.group_by or () if value.form != Form.CONSTANT or value not in items]
    keys = []
    while pending:
        term = (key := pending.pop()).term
        if term.name in _LISTS and term.kind in (TermKind.OPERATOR, TermKind.CALL):
            pending += key.operands
        elif term.kind == TermKind.CAST:
            # A server may drop a cast that changes nothing.
            pending += [each for each in key.operands[:1] if each.term.kind != TermKind.LITERAL]
        elif term.name == "number" and term.text.isdecimal():
            if not 0 < int(term.text) <= counted:
                return None
            pending += [item.expression] if (item := items[int(term.text) - 1]).form != Form.CONSTANT else []
        elif term.column and term.column.unknown:
            return None
        else:
            keys.append(key)
            column = _as_column(key)
            named = aliases.pop(column.name.lower(), None) if column and not column.qualifier else None
            pending += [named.expression] if named and named.form != Form.CONSTANT else []
    return keys


def _as_column(key: Expression) -> ColumnRef | None:
    """In GROUP BY, a word such as `level` or `user` is a column or an alias, and not the server's own value."""
    term = key.term
    is_word = term.kind == TermKind.CALL and term.size == 1 and term.start >= 0
    return ColumnRef(term.name, term.start, term.end) if is_word else term.column


def _per_group(expression: Expression) -> list[Expression]:
    """The operands that are worked out for each group, and not for each of its rows."""
    if not expression.is_operator("over"):
        return expression.operands if expression.term.aggregates is False else []
    call, *window = expression.operands
    while call.is_operator(*_AROUND_A_CALL):
        call = call.operands[0]
    return window if call.is_operator("keep") else [*call.operands, *window]


def _name(column: ColumnRef) -> str:
    """T-SQL ignores the spaces at the end of one."""
    return column.name.lower().rstrip()


class _Computed:
    """The computed keys. Servers take `CAST(d AS date)` for `CONVERT(date, d)`, and each has its own such pairs. So an
    expression counts as grouped if it has the same columns and literals as one that is. A set of those is a bit mask.
    """

    def __init__(self, keys: list[Expression]) -> None:
        leaves = (self._leaf(Expression(key.terms, key.at - back)) for key in keys for back in range(key.term.size))
        self._bits = {leaf: _FOREIGN << at for at, leaf in enumerate(dict.fromkeys(filter(None, leaves)), 1)}
        self._masks = {self._masks_in(key)[key.at] for key in keys}

    def grouped_in(self, top: Expression) -> set[int]:
        """The places of the terms that are grouped."""
        return {at for at, mask in self._masks_in(top).items() if mask in self._masks} if self._masks else set()

    def uses(self, column: ColumnRef) -> bool:
        return _name(column) in self._bits

    def _masks_in(self, top: Expression) -> dict[int, int]:
        masks: dict[int, int] = {}
        for at in range(top.at + 1 - top.term.size, top.at + 1):
            expression = Expression(top.terms, at)
            masks[at] = self._bits.get(leaf, _FOREIGN) if (leaf := self._leaf(expression)) else 0
            for operand in expression.operands:
                masks[at] |= masks[operand.at]
        return masks

    @staticmethod
    def _leaf(expression: Expression) -> str:
        """A literal with no position may have been made up by the parser."""
        term = expression.term
        if term.column:
            return _name(term.column)
        if term.kind == TermKind.SUBQUERY:
            return "(subquery)"
        return f"'{term.text.lower()}" if term.name in ("string", "number") and term.start >= 0 else ""


class _Groups:
    def __init__(self, binder: Binder, index: int, keys: list[Expression]) -> None:
        self._binder, self._index, self._query = binder, index, binder.queries[index]
        self._columns = [column for key in keys if (column := _as_column(key))]
        self._spelled = {(each.qualifier.lower(), _name(each)) for each in self._columns}
        self._computed = _Computed([key for key in keys if not key.term.column])
        # For each relation, the columns that it may be grouped by. STAR stands for the whole row.
        self._keys: dict[int, set[str]] = {at: set() for at in range(len(self._query.relations))}

    def loose(self) -> Iterator[_Loose]:
        binder, index, query = self._binder, self._index, self._query
        suspects = [each for each in self._not_spelled_as_keys() if not self._may_be_an_alias(each[1])]
        # Under EXISTS, the standard takes `*` for a constant.
        stars = [] if query.is_tested else [output.star.reference for output in query.outputs if output.star]
        if not (suspects or stars) or self._aggregates_outer_rows():
            return
        # A wrong name in GROUP BY is the one cause.
        if any(_is_wrong(binder.bind(index, key)) for key in self._columns):
            return
        for key in self._columns:
            self._add_key(key)
        for owner, reference in suspects:
            yield from self._judged(owner, reference)
        for field in binder.heading(index).fields if stars else ():
            if isinstance(field, Passed) and isinstance(field.column, str) and field.column != STAR:
                yield from self._if_loose(stars[0], field.column, [field.place])

    def _may_be_an_alias(self, reference: ColumnRef) -> bool:
        """Many servers let HAVING name an item of the select list."""
        position = self._binder.output_positions(self._index).get(reference.name.lower())
        is_named = position is not None and self._query.outputs[position].value.form is Form.AGGREGATE
        return self._binder.facts.is_dialect_in_doubt and is_named and not reference.qualifier

    def _used(self) -> Iterator[tuple[str, Expression, str]]:
        """Each expression that is worked out for a group, after its clause and before its own name."""
        query = self._query
        for output in query.outputs:
            for value in [each for _, each in output.star.replaced] if output.star else [output.value]:
                yield "select", value.expression, output.name.lower()
        for clause, condition in (("having", query.having), ("qualify", query.qualify)):
            if condition:
                yield clause, condition.expression, ""
        for clause, value in query.clauses:
            # Oracle ignores the ORDER BY of a query that has one row.
            if clause == "window" or (clause == "order by" and query.group_by is not None):
                yield clause, value.expression, ""

    def _not_spelled_as_keys(self) -> Iterator[tuple[int, ColumnRef]]:
        """The columns outside aggregates and grouped expressions, each with the query that it stands in."""
        alias_clauses = self._binder.dialect.alias_clauses
        aliases = {
            output.name.lower()
            for output in self._query.outputs
            if output.value.form != Form.COLUMN or output.name != output.value.columns[0].name
        }
        for clause, top, own_name in self._used():
            sees_aliases = alias_clauses is None or clause in alias_clauses
            # Masks are dear, and most items need none.
            found = self._columns_outside(top, set())
            if found and (grouped := self._computed.grouped_in(top)):
                found = self._columns_outside(top, grouped)
            for owner, column in found:
                name = _name(column)
                if not (sees_aliases and not column.qualifier and name in aliases and name != own_name):
                    yield owner, column

    def _columns_outside(self, top: Expression, grouped: set[int]) -> list[tuple[int, ColumnRef]]:
        found, pending = [], [(self._index, top)]
        while pending:
            owner, expression = pending.pop()
            term, is_nested = expression.term, owner != self._index
            if column := term.column:
                is_key = (column.qualifier.lower(), _name(column)) in self._spelled
                if not (is_key or column.unknown or (is_nested and self._computed.uses(column))):
                    found.append((owner, column))
            elif not is_nested and expression.at in grouped and not expression.is_operator("over", "order by", "row"):
                continue
            elif term.kind == TermKind.SUBQUERY:
                pending += self._in_subquery(term.query)
            else:
                pending += [(owner, each) for each in _per_group(expression)]
        return found

    def _in_subquery(self, top: int) -> Iterator[tuple[int, Expression]]:
        seen, pending = {top}, [top]
        while pending:
            query = self._binder.queries[index := pending.pop()]
            yield from ((index, value.expression) for value in query.values())
            inner = {*query.branches, *query.limiting, *(each.query for each in query.relations if each.query > top)}
            pending += inner - seen
            seen |= inner

    def _aggregates_outer_rows(self) -> bool:
        """An aggregate of an outer query's columns belongs to that query."""
        if self._query.group_by is not None or self._query.outer < 0:
            return False
        used = (reference for output in self._query.outputs for reference in output.value.references)
        bindings = (self._binder.bind(self._index, reference) for reference in used)
        return any(isinstance(each, Bound) and each.query != self._index for each in bindings)

    def _add_key(self, key: ColumnRef) -> None:
        bound = self._binder.bind(self._index, key)
        name = bound.column.lower() if isinstance(bound, Bound) else key.name.lower()
        if isinstance(bound, Row) and bound.query == self._index:
            self._keys[bound.relation].add(STAR)
        # USING makes one column of those on both sides.
        is_shared = any(join.merges(name) or join.style == "natural" for join in self._query.joins)
        for at, names in self._keys.items():
            if not isinstance(bound, Bound) or bound[:2] == (self._index, at) or is_shared:
                names.update([name] * (self._binder.relation_has(self._index, at, name) is not False))

    def _judged(self, owner: int, reference: ColumnRef) -> Iterator[_Loose]:
        bound = self._binder.bind(owner, reference)
        if isinstance(bound, Bound):
            places, column = [bound[:2]], bound.column
        elif isinstance(bound, Unbound) and bound.reason == "unplaced":
            places, column = list(bound.candidates), reference.name
        else:
            return
        has = self._binder.relation_has(*places[0], column.lower())
        if has is not False and not self._may_be_no_column(owner, reference, bool(has)):
            yield from self._if_loose(reference, column, places)

    def _may_be_no_column(self, owner: int, reference: ColumnRef, is_declared: bool) -> bool:
        """A bare name may be a variable, and one that no DDL shows may also be a keyword, an alias, an outer
        query's or a function that needs no brackets.
        """
        if reference.qualifier:
            return False
        binder, name = self._binder, reference.name.lower()
        if binder.may_be_variable(owner, name):
            return True
        is_item = any(output.name.lower() == name for output in self._query.outputs)
        is_keyword = "$" in name or "__" in name or (name in KEYWORDS and not is_item)
        if is_declared or is_keyword or binder.dialect.has_free_aliases or binder.queries[owner].outer >= 0:
            return not is_declared
        return binder.dialect.has_packages and bool(binder.catalogue.routines(TableName(name)))

    def _if_loose(self, reference: ColumnRef, column: str, places: list[tuple[int, int]]) -> Iterator[_Loose]:
        """`places` are the relations that may have the column."""
        doubts: tuple[Doubt, ...] = ()
        for query, at in places:
            if query != self._index or not self._keys[at].isdisjoint((column.lower(), STAR)):
                return
            if (own := self._doubts_of_key(at)) is None:
                return
            doubts += own
        yield _Loose(reference, column, Source(self._binder, *places[0]) if len(places) == 1 else None, doubts)

    def _doubts_of_key(self, at: int) -> tuple[Doubt, ...] | None:
        """What is in doubt about the claim that a relation is not grouped by its key. None if nothing shows that."""
        binder, keys = self._binder, self._keys[at]
        if binder.dialect.ungrouped_columns != "by-key" or not keys or not self._query.relations[at].table:
            return ()
        table = binder.table_of(self._index, at)
        if table and table.primary_key:
            return None if keys.issuperset(column.lower() for column in table.primary_key) else table.doubts
        if not table or table.incomplete or table.hides_keys:
            return None
        if table.kind != "table":
            return table.doubts
        # A key may be copied from another table, or made of a unique index.
        is_copied = any(each.definition.other for each in binder.catalogue.ddl(table.name))
        if is_copied or any(key.column_set <= keys for key in table.unique_keys):
            return None
        if table.location.path != binder.path and (table.doubts or table.source) and any(map(is_named_like_key, keys)):
            what = f"{table.name} has no primary key in its DDL, and whatever loads it may add one"
            return (Doubt("schema", what, "declare its key", "note"),)
        return table.doubts


def _is_wrong(binding: object) -> bool:
    return isinstance(binding, Unbound) and binding.reason not in ("unknown", "unplaced")
