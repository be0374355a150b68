"""The text that an expression may have: parts of literals, with placeholders for what is unknown."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from sqlguard.model import limits
from sqlguard.reading.excerpt import Excerpt, joined

NO_LITERAL = -1


class Part(NamedTuple):
    excerpt: Excerpt
    # Where the literal that it is from starts.
    literal: int = NO_LITERAL
    # The branches and loops that decide whether it is there.
    conditions: frozenset[int] = frozenset()


Text = tuple[Part, ...]
# One text for each path through the code, of enough paths to show every literal.
Value = list[Text]

# A list is kept as one text, so that it is built up as a string is: LIST, then ITEM before each of its items.
LIST, ITEM = Excerpt(""), Excerpt("")
# What a string builder starts with.
BUILDER = Part(Excerpt(""))
EMPTY_LIST: Value = [(Part(LIST),)]
_ITEM: Value = [(Part(ITEM),)]


def concatenated(values: Iterable[Value]) -> Value:
    return joined(list(values))


def is_list(value: Value) -> bool:
    return any(part.excerpt is LIST or part.excerpt is ITEM for text in value[:1] for part in text)


def is_builder(value: Value) -> bool:
    return any(part is BUILDER for text in value[:1] for part in text[:1])


def with_items(value: Value, items: Iterable[Value]) -> Value:
    return concatenated([value, *(each for item in items for each in (_ITEM, item))])


def items_of(text: Text) -> Iterator[Text]:
    """Yield a list's items. A string is its only item."""
    item: list[Part] = []
    for part in text:
        if part.excerpt is ITEM or part.excerpt is LIST:
            if item:
                yield tuple(item)
            item = []
        else:
            item.append(part)
    if item:
        yield tuple(item)


def separated(items: Value, separator: Value) -> Value:
    """Return a list's items as one string."""
    return [
        tuple(part for at, item in enumerate(items_of(text)) for part in (*separator[0] * bool(at), *item))
        for text in items
    ]


def literals_in(text: Text) -> set[int]:
    return {part.literal for part in text} - {NO_LITERAL}


def is_known(value: Value) -> bool:
    return any(part.literal != NO_LITERAL for text in value for part in text)


def constant(value: Value) -> str | None:
    is_constant = len(value) == 1 and all(part.literal != NO_LITERAL for part in value[0])
    return "".join(part.excerpt.text for part in value[0]) if is_constant else None


def either(values: list[Value], conditions: frozenset[int], before: Value | None = None) -> Value:
    """Return the value after some branches. What it had `before` them does not depend on which is taken."""
    older = {id(part) for text in before or () for part in text}
    kept: Value = []
    shown: set[int] = set()
    for text in (text for value in values for text in value):
        if (literals := literals_in(text)) - shown and len(kept) < limits.STRING_VARIANTS:
            kept.append(text)
            shown |= literals
    return [
        tuple(each if id(each) in older else each._replace(conditions=each.conditions | conditions) for each in text)
        for text in kept or values[0][:1]
    ]


def substituted(template: Value, pattern: re.Pattern[str], fill: Callable[[int, re.Match[str]], Value | str]) -> Value:
    """Return a template with its matches filled. `fill` gets each with its number, and gives a value or a stand-in."""
    results: Value = []
    for text in template:
        terms: list[Value] = []
        number = 0
        for part in text:
            done, whole = 0, part.excerpt
            for match in pattern.finditer(whole.text) if part.literal != NO_LITERAL else ():
                filled = fill(number, match)
                number += match.lastgroup != "escape"
                if isinstance(filled, str):
                    filled = [(Part(whole.stand_in(*match.span(), filled)),)]
                terms += [[(part._replace(excerpt=whole.slice(done, match.start())),)], filled]
                done = match.end()
            terms.append([(part._replace(excerpt=whole.slice(done, len(whole.text))) if done else part,)])
        results += concatenated(terms)
    return results[: limits.STRING_VARIANTS]
