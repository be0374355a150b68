from collections.abc import Iterator

from sqlguard.api import Doubt, Finding, Miscount, Related, Script, rule

# For each kind: the message, and the help.
_WORDS = {
    "listed": ("INSERT lists {wanted} of {name}, and is given {values}", "give one value for each listed column"),
    "table": ("{name} has {wanted}, and INSERT is given {values}", "list the columns, and give one value for each"),
    "branch": ("this branch has {given}, and another has {wanted}", "give each branch the same columns"),
    "row": ("this row has {values}, and another has {number}", "give each row the same number of values"),
    "names": ("{name} names {wanted}, and its query has {given}", "give one name for each column"),
    "variables": ("INTO lists {variables} for a row of {given}", "give one variable for each column"),
    "operands": ("IN tests {wanted} against a subquery that has {given}", "select one column for each operand"),
    "scalar": ("a subquery that stands for one value has {given}", "select one column"),
    "assigned": ("SET assigns {wanted} from a subquery that has {given}", "select one value for each column"),
    "result": ("{name} returns {wanted}, and its query has {given}", "select one value for each column"),
}


@rule("column-count-mismatch", weighed=True)
def column_count_mismatch(script: Script) -> Iterator[Finding]:
    """Two lists that are matched by position have different lengths.

    It counts the columns and values of INSERT and MERGE, the branches of UNION, EXCEPT and INTERSECT, the rows of
    VALUES, the column names of a view, CTE or alias, the variables of SELECT INTO and FETCH, the columns that a
    function is declared to return, and the columns of a subquery under IN or in the place of a value. A `*` counts as
    the columns that the DDL gives it. In an application, it counts a statement's parameters and the values that are
    listed in the call.

    These are left alone: a `*` whose columns are not known, or that another script alters at no known time;
    identity and computed columns that get no value; and a list that is shorter where the dialect allows it.

    ## Bad

    ```sql
    INSERT INTO ward (ward_id, title) SELECT ward_id, title, beds FROM new_ward
    ```

    ## Good

    ```sql
    INSERT INTO ward (ward_id, title, beds) SELECT ward_id, title, beds FROM new_ward
    ```
    """
    for found in script.miscounts:
        message, advice = _WORDS[found.kind]
        related = [
            Related(each.location, f"{each.name} has {_columns(len(each.known_columns().names))}")
            for each in found.tables
        ]
        if found.other:
            related.insert(0, Related(found.other, "the cursor's query" if found.kind == "variables" else "the other"))
        message = message.format(
            name=found.name,
            number=found.wanted,
            wanted=_columns(found.wanted),
            given=_columns(found.given),
            values=_counted(found.given, "value"),
            variables=_counted(found.wanted, "variable"),
        )
        subject, doubts = f"{found.kind}: {found.identity}", (*found.doubts, *_doubts(script, found))
        yield Finding(found.location, message, subject, advice, related=tuple(related), doubts=doubts)
    for call in script.binder.facts.miscounted:
        wanted, given = _counted(call.parameters, "parameter"), _counted(call.values, "value")
        message = f"the statement has {wanted}, and is given {given}"
        yield Finding(script.locate(call.start, call.end), message, "parameters", "give one value for each parameter")


def _doubts(script: Script, found: Miscount) -> Iterator[Doubt]:
    is_short = {"table": found.given < found.wanted, "names": found.wanted < found.given}.get(found.kind, False)
    if found.is_silent:
        yield Doubt("fault", "the server runs it, and loses or makes up the odd values")
    elif script.is_dialect_in_doubt and (is_short or found.kind == "variables"):
        yield Doubt("fault", "some servers allow it", "set `dialect`")


def _columns(count: int) -> str:
    return _counted(count, "column")


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
