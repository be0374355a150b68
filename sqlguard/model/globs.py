"""Path patterns, spelled as in `.gitignore`."""

import re
from collections.abc import Iterable
from functools import cache

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


@cache
def _compile(pattern: str) -> re.Pattern[str]:
    pattern = pattern.replace("\\", "/").rstrip("/")
    anywhere = "/" not in pattern
    pieces = re.split(
        r"(\*\*/|\*\*|\*|\?)",
        pattern.removeprefix(".").removeprefix("/") if pattern.startswith(("./", "/")) else pattern,
    )
    body = "".join(_WILDCARDS.get(piece) or re.escape(piece) for piece in pieces)
    return re.compile("(?:.*/)?" * anywhere + body + "(?:/.*)?", re.S)


def path_matches(path: str, patterns: Iterable[str]) -> bool:
    """A pattern with no `/` matches at any depth, and one that matches a folder matches all that is in it."""
    return any(_compile(pattern).fullmatch(path) for pattern in patterns)
