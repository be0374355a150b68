"""The baseline: known findings, counted by rule, path and subject."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import groupby
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec

from sqlguard.errors import UsageError
from sqlguard.model.findings import Finding

VERSION = 1


class Identity(NamedTuple):
    """What makes a finding the same one from run to run."""

    path: str
    rule: str
    subject: str


Entries = Counter[Identity]


class _Entry(msgspec.Struct, forbid_unknown_fields=True):
    path: str
    rule: str
    subject: str
    count: Annotated[int, msgspec.Meta(ge=1)]


class _File(msgspec.Struct, forbid_unknown_fields=True):
    version: int
    findings: list[_Entry]


def identity(finding: Finding) -> Identity:
    return Identity(finding.location.path, finding.rule, finding.subject)


def fingerprint(path: str, rule: str, subject: str, copy: int) -> str:
    """Copies of one finding are numbered, since GitLab collapses equal fingerprints."""
    return hashlib.sha256(f"{path}\0{rule}\0{subject}\0{copy}".encode(errors="backslashreplace")).hexdigest()[:32]


def read(file: Path) -> Entries:
    try:
        data = file.read_bytes()
    except FileNotFoundError:
        return Counter()
    except OSError as error:
        raise UsageError(f"{file}: {error.strerror}") from None
    if b"\n<<<<<<<" in b"\n" + data:
        raise UsageError(
            f"{file}: the baseline has a merge conflict; keep both sides, then run `sqlguard baseline --prune`"
        )
    try:
        document = json.loads(data)
        if isinstance(document, dict) and isinstance(document.get("version"), int) and document["version"] != VERSION:
            raise UsageError(
                f"{file}: this sqlguard reads baseline version {VERSION}, not {document['version']}; upgrade it"
            )
        stored = msgspec.convert(document, _File)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise UsageError(f"{file}: the baseline is corrupt ({error}); restore it from git") from None
    entries: Entries = Counter()
    for entry in stored.findings:
        # A merge that kept both sides may list an entry twice. That accepts nothing more.
        key = Identity(entry.path, entry.rule, entry.subject)
        entries[key] = max(entries[key], entry.count)
    return entries


def write(file: Path, entries: Entries) -> None:
    """One entry a line and a blank line between files, so that git merges changes to different files."""
    blocks = [
        ",\n".join(f"    {json.dumps({**key._asdict(), 'count': entries[key]}, ensure_ascii=False)}" for key in keys)
        for _, keys in groupby(sorted(entries), key=lambda key: key.path)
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
        draft.unlink(missing_ok=True)


def moved(entries: Entries, moves: Mapping[str, str]) -> Entries:
    """The entries, with those of moved files under their new paths."""
    return Counter({key._replace(path=moves.get(key.path, key.path)): count for key, count in entries.items()})


def subtract(findings: Iterable[Finding], known: Entries) -> tuple[list[Finding], Entries]:
    """The findings that the entries do not account for, and the entries that were used."""
    used: Entries = Counter()
    new = []
    for finding in findings:
        key = identity(finding)
        if used[key] < known[key]:
            used[key] += 1
        else:
            new.append(finding)
    return new, used
