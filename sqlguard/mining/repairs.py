"""Respell a statement's tokens so that sqlglot accepts them, and mark the keywords that need positions.

sqlglot keeps no position for a JOIN, SELECT or `=`, but it moves a keyword's comments onto the node
that it builds. Masking removed the real comments, so each such keyword carries its token index in one.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from sqlguard.mining.clauses import (
    CLAUSES,
    JOIN_HINTS,
    is_join,
    is_output_clause,
    join_start,
    merge_condition,
    output_clause,
)
from sqlguard.mining.table_arguments import STANDS_FOR_A_TABLE, TAKES_A_TABLE, first_argument, marked_argument
from sqlguard.model.dialects import Family, word_set
from sqlguard.model.names import split_name
from sqlguard.reading.calls import start_of_name
from sqlguard.reading.excerpt import HOLE
from sqlguard.reading.starters import opens_query, starts_statement
from sqlguard.reading.tokens import QUOTED, STRING, Tokens

_TABLE_HINTS = word_set(
    "NOLOCK READUNCOMMITTED READCOMMITTED READPAST ROWLOCK PAGLOCK TABLOCK TABLOCKX UPDLOCK XLOCK HOLDLOCK NOEXPAND"
    " INDEX FORCESEEK"
)
_WRITE_MODIFIERS = word_set("LOW_PRIORITY QUICK IGNORE ONLY")
_NEEDS_NO_ON = word_set("CROSS NATURAL ARRAY POSITIONAL")
_ENDS_FROM = CLAUSES - {"FOR"} | word_set("SELECT SET RETURNING")
_ENDS_A_VALUE = CLAUSES | word_set("WHEN THEN ELSE END AS ,")
_SPLIT_OPERATORS = {
    ">=": TokenType.GTE,
    "<=": TokenType.LTE,
    "!=": TokenType.NEQ,
    "^=": TokenType.NEQ,
    "<>": TokenType.NEQ,
    "!<": TokenType.GTE,
    "!>": TokenType.LTE,
}
_TYPES = {
    "(": TokenType.L_PAREN,
    ")": TokenType.R_PAREN,
    ",": TokenType.COMMA,
    ".": TokenType.DOT,
    "*": TokenType.STAR,
    ":": TokenType.COLON,
    "+": TokenType.PLUS,
    "AS": TokenType.ALIAS,
    **{
        word: TokenType[word]
        for word in word_set("AND DELETE EXCEPT FROM ON SELECT SET TEXT THEN TRUE UPDATE WHEN WITH")
    },
}


def spell(text: str, at: Token) -> list[Token]:
    """New tokens for some words, placed at an existing one."""
    return [Token(_TYPES.get(word, TokenType.VAR), word, 0, 0, at.start, at.end) for word in text.split()]


def _dotted(name: list[str], at: Token) -> list[Token]:
    parts = [Token(TokenType.IDENTIFIER, part, 0, 0, at.start, at.end) for part in name]
    return [token for part in parts for token in (*spell(".", part), part)][1:]


def stand_in_for_write(tokens: Tokens, keyword: int) -> list[Token]:
    """A SELECT that the parser takes in the place of a write, marked with the write's keyword."""
    items = spell(f"SELECT {HOLE}", tokens.items[keyword])
    items[0].comments = [str(keyword)]
    return items


def marked_index(node: exp.Expr) -> int | None:
    """The token index of the keyword that made a node."""
    return int(node.comments[0]) if node.comments else None


