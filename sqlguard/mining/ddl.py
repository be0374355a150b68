"""Read CREATE, ALTER, DROP and renames from their tokens.

sqlglot gives up on a whole statement for one unknown storage option, and dumps are full of those.
Only names, columns and keys matter here, and they are spelled alike everywhere.
"""

from dataclasses import dataclass, field

from msgspec.structs import replace

from sqlguard.mining.columns import Elements, column_type, keeps_case
from sqlguard.mining.targets import bare_read, column_list, table_at, write_at
from sqlguard.model.ddl import ColumnDefinition, Constraint, Definition
from sqlguard.model.dialects import word_set
from sqlguard.model.expressions import STAR
from sqlguard.model.facts import WriteClause
from sqlguard.model.names import TableName, split_name
from sqlguard.model.queries import Relation
from sqlguard.reading.branches import is_conditional
from sqlguard.reading.calls import listed_items
from sqlguard.reading.reader import DataStatement
from sqlguard.reading.starters import ddl_object, empties_a_place, opens_query, skip_if_exists
from sqlguard.reading.tokens import STRING

_TEMPORARY = word_set("TEMP TEMPORARY VOLATILE")
_ACTIONS = word_set("ADD DROP ALTER MODIFY CHANGE RENAME SWAP SWITCH EXCHANGE APPEND SET REPLACE")
_NOT_A_COLUMN = word_set(
    "PARTITION PARTITIONS SUBPARTITION DEFAULT CHECK CLUSTERING ROW SEARCH PERIOD UNUSED SYSTEM DISTSTYLE FEATURE"
)


