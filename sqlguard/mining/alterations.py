"""Read the actions of ALTER TABLE that concern that table alone."""

from collections.abc import Iterator

from msgspec.structs import replace

from sqlguard.mining.columns import CONSTRAINTS, Element, listed_elements, take_generation, take_table
from sqlguard.mining.ddl_phrases import (
    ELEMENT_OPTIONS,
    TABLE_OPTIONS,
    items_of,
    keeps_case,
    span_since,
    take_expression,
    take_identifier,
    take_rest,
    take_type,
    take_unknown,
)
from sqlguard.model import ddl
from sqlguard.model.ddl import ColumnDefinition, Operation
from sqlguard.model.dialects import Family, word_set
from sqlguard.model.names import TableName
from sqlguard.reading.cursor import Cursor
from sqlguard.reading.excerpt import HOLE
from sqlguard.reading.reader import DataStatement

_VERBS = word_set("ADD DROP ALTER MODIFY CHANGE RENAME")
# Whatever follows one of these leaves the columns as they are.
_UPKEEP = word_set(
    """OWNER ENABLE DISABLE FORCE CLUSTER REPLICA RESET UNSET CHECK NOCHECK REBUILD COMPILE MOVE SHRINK READ ALLOCATE
    DEALLOCATE TRUNCATE SPLIT MERGE COALESCE REORGANIZE ANALYZE OPTIMIZE REPAIR REMOVE DISCARD IMPORT RECOVER COMPACT
    CONCATENATE TOUCH SUSPEND RESUME RECLUSTER REFRESH UPDATE DELETE MATERIALIZE CLEAR FREEZE COMMENT EXECUTE ATTACH
    DETACH ALGORITHM LOCK DEPENDS"""
)
_SETTINGS = word_set(
    """( TABLESPACE LOGGED UNLOGGED WITHOUT ACCESS OPTIONS TBLPROPERTIES SERDEPROPERTIES PROPERTIES LOCATION FILEFORMAT
    TAG TAGS OWNER AUTHORIZATION DEFAULT ROW SECURE INTERVAL DISTRIBUTED"""
)
_UPKEEP_PAIRS = {("NO", "FORCE"), *(("SET", each) for each in _SETTINGS)}
# The first two words of what ADD, DROP, ALTER and MODIFY may name besides a column.
_OTHER_PARTS = {
    ("ROW", "ACCESS"),
    ("ROW", "FILTER"),
    ("ALL", "ROW"),
    ("SEARCH", "OPTIMIZATION"),
    ("CLUSTERING", "KEY"),
    ("DATA", "METRIC"),
    ("PERIOD", "FOR"),
    ("SUPPLEMENTAL", "LOG"),
    ("DEFAULT", "ATTRIBUTES"),
    ("LOB", "("),
}
_PARTITIONS = word_set("PARTITION PARTITIONS SUBPARTITION")
_NOT_COLUMNS = word_set("CONSTRAINT CHECK INDEX DISTSTYLE DISTKEY SORTKEY COMPOUND ENCODE TTL SETTING") | {
    "PRIMARY KEY",
    "ORDER BY",
}
_COLUMN_UPKEEP = word_set("SET UNSET RESET RESTART COMMENT OPTIONS ENCODE ADD DROP REMOVE SYNC")
_COLUMN_ACTIONS = _COLUMN_UPKEEP | word_set("TYPE FIRST AFTER")
_VISIBILITY = word_set("HIDDEN INVISIBLE VISIBLE")


