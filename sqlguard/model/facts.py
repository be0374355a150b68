"""What mining learns from one file, before any name is resolved.

Positions are character offsets into the file's text. Queries lie in one flat list and refer to
each other by index, so that no depth of SQL becomes a depth of recursion.
"""

from collections.abc import Iterator
from enum import IntEnum
from typing import Literal

from msgspec import Struct

from sqlguard.model.names import TableName
from sqlguard.model.text import line_starts

NO_QUERY = -1
DbtRole = Literal["", "model", "other"]
Role = Literal["defines", "calls", "needs"]


class Fact(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    pass


class Settings(Fact, frozen=True):
    """All that mining knows of a file besides its bytes."""

    dialect: str = ""
    dbt: DbtRole = ""
    is_makefile: bool = False
    encoding: str = ""
    # With no `dialect`: that of the files around it.
    likely_dialect: str = ""
    # The database that it runs in, and what its project gives its placeholders.
    database: str = ""
    variables: tuple[tuple[str, str], ...] = ()
    # SQL that runs before it, from a `.config.sql`.
    preamble: str = ""


class ColumnRef(Fact, frozen=True):
    name: str
    start: int
    qualifier: str = ""
    # A placeholder stands in the name or its qualifier.
    unknown: bool = False
    # Oracle's `(+)` follows it.
    outer_mark: bool = False


class Form(IntEnum):
    """How an expression's value comes from its columns."""

    COLUMN = 0
    STAR = 1
    CONSTANT = 2
    CAST = 3
    COMPUTED = 4
    # Computed in a way that can turn NULL into a value, as COALESCE and CASE do.
    NULL_SAFE = 5
    AGGREGATE = 6
    WINDOW = 7


class Value(Fact, frozen=True):
    """An expression, reduced to the columns in it."""

    form: Form
    columns: tuple[ColumnRef, ...] = ()
    # Columns that only choose among values: CASE conditions, window partitions, COUNT's argument.
    steering: tuple[ColumnRef, ...] = ()
    subqueries: tuple[int, ...] = ()
    # The source text of a computed join key.
    text: str = ""
    # An output that is a predicate, as `email IS NULL` is.
    is_test: bool = False


class Term(Fact, frozen=True):
    """One test of a condition, as written. `sides` is the text before and after its operator."""

    start: int
    text: str
    sides: tuple[str, ...] = ()


class Condition(Fact, frozen=True):
    """A predicate: `and`, `or` or `not` over `parts`, or a test of `left` against `right`."""

    operator: str
    left: Value | None = None
    right: Value | None = None
    parts: tuple["Condition", ...] = ()
    # On a whole WHERE, HAVING or QUALIFY, and on an ON clause that computes with more than `=`.
    terms: tuple[Term, ...] = ()

    def tests(self) -> Iterator["Condition"]:
        """The comparisons at the leaves, in source order."""
        pending = [self]
        while pending:
            condition = pending.pop()
            if condition.parts:
                pending.extend(reversed(condition.parts))
            else:
                yield condition

    def conjuncts(self) -> tuple["Condition", ...]:
        """The parts that must each hold."""
        return self.parts if self.operator == "and" else (self,)

    def columns(self) -> Iterator[ColumnRef]:
        for test in self.tests():
            for side in (test.left, test.right):
                if side:
                    yield from side.columns
                    yield from side.steering


class Output(Fact, frozen=True):
    """A select-list item, or an UPDATE's assignment."""

    name: str
    value: Value


class Relation(Fact, frozen=True):
    """An entry of a FROM clause.

    `rows` is a function, VALUES or anything else with no table behind it. `changed` is the rows of
    `table` that a write touched, as a trigger or RETURNING sees them.
    """

    kind: Literal["table", "cte", "subquery", "rows", "changed"]
    alias: str
    start: int
    end: int
    table: TableName | None = None
    query: int = NO_QUERY
    # A CTE's or function's own name.
    name: str = ""
    column_aliases: tuple[str, ...] = ()
    # Set when a PIVOT or UNPIVOT reshapes the relation: the columns that it makes.
    pivot_columns: tuple[str, ...] | None = None
    # What a function or VALUES list is given.
    arguments: Value | None = None
    one_row: bool = False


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
    using: tuple[str, ...] = ()


class SemiJoin(Fact, frozen=True):
    """An EXISTS or IN subquery; `operand` is what IN tests."""

    kind: str
    start: int
    end: int
    query: int
    operands: tuple[Value, ...] = ()


class Query(Fact, frozen=True):
    """A SELECT, a set operation over `branches`, or the rows that an UPDATE, DELETE or MERGE visits."""

    statement: int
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
    # Rows are thinned in a way that the keys do not show: QUALIFY, DISTINCT ON, LIMIT.
    thinned: bool = False
    branches: tuple[int, ...] = ()
    having: Condition | None = None
    qualify: Condition | None = None
    # The arguments of SUM and AVG. The columns of their FILTER and PARTITION BY count as steering.
    summed: tuple[Value, ...] = ()
    order_by: tuple[Value, ...] = ()
    # The conditions of a MERGE's WHEN clauses.
    guards: tuple[Condition, ...] = ()


class WriteClause(Fact, frozen=True):
    """A write to `table`, or to the relation at index `relation` of `query`."""

    operation: str
    start: int
    end: int
    statement: int
    table: TableName | None = None
    query: int = NO_QUERY
    relation: int = -1
    columns: tuple[str, ...] = ()
    # What a MERGE or upsert can do to its target.
    actions: tuple[str, ...] = ()
    # Where the same INSERT of literal rows starts again, as in a dump.
    repeats: tuple[int, ...] = ()


class ColumnDefinition(Fact, frozen=True):
    name: str
    type: str = ""


class Constraint(Fact, frozen=True):
    kind: Literal["primary", "unique", "foreign"]
    columns: tuple[str, ...]
    start: int
    name: str = ""
    ref_table: TableName | None = None
    # Empty when the reference is to the primary key.
    ref_columns: tuple[str, ...] = ()


class Definition(Fact, frozen=True):
    """One DDL step. `other` is a synonym's target, a rename's old name or the table that is copied."""

    kind: Literal["table", "view", "synonym", "alter", "drop", "rename"]
    table: TableName
    start: int
    end: int
    statement: int
    columns: tuple[ColumnDefinition, ...] = ()
    constraints: tuple[Constraint, ...] = ()
    query: int = NO_QUERY
    other: TableName | None = None
    dropped_columns: tuple[str, ...] = ()
    renamed_columns: tuple[tuple[str, str], ...] = ()
    dropped_constraints: tuple[str, ...] = ()
    # There may be more columns than are listed.
    incomplete: bool = False
    if_not_exists: bool = False

    @property
    def keeps_rows(self) -> bool:
        """Whether it only declares a table that should be there, and so leaves an earlier one as it is."""
        return self.if_not_exists and self.query == NO_QUERY


class Statement(Fact, frozen=True):
    start: int
    end: int
    # Template output or dynamic text may add clauses that cannot be seen.
    incomplete: bool = False
    # Bare names may be variables, and qualifiers may be records.
    has_variables: bool = False
    # In a routine's body, so it runs only when that is called.
    stored: bool = False


class ObjectName(Fact, frozen=True):
    """A routine, schema or the like that is defined or called, or a table that an index, trigger or GRANT is on."""

    role: Role
    kind: str
    name: TableName
    start: int
    end: int
    stored: bool = False


class Gap(Fact, frozen=True):
    """A stretch of the file that gave no facts. `serious` when a join or write may be in it."""

    start: int
    end: int
    reason: str
    serious: bool
    # Names the stretch without positions or literals.
    subject: str = ""
    # Where the parser stopped.
    fault: int = -1
    # Of its text, for the baseline.
    digest: str = ""


class Suppression(Fact, frozen=True):
    """A `sqlguard: ignore` comment. `target` is an offset on the line that it speaks of."""

    start: int
    end: int
    target: int
    rules: tuple[str, ...]
    reason: str
    scope: Literal["line", "statement", "file"]


class FileFacts(Fact, frozen=True):
    dialect: str
    # The offset at which each line starts, as packed unsigned ints.
    line_starts: bytes
    statements: tuple[Statement, ...] = ()
    queries: tuple[Query, ...] = ()
    writes: tuple[WriteClause, ...] = ()
    definitions: tuple[Definition, ...] = ()
    gaps: tuple[Gap, ...] = ()
    suppressions: tuple[Suppression, ...] = ()
    # Tables read with no query around them: unloads, clones, a `ref()` handed to a macro.
    bare_reads: tuple[Relation, ...] = ()
    # The literal arguments of a dbt model's `config()`.
    model_config: tuple[tuple[str, str], ...] = ()
    # Where a migration's part that undoes it starts, or -1.
    undo_start: int = -1
    objects: tuple[ObjectName, ...] = ()
    # It has its client program run other files.
    runs_scripts: bool = False

    def target_of(self, write: WriteClause) -> TableName | None:
        """The table that a write names, itself or through an entry of its FROM clause."""
        return write.table or self.queries[write.query].relations[write.relation].table


def unreadable(reason: str) -> FileFacts:
    """The facts of a file that could not be read at all."""
    return FileFacts("", line_starts(""), gaps=(Gap(0, 0, reason, True),))
