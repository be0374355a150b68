"""Read a dialect's types, conversions and operators from its table, which lies beside this file.

docs/types.md says what each kind of row means.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from enum import IntEnum
from functools import cache
from pathlib import Path

from sqlguard.datatypes.values import NO_TYPE, SqlType, TypeKind
from sqlguard.functions.built_ins import SHARED_TABLES, FunctionKind, Nulls, Overload
from sqlguard.model.ddl import ColumnDefinition
from sqlguard.model.names import split_name

_FOLDER = Path(__file__).parent
_SIZES = re.compile(r"\(([^()]*)\)")
_DIMENSIONS = re.compile(r"(?:\s*\[\s*\d*\s*\]|\s+array)+$")
_SIGN = re.compile(r"\s+(?:unsigned|zerofill)\b")
_GROUPS = {
    "ANY": list(TypeKind),
    "NUMBER": [TypeKind.INTEGER, TypeKind.DECIMAL, TypeKind.FLOAT],
    "TEMPORAL": [TypeKind.DATE, TypeKind.TIME, TypeKind.TIMESTAMP],
}
_NAMES_OF = {kind: {kind, *(group for group in _GROUPS if kind in _GROUPS[group])} for kind in TypeKind}
# A string that is written out, in the dialects that give it a type only when they see what it stands beside.
LITERAL = SqlType("LITERAL", TypeKind.TEXT)


class Conversion(IntEnum):
    """Where a server turns one type into another by itself. Each holds where the later ones do."""

    IMPLICIT = 0
    # Beside `=`, and in a set operation.
    EQUATED = 1
    ASSIGNED = 2
    EXPLICIT = 3
    NEVER = 4


def system_of(dialect: str) -> TypeSystem:
    """Return a dialect's types. One that has no table knows the usual names, and allows everything."""
    return _system(SHARED_TABLES.get(dialect, dialect))


@cache
def _system(name: str) -> TypeSystem:
    path = _FOLDER / f"{name}.tsv"
    return TypeSystem(path.read_text("utf-8")) if path.exists() else _system("ansi")


def type_family(declared: str) -> str:
    """Return the family that a type's name has in most dialects."""
    return system_of("ansi").parse(declared).family


def is_among(found: SqlType, names: Sequence[str]) -> bool:
    """Whether a list from a table names a type, its kind, or a group of kinds."""
    return found.name in names or not _NAMES_OF[found.kind].isdisjoint(names)


def signature(parameters: Sequence[str], result: str, optional: int = 0) -> Overload:
    """Return an operator, or one of the project's functions, in the shape of a built-in function."""
    required = len(parameters) - optional
    return Overload("", tuple(parameters), required, False, result, FunctionKind.SCALAR, Nulls.UNKNOWN, "", "")