@dataclass(slots=True)
class Repairs:
    """Collects what was cut out of one statement, as its parts are repaired."""

    tokens: Tokens
    # The ON or USING that belongs to each JOIN.
    conditions: dict[int, int] = field(default_factory=dict)
    lacks_condition: bool = False
    # A relation gains columns from SEARCH, CYCLE or VERSIONS.
    adds_columns: bool = False
    # As in `a JOIN b JOIN c ON ... ON ...`, which the parser reads by recursion.
    nested_joins: int = 0
    # SELECT's INTO keywords.
    intos: list[int] = field(default_factory=list)
    # The ranges of hints, options and the like.
    skipped: list[tuple[int, int]] = field(default_factory=list)
    _edits: list[tuple[int, int, list[Token]]] = field(default_factory=list)
    _open_joins: list[list[int]] = field(default_factory=list)
    _ends: list[int] = field(default_factory=list)
    _start: int = 0
    _stop: int = 0

    def apply(self, start: int, stop: int) -> list[Token]:
        words, items = self.tokens.words, self.tokens.items
        self._edits, self._open_joins, self._ends = [], [], []
        self._start, self._stop = start, stop
        resume = start
        if self.tokens.has_holes and self.tokens.dialect.has_colon_paths:
            self._spaced_paths()
        for index in self.tokens.indexes(_WATCHED, start, stop):
            if index < resume:
                continue
            while self._ends and self._ends[-1] <= index:
                self._close_joins(self._ends[-1])
            word = words[index]
            if word in _ENDS_FROM and self._open_joins and self._level_end(index) == self._ends[-1]:
                self._close_joins(index)
            if word in _MARKED:
                items[index].comments = [str(index)]
            if repair := _REPAIRS.get(word):
                resume = repair(self, index) or resume
        while self._ends:
            self._close_joins(self._ends[-1])
        repaired: list[Token] = []
        for first, last, replacement in sorted(self._edits, key=lambda edit: edit[:2]):
            repaired += items[start:first]
            repaired += replacement
            start = max(start, last)
        return repaired + items[start:stop]

    def _spaced_paths(self) -> None:
        """Masking took the `:b` of `a :b` for a parameter, which cannot follow a value."""
        tokens = self.tokens
        for index in range(self._start + 1, self._stop):
            before, item = tokens.words[index - 1], tokens.items[index]
            follows_value = tokens.is_plain_name(index - 1) or before in (")", "]") or before.islower()
            if HOLE in item.text and follows_value and (label := tokens.holes.restore(item.text))[0] == ":":
                path = [*spell(":", item), *_dotted([label[1:].strip('"')], item)]
                self._edits.append((index, index + 1, path))

    def _drop(self, start: int, stop: int, text: str = "") -> int:
        self._edits.append((start, min(stop, self._stop), spell(text, self.tokens.items[start])))
        return stop

    def _skip(self, start: int, stop: int) -> int:
        """Drop words that are known to name no column or table of their own."""
        self.skipped.append((start, stop))
        return self._drop(start, stop)

    def _level_end(self, index: int) -> int:
        """The closing bracket around a token, or the statement's end."""
        return min(self.tokens.enclosing_closer(index), self._stop)

    def _join(self, index: int) -> None:
        words = self.tokens.words
        if not is_join(words, index):
            if words[index] == "STRAIGHT_JOIN":
                self._drop(index, index + 1)
            return
        if words[index] == "APPLY":
            self.tokens.items[index - 1].comments = [str(index)]
            return
        self.tokens.items[index].comments = [str(index)]
        first = join_start(words, index)
        if first < index and words[index - 1] in JOIN_HINTS:
            self._drop(index - 1, index)
        end = self._level_end(index)
        if not self._ends or self._ends[-1] != end:
            self._ends.append(end)
            self._open_joins.append([])
        self._open_joins[-1].append(index)

    def _on(self, index: int) -> None:
        if self._ends and self._ends[-1] == self._level_end(index):
            waiting = self._open_joins[-1]
            while len(waiting) > 1 and not self._needs_on(waiting[-1]) and self._needs_on(waiting[-2]):
                waiting.pop()
            if waiting:
                join, previous = waiting.pop(), next(reversed(self.conditions), -1)
                self.nested_joins += join < previous and self._level_end(previous) == self._ends[-1]
                self.conditions[join] = index
                # The parser would give this ON to the APPLY.
                if self.tokens.words[self.tokens.find(("JOIN", "APPLY"), join + 1, index)] == "APPLY":
                    self._drop(join + 1, join + 1, "(")
                    self._drop(index, index, ")")

    def _needs_on(self, join: int) -> bool:
        words = self.tokens.words
        return _NEEDS_NO_ON.isdisjoint(words[join_start(words, join) : join]) and words[join + 1] != "UNNEST"

    def _close_joins(self, end: int) -> None:
        """Give each JOIN that found no ON one of its own. Without it the parser takes exponential time."""
        self._ends.pop()
        words = self.tokens.words
        for join in filter(self._needs_on, self._open_joins.pop()):
            at = self.tokens.find(("JOIN", "APPLY", "STRAIGHT_JOIN", ","), join + 1, end)
            at = join_start(words, at) if at < end and words[at] != "," else at
            self._edits.append((at, at, spell("ON TRUE", self.tokens.items[join])))
            self.lacks_condition = True

    def _with(self, index: int) -> int | None:
        after = self.tokens.words[index + 1]
        if after != "(" and self.tokens.is_name(index + 1):
            self._ctes_without_as(index + 1)
        if after == "(" and not opens_query(self.tokens, index + 1):
            return self._skip(index, self.tokens.after(index + 1))
        if after in ("CHECK", "CASCADED", "LOCAL", "NO", "READ", "UR") and self.tokens.words[index + 2] != "AS":
            return self._drop(index, self._level_end(index))
        if after == "DATA" and self.tokens.words[index + 2] not in ("AS", "("):
            return self._drop(index, self._level_end(index))
        if after == "XMLNAMESPACES":
            end = self.tokens.after(index + 2)
            return self._drop(index + 1, end + 1) if self.tokens.words[end] == "," else self._drop(index, end)
        return None

    def _ctes_without_as(self, name: int) -> None:
        """Spark lets `WITH a (SELECT ...)` go without its AS."""
        tokens = self.tokens
        while tokens.is_name(name) and (body := tokens.skip(name + 1, ("AS",))) in tokens.closers:
            if body == name + 1 and opens_query(tokens, body):
                self._drop(body, body, "AS")
            if tokens.words[tokens.after(body)] != ",":
                return
            name = tokens.after(body) + 1

    def _assignment(self, index: int) -> None:
        """The parser takes MySQL's `@a := value` only at the start of an item or of brackets."""
        words, start = self.tokens.words, index - 1
        if not words[start].startswith("@") or words[start - 1] in ("SELECT", ",", "(", "DISTINCT"):
            return
        end, cases = self._level_end(index), 0
        for at in self.tokens.level(index + 1, end):
            if not cases and words[at] in _ENDS_A_VALUE:
                end = at
                break
            cases += (words[at] == "CASE") - (words[at] == "END")
        self._drop(start, start, "(")
        self._edits.append((end, end, spell(")", self.tokens.items[end - 1])))

    def _as_query(self, start: int, stop: int, name: list[Token]) -> int:
        """Put a query of all of a table in the place of some tokens, among which is its name."""
        items = self.tokens.items
        query = [*spell("( SELECT * FROM", items[start]), *name, *spell(")", items[stop - 1])]
        self._edits.append((start, stop, query))
        return stop

    def _table(self, index: int) -> int | None:
        if not (argument := marked_argument(self.tokens, index)):
            return self._identifier(index)
        first, stop, end = argument
        # The parser knows some of these functions, and would insist on the word TABLE.
        opener = self.tokens.enclosing_opener(index)
        self.tokens.items[opener - 1].token_type = TokenType.IDENTIFIER
        return self._as_query(index, end, self.tokens.items[first:stop])

    def _model(self, index: int) -> int | None:
        """BigQuery's `MODEL m` argument names no table and no column."""
        tokens = self.tokens
        if tokens.words[index - 1] != "(" or tokens.words[index - 4 : index - 2] not in (["ML", "."], ["AI", "."]):
            return None
        tokens.items[index - 2].token_type = TokenType.IDENTIFIER
        stop = tokens.dotted(index + 1)[1]
        self.skipped.append((index, stop))
        return self._drop(index, stop, "TRUE")

    def _takes_a_table(self, index: int) -> int | None:
        """Its other arguments name that table's columns, or are values."""
        tokens = self.tokens
        if listed := first_argument(tokens, index):
            name = tokens.items[slice(*listed)]
        elif tokens.words[index - 1 : index + 3 : 3] in (["FROM", STRING], ["JOIN", STRING]):
            name = _dotted(list(split_name(tokens.items[index + 2].text)), tokens.items[index + 2])
        else:
            return None
        closer = tokens.closers.get(index + 1, index + 3)
        self.skipped.append((index + 2, closer))
        return self._as_query(index + 2, closer, name)

    def _stands_for_a_table(self, index: int) -> int | None:
        tokens, words = self.tokens, self.tokens.words
        if name := first_argument(tokens, index):
            stop = tokens.after(index + 1)
            self.skipped.append((name[1], stop))
            self._edits.append((index, stop, tokens.items[slice(*name)]))
            return stop
        is_prefix = (
            words[index] == "STREAM" and words[index - 1] in ("FROM", "JOIN") and tokens.is_plain_name(index + 1)
        )
        if is_prefix and tokens.dialect.client == "notebook":
            return self._skip(index, index + 1)
        return None

    def _exists(self, index: int) -> None:
        """Spark has a function of this name, which tests an array."""
        closer = self.tokens.closers.get(index + 1, index)
        if self.tokens.find(("->",), index + 2, closer) < closer and not opens_query(self.tokens, index + 1):
            self._drop(index, index + 1, "array_exists")

    def _pipe(self, index: int) -> None:
        """The parser lacks the pipe operators SET, DROP and RENAME, each of which is a SELECT in short."""
        tokens, operator = self.tokens, self.tokens.words[index + 1]
        end = tokens.find(("|>",), index + 1, self._level_end(index))
        listed = list(tokens.split(index + 2, end))
        if operator not in ("SET", "DROP", "RENAME") or not listed:
            return
        at = tokens.items[index + 1]
        names = [token for first, _ in listed for token in (*spell(",", at), tokens.items[first])][1:]
        head = [*spell("SELECT * EXCEPT (", at), *names, *spell(")" if operator == "DROP" else ") ,", at)]
        self._edits.append((index + 1, end if operator == "DROP" else index + 2, head))
        if operator != "SET":
            return
        for first, stop in listed:
            self._drop(first, first + 2)
            self._edits.append((stop, stop, [*spell("AS", at), tokens.items[first]]))

    def _bare_hint(self, index: int) -> int | None:
        opener = index - 1
        is_hint = self.tokens.words[opener] == "(" and (
            self.tokens.words[index] != "INDEX" or self.tokens.dialect.name == "tsql"
        )
        return self._skip(opener, self.tokens.after(opener)) if is_hint else None

    def _option(self, index: int) -> int | None:
        return self._skip(index, self.tokens.after(index + 1)) if self.tokens.words[index + 1] == "(" else None

    def _for(self, index: int) -> int | None:
        words = self.tokens.words
        is_tail = words[index + 1] in ("XML", "JSON", "BROWSE", "UPDATE", "READ", "SHARE", "NO", "KEY")
        return self._skip(index, self._level_end(index)) if is_tail and words[index + 2] != "IN" else None

    def _system_time(self, index: int) -> int | None:
        """The parser takes the alias after `FOR SYSTEM_TIME BETWEEN a AND b` for a part of `b`."""
        words = self.tokens.words
        is_simple = words[index + 1] == "BETWEEN" and words[index + 3] == "AND" and words[index + 5] not in ("(", ".")
        return self._skip(index - 1, index + 5) if is_simple else None

    def _overriding(self, index: int) -> int | None:
        return self._skip(index, index + 3) if self.tokens.words[index + 2] == "value" else None

    def _collate(self, index: int) -> int | None:
        return None if self.tokens.words[index + 1] == "(" else self._drop(index, index + 2)

    def _into(self, index: int) -> int | None:
        words = self.tokens.words
        if words[index - 1] in ("INSERT", "MERGE", "EVOLUTION") or words[self._before_top(index - 1)] == "MERGE":
            return None
        self.intos.append(index)
        first = index - 2 if words[index - 1] == "COLLECT" else index
        end = self.tokens.find(CLAUSES, index + 1, self._level_end(index))
        if words[index + 1] not in ("OUTFILE", "DUMPFILE"):
            end = min(end, self._end_of_targets(index + 1))
        return self._skip(first, end)

    def _end_of_targets(self, index: int) -> int:
        tokens = self.tokens
        index = tokens.skip(index, ("STRICT", "TEMP", "TEMPORARY", "UNLOGGED", "TABLE"))
        while tokens.words[index := tokens.dotted(index)[1]] in (",", "(", "ON", ":"):
            if opens_query(tokens, index):
                break
            index = tokens.after(index)
        return index

    def _before_top(self, index: int) -> int:
        words = self.tokens.words
        index -= words[index] == "PERCENT"
        return index - 4 if words[index] == ")" and words[index - 3] == "TOP" else index

    def _nested_write(self, index: int) -> int | None:
        """A write in a CTE or a FROM clause is mined from its own tokens."""
        tokens, words = self.tokens, self.tokens.words
        opener = tokens.enclosing_opener(index)
        is_first = opener == index - 1 or (words[index - 1] == ")" and words[opener + 1] == "WITH")
        if opener < self._start or opener not in tokens.closers or not is_first or not starts_statement(tokens, index):
            return None
        self._edits.append((index, tokens.closers[opener], stand_in_for_write(tokens, index)))
        return tokens.closers[opener]

    def _change(self, index: int) -> int | None:
        """Drop what may stand between UPDATE, DELETE or MERGE and its target."""
        tokens, words = self.tokens, self.tokens.words
        if resume := self._nested_write(index):
            return resume
        at = index + 1 + 3 * (words[index + 1 : index + 4] == ["WITH", "SCHEMA", "EVOLUTION"])
        if words[at] == "TOP":
            at = tokens.skip(tokens.after(at + 1), ("PERCENT",))
        if words[at] == "WHERE" and words[index] == "DELETE":
            # Oracle's MERGE can delete the rows that it has just updated.
            end = tokens.find(("WHEN", "LOG"), at, self._stop)
            self._edits.append((end, end, spell("THEN DELETE", tokens.items[index])))
            return self._drop(index, at + 1, "WHEN MATCHED AND")
        at = tokens.skip(at, _WRITE_MODIFIERS)
        for dot in tokens.level(at, tokens.find(("FROM", "SET", "USING"), at, self._stop)):
            if words[dot : dot + 2] == [".", "*"]:
                self._drop(dot, dot + 2)
        if words[index] == "MERGE":
            self._bracket_merge_source(at)
        if at in tokens.closers and words[tokens.after(at)] == "SET":
            self._drop(tokens.after(at), tokens.after(at), "AS target")
        if words[at] == "FROM" and words[tokens.dotted(at + 1)[1]] == "FROM":
            at += 1
        return self._drop(index + 1, at) if at > index + 1 else None

    def _bracket_merge_source(self, start: int) -> None:
        """The parser takes joined tables after USING only in brackets."""
        using = self.tokens.find(("USING",), start, self._stop)
        on = merge_condition(self.tokens, using, self._stop)
        if self.tokens.find(("JOIN", "APPLY"), using, on) < on < self._stop:
            self._drop(using + 1, using + 1, "(")
            self._drop(on, on, ")")

    def _index_hint(self, index: int) -> int | None:
        if self.tokens.words[index + 1] not in ("INDEX", "KEY"):
            return None
        return self._drop(index, self.tokens.after(self.tokens.find(("(",), index, self._stop)))

    def _output(self, index: int) -> int | None:
        if is_output_clause(self.tokens, index):
            return self._drop(index, output_clause(self.tokens, index, self._level_end(index))[1])
        return None

    def _returning(self, index: int) -> int | None:
        is_outermost = self._level_end(index) == self._stop
        return self._drop(index, self._stop) if is_outermost else None

    def _where(self, index: int) -> int | None:
        return self._skip(index, index + 4) if self.tokens.words[index + 1 : index + 3] == ["CURRENT", "OF"] else None

    def _log(self, index: int) -> int | None:
        return self._skip(index, self._stop) if self.tokens.words[index + 1] == "ERRORS" else None

    def _comparison(self, index: int) -> None:
        """Join `> =` into one operator, and turn `+=` and the old outer join `*=` into `=`."""
        words = self.tokens.words
        pair = words[index - 1] + words[index]
        if kind := _SPLIT_OPERATORS.get(pair):
            item = self.tokens.items[index]
            self._edits.append((index - 1, index + 1, [Token(kind, pair, 0, 0, item.start, item.end)]))
        elif pair in {"+=", "-=", "*=", "/=", "%=", "&=", "|="}:
            self._drop(index - 1, index)
        elif words[index] + words[index + 1] in ("<<=", ">>="):
            # PostgreSQL's test of one network within another.
            self._drop(index, index + 1)
        elif words[index] == "=" and words[index + 1] == "*":
            self._drop(index + 1, index + 2)

    def _in(self, index: int) -> int | None:
        """Spell out `IN table`. Of a list, two literals say as much as a thousand."""
        tokens, words = self.tokens, self.tokens.words
        if tokens.dialect.in_takes_a_table and tokens.is_name(index + 1):
            stop = tokens.dotted(index + 1)[1]
            is_position = words[tokens.enclosing_opener(index) - 1] == "POSITION"
            if words[stop] != "(" and not is_position:
                return self._as_query(index + 1, stop, tokens.items[index + 1 : stop])
        closer = tokens.closers.get(index + 1, 0)
        if closer <= index + 5 or words[index + 5] != "," or words[index - 2] == "FOR":
            return None
        is_literal = all(word in (STRING, ",") or word.isdigit() for word in words[index + 2 : closer])
        return self._drop(index + 5, closer) if is_literal else None

    def _identifier(self, index: int) -> int | None:
        """IDENTIFIER('a.b') is a name."""
        tokens = self.tokens
        if not (name := tokens.named_by_call(index)):
            return None
        self._edits.append((index, tokens.after(index + 1), _dotted(name, tokens.items[index])))
        return tokens.after(index + 1)

    def _quoted_path(self, index: int) -> None:
        """BigQuery's parser splits `a.b`.c and `a.b.c.d` itself, and loses the positions."""
        tokens, item = self.tokens, self.tokens.items[index]
        dots = item.text.strip(".").count(".")
        if tokens.dialect.name == "bigquery" and (dots > 2 or (dots and tokens.words[index + 1] == ".")):
            self._edits.append((index, index + 1, _dotted(item.text.split("."), item)))

    def _reserved_field(self, index: int) -> None:
        """Straight after a dot, a reserved word is a name."""
        dot, item = self.tokens.items[index - 1], self.tokens.items[index]
        if self.tokens.words[index - 1] == "." and dot.end + 1 == item.start:
            item.token_type = TokenType.VAR

    def _type(self, index: int) -> None:
        """Unknown text where a type is due, and T-SQL's `type::method()` and old `FROM ::function()`."""
        words = self.tokens.words
        if words[index] == "::" and words[index - 1] in ("FROM", "JOIN", "APPLY", ","):
            self._drop(index, index + 1)
        elif words[index] == "::" and words[index + 2] == "(" and self.tokens.dialect.family is Family.TSQL:
            self.skipped.append((first := start_of_name(self.tokens, index - 1), index + 2))
            self._drop(first, index + 2, "plain_call")
        elif words[index + 1].startswith(HOLE):
            in_cast = words[index + 2] == ")" and words[self.tokens.enclosing_opener(index) - 1].endswith("CAST")
            if in_cast or words[index] == "::":
                self._drop(index + 1, index + 2, "TEXT")

    def _element(self, index: int) -> int | None:
        """PL/SQL's `grid(i)(j)` is read as `grid(i, j)`."""
        tokens = self.tokens
        first = tokens.enclosing_opener(index) - 1
        is_indexed = tokens.is_plain_name(first) or tokens.words[first - 1] == "." or tokens.words[first] == ")"
        is_list = tokens.words[index + 2] in ("+", ")") or opens_query(tokens, index + 1)
        return self._drop(index, index + 2, ",") if is_indexed and not is_list else None

    def _limit(self, index: int) -> None:
        """Many servers do not reserve these words."""
        if self.tokens.words[index + 1] in (",", "FROM"):
            self.tokens.items[index].token_type = TokenType.VAR

    def _xml_parse(self, index: int) -> int | None:
        is_marked = self.tokens.words[index + 2] in ("DOCUMENT", "CONTENT") and self.tokens.words[index + 3] != ")"
        return self._drop(index, index + 3, "plain_call (") if is_marked else None

    def _member(self, index: int) -> int | None:
        """Drop the `.field` or `.method()` after a bracket. sqlglot would turn the columns before it into fields."""
        tokens = self.tokens
        if tokens.dialect.has_packages and index + 1 in tokens.closers and tokens.touches_previous(index + 1):
            return self._element(index)
        if tokens.words[index + 1] != "." or not tokens.is_name(index + 2):
            return None
        end = index + 1
        is_whole_item = tokens.words[tokens.enclosing_opener(index) - 1] in ("SELECT", "DISTINCT", ",")
        if is_whole_item and self._ends_select_item(index + 3):
            # The field names the output.
            return self._drop(end, end + 1, "AS")
        while tokens.words[end] == "." and tokens.is_name(end + 1):
            after = tokens.after(end + 2) if tokens.words[end + 2] == "(" else end + 2
            if any(map(tokens.is_name, range(end + 2, after))):
                # Its arguments may hold columns.
                return self._drop(index + 1, end + 2, "+ method")
            end = after
        return self._drop(index + 1, end)

    def _ends_select_item(self, index: int) -> bool:
        tokens, opener = self.tokens, self.tokens.enclosing_opener(index - 1)
        if tokens.words[index] not in (",", "FROM") or (opener >= self._start and not opens_query(tokens, opener)):
            return False
        following = tokens.find(CLAUSES | {"SELECT"}, index, self._level_end(index - 1))
        first = max(opener + 1, self._start)
        return tokens.words[following] == "FROM" and tokens.find(("SELECT",), first, index) < index

    def _union(self, index: int) -> int | None:
        """A loop that builds a union leaves an operator at one end."""
        words = self.tokens.words
        end = self.tokens.skip(index + 1, ("ALL", "DISTINCT"))
        return self._drop(index, end) if words[index - 1] == "(" or end >= self._level_end(index) else None

    def _search(self, index: int) -> int | None:
        tokens, words = self.tokens, self.tokens.words
        is_cycle = words[index] == "CYCLE" and (words[index - 1] == ")" or self.adds_columns)
        if not is_cycle and words[index + 1] not in ("DEPTH", "BREADTH"):
            return None
        column = tokens.find(("SET", "SELECT", "FROM"), index, self._stop)
        if column == self._stop or words[column] != "SET":
            return None
        end = column + 2
        while words[end] in ("TO", "DEFAULT", "USING"):
            end += 2
        self.adds_columns = True
        return self._skip(index, end)

    def _vector(self, index: int) -> int | None:
        """T-SQL's type `vector(4, float32)`."""
        is_type = self.tokens.words[index + 1] == "(" and self.tokens.words[index + 2].isdigit()
        return self._drop(index, self.tokens.after(index + 1), "TEXT") if is_type else None

    def _row_locator(self, index: int) -> int | None:
        """T-SQL's `%%physloc%%`."""
        is_marked = self.tokens.words[index - 2 : index] == self.tokens.words[index + 1 : index + 3] == ["%", "%"]
        return self._drop(index - 2, index + 3, "TRUE") if is_marked else None

    def _versions(self, index: int) -> int | None:
        """Oracle's `VERSIONS BETWEEN SCN MINVALUE AND MAXVALUE`."""
        words = self.tokens.words
        is_simple = words[index + 1] == "BETWEEN" and words[index + 4] == "AND" and words[index + 6] not in ("(", "-")
        self.adds_columns |= is_simple
        return self._skip(index, index + 6) if is_simple else None

    def _plain_call(self, index: int) -> None:
        """Oracle's EXTRACT of XML and pgTAP's `is` are ordinary functions."""
        tokens, closer = self.tokens, self.tokens.closers.get(index + 1, index)
        is_operator = tokens.words[index] == "IS" and tokens.words[index - 1] not in ("SELECT", "THEN", "ELSE", ",")
        if not is_operator and tokens.find((",",), index + 2, closer) < closer and index < closer:
            self._drop(index, index + 1, "plain_call")

    def _aliased_call(self, index: int) -> None:
        """`DATE(seen) 'day'` is a call with an alias, and no literal of a type with a size."""
        tokens, after = self.tokens, self.tokens.after(index + 1)
        if index + 1 in tokens.closers and tokens.words[after] == STRING and not tokens.words[index + 2].isdigit():
            self._drop(index, index + 1, "plain_call")

    def _partitioned_join(self, index: int) -> int | None:
        """Oracle's `a PARTITION BY (x) RIGHT JOIN b`."""
        stop = self.tokens.after(index + 1)
        is_joined = index + 1 in self.tokens.closers and self.tokens.words[stop] in ("LEFT", "RIGHT", "ON")
        return self._skip(index, stop) if is_joined and self.tokens.dialect.has_packages else None

    def _remove_duplicates(self, index: int) -> int | None:
        """Redshift's short MERGE."""
        is_action = self.tokens.words[index + 1] == "DUPLICATES"
        return self._drop(index, index + 2, "WHEN MATCHED THEN UPDATE SET *") if is_action else None

    def _perform(self, index: int) -> None:
        if self.tokens.words[index - 1] not in (",", "SELECT", "AS", "("):
            self._drop(index, index + 1, "SELECT")


