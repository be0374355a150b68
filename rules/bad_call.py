from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from sqlguard.api import Argument, Finding, Related, RoutineCall, Script, Signature, nearest_name, respelling, rule

_SIGNATURES_SHOWN = 4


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
    """A call does not fit the parameters of the project's procedure or function.

    It names a parameter that the routine lacks, gives one twice, leaves out one that has no default, or has too many
    arguments. Types are not compared.

    A call is left alone if it fits any overload, or any version that a file of the project defines. In T-SQL and
    MySQL, only the last version among migrations counts. A call whose arguments come from a placeholder is left alone
    too, and so is a bare name that is also a built-in function's or an aggregate's, or whose function lies in a schema
    that is not known to be searched.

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