class TypeSystem:
    def __init__(self, table: str) -> None:
        self._rows: dict[str, list[list[str]]] = defaultdict(list)
        for line in table.splitlines():
            head, *cells = line.split("\t")
            self._rows[head].append(cells)
        self.types: dict[str, SqlType] = {}
        for names, kind, *bounds in self._rows["type"]:
            own = SqlType(names.split(",")[0], TypeKind(kind))
            own = own._replace(bounds=(int(bounds[0]), int(bounds[1]))) if bounds else own
            self.types |= dict.fromkeys(names.split(","), own)
        self.preferred, self.precedence = self._listed("preferred"), self._listed("precedence")
        # What becomes of a string that is no value of the type that it must take.
        self.bad_literal = "".join(self._listed("bad literal"))
        self.recursion = "".join(self._listed("recursion"))
        self.has_untyped_strings = any("LITERAL" in cells[1] for cells in self._rows["cast"])
        self.has_arrays = bool(self._rows["arrays"])
        self.parse, self.operators = cache(self._parse), cache(self._operators)
        self.literals, self.allows, self.refuses = cache(self._literals), cache(self._allows), cache(self._refuses)
        self.are_comparable, self._conversion = cache(self._are_comparable), cache(self._find_conversion)
        self.boolean = next(iter(self.literals("boolean")), NO_TYPE)

    def _listed(self, head: str) -> list[str]:
        return [name for cells in self._rows[head] for name in cells[0].split(",")]

    def _parse(self, text: str) -> SqlType:
        """Return the type that some text spells, such as `dbo.[nvarchar](10)` or `int[]`."""
        whole = " ".join(text.lower().split())
        single = _DIMENSIONS.sub("", whole)
        sizes = _SIZES.search(single)
        name, signs = _SIGN.subn("", " ".join(_SIZES.sub(" ", single).split()))
        name = "" if "%" in name else split_name(name.partition("<")[0])[-1] + "[]" * (single != whole)
        return self._named(name, [each.strip() for each in sizes[1].split(",")] if sizes else (), bool(signs))

    def of_column(self, column: ColumnDefinition) -> SqlType:
        return self._named(column.type, column.type_arguments, column.is_unsigned)

    def _named(self, name: str, arguments: Sequence[str], is_unsigned: bool) -> SqlType:
        if name.endswith("[]"):
            return self._named(name[:-2], arguments, is_unsigned).array
        found = self.types.get(name, SqlType(name))
        sizes = [int(size) for each in arguments if (size := each.partition(" ")[0]).isdecimal() and len(size) < 12]
        if found.kind is TypeKind.ENUM:
            return found._replace(members=tuple(arguments) or None)
        if found.bounds and is_unsigned:
            return found._replace(bounds=(0, found.bounds[1] - found.bounds[0]))
        if sizes and found.kind in (TypeKind.TEXT, TypeKind.BINARY):
            return found._replace(length=sizes[0])
        if sizes and found.kind is TypeKind.DECIMAL:
            return found._replace(precision=sizes[0], scale=sizes[1] if sizes[1:] else 0)
        return found

    def _literals(self, form: str) -> list[SqlType]:
        """Return the types that a literal of some form may have, narrowest first."""
        return [self.types[name] for own, names in self._rows["literal"] if own == form for name in names.split(",")]

    def conversion(self, source: SqlType, target: SqlType) -> Conversion | None:
        """Return where one type is turned into another, or None if either is unknown."""
        if not (source.is_known and target.is_known):
            return None
        if source.element and target.element:
            return self.conversion(source.element, target.element)
        return Conversion.IMPLICIT if source.name == target.name else self._conversion(source[:2], target[:2])

    def _find_conversion(self, source: tuple[str, TypeKind], target: tuple[str, TypeKind]) -> Conversion:
        one, other = SqlType(*source), SqlType(*target)
        for level, sources, targets in reversed(self._rows["cast"]):
            if is_among(one, sources.split(",")) and is_among(other, targets.split(",")):
                return Conversion[level.upper()]
        return Conversion.NEVER

    def converts(self, source: SqlType, target: SqlType, context: Conversion = Conversion.IMPLICIT) -> bool:
        """Whether a conversion may be made in a context. One of an unknown type may."""
        return (self.conversion(source, target) or Conversion.IMPLICIT) <= context

    def _are_comparable(self, one: SqlType, other: SqlType, context: Conversion = Conversion.EQUATED) -> bool:
        """Whether two types may have one in common. Two numbers always do."""
        rows = ([each.split(",") for each in cells] for cells in self._rows["comparable"])
        is_listed = any(is_among(a, x) and is_among(b, y) for x, y in rows for a, b in ((one, other), (other, one)))
        if is_listed or one.family == other.family == "number":
            return True
        return self.converts(one, other, context) or self.converts(other, one, context)

    def _operators(self, sign: str) -> tuple[Overload, ...]:
        rows = (cells for signs, *cells in self._rows["operator"] if sign in signs.split(","))
        return tuple(signature(operands.split(","), result) for operands, result in rows)

    def _allows(self, form: str, target: SqlType) -> bool:
        """Whether a string of an odd form, such as a `blank` one, is a value of a type."""
        return any(name == form and is_among(target, types.split(",")) for name, types in self._rows["allows"])

    def _refuses(self, name: str, *operands: SqlType) -> bool:
        """Whether an operator or function is known not to take these types, though it could convert them."""
        patterns = (cells[1:] for cells in self._rows["refuses"] if name in cells[0].split(","))
        return any(
            len(each) == len(operands) and all(is_among(a, b.split(",")) for a, b in zip(operands, each, strict=True))
            for each in patterns
        )
