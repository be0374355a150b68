"""Follow the tables that a batch of steps touches, to record them as it leaves them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from sqlguard.pipeline.walks import post_order
from sqlguard.runner.effects import DESTRUCTIVE, READS, Action
from sqlguard.runner.files import draft_of, stamp_of
from sqlguard.runner.plan import Plan
from sqlguard.runner.session import Found, Name, Part, Session
from sqlguard.runner.state import Made, Record
from sqlguard.runner.steps import Step

# Stands for a stamp or for contents that are the runs' own, and are yet to be measured.
_OWN = "own"
_STORING = {Action.CREATE, Action.INSERT, Action.UPDATE}


class Ledger:
    """`tables` has each as it was before the batch. What others had put in one by then never becomes the runs' own."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._graph, self._state = plan, plan.graph, plan.state
        self.tables: dict[Name, Made] = {}
        self._others_parts: dict[Name, set[Part]] = {}
        # Those that the batch has created or removed.
        self.fresh: set[Name] = set()

    def is_intact(self, table: Name) -> bool:
        return table in self.tables and self.tables[table].contents == _OWN and not self._others_parts.get(table)

    def watch(self, session: Session, step: Step) -> None:
        """A write can reach child tables, and SQL that cannot be read any table."""
        effects = self._graph.effects[step]

        def children(table: Name) -> Iterable[Name]:
            return session.dependants(found) if table not in self.tables and (found := session.find(table)) else ()

        anywhere = [made.name for made in self._state.every(Made) if made.stamp] if effects.unseen_at else []
        for table in list(post_order([*effects.written, *anywhere], children)):
            if table not in self.tables:
                self._watch(session, table)

    def _watch(self, session: Session, table: Name) -> None:
        found, made = session.find(table), self._state.made(table) or Made(table)
        if not found:
            made = replace(made, stamp=_OWN, contents=_OWN, lost_source="", old_count=None)
        elif made.stamp == found.stamp:
            if made.contents:
                session.keep_writers_out(found)
            is_same = made.contents and made.contents == session.contents(found)
            self._others_parts[table] = session.parts(found) - made.parts
            made = (
                replace(made, stamp=_OWN, contents=_OWN)
                if is_same
                else replace(made, stamp=_OWN, contents="", old_count=None)
            )
        self.tables[table] = made

    def renew(self, table: Name) -> None:
        self.fresh.add(table)
        steps = self.tables[table].steps if table in self.tables else ()
        self.tables[table], self._others_parts[table] = Made(table, _OWN, _OWN, steps=steps), set()

    def forget(self, tables: set[Name]) -> None:
        self.tables = {name: made for name, made in self.tables.items() if name not in tables}

    def finish(self, step: Step, is_whole: bool, in_place: set[Name]) -> None:
        """A step that stopped part of the way may or may not have renamed and replaced its tables."""
        effects, before, parts = self._graph.effects[step], dict(self.tables), dict(self._others_parts)
        for table, origin in effects.origins.items():
            if origin and is_whole:
                self.tables[table] = replace(before[origin], name=table)
                self._others_parts[table] = parts.get(origin, set())
            elif origin:
                self.tables[table] = replace(before[table], contents="")
            elif is_whole and table not in in_place:
                self.renew(table)
            # Only its first creator starts a built table's history.
            is_first = self._graph.creator.get(table) is step or (table not in self._plan.roles.built and not origin)
            self.tables[table] = replace(self.tables[table], steps=() if is_first else before[origin or table].steps)
        for table, actions in effects.shared.items():
            made = self.tables.get(table)
            is_kept = made and Action.KEEP in actions and made.stamp and not made.steps
            if made and (is_kept or actions - READS - {Action.KEEP}):
                steps = dict.fromkeys((*made.steps, self._plan.history.ids[step]))
                self.tables[table] = replace(made, steps=tuple(steps))

    def records(self, session: Session, steps: list[Step]) -> tuple[list[Record], list[Record]]:
        """Those to save, and those to forget."""
        saved: dict[Name, Made] = {}
        forgotten: list[Record] = []
        dropped = {table for step in steps for table in self._graph.effects[step].removes}
        for table, made in self.tables.items():
            if not (found := session.find(table)):
                if table in dropped and made.steps:
                    saved[table] = Made(table, steps=made.steps)
                elif (old := self._state.made(table)) and old.stamp:
                    forgotten.append(old)
            elif made.stamp == _OWN:
                saved[table] = self._measured(session, found, made)
            elif self._state.made(table):
                saved[table] = made
        for step in steps:
            for path in step.outputs:
                key, file = self._plan.written.made(path).name, step.folder / path
                if stamp := stamp_of(draft_of(file) if path == step.report else file):
                    saved[key] = Made(key, contents=stamp, steps=(self._plan.history.ids[step],))
            for name, why in self._sole_copies(step) if step in self._plan.roles.changes else ():
                if copy := saved.get(name) or self._state.made(name):
                    saved[name] = replace(copy, lost_source=why)
        return list(saved.values()), forgotten

    def _measured(self, session: Session, found: Found, made: Made) -> Made:
        parts = session.parts(found) - self._others_parts.get(found.name, set())
        # In SQLite and MySQL, others' views outlive a table that `--replace` let go.
        parts |= {part for part in made.parts if part.kind == "view"}
        if found.name in self.fresh:
            parts |= {Part("view", str(each)) for each in session.dependants(found)}
        contents = made.contents and session.contents(found)
        return replace(made, stamp=found.stamp, contents=contents, parts=frozenset(parts))

    def _sole_copies(self, change: Step) -> Iterator[tuple[Name, str]]:
        """The tables and files that were made from rows which a change then overwrote or removed."""
        graph = self._graph

        def copies(table: Name) -> Iterator[Name]:
            readers = graph.readers_before(change, table)
            for step in (*readers, change) if table in graph.effects[change].uses else readers:
                yield from (name for name, actions in graph.effects[step].uses.items() if actions & _STORING)
                if step.report:
                    yield self._plan.written.made(step.report).name

        def is_passing(table: Name) -> bool:
            return any(table in graph.effects[step].removes for step in graph.users.get(table, ()))

        for source, actions in graph.effects[change].shared.items():
            if actions & DESTRUCTIVE and source not in graph.effects[change].creates:
                for name in post_order(copies(source), lambda table: copies(table) if is_passing(table) else ()):
                    if name != source:
                        yield name, f"{change.node.name} changed {source} after it was read"
