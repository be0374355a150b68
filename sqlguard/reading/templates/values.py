"""The values of a template, besides plain strings, numbers, lists and dicts."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from sqlguard.model.expansions import COPIED
from sqlguard.model.gaps import Cause
from sqlguard.model.names import TableName
from sqlguard.reading.excerpt import HOLE

# In the place of a start: no tag of the file has output the text yet.
UNPLACED = -1


class Piece(NamedTuple):
    """Some output, and where it came from, as in `Expansion`."""

    text: str
    start: int = UNPLACED
    end: int = COPIED
    path: str = ""
    line: int = 0


class Text(str):
    """The output of a macro or a block, which remembers where its pieces were written."""

    pieces: list[Piece]


def text_of(pieces: list[Piece]) -> Text:
    text = Text("".join([piece.text for piece in pieces]))
    text.pieces = pieces
    return text


def pieces_of(value: object) -> list[Piece]:
    return value.pieces if isinstance(value, Text) else [Piece(str(value))]


def placed(pieces: list[Piece], tag: tuple[int, int]) -> list[Piece]:
    """Text that was not written in the file is put down to the tag that outputs it."""
    return [Piece(each.text, *tag, each.path, each.line) if each.start == UNPLACED else each for each in pieces]


def joined(parts: Iterable[object]) -> str:
    parts = list(parts)
    if any(isinstance(part, Text) for part in parts):
        return text_of([piece for part in parts for piece in pieces_of(part)])
    return "".join(map(str, parts))


def sliced(text: Text, start: int, end: int) -> Text:
    pieces, at = [], 0
    for piece in text.pieces:
        cut = max(start - at, 0)
        if kept := piece.text[cut : max(end - at, 0)]:
            moved = piece.start + cut * (piece.end == COPIED and piece.start != UNPLACED)
            pieces.append(piece._replace(text=kept, start=moved, line=piece.line + piece.text.count("\n", 0, cut)))
        at += len(piece.text)
    return text_of(pieces)


class Test(NamedTuple):
    """Something that may be asked of an unknown value: `true`, `defined`, `==`, `<`, `>` or `in`."""

    subject: str
    operator: str = "true"
    operand: Any = None


class Unknown(str):
    """A value that only the real run has. As text it is a hole, so it can be joined to other text.

    `label` is shown to users. Values that have the same `key` are the same. `fault` says why it should be known.
    """

    label: str
    key: str
    fault: Cause | None = None
    # It is the outcome of this test, or with False of its opposite.
    outcome: tuple[Test, bool] | None = None
    # Nothing defines it, so it is false.
    is_undefined: bool = False


class Undefined:
    """A key, an attribute or an argument that is not there."""

    def __repr__(self) -> str:
        return ""

    def __bool__(self) -> bool:
        return False


UNDEFINED = Undefined()


class Record(dict[str, Any]):
    """An object of the host, such as dbt's `target`. What it does not list is unknown."""

    def __init__(self, label: str, /, **members: Any) -> None:
        super().__init__(members)
        self.label = label

    def __bool__(self) -> bool:
        return True


class Relation(str):
    """A table's name, which has attributes. One that was looked for in the database `may_be_none`."""

    table: TableName | None
    members: Record
    may_be_none: bool = False


class Function:
    """All that a template can call."""

    def __init__(self, call: Callable[..., Any]) -> None:
        self.call = call

    def __repr__(self) -> str:
        return HOLE


def is_open(value: object) -> bool:
    """Whether it is unknown, or is text of which a part is."""
    return isinstance(value, str) and HOLE in value


def is_undefined(value: object) -> bool:
    return value is UNDEFINED or (isinstance(value, Unknown) and value.is_undefined)
