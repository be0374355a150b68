"""Find a project's root and its config file."""

import os
import tomllib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from sqlguard.errors import UsageError
from sqlguard.model.text import decode

CONFIG_NAMES = ("sqlguard.toml", "pyproject.toml")
_PROJECT_FILES = ("dbt_project.yml", "workflow_settings.yaml", "dataform.json")


def read_table(file: Path, encoding: str = "", data: bytes | None = None) -> tuple[dict[str, Any], str]:
    """A config file's settings, and its text. `data` stands for what is on disk."""
    try:
        text = decode(file.read_bytes() if data is None else data, encoding)
        if text is None:
            raise UsageError(f"{file}: not a text file{encoding and f' in {encoding}'}")
        table = tomllib.loads(text)
    except OSError as error:
        raise UsageError(f"{file}: {error.strerror}") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{file}: not valid TOML: {error}") from None
    tool = table.get("tool")
    if file.name == "pyproject.toml" or (isinstance(tool, dict) and "sqlguard" in tool):
        table = tool.get("sqlguard", {}) if isinstance(tool, dict) else {}
    if not isinstance(table, dict):
        raise UsageError(f"{file}: tool.sqlguard must be a table")
    # A config may itself be saved in the encoding that it names. An unknown name is reported with its other faults.
    if not encoding and not text.isascii() and isinstance(own := table.get("encoding"), str) and own:
        with suppress(LookupError, ValueError):
            return read_table(file, own, data)
    return table, text


def config_in(folder: Path, counts: Callable[[Path], bool] = bool) -> Path | None:
    own, shared = (folder / name for name in CONFIG_NAMES)
    if os.path.isfile(own) and counts(own):
        return own
    # Another tool's broken pyproject.toml is no concern of ours.
    if os.path.isfile(shared) and b"sqlguard" in shared.read_bytes().replace(b"\0", b"") and counts(shared):
        table, text = read_table(shared)
        return shared if table or "[tool.sqlguard]" in text else None
    return None


def git_root(folder: Path) -> Path | None:
    return next((above for above in (folder, *folder.parents) if os.path.exists(above / ".git")), None)


def root_without_config(folder: Path) -> Path | None:
    """The git root, or else the folder of a project whose models cannot be read without it."""
    around = (above for above in (folder, *folder.parents) for name in _PROJECT_FILES if os.path.isfile(above / name))
    return git_root(folder) or next(around, None)


def project_root(folder: Path) -> Path | None:
    """The nearest folder with a config, or else the git root."""
    return next((above for above in (folder, *folder.parents) if config_in(above)), None) or root_without_config(folder)
