"""The order that numbers in paths give, as in `01_archive.sql` and `02_purge.sql`."""

import re
from functools import cache

_NUMBERED = re.compile(r"(|v|step|part|stage|phase|\D*[-_. ])([0-9]{1,30}(?:[-._][0-9]{1,30})*)([a-z](?![a-z]))?")


@cache
def _number(name: str) -> tuple[str, tuple[int, ...], str] | None:
    """The words before a name's number, the number's parts, and a letter after it."""
    found = _NUMBERED.match(name.lower())
    return found and (found[1], tuple(map(int, re.split("[-._]", found[2]))), found[3] or "")


@cache
def is_numbered(path: str) -> bool:
    return any(map(_number, path.split("/")))


def numbered_before(path: str, other: str) -> bool | None:
    """Whether one script's number is the lower, in the folder where their paths part. None if numbers do not tell."""
    for name, other_name in zip(path.split("/"), other.split("/"), strict=False):
        if name != other_name:
            one, two = _number(name), _number(other_name)
            return one < two if one and two and one[0] == two[0] and one != two else None
    return None
