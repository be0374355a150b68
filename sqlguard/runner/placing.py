"""Find the table that each name in a step means, among those that are there and those that will be."""

from collections.abc import Collection
from functools import cache

from sqlguard.model.names import TableName, parse_name
from sqlguard.runner.effects import CREATING, READS, Action, Effect, Use
from sqlguard.runner.loading import Load
from sqlguard.runner.session import STATE_TABLE, Name, Session
from sqlguard.runner.shell import Shell
from sqlguard.runner.statements import Statement
from sqlguard.runner.steps import RunStep
from sqlguard.runner.tracing import Tracer


class Placer:
    def __init__(self, steps: list[RunStep], session: Session, dialect: str) -> None:
        self._session, self._fold, self._path = session, session.fold, session.search_path()
        self._exists, self._dialect = cache(session.has), dialect
        tracer = Tracer(steps, session, dialect)
        self._uses = {step: {s: tracer.trace(step, s) for s in (*step.config, *step.statements)} for step in steps}
        every = [(use, s.code) for traced in self._uses.values() for s, uses in traced.items() for use in uses]
        made = [(use.table, sql) for use, sql in every if use.action in CREATING]
        self._schemas = {*session.schemas(), *(self._fold(new.schema, sql) for new, sql in made if not new.search_path)}
        self._schemas |= {self._schema(s.subject) for step in steps for s in step.statements if s.kind == "schema"}
        self._created = {self._place(table, sql, None) for table, sql in made if not table.temporary}

    def fill_in_effects(self) -> None:
        for step, traced in self._uses.items():
            step.loaded = {load.table: self._declared(step, parse_name(load.table))[0] for load in step.loads}
            step.declared = [(self._declared(step, table), column) for table, column in step.named]
            # `DROP TABLE IF EXISTS t` often comes before a temp table of that name.
            self._ever_temporary = {
                use.table.name.lower() for us in traced.values() for use in us if use.table.temporary
            }
            self._temporary: set[str] = set()
            for command in (*step.config, *step.commands):
                if isinstance(command, Load):
                    step.effects.append(Effect(Action.INSERT, step.loaded[command.table]))
                elif isinstance(command, Shell):
                    self._add_outputs(step)
                else:
                    for use in traced[command]:
                        self._add(step, command, use)
                    self._add_grants(step, command)
                    self._add_holders(step, command)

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
        schema = table.schema or step.schema
        in_schema, bare = (self._place(each, "", self._created) for each in (TableName(table.name, schema), table))
        names = [in_schema, Name(schema or self._path[0], table.name), bare]
        return [name for name in names if name in self._created or self._exists(name)][:1] or names

    def _add(self, step: RunStep, statement: Statement, use: Use) -> None:
        action, table, key = use.action, use.table, use.table.name.lower()
        is_drop = action == Action.DROP
        if action == Action.UPDATE_IF_ITS:
            name = self._place(table, statement.code, self._created)
            if self._dialect == "mysql" and any(self._exists(name, column) for column in use.columns):
                self._add(step, statement, use._replace(action=Action.UPDATE))
        elif key == "*":
            step.refuse(statement, f"drops the schema {table.schema}, with all that is in it")
        elif table.unknown_name or table.unknown_schema:
            self._add_unread(step, statement, action)
        elif table.schema.lower() in ("temp", "pg_temp") or (table.temporary and action in CREATING):
            self._temporary.add(key)
        elif (key in self._temporary and not table.schema) or statement.starts("DROP", "TEMPORARY"):
            self._temporary -= {key} if is_drop else set()
        elif statement in step.config and action not in (*READS, Action.DECLARE):
            step.refuse(statement, "runs before every step, so it may not change what is stored")
        else:
            name = self._place(table, statement.code, None if action in CREATING else self._created)
            if not (is_drop and key in self._ever_temporary and not self._exists(name)):
                step.effects.append(Effect(action, self._owner(name, action), statement, use.columns))

    def _owner(self, name: Name, action: Action) -> Name:
        """Return the built table whose serial column has this sequence, or else the name itself."""
        if action == Action.UPDATE and name.name.endswith("_seq") and name not in self._created:
            tables = (each for each in self._created if each.schema == name.schema)
            for table in sorted((each for each in tables if name.name.startswith(f"{each.name}_")), reverse=True):
                parts = self._session.parts(found) if (found := self._session.find(table)) else ()
                if not self._exists(name) or any((part.kind, part.name) == ("sequence", name.name) for part in parts):
                    return table
        return name

    def _add_unread(self, step: RunStep, statement: Statement, action: Action) -> None:
        """A query that does not parse may read any table that it names."""
        if action not in READS:
            step.refuse(statement, "runs SQL whose text cannot be known, and could change any table")
            return
        words = statement.vocabulary - {statement.name}
        named = (each for each in self._created - {*step.written} if each.name.lower() in words)
        step.effects += [Effect(action, table, statement) for table in sorted(named)]

    def _add_grants(self, step: RunStep, statement: Statement) -> None:
        for schema in map(self._schema, statement.granted_schemas):
            tables = {each for each in self._created if each.schema == schema} | {*self._session.tables_in(schema)}
            step.effects += [
                Effect(Action.ATTACH, each, statement) for each in sorted(tables) if each.name != STATE_TABLE
            ]

    def _add_holders(self, step: RunStep, statement: Statement) -> None:
        """`DROP INDEX i` names no table, so the database says whose that is now."""
        if statement.kind in ("index", "trigger") and not statement.has("ON"):
            written = statement.names_after(statement.kind.upper(), "CONCURRENTLY")
            for name in map(parse_name, written):
                for schema in {name.schema} - {""} or {*self._path, *(table.schema for table in step.written)}:
                    part = Name(self._fold(schema, statement.code), self._fold(name.name, statement.code))
                    step.effects += [Effect(Action.ATTACH, each, statement) for each in self._session.holders(part)]

    def _add_outputs(self, step: RunStep) -> None:
        """Only its outputs tell what a shell command does."""
        for (table, *_), column in step.declared:
            if column:
                step.effects.append(Effect(Action.ALTER, table, columns=frozenset([column.lower()])))
            elif table in step.written or table not in self._created:
                step.effects.append(Effect(Action.INSERT if table in step.written else Action.CREATE, table))
            elif not any(self._creates(step, statement, table) for statement in step.statements):
                step.effects.append(Effect(Action.UPDATE, table))

    def _creates(self, step: RunStep, statement: Statement, table: Name) -> bool:
        made = (use.table for use in self._uses[step][statement] if use.action in CREATING)
        return any(self._place(each, statement.code, None) == table for each in made)
