"""Read the columns, constraints and indexes that CREATE TABLE lists and ALTER TABLE adds."""

from collections.abc import Iterator
from typing import Literal, get_args

from msgspec.structs import replace

from sqlguard.mining.ddl_phrases import (
    ELEMENT_OPTIONS,
    items_of,
    keeps_case,
    span_since,
    take_expression,
    take_identifier,
    take_rest,
    take_type,
    take_unknown,
)
from sqlguard.mining.targets import table_at
from sqlguard.model import ddl
from sqlguard.model.ddl import ColumnDefinition, Constraint, Generation, Operation, Trait
from sqlguard.model.dialects import Family, word_set
from sqlguard.model.names import TableName
from sqlguard.reading.cursor import Cursor
from sqlguard.reading.excerpt import HOLE
from sqlguard.reading.reader import DataStatement
from sqlguard.reading.tokens import STRING

ALL_TRAITS: tuple[Trait, ...] = get_args(Trait)
CONSTRAINTS = word_set("CONSTRAINT UNIQUE CHECK") | {"PRIMARY KEY", "FOREIGN KEY"}
# These start an index or other clause, and are also names that people give to columns.
_INDEXES = word_set("KEY INDEX FULLTEXT SPATIAL VECTOR")
_CLAUSE_OR_COLUMN = _INDEXES | word_set("EXCLUDE PERIOD SUPPLEMENTAL PROJECTION")
_BEFORE_INDEXED_COLUMNS = word_set(
    "KEY INDEX CLUSTERED NONCLUSTERED COLUMNSTORE HASH NULLS NOT DISTINCT USING BTREE"
) | {
    "CLUSTERED INDEX",
    "NONCLUSTERED INDEX",
}
_SERIALS = word_set("serial serial2 serial4 serial8 smallserial bigserial")
_KEY_ACTIONS = word_set("CASCADE RESTRICT")


def take_table(statement: DataStatement, cursor: Cursor) -> TableName | None:
    if cursor.sees(STRING):
        return TableName(take_identifier(cursor))
    table, after = table_at(statement, cursor.at) if not cursor.is_done else (None, cursor.at)
    cursor.at = min(after, cursor.stop)
    return table


def listed_elements(statement: DataStatement, inside: Cursor) -> Iterator[Operation]:
    """Yield the operations of the items between a table's brackets."""
    for item in items_of(inside):
        yield from Element(statement, item).added()
        if not item.is_done:
            yield take_unknown(item)


def take_like(statement: DataStatement, cursor: Cursor) -> Operation:
    """Read what follows LIKE."""
    start = cursor.at - 1
    if not (table := take_table(statement, cursor)):
        return take_unknown(cursor)
    traits: set[str] = {"not null"} if cursor.tokens.dialect.family is Family.POSTGRES else {*ALL_TRAITS}
    while choice := cursor.take_any(("INCLUDING", "EXCLUDING")):
        word = cursor.advance().lower()
        chosen = set(ALL_TRAITS) - {"not null"} if word == "all" else {word}
        traits = traits | chosen if choice == "INCLUDING" else traits - chosen
    return ddl.Like(*span_since(cursor, start), table, tuple(each for each in ALL_TRAITS if each in traits))


def take_generation(cursor: Cursor) -> Generation:
    """Read what follows GENERATED."""
    is_always = cursor.take("ALWAYS")
    cursor.take("BY", "DEFAULT")
    cursor.take("ON", "NULL")
    if not cursor.take("AS") or cursor.take("IDENTITY"):
        cursor.take_brackets()
        return "always" if is_always else "identity"
    if cursor.take_any(("ROW", "TRANSACTION_ID", "SEQUENCE_NUMBER")):
        cursor.advance()
        return "generated"
    take_expression(cursor)
    return "computed"


def indexed_columns(inside: Cursor) -> tuple[str, ...]:
    """Return the column of each item of a key or index, or an empty name for an expression."""
    names = []
    for item in inside.items():
        name = "" if item.sees("CASE") else take_identifier(item)
        # MySQL may give a length after a column.
        if item.sees("(") and item.peek(1).isdigit():
            item.advance()
        names.append(name if item.is_done or item.tokens.is_name(item.at) else "")
    return tuple(names)


