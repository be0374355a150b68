"""Read the columns and constraints of CREATE TABLE and ALTER TABLE from their tokens."""

from dataclasses import dataclass, field
from typing import Literal

from msgspec.structs import replace

from sqlguard.mining.targets import column_list, table_at
from sqlguard.model.ddl import ColumnDefinition, Constraint
from sqlguard.model.dialects import word_set
from sqlguard.model.names import TableName
from sqlguard.reading.calls import listed_items
from sqlguard.reading.excerpt import HOLE
from sqlguard.reading.reader import DataStatement
from sqlguard.reading.starters import skip_if_exists
from sqlguard.reading.tokens import STRING, Tokens

_CONSTRAINTS = word_set("CONSTRAINT UNIQUE CHECK") | {"PRIMARY KEY", "FOREIGN KEY"}
# These start an index or other clause, and are also names that people give to columns.
_CLAUSE_OR_COLUMN = word_set("KEY INDEX FULLTEXT SPATIAL EXCLUDE PERIOD SUPPLEMENTAL PROJECTION")
_CONTINUES_TYPE = word_set("PRECISION VARYING WITH WITHOUT LOCAL TIME ZONE")
_NO_TYPE = _CONSTRAINTS | word_set("AS NOT NULL DEFAULT REFERENCES GENERATED COMMENT OPTIONS SET DROP ADD")
_GENERATED = word_set("IDENTITY AS GENERATED")
_HIDDEN = word_set("HIDDEN INVISIBLE MATERIALIZED ALIAS EPHEMERAL COLUMN_SET")
_INDEX_OPTIONS = word_set("KEY INDEX CLUSTERED NONCLUSTERED HASH NULLS NOT DISTINCT USING BTREE") | {
    "CLUSTERED INDEX",
    "NONCLUSTERED INDEX",
}


@dataclass
class Elements:
    """The items between a table's brackets, or after ADD."""

    statement: DataStatement
    columns: list[ColumnDefinition] = field(default_factory=list)
    constraints: list[Constraint] = field(default_factory=list)
    like: TableName | None = None
    incomplete: bool = False

    def read_list(self, opener: int) -> None:
        tokens = self.statement.tokens
        self.incomplete |= opener not in tokens.closers
        for start, stop in listed_items(tokens, opener + 1, tokens.closers.get(opener, self.statement.stop)):
            self.read(start, stop)

    def read(self, start: int, stop: int) -> None:
        tokens = self.statement.tokens
        start = skip_if_exists(tokens, start)
        if start >= stop:
            return
        if tokens.words[start] == "LIKE":
            self.like = table_at(self.statement, start + 1)[0]
            return
        column = ""
        if _is_column(tokens, start, stop):
            column = tokens.items[start].text
            self.incomplete |= HOLE in column
            is_generated = tokens.find(_GENERATED, start + 1, stop) < stop
            kind = column_type(tokens, start + 1, stop)
            is_hidden = tokens.find(_HIDDEN, start + 1, stop) < stop
            name = tokens.holes.restore(column)
            self.columns.append(ColumnDefinition(name, kind, is_generated, is_hidden, keeps_case(tokens, start)))
            start += 1
        self._read_constraints(column, start, stop)

    def _read_constraints(self, column: str, start: int, stop: int) -> None:
        tokens, words = self.statement.tokens, self.statement.tokens.words
        foreign_columns: tuple[str, ...] = (column,)
        name, foreign_at = "", None
        for at in tokens.level(start, stop):
            word = words[at]
            if word == "CONSTRAINT" and at + 1 < stop and words[at + 1] not in _CONSTRAINTS:
                name = tokens.items[at + 1].text
            elif word in ("PRIMARY KEY", "UNIQUE"):
                kind: Literal["primary", "unique"] = "unique" if word == "UNIQUE" else "primary"
                columns, index_name = self._listed(at + 1, stop, bool(column))
                if columns or column:
                    self.constraints.append(
                        Constraint(kind, columns or (column,), tokens.span(at, at)[0], name or index_name)
                    )
                name = ""
            elif word == "FOREIGN KEY":
                foreign_columns, foreign_at = self._listed(at + 1, stop, bool(column))[0] or (column,), at
            elif word == "REFERENCES" and all(foreign_columns):
                table, after = table_at(self.statement, at + 1)
                if words[at + 1] == STRING:
                    table, after = TableName(tokens.items[at + 1].text), at + 2
                position = tokens.span(foreign_at or at, at)[0]
                if table:
                    key = Constraint("foreign", foreign_columns, position, name, table, column_list(tokens, after))
                    self.constraints.append(_with_actions(key, tokens, after, stop))
                name, foreign_columns, foreign_at = "", (column,), None

    def _listed(self, at: int, stop: int, inline: bool) -> tuple[tuple[str, ...], str]:
        """The columns that a constraint lists, and the name that MySQL lets it have before them."""
        tokens = self.statement.tokens
        at = tokens.skip(at, _INDEX_OPTIONS)
        name = ""
        if not inline and at < stop and tokens.is_name(at):
            name, at = tokens.items[at].text, tokens.skip(at + 1, _INDEX_OPTIONS)
        return (column_list(tokens, at) if at < stop else ()), name


def keeps_case(tokens: Tokens, name: int) -> bool:
    return tokens.dialect.letter_case(tokens.items[name].text, bool(tokens.is_quoted(name))) == "kept"


def _with_actions(key: Constraint, tokens: Tokens, start: int, stop: int) -> Constraint:
    words = tokens.words
    if not tokens.dialect.enforces_keys:
        return key
    for at in tokens.level(start, tokens.find(("REFERENCES",), start, stop)):
        if words[at] == "ON" and words[at + 2] in ("CASCADE", "SET"):
            if words[at + 1] == "DELETE":
                key = replace(key, on_delete="delete" if words[at + 2] == "CASCADE" else "update")
            else:
                key = replace(key, follows_updates=True)
    return key


def _is_column(tokens: Tokens, start: int, stop: int) -> bool:
    words = tokens.words
    if words[start] in _CONSTRAINTS or not (tokens.is_name(start) or words[start] == STRING):
        return False
    if words[start] not in _CLAUSE_OR_COLUMN:
        return True
    opener = tokens.find(("(", "DEFAULT", "CHECK", "REFERENCES", "AS"), start, stop)
    is_width = words[opener + 1][:1].isdigit() or words[opener + 1] in ("MAX", STRING)
    return (
        words[start + 1] not in ("FOR", "LOG")
        and "COLUMNSTORE" not in words[start:stop]
        and (words[opener] != "(" or is_width)
    )


def column_type(tokens: Tokens, start: int, stop: int) -> str:
    """A type's name in lower case, without its width."""
    words = tokens.words
    parts, at = tokens.dotted(start)
    if start >= stop or words[start] in _NO_TYPE or not parts or HOLE in parts[-1]:
        return ""
    name = [parts[-1].lower()]
    for index in tokens.level(at, stop):
        if (words[index] in _CONTINUES_TYPE and "TIME" in (*words[index : index + 3], words[index - 1])) or words[
            index
        ] in ("PRECISION", "VARYING"):
            name.append(words[index].lower())
        elif words[index] != "(":
            return " ".join(name) + "[]" * (words[index] == "[")
    return " ".join(name)
