from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from msgspec.structs import replace

from sqlguard.api import (
    Argument,
    BareCall,
    Binder,
    Bound,
    Doubt,
    Expression,
    Family,
    Finding,
    Form,
    FunctionKind,
    Related,
    RoutineCall,
    Script,
    Signature,
    TableName,
    TermKind,
    Value,
    all_overloads,
    dialects_with,
    first_few,
    function_kinds,
    function_rows,
    in_every_rendering,
    is_foreign,
    likelihood,
    nearest_name,
    respelling,
    rule,
)

_SIGNATURES_SHOWN = 4
_AROUND_A_CALL = ("ignore nulls", "respect nulls", "filter", "within group", "keep")
# These are worked out for each row, before rows are grouped.
_OF_ONE_ROW = ("WHERE", "ON", "GROUP BY", "SET")
_RANKINGS = ("row_number", "rank", "dense_rank", "ntile", "lag", "lead")
_MAY_BE_DEFINED = Doubt("schema", "an extension, or a routine that no script shows, may define it", "add its DDL")
_IN_A_LIBRARY = Doubt("schema", "the script calls other functions that no script defines", at_most="note")
_DIALECT = Doubt("statement", "the dialect is a guess", "set `dialect`", "note")


class _Misfit(NamedTuple):
    """What keeps some arguments from fitting one signature."""

    signature: Signature
    unknown: list[Argument]
    repeated: list[Argument]
    missing: list[str]
    surplus: int

    @property
    def size(self) -> int:
        return len(self.unknown) + len(self.repeated) + len(self.missing) + self.surplus


@rule("bad-call", weighed=True)
def bad_call(script: Script) -> Iterator[Finding]:
    """A call does not fit its procedure or function, or stands where it may not.

    A call of a built-in function has the wrong number of arguments, or needs a later `server-version`. Or its name is
    misspelt, or is another dialect's: that is an error in T-SQL, and a warning where an extension may define it.
    An aggregate stands in WHERE, ON, GROUP BY, SET or another aggregate. A window function stands in one of those or
    in HAVING, has no OVER or, in T-SQL, ranks rows with no ORDER BY.

    A call of the project's own routine names a parameter that the routine lacks, gives one twice, leaves out one that
    has no default, or has too many arguments. It is left alone if it fits any overload, or any version that a file of
    the project defines. In T-SQL and MySQL, only the last version among migrations counts. A call whose arguments come
    from a placeholder is left alone too, and so is a bare name that is also a built-in function's or an aggregate's, or
    whose function lies in a schema that is not known to be searched.

    ## Bad

    ```sql
    -- purge.sql
    CREATE PROCEDURE dbo.purge @before date, @dry_run bit = 0 AS SELECT @before
    -- nightly.sql
    EXEC dbo.purge @befor = '2020-01-01'
    ```

    ## Good

    ```sql
    -- purge.sql
    CREATE PROCEDURE dbo.purge @before date, @dry_run bit = 0 AS SELECT @before
    -- nightly.sql
    EXEC dbo.purge @before = '2020-01-01'
    ```
    """
    yield from _of_routines(script)
    for call in script.binder.facts.bare_calls:
        yield from _of_bare_name(script, call)
    yield from in_every_rendering(script.binder.facts, _misplaced(script.binder))


def _of_routines(script: Script) -> Iterator[Finding]:
    for call in script.routine_calls:
        misfits = ((_misfit(each, arguments), arguments) for arguments in call.renderings for each in call.signatures)
        nearest, arguments = min(misfits, key=lambda each: each[0].size)
        if nearest.size:
            yield from (replace(each, doubts=call.doubts) for each in _findings(script, call, nearest, arguments))


def _misfit(signature: Signature, arguments: tuple[Argument, ...]) -> _Misfit:
    parameters = signature.parameters
    positions = {each.name.lower(): at for at, each in enumerate(parameters)}
    in_order = sum(not each.name for each in arguments)
    is_variadic = any(each.mode == "variadic" for each in parameters)
    given, unknown, repeated = set(range(in_order)), [], []
    for argument in (each for each in arguments if each.name):
        at = positions.get(argument.name.lower())
        if at is None:
            unknown.append(argument)
        elif at in given:
            repeated.append(argument)
        else:
            given.add(at)
    missing = [
        each.name or f"${at + 1}" for at, each in enumerate(parameters) if at not in given and not each.has_default
    ]
    return _Misfit(signature, unknown, repeated, missing, 0 if is_variadic else max(in_order - len(parameters), 0))


