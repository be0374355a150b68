"""What mining learns from one file, before any name is resolved.

Positions are character offsets into the file's text. Queries lie in one flat list and refer to
each other by index, so that no depth of SQL becomes a depth of recursion.
"""

from typing import Literal

from sqlguard.model.expansions import Expansion
from sqlguard.model.expressions import STAR, ColumnRef, Condition, Form, Value
from sqlguard.model.names import TableName
from sqlguard.model.record import Fact
from sqlguard.model.routines import SCRIPT, Assignment, Call, Routine
from sqlguard.model.text import line_starts

NO_QUERY = -1
# After a table's name in `Hints.made`: it gains columns whose names are not known.
ANY_COLUMN = ".*"
# In `Hints.made`: an application makes tables whose names are not known.
ANY_TABLE = "*"
# Starts the reason of a gap that a server would reject too.
SYNTAX_ERROR = "syntax error: "
# Starts the reason of a gap in text that may not be what runs.
ASSEMBLED = "dynamic SQL that was pieced together from its branches"
# Starts the reason of a gap in an application's string, which may be only part of what runs.
IN_A_STRING = "a string that may be only part of a statement"
DbtRole = Literal["", "model", "macros", "yaml", "other", "sqlmesh", "dataform"]
Role = Literal["defines", "calls", "needs"]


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
    # It lies in a database project, which defines every object of its own schemas.
    in_database_project: bool = False
    # The kind of file that its SQL is inside and, for a plugin's kind, a digest of that plugin's code.
    host: str = ""
    host_code: str = ""
    # It is an application's test, whose tables are its own.
    is_test: bool = False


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


class Grouping(Fact, frozen=True):
    """The names that a grouped query uses outside its aggregates, and that GROUP BY does not spell the same way."""

    # The plain columns that it is grouped by.
    keys: tuple[ColumnRef, ...]
    loose: tuple[ColumnRef, ...]
    # Those in its subqueries, which may be its own columns.
    nested: tuple[ColumnRef, ...] = ()


class Comparison(Fact, frozen=True):
    """A test of a name against the same name, or of anything against NULL, where `right` is None."""

    query: int
    operator: str
    start: int
    end: int
    left: ColumnRef | None = None
    right: ColumnRef | None = None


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
    # The arguments of SUM and AVG. The columns of their FILTER and PARTITION BY count as steering.
    summed: tuple[Value, ...] = ()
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
    # None if nothing in it can be ungrouped.
    grouping: Grouping | None = None
    # It is a subquery that stands for one value.
    is_scalar: bool = False
    # FOR XML, FOR JSON or AS STRUCT makes one value of its columns.
    is_packed: bool = False
    # The WHEN clauses of a MERGE that see one side only: each one's start and end, and whether that side is the target.
    one_sided: tuple[tuple[int, int, bool], ...] = ()


class Fill(Fact, frozen=True):
    """A query's outputs go to `columns` of a write's target, in order. With none listed, to the target's own."""

    query: int
    columns: tuple[ColumnRef, ...] = ()
    by_name: bool = False
    # It is a SET list, and so changes rows that are there.
    assigns: bool = False
    # Columns of the target that get a constant from a PARTITION clause, and those that it puts last.
    fixed: tuple[str, ...] = ()
    last: tuple[str, ...] = ()


class WriteClause(Fact, frozen=True):
    """A write to `table`, or to the relation at index `relation` of `query`."""

    operation: str
    start: int
    end: int
    statement: int
    table: TableName | None = None
    # The SELECT that feeds it, or the rows that it visits.
    query: int = NO_QUERY
    relation: int = -1
    # The columns that it lists or assigns to.
    columns: tuple[ColumnRef, ...] = ()
    # What a MERGE or upsert can do to its target.
    actions: tuple[str, ...] = ()
    # Where the same INSERT of literal rows starts again, as in a dump.
    repeats: tuple[int, ...] = ()
    # Where its values come from.
    fills: tuple[Fill, ...] = ()
    # Where the last part of `table` starts, inside any quotes.
    name_start: int = -1
    # The word that widens it to the tables that refer to its own, or that keeps it from those that inherit.
    reach: Literal["", "cascade", "only"] = ""

    @property
    def column_names(self) -> tuple[str, ...]:
        """In lower case."""
        return tuple(column.name.lower() for column in self.columns)


class ColumnDefinition(Fact, frozen=True):
    name: str
    type: str = ""
    # The server gives it its value, as it does an identity or computed column.
    is_generated: bool = False
    # `*` and an INSERT with no column list may pass over it.
    is_hidden: bool = False
    # Quotes make it another column than the bare name would be.
    keeps_case: bool = False


