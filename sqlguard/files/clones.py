"""Make a shallow clone of a repository, with no prompt and no file that leads out of it."""

import os
import re
import subprocess
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from sqlguard.errors import UsageError
from sqlguard.files.git import git
from sqlguard.model.text import decode

_SECONDS = 600
_LOGIN = re.compile(r"(?<=://)[^/\s]*@")
_SETTINGS = ("core.symlinks=false", "core.autocrlf=false", "core.longpaths=true", "protocol.ext.allow=never")


class CloneFailed(Exception):
    pass


class Repository(NamedTuple):
    # It may hold a password.
    address: str

    @property
    def url(self) -> str:
        """With no login."""
        return _LOGIN.sub("", self.address).rstrip("/")

    @property
    def owner_and_name(self) -> tuple[str, str]:
        *_, owner, name = ["", *re.split(r"[/:\\]+", self.url.removesuffix(".git").rstrip("/"))]
        return owner, name

    def url_of(self, commit: str, path: str) -> str:
        """Of a file on GitHub, as GitSchemas gives it. Elsewhere, of the repository."""
        if not re.match(r"(?:\w+://|git@)(?:www\.)?github\.com[/:]", self.url):
            return self.url
        return f"https://github.com/{'/'.join(self.owner_and_name)}/blob/{commit}/{quote(os.fsencode(path))}?raw=true"

    def clone(self, folder: Path) -> str:
        """Returns the commit. Raises CloneFailed."""
        options = [word for setting in _SETTINGS for word in ("-c", setting)]
        command = ["git", *options, "clone", "--quiet", "--depth=1", "--no-local", "--no-tags", "--", self.address]
        own = ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")
        environment = {name: value for name, value in os.environ.items() if name not in own}
        try:
            done = subprocess.run(
                [*command, str(folder)],
                env=environment | {"GIT_TERMINAL_PROMPT": "0", "GIT_LFS_SKIP_SMUDGE": "1", "LC_ALL": "C"},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_SECONDS,
                # With no terminal, ssh cannot wait for a password either.
                start_new_session=True,
                check=False,
            )
        except FileNotFoundError:
            raise UsageError("--repos needs git, which is not installed") from None
        except subprocess.TimeoutExpired:
            raise CloneFailed(f"it took over {_SECONDS} seconds") from None
        if done.returncode:
            lines = _LOGIN.sub("", done.stderr.decode(errors="replace")).splitlines() or ["git failed"]
            raise CloneFailed(
                next((line for line in lines if line.startswith("fatal: ")), lines[-1]).removeprefix("fatal: ")
            )
        return (git(folder, "rev-parse", "HEAD") or b"").decode().strip()


def repositories_in(file: Path) -> list[Repository]:
    """One URL or path to a line. Blank lines, comments and repeats are skipped."""
    try:
        text = decode(file.read_bytes())
    except OSError as error:
        raise UsageError(f"{file}: {error.strerror}") from None
    lines = (re.sub(r"(?:^|\s)#.*", "", line).strip().strip('"') for line in (text or "").split("\n"))
    found: dict[str, Repository] = {}
    for repository in map(Repository, filter(None, lines)):
        found.setdefault(repository.url.removesuffix(".git"), repository)
    if not found:
        raise UsageError(f"{file}: it lists no repository; give one git URL on each line")
    return list(found.values())
