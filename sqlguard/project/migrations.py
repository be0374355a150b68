"""Recognise migration scripts by their paths, and put them in version order."""

import re
from functools import cache
from typing import NamedTuple

_FOLDER = re.compile(r"(?:^|/)(?:[^/]*migrat[^/]*|changelogs?|changesets?|upgrades?|updates|versions|flyway)/", re.I)
_FLYWAY = re.compile(r"(?:^|(?<=/))[VUB]\d+(?:[._]\d+)*__[^/]*$", re.I)
_NUMBERED_STEP = re.compile(r"(?:^|(?<=/))\d[^/]*[._](?:up|down)\.\w+$", re.I)
_UNDO = re.compile(r"(?:^|[/._-])(?:down|undo|rollback|revert)(?:\.\w+$|/)|(?:^|/)U\d[\d._]*__", re.I)


class Migration(NamedTuple):
    folder: str
    order: tuple[tuple[int, int | str], ...]
    undoes: bool


@cache
def migration(path: str) -> Migration | None:
    if folder := _FOLDER.search(path):
        split = folder.end()
    elif named := _FLYWAY.search(path) or _NUMBERED_STEP.search(path):
        split = named.start()
    else:
        return None
    rest = path[split:]
    name = rest.rpartition("/")[2]
    if not re.search(r"\d", rest) or name.startswith("R__"):
        return None
    # Flyway orders by the version alone, whatever folder a file is in.
    version = name.partition("__")[0].replace("_", ".") if _FLYWAY.search(rest) else rest.rpartition(".")[0]
    pieces = re.findall(r"\d+|[^\W\d_]+", version.lower().removeprefix("v"))
    order = tuple((1, int(piece)) if piece.isdecimal() else (0, piece) for piece in pieces)
    return Migration(path[:split], order, bool(_UNDO.search(rest)))