class Constraint(Fact, frozen=True):
    kind: Literal["primary", "unique", "foreign"]
    columns: tuple[str, ...]
    start: int
    name: str = ""
    ref_table: TableName | None = None
    # Empty when the reference is to the primary key.
    ref_columns: tuple[str, ...] = ()
    # What befalls the rows that refer to one that is deleted, and whether they follow a change of its key.
    on_delete: Literal["", "delete", "update"] = ""
    follows_updates: bool = False


class Definition(Fact, frozen=True):
    """One DDL step. `other` is a synonym's target, a rename's old name, or a table that is copied or versioned."""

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
    # The server fills it with the past rows of `other`.
    is_history: bool = False
    # From now on it is a partition of `other`, inherits from it, or does neither.
    link: Literal["", "partition", "inherits", "none"] = ""
    # The columns that it drops or renames may be left as they are, since it is in a branch.
    is_conditional: bool = False

    @property
    def keeps_rows(self) -> bool:
        """Whether it only declares a table that should be there, and so leaves an earlier one as it is."""
        return self.if_not_exists and self.query == NO_QUERY


class Unload(Fact, frozen=True):
    """Rows go to a file, or to a named `stage`: those of `query`, or else `columns` of `table`, or else all of it."""

    start: int
    end: int
    stage: TableName | None = None
    query: int = NO_QUERY
    table: Relation | None = None
    columns: tuple[str, ...] = ()


class Statement(Fact, frozen=True):
    start: int
    end: int
    # Template output or dynamic text may add clauses that cannot be seen.
    incomplete: bool = False
    # Bare names may be variables, and qualifiers may be records.
    has_variables: bool = False
    # In a routine's body, so it runs only when that is called.
    stored: bool = False
    routine: int = SCRIPT
    # The query whose rows it returns.
    result: int = NO_QUERY
    # For dynamic SQL, where the statement that runs it starts.
    runs_at: int = -1
    # It is `incomplete` only by placeholders that each stand for a whole expression, and so bring no name into scope.
    hides_only_values: bool = False
    # It is a macro's body, a cell or dynamic SQL, which may be pasted into more.
    is_fragment: bool = False
    # It is dynamic SQL that is pieced together from several assignments or choices, and so may not be what runs.
    is_assembled: bool = False
    unload: Unload | None = None


class ObjectName(Fact, frozen=True):
    """A routine, schema or the like that is defined or called, or a table that an index, trigger or GRANT is on."""

    role: Role
    kind: str
    name: TableName
    start: int
    end: int
    stored: bool = False


class Grant(Fact, frozen=True):
    """`action` is `grant`, `revoke` or `deny`. An object that is named STAR is all those in its schema or database."""

    action: str
    name: TableName
    # In lower case, with ALL and the like spelled out.
    privileges: tuple[str, ...]
    grantees: tuple[str, ...]
    start: int
    end: int
    # A placeholder stands for its privileges, so it is taken to have them all.
    is_hidden: bool = False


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
    # For a comment in a host's language, an offset on the last line that it speaks of.
    until: int = -1


class Hints(Fact, frozen=True):
    """Names in lower case: those that DDL which was not read may make, and those whose existence the file tests."""

    made: tuple[str, ...] = ()
    tested: tuple[str, ...] = ()
    # As `made`, for DDL in comments, which was often run once by hand.
    commented: tuple[str, ...] = ()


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
    # The schema, alias and so on of each model that it defines, as its template leaves them.
    model_config: tuple[tuple[str, str], ...] = ()
    # Where a migration's part that undoes it starts, or -1.
    undo_start: int = -1
    objects: tuple[ObjectName, ...] = ()
    # It has its client program run other files.
    runs_scripts: bool = False
    # It may leave variables, or a choice of database or schema, to a script that runs it.
    sets_session: bool = False
    routines: tuple[Routine, ...] = (Routine("script", TableName("")),)
    calls: tuple[Call, ...] = ()
    # In the order in which they take effect.
    assignments: tuple[Assignment, ...] = ()
    hints: Hints = Hints()
    in_database_project: bool = False
    comparisons: tuple[Comparison, ...] = ()
    # Its text does not settle its dialect, or has the words of another than the one that is set.
    is_dialect_in_doubt: bool = False
    # For a template, where its offsets lie in the file.
    expansions: tuple[Expansion, ...] = ()
    grants: tuple[Grant, ...] = ()

    def target_of(self, write: WriteClause) -> TableName | None:
        """The table that a write names, itself or through an entry of its FROM clause."""
        return write.table or self.queries[write.query].relations[write.relation].table


def unreadable(reason: str) -> FileFacts:
    """The facts of a file that could not be read at all."""
    return FileFacts("", line_starts(""), gaps=(Gap(0, 0, reason, True),))
