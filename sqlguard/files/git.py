"""Ask git about a folder."""

import os
import subprocess
from pathlib import Path

from sqlguard.config.files import git_root
from sqlguard.errors import UsageError

# Git sets these for a hook, relative to the root of its repository. The hook may since have moved to another folder.
_PATH_VARIABLES = ("GIT_INDEX_FILE", "GIT_DIR", "GIT_WORK_TREE")


def git(folder: Path, *arguments: str, stdin: bytes = b"", warnings: list[str] | None = None) -> bytes | None:
    """A command's output, or None if it fails or git is not installed. Its other lines are added to `warnings`."""
    command = ["git", "--literal-pathspecs", *arguments]
    try:
        done = subprocess.run(
            command, cwd=folder, env=_environment(folder), input=stdin, capture_output=True, check=False
        )
    except OSError:
        return None
    if done.returncode and b"safe.directory" in done.stderr:
        top = git_root(folder) or folder
        raise UsageError(
            f"git refuses the repository at {top}, because another user owns it; "
            f'if you trust it, run `git config --global --add safe.directory "{top.as_posix()}"`'
        )
    if warnings is not None:
        warnings += os.fsdecode(done.stderr).splitlines()
    return done.stdout if done.returncode == 0 else None


def _environment(folder: Path) -> dict[str, str]:
    given = {name: os.environ[name] for name in _PATH_VARIABLES if os.environ.get(name)}
    environment = {name: value for name, value in os.environ.items() if name not in given} | {"LC_ALL": "C"}
    if not given:
        return environment
    top = git_root(Path.cwd())
    # They say nothing of a submodule or any other repository.
    if git_root(folder) == top:
        if "GIT_DIR" in given:
            given.setdefault("GIT_WORK_TREE", ".")
        environment |= {name: str((top or Path.cwd()) / value) for name, value in given.items()}
    return environment


def git_lines(folder: Path, *arguments: str, warnings: list[str] | None = None) -> list[str] | None:
    """The entries of a command's NUL-separated output."""
    output = git(folder, *arguments, warnings=warnings)
    return None if output is None else [entry for entry in os.fsdecode(output).split("\0") if entry]
