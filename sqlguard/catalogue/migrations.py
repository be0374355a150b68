"""Recognise migration scripts by their paths, and put them in version order."""

import re
from functools import cache
from typing import NamedTuple

# `DbMigrations` is one, and `immigration` is not.
_FOLDER = re.compile(
    r"(?:^|/)(?:[^/]*(?<!im)(?<!\be)(?<!_e)migrat[^/]*|changelogs?|changesets?|changes|updates|versions|flyway"
    r"|(?:(?:db|schema|sql|version)[_-]?)?upgrades?|up(?:date|grade)[_-]?scripts|drizzle|evolutions/[^/]+)/",
    re.I,
)
_FLYWAY = re.compile(r"(?:^|(?<=/))(?P<kind>[VUB])(?P<version>\d+(?:[._]\d+)*)__[^/]*$", re.I)
# Flyway runs these on every migrate, when the versions have been applied.
_AFTER_ALL = re.compile(r"(?:^|/)(?:R__[^/]*|after(?:Migrate(?:Applied)?|Versioned)(?:__[^/]*|\.\w+))$")
_CALLBACK = re.compile(r"(?:^|/)(?:before|after)[A-Z][A-Za-z]+(?:__[^/]*|\.\w+)$")
_NUMBERED_STEP = re.compile(r"(?:^|(?<=/))\d[^/]*[._](?:up|down)\.\w+$", re.I)
_UNDO = re.compile(r"(?:^|[/._-])(?:downs?|undo|rollbacks?|revert)(?:\.\w+$|/)", re.I)
# The end of a description, and no mark of a direction.
_PHRASE = re.compile(r"(?:drill|break|count|shut|drop|mark|cool|lock|slow|wind|top|round|write)[_-]down\.\w+$", re.I)
_TEARDOWN = re.compile(r"tear_?down|uninstall|downgrade|rollback|destroy|reset|(?:drop|delete)[_-]?all", re.I)
_REPEATABLE = re.compile(r"/(?:repeatables?|views?|functions?|procs?|procedures?|routines?|triggers?)/", re.I)


class Migration(NamedTuple):
    folder: str
    order: tuple[tuple[int, int | str], ...]
    undoes: bool

    @property
    def is_versioned(self) -> bool:
        """Whether it starts with its number, as the tools that keep a server in step demand."""
        return bool(self.order and self.order[0][0])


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
    is_repeated = _REPEATABLE.search(path) or _AFTER_ALL.search(path)
    return bool(migration(path) or (_FOLDER.search(path) and not is_repeated))


def is_undo(path: str) -> bool:
    """Whether a script's path says that it takes a change back, or a whole schema down."""
    if step := migration(path):
        return step.undoes
    return _is_marked_undo(path) or bool(_TEARDOWN.search(path))


def _is_marked_undo(path: str) -> bool:
    if flyway := _FLYWAY.search(path):
        return flyway["kind"] in "Uu" or bool(_UNDO.search(path[: flyway.start()]))
    return bool(_UNDO.search(_PHRASE.sub("", path)))


@cache
def migration(path: str) -> Migration | None:
    if folder := _FOLDER.search(path):
        split = folder.end()
    elif named := _FLYWAY.search(path) or _NUMBERED_STEP.search(_PHRASE.sub("", path)):
        split = named.start()
    else:
        return None
    rest = path[split:]
    if not re.search(r"\d", rest) or _AFTER_ALL.search(rest) or _CALLBACK.search(rest):
        return None
    # Flyway orders by the version alone, whatever folder a file is in.
    flyway = _FLYWAY.search(rest)
    version = flyway["version"] if flyway else rest.rpartition(".")[0].lower().removeprefix("v")
    pieces = re.findall(r"\d+|[^\W\d_]+", version)
    order = tuple((1, int(piece)) if piece.isdecimal() else (0, piece) for piece in pieces)
    return Migration(path[:split], order, _is_marked_undo(rest))
