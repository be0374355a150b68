"""What a step does to each table."""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple

from sqlguard.runner.session import Name
from sqlguard.runner.statements import Statement


class Action(Enum):
    READ = auto()
    # Needs the table and not its rows, as a view or a foreign key does.
    REFER = auto()
    CREATE = auto()
    # CREATE TABLE IF NOT EXISTS.
    KEEP = auto()
    # An index, grant, policy or comment.
    ATTACH = auto()
    ALTER = auto()
    INSERT = auto()
    UPDATE = auto()
    # Of rows or of a column.
    DELETE = auto()
    DROP = auto()
    RENAME = auto()


READS = frozenset((Action.READ, Action.REFER))
ROW_WRITES = frozenset((Action.INSERT, Action.UPDATE, Action.DELETE))
DESTRUCTIVE = frozenset((Action.UPDATE, Action.DELETE, Action.DROP))


class Effect(NamedTuple):
    action: Action
    table: Name
    # None for a shell command or a load.
    statement: Statement | None = None
    is_view: bool = False
    # Those that an UPDATE sets or an ALTER adds, in lower case.
    columns: frozenset[str] = frozenset()
    renamed_to: Name | None = None


class Effects:
    def __init__(self) -> None:
        self.every: list[Effect] = []
        self.of: dict[Statement | None, list[Effect]] = {}
        # The table of each load, and the names that each declared output may have, with its column.
        self.loaded: dict[str, Name] = {}
        self.declared: list[tuple[list[Name], str]] = []
        # A lasting effect that is on no table, in words that follow "it".
        self.lasting = ""
        # Where it runs SQL that cannot be read.
        self.unseen_at = ""
        self.dropped_schemas: list[str] = []
        # The routines, types and the like that it defines, and all its words, in lower case.
        self.defines: set[str] = set()
        self.words: set[str] = set()
        self.uses: dict[Name, set[Action]] = {}
        # The tables that it creates without using what was there.
        self.creates: dict[Name, Effect] = {}
        # The tables from before the step that it drops or replaces.
        self.destroys: dict[Name, Effect] = {}
        # For each name that it gives a table, the one that this had before the step. None for a new table.
        self.origins: dict[Name, Name | None] = {}
        # The names that it leaves with no table.
        self.removes: set[Name] = set()

    def note_lasting(self, what: str) -> None:
        self.lasting = self.lasting or what

    def add(self, effect: Effect) -> None:
        action, table = effect.action, effect.table
        if action == Action.KEEP and table in self.removes:
            effect = effect._replace(action=(action := Action.CREATE))
        if action == Action.CREATE and self.uses.get(table, set()) <= {Action.DROP}:
            self.creates[table] = effect
        if action in (Action.CREATE, Action.DROP, Action.RENAME):
            origin = None if table in self.removes else self.origins.get(table, table)
            self.origins[table] = None
            if effect.renamed_to:
                self.add(Effect(Action.CREATE, effect.renamed_to, effect.statement))
                self.origins[effect.renamed_to] = origin
            elif origin:
                self.destroys.setdefault(origin, effect)
            (self.removes.discard if action == Action.CREATE else self.removes.add)(table)
        self.every.append(effect)
        self.of.setdefault(effect.statement, []).append(effect)
        self.uses.setdefault(table, set()).add(action)

    @property
    def written(self) -> list[Name]:
        return [table for table, actions in self.uses.items() if actions - READS]

    @property
    def shared(self) -> dict[Name, set[Action]]:
        """Its uses, without the tables that it creates and drops again."""
        return {
            table: each for table, each in self.uses.items() if not (table in self.creates and table in self.removes)
        }

    def on(self, table: Name) -> list[Effect]:
        return [effect for effect in self.every if effect.table == table]
