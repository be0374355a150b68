"""Refuse a compiled build of sqlglot that is of another version than the rest, before it gives wrong trees."""

import os
import re
from functools import cache
from importlib.util import find_spec

from sqlguard.errors import UsageError


@cache
def refuse_mismatched_parser() -> None:
    """Reads only names in a folder, since a mismatched sqlglot may not even import."""
    spec = find_spec("sqlglot")
    home = os.path.dirname(os.path.dirname(spec.origin)) if spec and spec.origin else ""
    names = " ".join(os.listdir(home)) if os.path.isdir(home) else ""
    versions = dict(re.findall(r"\b(sqlglotc?)-(\S+)\.dist-info", names))
    if len(set(versions.values())) > 1:
        raise UsageError(
            f"sqlglotc {versions['sqlglotc']} does not match sqlglot {versions['sqlglot']}; "
            "install sqlguard in an environment of its own, such as with pipx"
        )
