"""Find the scripts whose findings an edit of other scripts may change. It goes by names, and errs towards more."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from sqlguard.catalogue.topics import key_of
from sqlguard.keys.keys import MIN_FILES
from sqlguard.keys.kinds import scripts_in_doubt
from sqlguard.model.names import TableName
from sqlguard.model.summary import Stage, Summary
from sqlguard.model.votes import Vote
from sqlguard.project.project import Project


class Edit(NamedTuple):
    """A script before and after. One that is added or deleted has an empty summary on the other side."""

    path: str
    before: Summary
    after: Summary
    # As it is now, in lower case.
    text: str


def affected(project: Project, edits: list[Edit]) -> set[str]:
    reach = _Reach(project, edits)
    users = reach.users()
    doubted = (path for edit in edits for path in scripts_in_doubt(project.catalogue, edit.before, edit.after))
    return {*users, *doubted, *reach.removers(users), *reach.dissenters(), *reach.cycle_heads(), *project.makefiles}


class _Reach:
    """Names are compared by their last part, so a table that moves to another schema is still met."""

    def __init__(self, project: Project, edits: list[Edit]) -> None:
        self._project, self._edits = project, edits

    def _names(self, tables: Iterable[TableName], path: str) -> set[str]:
        return {key_of(self._project.catalogue.placement, table, path) for table in tables}

    @cached_property
    def _follows_values(self) -> bool:
        """A rule that is told of columns may follow their values, so what fills a table matters to its readers."""
        if not any(active.options for active in self._project.config.rules):
            return False
        from sqlguard.check.patterns import patterns_of

        return any(each.kind == "column" for active in self._project.config.rules for each in patterns_of(active))

    def _shaped(self, summary: Summary, path: str) -> set[str]:
        """What a script has a say in: what it creates, alters or drops, and what its keys and triggers hang on."""
        accesses = summary.accesses
        made = (each.table for each in accesses if each.stage == Stage.CREATES)
        names = self._names((*summary.created, *made), path).union(summary.changed, summary.routines, summary.triggered)
        used = self._names((*summary.read, *summary.written), path)
        names |= self._names((each.table for each in accesses if each.is_table), path) - used
        if summary.written and self._follows_values:
            names |= self._names(summary.written, path)
        return names

    def users(self) -> set[str]:
        """Those that name what the edits shape, or what is built on that in turn."""
        pending = {
            name for edit in self._edits for side in (edit.before, edit.after) for name in self._shaped(side, edit.path)
        }
        index = self._project.catalogue.index
        found: set[str] = set()
        names: set[str] = set()
        while pending:
            names.add(name := pending.pop())
            for path in index.namers(name):
                if path not in found:
                    found.add(path)
                    pending |= self._shaped(index.summary(path), path) - names
        return found

    def removers(self, users: set[str]) -> Iterator[str]:
        """Those that drop or rename something that an edited script names, or that one of `users` may now mean."""
        project = self._project
        scripts = {edit.path: edit.after for edit in self._edits} | {path: project.summaries[path] for path in users}
        tables = [
            project.catalogue.placement.place(table, path)
            for path, summary in scripts.items()
            for table in (*summary.read, *summary.written)
        ]
        names: set[str] = set()
        paths: set[str] = set()
        while tables:
            if (name := tables.pop().name.lower()) not in names:
                names.add(name)
                for path in set(project.catalogue.paths(TableName(name))) - paths:
                    paths.add(path)
                    summary = project.summaries[path]
                    if summary.read and any(access.is_view for access in summary.accesses):
                        tables += [project.catalogue.placement.place(table, path) for table in summary.read]
        text = "\n".join(edit.text for edit in self._edits)
        for path in paths:
            if names.intersection(project.summaries[path].changed):
                removed = ((each.table.name.lower(), each.column.lower()) for each in project.script(path).removals)
                if any(table in names and (users or (column or table) in text) for table, column in removed):
                    yield path

    def dissenters(self) -> Iterator[str]:
        """Those that join a pair of tables in one way, while an edit adds or withdraws a vote for some way."""
        added: set[_Ballot] = set()
        changed: set[_Ballot] = set()
        for edit in self._edits:
            before, after = (
                {self._ballot(vote, edit.path) for vote in side.votes} for side in (edit.before, edit.after)
            )
            added |= after - before
            changed |= after ^ before
        withdrawn = changed - added
        for tables in {ballot.tables for ballot in changed}:
            ballots: dict[_Ballot, list[str]] = defaultdict(list)
            for path, vote in self._project.catalogue.index.votes(TableName(min(tables)), TableName(max(tables))):
                ballots[self._ballot(vote, path)].append(path)
            for ballot, paths in ballots.items():
                if ballot in withdrawn and len(set(paths)) < MIN_FILES:
                    yield from paths
                # A vote for one's own way does no harm, and nor does any while all agree.
                if len(ballots) > 1 and (
                    ballot not in added or any(each in added for each in ballots.keys() - {ballot})
                ):
                    yield from paths

    def _ballot(self, vote: Vote, path: str) -> _Ballot:
        (left,), (right,) = self._names([vote.left], path), self._names([vote.right], path)
        keys = frozenset(frozenset(((left, one), (right, other))) for one, other in vote.pairs)
        return _Ballot(frozenset((left, right)), keys)

    def cycle_heads(self) -> Iterator[str]:
        """Those at which a cycle through an edited script is reported."""
        from sqlguard.pipeline.cycles import links_of

        project = self._project
        for edit in self._edits:
            for node in project.nodes.in_file(edit.path) if edit.after.written else ():
                if cycle := project.makers.cycle(node):
                    yield from (link.location.path for link in links_of(project.nodes, cycle))


class _Ballot(NamedTuple):
    tables: frozenset[str]
    keys: frozenset[frozenset[tuple[str, str]]]
