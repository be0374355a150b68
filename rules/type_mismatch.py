from collections.abc import Iterator

from sqlguard.api import Finding, Related, Script, Typed, key_mismatch, rule, type_mismatches

# For each fault: the message, and the help.
_WORDS = {
    "compare": ("{0} cannot be compared with {1}", "cast one side, or compare another column"),
    "mix": ("{0} and {1} have no type in common", "cast one of them to the other's type"),
    "assign": ("{0} cannot be stored in {1}", "check the order of the values, or cast this one"),
    "cast": ("{0} cannot be cast to {1}", "convert it with a function, or by way of text"),
    "test": ("{0} stands where a condition is needed", "compare it with something"),
    "call": ("{name} does not take {all}", "cast the value to a type that it takes"),
    "recur": ("a recursive query starts with {0} and goes on with {1}", "cast both to one type, of one size"),
    "literal": ("a string that is not {name} is used as a value of {1}", "correct the string, or cast the other side"),
    "column": (
        "{0} is converted to match {1}, which fails or goes wrong on other text, and cannot use an index",
        "make the other value text, or cast the column explicitly",
    ),
}


@rule("type-mismatch", weighed=True)
def type_mismatch(script: Script) -> Iterator[Finding]:
    """A value's type does not suit its place.

    It is an error where the server rejects a comparison, operator, argument, cast, assignment or set operation, and
    where a string is no number, date, UUID or member of the enum that it stands for. It is a warning where WHERE or
    ON has the server convert each row of a stored text column to a number, time or UUID, and a note elsewhere.
    [Types](types.md) says how types are inferred.

    These are left alone: a type that is not known, a conversion that the dialect makes safely, and the keys of a join,
    which `join-key-type-mismatch` judges.

    ## Config

    ```toml
    dialect = "postgres"
    ```

    ## Bad

    ```sql
    CREATE TABLE visit (seen_on date, ward_no integer);
    SELECT 1 FROM visit WHERE seen_on > 2024;
    ```

    ## Good

    ```sql
    CREATE TABLE visit (seen_on date, ward_no integer);
    SELECT 1 FROM visit WHERE seen_on > '2024-12-31';
    ```
    """
    found = type_mismatches(script.binder)
    keys = [key_mismatch(key) for join in script.joins for key in join.keys] if found else []
    in_joins = {key.columns for key in keys if key}
    for (fault, operands, name, is_rejected), location, doubts, columns, filters in found:
        if fault in ("compare", "column") and any(key >= columns and columns for key in in_joins):
            continue
        described = list(map(_described, operands))
        message = _WORDS[fault][0].format(*described, name=name.replace("~~", "LIKE"), all=" and ".join(described))
        declared = [each.declared for each in operands if each.declared]
        yield Finding(
            location,
            message,
            " ".join([fault, name, *(f"{each.table.key}.{each.column.lower()}" for each in declared)]),
            _WORDS[fault][1],
            "error" if is_rejected else "warning" if fault != "column" or filters else "note",
            tuple(Related(each.location, f"{each.column} is declared {each.name}") for each in declared),
            cause=" ".join(described),
            doubts=doubts,
        )


def _described(value: Typed) -> str:
    if value.declared:
        return f"{value.declared.table}.{value.declared.column} ({value.declared.name})"
    if value.variable:
        return f"{value.variable} ({value.type.name})"
    return "a string" if value.is_string else value.type.name or "an unknown type"
