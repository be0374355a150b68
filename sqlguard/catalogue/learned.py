"""What the project's scripts show of names by using them, with or without DDL."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlguard.catalogue.catalogue import Catalogue
from sqlguard.catalogue.lookup import ObjectKind
from sqlguard.catalogue.places import are_apart
from sqlguard.model.names import TableName
from sqlguard.model.slips import Likelihood, changed_word, is_plural_pair, likelihood

_USES_SAMPLED = 20


def copies_of_slip(catalogue: Catalogue, wrong: str, right: str, path: str, is_close: bool) -> int | None:
    """How many other scripts have a name that may be a slip. None if the project shows it to be a name of its own.

    Scripts are copied with their slips. So where the evidence `is_close`, others that each have the name once count for
    nothing against a spelling that is far more common, or that is more common and in this script too.
    """
    index, typed = catalogue.index, wrong.lower()
    scripts = len(index.scripts_with(typed))
    is_likely = likelihood(wrong, right) == Likelihood.LIKELY
    rivals = index.scripts_with(right.lower())
    if scripts > 1 and not (is_close and is_likely and len(rivals) > (1 if path in rivals else 2) * scripts):
        return None
    # Of two rare names that are only somewhat alike, neither is the slip.
    is_weak = not is_likely or (len(wrong) == len(right) and sorted(typed) != sorted(right.lower()))
    if is_weak and not index.is_settled(right.lower()) and len(rivals) < 2:
        return None
    # `list_date` is no slip for `last_date` where other names have `list` in them.
    word = "" if is_plural_pair(wrong, right) else changed_word(wrong, right)
    return None if word and set(index.names_with(word)) - {typed} else scripts - 1


class Meaning(NamedTuple):
    """A known name, and a file that defines it or else uses it."""

    name: str
    path: str
    is_defined: bool


def meaning(catalogue: Catalogue, kind: ObjectKind, name: TableName, right: str) -> Meaning | None:
    """The known object called `right`, if a name may be a slip for it."""
    alike = [entry for entry in _mentions(catalogue, kind, TableName(right)) if _may_be_beside(entry[0], name)]
    if not alike:
        return None
    found, where, is_made = max(alike, key=lambda entry: entry[2])
    rating = likelihood(name.name, right)
    # Where the project defines the one form, the other is not just someone else's object.
    if is_made and is_plural_pair(name.name, right) and (kind == "procedure" or (name.schema and found.schema)):
        rating = Likelihood.POSSIBLE
    is_established = (is_made or len(alike) > 1) and (kind != "function" or bool(name.schema))
    return Meaning(found.name, where, is_made) if rating == Likelihood.LIKELY or (rating and is_established) else None


def _may_be_beside(one: TableName, other: TableName) -> bool:
    """Two placeholders most likely stand for two schemas."""
    return not are_apart(one, other) and len({one.schema.lower(), other.schema.lower()} - {""}) < 2


def _mentions(catalogue: Catalogue, kind: ObjectKind, name: TableName) -> Iterator[tuple[TableName, str, bool]]:
    """Objects of a name, each with a file, and whether that defines it. A few uses are enough."""
    index = catalogue.index
    if kind == "table":
        yield from ((made, path, True) for made, path in index.creators(name))
        for path in sorted({*index.readers(name), *index.writers(name)})[:_USES_SAMPLED]:
            summary = index.summary(path)
            used = {each.key: each for each in (*summary.read, *summary.written) if name.may_be(each) and not each.dbt}
            yield from ((each, path, False) for each in used.values())
    else:
        for path in (*index.definers(name), *index.callers(name)[:_USES_SAMPLED]):
            made, called = index.summary(path).routine_names
            yield from ((each, path, each in made) for each in dict.fromkeys(made + called) if name.may_be(each))
