"""All that a template can do to a value, and what that may cost.

Values are plain data. Methods and filters come from the lists here, and no Python attribute is reached by another way.
"""

import operator
import re
from collections.abc import Callable, Iterator
from string import Formatter
from typing import Any

from jinja2 import Environment
from jinja2.sandbox import SandboxedEnvironment

from sqlguard.model import limits
from sqlguard.model.dialects import word_set
from sqlguard.model.gaps import Cause
from sqlguard.reading.excerpt import HOLE, Holes
from sqlguard.reading.templates.values import (
    UNDEFINED,
    Function,
    Record,
    Relation,
    Test,
    Text,
    Unknown,
    is_open,
    is_undefined,
    joined,
    sliced,
)

# These leave the holes in a text whole.
_KEEP_HOLES = word_set("lower upper strip lstrip rstrip replace format join trim string safe indent")
_STR_METHODS = word_set(
    """lower upper strip lstrip rstrip replace format join capitalize title casefold split rsplit splitlines partition
    rpartition startswith endswith find rfind index count removeprefix removesuffix isdigit isalpha isalnum isnumeric
    islower isupper isspace isidentifier zfill ljust rjust"""
)
_LIST_METHODS = word_set("append extend insert pop remove index count copy reverse sort clear")
_DICT_METHODS = word_set("get items keys values update pop setdefault copy clear")
# These look at no more than the number and the order of what a list or dict holds.
_BLIND = word_set(
    """append extend insert pop copy reverse clear items keys values update setdefault join first last length count list
    string batch format replace"""
)
_FILTERS = word_set(
    """abs batch capitalize count dictsort first float format groupby indent int items join last length list lower max
    min replace reverse round safe sort string sum title tojson trim truncate unique upper wordcount"""
)
_TESTS = word_set(
    """odd even divisibleby boolean false true integer float lower upper string mapping number sequence iterable
    sameas"""
)
_ARITHMETIC = SandboxedEnvironment.default_binop_table
# By the names of Jinja's operators and tests: one of the four that tests are kept in, and whether it is that or not.
_COMPARISONS = {
    **dict.fromkeys(("eq", "==", "equalto", "none"), ("==", True)),
    **dict.fromkeys(("ne", "!="), ("==", False)),
    **dict.fromkeys(("lt", "<", "lessthan"), ("<", True)),
    **dict.fromkeys(("gteq", ">=", "ge"), ("<", False)),
    **dict.fromkeys(("gt", ">", "greaterthan"), (">", True)),
    **dict.fromkeys(("lteq", "<=", "le"), (">", False)),
    "in": ("in", True),
    "notin": ("in", False),
}
_WIDE_FIELD = re.compile(r"%[-+ #0]*(?:\([^)]*\)[-+ #0]*)?[\d.]*(?:\*|\d{4})")
_CHARACTERS_PER_STEP = 64
_LARGEST_NUMBER = 2**128
_WIDEST = 1000
_RENEWALS = 10
# What a wrong argument raises.
ERRORS = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, RuntimeError, AssertionError)


class PastLimit(Exception):
    pass


class _Formatter(Formatter):
    """Python's own would follow `{0.__class__}`."""

    def get_field(self, field_name: str, args: Any, kwargs: Any) -> Any:
        return args[int(field_name)] if field_name.isdigit() else kwargs[field_name], field_name

    def format_field(self, value: Any, format_spec: str) -> Any:
        if re.search(r"\d{4}", format_spec):
            raise ValueError
        return format(value, format_spec)


class _Filters(Environment):
    """Jinja's filters look up an `attribute=` through this."""

    def getitem(self, obj: Any, argument: Any) -> Any:
        return (obj.members if isinstance(obj, Relation) else obj)[argument]

    def getattr(self, obj: Any, attribute: str) -> Any:
        return self.getitem(obj, attribute)


_JINJA = _Filters()


