"""All that a run prints passes through here, so that no password does."""

import os
import re
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, repeat
from typing import Literal

from msgspec import Struct

from sqlguard.reporters.plain import HIDDEN, log_line, plural, without_url_passwords
from sqlguard.runner.statements import Statement

_PASSWORD_VARIABLES = ("PGPASSWORD", "MYSQL_PWD")
_PASSWORD_IN_SQL = re.compile(
    r"""((?:\bidentified\s+(?:with\s+\S+\s+)?by|password|\bpwd|secret)(?:\s+for\s+\S+)?[\s=(]+)"""
    r"""([eE]?'(?:[^'\\]|''|\\.)*'|"[^"]*"|(?<==)[^\s;&'"]+)""",
    re.I,
)
_SPEAKS_OF_SECRETS = re.compile(r"(?i)passw|identified|pwd|secret|token|credential|key\b(?<!y key)(?<!n key)")
_COMMENTS = r"--[^\n]*|/\*.*?\*/"
_ESCAPING, _PLAIN = r"{0}(?:[^{0}\\]|\\.|{0}{0})*+{0}", r"{0}(?:[^{0}]|{0}{0})*+{0}"
# The text in a statement that is not SQL: its strings and comments. SQLite and MySQL take "this" for a string too.
_TEXT = {
    "sqlite": re.compile("|".join((_COMMENTS, *map(_PLAIN.format, "'\""))), re.S),
    "mysql": re.compile("|".join((_COMMENTS, r"#[^\n]*", *map(_ESCAPING.format, "'\""))), re.S),
    "postgres": re.compile(rf"{_COMMENTS}|\b[eE]{_ESCAPING.format("'")}|{_PLAIN.format("'")}|(\$\w*\$).*?\1", re.S),
}
# A step that takes a while says so after each of these waits.
_FIRST_WAITS, _LATER_WAIT = (2, 8, 20), 30
_LABELS = {"planned": "to run", "ran": "ran", "failed": "failed", "stopped": "not run", "fresh": "up to date"}
type Status = Literal["planned", "ran", "failed", "stopped", "fresh"]


class Outcome(Struct):
    """`reason` says why a step was stale."""

    name: str
    status: Status = "fresh"
    reason: str = ""
    seconds: float = 0.0
    error: str = ""
    # A change is a script that an earlier release ran once. It is never run again.
    kind: Literal["build", "change"] = "build"


class Result(Struct):
    steps: list[Outcome] = []
    dropped: list[str] = []
    # Why nothing was run.
    refused: list[str] = []

    @property
    def passed(self) -> bool:
        return not self.refused and all(step.status not in ("failed", "stopped") for step in self.steps)

    def summary(self, noun: str) -> str:
        counts: Counter[str] = Counter(step.status for step in self.steps)
        told = [f"{counts[status]:,} {label}" for status, label in _LABELS.items() if counts[status]]
        return f"{plural(len(self.steps), noun)}: {', '.join(told) or 'nothing to do'}"


class Console:
    def __init__(self, is_verbose: bool, has_stdout: bool) -> None:
        self._is_verbose, self._has_stdout = is_verbose, has_stdout
        self._secrets: set[str] = set()
        self._pattern: re.Pattern[str] | None = None
        # The step that is running, its current line, and when it started.
        self._running, self.where, self._started = Outcome(""), "", time.monotonic()
        self.numbers: dict[str, str] = {}
        self.hide(os.environ.get(name) for name in _PASSWORD_VARIABLES)

    def hide(self, passwords: Iterable[str | None]) -> None:
        """A short password is hidden only where it stands as a word, so that it does not garble every name."""
        if not (new := set(filter(None, passwords)) - self._secrets):
            return
        self._secrets |= new
        forms = [
            pattern if len(secret) >= 8 else rf"(?<!\w){pattern}(?!\w)"
            for secret in sorted(self._secrets, key=len, reverse=True)
            for pattern in ["".join(map(_spellings, secret))]
        ]
        self._pattern = re.compile("|".join(forms))

    def safe(self, text: str) -> str:
        text = self._pattern.sub(HIDDEN, text) if self._pattern else text
        return _PASSWORD_IN_SQL.sub(rf"\1{HIDDEN}", without_url_passwords(text))

    def say(self, text: str, is_data: bool = False) -> None:
        lines = "".join(f"{log_line(line.expandtabs())}\n" for line in self.safe(text).split("\n"))
        print(lines, end="", file=sys.stdout if is_data else sys.stderr, flush=True)

    def tell(self, line: str) -> None:
        """What was done or would be, which is the run's data unless that is JSON."""
        self.say(line, is_data=self._has_stdout)

    def starting(self, where: str, what: str) -> None:
        self.where = where
        if self._is_verbose:
            self.say(f"{where}:\n    " + what.strip().replace("\n", "\n    "))

    def sending(self, statement: Statement, dialect: str) -> None:
        """Any string may be a secret, so none is shown. Those near PASSWORD are kept from errors too."""
        text, code = _TEXT[dialect], statement.code
        if statement.verb != "INSERT" and _SPEAKS_OF_SECRETS.search(code):
            quoted = (piece for found in text.finditer(code) for piece in re.split(r"""['"]|\$\w*\$""", found[0]))
            self.hide(piece for piece in quoted if len(piece.strip()) > 2)
        self.starting(statement.where(), text.sub(f"'{HIDDEN}'", code) if self._is_verbose else "")

    def running(self, outcome: Outcome, where: str) -> None:
        """This also stops the clock of the step before."""
        self._running.seconds, self._started = round(time.monotonic() - self._started, 3), time.monotonic()
        self._running, self.where = outcome, where

    def report(self, outcome: Outcome, status: Status, error: str = "") -> None:
        self.running(Outcome(""), "")
        name, number, outcome.status, outcome.error = outcome.name, self.numbers[outcome.name], status, self.safe(error)
        if status == "ran":
            self.tell(f"{number} ran {name} in {_duration(outcome.seconds)}: {outcome.reason}")
        else:
            self.say(
                f"{number} failed: {name}\n{error}"
                if status == "failed"
                else f"{number} not run: {name}, since {error}"
            )

    @contextmanager
    def progress(self) -> Iterator[None]:
        """Plain lines, which serve a CI log as well as a terminal."""
        done = threading.Event()

        def tell() -> None:
            for wait in chain(_FIRST_WAITS, repeat(_LATER_WAIT)):
                if done.wait(wait):
                    return
                name, elapsed = self._running.name, _duration(time.monotonic() - self._started)
                self.say(f"{self.numbers[name]} {name} is running: {elapsed}, at {self.where}")

        teller = threading.Thread(target=tell, daemon=True)
        teller.start()
        try:
            yield
        finally:
            done.set()
            teller.join()


def _spellings(character: str) -> str:
    """A URL may hold any character as it is or escaped."""
    escaped = "".join(f"%{byte:02x}" for byte in os.fsencode(character))
    return f"(?:{re.escape(character)}|(?i:{escaped}){r'|[+]' * (character == ' ')})"


def _duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else "{:.0f} min {:.0f} s".format(*divmod(seconds // 1, 60))