@dataclass
class Ddl:
    """What one DDL statement says. The first write and definition are fed by the query at `body`."""

    statement: DataStatement
    number: int
    writes: list[WriteClause] = field(default_factory=list)
    definitions: list[Definition] = field(default_factory=list)
    reads: list[Relation] = field(default_factory=list)
    body: int | None = None
    # Where the name of the table that it indexes starts.
    indexed: int | None = None

    def read(self) -> None:
        tokens, verb = self.statement.tokens, self.statement.verb
        word = tokens.words[verb]
        if word.lower() == "sp_rename":
            self._sp_rename()
        elif word == "RENAME":
            self._rename_list()
        elif word.startswith("@"):
            self._create_table(verb, verb, tokens.skip(verb + 1, ("AS", "TABLE")))
        else:
            self._object_statement(word, ddl_object(tokens, verb))

    def _object_statement(self, word: str, kind_at: int) -> None:
        tokens = self.statement.tokens
        kind, name = tokens.words[kind_at], skip_if_exists(tokens, kind_at + 1)
        if empties_a_place(tokens, self.statement.verb):
            self._drop_places(kind, name)
        elif kind == "SCHEMA":
            self._transfer(name)
        elif kind.endswith("INDEX"):
            self._index(kind_at)
        elif word == "DROP":
            for start, _ in tokens.split(name, self.statement.stop):
                self._step("drop", start)
        elif kind == "SYNONYM":
            target = table_at(self.statement, tokens.find(("FOR",), name, self.statement.stop) + 1)[0]
            self._define("synonym", name, other=target)
        elif word == "CREATE" or (kind == "VIEW" and self._find_body(name) is not None):
            self._create_table(kind_at, name, tokens.dotted(name)[1])
        else:
            self._alter(tokens.skip(name, ("ONLY",)))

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

    def _define(self, kind: str, name: int, **details: object) -> None:
        table, after = table_at(self.statement, name, is_new=kind not in ("alter", "drop"))
        if table:
            span = self.statement.tokens.span(self.statement.verb, max(after - 1, self.statement.verb))
            self.definitions.append(replace(Definition("table", table, *span, self.number), kind=kind, **details))

    def _write(self, operation: str, name: int) -> None:
        self.writes += write_at(self.statement, self.number, operation, self.statement.verb, name)

    def _step(self, kind: str, name: int, **details: object) -> None:
        self._write(kind, name)
        self._define(kind, name, **details)

    def _find_body(self, start: int) -> int | None:
        tokens = self.statement.tokens
        return next((at for at in tokens.level(start, self.statement.stop) if opens_query(tokens, at)), None)

    def _create_table(self, kind_at: int, name: int, after: int) -> None:
        statement, tokens, words = self.statement, self.statement.tokens, self.statement.tokens.words
        modifiers = words[statement.verb : kind_at]
        if not _TEMPORARY.isdisjoint(modifiers) and (parts := tokens.dotted(name)[0]):
            statement.context.temporary_tables.add(parts[-1].lower())
        self.body = self._find_body(after)
        elements = Elements(statement)
        head_end = statement.stop if self.body is None else self.body
        link, destination = "", 0
        for at in tokens.level(after, head_end):
            word = words[at]
            if word == "(" and at == after:
                elements.read_list(at)
            elif word == "(" and words[at - 1] == "PARTITIONED BY":
                # An entry with no type is a column that the table has anyway, or an expression on one.
                for first, stop in tokens.split(at + 1, tokens.closers.get(at, at)):
                    if tokens.is_name(first + 1):
                        elements.read(first, stop)
            elif word == "TO" and at == after and words[kind_at] == "VIEW":
                destination = at + 1
            elif word in ("LIKE", "CLONE") or (word, words[at - 1]) in (("OF", "PARTITION"), ("TABLE", "AS")):
                elements.like = table_at(statement, at + 1)[0]
                self.reads += bare_read(statement, at + 1) if word in ("CLONE", "TABLE") else []
                link = "partition" if word == "OF" else link
            elif (word == "COPY" and at == after and words[at + 1] != "GRANTS") or (
                words[kind_at] == "STREAM" and word in ("TABLE", "VIEW")
            ):
                elements.like = table_at(statement, at + 1)[0]
                self.reads += bare_read(statement, at + 1)
            elif word == "EDGE" and words[at - 1] == "AS":
                # It also has the two nodes that it links.
                elements.incomplete = True
            elif word == "INHERITS":
                elements.like, link = table_at(statement, at + 2)[0], "inherits"
                elements.incomplete |= "," in words[at : tokens.after(at + 1)]
        if "REPLACE" in modifiers or "ALTER" in modifiers:
            self._write("replace", name)
        else:
            self._write("create-as" if self.body is not None or self.reads else "create", name)
        if destination:
            # ClickHouse's materialized view puts its rows in another table.
            self.writes += write_at(statement, self.number, "insert", destination - 1, destination)
        is_listed = bool(elements.columns) or self.body is not None or elements.like is not None
        self._define(
            "view" if words[kind_at] == "VIEW" else "table",
            name,
            columns=tuple(elements.columns),
            constraints=tuple(elements.constraints),
            other=elements.like,
            incomplete=elements.incomplete or not is_listed or "VIRTUAL" in modifiers or words[kind_at] == "STREAM",
            if_not_exists=words[name - 1] == "EXISTS",
            link=link,
        )
        self._history(name)

    def _history(self, name: int) -> None:
        """The table in which T-SQL keeps the past rows of the one that is named."""
        words, stop = self.statement.tokens.words, self.statement.stop
        if "HISTORY_TABLE" in words[name:stop]:
            versioned = table_at(self.statement, name)[0]
            self._define("table", words.index("HISTORY_TABLE", name) + 2, other=versioned, is_history=True)

    def _index(self, kind_at: int) -> None:
        tokens, words, stop = self.statement.tokens, self.statement.tokens.words, self.statement.stop
        name = tokens.skip(tokens.find(("ON",), kind_at, stop) + 1, ("ONLY",))
        opener = tokens.find(("(",), name, stop)
        self.indexed = name
        if "UNIQUE" not in words[self.statement.verb : kind_at] or opener not in tokens.closers:
            return
        inside = range(opener + 1, tokens.closers[opener])
        on_expression = any(words[at] == "(" and not words[at + 1].isdigit() for at in inside)
        where = tokens.find(("WHERE",), opener, stop)
        if not on_expression and (where == stop or ("NOT" in words[where:stop] and "=" not in words[where:stop])):
            index_name = tokens.items[max(name - 2, kind_at)].text
            key = Constraint("unique", column_list(tokens, opener), tokens.span(kind_at, kind_at)[0], index_name)
            self._define("alter", name, constraints=(key,))

    def _alter(self, name: int) -> None:
        tokens, words = self.statement.tokens, self.statement.tokens.words
        table, after = table_at(self.statement, name)
        if not table:
            return
        changes = _Changes(Elements(self.statement))
        self._write("alter", name)
        action = ""
        for start, stop in listed_items(tokens, after, self.statement.stop):
            at = tokens.skip(start + 1, ("CHECK", "NOCHECK")) if words[start] in ("WITH", "*") else start
            if words[at] in _ACTIONS:
                action, at = words[at], at + 1
            elif start == after or words[at] in ("ENGINE", "AUTO_INCREMENT", "OWNER", "ALGORITHM", "LOCK"):
                action = ""
            if not self._table_action(table, action, at, stop):
                changes.read(action, at, stop)
        if changes:
            gone = [*changes.dropped, *(old for old, _ in changes.renamed)]
            self._define("alter", name, is_conditional=self._is_conditional(gone), **changes.details())
        self._history(name)

    def _is_conditional(self, columns: list[str]) -> bool:
        return any(is_conditional(self.statement.tokens, self.statement.start, column) for column in columns)

    def _table_action(self, table: TableName, action: str, at: int, stop: int) -> bool:
        """Handle an action that involves a second table. Returns whether it is one."""
        tokens, words = self.statement.tokens, self.statement.tokens.words
        if action == "RENAME" and (words[at] in ("TO", "AS") or tokens.dotted(at)[1] == stop):
            self.writes.pop()
            self._renamed_at(table, tokens.skip(at, ("TO", "AS")))
        elif action == "SET" and words[at] == "SCHEMA":
            self.writes.pop()
            self._renamed(table, [*tokens.dotted(at + 1)[0], table.name], table.letter_case == "kept")
        elif words[at] in ("ATTACH", "DETACH") and words[at + 1] == "PARTITION" and not tokens.dialect.inline_routines:
            self._write("alter", at + 2)
            self._define("alter", at + 2, other=table, link="partition" if words[at] == "ATTACH" else "none")
        elif action in ("SWAP", "SWITCH", "EXCHANGE", "APPEND") or (words[at] == "MOVE" and "TABLE" in words[at:stop]):
            other = tokens.skip(tokens.find(("WITH", "TO", "FROM"), at, stop) + 1, ("TABLE",))
            self.writes[-1] = replace(self.writes[-1], operation="swap")
            self._write("swap", other)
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
        tokens, words = self.statement.tokens, self.statement.tokens.words
        arguments: list[str] = []
        at = self.statement.verb + 1
        while words[at := at + 2 * (words[at + 1] == "=")] == STRING or tokens.is_name(at):
            arguments.append(tokens.items[at].text)
            if words[at + 1] != ",":
                break
            at += 2
        if len(arguments) < 2:
            return
        self.statement = self.statement._replace(stop=at + 1)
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
            renamed = Definition("alter", table, *span, self.number, renamed_columns=((old[-1], new),))
            self.definitions.append(replace(renamed, is_conditional=self._is_conditional(old[-1:])))
        elif kind == "OBJECT" and old[-1]:
            self._renamed(self.statement.context.table(tokens, old), [new])