def _findings(script: Script, call: RoutineCall, misfit: _Misfit, arguments: tuple[Argument, ...]) -> Iterator[Finding]:
    name, parameters = misfit.signature.name, misfit.signature.parameters
    shown = dict.fromkeys((misfit.signature, *call.signatures))
    related = tuple(Related(each.location, f"{each.name} takes {_listed(each)}") for each in shown)[:_SIGNATURES_SHOWN]
    named = {each.name.lower() for each in arguments}
    for argument in misfit.unknown:
        right = nearest_name(argument.name, (each.name for each in parameters if each.name.lower() not in named))
        location = script.locate(argument.start, argument.name_end)
        yield Finding(
            location,
            f"{name} has no parameter {argument.name}" + (f" (did you mean {right}?)" if right else ""),
            f"unknown {argument.name.lower()}: {name.lower()}",
            "correct the name, or add the parameter",
            related=related,
            replacement=respelling(location, argument.name, right),
            cause=f"{name}.{argument.name}".lower(),
        )
    # A wrong name is most likely meant for the parameter that is missing.
    if misfit.unknown:
        return
    if misfit.surplus:
        message = (
            f"{name} takes {len(parameters)} argument{'s' * (len(parameters) != 1)}, and is given {len(arguments)}"
        )
        subject, advice = "too many", "remove the extra arguments, or add the parameters"
    elif misfit.repeated:
        message = f"{name} is given {misfit.repeated[0].name} twice"
        subject, advice = f"repeated {misfit.repeated[0].name.lower()}", "give each parameter once"
    else:
        message = f"{name} is given no value for {', '.join(misfit.missing)}"
        subject, advice = "too few", "pass a value for each"
    yield Finding(call.location, message, f"{subject}: {name.lower()}", advice, related=related)


def _listed(signature: Signature) -> str:
    names = ((each.name or f"${at}", each.has_default) for at, each in enumerate(signature.parameters, 1))
    return ", ".join(f"[{name}]" if is_optional else name for name, is_optional in names) or "no arguments"


def _of_bare_name(script: Script, call: BareCall) -> Iterator[Finding]:
    binder, name = script.binder, call.name.lower()
    defined = binder.catalogue.routines(TableName(name))
    is_tsql, is_built_in = binder.dialect.family is Family.TSQL, bool(all_overloads(script.dialect, name))
    if defined and not is_tsql:
        return
    if is_built_in:
        found = _misfit_of_built_in(script, call)
    elif not defined:
        found = _unknown(script, call)
    elif all(each.routine.kind == "function" and each.routine.result[:1] not in ("", "@") for each in defined):
        message, advice = f"{call.name} is called with no schema", f"write {defined[0].routine.name}"
        found = Finding(script.locate(call.start, call.end), message, f"no schema: {name}", advice)
    else:
        return
    if found:
        yield replace(found, doubts=found.doubts + (_DIALECT,) * script.is_dialect_in_doubt)


def _misfit_of_built_in(script: Script, call: BareCall) -> Finding | None:
    name, place, count = call.name.lower(), script.locate(call.start, call.end), call.count
    overloads = all_overloads(script.dialect, name)
    if fitting := [each for each in overloads if count is None or each.takes(count)]:
        since = min(each.since for each in fitting)
        if not script.project.config.server_is_before(script.path, int(since)):
            return None
        message = f"this call of {call.name} needs version {since} of the server"
        return Finding(place, message, f"too new: {name}", "do without it, or raise `server-version`")
    counts = sorted({count for each in overloads for count in range(each.required, len(each.parameters) + 1)})
    takes = f"at least {counts[0]}" if any(each.variadic for each in overloads) else " or ".join(map(str, counts))
    message = f"{call.name} takes {takes} argument{'s' * (takes.split()[-1] != '1')}, and is given {count}"
    # PostgreSQL has extensions that add the forms of other servers.
    may_be_added = script.dialect == "postgres" and is_foreign(script.dialect, name, count)
    advice = f"see the function's arguments in the manual of {script.dialect}"
    return Finding(place, message, f"count: {name}", advice, doubts=(_MAY_BE_DEFINED,) * may_be_added)


def _unknown(script: Script, call: BareCall) -> Finding | None:
    name, place = call.name.lower(), script.locate(call.start, call.end)
    others = dialects_with(name)
    right = None if others else _meant(script.dialect, name)
    is_tsql = script.binder.dialect.family is Family.TSQL
    if not (others or right or (is_tsql and _is_in_an_expression(script.binder, call))):
        return None
    if is_tsql:
        doubts = (_MAY_BE_DEFINED,) * (not (others or right))
    else:
        has_library = bool(others) and script.binder.memo.ask(False, _calls_a_library, script.binder)
        doubts = (_IN_A_LIBRARY if has_library else _MAY_BE_DEFINED,)
    hint = f" (did you mean {right}?)" if right else f", as {first_few(others, 3)} do" + "es" * (len(others) == 1)
    return Finding(
        place,
        f"{script.dialect} has no function {call.name}" + hint * bool(others or right),
        f"unknown: {name}",
        "correct the name, or check `dialect`",
        replacement=respelling(place, call.name, right and (right.upper() if call.name.isupper() else right)),
        cause=f"{name}()",
        doubts=doubts,
    )


def _calls_a_library(binder: Binder) -> bool:
    """Whether a file calls a function that neither the project nor any dialect has, and that is no slip."""
    names = {each.name.lower() for each in binder.facts.bare_calls}
    unknown = (name for name in names if not (dialects_with(name) or binder.catalogue.routines(TableName(name))))
    return any(not _meant(binder.dialect.name, name) for name in unknown)


