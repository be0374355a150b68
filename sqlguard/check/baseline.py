"""The baseline file: known findings, counted."""

import json
import os
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from itertools import chain, groupby, repeat
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec

from sqlguard.check.known import Entries, Entry
from sqlguard.errors import UsageError
from sqlguard.model.findings import Severity
from sqlguard.model.report import relative_path
from sqlguard.workspace import Workspace

VERSION = 2


class _Line(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True, kw_only=True):
    """Version 1 has no severity, details, files or reason."""

    path: str
    rule: str
    subject: str
    severity: Severity | None = None
    details: tuple[str, ...] = ()
    files: dict[str, Annotated[int, msgspec.Meta(ge=1)]] = {}
    count: Annotated[int, msgspec.Meta(ge=1)]
    reason: str = ""


class _File(msgspec.Struct, forbid_unknown_fields=True):
    version: int
    findings: list[_Line]


class Record(NamedTuple):
    """What the file says of an entry, and where."""

    copies: int
    reason: str
    line: int


Records = dict[Entry, Record]


def counted(records: Records) -> Entries:
    return Counter({entry: record.copies for entry, record in records.items()})


def parse(data: bytes, file: Path) -> Records:
    if b"\n<<<<<<<" in b"\n" + data:
        raise UsageError(
            f"{file}: the baseline has a merge conflict; keep both sides, then run `sqlguard baseline --prune`"
        )
    try:
        document = json.loads(data)
        version = document.get("version") if isinstance(document, dict) else None
        if isinstance(version, int) and not 1 <= version <= VERSION:
            raise UsageError(f"{file}: this sqlguard reads baseline versions 1 to {VERSION}, not {version}; upgrade it")
        stored = msgspec.convert(document, _File)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise UsageError(f"{file}: the baseline is corrupt ({error}); restore it from git") from None
    records: Records = {}
    numbers = [at for at, text in enumerate(data.split(b"\n"), 1) for _ in range(text.count(b'"rule"'))]
    for line, number in zip(stored.findings, chain(numbers, repeat(1)), strict=False):
        entry = Entry(
            line.path,
            line.rule,
            line.subject,
            severity=line.severity or "",
            details=tuple(sorted(line.details)),
            files=tuple(sorted(line.files.items())),
        )
        # A merge that kept both sides may list an entry twice. That accepts nothing more.
        record = Record(line.count, line.reason, number)
        records[entry] = max(record, records.get(entry, record))
    return records


def read(file: Path) -> Records:
    try:
        return parse(file.read_bytes(), file)
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise UsageError(f"{file}: {error.strerror}") from None


def of(workspace: Workspace) -> Entries:
    """The entries that a check obeys."""
    return counted(records_of(workspace)) if workspace.request.baseline else Counter()


def records_of(workspace: Workspace) -> Records:
    file, tree = workspace.baseline_file, workspace.tree
    path = relative_path(file, workspace.root)
    if workspace.request.tracked and not tree.tracks(path):
        if os.path.exists(file):
            workspace.note_untracked(file)
        return {}
    return parse(tree.read(path), file) if tree.has_unstaged_edits(path) else read(file)


def _line(entry: Entry, count: int, reason: str) -> str:
    fields = {**entry._asdict(), "files": dict(entry.files), "count": count, "reason": reason}
    return json.dumps({name: value for name, value in fields.items() if value or name == "subject"}, ensure_ascii=False)


def write(file: Path, entries: Entries, reasons: Mapping[Entry, str]) -> None:
    """One entry a line and a blank line between files, so that git merges changes to different files."""
    blocks = [
        ",\n".join(f"    {_line(entry, entries[entry], reasons.get(entry, ''))}" for entry in group)
        for _, group in groupby(sorted(entries), key=lambda entry: entry.path)
    ]
    listed = "\n" + ",\n\n".join(blocks) + "\n  " if blocks else ""
    text = f'{{\n  "version": {VERSION},\n  "findings": [{listed}]\n}}\n'
    target = file.resolve()
    draft = target.with_name(f"{target.name}.{os.getpid()}.tmp")
    try:
        with draft.open("wb") as out:
            out.write(text.encode(errors="backslashreplace"))
            out.flush()
            os.fsync(out.fileno())
        draft.replace(target)
    except OSError as error:
        raise UsageError(f"{file}: cannot write the baseline: {error.strerror}") from None
    finally:
        with suppress(OSError):
            draft.unlink()
