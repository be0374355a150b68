"""What a `sqmake.yml` says. Positions are character offsets into its text, and paths are from the project root."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

FILE_NAMES = ("sqmake.yml", "sqmake.yaml")


class Text(Struct, frozen=True):
    """A scalar of the file, and where it stands."""

    value: str = ""
    start: int = 0
    end: int = 0


class Command(Struct, frozen=True):
    """A `data` command loads `file` into `table`, between `code` and `cleanup`."""

    type: Literal["sql", "sh", "data"]
    start: int
    code: Text | None = None
    file: Text | None = None
    table: Text | None = None
    cleanup: Text | None = None
    system_shell: bool = False

    @property
    def sql_parts(self) -> list[Text]:
        """What the makefile itself says that it does to the database, in running order."""
        return [text for text in (self.code, self.table, self.cleanup) if text and self.type != "sh"]


class Output(Struct, frozen=True):
    """`name` is a file's path, or the name of the table that is made or gains `column`."""

    name: Text
    is_file: bool = False
    column: Text | None = None


class Task(Struct, frozen=True):
    name: Text
    commands: tuple[Command, ...] = ()
    outputs: tuple[Output, ...] = ()
    depends_on: tuple[Text, ...] = ()


class Include(Struct, frozen=True):
    namespace: Text
    file: Text


class Fault(Struct, frozen=True):
    """Something that keeps a pipeline from running."""

    path: str
    at: Text
    message: str


class Makefile(Struct):
    db: str = ""
    schema: str = ""
    tasks: list[Task] = []
    includes: list[Include] = []
    # What is malformed, and so was left out.
    faults: list[tuple[Text, str]] = []


def makefiles_among(paths: Iterable[str]) -> list[str]:
    return [path for path in paths if path.endswith(FILE_NAMES) and path.rpartition("/")[2] in FILE_NAMES]