@dataclass
class _Changes:
    """What the actions of one ALTER TABLE do to columns and keys."""

    added: Elements
    dropped: list[str] = field(default_factory=list)
    renamed: list[tuple[str, str]] = field(default_factory=list)
    dropped_constraints: list[str] = field(default_factory=list)
    _drops_constraints: bool = False

    def __bool__(self) -> bool:
        return any(self.details().values())

    def details(self) -> dict[str, object]:
        return {
            "columns": tuple(self.added.columns),
            "constraints": tuple(self.added.constraints),
            "dropped_columns": tuple(self.dropped),
            "renamed_columns": tuple(self.renamed),
            "dropped_constraints": tuple(self.dropped_constraints),
            "incomplete": self.added.incomplete,
        }

    def read(self, action: str, at: int, stop: int) -> None:
        tokens = self.added.statement.tokens
        words = tokens.words
        explicit = words[at] in ("COLUMN", "COLUMNS")
        at = skip_if_exists(tokens, at + explicit)
        if at >= stop or (not explicit and words[at] in _NOT_A_COLUMN):
            return
        name = tokens.items[at].text
        if action in ("ADD", "MODIFY", "REPLACE"):
            if words[at] == "(":
                self.added.read_list(at)
            else:
                self.added.read(at, stop)
        elif action == "DROP":
            self._drop(at, stop, explicit)
        elif action == "CHANGE" and at + 1 < stop:
            self.renamed += [(name, new)] if (new := tokens.items[at + 1].text).lower() != name.lower() else []
            self.added.read(at + 1, stop)
        elif action == "RENAME" and words[at + 1] == "TO" and at + 2 < stop:
            self.renamed.append((name, tokens.items[at + 2].text))
        elif action == "ALTER" and words[at] != "CONSTRAINT":
            type_at = tokens.skip(at + 1, ("SET", "DATA", "TYPE"))
            is_retyped = words[type_at - 1] == "TYPE" or (type_at == at + 1 and tokens.dialect.temp_prefixes == "#@")
            if is_retyped and (kind := column_type(tokens, type_at, stop)):
                self.added.columns.append(ColumnDefinition(name, kind, keeps_case=keeps_case(tokens, at)))

    def _drop(self, at: int, stop: int, explicit: bool) -> None:
        tokens = self.added.statement.tokens
        word = tokens.words[at]
        if word == "PRIMARY KEY":
            self.dropped_constraints.append("PRIMARY")
        elif not explicit and word in ("CONSTRAINT", "FOREIGN KEY", "INDEX", "KEY", "UNIQUE"):
            self._drops_constraints = True
            name = skip_if_exists(tokens, at + 1)
            self.dropped_constraints += [tokens.holes.restore(tokens.items[name].text)] if name < stop else []
        elif word == "(":
            self.dropped += column_list(tokens, at)
        elif explicit or tokens.dialect.temp_prefixes != "#@" or (self.dropped and not self._drops_constraints):
            self.dropped.append(tokens.holes.restore(tokens.items[at].text))
        else:
            self.dropped_constraints.append(tokens.holes.restore(tokens.items[at].text))
