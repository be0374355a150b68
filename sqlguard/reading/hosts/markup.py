"""XML elements that know where their text and attributes are in the file."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from xml.parsers import expat

from sqlguard.reading.excerpt import Excerpt
from sqlguard.reading.hosts.code import character_offsets
from sqlguard.reading.hosts.host import Comment, Found, HostFile, Unread

_TAG = re.compile(r"""<(?>(?:[^>"']++|"[^"]*"|'[^']*')*)>""")
_ATTRIBUTE = re.compile(r"""(?:[\w.-]+:)?([\w.-]+)\s*=\s*(?:"([^"]*)"|'([^']*)')""")
_ESCAPE = re.compile(
    r"<!\[CDATA\[(?P<raw>.*?)\]\]>|<!--.*?-->|&#x(?P<hex>\w+);|&#(?P<decimal>\d+);|&(?P<name>\w+);", re.S
)
_ENTITIES = {"lt": "<", "gt": ">", "amp": "&", "quot": '"', "apos": "'"}


@dataclass(slots=True)
class Element:
    """Names have no prefixes."""

    source: Excerpt
    name: str
    attributes: dict[str, str]
    start: int
    end: int = 0
    children: list[Element] = field(default_factory=list)

    def find(self, name: str) -> Iterator[Element]:
        """Yield the elements of a name at any depth, in the file's order."""
        pending = self.children[::-1]
        while pending:
            element = pending.pop()
            pending += reversed(element.children)
            if element.name == name:
                yield element

    @property
    def tag_end(self) -> int:
        tag = _TAG.match(self.source.text, self.start)
        return tag.end() if tag else self.start

    @property
    def text(self) -> Excerpt:
        return _unescaped(self.source.slice(self.tag_end, max(self.tag_end, self.end)))

    def attribute(self, name: str) -> Excerpt | None:
        for found in _ATTRIBUTE.finditer(self.source.text, self.start, self.tag_end):
            if found[1] == name:
                return _unescaped(self.source.slice(*found.span(found.lastindex or 0)))
        return None


def read(file: HostFile, sql_in: Callable[[HostFile, Element], Iterator[Found]]) -> Iterator[Found]:
    try:
        document, comments = parse(file.whole)
    except ValueError as error:
        yield Unread(file.whole, str(error))
        return
    yield from comments
    yield from sql_in(file, document)


def around(before: str, inside: Excerpt, after: str) -> Excerpt:
    end = len(inside.text)
    return inside.edit([(0, 0, before), (end, end, after)])


def parse(source: Excerpt) -> tuple[Element, list[Comment]]:
    """Return an element that holds the root, and the comments. Each of those speaks of the next element."""
    data = source.text.encode(errors="replace")
    parser, offset = expat.ParserCreate("utf-8"), character_offsets(data)
    opened = [Element(source, "", {}, 0)]
    comments: list[tuple[Excerpt, Element]] = []
    waiting: list[Excerpt] = []

    def start(name: str, attributes: dict[str, str]) -> None:
        bare = {key.rpartition(":")[2]: value for key, value in attributes.items()}
        element = Element(source, name.rpartition(":")[2], bare, offset(parser.CurrentByteIndex))
        opened[-1].children.append(element)
        opened.append(element)
        comments.extend((each, element) for each in waiting)
        waiting.clear()

    def end(_: str) -> None:
        opened.pop().end = offset(parser.CurrentByteIndex)

    def comment(text: str) -> None:
        first = offset(parser.CurrentByteIndex) + len("<!--")
        waiting.append(source.slice(first, first + len(text)))

    def refuse(*_: object) -> None:
        raise ValueError("the file declares XML entities, which are not read")

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CommentHandler, parser.EntityDeclHandler = comment, refuse
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        raise ValueError(f"the file is not valid XML: {error}") from None
    return opened[0], [Comment(text, (element.start, element.end)) for text, element in comments]


def _unescaped(text: Excerpt) -> Excerpt:
    edits = []
    for found in _ESCAPE.finditer(text.text):
        if found["raw"] is not None:
            edits += [(found.start(), found.start("raw"), ""), (found.end("raw"), found.end(), "")]
        elif found["hex"] or found["decimal"]:
            character = chr(int(found["hex"], 16) if found["hex"] else int(found["decimal"]))
            edits.append((*found.span(), character.replace("\r", " ")))
        else:
            edits.append((*found.span(), _ENTITIES.get(found["name"], "")))
    return text.edit(edits)
