"""What mining learns from one file, before any name is resolved.

Positions are character offsets into the file's text.
"""

from enum import StrEnum, auto
from typing import Literal

from msgspec.structs import replace

from sqlguard.model.dbt import Claim
from sqlguard.model.ddl import Definition, SchemaOperation
from sqlguard.model.expansions import Expansion
from sqlguard.model.expressions import ColumnRef, Condition
from sqlguard.model.gaps import Gap, GapKind
from sqlguard.model.names import TableName
from sqlguard.model.queries import (
    NO_QUERY,
    Query,
    Relation,
)
from sqlguard.model.record import Fact
from sqlguard.model.routines import SCRIPT, Assignment, BareCall, Call, PlainExpression, Routine
from sqlguard.model.secrets import PossibleSecret
from sqlguard.model.sources import Member
from sqlguard.model.text import line_starts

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
    # No file around it has clear signs of that dialect, and no tool declares it.
    is_dialect_faint: bool = False
    # The database that it runs in, and what its project gives its placeholders.
    database: str = ""
    variables: tuple[tuple[str, str], ...] = ()
    # SQL that runs before it, from a `.config.sql`.
    preamble: str = ""
    member: Member | None = None
    # The kind of file that its SQL is inside and, for a plugin's kind, a digest of that plugin's code.
    host: str = ""
    host_code: str = ""
    # It is an application's test, whose tables are its own.
    is_test: bool = False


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
    # IGNORE, OVERRIDING or the like has the server take what it would refuse.
    is_lenient: bool = False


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
    # The key that ON CONFLICT names, if that is only columns.
    conflict: tuple[ColumnRef, ...] = ()

    @property
    def column_names(self) -> tuple[str, ...]:
        """In lower case."""
        return tuple(column.name.lower() for column in self.columns)


class Unload(Fact, frozen=True):
    """Rows go to a file, or to a named `stage`: those of `query`, or else `columns` of `table`, or else all of it."""

    start: int
    end: int
    stage: TableName | None = None
    query: int = NO_QUERY
    table: Relation | None = None
    columns: tuple[str, ...] = ()


class Weakness(StrEnum):
    """A reason why the facts of a statement may not be those of what runs."""

    # The parser rejected it until some tokens were respelled or left out.
    GUESSED = auto()
    HAS_GAP = auto()
    # It was taken to end where another starts, though its dialect needs a semicolon there.
    CUT = auto()
    # The file's dialect is in doubt, and it has a token that dialects read differently.
    DIALECT = auto()
    # The likeliest dialect could not read it, so another was used.
    FALLBACK = auto()
    # Its file has the tags of a template language that is not rendered.
    FOREIGN_TAGS = auto()
    # Its template gives it only when a `var` is not at its default, or only when an `env_var` is not.
    OTHER_VARIABLES = auto()
    OTHER_ENVIRONMENT = auto()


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
    weaknesses: tuple[Weakness, ...] = ()

    def weakened(self, weakness: Weakness) -> Statement:
        return replace(self, weaknesses=(*self.weaknesses, weakness))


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


class Miscounted(Fact, frozen=True):
    """An application's call that gives a statement another number of values than it has parameters."""

    start: int
    end: int
    parameters: int
    values: int


class Hints(Fact, frozen=True):
    """Names in lower case that stand outside its DDL."""

    # It makes these with no DDL.
    made: tuple[str, ...] = ()
    # A write of its own may add columns to its target.
    evolves_schemas: bool = False
    # It has a setting that lets through writes which the server would refuse.
    lifts_checks: bool = False
    # It gives these tables or types other rules, as IDENTITY_INSERT and CREATE CAST do. An empty one may be any.
    loosened: tuple[str, ...] = ()
    # It tests whether these exist.
    tested: tuple[str, ...] = ()
    # It drops these procedures and functions.
    dropped: tuple[str, ...] = ()
    # Each routine that it calls outside any other, and the names that it gives that as strings.
    given: tuple[tuple[TableName, tuple[str, ...]], ...] = ()
    # Its first lines say that a program wrote it, and that it is not to be edited.
    is_generated: bool = False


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
    # What dbt's YAML, or a model's config, takes to exist.
    claims: tuple[Claim, ...] = ()
    # The ranges of a migration that take it back.
    undo_parts: tuple[tuple[int, int], ...] = ()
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
    # The comparisons with NULL in IF, WHILE and the like.
    control_tests: tuple[Condition, ...] = ()
    plain_expressions: tuple[PlainExpression, ...] = ()
    # It tells its server to take `= NULL` for IS NULL.
    nulls_are_values: bool = False
    # Its text does not settle its dialect, or has the words of another than the one that is set.
    is_dialect_in_doubt: bool = False
    # For a template, where its offsets lie in the file.
    expansions: tuple[Expansion, ...] = ()
    grants: tuple[Grant, ...] = ()
    # The statements that name no table, in the order of the file. An `Opaque` one may bring in tables unseen.
    operations: tuple[SchemaOperation, ...] = ()
    possible_secrets: tuple[PossibleSecret, ...] = ()
    bare_calls: tuple[BareCall, ...] = ()
    miscounted: tuple[Miscounted, ...] = ()

    def is_undo(self, offset: int) -> bool:
        return any(start <= offset < end for start, end in self.undo_parts)

    def target_of(self, write: WriteClause) -> TableName | None:
        """The table that a write names, itself or through an entry of its FROM clause."""
        return write.table or self.queries[write.query].relations[write.relation].table


def unreadable(reason: str) -> FileFacts:
    """The facts of a file that could not be read at all."""
    return FileFacts("", line_starts(""), gaps=(Gap(0, 0, reason, True, GapKind.UNREADABLE_FILE),))