@cache
def _meant(dialect: str, name: str) -> str | None:
    """An extension may have more functions than are listed, so being like one of those shows no slip."""
    near = (each for each in function_rows(dialect) if likelihood(name, each))
    return nearest_name(name, (each for each in near if not all(way.extension for way in all_overloads(dialect, each))))


def _is_in_an_expression(binder: Binder, call: BareCall) -> bool:
    """Whether the parser takes it for a call too. A hint or an option may look like one."""
    return call.start in binder.memo.keep(_call_starts, binder)


def _call_starts(binder: Binder) -> set[int]:
    values = (value for index in range(len(binder.queries)) for _, value in _clauses(binder, index))
    return {term.start for value in values for term in value.terms if term.kind == TermKind.CALL}


def _clauses(binder: Binder, index: int) -> Iterator[tuple[str, Value]]:
    query = binder.queries[index]
    tested = [*(("ON", join.condition) for join in query.joins), ("WHERE", query.where), ("HAVING", query.having)]
    yield from ((clause, value) for clause, condition in tested if condition for value in condition.values())
    # A star or a placeholder may stand for several items, and so shift those that GROUP BY names by number.
    may_shift = binder.facts.statements[query.statement].incomplete or any(each.star for each in query.outputs)
    is_listed = not (query.groups_all or may_shift)
    yield from (("GROUP BY", value) for value in query.group_by or () if is_listed)
    is_set_list = index in binder.memo.keep(_set_lists, binder)
    yield from (("SET" if is_set_list else "SELECT", output.value) for output in query.outputs)


def _set_lists(binder: Binder) -> set[int]:
    return {fill.query for write in binder.facts.writes for fill in write.fills if fill.assigns}


def _misplaced(binder: Binder) -> Iterator[tuple[int, Finding]]:
    for index, query in enumerate(binder.queries):
        for clause, value in _clauses(binder, index):
            may_be_wrong = value.form >= Form.AGGREGATE or any(each.name in _RANKINGS for each in value.terms)
            for call, fault, advice in _out_of_place(binder, index, value, clause) if may_be_wrong else ():
                term = call.term
                if term.start >= 0 and not binder.catalogue.routines(TableName(term.name)):
                    place, message = binder.locate(term.start, term.end), f"{term.name.upper()} {fault}"
                    yield query.statement, Finding(place, message, f"misplaced: {term.name}", advice)


def _out_of_place(binder: Binder, query: int, value: Value, clause: str) -> Iterator[tuple[Expression, str, str]]:
    """Yield each call that the server rejects, with what is wrong and what to do."""
    family, later = binder.dialect.family, "work it out in a subquery or CTE, and use that column here"
    # Each with the clause, aggregate or window that it stands in.
    pending = [(value.expression, clause)]
    while pending:
        expression, within = pending.pop()
        is_window = expression.is_operator("over")
        call, beside = expression.operands[0] if is_window else expression, expression.operands[1:] * is_window
        wrappers = set()
        while call.is_operator(*_AROUND_A_CALL):
            wrappers.add(call.term.name)
            call = call.operands[0]
        is_call = call.term.kind == TermKind.CALL
        kinds = function_kinds(binder.dialect, call.term.name, len(call.operands)) if is_call else set()
        if is_window:
            is_unordered = beside and not any(each.is_operator("order by") for each in beside)
            if within != "SELECT":
                yield call, f"is a window function, which cannot stand in {within}", later
            elif family is Family.TSQL and call.term.name in _RANKINGS and is_unordered:
                yield call, "needs an ORDER BY in its OVER", "add the order of the rows"
            within = "another window" if within == "SELECT" else "SELECT"
        elif kinds == {FunctionKind.WINDOW} and wrappers.isdisjoint(("within group", "keep")):
            yield call, "needs OVER", "add OVER, with the order of the rows"
        elif kinds == {FunctionKind.AGGREGATE} and _is_of_own_rows(binder, query, call):
            # Oracle and BigQuery can aggregate the groups of a query again.
            if within in _OF_ONE_ROW or (within == "an aggregate" and family not in (Family.ORACLE, Family.BIGQUERY)):
                yield (
                    call,
                    f"is an aggregate, which cannot stand in {within}",
                    "test it in HAVING" if within == "WHERE" else later,
                )
            elif family is Family.TSQL and any(term.kind == TermKind.SUBQUERY for term in call.all_terms):
                yield call, "is an aggregate, which cannot take a subquery", later
            within = "an aggregate"
        pending += [(each, within) for each in (*call.operands, *beside)]


def _is_of_own_rows(binder: Binder, query: int, call: Expression) -> bool:
    """An aggregate of an outer query's columns alone belongs to that query."""
    bindings = [binder.bind(query, column) for column in call.columns] if binder.queries[query].outer >= 0 else []
    return not bindings or any(
        isinstance(each, Bound) and each.query == query and not each.candidates for each in bindings
    )
