"""A run's steps in running order, and what ties each to the others."""

from collections import defaultdict
from collections.abc import Iterator

from sqlguard.model.names import TableName
from sqlguard.model.summary import Access, Stage
from sqlguard.pipeline.dependencies import Dependencies
from sqlguard.pipeline.numbering import numbered_before
from sqlguard.runner.builds import judge, note_uses
from sqlguard.runner.effects import CREATING, DESTRUCTIVE, READS, ROW_WRITES, Action
from sqlguard.runner.session import CALLED, TYPES, Name
from sqlguard.runner.steps import RunStep
from sqlguard.runner.targets import Targets

_STAGES = {
    **dict.fromkeys(CREATING, Stage.CREATES),
    **dict.fromkeys(ROW_WRITES, Stage.AMENDS),
    Action.INSERT: Stage.FILLS,
}
_SELF_COMMUTING = ({Action.INSERT}, {Action.DELETE}, {Action.DROP}, {Action.DECLARE})


class Graph:
    def __init__(self, targets: Targets, steps: list[RunStep]) -> None:
        self.targets, self.step_of = targets, {step.node: step for step in steps}
        note_uses(steps)
        _tell_nodes(steps)
        self.dependencies = Dependencies(targets.project.makers, list(self.step_of))
        self.steps = [self.step_of[node] for node in self.dependencies.order]
        self.position = {step: at for at, step in enumerate(self.steps)}
        self.built = judge(self.steps)
        # For each table, in running order: the steps that use it, and for a built one those that make it what it is.
        self.users: dict[Name, list[RunStep]] = defaultdict(list)
        self.builders: dict[Name, list[RunStep]] = {}
        for step in self.steps:
            for table, actions in step.uses.items():
                self.users[table].append(step)
                if table in self.built and actions - READS:
                    self.builders.setdefault(table, []).append(step)
        self._link()

    def _link(self) -> None:
        """A step's upstream is the last to write its tables, and those that read what it then changes."""
        writers: dict[Name, RunStep] = {}
        readers: dict[Name, list[RunStep]] = defaultdict(list)
        for step in self.steps:
            before = [*self.prerequisites(step), *(writers[table] for table in step.uses if table in writers)]
            for table, actions in step.uses.items():
                if actions - READS - {Action.ATTACH}:
                    earlier = readers.pop(table, []) if table in self.built else []
                    before += [each for each in earlier if actions & DESTRUCTIVE or each.uses[table] != {Action.REFER}]
                    writers[table] = step
                else:
                    readers[table].append(step)
            earlier = [other for other in set(before) if self.position[other] < self.position[step]]
            step.upstream, step.downstream = sorted(earlier, key=self.position.__getitem__), []
            for other in earlier:
                other.downstream.append(step)

    def prerequisites(self, step: RunStep) -> list[RunStep]:
        """Return the steps that it depends on, and those that create its tables."""
        return [self.step_of[need.maker] for need in self.dependencies.prerequisites(step.node)]

    def doubts(self) -> Iterator[tuple[RunStep, RunStep, str]]:
        """Yield the pairs of steps whose order decides what a table holds, and is not given or goes against numbers."""
        # Sets of steps are bits by position, so that a long series stays quick.
        ancestors: dict[RunStep, int] = defaultdict(int)
        for step in self.steps:
            for other in self.prerequisites(step):
                ancestors[step] |= ancestors[other] | 1 << self.position[other]
        for table, builders in self.builders.items():
            for one in (step for step in builders if step.uses[table] - READS != {Action.INSERT}):
                for two in self.users[table]:
                    first, second = sorted((one, two), key=self.position.__getitem__)
                    is_numbered = None if one.node.task else numbered_before(first.node.path, second.node.path)
                    is_given = first is second or is_numbered or ancestors[second] >> self.position[first] & 1
                    if is_numbered is False:
                        yield first, second, f"{second.name} needs {table} from {first.name}, but is numbered before it"
                    elif not is_given and (rivalry := _rivalry(first, second, table, first is builders[0])):
                        remedy = "give one a `depends_on`" if one.node.task else "number them, as in 01_a.sql"
                        both = f"{first.name} and {second.name} {rivalry} {table}"
                        yield first, second, f"{both}, and their order changes the result; {remedy}"


def _rivalry(first: RunStep, second: RunStep, table: Name, is_creator: bool) -> str:
    """Return what two steps both do to a table, unless its stages put them in order or their order does not matter."""
    one, two = (step.uses[table] - {Action.REFER, Action.ATTACH} for step in (first, second))
    if Action.CREATE in one & two:
        return "" if table.name.endswith(CALLED) else "each create"
    is_staged = is_creator or one in ({Action.ALTER}, {Action.EMPTY}) or two in ({Action.READ}, {Action.DROP})
    if is_staged or not (one and two) or (one == two and one in _SELF_COMMUTING):
        return ""
    return "" if _stays_clear(first, second, table) and _stays_clear(second, first, table) else "both use"


def _stays_clear(step: RunStep, other: RunStep, table: Name) -> bool:
    """Whether a step only adds or sets columns that the other does not name."""
    writes = [each for each in step.effects if each.table == table and each.action not in (*READS, Action.ATTACH)]
    words = {word.strip('"`').lower() for statement in other.statements for word in statement.spelling.split()}
    return bool(writes) and all(each.columns and each.columns.isdisjoint(words) for each in writes)


def _tell_nodes(steps: list[RunStep]) -> None:
    """The project's graph lacks what is reached through a function, a view or a policy."""
    made = (each for step in steps for each in step.effects if each.action in CREATING and each.statement)
    types = {each.table for each in made if each.statement and each.statement.kind in (*TYPES, "")}
    for step in steps:
        node = step.node
        known = {(access.table.name.lower(), access.is_table) for access in node.accesses}
        tables = {name for name, is_table in known if is_table}
        for table, actions in step.uses.items():
            name = table.name.removesuffix(CALLED)
            is_table = name == table.name and (table not in types or name.lower() in tables)
            stage = min(_STAGES.get(action, Stage.READS) for action in actions)
            if (name.lower(), is_table) not in known:
                named = TableName(name, table.schema if is_table else "")
                node.accesses.append(
                    Access(named, stage, 0, 1, node.line, False, False, is_table=is_table, path=node.path)
                )
