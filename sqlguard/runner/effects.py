"""What a step does to each table."""

from enum import Enum
from typing import NamedTuple

from sqlguard.runner.session import Name
from sqlguard.runner.statements import Statement


class Action(Enum):
    READ = "reads its rows"
    REFER = "needs it and not its rows, as a view or a foreign key does"
    CREATE = "creates it"
    KEEP = "creates it if it does not exist"
    ATTACH = "gives it an index, trigger, grant, policy or comment"
    ALTER = "alters it"
    INSERT = "adds rows"
    UPDATE = "changes rows"
    DELETE = "removes rows or a column"
    DROP = "drops it"
    RENAME = "renames it"


READS = frozenset((Action.READ, Action.REFER))
CREATING = frozenset((Action.CREATE, Action.KEEP))
ROW_WRITES = frozenset((Action.INSERT, Action.UPDATE, Action.DELETE))
DESTRUCTIVE = frozenset((Action.UPDATE, Action.DELETE, Action.DROP))


class Effect[Table](NamedTuple):
    """Its tables are first named as the SQL has them, and then as the database does."""

    action: Action
    table: Table
    # None for a shell command or a load.
    statement: Statement | None = None
    # Those that an UPDATE sets or an ALTER adds, in lower case.
    columns: frozenset[str] = frozenset()
    renamed_to: Table | None = None


class Effects:
    def __init__(self) -> None:
        self.every: list[Effect[Name]] = []
        self.of: dict[Statement | None, list[Effect[Name]]] = {}
        self.uses: dict[Name, set[Action]] = {}
        # The tables that it creates without using what was there, and the names that it leaves with no table.
        self.creates: set[Name] = set()
        self.removes: set[Name] = set()
        # The tables from before the step that it drops or replaces.
        self.destroys: dict[Name, Effect[Name]] = {}
        # For each name that it gives a table, the one that this had before the step. None for a new table.
        self.origins: dict[Name, Name | None] = {}
        # The table of each load, and the names that each declared output may have, with its column.
        self.loaded: dict[str, Name] = {}
        self.declared: list[tuple[list[Name], str]] = []
        # Its lasting effects that are on no table, in words that follow "it", and where its SQL cannot be read.
        self.lasting: list[str] = []
        self.unread: list[str] = []
        self.dropped_schemas: list[str] = []
        # The routines, types and the like that it defines, and all its words, in lower case.
        self.defines: set[str] = set()
        self.words: set[str] = set()

    def add(self, effect: Effect[Name]) -> None:
        action, table = effect.action, effect.table
        if action == Action.KEEP and table in self.removes:
            effect = effect._replace(action=(action := Action.CREATE))
        if action == Action.CREATE and self.uses.get(table, set()) <= {Action.DROP}:
            self.creates.add(table)
        if action in (Action.CREATE, Action.DROP, Action.RENAME):
            origin, self.origins[table] = self.origins.get(table, table), None
            if effect.renamed_to:
                self.add(Effect(Action.CREATE, effect.renamed_to, effect.statement))
                self.origins[effect.renamed_to] = origin
            elif origin:
                self.destroys[origin] = effect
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
        scratch = self.creates & self.removes
        return {table: actions for table, actions in self.uses.items() if table not in scratch}
