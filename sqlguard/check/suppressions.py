"""Apply ignore comments to a script's findings, and say which had no effect."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from typing import Literal, NamedTuple

from sqlguard.binding.binder import Binder
from sqlguard.config.settings import Config
from sqlguard.model.expansions import expansion_at
from sqlguard.model.facts import Suppression
from sqlguard.model.findings import Finding
from sqlguard.model.rule import Allowance, Ignore
from sqlguard.model.templates import IN_CALLERS
from sqlguard.project.project import Script

_EXPIRY = r"(?i)\(?\bexpires(?:\s*[=:]\s*|\s+(?:on\s+)?(?=\d+[-/.]\d))([\w/.-]*\w|)\)?"


class Terms(NamedTuple):
    """What an ignore comment says after its rules."""

    reason: str
    expires: date | None = None
    has_bad_date: bool = False


def terms_of(comment: Suppression) -> Terms:
    if not (found := re.search(_EXPIRY, comment.reason)):
        return Terms(comment.reason)
    around = comment.reason[: found.start()], comment.reason[found.end() :]
    reason = " ".join(part.strip(" \t,;:.-") for part in around).strip()
    try:
        return Terms(reason, date.fromisoformat(found[1]))
    except ValueError:
        return Terms(comment.reason, has_bad_date=True)


def problem_of(
    comment: Suppression, rule: str, config: Config, today: date
) -> Literal["unknown-rule", "forbidden", "no-reason", "bad-date", "lapsed"] | None:
    """Why a comment can hide nothing of a rule's."""
    policy, terms = config.settings.suppressions, terms_of(comment)
    if rule not in config.known_rules:
        return "unknown-rule"
    if rule in policy.forbid:
        return "forbidden"
    if policy.require_reason and not terms.reason:
        return "no-reason"
    if terms.has_bad_date:
        return "bad-date"
    return "lapsed" if terms.expires and today > terms.expires else None


def written_in(binder: Binder) -> Iterator[Suppression]:
    """A file's own comments, without those that a macro brings."""
    expansions = binder.facts.expansions
    own = (each for each in binder.facts.suppressions if not expansion_at(expansions, each.start).path)
    # A loop in a template repeats a comment.
    places = {(binder.locate(each.start, each.end), each.rules, each.scope): each for each in own}
    return (each for each in places.values() if each.rules != (IN_CALLERS,))


class Suppressor:
    def __init__(self, script: Script, config: Config) -> None:
        self._binder, self._config, self._project = script.binder, config, script.project
        every, line_of = script.binder.facts.suppressions, script.binder.file.line_of
        self._in_callers = {line_of(each.start) for each in every if each.rules == (IN_CALLERS,)}
        self._comments = [
            each for each in every if not self._in_callers or line_of(each.target) not in self._in_callers
        ]
        self._used: set[tuple[Suppression, str]] = set()
        # For each rule: the comments that cover a whole file (line 0), and each line.
        self._covering: dict[tuple[str, int], list[Suppression]] = defaultdict(list)
        last_lines = self._statement_ends() if self._comments else {}
        for comment in self._comments:
            first = self._binder.file.line_of(comment.target)
            last = max(first, last_lines.get(first, 0)) if comment.scope == "statement" else first
            if comment.until >= 0:
                last = self._binder.file.line_of(comment.until)
            for rule in comment.rules:
                if not self._refusal(comment, rule):
                    for line in (
                        (0,)
                        if comment.scope == "file"
                        else (self._binder.file.line_of(comment.start), *range(first, last + 1))
                    ):
                        self._covering[rule, line].append(comment)

    def _statement_ends(self) -> dict[int, int]:
        """For each line on which statements start, the last line that they reach."""
        ends: dict[int, int] = {}
        for statement in self._binder.facts.statements:
            at = self._binder.locate(statement.start, statement.end)
            ends[at.line] = max(at.end_line, ends.get(at.line, 0))
        return ends

    def _refusal(self, comment: Suppression, rule: str) -> Ignore | None:
        if not (problem := problem_of(comment, rule, self._config, self._project.today)):
            return None
        known = self._config.known_rules if problem == "unknown-rule" else ()
        return Ignore(self._binder.locate(comment.start, comment.end), rule, problem, known)

    def is_left_to_callers(self, finding: Finding) -> bool:
        """A line of a macro is checked in each file that outputs it."""
        return finding.location.line in self._in_callers and finding.location.path == self._binder.path

    def hides(self, finding: Finding) -> bool:
        if not self._comments or finding.location.path != self._binder.path:
            return False
        lines = {0, finding.location.line, finding.statement_line}
        comments = [comment for line in lines for comment in self._covering.get((finding.rule, line), ())]
        self._used.update((comment, finding.rule) for comment in comments)
        return bool(comments)

    def refused(self) -> Iterator[Ignore]:
        """The comments that can hide nothing, whatever the rules find."""
        for comment in self._comments:
            if not comment.rules:
                yield Ignore(self._binder.locate(comment.start, comment.end), "", "no-rule")
            for rule in comment.rules:
                if refusal := self._refusal(comment, rule):
                    yield refusal

    def unused(self, ran: set[str]) -> Iterator[Ignore]:
        """A comment about a rule that did not run may be needed when it does."""
        expansions = self._binder.facts.expansions
        # One in a macro may be there for another of its callers.
        for comment in (each for each in self._comments if not expansion_at(expansions, each.start).path):
            for rule in comment.rules:
                if rule in ran and (comment, rule) not in self._used and not self._refusal(comment, rule):
                    yield Ignore(self._binder.locate(comment.start, comment.end), rule, "unused")


def expired_allowances(config: Config, today: date) -> Iterator[Ignore]:
    seen: dict[date | None, int] = defaultdict(int)
    for active in config.rules:
        for option in active.options.values():
            for entry in option if isinstance(option, (tuple, list)) else ():
                if isinstance(entry, Allowance) and entry.has_expired(today):
                    yield Ignore(config.locate(str(entry.expires), seen[entry.expires]), active.rule.name, "expired")
                    seen[entry.expires] += 1
