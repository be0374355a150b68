"""What a reader of one kind of file is given, and what it gives back."""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from msgspec import Struct

from sqlguard.model.facts import Miscounted
from sqlguard.model.secrets import Constant
from sqlguard.reading.excerpt import Excerpt, Holes

# How much a reader knows of some text. Rules claim less of each than of the one before.
#   script     It is SQL and nothing else, as a `.sql` file is.
#   run        A string that is handed to a database.
#   statement  A string that shows all its tables, but may yet get more clauses.
#   piece      A string that may be pasted into any other.
#   mixed      Strings from several branches, which may never meet.
#   undo       A string that takes a migration back.
# A `step` of a migration runs in its turn, and a `guarded step` may not.
Certainty = Literal["script", "run", "statement", "piece", "mixed", "undo", "step", "guarded step"]


class Sql(NamedTuple):
    text: Excerpt
    certainty: Certainty = "script"


class Comment(NamedTuple):
    """One in the host's own style, which may be an ignore comment. It speaks of the range `covers` of the file."""

    text: Excerpt
    covers: tuple[int, int]


class Unread(NamedTuple):
    """A stretch that seems to hold SQL, and that the reader could not take apart."""

    text: Excerpt
    reason: str


Found = Sql | Comment | Unread | Miscounted


class HostFile:
    def __init__(self, text: str, holes: Holes) -> None:
        self.text, self.whole, self.holes = text, Excerpt(text), holes
        # A reader adds those that it pastes into SQL, by their starts.
        self.constants: dict[int, Constant] = {}

    def unknown(self, name: str = "...") -> str:
        """Return a placeholder for text that is not known until run time.

        Findings show its name, which must be no data.
        """
        return self.holes.marker(f"{{{name}}}")


def may_hold_sql(data: bytes) -> bool:
    """Whether a file has the words of a statement at the start of a string or a line."""
    from sqlguard.reading.hosts.scanning import has_statement

    return has_statement(data)


class Host(Struct, frozen=True, eq=False):
    """A kind of file that has SQL inside it. `read` is called only for files that pass `may_hold`.

    `dialect` is the likeliest one, where neither the config nor the file's own signs name another.
    """

    name: str
    endings: tuple[str, ...]
    read: Callable[[HostFile], Iterable[Found]]
    may_hold: Callable[[bytes], bool] = may_hold_sql
    dialect: str = ""
