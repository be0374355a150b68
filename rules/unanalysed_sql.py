import re
from collections.abc import Iterator

from sqlguard.api import WITHHELD, Finding, Location, Related, Script, Unanalysed, rule


@rule("unanalysed-sql")
def unanalysed_sql(script: Script) -> Iterator[Finding]:
    """Some SQL could not be read, so no rule has checked it.

    It is an error for an unreadable file, and for a stretch that holds a join or a write. It is a warning
    for other SQL that does not parse, and for dynamic SQL whose text is unknown. The statements around it
    are still checked. In an application's code it is only a note, unless the string is whole and is run.

    ## Bad

    ```sql
    SELECT e.episode_id FROM episode e JOIN ward w ON w.ward_id = = e.ward_id
    ```

    ## Good

    ```sql
    SELECT e.episode_id FROM episode e JOIN ward w ON w.ward_id = e.ward_id
    ```
    """
    for gap in script.gaps:
        at = gap.location
        is_dynamic = gap.reason.startswith("dynamic")
        lines = f" (to line {at.end_line})" if at.end_line > at.line else ""
        fault = gap.fault if gap.fault and gap.fault.line != at.line else None
        where = f", because of line {fault.line}" if fault else ""
        yield Finding(
            # A pull request shows an alert only if all of its lines changed.
            Location(at.path, at.line, at.column, at.line, at.column + 1) if lines else at,
            f"not checked{lines}{where}: {gap.reason}",
            # The word after a keyword that could not be read may be from a misquoted string.
            re.sub(r"(\w) [^,]+", rf"\1 {WITHHELD}", gap.subject) or ("dynamic SQL" if is_dynamic else "text"),
            _advice(gap),
            "error" if gap.serious else "note" if gap.reason.startswith("a string") else "warning",
            (Related(fault, "reading stopped"),) if fault else (),
            details=() if is_dynamic and not gap.serious else (f"text {gap.digest}",),
            topic=gap.reason,
        )


def _advice(gap: Unanalysed) -> str:
    if "over the limit" in gap.reason:
        return "split it into smaller parts"
    if gap.reason.startswith("dynamic"):
        return "build the text from literals in this batch"
    if gap.reason.startswith("a string"):
        return "build the whole statement in one function"
    if gap.reason.startswith(("the code", "SQL in")):
        return "move the SQL to a file of its own, or `exclude` this one"
    if "XML" in gap.reason or "notebook" in gap.reason:
        return "correct the file, or `exclude` it"
    if gap.reason.startswith("the macro") and gap.reason.endswith("is not found"):
        return "correct the name or, if the macro is a package's, run `dbt deps`"
    if gap.reason.startswith("the included file"):
        return "correct the path; only files in the project can be included"
    if gap.reason.endswith("is not run") or "renderings" in gap.reason:
        return "write this part in plain SQL, or review it and add an ignore comment"
    if "template tag" in gap.reason:
        return "check the rendered SQL, and `exclude` the template"
    if "merge conflict" in gap.reason:
        return "keep one side, and delete git's marks"
    if "changed its line ends" in gap.reason:
        return "get a sound copy, and save it as UTF-8"
    if gap.subject == "encoding":
        return 'add a line such as `encoding = "cp1251"` to the config'
    return "correct the SQL, or set the file's `dialect`"
