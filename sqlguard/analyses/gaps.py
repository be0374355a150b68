"""Weigh a script's gaps. One fails the gate only if the text is at fault, or if it may hide what a policy guards."""

from bisect import bisect_left
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from sqlguard.catalogue.files import SqlFile
from sqlguard.config.patterns import Pattern, patterns_of
from sqlguard.config.settings import PROTECTING_RULE, ActiveRule, Config
from sqlguard.model.findings import Doubt, Location
from sqlguard.model.gaps import Contents, Gap, GapKind
from sqlguard.model.globs import path_matches
from sqlguard.model.names import TableName, parse_name, split_name

_MAY_BE_VALID = Doubt("fault", "it may be valid, and it names nothing that a policy guards")
_NOTHING_AT_STAKE = Doubt("fault", "it may be valid, and no config sets a policy that it could escape", at_most="note")
_PARTIAL = Doubt("statement", "the program may add to the text before it runs", at_most="note")


class Unanalysed(NamedTuple):
    """A stretch that gave no facts. It is `serious` if a join or write may be in it."""

    location: Location
    reason: str
    serious: bool
    subject: str
    # Where the parser stopped.
    fault: Location | None
    # Changes when its text does, layout aside.
    digest: str = ""
    kind: GapKind = GapKind.UNPARSED
    # What it may hide from a policy, such as `audit.log from protected-table-write`.
    hides: str = ""
    # Why it may be no fault of the text. There is none if it `hides` something.
    doubts: tuple[Doubt, ...] = ()


def unanalysed(file: SqlFile, config: Config) -> Iterator[Unanalysed]:
    policies = [(active, _guarded(active, file.path)) for active in config.rules if _is_gate(active, file.path)]
    for gap in file.facts.gaps:
        hidden = (
            f"{what} from {active.rule.name}"
            for active, patterns in (() if gap.kind is GapKind.PARTIAL_STRING else policies)
            if (
                what := _hidden_join(gap.contents, active, config) or _hidden_name(gap.contents, active, patterns, file)
            )
        )
        hides = next(hidden, "")
        fault = file.locate(gap.fault, gap.fault + 1) if gap.fault >= 0 else None
        doubts = () if hides else tuple(_doubts(gap, file, config))
        location = file.locate(gap.start, gap.end)
        yield Unanalysed(location, gap.reason, gap.serious, gap.subject, fault, gap.digest, gap.kind, hides, doubts)


def _is_in_unknown_statement(gap: Gap, file: SqlFile) -> bool:
    """Whether a misplaced quote lies in a stretch that is not known to be SQL, such as a client's command."""
    around = file.memo.keep(_unknown_statements, file)
    at = bisect_left(around, (gap.start,))
    return gap.kind.is_syntax_error and at > 0 and gap.start < around[at - 1][1]


def _unknown_statements(file: SqlFile) -> list[tuple[int, int]]:
    return sorted((gap.start, gap.end) for gap in file.facts.gaps if gap.kind is GapKind.UNPARSED and not gap.serious)


def _doubts(gap: Gap, file: SqlFile, config: Config) -> Iterator[Doubt]:
    if gap.kind in (GapKind.PARTIAL_STRING, GapKind.ASSEMBLED):
        yield _PARTIAL
    elif gap.runs_on and not (file.has_authority or file.runs_once):
        yield Doubt("runs", "the script may be run by hand, in a client that ends a statement at a blank line")
    elif _is_in_unknown_statement(gap, file):
        yield Doubt("statement", "it is in a statement that may not be SQL", at_most="note")
    elif not gap.kind.is_fault:
        # A fresh clone has no packages, and that is no fault of its SQL.
        shows_a_loss = gap.serious and gap.kind is not GapKind.MISSING_MACRO
        yield _MAY_BE_VALID if config.file or shows_a_loss else _NOTHING_AT_STAKE
    elif gap.allowed_by:
        other = "another dialect" if gap.allowed_by == "ansi" else gap.allowed_by
        yield Doubt("statement", f"the file may be in {other}, which may allow this", "set `dialect`")


def _is_gate(active: ActiveRule, path: str) -> bool:
    is_error = (active.severity or active.rule.severity) == "error"
    return active.rule.kind == "policy" and is_error and active.applies_to(path)


def _guarded(active: ActiveRule, path: str) -> list[Pattern]:
    named = (each for each in patterns_of(active) if each.kind in ("table", "column"))
    return [each for each in named if not path_matches(path, each.owners)]


def _hidden_join(contents: Contents, active: ActiveRule, config: Config) -> str:
    """These rules are on by default, so they are the project's own policy only once it has a config."""
    if not config.file:
        return ""
    if active.rule.name == "full-outer-join":
        return "a FULL JOIN" if contents.has_full_join else ""
    schemas = {table.known_schema for table in contents.tables if not table.dbt} - {""}
    is_crossing = active.rule.name == "cross-schema-join" and contents.has_join and len(schemas) > 1
    return "a join across schemas" if is_crossing else ""


def _hidden_name(contents: Contents, active: ActiveRule, patterns: list[Pattern], file: SqlFile) -> str:
    """Return the first pattern that the gap may name."""
    if not patterns or (active.rule.name == PROTECTING_RULE and not contents.has_write):
        return ""
    if contents.has_unknown_table:
        return patterns[0].text
    tables = [*map(file.place, contents.tables), *map(parse_name, contents.names)]
    # After USE or the like, a bare name may be in any schema.
    unplaced = [table.name for table in contents.tables if not table.schema and file.facts.sets_session]
    return next((each.text for each in patterns if _is_named(each, tables, unplaced)), "")


def _is_named(pattern: Pattern, names: list[TableName], unplaced: list[str]) -> bool:
    *qualifiers, last = split_name(pattern.text.lower())
    globs = [pattern.text]
    if pattern.kind == "column":
        # Its column under any alias, or its table, whose columns `*` may take.
        globs += [glob for glob in (last, ".".join(qualifiers)) if glob.strip("*.")]
    return any(name.matches(glob) for glob in globs for name in names) or any(fnmatchcase(n, last) for n in unplaced)
