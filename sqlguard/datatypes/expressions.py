"""Give each term of an expression its type, from those of its operands."""

from collections.abc import Callable, Iterator, Sequence

from sqlguard.binding.binder import Binder
from sqlguard.datatypes.literals import literal_type
from sqlguard.datatypes.operations import EQUALITIES, Mismatch, Operations, computed, doubts_of
from sqlguard.datatypes.systems import Conversion, signature, system_of
from sqlguard.datatypes.user_types import written_type
from sqlguard.datatypes.values import NO_TYPE, UNKNOWN, Typed
from sqlguard.functions.built_ins import Nulls, Overload, all_overloads
from sqlguard.model.dialects import Family
from sqlguard.model.expressions import Expression, Term, TermKind
from sqlguard.model.names import TableName
from sqlguard.model.routines import Routine

_NULL = Typed(nullable=True, term=Term(TermKind.LITERAL, "null"))
_COMPARISONS = (*EQUALITIES, "<", "<=", ">", ">=")
_CONNECTIVES = ("and", "or", "not", "true")
_NEVER_NULL = ("is", "is not", "is null", "is not null", "is true", "is false", "exists", "<=>", "is distinct from")
_MATCHES = ("like", "ilike", "not like", "not ilike")
_OTHER_TESTS = ("xor", "similar to", "regexp", "glob", "escape")
# These give the value of their first operand.
_PASSING = ("distinct", "order by", "filter", "over", "keep", "ignore nulls", "respect nulls", "collate")


