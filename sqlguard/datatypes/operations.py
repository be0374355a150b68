"""Say what type a conversion, comparison, choice or call gives, and note each one that is amiss."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from sqlguard.datatypes.literals import fault_of
from sqlguard.datatypes.overloads import choices, is_untyped
from sqlguard.datatypes.systems import LITERAL, Conversion, TypeSystem
from sqlguard.datatypes.values import NO_TYPE, UNKNOWN, SqlType, Typed, TypeKind
from sqlguard.functions.built_ins import Nulls, Overload
from sqlguard.model.findings import Doubt

EQUALITIES = ("=", "<>", "<=>", "is distinct from")
# The server would not do these, or a `literal` is no value of its type, or the rows of a `column` are converted.
Fault = Literal["compare", "mix", "assign", "cast", "test", "call", "recur", "literal", "column"]


class Mismatch(NamedTuple):
    """`name` is that of the function or operator, or says what a literal should be."""

    fault: Fault
    operands: Sequence[Typed]
    name: str = ""
    is_rejected: bool = True


def doubts_of(values: Iterable[Typed]) -> tuple[Doubt, ...]:
    doubts = [doubt for each in values for doubt in each.doubts]
    return tuple(dict.fromkeys(doubts)) if doubts else ()


def nullable_of(values: Sequence[Typed], nulls: Nulls = Nulls.STRICT) -> bool | None:
    answers = {each.nullable for each in values}
    match nulls:
        case Nulls.STRICT:
            return True if True in answers else None if None in answers else False
        case Nulls.ALL:
            return False if False in answers else None if None in answers else True
        case _:
            return {Nulls.NEVER: False, Nulls.MAYBE: True}.get(nulls)


def computed(result: SqlType, operands: Sequence[Typed], nulls: Nulls = Nulls.STRICT) -> Typed:
    return Typed(result, nullable_of(operands, nulls), doubts_of(operands))


class Operations:
    def __init__(self, system: TypeSystem) -> None:
        self.system = system
        self.mismatches: list[Mismatch] = []

    def _source(self, value: Typed) -> SqlType:
        return LITERAL if is_untyped(self.system, value) else value.type

    def convert(self, value: Typed, target: Typed, context: Conversion, fault: Fault) -> None:
        if self.system.converts(self._source(value), target.type, context):
            self._check_literal(value, target, fault)
        # A program may put anything in the place of `'{handle}'`, quotes and all.
        elif not (value.term and value.term.text.startswith("{")):
            self.mismatches.append(Mismatch(fault, (value, target)))

    def _check_literal(self, value: Typed, target: Typed, fault: Fault) -> None:
        outcome = self.system.bad_literal
        if value.term and value.is_string and outcome and (wanted := fault_of(self.system, value.term, target.type)):
            is_rejected = outcome == "rejected" or (outcome == "not stored" and fault == "assign")
            is_excused = fault == "mix" and self.system.allows("any in a choice", target.type)
            is_excused |= fault == "compare" and self.system.allows("any in a test", target.type)
            self.mismatches.append(Mismatch("literal", (value, target), wanted, is_rejected and not is_excused))

    def _meet(self, value: Typed, other: Typed, fault: Fault = "compare") -> None:
        """Check text that must take the type of another value."""
        self._check_literal(value, other, fault)
        is_text = value.type.kind is TypeKind.TEXT or self.system.allows("any in a test", value.type)
        is_text_column = value.declared and is_text
        if is_text_column and other.type.family in ("number", "time", "uuid") and self.system.bad_literal:
            self.mismatches.append(Mismatch("column", (value, other), is_rejected=False))

    def compare(self, sign: str, left: Typed, right: Typed) -> SqlType:
        """Return the type that the left side is compared as."""
        system, pair = self.system, (left, right)
        context = Conversion.EQUATED if sign in EQUALITIES else Conversion.IMPLICIT
        if not (left.type.is_known and right.type.is_known):
            return left.type if right.is_null else NO_TYPE
        if system.refuses("=", left.type, right.type):
            types = []
        elif overloads := system.operators("=" if sign in EQUALITIES else "<"):
            types = [each.parameters[0] for each in choices(system, overloads, pair, is_operator=True)]
        else:
            types = [left.type] * system.are_comparable(self._source(left), self._source(right), context)
        if types:
            self._meet(left, right)
            self._meet(right, left)
        else:
            self.mismatches.append(Mismatch("compare", pair))
        return types[0] if len(types) == 1 else NO_TYPE

    def common(self, values: Sequence[Typed], context: Conversion = Conversion.IMPLICIT) -> SqlType:
        """Return the type that some values all take, as the branches of a CASE or a UNION do."""
        system, given = self.system, [each for each in values if not each.is_null]
        typed = [each for each in given if not is_untyped(system, each)] or given
        by_name = {each.type.name: each for each in reversed(typed) if each.type.is_known}
        distinct = [by_name[name] for name in dict.fromkeys(each.type.name for each in typed) if name in by_name]
        for at, one in enumerate(distinct):
            if other := next((b for b in distinct[:at] if not system.are_comparable(b.type, one.type, context)), None):
                self.mismatches.append(Mismatch("mix", (other, one)))
                return NO_TYPE
        if len({each.type for each in typed}) == 1 and not distinct:
            return typed[0].type
        wide = [one for one in distinct if all(system.converts(each.type, one.type) for each in distinct)]
        if not wide or not all(each.type.is_known for each in typed):
            return NO_TYPE
        if len(wide) > 1 and system.precedence:
            if not all(each.type.name in system.precedence for each in wide):
                return NO_TYPE
            wide = [max(wide, key=lambda each: system.precedence.index(each.type.name))]
        if len({each.type.kind for each in wide}) > 1:
            return NO_TYPE
        for each in given:
            if system.converts(self._source(each), wide[0].type):
                self._meet(each, wide[0]._replace(doubts=doubts_of(typed)), "mix")
            else:
                self.mismatches.append(Mismatch("mix", (wide[0], each)))
        return wide[0].type if all(each.type == wide[0].type for each in given) else wide[0].type.unsized

    def keep(self, first: Typed, later: Typed, shared: SqlType) -> None:
        """Check that a recursive query's later branch keeps the type of its first."""
        rule = self.system.recursion
        final = later.type if rule == "same" else shared
        if not (rule and first.type.is_known and final.is_known and not later.is_null):
            return
        is_sized = first.type != first.type.unsized
        is_resized = is_sized and later.type not in (first.type, later.type.unsized)
        if rule == "same":
            is_other = final.kind is not first.type.kind
        else:
            is_other = first.type.name != (later.type if is_sized else final).name
        if is_resized or is_other:
            self.mismatches.append(Mismatch("recur", (first, later)))

    def call(self, name: str, overloads: tuple[Overload, ...], arguments: Sequence[Typed]) -> Typed:
        """Return what a function or operator gives. A wrong count of arguments is no matter of types."""
        if not any(each.takes(len(arguments)) for each in overloads):
            return UNKNOWN
        is_operator = not name[0].isalpha()
        best = choices(self.system, overloads, arguments, is_operator)
        is_known = all(each.type.is_known for each in arguments)
        if not best or (is_known and self.system.refuses(name, *(each.type for each in arguments))):
            self.mismatches.append(Mismatch("call", arguments, name))
            return UNKNOWN
        if len(best) == 1 and is_known:
            for argument, parameter in zip(arguments, best[0].parameters, strict=True):
                self._check_literal(argument, Typed(parameter, doubts=doubts_of(arguments)), "call")
        shared = self.common(arguments) if all(each.overload.result == "$*" for each in best) else NO_TYPE
        results = {shared if each.overload.result == "$*" else each.result for each in best}
        nulls = {Nulls.STRICT if is_operator else each.overload.nulls for each in best}
        result = results.pop() if len(results) == 1 else NO_TYPE
        return computed(
            result.unsized if is_operator else result, arguments, nulls.pop() if len(nulls) == 1 else Nulls.UNKNOWN
        )
