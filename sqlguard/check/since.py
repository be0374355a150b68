"""Find the commit that a change started from."""

from pathlib import Path

from sqlguard.errors import UsageError
from sqlguard.files.git import git


def base_commit(root: Path, ref: str) -> str:
    """Where HEAD left `ref`, so that what `ref` gained since then is not put down to this change."""
    shallow = git(root, "rev-parse", "--is-shallow-repository")
    if shallow is None:
        raise UsageError(f"comparing with {ref} needs a git repository, and git finds none at {root}")
    commit = git(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
    if base := commit and git(root, "merge-base", commit.decode().strip(), "HEAD"):
        return base.decode().strip()
    if shallow.strip() == b"true":
        raise UsageError(
            f"{ref}: this shallow clone lacks the history; run `git fetch --unshallow`, "
            "or set `fetch-depth: 0` on GitHub, `GIT_DEPTH: 0` on GitLab or `fetchDepth: 0` on Azure"
        )
    raise UsageError(f"{ref}: " + ("it shares no history with HEAD" if commit else "git knows no such commit"))
