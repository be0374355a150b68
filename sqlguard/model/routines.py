"""Routines, their calls and their variables."""

from typing import Literal

from sqlguard.model.expressions import ColumnRef, Expression, Term, Value
from sqlguard.model.names import TableName
from sqlguard.model.record import Fact

# The index, among a file's routines, that stands for the code outside them all.
SCRIPT = 0
# An offset past all of a file.
END = 2**40
# As a variable's name: what its routine returns.
RESULT = "<result>"
# What a row trigger calls its rows.
TRIGGER_ROWS = ("new", "old")
# The kinds of routine that SQL calls by name.
CALLABLE = ("procedure", "function", "macro")


class Parameter(Fact, frozen=True):
    """PostgreSQL lets `name` be empty."""

    name: str
    mode: Literal["in", "out", "inout", "variadic"] = "in"
    has_default: bool = False
    # As written.
    type: str = ""


class Declaration(Fact, frozen=True):
    """A variable or parameter, in lower case, whose `type` is a name alone, or the table or cursor of a %ROWTYPE."""

    name: str
    type: TableName
    start: int
    is_row_type: bool = False
    # As written, such as `nvarchar(5)` or `t.c%TYPE`.
    full_type: str = ""


class Routine(Fact, frozen=True):
    """A procedure, function, trigger, package, event or macro. `start` and `end` are those of its name."""

    kind: str
    name: TableName
    start: int = 0
    end: int = 0
    # None if a placeholder hides some.
    parameters: tuple[Parameter, ...] | None = None
    # The columns that it is declared to return, or else the table, type or table variable that has them.
    columns: tuple[str, ...] = ()
    returns: TableName | None = None
    # The table that a trigger is on.
    table: TableName | None = None
    # The package that holds it.
    parent: int = SCRIPT
    # Where variables have no sigil: every word outside its data statements, in lower case. Each may name one.
    variables: tuple[str, ...] = ()
    # Where its first loop starts, or -1.
    first_loop: int = -1
    # The writes that fire a trigger, and for `UPDATE OF` the columns, all in lower case.
    events: tuple[str, ...] = ()
    event_columns: tuple[str, ...] = ()
    # A trigger that fires once the row is written, and so cannot change it.
    is_after: bool = False
    # In lower case, if its header names one.
    language: str = ""
    declarations: tuple[Declaration, ...] = ()
    # Each `record.field` outside its data statements.
    fields: tuple[ColumnRef, ...] = ()
    # The type after RETURNS or SETOF, and those of `columns`, as written.
    result: str = ""
    column_types: tuple[str, ...] = ()
    # In T-SQL and PL/pgSQL: the first use in each batch of a name that stands as a variable, and is not yet declared.
    undeclared: tuple[ColumnRef, ...] = ()


class Argument(Fact, frozen=True):
    """`name` is the parameter's, if the call gives it."""

    start: int
    end: int
    name: str = ""
    variables: tuple[str, ...] = ()
    name_end: int = -1
    # The literal or T-SQL variable that is all of its value.
    term: Term | None = None


class Call(Fact, frozen=True):
    """`routine` is the index of the caller. A trigger `fires` its function, and passes no parameters."""

    name: TableName
    start: int
    end: int
    routine: int
    style: Literal["procedure", "function", "fires"]
    # None if a placeholder hides some.
    arguments: tuple[Argument, ...] | None
    # Where the last part of `name` starts, inside any quotes.
    name_start: int = -1
    # Its name is written with no schema or package.
    is_bare: bool = False


class BareCall(Fact, frozen=True):
    """A call by a bare name that some server of its dialect has no built-in for. `count` is None if it is not known."""

    name: str
    start: int
    end: int
    count: int | None = None


class Assignment(Fact, frozen=True):
    """Gives variables a value, from `end` on. Several variables take the columns of one row, in order."""

    variables: tuple[str, ...]
    start: int
    end: int
    routine: int
    value: Value
    # Up to this offset, the end of its block, what the variables held before is gone. 0 if it only adds to that.
    until: int = END
    # The query whose columns `value` may use, as in `SELECT @a = x FROM t`.
    query: int = -1
    # It is an INTO, which takes one row.
    is_into: bool = False
    # For the variable of a FOR loop, where the loop ends.
    loop_end: int = 0


class PlainExpression(Fact, frozen=True):
    """An expression of literals and variables outside any query, and the variable that takes its value, if any."""

    terms: tuple[Term, ...]
    routine: int
    variable: str = ""

    @property
    def expression(self) -> Expression:
        return Expression(self.terms, len(self.terms) - 1)