class Sandbox:
    def __init__(self, holes: Holes) -> None:
        self.holes = holes
        self.steps = limits.TEMPLATE_STEPS
        self._renewals = 0
        # For the holes that stand for what could not be rendered, the reason.
        self.faults: dict[str, Cause] = {}

    def spend(self, steps: int = 1) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise PastLimit(f"{limits.TEMPLATE_STEPS:,} steps")

    def renew(self) -> None:
        """Give the rest of a template some steps, after a part has used up all. Only the first few parts get any."""
        self._renewals += 1
        if self._renewals <= _RENEWALS:
            self.steps = max(self.steps, limits.TEMPLATE_STEPS // 50)

    def allow(self, size: int) -> None:
        """Pay for a text or a list that is about to be made."""
        if size > limits.TEMPLATE_CHARACTERS:
            raise PastLimit(f"{limits.TEMPLATE_CHARACTERS >> 20} MB of output")
        self.spend(max(size, 0) // _CHARACTERS_PER_STEP)

    def weigh(self, value: object) -> tuple[int, bool]:
        """Pay for a look at all of a value. Gives about its length as text, and whether any of it is unknown."""
        size, has_hole, pending = 0, False, [value]
        while pending:
            each = pending.pop()
            if isinstance(each, str):
                size, has_hole = size + len(each) + 1, has_hole or HOLE in each
            elif isinstance(each, (list, tuple, dict)):
                self.spend(1 + len(each) // 8)
                pending += (*each, *each.values()) if isinstance(each, dict) else each
            else:
                size += 8
        self.allow(size)
        return size, has_hole

    def unknown(self, label: str, key: str = "", fault: Cause | None = None) -> Unknown:
        self.spend(len(label) + len(key) >> 6)
        value = Unknown(self.holes.marker(f"{{{{ {label} }}}}"))
        value.label, value.key = label, key or label
        if fault:
            value.fault = self.faults[str(value)] = fault
        return value

    def derived(self, value: object, how: str, *others: object, shown: str = "") -> Unknown:
        """What comes of doing something to values that are not all known."""
        origin = next((each for each in (value, *others) if isinstance(each, Unknown)), None)
        key = f"{self.key(value)} {how}({', '.join(map(self.key, others))})"
        return self.unknown(f"{origin.label}{shown}" if origin else "...", key, origin.fault if origin else None)

    def result_of(self, label: str, *args: object) -> Unknown:
        """What a function that is not run gives."""
        return self.derived(self.unknown(label), "", *args, shown="(...)")

    def pure(self, name: str, call: Callable[..., Any]) -> Function:
        """Return a function whose result is unknown if any of its arguments is."""
        return Function(lambda *args: self.result_of(name, *args) if self.weigh(args)[1] else call(*args))

    def numbers(self, *edges: int) -> list[int]:
        self.allow(len(numbers := range(*edges)) * 8)
        return list(numbers)

    def key(self, value: object) -> str:
        if isinstance(value, Unknown):
            return value.key
        self.weigh(value)
        return repr(value)

    def outcome(self, test: Test, holds: bool = True) -> Unknown:
        value = self.unknown("...", f"{test} {holds}")
        value.outcome = test, holds
        return value

    def printed(self, value: object) -> str:
        if isinstance(value, str):
            return value
        if isinstance(value, Record):
            return self.unknown(value.label)
        self.weigh(value)
        return str(value)

    def concatenate(self, parts: list[Any]) -> str:
        texts = list(map(self.printed, parts))
        self.allow(sum(map(len, texts)))
        self.spend(sum(len(text.pieces) for text in texts if isinstance(text, Text)) >> 2)
        return joined(texts)

    def member(self, value: Any, name: Any, is_attribute: bool = True) -> Any:
        """`value.name`, which prefers a method, or else `value[name]`."""
        if type(value) is dict and type(name) is str and name in value and not (is_attribute and name in _DICT_METHODS):
            return value[name]
        if (
            isinstance(value, Relation)
            and isinstance(name, str)
            and (name in value.members or name not in _STR_METHODS)
        ):
            value = value.members
        if is_attribute and (method := self._method(value, name)):
            return method
        if is_open(value) or is_open(name):
            is_word = isinstance(name, str) and name.isidentifier() and not is_open(name)
            return self.derived(value, "[]", name, shown=f".{name}" if is_word else "[...]")
        self.weigh(name)
        try:
            found: Any = value[name] if isinstance(value, (dict, list, tuple, str)) else UNDEFINED
        except LookupError, TypeError:
            return self._absent(value, name)
        if isinstance(name, slice):
            self.allow(len(found) * 8 if found else 0)
        return found

    def _absent(self, value: Any, name: object) -> Any:
        if isinstance(value, Record):
            return self.unknown(f"{value.label}.{name}")
        # A list or dict that was filled from something unknown may be longer than it seems.
        return self.derived(value, "[]", name) if self.weigh(list(value))[1] else UNDEFINED

    def _method(self, value: Any, name: str) -> Function | None:
        names = _STR_METHODS if isinstance(value, str) else _DICT_METHODS if isinstance(value, dict) else _LIST_METHODS
        if name not in names or not isinstance(value, (str, dict, list, tuple)):
            return None
        if (isinstance(value, Record) and name in value) or (isinstance(value, Unknown) and name in ("title", "count")):
            return None
        return Function(lambda *args, **kwargs: self._call_method(value, name, args, kwargs))

    def _call_method(self, value: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if name in ("extend", "update", "join") and args and isinstance(args[0], Unknown):
            args = ({args[0]: args[0]},)
        if isinstance(value, str):
            if name == "format":
                return self._apply(name, _Formatter().format, value, args, kwargs)
            return self._apply(name, getattr(str, name), value, args, kwargs)
        if name == "get":
            found = self.member(value, args[0], is_attribute=False)
            return found if found is not UNDEFINED else args[1] if args[1:] else kwargs.get("default")
        if name in ("append", "insert"):
            self.spend(len(value) >> 10)
        elif name not in _BLIND - {"count"} and self.weigh((value, args))[1]:
            return self.derived(value, name, *args)
        else:
            self.weigh(args)
            self.allow(len(value) * 8)
        return _listed(getattr(value, name)(*args, **kwargs))

    def filter(self, name: str, value: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if name in ("as_bool", "as_number", "as_native", "as_text"):
            return value
        value = "" if is_undefined(value) and name in _FILTERS else value
        if name not in _FILTERS or (name == "join" and isinstance(value, Unknown)):
            return self.derived(value, name, *args)

        def call(subject: Any, /, *args: Any, **kwargs: Any) -> Any:
            found = _JINJA.call_filter(name, subject, args, kwargs)
            # Jinja's own kinds of text, row and undefined value have methods of their own.
            if isinstance(found, _JINJA.undefined):
                return UNDEFINED
            return "".join(found) if name in ("safe", "tojson") else _listed(found)

        return value if name == "string" and isinstance(value, str) else self._apply(name, call, value, args, kwargs)

    def _apply(self, name: str, call: Callable[..., Any], value: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """A filter, or a method of a text."""
        given = (*args, *kwargs.values())
        (size, has_hole), (given_size, is_given_hole) = self.weigh(value), self.weigh(given)
        if isinstance(value, Unknown) and name in _KEEP_HOLES:
            return value if name in ("trim", "strip", "safe") else self.derived(value, name, *given)
        if (has_hole or is_given_hole) and name not in (_KEEP_HOLES if isinstance(value, str) else _BLIND):
            return self.derived(value, name, *given)
        numbers = [abs(each) for each in given if isinstance(each, int)]
        is_wide = name != "int" and max(numbers, default=0) > _WIDEST
        if is_wide or (name == "format" and _WIDE_FIELD.search(str(value))):
            raise PastLimit(f"{_WIDEST:,} for a width")
        self.allow(_repeats(name, value, args) * (given_size + sum(numbers)) + size)
        result = call(value, *args, **kwargs)
        if isinstance(value, Text) and name in ("trim", "strip", "lstrip", "rstrip"):
            start = value.find(result)
            return sliced(value, start, start + len(result))
        return value if isinstance(value, Text) and (name == "indent" or result == value) else result

    def calculate(self, sign: str, left: Any, right: Any) -> Any:
        if sign == "+" and isinstance(left, str) and isinstance(right, str):
            are_unknown = isinstance(left, Unknown) and isinstance(right, Unknown)
            return self.derived(left, sign, right) if are_unknown else self.concatenate([left, right])
        if sign == "+" and (isinstance(left, list) or isinstance(right, list)):
            left, right = ([each] if isinstance(each, Unknown) else each for each in (left, right))
        elif sign == "%" and isinstance(left, str) and not isinstance(left, Unknown):
            return self._apply("format", operator.mod, left, (right,), {})
        elif is_open(left) or is_open(right):
            return self.derived(left, sign, right)
        sizes = [len(each) * 8 if isinstance(each, (str, list, tuple)) else 0 for each in (left, right)]
        if sign == "*" and any(sizes):
            self.allow(max(sizes) * (right if sizes[0] else left))
        self.allow(sum(sizes))
        result = _LARGEST_NUMBER + 1 if sign == "**" and abs(right) > 128 else _ARITHMETIC[sign](left, right)
        if isinstance(result, int) and abs(result) > _LARGEST_NUMBER:
            raise PastLimit("128 bits for a number")
        return result

    def compare(self, name: str, left: Any, right: Any) -> Any:
        sign, holds = _COMPARISONS[name]
        is_short_text = type(left) is type(right) is str and len(left) + len(right) < _WIDEST
        if sign == "==" and is_short_text and HOLE not in left + right:
            return (left == right) == holds
        left, right = (UNDEFINED if is_undefined(each) else each for each in (left, right))
        if sign == "==" and right is None and isinstance(left, Relation):
            return self.outcome(Test(self.key(left), "==", None), holds) if left.may_be_none else not holds
        others = right if sign == "in" and isinstance(right, list | tuple) else [right] * (sign == "==")
        if _is_model(left) and self.weigh(others)[0] and all(map(_is_model, others)):
            return (left in others) == holds
        if right is UNDEFINED and sign == "in":
            return not holds
        is_left_open = self.weigh(left)[1]
        is_right_open = self.weigh(list(right) if sign == "in" and isinstance(right, dict) else right)[1]
        if sign == "in" and isinstance(right, Record) and left not in right:
            is_right_open = True
        if sign == "==" and is_left_open and is_right_open and self.key(left) == self.key(right):
            return holds
        if sign == "in" and not isinstance(right, Unknown) and (not is_left_open or is_right_open):
            if left in right or not is_right_open:
                return (left in right) == holds
        elif not is_left_open and not is_right_open:
            return (left == right if sign == "==" else left < right if sign == "<" else left > right) == holds
        return self._undecided(sign, holds, left, right, (is_left_open, is_right_open))

    def _undecided(self, sign: str, holds: bool, left: Any, right: Any, are_open: tuple[bool, bool]) -> Any:
        if are_open == (False, True) and sign != "in":
            return self._undecided({"<": ">", ">": "<"}.get(sign, sign), holds, right, left, (True, False))
        if sign == "==" and not isinstance(left, Unknown) and not are_open[1] and not _may_equal(left, right):
            return not holds
        if sign == "in" and not right:
            return not holds
        if sign == "==" and isinstance(left, Unknown) and left.outcome and isinstance(right, bool):
            return self.outcome(left.outcome[0], left.outcome[1] == (right == holds))
        operands = tuple(right) if sign == "in" and isinstance(right, (list, tuple, dict)) else (right,)
        is_plain = not any(isinstance(each, (list, tuple, dict)) for each in operands)
        if are_open[1] or not is_plain or (sign == "in" and isinstance(right, str)):
            return self.outcome(Test(f"{self.key(left)} {sign} {self.key(right)}"), holds)
        return self.outcome(Test(self.key(left), sign, operands if sign == "in" else right), holds)

    def test(self, name: str, value: Any, args: tuple[Any, ...]) -> Any:
        if name in ("defined", "undefined"):
            if isinstance(value, Unknown) and not value.is_undefined:
                return self.outcome(Test(value.key, "defined"), name == "defined")
            return is_undefined(value) == (name == "undefined")
        if name in _COMPARISONS:
            return self.compare(name, value, args[0] if args else None)
        if name == "callable":
            return isinstance(value, Function)
        if isinstance(value, Unknown) or name not in _TESTS:
            return False if is_undefined(value) else self.outcome(Test(self.derived(value, name, *args).key))
        if isinstance(value, Relation) and name in ("string", "iterable", "sequence"):
            return False
        self.weigh(value)
        return bool(_JINJA.call_test(name, value, args))


def _repeats(name: str, value: Any, args: Any) -> int:
    """How many times the result of a filter or a method may hold its arguments."""
    if name == "replace":
        return str(value).count(str(args[0]) if args else "")
    if name in ("format", "indent"):
        return sum(map(str(value).count, "{%\n")) + 1
    return len(value) if name in ("join", "sum", "tojson") and isinstance(value, str | list | tuple | dict) else 1


def _is_model(value: object) -> bool:
    """Two `ref()`s to the project's own models are equal only if their names are."""
    return isinstance(value, Relation) and bool(value.table and value.table.dbt == "ref" and not value.table.schema)


def _may_equal(text: object, known: object) -> bool:
    """Whether some filling of a value's holes would make it equal to another."""
    if not isinstance(text, str) or not isinstance(known, str):
        return type(text) is type(known)
    return all(part in known for part in text.split(HOLE)[::2]) and not isinstance(text, Relation)


def _listed(value: Any) -> Any:
    """A view or a generator would be used up, or change under a loop."""
    if isinstance(value, Iterator) or type(value).__name__.startswith("dict_"):
        return list(value)
    return value
