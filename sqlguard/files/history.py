"""Read from git which files a commit or the index changes, and what they held."""

import os
from collections.abc import Iterable, Set
from pathlib import Path
from typing import NamedTuple

from sqlguard.files.git import git, git_lines

_FIRST_COMMITS = 16


class Step(NamedTuple):
    """A commit, or what is not yet committed. Each path has its blob's id, which is empty for a file on disk."""

    deleted: dict[str, str]
    added: dict[str, str]


class FileChange(NamedTuple):
    """`before` is the id of the blob that the file had, if any. `after` says whether the file is still there."""

    before: str
    after: bool


class Change(NamedTuple):
    """What has changed since the commit `base`."""

    base: str
    files: dict[str, FileChange]


def is_under_pre_commit() -> bool:
    """prek sets this too."""
    return os.environ.get("PRE_COMMIT") == "1"


def differences(root: Path, *versions: str) -> dict[str, FileChange]:
    """What `git diff` finds under `root`, less submodules."""
    options = "--raw -z --no-abbrev --no-renames --relative --ignore-submodules=all"
    words = git_lines(root, "diff", *options.split(), *versions, "--") or []
    heads = {path: head.split() for head, path in zip(words[::2], words[1::2], strict=True)}
    return {path: FileChange(head[2].strip("0") and head[2], head[4] != "D") for path, head in heads.items()}


def staged_change(root: Path) -> Change:
    """The index against HEAD, or the range of commits that pre-commit was given, as it is before a push."""
    first, last = (os.environ.get(f"PRE_COMMIT_{end}_REF") for end in ("FROM", "TO"))
    if first and last and (base := git(root, "merge-base", "--end-of-options", first, last)):
        commit = base.decode().strip()
        return Change(commit, differences(root, commit, last))
    return Change("HEAD", differences(root, "--cached"))


def committed_files(root: Path, commit: str) -> dict[str, str]:
    """The blob of each file under `root`."""
    entries = (entry.split("\t", 1) for entry in git_lines(root, "ls-tree", "-r", "-z", commit) or ())
    return {path: head.split()[2] for head, path in entries if head.split()[1] == "blob"}


def steps_since_deletion(root: Path, gone: Set[str], present: Set[str]) -> list[Step]:
    """Oldest first, from far enough back to hold the last deletion of every path in `gone` that git has seen."""
    head = committed_files(root, "HEAD")
    pending = Step(
        deleted={path: blob for path, blob in head.items() if path not in present and _is_gone(root, path, gone)},
        added={path: "" for path in present if path not in head},
    )
    commits: list[Step] = []
    count, missing = _FIRST_COMMITS, set(gone - head.keys())
    while head and missing:
        commits = _last_commits(root, count)
        missing -= {path for commit in commits for path in commit.deleted}
        if len(commits) < count:
            break
        count *= 8
    return [*reversed(commits), pending]


def _is_gone(root: Path, path: str, gone: Set[str]) -> bool:
    return path in gone or not (root / path).exists()


def _last_commits(root: Path, count: int) -> list[Step]:
    options = "--raw -z --no-abbrev --no-renames --no-show-signature --relative --diff-filter=AD --format=%H"
    commits: list[Step] = []
    words = iter(git_lines(root, "log", f"--max-count={count}", *options.split()) or ())
    for word in words:
        if not word.lstrip().startswith(":"):
            commits.append(Step({}, {}))
            continue
        _, _, before, after, status = word.split()
        if status == "D":
            commits[-1].deleted[next(words)] = before
        else:
            commits[-1].added[next(words)] = after
    return commits


def read_blobs(root: Path, ids: Iterable[str]) -> dict[str, bytes]:
    """The content of those that git has, from one process."""
    asked = "".join(f"{blob}\n" for blob in dict.fromkeys(ids))
    output = (asked and git(root, "cat-file", "--batch", stdin=asked.encode())) or b""
    blobs, at = {}, 0
    while at < len(output):
        start = output.index(b"\n", at) + 1
        blob, *found = output[at:start].decode().split()
        at = start
        if found != ["missing"]:
            blobs[blob] = output[start : start + int(found[1])]
            at += int(found[1]) + 1
    return blobs
