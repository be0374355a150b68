"""Tell when two names that hold placeholders are one name."""

import re

from sqlguard.model.names import TableName

# Those that a tool fills in from one set of values for all of a project's files. A call's arguments are left out.
_NAMED = re.compile(r"\{\{ ?(?:[\w.]+|(?:env_)?var\('\w+'\)) ?\}\}|\$\(\w+\)|\$\{[\w.:]+\}")
_PLAIN = re.compile(r"[\w.-]*")


def have_same_placeholders(used: TableName, defined: TableName) -> bool:
    """A table whose whole name is a placeholder is a parameter of its own file, and may be any."""
    is_named = bool(_NAMED.sub("", used.name)) and bool(_PLAIN.fullmatch(_NAMED.sub("", str(used))))
    return is_named and used.key == defined.key
