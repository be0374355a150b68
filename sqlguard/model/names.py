"""Table names, and the patterns that select them."""

import re
from fnmatch import fnmatchcase
from functools import cache
from typing import Literal

from msgspec import Struct

# Stands for whatever a fragment of SQL will be pasted into.
UNSEEN = "{...}"
# Where quotes keep a name's letter case: whether they did, or the server folds it. Empty where case may not count.
LetterCase = Literal["", "folded", "kept"]


class TableName(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False, cache_hash=True):
    """A table's name: unquoted, in the case written, qualified as far as it was written or placed."""

    name: str
    schema: str = ""
    database: str = ""
    temporary: bool = False
    # A placeholder stands in that part, so its text proves nothing.
    unknown_name: bool = False
    unknown_schema: bool = False
    unknown_database: bool = False
    # The dbt function that gave the name. The project's YAML places it.
    dbt: Literal["", "ref", "source", "this"] = ""
    # The search path in force, when it leaves more than one schema possible.
    search_path: tuple[str, ...] = ()
    letter_case: LetterCase = ""

    def __str__(self) -> str:
        if self.database:
            return f"{self.database}.{self.schema}.{self.name}"
        return f"{self.schema}.{self.name}" if self.schema else self.name

    @property
    def key(self) -> str:
        """The name with letter case removed."""
        return str(self).lower()

    @property
    def known_schema(self) -> str:
        return "" if self.unknown_schema else self.schema.lower()

    @property
    def known_database(self) -> str:
        return "" if self.unknown_database else self.database.lower()

    def may_be(self, other: TableName) -> bool:
        """Whether the names agree in every part that both of them give."""
        return (
            self.name.lower() == other.name.lower()
            and self.temporary == other.temporary
            and _agree(self.known_schema, other.known_schema)
            and _agree(self.known_database, other.known_database)
            and _agree(self.letter_case, other.letter_case)
            and (self.name == other.name or not self.letter_case == other.letter_case == "kept")
        )

    def matches(self, pattern: str) -> bool:
        """Match a pattern such as `audit.*` from the right, ignoring case and quoting.

        A part that the name leaves out matches when the pattern spells out the table's name.
        A part that holds a placeholder matches only a wildcard.
        """
        if self.temporary:
            return False
        wanted = split_name(pattern.lower())[::-1]
        parts = (
            (self.name, self.unknown_name),
            (self.schema, self.unknown_schema),
            (self.database.rpartition(".")[2], self.unknown_database),
        )
        spelled_out = "*" not in wanted[0] and "?" not in wanted[0]
        for position, (glob, (part, unknown)) in enumerate(zip(wanted, parts, strict=False)):
            if not glob or glob == "*":
                continue
            if unknown and not glob.endswith("*"):
                return False
            if part and not fnmatchcase(part.lower(), glob.replace("[", "[[]")):
                return False
            if not part and not spelled_out and (position == 1 or wanted[1] in ("", "*")):
                return False
        return True


def _agree(one: str, other: str) -> bool:
    return not one or not other or one == other


_PART = re.compile(r"""\s*(?:\[([^\]]*)\]|"([^"]*)"|([^.]*))\s*(?:\.|$)""")


@cache
def split_name(text: str) -> tuple[str, ...]:
    """The unquoted parts of a dotted name."""
    parts = [a or b or c.strip() for a, b, c in _PART.findall(text.replace("`", ""))]
    return tuple(parts[:-1] or parts)


def parse_name(text: str) -> TableName:
    *qualifiers, name = split_name(text)
    return TableName(name, qualifiers[-1] if qualifiers else "", ".".join(qualifiers[:-1]))
