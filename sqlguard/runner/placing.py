"""Find the table that each name in a step means, among those that are there and those that will be."""

import re
from collections.abc import Collection
from functools import cache
from itertools import pairwise

from sqlguard.model.names import TableName, parse_name
from sqlguard.runner.effects import READS, Action, Effect, Effects
from sqlguard.runner.facts import Use
from sqlguard.runner.failures import Failure
from sqlguard.runner.session import Name, Session
from sqlguard.runner.statements import Statement
from sqlguard.runner.steps import Step
from sqlguard.runner.tracing import Tracer, granted_schemas

_NEW = (Action.CREATE, Action.KEEP)


class Placer:
    def __init__(self, steps: list[Step], session: Session, dialect: str) -> None:
        self._fold, self._path, self._exists = session.fold, session.search_path(), cache(session.has)
        self.effects = {step: Effects() for step in steps}
        tracer = Tracer(steps, session, dialect)
        uses = {step: list(tracer.trace(step, self.effects[step])) for step in steps}
        made = [
            (use.renamed_to or use.table, statement.code)
            for each in uses.values()
            for statement, use in each
            if statement and (use.renamed_to or use.action in _NEW) and not use.table.temporary
        ]
        self._schemas = {*session.schemas(), *(self._fold(new.schema, sql) for new, sql in made if not new.search_path)}
        self._schemas |= {self._schema(s.subject) for step in steps for s in step.statements if s.kind == "schema"}
        self._created = {self._place(table, sql, None) for table, sql in made}
        writes = (use.table for each in uses.values() for _, use in each if use.action not in READS)
        self._written = self._created | {self._place(table, "", self._created) for table in writes if table.name}
        for step in steps:
            self._add_uses(step, uses[step])
            self._add_rest(step)

    def _schema(self, written: str) -> str:
        return self._fold(parse_name(written).name, written)

    def _place(self, table: TableName, sql: str, to_come: Collection[Name] | None) -> Name:
        """A bare name is the first on the search path that is there or is `to_come`, which is None for a new table."""
        name = self._fold(table.name, sql)
        if table.schema and not table.search_path:
            return Name(self._fold(table.schema, sql), name)
        path = [Name(self._fold(schema, sql), name) for schema in table.search_path or self._path]
        if to_come is not None and len(path) > 1:
            path = [each for each in path if each in to_come or self._exists(each)] or path
        return next((each for each in path if each.schema in self._schemas), path[0])

    def _declared(self, step: Step, table: TableName) -> list[Name]:
        """A makefile's name may be in either case, and a bare one in its `schema` or where SQL would put it."""
        schema = table.schema or (step.node.pipeline.makefile.schema if step.node.pipeline else "")
        as_written = Name(schema or self._path[0], table.name)
        names = (
            self._place(TableName(table.name, schema), "", self._created),
            as_written,
            self._place(table, "", self._created),
        )
        return [name for name in names if name in self._created or self._exists(name)][:1] or list(names)

    def _add_uses(self, step: Step, uses: list[tuple[Statement | None, Use]]) -> None:
        effects, temporary = self.effects[step], set()
        effects.words = {word for each in step.statements for word in re.findall(r"\w+", each.spelling.lower())}
        ever_temporary = {use.table.name.lower() for _, use in uses if use.table.temporary}
        for statement, use in uses:
            table, key, is_drop = use.table, use.table.name.lower(), use.action == Action.DROP
            if not statement:
                effects.add(Effect(use.action, self._declared(step, table)[0]))
            elif table.unknown_name or table.unknown_schema:
                self._add_unseen(effects, statement, use)
            elif table.schema.lower() == "temp" or (table.temporary and use.action in _NEW):
                temporary.add(key)
            elif (key in temporary and not table.schema) or (is_drop and statement.words[1] == "TEMPORARY"):
                temporary -= {key} if is_drop else set()
            elif statement in step.config and use.action not in (*READS, Action.KEEP):
                why = "this runs before every step, so it may not change a stored table"
                step.faults.append(Failure(why, statement.where()))
            else:
                # On a first run, `DROP TABLE t; CREATE TABLE t` drops any `t` that is further down the search path.
                to_come = effects.creates if is_drop else self._created
                name = self._place(table, statement.code, None if use.action in _NEW else to_come)
                target = self._place(use.renamed_to, statement.code, None) if use.renamed_to else None
                # `DROP TABLE IF EXISTS t` often comes before a temp table of that name.
                if not (is_drop and key in ever_temporary and not self._exists(name)):
                    effects.add(Effect(use.action, name, statement, use.is_view, use.columns, target))

    def _add_unseen(self, effects: Effects, statement: Statement, use: Use) -> None:
        """A query that does not parse may read any table that its script names."""
        nested = {word for before, word in pairwise(statement.words) if before == "("}
        if use.action not in READS or not nested.isdisjoint(("INSERT", "UPDATE", "DELETE")):
            effects.unseen_at = effects.unseen_at or statement.where()
            effects.note_lasting(f"runs SQL that cannot be read at {statement.where()}")
            return
        for table in sorted(self._written - effects.uses.keys()):
            if table.name.lower() in set(re.findall(r"\w+", statement.spelling.lower())) - {statement.name}:
                effects.add(Effect(use.action, table, statement))

    def _add_rest(self, step: Step) -> None:
        effects = self.effects[step]
        effects.dropped_schemas = list(map(self._schema, effects.dropped_schemas))
        for statement in step.statements:
            for schema in map(self._schema, granted_schemas(statement)):
                for table in sorted(each for each in self._created if each.schema == schema):
                    effects.add(Effect(Action.ATTACH, table, statement))
            # PostgreSQL drops a function with the table whose rows it returns.
            for written in statement.names_after("SETOF") if statement.kind == "function" else ():
                if (table := self._place(parse_name(written), written, self._created)) in self._created:
                    effects.add(Effect(Action.ATTACH, table, statement))
        effects.loaded = {load.table: self._declared(step, parse_name(load.table))[0] for load in step.loads}
        effects.declared = [(self._declared(step, table), column) for table, column in step.declared]
        if not step.has_shell:
            return
        # Only its outputs tell what a shell command does.
        for (table, *_), column in effects.declared:
            if table not in effects.creates:
                action = Action.ALTER if column else Action.UPDATE if table in self._created else Action.CREATE
                effects.add(Effect(action, table))
        if not (step.declared or step.files):
            effects.note_lasting("runs a shell command, and declares no outputs")
