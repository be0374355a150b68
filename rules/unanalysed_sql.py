import re
from collections.abc import Iterator

from sqlguard.api import WITHHELD, Finding, GapKind, Location, Related, Script, Unanalysed, rule

_ADVICE = {
    GapKind.MERGE_CONFLICT: "keep one side, and delete git's marks",
    GapKind.INVALID_FILE: "correct the file, or `exclude` it",
    GapKind.OVER_LIMIT: "split it into smaller parts",
    GapKind.UNREADABLE_FILE: "get a sound copy and save it as UTF-8, or `exclude` it",
    GapKind.UNKNOWN_ENCODING: 'add a line such as `encoding = "cp1251"` to the config',
    GapKind.HOST_CODE: "correct the file, move its SQL to a file of its own, or `exclude` it",
    GapKind.FOREIGN_TAG: "check the rendered SQL, and `exclude` the template",
    GapKind.UNRENDERED: "write this part in plain SQL, or review it and add an ignore comment",
    GapKind.MISSING_MACRO: "correct the name or, if the macro is a package's, run `dbt deps`",
    GapKind.MISSING_FILE: "correct the path; only files in the project can be included",
    GapKind.DYNAMIC: "build the text from literals in this batch",
    GapKind.ASSEMBLED: "build the text from literals in this batch",
    GapKind.PARTIAL_STRING: "build the whole statement in one function",
}


@rule("unanalysed-sql")
def unanalysed_sql(script: Script) -> Iterator[Finding]:
    """Some SQL could not be read, so no rule has checked it.

    It is an error for a certain syntax error, and for a stretch that may hide something which a policy in the config
    guards: it names a guarded table or column, or has unknown text where a table could stand. Any other is a warning,
    since the SQL may be valid. It is a note in text that is pieced together as a program runs and, in a project with no
    config and so no policy, where no word shows a join or a write. The statements around it are still checked.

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
        lines = f" (to line {at.end_line})" if at.end_line > at.line else ""
        fault = gap.fault if gap.fault and gap.fault.line != at.line else None
        where = f", because of line {fault.line}" if fault else ""
        hides = f"; it may hide {gap.hides}" if gap.hides else ""
        # A policy holds wherever the SQL is. All else matters only in code that runs.
        unsure_to_run = [] if gap.hides else [each for each in script.doubts_at(at) if each.piece == "runs"]
        yield Finding(
            # A pull request shows an alert only if all of its lines changed.
            Location(at.path, at.line, at.column, at.line, at.column + 1) if lines else at,
            f"not checked{lines}{where}: {gap.reason}{hides}",
            _subject(gap),
            _ADVICE.get(gap.kind, "correct the SQL, or set the file's `dialect`"),
            related=(Related(fault, "reading stopped"),) if fault else (),
            details=() if gap.kind.is_dynamic and not gap.serious else (f"text {gap.digest}",),
            topic=gap.reason,
            doubts=(*gap.doubts, *unsure_to_run),
        )


def _subject(gap: Unanalysed) -> str:
    """The word after a keyword that could not be read is withheld, since it may be from a misquoted string."""
    return re.sub(r"(\w) [^,]+", rf"\1 {WITHHELD}", gap.subject) or ("dynamic SQL" if gap.kind.is_dynamic else "text")