_MARKED = word_set("SELECT WHERE HAVING AND OR = <> != < <= > >=")
_REPAIRS: dict[str, Callable[[Repairs, int], int | None]] = {
    **dict.fromkeys(("JOIN", "APPLY", "STRAIGHT_JOIN"), Repairs._join),
    **dict.fromkeys(("ON", "USING"), Repairs._on),
    **dict.fromkeys(("UPDATE", "DELETE", "MERGE"), Repairs._change),
    **dict.fromkeys(("=", ">", "<"), Repairs._comparison),
    **dict.fromkeys(_TABLE_HINTS, Repairs._bare_hint),
    **dict.fromkeys(("AS", "::"), Repairs._type),
    ")": Repairs._member,
    QUOTED: Repairs._quoted_path,
    **dict.fromkeys("select from where having join on union with into when then else".split(), Repairs._reserved_field),
    "COLLATE": Repairs._collate,
    "FOR": Repairs._for,
    "SYSTEM_TIME": Repairs._system_time,
    "OVERRIDING": Repairs._overriding,
    **dict.fromkeys(("IDENTIFIER", "OPENQUERY", "OPENROWSET", "OPENDATASOURCE"), Repairs._identifier),
    **dict.fromkeys(("EXTRACT", "IS"), Repairs._plain_call),
    **dict.fromkeys(word_set("BINARY CHAR DATE NCHAR TIME TIMESTAMP YEAR"), Repairs._aliased_call),
    "PARTITION BY": Repairs._partitioned_join,
    "REMOVE": Repairs._remove_duplicates,
    **dict.fromkeys(TAKES_A_TABLE, Repairs._takes_a_table),
    **dict.fromkeys(STANDS_FOR_A_TABLE, Repairs._stands_for_a_table),
    ":=": Repairs._assignment,
    "|>": Repairs._pipe,
    "EXISTS": Repairs._exists,
    "MODEL": Repairs._model,
    "TABLE": Repairs._table,
    **dict.fromkeys(("USE", "FORCE", "IGNORE"), Repairs._index_hint),
    "IN": Repairs._in,
    "INSERT": Repairs._nested_write,
    "INTO": Repairs._into,
    **dict.fromkeys(("LIMIT", "OFFSET"), Repairs._limit),
    "XMLPARSE": Repairs._xml_parse,
    "LOG": Repairs._log,
    "OPTION": Repairs._option,
    "OUTPUT": Repairs._output,
    "PERFORM": Repairs._perform,
    "RETURNING": Repairs._returning,
    **dict.fromkeys(("SEARCH", "CYCLE"), Repairs._search),
    **dict.fromkeys(("PHYSLOC", "LOCKRES"), Repairs._row_locator),
    "VECTOR": Repairs._vector,
    "VERSIONS": Repairs._versions,
    "UNION": Repairs._union,
    "WHERE": Repairs._where,
    "WITH": Repairs._with,
}
_WATCHED = _MARKED | _ENDS_FROM | _REPAIRS.keys()
