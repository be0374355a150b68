"""Fit a table to the terminal's width."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import zip_longest
from shutil import get_terminal_size

from rich.cells import cell_len, chop_cells

_GAP = "  "
_NARROWEST = 6
_MOST_LINES = 6
# A line may end after a space, or else after a part of a name or a path.
_WORDS = re.compile(r"\S+\s*|\s+")
_PARTS = re.compile(r".+?(?:[./_]+|[a-z](?=[A-Z])|$)")
_ITEM_ENDS = re.compile(r"(?<=, )|(?<=; )|(?<= -> )")


def fitted_lines(cells: list[list[str]]) -> Iterator[str]:
    """The first row is the header. Long cells are wrapped, and long lists cut."""
    room = get_terminal_size().columns
    paths = [""] * len(cells)
    if cells[0][0] == "WHERE" and sum(_natural(cells)) + len(_GAP) * (len(cells[0]) - 1) > room:
        # A wrapped path could not be clicked, so each stands whole above its rows.
        paths = ["", *(row[0].rpartition(":")[0] for row in cells[1:])]
        cells = [["LINE", *cells[0][1:]], *([_GAP + row[0].rpartition(":")[2], *row[1:]] for row in cells[1:])]
    widths = _shrunk(_natural(cells), room - len(_GAP) * (len(cells[0]) - 1))
    fit, is_any_cut = cache(_fit), False
    for row, path, last_path in zip(cells, paths, ["", *paths], strict=False):
        if path != last_path:
            yield path
        fits = [fit(cell, width) for cell, width in zip(row, widths, strict=True)]
        is_any_cut |= any(is_cut for _, is_cut in fits)
        for line in zip_longest(*(lines for lines, _ in fits), fillvalue=""):
            padded = (text + " " * (width - cell_len(text)) for text, width in zip(line, widths, strict=True))
            yield _GAP.join(padded).rstrip()
    if is_any_cut:
        yield from _wrapped("Long lists were cut to fit. A pipe or `--output FILE` gets them whole.", room)


def _natural(cells: list[list[str]]) -> list[int]:
    return [max(map(cell_len, set(column))) for column in zip(*cells, strict=True)]


def _shrunk(widths: list[int], room: int) -> list[int]:
    """The narrow columns keep their widths, and the others share what is left."""
    shrunk = list(widths)
    for done, at in enumerate(sorted(range(len(widths)), key=widths.__getitem__)):
        shrunk[at] = min(widths[at], max(room // (len(widths) - done), _NARROWEST))
        room -= shrunk[at]
    return shrunk


def _fit(text: str, width: int) -> tuple[list[str], bool]:
    """A cell's lines, and whether items were left out. A list's first and last items are always kept."""
    if cell_len(text) <= width:
        return [text], False
    items = _ITEM_ENDS.split(text)
    lines = _wrapped(text, width)
    if len(lines) <= _MOST_LINES or len(items) < 4:
        return lines, False
    separator = " -> " if items[-2].endswith(" -> ") else items[-2][-2:]

    def with_first(kept: int) -> list[str]:
        return _wrapped(f"{''.join(items[:kept])}({len(items) - kept - 1:,} more){separator}{items[-1]}", width)

    kept = 1
    while kept < len(items) - 2 and len(with_first(kept + 1)) <= _MOST_LINES:
        kept += 1
    return with_first(kept), True


def _wrapped(text: str, width: int) -> list[str]:
    lines = [""]
    for word in _WORDS.findall(text):
        parts = [word] if cell_len(word.rstrip()) <= width else _PARTS.findall(word)
        for part in parts:
            for piece in [part] if cell_len(part.rstrip()) <= width else chop_cells(part, width):
                if cell_len((lines[-1] + piece).rstrip()) > width:
                    lines.append("")
                lines[-1] += piece
    return [line.rstrip() for line in lines]
