"""Find the table that each name in a step means, among those that are there and those that will be."""

import re
from collections.abc import Collection
from functools import cache
from itertools import pairwise

from sqlguard.model.names import TableName, parse_name
from sqlguard.runner.effects import CREATING, READS, Action, Effect
from sqlguard.runner.facts import Use
from sqlguard.runner.failures import Failure
from sqlguard.runner.session import Name, Session
from sqlguard.runner.statements import Statement
from sqlguard.runner.steps import RunStep
from sqlguard.runner.tracing import Tracer, granted_schemas


class Placer:
    def __init__(self, steps: list[RunStep], session: Session, dialect: str) -> None:
        self._fold, self._path, self._exists = session.fold, session.search_path(), cache(session.has)
        tracer = Tracer(steps, session, dialect)
        self._uses = {step: list(tracer.trace(step)) for step in steps}
        every = [(use, use.statement.code) for uses in self._uses.values() for use in uses if use.statement]
        made = [(use.renamed_to or use.table, sql) for use, sql in every if use.renamed_to or use.action in CREATING]
        self._schemas = {*session.schemas(), *(self._fold(new.schema, sql) for new, sql in made if not new.search_path)}
        self._schemas |= {self._schema(s.subject) for step in steps for s in step.statements if s.kind == "schema"}
        self._created = {self._place(table, sql, None) for table, sql in made if not table.temporary}
        writes = ((use.table, sql) for use, sql in every if use.action not in READS and not use.table.unknown_name)
        self._written = self._created | {self._place(table, sql, self._created) for table, sql in writes}

    def fill_in_effects(self) -> None:
        for step, uses in self._uses.items():
            self._add_uses(step, uses)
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

    def _declared(self, step: RunStep, table: TableName) -> list[Name]:
        """A makefile's name may be in either case, and a bare one in its `schema` or where SQL would put it."""
        schema = table.schema or (step.node.pipeline.makefile.schema if step.node.pipeline else "")
        in_schema, bare = (self._place(each, "", self._created) for each in (TableName(table.name, schema), table))
        names = [in_schema, Name(schema or self._path[0], table.name), bare]
        return [name for name in names if name in self._created or self._exists(name)][:1] or names

    def _add_uses(self, step: RunStep, uses: list[Use]) -> None:
        effects, temporary = step.effects, set()
        ever_temporary = {use.table.name.lower() for use in uses if use.table.temporary}
        for action, table, statement, columns, renamed_to in uses:
            key, is_drop = table.name.lower(), action == Action.DROP
            if not statement:
                effects.add(Effect(action, self._declared(step, table)[0]))
            elif table.name == "*":
                effects.dropped_schemas.append(self._fold(table.schema, statement.code))
                effects.lasting.append(f"drops a schema at {statement.where()}")
            elif table.unknown_name or table.unknown_schema:
                self._add_unread(step, statement, action)
            elif table.schema.lower() == "temp" or (table.temporary and action in CREATING):
                temporary.add(key)
            elif (key in temporary and not table.schema) or (is_drop and statement.words[1] == "TEMPORARY"):
                temporary -= {key} if is_drop else set()
            elif statement in step.config and action not in (*READS, Action.KEEP):
                why = "this runs before every step, so it may not change a stored table"
                step.faults.append(Failure(why, statement.where()))
            else:
                # On a first run, `DROP TABLE t; CREATE TABLE t` drops any `t` that is further down the search path.
                to_come = effects.creates if is_drop else self._created
                name = self._place(table, statement.code, None if action in CREATING else to_come)
                target = self._place(renamed_to, statement.code, None) if renamed_to else None
                # `DROP TABLE IF EXISTS t` often comes before a temp table of that name.
                if not (is_drop and key in ever_temporary and not self._exists(name)):
                    effects.add(Effect(action, name, statement, columns, target))

    def _add_unread(self, step: RunStep, statement: Statement, action: Action) -> None:
        """A query that does not parse may read any table that it names."""
        nested = {word for before, word in pairwise(statement.words) if before == "("}
        if action not in READS or not nested.isdisjoint(("INSERT", "UPDATE", "DELETE")):
            step.effects.unread.append(statement.where())
            step.effects.lasting.append(f"runs SQL that cannot be read at {statement.where()}")
            return
        words = set(re.findall(r"\w+", statement.spelling.lower())) - {statement.name}
        for table in sorted(each for each in self._written - step.effects.uses.keys() if each.name.lower() in words):
            step.effects.add(Effect(action, table, statement))

    def _add_rest(self, step: RunStep) -> None:
        effects = step.effects
        effects.words = {word for each in step.statements for word in re.findall(r"\w+", each.spelling.lower())}
        for statement in step.statements:
            schemas = map(self._schema, granted_schemas(statement))
            tables = {table for schema in schemas for table in self._created if table.schema == schema}
            if statement.kind == "function":
                # PostgreSQL drops a function with the table whose rows it returns.
                tables = {self._place(parse_name(each), each, self._created) for each in statement.names_after("SETOF")}
            for table in sorted(tables & self._created):
                effects.add(Effect(Action.ATTACH, table, statement))
        effects.loaded = {load.table: self._declared(step, parse_name(load.table))[0] for load in step.loads}
        effects.declared = [(self._declared(step, table), column) for table, column in step.declared]
        # Only its outputs tell what a shell command does.
        for (table, *_), column in effects.declared:
            if step.has_shell and table not in effects.creates:
                action = Action.ALTER if column else Action.UPDATE if table in self._created else Action.CREATE
                effects.add(Effect(action, table))
        if step.has_shell and not (step.declared or step.files):
            effects.lasting.append("runs a shell command, and declares no outputs")
