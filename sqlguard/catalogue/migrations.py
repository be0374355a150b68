"""Recognise migration scripts by their paths, and put them in version order."""

import re
from functools import cache
from typing import NamedTuple

_FOLDER = re.compile(
    r"(?:^|/)(?:[^/]*migrat[^/]*|changelogs?|changesets?|changes|upgrades?|updates|versions|flyway)/", re.I
)
_FLYWAY = re.compile(r"(?:^|(?<=/))[VUB]\d+(?:[._]\d+)*__[^/]*$", re.I)
_NUMBERED_STEP = re.compile(r"(?:^|(?<=/))\d[^/]*[._](?:up|down)\.\w+$", re.I)
_UNDO = re.compile(r"(?:^|[/._-])(?:down|undo|rollback|revert)(?:\.\w+$|/)|(?:^|/)U\d[\d._]*__", re.I)
_TEARDOWN = re.compile(r"tear_?down|uninstall|downgrade|rollback|destroy|reset|(?:drop|delete)[_-]?all", re.I)
_REPEATABLE = re.compile(r"/R__|/(?:repeatables?|views?|functions?|procs?|procedures?|routines?|triggers?)/", re.I)


class Migration(NamedTuple):
    folder: str
    order: tuple[tuple[int, int | str], ...]
    undoes: bool


def runs_after(path: str, other: str) -> bool | None:
    """Whether one migration runs after another. None unless version numbers in one series tell."""
    one, two = migration(path), migration(other)
    if not one or not two or one.folder != two.folder:
        return None
    for mine, theirs in zip(one.order, two.order, strict=False):
        if mine != theirs:
            return mine > theirs if mine[0] or theirs[0] else None
    return len(one.order) > len(two.order)


def runs_once(path: str) -> bool:
    """Whether a script is a migration, with a version or not yet given one."""
    return bool(migration(path) or (_FOLDER.search(path) and not _REPEATABLE.search(path)))


def is_undo(path: str) -> bool:
    """Whether a script's path says that it takes a change back, or a whole schema down."""
    return bool(_UNDO.search(path) or (not migration(path) and _TEARDOWN.search(path)))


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
