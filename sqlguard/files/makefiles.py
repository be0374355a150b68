"""Find a project's `sqmake.yml` files, with the files that they include and the SQL files that they run."""

import re
from collections.abc import Callable, Iterable

from sqlguard.config.settings import Config
from sqlguard.model.dialects import DIALECT_ALIASES, DIALECTS
from sqlguard.model.facts import Settings
from sqlguard.model.globs import path_matches
from sqlguard.model.sqmake import Makefile
from sqlguard.model.text import decode
from sqlguard.pipeline.tasks import path_from


def find_makefiles(
    paths: Iterable[str], config: Config, read: Callable[[str], bytes | None]
) -> tuple[dict[str, Makefile], dict[str, Settings]]:
    """Each makefile, and the settings for mining it and its SQL files. `read` gives None for a missing file."""
    makefiles: dict[str, Makefile] = {}
    files: dict[str, Settings] = {}

    def may_read(path: str, extensions: tuple[str, ...]) -> bool:
        """A repository cannot have just any file of the machine read and quoted."""
        is_inside = not path.startswith("../") or path.lower().endswith(extensions)
        return is_inside and not path_matches(path, config.settings.exclude)

    # Taken from the end, so that a file is reached through the one that includes it, and gets its dialect.
    pending = [(path, "") for path in sorted(paths, key=lambda path: (-path.count("/"), path))]
    while pending:
        path, dialect = pending.pop()
        if path in makefiles or not may_read(path, (".yml", ".yaml")) or (data := read(path)) is None:
            continue
        from sqlguard.reading.hosts.sqmake import read_makefile

        encoding = config.encoding_for(path)
        makefile = makefiles[path] = read_makefile(decode(data, encoding) or "")
        dialect = dialect or _dialect_of(makefile.db)
        files[path] = Settings(config.dialect_for(path) or dialect, is_makefile=True, encoding=encoding)
        pending += [(path_from(path, include.file.value, config.root), dialect) for include in makefile.includes]
        for command in (command for task in makefile.tasks for command in task.commands):
            script = path_from(path, command.file.value, config.root) if command.file else ""
            if command.type == "sql" and script and may_read(script, config.settings.extensions):
                files.setdefault(
                    script, Settings(config.dialect_for(script) or dialect, encoding=config.encoding_for(script))
                )
    return makefiles, files


def _dialect_of(url: str) -> str:
    scheme = re.split(r"[+:]", url.lower())[0]
    name = DIALECT_ALIASES.get(scheme, scheme)
    return name if name in DIALECTS else ""
