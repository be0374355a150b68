"""A table's constraints and indexes, under the names that they are given or that the server gives them."""

import re
from fnmatch import fnmatchcase
from glob import escape

from msgspec.structs import replace

from sqlguard.catalogue.files import SqlFile
from sqlguard.catalogue.tables import Table
from sqlguard.model import ddl
from sqlguard.model.ddl import Constraint, Naming
from sqlguard.model.dialects import Family

_SUFFIXES = {"primary": "pkey", "unique": "key", "foreign": "fkey", "check": "check", "exclude": "excl", "index": "idx"}
# PostgreSQL cuts a name to this length.
LONGEST_NAME = 63
# A name in an expression that is not in a string, a type or a function.
_COLUMN = re.compile(r"""'[^']*'|::\s*\w+|"([^"]+)"|(\w++)(?!\s*\()""")


def declared(table: Table, added: ddl.AddConstraint | ddl.CreateIndex, file: SqlFile) -> tuple[Constraint, ...]:
    """Return a table's constraints with one more, which comes last."""
    new, kept = added.constraint, table.constraints
    if isinstance(added, ddl.CreateIndex) and added.if_not_exists and exactly_named(table, new.name):
        return kept
    if index := exactly_named(table, new.index):
        new, kept = replace(new, columns=index.columns, name=new.name or index.name), _without(kept, index)
    words = {(quoted or bare).lower() for quoted, bare in _COLUMN.findall(f"{new.condition} {new.expressions}")}
    new = replace(
        new,
        location=file.locate(new.start, new.start + 1),
        uses=new.column_set - {""} | (words & table.columns.keys()),
        ref_table=new.ref_table and file.place(new.ref_table),
        is_valid=not isinstance(added, ddl.AddConstraint) or added.checks_rows,
    )
    if file.family is Family.MYSQL and new.ref_table and not has_index_on(table, new.columns):
        kept += (Constraint("index", new.columns, new.start, implied_name=escape(new.name or new.columns[0]).lower()),)
    return *kept, _named(new, table, file)


def copied(constraint: Constraint, table: Table, file: SqlFile) -> Constraint:
    """Return a constraint as LIKE gives it to another table. Only MySQL keeps its name."""
    return constraint if file.family is Family.MYSQL else _named(replace(constraint, name=""), table, file)


def _named(new: Constraint, table: Table, file: SqlFile) -> Constraint:
    if new.name:
        return new
    if file.family is not Family.MYSQL:
        name = _postgres_name(new, escape(table.name.name))
    elif new.ref_table:
        numbers = (each.implied_name.rpartition("_")[2] for each in table.constraints if each.ref_table)
        name = f"*_ibfk_{max(map(int, filter(str.isdecimal, numbers)), default=0) + 1}"
    else:
        name = "*" if new.kind == "check" else "".join(map(escape, new.columns[:1])) or "functional_index"
    return replace(new, implied_name=name.lower())


def _postgres_name(new: Constraint, table: str) -> str:
    columns = "*" if new.expressions or new.kind == "exclude" else escape("_".join(new.columns))
    if new.kind == "check":
        columns = escape(min(new.uses)) if len(new.uses) == 1 else ""
    name = "_".join(filter(None, (table, "" if new.primary else columns, _SUFFIXES[new.kind])))
    return name if len(name) < LONGEST_NAME else f"{table[:25]}*_{_SUFFIXES[new.kind]}"


def has_index_on(table: Table, columns: tuple[str, ...]) -> bool:
    """Whether some index starts with these columns, in this order."""
    indexes = (each.columns[: len(columns)] for each in table.constraints if each.kind not in ("foreign", "check"))
    return any([*map(str.lower, each)] == [*map(str.lower, columns)] for each in indexes)


def exactly_named(table: Table, name: str) -> Constraint | None:
    wanted = name.lower()
    return next(
        (each for each in table.constraints if wanted and wanted in (each.name.lower(), each.implied_name)), None
    )


def meant_by(table: Table, operation: Naming) -> list[Constraint]:
    """Return what an operation may mean, the likeliest first. A server adds a number to a name that is taken."""
    is_index = isinstance(operation, ddl.DropIndex)
    name = (operation.name.name if isinstance(operation, ddl.DropIndex) else operation.name).lower()
    # MySQL lets a foreign key have the name of its index.
    own = sorted(table.constraints, key=lambda each: not each.ref_table)
    own = [each for each in own if not (is_index and each.kind in ("foreign", "check"))]
    if given := [each for each in own if each.name.lower()[:LONGEST_NAME] == name[:LONGEST_NAME]]:
        return given[:1]
    if name == "primary":
        return [each for each in own if each.primary]
    for spelling in (name, re.sub(r"_?\d+$", "", name)):
        if implied := [each for each in own if each.implied_name and fnmatchcase(spelling, each.implied_name)]:
            return sorted(implied, key=lambda each: "*" in each.implied_name)
    return []


def change_constraint(table: Table, operation: Naming) -> None:
    """Drop, rename or validate the constraint that an operation names."""
    if not (meant := meant_by(table, operation)):
        # It may be one that a server has named at random, or that MySQL named in DDL that was read as another's.
        if isinstance(operation, ddl.DropConstraint):
            table.is_certain &= operation.if_exists and "_ibfk_" not in operation.name.lower()
        return
    old = meant[0]
    table.is_certain &= len(meant) == 1 and old.implied_name != "*"
    if isinstance(operation, ddl.RenameConstraint):
        new = replace(old, name=operation.new_name, implied_name="")
    elif isinstance(operation, ddl.ValidateConstraint):
        new = replace(old, is_valid=True)
    else:
        table.constraints = _without(table.constraints, old)
        return
    table.constraints = tuple(new if each is old else each for each in table.constraints)


def without_column(index: Constraint, column: str) -> Constraint:
    """Return an index as MySQL leaves it when a column is dropped: it stays while it has others."""
    others = tuple(each for each in index.columns if each.lower() != column)
    return replace(index, columns=others, uses=index.uses - {column}) if others and not index.ref_table else index


def _without(constraints: tuple[Constraint, ...], gone: Constraint) -> tuple[Constraint, ...]:
    return tuple(each for each in constraints if each is not gone)
