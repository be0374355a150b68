import re
from collections.abc import Iterator

from sqlguard.api import (
    Binder,
    Expression,
    Family,
    Finding,
    Script,
    SqlType,
    TermKind,
    Typed,
    TypeKind,
    evaluate,
    in_every_rendering,
    location_of,
    rule,
    stores,
)

_TRUNCATING = (Family.TSQL, Family.POSTGRES, Family.SQLITE, Family.TRINO)


@rule("integer-division", "warning", weighed=True)
def integer_division(script: Script) -> Iterator[Finding]:
    """One integer is divided by another, which drops the fraction, and what follows expects that fraction.

    It flags a quotient that is scaled up, as to a percentage, rounded up or to some places, cast to a
    type with a fraction, or stored in one. Only T-SQL, PostgreSQL, Redshift, SQLite and Trino divide so.

    ## Config

    ```toml
    dialect = "postgres"
    ```

    ## Bad

    ```sql
    SELECT count(left_on) / count(*) * 100 AS percent FROM stay
    ```

    ## Good

    ```sql
    SELECT 100.0 * count(left_on) / count(*) AS percent FROM stay
    ```
    """
    if script.binder.dialect.family in _TRUNCATING and not script.is_dialect_in_doubt:
        yield from in_every_rendering(script.binder.facts, _quotients(script.binder))


def _quotients(binder: Binder) -> Iterator[tuple[int, Finding]]:
    for index, query in enumerate(binder.queries):
        for value in (each for each in query.values() if any(term.name == "/" for term in each.terms)):
            types = evaluate(binder, index, value.expression).types
            for parent in (Expression(value.terms, at) for at in types):
                for quotient in (each for each in parent.operands if _is_truncated(each, types)):
                    if use := _use(parent, quotient, types):
                        yield query.statement, _finding(binder, index, quotient, use)
    for target, _, index, whole, *_ in stores(binder):
        is_quotient = whole and whole.is_operator("/") and _has_fraction(target.type)
        if whole and is_quotient and _is_truncated(whole, evaluate(binder, index, whole).types):
            yield binder.queries[index].statement, _finding(binder, index, whole, f"stored as {target.type}")


def _is_truncated(expression: Expression, types: dict[int, Typed]) -> bool:
    return expression.is_operator("/") and all(
        types[each.at].type.kind is TypeKind.INTEGER for each in expression.operands
    )


def _has_fraction(found: SqlType) -> bool:
    return found.kind is TypeKind.FLOAT or (found.kind is TypeKind.DECIMAL and found.scale != 0)


def _use(parent: Expression, quotient: Expression, types: dict[int, Typed]) -> str:
    """Say what is done with a quotient, if that needs its fraction. `n / 10 * 10` rounds down on purpose."""
    term, others = parent.term, [each for each in parent.operands if each.at != quotient.at]
    if parent.is_operator("*") and others:
        is_ratio, factor = quotient.operands[-1].term.kind != TermKind.LITERAL, others[0].term.text
        if re.fullmatch(r"1\.0*", factor):
            return "made a decimal"
        return "scaled up" * bool(is_ratio and re.fullmatch(r"100+(?:\.0*)?", factor))
    if term.kind == TermKind.CAST and _has_fraction(types[parent.at].type):
        return f"cast to {types[parent.at].type}"
    if term.kind == TermKind.CALL and term.name == "round" and others and others[0].term.text.lstrip("0").isdecimal():
        return "rounded to some places"
    return "rounded up" * (term.kind == TermKind.CALL and term.name in ("ceil", "ceiling"))


def _finding(binder: Binder, query: int, quotient: Expression, use: str) -> Finding:
    return Finding(
        location_of(binder, query, quotient),
        f"this division of integers drops its fraction before it is {use}",
        " / ".join(each.name.lower() for each in quotient.columns),
        "cast one side to a decimal before dividing",
    )
