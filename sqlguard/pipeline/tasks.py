"""Put a `sqmake.yml` and those that it includes together into one pipeline of named tasks."""

import posixpath
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from sqlguard.errors import suggestion
from sqlguard.model import limits
from sqlguard.model.report import relative_path
from sqlguard.model.sqmake import Fault, Makefile, Task, Text


def path_from(makefile: str, name: str, root: Path) -> str:
    """The path from the project root of a file that a makefile names."""
    if Path(name).is_absolute():
        return relative_path(Path(name), root)
    return posixpath.normpath(posixpath.join(posixpath.dirname(makefile), name))


class NamedTask(NamedTuple):
    """A task, the file that holds it, and the namespaces that it is in, outermost first."""

    task: Task
    path: str
    namespaces: tuple[str, ...]

    @property
    def name(self) -> str:
        return "/".join((*self.namespaces, self.task.name.value))


class Pipeline:
    def __init__(self, path: str, makefiles: Mapping[str, Makefile], root: Path) -> None:
        self.path, self.makefile = path, makefiles[path]
        self._makefiles, self._root = makefiles, root
        self.tasks: dict[str, NamedTask] = {}
        self.paths: set[str] = set()
        self.faults: list[Fault] = []
        self._includes = 0
        self._add((path,), ())
        # The tasks that each one depends on, with the place that says so.
        self.depends_on = {name: self._dependencies(each) for name, each in self.tasks.items()}

    def _add(self, chain: tuple[str, ...], namespaces: tuple[str, ...]) -> None:
        path = chain[-1]
        self.paths.add(path)
        for task in self._makefiles[path].tasks:
            named = NamedTask(task, path, namespaces)
            if self.tasks.setdefault(named.name, named) is not named:
                self.faults.append(Fault(path, task.name, f"there is already a task named {named.name}"))
        for namespace, file in ((each.namespace.value, each.file) for each in self._makefiles[path].includes):
            included = path_from(path, file.value, self._root)
            self._includes += 1
            if included not in self._makefiles:
                self.faults.append(Fault(path, file, f"the included file {included} is missing or excluded"))
            elif included in chain:
                self.faults.append(Fault(path, file, f"{included} includes itself"))
            elif self._includes + len(self.tasks) > limits.TASKS or len(chain) > limits.NESTING:
                self.faults.append(Fault(path, file, f"the pipeline is over the limit of {limits.TASKS:,} tasks"))
            else:
                self._add((*chain, included), (*namespaces, namespace))

    def _dependencies(self, named: NamedTask) -> dict[str, Text]:
        """A name is looked for in the task's own file first, and then in each file around that."""
        found = {}
        for given in named.task.depends_on:
            spellings = ("/".join((*named.namespaces[:at], given.value)) for at in range(len(named.namespaces), -1, -1))
            if name := next((each for each in spellings if each in self.tasks), None):
                found[name] = given
            elif not any(self._makefiles[path].faults for path in self.paths):
                hint = suggestion(given.value, self.tasks) if len(self.faults) < 20 else ""
                self.faults.append(Fault(named.path, given, f"{named.name} depends on an unknown task{hint}"))
        return found


def pipelines_of(makefiles: Mapping[str, Makefile], root: Path) -> list[Pipeline]:
    """A file that another includes is only a part of that one's pipeline."""
    included = {path_from(path, each.file.value, root) for path in makefiles for each in makefiles[path].includes}
    found: list[Pipeline] = []
    for path in sorted(makefiles, key=lambda path: (path in included, path.count("/"), path)):
        if not any(path in pipeline.paths for pipeline in found):
            found.append(Pipeline(path, makefiles, root))
    return found
