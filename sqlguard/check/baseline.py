"""The baseline file: known findings, counted."""

import json
import os
from collections import Counter
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Annotated

import msgspec

from sqlguard.check.known import Entries, Entry
from sqlguard.errors import UsageError
from sqlguard.model.findings import Severity
from sqlguard.model.report import relative_path
from sqlguard.workspace import Workspace

VERSION = 2


class _Line(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True, kw_only=True):
    """Version 1 has no severity, details or files."""

    path: str
    rule: str
    subject: str
    severity: Severity | None = None
    details: tuple[str, ...] = ()
    files: dict[str, Annotated[int, msgspec.Meta(ge=1)]] = {}
    count: Annotated[int, msgspec.Meta(ge=1)]


class _File(msgspec.Struct, forbid_unknown_fields=True):
    version: int
    findings: list[_Line]


def parse(data: bytes, file: Path) -> Entries:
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
    entries: Entries = Counter()
    for line in stored.findings:
        entry = Entry(
            line.path,
            line.rule,
            line.subject,
            severity=line.severity or "",
            details=tuple(sorted(line.details)),
            files=tuple(sorted(line.files.items())),
        )
        # A merge that kept both sides may list an entry twice. That accepts nothing more.
        entries[entry] = max(entries[entry], line.count)
    return entries


def read(file: Path) -> Entries:
    try:
        return parse(file.read_bytes(), file)
    except FileNotFoundError:
        return Counter()
    except OSError as error:
        raise UsageError(f"{file}: {error.strerror}") from None


def of(workspace: Workspace) -> Entries:
    """The entries that a check obeys."""
    file, request, tree = workspace.baseline_file, workspace.request, workspace.tree
    path = relative_path(file, workspace.root)
    if not request.baseline:
        return Counter()
    if request.tracked and not tree.tracks(path):
        if os.path.exists(file):
            workspace.note_untracked(file)
        return Counter()
    return parse(tree.read(path), file) if tree.has_unstaged_edits(path) else read(file)


def _line(entry: Entry, count: int) -> str:
    fields = {**entry._asdict(), "files": dict(entry.files), "count": count}
    return json.dumps({name: value for name, value in fields.items() if value or name == "subject"}, ensure_ascii=False)


def write(file: Path, entries: Entries) -> None:
    """One entry a line and a blank line between files, so that git merges changes to different files."""
    blocks = [
        ",\n".join(f"    {_line(entry, entries[entry])}" for entry in group)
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
