"""Read CREATE, ALTER, DROP and renames from their tokens.

sqlglot gives up on a whole statement for one unknown storage option, and dumps are full of those. Here each token is
understood, or is known to leave the columns as they are, or makes an `Opaque` operation.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from sqlguard.mining.alterations import Alterations
from sqlguard.mining.columns import ALL_TRAITS, Element, indexed_columns, listed_elements, take_like, take_table
from sqlguard.mining.ddl_phrases import (
    TABLE_OPTIONS,
    items_of,
    span_since,
    take_identifier,
    take_rest,
    take_unknown,
    written_since,
)
from sqlguard.mining.targets import bare_read, table_at, write_at
from sqlguard.model import ddl
from sqlguard.model.ddl import Definition, Operation
from sqlguard.model.dialects import Family, word_set
from sqlguard.model.expressions import STAR
from sqlguard.model.facts import WriteClause
from sqlguard.model.names import TableName, split_name
from sqlguard.model.queries import Relation
from sqlguard.reading.branches import guard_of, needs_table
from sqlguard.reading.cursor import Cursor
from sqlguard.reading.reader import DataStatement
from sqlguard.reading.starters import ddl_object, empties_a_place, opens_query

_TEMPORARY = word_set("TEMP TEMPORARY VOLATILE")
# They have a relation's name, and no columns that are declared as a table's are.
_OBJECTS = word_set("SEQUENCE QUEUE TYPE DICTIONARY")
_LENIENT = word_set("MODIFY CHANGE RENAME ALTER CONSTRAINT UNIQUE KEY INDEX") | {"PRIMARY KEY", "FOREIGN KEY"}
_MOVES_ROWS = word_set("SWAP SWITCH EXCHANGE APPEND")


@dataclass
class Ddl:
    """What one DDL statement says. The first write and definition are fed by the query at `body`."""

    statement: DataStatement
    number: int
    writes: list[WriteClause] = field(default_factory=list)
    definitions: list[Definition] = field(default_factory=list)
    reads: list[Relation] = field(default_factory=list)
    body: int | None = None
    # Where the name of the table that it indexes, or only adds checks to, starts.
    indexed: int | None = None

    def read(self) -> None:
        tokens, verb = self.statement.tokens, self.statement.verb
        word = tokens.words[verb]
        if word.lower() == "sp_rename":
            self._sp_rename()
        elif word == "RENAME":
            self._rename_list()
        elif word.startswith("@"):
            self._define("table", verb, self._layout(self._cursor(tokens.skip(verb + 1, ("AS", "TABLE"))), "TABLE"))
            self._write("create", verb)
        else:
            self._object_statement(word, self._cursor(ddl_object(tokens, verb)))
        context = self.statement.context
        if context.procedural or context.fragment or self._is_lenient() or guard_of(tokens, self.statement.start, ()):
            self.definitions[:] = [replace(each, is_guarded=True) for each in self.definitions]

    def _is_lenient(self) -> bool:
        """Whether T-SQL may jump past it or catch its failure, or it has one of MariaDB's further IF EXISTS."""
        statement, tokens = self.statement, self.statement.tokens
        if tokens.dialect.family is Family.TSQL:
            return not tokens.vocabulary.isdisjoint(("TRY", "GOTO", "RETURN"))
        ifs = (
            tokens.indexes({"IF"}, statement.verb + 3, statement.stop) if tokens.dialect.family is Family.MYSQL else ()
        )
        return any(not _LENIENT.isdisjoint(tokens.words[at - 2 : at]) for at in ifs)

    def _cursor(self, at: int) -> Cursor:
        return Cursor(self.statement.tokens, at, self.statement.stop)

    def _object_statement(self, verb: str, cursor: Cursor) -> None:
        modifiers = set(cursor.tokens.words[self.statement.verb : cursor.at])
        kind = cursor.advance()
        if kind.endswith("INDEX"):
            self._index(cursor, modifiers)
            return
        has_if = cursor.take("IF", "EXISTS") or cursor.take("IF", "NOT", "EXISTS")
        if empties_a_place(cursor.tokens, self.statement.verb):
            self._drop_places(kind, cursor.at)
        elif kind == "SCHEMA":
            self._transfer(cursor.at)
        elif verb == "DROP":
            cascades = cursor.tokens.find(("CASCADE",), cursor.at, cursor.stop) < cursor.stop
            for item in cursor.items():
                self._write("drop", item.at)
                self._define("drop", item.at, if_exists=has_if, cascades=cascades)
        elif kind in _OBJECTS:
            unlisted = ddl.Opaque(*span_since(cursor, self.statement.verb), f"it is a {kind.lower()}")
            self._define("object", cursor.at, [unlisted], if_not_exists=has_if)
        elif kind == "SYNONYM":
            target = table_at(self.statement, cursor.tokens.find(("FOR",), cursor.at, cursor.stop) + 1)[0]
            self._define("synonym", cursor.at, other=target)
        elif verb == "CREATE" or (kind == "VIEW" and self._find_body(cursor.at) is not None):
            self._create(cursor, kind, modifiers, has_if)
        else:
            self._alter(cursor, has_if)

    def _drop_places(self, kind: str, first: int) -> None:
        """The write is to a table called `*`, which stands for all in the schema or database."""
        statement, tokens = self.statement, self.statement.tokens
        is_database = kind == "CATALOG" or (kind == "DATABASE" and not tokens.dialect.databases_are_schemas)
        for start, _ in tokens.split(first, statement.stop):
            parts, after = tokens.dotted(start)
            if parts:
                name = statement.context.table(tokens, [*parts, *[STAR] * (1 + is_database)])
                every = replace(name, unknown_name=True, unknown_schema=name.unknown_schema or is_database)
                self.writes.append(WriteClause("drop", *tokens.span(statement.verb, after - 1), self.number, every))

    def _define(self, kind: str, name: int, operations: Iterable[Operation] = (), **details: object) -> None:
        table, after = table_at(self.statement, name, is_new=kind not in ("alter", "drop"))
        if table:
            span = self.statement.tokens.span(self.statement.verb, max(after - 1, self.statement.verb))
            made = Definition("table", table, *span, self.number, tuple(operations))
            self.definitions.append(replace(made, kind=kind, **details))

    def _write(self, operation: str, name: int) -> None:
        self.writes += write_at(self.statement, self.number, operation, self.statement.verb, name)

    def _find_body(self, start: int) -> int | None:
        tokens = self.statement.tokens
        return next((at for at in tokens.level(start, self.statement.stop) if opens_query(tokens, at)), None)

    def _create(self, cursor: Cursor, kind: str, modifiers: set[str], if_not_exists: bool) -> None:
        statement, name = self.statement, cursor.at
        if not (parts := cursor.take_name()):
            return
        if not _TEMPORARY.isdisjoint(modifiers):
            statement.context.temporary_tables.add(parts[-1].lower())
        self.body = self._find_body(cursor.at)
        cursor.stop = self.body or cursor.stop
        # ClickHouse's materialized view puts its rows in another table.
        destination = cursor.at if kind == "VIEW" and cursor.take("TO") else 0
        if destination:
            cursor.take_name()
        is_listed, operations = cursor.sees("("), self._layout(cursor, kind)
        if kind == "STREAM" or "VIRTUAL" in modifiers or not (is_listed or operations or self.body):
            operations.append(
                ddl.Opaque(*statement.tokens.span(statement.verb, name), "not all its columns are listed")
            )
        if "EXTERNAL" in modifiers and cursor.tokens.dialect.family is Family.SNOWFLAKE:
            row = ddl.ColumnDefinition("VALUE", "variant", generation="computed")
            operations.insert(0, ddl.AddColumn(*statement.tokens.span(name, name), row))
        if replaces := not modifiers.isdisjoint(("REPLACE", "ALTER")):
            self._write("replace", name)
        else:
            self._write("create-as" if self.body or self.reads else "create", name)
        if destination:
            self.writes += write_at(statement, self.number, "insert", destination - 1, destination)
        self._define(
            "view" if kind == "VIEW" else "table",
            name,
            operations,
            other=next((each.table for each in operations if isinstance(each, ddl.Like | ddl.AddParent)), None),
            if_not_exists=if_not_exists or guard_of(statement.tokens, statement.start, parts[-1:]) == "own",
            is_conditional=needs_table(statement.tokens, statement.start, parts[-1]),
            replaces=replaces,
        )
        self._history(name)
        self._ledger_view(name)

    def _layout(self, cursor: Cursor, kind: str) -> list[Operation]:
        """Read all that lies between a new table's name and its query."""
        operations: list[Operation] = []
        first, is_understood = cursor.at, True
        while not cursor.is_done:
            if found := list(self._borrowed(cursor, kind, is_first=cursor.at == first)):
                operations += found
            elif cursor.sees("(") and (cursor.at == first or cursor.peek(-3) == "ON"):
                inside = cursor.take_brackets()
                operations += listed_elements(self.statement, inside or self._cursor(cursor.at + 1))
                operations += [] if inside else [take_unknown(cursor)]
            elif cursor.take("ON", "CLUSTER"):
                cursor.advance()
            elif cursor.take("PARTITIONED BY") or cursor.take("PARTITIONED", "BY"):
                # An entry with no type is a column that the table has anyway, or an expression on one.
                typed = (item for item in items_of(cursor.take_brackets() or cursor) if item.peek(1)[:1].isalpha())
                operations += (each for item in typed for each in Element(self.statement, item).added())
            elif cursor.take("STORE", "AS"):
                while cursor.take_any(("SECUREFILE", "BASICFILE", "LOB")):
                    pass
                cursor.take_name()
                cursor.take_brackets()
            elif not (cursor.take(",") or cursor.take("FOR", "VALUES") or TABLE_OPTIONS.take(cursor)):
                operations += [take_unknown(cursor.copy())] * is_understood
                is_understood = False
                cursor.advance()
        if cursor.tokens.dialect.family is Family.SQLITE:
            operations += _sqlite_key(operations, Cursor(cursor.tokens, cursor.tokens.after(first), cursor.stop))
        return operations

    def _borrowed(self, cursor: Cursor, kind: str, is_first: bool) -> Iterator[Operation]:
        """Read a clause that takes columns from another table, if one is next."""
        statement, start = self.statement, cursor.at
        if cursor.take("LIKE"):
            yield take_like(statement, cursor)
        elif cursor.take("INHERITS") and (inside := cursor.take_brackets()):
            for item in inside.items():
                parent = take_table(statement, item)
                yield ddl.AddParent(*span_since(cursor, start), parent) if parent else take_unknown(item)
        elif cursor.take("PARTITION", "OF") and (parent := take_table(statement, cursor)):
            yield ddl.AddParent(*span_since(cursor, start), parent, is_partition=True)
            if inside := cursor.take_brackets():
                yield from listed_elements(statement, inside)
        elif cursor.peek() in ("CLONE", "TABLE", "COPY", "VIEW") or (kind == "STREAM" and cursor.take("ON")):
            if cursor.sees("COPY") and (not is_first or cursor.peek(1) == "GRANTS"):
                return
            traits = ALL_TRAITS if cursor.advance() in ("CLONE", "COPY") else ()
            self.reads += bare_read(statement, cursor.at)
            original = take_table(statement, cursor)
            yield ddl.Like(*span_since(cursor, start), original, traits) if original else take_unknown(cursor)

    def _history(self, name: int) -> None:
        """The table in which T-SQL keeps the past rows of the one that is named."""
        words, stop = self.statement.tokens.words, self.statement.stop
        if "HISTORY_TABLE" in words[name:stop]:
            at = words.index("HISTORY_TABLE", name) + 2
            if versioned := table_at(self.statement, name)[0]:
                like = ddl.Like(*self.statement.tokens.span(at, at), versioned, ("not null",))
                self._define("table", at, [like], other=versioned, is_history=True)

    def _ledger_view(self, name: int) -> None:
        """T-SQL gives each ledger table a view of its changes, which is named after it unless LEDGER_VIEW says."""
        tokens, stop = self.statement.tokens, self.statement.stop
        words = tokens.words
        options = range(name, stop) if "LEDGER" in tokens.vocabulary else ()
        option = next((at for at in options if words[at : at + 3] == ["LEDGER", "=", "ON"]), None)
        if option and (table := table_at(self.statement, name, is_new=True)[0]):
            named = next((at + 2 for at in range(option, stop) if words[at] == "LEDGER_VIEW"), None)
            view = (named and table_at(self.statement, named)[0]) or replace(table, name=f"{table.name}_Ledger")
            span = tokens.span(option, option)
            self.definitions.append(Definition("view", view, *span, self.number).opened("it is a ledger view"))

    def _index(self, cursor: Cursor, modifiers: set[str]) -> None:
        span = cursor.tokens.span(self.statement.verb, cursor.stop - 1)
        is_concurrent, if_not_exists = cursor.take("CONCURRENTLY"), cursor.take("IF", "NOT", "EXISTS")
        # T-SQL's DROP_EXISTING and MariaDB's OR REPLACE take the place of one that is there.
        if_not_exists |= "REPLACE" in modifiers or "DROP_EXISTING" in cursor.tokens.words[cursor.at : cursor.stop]
        name = "" if cursor.sees("ON") else "".join(map(cursor.tokens.holes.restore, cursor.take_name()[-1:]))
        cursor.take_until(("ON",))
        cursor.advance()
        is_only, self.indexed = cursor.take("ONLY"), cursor.at
        cursor.take_until(("(",))
        first = cursor.at
        columns = indexed_columns(inside) if (inside := cursor.take_brackets()) else ()
        is_covering = cursor.take("INCLUDE") and cursor.take_brackets()
        expressions = written_since(cursor, first) if is_covering or not all(columns) else ""
        cursor.take_until(("WHERE",))
        condition = take_rest(cursor.take_until(("WITH", "ON"))) if cursor.take("WHERE") else ""
        method = "".join(modifiers & {"FULLTEXT", "SPATIAL"}).lower()
        index = ddl.CreateIndex(
            *span, name, columns, "UNIQUE" in modifiers, condition, is_concurrent, if_not_exists, expressions, method
        )
        self._define("alter", self.indexed, [index], is_only=is_only)

    def _alter(self, cursor: Cursor, if_exists: bool) -> None:
        is_only, name = cursor.take("ONLY"), cursor.at
        if not (table := take_table(self.statement, cursor)):
            return
        self._write("alter", name)
        cursor.take("*")
        if cursor.take("ON", "CLUSTER"):
            cursor.advance()
        alterations, first = Alterations(self.statement), len(self.definitions)
        own = [item for item in items_of(cursor) if not self._table_action(table, item)]
        operations = [each for item in own for each in alterations.read(item)]
        if not operations and (own or cursor.is_done):
            operations.append(ddl.Opaque(*span_since(cursor, self.statement.verb), "its action is not in the text"))
        is_checked = all(isinstance(each, ddl.AddConstraint) and each.constraint.condition for each in operations)
        self.indexed = name if is_checked and cursor.tokens.dialect.has_strict_grammar else None
        if operations:
            # The other actions come before a rename.
            later, self.definitions[first:] = self.definitions[first:], []
            is_conditional = self._is_conditional(table, operations)
            self._define("alter", name, operations, is_only=is_only, is_conditional=is_conditional)
            self.definitions += later
        self.definitions[first:] = [replace(each, if_exists=if_exists) for each in self.definitions[first:]]
        self._history(name)

    def _is_conditional(self, table: TableName, operations: list[Operation]) -> bool:
        statement = self.statement
        guard = guard_of(statement.tokens, statement.start, _names_in(operations), table.name)
        return guard == "other" or statement.context.assembled

    def _table_action(self, table: TableName, item: Cursor) -> bool:
        """Handle an action that involves a second table. Return whether it is one."""
        cursor = item.copy()
        verb, dialect = cursor.advance(), cursor.tokens.dialect
        if verb == "RENAME" and (cursor.take_any(("TO", "AS")) or cursor.tokens.dotted(cursor.at)[1] == cursor.stop):
            self.writes.pop()
            self._renamed_at(table, cursor.at)
        elif verb == "SET" and cursor.take("SCHEMA"):
            self.writes.pop()
            self._renamed(table, [*cursor.take_name(), table.name], table.letter_case == "kept")
        elif verb in ("ATTACH", "DETACH") and dialect.family is Family.POSTGRES and cursor.take("PARTITION"):
            span, is_concurrent = item.span(), cursor.tokens.words[cursor.stop - 1] == "CONCURRENTLY"
            link = (
                ddl.AddParent(*span, table, True) if verb == "ATTACH" else ddl.DropParent(*span, table, is_concurrent)
            )
            self._write("alter", cursor.at)
            self._define("alter", cursor.at, [link], other=table)
        elif verb in _MOVES_ROWS or (verb == "MOVE" and "TABLE" in cursor.tokens.words[cursor.at : cursor.stop]):
            cursor.take_until(("WITH", "TO", "FROM"))
            cursor.advance()
            cursor.take("TABLE")
            self.writes[-1] = replace(self.writes[-1], operation="swap")
            self._write("swap", cursor.at)
            if verb == "SWAP":
                swap = [ddl.Opaque(*item.span(), "it is swapped with another table")]
                self._define("alter", cursor.at, swap)
                self.definitions.append(Definition("alter", table, *item.span(), self.number, tuple(swap)))
        else:
            return False
        return True

    def _renamed_at(self, old: TableName, name: int) -> None:
        parts, after = self.statement.tokens.dotted(name)
        self._renamed(old, parts, self.statement.tokens.is_quoted(after - 1))

    def _renamed(self, old: TableName, parts: list[str], is_quoted: bool | None = None) -> None:
        tokens, verb = self.statement.tokens, self.statement.verb
        span = tokens.span(verb, self.statement.stop - 1 if self.statement.stop - verb < 16 else verb)
        self.writes.append(WriteClause("rename", *span, self.number, old))
        if not parts or not parts[-1]:
            return
        new = self.statement.context.table(tokens, parts, is_quoted)
        # A bare new name stays in the old schema, except in MySQL.
        if len(parts) == 1 and tokens.dialect.client != "mysql":
            new = replace(old, name=new.name, unknown_name=new.unknown_name, letter_case=new.letter_case)
        self.writes.append(WriteClause("rename", *span, self.number, new))
        self.definitions.append(Definition("rename", new, *span, self.number, other=old))

    def _rename_list(self) -> None:
        tokens = self.statement.tokens
        first = tokens.skip(self.statement.verb + 1, ("TABLE", "TABLES", "OBJECT", "::"))
        for start, _ in tokens.split(first, self.statement.stop):
            old, after = table_at(self.statement, start)
            if old and tokens.words[after] == "TO":
                self._renamed_at(old, after + 1)

    def _transfer(self, schema: int) -> None:
        tokens = self.statement.tokens
        if old := table_at(self.statement, tokens.skip(schema + 2, ("OBJECT", "::")))[0]:
            self._renamed(old, [*tokens.dotted(schema)[0], old.name])

    def _sp_rename(self) -> None:
        tokens = self.statement.tokens
        arguments: list[str] = []
        cursor = self._cursor(self.statement.verb + 1)
        while not arguments or cursor.take(","):
            cursor.at += 2 * (cursor.peek(1) == "=")
            if not take_identifier(cursor):
                break
            arguments.append(tokens.items[cursor.at - 1].text)
        if len(arguments) < 2:
            return
        self.statement = self.statement._replace(stop=cursor.at)
        old, new = list(split_name(arguments[0])), split_name(arguments[1])[-1]
        # With no third argument, `dbo.table.column` is likelier than a table named with its database.
        is_column = len(old) == 3 and old[0].lower() not in ("", self.statement.context.database.lower(), "tempdb")
        kind = (
            arguments[2].upper()
            if len(arguments) > 2
            else "COLUMN"
            if is_column and old[1].lower() not in ("", "dbo")
            else "OBJECT"
        )
        if kind == "COLUMN" and len(old) > 1:
            table = self.statement.context.table(tokens, old[:-1])
            span = tokens.span(self.statement.verb, self.statement.verb)
            self.writes.append(WriteClause("alter", *span, self.number, table))
            rename = ddl.RenameColumn(*span, old[-1], new)
            made = Definition("alter", table, *span, self.number, (rename,))
            self.definitions.append(replace(made, is_conditional=self._is_conditional(table, [rename])))
        elif kind == "OBJECT" and old[-1]:
            self._renamed(self.statement.context.table(tokens, old), [new])


