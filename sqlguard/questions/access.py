"""Who can write a table or run a routine without naming it: by calls, by triggers and by grants."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial

from sqlguard.analyses.call_graph import Invocation, invocations, routine_of
from sqlguard.analyses.calls import meant_by
from sqlguard.analyses.grants import Granted, grants_of
from sqlguard.catalogue.catalogue import Defined
from sqlguard.catalogue.places import in_two_databases, is_same
from sqlguard.model.expressions import STAR
from sqlguard.model.names import TableName
from sqlguard.model.routines import SCRIPT
from sqlguard.project.project import Project
from sqlguard.questions.identities import spelled
from sqlguard.questions.impact import extended
from sqlguard.questions.lookup import Lookup, Wanted
from sqlguard.questions.usage import Use, routine_name

# For each routine: what it leads to, by the shortest way. That is a table or routine, and the routines before it.
_Chains = dict[Defined, tuple[str, ...]]


class Access:
    def __init__(self, project: Project, lookup: Lookup) -> None:
        self._project, self._lookup, self._catalogue = project, lookup, project.catalogue
        self._name = partial(spelled, project.catalogue)
        self._invocations_in: Callable[[str], dict[Defined, list[Invocation]]] = cache(self._by_target)
        # The scripts that were looked at.
        self.paths: set[str] = set()

    def to_table(self, wanted: Wanted, direct: Iterable[Use]) -> list[Use]:
        """`direct` are the table's own uses."""
        chains: _Chains = {}
        for path in dict.fromkeys(use.script_name for use in direct if use.role == "writes" and use.routine):
            script = self._project.script(path)
            for write in (each for each in script.writes if routine_of(each) != SCRIPT and each.operation != "create"):
                if table := next((each.table for each in write.reached if wanted.fits(each.table)), None):
                    writer = Defined(script.binder.file, routine_of(write))
                    chains.setdefault(writer, (self._name(table), self._name(writer.routine.name)))
        rows = list(self._reaching(chains))
        tables = {self._name(each): each for each in self._lookup.tables(wanted.pattern)}
        for grant in self._grants({each.name.lower() for each in self._lookup.ways_into(*tables.values())}):
            rows += _grants_of_table(grant, tables)
        return rows + list(self._executors(chains))

    def to_routine(self, wanted: Wanted) -> list[Use]:
        """Its definitions and calls too. It may be one that the project only calls."""
        rows: list[Use] = []
        own: _Chains = {}
        callers: _Chains = {}
        for binder in map(self._project.binder, self._lookup.scripts_with_routine(wanted)):
            self.paths.add(binder.path)
            for number, routine in enumerate(binder.facts.routines):
                if number != SCRIPT and wanted.fits(routine.name):
                    name, line = self._name(routine.name), binder.file.line_of(routine.start)
                    rows.append(Use(binder.path, line, name, None, "defines", routine.kind))
                    own[Defined(binder.file, number)] = (name,)
            for call in (each for each in binder.facts.calls if wanted.fits(each.name)):
                meant = [each.routine.name for each in meant_by(binder, call)] or [call.name]
                for name in dict.fromkeys(map(self._name, filter(wanted.fits, meant))):
                    line, caller = binder.file.line_of(call.start), routine_name(binder, call.routine)
                    rows.append(Use(binder.path, line, name, None, "calls", "call", routine=caller))
                    if caller:
                        callers.setdefault(Defined(binder.file, call.routine), (name, caller))
        chains = {routine: chain for routine, chain in own.items() if routine.routine.table} | callers
        direct = {(row.script_name, row.line) for row in rows}
        rows += [row for row in self._reaching(chains) if (row.script_name, row.line) not in direct]
        return rows + list(self._executors(chains | own))

    def _by_target(self, path: str) -> dict[Defined, list[Invocation]]:
        self.paths.add(path)
        found = defaultdict(list)
        for invocation in invocations(self._project.binder(path)):
            found[invocation.target].append(invocation)
        return found

    def _setting_off(self, target: Defined) -> Iterator[Invocation]:
        routine, index = target.routine, self._catalogue.index
        paths = index.callers(routine.name)
        if routine.table:
            paths = sorted({path for each in self._lookup.ways_into(routine.table) for path in index.writers(each)})
        for path in paths:
            yield from self._invocations_in(path).get(target, ())

    def _reaching(self, chains: _Chains) -> Iterator[Use]:
        """Each place that sets off one of these routines, at any remove. `chains` gains the routines on the way."""
        pending = deque(chains)
        while pending:
            chain = chains[target := pending.popleft()]
            for each in self._setting_off(target):
                at, name = each.location, routine_name(each.binder, each.caller)
                operation = f"{each.write.operation} {self._name(each.write.table)}" if each.write else "call"
                yield Use(at.path, at.line, chain[0], None, "reaches", operation, routine=name, chain=chain[:0:-1])
                if name and (caller := Defined(each.binder.file, each.caller)) not in chains:
                    chains[caller] = extended(chain, name)
                    pending.append(caller)

    def _grants(self, names: set[str]) -> Iterator[Granted]:
        """Those that may be on something of one of these names, which are in lower case."""
        names = names | {STAR}
        for path, summary in self._project.summaries.items():
            if not names.isdisjoint(summary.granted):
                self.paths.add(path)
                yield from (each for each in grants_of(self._project.binder(path)) if each.name.name.lower() in names)

    def _executors(self, chains: _Chains) -> Iterator[Use]:
        """Whoever may execute a routine can do all that it does."""
        named = defaultdict(list)
        for target in (each for each in chains if not each.routine.table):
            for name in (target.routine.name.name.lower(), STAR):
                named[name].append(target)
        for grant in self._grants(set(named)) if named else ():
            if "execute" not in grant.fact.privileges:
                continue
            on = grant.name
            if chain := next((chains[each] for each in named[on.name.lower()] if _is_on(on, each.routine.name)), None):
                via = str(on) if on.name == STAR else None
                yield _row(grant, chain[0], ("execute",), via, chain[:0:-1])


def _is_on(granted: TableName, routine: TableName) -> bool:
    if granted.name != STAR:
        return is_same(granted, routine)
    in_schema = not granted.schema or is_same(TableName(routine.name, granted.schema), routine)
    return in_schema and not in_two_databases(granted, routine)


def _grants_of_table(grant: Granted, tables: dict[str, TableName]) -> Iterator[Use]:
    for text, table in tables.items():
        if found := grant.table_matching(".".join(f'"{part}"' for part in str(table).split("."))):
            is_own = grant.name.name == STAR or not found.via
            if privileges := grant.writes + ("select",) * (is_own and "select" in grant.fact.privileges):
                yield _row(grant, text, privileges, str(grant.name) if grant.name.name == STAR or found.via else None)


def _row(grant: Granted, name: str, privileges: tuple[str, ...], via: str | None, chain: tuple[str, ...] = ()) -> Use:
    at, operation = grant.location, f"{grant.action} {', '.join(privileges)}"
    return Use(at.path, at.line, name, None, "grants", operation, None, via, grant.certain, None, chain, grant.grantee)
