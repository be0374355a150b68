"""Read the code between data statements: assignments, cursors, loops, RETURN and calls."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from sqlguard.model.dialects import Family, word_set
from sqlguard.model.expressions import ColumnRef, Condition, Form, Term, TermKind, Value
from sqlguard.model.names import TableName
from sqlguard.model.routines import (
    END,
    RESULT,
    TRIGGER_ROWS,
    Assignment,
    BareCall,
    Call,
    Declaration,
    PlainExpression,
    Routine,
)
from sqlguard.reading.built_in_calls import calls_in_code, calls_in_statement
from sqlguard.reading.calls import (
    call_at,
    is_as_written,
    may_be_own_function,
    start_of_name,
    variable_name,
    variables_among,
)
from sqlguard.reading.context import Context
from sqlguard.reading.declarations import declaration_at, field_at, is_declared_at
from sqlguard.reading.excerpt import HOLE
from sqlguard.reading.plain_expressions import COMPARISONS, plain_terms
from sqlguard.reading.starters import STARTERS
from sqlguard.reading.tokens import STRING, Tokens

_NESTING = {
    **dict.fromkeys(word_set("BEGIN CASE THEN LOOP REPEAT DO"), 1),
    **dict.fromkeys(word_set("END WHEN ELSIF ELSEIF"), -1),
    "ELSE": 0,
}
_OPENS_NO_BLOCK = word_set("TRAN TRANSACTION DISTRIBUTED DIALOG CONVERSATION WORK ;")
_LOOPS = word_set("WHILE LOOP REPEAT GOTO")
_BEFORE_A_STATEMENT = word_set("; BEGIN THEN ELSE LOOP DO") | {""}
_BEFORE_A_CALL = _BEFORE_A_STATEMENT | word_set(
    "( , = := <> != < > <= >= + - * / || => AND OR NOT IF ELSIF ELSEIF WHILE WHEN CASE RETURN NEXT DEFAULT IN PRINT"
)
_BEFORE_A_VALUE = _BEFORE_A_CALL | word_set("SET INTO LIKE BETWEEN")
_BEFORE_A_TEST = word_set("IF ELSIF ELSEIF WHILE UNTIL WHEN AND OR NOT")
_AFTER_A_VALUE = word_set("; , ) = <> != < > <= >= + - * / || :: AND OR IS IN THEN LOOP")
# After any other word, T-SQL's `@a =` names a parameter of the procedure that is run.
_BEFORE_OWN_VARIABLE = _BEFORE_A_TEST | word_set("SET EXEC EXECUTE (")
_LONE_KEYWORDS = word_set("NULL COMMIT ROLLBACK RETURN EXIT CONTINUE RAISE END BEGIN LOOP QUIT LEAVE RESIGNAL")
_CURSOR_OPTIONS = word_set("NO SCROLL INSENSITIVE ASENSITIVE BINARY =")
_ENDS_EXPRESSION = STARTERS - {"REPLACE"} | word_set("; , ) INTO LOOP DO")


@dataclass
class Procedures:
    """What a file's procedural code does. The miner adds the queries that lie in each assignment's stretch."""

    routines: list[Routine] = field(default_factory=lambda: [Routine("script", TableName(""))])
    calls: list[Call] = field(default_factory=list)
    assignments: list[Assignment] = field(default_factory=list)
    tests: list[Condition] = field(default_factory=list)
    expressions: list[PlainExpression] = field(default_factory=list)
    # Where a block of statements opens (1), closes (-1), or gives way to another, as at ELSE (0).
    blocks: dict[int, int] = field(default_factory=dict)
    # Where a statement may follow with no BEGIN, and so be conditional alone; and each BEGIN, which ends that.
    guards: dict[int, bool] = field(default_factory=dict)
    words: dict[int, set[str]] = field(default_factory=lambda: defaultdict(set))
    declarations: dict[int, list[Declaration]] = field(default_factory=lambda: defaultdict(list))
    fields: dict[int, list[ColumnRef]] = field(default_factory=lambda: defaultdict(list))
    undeclared: dict[int, list[ColumnRef]] = field(default_factory=lambda: defaultdict(list))
    bare_calls: list[BareCall] = field(default_factory=list)

    def add(self, routine: Routine) -> int:
        self.routines.append(routine)
        return len(self.routines) - 1

    def finished_routines(self) -> tuple[Routine, ...]:
        records = {*TRIGGER_ROWS, *(each.variables[0] for each in self.assignments if each.loop_end)}
        records |= {each.name for declared in self.declarations.values() for each in declared}
        return tuple(
            replace(
                routine,
                variables=tuple(sorted(self.words[at])),
                declarations=tuple(dict.fromkeys((*routine.declarations, *self.declarations[at]))),
                undeclared=tuple(self.undeclared[at]),
                fields=tuple(each for each in self.fields[at] if each.qualifier.lower() in records),
            )
            for at, routine in enumerate(self.routines)
        )


class Scanner:
    """Reads one batch. `statements` has the stop of each data statement by its start, and `assigned` the name
    before each operator that assigns.
    """

    def __init__(self, tokens: Tokens, found: Procedures, statements: dict[int, int], assigned: dict[int, int]) -> None:
        self._tokens, self._words, self._found = tokens, tokens.words, found
        self._statements, self._assigned = statements, assigned
        self._context = Context()
        # The end of the last call's arguments. `@a = 1` among them is no assignment.
        self._arguments_end = -1
        # The end of the last DROP or GRANT of routines. It lists `f(int), g(text)`, which are no calls.
        self._signatures_end = 0
        # The token at which the last routine's header ends.
        self.header_end = 0
        # The routines that a block, routine or type declares for itself. They hide the project's.
        self._local_routines: set[str] = set()
        # The variables that have been declared, or noted as undeclared, and where the last stretch stopped.
        self._met: set[str] = set()
        self._scanned = 0
        for start, stop in statements.items():
            found.bare_calls += calls_in_statement(tokens, start, stop)

    def scan(self, start: int, stop: int, context: Context) -> None:
        """Read a stretch that holds no data statement."""
        tokens, words = self._tokens, self._words
        self._context = context
        if tokens.dialect.bare_variables and (context.procedural or context.stored):
            named = [at for at in range(start, stop) if tokens.is_name(at) and words[at - 1] != "."]
            self._found.words[context.owner].update(tokens.items[at].text.lower() for at in named)
            self._note_bare_names([] if context.fragment else named)
        elif tokens.dialect.family is Family.TSQL and not context.fragment:
            self._note_sigils(start, stop)
        start = max(start, self.header_end)
        for at in [at for at in range(start, stop) if words[at] in _READERS]:
            _READERS[words[at]](self, at)
        if context.procedural or tokens.dialect.family is Family.TSQL:
            self._found.bare_calls += calls_in_code(tokens, start, stop)

    def _note_bare_names(self, names: list[int]) -> None:
        tokens, words = self._tokens, self._words
        for at in names:
            if words[at + 1] == ".":
                if words[at - 1] in _BEFORE_A_VALUE and (used := field_at(tokens, at)):
                    self._found.fields[self._context.owner].append(used)
            elif is_declared_at(tokens, at) and self._declare(at):
                continue
            elif tokens.dialect.name == "postgres" and self._is_variable(at):
                self._use(at)

    def _is_variable(self, at: int) -> bool:
        before, after = self._words[at - 1], self._words[at + 1]
        if before in _BEFORE_A_STATEMENT and after in (":=", "="):
            return self._tokens.enclosing_opener(at) < 0
        return before in _BEFORE_A_CALL and after in _AFTER_A_VALUE and self._tokens.is_plain_name(at)

    @cached_property
    def _sigils(self) -> list[int]:
        return self._tokens.indexes({word for word in self._tokens.vocabulary if word[:1] == "@" != word[1:2]})

    def _note_sigils(self, start: int, stop: int) -> None:
        """Note T-SQL's variables in a stretch, and in the data statement before it."""
        words, sigils = self._words, self._sigils
        for at in sigils[bisect_left(sigils, self._scanned) : bisect_left(sigils, stop)]:
            is_outside = at >= start or at in self._statements
            is_declared = words[at - 1] in ("DECLARE", "RETURNS") or (is_outside and is_declared_at(self._tokens, at))
            names_parameter = is_outside and words[at + 1] == "=" and words[at - 1] not in _BEFORE_OWN_VARIABLE
            if not (is_declared and self._declare(at)) and not names_parameter and words[at + 1] != ".":
                self._use(at)
        self._scanned = max(self._scanned, stop)

    def _declare(self, at: int) -> bool:
        if declared := declaration_at(self._tokens, at, self._context):
            self._met.add(declared.name)
            # A table variable is a definition.
            if declared.type.name.upper() != "TABLE":
                self._found.declarations[self._context.owner].append(declared)
        return bool(declared)

    def _use(self, at: int) -> None:
        tokens, owner, name = self._tokens, self._context.owner, self._words[at].lower()
        if name not in self._met and HOLE not in name:
            self._met.add(name)
            routine = self._found.routines[owner]
            if name not in map(str.lower, (*routine.columns, *(each.name for each in routine.parameters or ()))):
                self._found.undeclared[owner].append(ColumnRef(tokens.items[at].text, *tokens.span(at, at)))

    def _offset(self, at: int) -> int:
        return self._tokens.source.origin(self._tokens.items[at].start)

    def _control(self, at: int) -> None:
        found, owner, offset = self._found, self._context.owner, self._offset(at)
        word, before, after = self._words[at], self._words[at - 1], self._words[at + 1]
        has_sigils = not self._tokens.dialect.bare_variables
        is_other = before in ("EXIT", "CONTINUE") or (before == "END" and word != "END" and not has_sigils)
        if is_other or (word == "REPEAT" and after == "(") or (word == "BEGIN" and after in _OPENS_NO_BLOCK):
            return
        if word in _NESTING and not (has_sigils and word == "ELSE"):
            found.blocks[offset] = _NESTING[word]
        if word in _LOOPS and found.routines[owner].first_loop < 0:
            found.routines[owner] = replace(found.routines[owner], first_loop=offset)
        if has_sigils and word in ("IF", "ELSE", "WHILE", "BEGIN"):
            found.guards[offset] = word != "BEGIN"

    def _expression_end(self, start: int) -> int:
        tokens, words, cases = self._tokens, self._words, 0
        if start in self._statements and words[start] != "(":
            return self._statements[start]
        for at in tokens.level(start, tokens.count):
            word = words[at]
            if word == "CASE" or (cases and word == "END"):
                cases += 1 if word == "CASE" else -1
            elif word == ";" or (not cases and (word in _ENDS_EXPRESSION or word in tokens.dialect.enders)):
                return at
        return tokens.count

    def _outside_statements(self, at: int, stop: int) -> Iterator[int]:
        while at < stop:
            if at in self._statements:
                at = self._statements[at]
            else:
                yield at
                at += 1

    def _assign(self, names: list[str], start: int, stop: int, replaces: bool = True, loop_end: int = 0) -> None:
        if not names or start >= stop:
            return
        tokens = self._tokens
        own = list(self._outside_statements(start, stop))
        called = (at - 1 for at in own if self._words[at] == "(" and self._is_call(at))
        calls = [self._context.table(tokens, tokens.dotted(start_of_name(tokens, at))[0]) for at in called]
        value = Value.of_names(variables_among(tokens, own), tuple(calls), self._whole_call(start, stop))
        span = tokens.span(start, stop - 1)
        assignment = Assignment(tuple(names), *span, self._context.owner, value, END * replaces, loop_end=loop_end)
        self._found.assignments.append(assignment)
        if start - 1 in self._assigned and "USING" not in self._words[self._assigned[start - 1] : start]:
            self._note_plain(start, stop, names[0])

    def _note_plain(self, start: int, stop: int, variable: str = "") -> None:
        """Other languages convert a variable's new value by way of text, so only a string can be judged there."""
        is_judged = self._tokens.dialect.family is Family.TSQL or self._words[start:stop] == [STRING]
        terms = plain_terms(self._tokens, start, stop) if is_judged and not self._context.fragment else ()
        if terms and is_as_written(self._tokens, start, stop - 1):
            self._found.expressions.append(PlainExpression(terms, self._context.owner, variable))

    def _print(self, at: int) -> None:
        self._note_plain(at + 1, self._expression_end(at + 1))

    def _comparison(self, at: int) -> None:
        """`IF @day > 5`."""
        words = self._words
        is_whole = words[at + 2] in (")", "AND", "OR", "BEGIN", "PRINT", "RETURN") or words[at + 2] in STARTERS
        if words[at - 2 - (words[at - 2] == "(")] in _BEFORE_A_TEST and is_whole:
            self._note_plain(at - 1, at + 2)
        if words[at] in ("=", "<>", "!="):
            self._null_test(at)

    def _whole_call(self, start: int, stop: int) -> str:
        """The function that an expression is one call of."""
        name, opener = self._tokens.dotted(start)
        is_whole = name and self._tokens.closers.get(opener) == stop - 1
        return self._tokens.holes.restore(".".join(name)).lower() if is_whole else ""

    def _operator(self, at: int) -> None:
        words = self._words
        if at in self._assigned and self._offset(at) >= self._arguments_end:
            name, adds = self._assigned[at], words[at - 1] in ("+", "||")
            self._assign([variable_name(self._tokens, name)], at + 1, self._expression_end(at + 1), not adds)
        elif words[at - 2] == "." and (words[at - 4] in _BEFORE_A_STATEMENT or words[at - 4] == "SET"):
            self._assign([variable_name(self._tokens, at - 3)], at + 1, self._expression_end(at + 1), replaces=False)
        elif words[at - 1] == ")" and words[(opener := self._tokens.enclosing_opener(at - 1)) - 1] == "SET":
            self._assign(listed_variables(self._tokens, opener + 1), at + 1, self._expression_end(at + 1))
        elif words[at] == "=":
            self._comparison(at)

    def _null_test(self, at: int) -> None:
        """`IF @a = NULL`. Those in queries are left to the miner."""
        tokens, words = self._tokens, self._words
        if words[at + 1] != "NULL" or not tokens.is_name(at - 1):
            return
        before = start_of_name(tokens, at - 1) - 1
        while words[before] == "(":
            before -= 1
        if words[before] in _BEFORE_A_TEST and is_as_written(tokens, at - 1, at + 1):
            name = tokens.holes.restore(tokens.items[at - 1].text)
            operator = "=" if words[at] == "=" else "<>"
            variable = Term(TermKind.PARAMETER, name, 1, *tokens.span(at - 1, at - 1))
            null = Term(TermKind.LITERAL, "null", 1, *tokens.span(at + 1, at + 1))
            self._found.tests.append(Condition(operator, Value.of_term(variable), Value.of_term(null)))

    def _aggregate(self, at: int) -> None:
        """It may share its name with a function, and its parameters are given in too many ways to count."""
        parts, after = self._tokens.dotted(at + 1)
        if self._words[at - 1] in ("CREATE", "REPLACE") and parts and self._words[after] == "(":
            name = self._context.created(self._tokens, parts)
            self._found.add(Routine("function", name, *self._tokens.span(at + 1, after - 1)))

    def _routine_word(self, at: int) -> None:
        tokens, owner = self._tokens, self._found.routines[self._context.owner]
        if self._words[at - 1] in ("DROP", "ON") and not tokens.dialect.inline_routines:
            self._signatures_end = tokens.find((";",), at, tokens.count)
        elif tokens.dialect.has_packages and owner.kind != "package" and not owner.parent and tokens.is_name(at + 1):
            self._local_routines.add(variable_name(tokens, at + 1))

    def _cursor(self, at: int) -> None:
        tokens, words = self._tokens, self._words
        keyword = tokens.find(("FOR", "IS", ";", "DECLARE"), at, min(at + 200, tokens.count))
        name = at + 1
        if words[at - 1] not in (";", "DECLARE", "IS", "AS"):
            name = at - 1
            while words[name] in _CURSOR_OPTIONS:
                name -= 1
        if words[keyword] in ("FOR", "IS") and name >= 0:
            self._assign([variable_name(tokens, name)], keyword + 1, self._expression_end(keyword + 1))

    def _open(self, at: int) -> None:
        if self._words[at + 2] == "FOR":
            self._assign([variable_name(self._tokens, at + 1)], at + 3, self._expression_end(at + 3))

    def _loop(self, at: int) -> None:
        names = listed_variables(self._tokens, at + 1)
        keyword = at + 2 * len(names)
        if names and self._words[keyword] in ("IN", "AS") and self._context.procedural:
            stop = self._expression_end(keyword + 1)
            self._assign(names, keyword + 1, stop, loop_end=self._loop_ends.get(stop, END))

    @cached_property
    def _loop_ends(self) -> dict[int, int]:
        """For each token LOOP that opens a body, the offset of its END LOOP."""
        ends, opened = {}, []
        for at in self._tokens.indexes(word_set("LOOP")):
            if self._words[at - 1] != "END":
                opened.append(at)
            elif opened:
                ends[opened.pop()] = self._offset(at)
        return ends

    def _fetch(self, at: int) -> None:
        into = self._tokens.find(("INTO", ";"), at, min(at + 8, self._tokens.count))
        if self._words[into] == "INTO":
            cursor = into - 3 if self._words[into - 1] == "COLLECT" else into - 1
            if names := listed_variables(self._tokens, into + 1):
                value = Value(Form.COMPUTED, variables=(variable_name(self._tokens, cursor),))
                span, owner = self._tokens.span(at, cursor), self._context.owner
                self._found.assignments.append(Assignment(tuple(names), *span, owner, value, is_into=True))

    def _return(self, at: int) -> None:
        start = self._tokens.skip(at + 1, ("QUERY", "NEXT", "ROW"))
        if self._context.owner:
            self._assign([RESULT], start, self._expression_end(start), replaces=False)

    def _execute(self, at: int) -> None:
        tokens, words = self._tokens, self._words
        if words[at + 1] in ("FUNCTION", "PROCEDURE"):
            self._note(call_at(tokens, at + 2, self._context, "fires"))
        elif tokens.dialect.bare_variables:
            into = tokens.find(("INTO", ";"), at, tokens.count)
            if words[into] == "INTO":
                self._assign(listed_variables(tokens, into + 1), at, at + 1)
        elif words[name := at + 1 + 2 * (words[at + 2] == "=")] not in ("AS", "ON", "TO") and words[name][:1] != "@":
            self._note(call_at(tokens, name, self._context, "procedure"))

    def _call(self, at: int) -> None:
        if self._words[at - 1] != ".":
            self._note(call_at(self._tokens, at + 1, self._context, "procedure"))

    def _is_call(self, opener: int) -> bool:
        tokens = self._tokens
        if not (tokens.is_name(opener - 1) and may_be_own_function(tokens, opener - 1)):
            return False
        first = start_of_name(tokens, opener - 1)
        if self._words[first - 1] not in _BEFORE_A_CALL or first < self._signatures_end:
            return False
        # T-SQL calls a function by its schema, and a method on a variable.
        is_qualified = first < opener - 1 and not self._words[first].startswith("@")
        return self._context.procedural if tokens.dialect.bare_variables else is_qualified

    def _bracket(self, at: int) -> None:
        if self._is_call(at):
            first = start_of_name(self._tokens, at - 1)
            is_statement = self._words[first - 1] in _BEFORE_A_STATEMENT and self._words[self._tokens.after(at)] == ";"
            is_procedure = is_statement and self._tokens.dialect.has_packages
            self._note(call_at(self._tokens, first, self._context, "procedure" if is_procedure else "function"))

    def _bare_call(self, at: int) -> None:
        """PL/SQL calls a procedure that takes no arguments by its name alone."""
        tokens, words = self._tokens, self._words
        if tokens.dialect.has_packages and self._context.procedural and at and tokens.is_name(at - 1):
            first = start_of_name(tokens, at - 1)
            starts_statement = words[first - 1] in _BEFORE_A_STATEMENT and words[first - 2] != "END"
            if starts_statement and words[first] not in _LONE_KEYWORDS and may_be_own_function(tokens, at - 1):
                self._note(call_at(tokens, first, self._context, "procedure"))

    def _note(self, call: Call | None) -> None:
        if call and not (call.is_bare and call.name.name.lower() in self._local_routines):
            self._found.calls.append(call)
            if call.arguments:
                self._arguments_end = max(self._arguments_end, call.arguments[-1].end)