class Alterations:
    """Reads the comma list of one ALTER TABLE, an item at a time."""

    def __init__(self, statement: DataStatement) -> None:
        self._statement, self._family = statement, statement.tokens.dialect.family
        # An item with no verb of its own repeats the last one, as in `ADD a int, b int` and `DROP COLUMN a, b`.
        self._verb, self._drops_columns, self._checks_rows = "", False, True

    def read(self, cursor: Cursor) -> Iterator[Operation]:
        if cursor.take("WITH", "NOCHECK"):
            self._checks_rows = False
        cursor.take("WITH", "CHECK")
        if self._repeats_verb(cursor):
            yield from self._after_verb(cursor, cursor.at)
        # Oracle puts no comma between two actions.
        while not cursor.is_done:
            yield from self._action(cursor)

    def _repeats_verb(self, cursor: Cursor) -> bool:
        if not self._verb or cursor.peek() in _VERBS or cursor.peek(1) == "=":
            return False
        return self._family not in (Family.POSTGRES, Family.MYSQL, Family.SQLITE)

    def _action(self, cursor: Cursor) -> Iterator[Operation]:
        start, self._verb = cursor.at, cursor.take_any(_VERBS)
        if self._verb:
            self._drops_columns = self._family is not Family.TSQL
            yield from self._after_verb(cursor, start)
        elif cursor.take("VALIDATE", "CONSTRAINT"):
            name = take_identifier(cursor)
            yield ddl.ValidateConstraint(*span_since(cursor, start), name)
        elif cursor.take("SET", "UNUSED"):
            cursor.take("COLUMN")
            yield from self._drop_columns(cursor, start)
        elif cursor.take("CONVERT", "TO"):
            _ = cursor.take("CHARSET") or cursor.take("CHARACTER", "SET") or cursor.take("CHARACTER SET")
            character_set = take_identifier(cursor).lower()
            take_rest(cursor)
            yield ddl.ConvertCharacters(*span_since(cursor, start), character_set)
        elif cursor.sees("INHERIT") or cursor.sees("NO", "INHERIT"):
            yield self._parent(cursor)
        elif cursor.peek() in _UPKEEP or (cursor.peek(), cursor.peek(1)) in _UPKEEP_PAIRS:
            yield _upkeep(cursor, start)
        else:
            if cursor.peek(2) == "=":
                cursor.take("SET")
            while TABLE_OPTIONS.take(cursor) and cursor.peek() not in _VERBS:
                pass
            yield (
                _upkeep(cursor, start) if cursor.at > start and cursor.peek() in (*_VERBS, "") else take_unknown(cursor)
            )

    def _parent(self, cursor: Cursor) -> Operation:
        start, leaves = cursor.at, cursor.take("NO")
        cursor.take("INHERIT")
        if not (parent := take_table(self._statement, cursor)):
            return take_unknown(cursor)
        return (ddl.DropParent if leaves else ddl.AddParent)(*span_since(cursor, start), parent)

    def _after_verb(self, cursor: Cursor, start: int) -> Iterator[Operation]:
        is_column = bool(cursor.take_any(("COLUMN", "COLUMNS")))
        if cursor.is_done or (not is_column and cursor.sees("SYSTEM", "VERSIONING")):
            yield take_unknown(cursor)
        elif self._verb == "ADD" and cursor.take("PERIOD", "FOR", "SYSTEM_TIME"):
            names = cursor.take_brackets() or cursor
            while name := take_identifier(names):
                yield ddl.SetGeneration(*span_since(cursor, start), name, "generated")
                names.take(",")
        elif not is_column and self._is_other_part(cursor):
            yield _upkeep(cursor, start)
        elif self._verb == "ADD":
            yield from self._add(cursor)
        elif self._verb == "DROP":
            yield from self._drop(cursor, start, is_column)
        elif self._verb == "RENAME":
            yield self._rename(cursor, start, is_column)
        elif inside := cursor.take_brackets():
            for item in items_of(inside):
                item.take("COLUMN")
                yield from self._change(item, item.at)
                if not item.is_done:
                    yield take_unknown(item)
        else:
            yield from self._change(cursor, start)

    def _is_other_part(self, cursor: Cursor) -> bool:
        rest = cursor.copy()
        _ = rest.take("IF", "NOT", "EXISTS") or rest.take("IF", "EXISTS")
        word = rest.peek()
        if word in _PARTITIONS:
            return self._family not in (Family.POSTGRES, Family.SQLITE, Family.TSQL)
        if self._verb in ("ALTER", "MODIFY") and word in _NOT_COLUMNS:
            return word != "TTL" or self._family is Family.CLICKHOUSE
        if self._verb == "DROP" and word in ("FEATURE", "PROJECTION"):
            return rest.peek(1) not in ("", "CASCADE", "RESTRICT")
        return (word, rest.peek(1)) in _OTHER_PARTS

    def _add(self, cursor: Cursor) -> Iterator[Operation]:
        if cursor.sees("IF", "NOT", "EXISTS", "("):
            cursor.take("IF", "NOT", "EXISTS")
        if inside := cursor.take_brackets():
            yield from listed_elements(self._statement, inside)
            cursor.take("CASCADE")
        else:
            start = cursor.at
            yield from Element(self._statement, cursor, self._checks_rows).added()
            if cursor.at == start or cursor.peek() not in (*_VERBS, ""):
                yield take_unknown(cursor)

    def _drop(self, cursor: Cursor, start: int, is_column: bool) -> Iterator[Operation]:
        kind = "" if is_column else cursor.take_any((*CONSTRAINTS, "INDEX", "KEY"))
        if kind in ("INDEX", "KEY") and cursor.peek() in ("", "CASCADE"):
            cursor.at, kind = cursor.at - 1, ""
        self._drops_columns = is_column or (self._drops_columns and not kind)
        if self._drops_columns:
            yield from self._drop_columns(cursor, start)
            return
        if_exists = cursor.take("IF", "EXISTS")
        name = "PRIMARY" if kind == "PRIMARY KEY" else take_identifier(cursor)
        cascades = cursor.take("CASCADE")
        cursor.take_any(("RESTRICT", "ONLINE"))
        # Oracle may say what becomes of the key's index, and T-SQL how it is dropped.
        if cursor.sees("WITH", "(") or (cursor.peek(1) == "INDEX" and self._family is Family.ORACLE):
            cursor.advance()
            cursor.advance()
        cursor.take_brackets()
        span = span_since(cursor, start)
        if kind in ("INDEX", "KEY"):
            yield ddl.DropIndex(*span, TableName(name), if_exists)
        else:
            yield ddl.DropConstraint(*span, name, if_exists, cascades)

    def _drop_columns(self, cursor: Cursor, start: int) -> Iterator[Operation]:
        if_exists = cursor.take("IF", "EXISTS")
        inside = cursor.take_brackets()
        names = [_take_column(item) * item.is_done for item in inside.items()] if inside else [_take_column(cursor)]
        cascades = cursor.take("CASCADE")
        cursor.take_any(("RESTRICT", "CONSTRAINTS"))
        if not all(names) or cursor.peek() not in (*_VERBS, ""):
            cursor.at = start
            yield take_unknown(cursor)
        else:
            yield from (ddl.DropColumn(*span_since(cursor, start), name, if_exists, cascades) for name in names)

    def _rename(self, cursor: Cursor, start: int, is_column: bool) -> Operation:
        is_key = not is_column and cursor.peek(1) != "TO" and cursor.take_any(("CONSTRAINT", "INDEX", "KEY"))
        cursor.take("IF", "EXISTS")
        old = _take_column(cursor)
        has_to, is_kept = cursor.take("TO"), keeps_case(cursor)
        if not (old and has_to and (new := _take_column(cursor))):
            cursor.at = start
            return take_unknown(cursor)
        span = span_since(cursor, start)
        return ddl.RenameConstraint(*span, old, new) if is_key else ddl.RenameColumn(*span, old, new, is_kept)

    def _change(self, cursor: Cursor, start: int) -> Iterator[Operation]:
        """Read ALTER, MODIFY or CHANGE of one column."""
        cursor.take("IF", "EXISTS")
        is_whole = self._family is Family.MYSQL and self._verb != "ALTER"
        named = cursor.copy()
        if not (name := _take_column(named)):
            yield take_unknown(cursor)
        elif not is_whole and named.peek() in _COLUMN_ACTIONS:
            cursor.at = named.at
            yield self._column_action(cursor, start, name)
        elif self._family is Family.POSTGRES or (self._family is Family.MYSQL and not is_whole):
            yield take_unknown(named)
            cursor.at = named.at
        else:
            cursor.at = named.at if self._verb == "CHANGE" else cursor.at
            element = Element(self._statement, cursor)
            column = element.whole_column() if is_whole else element.column()
            span = span_since(cursor, start)
            if column.name and column.name != name:
                yield ddl.RenameColumn(*span, name, column.name)
            yield from [ddl.RedefineColumn(*span, column)] if is_whole else self._restated(span, column)
            yield from element.operations

    def _restated(self, span: tuple[int, int], column: ColumnDefinition) -> Iterator[Operation]:
        if column.full_type:
            yield ddl.AlterType(*span, ColumnDefinition(column.name, keeps_case=column.keeps_case).typed_like(column))
        # T-SQL makes a column nullable unless it is told not to.
        if column.nullable is not None or self._family is Family.TSQL:
            yield ddl.SetNullable(*span, column.name, column.nullable is not False)
        if column.default:
            yield ddl.SetDefault(*span, column.name, column.default)
        if column.generation:
            yield ddl.SetGeneration(*span, column.name, column.generation)

    def _column_action(self, cursor: Cursor, start: int, name: str) -> Operation:
        whole = cursor.tokens.span(start, cursor.stop - 1)
        if cursor.take("SET", "DATA", "TYPE") or cursor.take("SET", "TYPE") or cursor.take("TYPE"):
            column = replace(take_type(cursor), name=name)
            if cursor.take("COLLATE"):
                column = replace(column, collation=".".join(cursor.take_name()))
            return ddl.AlterType(*whole, column, take_rest(cursor) if cursor.take("USING") else "")
        if cursor.take("SET", "NOT", "NULL"):
            return ddl.SetNullable(*whole, name, False)
        if cursor.take("DROP", "NOT", "NULL"):
            return ddl.SetNullable(*whole, name, True)
        if cursor.take("SET", "DEFAULT"):
            return ddl.SetDefault(
                *whole, name, take_rest(cursor) if self._family is Family.POSTGRES else take_expression(cursor)
            )
        if cursor.take("DROP", "DEFAULT"):
            return ddl.SetDefault(*whole, name, "")
        if cursor.take("ADD", "GENERATED") or cursor.take("SET", "GENERATED"):
            generation = take_generation(cursor)
            while cursor.take_any(("SET", "RESTART")) or ELEMENT_OPTIONS.take(cursor):
                pass
            return ddl.SetGeneration(*whole, name, generation)
        if cursor.take("DROP", "IDENTITY") or cursor.take("DROP", "EXPRESSION"):
            cursor.take("IF", "EXISTS")
            return ddl.SetGeneration(*whole, name, "")
        if cursor.take("FIRST") or cursor.take("AFTER"):
            return ddl.MoveColumn(*whole, name, take_identifier(cursor))
        if cursor.peek(1) in _VISIBILITY or cursor.peek(1) in ("NOT", "NULL", "DATA"):
            return take_unknown(cursor)
        action = " ".join(("alter column", cursor.peek(), cursor.peek(1) * cursor.peek(1).isalpha())).strip().lower()
        take_rest(cursor)
        return ddl.Upkeep(*whole, action)


def _take_column(cursor: Cursor) -> str:
    """Move past a column's name and return it. Empty for a placeholder or a field of a struct."""
    is_known = not cursor.is_done and HOLE not in cursor.tokens.items[cursor.at].text and cursor.peek(1) != "."
    return take_identifier(cursor) if is_known else ""


def _upkeep(cursor: Cursor, start: int) -> ddl.Upkeep:
    """Move up to the next action that may change a column."""
    if cursor.at == start:
        cursor.advance()
    cursor.take_until(("ADD", "DROP", "MODIFY"))
    first = Cursor(cursor.tokens, start, cursor.at)
    action = " ".join(word for word in (first.peek(), first.peek(1 + (first.peek(1) == "="))) if word[:1].isalpha())
    return ddl.Upkeep(*span_since(cursor, start), action.lower())
