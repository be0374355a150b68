"""The failures that the command line turns into exit codes."""

from collections.abc import Iterable


class UsageError(Exception):
    """A bad argument, path, config or baseline. Exits 2."""


class NoSqlFound(UsageError):
    """The paths hold nothing to check. A gate must not pass on that."""


class PluginError(Exception):
    """A plugin failed to load, or one of its rules or reporters crashed. Exits 3."""


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """A clause naming the nearest known word, to follow an "unknown ..." message."""
    from difflib import get_close_matches

    choices = sorted(known)
    if nearest := get_close_matches(wrong.lower(), choices, n=1, cutoff=0.5):
        return f" (did you mean '{nearest[0]}'?)"
    return f" (expected one of: {', '.join(choices)})" if 0 < len(choices) <= 12 else ""