def listed_variables(tokens: Tokens, at: int) -> list[str]:
    """The variables in a list such as INTO's. One whose field or element is set keeps its dot."""
    names = []
    at = tokens.skip(at, ("STRICT",))
    while tokens.is_name(at):
        after = tokens.dotted(at)[1]
        after = tokens.after(after) if after in tokens.closers else after
        names.append(variable_name(tokens, at) + "." * (after > at + 1))
        if tokens.words[after] != ",":
            break
        at = after + 1
    return names


_READERS: dict[str, Callable[[Scanner, int], None]] = {
    **dict.fromkeys(COMPARISONS, Scanner._comparison),
    **dict.fromkeys((*_NESTING, *_LOOPS, "IF"), Scanner._control),
    **dict.fromkeys(("=", ":=", "DEFAULT"), Scanner._operator),
    **dict.fromkeys(("FOR", "FOREACH"), Scanner._loop),
    **dict.fromkeys(("RETURN", "PIPE"), Scanner._return),
    **dict.fromkeys(("EXEC", "EXECUTE"), Scanner._execute),
    **dict.fromkeys(("FUNCTION", "PROCEDURE"), Scanner._routine_word),
    "(": Scanner._bracket,
    ";": Scanner._bare_call,
    "AGGREGATE": Scanner._aggregate,
    "CALL": Scanner._call,
    "CURSOR": Scanner._cursor,
    "FETCH": Scanner._fetch,
    "OPEN": Scanner._open,
    "PRINT": Scanner._print,
}
