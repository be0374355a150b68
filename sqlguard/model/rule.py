"""Rules and reporters, as plugins declare them."""

from collections.abc import Callable, Iterable
from datetime import date
from typing import Annotated, Any, Literal, get_args, get_type_hints

from msgspec import Meta, Struct

from sqlguard.model.findings import Finding, Location, Severity
from sqlguard.model.globs import path_matches

Check = Callable[..., Iterable[Finding]]
Kind = Literal["fault", "policy"]
Scope = Literal["script", "ignores", "policy"]

# The types of options that select things in a project. A value that selects nothing gets a notice.
TablePattern = Annotated[str, Meta(extra={"pattern": "table"})]
ColumnPattern = Annotated[str, Meta(extra={"pattern": "column"})]
SchemaPattern = Annotated[str, Meta(extra={"pattern": "schema"})]
PathPattern = Annotated[str, Meta(extra={"pattern": "path"})]


class Rule(Struct, frozen=True):
    name: str
    severity: Severity
    check: Check
    scope: Scope = "script"
    pure: bool = False
    kind: Kind = "fault"
    weighed: bool = False
    on_by_default: bool = True
    judges_changes: bool = False

    @property
    def documentation(self) -> str:
        """The function's docstring, which is Markdown."""
        from inspect import getdoc

        return getdoc(self.check) or self.name

    @property
    def summary(self) -> str:
        return " ".join(self.documentation.partition("\n\n")[0].split())

    @property
    def description(self) -> str:
        """The paragraphs before the first heading."""
        return " ".join(self.documentation.partition("\n#")[0].split())

    @property
    def defaults(self) -> dict[str, Any]:
        """The options, by their names in the config."""
        return {name.replace("_", "-"): value for name, value in (self.check.__kwdefaults__ or {}).items()}

    @property
    def option_types(self) -> dict[str, Any]:
        hints = get_type_hints(self.check, include_extras=True)
        return {name: hints.get(name.replace("-", "_"), Any) for name in self.defaults}


def rule(
    name: str,
    severity: Severity = "error",
    *,
    scope: Scope = "script",
    pure: bool = False,
    kind: Kind = "fault",
    weighed: bool = False,
    on_by_default: bool = True,
    judges_changes: bool = False,
) -> Callable[[Check], Rule]:
    """Make a rule of a function that takes a Script and yields findings.

    Its keyword-only parameters are its options, and need defaults. Its docstring is its manual.
    With `scope="ignores"` it runs after the others and takes a list of Ignore records.
    With `scope="policy"` it runs only against an earlier commit, and takes a list of Loosening records.
    `pure=True` promises that its findings depend only on its arguments, so they may be cached and found in workers.
    A `fault` is a mistake in any project. A `policy` is working SQL that a team chooses to forbid.
    With `weighed=True`, each finding takes on the doubts about its statement: how it was read, and whether it runs.
    With `on_by_default=False`, it runs only if it is selected, or the config has a `[rules.NAME]` table for it.
    With `judges_changes=True`, it runs again with a `change` on each migration that the hook or `--since` sees change.
    """
    if kind not in get_args(Kind):
        raise ValueError(f"rule '{name}' has kind {kind!r}, which is neither 'fault' nor 'policy'")
    return lambda check: Rule(name, severity, check, scope, pure, kind, weighed, on_by_default, judges_changes)


class Options(Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    """The base of a table of settings inside a rule's options."""


class Allowance(Options, frozen=True, kw_only=True):
    """An exception granted in the config, for some paths and until some day."""

    paths: tuple[PathPattern, ...] = ()
    reason: str = ""
    expires: date | None = None

    def covers(self, path: str, today: date) -> bool:
        return (not self.paths or path_matches(path, self.paths)) and not self.has_expired(today)

    def has_expired(self, today: date) -> bool:
        return self.expires is not None and today > self.expires


class Ignore(Struct, frozen=True):
    """An ignore comment or `allow` entry that has no effect on `rule`, and why."""

    location: Location
    rule: str
    problem: Literal["unused", "no-rule", "unknown-rule", "no-reason", "forbidden", "expired", "lapsed", "bad-date"]
    known_rules: tuple[str, ...] = ()