def _names_in(operations: list[Operation]) -> Iterator[str]:
    """Yield the names of the columns and constraints that some operations change."""
    for each in operations:
        match each:
            case ddl.AddColumn() | ddl.RedefineColumn() | ddl.AlterType():
                yield each.column.name
            case ddl.RenameColumn():
                yield from (each.name, each.new_name)
            case ddl.AddConstraint():
                yield from filter(None, (each.constraint.name, *each.constraint.columns))
            case ddl.DropColumn() | ddl.SetNullable() | ddl.SetDefault() | ddl.SetGeneration() | ddl.DropConstraint():
                yield each.name


def _sqlite_key(operations: list[Operation], options: Cursor) -> list[Operation]:
    """SQLite lets a primary key be NULL, unless it is the row id, or the table is STRICT or has no row id."""
    keys = (each for each in operations if isinstance(each, ddl.AddConstraint) and each.constraint.kind == "primary")
    if not (key := next(keys, None)):
        return []
    span, names, words = (key.start, key.end), key.constraint.columns, options.tokens.words[options.at : options.stop]
    types = {
        each.column.name.lower(): each.column.full_type.lower()
        for each in operations
        if isinstance(each, ddl.AddColumn)
    }
    if "ROWID" not in words and [types.get(name.lower()) for name in names] == ["integer"]:
        return [ddl.SetNullable(*span, names[0], False), ddl.SetGeneration(*span, names[0], "serial")]
    return [ddl.SetNullable(*span, name, False) for name in names if "ROWID" in words or "STRICT" in words]
