"""Ask git about a folder."""

import os
import subprocess
from pathlib import Path

# A hook sets these relative to the repository's root, where it runs.
_PATH_VARIABLES = ("GIT_INDEX_FILE", "GIT_DIR", "GIT_WORK_TREE")


def git(folder: Path, *arguments: str, stdin: bytes = b"") -> bytes | None:
    """A command's output, or None if it fails or git is not installed."""
    environment = os.environ | {
        name: os.path.abspath(os.environ[name]) for name in _PATH_VARIABLES if os.environ.get(name)
    }
    if "GIT_DIR" in environment:
        environment.setdefault("GIT_WORK_TREE", os.getcwd())
    command = ["git", "--literal-pathspecs", *arguments]
    try:
        done = subprocess.run(command, cwd=folder, env=environment, input=stdin, capture_output=True, check=False)
    except OSError:
        return None
    return done.stdout if done.returncode == 0 else None


def git_lines(folder: Path, *arguments: str) -> list[str] | None:
    """The entries of a command's NUL-separated output."""
    output = git(folder, *arguments)
    return None if output is None else [entry for entry in os.fsdecode(output).split("\0") if entry]
