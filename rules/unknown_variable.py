from collections.abc import Iterator

from sqlguard.api import (
    ColumnRef,
    Doubt,
    Family,
    Finding,
    Routine,
    Script,
    likelihood,
    nearest_name,
    respelling,
    rule,
)

_INCLUDED = Doubt("statement", "a script that this one runs may declare it", at_most="note")
_PARAMETER = Doubt("names", "it may be a parameter that an application gives", at_most="note")
# PL/pgSQL declares these itself.
_IMPLICIT = ("found", "new", "old", "sqlstate", "sqlerrm")


@rule("unknown-variable", weighed=True)
def unknown_variable(script: Script) -> Iterator[Finding]:
    """A variable is not declared in its batch or routine.

    In T-SQL, a declaration must come before the use, and ends at GO. Outside a routine, a name that the file declares
    nowhere may be an application's parameter, and is left alone unless it is a slip of one that is declared.
    In PL/pgSQL, it flags a name that is assigned to, and a slip of a declared name.

    The parameters of dynamic SQL are left alone, and so is MySQL's `@x`, which needs no declaration.

    ## Bad

    ```sql
    CREATE PROCEDURE dbo.stays @ward_id int AS SELECT nights FROM dbo.stay WHERE ward_id = @wrad_id
    ```

    ## Good

    ```sql
    CREATE PROCEDURE dbo.stays @ward_id int AS SELECT nights FROM dbo.stay WHERE ward_id = @ward_id
    ```
    """
    facts = script.binder.facts
    for number, routine in enumerate(facts.routines):
        # A placeholder among the parameters may be any of them.
        if number and routine.parameters is None and routine.kind != "trigger":
            continue
        if script.binder.dialect.family is Family.TSQL:
            yield from _in_tsql(script, routine)
        elif script.dialect == "postgres" and routine.language in ("plpgsql", "") and routine.variables:
            yield from _in_plpgsql(script, routine, number)


def _in_tsql(script: Script, routine: Routine) -> Iterator[Finding]:
    facts, declared = script.binder.facts, {each.name for each in routine.declarations}
    declared |= {each.table.name.lower() for each in facts.definitions if routine.undeclared and each.table.temporary}
    for use in routine.undeclared:
        doubts = (_INCLUDED,) * facts.runs_scripts
        if routine.kind == "script":
            if script.is_in_host:
                continue
            if use.name.lower() not in declared and not _slip_of(use, declared):
                if not declared:
                    continue
                doubts += (_PARAMETER,)
        yield _finding(script, routine, use, declared, *doubts)


def _in_plpgsql(script: Script, routine: Routine, number: int) -> Iterator[Finding]:
    own = [each for each in script.binder.facts.assignments if each.routine == number]
    declared = {each.name for each in routine.declarations} | {each.name.lower() for each in routine.parameters or ()}
    declared |= {*map(str.lower, routine.columns), *(name for each in own if each.loop_end for name in each.variables)}
    assigned = {name for each in own for name in each.variables}
    # Any name that also stands outside the data statements has been looked at there.
    intos = [(name, each.start) for each in own if each.is_into for name in {*each.variables} - {*routine.variables}]
    for use in (*routine.undeclared, *(ColumnRef(name, start, start + len("INTO")) for name, start in intos)):
        name = use.name.lower()
        if name in declared or name in (*_IMPLICIT, routine.name.name.lower()) or name.startswith(("$", "tg_")):
            continue
        if name in assigned or _slip_of(use, declared):
            yield _finding(script, routine, use, declared)


def _slip_of(use: ColumnRef, declared: set[str]) -> bool:
    return any(likelihood(use.name, each) for each in declared)


def _finding(script: Script, routine: Routine, use: ColumnRef, declared: set[str], *doubts: Doubt) -> Finding:
    place, name = script.locate(use.start, use.end), use.name.lower()
    subject = f"{routine.name.key}: {name}"
    if name in declared:
        message = f"{use.name} is not declared before this in its batch"
        return Finding(place, message, subject, "declare it earlier, and again after each GO", doubts=doubts)
    right = nearest_name(name, declared)
    return Finding(
        place,
        f"{use.name} is not declared" + (f" (did you mean {right}?)" if right else ""),
        subject,
        "correct the name, or declare it",
        replacement=respelling(place, use.name, right),
        doubts=doubts,
    )
