"""Folders of numbered migrations, as Flyway, goose, dbmate, Prisma, golang-migrate and their like read them."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator
from functools import cache
from typing import NamedTuple

from sqlguard.files.vote import folder_of
from sqlguard.model.sources import SQL_ALONE, Checkout, Member, Order, SchemaSource, order_of, undoing

# Where tools look by default. `DbMigrations` is one, and `immigration` is not.
_OF_A_TOOL = r"[^/]*(?<!im)(?<!\be)(?<!_e)migrat[^/]*|changelogs?|changesets?|flyway|drizzle|evolutions/[^/]+"
# These lie beside a schema that new installations start from.
_UPGRADES = (
    r"updates|(?:[^/]*[_-])?patch(?:es)?|(?:(?:db|schema|sql|version)[_-]?)?upgrades?|up(?:date|grade)[_-]?scripts"
)
_FOLDER = re.compile(rf"(?:^|/)(?:(?P<tool>{_OF_A_TOOL})|(?P<upgrades>{_UPGRADES})|changes|versions)/", re.I)
_FLYWAY = re.compile(r"(?P<kind>[VU])(?P<version>\d+(?:[._]\d+)*)__", re.I)
# Flyway's repeatable migrations, baselines and callbacks are no steps of its series.
_BESIDE_FLYWAY = re.compile(r"R__|B\d[\d._]*__|(?:before|after)[A-Z][A-Za-z]+(?:__|\.\w+$)")
_REPEATABLE = re.compile(r"/(?:repeatables?|views?|functions?|procs?|procedures?|routines?|triggers?)/", re.I)
_DIRECTED = re.compile(r"\d.*(?:\.|(?P<loosely>_))(?P<direction>up|down)(?P<ending>\.\w+)$", re.I)
# A PostgreSQL extension names its upgrades `name--1.0--1.1.sql`.
_VERSIONED = re.compile(r"(?:^|(?<=/))[vV]?\d|(?<=--)\d(?=[^/]*--\d)")
# Diesel takes the dashes out of such a version, and its older ones have none.
_DIESEL = re.compile(r"^(\d{4})-(\d\d)-(\d\d)-(\d{6})")
# Alembic names a step by a random id, which says nothing of its order.
_REVISION = re.compile(r"(?=\d*[a-f])[\da-f]{12}_.*\.py$")
_UNDOES = r"(?:downs?|undo|rollbacks?|revert)"
_MARKED_UNDO = re.compile(rf"(?:^|[/.]){_UNDOES}[./]", re.I)
# This may be the end of a description instead, as in `add_thumbs_down.sql`.
_ENDS_IN_UNDO = re.compile(rf"[_-]{_UNDOES}(?:\.\w+$|/)", re.I)
_CODE = (".py", ".rb", ".js", ".cjs", ".mjs", ".ts", ".cs", ".go", ".java", ".kt", ".php", ".exs", ".sh", ".xml")


class _Step(NamedTuple):
    path: str
    # The folder that its series may take up, and the one that holds its number.
    home: str
    root: str
    order: Order
    is_flyway: bool
    is_versioned: bool
    has_tool: bool
    is_upgrade: bool

    @property
    def version(self) -> Order:
        return self.order[: next((at for at, piece in enumerate(self.order) if piece[0] != "#"), None)]


def members(checkout: Checkout) -> Iterator[tuple[str, Member]]:
    steps = [step for path in checkout.scripts if (step := _step(path, checkout.scripts))]
    others = (path for path in checkout.named(*_CODE) if path not in checkout.scripts)
    homes = {step.home for step in steps}
    steps += [s for path in others if (s := _step(path)) and s.is_versioned and (s.has_tool or s.home in homes)]
    series: dict[tuple[str, bool], list[_Step]] = defaultdict(list)
    for step in _with_flyway_folders_joined(steps):
        series[step.root, step.is_versioned].append(step)
    for (root, is_versioned), listed in series.items():
        yield from _series(checkout, root + "*" * (not is_versioned), listed)


def is_in_a_folder_of_migrations(path: str) -> bool:
    return _step(path) is not None


@cache
def _folder(folder: str) -> re.Match[str] | None:
    return _FOLDER.search(folder)


def _is_directed(folder: str, name: str, scripts: Container[str]) -> bool:
    """`01_warm_up.sql` is a migration only beside `01_warm_down.sql`."""
    if not (found := _DIRECTED.match(name)):
        return False
    stem = folder + name[: found.start("direction")]
    return not found["loosely"] or all(f"{stem}{each}{found['ending']}" in scripts for each in ("up", "down"))


def _step(path: str, scripts: Container[str] = ()) -> _Step | None:
    folder, name = folder_of(path), path.rpartition("/")[2]
    known, flyway = _folder(folder), _FLYWAY.match(name)
    is_named_by_tool = bool(flyway) or _is_directed(folder, name, scripts)
    if not (known or is_named_by_tool) or _BESIDE_FLYWAY.match(name):
        return None
    home = folder[: known.end()] if known else folder
    if _REVISION.match(name):
        return _Step(path, home, home, (), False, False, False, False)
    numbered = _VERSIONED.search(path, len(home))
    root = path[: numbered.start()] if numbered else home
    version = flyway["version"] if flyway else _DIESEL.sub(r"\1\2\3\4", path[len(root) :].rpartition(".")[0])
    order = order_of(version[1:] if numbered and version[0] in "vV" else version) if re.search(r"\d", version) else ()
    if not order and _REPEATABLE.search(path):
        return None
    has_tool = is_named_by_tool or bool(numbered and known and known["tool"])
    is_upgrade = bool(known and known["upgrades"] and not has_tool)
    return _Step(path, home, root, order, bool(flyway), bool(numbered), has_tool, is_upgrade)


def _with_flyway_folders_joined(steps: list[_Step]) -> Iterator[_Step]:
    """Flyway reads a folder with all those inside it, and refuses a version that stands twice."""
    roots: dict[tuple[str, Order], str] = {}
    apart = {s.home for s in steps if s.is_flyway and roots.setdefault((s.home, s.order), s.root) != s.root}
    return (step._replace(root=step.home) if step.is_flyway and step.home not in apart else step for step in steps)


def _series(checkout: Checkout, root: str, steps: list[_Step]) -> Iterator[tuple[str, Member]]:
    forward = {step.version for step in steps if not _ENDS_IN_UNDO.search(step.path)}
    undone = {step.path for step in steps if _undoes(step, forward)}
    applied = [step for step in steps if step.path not in undone]
    unread = [(step.order, step.path) for step in applied if checkout.scripts.get(step.path) not in SQL_ALONE]
    order, path = max(unread, default=((), ""))
    source = SchemaSource("migrations", root, all(step.has_tool for step in applied), unread=path, unread_order=order)
    newest = max((step.version for step in applied), default=())
    for step in steps:
        is_history = step.is_upgrade and step.is_versioned and step.version < newest
        yield (
            step.path,
            undoing(source, step.version)
            if step.path in undone
            else Member(source, step.order, role="history" if is_history else ""),
        )


def _undoes(step: _Step, forward: set[Order]) -> bool:
    """A name that only ends in such a word is an undo script if another of its version goes forward."""
    rest = step.path[len(step.home) :]
    if step.is_flyway:
        return rest.rpartition("/")[2][0] in "Uu" or bool(_MARKED_UNDO.search(folder_of(rest)))
    return bool(_MARKED_UNDO.search(rest) or (_ENDS_IN_UNDO.search(rest) and step.version in forward))
