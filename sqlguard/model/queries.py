"""Queries lie in one flat list and refer to each other by index, so that no depth of SQL is a depth of recursion."""

from collections.abc import Iterator
from typing import Literal

from sqlguard.model.expressions import CONSTANT, STAR, ColumnRef, Condition, Form, Value
from sqlguard.model.names import TableName
from sqlguard.model.record import Fact

NO_QUERY = -1


class Star(Fact, frozen=True):
    """A `*` or `alias.*` in a select list, with its modifiers."""

    reference: ColumnRef
    excluded: tuple[ColumnRef, ...] = ()
    replaced: tuple[tuple[ColumnRef, Value], ...] = ()
    renamed: tuple[tuple[ColumnRef, str], ...] = ()
    # An ILIKE pattern that the columns' names must match.
    pattern: str = ""


class Output(Fact, frozen=True):
    """A select-list item, or an UPDATE's assignment. `name` is empty where the server makes one up.

    One that is named STAR and has no `star` stands for columns that cannot be listed, each made of `value`.
    """

    name: str
    value: Value
    star: Star | None = None


def everything(start: int, end: int = -1, excluded: tuple[ColumnRef, ...] = ()) -> Output:
    """A `*` that nobody wrote."""
    return Output(STAR, CONSTANT, Star(ColumnRef(STAR, start, max(end, start + 1)), excluded))


def unlisted(start: int) -> Output:
    """Any number of columns, which may come from anything in scope."""
    return Output(STAR, Value(Form.COMPUTED, (ColumnRef(STAR, start, start + 1, unknown=True),)))


class Relation(Fact, frozen=True):
    """An entry of a FROM clause.

    `rows` is a function, VALUES or anything else with no table behind it. `old` and `new` are rows of `table`
    before and after a write, as a trigger or RETURNING sees them, and `excluded` those that an upsert proposed.
    None of these three is a read of the table.
    """

    kind: Literal["table", "cte", "subquery", "rows", "old", "new", "excluded"]
    alias: str
    start: int
    end: int
    table: TableName | None = None
    query: int = NO_QUERY
    # A CTE's or function's own name.
    name: str = ""
    column_aliases: tuple[str, ...] = ()
    # What a function is given. With `by_argument`, each column is made of the argument in its place.
    arguments: tuple[Value, ...] = ()
    by_argument: bool = False
    call: TableName | None = None
    one_row: bool = False
    # Where the last part of a table's name starts, inside any quotes.
    name_start: int = -1


JoinStyle = Literal["on", "using", "natural", "implicit", "cross", "lateral", "semi"]


class JoinClause(Fact, frozen=True):
    """Joins its query's relations `first` to `last` (several, if bracketed) to those from `left` on."""

    kind: str
    style: JoinStyle
    start: int
    end: int
    left: int
    first: int
    last: int
    condition: Condition | None = None
    text: str = ""
    using: tuple[ColumnRef, ...] = ()

    def merges(self, column: str) -> bool:
        """Whether USING lists a column, named in lower case."""
        return any(each.name.lower() == column for each in self.using)


class SemiJoin(Fact, frozen=True):
    """An EXISTS or IN subquery; `operand` is what IN tests."""

    kind: str
    start: int
    end: int
    query: int
    operands: tuple[Value, ...] = ()


class Query(Fact, frozen=True):
    """A SELECT, a row of VALUES, a set operation over `branches`, or the rows that an UPDATE or the like visits."""

    statement: int
    start: int = 0
    outer: int = NO_QUERY
    relations: tuple[Relation, ...] = ()
    outputs: tuple[Output, ...] = ()
    joins: tuple[JoinClause, ...] = ()
    where: Condition | None = None
    semi_joins: tuple[SemiJoin, ...] = ()
    # None without GROUP BY.
    group_by: tuple[Value, ...] | None = None
    distinct: bool = False
    one_row: bool = False
    # Rows are thinned in a way that the keys do not show: QUALIFY, DISTINCT ON, LIMIT, PIVOT.
    thinned: bool = False
    # The first and the stop of the outer query's relations that it can see, if not all.
    outer_visible: tuple[int, int] | None = None
    branches: tuple[int, ...] = ()
    having: Condition | None = None
    qualify: Condition | None = None
    # Every other clause that holds names, such as `order by`, each with its own.
    clauses: tuple[tuple[str, Value], ...] = ()
    # The conditions of a MERGE's WHEN clauses.
    guards: tuple[Condition, ...] = ()
    # The right sides of EXCEPT and INTERSECT, which give no rows.
    limiting: tuple[int, ...] = ()
    # The branches are matched by their columns' names.
    by_name: bool = False
    # It is a SELECT, and not VALUES, a SET list or a clause that is kept in the shape of one.
    is_select: bool = False
    # The name of the CTE that it is.
    name: str = ""
    # It has GROUP BY ALL, which `group_by` spells out.
    groups_all: bool = False
    # It stands after EXISTS.
    is_tested: bool = False
    # It is a subquery that stands for one value.
    is_scalar: bool = False
    # FOR XML, FOR JSON or AS STRUCT makes one value of its columns.
    is_packed: bool = False
    # The WHEN clauses of a MERGE that see one side only: each one's start and end, and whether that side is the target.
    one_sided: tuple[tuple[int, int, bool], ...] = ()

    def conditions(self) -> Iterator[Condition]:
        """Those of its joins, WHERE, HAVING, QUALIFY and WHEN clauses."""
        return filter(
            None, (*(join.condition for join in self.joins), self.where, self.having, self.qualify, *self.guards)
        )

    def values(self) -> Iterator[Value]:
        """Every value in it, but not those in its subqueries."""
        for output in self.outputs:
            yield output.value
            if output.star:
                yield from (value for _, value in output.star.replaced)
        for relation in self.relations:
            yield from relation.arguments
        for condition in self.conditions():
            yield from condition.values()
        yield from self.group_by or ()
        yield from (value for _, value in self.clauses)
