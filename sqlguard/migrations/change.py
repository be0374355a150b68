"""What a change does to a project's migrations."""

import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import islice

from sqlguard.binding.binder import Binder, binder_of
from sqlguard.catalogue.catalogue import Catalogue
from sqlguard.catalogue.files import SqlFile
from sqlguard.lineage.mentions import Mentions
from sqlguard.model.findings import Location
from sqlguard.model.names import TableName
from sqlguard.model.sources import Member
from sqlguard.reading.patterns import COMMENT

_TOKEN = re.compile(rf"(?P<comment>{COMMENT})|(?P<quoted>'[^']*+'|\"[^\"]*+\")|\w++|\S")


class Change:
    """`touched` are the paths that differ. A migration has been applied if it was there before and is `released`."""

    def __init__(
        self,
        before: Catalogue,
        now: Catalogue,
        touched: Iterable[str],
        released: Container[str] | None,
        read: Callable[[Catalogue, str], str],
    ) -> None:
        self.before, self.now, self._read = before, now, read
        then, today = (_migrations(each, touched) for each in (before, now))
        self._released = released
        # A migration that is moved with its folder keeps its name.
        arrived = {_name(path, member): path for path, member in today.items() if path not in then}
        moves = {path: path if path in today else arrived.get(_name(path, each)) for path, each in then.items()}
        # Today's path of each applied migration that the change touches, by its earlier one. None if it is gone.
        self._applied = {old: new for old, new in moves.items() if self._is_released(old) and then[old].is_step}
        self.edited = {new: old for old, new in self._applied.items() if new}
        self.deleted = [old for old, new in self._applied.items() if not new]
        self.added = [path for path in today if path not in self.edited]

    def _is_released(self, path: str) -> bool:
        return self._released is None or path in self._released

    def applied(self, source: str) -> Iterator[tuple[str, Member]]:
        """Yield the migrations of a series that had been applied."""
        for path, member in _migrations(self.before, self.before.index.answer(("sources", source))).items():
            if member.is_step and self._is_released(path):
                yield path, member

    def has_made(self, path: str, names: Iterable[TableName]) -> bool:
        """Whether a table that a script makes, and that has had these names, is new with the change."""
        if old := self.edited.get(path):
            return not any(made.may_be(name) for name in names for made in self.before.index.summary(old).created)
        return path in self.added or bool(_migrations(self.now, [path]) and not self._is_released(path))

    def earlier(self, path: str) -> Binder:
        return binder_of(self.before.files[self.edited.get(path, path)], self.before)

    def first_edit(self, file: SqlFile, is_exact: bool) -> int | None:
        """Return where a script starts to differ. Unless `is_exact`, only in the SQL that goes forward."""
        old = self.earlier(file.path).file
        texts = self._read(self.before, old.path), self._read(self.now, file.path)
        was, now = (_tokens(each, text, is_exact) for each, text in zip((old, file), texts, strict=True))
        differing = (at for (_, before), (at, after) in zip(was, now, strict=False) if before != after)
        return next(differing, None)

    def deployed_uses(self, table: TableName, column: str, is_renamed: bool) -> Iterator[Location]:
        """Yield the first use of a table or column in each script that ran against the schema before the change."""
        mentions = Mentions(self.before, table, column.lower(), is_renamed)
        for path in mentions.paths():
            user = binder_of(self.before.files[path], self.before)
            summary = self.before.index.summary(path)
            if not (user.file.runs_once or summary.is_test):
                # Views and routines are deployed with the schema.
                routines = (at for at, each in enumerate(user.facts.statements) if each.stored and not summary.is_host)
                stored = {*user.file.view_statements, *routines}
                uses = (each for each in mentions.all_in(user, 0) if stored.isdisjoint(user.file.statements_at(each)))
                yield from islice(uses, 1)

    @cached_property
    def is_squash(self) -> bool:
        """Whether it replaces several migrations with others that have DDL for the same standing tables."""
        gone = {name for name in _tables(self.before, self.deleted) if self.before.table(TableName(name))}
        is_several = len(self.deleted) + len(self.edited) > 1
        return is_several and bool(gone) and gone <= _tables(self.now, [*self.added, *self.edited])


def _migrations(catalogue: Catalogue, paths: Iterable[str]) -> Mapping[str, Member]:
    members = ((path, catalogue.member(path)) for path in sorted(paths))
    return {path: each for path, each in members if each and each.source.kind == "migrations" and not each.undoes}


def _name(path: str, member: Member) -> str:
    return path.removeprefix(member.source.root)


def _tables(catalogue: Catalogue, paths: Iterable[str]) -> set[str]:
    summaries = list(map(catalogue.index.summary, paths))
    return {name for each in summaries for name in (*each.changed, *(made.name.lower() for made in each.created))}


def _tokens(file: SqlFile, text: str, is_exact: bool) -> Iterator[tuple[int, str]]:
    """Yield each token with its offset, and then the end. If `is_exact`, a token is a whole line."""
    for found in re.finditer(r".+\n?|\n", text) if is_exact else _TOKEN.finditer(text):
        if is_exact or not (found["comment"] or file.facts.is_undo(found.start())):
            yield found.start(), found[0] if is_exact or found["quoted"] else found[0].lower()
    yield max(len(text) - 1, 0), ""