class Evaluation(Operations):
    """The type of each term of one expression. `leaf` gives that of a column, variable or subquery."""

    def __init__(self, binder: Binder, expression: Expression, leaf: Callable[[Term], Typed]) -> None:
        super().__init__(system_of(binder.dialect.name))
        self._binder, self._leaf = binder, leaf
        self.types: dict[int, Typed] = {}
        # Each mismatch, with the part of the expression that has it.
        self.faults: list[tuple[Mismatch, Expression]] = []
        terms, last = expression
        for at in range(last + 1 - terms[last].size, last + 1):
            part = Expression(terms, at)
            self.types[at] = self._of(part)
            while self.mismatches:
                self.faults.append((self.mismatches.pop(0), part))
        self.result = self.types[last]

    def _operands(self, expression: Expression) -> list[Typed]:
        return [self.types[each.at] for each in expression.operands]

    def _of(self, expression: Expression) -> Typed:
        term = expression.term
        match term.kind:
            case TermKind.COLUMN | TermKind.PARAMETER | TermKind.SUBQUERY:
                return self._leaf(term)
            case TermKind.LITERAL:
                return literal_type(self.system, term)
            case TermKind.CAST:
                return self._cast(expression)
            case TermKind.CASE:
                return self._case(expression)
            case TermKind.CALL:
                return self._function(expression)
            case TermKind.OPERATOR if term.size > 1 or term.name == "array":
                return self._predicate(expression) or self._operator(expression)
        return UNKNOWN

    def _cast(self, expression: Expression) -> Typed:
        term, operands = expression.term, self._operands(expression)
        target = written_type(self._binder, term.name)
        # A style says how text is read, and a cast that tries gives NULL for what it cannot read.
        if len(operands) != 1 or term.text == "try":
            return target
        self.convert(operands[0], target, Conversion.EXPLICIT, "cast")
        return target._replace(nullable=operands[0].nullable)

    def _case(self, expression: Expression) -> Typed:
        operands, results, otherwise = expression.operands, [], _NULL
        subject = self.types[operands.pop(0).at] if operands and not operands[0].is_operator("when") else None
        for operand in operands:
            if not operand.is_operator("when"):
                otherwise = self.types[operand.at]
            elif len(branch := self._operands(operand)) != 2:
                return UNKNOWN
            else:
                self.compare("=", subject, branch[0]) if subject else self._test(branch[0])
                results.append(branch[1])
        return self._chosen([otherwise, *results])

    def _if(self, test: Typed, *results: Typed) -> Typed:
        self._test(test)
        return self._chosen(results)

    def _chosen(self, results: Sequence[Typed]) -> Typed:
        """Return the value of a CASE or IF, whose tests may rule out a column's NULLs."""
        found = computed(self.common(results), results)
        return found._replace(nullable=None) if found.nullable and not any(each.is_null for each in results) else found

    def _test(self, value: Typed) -> None:
        self.convert(value, Typed(self.system.boolean), Conversion.ASSIGNED, "test")

    def _predicate(self, expression: Expression) -> Typed | None:
        name, operands = expression.term.name, self._operands(expression)
        if name in _CONNECTIVES:
            for each in operands:
                self._test(each)
        elif name in (*_COMPARISONS, "in", "between"):
            left, *others = expression.operands
            for other in others:
                for one, another in self._pairs(left, other):
                    self.compare({"in": "=", "between": "<="}.get(name, name), one, another)
        elif name in _MATCHES:
            self.call("~~", self.system.operators("~~"), operands)
        elif name not in (*_NEVER_NULL, *_OTHER_TESTS):
            return None
        found = computed(self.system.boolean, operands, Nulls.NEVER if name in _NEVER_NULL else Nulls.STRICT)
        return found._replace(doubts=())

    def _pairs(self, left: Expression, right: Expression) -> Iterator[tuple[Typed, Typed]]:
        """Yield the values that a test compares. Its right side may be a list, an array or a row."""
        one = self.types[left.at]
        if left.is_operator("row"):
            if right.is_operator("row"):
                yield from zip(self._operands(left), self._operands(right), strict=False)
        elif right.is_operator("row"):
            yield from ((one, each) for each in self._operands(right))
        else:
            yield one, self.types[right.at]

    def _operator(self, expression: Expression) -> Typed:
        name, operands = expression.term.name, self._operands(expression)
        match name:
            case _ if name in _PASSING:
                return operands[0] if name in ("distinct", "order by") else operands[0]._replace(declared=None)
            case "interval":
                return computed(self.system.types.get("interval", NO_TYPE), operands[:1])
            case "array" if self.system.has_arrays:
                return computed(self.common(operands).array, operands, Nulls.NEVER)
            case "when" if len(operands) == 3:
                return self._if(*operands)
            case "any" | "all" if expression.operands[0].term.kind == TermKind.SUBQUERY:
                return operands[0]
            case "any" | "all":
                return Typed(operands[0].type.element or NO_TYPE, doubts=operands[0].doubts)
            case "[]" if all(each.type.family == "number" for each in operands[1:]):
                return Typed(operands[0].type.element or NO_TYPE, doubts=operands[0].doubts)
            case "within group" if expression.operands[0].term.kind == TermKind.CALL:
                call, order = expression.operands[0], expression.operands[-1]
                # PostgreSQL's catalogue lists what is ordered by as more arguments.
                overloads = all_overloads(self._binder.dialect.name, call.term.name)
                if operands[0].type.name or self._binder.dialect.family is not Family.POSTGRES:
                    return operands[0]
                return self.call(call.term.name, overloads, [*self._operands(call), *self._operands(order)])
            case "-" if len(operands) == 1 and operands[0].type.family == "number":
                return computed(operands[0].type, operands)
        found = self.call(name, self.system.operators(name), operands)
        return found._replace(nullable=None) if name in ("->", "->>", "#>", "#>>") else found

    def _function(self, expression: Expression) -> Typed:
        term, arguments, binder = expression.term, self._operands(expression), self._binder
        if term.name in ("if", "iif", "iff") and len(arguments) == 3 and not term.routine:
            return self._if(*arguments)
        if term.name == "nullif" and len(arguments) == 2:
            return computed(self.compare("=", *arguments), arguments, Nulls.MAYBE)
        if (term.name == "isnull" or (term.name == "nvl" and binder.dialect.has_packages)) and len(arguments) == 2:
            self.convert(arguments[1], arguments[0], Conversion.IMPLICIT, "mix")
        if term.name == "array" and self.system.has_arrays and len(arguments) == 1:
            return computed(arguments[0].type.array, arguments, Nulls.NEVER)
        name = term.name.removeprefix("pg_catalog.")
        overloads = all_overloads(binder.dialect.name, name)
        # A type's name may be called as a cast.
        if len(arguments) == 1 and any(each.result == name for each in overloads):
            return computed(self.system.parse(name), arguments)
        may_be_own = term.routine or (overloads and binder.dialect.family is Family.POSTGRES)
        own = binder.catalogue.routines(term.routine or TableName(name)) if may_be_own else []
        if not own:
            return self.call(name, overloads, arguments)
        results = [written_type(binder, each.routine.result) for each in own]
        doubts = (*doubts_of(results), *(doubt for each in own for doubt in each.doubts_for(binder.file)))
        if signatures := self._signatures([each.routine for each in own]):
            doubted = [each._replace(doubts=each.doubts + doubts) for each in arguments]
            self.call(name, (*overloads, *signatures), doubted)
        is_agreed = not overloads and len({each.type for each in results}) == 1
        return Typed(results[0].type, doubts=doubts) if is_agreed else UNKNOWN

    def _signatures(self, routines: list[Routine]) -> list[Overload]:
        """Return the overloads of one of the project's functions, or none if any is not known."""
        found = []
        for routine in routines:
            if routine.parameters is None or any(each.mode == "variadic" for each in routine.parameters):
                return []
            given = [each for each in routine.parameters if each.mode != "out"]
            types = (self.system.parse(each.type) for each in given)
            names = [each.name if each.is_known else "any" for each in types]
            found.append(signature(names, "?", sum(each.has_default for each in given)))
        return found