class Element:
    """Reads one column, constraint or index, and stops at the first word that is no part of it."""

    def __init__(self, statement: DataStatement, cursor: Cursor, checks_rows: bool = True) -> None:
        self._statement, self._cursor, self._checks_rows = statement, cursor, checks_rows
        self._family = statement.tokens.dialect.family
        self._column = ColumnDefinition("")
        # The constraints, and all else that is not the column itself.
        self.operations: list[Operation] = []
        self._constraint_name = ""

    def added(self) -> list[Operation]:
        """Read it as something new."""
        cursor = self._cursor
        if_not_exists, start = cursor.take("IF", "NOT", "EXISTS"), cursor.at
        if cursor.take("LIKE"):
            return [take_like(self._statement, cursor)]
        if not self._is_column():
            self._read_clause()
            return self.operations
        column = self.whole_column()
        return [ddl.AddColumn(*span_since(cursor, start), column, if_not_exists), *self.operations]

    def column(self) -> ColumnDefinition:
        """Read a column with only what is said of it."""
        cursor = self._cursor
        is_kept, start = keeps_case(cursor), cursor.at
        name = take_identifier(cursor)
        if name and HOLE in cursor.tokens.items[start].text:
            self.operations.append(ddl.Opaque(*span_since(cursor, start), "a placeholder stands for a column"))
        self._column = replace(take_type(cursor), name=name, keeps_case=is_kept)
        while not cursor.is_done and (self._take_attribute() or self._take_constraint() or self._take_option()):
            pass
        return self._column

    def whole_column(self) -> ColumnDefinition:
        """Read a column with what the server assumes where nothing is said."""
        column = self.column()
        if column.type in _SERIALS and self._family is not Family.SQLITE:
            return replace(column, generation="serial", nullable=False)
        if column.generation in ("serial", "identity", "always") and self._family is not Family.SQLITE:
            return replace(column, nullable=False)
        if column.nullable is not None or not (column.full_type or self._family is Family.SQLITE):
            return column
        return replace(
            column, nullable=self._family is not Family.CLICKHOUSE or "nullable(" in column.full_type.lower()
        )

    def _is_column(self) -> bool:
        cursor, word = self._cursor, self._cursor.peek()
        if word in CONSTRAINTS or not (word == STRING or (word and cursor.tokens.is_name(cursor.at))):
            return False
        if word in ("DEFAULT", "NOT") and cursor.peek(1):
            return False
        if word not in _CLAUSE_OR_COLUMN:
            return True
        if word in _INDEXES - {"INDEX"} and self._family in (Family.POSTGRES, Family.SQLITE, Family.CLICKHOUSE):
            return True
        rest = cursor.copy()
        head = rest.take_until(("(", "DEFAULT", "CHECK", "REFERENCES", "AS", "COLUMNSTORE", "TYPE"))
        is_width = rest.peek(1)[:1].isdigit() or rest.peek(1) in ("MAX", STRING)
        is_clause = head.peek(1) in ("FOR", "LOG") or rest.peek() in ("COLUMNSTORE", "TYPE")
        return not is_clause and (not rest.sees("(") or is_width)

    def _read_clause(self) -> None:
        """Read a constraint or index of the whole table."""
        cursor, start = self._cursor, self._cursor.at
        if word := cursor.take_any(_INDEXES):
            is_unique = cursor.peek(1) == "UNIQUE"
            name, columns = self._take_indexed()
            method = "" if word in ("KEY", "INDEX") else word.lower()
            self.operations.append(ddl.CreateIndex(*span_since(cursor, start), name, columns, is_unique, method=method))
        elif cursor.take_any(("PERIOD", "SUPPLEMENTAL", "PROJECTION")):
            take_rest(cursor)
        while not cursor.is_done and (self._take_column_rule() or self._take_constraint() or self._take_option()):
            pass

    def _take_column_rule(self) -> bool:
        """T-SQL's `DEFAULT value FOR column` and PostgreSQL's `NOT NULL column` are constraints of the table."""
        cursor, start = self._cursor, self._cursor.at
        if cursor.take("NOT", "NULL"):
            name = take_identifier(cursor)
            self.operations.append(ddl.SetNullable(*span_since(cursor, start), name, False))
        elif cursor.take("DEFAULT"):
            default = take_expression(cursor)
            if cursor.take("FOR") and (name := take_identifier(cursor)):
                self.operations.append(ddl.SetDefault(*span_since(cursor, start), name, default))
        return cursor.at > start

    def _take_attribute(self) -> bool:
        cursor, column, start = self._cursor, self._column, self._cursor.at
        match cursor.advance():
            case "NULL":
                column = replace(column, nullable=True)
            case "NOT" if cursor.take("NULL"):
                column = replace(column, nullable=False)
            case "DEFAULT":
                nullable = False if cursor.take("ON", "NULL") else column.nullable
                column = replace(column, default=take_expression(cursor), nullable=nullable)
            case "COLLATE":
                column = replace(column, collation=".".join(cursor.take_name()) or take_identifier(cursor))
            case "GENERATED":
                column = replace(column, generation=take_generation(cursor))
            case "AS" | "MATERIALIZED" | "ALIAS" as word:
                take_expression(cursor)
                column = replace(column, generation="computed", is_hidden=word != "AS")
            case "IDENTITY":
                cursor.take_brackets()
                column = replace(column, generation="identity" if self._family is Family.SNOWFLAKE else "always")
            case "AUTO_INCREMENT" | "AUTOINCREMENT":
                cursor.take_brackets()
                column = replace(column, generation="serial")
            case "HIDDEN" | "INVISIBLE" | "EPHEMERAL" | "COLUMN_SET":
                cursor.take("FOR", "ALL_SPARSE_COLUMNS")
                column = replace(column, is_hidden=True)
            case "STORED" | "PERSISTED" | "PERSISTENT":
                column = replace(column, is_stored=True)
            case "ON" if cursor.take("UPDATE"):
                take_expression(cursor)
            case "CHARACTER" | "CHAR" if cursor.take("SET"):
                cursor.advance()
            case "INDEX":
                take_identifier(cursor)
            case "FIRST" | "AFTER" as word:
                after = take_identifier(cursor) if word == "AFTER" else ""
                self.operations.append(ddl.MoveColumn(*span_since(cursor, start), column.name, after))
            case _:
                cursor.at = start
                return False
        self._column = column
        return True

    def _take_constraint(self) -> bool:
        cursor, start = self._cursor, self._cursor.at
        own = (self._column.name,) if self._column.name else ()
        match word := cursor.advance():
            case "CONSTRAINT":
                cursor.take("IF", "NOT", "EXISTS")
                self._constraint_name = "" if cursor.peek() in CONSTRAINTS else take_identifier(cursor)
                return True
            case "PRIMARY KEY" | "UNIQUE" | "KEY" if word != "KEY" or own:
                constraint = self._key("unique" if word == "UNIQUE" else "primary", own)
            case "FOREIGN KEY":
                columns = self._take_indexed()[1] or own
                constraint = self._reference(columns) if cursor.take("REFERENCES") else None
            case "REFERENCES":
                constraint = self._reference(own)
            case "CHECK" | "EXCLUDE":
                cursor.take_until(("(",))
                condition = take_rest(inside) if (inside := cursor.take_brackets()) else ""
                constraint = Constraint("check" if word == "CHECK" else "exclude", own, 0, condition=condition)
            case _:
                cursor.at = start
                return False
        if constraint:
            span = span_since(cursor, start)
            constraint = replace(constraint, start=span[0], name=self._constraint_name or constraint.name)
            self.operations.append(ddl.AddConstraint(*span, constraint, self._checks_rows))
        self._constraint_name = ""
        return True

    def _take_option(self) -> bool:
        cursor = self._cursor
        if cursor.take("NOT", "VALID") or cursor.take("NOVALIDATE"):
            if self.operations and isinstance(last := self.operations[-1], ddl.AddConstraint):
                self.operations[-1] = replace(last, checks_rows=False)
        elif cursor.take("USING", "INDEX"):
            if not ELEMENT_OPTIONS.take(cursor) and not cursor.take_brackets():
                cursor.take_name()
        elif cursor.take("WHERE"):
            take_rest(cursor)
        else:
            return ELEMENT_OPTIONS.take(cursor)
        return True

    def _key(self, kind: Literal["primary", "unique"], own: tuple[str, ...]) -> Constraint | None:
        if not own and self._cursor.take("USING", "INDEX"):
            return Constraint(kind, (), 0, index=take_identifier(self._cursor))
        name, columns = self._take_indexed()
        columns = columns or own
        if not all(columns):
            return Constraint("index", columns, 0, name, is_unique=True)
        return Constraint(kind, columns, 0, name) if columns else None

    def _take_indexed(self) -> tuple[str, tuple[str, ...]]:
        """Return the name that MySQL and T-SQL let an index have, and the columns that follow it."""
        cursor, name = self._cursor, ""
        while not cursor.is_done and not cursor.sees("("):
            if cursor.take("IF", "NOT", "EXISTS"):
                continue
            if cursor.peek() in _BEFORE_INDEXED_COLUMNS and not (
                cursor.sees("NOT", "NULL") or cursor.sees("USING", "INDEX")
            ):
                cursor.advance()
            elif name and cursor.take("UNIQUE"):
                continue
            elif name or self._column.name or not (name := take_identifier(cursor)):
                break
        inside = cursor.take_brackets()
        return name, indexed_columns(inside) if inside else ()

    def _reference(self, columns: tuple[str, ...]) -> Constraint | None:
        """Read what follows REFERENCES."""
        cursor = self._cursor
        table, inside = take_table(self._statement, cursor), cursor.take_brackets()
        key = Constraint("foreign", columns, 0, "", table, indexed_columns(inside) if inside else ())
        while cursor.peek() in ("MATCH", "ON"):
            rest = cursor.copy()
            word, event = rest.advance(), rest.advance()
            if word == "ON":
                if not (action := rest.take_any(_KEY_ACTIONS) or rest.take_any(("SET", "NO"))):
                    break
                if action not in _KEY_ACTIONS:
                    rest.advance()
                    rest.take_brackets()
                if action in ("CASCADE", "SET") and cursor.tokens.dialect.enforces_keys:
                    on_delete = "delete" if action == "CASCADE" else "update"
                    key = replace(key, on_delete=on_delete) if event == "DELETE" else replace(key, follows_updates=True)
            cursor.at = rest.at
        return key if table and columns else None
